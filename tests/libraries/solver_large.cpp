// cuSOLVER: orders at which the routines work in blocks and on several waves, and batches beyond a grid's height.
// Results are checked on a few columns, which costs the host no product of whole matrices.

#include "solver.h"

#define ROUGHLY(actual, ...) expect_near(actual, __VA_ARGS__, 10 * Element<T>::tolerance, #actual, __LINE__)

// Two cases from one body.
#define REAL_AND_COMPLEX(name)                     \
    template <class T>                             \
    static void name();                            \
    TEST(name##_s) { name<float>(); }              \
    TEST(name##_z) { name<cuDoubleComplex>(); }    \
    template <class T>                             \
    static void name()

static Matrix whole(cublasFillMode_t fill, const Matrix& stored) {
    const Matrix half = triangle(fill, stored);
    return half + half.h() + -1.0 * band(half, 0, 0);
}

IN_FOUR_PRECISIONS(cholesky) {
    constexpr int n = 140;
    Solver solver(2);
    const Matrix p = definite<T>(n), x = sample<T>(n), b = p * x;
    for (cublasFillMode_t fill : {UPPER, LOWER}) {
        const Array<T> A(only(fill, p)), B(b), Both(beside(4.0 * p, p)), C(beside(4.0 * b, b));
        EQUAL(CALL(SIZED(potrf), fill, n, A, A.ld), 0);
        OK(DN(potrs)(solver, fill, n, 1, A, A.ld, B, B.ld, solver.info()));
        ROUGHLY(B.read(), x);
        EQUAL(CALL(SIZED(potri), fill, n, A, A.ld), 0);
        ROUGHLY(whole(fill, A.read()) * b, x);

        OK(DN(potrfBatched)(solver, fill, n, Both.pointers(2), Both.ld, solver.info(), 2));
        CHECK(solver.infos.read() == std::vector{0, 0});
        OK(DN(potrsBatched)(solver, fill, n, 1, Both.pointers(2), Both.ld, C.pointers(2), C.ld, solver.info(), 2));
        ROUGHLY(C.read(), beside(x, x));
    }
}

REAL_AND_COMPLEX(lu) {
    constexpr int n = 140;
    Solver solver;
    const Matrix d = dominant<T>(n), x = sample<T>(n, 2);
    for (bool has_pivots : {true, false}) {
        const Matrix p = d.map([&](int i, int j, Number) { return d(has_pivots ? (i + 37) % n : i, j); });
        const Array<T> A(p), B(p * x);
        int64_t* pivots = has_pivots ? Integers<int64_t>(n).data : nullptr;
        Solver::Buffers buffers;
        OK(cusolverDnXgetrf_bufferSize(solver, solver.params, n, n, WITH_LD(A), A.type, &buffers.on_device,
                                       &buffers.on_host));
        OK(cusolverDnXgetrf(solver, solver.params, n, n, WITH_LD(A), pivots, A.type, BUFFERS(buffers), solver.info()));
        OK(cusolverDnXgetrs(solver, solver.params, N, n, 2, WITH_LD(A), pivots, WITH_LD(B), solver.info()));
        ROUGHLY(B.read(), x);
    }
}

REAL_AND_COMPLEX(symmetric_indefinite) {
    constexpr int n = 140;
    Solver solver;
    const Matrix strong(n, n, [](int i, int j) { return (i + j == n - 1 && i % 3 != 2) || (i == j && i % 3 == 2); });
    const Matrix p = symmetric<T>(n) + Number(2 * n) * (strong + strong.t()), x = sample<T>(n, 2);
    for (cublasFillMode_t fill : {UPPER, LOWER}) {
        const Array<T> A(only(fill, p)), B(p * x);
        const Integers pivots(n);
        const int size = GET_LAST(int, DN(sytrf_bufferSize), solver, n, A, A.ld);
        OK(DN(sytrf)(solver, fill, n, A, A.ld, pivots, workspace<T>(size), size, solver.info()));
        const std::vector<int> rows = pivots.read();
        const Integers wide(std::vector<int64_t>(rows.begin(), rows.end()));
        EQUAL(solver.call_x(SIZED_X(sytrs), std::tuple{fill, n, 2, WITH_LD(A), wide.data, WITH_LD(B)}), 0);
        ROUGHLY(B.read(), x);
    }
}

REAL_AND_COMPLEX(generalised_eigenproblem) {
    constexpr int n = 70;
    Solver solver;
    const Matrix p = hermitian<T>(n), q = definite<T>(n), x = sample<T>(n);
    for (cublasFillMode_t fill : {UPPER, LOWER}) {
        const Array<T> A(only(fill, p)), B(only(fill, q));
        const Reals<T> W(zeros(n));
        EQUAL(CALL(SIZED2(sygvd, hegvd), CUSOLVER_EIG_TYPE_1, VECTORS, fill, n, A, A.ld, B, B.ld, W), 0);
        const Matrix v = A.read();
        ROUGHLY(p * (v * x), q * (v * (diagonal(W.read()) * x)));
        ROUGHLY(v.h() * (q * (v * x)), x);
    }
}

REAL_AND_COMPLEX(svd_of_a_long_matrix) {
    Solver solver;
    const gesvdjInfo_t jacobi = GET(gesvdjInfo_t, cusolverDnCreateGesvdjInfo);
    for (const auto [m, n] : {std::pair{140, 36}, {36, 140}}) {
        const Matrix p = sample<T>(m, n), x = sample<T>(n);
        const Array<T> A(p), U(zeros(m, m)), V(zeros(n, n));
        const Reals<T> S(zeros(36));
        EQUAL(solver.call<T>(SIZED(gesvdj), std::tuple{VECTORS, 0, m, n, A, A.ld, S, U, U.ld, V, V.ld}, jacobi), 0);
        ROUGHLY(U.read() * (diagonal(S.read(), m, n) * (V.read().h() * x)), p * x);
        ROUGHLY(V.read() * (V.read().h() * x), x);
    }
    OK(cusolverDnDestroyGesvdjInfo(jacobi));
}

TEST(eigenvalues_of_batches) {
    using T = float;
    for (const auto [n, count] : {std::pair{1, 66'000}, {40, 2}}) {
        Solver solver(count);
        const Matrix u = unitary<T>(n), values(n, count, [](int i, int j) { return i + j % 100; });
        const Matrix p = u * diagonal(values.part(0, 1)) * u;
        const auto shifted = [&](int i, int j) { return p(i, j % n) + (i == j % n ? values(0, j / n) : 0); };
        const Array<T> A(Matrix(n, n * count, shifted)), W(zeros(n, count), 0);
        Solver::Buffers buffers;
#define ARGUMENTS solver, solver.params, VECTORS, LOWER, n, WITH_LD(A), TYPED(W), A.type
        OK(cusolverDnXsyevBatched_bufferSize(ARGUMENTS, &buffers.on_device, &buffers.on_host, count));
        OK(cusolverDnXsyevBatched(ARGUMENTS, BUFFERS(buffers), solver.info(), count));
        HOLDS(W, values);
        CHECK(solver.infos.read() == std::vector<int>(count));
    }
}
