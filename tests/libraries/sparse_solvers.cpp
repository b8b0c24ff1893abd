// cuSPARSE: triangular and banded solves, and incomplete factorisations.

#include "sparse.h"

constexpr int n = 12;

// An analysis for solving with vectors.
struct Analysis {
    const Sparse& sparse;
    cusparseOperation_t op;
    const Stored& a;
    const Vector &b, &x;
    Factor alpha{a.values.type, 1};
    cusparseSpSVDescr_t plan = GET(cusparseSpSVDescr_t, cusparseSpSV_createDescr);

    template <class Stage, class... Rest>
    cusparseStatus_t call(Stage stage, Rest... rest) const {
        return stage(sparse, op, alpha, a, b, x, a.values.type, CUSPARSE_SPSV_ALG_DEFAULT, plan, rest...);
    }
    void analyse() const { OK(call(cusparseSpSV_analysis, BUFFER(call, cusparseSpSV_bufferSize))); }
    void solve() const { OK(call(cusparseSpSV_solve)); }
    ~Analysis() { OK(cusparseSpSV_destroyDescr(plan)); }
};

static void with_vector(const Sparse& sparse, cudaDataType type, Layout layout, cusparseOperation_t op, bool is_upper,
                        bool is_unit) {
    const Round round{{type, layout.format, layout.base, layout.index, op, is_upper, is_unit}};
    const Matrix a = solvable(type, n), x = random(type, n);
    const Stored A(type, a, layout);
    A.set_triangle(is_upper, is_unit);
    const Vector B(type, applied(op, triangle(a, is_upper, is_unit)) * x), X(type, filled(n, 1, 0));
    const Analysis analysis{sparse, op, A, B, X, {type, {2, -0.5}}};
    analysis.analyse();
    analysis.solve();
    HOLDS(X, analysis.alpha * x);
}

TEST(a_triangular_solve) { with_vector(Sparse(), F32, {CSR}, PLAIN, false, false); }

TEST(triangular_solves_of_every_kind) {
    Sparse sparse;
    for (auto op : {PLAIN, TRANSPOSE, ADJOINT})
        for (bool is_upper : {false, true}) with_vector(sparse, C32, {CSR, is_upper}, op, is_upper, op == TRANSPOSE);
    with_vector(sparse, F64, {COO, 0, WIDE}, TRANSPOSE, true, false);
    with_vector(sparse, C64, {CSR, 1, WIDE, 1, 1, BY_ROW, true}, PLAIN, false, true);
    with_vector(sparse, F32, {CSR, 0, NARROW, 1, 1, BY_ROW, true}, PLAIN, true, false);
    with_vector(sparse, F32, {SLICED_ELL, 0, NARROW, 4}, PLAIN, false, false);
}

TEST(an_analysis_keeps_its_values_until_it_is_given_new_ones) {
    Sparse sparse;
    const Matrix a = lower(solvable(F64, n)), x = random(F64, n), diagonal = random(F64, n) + filled(n, 1, 5);
    const Stored A(F64, a);
    const Vector B(F64, a * x), X(F64, x);
    const Analysis analysis{sparse, PLAIN, A, B, X};
    analysis.analyse();
    A.values.write(A.values.blank().read().values);
    analysis.solve();
    HOLDS(X, x);
    OK(cusparseSpSV_updateMatrix(sparse, analysis.plan, Arrays(F64, 2.0 * a).values, CUSPARSE_SPSV_UPDATE_GENERAL));
    analysis.solve();
    HOLDS(X, 0.5 * x);
    OK(cusparseSpSV_updateMatrix(sparse, analysis.plan, Values(F64, diagonal), CUSPARSE_SPSV_UPDATE_DIAGONAL));
    analysis.solve();
    NEAR(double, a.map([&](int i, int j, Number value) { return i == j ? diagonal(i) : 2.0 * value; }) * X.read(),
         a * x);
}

