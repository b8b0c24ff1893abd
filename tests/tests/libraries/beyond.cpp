// What cuBLASLt's interface describes, and NVIDIA's library refuses on an H200 or lacks.

#include "../../libraries/lt.h"

constexpr int m = 20, n = 12, k = 16;

// descriptors.cpp calls them only where they are.
TEST(the_functions_that_some_releases_lack_are_there) {
    for (const char* name : {"cublasLtDisableCpuInstructionsSetMask", "cublasLtMatmulAlgoGetHeuristicForStream"})
        CHECK(dlsym(RTLD_DEFAULT, name));
}

TEST(a_result_in_row_order_has_a_bias_for_each_row) {
    Matmul matmul;
    const Matrix p = sample<float>(m, k), q = sample<float>(k, n), r = sample<float>(m, n), bias = sample<float>(m);
    const Array<__half> P(p), Q(q), R(r.t()), D(r.t()), Bias(bias);
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, Bias.data);
    for (const float beta : {0, 2}) {
        const float alpha = 1;
        matmul.run(&alpha, P, Q, &beta, {R, by_rows(R)}, {D, by_rows(D)});
        HOLDS(D, (p * q + double(beta) * r).map([&](int i, int, Number x) { return x + bias(i); }).t());
    }
}

// So many rows take several tiles.
TEST(each_row_of_a_list_of_matrices_has_its_own_factors) {
    constexpr int rows = 4100;
    Matmul matmul;
    const Matrix p = sample<float>(rows, 2 * 4), q = sample<float>(4, 3), r = sample<float>(rows, 2 * 3);
    const Matrix alpha = sample<float>(rows), beta = sample<float>(rows);
    const Array<float> P(p), Q(q), R(r), Alpha(alpha), Beta(beta);
    const auto listed = [](const Array<float>& array) {
        const Operand list{array.pointers(2), layout(array, 2)};
        const cublasLtBatchMode_t mode = CUBLASLT_BATCH_MODE_POINTER_ARRAY;
        OK(cublasLtMatrixLayoutSetAttribute(list.layout, CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, &mode, sizeof mode));
        return list;
    };
    matmul.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE_VECTOR);
    matmul.run(Alpha, listed(P), Q, Beta, listed(R), listed(R));
    const Matrix products = beside(p.part(0, 4) * q, p.part(4, 4) * q);
    HOLDS(R, products.map([&](int i, int j, Number x) { return alpha(i) * x + beta(i) * r(i, j); }));
}

TEST(a_conjugate_is_in_another_order_than_the_result) {
    using T = cuComplex;
    Matmul matmul(CUBLAS_COMPUTE_32F, CUDA_C_32F);
    FACTORS(T);
    const Matrix p = sample<T>(k, m), q = sample<T>(k, n), r = sample<T>(m, n);
    const Array<T> P(p.t()), Q(q), R(r);
    matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, CONJUGATED);
    matmul.run(&alpha, {P, by_rows(P)}, Q, &beta, R, R);
    HOLDS(R, a * p.h() * q + b * r);
}

TEST(a_transform_of_a_batch_with_itself_is_captured) {
    Transform transform;
    const Matrix p = sample<float>(9, 2 * 5);
    const Array<float> P(p), Alpha(single(2.0)), Beta(single(1.0)), R(0.0 * p);
    transform.stream = new_stream();
    transform.set(CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
    replay(capture(transform.stream, [&] { OK(transform.run(Alpha, {P, 2}, Beta, {P, 2}, {R, 2})); }));
    HOLDS(R, 3.0 * p);
}
