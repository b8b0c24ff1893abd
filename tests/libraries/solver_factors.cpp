// cuSOLVER: the factorisations, and the solves and inverses that use them.

#include "solver.h"

constexpr int n = 5, m = 7, columns = 3;

IN_FOUR_PRECISIONS(cholesky) {
    Solver solver;
    for (cublasFillMode_t fill : {UPPER, LOWER}) {
        const Matrix p = definite<T>(n), x = sample<T>(n, columns);
        const Array<T> A(only(fill, p)), B(p * x, 1);
        EQUAL(CALL(SIZED(potrf), fill, n, A, A.ld), 0);
        const Matrix factor = A.read();
        NEAR(T, cholesky_product(fill, factor), p);
        NEAR(T, only(fill, factor), factor);
        OK(DN(potrs)(solver, fill, n, columns, A, A.ld, B, B.ld, solver.info()));
        EQUAL(solver.last_info(), 0);
        HOLDS(B, x);

        EQUAL(CALL(SIZED(potri), fill, n, A, A.ld), 0);
        const Matrix half = triangle(fill, A.read());
        NEAR(T, (half + half.h() + -1.0 * band(half, 0, 0)) * p, identity(n));

        const Array<T> F(factor);
        EQUAL(CALL(SIZED(lauum), fill, n, F, F.ld), 0);
        const Matrix t = triangle(fill, factor);
        NEAR(T, triangle(fill, F.read()), triangle(fill, fill == UPPER ? t * t.h() : t.h() * t));
    }
}

IN_FOUR_PRECISIONS(cholesky_in_64_bits) {
    Solver solver;
    const Matrix p = definite<T>(n), x = sample<T>(n, columns);
    const Array<T> A(p), B(p * x, 1);
    EQUAL(CALL_X(potrf, LOWER, n, WITH_LD(A), A.type), 0);
    OK(cusolverDnXpotrs(solver, solver.params, LOWER, n, columns, WITH_LD(A), WITH_LD(B), solver.info()));
    EQUAL(solver.last_info(), 0);
    HOLDS(B, x);
}

IN_FOUR_PRECISIONS(cholesky_of_a_batch) {
    Solver solver(2);
    const Matrix p = definite<T>(n), q = definite<T>(n), x = sample<T>(n);
    const Array<T> A(beside(p, q)), B(beside(p * x, q * x)), Mixed(beside(p, diagonal(column({1, 1, -1, 1, 1}))));
    OK(DN(potrfBatched)(solver, LOWER, n, A.pointers(2), A.ld, solver.info(), 2));
    CHECK(solver.infos.read() == std::vector{0, 0});
    OK(DN(potrsBatched)(solver, LOWER, n, 1, A.pointers(2), A.ld, B.pointers(2), B.ld, solver.info(), 2));
    CHECK(solver.infos.read() == std::vector{0, -77});
    HOLDS(B, beside(x, x));
    OK(DN(potrfBatched)(solver, UPPER, n, Mixed.pointers(2), Mixed.ld, solver.info(), 2));
    CHECK(solver.infos.read() == std::vector{0, 3});
}

// More than a wave works on a column, and the largest have more than one block.
TEST(cholesky_of_larger_matrices) {
    using T = cuDoubleComplex;
    Solver solver;
    for (const auto [fill, order] : {std::pair{LOWER, 50}, {UPPER, 70}}) {
        const Matrix p = definite<T>(order);
        const Array<T> A(only(fill, p)), B(p.map([](int i, int j, Number x) { return i == 66 && j == 66 ? -x : x; }));
        EQUAL(CALL(SIZED(potrf), fill, order, A, A.ld), 0);
        NEAR(T, cholesky_product(fill, A.read()), p);
        EQUAL(CALL(SIZED(potrf), fill, order, B, B.ld), order > 66 ? 67 : 0);
    }
}

// One that needs pivoting: its rows are those of a dominant matrix, moved down by one.
template <class T>
Matrix shifted() {
    const Matrix p = dominant<T>(n);
    return p.map([&](int i, int j, Number) { return p((i + 1) % n, j); });
}

template <class T>
int factor_lu(const Solver& solver, const Array<T>& A, int* pivots) {
    const int size = GET_LAST(int, DN(getrf_bufferSize), solver, A.rows, A.columns, A, A.ld);
    OK(DN(getrf)(solver, A.rows, A.columns, A, A.ld, workspace<T>(size), pivots, solver.info()));
    return solver.last_info();
}

