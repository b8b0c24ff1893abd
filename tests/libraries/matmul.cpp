// cuBLASLt: products and their epilogues.

#include "lt.h"

constexpr int m = 72, n = 10, k = 16;

static Number gelu(Number x) { return 0.5 * x * (1.0 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }

// NVIDIA's GELU uses a hardware approximation of tanh.
static double tolerance_of(cublasLtEpilogue_t epilogue, double plain) {
    return epilogue & CUBLASLT_EPILOGUE_GELU ? std::max(plain, 1e-4) : plain;
}

template <class T, class Scalar>
static void with_epilogues(cublasComputeType_t compute, std::initializer_list<cublasLtEpilogue_t> epilogues) {
    Matmul matmul(compute, Element<Scalar>::type);
    const Matrix p = sample<T>(k, m), q = sample<T>(k, n), r = sample<T>(m, n), bias = sample<T>(m);
    const Array<T> P(p, 8), Q(q, 8), R(r, 8), Bias(bias);
    matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, TRANSPOSED);
    for (const cublasLtEpilogue_t epilogue : epilogues) {
        for (const double b : {0, -2}) {
            const Array<T> D(NAN * r, 8);
            const Scalar alpha = 0.5, beta = b;
            matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
            matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, epilogue & CUBLASLT_EPILOGUE_BIAS ? Bias.data : nullptr);
            matmul.run(&alpha, P, Q, &beta, R, D);
            const Matrix expected = (0.5 * p.t() * q + b * r).map([&](int i, int, Number x) {
                if (epilogue & CUBLASLT_EPILOGUE_BIAS) x += bias(i);
                if (epilogue & CUBLASLT_EPILOGUE_RELU) x = std::max(x.real(), 0.0);
                return epilogue & CUBLASLT_EPILOGUE_GELU ? gelu(x) : x;
            });
            expect_near(D.read(), expected, tolerance_of(epilogue, D.tolerance), std::to_string(epilogue).c_str(),
                        __LINE__);
        }
    }
    HOLDS(R, r);
}

constexpr auto ALL = {CUBLASLT_EPILOGUE_DEFAULT,   CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU,
                      CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS};

TEST(floats) { with_epilogues<float, float>(CUBLAS_COMPUTE_32F, ALL); }
TEST(halves) { with_epilogues<__half, float>(CUBLAS_COMPUTE_32F, ALL); }
TEST(bfloats) { with_epilogues<__nv_bfloat16, float>(CUBLAS_COMPUTE_32F, ALL); }
TEST(doubles) { with_epilogues<double, double>(CUBLAS_COMPUTE_64F, ALL); }

// A layer of a network, forward as a batch of two and backward as one. Its rows end within a byte of ReLU's mask.
template <class T, class Scalar>
static void trains(cublasComputeType_t compute, bool is_relu) {
    constexpr int rows = 68;
    Matmul matmul(compute, Element<Scalar>::type);
    const Matrix p = sample<T>(rows, k), q = sample<T>(k, 2 * n), back = sample<T>(k, 2 * n), bias = sample<T>(rows, 2);
    const Matrix input = (0.25 * p * q).map([&](int i, int j, Number x) { return x + bias(i, j / n); });
    const Array<T> P(beside(p, p), 4), Q(q, 8), Back(back, 8), Bias(bias, 4), D(NAN * input, 4), Saved(0.0 * input, 4);
    const CUdeviceptr mask = to_device(std::vector<uint8_t>(16 * 2 * n, 0x5a));
    const long long ld = is_relu ? 128 : Saved.ld;
    const Scalar alpha = 0.25, beta = 0;
    const double tolerance = std::max(D.tolerance, 1e-4);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, Bias.data);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, Bias.stride(2));
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, is_relu ? mask : CUdeviceptr(Saved.data));
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, ld);
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, ld * n);
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE,
               is_relu ? CUBLASLT_EPILOGUE_RELU_AUX_BIAS : CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
    matmul.run(&alpha, {P, 2}, {Q, 2}, &beta, {D, 2}, {D, 2});
    const Matrix output = input.map([&](int, int, Number x) { return is_relu ? std::max(x.real(), 0.0) : gelu(x); });
    expect_near(D.read(), output, tolerance, "the output", __LINE__);
    if (is_relu) {
        const std::vector<uint8_t> bytes = to_host<uint8_t>(mask, 16 * 2 * n);
        const Matrix bits(128, 2 * n, [&](int i, int j) { return bytes[16 * j + i / 8] >> i % 8 & 1; });
        const auto bit = [&](int i, int j) { return i < rows ? input(i, j).real() >= 0 : 0x5a >> i % 8 & 1; };
        NEAR(int, bits, Matrix(128, 2 * n, bit));
    } else {
        HOLDS(Saved, input);
    }

    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, is_relu ? CUBLASLT_EPILOGUE_DRELU_BGRAD : CUBLASLT_EPILOGUE_DGELU_BGRAD);
    matmul.workspace_size = 4 << 20;
    matmul.run(&alpha, {P, layout(P.type, rows, k, P.ld, CUBLASLT_ORDER_COL)}, Back, &beta, D, D);
    const Matrix gradient = (0.25 * p * back).map([&](int i, int j, Number x) {
        const Number at = input(i, j);
        return x * (is_relu ? Number(at.real() >= 0) : (gelu(at + 1e-5) - gelu(at - 1e-5)) / 2e-5);
    });
    const Matrix ones(2 * n, 1, [](int, int) { return 1; });
    expect_near(D.read(), gradient, tolerance, "the gradient", __LINE__);
    const Matrix sums = beside(gradient * ones, bias.part(1, 1));
    expect_near(Bias.read(), sums, tolerance, "the gradient of the bias", __LINE__);
}

