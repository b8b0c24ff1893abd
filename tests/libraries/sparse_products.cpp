// cuSPARSE: sparse vectors, and products with dense vectors and matrices.

#include "sparse.h"

// The types of the sparse matrix, the dense factor, the result and the computation.
struct Types {
    cudaDataType a, b, c, compute;
};
static Types all(cudaDataType type) { return {type, type, type, type}; }

static const Types MIXED[] = {
    {I8, I8, I32, I32},     {I8, I8, F32, F32},   {F16, F16, F32, F32},
    {BF16, BF16, F32, F32}, {F16, F16, F16, F32}, {BF16, BF16, BF16, F32},
    {CUDA_C_16F, CUDA_C_16F, CUDA_C_16F, C32},    {CUDA_C_16BF, CUDA_C_16BF, CUDA_C_16BF, C32},
};

static const Number NOT_A_NUMBER = std::nan("");

struct SparseVector : Arrays {
    cusparseSpVecDescr_t descriptor =
        GET(cusparseSpVecDescr_t, cusparseCreateSpVec, columns, nnz, indices, values, layout.index, base, values.type);

    SparseVector(cudaDataType type, const Matrix& x, Layout layout) : Arrays(type, x.t(), layout) {}
    ~SparseVector() { OK(cusparseDestroySpVec(descriptor)); }
    operator cusparseSpVecDescr_t() const { return descriptor; }
};

TEST(sparse_vectors) {
    Sparse sparse;
    for (Types types : {all(F32), all(F64), all(C32), all(C64), MIXED[4], MIXED[5], MIXED[6]}) {
        const Round round{{types.a}};
        const Layout layout{CSR, types.a % 2, types.a < C32 ? NARROW : WIDE};
        const Matrix x = scattered(types.a, 1, 23).t(), y = random(types.a, 23);
        const auto where_x = [&](const Matrix& m, const Matrix& rest) {
            return m.map([&](int i, int, Number value) { return x(i) != 0.0 ? value : rest(i); });
        };
        const auto packed = [&](const Matrix& m) { return Arrays(types.a, m.t(), x.t(), {}).values.read(); };
        SPARSE_FACTORS(types.compute);
        const SparseVector X(types.a, x, layout), Gathered(types.a, x, layout);
        const Vector Y(types.a, y), Scattered(types.a, y), Sum(types.a, y);

        OK(cusparseGather(sparse, Y, Gathered));
        HOLDS(Gathered.values, packed(y));
        OK(cusparseScatter(sparse, X, Scattered));
        HOLDS(Scattered, where_x(x, y));
        OK(cusparseAxpby(sparse, alpha, X, beta, Sum));
        HOLDS(Sum, alpha * x + beta * y);

        const auto op = is_complex(types.a) ? ADJOINT : PLAIN;
        const Factor dot(types.compute, 77);
        void* buffer = BUFFER(cusparseSpVV_bufferSize, sparse, op, X, Y, dot, types.compute);
        OK(cusparseSpVV(sparse, op, X, Y, dot, types.compute, buffer));
        CHECK(dot.bytes == bytes_of(types.compute, (x.h() * y).values));

        const Factor c(types.compute, 0.5), s(types.compute, -0.75);
        OK(cusparseRot(sparse, c, s, X, Y));
        HOLDS(X.values, packed(c * x + s * y));
        HOLDS(Y, where_x(c * y + -s.value * x, y));
    }
}

static void by_vector(const Sparse& sparse, Types types, Layout layout, cusparseOperation_t op,
                      cusparseSpMVAlg_t algorithm = CUSPARSE_SPMV_ALG_DEFAULT) {
    const Round round{{types.a, types.c, layout.format, layout.base, layout.index, op, algorithm}};
    const Matrix a = scattered(types.a, 12, 18), x = random(types.b, applied(op, a).columns);
    const Matrix y = random(types.c, applied(op, a).rows);
    SPARSE_FACTORS(types.compute);
    const Vector Y(types.c, y);
    multiply(sparse, op, alpha, Stored(types.a, a, layout), Vector(types.b, x), beta, Y, types.compute, algorithm);
    HOLDS(Y, alpha * (applied(op, a) * x) + beta * y);
}

