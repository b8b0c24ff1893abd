// What the tests of the maths libraries share. Each program tests NVIDIA's interface, not Carmine: it must pass
// unchanged on NVIDIA's libraries.
//
// Build one with `nvcc -std=c++17 FILE -lcuda -lcublas -lcublasLt -lcufft`. Expected values come from the definitions,
// computed on the host with dense complex matrices.

#pragma once

#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <library_types.h>

#include <complex>
#include <functional>
#include <tuple>

#include "../api/check.h"

// All cases share it: NVIDIA's libraries take long to load their kernels into each.
inline const Context context;

using Number = std::complex<double>;

// An element's facts: its conversions, and how far a result in it may be from the exact one.
template <class T>
struct Element;

#define REAL_ELEMENT(T, id, error, Via)                       \
    template <>                                               \
    struct Element<T> {                                       \
        using Real = T;                                       \
        static constexpr cudaDataType type = id;              \
        static constexpr double tolerance = error;            \
        static constexpr bool is_complex = false;             \
        static T from(Number x) { return T(Via(x.real())); }  \
        static Number widen(T x) { return double(Via(x)); }   \
    }

#define COMPLEX_ELEMENT(T, id, Part)                                          \
    template <>                                                               \
    struct Element<T> {                                                       \
        using Real = Part;                                                    \
        static constexpr cudaDataType type = id;                              \
        static constexpr double tolerance = Element<Part>::tolerance;         \
        static constexpr bool is_complex = true;                              \
        static T from(Number x) { return {Part(x.real()), Part(x.imag())}; }  \
        static Number widen(T x) { return {x.x, x.y}; }                       \
    }

REAL_ELEMENT(int8_t, CUDA_R_8I, 0, int);
REAL_ELEMENT(int, CUDA_R_32I, 0, int);
REAL_ELEMENT(__half, CUDA_R_16F, 2e-3, float);
REAL_ELEMENT(__nv_bfloat16, CUDA_R_16BF, 1e-2, float);
REAL_ELEMENT(float, CUDA_R_32F, 2e-5, float);
REAL_ELEMENT(double, CUDA_R_64F, 1e-12, double);
COMPLEX_ELEMENT(cuComplex, CUDA_C_32F, float);
COMPLEX_ELEMENT(cuDoubleComplex, CUDA_C_64F, double);

struct Matrix {
    int rows, columns;
    std::vector<Number> values;

    Matrix(int rows, int columns, const std::function<Number(int, int)>& element) : rows(rows), columns(columns) {
        for (int j = 0; j < columns; j++)
            for (int i = 0; i < rows; i++) values.push_back(element(i, j));
    }
    Number operator()(int i, int j = 0) const { return values[i + j * rows]; }

    Matrix map(const std::function<Number(int, int, Number)>& change) const {
        return {rows, columns, [&](int i, int j) { return change(i, j, (*this)(i, j)); }};
    }
    Matrix t() const { return {columns, rows, [&](int i, int j) { return (*this)(j, i); }}; }
    Matrix h() const { return {columns, rows, [&](int i, int j) { return std::conj((*this)(j, i)); }}; }
    // Its columns from `first` on. A batch is a matrix that has its members side by side.
    Matrix part(int first, int count) const {
        return {rows, count, [&](int i, int j) { return (*this)(i, first + j); }};
    }
};

inline Matrix operator+(const Matrix& a, const Matrix& b) {
    return a.map([&](int i, int j, Number x) { return x + b(i, j); });
}
inline Matrix operator*(Number factor, const Matrix& a) {
    return a.map([&](int, int, Number x) { return factor * x; });
}
inline Matrix operator*(const Matrix& a, const Matrix& b) {
    return {a.rows, b.columns, [&](int i, int j) {
                Number sum;
                for (int k = 0; k < a.columns; k++) sum += a(i, k) * b(k, j);
                return sum;
            }};
}
inline Matrix beside(const Matrix& a, const Matrix& b) {
    return {a.rows, a.columns + b.columns, [&](int i, int j) { return j < a.columns ? a(i, j) : b(i, j - a.columns); }};
}
inline Matrix identity(int n) { return {n, n, [](int i, int j) { return i == j; }}; }

