// cuSPARSE: what release 11 has, and 12 has dropped. Build it with that release's header, and link libcusparse.so.11.

#include "sparse.h"

#if CUSPARSE_VER_MAJOR != 11
#warning "this program is for the header of release 11"
#endif

TEST(the_version_and_a_copy_of_a_descriptor) {
    EQUAL(GET_LAST(int, cusparseGetVersion, Sparse()) / 1000, 11);
    EQUAL(GET_LAST(int, cusparseGetProperty, MAJOR_VERSION), 11);
    const Arrays From(F32, identity(2), {CSR, 1}), To(F32, identity(2));
    OK(cusparseCopyMatDescr(To.properties, From.properties));
    EQUAL(cusparseGetMatIndexBase(To.properties), CUSPARSE_INDEX_BASE_ONE);
}

IN_FOUR_PRECISIONS(sparse_vectors) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const Matrix x = scattered(type, 1, 13), y = random(type, 1, 13);
    const Matrix rest = y.map([&](int, int j, Number value) { return x(0, j) == 0.0 ? value : 0; });
    const Arrays X(type, x, {CSR, 1}), Picked(type, y, x, {});
    const Values Sum(type, y), Y(type, y), Gathered = X.values.blank(), Taken = X.values.blank();
    const Factor alpha(type, {2, -0.5});
    OK(SPARSE(axpyi)(sparse, X.nnz, alpha, X.values, X.indices, Sum, X.base));
    HOLDS(Sum, alpha * x + y);
    OK(SPARSE(gthr)(sparse, X.nnz, Y, Gathered, X.indices, X.base));
    HOLDS(Gathered, Picked.values.read());
    OK(SPARSE(gthrz)(sparse, X.nnz, Y, Taken, X.indices, X.base));
    HOLDS(Taken, Picked.values.read());
    HOLDS(Y, rest);
    OK(SPARSE(sctr)(sparse, X.nnz, X.values, X.indices, Y, X.base));
    HOLDS(Y, x + rest);
}

IN_TWO_PRECISIONS(rotation) {
    const cudaDataType type = Element<T>::type;
    const Matrix x = random(type, 1, 5), y = random(type, 1, 5);
    const Arrays X(type, x, filled(1, 5, 1), {});
    const Values Y(type, y);
    const T c = 0.5, s = -0.75;
    OK(REAL_SPARSE(roti)(Sparse(), 5, X.values, X.indices, Y, &c, &s, X.base));
    HOLDS(X.values, 0.5 * x + -0.75 * y);
    HOLDS(Y, 0.5 * y + 0.75 * x);
}

IN_FOUR_PRECISIONS(dense_matrices) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const Matrix a = scattered(type, 9, 7);
    const Arrays Csr(type, a), Csc(type, a, {CSC}), B = Csr.blank(), C = Csc.blank();
    const Dense D(type, filled(9, 7, 5)), E(type, filled(9, 7, 5));
    OK(SPARSE(csr2dense)(sparse, 9, 7, Csr.properties, ARRAYS(Csr), D.values, D.ld));
    HOLDS(D, a);
    OK(SPARSE(csc2dense)(sparse, 9, 7, Csc.properties, Csc.values, Csc.indices, Csc.offsets, E.values, E.ld));
    HOLDS(E, a);
    const Values OfRows(I32, pattern_of(a) * filled(7, 1, 1)), OfColumns(I32, filled(1, 9, 1) * pattern_of(a));
    OK(SPARSE(dense2csr)(sparse, 9, 7, B.properties, D.values, D.ld, OfRows, ARRAYS(B)));
    SAME_ARRAYS(B, Csr);
    OK(SPARSE(dense2csc)(sparse, 9, 7, C.properties, D.values, D.ld, OfColumns, C.values, C.indices, C.offsets));
    SAME_ARRAYS(C, Csc);
}

IN_FOUR_PRECISIONS(products) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    SPARSE_FACTORS(type);
    const Matrix a = random(type, 4, 9), b = scattered(type, 9, 7), c = random(type, 4, 7);
    const Arrays B(type, b, {CSC}), Rows(type, b);
    const Dense A(type, a), C(type, c);
    OK(SPARSE(gemmi)(sparse, 4, 7, 9, B.nnz, alpha, A.values, A.ld, ARRAYS(B), beta, C.values, C.ld));
    HOLDS(C, alpha * (a * b) + beta * c);

    const Matrix x = random(type, 7), y = random(type, 9);
    const Values X(type, x), Y(type, y);
    const auto call = [&](auto stage, auto last) {
        return stage(sparse, CUSPARSE_ALG_MERGE_PATH, PLAIN, 9, 7, Rows.nnz, alpha, type, Rows.properties, Rows.values,
                     type, PATTERN(Rows), X, type, beta, type, Y, type, type, last);
    };
    OK(call(cusparseCsrmvEx, BUFFER(call, cusparseCsrmvEx_bufferSize)));
    HOLDS(Y, alpha * (b * x) + beta * y);
}

