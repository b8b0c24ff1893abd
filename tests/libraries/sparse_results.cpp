// cuSPARSE: products and sums whose results are sparse.

#include "sparse.h"

// An empty matrix of the same size and types, as programs give it to be filled.
static Arrays unfilled(const Arrays& expected) {
    Arrays empty = expected.blank();
    empty.nnz = 0, empty.indices.data = empty.values.data = nullptr;
    return empty;
}

static int64_t nnz_of(cusparseSpMatDescr_t matrix) {
    int64_t rows, columns, nnz;
    OK(cusparseSpMatGetSize(matrix, &rows, &columns, &nnz));
    return nnz;
}

static void* room(size_t size) { return reinterpret_cast<void*>(GET(CUdeviceptr, cuMemAlloc, size + 8)); }

static void product(cudaDataType type, const Matrix& a, const Matrix& b, Layout layout,
                    cusparseSpGEMMAlg_t algorithm = CUSPARSE_SPGEMM_DEFAULT, bool is_on_device = false) {
    const Round round{{type, layout.base, layout.index, algorithm, is_on_device}};
    Sparse sparse;
    const Factor factor(type, {2, -0.5}), zero(type, 0);
    const Values Factors(type, {factor.value}), Zero(type, {zero.value});
    const void *alpha = is_on_device ? Factors.data : factor, *beta = is_on_device ? Zero.data : zero;
    OK(cusparseSetPointerMode(sparse, cusparsePointerMode_t(is_on_device)));
    const Matrix counts = pattern_of(a) * pattern_of(b);
    const Arrays Expected(type, factor * (a * b), counts, {CSR, layout.base, layout.index}), Result = Expected.blank();
    const Stored A(type, a, layout), B(type, b, layout), C(unfilled(Expected));
    const auto plan = GET(cusparseSpGEMMDescr_t, cusparseSpGEMM_createDescr);
    const auto call = [&](auto stage, auto... rest) {
        return stage(sparse, PLAIN, PLAIN, alpha, A, B, beta, C, type, algorithm, plan, rest...);
    };
    size_t first = 0, second = 0, third = 0;
    OK(call(cusparseSpGEMM_workEstimation, &first, nullptr));
    OK(call(cusparseSpGEMM_workEstimation, &first, room(first)));
    if (algorithm == CUSPARSE_SPGEMM_DEFAULT) {
        OK(call(cusparseSpGEMM_compute, &second, nullptr));
    } else {
        const Number products = (filled(1, a.rows, 1) * counts * filled(b.columns, 1, 1))(0);
        EQUAL(GET_LAST(int64_t, cusparseSpGEMM_getNumProducts, plan), int64_t(products.real()));
        OK(call(cusparseSpGEMM_estimateMemory, 0.5f, &third, nullptr, nullptr));
        OK(call(cusparseSpGEMM_estimateMemory, 0.5f, &third, room(third), &second));
    }
    OK(call(cusparseSpGEMM_compute, &second, room(second)));
    EQUAL(nnz_of(C), Expected.nnz);
    OK(cusparseCsrSetPointers(C, PATTERN(Result), Result.values));
    OK(call(cusparseSpGEMM_copy));
    OK(cusparseSpGEMM_destroyDescr(plan));
    SAME_ARRAYS(Result, Expected);
}

TEST(a_sparse_product) { product(F32, scattered(F32, 9, 7), scattered(F32, 7, 11), {CSR}); }

TEST(sparse_products_in_every_type) {
    for (cudaDataType type : {F64, C32, C64, F16, BF16})
        product(type, scattered(type, 9, 7), scattered(type, 7, 11), {CSR, type == F64});
    const Matrix a = scattered(F32, 9, 7), b = scattered(F32, 7, 11);
    product(F32, a, b, {CSR, 0, WIDE});
    product(F32, a, b, {CSR}, CUSPARSE_SPGEMM_ALG2);
    product(F32, a, b, {CSR}, CUSPARSE_SPGEMM_ALG3);
    product(F32, a, b, {CSR}, CUSPARSE_SPGEMM_DEFAULT, true);
}

TEST(a_sparse_product_may_have_no_elements) {
    const Matrix a = filled(3, 4, 1).map([](int, int j, Number x) { return j == 0 ? x : 0; });
    product(F32, a, filled(4, 5, 1).map([](int i, int, Number x) { return i == 1 ? x : 0; }), {CSR});
    product(F32, a, filled(4, 5, 0), {CSR});
}

