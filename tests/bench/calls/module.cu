// A module for the call benchmark to load: one kernel that it launches, and OTHERS that it does not.

#include <array>
#include <utility>

#include "../portable.h"

KERNEL add(int* values, int amount) { values[threadIdx.x] += amount; }

template <int N> __global__ void other(float* values) { values[threadIdx.x] = values[N] * N + values[blockIdx.x]; }

template <int... N> auto instances(std::integer_sequence<int, N...>) {
    return std::array<void (*)(float*), sizeof...(N)>{other<N>...};
}

auto others = instances(std::make_integer_sequence<int, OTHERS>());