TEST(relu_saves_a_mask_for_its_gradient) {
    trains<float, float>(CUBLAS_COMPUTE_32F, true);
    trains<__half, float>(CUBLAS_COMPUTE_32F, true);
}

TEST(gelu_saves_its_input_for_its_gradient) {
    trains<__half, float>(CUBLAS_COMPUTE_32F, false);
    trains<double, double>(CUBLAS_COMPUTE_64F, false);
}

TEST(the_gradient_of_the_bias_comes_with_that_of_the_weights) {
    constexpr int columns = 40, depth = 24;
    Matmul matmul;
    const Matrix p = sample<float>(m, depth), q = sample<float>(columns, depth);
    const Matrix ones(depth, 1, [](int, int) { return 1; });
    const Array<__half> P(p, 8), Q(q, 8), D(0.0 * p * q.t(), 8), OfP(p.part(0, 1)), OfQ(q.part(0, 1));
    const float alpha = 2, beta = 0;
    matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, TRANSPOSED);
    for (const auto& [epilogue, sums] : {std::pair{CUBLASLT_EPILOGUE_BGRADA, OfP}, {CUBLASLT_EPILOGUE_BGRADB, OfQ}}) {
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, sums.data);
        matmul.run(&alpha, P, Q, &beta, D, D);
        HOLDS(D, 2.0 * p * q.t());
    }
    HOLDS(OfP, p * ones);
    HOLDS(OfQ, q * ones);
}

TEST(the_bias_is_added_before_the_result_is_rounded) {
    Matmul matmul;
    // 2049 is no half, so rounding the product first would leave 0.
    const Matrix p(k, 16, [](int i, int) { return i == 0 ? 2048 : i == 1; }), ones(k, 16, [](int, int) { return 1; });
    const Array<__half> P(p, 0), Q(ones, 0), D(0.0 * ones, 0), Bias(-2048.0 * ones, 0);
    const float alpha = 1, beta = 0;
    matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, TRANSPOSED);
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, Bias.data);
    matmul.run(&alpha, P, Q, &beta, D, D);
    HOLDS(D, ones);
}

TEST(a_leading_dimension_of_zero_repeats_c) {
    Matmul matmul;
    FACTORS(float);
    const Matrix p = sample<float>(m, k), q = sample<float>(k, n), r = sample<float>(m);
    const Array<float> P(p, 4), Q(q, 4), R(r, 0), D(0.0 * (p * q), 4);
    const auto column = GET(cublasLtMatrixLayout_t, cublasLtMatrixLayoutCreate, R.type, m, n, 0);
    matmul.run(&alpha, P, Q, &beta, {R.data, column}, D);
    HOLDS(D, (a * p * q).map([&](int i, int, Number x) { return x + b * r(i); }));
}

TEST(bytes) {
    Matmul matmul(CUBLAS_COMPUTE_32I, CUDA_R_32I);
    const Matrix p = 4.0 * sample<float>(k, m), q = 4.0 * sample<float>(k, n);
    const Array<int8_t> P(p, 0), Q(q, 0);
    const Array<int> D(0.0 * sample<float>(m, n), 0);
    const int alpha = 1, beta = 0;
    matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, TRANSPOSED);
    matmul.run(&alpha, P, Q, &beta, D, D);
    HOLDS(D, p.t() * q);
}

