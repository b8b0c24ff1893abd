// cuSOLVER: the solvers that may refine a solution found in a lower precision.

#include "solver.h"

constexpr int m = 7, n = 5, columns = 2;

template <class T, class Query, class Routine>
void solves(Query query, Routine routine) {
    Solver solver;
    const Matrix p = dominant<T>(n), x = sample<T>(n, columns);
    const Array<T> A(p), B(p * x, 1), X(zeros(n, columns), 2);
    const Integers pivots(n);
    const size_t size = GET_LAST(size_t, query, solver, n, columns, A, A.ld, pivots, B, B.ld, X, X.ld, nullptr);
    int steps = -77;
    OK(routine(solver, n, columns, A, A.ld, pivots, B, B.ld, X, X.ld, device_bytes(size), size, &steps, solver.info()));
    EQUAL(solver.last_info(), 0);
    CHECK(steps >= 0);
    HOLDS(X, x);
    HOLDS(B, p * x);
}

template <class T, class Query, class Routine>
void fits(Query query, Routine routine) {
    Solver solver;
    const Matrix p = dominant<T>(m).part(0, n), x = sample<T>(n, columns);
    const Array<T> A(p), B(p * x, 1), X(zeros(n, columns), 2);
    const size_t size = GET_LAST(size_t, query, solver, m, n, columns, A, A.ld, B, B.ld, X, X.ld, nullptr);
    int steps = -77;
    OK(routine(solver, m, n, columns, A, A.ld, B, B.ld, X, X.ld, device_bytes(size), size, &steps, solver.info()));
    EQUAL(solver.last_info(), 0);
    CHECK(steps != -77);
    HOLDS(X, x);
}

#define PRECISIONS(T, letters)                                                                \
    TEST(letters) {                                                                           \
        solves<T>(cusolverDn##letters##gesv_bufferSize, cusolverDn##letters##gesv);           \
        fits<T>(cusolverDn##letters##gels_bufferSize, cusolverDn##letters##gels);             \
    }

PRECISIONS(float, SS) PRECISIONS(float, SH) PRECISIONS(float, SB) PRECISIONS(float, SX)
PRECISIONS(double, DD) PRECISIONS(double, DS) PRECISIONS(double, DH) PRECISIONS(double, DB) PRECISIONS(double, DX)
PRECISIONS(cuComplex, CC) PRECISIONS(cuComplex, CK) PRECISIONS(cuComplex, CE) PRECISIONS(cuComplex, CY)
PRECISIONS(cuDoubleComplex, ZZ) PRECISIONS(cuDoubleComplex, ZC) PRECISIONS(cuDoubleComplex, ZK)
PRECISIONS(cuDoubleComplex, ZE) PRECISIONS(cuDoubleComplex, ZY)

TEST(a_singular_matrix_gives_a_negative_count) {
    Solver solver;
    const Array<double> A(diagonal(column({1, 0, 1}))), B(column({1, 1, 1})), X(zeros(3));
    int steps = 0;
    OK(cusolverDnDDgesv(solver, 3, 1, A, A.ld, Integers(3), B, B.ld, X, X.ld, device_bytes(1 << 23), 1 << 23, &steps,
                        solver.info()));
    EQUAL(steps, -5);
}

TEST(with_parameters) {
    using T = double;
    Solver solver;
    const auto params = GET(cusolverDnIRSParams_t, cusolverDnIRSParamsCreate);
    const auto infos = GET(cusolverDnIRSInfos_t, cusolverDnIRSInfosCreate);
    EQUAL(GET_LAST(int, cusolverDnIRSParamsGetMaxIters, params), 50);
    OK(cusolverDnIRSParamsSetSolverPrecisions(params, CUSOLVER_R_32F, CUSOLVER_R_16F));
    OK(cusolverDnIRSParamsSetSolverMainPrecision(params, CUSOLVER_R_64F));
    OK(cusolverDnIRSParamsSetSolverLowestPrecision(params, CUSOLVER_R_32F));
    OK(cusolverDnIRSParamsSetRefinementSolver(params, CUSOLVER_IRS_REFINE_CLASSICAL));
    OK(cusolverDnIRSParamsSetTol(params, 1e-15));
    OK(cusolverDnIRSParamsSetTolInner(params, 1e-4));
    OK(cusolverDnIRSParamsSetMaxIters(params, 30));
    OK(cusolverDnIRSParamsSetMaxItersInner(params, 20));
    OK(cusolverDnIRSParamsDisableFallback(params));
    OK(cusolverDnIRSParamsEnableFallback(params));
    EQUAL(GET_LAST(int, cusolverDnIRSParamsGetMaxIters, params), 30);

    const Matrix p = dominant<T>(n), x = sample<T>(n);
    const Array<T> A(p), B(p * x), X(zeros(n)), Y(zeros(n));
    int steps = -77;
    size_t size = GET_LAST(size_t, cusolverDnIRSXgesv_bufferSize, solver, params, n, 1);
    OK(cusolverDnIRSXgesv(solver, params, infos, n, 1, A, A.ld, B, B.ld, X, X.ld, device_bytes(size), size, &steps,
                          solver.info()));
    EQUAL(solver.last_info(), 0);
    HOLDS(X, x);
    HOLDS(A, p);
    EQUAL(GET_LAST(int, cusolverDnIRSInfosGetNiters, infos), steps);
    EQUAL(GET_LAST(int, cusolverDnIRSInfosGetOuterNiters, infos), steps);
    EQUAL(GET_LAST(int, cusolverDnIRSInfosGetMaxIters, infos), 30);

    size = GET_LAST(size_t, cusolverDnIRSXgels_bufferSize, solver, params, n, n, 1);
    OK(cusolverDnIRSXgels(solver, params, infos, n, n, 1, A, A.ld, B, B.ld, Y, Y.ld, device_bytes(size), size, &steps,
                          solver.info()));
    EQUAL(solver.last_info(), 0);
    HOLDS(Y, x);
    OK(cusolverDnIRSInfosDestroy(infos));
    OK(cusolverDnIRSParamsDestroy(params));
}
