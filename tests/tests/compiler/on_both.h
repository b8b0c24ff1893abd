// Runs a function of a thread's number on the GPU and on the host, and compares what the two leave in memory.
#pragma once

#include <cstdio>
#include <cstring>
#include <vector>

constexpr int THREADS = 96, WORDS = 64 * THREADS;

// A parameter that is worth indexing.
struct Extra {
    int zero, rounds;
    short shorts[10];
    long long wide[4];
};

using Function = unsigned(int thread, unsigned* words, const Extra& extra);
using Kernel = void(unsigned* words, unsigned* results, Extra extra);

struct Case {
    const char* name;
    Function* function;
    Kernel* kernel;
};

inline std::vector<Case> cases;

#define CASE(name)                                                                             \
    __host__ __device__ __forceinline__ unsigned of_##name(int, unsigned*, const Extra&);      \
    extern "C" __global__ void name(unsigned* words, unsigned* results, Extra extra) {         \
        results[threadIdx.x] = of_##name(threadIdx.x, words, extra);                           \
    }                                                                                          \
    static bool has_##name = (cases.push_back({#name, of_##name, name}), true);                \
    __host__ __device__ __forceinline__ unsigned of_##name(int thread, unsigned* words, const Extra& extra)

__host__ __device__ inline unsigned mix(unsigned hash, unsigned word) { return hash * 31 + word; }

template <typename T, int N> __host__ __device__ __forceinline__ unsigned digest(const T (&array)[N], unsigned hash = 0) {
#pragma unroll
    for (int at = 0; at < N; at++) hash = mix(hash, unsigned(array[at]));
    return hash;
}

int main() {
    unsigned* memory;
    cudaMalloc(&memory, (WORDS + THREADS) * sizeof(unsigned));
    for (const Case& each : cases) {
        bool agrees = true;
        for (int rounds : {0, 1, 3, 4, 5, 8, 23}) {
            Extra extra{0, rounds, {3, -1, 4, -1, 5, -9, 2, -6, 5, -3}, {1ll << 40, -7, 11, -(1ll << 35)}};
            std::vector<unsigned> expected(WORDS + THREADS), got(WORDS + THREADS);
            unsigned long long state = rounds;
            for (unsigned& word : expected) word = (state = state * 6364136223846793005 + 1442695040888963407) >> 32;
            cudaMemcpy(memory, expected.data(), expected.size() * sizeof(unsigned), cudaMemcpyHostToDevice);
            each.kernel<<<1, THREADS>>>(memory, memory + WORDS, extra);
            cudaMemcpy(got.data(), memory, got.size() * sizeof(unsigned), cudaMemcpyDeviceToHost);
            for (int thread = 0; thread < THREADS; thread++)
                expected[WORDS + thread] = each.function(thread, expected.data(), extra);
            agrees &= got == expected;
        }
        printf("%s %s\n", each.name, agrees ? "agrees" : "differs");
    }
}
