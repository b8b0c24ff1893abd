// cuBLAS: products of mixed types, and the forms that take their types as arguments.

#include "blas.h"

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

template <class From, class To, class Scalar>
static void in_every_form(cublasComputeType_t compute) {
    Blas blas;
    const Pair<From, To> pair;
    const auto &P = pair.P, &Q = pair.Q;
    const auto R1 = pair.result(), R2 = pair.result(), R3 = pair.result();
    const Scalar alpha = Element<Scalar>::from(3), beta = Element<Scalar>::from(-2);
    OK(cublasGemmEx(blas, TRANSPOSED, N, m, n, k, &alpha, P, P.type, P.ld, Q, Q.type, Q.ld, &beta, R1, R1.type, R1.ld,
                    compute, ANY));
    HOLDS(R1, pair.expected(1));
    OK(cublasGemmStridedBatchedEx(blas, TRANSPOSED, N, m, n, k, &alpha, P, P.type, P.ld, P.stride(2), Q, Q.type, Q.ld,
                                  Q.stride(2), &beta, R2, R2.type, R2.ld, R2.stride(2), 2, compute, ANY));
    HOLDS(R2, pair.expected(2));
    OK(cublasGemmBatchedEx(blas, TRANSPOSED, N, m, n, k, &alpha, (void**)P.pointers(2), P.type, P.ld,
                           (void**)Q.pointers(2), Q.type, Q.ld, &beta, (void**)R3.pointers(2), R3.type, R3.ld, 2,
                           compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
    HOLDS(R3, pair.expected(2));
}

TEST(halves_with_half_sums) { in_every_form<__half, __half, __half>(CUBLAS_COMPUTE_16F); }
TEST(halves) { in_every_form<__half, __half, float>(CUBLAS_COMPUTE_32F); }
TEST(halves_into_floats) { in_every_form<__half, float, float>(CUBLAS_COMPUTE_32F); }
TEST(bfloats) { in_every_form<__nv_bfloat16, __nv_bfloat16, float>(CUBLAS_COMPUTE_32F); }
TEST(bfloats_into_floats) { in_every_form<__nv_bfloat16, float, float>(CUBLAS_COMPUTE_32F); }
TEST(floats) { in_every_form<float, float, float>(CUBLAS_COMPUTE_32F_PEDANTIC); }
TEST(floats_as_tf32) { in_every_form<float, float, float>(CUBLAS_COMPUTE_32F_FAST_TF32); }
TEST(doubles) { in_every_form<double, double, double>(CUBLAS_COMPUTE_64F); }
TEST(complex_floats) { in_every_form<cuComplex, cuComplex, cuComplex>(CUBLAS_COMPUTE_32F); }
TEST(complex_doubles) { in_every_form<cuDoubleComplex, cuDoubleComplex, cuDoubleComplex>(CUBLAS_COMPUTE_64F); }
TEST(bytes) { in_every_form<int8_t, int, int>(CUBLAS_COMPUTE_32I); }
TEST(a_data_type_serves_as_the_compute_type) { in_every_form<float, float, float>(cublasComputeType_t(CUDA_R_32F)); }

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

TEST(the_half_precision_routines) {
    Blas blas;
    const Pair<__half, __half> pair;
    const auto &P = pair.P, &Q = pair.Q;
    const auto R1 = pair.result(), R2 = pair.result(), R3 = pair.result(), R4 = pair.result();
    const __half alpha = 3.f, beta = -2.f;
    OK(cublasHgemmBatched(blas, TRANSPOSED, N, m, n, k, &alpha, P.pointers(2), P.ld, Q.pointers(2), Q.ld, &beta,
                          R1.pointers(2), R1.ld, 2));
    HOLDS(R1, pair.expected(2));
    OK(cublasHgemmStridedBatched(blas, TRANSPOSED, N, m, n, k, &alpha, P, P.ld, P.stride(2), Q, Q.ld, Q.stride(2),
                                 &beta, R2, R2.ld, R2.stride(2), 2));
    HOLDS(R2, pair.expected(2));
    const float wide[] = {3, -2};
    OK(cublasSgemmEx(blas, TRANSPOSED, N, m, n, k, wide, P, P.type, P.ld, Q, Q.type, Q.ld, wide + 1, R3, R3.type,
                     R3.ld));
    HOLDS(R3, pair.expected(1));
    const Array<__half> Alpha(single(3.0)), Beta(single(-2.0));
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasHgemm(blas, TRANSPOSED, N, m, n, k, Alpha, P, P.ld, Q, Q.ld, Beta, R4, R4.ld));
    HOLDS(R4, pair.expected(1));
}

TEST(the_complex_routines) {
    using T = cuComplex;
    Blas blas;
    FACTORS(T);
    const Matrix p = sample<T>(n, k), h = hermitian<T>(n);
    const Array<T> P(p), R1(h), R2(h), R3(h), R4(h);
    OK(cublasCgemm3m(blas, N, CONJUGATED, n, n, k, &alpha, P, P.ld, P, P.ld, &beta, R1, R1.ld));
    HOLDS(R1, a * p * p.h() + b * h);
    OK(cublasCgemmEx(blas, N, TRANSPOSED, n, n, k, &alpha, P, P.type, P.ld, P, P.type, P.ld, &beta, R2, R2.type,
                     R2.ld));
    HOLDS(R2, a * p * p.t() + b * h);
    OK(cublasCsyrkEx(blas, UPPER, N, n, k, &alpha, P, P.type, P.ld, &beta, R3, R3.type, R3.ld));
    HOLDS(R3, upper_over(a * p * p.t() + b * h, h));
    OK(cublasCherkEx(blas, UPPER, N, n, k, &alpha.x, P, P.type, P.ld, &beta.x, R4, R4.type, R4.ld));
    HOLDS(R4, upper_over(a.real() * p * p.h() + b.real() * h, h));
}

TEST(each_group_has_its_own_sizes_and_factors) {
    Blas blas;
    const Matrix p = sample<float>(8, 24), q = sample<float>(8, 24), r = sample<float>(8, 24);
    const Array<float> P(p, 0), Q(q, 0), R(r, 0);
    const cublasOperation_t first[] = {N, TRANSPOSED}, second[] = {N, N};
    const int eight[] = {8, 8}, columns[] = {8, 4}, counts[] = {2, 1};
    const float alpha[] = {1, 2}, beta[] = {0, 3};
    OK(cublasSgemmGroupedBatched(blas, first, second, eight, columns, eight, alpha, P.pointers(3), eight, Q.pointers(3),
                                 eight, beta, R.pointers(3), eight, 2, counts));
    const Matrix last = beside(2.0 * p.part(16, 8).t() * q.part(16, 4) + 3.0 * r.part(16, 4), r.part(20, 4));
    HOLDS(R, beside(beside(p.part(0, 8) * q.part(0, 8), p.part(8, 8) * q.part(8, 8)), last));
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
