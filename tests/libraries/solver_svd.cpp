// cuSOLVER: the singular value decomposition in all its forms, and the reduction that it starts with.

#include "solver.h"

constexpr int m = 6, n = 4;

static const Matrix values = column({8, 4, 2, 1});

template <class T>
Matrix with_values(int rows, int columns, const Matrix& s = values) {
    return unitary<T>(rows) * diagonal(s, rows, columns) * unitary<T>(columns);
}

// Checks as many triples as `s` has.
template <class T>
void decomposes(const Matrix& a, const Matrix& u, const Matrix& s, const Matrix& v, const Matrix& expected = values) {
    NEAR(T, s, top(expected, s.rows));
    ORTHONORMAL(T, u);
    ORTHONORMAL(T, v);
    NEAR(T, a * v.part(0, s.rows), u.part(0, s.rows) * diagonal(s));
}

struct Jacobi {
    gesvdjInfo_t info = GET(gesvdjInfo_t, cusolverDnCreateGesvdjInfo);

    ~Jacobi() { OK(cusolverDnDestroyGesvdjInfo(info)); }
};

IN_FOUR_PRECISIONS(bidiagonal) {
    Solver solver;
    const Matrix p = sample<T>(m, n);
    const Array<T> A(p), TauQ(zeros(n)), TauP(zeros(n));
    const Reals<T> D(zeros(n)), E(zeros(n - 1));
    const int size = GET_LAST(int, DN(gebrd_bufferSize), solver, m, n);
    OK(DN(gebrd)(solver, m, n, A, A.ld, D, E, TauQ, TauP, workspace<T>(size), size, solver.info()));
    EQUAL(solver.last_info(), 0);
    const Array<T> Ph(top(A.read(), n));
    EQUAL(CALL(SIZED2(orgbr, ungbr), LEFT, m, n, n, A, A.ld, TauQ), 0);
    EQUAL(CALL(SIZED2(orgbr, ungbr), RIGHT, n, n, m, Ph, Ph.ld, TauP), 0);
    const Matrix e = E.read(), above(n, n, [&](int i, int j) { return j == i + 1 ? e(i) : 0; });
    NEAR(T, A.read() * (diagonal(D.read()) + above) * Ph.read(), p);
}

template <class T>
int gesvd(const Solver& solver, char left, char right, const Array<T>& A, Real<T>* s, const Array<T>& U,
          const Array<T>& Vh) {
    const int size = GET_LAST(int, DN(gesvd_bufferSize), solver, m, n);
    OK(DN(gesvd)(solver, left, right, m, n, A, A.ld, s, U, U.ld, Vh, Vh.ld, workspace<T>(size), size, nullptr,
                 solver.info()));
    return solver.last_info();
}

IN_FOUR_PRECISIONS(by_qr) {
    Solver solver;
    const Matrix p = with_values<T>(m, n);
    for (char left : {'A', 'S', 'O', 'N'}) {
        const Array<T> A(p), U(zeros(m, left == 'A' ? m : n), 1), Vh(zeros(n, n), 2);
        const Reals<T> S(zeros(n));
        EQUAL(gesvd<T>(solver, left, left == 'O' ? 'A' : left, A, S, U, Vh), 0);
        HOLDS(S, values);
        if (left != 'N') decomposes<T>(p, left == 'O' ? A.read() : U.read(), S.read(), Vh.read().h());
    }
}

IN_FOUR_PRECISIONS(in_64_bits) {
    Solver solver;
    const Matrix p = with_values<T>(m, n);
    const Array<T> A(p), B(p), U(zeros(m, n), 1), V(zeros(n, n), 2);
    const Reals<T> S(zeros(n));
    EQUAL(CALL_X(gesvd, 'S', 'S', m, n, WITH_LD(A), TYPED(S), WITH_LD(U), WITH_LD(V), A.type), 0);
    decomposes<T>(p, U.read(), S.read(), V.read().h());

    double error = -1;
    const std::tuple arguments{solver.params, VECTORS, 1, m, n, WITH_LD(B), TYPED(S), WITH_LD(U), WITH_LD(V), B.type};
    EQUAL(solver.call_x(SIZED_X(gesvdp), arguments, &error), 0);
    decomposes<T>(p, contents(U), S.read(), contents(V));
    CHECK(error >= 0 && error < 1e-4);
}

IN_FOUR_PRECISIONS(randomised) {
    Solver solver;
    constexpr int rows = 12, columns = 9, rank = 2;
    const Matrix s = column({8, 4, 1e-3, 0, 0, 0, 0, 0, 0}), p = with_values<T>(rows, columns, s);
    const Array<T> A(p), U(zeros(rows, rows), 1), V(zeros(columns, columns), 2);
    const Reals<T> S(zeros(columns));
    EQUAL(CALL_X(gesvdr, 'S', 'S', rows, columns, rank, 2, 2, WITH_LD(A), TYPED(S), WITH_LD(U), WITH_LD(V), A.type), 0);
    // NVIDIA's has only four digits in single precision.
    using Precision = std::conditional_t<std::is_same_v<Real<T>, float>, __half, T>;
    decomposes<Precision>(p, U.read().part(0, rank), top(S.read(), rank), V.read().part(0, rank));
}

