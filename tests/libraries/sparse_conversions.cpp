// cuSPARSE: conversions between formats, sorting and pruning.

#include "sparse.h"

static void to_dense_and_back(const Sparse& sparse, cudaDataType type, Layout layout, cusparseOrder_t order,
                              const Matrix& a) {
    const Round round{{type, layout.format, layout.base, layout.index, order}};
    const Stored A(type, a, layout);
    const Dense D(type, filled(a.rows, a.columns, 5), order);
    const auto to_dense = [&](const Stored& from, const Dense& to) {
        const auto algorithm = CUSPARSE_SPARSETODENSE_ALG_DEFAULT;
        void* buffer = BUFFER(cusparseSparseToDense_bufferSize, sparse, from, to, algorithm);
        OK(cusparseSparseToDense(sparse, from, to, algorithm, buffer));
        HOLDS(to, a);
    };
    to_dense(A, D);

    Arrays empty = A.blank(), Result = A.blank();
    empty.nnz = 0, empty.indices.data = empty.values.data = nullptr;
    empty.offsets.data = layout.format == COO ? nullptr : Result.offsets.data;
    const Stored B(empty);
    const auto to_sparse = CUSPARSE_DENSETOSPARSE_ALG_DEFAULT;
    void* buffer = BUFFER(cusparseDenseToSparse_bufferSize, sparse, D, B, to_sparse);
    OK(cusparseDenseToSparse_analysis(sparse, D, B, to_sparse, buffer));
    int64_t rows, columns, nnz;
    OK(cusparseSpMatGetSize(B, &rows, &columns, &nnz));
    EQUAL(nnz, A.nnz);
    if (layout.format != COO) HOLDS(Result.offsets, A.offsets.read());
    const auto set = layout.format == CSR   ? cusparseCsrSetPointers
                     : layout.format == CSC ? cusparseCscSetPointers
                                            : cusparseCooSetPointers;
    OK(set(B, PATTERN(Result), Result.values));
    OK(cusparseDenseToSparse_convert(sparse, D, B, to_sparse, buffer));
    to_dense(B, Dense(type, filled(a.rows, a.columns, 5)));
    // NVIDIA leaves the indices of longer rows unsorted.
    if (a.columns <= 32) SAME_ARRAYS(Result, A);
}

TEST(dense_matrices) {
    Sparse sparse;
    for (auto format : {CSR, CSC, COO}) {
        to_dense_and_back(sparse, F32, {format, 1}, BY_COLUMN, scattered(F32, 9, 75));
        for (cudaDataType type : {I8, F16, BF16, F64, C32, C64})
            to_dense_and_back(sparse, type, {format, 0, type == F64 ? WIDE : NARROW}, BY_ROW, scattered(type, 9, 7));
    }
    to_dense_and_back(sparse, F32, {CSR}, BY_COLUMN, scattered(F32, 600, 2));
}

TEST(a_dense_matrix_fills_the_blocks_that_a_program_chose) {
    Sparse sparse;
    const Matrix a = random(F32, 8, 12), chosen = a.map([](int i, int j, Number) { return i / 4 != j / 4; });
    const Arrays Expected(F32, a, chosen, {BLOCKED_ELL, 0, NARROW, 4, 4});
    Arrays empty = Expected;
    empty.values = Expected.values.blank();
    const Stored B(empty);
    const Dense D(F32, a, BY_ROW);
    const auto algorithm = CUSPARSE_DENSETOSPARSE_ALG_DEFAULT;
    void* buffer = BUFFER(cusparseDenseToSparse_bufferSize, sparse, D, B, algorithm);
    OK(cusparseDenseToSparse_analysis(sparse, D, B, algorithm, buffer));
    OK(cusparseDenseToSparse_convert(sparse, D, B, algorithm, buffer));
    HOLDS(B.values, Expected.values.read());
}

