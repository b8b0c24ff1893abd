"""CuPy against NumPy. The argument names the job."""

import os
import sys

import cupy
import cupy_linalg
import cupy_random
import cupy_sparse
import numpy
from cupy.testing import assert_allclose, assert_array_equal

REVERSE_BLOCKS = r"""
extern "C" __global__ void reverse_blocks(float* values) {
    __shared__ float block[100];
    block[threadIdx.x] = values[blockIdx.x * 100 + threadIdx.x];
    __syncthreads();
    values[blockIdx.x * 100 + threadIdx.x] = block[99 - threadIdx.x];
}"""

os.environ["CUPY_CACHE_DIR"] = os.getcwd()
random = numpy.random.default_rng(1)


def kernels():
    host = random.random(10_000, dtype=numpy.float32)
    picks = random.integers(0, host.size, 500)
    values = cupy.asarray(host)

    assert_allclose(cupy.sin(values) * values + 2, numpy.sin(host) * host + 2, rtol=1e-6)
    assert_allclose(values.sum(), host.sum(dtype=numpy.float64), rtol=1e-5)
    assert_array_equal(values.reshape(100, 100).argmax(axis=0), host.reshape(100, 100).argmax(axis=0))
    assert_array_equal(cupy.sort(values), numpy.sort(host))
    assert_array_equal(values[cupy.asarray(picks)], host[picks])
    assert_array_equal(values[values > 0.75], host[host > 0.75])

    cupy.RawKernel(REVERSE_BLOCKS, "reverse_blocks")((100,), (100,), (values,))
    assert_array_equal(values.reshape(100, 100), host.reshape(100, 100)[:, ::-1])


def libraries():
    for precision, tolerance in [(numpy.float32, 1e-4), (numpy.float64, 1e-12)]:
        left, right = random.random((3, 20, 30), dtype=precision), random.random((30, 12), dtype=precision)
        on_gpu = cupy.asarray(left)
        assert_allclose(on_gpu[0] @ cupy.asarray(right), left[0] @ right, rtol=tolerance)
        assert_allclose(on_gpu @ cupy.asarray(right), left @ right, rtol=tolerance)
        spectrum = cupy.fft.rfft2(on_gpu)
        assert_allclose(spectrum, numpy.fft.rfft2(left), atol=tolerance)
        assert_allclose(cupy.fft.fft(spectrum), numpy.fft.fft(numpy.fft.rfft2(left)), atol=10 * tolerance)


JOBS = {"kernels": kernels, "libraries": libraries, "random": cupy_random.run, "sparse": cupy_sparse.run}
JOBS["linalg"] = cupy_linalg.run
JOBS[sys.argv[1]]()
