"""Flash attention over contiguous [head, position, DIM] tensors. Exponentials and logarithms are to base 2."""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def rows_of(tensor, positions, DIM: tl.constexpr):
    return tensor + positions[:, None] * DIM + tl.arange(0, DIM)[None, :]


@triton.jit
def attend(
    total, largest, weight, queries, k, v, rows, head, first, last, scale,
    DIM: tl.constexpr, BLOCK_N: tl.constexpr, DIAGONAL: tl.constexpr,
):  # fmt: skip
    for start in range(first, last, BLOCK_N):
        columns = tl.multiple_of(start, BLOCK_N) + tl.arange(0, BLOCK_N)
        scores = tl.dot(queries, tl.trans(tl.load(rows_of(k, head + columns, DIM)))) * (scale * LOG2_E)
        if DIAGONAL:
            scores = tl.where(rows[:, None] >= columns[None, :], scores, float("-inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        shares = tl.exp2(scores - new_largest[:, None])
        shrink = tl.exp2(largest - new_largest)
        weight = weight * shrink + tl.sum(shares, 1)
        values = tl.load(rows_of(v, head + columns, DIM))
        total = tl.dot(shares.to(values.dtype), values, total * shrink[:, None])
        largest = new_largest
    return total, largest, weight


@triton.jit
def attention_forward(
    q, k, v, out, log_sums, scale, LENGTH,
    DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    first_row, head = tl.program_id(0) * BLOCK_M, tl.program_id(1) * LENGTH
    rows = first_row + tl.arange(0, BLOCK_M)
    queries = tl.load(rows_of(q, head + rows, DIM))
    total = tl.zeros((BLOCK_M, DIM), tl.float32)
    largest = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    weight = tl.zeros((BLOCK_M,), tl.float32)
    unmasked = first_row if CAUSAL else LENGTH
    total, largest, weight = attend(
        total, largest, weight, queries, k, v, rows, head, 0, unmasked, scale, DIM, BLOCK_N, False
    )
    if CAUSAL:
        total, largest, weight = attend(
            total, largest, weight, queries, k, v, rows, head, first_row, first_row + BLOCK_M, scale, DIM, BLOCK_N, True
        )
    tl.store(log_sums + head + rows, largest + tl.log2(weight))
    tl.store(rows_of(out, head + rows, DIM), (total / weight[:, None]).to(out.dtype.element_ty))


@triton.jit
def attention_backward_kv(
    q, k, v, d_out, log_sums, deltas, d_k, d_v, scale, LENGTH,
    DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    """`deltas` holds each row's sum of out * d_out. Scores are kept transposed, with a row for each key."""
    first_column, head = tl.program_id(0) * BLOCK_N, tl.program_id(1) * LENGTH
    columns = first_column + tl.arange(0, BLOCK_N)
    keys, values = tl.load(rows_of(k, head + columns, DIM)), tl.load(rows_of(v, head + columns, DIM))
    d_keys, d_values = tl.zeros((BLOCK_N, DIM), tl.float32), tl.zeros((BLOCK_N, DIM), tl.float32)
    for start in range(first_column if CAUSAL else 0, LENGTH, BLOCK_M):
        rows = start + tl.arange(0, BLOCK_M)
        queries, d_outs = tl.load(rows_of(q, head + rows, DIM)), tl.load(rows_of(d_out, head + rows, DIM))
        scores = tl.dot(keys, tl.trans(queries)) * (scale * LOG2_E)
        shares = tl.exp2(scores - tl.load(log_sums + head + rows)[None, :])
        if CAUSAL:
            shares = tl.where(rows[None, :] >= columns[:, None], shares, 0.0)
        d_values += tl.dot(shares.to(d_outs.dtype), d_outs)
        d_scores = shares * (tl.dot(values, tl.trans(d_outs)) - tl.load(deltas + head + rows)[None, :])
        d_keys += tl.dot(d_scores.to(queries.dtype), queries)
    tl.store(rows_of(d_k, head + columns, DIM), (d_keys * scale).to(d_k.dtype.element_ty))
    tl.store(rows_of(d_v, head + columns, DIM), d_values.to(d_v.dtype.element_ty))


@triton.jit
def attention_backward_q(
    q, k, v, d_out, log_sums, deltas, d_q, scale, LENGTH,
    DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    first_row, head = tl.program_id(0) * BLOCK_M, tl.program_id(1) * LENGTH
    rows = first_row + tl.arange(0, BLOCK_M)
    queries, d_outs = tl.load(rows_of(q, head + rows, DIM)), tl.load(rows_of(d_out, head + rows, DIM))
    log_sum, delta = tl.load(log_sums + head + rows), tl.load(deltas + head + rows)
    d_queries = tl.zeros((BLOCK_M, DIM), tl.float32)
    for start in range(0, first_row + BLOCK_M if CAUSAL else LENGTH, BLOCK_N):
        columns = start + tl.arange(0, BLOCK_N)
        keys, values = tl.load(rows_of(k, head + columns, DIM)), tl.load(rows_of(v, head + columns, DIM))
        shares = tl.exp2(tl.dot(queries, tl.trans(keys)) * (scale * LOG2_E) - log_sum[:, None])
        if CAUSAL:
            shares = tl.where(rows[:, None] >= columns[None, :], shares, 0.0)
        d_scores = shares * (tl.dot(d_outs, tl.trans(values)) - delta[:, None])
        d_queries += tl.dot(d_scores.to(keys.dtype), keys)
    tl.store(rows_of(d_q, head + rows, DIM), (d_queries * scale).to(d_q.dtype.element_ty))