TEST(a_matrix_by_a_vector) {
    Sparse sparse;
    for (auto format : {CSR, CSC, COO}) {
        for (auto op : {PLAIN, TRANSPOSE, ADJOINT}) by_vector(sparse, all(C32), {format}, op);
        by_vector(sparse, all(F32), {format, 1, NARROW, 1, 1, BY_ROW, true}, PLAIN);
        by_vector(sparse, all(F64), {format, 0, WIDE}, TRANSPOSE);
        by_vector(sparse, all(C64), {format, 1, WIDE}, PLAIN);
    }
    by_vector(sparse, all(F32), {CSR}, PLAIN, CUSPARSE_SPMV_CSR_ALG2);
    by_vector(sparse, all(F32), {COO}, PLAIN, CUSPARSE_SPMV_COO_ALG2);
    for (cudaDataType type : FULL_TYPES) by_vector(sparse, all(type), {SLICED_ELL, type % 2, NARROW, 5}, PLAIN);
    for (auto op : {TRANSPOSE, ADJOINT}) by_vector(sparse, all(C32), {SLICED_ELL, 0, NARROW, 5}, op);
    for (auto order : {BY_ROW, BY_COLUMN}) by_vector(sparse, all(F32), {BSR, 0, NARROW, 3, 3, order}, PLAIN);
}

TEST(a_matrix_by_a_vector_in_mixed_types) {
    Sparse sparse;
    for (auto format : {CSR, COO}) {
        for (Types types : MIXED) by_vector(sparse, types, {format}, PLAIN);
        for (Types types : {Types{F32, C32, C32, C32}, Types{F64, C64, C64, C64}, MIXED[2], MIXED[4]})
            by_vector(sparse, types, {format}, TRANSPOSE);
    }
}

TEST(a_preprocessed_matrix_may_change_its_values_and_its_arrays) {
    Sparse sparse;
    const Matrix a = scattered(F32, 40, 30), other = scattered(F32, 40, 30).map([&](int i, int j, Number) {
        return a(39 - i, j);
    });
    const Matrix x = random(F32, 30);
    const Stored A(F32, a);
    const Arrays Other(F32, other);
    const Vector X(F32, x), Y(F32, random(F32, 40));
    const Factor one(F32, 1), zero(F32, 0);
    const auto algorithm = CUSPARSE_SPMV_ALG_DEFAULT;
    void* buffer = BUFFER(cusparseSpMV_bufferSize, sparse, PLAIN, one, A, X, zero, Y, F32, algorithm);
    OK(cusparseSpMV_preprocess(sparse, PLAIN, one, A, X, zero, Y, F32, algorithm, buffer));
    OK(cusparseSpMV(sparse, PLAIN, one, A, X, zero, Y, F32, algorithm, buffer));
    HOLDS(Y, a * x);
    OK(cusparseSpMatSetValues(A, Arrays(F32, 2.0 * a).values));
    OK(cusparseSpMV(sparse, PLAIN, one, A, X, zero, Y, F32, algorithm, buffer));
    HOLDS(Y, 2.0 * a * x);
    OK(cusparseCsrSetPointers(A, PATTERN(Other), Other.values));
    multiply(sparse, PLAIN, one, A, X, zero, Y, F32);
    HOLDS(Y, other * x);
}

static void multiply(const Sparse& sparse, cusparseOperation_t op_a, cusparseOperation_t op_b, const void* alpha,
                     const Stored& a, const Dense& b, const void* beta, const Dense& c, cudaDataType compute) {
    const auto algorithm = CUSPARSE_SPMM_ALG_DEFAULT;
    void* buffer = BUFFER(cusparseSpMM_bufferSize, sparse, op_a, op_b, alpha, a, b, beta, c, compute, algorithm);
    OK(cusparseSpMM_preprocess(sparse, op_a, op_b, alpha, a, b, beta, c, compute, algorithm, buffer));
    OK(cusparseSpMM(sparse, op_a, op_b, alpha, a, b, beta, c, compute, algorithm, buffer));
}

