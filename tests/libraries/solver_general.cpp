// cuSOLVER: the eigenproblem of a general matrix.

#include "solver.h"

constexpr int n = 5;

// A real matrix's conjugate pair of vectors is stored as its real and its imaginary part.
static Matrix unpacked(const Matrix& w, const Matrix& v) {
    return v.map([&](int i, int j, Number x) {
        const double side = w(j).imag();
        return side > 0 ? x + Number(0, 1) * v(i, j + 1) : side < 0 ? v(i, j - 1) - Number(0, 1) * x : x;
    });
}

template <class T>
using Complex = std::conditional_t<std::is_same_v<Real<T>, float>, cuComplex, cuDoubleComplex>;

IN_FOUR_PRECISIONS(general) {
    Solver solver;
    const Matrix turn(n, n, [](int i, int j) { return (i + 1) % n == j ? 8 : 0; }), p = sample<T>(n, n) + turn;
    const Array<T> A(p), B(p), V(zeros(n, n), 1);
    const Array<Complex<T>> W(zeros(n)), X(zeros(n));
    EQUAL(CALL_X(geev, NO_VECTORS, VECTORS, n, WITH_LD(A), TYPED(W), A.type, nullptr, n, WITH_LD(V), A.type), 0);
    const Matrix w = W.read(), v = Element<T>::is_complex ? V.read() : unpacked(w, V.read());
    NEAR(T, p * v, v * diagonal(w));
    NEAR(T, band(v.h() * v, 0, 0), identity(n));
    const Matrix ones(1, n, [](int, int) { return 1; });
    NEAR(T, ones * w, ones * band(p, 0, 0) * ones.t());

    EQUAL(CALL_X(geev, NO_VECTORS, NO_VECTORS, n, WITH_LD(B), TYPED(X), B.type, nullptr, n, WITH_LD(V), B.type), 0);
    HOLDS(X, w);
}

TEST(real_and_imaginary_parts_may_be_apart) {
    Solver solver;
    const Array<double> A(beside(column({1, 2}), column({-2, 1}))), W(zeros(4));
    const auto type = A.type;
    EQUAL(CALL_X(geev, NO_VECTORS, NO_VECTORS, 2, WITH_LD(A), TYPED(W), type, nullptr, 2, type, nullptr, 2, type), 0);
    HOLDS(W, column({1, 1, 2, -2}));
}
