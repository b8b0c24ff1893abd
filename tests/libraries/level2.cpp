// cuBLAS: a matrix and vectors.

#include "widths.h"

constexpr int m = 9, n = 7;

// BLAS's storage for a band: each diagonal is a row.
static Matrix band_storage(const Matrix& full, int below, int above) {
    return {below + above + 1, full.columns, [&](int diagonal, int j) {
                const int i = j + diagonal - above;
                return i >= 0 && i < full.rows ? full(i, j) : 0;
            }};
}

IN_ALL_FORMS(general) {
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(m, n), x = sample<T>(n), y = sample<T>(m);
    const Array<T> P(p), X(x), Y(y), Y2(y), X2(x), Band(band_storage(p, 2, 1));
    OK(FORM(gemv)(blas, N, m, n, &alpha, P, P.ld, X, 1, &beta, Y2, 1));
    HOLDS(Y2, a * p * x + b * y);
    OK(FORM(gbmv)(blas, CONJUGATED, m, n, 2, 1, &alpha, Band, Band.ld, Y, 1, &beta, X2, 1));
    HOLDS(X2, a * band(p, 2, 1).h() * y + b * x);
    OK(FORM_BY_KIND(ger, geru)(blas, m, n, &alpha, Y, 1, X, 1, P, P.ld));
    OK(FORM_BY_KIND(ger, gerc)(blas, m, n, &beta, Y, 1, X, 1, P, P.ld));
    HOLDS(P, p + a * y * x.t() + b * y * x.h());
}

IN_ALL_FORMS(general_batches) {
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(m, 2 * n), x = sample<T>(n, 2), y = sample<T>(m, 2);
    const Matrix expected = a * beside(p.part(0, n) * x.part(0, 1), p.part(n, n) * x.part(1, 1)) + b * y;
    const Array<T> P(p), X(x), Y(y), Y2(y);
    OK(FORM(gemvBatched)(blas, N, m, n, &alpha, P.pointers(2), P.ld, X.pointers(2), 1, &beta, Y.pointers(2), 1, 2));
    HOLDS(Y, expected);
    OK(FORM(gemvStridedBatched)(blas, N, m, n, &alpha, P, P.ld, P.stride(2), X, 1, X.ld, &beta, Y2, 1, Y2.ld, 2));
    HOLDS(Y2, expected);
}

// Of level 2, only gemv takes this. PyTorch passes it for an expanded vector.
IN_ALL_FORMS(an_increment_of_zero_repeats_an_element) {
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(m, 2 * n), x = sample<T>(1, 2), y = sample<T>(n, 2);
    const Matrix ones(m, 1, [](int, int) { return 1; });
    const Matrix expected = a * beside(x(0, 0) * p.part(0, n).h() * ones, x(0, 1) * p.part(n, n).h() * ones) + b * y;
    const Array<T> P(p), X(x), Y1(y.part(0, 1)), Y2(y), Y3(y);
    OK(FORM(gemv)(blas, CONJUGATED, m, n, &alpha, P, P.ld, X, 0, &beta, Y1, 1));
    HOLDS(Y1, expected.part(0, 1));
    OK(FORM(gemvStridedBatched)(blas, CONJUGATED, m, n, &alpha, P, P.ld, P.stride(2), X, 0, X.ld, &beta, Y2, 1,
                                Y2.ld, 2));
    HOLDS(Y2, expected);
    OK(FORM(gemvBatched)(blas, CONJUGATED, m, n, &alpha, P.pointers(2), P.ld, X.pointers(2), 0, &beta,
                         Y3.pointers(2), 1, 2));
    HOLDS(Y3, expected);
    OK(FORM(gemv)(blas, N, 1, n, &alpha, P, P.ld, Y1, 1, &beta, X, 0));
    HOLDS(X, beside(single((a * p.part(0, n) * expected.part(0, 1))(0) + b * x(0, 0)), x.part(1, 1)));
    FAILS(CUBLAS_STATUS_INVALID_VALUE, FORM(trmv)(blas, UPPER, N, UNIT, n, P, P.ld, Y1, 0));
}

template <class From, class To, class Listed, class Strided>
static void with_halves(Listed listed, Strided strided) {
    Blas blas;
    FACTORS(float);
    const Matrix p = sample<float>(m, n), x = sample<float>(n), y = sample<float>(m);
    const Array<From> P(p), X(x);
    const Array<To> Y1(y), Y2(y);
    OK(listed(blas, N, m, n, &alpha, P.pointers(1), P.ld, X.pointers(1), 1, &beta, Y1.pointers(1), 1, 1));
    HOLDS(Y1, a * p * x + b * y);
    OK(strided(blas, N, m, n, &alpha, P, P.ld, 0, X, 1, 0, &beta, Y2, 1, 0, 1));
    HOLDS(Y2, a * p * x + b * y);
}

