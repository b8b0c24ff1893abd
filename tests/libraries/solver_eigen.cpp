// cuSOLVER: the symmetric eigenproblems, and the reduction that they start with.

#include "solver.h"

constexpr int n = 5;
constexpr cusolverEigRange_t ALL = CUSOLVER_EIG_RANGE_ALL, BY_INDEX = CUSOLVER_EIG_RANGE_I,
                             BY_VALUE = CUSOLVER_EIG_RANGE_V;

static const Matrix values = column({-3, -1, 0.5, 2, 4});

template <class T>
Matrix with_values() {
    const Matrix q = unitary<T>(n) * unitary<T>(n), p = q * diagonal(values) * q.h();
    return 0.5 * (p + p.h());
}

// Checks `count` pairs, which start with the one at `first` in the whole spectrum.
template <class T>
void has_pairs(const Matrix& a, const Matrix& w, const Matrix& vectors, int first = 0, int count = n) {
    const Matrix v = vectors.part(0, count);
    NEAR(T, top(w, count), values.t().part(first, count).t());
    ORTHONORMAL(T, v);
    NEAR(T, a * v, v * diagonal(top(w, count)));
}

struct Jacobi {
    syevjInfo_t info = GET(syevjInfo_t, cusolverDnCreateSyevjInfo);

    ~Jacobi() { OK(cusolverDnDestroySyevjInfo(info)); }
};

IN_FOUR_PRECISIONS(tridiagonal) {
    Solver solver;
    for (cublasFillMode_t fill : {UPPER, LOWER}) {
        const Matrix p = hermitian<T>(n), c = sample<T>(n, 3);
        const Array<T> A(only(fill, p)), Tau(zeros(n)), C(c, 1);
        const Reals<T> D(zeros(n)), E(zeros(n));
        EQUAL(CALL(SIZED2(sytrd, hetrd), fill, n, A, A.ld, D, E, Tau), 0);
        EQUAL(CALL(SIZED2(ormtr, unmtr), LEFT, fill, ADJOINT<T>, n, 3, A, A.ld, Tau, C, C.ld), 0);
        EQUAL(CALL(SIZED2(orgtr, ungtr), fill, n, A, A.ld, Tau), 0);
        const Matrix q = contents(A), e = E.read(), above(n, n, [&](int i, int j) { return j == i + 1 ? e(i) : 0; });
        NEAR(T, q * (diagonal(D.read()) + above + above.t()) * q.h(), p);
        NEAR(T, contents(C), q.h() * c);
    }
}

IN_FOUR_PRECISIONS(by_division) {
    Solver solver;
    const Matrix p = with_values<T>();
    const Array<T> A(only(UPPER, p)), B(only(LOWER, p)), C(p);
    const Reals<T> W(zeros(n)), X(zeros(n)), Y(zeros(n));
    EQUAL(CALL(SIZED2(syevd, heevd), VECTORS, UPPER, n, A, A.ld, W), 0);
    has_pairs<T>(p, W.read(), A.read());
    EQUAL(CALL_X(syevd, VECTORS, LOWER, n, WITH_LD(B), TYPED(X), B.type), 0);
    has_pairs<T>(p, X.read(), B.read());
    EQUAL(CALL(SIZED2(syevd, heevd), NO_VECTORS, LOWER, n, C, C.ld, Y), 0);
    HOLDS(Y, values);
}

TEST(squares_of_the_elements_may_be_out_of_range) {
    using T = float;
    Solver solver;
    for (double scale : {1e-25, 1e25}) {
        const Matrix p = with_values<T>();
        const Array<T> A(only(LOWER, scale * p)), W(zeros(n));
        EQUAL(CALL(SIZED2(syevd, heevd), VECTORS, LOWER, n, A, A.ld, W), 0);
        has_pairs<T>(p, 1 / scale * W.read(), A.read());
    }
}

