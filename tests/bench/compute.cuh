// Kernels that mostly compute.
#pragma once

#include "portable.h"

KERNEL tiled_gemm(int size, const float* a, const float* b, float* c) {
    constexpr int TILE = 16;
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < size; start += TILE) {
        left[y][x] = a[row * size + start + x];
        right[y][x] = b[(start + y) * size + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * size + column] = sum;
}

// Each thread keeps 4 x 4 results in registers.
KERNEL __launch_bounds__(256) blocked_gemm(int size, const float* __restrict__ a, const float* __restrict__ b, float* c) {
    constexpr int TILE = 64, STEP = 16;
    __shared__ float left[STEP][TILE], right[STEP][TILE];
    int x = threadIdx.x % 16 * 4, y = threadIdx.x / 16 * 4, top = blockIdx.y * TILE, side = blockIdx.x * TILE;
    float sums[4][4] = {};
    for (int start = 0; start < size; start += STEP) {
        for (int part = 0; part < 4; part++) {
            int index = part * 256 + threadIdx.x;
            left[index % STEP][index / STEP] = a[(top + index / STEP) * size + start + index % STEP];
            right[index / TILE][index % TILE] = b[(start + index / TILE) * size + side + index % TILE];
        }
        __syncthreads();
        for (int k = 0; k < STEP; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += left[k][y + i] * right[k][x + j];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(top + y + i) * size + side + x + j] = sums[i][j];
}

KERNEL n_body(int count, const float4* bodies, float4* forces) {
    extern __shared__ float4 nearby[];
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    float4 own = bodies[index], force = make_float4(0, 0, 0, 0);
    for (int start = 0; start < count; start += blockDim.x) {
        nearby[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int other = 0; other < blockDim.x; other++) {
            float4 body = nearby[other];
            float x = body.x - own.x, y = body.y - own.y, z = body.z - own.z;
            float inverse = rsqrtf(x * x + y * y + z * z + 0.01f), pull = body.w * inverse * inverse * inverse;
            force.x += x * pull, force.y += y * pull, force.z += z * pull;
        }
        __syncthreads();
    }
    forces[index] = make_float4(fabsf(force.x), fabsf(force.y), fabsf(force.z), 0);
}

__device__ inline uint32_t rotate(uint32_t word, int count) { return word << count | word >> (32 - count); }

// Rounds in the manner of SHA-1, then a 64-bit finaliser.
KERNEL hashing(int rounds, const uint32_t* __restrict__ messages, uint32_t* digests) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t words[16], a = 1, b = 2, c = 3, d = 4, e = 5;
    for (int word = 0; word < 16; word++) words[word] = messages[index * 16 + word];
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int step = 0; step < 16; step++) {
            words[step] = rotate(words[(step + 13) % 16] ^ words[(step + 8) % 16] ^ words[(step + 2) % 16] ^ words[step], 1);
            uint32_t mixed = rotate(a, 5) + (step < 8 ? (b & c) | (~b & d) : b ^ c ^ d) + e + words[step] + 0x5a827999;
            e = d, d = c, c = rotate(b, 30), b = a, a = mixed;
        }
    }
    uint64_t wide = (uint64_t(a ^ c) << 32 | (b ^ d)) * 0xff51afd7ed558ccd;
    digests[index] = (wide ^ wide >> 33) % 1000003 + e % 7;
}

KERNEL divergent_search(int count, const int* __restrict__ sorted, const int* __restrict__ wanted, int* places) {
    int index = blockIdx.x * blockDim.x + threadIdx.x, key = wanted[index], low = 0, high = count, found = -1;
    while (low < high) {
        int middle = (low + high) / 2, value = sorted[middle];
        if (value == key) {
            found = middle;
            break;
        }
        if (value < key) low = middle + 1;
        else high = middle;
    }
    places[index] = found;
}

