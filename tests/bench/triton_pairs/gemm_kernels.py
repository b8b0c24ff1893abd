"""Matrix products. Strides are arguments, so one kernel serves every transpose."""

import triton
import triton.language as tl


@triton.jit
def tile_of_program(M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """Neighbouring programs go down a band of eight tiles, so that they share their factors in the cache."""
    tiles_m, tiles_n = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    band, place = tl.program_id(0) // (8 * tiles_n), tl.program_id(0) % (8 * tiles_n)
    height = tl.minimum(tiles_m - 8 * band, 8)
    rows = (8 * band + place % height) * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = (place // height) * BLOCK_N + tl.arange(0, BLOCK_N)
    return rows, columns


@triton.jit
def gemm(
    a, b, c, bias, row_scales, column_scales, M, N, K, a_row, a_column, b_row, b_column,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
    MASKED: tl.constexpr, ACTIVATION: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    rows, columns = tile_of_program(M, N, BLOCK_M, BLOCK_N)
    depths = tl.arange(0, BLOCK_K)
    a += rows[:, None] * a_row + depths[None, :] * a_column
    b += depths[:, None] * b_row + columns[None, :] * b_column
    SUM: tl.constexpr = tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32
    total = tl.zeros((BLOCK_M, BLOCK_N), SUM)
    for step in range(tl.cdiv(K, BLOCK_K)):
        if MASKED:
            inside = depths < K - step * BLOCK_K
            left = tl.load(a, mask=(rows[:, None] < M) & inside[None, :], other=0)
            right = tl.load(b, mask=inside[:, None] & (columns[None, :] < N), other=0)
        else:
            left, right = tl.load(a), tl.load(b)
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=SUM)
        a += BLOCK_K * a_column
        b += BLOCK_K * b_row

    if row_scales is not None:
        total = total.to(tl.float32) * tl.load(row_scales + rows, mask=rows < M)[:, None]
        total *= tl.load(column_scales + columns, mask=columns < N)[None, :]
    if bias is not None:
        total += tl.load(bias + columns, mask=columns < N).to(tl.float32)[None, :]
    if ACTIVATION == "relu":
        total = tl.maximum(total, 0.0)
    elif ACTIVATION == "silu":
        total *= tl.sigmoid(total)
    inside_c = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(c.dtype.element_ty), mask=inside_c)


@triton.jit
def grouped_gemm(
    x, weights, y, tokens, experts, gates, TOKENS, N, K,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """A mixture of experts. `tokens` lists rows by expert, padded to whole tiles, and `experts` names each tile's."""
    rows = tl.load(tokens + tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M))
    present = rows < TOKENS
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    depths = tl.arange(0, BLOCK_K)
    x += rows[:, None] * K + depths[None, :]
    weights += tl.load(experts + tl.program_id(0)).to(tl.int64) * N * K + columns[None, :] * K + depths[:, None]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        left = tl.load(x + start, mask=present[:, None], other=0.0)
        total += tl.dot(left, tl.load(weights + start))
    total *= tl.load(gates + rows, mask=present, other=0.0)[:, None]
    tl.store(y + rows[:, None] * N + columns[None, :], total.to(y.dtype.element_ty), mask=present[:, None])


@triton.jit
def gemm_int4_weights(
    x, packed, scales, zeros, y, M, N, K,
    GROUP: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """A word holds eight weights of one column, and each GROUP of them shares a scale and a zero point."""
    rows, columns = tile_of_program(M, N, BLOCK_M, BLOCK_N)
    depths = tl.arange(0, BLOCK_K)
    x += rows[:, None] * K + depths[None, :]
    packed += (depths[:, None] // 8) * N + columns[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        left = tl.load(x + start, mask=rows[:, None] < M, other=0.0)
        levels = (tl.load(packed + start // 8 * N) >> (depths[:, None] % 8 * 4)) & 15
        group = start // GROUP * N + columns
        right = (levels.to(tl.float16) - tl.load(zeros + group)[None, :]) * tl.load(scales + group)[None, :]
        total = tl.dot(left, right, total)
    tl.store(y + rows[:, None] * N + columns[None, :], total.to(tl.float16), mask=rows[:, None] < M)


@triton.jit
def gemm_int8_weights(
    x, weights, scales, y, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    """A linear layer whose weights have a row and a scale for each output."""
    rows, columns = tile_of_program(M, N, BLOCK_M, BLOCK_N)
    depths = tl.arange(0, BLOCK_K)
    x += rows[:, None] * K + depths[None, :]
    weights += columns[None, :] * K + depths[:, None]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        left = tl.load(x + start, mask=rows[:, None] < M, other=0.0)
        total = tl.dot(left, tl.load(weights + start).to(tl.float16), total)
    total *= tl.load(scales + columns)[None, :]
    tl.store(y + rows[:, None] * N + columns[None, :], total.to(tl.float16), mask=rows[:, None] < M)
