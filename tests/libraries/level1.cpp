// cuBLAS: vectors. Each is a matrix of one row, so that its increment is the leading dimension.

#include "widths.h"

constexpr int n = 37;

template <class T>
struct Vectors {
    Matrix x = sample<T>(1, n), y = sample<T>(1, n);
    Array<T> X{x, 1}, Y{y, 2};
};

static double magnitude(Number x) { return std::abs(x.real()) + std::abs(x.imag()); }

static Matrix total(const Matrix& x, double (*term)(Number)) {
    double sum = 0;
    for (Number each : x.values) sum += term(each);
    return single(sum);
}

static Matrix norm(const Matrix& x) { return single(std::sqrt((x * x.h())(0))); }

IN_ALL_FORMS(updates) {
    using Real = typename Element<T>::Real;
    Blas blas;
    FACTORS(T);
    auto [x, y, X, Y] = Vectors<T>();
    OK(FORM(axpy)(blas, n, &alpha, X, 2, Y, 3));
    HOLDS(Y, a * x + y);
    OK(FORM(swap)(blas, n, X, 2, Y, 3));
    HOLDS(X, a * x + y);
    OK(FORM(scal)(blas, n, &beta, Y, 3));
    HOLDS(Y, b * x);
    const Real half = 0.5;
    OK(FORM_OF(Sscal, Dscal, Csscal, Zdscal)(blas, n, &half, Y, 3));
    // A negative increment starts at the far end.
    OK(FORM(copy)(blas, n, Y, 3, X, -2));
    HOLDS(X, x.map([&, x = x](int, int j, Number) { return 0.5 * b * x(0, n - 1 - j); }));
}

IN_ALL_FORMS(reductions) {
    using Real = typename Element<T>::Real;
    Blas blas;
    auto [x, y, X, Y] = Vectors<T>();
    NEAR(T, single(GET_LAST(T, FORM_BY_KIND(dot, dotu), blas, n, X, 2, Y, 3)), x * y.t());
    NEAR(T, single(GET_LAST(T, FORM_BY_KIND(dot, dotc), blas, n, X, 2, Y, 3)), y * x.h());
    NEAR(T, single(GET_LAST(Real, FORM_OF(Snrm2, Dnrm2, Scnrm2, Dznrm2), blas, n, X, 2)), norm(x));
    NEAR(T, single(GET_LAST(Real, FORM_OF(Sasum, Dasum, Scasum, Dzasum), blas, n, X, 2)), total(x, magnitude));

    // Indices count from 1, and the first of several equals wins.
    const auto smaller = [](Number p, Number q) { return magnitude(p) < magnitude(q); };
    const int most = std::max_element(x.values.begin(), x.values.end(), smaller) - x.values.begin() + 1;
    const int least = std::min_element(x.values.begin(), x.values.end(), smaller) - x.values.begin() + 1;
    EQUAL(GET_LAST(Index<is_wide>, FORM_OF(Isamax, Idamax, Icamax, Izamax), blas, n, X, 2), most);
    EQUAL(GET_LAST(Index<is_wide>, FORM_OF(Isamin, Idamin, Icamin, Izamin), blas, n, X, 2), least);
    EQUAL(GET_LAST(Index<is_wide>, FORM_OF(Isamax, Idamax, Icamax, Izamax), blas, 0, X, 2), 0);
    const Array<T>& Typed = X;
    EQUAL(GET_LAST(Index<is_wide>, EITHER(IamaxEx), blas, n, Typed.data, Typed.type, 2), most);
    EQUAL(GET_LAST(Index<is_wide>, EITHER(IaminEx), blas, n, Typed.data, Typed.type, 2), least);
}

