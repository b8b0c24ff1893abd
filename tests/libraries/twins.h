// For the interfaces that repeat cuBLAS's routines in another form. Each routine must do just what its `_v2` twin does,
// which other programs compare with the definitions.

#pragma once

#include "blas.h"

// Every operand is a square of this size, which holds any matrix, band or vector of the cases.
constexpr int ld = 8, m = 6, n = 5, k = 3;

// An argument that becomes a letter or an enumerator, whichever the routine takes.
template <class Enum>
struct Option {
    char letter;
    Enum value;

    operator char() const { return letter; }
    operator Enum() const { return value; }
};

constexpr Option<cublasOperation_t> plain{'N', N}, transposed{'t', TRANSPOSED}, conjugated{'C', CONJUGATED};
constexpr Option<cublasFillMode_t> above{'U', UPPER}, below{'l', LOWER};
constexpr Option<cublasSideMode_t> left{'L', LEFT}, right{'r', RIGHT};
constexpr Option<cublasDiagType_t> unit{'U', UNIT}, non_unit{'n', NON_UNIT};

// One that becomes a number of any precision, or a pointer to it.
struct Scalar {
    Number value;
    mutable std::tuple<float, double, cuComplex, cuDoubleComplex> places = {};

    template <class T, class = std::enable_if_t<!std::is_pointer_v<T>>>
    operator T() const { return Element<T>::from(value); }
    template <class T>
    operator const T*() const { return &(std::get<T>(places) = *this); }
};

inline const Scalar alpha{{1.5, -0.5}}, beta{{-2, 0.25}};

template <class T>
using Call = std::function<void(T* A, T* B, T* C)>;

// Runs a call on three operands in the device's memory or the host's, and gives them side by side.
template <class T>
Matrix outcome(const Matrix& operands, bool is_on_host, const Call<T>& call) {
    const Array<T> All(operands, 0);
    std::vector<T> values = to_host<T>(CUdeviceptr(All.data), 3 * ld * ld);
    T* const first = is_on_host ? values.data() : All.data;
    call(first, first + ld * ld, first + 2 * ld * ld);
    if (!is_on_host) return All.read();
    return {ld, 3 * ld, [&](int i, int j) { return Element<T>::widen(values[i + j * ld]); }};
}

template <class T>
void expect_twins(bool is_on_host, const Call<T>& routine, const Call<T>& twin, const char* name, int line) {
    const Matrix strong = sample<T>(ld, ld).map([](int, int, Number x) { return x + 3.0; });
    const Matrix operands = beside(strong, sample<T>(ld, 2 * ld)), expected = outcome<T>(operands, false, twin);
    CHECK(expected.values != operands.values);
    expect_near(outcome<T>(operands, is_on_host, routine), expected, Element<T>::tolerance, name, line);
}

#define CALL(...) [&](T* A, T* B, T* C) { __VA_ARGS__; }
