// cuSOLVER: what NVIDIA's manual promises and its release 12.0.4 does not do. There, `sytri` returns success and writes
// nothing, and some routines fail on an empty matrix.

#include "solver.h"

IN_FOUR_PRECISIONS(symmetric_inverse) {
    Solver solver;
    const Matrix p = indefinite<T>();
    const int n = p.rows;
    for (cublasFillMode_t fill : {UPPER, LOWER}) {
        const Array<T> A(only(fill, p));
        const Integers pivots(n);
        const int size = GET_LAST(int, DN(sytrf_bufferSize), solver, n, A, A.ld);
        OK(DN(sytrf)(solver, fill, n, A, A.ld, pivots, workspace<T>(size), size, solver.info()));
        EQUAL(CALL(SIZED(sytri), fill, n, A, A.ld, pivots.data), 0);
        const Matrix stored = A.read(), half = triangle(fill, stored);
        NEAR(T, (half + half.t() + -1.0 * band(half, 0, 0)) * p, identity(n));
        NEAR(T, only(fill, stored), stored);
    }
}

using T = float;

TEST(a_zero_on_the_diagonal_is_named) {
    Solver solver;
    const Array<T> A(diagonal(column({1, 1, 0, 1})));
    EQUAL(CALL(SIZED(sytri), UPPER, 4, A, A.ld, Integers<>({1, 2, 3, 4}).data), 3);
}

TEST(an_empty_matrix_succeeds) {
    Solver solver;
    const Array<T> A(identity(1)), W(zeros(1));
    EQUAL(CALL(SIZED2(syevd, heevd), VECTORS, LOWER, 0, A, 1, W), 0);
    EQUAL(CALL(SIZED2(orgqr, ungqr), 0, 0, 0, A, 1, W), 0);
    EQUAL(CALL_X(gesvd, 'N', 'N', 0, 0, WITH_LD(A), TYPED(W), WITH_LD(A), WITH_LD(A), A.type), 0);
    EQUAL(CALL_X(geev, NO_VECTORS, VECTORS, 0, WITH_LD(A), TYPED(W), WITH_LD(A), WITH_LD(A), A.type), 0);
}
