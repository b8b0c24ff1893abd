"""torch.linalg against the CPU. Vectors are not unique, so they are checked by the matrix that they give back."""

import torch
from nvidia_exports import assert_that_all_resolve
from torch import linalg

ORDER = 150


def agrees(name, function, *inputs):
    found, expected = function(*(each.cuda() for each in inputs)), function(*inputs)
    for ours, theirs in zip(*(each if isinstance(each, tuple) else (each,) for each in (found, expected)), strict=True):
        assert ours.is_cuda
        error = ((ours.cpu() - theirs).abs().max() / theirs.abs().max()).item()
        print(f"{name} of {tuple(inputs[0].shape)} in {inputs[0].dtype}: {error:.1e}", flush=True)
        assert error < 1000 * torch.finfo(theirs.dtype).eps


def qr(a):
    q, r = linalg.qr(a)
    return q @ r, q.mH @ q, r.abs()


def svd(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return s, u * s.unsqueeze(-2) @ vh, u.mH @ u


def eigh(a):
    w, v = linalg.eigh(a)
    return w, v * w.unsqueeze(-2) @ v.mH, v.mH @ v


def eig(a):
    w, v = linalg.eig(a)
    return w.real.sort().values, w.imag.sort().values, 1 + a.to(v.dtype) @ v - v * w.unsqueeze(-2)


def ldl_solve(a, b):
    return linalg.ldl_solve(*linalg.ldl_factor(a), b)


def problems(order, dtype, batch=()):
    noise = torch.randn(*batch, order, order, dtype=dtype) / order**0.5
    general, hermitian = noise + 2 * torch.eye(order).roll(1, 0), noise + noise.mH
    return general, hermitian, hermitian + 5 * torch.eye(order), torch.randn(*batch, order, 3, dtype=dtype)


def systems(*shape):
    general, _, definite, right = problems(*shape)
    tall = general[..., : general.shape[-1] * 2 // 3]
    agrees("solve", linalg.solve, general, right)
    agrees("inv", linalg.inv, general)
    agrees("det", linalg.det, general / 2)
    agrees("cholesky", linalg.cholesky, definite)
    agrees("cholesky_solve", lambda a, b: torch.cholesky_solve(b, linalg.cholesky(a)), definite, right)
    agrees("qr", qr, tall)
    agrees("lstsq", lambda a, b: linalg.lstsq(a, b).solution, tall, right)
    agrees("ldl_solve", ldl_solve, general + general.mT + torch.eye(general.shape[-1]) * 7, right)


def spectra(*shape):
    general, hermitian, _, _ = problems(*shape)
    agrees("svd", svd, general)
    agrees("eigh", eigh, hermitian)
    agrees("eig", eig, general)


def run(part):
    assert_that_all_resolve("libcusolver.so.11")
    job = {"systems": systems, "spectra": spectra}[part]
    job(ORDER, torch.float32)
    job(ORDER if job is systems else 70, torch.float64)
    job(ORDER if job is systems else 70, torch.complex64)
    job(12, torch.float32, (20,))
    job(12, torch.complex128, (3,))
    if job is spectra:
        agrees("matrix_rank", lambda a: linalg.matrix_rank(a).float(), torch.randn(40, 7) @ torch.randn(7, 50))