TEST(transposition) {
    Sparse sparse;
    for (cudaDataType type : {F32, F64, C32, C64, F16, BF16, I8})
        for (auto action : {CUSPARSE_ACTION_NUMERIC, CUSPARSE_ACTION_SYMBOLIC}) {
            const Round round{{type, action}};
            const Matrix a = scattered(type, 9, 7);
            const Arrays A(type, a, {CSR, type % 2}), Expected(type, a, {CSC, type % 2}), B = Expected.blank();
            const auto algorithm = CUSPARSE_CSR2CSC_ALG1;
            void* buffer = BUFFER(cusparseCsr2cscEx2_bufferSize, sparse, 9, 7, A.nnz, ARRAYS(A), ARRAYS(B), type,
                                  action, A.base, algorithm);
            OK(cusparseCsr2cscEx2(sparse, 9, 7, A.nnz, ARRAYS(A), ARRAYS(B), type, action, A.base, algorithm, buffer));
            SAME_PATTERN(B, Expected);
            if (action == CUSPARSE_ACTION_NUMERIC) HOLDS(B.values, Expected.values.read());
        }
}

TEST(rows_and_offsets) {
    Sparse sparse;
    for (int base : {0, 1}) {
        const Matrix a = scattered(F32, 9, 7);
        const Arrays Csr(F32, a, {CSR, base}), Coo(F32, a, {COO, base});
        const Values Offsets = Csr.offsets.blank(), Rows = Coo.offsets.blank();
        OK(cusparseXcoo2csr(sparse, Coo.offsets, Coo.nnz, 9, Offsets, Coo.base));
        HOLDS(Offsets, Csr.offsets.read());
        OK(cusparseXcsr2coo(sparse, Csr.offsets, Csr.nnz, 9, Rows, Csr.base));
        HOLDS(Rows, Coo.offsets.read());
    }
}

// What `sort` makes of the identity must put the values in order.
static void sorts(const Sparse& sparse, const Arrays& a, const Arrays& expected,
                  const std::function<void(int*)>& sort) {
    const Values Order = integers(a.nnz);
    OK(cusparseCreateIdentityPermutation(sparse, a.nnz, Order));
    sort(Order);
    SAME_PATTERN(a, expected);
    const Matrix values = a.values.read();
    NEAR(float, Order.read().map([&](int, int, Number i) { return values(int(i.real())); }), expected.values.read());
}

TEST(sorting) {
    Sparse sparse;
    const Matrix a = scattered(F32, 9, 14);
    const auto unsorted = [](const Matrix& m, cusparseFormat_t format) {
        return Arrays(F32, m, {format, 0, NARROW, 1, 1, BY_ROW, true});
    };
    const Arrays Csr = unsorted(a, CSR), Csc = unsorted(a, CSC), Coo = unsorted(a, COO);
    const int nnz = Csr.nnz;
    sorts(sparse, Csr, Arrays(F32, a), [&](int* order) {
        void* buffer = BUFFER(cusparseXcsrsort_bufferSizeExt, sparse, 9, 14, nnz, PATTERN(Csr));
        OK(cusparseXcsrsort(sparse, 9, 14, nnz, Csr.properties, PATTERN(Csr), order, buffer));
    });
    sorts(sparse, Csc, Arrays(F32, a, {CSC}), [&](int* order) {
        void* buffer = BUFFER(cusparseXcscsort_bufferSizeExt, sparse, 9, 14, nnz, PATTERN(Csc));
        OK(cusparseXcscsort(sparse, 9, 14, nnz, Csc.properties, PATTERN(Csc), order, buffer));
    });
    void* buffer = BUFFER(cusparseXcoosort_bufferSizeExt, sparse, 9, 14, nnz, PATTERN(Coo));
    sorts(sparse, Coo, Arrays(F32, a, {COO}), [&](int* order) {
        OK(cusparseXcoosortByRow(sparse, 9, 14, nnz, PATTERN(Coo), order, buffer));
    });
    Arrays Swapped(F32, a, {COO});
    std::swap(Swapped.offsets, Swapped.indices);
    sorts(sparse, Swapped, Arrays(F32, a.t(), {COO}), [&](int* order) {
        OK(cusparseXcoosortByColumn(sparse, 9, 14, nnz, Swapped.indices, Swapped.offsets, order, buffer));
    });
}