TEST(one_matrix_serves_two_analyses_and_a_solve_may_be_in_place) {
    Sparse sparse;
    const Matrix a = lower(solvable(F32, n)), x = random(F32, n);
    const Stored A(F32, a);
    const Vector X(F32, a * a.t() * x);
    const Analysis first{sparse, PLAIN, A, X, X}, second{sparse, TRANSPOSE, A, X, X};
    first.analyse(), second.analyse();
    first.solve(), second.solve();
    HOLDS(X, x);
}

TEST(a_zero_on_the_diagonal_gives_no_finite_solution) {
    Sparse sparse;
    const Matrix a = identity(3).map([](int i, int, Number x) { return i == 2 ? 0 : x; });
    const Stored A(F32, a, identity(3), Layout{});
    const Vector B(F32, filled(3, 1, 1)), X(F32, filled(3, 1, 0));
    const Analysis analysis{sparse, PLAIN, A, B, X};
    analysis.analyse(), analysis.solve();
    CHECK(X.read()(1) == 1.0 && !std::isfinite(X.read()(2).real()));
}

TEST(a_missing_diagonal_counts_as_one) {
    Sparse sparse;
    const Matrix a = lower(filled(3, 3, 2)), x = random(F32, 3);
    const auto with = [&](double pivot) {
        return a.map([=](int i, int j, Number x) { return i * j == 1 ? pivot : x; });
    };
    const Stored A(F32, with(0));
    const Vector X(F32, with(1) * x);
    const Analysis analysis{sparse, PLAIN, A, X, X};
    analysis.analyse(), analysis.solve();
    HOLDS(X, x);
}

TEST(a_graph_solves_again) {
    Sparse sparse;
    const Matrix a = lower(solvable(F32, n)), x = random(F32, n);
    const Stored A(F32, a);
    const Vector B(F32, a * x), X(F32, filled(n, 1, 0));
    const Analysis analysis{sparse, PLAIN, A, B, X};
    analysis.analyse();
    OK(cuCtxSynchronize());
    const CUstream stream = new_stream();
    OK(cusparseSetStream(sparse, stream));
    const CUgraphExec graph = capture(stream, [&] { analysis.solve(); });
    for (double scale : {1, 3}) {
        B.values.write((scale * a * x).values);
        replay(graph);
        HOLDS(X, scale * x);
    }
}

static void with_matrix(const Sparse& sparse, cudaDataType type, Layout layout, cusparseOperation_t op_a,
                        cusparseOperation_t op_b, cusparseOrder_t order_b, cusparseOrder_t order_c, int columns = 3) {
    const Round round{{type, layout.format, op_a, op_b, order_b, order_c, columns}};
    const bool is_upper = order_b == BY_ROW;
    const Matrix a = solvable(type, n), x = random(type, n, columns);
    const Stored A(type, a, layout);
    A.set_triangle(is_upper, false);
    const Dense B(type, applied(op_b, applied(op_a, triangle(a, is_upper, false)) * x), order_b);
    const Dense X(type, filled(n, columns, 0), order_c);
    const Factor alpha(type, {2, -0.5});
    const auto plan = GET(cusparseSpSMDescr_t, cusparseSpSM_createDescr);
    const auto call = [&](auto stage, auto... rest) {
        return stage(sparse, op_a, op_b, alpha, A, B, X, type, CUSPARSE_SPSM_ALG_DEFAULT, plan, rest...);
    };
    OK(call(cusparseSpSM_analysis, BUFFER(call, cusparseSpSM_bufferSize)));
    OK(call(cusparseSpSM_solve));
    HOLDS(X, alpha * x);
    OK(cusparseSpSM_updateMatrix(sparse, plan, Arrays(type, 2.0 * a, layout).values, CUSPARSE_SPSM_UPDATE_GENERAL));
    OK(call(cusparseSpSM_solve));
    HOLDS(X, alpha * (0.5 * x));
    OK(cusparseSpSM_destroyDescr(plan));
}

