// cuBLAS: products of mixed types, and the forms that take their types as arguments.

#include "widths.h"

constexpr int m = 20, n = 12, k = 16;
constexpr cublasGemmAlgo_t ANY = CUBLAS_GEMM_DEFAULT;

// Two products, of whole numbers so that integer types hold them too. The first factor is stored transposed.
template <class From, class To>
struct Pair {
    Matrix p = 4.0 * sample<From>(k, 2 * m), q = 4.0 * sample<From>(k, 2 * n), r = 4.0 * sample<From>(m, 2 * n);
    Array<From> P{p, 16}, Q{q, 16};

    Array<To> result() const { return {r, 4}; }
    Matrix expected(int count) const {
        const Matrix second = count == 2 ? 3.0 * p.part(m, m).t() * q.part(n, n) + -2.0 * r.part(n, n) : r.part(n, n);
        return beside(3.0 * p.part(0, m).t() * q.part(0, n) + -2.0 * r.part(0, n), second);
    }
};

template <class From, class To, class Scalar, bool is_wide = false>
static void in_every_form(cublasComputeType_t compute) {
    Blas blas;
    const Pair<From, To> pair;
    const auto &P = pair.P, &Q = pair.Q;
    const auto R1 = pair.result(), R2 = pair.result(), R3 = pair.result();
    const Scalar alpha = Element<Scalar>::from(3), beta = Element<Scalar>::from(-2);
    OK(EITHER(GemmEx)(blas, TRANSPOSED, N, m, n, k, &alpha, P, P.type, P.ld, Q, Q.type, Q.ld, &beta, R1, R1.type, R1.ld,
                    compute, ANY));
    HOLDS(R1, pair.expected(1));
    OK(EITHER(GemmStridedBatchedEx)(blas, TRANSPOSED, N, m, n, k, &alpha, P, P.type, P.ld, P.stride(2), Q, Q.type, Q.ld,
                                  Q.stride(2), &beta, R2, R2.type, R2.ld, R2.stride(2), 2, compute, ANY));
    HOLDS(R2, pair.expected(2));
    OK(EITHER(GemmBatchedEx)(blas, TRANSPOSED, N, m, n, k, &alpha, (void**)P.pointers(2), P.type, P.ld,
                           (void**)Q.pointers(2), Q.type, Q.ld, &beta, (void**)R3.pointers(2), R3.type, R3.ld, 2,
                           compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
    HOLDS(R3, pair.expected(2));
}

TEST(halves_with_half_sums) { in_every_form<__half, __half, __half>(CUBLAS_COMPUTE_16F); }
TEST(halves) { in_every_form<__half, __half, float>(CUBLAS_COMPUTE_32F); }
TEST(halves_into_floats) { in_every_form<__half, float, float>(CUBLAS_COMPUTE_32F); }
TEST(bfloats) { in_every_form<__nv_bfloat16, __nv_bfloat16, float>(CUBLAS_COMPUTE_32F); }
TEST(bfloats_into_floats) { in_every_form<__nv_bfloat16, float, float>(CUBLAS_COMPUTE_32F); }
IN_BOTH_WIDTHS(floats) { in_every_form<float, float, float, is_wide>(CUBLAS_COMPUTE_32F_PEDANTIC); }
TEST(floats_as_tf32) { in_every_form<float, float, float>(CUBLAS_COMPUTE_32F_FAST_TF32); }
TEST(doubles) { in_every_form<double, double, double>(CUBLAS_COMPUTE_64F); }
TEST(complex_floats) { in_every_form<cuComplex, cuComplex, cuComplex>(CUBLAS_COMPUTE_32F); }
TEST(complex_doubles) { in_every_form<cuDoubleComplex, cuDoubleComplex, cuDoubleComplex>(CUBLAS_COMPUTE_64F); }
TEST(bytes) { in_every_form<int8_t, int, int>(CUBLAS_COMPUTE_32I); }
TEST(bytes_into_floats) { in_every_form<int8_t, float, float>(CUBLAS_COMPUTE_32F); }
TEST(a_data_type_serves_as_the_compute_type) { in_every_form<float, float, float>(cublasComputeType_t(CUDA_R_32F)); }

// The sum passes the range of i32.
TEST(bytes_into_floats_with_a_long_sum) {
    constexpr int depth = 132000;
    Blas blas;
    const Array<int8_t> P(Matrix(depth, 1, [](int, int) { return -128; }), 0);
    const Array<float> R(single(0.0));
    const float alpha = 1, beta = 0;
    OK(cublasSgemmEx(blas, TRANSPOSED, N, 1, 1, depth, &alpha, P, P.type, P.ld, P, P.type, P.ld, &beta, R, R.type,
                     R.ld));
    HOLDS(R, single(128.0 * 128 * depth));
}

TEST(complex_bytes) {
    using T = cuComplex;
    Blas blas;
    FACTORS(T);
    const Matrix p = 4.0 * sample<T>(k, n), r = sample<T>(n, n);
    const Array<int8_t> P({2 * k, n, [&](int i, int j) { return i % 2 ? p(i / 2, j).imag() : p(i / 2, j).real(); }}, 0);
    const Array<T> R(r);
    OK(cublasCgemmEx(blas, CONJUGATED, N, n, n, k, &alpha, P, CUDA_C_8I, k, P, CUDA_C_8I, k, &beta, R, R.type, R.ld));
    HOLDS(R, a * p.h() * p + b * r);
}

// One factor holds multiples of the type's least number, and the other is large enough to show them.
template <class T>
static void with_subnormal_factors(double least, double large, int rows, int columns, int depth) {
    Blas blas;
    const Matrix p = 4 * least * sample<T>(rows, depth), q = large * sample<T>(depth, columns);
    const Matrix r = 0.0 * sample<T>(rows, columns);
    const Array<T> P(p), Q(q), R1(r), R2(r.t());
    const float alpha = 0.25 / (least * large), beta = 0;
    OK(cublasGemmEx(blas, N, N, rows, columns, depth, &alpha, P, P.type, P.ld, Q, Q.type, Q.ld, &beta, R1, R1.type,
                    R1.ld, CUBLAS_COMPUTE_32F, ANY));
    HOLDS(R1, double(alpha) * p * q);
    OK(cublasGemmEx(blas, TRANSPOSED, TRANSPOSED, columns, rows, depth, &alpha, Q, Q.type, Q.ld, P, P.type, P.ld, &beta,
                    R2, R2.type, R2.ld, CUBLAS_COMPUTE_32F, ANY));
    HOLDS(R2, (double(alpha) * p * q).t());
}

TEST(subnormal_halves_count) { with_subnormal_factors<__half>(0x1p-24, 0x1p10, 64, 48, 64); }
TEST(subnormal_bfloats_count) { with_subnormal_factors<__nv_bfloat16>(0x1p-133, 0x1p100, 64, 48, 64); }

TEST(subnormal_halves_count_in_long_matrices) {
    with_subnormal_factors<__half>(0x1p-24, 0x1p10, 4100, 3, 8);
    with_subnormal_factors<__half>(0x1p-24, 0x1p10, 5, 3, 4100);
}

IN_BOTH_WIDTHS(the_half_precision_routines) {
    Blas blas;
    const Pair<__half, __half> pair;
    const auto &P = pair.P, &Q = pair.Q;
    const auto R1 = pair.result(), R2 = pair.result(), R3 = pair.result(), R4 = pair.result();
    const __half alpha = 3.f, beta = -2.f;
    OK(EITHER(HgemmBatched)(blas, TRANSPOSED, N, m, n, k, &alpha, P.pointers(2), P.ld, Q.pointers(2), Q.ld, &beta,
                          R1.pointers(2), R1.ld, 2));
    HOLDS(R1, pair.expected(2));
    OK(EITHER(HgemmStridedBatched)(blas, TRANSPOSED, N, m, n, k, &alpha, P, P.ld, P.stride(2), Q, Q.ld, Q.stride(2),
                                 &beta, R2, R2.ld, R2.stride(2), 2));
    HOLDS(R2, pair.expected(2));
    const float wide[] = {3, -2};
    OK(EITHER(SgemmEx)(blas, TRANSPOSED, N, m, n, k, wide, P, P.type, P.ld, Q, Q.type, Q.ld, wide + 1, R3, R3.type,
                     R3.ld));
    HOLDS(R3, pair.expected(1));
    const Array<__half> Alpha(single(3.0)), Beta(single(-2.0));
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    OK(EITHER(Hgemm)(blas, TRANSPOSED, N, m, n, k, Alpha, P, P.ld, Q, Q.ld, Beta, R4, R4.ld));
    HOLDS(R4, pair.expected(1));
}

IN_BOTH_WIDTHS(the_complex_routines) {
    using T = cuComplex;
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(n, k), h = hermitian<T>(n);
    const Array<T> P(p), R1(h), R2(h), R3(h), R4(h);
    OK(EITHER(Cgemm3m)(blas, N, CONJUGATED, n, n, k, &alpha, P, P.ld, P, P.ld, &beta, R1, R1.ld));
    HOLDS(R1, a * p * p.h() + b * h);
    OK(EITHER(CgemmEx)(blas, N, TRANSPOSED, n, n, k, &alpha, P, P.type, P.ld, P, P.type, P.ld, &beta, R2, R2.type,
                     R2.ld));
    HOLDS(R2, a * p * p.t() + b * h);
    OK(EITHER(CsyrkEx)(blas, UPPER, N, n, k, &alpha, P, P.type, P.ld, &beta, R3, R3.type, R3.ld));
    HOLDS(R3, upper_over(a * p * p.t() + b * h, h));
    OK(EITHER(CherkEx)(blas, UPPER, N, n, k, &alpha.x, P, P.type, P.ld, &beta.x, R4, R4.type, R4.ld));
    HOLDS(R4, upper_over(a.real() * p * p.h() + b.real() * h, h));
}

IN_BOTH_WIDTHS(the_routines_with_three_multiplications) {
    using T = cuComplex;
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(n, k), h = hermitian<T>(n), expected = a * p * p.t() + b * h;
    const Array<T> P(p), R1(h), R2(h), R3(h), R4(h), R5(h);
    const int ld = P.ld;
    OK(EITHER(Cgemm3mEx)(blas, N, TRANSPOSED, n, n, k, &alpha, P, P.type, ld, P, P.type, ld, &beta, R1, P.type, ld));
    OK(EITHER(Cgemm3mBatched)(blas, N, TRANSPOSED, n, n, k, &alpha, P.pointers(1), ld, P.pointers(1), ld, &beta,
                              R2.pointers(1), ld, 1));
    OK(EITHER(Cgemm3mStridedBatched)(blas, N, TRANSPOSED, n, n, k, &alpha, P, ld, 0, P, ld, 0, &beta, R3, ld, 0, 1));
    for (const Array<T>& R : {R1, R2, R3}) HOLDS(R, expected);
    OK(EITHER(Csyrk3mEx)(blas, UPPER, N, n, k, &alpha, P, P.type, ld, &beta, R4, P.type, ld));
    HOLDS(R4, upper_over(expected, h));
    OK(EITHER(Cherk3mEx)(blas, UPPER, N, n, k, &alpha.x, P, P.type, ld, &beta.x, R5, P.type, ld));
    HOLDS(R5, upper_over(a.real() * p * p.h() + b.real() * h, h));

    const Array<cuDoubleComplex> Wide(p), R6(h);
    const cuDoubleComplex wide[] = {{alpha.x, alpha.y}, {beta.x, beta.y}};
    OK(EITHER(Zgemm3m)(blas, N, TRANSPOSED, n, n, k, wide, Wide, ld, Wide, ld, wide + 1, R6, ld));
    HOLDS(R6, expected);
}

template <class T, bool is_wide, class Routine>
static void in_groups(Routine routine) {
    Blas blas;
    const Matrix p = sample<T>(8, 24), q = sample<T>(8, 24), r = sample<T>(8, 24);
    const Array<T> P(p, 0), Q(q, 0), R(r, 0);
    const cublasOperation_t first[] = {N, TRANSPOSED}, second[] = {N, N};
    const Index<is_wide> eight[] = {8, 8}, columns[] = {8, 4}, counts[] = {2, 1};
    const T alpha[] = {1, 2}, beta[] = {0, 3};
    OK(routine(blas.handle, first, second, eight, columns, eight, alpha, P.pointers(3), eight, Q.pointers(3), eight,
               beta, R.pointers(3), eight, 2, counts));
    const Matrix last = beside(2.0 * p.part(16, 8).t() * q.part(16, 4) + 3.0 * r.part(16, 4), r.part(20, 4));
    HOLDS(R, beside(beside(p.part(0, 8) * q.part(0, 8), p.part(8, 8) * q.part(8, 8)), last));
}

IN_BOTH_WIDTHS(each_group_has_its_own_sizes_and_factors) {
    in_groups<float, is_wide>(EITHER(SgemmGroupedBatched));
    in_groups<double, is_wide>(EITHER(DgemmGroupedBatched));
    in_groups<float, is_wide>([](auto blas, auto first, auto second, auto rows, auto columns, auto depth, auto alpha,
                                 auto p, auto ldp, auto q, auto ldq, auto beta, auto r, auto... rest) {
        constexpr cudaDataType type = CUDA_R_32F;
        return EITHER(GemmGroupedBatchedEx)(blas, first, second, rows, columns, depth, alpha, (void**)p, type, ldp,
                                            (void**)q, type, ldq, beta, (void**)r, type, rest..., CUBLAS_COMPUTE_32F);
    });
}

TEST(types_that_do_not_go_together_are_refused) {
    Blas blas;
    const Pair<float, double> pair;
    const auto &P = pair.P, &Q = pair.Q;
    const auto R = pair.result();
    const double one = 1;
    FAILS(CUBLAS_STATUS_NOT_SUPPORTED, cublasGemmEx(blas, TRANSPOSED, N, m, n, k, &one, P, P.type, P.ld, Q, Q.type,
                                                    Q.ld, &one, R, R.type, R.ld, CUBLAS_COMPUTE_64F, ANY));
    HOLDS(R, pair.r);
}