TEST(a_nan_spreads_and_is_reported) {
    using T = double;
    Solver solver;
    Jacobi jacobi;
    const Array<T> A(with_a_nan(identity(3))), B(with_a_nan(identity(3))), W(zeros(3)), X(zeros(3));
    CHECK(CALL(SIZED2(syevd, heevd), VECTORS, LOWER, 3, A, A.ld, W) > 0);
    EQUAL(solver.call<T>(SIZED2(syevj, heevj), std::tuple{VECTORS, LOWER, 3, B, B.ld, X}, jacobi.info), 4);
    CHECK(std::isnan(W.read()(0).real()) && std::isnan(X.read()(0).real()));
}

IN_FOUR_PRECISIONS(a_part_of_the_spectrum) {
    Solver solver;
    const Matrix p = with_values<T>();
    Real<T> low = 0, high = 5;
    for (const auto [range, first, count] : {std::tuple{ALL, 0, n}, {BY_INDEX, 1, 2}, {BY_VALUE, 2, 3}}) {
        const Array<T> A(p), B(p);
        const Reals<T> W(zeros(n)), X(zeros(n));
        int found = -1;
        EQUAL(CALL(SIZED2(syevdx, heevdx), VECTORS, range, LOWER, n, A, A.ld, low, high, 2, 3, &found, W), 0);
        EQUAL(found, count);
        has_pairs<T>(p, W.read(), A.read(), first, count);
        int64_t wide = -1;
        EQUAL(CALL_X(syevdx, VECTORS, range, UPPER, n, WITH_LD(B), &low, &high, 2, 3, &wide, TYPED(X), B.type), 0);
        EQUAL(wide, count);
        has_pairs<T>(p, X.read(), B.read(), first, count);
    }
}

IN_FOUR_PRECISIONS(by_jacobi) {
    Solver solver;
    Jacobi jacobi;
    const Matrix p = with_values<T>();
    const Array<T> A(only(LOWER, p)), B(p);
    const Reals<T> W(zeros(n));
    OK(cusolverDnXsyevjSetTolerance(jacobi.info, std::numeric_limits<Real<T>>::epsilon()));
    EQUAL(solver.call<T>(SIZED2(syevj, heevj), std::tuple{VECTORS, LOWER, n, A, A.ld, W}, jacobi.info), 0);
    has_pairs<T>(p, W.read(), A.read());
    const int sweeps = GET_LAST(int, cusolverDnXsyevjGetSweeps, solver, jacobi.info);
    CHECK(sweeps >= 1 && sweeps < 20);
    CHECK(GET_LAST(double, cusolverDnXsyevjGetResidual, solver, jacobi.info) < Element<T>::tolerance);
}

TEST(too_few_sweeps_are_reported) {
    using T = double;
    constexpr int order = 40;
    Solver solver;
    Jacobi jacobi;
    const Array<T> A(hermitian<T>(order)), W(zeros(order));
    OK(cusolverDnXsyevjSetMaxSweeps(jacobi.info, 1));
    const std::tuple arguments{NO_VECTORS, LOWER, order, A, A.ld, W};
    EQUAL(solver.call<T>(SIZED2(syevj, heevj), arguments, jacobi.info), order + 1);
    EQUAL(GET_LAST(int, cusolverDnXsyevjGetSweeps, solver, jacobi.info), 1);
    CHECK(GET_LAST(double, cusolverDnXsyevjGetResidual, solver, jacobi.info) > 1e-6);
}

IN_FOUR_PRECISIONS(of_a_batch) {
    Solver solver(2);
    Jacobi jacobi;
    const Matrix p = with_values<T>(), q = with_values<T>();
    const Array<T> A(beside(p, 4.0 * q)), B(beside(p, 4.0 * q));
    const Reals<T> W(zeros(n, 2), 0), X(zeros(n, 2), 0);
    const auto check = [&](const Matrix& w, const Matrix& vectors) {
        CHECK(solver.infos.read() == std::vector{0, 0});
        has_pairs<T>(p, w.part(0, 1), vectors);
        has_pairs<T>(q, 0.25 * w.part(1, 1), vectors.part(n, n));
    };
    solver.call<T>(SIZED2(syevjBatched, heevjBatched), std::tuple{VECTORS, LOWER, n, A, A.ld, W}, jacobi.info, 2);
    check(W.read(), A.read());

    Solver::Buffers buffers;
#define ARGUMENTS solver, solver.params, VECTORS, UPPER, n, WITH_LD(B), TYPED(X), B.type
    OK(cusolverDnXsyevBatched_bufferSize(ARGUMENTS, &buffers.on_device, &buffers.on_host, 2));
    OK(cusolverDnXsyevBatched(ARGUMENTS, BUFFERS(buffers), solver.info(), 2));
    check(X.read(), B.read());
}