IN_FOUR_PRECISIONS(lu) {
    Solver solver;
    for (bool has_pivots : {true, false}) {
        const Matrix p = has_pivots ? shifted<T>() : dominant<T>(n), x = sample<T>(n, columns);
        const Array<T> A(p);
        int* pivots = has_pivots ? Integers(n).data : nullptr;
        EQUAL(factor_lu(solver, A, pivots), 0);
        for (const auto& [operation, b] : {std::pair{N, p * x}, {TRANSPOSED, p.t() * x}, {CONJUGATED, p.h() * x}}) {
            const Array<T> B(b, 1);
            OK(DN(getrs)(solver, operation, n, columns, A, A.ld, pivots, B, B.ld, solver.info()));
            EQUAL(solver.last_info(), 0);
            HOLDS(B, x);
        }
    }
}

IN_FOUR_PRECISIONS(lu_of_a_tall_matrix_and_its_interchanges) {
    Solver solver;
    const Matrix p = shifted<T>().part(0, columns);
    const Array<T> A(p), Permuted(p);
    const Integers pivots(columns);
    EQUAL(factor_lu(solver, A, pivots), 0);
    OK(DN(laswp)(solver, columns, Permuted, Permuted.ld, 1, columns, pivots, 1));
    const Matrix stored = A.read();
    HOLDS(Permuted, (band(stored, n, -1) + identity(n).part(0, columns)) * top(upper(stored), columns));
    OK(DN(laswp)(solver, columns, Permuted, Permuted.ld, 1, columns, pivots, -1));
    HOLDS(Permuted, p);
}

IN_FOUR_PRECISIONS(lu_in_64_bits) {
    Solver solver;
    for (bool has_pivots : {true, false}) {
        const Matrix p = has_pivots ? shifted<T>() : dominant<T>(n), x = sample<T>(n, columns);
        const Array<T> A(p), B(p * x, 1);
        const Integers<int64_t> rows(n);
        int64_t* pivots = has_pivots ? rows.data : nullptr;
        Solver::Buffers buffers;
        OK(cusolverDnXgetrf_bufferSize(solver, solver.params, n, n, WITH_LD(A), A.type, &buffers.on_device,
                                       &buffers.on_host));
        OK(cusolverDnXgetrf(solver, solver.params, n, n, WITH_LD(A), pivots, A.type, BUFFERS(buffers), solver.info()));
        EQUAL(solver.last_info(), 0);
        if (has_pivots) CHECK(rows.read() == std::vector<int64_t>(n, n));
        OK(cusolverDnXgetrs(solver, solver.params, N, n, columns, WITH_LD(A), pivots, WITH_LD(B), solver.info()));
        EQUAL(solver.last_info(), 0);
        HOLDS(B, x);
    }
}

IN_FOUR_PRECISIONS(triangular_inverse) {
    Solver solver;
    const Matrix p = dominant<T>(n), small = 0.25 * sample<T>(n, n);
    const Array<T> A(only(UPPER, p)), B(small);
    EQUAL(solver.call_x(SIZED_X(trtri), std::tuple{UPPER, NON_UNIT, n, WITH_LD(A)}), 0);
    NEAR(T, upper(A.read()) * upper(p), identity(n));
    EQUAL(solver.call_x(SIZED_X(trtri), std::tuple{LOWER, UNIT, n, WITH_LD(B)}), 0);
    NEAR(T, (band(B.read(), n, -1) + identity(n)) * (band(small, n, -1) + identity(n)), identity(n));
}

TEST(the_first_bad_pivot_is_named) {
    using T = float;
    Solver solver;
    const Matrix p = diagonal(column({1, 1, 0, 1, 1}));
    const Array<T> A(p), B(p), C(p), D(p), NotFinite(diagonal(column({1, NAN, 1, 1, 1})));
    EQUAL(CALL(SIZED(potrf), LOWER, n, A, A.ld), 3);
    EQUAL(CALL(SIZED(potrf), LOWER, n, NotFinite, NotFinite.ld), 2);
    EQUAL(CALL_X(potrf, UPPER, n, WITH_LD(B), B.type), 3);
    EQUAL(factor_lu(solver, C, Integers(n)), 3);
    EQUAL(solver.call_x(SIZED_X(trtri), std::tuple{UPPER, NON_UNIT, n, WITH_LD(D)}), 3);
}

