// cuBLAS: matrices of one type.

#include "widths.h"

constexpr int m = 13, n = 10, k = 7;

IN_ALL_FORMS(gemm) {
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(m, k), q = sample<T>(k, n), r = sample<T>(m, n);
    const Array<T> P(p), Q(q), R(r), Ph(p.h()), Qt(q.t()), R2(r);
    OK(FORM(gemm)(blas, N, N, m, n, k, &alpha, P, P.ld, Q, Q.ld, &beta, R, R.ld));
    HOLDS(R, a * p * q + b * r);
    OK(FORM(gemm)(blas, CONJUGATED, TRANSPOSED, m, n, k, &alpha, Ph, Ph.ld, Qt, Qt.ld, &beta, R2, R2.ld));
    HOLDS(R2, a * p * q + b * r);
}

IN_ALL_FORMS(gemm_batches) {
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(m, 2 * k), q = sample<T>(k, 2 * n), r = sample<T>(m, 2 * n);
    const Matrix expected = a * beside(p.part(0, k) * q.part(0, n), p.part(k, k) * q.part(n, n)) + b * r;
    const Array<T> P(p), Q(q), R(r), R2(r);
    OK(FORM(gemmBatched)(blas, N, N, m, n, k, &alpha, P.pointers(2), P.ld, Q.pointers(2), Q.ld, &beta, R.pointers(2),
                         R.ld, 2));
    HOLDS(R, expected);
    OK(FORM(gemmStridedBatched)(blas, N, N, m, n, k, &alpha, P, P.ld, P.stride(2), Q, Q.ld, Q.stride(2), &beta, R2,
                                R2.ld, R2.stride(2), 2));
    HOLDS(R2, expected);
}

IN_ALL_FORMS(symmetric_products) {
    Blas blas;
    FACTORS(T);
    const Matrix s = symmetric<T>(m), h = hermitian<T>(n), q = sample<T>(m, n), r = sample<T>(m, n);
    const Array<T> S(upper(s)), H(lower(h)), Q(q), R(r), R2(r);
    OK(FORM(symm)(blas, LEFT, UPPER, m, n, &alpha, S, S.ld, Q, Q.ld, &beta, R, R.ld));
    HOLDS(R, a * s * q + b * r);
    OK(FORM_BY_KIND(symm, hemm)(blas, RIGHT, LOWER, m, n, &alpha, H, H.ld, Q, Q.ld, &beta, R2, R2.ld));
    HOLDS(R2, a * q * h + b * r);
}

IN_ALL_FORMS(rank_updates) {
    Blas blas;
    FACTORS(T);
    const typename Element<T>::Real two = 2, three = 3;
    const Matrix p = sample<T>(n, k), q = sample<T>(n, k), h = hermitian<T>(n);
    const Array<T> P(p), Q(q), Twice(2.0 * p), R1(h), R2(h), R3(h), R4(h), R5(h), R6(h);
    OK(FORM(syrk)(blas, UPPER, N, n, k, &alpha, P, P.ld, &beta, R1, R1.ld));
    HOLDS(R1, upper_over(a * p * p.t() + b * h, h));
    OK(FORM(syr2k)(blas, UPPER, N, n, k, &alpha, P, P.ld, Q, Q.ld, &beta, R2, R2.ld));
    HOLDS(R2, upper_over(a * (p * q.t() + q * p.t()) + b * h, h));
    OK(FORM(syrkx)(blas, UPPER, N, n, k, &alpha, P, P.ld, Twice, Twice.ld, &beta, R3, R3.ld));
    HOLDS(R3, upper_over(2.0 * a * p * p.t() + b * h, h));
    OK(FORM_BY_KIND(syrk, herk)(blas, UPPER, N, n, k, &two, P, P.ld, &three, R4, R4.ld));
    HOLDS(R4, upper_over(2.0 * p * p.h() + 3.0 * h, h));
    OK(FORM_BY_KIND(syr2k, her2k)(blas, UPPER, N, n, k, &alpha, P, P.ld, Q, Q.ld, &three, R5, R5.ld));
    HOLDS(R5, upper_over(a * p * q.h() + std::conj(a) * q * p.h() + 3.0 * h, h));
    const T one = Element<T>::from(1);
    OK(FORM_BY_KIND(syrkx, herkx)(blas, UPPER, N, n, k, &one, P, P.ld, Twice, Twice.ld, &three, R6, R6.ld));
    HOLDS(R6, upper_over(2.0 * p * p.h() + 3.0 * h, h));
}

IN_ALL_FORMS(triangles) {
    Blas blas;
    FACTORS(T);
    const Matrix p = dominant<T>(m), q = sample<T>(m, n);
    const Array<T> P(p), Q(q), R(q), Batch(lower(p).h() * q);
    OK(FORM(trmm)(blas, LEFT, UPPER, N, NON_UNIT, m, n, &alpha, P, P.ld, Q, Q.ld, R, R.ld));
    HOLDS(R, a * upper(p) * q);
    OK(FORM(trsm)(blas, LEFT, UPPER, N, NON_UNIT, m, n, &beta, P, P.ld, R, R.ld));
    HOLDS(R, a * b * q);
    const Array<T> Both(beside(p, p));
    OK(FORM(trsmBatched)(blas, LEFT, LOWER, CONJUGATED, NON_UNIT, m, n / 2, &alpha, Both.pointers(2), Both.ld,
                         Batch.pointers(2), Batch.ld, 2));
    HOLDS(Batch, a * q);
}

IN_ALL_FORMS(elementwise) {
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(m, n), q = sample<T>(n, m), x = sample<T>(n);
    const Array<T> P(p), Q(q), X(x), R(p);
    OK(FORM(geam)(blas, N, CONJUGATED, m, n, &alpha, P, P.ld, &beta, Q, Q.ld, R, R.ld));
    HOLDS(R, a * p + b * q.h());
    OK(FORM(dgmm)(blas, RIGHT, m, n, P, P.ld, X, 1, R, R.ld));
    HOLDS(R, p.map([&](int, int j, Number each) { return each * x(j); }));
}