// BLAS's loops meet such a vector's one element again and again.
IN_ALL_FORMS(increments_of_zero) {
    Blas blas;
    FACTORS(T);
    const Matrix x = sample<T>(1, n), y = sample<T>(1, n), one = sample<T>(1, 1);
    const Array<T> X(x, 1), Y(y, 2), One(one);
    const Matrix ones(1, n, [](int, int) { return 1; });
    OK(FORM(axpy)(blas, n, &alpha, One, 0, Y, 3));
    HOLDS(Y, a * one * ones + y);
    OK(FORM(copy)(blas, n, One, 0, Y, 3));
    HOLDS(Y, one * ones);
    OK(FORM(axpy)(blas, n, &alpha, X, 2, One, 0));
    HOLDS(One, a * x * ones.t() + one);
    OK(FORM(copy)(blas, n, X, -2, One, 0));
    HOLDS(One, x.part(0, 1));
    OK(FORM(copy)(blas, n - 1, X, 2, One, 0));
    OK(FORM(swap)(blas, n, X, 2, One, 0));
    HOLDS(X, beside(x.part(n - 2, 1), x.part(0, n - 1)));
    HOLDS(One, x.part(n - 1, 1));

    // A quarter turn swaps too, and changes one sign.
    const typename Element<T>::Real cosine = 0, sine = 1;
    OK(FORM_OF(Srot, Drot, Csrot, Zdrot)(blas, 2, One, 0, Y, 3, &cosine, &sine));
    HOLDS(Y, beside(beside(-1.0 * x.part(n - 1, 1), -1.0 * one), (one * ones).part(2, n - 2)));
    OK(EITHER(AxpyEx)(blas, 3, &alpha, X.type, Y, X.type, 3, One, X.type, 0, X.type));
    HOLDS(One, one + -a * x.part(n - 1, 1));
}

IN_ALL_FORMS(rotations) {
    using Real = typename Element<T>::Real;
    Blas blas;
    auto [x, y, X, Y] = Vectors<T>();
    const Number p = factor<T>(3, 1), q = factor<T>(4, -2);
    T first = Element<T>::from(p), second = Element<T>::from(q), sine;
    Real cosine;
    OK(BLAS(rotg)(blas, &first, &second, &cosine, &sine));
    const Number c = cosine, s = Element<T>::widen(sine);
    NEAR(T, single(first), single(c * p + s * q));
    NEAR(T, single(c * q), single(std::conj(s) * p));
    OK(FORM(rot)(blas, n, X, 2, Y, 3, &cosine, &sine));
    HOLDS(X, c * x + s * y);
    HOLDS(Y, c * y + -std::conj(s) * x);

    const Real half = 0.5, quarter = 0.25;
    auto [u, v, U, V] = Vectors<T>();
    OK(FORM_OF(Srot, Drot, Csrot, Zdrot)(blas, n, U, 2, V, 3, &half, &quarter));
    HOLDS(U, 0.5 * u + 0.25 * v);
}

template <class T, class Make, class Apply>
static void with_a_modified_rotation(Make make, Apply apply) {
    const auto number = Element<T>::from;
    T d1 = number(2), d2 = number(3), x1 = number(5), y1 = number(1), rotation[5] = {};
    const Array<T> X(single(x1)), Y(single(y1));
    OK(make(&d1, &d2, &x1, &y1, rotation));
    OK(apply(X.data, Y.data, rotation));
    HOLDS(X, single(x1));
    HOLDS(Y, single(0.0));
    NEAR(T, single(d1) * single(x1) * single(x1), single(2.0 * 5 * 5 + 3));
}

template <class T, bool is_wide>
static void with_a_typed_modified_rotation(const Blas& blas) {
    constexpr cudaDataType type = Element<T>::type, sums = sizeof(T) == 8 ? CUDA_R_64F : CUDA_R_32F;
    with_a_modified_rotation<T>(
        [&](T* d1, T* d2, T* x, T* y, T* h) {
            return cublasRotmgEx(blas, d1, type, d2, type, x, type, y, type, h, type, sums);
        },
        [&](T* x, T* y, T* h) { return EITHER(RotmEx)(blas, 1, x, type, 1, y, type, 1, h, type, sums); });
}

