// One tiling of a matrix product on matrix cores: through `wmma` and through `mma` for CUDA, by AMD's builtins for HIP.
#pragma once

#include "portable.h"

#ifndef __HIP__
#include <mma.h>
#endif

// A block of 128 threads computes 64 x 64 results. Both factors are stored along K.
constexpr int SIDE = 64, DEPTH = 64, PITCH = DEPTH + 8;
using Tile = __half[SIDE][PITCH];

template <typename Step> __device__ void for_each_step(int depth, const __half* a, const __half* b, Step step) {
    __shared__ __align__(32) Tile left, right;
    for (int start = 0; start < depth; start += DEPTH) {
#pragma unroll
        for (int part = 0; part < 4; part++) {
            int line = part * 16 + threadIdx.x / 8, k = threadIdx.x % 8 * 8;
            *(uint4*)&left[line][k] = *(const uint4*)&a[(blockIdx.y * SIDE + line) * depth + start + k];
            *(uint4*)&right[line][k] = *(const uint4*)&b[(blockIdx.x * SIDE + line) * depth + start + k];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k += 16) step(left, right, k);
        __syncthreads();
    }
}

__device__ inline float* result(float* c, int row, int column) {
    return &c[(blockIdx.y * SIDE + row) * gridDim.x * SIDE + blockIdx.x * SIDE + column];
}

#define TENSOR_KERNEL(name) KERNEL __launch_bounds__(128) name(int depth, const __half* a, const __half* b, float* c)

#ifdef __HIP__
template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N), aligned(N < 8 ? 8 : 16)));

__device__ inline void native_gemm(int depth, const __half* a, const __half* b, float* c) {
    int line = threadIdx.x % 16;
#if defined(__GFX11__)
    int top = threadIdx.x / 64 * 32, side = threadIdx.x / 32 % 2 * 32;
    Vector<float, 8> sums[2][2] = {};
    for_each_step(depth, a, b, [&](Tile& left, Tile& right, int k) {
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 2; j++)
                sums[i][j] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(
                    *(Vector<_Float16, 16>*)&left[top + 16 * i + line][k],
                    *(Vector<_Float16, 16>*)&right[side + 16 * j + line][k], sums[i][j]);
    });
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            for (int n = 0; n < 8; n++)
                *result(c, top + 16 * i + 2 * n + threadIdx.x / 16 % 2, side + 16 * j + line) = sums[i][j][n];
#elif defined(__GFX12__)
    int top = threadIdx.x / 64 * 32, side = threadIdx.x / 32 % 2 * 32, eight = threadIdx.x / 16 % 2 * 8;
    Vector<float, 8> sums[2][2] = {};
    for_each_step(depth, a, b, [&](Tile& left, Tile& right, int k) {
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 2; j++)
                sums[i][j] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(
                    *(Vector<_Float16, 8>*)&left[top + 16 * i + line][k + eight],
                    *(Vector<_Float16, 8>*)&right[side + 16 * j + line][k + eight], sums[i][j]);
    });
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            for (int n = 0; n < 8; n++) *result(c, top + 16 * i + eight + n, side + 16 * j + line) = sums[i][j][n];
#elif defined(__gfx900__) || defined(__gfx906__) || defined(__GFX10__)
    // Without matrix cores, each thread sums 4 x 8 results.
    int top = threadIdx.x / 8, side = line % 8;
    float sums[4][8] = {};
    for_each_step(depth, a, b, [&](Tile& left, Tile& right, int k) {
        for (int part = k; part < k + 16; part += 8)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 8; j++) {
                    auto row = *(Vector<_Float16, 8>*)&left[top + 16 * i][part];
                    auto column = *(Vector<_Float16, 8>*)&right[side + 8 * j][part];
                    for (int n = 0; n < 8; n += 2)
#if defined(__gfx900__) || defined(__gfx1010__)
                        sums[i][j] = fmaf(row[n + 1], column[n + 1], fmaf(row[n], column[n], sums[i][j]));
#else
                        sums[i][j] = __builtin_amdgcn_fdot2({row[n], row[n + 1]}, {column[n], column[n + 1]},
                                                            sums[i][j], false);
#endif
                }
    });
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 8; j++) *result(c, top + 16 * i, side + 8 * j) = sums[i][j];
#elif defined(__GFX9__)
    int top = threadIdx.x / 64 * 32, four = threadIdx.x / 16 % 4 * 4;
    Vector<float, 4> sums[2][4] = {};
    for_each_step(depth, a, b, [&](Tile& left, Tile& right, int k) {
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 4; j++)
                sums[i][j] = __builtin_amdgcn_mfma_f32_16x16x16f16(
                    *(Vector<_Float16, 4>*)&left[top + 16 * i + line][k + four],
                    *(Vector<_Float16, 4>*)&right[16 * j + line][k + four], sums[i][j], 0, 0, 0);
    });
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++)
            for (int n = 0; n < 4; n++) *result(c, top + 16 * i + four + n, 16 * j + line) = sums[i][j][n];
