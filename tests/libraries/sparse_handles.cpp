// cuSPARSE: handles, descriptors, wrong arguments, streams and graphs.

#include <thread>

#include "../api/gate.h"
#include "sparse.h"

constexpr auto INVALID = CUSPARSE_STATUS_INVALID_VALUE;
constexpr auto ONE = CUSPARSE_INDEX_BASE_ONE;

TEST(the_version_agrees_with_its_parts) {
    const auto part = [](libraryPropertyType which) { return GET_LAST(int, cusparseGetProperty, which); };
    EQUAL(part(MAJOR_VERSION), CUSPARSE_VER_MAJOR);
    EQUAL(GET_LAST(int, cusparseGetVersion, Sparse()),
          part(MAJOR_VERSION) * 1000 + part(MINOR_VERSION) * 100 + part(PATCH_LEVEL));
    CHECK(cusparseGetErrorName(CUSPARSE_STATUS_ZERO_PIVOT) == std::string("CUSPARSE_STATUS_ZERO_PIVOT"));
    CHECK(cusparseGetErrorString(CUSPARSE_STATUS_SUCCESS) == std::string("success"));
}

TEST(logging_can_be_turned_off) {
    OK(cusparseLoggerSetLevel(0));
    OK(cusparseLoggerSetMask(0));
    OK(cusparseLoggerForceDisable());
}

TEST(a_handle_keeps_its_settings) {
    Sparse sparse;
    const CUstream stream = new_stream();
    CHECK(!GET_LAST(cudaStream_t, cusparseGetStream, sparse));
    OK(cusparseSetStream(sparse, stream));
    CHECK(GET_LAST(cudaStream_t, cusparseGetStream, sparse) == stream);
    EQUAL(GET_LAST(cusparsePointerMode_t, cusparseGetPointerMode, sparse), CUSPARSE_POINTER_MODE_HOST);
    OK(cusparseSetPointerMode(sparse, CUSPARSE_POINTER_MODE_DEVICE));
    EQUAL(GET_LAST(cusparsePointerMode_t, cusparseGetPointerMode, sparse), CUSPARSE_POINTER_MODE_DEVICE);
}

TEST(a_matrix_descriptor_keeps_its_properties) {
    const auto d = GET(cusparseMatDescr_t, cusparseCreateMatDescr);
    const auto all = [&] {
        return std::vector<int>{cusparseGetMatType(d), cusparseGetMatFillMode(d), cusparseGetMatDiagType(d),
                                cusparseGetMatIndexBase(d)};
    };
    CHECK(all() == std::vector{0, 0, 0, 0});
    OK(cusparseSetMatType(d, CUSPARSE_MATRIX_TYPE_TRIANGULAR));
    OK(cusparseSetMatFillMode(d, CUSPARSE_FILL_MODE_UPPER));
    OK(cusparseSetMatDiagType(d, CUSPARSE_DIAG_TYPE_UNIT));
    OK(cusparseSetMatIndexBase(d, ONE));
    FAILS(INVALID, cusparseSetMatIndexBase(d, cusparseIndexBase_t(2)));
    CHECK(all() == std::vector{3, 1, 1, 1});
    OK(cusparseDestroyMatDescr(d));
}

// Whether a function gives just these through its parameters after the first.
template <class Descriptor, class Given, class... Parts, class... Expected>
bool gives(cusparseStatus_t (*get)(Descriptor, Parts*...), Given descriptor, Expected... expected) {
    std::tuple<Parts...> parts;
    OK(std::apply([&](Parts&... each) { return get(descriptor, &each...); }, parts));
    return parts == std::tuple<Parts...>(expected...);
}

static void* const p = integers(64);
static void* const q = integers(64);
static void* const r = integers(64);