static void by_matrix(const Sparse& sparse, Types types, Layout layout, cusparseOperation_t op_a,
                      cusparseOperation_t op_b, cusparseOrder_t order_b, cusparseOrder_t order_c) {
    const Round round{{types.a, types.c, layout.format, layout.base, layout.index, op_a, op_b, order_b, order_c}};
    // NVIDIA's Blocked ELL wants rows that are aligned, and none that has only padding.
    const bool is_ell = layout.format == BLOCKED_ELL;
    const int padding = is_ell ? 8 : 3, n = is_ell ? 8 : 5;
    const Matrix a = is_ell ? scattered(types.a, 16, 24).map([](int i, int j, Number x) {
        return i / 8 == j / 8 ? 0 : x;
    }) : scattered(types.a, 12, 18);
    const Matrix b = random(types.b, applied(op_a, a).columns, n), c = random(types.c, applied(op_a, a).rows, n);
    SPARSE_FACTORS(types.compute);
    const Dense B(types.b, applied(op_b, b), order_b, 1, padding), C(types.c, c, order_c, 1, padding);
    multiply(sparse, op_a, op_b, alpha, Stored(types.a, a, layout), B, beta, C, types.compute);
    HOLDS(C, alpha * (applied(op_a, a) * b) + beta * c);
}

TEST(a_matrix_by_a_matrix) {
    Sparse sparse;
    for (auto format : {CSR, COO}) by_matrix(sparse, all(F32), {format}, PLAIN, PLAIN, BY_COLUMN, BY_COLUMN);
    by_matrix(sparse, MIXED[4], {CSR, 1, WIDE}, PLAIN, PLAIN, BY_ROW, BY_ROW);
}

TEST(a_matrix_by_a_matrix_in_every_operation_and_order) {
    Sparse sparse;
    for (auto format : {CSR, CSC, COO})
        for (auto op_a : {PLAIN, TRANSPOSE, ADJOINT})
            for (auto op_b : {PLAIN, TRANSPOSE, ADJOINT})
                for (auto order_b : {BY_COLUMN, BY_ROW})
                    for (auto order_c : {BY_COLUMN, BY_ROW})
                        by_matrix(sparse, all(C32), {format, op_b == PLAIN}, op_a, op_b, order_b, order_c);
}

TEST(a_matrix_by_a_matrix_in_every_type) {
    Sparse sparse;
    for (auto format : {CSR, COO}) {
        for (cudaDataType type : FULL_TYPES)
            by_matrix(sparse, all(type), {format, 0, WIDE, 1, 1, BY_ROW, true}, PLAIN, TRANSPOSE, BY_ROW, BY_ROW);
        for (Types types : MIXED) by_matrix(sparse, types, {format}, PLAIN, PLAIN, BY_COLUMN, BY_COLUMN);
        by_matrix(sparse, MIXED[4], {format}, TRANSPOSE, PLAIN, BY_ROW, BY_ROW);
    }
}

TEST(blocks_by_a_matrix) {
    Sparse sparse;
    for (Types types : {all(F32), all(F64), all(C32), all(C64), MIXED[4]})
        by_matrix(sparse, types, {BSR, types.a % 2, NARROW, 3, 3}, PLAIN, PLAIN, BY_COLUMN, BY_COLUMN);
    by_matrix(sparse, all(F32), {BSR, 0, NARROW, 2, 2}, PLAIN, TRANSPOSE, BY_COLUMN, BY_COLUMN);
    for (Types types : {all(F16), MIXED[2], MIXED[5], all(F32), all(F64)})
        by_matrix(sparse, types, {BLOCKED_ELL, 0, NARROW, 8, 8}, PLAIN, PLAIN, BY_COLUMN, BY_COLUMN);
    by_matrix(sparse, MIXED[4], {BLOCKED_ELL, 0, NARROW, 8, 8}, PLAIN, TRANSPOSE, BY_ROW, BY_ROW);
}

// What a function of the members' numbers gives, side by side.
static Matrix members(int count, const std::function<Matrix(int)>& member) {
    return count == 1 ? member(0) : beside(members(count - 1, member), member(count - 1));
}