IN_BOTH_WIDTHS(half_precision_batches) {
    with_halves<__half, __half>(EITHER(HSHgemvBatched), EITHER(HSHgemvStridedBatched));
    with_halves<__half, float>(EITHER(HSSgemvBatched), EITHER(HSSgemvStridedBatched));
    with_halves<__nv_bfloat16, __nv_bfloat16>(EITHER(TSTgemvBatched), EITHER(TSTgemvStridedBatched));
    with_halves<__nv_bfloat16, float>(EITHER(TSSgemvBatched), EITHER(TSSgemvStridedBatched));
}

IN_ALL_FORMS(symmetric_products) {
    Blas blas;
    FACTORS(T);
    const Matrix h = hermitian<T>(n), s = symmetric<T>(n), x = sample<T>(n), y = sample<T>(n);
    const Array<T> S(lower(s)), H(upper(h)), Band(band_storage(h, 0, 2)), Packed(packed_upper(h)), X(x);
    const Array<T> Y1(y), Y2(y), Y3(y), Y4(y);
    OK(FORM(symv)(blas, LOWER, n, &alpha, S, S.ld, X, 1, &beta, Y1, 1));
    HOLDS(Y1, a * s * x + b * y);
    OK(FORM_BY_KIND(symv, hemv)(blas, UPPER, n, &alpha, H, H.ld, X, 1, &beta, Y2, 1));
    HOLDS(Y2, a * h * x + b * y);
    OK(FORM_BY_KIND(sbmv, hbmv)(blas, UPPER, n, 2, &alpha, Band, Band.ld, X, 1, &beta, Y3, 1));
    HOLDS(Y3, a * band(h, 2, 2) * x + b * y);
    OK(FORM_BY_KIND(spmv, hpmv)(blas, UPPER, n, &alpha, Packed, X, 1, &beta, Y4, 1));
    HOLDS(Y4, a * h * x + b * y);
}

IN_ALL_FORMS(symmetric_updates) {
    Blas blas;
    FACTORS(T);
    const typename Element<T>::Real two = 2;
    const Matrix h = hermitian<T>(n), x = sample<T>(n), y = sample<T>(n);
    const Array<T> S(h), H(h), Packed(packed_upper(h)), X(x), Y(y);
    OK(FORM(syr)(blas, UPPER, n, &beta, X, 1, S, S.ld));
    OK(FORM(syr2)(blas, UPPER, n, &alpha, X, 1, Y, 1, S, S.ld));
    HOLDS(S, upper_over(h + b * x * x.t() + a * (x * y.t() + y * x.t()), h));

    const Matrix expected = h + 2.0 * x * x.h() + a * x * y.h() + std::conj(a) * y * x.h();
    OK(FORM_BY_KIND(syr, her)(blas, UPPER, n, &two, X, 1, H, H.ld));
    OK(FORM_BY_KIND(syr2, her2)(blas, UPPER, n, &alpha, X, 1, Y, 1, H, H.ld));
    HOLDS(H, upper_over(expected, h));
    OK(FORM_BY_KIND(spr, hpr)(blas, UPPER, n, &two, X, 1, Packed));
    OK(FORM_BY_KIND(spr2, hpr2)(blas, UPPER, n, &alpha, X, 1, Y, 1, Packed));
    HOLDS(Packed, packed_upper(expected));
}

IN_ALL_FORMS(triangles) {
    Blas blas;
    const Matrix p = dominant<T>(n), x = sample<T>(n);
    const Array<T> P(p), Band(band_storage(p, 2, 0)), Packed(packed_upper(p)), X(x);
    OK(FORM(trmv)(blas, UPPER, N, UNIT, n, P, P.ld, X, 1));
    HOLDS(X, (band(p, -1, n) + identity(n)) * x);
    OK(FORM(trsv)(blas, UPPER, N, UNIT, n, P, P.ld, X, 1));
    OK(FORM(tbmv)(blas, LOWER, TRANSPOSED, NON_UNIT, n, 2, Band, Band.ld, X, 1));
    HOLDS(X, band(p, 2, 0).t() * x);
    OK(FORM(tbsv)(blas, LOWER, TRANSPOSED, NON_UNIT, n, 2, Band, Band.ld, X, 1));
    OK(FORM(tpmv)(blas, UPPER, CONJUGATED, NON_UNIT, n, Packed, X, 1));
    HOLDS(X, upper(p).h() * x);
    OK(FORM(tpsv)(blas, UPPER, CONJUGATED, NON_UNIT, n, Packed, X, 1));
    HOLDS(X, x);
}

IN_FOUR_PRECISIONS(packing) {
    Blas blas;
    const Matrix p = sample<T>(n, n), q = sample<T>(n, n);
    const Array<T> P(p), Q(q), Packed(packed_upper(q));
    OK(BLAS(trttp)(blas, UPPER, n, P, P.ld, Packed));
    HOLDS(Packed, packed_upper(p));
    OK(BLAS(trttp)(blas, LOWER, n, P, P.ld, Packed));
    OK(BLAS(tpttr)(blas, LOWER, n, Packed, Q, Q.ld));
    HOLDS(Q, lower(p) + band(q, -1, n));
}