TEST(vectors_and_dense_matrices_give_back_what_they_were_given) {
    const auto x = GET(cusparseSpVecDescr_t, cusparseCreateSpVec, 9, 4, p, q, WIDE, ONE, F64);
    CHECK(gives(cusparseSpVecGet, x, 9, 4, p, q, WIDE, ONE, F64) && gives(cusparseSpVecGetIndexBase, x, ONE));
    OK(cusparseSpVecSetValues(x, r));
    CHECK(gives(cusparseSpVecGetValues, x, r));
    const auto cx = GET(cusparseConstSpVecDescr_t, cusparseCreateConstSpVec, 9, 4, p, q, NARROW, ONE, F16);
    CHECK(gives(cusparseConstSpVecGet, cx, 9, 4, p, q, NARROW, ONE, F16) && gives(cusparseConstSpVecGetValues, cx, q));

    const auto y = GET(cusparseDnVecDescr_t, cusparseCreateDnVec, 9, p, C32);
    CHECK(gives(cusparseDnVecGet, y, 9, p, C32));
    OK(cusparseDnVecSetValues(y, r));
    CHECK(gives(cusparseDnVecGetValues, y, r));
    const auto cy = GET(cusparseConstDnVecDescr_t, cusparseCreateConstDnVec, 9, p, I8);
    CHECK(gives(cusparseConstDnVecGet, cy, 9, p, I8) && gives(cusparseConstDnVecGetValues, cy, p));

    const auto d = GET(cusparseDnMatDescr_t, cusparseCreateDnMat, 3, 4, 5, p, F32, BY_ROW);
    CHECK(gives(cusparseDnMatGet, d, 3, 4, 5, p, F32, BY_ROW) && gives(cusparseDnMatGetStridedBatch, d, 1, 0));
    OK(cusparseDnMatSetValues(d, r));
    OK(cusparseDnMatSetStridedBatch(d, 2, 30));
    CHECK(gives(cusparseDnMatGetValues, d, r) && gives(cusparseDnMatGetStridedBatch, d, 2, 30));
    const auto cd = GET(cusparseConstDnMatDescr_t, cusparseCreateConstDnMat, 3, 4, 3, p, F32, BY_COLUMN);
    CHECK(gives(cusparseConstDnMatGet, cd, 3, 4, 3, p, F32, BY_COLUMN) && gives(cusparseConstDnMatGetValues, cd, p));
}