TEST(batches_of_products) {
    Sparse sparse;
    for (auto format : {CSR, COO})
        for (auto [count_a, count_b] : {std::pair{3, 3}, {1, 3}, {3, 1}})
            for (auto op : {PLAIN, TRANSPOSE})
                for (Types types : {all(F32), MIXED[4]}) {
                    const Round round{{format, count_a, count_b, op, types.a}};
                    const Matrix a = members(count_a, [&](int i) { return scattered(F32, 8, 8, i); });
                    const Matrix b = random(F32, 8, 4 * count_b), c = random(F32, 8, 4 * 3);
                    const auto order = op == PLAIN ? BY_ROW : BY_COLUMN;
                    SPARSE_FACTORS(F32);
                    const Dense B(types.b, b, order, count_b), C(types.c, c, order, 3);
                    const Stored A(types.a, a, Layout{format}, count_a);
                    if (count_a == 1)
                        OK(format == CSR ? cusparseCsrSetStridedBatch(A, 3, 0, 0)
                                         : cusparseCooSetStridedBatch(A, 3, 0));
                    if (count_b == 1) OK(cusparseDnMatSetStridedBatch(B, 3, 0));
                    multiply(sparse, op, PLAIN, alpha, A, B, beta, C, F32);
                    const auto product = [&, count_a = count_a, count_b = count_b](int i) {
                        return applied(op, a.part(i % count_a * 8, 8)) * b.part(i % count_b * 4, 4);
                    };
                    HOLDS(C, alpha * members(3, product) + beta * c);
                }
}

TEST(a_result_is_not_read_if_beta_is_zero) {
    Sparse sparse;
    const Matrix a = scattered(F32, 9, 9), b = random(F32, 9, 2);
    const Factor one(F32, 1), zero(F32, 0);
    const Values One(F32, {Number(1)}), Zero(F32, {Number(0)});
    for (bool is_on_device : {false, true})
        for (auto format : {CSR, COO})
            for (auto op : {PLAIN, TRANSPOSE})
                for (cudaDataType type : {F32, F16}) {
                    const Round round{{is_on_device, format, op, type}};
                    OK(cusparseSetPointerMode(sparse, cusparsePointerMode_t(is_on_device)));
                    const void *alpha = is_on_device ? One.data : one, *beta = is_on_device ? Zero.data : zero;
                    const Stored A(type, a, Layout{format});
                    const Vector Y(type, filled(9, 1, NOT_A_NUMBER));
                    multiply(sparse, op, alpha, A, Vector(type, b.part(0, 1)), beta, Y, F32);
                    HOLDS(Y, applied(op, a) * b.part(0, 1));
                    const Dense C(type, filled(9, 2, NOT_A_NUMBER));
                    multiply(sparse, op, PLAIN, alpha, A, Dense(type, b), beta, C, F32);
                    HOLDS(C, applied(op, a) * b);
                    if (format != CSR || op != PLAIN) continue;
                    const Stored S(type, filled(2, 2, NOT_A_NUMBER));
                    const Dense B(type, b);
                    const auto algorithm = CUSPARSE_SDDMM_ALG_DEFAULT;
                    void* buffer =
                        BUFFER(cusparseSDDMM_bufferSize, sparse, TRANSPOSE, op, alpha, B, B, beta, S, F32, algorithm);
                    OK(cusparseSDDMM(sparse, TRANSPOSE, op, alpha, B, B, beta, S, F32, algorithm, buffer));
                    HOLDS(S.values, b.t() * b);
                }
}

TEST(a_matrix_without_elements_only_scales) {
    Sparse sparse;
    SPARSE_FACTORS(F32);
    const Matrix c = random(F32, 6, 2);
    for (auto format : {CSR, COO}) {
        const Stored A(F32, filled(6, 4, 0), Layout{format});
        const Vector Y(F32, c.part(0, 1));
        multiply(sparse, PLAIN, alpha, A, Vector(F32, random(F32, 4)), beta, Y, F32);
        HOLDS(Y, beta * c.part(0, 1));
        const Dense C(F32, c);
        multiply(sparse, PLAIN, PLAIN, alpha, A, Dense(F32, random(F32, 4, 2)), beta, C, F32);
        HOLDS(C, beta * c);
    }
}