TEST(bytes_are_scaled_rounded_and_clamped_into_bytes) {
    constexpr int rows = 80;
    Matmul matmul(CUBLAS_COMPUTE_32I, CUDA_R_32F);
    const Matrix p = 4.0 * sample<float>(k, rows), q = 4.0 * sample<float>(k, n), r = 4.0 * sample<float>(rows, n);
    const Matrix scales = sample<float>(rows), bias = sample<float>(rows);
    const Array<int8_t> P(p, 0), Q(q, 0), R(r, 16), D(r, 16);
    const Array<float> Scales(scales), Bias(bias);
    const auto byte = [](Number x) { return std::clamp(std::nearbyint(x.real()), -128.0, 127.0); };
    const float alpha = 0.5, beta = 2;
    matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, TRANSPOSED);
    matmul.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
    matmul.run(Scales, P, Q, &beta, R, D);
    HOLDS(D, (p.t() * q).map([&](int i, int j, Number x) { return byte(scales(i) * x + 2.0 * r(i, j)); }));
    matmul.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_HOST);
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_BIAS);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, Bias.data);
    matmul.run(&alpha, P, Q, &beta, R, D);
    HOLDS(D, (0.5 * p.t() * q + 2.0 * r).map([&](int i, int, Number x) { return std::max(byte(x + bias(i)), 0.0); }));
}

TEST(matrices_may_be_in_row_order) {
    Matmul matmul;
    FACTORS(float);
    const Matrix p = sample<float>(m, k), q = sample<float>(k, n), r = sample<float>(m, n);
    const Array<float> P(p.t(), 4), Q(q.t(), 2), Qt(q, 4), R(r.t(), 2), R2(r.t(), 2);
    matmul.run(&alpha, {P, by_rows(P)}, {Q, by_rows(Q)}, &beta, {R, by_rows(R)}, {R, by_rows(R)});
    HOLDS(R, (a * p * q + b * r).t());
    matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, TRANSPOSED);
    matmul.run(&alpha, {P, by_rows(P)}, {Qt, by_rows(Qt)}, &beta, {R2, by_rows(R2)}, {R2, by_rows(R2)});
    HOLDS(R2, (a * p * q + b * r).t());
    const float zero = 0;
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU);
    matmul.run(&alpha, {P, by_rows(P)}, {Qt, by_rows(Qt)}, &zero, {R2, by_rows(R2)}, {R2, by_rows(R2)});
    HOLDS(R2, (a * p * q).t().map([](int, int, Number x) { return std::max(x.real(), 0.0); }));
}

TEST(a_batch_with_scalars_on_the_device_is_captured) {
    Matmul matmul;
    const Matrix p = sample<float>(m, 2 * k), q = sample<float>(k, 2 * n), r = sample<float>(m, 2 * n);
    const Matrix bias = sample<float>(m, 2);
    const Array<float> P(p, 4), Q(q, 4), R(r, 4), D(r, 4), Bias(bias, 4), Alpha(single(0.0)), Beta(single(3.0));
    matmul.stream = new_stream();
    matmul.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, Bias.data);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, Bias.stride(2));
    const CUgraphExec graph = capture(matmul.stream, [&] { matmul.run(Alpha, {P, 2}, {Q, 2}, Beta, {R, 2}, {D, 2}); });
    OK(cuMemsetD32(CUdeviceptr(Alpha.data), 0x40000000, 1));
    OK(cuCtxSynchronize());
    replay(graph);
    const Matrix sum = 2.0 * beside(p.part(0, k) * q.part(0, n), p.part(k, k) * q.part(n, n)) + 3.0 * r;
    HOLDS(D, sum.map([&](int i, int j, Number x) { return x + bias(i, j / n); }));
}

TEST(descriptors_may_be_on_the_stack_and_the_handle_one_of_cublas) {
    Blas blas;
    FACTORS(float);
    const Matrix p = sample<float>(n, n);
    const Array<float> P(p), R(p);
    cublasLtMatmulDescOpaque_t description;
    cublasLtMatrixLayoutOpaque_t square;
    OK(cublasLtMatmulDescInit(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatrixLayoutInit(&square, CUDA_R_32F, n, n, P.ld));
    OK(cublasLtMatmul(cublasLtHandle_t(blas.handle), &description, &alpha, P, &square, P, &square, &beta, R, &square, R,
                      &square, nullptr, nullptr, 0, nullptr));
    HOLDS(R, a * p * p + b * p);
}
