// The elementary functions that cuDNN's kernels need.

#pragma once

#include "../maths.h"
#include "common.h"

// Of a number and NaN, these two give the number.
template <class F>
INLINE F min(F a, F b) { return __builtin_elementwise_minimumnum(a, b); }

template <class F>
INLINE F max(F a, F b) { return __builtin_elementwise_maximumnum(a, b); }

template <class F>
INLINE F abs(F x) { return __builtin_elementwise_abs(x); }

// In f32 these are the GPU's own instructions, as in NVIDIA's library.
INLINE f32 exp(f32 x) { return __nvvm_ex2_approx_f(x * f32(1 / LN_2)); }
INLINE f32 log(f32 x) { return __nvvm_lg2_approx_f(x) * f32(LN_2); }

INLINE f64 exp(f64 x) { return exponential(x); }
INLINE f64 log(f64 x) { return __builtin_isnormal(x) && x > 0 ? logarithm(x) : log(f32(x)); }

template <class F>
INLINE F expm1(F x) {
    return abs(x) < F(LN_2 / 2) ? x * series<7, 14>(x, [](i32 k) { return 1 / factorial(k + 1); }) : exp(x) - 1;
}

template <class F>
INLINE F pow(F x, F exponent) { return exp(exponent * log(x)); }

template <class F>
INLINE F sigmoid(F x) { return 1 / (1 + exp(-x)); }

template <class F>
INLINE F tanh(F x) {
    const F less = expm1(-2 * abs(x));
    return __builtin_elementwise_copysign(less / (less + 2), x);
}