TEST(triangular_solves_with_matrices) {
    Sparse sparse;
    for (auto op_b : {PLAIN, TRANSPOSE})
        for (auto order_b : {BY_COLUMN, BY_ROW})
            for (auto order_c : {BY_COLUMN, BY_ROW}) with_matrix(sparse, F32, {CSR}, PLAIN, op_b, order_b, order_c);
    with_matrix(sparse, F64, {COO, 1}, TRANSPOSE, PLAIN, BY_COLUMN, BY_COLUMN);
    with_matrix(sparse, C32, {CSR, 0, WIDE}, ADJOINT, PLAIN, BY_ROW, BY_ROW);
    for (auto order : {BY_COLUMN, BY_ROW}) with_matrix(sparse, C64, {CSR}, PLAIN, PLAIN, order, order, 1);
}

IN_FOUR_PRECISIONS(triangular_solves_with_blocks) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const bool is_upper = is_complex(type);
    const auto op = sizeof(T) == 8 ? TRANSPOSE : PLAIN;
    const Matrix a = triangle(solvable(type, n), is_upper, false), x = random(type, n, 2);
    const Arrays A(type, a, {BSR, is_upper, NARROW, 3, 3, is_upper ? BY_ROW : BY_COLUMN});
    A.set_triangle(is_upper, false);
    const Factor alpha(type, {2, -0.5});
    const auto direction = A.direction;
    int pivot = -7;

    const Values B(type, applied(op, a) * x.part(0, 1)), X = B.blank();
    const auto info = GET(bsrsv2Info_t, cusparseCreateBsrsv2Info);
    void* buffer =
        BUFFER_OF(int, SPARSE(bsrsv2_bufferSize), sparse, direction, op, 4, A.nnz, A.properties, ARRAYS(A), 3, info);
    OK(SPARSE(bsrsv2_analysis)(sparse, direction, op, 4, A.nnz, A.properties, ARRAYS(A), 3, info, LEVELS, buffer));
    OK(SPARSE(bsrsv2_solve)(sparse, direction, op, 4, A.nnz, alpha, A.properties, ARRAYS(A), 3, info, B, X, LEVELS,
                            buffer));
    OK(cusparseXbsrsv2_zeroPivot(sparse, info, &pivot));
    EQUAL(pivot, -1);
    HOLDS(X, alpha * x.part(0, 1));
    OK(cusparseDestroyBsrsv2Info(info));

    const Dense C(type, applied(op, a) * x), Y(type, filled(n, 2, 0));
    const auto other = GET(bsrsm2Info_t, cusparseCreateBsrsm2Info);
    buffer = BUFFER_OF(int, SPARSE(bsrsm2_bufferSize), sparse, direction, op, PLAIN, 4, 2, A.nnz, A.properties,
                       ARRAYS(A), 3, other);
    OK(SPARSE(bsrsm2_analysis)(sparse, direction, op, PLAIN, 4, 2, A.nnz, A.properties, ARRAYS(A), 3, other, LEVELS,
                               buffer));
    OK(SPARSE(bsrsm2_solve)(sparse, direction, op, PLAIN, 4, 2, A.nnz, alpha, A.properties, ARRAYS(A), 3, other,
                            C.values, C.ld, Y.values, Y.ld, LEVELS, buffer));
    OK(cusparseXbsrsm2_zeroPivot(sparse, other, &pivot));
    HOLDS(Y, alpha * x);
    OK(cusparseDestroyBsrsm2Info(other));
}

// The factors of a banded matrix fill nothing in, so the incomplete ones are the exact ones.
struct Factors {
    Matrix l, u;

    explicit Factors(cudaDataType type)
        : l(band(0.125 * random(type, n, n) + filled(n, n, 0.5), 2, -1) + identity(n)),
          u(band(0.125 * random(type, n, n) + filled(n, n, 0.5), -1, 2) + 4.0 * identity(n)) {}
    Matrix together() const { return band(l, n, -1) + u; }
};