IN_FOUR_PRECISIONS(qr) {
    Solver solver;
    const Matrix p = sample<T>(m, n), c = sample<T>(m, m);
    const Array<T> A(beside(p, zeros(m, m - n))), Tau(zeros(n)), Left(c), Right(c, 1);
    const int size = GET_LAST(int, DN(geqrf_bufferSize), solver, m, n, A, A.ld);
    OK(DN(geqrf)(solver, m, n, A, A.ld, Tau, workspace<T>(size), size, solver.info()));
    EQUAL(solver.last_info(), 0);
    const Matrix stored = A.read();
    EQUAL(CALL(SIZED2(ormqr, unmqr), LEFT, ADJOINT<T>, m, m, n, A, A.ld, Tau, Left, Left.ld), 0);
    EQUAL(CALL(SIZED2(ormqr, unmqr), RIGHT, N, m, m, n, A, A.ld, Tau, Right, Right.ld), 0);
    HOLDS(A, stored);
    EQUAL(CALL(SIZED2(orgqr, ungqr), m, m, n, A, A.ld, Tau), 0);
    const Matrix q = A.read();
    ORTHONORMAL(T, q);
    NEAR(T, q * upper(stored.part(0, n)), p);
    HOLDS(Left, q.h() * c);
    HOLDS(Right, c * q);
}

IN_FOUR_PRECISIONS(qr_in_64_bits_and_its_block_reflector) {
    Solver solver;
    const Matrix p = sample<T>(m, n);
    const Array<T> A(p), Tau(zeros(n)), Factor(sample<T>(n, n));
    EQUAL(CALL_X(geqrf, m, n, WITH_LD(A), TYPED(Tau), A.type), 0);
    const Matrix v = band(A.read(), m, -1) + identity(m).part(0, n);
    const Array<T> V(v);
    Solver::Buffers buffers;
#define ARGUMENTS solver, solver.params, CUBLAS_DIRECT_FORWARD, CUBLAS_STOREV_COLUMNWISE, m, n, \
    WITH_LD(V), TYPED(Tau), WITH_LD(Factor)
    OK(cusolverDnXlarft_bufferSize(ARGUMENTS, V.type, &buffers.on_device, &buffers.on_host));
    OK(cusolverDnXlarft(ARGUMENTS, V.type, BUFFERS(buffers)));
#undef ARGUMENTS
    NEAR(T, (identity(m) + -1.0 * v * Factor.read() * v.h()) * upper(A.read()), p);
}

IN_FOUR_PRECISIONS(symmetric_indefinite) {
    Solver solver;
    for (cublasFillMode_t fill : {UPPER, LOWER}) {
        const Matrix p = indefinite<T>(), x = sample<T>(m, columns);
        const Array<T> A(only(fill, p)), B(p * x, 1);
        const Integers pivots(m);
        const int size = GET_LAST(int, DN(sytrf_bufferSize), solver, m, A, A.ld);
        OK(DN(sytrf)(solver, fill, m, A, A.ld, pivots, workspace<T>(size), size, solver.info()));
        EQUAL(solver.last_info(), 0);
        const std::vector<int> rows = pivots.read();
        CHECK(*std::min_element(rows.begin(), rows.end()) < 0 && *std::max_element(rows.begin(), rows.end()) > 0);

        const Integers wide(std::vector<int64_t>(rows.begin(), rows.end()));
        EQUAL(solver.call_x(SIZED_X(sytrs), std::tuple{fill, m, columns, WITH_LD(A), wide.data, WITH_LD(B)}), 0);
        HOLDS(B, x);
    }
}

TEST(symmetric_without_pivots) {
    using T = double;
    Solver solver;
    for (cublasFillMode_t fill : {UPPER, LOWER}) {
        const Matrix p = definite<T>(n), x = sample<T>(n, columns);
        const Array<T> A(only(fill, p)), B(p * x, 1);
        const int size = GET_LAST(int, DN(sytrf_bufferSize), solver, n, A, A.ld);
        OK(DN(sytrf)(solver, fill, n, A, A.ld, nullptr, workspace<T>(size), size, solver.info()));
        EQUAL(solver.last_info(), 0);
        const Matrix stored = fill == LOWER ? A.read() : A.read().t(), l = band(stored, n, -1) + identity(n);
        NEAR(T, l * band(stored, 0, 0) * l.t(), p);
        EQUAL(solver.call_x(SIZED_X(sytrs), std::tuple{fill, n, columns, WITH_LD(A), nullptr, WITH_LD(B)}), 0);
        HOLDS(B, x);
    }
}
