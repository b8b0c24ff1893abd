// The functions that kernels need, within a few units in the last place.

#pragma once

#include "device.h"

DEVICE f32 fused(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
DEVICE f64 fused(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
DEVICE f32 root(f32 x) { return __builtin_sqrtf(x); }
DEVICE f64 root(f64 x) { return __builtin_sqrt(x); }

template <class T>
struct Format;

template <>
struct Format<f32> {
    using Bits = i32;
    static constexpr i32 MANTISSA = 23, BIAS = 127;
};

template <>
struct Format<f64> {
    using Bits = i64;
    static constexpr i32 MANTISSA = 52, BIAS = 1023;
};

constexpr f64 PI = 3.14159265358979323846, LN_2 = 0.69314718055994530942;

// The series whose term k is x^k times `coefficient(k)`, to as many terms as the type needs.
template <i32 SINGLE_TERMS, i32 DOUBLE_TERMS, class T, class Coefficient>
DEVICE T series(T x, Coefficient coefficient) {
    constexpr i32 TERMS = sizeof(T) == 4 ? SINGLE_TERMS : DOUBLE_TERMS;
    T sum = 0;
#pragma unroll
    for (i32 k = TERMS - 1; k >= 0; k--) sum = fused(sum, x, T(coefficient(k)));
    return sum;
}

DEVICE constexpr f64 factorial(i32 n) {
    f64 product = 1;
#pragma unroll
    for (i32 k = 2; k < 20; k++) product *= k <= n ? k : 1;
    return product;
}

// Of a positive, normal number.
template <class T>
DEVICE T logarithm(T x) {
    using Bits = Format<T>::Bits;
    const Bits bits = __builtin_bit_cast(Bits, x);
    const Bits exponent = (bits - __builtin_bit_cast(Bits, T(0.70710678118654752))) >> Format<T>::MANTISSA;
    const T near_one = __builtin_bit_cast(T, bits - (exponent << Format<T>::MANTISSA));
    const T s = (near_one - 1) / (near_one + 1);
    return fused(T(i32(exponent)), T(LN_2), s * series<5, 11>(s * s, [](i32 k) { return 2.0 / (2 * k + 1); }));
}

template <class T>
DEVICE T exponential(T x) {
    using Bits = Format<T>::Bits;
    // Beyond this the result is zero or infinite. A NaN passes.
    constexpr T LIMIT = Format<T>::BIAS;
    x = x > LIMIT ? LIMIT : x < -LIMIT ? -LIMIT : x;
    const i32 twos = i32(fused(x, T(1 / LN_2), x < 0 ? T(-0.5) : T(0.5)));
    constexpr f64 LN_2_REST = LN_2 - f64(T(LN_2)) + 2.3190468138462996e-17;
    const T rest = fused(T(-twos), T(LN_2_REST), fused(T(-twos), T(LN_2), x));
    const auto power = [](i32 n) { return __builtin_bit_cast(T, Bits(n + Format<T>::BIAS) << Format<T>::MANTISSA); };
    return series<8, 14>(rest, [](i32 k) { return 1 / factorial(k); }) * power(twos / 2) * power(twos - twos / 2);
}

template <class T>
struct SineAndCosine {
    T sine, cosine;
};

// NVIDIA's library uses the hardware's approximations too.
DEVICE SineAndCosine<f32> of_radians(f32 angle) { return {__nvvm_sin_approx_f(angle), __nvvm_cos_approx_f(angle)}; }

// Of an angle between 0 and 2, in units of pi.
DEVICE SineAndCosine<f64> of_half_turns(f64 angle) {
    const i32 quadrant = i32(fused(angle, 2.0, 0.5));
    const f64 x = fused(f64(quadrant), -0.5, angle) * PI;
    const f64 sine = x * series<0, 9>(-x * x, [](i32 k) { return 1 / factorial(2 * k + 1); });
    const f64 cosine = series<0, 9>(-x * x, [](i32 k) { return 1 / factorial(2 * k); });
    const f64 sign = quadrant & 2 ? -1 : 1;
    if (quadrant & 1) return {sign * cosine, -sign * sine};
    return {sign * sine, sign * cosine};
}

template <class T>
DEVICE T rational(T x, const f64 (&above)[8], const f64 (&below)[8]) {
    return series<8, 8>(x, [&](i32 k) { return above[k]; }) / series<8, 8>(x, [&](i32 k) { return below[k]; });
}

// The standard normal distribution's quantile for a probability of about a half at most. The coefficients are those of
// M. J. Wichura, "Algorithm AS 241", Applied Statistics 37 (1988).
template <class T>
DEVICE T lower_quantile(T p) {
    const T q = p - T(0.5);
    if (q >= T(-0.425)) {
        return q * rational(T(0.180625) - q * q,
            {3.3871328727963665, 133.14166789178438, 1971.5909503065513, 13731.69376550946, 45921.95393154987,
             67265.7709270087, 33430.57558358813, 2509.0809287301227},
            {1, 42.31333070160091, 687.1870074920579, 5394.196021424751, 21213.794301586597, 39307.89580009271,
             28729.085735721943, 5226.495278852854});
    }
    const T r = root(-logarithm(p));
    if (r <= 5) {
        return -rational(r - T(1.6),
            {1.4234371107496835, 4.630337846156546, 5.769497221460691, 3.6478483247632045, 1.2704582524523684,
             0.2417807251774506, 0.022723844989269184, 0.0007745450142783414},
            {1, 2.053191626637759, 1.6763848301838038, 0.6897673349851, 0.14810397642748008, 0.015198666563616457,
             0.0005475938084995345, 1.0507500716444169e-09});
    }
    return -rational(r - 5,
        {6.657904643501103, 5.463784911164114, 1.7848265399172913, 0.29656057182850487, 0.026532189526576124,
         0.0012426609473880784, 2.7115555687434876e-05, 2.0103343992922881e-07},
        {1, 0.599832206555888, 0.1369298809227358, 0.014875361290850615, 0.0007868691311456133,
         1.8463183175100548e-05, 1.421511758316446e-07, 2.0442631033899397e-15});
}
