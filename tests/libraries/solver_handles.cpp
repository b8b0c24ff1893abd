// cuSOLVER: handles, streams, graphs and wrong arguments.

#include <thread>

#include "solver.h"

using T = float;
constexpr int n = 4;

TEST(the_version_has_its_parts) {
    const auto part = [](libraryPropertyType which) { return GET_LAST(int, cusolverGetProperty, which); };
    EQUAL(part(MAJOR_VERSION), 12);
    EQUAL(GET(int, cusolverGetVersion), part(MAJOR_VERSION) * 1000 + part(MINOR_VERSION) * 100 + part(PATCH_LEVEL));
}

TEST(settings_are_kept) {
    Solver solver;
    const CUstream stream = new_stream();
    CHECK(GET_LAST(cudaStream_t, cusolverDnGetStream, solver) == nullptr);
    OK(cusolverDnSetStream(solver, stream));
    CHECK(GET_LAST(cudaStream_t, cusolverDnGetStream, solver) == stream);
    const auto determinism = GET_LAST(cusolverDeterministicMode_t, cusolverDnGetDeterministicMode, solver);
    EQUAL(determinism, CUSOLVER_DETERMINISTIC_RESULTS);
    KEEPS(DeterministicMode, CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS);
    KEEPS(MathMode, CUSOLVER_FP32_EMULATED_BF16X9_MATH);
    KEEPS(EmulationStrategy, CUDA_EMULATION_STRATEGY_EAGER);
    OK(cusolverDnSetAdvOptions(solver.params, CUSOLVERDN_GETRF, CUSOLVER_ALG_1));
}

TEST(a_wrong_parameter_is_named_in_info) {
    Solver solver;
    const Array<T> A(identity(n)), B(identity(n));
    T* work = workspace<T>(1 << 16);
#define NAMES(position, ...)                                \
    FAILS(CUSOLVER_STATUS_INVALID_VALUE, __VA_ARGS__);      \
    EQUAL(solver.last_info(), -position)
    NAMES(2, cusolverDnSpotrf(solver, LOWER, -1, A, A.ld, work, 1 << 16, solver.info()));
    NAMES(4, cusolverDnSpotrf(solver, LOWER, n, A, n - 1, work, 1 << 16, solver.info()));
    NAMES(5, cusolverDnSsyevd(solver, VECTORS, LOWER, n, A, n - 1, B, work, 1 << 16, solver.info()));
    FAILS(CUSOLVER_STATUS_INVALID_VALUE, cusolverDnSgetrs(solver, N, n, n, A, A.ld, Integers(n), B, 1, solver.info()));
    const auto type = A.type;
    NAMES(4, cusolverDnXpotrf(solver, solver.params, LOWER, n, TYPED(A), 1, type, work, 1 << 18, 0, 0, solver.info()));
    NAMES(7, cusolverDnXsyevd(solver, solver.params, VECTORS, LOWER, n, TYPED(A), 1, TYPED(B), type, work, 1 << 18,
                              0, 0, solver.info()));
    HOLDS(A, identity(n));
}

TEST(an_empty_matrix_succeeds) {
    Solver solver;
    const Array<T> A(identity(1));
    EQUAL(CALL(SIZED(potrf), LOWER, 0, A, 1), 0);
}

TEST(a_graph_factors_and_solves_at_each_launch) {
    Solver solver;
    const CUstream stream = new_stream();
    const Matrix p = definite<T>(n), x = sample<T>(n);
    const Array<T> Original(p), A(p), B(p * p * x);
    const int size = GET_LAST(int, cusolverDnSpotrf_bufferSize, solver, LOWER, n, A, A.ld);
    T* work = workspace<T>(size);
    int* info = solver.info();
    OK(cusolverDnSetStream(solver, stream));
    const CUgraphExec graph = capture(stream, [&] {
        OK(cuMemcpyAsync(CUdeviceptr(A.data), CUdeviceptr(Original.data), A.ld * n * sizeof(T), stream));
        OK(cusolverDnSpotrf(solver, LOWER, n, A, A.ld, work, size, info));
        OK(cusolverDnSpotrs(solver, LOWER, n, 1, A, A.ld, B, B.ld, info));
    });
    EQUAL(solver.last_info(), -77);
    replay(graph);
    replay(graph);
    HOLDS(B, x);
    EQUAL(solver.last_info(), 0);
}

TEST(threads_have_handles_and_streams_of_their_own) {
    const auto work = [](Matrix p) {
        OK(cuCtxSetCurrent(context));
        Solver solver;
        OK(cusolverDnSetStream(solver, new_stream()));
        const Array<T> A(p), W(zeros(n));
        EQUAL(CALL(SIZED2(syevd, heevd), VECTORS, LOWER, n, A, A.ld, W), 0);
        NEAR(T, p * A.read(), A.read() * diagonal(W.read()));
    };
    std::thread first(work, hermitian<T>(n)), second(work, hermitian<T>(n));
    first.join();
    second.join();
}

TEST(a_handle_takes_its_memory_along) {
    const Array<T> A(definite<T>(n)), W(zeros(n));
    T* work = workspace<T>(1 << 20);
    const Integers info(1);
    const auto use_one = [&] {
        const cusolverDnHandle_t handle = GET(cusolverDnHandle_t, cusolverDnCreate);
        OK(cusolverDnSsyevd(handle, VECTORS, LOWER, n, A, A.ld, W, work, 1 << 20, info));
        OK(cusolverDnDestroy(handle));
    };
    use_one();
    const long long before = free_mebibytes();
    for (int i = 0; i < 3; i++) use_one();
    CHECK(free_mebibytes() >= before - 2);
}