TEST(sparse_matrices_give_back_what_they_were_given) {
    using Mutable = cusparseSpMatDescr_t;
    using Constant = cusparseConstSpMatDescr_t;
    const auto csr = GET(Mutable, cusparseCreateCsr, 3, 4, 5, p, q, r, WIDE, WIDE, ONE, F32);
    CHECK(gives(cusparseCsrGet, csr, 3, 4, 5, p, q, r, WIDE, WIDE, ONE, F32) && gives(cusparseSpMatGetValues, csr, r));
    CHECK(gives(cusparseSpMatGetFormat, csr, CSR) && gives(cusparseSpMatGetIndexBase, csr, ONE));
    CHECK(gives(cusparseSpMatGetStridedBatch, csr, 1));
    OK(cusparseCsrSetStridedBatch(csr, 2, 4, 5));
    CHECK(gives(cusparseSpMatGetStridedBatch, csr, 2));
    int fill = CUSPARSE_FILL_MODE_UPPER, found = -7;
    OK(cusparseSpMatSetAttribute(csr, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
    OK(cusparseSpMatGetAttribute(csr, CUSPARSE_SPMAT_FILL_MODE, &found, sizeof found));
    EQUAL(found, fill);
    OK(cusparseSpMatGetAttribute(csr, CUSPARSE_SPMAT_DIAG_TYPE, &found, sizeof found));
    EQUAL(found, CUSPARSE_DIAG_TYPE_NON_UNIT);

    const auto csc = GET(Mutable, cusparseCreateCsc, 3, 4, 5, p, q, r, NARROW, NARROW, ONE, F32);
    CHECK(gives(cusparseCscGet, csc, 3, 4, 5, p, q, r, NARROW, NARROW, ONE, F32));
    const auto coo = GET(Mutable, cusparseCreateCoo, 3, 4, 5, p, q, r, WIDE, ONE, F32);
    CHECK(gives(cusparseCooGet, coo, 3, 4, 5, p, q, r, WIDE, ONE, F32));
    const auto ell = GET(Mutable, cusparseCreateBlockedEll, 4, 6, 2, 4, p, q, NARROW, ONE, F16);
    CHECK(gives(cusparseBlockedEllGet, ell, 4, 6, 2, 4, p, q, NARROW, ONE, F16));

    Constant a = GET(Constant, cusparseCreateConstCsr, 3, 4, 5, p, q, r, NARROW, NARROW, ONE, F64);
    CHECK(gives(cusparseConstCsrGet, a, 3, 4, 5, p, q, r, NARROW, NARROW, ONE, F64));
    CHECK(gives(cusparseConstSpMatGetValues, a, r));
    a = GET(Constant, cusparseCreateConstCsc, 3, 4, 5, p, q, r, NARROW, NARROW, ONE, F64);
    CHECK(gives(cusparseConstCscGet, a, 3, 4, 5, p, q, r, NARROW, NARROW, ONE, F64));
    a = GET(Constant, cusparseCreateConstCoo, 3, 4, 5, p, q, r, NARROW, ONE, F64);
    CHECK(gives(cusparseConstCooGet, a, 3, 4, 5, p, q, r, NARROW, ONE, F64));
    a = GET(Constant, cusparseCreateConstBlockedEll, 4, 6, 2, 4, p, q, NARROW, ONE, F16);
    CHECK(gives(cusparseConstBlockedEllGet, a, 4, 6, 2, 4, p, q, NARROW, ONE, F16));
    a = GET(Constant, cusparseCreateConstBsr, 3, 4, 5, 2, 2, p, q, r, NARROW, NARROW, ONE, F32, BY_ROW);
    CHECK(gives(cusparseSpMatGetFormat, a, BSR) && gives(cusparseSpMatGetSize, a, 6, 8, 20));
    OK(cusparseBsrSetStridedBatch(const_cast<Mutable>(a), 2, 4, 5, 20));
    CHECK(gives(cusparseSpMatGetStridedBatch, a, 2));
    a = GET(Constant, cusparseCreateConstSlicedEll, 3, 4, 5, 8, 2, p, q, r, NARROW, NARROW, ONE, F32);
    CHECK(gives(cusparseSpMatGetFormat, a, SLICED_ELL) && gives(cusparseSpMatGetSize, a, 3, 4, 5));
}

TEST(wrong_arguments_are_refused) {
    Sparse sparse;
    cusparseSpMatDescr_t matrix;
    cusparseDnMatDescr_t dense;
    FAILS(INVALID, cusparseCreateCsr(&matrix, -1, 4, 0, p, q, r, NARROW, NARROW, ONE, F32));
    FAILS(INVALID, cusparseCreateCsr(nullptr, 3, 4, 5, p, q, r, NARROW, NARROW, ONE, F32));
    FAILS(INVALID, cusparseCreateCoo(&matrix, 2, 2, 5, p, q, r, NARROW, ONE, F32));
    FAILS(INVALID, cusparseCreateCsr(&matrix, 1ll << 32, 2, 2, p, q, r, NARROW, NARROW, ONE, F32));
    FAILS(INVALID, cusparseCreateCsr(&matrix, 2, 2, 2, p, q, r, NARROW, NARROW, ONE, CUDA_R_64I));
    FAILS(INVALID, cusparseSetStream(nullptr, nullptr));
    OK(cusparseDestroy(nullptr));
    OK(cusparseDestroySpMat(nullptr));
    FAILS(INVALID, cusparseCreateDnMat(&dense, 3, 4, 2, p, F32, BY_COLUMN));
    SPARSE_FACTORS(F32);
    const Stored A(F32, scattered(F32, 5, 4));
    const Vector X(F32, random(F32, 4)), Y(F32, random(F32, 5)), Wide(F64, random(F64, 4));
    const Matrix before = Y.read();
    const auto algorithm = CUSPARSE_SPMV_ALG_DEFAULT;
    FAILS(INVALID, cusparseCooSetPointers(A, p, q, r));
    FAILS(INVALID, cusparseSpMV(sparse, TRANSPOSE, alpha, A, X, beta, Y, F32, algorithm, p));
    FAILS(INVALID, cusparseSpMV(sparse, PLAIN, nullptr, A, X, beta, Y, F32, algorithm, p));
    FAILS(INVALID, cusparseSpMV(sparse, PLAIN, alpha, nullptr, X, beta, Y, F32, algorithm, p));
    FAILS(CUSPARSE_STATUS_NOT_SUPPORTED, cusparseSpMV(sparse, PLAIN, alpha, A, Wide, beta, Y, F32, algorithm, p));
    FAILS(INVALID, cusparseSgtsv2(sparse, -1, 1, X.values, X.values, X.values, Y.values, 4, p));
    OK(cusparseSetMatType(A.properties, CUSPARSE_MATRIX_TYPE_SYMMETRIC));
    FAILS(CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED,
          cusparseSbsrmv(sparse, A.direction, PLAIN, 2, 2, 1, alpha, A.properties, ARRAYS(A), 2, X.values, beta,
                         Y.values));
    HOLDS(Y, before);
}

TEST(a_graph_outlives_descriptors_and_scalars) {
    Sparse sparse;
    const Matrix a = scattered(F32, 9, 7), x = random(F32, 7);
    const Vector X(F32, x), Y(F32, filled(9, 1, 0));
    const CUstream stream = new_stream();
    OK(cusparseSetStream(sparse, stream));
    CUgraphExec graph;
    {
        const Stored A(F32, a);
        float alpha = 2, beta = 1;
        const auto algorithm = CUSPARSE_SPMV_ALG_DEFAULT;
        void* buffer = BUFFER(cusparseSpMV_bufferSize, sparse, PLAIN, &alpha, A, X, &beta, Y, F32, algorithm);
        graph =
            capture(stream, [&] { OK(cusparseSpMV(sparse, PLAIN, &alpha, A, X, &beta, Y, F32, algorithm, buffer)); });
        OK(cusparseSpMatSetValues(A, p));
        alpha = beta = 0;
    }
    HOLDS(Y, filled(9, 1, 0));
    replay(graph), replay(graph);
    HOLDS(Y, 4.0 * a * x);
}

TEST(a_product_does_not_wait_for_its_stream) {
    Sparse sparse;
    const Matrix a = scattered(F32, 9, 7), x = random(F32, 7);
    const Stored A(F32, a), B(F32, 2.0 * a);
    const Vector X(F32, x), Y(F32, filled(9, 1, 0));
    const Factor one(F32, 1);
    const CUstream stream = new_stream();
    OK(cusparseSetStream(sparse, stream));
    const auto algorithm = CUSPARSE_SPMV_ALG_DEFAULT;
    void* buffer = BUFFER(cusparseSpMV_bufferSize, sparse, PLAIN, one, A, X, one, Y, F32, algorithm);
    // The first call may wait while kernels are loaded.
    OK(cusparseSpMV(sparse, PLAIN, one, A, X, one, Y, F32, algorithm, buffer));
    Gate gate(stream);
    OK(cusparseSpMV(sparse, PLAIN, one, B, X, one, Y, F32, algorithm, buffer));
    gate.open();
    OK(cuStreamSynchronize(stream));
    HOLDS(Y, 3.0 * a * x);
}

TEST(threads_multiply_at_once) {
    const Matrix a = scattered(F32, 9, 7), x = random(F32, 7);
    std::vector<std::thread> threads;
    for (int i = 1; i <= 3; i++)
        threads.emplace_back([&, i] {
            OK(cuCtxSetCurrent(context));
            Sparse sparse;
            const CUstream stream = new_stream();
            OK(cusparseSetStream(sparse, stream));
            const Vector Y(F32, filled(9, 1, 0));
            multiply(sparse, PLAIN, Factor(F32, i), Stored(F32, a), Vector(F32, x), Factor(F32, 0), Y, F32);
            OK(cuStreamSynchronize(stream));
            HOLDS(Y, double(i) * a * x);
        });
    for (std::thread& thread : threads) thread.join();
}

TEST(handles_and_analyses_give_their_memory_back) {
    const Stored A(F32, identity(4));
    const Vector X(F32, filled(4, 1, 1));
    const Factor one(F32, 1);
    const auto algorithm = CUSPARSE_SPSV_ALG_DEFAULT;
    void* buffer = integers(1 << 16);
    const auto loss = [&] {
        const long long before = free_mebibytes();
        for (int round = 0; round < 6; round++) {
            Sparse sparse;
            const auto plan = GET(cusparseSpSVDescr_t, cusparseSpSV_createDescr);
            CHECK(GET_LAST(size_t, cusparseSpSV_bufferSize, sparse, PLAIN, one, A, X, X, F32, algorithm, plan) < 99999);
            OK(cusparseSpSV_analysis(sparse, PLAIN, one, A, X, X, F32, algorithm, plan, buffer));
            OK(cusparseSpSV_destroyDescr(plan));
        }
        return before - free_mebibytes();
    };
    // A leak shows every time. The loading of kernels, and other processes on the GPU, do not.
    bool has_leak = true;
    for (int attempt = 0; attempt < 8 && has_leak; attempt++) has_leak = loss() > 0;
    CHECK(!has_leak);
}