IN_FOUR_PRECISIONS(sorting_can_be_undone) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const Matrix a = scattered(type, 9, 14);
    const Layout layout{CSR, 0, NARROW, 1, 1, BY_ROW, true};
    const Arrays A(type, a, layout), Unsorted(type, a, layout), Sorted(type, a);
    const auto info = GET(csru2csrInfo_t, cusparseCreateCsru2csrInfo);
    void* buffer = BUFFER(SPARSE(csru2csr_bufferSizeExt), sparse, 9, 14, A.nnz, ARRAYS(A), info);
    OK(SPARSE(csru2csr)(sparse, 9, 14, A.nnz, A.properties, ARRAYS(A), info, buffer));
    SAME_ARRAYS(A, Sorted);
    OK(SPARSE(csr2csru)(sparse, 9, 14, A.nnz, A.properties, ARRAYS(A), info, buffer));
    SAME_ARRAYS(A, Unsorted);
    OK(cusparseDestroyCsru2csrInfo(info));
}

// Has one in every place of each block that has an element.
static Matrix whole_blocks(const Matrix& a, int high, int wide) {
    return a.map([&](int i, int j, Number) {
        for (int k = 0; k < high * wide; k++)
            if (a(i / high * high + k / wide, j / wide * wide + k % wide) != 0.0) return 1;
        return 0;
    });
}

// Some of its blocks are empty.
static Matrix blocky(cudaDataType type) {
    return scattered(type, 12, 12).map([](int i, int j, Number x) { return i < 6 && j >= 6 ? 0 : x; });
}

IN_FOUR_PRECISIONS(square_blocks) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const Matrix a = blocky(type);
    const Arrays A(type, a), Blocks(type, a, {BSR, 1, NARROW, 3, 3, is_complex(type) ? BY_ROW : BY_COLUMN});
    const Arrays B = Blocks.blank(), Whole(type, a, whole_blocks(a, 3, 3), {}), C = Whole.blank();
    int nnz = -7;
    OK(cusparseXcsr2bsrNnz(sparse, B.direction, 12, 12, A.properties, PATTERN(A), 3, B.properties, B.offsets, &nnz));
    EQUAL(nnz, Blocks.nnz);
    OK(SPARSE(csr2bsr)(sparse, B.direction, 12, 12, A.properties, ARRAYS(A), 3, B.properties, ARRAYS(B)));
    SAME_ARRAYS(B, Blocks);
    OK(SPARSE(bsr2csr)(sparse, B.direction, 4, 4, B.properties, ARRAYS(B), 3, C.properties, ARRAYS(C)));
    SAME_ARRAYS(C, Whole);
}