static const Matrix BAND = band(filled(n, n, 1), 2, 2);

// Gives the status of the question about the zero pivot.
template <class T>
cusparseStatus_t factor_lu(const Arrays& A, int* pivot, const T* boost = nullptr) {
    Sparse sparse;
    const int side = A.layout.block_rows;
    double tolerance = 1e-3;
    cusparseStatus_t status;
    if (A.layout.format == CSR) {
        const auto info = GET(csrilu02Info_t, cusparseCreateCsrilu02Info);
        if (boost) OK(SPARSE(csrilu02_numericBoost)(sparse, info, 1, &tolerance, const_cast<T*>(boost)));
        const auto call = [&](auto stage, auto... rest) {
            return stage(sparse, n, A.nnz, A.properties, ARRAYS(A), info, rest...);
        };
        void* buffer = BUFFER_OF(int, call, SPARSE(csrilu02_bufferSize));
        OK(call(SPARSE(csrilu02_analysis), LEVELS, buffer));
        OK(call(SPARSE(csrilu02), LEVELS, buffer));
        status = cusparseXcsrilu02_zeroPivot(sparse, info, pivot);
        OK(cusparseDestroyCsrilu02Info(info));
    } else {
        const auto info = GET(bsrilu02Info_t, cusparseCreateBsrilu02Info);
        if (boost) OK(SPARSE(bsrilu02_numericBoost)(sparse, info, 1, &tolerance, const_cast<T*>(boost)));
        const auto call = [&](auto stage, auto... rest) {
            return stage(sparse, A.direction, n / side, A.nnz, A.properties, ARRAYS(A), side, info, rest...);
        };
        void* buffer = BUFFER_OF(int, call, SPARSE(bsrilu02_bufferSize));
        OK(call(SPARSE(bsrilu02_analysis), LEVELS, buffer));
        OK(call(SPARSE(bsrilu02), LEVELS, buffer));
        status = cusparseXbsrilu02_zeroPivot(sparse, info, pivot);
        OK(cusparseDestroyBsrilu02Info(info));
    }
    return status;
}

static const Layout FACTORED[] = {{CSR, 1}, {BSR, 0, NARROW, 2, 2}};

IN_FOUR_PRECISIONS(incomplete_lu) {
    const cudaDataType type = Element<T>::type;
    const Factors factors(type);
    for (Layout layout : FACTORED) {
        const Arrays A(type, factors.l * factors.u, BAND, layout);
        int pivot = -7;
        OK(factor_lu<T>(A, &pivot));
        EQUAL(pivot, -1);
        HOLDS(A.values, Arrays(type, factors.together(), BAND, layout).values.read());
    }
}

IN_FOUR_PRECISIONS(a_zero_pivot_is_named_or_boosted) {
    const cudaDataType type = Element<T>::type;
    const auto with_pivot = [](double pivot, double below) {
        return identity(n).map([=](int i, int j, Number x) {
            return j != 4 ? x : i == 4 ? pivot : i == 5 ? below : 0;
        });
    };
    const Matrix pattern = with_pivot(1, 1);
    for (Layout layout : FACTORED) {
        const Round round{{layout.format}};
        int pivot = -7;
        FAILS(CUSPARSE_STATUS_ZERO_PIVOT, factor_lu<T>(Arrays(type, with_pivot(0, 1), pattern, layout), &pivot));
        EQUAL(pivot, 4 / layout.block_rows + layout.base);
        const Arrays A(type, with_pivot(0, 1), pattern, layout);
        const T boost = Element<T>::from(4);
        OK(factor_lu<T>(A, &pivot, &boost));
        HOLDS(A.values, Arrays(type, with_pivot(4, 0.25), pattern, layout).values.read());
    }
}