#endif
}

TENSOR_KERNEL(tensor_wmma) { native_gemm(depth, a, b, c); }
TENSOR_KERNEL(tensor_mma) { native_gemm(depth, a, b, c); }
#else
TENSOR_KERNEL(tensor_wmma) {
    using namespace nvcuda::wmma;
    int top = threadIdx.x / 64 * 32, side = threadIdx.x / 32 % 2 * 32;
    fragment<accumulator, 16, 16, 16, float> sums[2][2];
    for (auto& row : sums)
        for (auto& sum : row) fill_fragment(sum, 0);
    for_each_step(depth, a, b, [&](Tile& left, Tile& right, int k) {
        fragment<matrix_a, 16, 16, 16, __half, row_major> rows[2];
        fragment<matrix_b, 16, 16, 16, __half, col_major> columns[2];
        for (int i = 0; i < 2; i++) {
            load_matrix_sync(rows[i], &left[top + 16 * i][k], PITCH);
            load_matrix_sync(columns[i], &right[side + 16 * i][k], PITCH);
        }
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 2; j++) mma_sync(sums[i][j], rows[i], columns[j], sums[i][j]);
    });
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            store_matrix_sync(result(c, top + 16 * i, side + 16 * j), sums[i][j], gridDim.x * SIDE, mem_row_major);
}

__device__ inline void load_tiles(unsigned (&tiles)[4], const __half* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
                 : "r"(unsigned(__cvta_generic_to_shared(row)))
                 : "memory");
}

TENSOR_KERNEL(tensor_mma) {
    int top = threadIdx.x / 64 * 32, side = threadIdx.x / 32 % 2 * 32, lane = threadIdx.x % 32;
    float sums[2][4][4] = {};
    for_each_step(depth, a, b, [&](Tile& left, Tile& right, int k) {
        unsigned rows[2][4], columns[2][4];
        for (int i = 0; i < 2; i++) {
            load_tiles(rows[i], &left[top + 16 * i + lane % 16][k + lane / 16 * 8]);
            load_tiles(columns[i], &right[side + 16 * i + lane % 16][k + lane / 16 * 8]);
        }
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 4; j++)
                asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
                    "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                    : "+f"(sums[i][j][0]), "+f"(sums[i][j][1]), "+f"(sums[i][j][2]), "+f"(sums[i][j][3])
                    : "r"(rows[i][0]), "r"(rows[i][1]), "r"(rows[i][2]), "r"(rows[i][3]), "r"(columns[j / 2][j % 2]),
                      "r"(columns[j / 2][j % 2 + 2]));
    });
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++)
            for (int n = 0; n < 4; n++)
                *result(c, top + 16 * i + lane / 4 + n / 2 * 8, side + 8 * j + lane % 4 * 2 + n % 2) = sums[i][j][n];
}
#endif

inline void run_tensor_kernels() {
    constexpr int LENGTH = 1024;
    auto a = fractions<__half>(SIDE * LENGTH), b = fractions<__half>(SIDE * LENGTH);
    auto first = zeros<float>(SIDE * SIDE), second = zeros<float>(SIDE * SIDE);
    tensor_wmma<<<1, 128>>>(LENGTH, a, b, first);
    report("tensor_wmma", first);
    tensor_mma<<<1, 128>>>(LENGTH, a, b, second);
    report("tensor_mma", second);
}