IN_FOUR_PRECISIONS(oblong_blocks) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const Matrix a = blocky(type), whole = whole_blocks(a, 2, 3);
    const Arrays A(type, a), Blocks(type, a, {BSR, 0, NARROW, 2, 3}), B = Blocks.blank();
    const auto direction = B.direction;
    int nnz = -7;
    void* buffer =
        BUFFER_OF(int, SPARSE(csr2gebsr_bufferSize), sparse, direction, 12, 12, A.properties, ARRAYS(A), 2, 3);
    OK(cusparseXcsr2gebsrNnz(sparse, direction, 12, 12, A.properties, PATTERN(A), B.properties, B.offsets, 2, 3, &nnz,
                             buffer));
    EQUAL(nnz, Blocks.nnz);
    OK(SPARSE(csr2gebsr)(sparse, direction, 12, 12, A.properties, ARRAYS(A), B.properties, ARRAYS(B), 2, 3, buffer));
    SAME_ARRAYS(B, Blocks);

    const Arrays Whole(type, a, whole, {}), C = Whole.blank();
    OK(SPARSE(gebsr2csr)(sparse, direction, 6, 4, B.properties, ARRAYS(B), 2, 3, C.properties, ARRAYS(C)));
    SAME_ARRAYS(C, Whole);

    const Arrays Others(type, a, whole, {BSR, 0, NARROW, 3, 2}), D = Others.blank();
    buffer = BUFFER_OF(int, SPARSE(gebsr2gebsr_bufferSize), sparse, direction, 6, 4, B.nnz, B.properties, ARRAYS(B), 2,
                       3, 3, 2);
    OK(cusparseXgebsr2gebsrNnz(sparse, direction, 6, 4, B.nnz, B.properties, PATTERN(B), 2, 3, D.properties, D.offsets,
                               3, 2, &nnz, buffer));
    EQUAL(nnz, Others.nnz);
    OK(SPARSE(gebsr2gebsr)(sparse, direction, 6, 4, B.nnz, B.properties, ARRAYS(B), 2, 3, D.properties, ARRAYS(D), 3, 2,
                           buffer));
    SAME_ARRAYS(D, Others);

    // Each block is moved as it is.
    const Arrays Transposed(type, a.t(), {BSR, 0, NARROW, 3, 2, BY_COLUMN}), E = Transposed.blank();
    buffer = BUFFER_OF(int, SPARSE(gebsr2gebsc_bufferSize), sparse, 6, 4, B.nnz, ARRAYS(B), 2, 3);
    OK(SPARSE(gebsr2gebsc)(sparse, 6, 4, B.nnz, ARRAYS(B), 2, 3, E.values, E.indices, E.offsets,
                           CUSPARSE_ACTION_NUMERIC, B.base, buffer));
    SAME_ARRAYS(E, Transposed);
}

static Matrix above(const Matrix& a, double threshold) {
    return a.map([=](int, int, Number x) { return std::abs(x) > threshold ? x : 0; });
}

IN_FOUR_PRECISIONS(counting_and_compressing) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    // NVIDIA counts the negative numbers beyond a tolerance, but then leaves them out.
    const Matrix a = scattered(type, 9, 7).map([&](int, int, Number x) { return is_complex(type) ? x : std::abs(x); });
    const Arrays A(type, a), Expected(type, above(a, 1.1)), C = Expected.blank();
    const Dense D(type, a);
    const Values Counts = integers(9), OfColumns = integers(7), Total = integers(1);
    int nnz = -7;
    OK(SPARSE(nnz)(sparse, CUSPARSE_DIRECTION_ROW, 9, 7, A.properties, D.values, D.ld, Counts, &nnz));
    EQUAL(nnz, A.nnz);
    HOLDS(Counts, pattern_of(a) * filled(7, 1, 1));

    const T tolerance = Element<T>::from(1.1);
    OK(SPARSE(nnz_compress)(sparse, 9, A.properties, A.values, A.offsets, Counts, &nnz, tolerance));
    EQUAL(nnz, Expected.nnz);
    OK(SPARSE(csr2csr_compress)(sparse, 9, 7, A.properties, A.values, A.indices, A.offsets, A.nnz, Counts, C.values,
                                C.indices, C.offsets, tolerance));
    SAME_ARRAYS(C, Expected);

    OK(cusparseSetPointerMode(sparse, CUSPARSE_POINTER_MODE_DEVICE));
    OK(SPARSE(nnz)(sparse, CUSPARSE_DIRECTION_COLUMN, 9, 7, A.properties, D.values, D.ld, OfColumns, Total));
    HOLDS(Total, single(A.nnz));
    HOLDS(OfColumns, pattern_of(a).t() * filled(9, 1, 1));
}

