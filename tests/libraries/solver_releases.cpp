// cuSOLVER: the functions that only some releases have. Each case passes on those of NVIDIA's that have its own.

#include "solver.h"

using T = double;
using Handle = cusolverDnHandle_t;
using Params = cusolverDnParams_t;
using Fill = cublasFillMode_t;
using Job = cusolverEigMode_t;
using Type = cudaDataType;
using Size = int64_t;

// Release 12 has dropped these from its header.
#define MATRIX Type, void*, Size
#define VECTOR Type, void*
#define FORERUNNER(name, ...)                                                                 \
    cusolverStatus_t cusolverDn##name##_bufferSize(Handle, Params, __VA_ARGS__, Type, size_t*); \
    cusolverStatus_t cusolverDn##name(Handle, Params, __VA_ARGS__, Type, void*, size_t, int*)

extern "C" {
FORERUNNER(Potrf, Fill, Size, MATRIX);
FORERUNNER(Geqrf, Size, Size, MATRIX, VECTOR);
FORERUNNER(Syevd, Job, Fill, Size, MATRIX, VECTOR);
FORERUNNER(Syevdx, Job, cusolverEigRange_t, Fill, Size, MATRIX, void*, void*, Size, Size, Size*, VECTOR);
FORERUNNER(Gesvd, signed char, signed char, Size, Size, MATRIX, VECTOR, MATRIX, MATRIX);
cusolverStatus_t cusolverDnPotrs(Handle, Params, Fill, Size, Size, MATRIX, MATRIX, int*);
cusolverStatus_t cusolverDnGetrf_bufferSize(Handle, Params, Size, Size, MATRIX, Type, size_t*);
cusolverStatus_t cusolverDnGetrf(Handle, Params, Size, Size, MATRIX, Size*, Type, void*, size_t, int*);
cusolverStatus_t cusolverDnGetrs(Handle, Params, cublasOperation_t, Size, Size, MATRIX, Size*, MATRIX, int*);
}

#define SUCCEEDS(name, ...)                                                                                      \
    {                                                                                                            \
        size_t size = GET_LAST(size_t, cusolverDn##name##_bufferSize, solver, solver.params, __VA_ARGS__, type); \
        OK(cusolverDn##name(solver, solver.params, __VA_ARGS__, type, device_bytes(size), size, solver.info())); \
        EQUAL(solver.last_info(), 0);                                                                            \
    }

constexpr int n = 3;
constexpr Type type = CUDA_R_64F;

static Matrix with_values() {
    const Matrix q = unitary<T>(n);
    return q * diagonal(column({1, 2, 4})) * q;
}

TEST(systems_until_release_11) {
    Solver solver;
    const Matrix p = with_values(), x = sample<T>(n);
    const Array<T> A(p), B(p * x), C(p), D(p * x), E(p), Tau(zeros(n));
    SUCCEEDS(Potrf, LOWER, n, WITH_LD(A));
    OK(cusolverDnPotrs(solver, solver.params, LOWER, n, 1, WITH_LD(A), WITH_LD(B), solver.info()));
    HOLDS(B, x);

    const Integers<Size> pivots(n);
    const size_t size = GET_LAST(size_t, cusolverDnGetrf_bufferSize, solver, solver.params, n, n, WITH_LD(C), type);
    OK(cusolverDnGetrf(solver, solver.params, n, n, WITH_LD(C), pivots, type, device_bytes(size), size, solver.info()));
    OK(cusolverDnGetrs(solver, solver.params, N, n, 1, WITH_LD(C), pivots, WITH_LD(D), solver.info()));
    HOLDS(D, x);

    SUCCEEDS(Geqrf, n, n, WITH_LD(E), TYPED(Tau));
    NEAR(T, upper(E.read()).t() * upper(E.read()), p.t() * p);
}

TEST(spectra_until_release_11) {
    Solver solver;
    const Array<T> A(with_values()), B(with_values()), C(with_values()), W(zeros(n));
    SUCCEEDS(Syevd, NO_VECTORS, LOWER, n, WITH_LD(A), TYPED(W));
    HOLDS(W, column({1, 2, 4}));
    T low = 1.5, high = 3;
    Size found = 0;
    SUCCEEDS(Syevdx, NO_VECTORS, CUSOLVER_EIG_RANGE_V, LOWER, n, WITH_LD(B), &low, &high, 0, 0, &found, TYPED(W));
    EQUAL(found, 1);
    NEAR(T, top(W.read(), 1), column({2}));
    SUCCEEDS(Gesvd, 'N', 'N', n, n, WITH_LD(C), TYPED(W), type, nullptr, n, type, nullptr, n);
    HOLDS(W, column({4, 2, 1}));
}

TEST(generalised_problems_since_release_12_1) {
    Solver solver;
    const Array<T> A(with_values()), B(2.0 * identity(n)), C(with_values()), D(2.0 * identity(n)), W(zeros(n));
    EQUAL(CALL_X(sygvd, CUSOLVER_EIG_TYPE_1, VECTORS, LOWER, n, WITH_LD(A), WITH_LD(B), TYPED(W), type), 0);
    HOLDS(W, column({0.5, 1, 2}));

    Solver::Buffers buffers;
    T bound = 0;
    Size found = 0;
#define OPERANDS LOWER, n, WITH_LD(C), WITH_LD(D), &bound, &bound, 2, 3, &found, TYPED(W), type
    OK(cusolverDnXsygvdx_bufferSize(solver, solver.params, CUSOLVER_EIG_TYPE_2, VECTORS, OPERANDS, &buffers.on_device,
                                    &buffers.on_host));
    OK(cusolverDnXsygvdx(solver, solver.params, CUSOLVER_EIG_TYPE_2, VECTORS, CUSOLVER_EIG_RANGE_I, OPERANDS,
                         BUFFERS(buffers), solver.info()));
    EQUAL(found, 2);
    NEAR(T, top(W.read(), 2), column({4, 8}));
}

TEST(settings_since_release_12_1) {
    Solver solver;
    KEEPS(EmulationSpecialValuesSupport, CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_NAN);
    KEEPS(FixedPointEmulationMantissaControl, CUDA_EMULATION_MANTISSA_CONTROL_FIXED);
    KEEPS(FixedPointEmulationMaxMantissaBitCount, 47);
    KEEPS(FixedPointEmulationMantissaBitOffset, -8);
}