TEST(pairs_of_indices) {
    Sparse sparse;
    SPARSE_FACTORS(F32);
    const Matrix a = scattered(F32, 9, 7), x = random(F32, 7), y = random(F32, 9);
    const Arrays A(F32, a, {COO});
    const Values Pairs(I32, beside(A.offsets.read(), A.indices.read()).t());
    const auto pairs =
        GET(cusparseSpMatDescr_t, cusparseCreateCooAoS, 9, 7, A.nnz, Pairs, A.values, NARROW, A.base, F32);
    const Vector Y(F32, y);
    multiply(sparse, PLAIN, alpha, pairs, Vector(F32, x), beta, Y, F32);
    HOLDS(Y, alpha * (a * x) + beta * y);

    int64_t rows, columns, nnz;
    void *indices, *values;
    cusparseIndexType_t index_type;
    cusparseIndexBase_t base;
    EQUAL(
        GET_LAST(cudaDataType, cusparseCooAoSGet, pairs, &rows, &columns, &nnz, &indices, &values, &index_type, &base),
        F32);
    CHECK(rows == 9 && columns == 7 && nnz == A.nnz && indices == Pairs.data && values == A.values.data);
    const Stored Batch(A);
    OK(cusparseSpMatSetStridedBatch(Batch, 2));
    EQUAL(GET_LAST(int, cusparseSpMatGetStridedBatch, Batch), 2);
}

TEST(a_constrained_product) {
    Sparse sparse;
    SPARSE_FACTORS(F32);
    const Matrix a = random(F32, 9, 4), b = random(F32, 4, 7), c = scattered(F32, 9, 7);
    const Dense A(F32, a), B(F32, b);
    const Stored C(F32, c);
    void* buffer = BUFFER(cusparseConstrainedGeMM_bufferSize, sparse, PLAIN, PLAIN, alpha, A, B, beta, C, F32);
    OK(cusparseConstrainedGeMM(sparse, PLAIN, PLAIN, alpha, A, B, beta, C, F32, buffer));
    HOLDS(C.values, Arrays(F32, alpha * (a * b) + beta * c, c, {}).values.read());
}

IN_FOUR_PRECISIONS(triangular_solves) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const auto op = sizeof(T) == 8 ? ADJOINT : PLAIN;
    const Matrix a = solvable(type, 9), x = random(type, 9, 2), b = applied(op, upper(a)) * x;
    const Arrays A(type, a);
    A.set_triangle(true, false);
    const Factor alpha(type, {2, -0.5});
    int pivot = -7;

    const Values B(type, b.part(0, 1)), X = B.blank();
    const auto info = GET(csrsv2Info_t, cusparseCreateCsrsv2Info);
    void* buffer = BUFFER_OF(int, SPARSE(csrsv2_bufferSize), sparse, op, 9, A.nnz, A.properties, ARRAYS(A), info);
    OK(SPARSE(csrsv2_analysis)(sparse, op, 9, A.nnz, A.properties, ARRAYS(A), info, LEVELS, buffer));
    OK(SPARSE(csrsv2_solve)(sparse, op, 9, A.nnz, alpha, A.properties, ARRAYS(A), info, B, X, LEVELS, buffer));
    OK(cusparseXcsrsv2_zeroPivot(sparse, info, &pivot));
    HOLDS(X, alpha * x.part(0, 1));
    OK(cusparseDestroyCsrsv2Info(info));

    const Dense C(type, b);
    const auto other = GET(csrsm2Info_t, cusparseCreateCsrsm2Info);
    const auto call = [&](auto stage, auto last) {
        return stage(sparse, 0, op, PLAIN, 9, 2, A.nnz, alpha, A.properties, ARRAYS(A), C.values, C.ld, other, LEVELS,
                     last);
    };
    buffer = BUFFER(call, SPARSE(csrsm2_bufferSizeExt));
    OK(call(SPARSE(csrsm2_analysis), buffer));
    OK(call(SPARSE(csrsm2_solve), buffer));
    OK(cusparseXcsrsm2_zeroPivot(sparse, other, &pivot));
    HOLDS(C, alpha * x);
    OK(cusparseDestroyCsrsm2Info(other));
}

IN_FOUR_PRECISIONS(sparse_products) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    SPARSE_FACTORS(type);
    const Matrix a = scattered(type, 9, 7), b = scattered(type, 7, 8);
    for (bool adds : {false, true}) {
        const Matrix d = adds ? scattered(type, 9, 8, 1) : filled(9, 8, 0);
        const Arrays A(type, a), B(type, b), D(type, d);
        const Arrays Expected(type, alpha * (a * b) + beta * d, pattern_of(a) * pattern_of(b) + pattern_of(d), {});
        const Arrays C = Expected.blank();
        const T* scale = adds ? static_cast<T*>(beta) : nullptr;
        const auto info = GET(csrgemm2Info_t, cusparseCreateCsrgemm2Info);
        void* buffer = BUFFER(SPARSE(csrgemm2_bufferSizeExt), sparse, 9, 8, 7, alpha, A.properties, A.nnz, PATTERN(A),
                              B.properties, B.nnz, PATTERN(B), scale, D.properties, D.nnz, PATTERN(D), info);
        int nnz = -7;
        OK(cusparseXcsrgemm2Nnz(sparse, 9, 8, 7, A.properties, A.nnz, PATTERN(A), B.properties, B.nnz, PATTERN(B),
                                D.properties, D.nnz, PATTERN(D), C.properties, C.offsets, &nnz, info, buffer));
        EQUAL(nnz, Expected.nnz);
        OK(SPARSE(csrgemm2)(sparse, 9, 8, 7, alpha, A.properties, A.nnz, ARRAYS(A), B.properties, B.nnz, ARRAYS(B),
                            scale, D.properties, D.nnz, ARRAYS(D), C.properties, ARRAYS(C), info, buffer));
        SAME_ARRAYS(C, Expected);
        OK(cusparseDestroyCsrgemm2Info(info));
    }
}