IN_FOUR_PRECISIONS(incomplete_cholesky) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const Matrix l = Factors(type).u.t(), pattern = lower(BAND);
    int pivot = -7;

    const Arrays A(type, l * l.h(), pattern, {});
    const auto info = GET(csric02Info_t, cusparseCreateCsric02Info);
    const auto call = [&](auto stage, auto... rest) {
        return stage(sparse, n, A.nnz, A.properties, ARRAYS(A), info, rest...);
    };
    void* buffer = BUFFER_OF(int, call, SPARSE(csric02_bufferSize));
    OK(call(SPARSE(csric02_analysis), LEVELS, buffer));
    OK(call(SPARSE(csric02), LEVELS, buffer));
    OK(cusparseXcsric02_zeroPivot(sparse, info, &pivot));
    HOLDS(A.values, Arrays(type, l, pattern, {}).values.read());
    OK(cusparseDestroyCsric02Info(info));

    const Arrays B(type, l * l.h(), pattern, FACTORED[1]), Lower(F32, pattern, FACTORED[1]);
    const auto other = GET(bsric02Info_t, cusparseCreateBsric02Info);
    const auto with_blocks = [&](auto stage, auto... rest) {
        return stage(sparse, B.direction, n / 2, B.nnz, B.properties, ARRAYS(B), 2, other, rest...);
    };
    buffer = BUFFER_OF(int, with_blocks, SPARSE(bsric02_bufferSize));
    OK(with_blocks(SPARSE(bsric02_analysis), LEVELS, buffer));
    OK(with_blocks(SPARSE(bsric02), LEVELS, buffer));
    OK(cusparseXbsric02_zeroPivot(sparse, other, &pivot));
    const Matrix is_lower = Lower.values.read();
    NEAR(T, B.values.read().map([&](int i, int, Number x) { return x * is_lower(i); }),
         Arrays(type, l, pattern, FACTORED[1]).values.read());
    OK(cusparseDestroyBsric02Info(other));
}

IN_FOUR_PRECISIONS(cholesky_names_a_zero_pivot) {
    Sparse sparse;
    const Matrix a = identity(n).map([](int i, int j, Number x) { return i == 5 && j == 4 ? 1 : x; });
    const Arrays A(Element<T>::type, a, {CSR, 1});
    const auto info = GET(csric02Info_t, cusparseCreateCsric02Info);
    void* buffer = BUFFER_OF(int, SPARSE(csric02_bufferSize), sparse, n, A.nnz, A.properties, ARRAYS(A), info);
    OK(SPARSE(csric02_analysis)(sparse, n, A.nnz, A.properties, ARRAYS(A), info, LEVELS, buffer));
    OK(SPARSE(csric02)(sparse, n, A.nnz, A.properties, ARRAYS(A), info, LEVELS, buffer));
    int pivot = -7;
    FAILS(CUSPARSE_STATUS_ZERO_PIVOT, cusparseXcsric02_zeroPivot(sparse, info, &pivot));
    EQUAL(pivot, 6);
    OK(cusparseDestroyCsric02Info(info));
}

TEST(a_missing_diagonal_is_found_by_the_analysis) {
    Sparse sparse;
    const Arrays A(F32, identity(n).map([](int i, int j, Number x) { return i == 7 ? j == 6 : x; }));
    const auto info = GET(csric02Info_t, cusparseCreateCsric02Info);
    void* buffer = BUFFER_OF(int, cusparseScsric02_bufferSize, sparse, n, A.nnz, A.properties, ARRAYS(A), info);
    OK(cusparseScsric02_analysis(sparse, n, A.nnz, A.properties, ARRAYS(A), info, LEVELS, buffer));
    const Values Pivot = integers(1);
    OK(cusparseSetPointerMode(sparse, CUSPARSE_POINTER_MODE_DEVICE));
    FAILS(CUSPARSE_STATUS_ZERO_PIVOT, cusparseXcsric02_zeroPivot(sparse, info, Pivot));
    HOLDS(Pivot, single(7));
    OK(cusparseDestroyCsric02Info(info));
}

