"""cupy.linalg against NumPy's. Vectors are not unique, so they are checked by the matrix that they give back."""

import cupy
import numpy

ORDER = 40


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def qr(xp, a, _):
    q, r = xp.linalg.qr(a)
    return q @ r, abs(r)


def svd(xp, a, _):
    u, s, vh = xp.linalg.svd(a)
    return s, u * s[..., None, :] @ vh


def eigh(xp, a, _):
    w, v = xp.linalg.eigh(a + adjoint(a))
    return w, v * w[..., None, :] @ adjoint(v)


def eig(xp, a, _):
    w, v = xp.linalg.eig(a)
    return abs(w).max(-1), w.real.min(-1), 1 + a @ v - v * w[..., None, :]


def systems(xp, a, b):
    return xp.linalg.solve(a, b), xp.linalg.inv(a), xp.linalg.det(a / 2), xp.linalg.cholesky(a @ adjoint(a))


def fits(xp, a, b):
    return xp.linalg.lstsq(a[:, :25], b, rcond=None)[0], xp.linalg.pinv(a[:25])


def run():
    random = numpy.random.default_rng(1)
    for dtype, shape, functions in [
        (numpy.float64, (ORDER, ORDER), [systems, qr, svd, eigh, eig, fits]),
        (numpy.complex64, (ORDER, ORDER), [systems, svd, eigh, eig]),
        (numpy.float32, (5, 8, 8), [systems, qr, svd, eigh]),
    ]:
        order = shape[-1]
        noise = random.normal(size=shape) + (1j * random.normal(size=shape) if dtype == numpy.complex64 else 0)
        a = (noise / (2 * order) ** 0.5 + 2 * numpy.roll(numpy.eye(order), 1, 0)).astype(dtype)
        b = random.normal(size=(*shape[:-1], 3)).astype(dtype)
        for function in functions:
            found, expected = function(cupy, cupy.asarray(a), cupy.asarray(b)), function(numpy, a, b)
            error = max(abs(x.get() - y).max() / abs(y).max() for x, y in zip(found, expected, strict=True))
            print(f"{function.__name__} of {shape} in {dtype.__name__}: {error:.1e}", flush=True)
            assert error < 500 * numpy.finfo(dtype).eps
