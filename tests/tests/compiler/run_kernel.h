// For programs that check their own kernels through the runtime. They pass unchanged on NVIDIA's driver.

#pragma once

#include "../../api/check.h"

template <class T = unsigned>
struct Zeros {
    T* memory;
    size_t count;

    explicit Zeros(size_t count) : memory(GET(T*, cudaMalloc, count * sizeof(T))), count(count) {
        OK(cudaMemset(memory, 0, count * sizeof(T)));
        OK(cudaDeviceSynchronize());
    }
    ~Zeros() { cudaFree(memory); }
    operator T*() const { return memory; }

    std::vector<T> read() const {
        std::vector<T> values(count);
        OK(cudaGetLastError());
        OK(cudaDeviceSynchronize());
        OK(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
        return values;
    }

    // The elements that are not what `expected` gives for their index.
    template <class Expected>
    size_t mistakes(Expected expected) const {
        size_t index = 0, wrong = 0;
        for (T value : read()) wrong += value != T(expected(index++));
        return wrong;
    }
};

inline int attribute(cudaDeviceAttr which) { return GET(int, cudaDeviceGetAttribute, which, 0); }