// One diagonal of each matrix as a column, with zeros where it leaves the matrix.
static Matrix diagonals(const std::vector<Matrix>& all, int offset) {
    const auto element = [&](int i, int j) { return i + offset < 0 || i + offset >= n ? 0 : all[j](i, i + offset); };
    return {n, int(all.size()), element};
}

IN_FOUR_PRECISIONS(banded_solves) {
    Sparse sparse;
    const cudaDataType type = Element<T>::type;
    const auto banded = [](int width) { return band(dominant<T>(n), width, width); };
    const Matrix a = banded(1), other = banded(1), x = random(type, n, 2);
    {
        const Values L(type, diagonals({a}, -1)), D(type, diagonals({a}, 0)), U(type, diagonals({a}, 1));
        const Dense B(type, a * x), C(type, a * x);
        // JAX asks before it has any array.
        void* buffer = BUFFER(SPARSE(gtsv2_bufferSizeExt), sparse, n, 2, nullptr, nullptr, nullptr, nullptr, B.ld);
        OK(SPARSE(gtsv2)(sparse, n, 2, L, D, U, B.values, B.ld, buffer));
        HOLDS(B, x);
        buffer = BUFFER(SPARSE(gtsv2_nopivot_bufferSizeExt), sparse, n, 2, L, D, U, C.values, C.ld);
        OK(SPARSE(gtsv2_nopivot)(sparse, n, 2, L, D, U, C.values, C.ld, buffer));
        HOLDS(C, x);
    }
    const auto sides = [&](const std::vector<Matrix>& all) {
        return beside(all[0] * x.part(0, 1), all[1] * x.part(1, 1));
    };
    std::vector<Matrix> both{a, other};
    {
        const Values L(type, diagonals(both, -1)), D(type, diagonals(both, 0)), U(type, diagonals(both, 1));
        const Values X(type, sides(both));
        void* buffer = BUFFER(SPARSE(gtsv2StridedBatch_bufferSizeExt), sparse, n, L, D, U, X, 2, n);
        OK(SPARSE(gtsv2StridedBatch)(sparse, n, L, D, U, X, 2, n, buffer));
        HOLDS(X, x);
    }
    const auto interleaved = [&](int offset) { return Values(type, diagonals(both, offset).t()); };
    for (int algorithm : {0, 1, 2}) {
        const Values L = interleaved(-1), D = interleaved(0), U = interleaved(1), X(type, sides(both).t());
        void* buffer = BUFFER(SPARSE(gtsvInterleavedBatch_bufferSizeExt), sparse, algorithm, n, L, D, U, X, 2);
        OK(SPARSE(gtsvInterleavedBatch)(sparse, algorithm, n, L, D, U, X, 2, buffer));
        HOLDS(X, x.t());
    }
    both = {banded(2), banded(2)};
    const Values S = interleaved(-2), L = interleaved(-1), D = interleaved(0), U = interleaved(1), W = interleaved(2);
    const Values X(type, sides(both).t());
    void* buffer = BUFFER(SPARSE(gpsvInterleavedBatch_bufferSizeExt), sparse, 0, n, S, L, D, U, W, X, 2);
    OK(SPARSE(gpsvInterleavedBatch)(sparse, 0, n, S, L, D, U, W, X, 2, buffer));
    HOLDS(X, x.t());
}

IN_FOUR_PRECISIONS(neighbours_get_different_colours) {
    Sparse sparse;
    const Arrays A(Element<T>::type, BAND);
    const Values Colours = integers(n), Order = integers(n);
    const typename Element<T>::Real fraction = 1;
    const auto info = GET(cusparseColorInfo_t, cusparseCreateColorInfo);
    int count = -7;
    OK(SPARSE(csrcolor)(sparse, n, A.nnz, A.properties, ARRAYS(A), &fraction, &count, Colours, Order, info));
    const Matrix colours = Colours.read();
    CHECK(count >= 3);
    for (int i = 2; i < n; i++) CHECK(colours(i) != colours(i - 1) && colours(i) != colours(i - 2));
    OK(cusparseDestroyColorInfo(info));
}
