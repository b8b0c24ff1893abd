"""Seeded inputs for each kernel, and the results that NumPy gives for them."""

from dataclasses import dataclass

import attention_kernels
import gemm_kernels
import numpy
from ml_dtypes import bfloat16
from numpy import float16, float32, int8, int32
from triton import cdiv

# The error that passes, as a share of the largest result: a few roundings. f32 factors are rounded to tf32.
TOLERANCES = {float16: 2e-3, bfloat16: 1.6e-2, float32: 2e-3, int32: 0}


@dataclass
class Output:
    """An argument that the kernel must fill with `expected`."""

    expected: numpy.ndarray
    tolerance: float


class Problem:
    """A kernel with its grid, and its arguments by name. `tile` gives BLOCK_M, BLOCK_N and BLOCK_K."""

    def __init__(self, kernel, grid, tile, /, **arguments):
        self.kernel, self.grid = kernel, grid
        self.arguments = arguments | dict(zip(["BLOCK_M", "BLOCK_N", "BLOCK_K"], tile, strict=False))


def output(values, dtype):
    return Output(values.astype(dtype), TOLERANCES[dtype])


def normal(random, dtype, *shape, scale=1.0):
    return (random.standard_normal(shape, float32) * scale).astype(dtype)


def positive(random, dtype, *shape, scale=1.0):
    return (random.uniform(0.5, 1.5, shape) * scale).astype(dtype)


def wide(array):
    return array.astype(numpy.float64)


def product(kernel, tile, m, n, k, /, **arguments):
    return Problem(kernel, (cdiv(m, tile[0]) * cdiv(n, tile[1]), 1), tile, M=m, N=n, K=k, **arguments)


def gemm(random, dtype, transposes, tile, size=(512, 512, 1024), activation=None, scaled=False):
    """A, B and C are stored by rows, and a `t` in `transposes` stores that factor by columns."""
    m, n, k = size

    def factor(shape, transpose):
        values = random.integers(-128, 128, shape, int8) if dtype is int8 else normal(random, dtype, *shape, scale=0.25)
        return numpy.asarray(values, order="F" if transpose == "t" else "C")

    a, b = factor((m, k), transposes[0]), factor((k, n), transposes[1])
    c, bias, row_scales, column_scales = wide(a) @ wide(b), None, None, None
    if scaled:
        row_scales, column_scales = positive(random, float32, m, scale=0.01), positive(random, float32, n, scale=0.01)
        c *= numpy.outer(row_scales, column_scales)
    if activation:
        bias = normal(random, dtype, n)
        c += wide(bias)
        c = {"relu": numpy.maximum(c, 0), "silu": c / (1 + numpy.exp(-c))}[activation]
    a_row, a_column, b_row, b_column = (stride // a.itemsize for stride in a.strides + b.strides)
    return product(
        gemm_kernels.gemm, tile, *size,
        a=a, b=b, c=output(c, float16 if scaled else int32 if dtype is int8 else dtype),
        bias=bias, row_scales=row_scales, column_scales=column_scales,
        a_row=a_row, a_column=a_column, b_row=b_row, b_column=b_column,
        MASKED=any(whole % part for whole, part in zip(size, tile, strict=True)),
        ACTIVATION=activation, PRECISION="tf32" if dtype is float32 else None,
    )  # fmt: skip


def grouped_gemm(random, dtype, tile):
    count, n, k, expert_count = 400, 256, 1024, 4
    x, weights = normal(random, dtype, count, k), normal(random, dtype, expert_count, n, k, scale=0.05)
    choices, gates = random.integers(expert_count, size=count), positive(random, float32, count)
    y, tokens, experts = numpy.zeros((count, n)), [], []
    for expert in range(expert_count):
        rows = numpy.flatnonzero(choices == expert)
        y[rows] = wide(x[rows]) @ wide(weights[expert]).T * gates[rows, None]
        tokens += [*rows] + [count] * (-len(rows) % tile[0])
        experts += [expert] * cdiv(len(rows), tile[0])
    return Problem(
        gemm_kernels.grouped_gemm, (len(experts), n // tile[1]), tile,
        x=x, weights=weights, y=output(y, dtype), gates=gates,
        tokens=numpy.array(tokens, int32), experts=numpy.array(experts, int32), TOKENS=count, N=n, K=k,
    )  # fmt: skip


def gemm_int4_weights(random, tile):
    m, n, k, group = 64, 1024, 1024, 128
    x, levels = normal(random, float16, m, k), random.integers(16, size=(k, n), dtype=numpy.uint32)
    scales = positive(random, float16, k // group, n, scale=0.01)
    zeros = random.integers(6, 10, (k // group, n)).astype(float16)
    y = output(wide(x) @ ((levels - wide(zeros).repeat(group, 0)) * wide(scales).repeat(group, 0)), float16)
    packed = sum(levels[place::8] << 4 * place for place in range(8)).view(int32)
    kernel = gemm_kernels.gemm_int4_weights
    return product(kernel, tile, m, n, k, x=x, packed=packed, scales=scales, zeros=zeros, y=y, GROUP=group)


def gemm_int8_weights(random, tile):
    m, n, k = 16, 2048, 1024
    x, weights = normal(random, float16, m, k), random.integers(-128, 128, (n, k), int8)
    scales = positive(random, float32, n, scale=0.001)
    y = output(wide(x) @ wide(weights).T * scales, float16)
    return product(gemm_kernels.gemm_int8_weights, tile, m, n, k, x=x, weights=weights, scales=scales, y=y)


def attention(random, part, dtype, dim, tile, causal, heads=2, length=1024):
    """`part` is `forward`, or the gradients to compute: `kv` or `q`."""
    inputs = {name: normal(random, dtype, heads, length, dim) for name in ["q", "k", "v", "d_out"]}
    q, k, v, d_out = map(wide, inputs.values())
    scale = dim**-0.5
    powers = numpy.exp(q @ k.mT * scale)
    powers = numpy.tril(powers) if causal else powers
    sums = powers.sum(-1, keepdims=True)
    shares, log_sums = powers / sums, numpy.log2(sums).astype(float32)
    out = shares @ v

    def problem(kernel, rows, **arguments):
        grid = length // rows, heads
        return Problem(kernel, grid, tile, scale=scale, LENGTH=length, DIM=dim, CAUSAL=causal, **inputs, **arguments)

    if part == "forward":
        kernel = attention_kernels.attention_forward
        return problem(kernel, tile[0], out=output(out, dtype), log_sums=Output(log_sums, 1e-4))

    deltas = (out * d_out).sum(-1, keepdims=True)
    d_scores = shares * (d_out @ v.mT - deltas) * scale
    inputs |= {"log_sums": log_sums, "deltas": deltas.astype(float32)}
    if part == "kv":
        d_k, d_v = output(d_scores.mT @ q, dtype), output(shares.mT @ d_out, dtype)
        return problem(attention_kernels.attention_backward_kv, tile[1], d_k=d_k, d_v=d_v)
    return problem(attention_kernels.attention_backward_q, tile[0], d_q=output(d_scores @ k, dtype))