static void sampled(const Sparse& sparse, Types types, Layout layout, cusparseOperation_t op_a,
                    cusparseOperation_t op_b, cusparseOrder_t order, int batch = 1) {
    const Round round{{types.a, types.c, layout.format, layout.index, op_a, op_b, order, batch}};
    const int m = 12, n = 16, k = 8;
    const Matrix a = random(types.a, m, k * batch), b = random(types.b, k, n * batch);
    const Matrix c = members(batch, [&](int i) { return scattered(types.c, m, n, 4 * i); });
    const auto stored = [&](cusparseOperation_t op, const Matrix& all) {
        return members(batch,
                       [&](int i) { return applied(op, all.part(i * all.columns / batch, all.columns / batch)); });
    };
    SPARSE_FACTORS(types.compute);
    const Dense A(types.a, stored(op_a, a), order, batch), B(types.b, stored(op_b, b), order, batch);
    const Stored C(types.c, c, layout, batch);
    const auto algorithm = CUSPARSE_SDDMM_ALG_DEFAULT;
    void* buffer = BUFFER(cusparseSDDMM_bufferSize, sparse, op_a, op_b, alpha, A, B, beta, C, types.compute, algorithm);
    OK(cusparseSDDMM_preprocess(sparse, op_a, op_b, alpha, A, B, beta, C, types.compute, algorithm, buffer));
    OK(cusparseSDDMM(sparse, op_a, op_b, alpha, A, B, beta, C, types.compute, algorithm, buffer));
    const Matrix product = members(batch, [&](int i) { return a.part(i * k, k) * b.part(i * n, n); });
    HOLDS(C.values, Arrays(types.c, alpha * product + beta * c, c, layout, batch).values.read());
}

TEST(sampled_products) {
    Sparse sparse;
    for (auto op_a : {PLAIN, TRANSPOSE})
        for (auto op_b : {PLAIN, TRANSPOSE})
            for (auto order : {BY_COLUMN, BY_ROW}) sampled(sparse, all(F32), {CSR, op_a == PLAIN}, op_a, op_b, order);
    for (Types types : {all(F64), all(C32), all(C64), MIXED[2], MIXED[4]})
        sampled(sparse, types, {CSR, 0, WIDE}, PLAIN, PLAIN, BY_ROW);
    sampled(sparse, all(F32), {CSR}, PLAIN, PLAIN, BY_ROW, 3);
    for (auto order : {BY_ROW, BY_COLUMN})
        sampled(sparse, all(F32), {BSR, 0, NARROW, 4, 4, order}, PLAIN, PLAIN, order);
}

IN_FOUR_PRECISIONS(a_dense_matrix_by_a_sparse_vector) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    SPARSE_FACTORS(type);
    for (auto op : {PLAIN, TRANSPOSE}) {
        const Matrix a = random(type, 7, 11), x = scattered(type, 1, applied(op, a).columns);
        const Matrix y = random(type, applied(op, a).rows);
        const Dense A(type, a);
        const Arrays X(type, x, {CSR, 1});
        const Values Y(type, y);
        void* buffer = BUFFER_OF(int, SPARSE(gemvi_bufferSize), sparse, op, 7, 11, X.nnz);
        OK(SPARSE(gemvi)(sparse, op, 7, 11, alpha, A.values, A.ld, X.nnz, X.values, X.indices, beta, Y, X.base,
                         buffer));
        HOLDS(Y, alpha * (applied(op, a) * x.t()) + beta * y);
    }
}

IN_FOUR_PRECISIONS(the_older_products_of_blocks) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    SPARSE_FACTORS(type);
    const Matrix a = scattered(type, 12, 9), b = random(type, 9, 4), c = random(type, 12, 4);
    const Arrays A(type, a, {BSR, is_complex(type), NARROW, 3, 3, sizeof(T) == 8 ? BY_ROW : BY_COLUMN});
    const Values X(type, b.part(0, 1)), Y(type, c.part(0, 1)), Masked(type, c.part(0, 1));
    const Matrix expected = alpha * (a * b) + beta * c;
    OK(SPARSE(bsrmv)(sparse, A.direction, PLAIN, 4, 3, A.nnz, alpha, A.properties, ARRAYS(A), 3, X, beta, Y));
    HOLDS(Y, expected.part(0, 1));

    const Values Mask(I32, {Number(1 + A.base), Number(3 + A.base)});
    OK(SPARSE(bsrxmv)(sparse, A.direction, PLAIN, 2, 4, 3, A.nnz, alpha, A.properties, A.values, Mask, A.offsets,
                      static_cast<int*>(A.offsets) + 1, A.indices, 3, X, beta, Masked));
    HOLDS(Masked, c.part(0, 1).map([&](int i, int, Number x) { return i / 3 % 2 ? expected(i) : x; }));

    for (auto op : {PLAIN, TRANSPOSE}) {
        const Dense B(type, applied(op, b)), C(type, c);
        OK(SPARSE(bsrmm)(sparse, A.direction, PLAIN, op, 4, 4, 3, A.nnz, alpha, A.properties, ARRAYS(A), 3, B.values,
                         B.ld, beta, C.values, C.ld));
        HOLDS(C, expected);
    }
}