// rocSPARSE has another method for rows this long, which needs sorted columns.
TEST(the_factors_of_a_sparse_product_need_no_sorting) {
    product(F32, filled(1, 2, 0.5), scattered(F32, 2, 22000), {CSR, 0, NARROW, 1, 1, BY_ROW, true});
}

TEST(a_product_reuses_its_pattern) {
    Sparse sparse;
    const Matrix a = scattered(F64, 9, 7), b = scattered(F64, 7, 11), counts = pattern_of(a) * pattern_of(b);
    const Arrays Expected(F64, a * b, counts, {}), Result = Expected.blank();
    const Stored A(F64, a), B(F64, b), C(unfilled(Expected));
    const auto plan = GET(cusparseSpGEMMDescr_t, cusparseSpGEMM_createDescr);
    const auto algorithm = CUSPARSE_SPGEMM_DEFAULT;
    const auto call = [&](auto stage, auto... rest) {
        return stage(sparse, PLAIN, PLAIN, A, B, C, algorithm, plan, rest...);
    };
    size_t sizes[5] = {};
    OK(call(cusparseSpGEMMreuse_workEstimation, sizes, nullptr));
    OK(call(cusparseSpGEMMreuse_workEstimation, sizes, room(sizes[0])));
    OK(call(cusparseSpGEMMreuse_nnz, sizes + 1, nullptr, sizes + 2, nullptr, sizes + 3, nullptr));
    OK(call(cusparseSpGEMMreuse_nnz, sizes + 1, room(sizes[1]), sizes + 2, room(sizes[2]), sizes + 3, room(sizes[3])));
    EQUAL(nnz_of(C), Expected.nnz);
    OK(cusparseCsrSetPointers(C, PATTERN(Result), Result.values));
    OK(call(cusparseSpGEMMreuse_copy, sizes + 4, nullptr));
    OK(call(cusparseSpGEMMreuse_copy, sizes + 4, room(sizes[4])));
    SAME_PATTERN(Result, Expected);

    SPARSE_FACTORS(F64);
    const Factor one(F64, 1), zero(F64, 0);
    OK(cusparseSpGEMMreuse_compute(sparse, PLAIN, PLAIN, one, A, B, zero, C, F64, algorithm, plan));
    SAME_ARRAYS(Result, Expected);
    A.values.write(Arrays(F64, 5.0 * a).values.read().values);
    OK(cusparseSpGEMMreuse_compute(sparse, PLAIN, PLAIN, alpha, A, B, beta, C, F64, algorithm, plan));
    HOLDS(Result.values, (5.0 * alpha.value + beta.value) * Expected.values.read());
    OK(cusparseSpGEMM_destroyDescr(plan));
}

IN_FOUR_PRECISIONS(sums) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    SPARSE_FACTORS(type);
    const Matrix a = scattered(type, 9, 7);
    for (const Matrix& b : {scattered(type, 9, 7, 1), filled(9, 7, 0)}) {
        const Layout layout{CSR, is_complex(type)};
        const Arrays A(type, a, layout), B(type, b, layout);
        const Arrays Expected(type, alpha * a + beta * b, pattern_of(a) + pattern_of(b), layout), C = Expected.blank();
        void* buffer = BUFFER(SPARSE(csrgeam2_bufferSizeExt), sparse, 9, 7, alpha, A.properties, A.nnz, ARRAYS(A), beta,
                              B.properties, B.nnz, ARRAYS(B), C.properties, nullptr, C.offsets, nullptr);
        int nnz = -7;
        OK(cusparseXcsrgeam2Nnz(sparse, 9, 7, A.properties, A.nnz, PATTERN(A), B.properties, B.nnz, PATTERN(B),
                                C.properties, C.offsets, &nnz, buffer));
        EQUAL(nnz, Expected.nnz);
        OK(SPARSE(csrgeam2)(sparse, 9, 7, alpha, A.properties, A.nnz, ARRAYS(A), beta, B.properties, B.nnz, ARRAYS(B),
                            C.properties, ARRAYS(C), buffer));
        SAME_ARRAYS(C, Expected);
    }
}