IN_BOTH_WIDTHS(a_modified_rotation_clears_the_second_component) {
    Blas blas;
    with_a_modified_rotation<float>([&](auto... all) { return cublasSrotmg(blas, all...); },
                                    [&](auto x, auto y, auto h) { return EITHER(Srotm)(blas, 1, x, 1, y, 1, h); });
    with_a_modified_rotation<double>([&](auto... all) { return cublasDrotmg(blas, all...); },
                                     [&](auto x, auto y, auto h) { return EITHER(Drotm)(blas, 1, x, 1, y, 1, h); });
    with_a_typed_modified_rotation<double, is_wide>(blas);
    with_a_typed_modified_rotation<__half, is_wide>(blas);
}

template <class T, bool is_wide>
static void with_halves() {
    constexpr cudaDataType type = Element<T>::type, sums = CUDA_R_32F;
    Blas blas;
    FACTORS(float);
    const auto with_extremes = [](int, int j, Number each) { return j == 20 ? -3 : j == 9 ? 0 : each + 0.125; };
    const Matrix x = sample<T>(1, n).map(with_extremes), y = sample<T>(1, n);
    const Array<T> X(x, 1), Y(y, 2);
    T result;
    float sum;
    OK(EITHER(DotEx)(blas, n, X, type, 2, Y, type, 3, &result, type, sums));
    NEAR(T, single(result), x * y.t());
    OK(EITHER(Nrm2Ex)(blas, n, X, type, 2, &result, type, sums));
    NEAR(T, single(result), norm(x));
    OK(EITHER(AsumEx)(blas, n, X, type, 2, &sum, sums, sums));
    NEAR(T, single(sum), total(x, magnitude));
    EQUAL(GET_LAST(Index<is_wide>, EITHER(IamaxEx), blas, n, X, type, 2), 21);
    EQUAL(GET_LAST(Index<is_wide>, EITHER(IaminEx), blas, n, X, type, 2), 10);
    OK(EITHER(AxpyEx)(blas, n, &alpha, sums, X, type, 2, Y, type, 3, sums));
    OK(EITHER(ScalEx)(blas, n, &beta, sums, Y, type, 3, sums));
    OK(EITHER(SwapEx)(blas, n, X, type, 2, Y, type, 3));
    HOLDS(X, b * (a * x + y));
    OK(EITHER(CopyEx)(blas, n, Y, type, -3, X, type, 2));
    HOLDS(X, x.map([&](int, int j, Number) { return x(0, n - 1 - j); }));

    // A rotation that is made on the device, and turns (3, 4) to (5, 0).
    const Array<T> P(single(3.0)), Q(single(4.0)), C(single(0.0)), S(single(0.0));
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasRotgEx(blas, P, Q, type, C, S, type, sums));
    NEAR(T, beside(P.read(), beside(C.read(), S.read())), beside(single(5.0), beside(single(0.6), single(0.8))));
}

IN_BOTH_WIDTHS(halves_with_their_types_as_arguments) { with_halves<__half, is_wide>(); }
IN_BOTH_WIDTHS(bfloats_with_their_types_as_arguments) { with_halves<__nv_bfloat16, is_wide>(); }

IN_BOTH_WIDTHS(complex_numbers_with_their_types_as_arguments) {
    using T = cuComplex;
    Blas blas;
    auto [x, y, X, Y] = Vectors<T>();
    T result;
    float sum, cosine = 0.5, sine = 0.25;
    OK(EITHER(DotcEx)(blas, n, X, X.type, 2, Y, Y.type, 3, &result, X.type, X.type));
    NEAR(T, single(result), y * x.h());
    OK(EITHER(AsumEx)(blas, n, X, X.type, 2, &sum, CUDA_R_32F, X.type));
    NEAR(T, single(sum), total(x, magnitude));
    OK(EITHER(SwapEx)(blas, n, X, X.type, 2, Y, Y.type, 3));
    OK(EITHER(RotEx)(blas, n, X, X.type, 2, Y, Y.type, 3, &cosine, &sine, CUDA_R_32F, X.type));
    OK(EITHER(CopyEx)(blas, n, X, X.type, 2, Y, Y.type, 3));
    HOLDS(Y, 0.5 * y + 0.25 * x);
}
