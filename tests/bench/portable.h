// What lets one source be both a CUDA program and a native HIP program. Each side gets its vendor's own way.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <type_traits>
#include <vector>

#ifdef __HIP__
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#define GPU(name) hip##name

inline hipError_t update_graph(hipGraphExec_t executable, hipGraph_t graph) {
    hipGraphNode_t culprit;
    hipGraphExecUpdateResult result;
    return hipGraphExecUpdate(executable, graph, &culprit, &result);
}

template <typename T> __device__ T shuffle_xor(T value, int flip) { return __shfl_xor(value, flip, 32); }
template <typename T> __device__ T shuffle_up(T value, int distance) { return __shfl_up(value, distance, 32); }
template <typename T> __device__ T shuffle_down(T value, int distance) { return __shfl_down(value, distance, 32); }

__device__ inline int dot_bytes(int a, int b, int sum) {
#if defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif defined(__gfx900__) || defined(__gfx1010__)
    for (int shift = 0; shift < 32; shift += 8) sum += int8_t(a >> shift) * int8_t(b >> shift);
    return sum;
#else
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif
}
#else
#include <cuda_fp16.h>

#define GPU(name) cuda##name

inline cudaError_t update_graph(cudaGraphExec_t executable, cudaGraph_t graph) {
    cudaGraphExecUpdateResultInfo result;
    return cudaGraphExecUpdate(executable, graph, &result);
}

template <typename T> __device__ T shuffle_xor(T value, int flip) { return __shfl_xor_sync(~0u, value, flip); }
template <typename T> __device__ T shuffle_up(T value, int distance) { return __shfl_up_sync(~0u, value, distance); }
template <typename T> __device__ T shuffle_down(T value, int distance) { return __shfl_down_sync(~0u, value, distance); }

__device__ inline int dot_bytes(int a, int b, int sum) { return __dp4a(a, b, sum); }
#endif

#define KERNEL extern "C" __global__ void

inline void require(GPU(Error_t) status) {
    if (status == GPU(Success)) return;
    std::fprintf(stderr, "%s\n", GPU(GetErrorString)(status));
    std::exit(1);
}

inline uint32_t next_random() {
    static uint64_t state = 1;
    return (state = state * 6364136223846793005 + 1442695040888963407) >> 32;
}

template <typename T> struct Array {
    T* data = nullptr;
    size_t length;

    template <typename Element> Array(size_t length, Element element) : length(length) {
        std::vector<T> values;
        for (size_t index = 0; index < length; index++) values.push_back(T(element(index)));
        require(GPU(Malloc)(&data, length * sizeof(T)));
        require(GPU(Memcpy)(data, values.data(), length * sizeof(T), GPU(MemcpyHostToDevice)));
    }

    operator T*() const { return data; }
};

template <typename T> Array<T> zeros(size_t length) {
    return {length, [](size_t) { return 0.0f; }};
}

// From 0 to 1.
template <typename T> Array<T> fractions(size_t length) {
    return {length, [](size_t) { return next_random() % 1024 / 1024.0f; }};
}

template <typename T> Array<T> below(uint32_t limit, size_t length) {
    return {length, [=](size_t) { return next_random() % limit; }};
}

// Prints a kernel's name and a weighted sum of its results, by which the two builds are compared.
template <typename T> void report(const char* kernel, const Array<T>& results) {
    using Number = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    std::vector<T> values(results.length);
    require(GPU(GetLastError)());
    require(GPU(Memcpy)(values.data(), results.data, results.length * sizeof(T), GPU(MemcpyDeviceToHost)));
    double sum = 0;
    for (size_t index = 0; index < values.size(); index++) sum += double(Number(values[index])) * (index % 61 + 1);
    std::printf("%s %.17g\n", kernel, sum);
}