IN_FOUR_PRECISIONS(by_jacobi) {
    Solver solver;
    Jacobi jacobi;
    OK(cusolverDnXgesvdjSetMaxSweeps(jacobi.info, 50));
    OK(cusolverDnXgesvdjSetTolerance(jacobi.info, std::numeric_limits<Real<T>>::epsilon()));
    OK(cusolverDnXgesvdjSetSortEig(jacobi.info, 1));
    for (const auto [rows, columns, is_thin] : {std::tuple{m, n, 0}, {m, n, 1}, {n, m, 0}, {n, m, 1}}) {
        const Matrix p = with_values<T>(rows, columns);
        const Array<T> A(p), U(zeros(rows, is_thin ? n : rows), 1), V(zeros(columns, is_thin ? n : columns), 2);
        const Reals<T> S(zeros(n));
        const std::tuple arguments{VECTORS, is_thin, rows, columns, A, A.ld, S, U, U.ld, V, V.ld};
        EQUAL(solver.call<T>(SIZED(gesvdj), arguments, jacobi.info), 0);
        decomposes<T>(p, U.read(), S.read(), V.read());
    }
    const int sweeps = GET_LAST(int, cusolverDnXgesvdjGetSweeps, solver, jacobi.info);
    CHECK(sweeps >= 0 && sweeps <= 50);
    CHECK(GET_LAST(double, cusolverDnXgesvdjGetResidual, solver, jacobi.info) < Element<T>::tolerance);
}

// A method that goes through the eigenvalues of AᴴA would lose those below 1e-8, and ranks with them.
TEST(small_values_are_resolved) {
    using T = double;
    Solver solver;
    Jacobi jacobi;
    const Matrix s = column({1, 1e-9, 1e-11, 0});
    const Array<T> A(with_values<T>(m, n, s)), U(zeros(m, m)), V(zeros(n, n)), S(zeros(n));
    EQUAL(solver.call<T>(SIZED(gesvdj), std::tuple{NO_VECTORS, 0, m, n, A, A.ld, S, U, U.ld, V, V.ld}, jacobi.info), 0);
    expect_near(S.read(), s, 1e-14, "S", __LINE__);
}

TEST(squares_of_the_elements_may_be_out_of_range) {
    using T = float;
    Solver solver;
    for (double scale : {1e-25, 1e25}) {
        const Matrix p = with_values<T>(m, n);
        const Array<T> A(scale * p), U(zeros(m, n)), Vh(zeros(n, n)), S(zeros(n));
        EQUAL(gesvd<T>(solver, 'S', 'S', A, S, U, Vh), 0);
        decomposes<T>(p, U.read(), 1 / scale * S.read(), Vh.read().h());
    }
}

TEST(a_nan_spreads_and_is_reported) {
    using T = double;
    Solver solver;
    const Array<T> A(with_a_nan(sample<T>(m, n))), U(zeros(m, n)), Vh(zeros(n, n)), S(zeros(n));
    CHECK(gesvd<T>(solver, 'S', 'S', A, S, U, Vh) > 0);
    CHECK(is_all_nan(S.read()));
}

IN_FOUR_PRECISIONS(of_a_batch) {
    Solver solver(2);
    Jacobi jacobi;
    const Matrix p = beside(with_values<T>(m, n), 0.25 * with_values<T>(m, n));
    const Array<T> A(p), U(zeros(m, 2 * m), 1), V(zeros(n, 2 * n), 2);
    const Reals<T> S(zeros(n, 2), 0);
    solver.call<T>(SIZED(gesvdjBatched), std::tuple{VECTORS, m, n, A, A.ld, S, U, U.ld, V, V.ld}, jacobi.info, 2);
    CHECK(solver.infos.read() == std::vector{0, 0});
    for (int i : {0, 1}) {
        const Matrix u = U.read().part(i * m, m), v = V.read().part(i * n, n);
        decomposes<T>(p.part(i * n, n), u, S.read().part(i, 1), v, (i ? 0.25 : 1) * values);
    }
}

IN_FOUR_PRECISIONS(approximate) {
    Solver solver(2);
    const Matrix p = beside(with_values<T>(m, n), with_values<T>(m, n));
    for (int rank : {2, n}) {
        const Array<T> A(p), U(zeros(m, 2 * n), 1), V(zeros(n, 2 * n), 2);
        const Reals<T> S(zeros(n, 2));
        double residuals[] = {-1, -1};
#define ARGUMENTS solver, VECTORS, rank, m, n, A, A.ld, A.stride(2), S, S.ld, U, U.ld, U.stride(2), V, V.ld, V.stride(2)
        int size;
        OK(DN(gesvdaStridedBatched_bufferSize)(ARGUMENTS, &size, 2));
        OK(DN(gesvdaStridedBatched)(ARGUMENTS, workspace<T>(size), size, solver.info(), residuals, 2));
        CHECK(solver.infos.read() == std::vector{0, 0});
        HOLDS(A, p);
        for (int i : {0, 1}) {
            const Matrix u = U.read().part(i * n, rank), v = V.read().part(i * n, rank);
            decomposes<T>(p.part(i * n, n), u, top(S.read().part(i, 1), rank), v);
            CHECK(residuals[i] >= 0 && residuals[i] < 8 * Element<T>::tolerance);
        }
    }
}
