// What the tests of cuBLAS share.

#pragma once

#ifndef CUBLAS_H_
#include <cublas_v2.h>
#endif

#include "matrix.h"

struct Blas {
    cublasHandle_t handle = GET(cublasHandle_t, cublasCreate_v2);

    ~Blas() { OK(cublasDestroy_v2(handle)); }
    operator cublasHandle_t() const { return handle; }
};

template <class T>
constexpr int precision = 2 * Element<T>::is_complex + std::is_same_v<typename Element<T>::Real, double>;

// Of four routines the one for the type T, and the usual ways to name the four.
#define ONE_OF(s, d, c, z) std::get<precision<T>>(std::tuple{&cublas##s, &cublas##d, &cublas##c, &cublas##z})
#define REAL_OR_COMPLEX(real, complex) ONE_OF(S##real, D##real, C##complex, Z##complex)
#define BLAS(name) REAL_OR_COMPLEX(name, name)

// Four cases, named with BLAS's letters, from one body in which T is the type.
#define IN_FOUR_PRECISIONS(name)                     \
    template <class T>                               \
    static void name();                              \
    TEST(name##_s) { name<float>(); }                \
    TEST(name##_d) { name<double>(); }               \
    TEST(name##_c) { name<cuComplex>(); }            \
    TEST(name##_z) { name<cuDoubleComplex>(); }      \
    template <class T>                               \
    static void name()

// Two factors as numbers, `a` and `b`, and as cuBLAS takes them, `alpha` and `beta`.
#define FACTORS(T)                                                  \
    const Number a = factor<T>(1.5, -0.5), b = factor<T>(-2, 0.25); \
    [[maybe_unused]] const T alpha = Element<T>::from(a), beta = Element<T>::from(b)

constexpr cublasOperation_t N = CUBLAS_OP_N, TRANSPOSED = CUBLAS_OP_T, CONJUGATED = CUBLAS_OP_C;
constexpr cublasFillMode_t UPPER = CUBLAS_FILL_MODE_UPPER, LOWER = CUBLAS_FILL_MODE_LOWER;
constexpr cublasSideMode_t LEFT = CUBLAS_SIDE_LEFT, RIGHT = CUBLAS_SIDE_RIGHT;
constexpr cublasDiagType_t UNIT = CUBLAS_DIAG_UNIT, NON_UNIT = CUBLAS_DIAG_NON_UNIT;

// Without what is more than `below` under the diagonal or `above` over it.
inline Matrix band(const Matrix& m, int below, int above) {
    return m.map([=](int i, int j, Number x) { return i - j <= below && j - i <= above ? x : 0; });
}
inline Matrix upper(const Matrix& m) { return band(m, 0, m.columns); }
inline Matrix lower(const Matrix& m) { return band(m, m.rows, 0); }
// What a routine leaves that writes only the upper triangle.
inline Matrix upper_over(const Matrix& result, const Matrix& before) {
    return upper(result) + band(before, before.rows, -1);
}

inline Matrix packed_upper(const Matrix& m) {
    std::vector<Number> values;
    for (int j = 0; j < m.columns; j++)
        for (int i = 0; i <= j; i++) values.push_back(m(i, j));
    return {int(values.size()), 1, [&](int i, int) { return values[i]; }};
}

// With a diagonal so large that solving is well conditioned.
template <class T>
Matrix dominant(int n) {
    return sample<T>(n, n) + Number(4 * n) * identity(n);
}

template <class T>
Matrix hermitian(int n) {
    const Matrix m = sample<T>(n, n);
    return m + m.h();
}

template <class T>
Matrix symmetric(int n) {
    const Matrix m = sample<T>(n, n);
    return m + m.t();
}