// Quarters from -2 to 2, which every floating-point type holds exactly.
template <class T>
Matrix sample(int rows, int columns = 1) {
    static unsigned state = 1;
    const auto next = [] { return (int((state = state * 1103515245 + 12345) >> 16 & 0x7fff) % 17 - 8) / 4.0; };
    return {rows, columns, [&](int, int) { return Number{next(), Element<T>::is_complex ? next() : 0}; }};
}

// A factor that uses the imaginary part if the type has one.
template <class T>
Number factor(double real, double imaginary) {
    return {real, Element<T>::is_complex ? imaginary : 0};
}

inline void expect_near(const Matrix& actual, const Matrix& expected, double tolerance, const char* text, int line) {
    double scale = 1;
    for (Number x : expected.values) scale = std::max(scale, std::abs(x));
    for (size_t i = 0; i < expected.values.size(); i++) {
        if (std::abs(actual.values.at(i) - expected.values[i]) <= tolerance * scale) continue;
        std::cout << "line " << line << ": element " << i << " of " << text << " is " << actual.values[i] << ", not "
                  << expected.values[i] << std::endl;
        failed_checks++;
        return;
    }
}

#define NEAR(T, actual, ...) expect_near(actual, __VA_ARGS__, Element<T>::tolerance, #actual, __LINE__)
#define HOLDS(array, ...) expect_near(array.read(), __VA_ARGS__, array.tolerance, #array, __LINE__)

template <class T>
Matrix single(T value) {
    return {1, 1, [&](int, int) { return Element<T>::widen(value); }};
}
inline Matrix single(Number value) { return {1, 1, [&](int, int) { return value; }}; }

// A matrix in the context's memory, in column order. Reading it checks that the padding after each column is untouched.
template <class T>
struct Array {
    static constexpr cudaDataType type = Element<T>::type;
    static constexpr double tolerance = Element<T>::tolerance;
    static constexpr double filler = 96;
    int rows, columns, ld;
    T* data;

    Array(const Matrix& matrix, int padding = 3) : rows(matrix.rows), columns(matrix.columns), ld(rows + padding) {
        std::vector<T> values(ld * columns, Element<T>::from(filler));
        for (int j = 0; j < columns; j++)
            for (int i = 0; i < rows; i++) values[i + j * ld] = Element<T>::from(matrix(i, j));
        data = reinterpret_cast<T*>(to_device(values));
    }
    operator T*() const { return data; }

    Matrix read() const {
        const std::vector<T> values = to_host<T>(CUdeviceptr(data), ld * columns);
        bool is_padded = true;
        for (int i = 0; i < ld * columns; i++) is_padded &= i % ld < rows || Element<T>::widen(values[i]) == filler;
        CHECK(is_padded);
        return {rows, columns, [&](int i, int j) { return Element<T>::widen(values[i + j * ld]); }};
    }

    // As a batch of `count`: the distance between members, and a list of them in the context's memory.
    long long stride(int count) const { return ld * (columns / count); }
    T** pointers(int count) const {
        std::vector<T*> members;
        for (int i = 0; i < count; i++) members.push_back(data + i * stride(count));
        return reinterpret_cast<T**>(to_device(members));
    }
};

inline CUstream new_stream() { return GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING); }

inline long long free_mebibytes() {
    size_t free, total;
    OK(cuCtxSynchronize());
    OK(cuMemGetInfo(&free, &total));
    return free >> 20;
}

// Records what `work` puts into a stream.
inline CUgraphExec capture(CUstream stream, const std::function<void()>& work) {
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    return GET(CUgraphExec, cuGraphInstantiate, GET_LAST(CUgraph, cuStreamEndCapture, stream), 0);
}

// Launches it into a stream of its own, and waits.
inline void replay(CUgraphExec graph) {
    const CUstream stream = new_stream();
    OK(cuGraphLaunch(graph, stream));
    OK(cuStreamSynchronize(stream));
}
