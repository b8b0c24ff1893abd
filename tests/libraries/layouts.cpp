// cuBLASLt: transforms, and the tiled layouts of int8 products.

#include "lt.h"

IN_FOUR_PRECISIONS(a_sum_of_matrices_in_both_orders) {
    Transform transform(Element<T>::type);
    FACTORS(T);
    const Matrix p = sample<T>(7, 70), q = sample<T>(70, 7);
    const Array<T> P(p), Q(q), R(NAN * p);
    transform.set(CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, Element<T>::is_complex ? CONJUGATED : TRANSPOSED);
    OK(transform.run(&alpha, P, &beta, Q, {R, by_rows(R)}));
    HOLDS(R, (a * p.h() + b * q).t());
}

TEST(floats_become_bfloats) {
    const Matrix p = sample<float>(9, 5);
    const Array<__nv_bfloat16> R(0.0 * p);
    Transform().copy(Array<float>(p), R);
    HOLDS(R, p);
}

TEST(scalars_may_be_on_the_device) {
    Transform transform;
    const Matrix p = sample<float>(4, 2), q = sample<float>(4, 2);
    const Array<float> P(p, 0), Q(q, 0), R(0.0 * p, 0), Alpha(single(2.0)), Beta(single(3.0));
    transform.set(CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
    OK(transform.run(Alpha, P, Beta, Q, R));
    HOLDS(R, 2.0 * p + 3.0 * q);
}

TEST(matrices_of_other_shapes_are_refused) {
    Transform transform;
    FACTORS(float);
    const Array<float> P(sample<float>(4, 2)), R(sample<float>(8, 1));
    FAILS(CUBLAS_STATUS_INVALID_VALUE, transform.run(&alpha, P, &beta, R, R));
}

// Where an element lies in each order. The tiles are 32 columns wide.
static int index_in(cublasLtOrder_t order, int ld, int i, int j) {
    const int tiles = j / 32 * ld, column = j % 32;
    if (order == CUBLASLT_ORDER_COL32) return tiles + i * 32 + column;
    if (order == CUBLASLT_ORDER_COL4_4R2_8C)
        return tiles + i / 8 * 256 + i % 2 * 128 + column / 4 * 16 + i % 8 / 2 * 4 + column % 4;
    return tiles + i / 32 * 1024 + ((i % 8 / 2 * 4 + i % 32 / 8) * 2 + i % 2) * 32 + column;
}

template <class T>
struct Tiled : Operand {
    cublasLtOrder_t order;
    int rows, columns, ld;

    static int leading(int rows) { return (rows + 31) / 32 * 1024; }

    // By a transform, as programs make them.
    Tiled(const Matrix& matrix, cublasLtOrder_t order)
        : Operand((void*)GET(CUdeviceptr, cuMemAlloc, leading(matrix.rows) * (matrix.columns / 32 + 1) * sizeof(T)),
                  ::layout(Element<T>::type, matrix.rows, matrix.columns, leading(matrix.rows), order)),
          order(order), rows(matrix.rows), columns(matrix.columns), ld(leading(rows)) {
        Transform().copy(Array<T>(matrix), *this);
    }

    Matrix read() const {
        const std::vector<T> values = to_host<T>(CUdeviceptr(data), ld * (columns / 32 + 1));
        return {rows, columns, [&](int i, int j) { return values[index_in(order, ld, i, j)]; }};
    }
};

constexpr cublasLtOrder_t COL32 = CUBLASLT_ORDER_COL32;
constexpr auto FOR_WEIGHTS = {CUBLASLT_ORDER_COL4_4R2_8C, CUBLASLT_ORDER_COL32_2R_4R4};

TEST(bytes_go_into_tiles_and_back) {
    const Matrix p(37, 70, [](int i, int j) { return (i * 70 + j) % 251 - 125; });
    for (const cublasLtOrder_t order : {COL32, CUBLASLT_ORDER_COL4_4R2_8C, CUBLASLT_ORDER_COL32_2R_4R4}) {
        const Tiled<int8_t> tiled(p, order);
        NEAR(int, tiled.read(), p);
        if (order != COL32) continue;
        const Array<int8_t> Back(0.0 * p.t());
        Transform().copy(tiled, {Back, by_rows(Back)});
        HOLDS(Back, p.t());
    }
}

// As bitsandbytes and FasterTransformer multiply. NVIDIA's has the kernels only for capability 8.x.
TEST(tiled_bytes_are_multiplied_where_the_device_can) {
    constexpr int m = 37, n = 40, k = 64;
    const bool can = GET(int, cuDeviceGetAttribute, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0) == 8;
    const Matrix p = 4.0 * sample<float>(m, k), q = 4.0 * sample<float>(n, k), product = p * q.t();
    const Matrix scales = 0.25 * sample<float>(m);
    const Array<float> Scales(scales);
    const auto run = [&](Matmul& matmul, const void* alpha, Operand a, Operand b, const void* beta, Operand d) {
        matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, TRANSPOSED);
        FAILS(can ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED,
              cublasLtMatmul(matmul.handle, matmul.description, alpha, a.data, a.layout, b.data, b.layout, beta, d.data,
                             d.layout, d.data, d.layout, nullptr, nullptr, 0, nullptr));
    };
    for (const cublasLtOrder_t order : FOR_WEIGHTS) {
        const Tiled<int8_t> P(p, COL32), Q(q, order), Bytes(0.0 * product, COL32);
        const Tiled<int> Sums(product, COL32);
        Matmul exact(CUBLAS_COMPUTE_32I, CUDA_R_32I), scaled(CUBLAS_COMPUTE_32I, CUDA_R_32F);
        const int one = 1;
        run(exact, &one, P, Q, &one, Sums);
        NEAR(int, Sums.read(), (1.0 + can) * product);
        scaled.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO);
        run(scaled, Scales, P, Q, nullptr, Bytes);
        NEAR(int, Bytes.read(), product.map([&](int i, int, Number x) {
            return can * std::clamp(std::nearbyint((scales(i) * x).real()), -128.0, 127.0);
        }));
    }
}