IN_TWO_PRECISIONS(pruning_at_a_threshold) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const Matrix a = scattered(type, 9, 7);
    const Arrays A(type, a), Expected(type, above(a, 1)), B = Expected.blank(), C = Expected.blank();
    const Dense D(type, a);
    const T threshold = 1;
    int nnz = -7;
    void* buffer = BUFFER(REAL_SPARSE(pruneDense2csr_bufferSizeExt), sparse, 9, 7, D.values, D.ld, &threshold,
                          B.properties, nullptr, B.offsets, nullptr);
    OK(REAL_SPARSE(pruneDense2csrNnz)(sparse, 9, 7, D.values, D.ld, &threshold, B.properties, B.offsets, &nnz, buffer));
    EQUAL(nnz, Expected.nnz);
    OK(REAL_SPARSE(pruneDense2csr)(sparse, 9, 7, D.values, D.ld, &threshold, B.properties, ARRAYS(B), buffer));
    SAME_ARRAYS(B, Expected);

    buffer = BUFFER(REAL_SPARSE(pruneCsr2csr_bufferSizeExt), sparse, 9, 7, A.nnz, A.properties, ARRAYS(A), &threshold,
                    C.properties, nullptr, C.offsets, nullptr);
    OK(REAL_SPARSE(pruneCsr2csrNnz)(sparse, 9, 7, A.nnz, A.properties, ARRAYS(A), &threshold, C.properties, C.offsets,
                                    &nnz, buffer));
    EQUAL(nnz, Expected.nnz);
    OK(REAL_SPARSE(pruneCsr2csr)(sparse, 9, 7, A.nnz, A.properties, ARRAYS(A), &threshold, C.properties, ARRAYS(C),
                                 buffer));
    SAME_ARRAYS(C, Expected);
}

IN_TWO_PRECISIONS(pruning_a_share) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    // Its magnitudes are 1 to 20, so a quarter ends at 5.
    const Matrix a(4, 5, [](int i, int j) { return ((i * 5 + j) * 7 % 20 + 1) * (j % 2 ? -1 : 1); });
    const Arrays A(type, a), Expected(type, above(a, 5)), B = Expected.blank(), C = Expected.blank();
    const Dense D(type, a);
    const auto info = GET(pruneInfo_t, cusparseCreatePruneInfo);
    int nnz = -7;
    void* buffer = BUFFER(REAL_SPARSE(pruneDense2csrByPercentage_bufferSizeExt), sparse, 4, 5, D.values, D.ld, 25,
                          B.properties, nullptr, B.offsets, nullptr, info);
    OK(REAL_SPARSE(pruneDense2csrNnzByPercentage)(sparse, 4, 5, D.values, D.ld, 25, B.properties, B.offsets, &nnz, info,
                                                  buffer));
    EQUAL(nnz, Expected.nnz);
    OK(REAL_SPARSE(pruneDense2csrByPercentage)(sparse, 4, 5, D.values, D.ld, 25, B.properties, ARRAYS(B), info,
                                               buffer));
    SAME_ARRAYS(B, Expected);

    buffer = BUFFER(REAL_SPARSE(pruneCsr2csrByPercentage_bufferSizeExt), sparse, 4, 5, A.nnz, A.properties, ARRAYS(A),
                    25, C.properties, nullptr, C.offsets, nullptr, info);
    OK(REAL_SPARSE(pruneCsr2csrNnzByPercentage)(sparse, 4, 5, A.nnz, A.properties, ARRAYS(A), 25, C.properties,
                                                C.offsets, &nnz, info, buffer));
    EQUAL(nnz, Expected.nnz);
    OK(REAL_SPARSE(pruneCsr2csrByPercentage)(sparse, 4, 5, A.nnz, A.properties, ARRAYS(A), 25, C.properties, ARRAYS(C),
                                             info, buffer));
    SAME_ARRAYS(C, Expected);
    OK(cusparseDestroyPruneInfo(info));
}