// Each thread keeps the best of its column in order, in small arrays that it indexes by a variable.
KERNEL top_eight(int rows, int columns, const float* __restrict__ scores, int* winners) {
    constexpr int KEPT = 8;
    int column = blockIdx.x * blockDim.x + threadIdx.x, best_rows[KEPT];
    float best[KEPT];
    for (int place = 0; place < KEPT; place++) best[place] = -1, best_rows[place] = -1;
    for (int row = 0; row < rows; row++) {
        float score = scores[row * columns + column];
        if (score <= best[KEPT - 1]) continue;
        int place = KEPT - 1;
        for (; place > 0 && best[place - 1] < score; place--)
            best[place] = best[place - 1], best_rows[place] = best_rows[place - 1];
        best[place] = score, best_rows[place] = row;
    }
    for (int place = 0; place < KEPT; place++) winners[place * columns + column] = best_rows[place];
}

__device__ inline float normal_share(float x) { return 0.5f * (1 + erff(x * 0.70710678f)); }

KERNEL option_prices(int count, const float* spots, const float* strikes, const float* years, float* prices) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    float spot = spots[index] + 1, strike = strikes[index] + 1, time = years[index] + 0.5f, spread = 0.3f * sqrtf(time);
    float upper = (logf(spot / strike) + 0.065f * time) / spread;
    prices[index] = spot * normal_share(upper) - strike * expf(-0.02f * time) * normal_share(upper - spread);
}

// An element-wise operation on a strided view, as tensor libraries have many of.
struct View {
    int sizes[4], strides[4];
};

KERNEL strided_gelu(int count, int rank, View view, const float* in, float* out) {
    int index = blockIdx.x * blockDim.x + threadIdx.x, rest = index, offset = 0;
    if (index >= count) return;
    for (int axis = 0; axis < rank; axis++) {
        offset += rest % view.sizes[axis] * view.strides[axis];
        rest /= view.sizes[axis];
    }
    float x = in[offset];
    out[index] = 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}

KERNEL rotary_embedding(int depth, float base, const float2* __restrict__ in, float2* out) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    float angle = index / depth * powf(base, -float(index % depth) / depth), sine = sinf(angle), cosine = cosf(angle);
    float2 pair = in[index];
    out[index] = make_float2(fabsf(pair.x * cosine - pair.y * sine), fabsf(pair.x * sine + pair.y * cosine));
}

inline void run_compute_kernels() {
    constexpr int SIZE = 128;
    auto a = fractions<float>(SIZE * SIZE), b = fractions<float>(SIZE * SIZE), out = zeros<float>(SIZE * SIZE);
    tiled_gemm<<<dim3(2, 2), dim3(16, 16)>>>(SIZE, a, b, out);
    report("tiled_gemm", out);
    blocked_gemm<<<dim3(2, 1), 256>>>(SIZE, a, b, out);
    report("blocked_gemm", out);
    n_body<<<2, 128, 128 * sizeof(float4)>>>(512, (float4*)a.data, (float4*)out.data);
    report("n_body", out);
    option_prices<<<8, 256>>>(2048, a, b, a + 4096, out);
    report("option_prices", out);
    rotary_embedding<<<8, 256>>>(64, 10000, (float2*)a.data, (float2*)out.data);
    report("rotary_embedding", out);
    strided_gelu<<<8, 256>>>(2040, 3, View{{10, 12, 17}, {204, 17, 1}}, a, out);
    report("strided_gelu", out);

    auto messages = below<uint32_t>(~0u, 256 * 16), digests = zeros<uint32_t>(256);
    hashing<<<2, 128>>>(5, messages, digests);
    report("hashing", digests);

    Array<int> sorted(16384, [](size_t index) { return 2 * index; });
    auto wanted = below<int>(32768, 1024), places = zeros<int>(1024);
    divergent_search<<<4, 256>>>(16384, sorted, wanted, places);
    report("divergent_search", places);

    auto winners = zeros<int>(8 * 256);
    top_eight<<<2, 128>>>(64, 256, a, winners);
    report("top_eight", winners);
}