TEST(a_batch_may_be_left_unsorted) {
    using T = float;
    Solver solver;
    Jacobi jacobi;
    const Matrix unsorted = column({3, 1, 2});
    const Array<T> A(diagonal(unsorted)), W(zeros(3));
    OK(cusolverDnXsyevjSetSortEig(jacobi.info, 0));
    const std::tuple arguments{VECTORS, LOWER, 3, A, A.ld, W};
    EQUAL(solver.call<T>(SIZED2(syevjBatched, heevjBatched), arguments, jacobi.info, 1), 0);
    HOLDS(W, unsorted);
}

template <class T>
void solves(cusolverEigType_t type, const Matrix& a, const Matrix& b, const Matrix& w, const Matrix& v) {
    const Matrix scaled = v * diagonal(w);
    if (type == CUSOLVER_EIG_TYPE_1) NEAR(T, a * v, b * scaled);
    if (type != CUSOLVER_EIG_TYPE_1) NEAR(T, (type == CUSOLVER_EIG_TYPE_2 ? a * b : b * a) * v, scaled);
    if (type != CUSOLVER_EIG_TYPE_3) NEAR(T, v.h() * b * v, identity(v.columns));
    for (int i = 1; i < w.rows; i++) CHECK(w(i - 1).real() < w(i).real());
}

IN_FOUR_PRECISIONS(generalised) {
    Solver solver;
    Jacobi jacobi;
    const Matrix p = hermitian<T>(n), q = definite<T>(n);
    for (cusolverEigType_t type : {CUSOLVER_EIG_TYPE_1, CUSOLVER_EIG_TYPE_2, CUSOLVER_EIG_TYPE_3}) {
        const Array<T> A(only(UPPER, p)), B(only(UPPER, q), 1), C(p), D(q, 1), E(p), F(q, 1);
        const Reals<T> W(zeros(n)), X(zeros(n)), Y(zeros(n));
        EQUAL(CALL(SIZED2(sygvd, hegvd), type, VECTORS, UPPER, n, A, A.ld, B, B.ld, W), 0);
        solves<T>(type, p, q, W.read(), A.read());
        NEAR(T, upper(B.read()).h() * upper(B.read()), q);

        const std::tuple arguments{type, VECTORS, LOWER, n, C, C.ld, D, D.ld, X};
        EQUAL(solver.call<T>(SIZED2(sygvj, hegvj), arguments, jacobi.info), 0);
        solves<T>(type, p, q, X.read(), C.read());

        int found = -1;
        const std::tuple with_range{type, VECTORS, BY_INDEX, LOWER, n, E, E.ld, F, F.ld, 0, 0, 3, 4, &found, Y};
        EQUAL(solver.call<T>(SIZED2(sygvdx, hegvdx), with_range), 0);
        EQUAL(found, 2);
        NEAR(T, top(Y.read(), 2), W.read().t().part(2, 2).t());
        solves<T>(type, p, q, top(Y.read(), 2), E.read().part(0, 2));
    }
}

TEST(an_indefinite_second_matrix_is_named) {
    using T = double;
    Solver solver;
    Jacobi jacobi;
    const Matrix p = hermitian<T>(n), q = diagonal(column({1, -1, 1, 1, 1}));
    const Array<T> A(p), B(q), C(p), D(q), W(zeros(n));
    const std::tuple arguments{CUSOLVER_EIG_TYPE_1, VECTORS, LOWER, n, C, C.ld, D, D.ld, W};
    EQUAL(solver.call<T>(SIZED2(sygvj, hegvj), arguments, jacobi.info), 2);
    EQUAL(CALL(SIZED2(sygvd, hegvd), CUSOLVER_EIG_TYPE_1, VECTORS, LOWER, n, A, A.ld, B, B.ld, W), n + 2);
}
