// What the tests of cuSOLVER share.

#pragma once

#define DISABLE_CUSOLVER_DEPRECATED
#include <cusolverDn.h>

#include "blas.h"

// Of four routines the one for the type T, and the usual ways to name the four.
#define DN_ONE_OF(s, d, c, z) \
    std::get<precision<T>>(std::tuple{&cusolverDn##s, &cusolverDn##d, &cusolverDn##c, &cusolverDn##z})
#define DN2(real, complex) DN_ONE_OF(S##real, D##real, C##complex, Z##complex)
#define DN(name) DN2(name, name)

// A routine after its query for the size of a workspace.
#define SIZED2(real, complex) DN2(real##_bufferSize, complex##_bufferSize), DN2(real, complex)
#define SIZED(name) SIZED2(name, name)
#define SIZED_X(name) cusolverDnX##name##_bufferSize, cusolverDnX##name

template <class T>
using Real = typename Element<T>::Real;
template <class T>
using Reals = Array<Real<T>>;

constexpr cusolverEigMode_t VECTORS = CUSOLVER_EIG_MODE_VECTOR, NO_VECTORS = CUSOLVER_EIG_MODE_NOVECTOR;

// The operation that stands for the adjoint in a routine for T.
template <class T>
constexpr cublasOperation_t ADJOINT = Element<T>::is_complex ? CONJUGATED : TRANSPOSED;

template <class I = int>
struct Integers {
    std::vector<I> initial;
    I* data = reinterpret_cast<I*>(to_device(initial));

    explicit Integers(int count) : initial(count, -77) {}
    explicit Integers(std::vector<I> values) : initial(values) {}
    operator I*() const { return data; }
    std::vector<I> read() const { return to_host<I>(CUdeviceptr(data), initial.size()); }
};

inline void* device_bytes(size_t size) { return reinterpret_cast<void*>(GET(CUdeviceptr, cuMemAlloc, size + 1)); }

template <class T>
T* workspace(int elements) {
    return static_cast<T*>(device_bytes(elements * sizeof(T)));
}

struct Solver {
    cusolverDnHandle_t handle = GET(cusolverDnHandle_t, cusolverDnCreate);
    cusolverDnParams_t params = GET(cusolverDnParams_t, cusolverDnCreateParams);
    Integers<> infos;

    explicit Solver(int batch = 1) : infos(batch) {}
    ~Solver() {
        OK(cusolverDnDestroyParams(params));
        OK(cusolverDnDestroy(handle));
    }
    operator cusolverDnHandle_t() const { return handle; }

    // A place for `info` that holds no valid value yet.
    int* info() const {
        OK(cuMemsetD32(CUdeviceptr(infos.data), -77, infos.initial.size()));
        OK(cuCtxSynchronize());
        return infos;
    }
    int last_info() const {
        OK(cuCtxSynchronize());
        return infos.read()[0];
    }

    // Calls a typed routine with the workspace that it asks for, and gives its `info`. Both functions take `leading`
    // before the workspace and `trailing` at the end.
    template <class T, class Query, class Routine, class... A, class... B>
    int call(Query query, Routine routine, std::tuple<A...> leading, B... trailing) const {
        int size = -1;
        std::apply([&](A... a) { OK(query(handle, a..., &size, trailing...)); }, leading);
        std::apply([&](A... a) { OK(routine(handle, a..., workspace<T>(size), size, info(), trailing...)); }, leading);
        return last_info();
    }

    // The same for the 64-bit interface, where only the routine takes `trailing`.
    template <class Query, class Routine, class... A, class... B>
    int call_x(Query query, Routine routine, std::tuple<A...> leading, B... trailing) const {
        Buffers buffers;
        std::apply([&](A... a) { OK(query(handle, a..., &buffers.on_device, &buffers.on_host)); }, leading);
        const auto all = std::tuple_cat(leading, buffers.allocate());
        std::apply([&](auto... a) { OK(routine(handle, a..., info(), trailing...)); }, all);
        return last_info();
    }

    struct Buffers {
        size_t on_device = 0, on_host = 0;
        std::vector<char> host;

        std::tuple<void*, size_t, void*, size_t> allocate() {
            host.resize(on_host);
            return {device_bytes(on_device), on_device, host.data(), on_host};
        }
    };
};

// They assume a `solver`, and give the routine's `info`.
#define CALL(routine, ...) solver.call<T>(routine, std::tuple{__VA_ARGS__})
#define CALL_X(name, ...) solver.call_x(SIZED_X(name), std::tuple{solver.params, __VA_ARGS__})
#define BUFFERS(buffers) device_bytes(buffers.on_device), buffers.on_device, \
    (buffers.host.resize(buffers.on_host), buffers.host.data()), buffers.on_host

#define KEEPS(Setting, value)                    \
    OK(cusolverDnSet##Setting(solver, value));   \
    EQUAL(GET_LAST(decltype(value), cusolverDnGet##Setting, solver), value)

// An array as the 64-bit interface takes it.
#define TYPED(array) array.type, array.data
#define WITH_LD(array) TYPED(array), array.ld

// Reads an array whose padding NVIDIA's routine may have overwritten.
template <class T>
Matrix contents(const Array<T>& array) {
    const std::vector<T> values = to_host<T>(CUdeviceptr(array.data), array.ld * array.columns);
    return {array.rows, array.columns, [&](int i, int j) { return Element<T>::widen(values[i + j * array.ld]); }};
}

inline Matrix zeros(int rows, int columns = 1) { return {rows, columns, [](int, int) { return 0; }}; }
inline Matrix top(const Matrix& m, int rows) { return m.t().part(0, rows).t(); }

inline Matrix diagonal(const Matrix& values, int rows, int columns) {
    return {rows, columns, [&](int i, int j) { return i == j ? values(i) : 0; }};
}
inline Matrix diagonal(const Matrix& values) { return diagonal(values, values.rows, values.rows); }
inline Matrix column(const std::vector<Number>& values) {
    return {int(values.size()), 1, [&](int i, int) { return values[i]; }};
}
inline Matrix triangle(cublasFillMode_t fill, const Matrix& m) { return fill == UPPER ? upper(m) : lower(m); }

inline Matrix cholesky_product(cublasFillMode_t fill, const Matrix& stored) {
    return fill == UPPER ? upper(stored).h() * upper(stored) : lower(stored) * lower(stored).h();
}

// With rubbish in the triangle that a routine must not read.
inline Matrix only(cublasFillMode_t fill, const Matrix& m) {
    return m.map([=](int i, int j, Number x) { return (fill == UPPER ? i > j : i < j) ? 55 : x; });
}

template <class T>
Matrix definite(int n) {
    return hermitian<T>(n) + Number(8 * n) * identity(n);
}

// Of order 7. Its pivots include interchanges and blocks of both sizes, from either end.
template <class T>
Matrix indefinite() {
    constexpr int m = 7;
    const Matrix strong(m, m, [](int i, int j) { return (i + 3 == j && i % 6 < 3) || i * j == 36 ? 16 : 0; });
    return 0.25 * symmetric<T>(m) + factor<T>(1, 0.5) * (strong + strong.t());
}

// A reflection, which is unitary.
template <class T>
Matrix unitary(int n) {
    const Matrix v = sample<T>(n) + Matrix(n, 1, [](int, int) { return 0.125; });
    return identity(n) + -2.0 / (v.h() * v)(0) * v * v.h();
}

inline bool is_all_nan(const Matrix& m) {
    return std::all_of(m.values.begin(), m.values.end(), [](Number x) { return std::isnan(x.real()); });
}

inline Matrix with_a_nan(const Matrix& m) { return m.map([](int i, int j, Number x) { return i + j == 1 ? NAN : x; }); }

#define ORTHONORMAL(T, m) NEAR(T, (m).h() * (m), identity((m).columns))
