// What the tests of cuSPARSE share. Types and formats are values here, so that a case can loop over them.

#pragma once

#define DISABLE_CUSPARSE_DEPRECATED
#include <cusparse.h>

#include "blas.h"

// Of four routines the one for the type T, and of two the one for the real type T.
#define SPARSE(name) \
    std::get<precision<T>>(std::tuple{&cusparseS##name, &cusparseD##name, &cusparseC##name, &cusparseZ##name})
#define REAL_SPARSE(name) std::get<precision<T>>(std::tuple{&cusparseS##name, &cusparseD##name})

#define IN_TWO_PRECISIONS(name)        \
    template <class T>                 \
    static void name();                \
    TEST(name##_s) { name<float>(); }  \
    TEST(name##_d) { name<double>(); } \
    template <class T>                 \
    static void name()

constexpr cudaDataType F32 = CUDA_R_32F, F64 = CUDA_R_64F, C32 = CUDA_C_32F, C64 = CUDA_C_64F;
constexpr cudaDataType F16 = CUDA_R_16F, BF16 = CUDA_R_16BF, I8 = CUDA_R_8I, I32 = CUDA_R_32I;
constexpr cudaDataType FULL_TYPES[] = {F32, F64, C32, C64};
constexpr auto PLAIN = CUSPARSE_OPERATION_NON_TRANSPOSE, TRANSPOSE = CUSPARSE_OPERATION_TRANSPOSE,
               ADJOINT = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
constexpr auto BY_ROW = CUSPARSE_ORDER_ROW, BY_COLUMN = CUSPARSE_ORDER_COL;
constexpr auto NARROW = CUSPARSE_INDEX_32I, WIDE = CUSPARSE_INDEX_64I;
constexpr auto CSR = CUSPARSE_FORMAT_CSR, CSC = CUSPARSE_FORMAT_CSC, COO = CUSPARSE_FORMAT_COO,
               BLOCKED_ELL = CUSPARSE_FORMAT_BLOCKED_ELL;
// Release 11 has no names for these.
constexpr auto BSR = cusparseFormat_t(6), SLICED_ELL = cusparseFormat_t(7);
constexpr auto LEVELS = CUSPARSE_SOLVE_POLICY_USE_LEVEL;

struct Sparse {
    cusparseHandle_t handle = GET(cusparseHandle_t, cusparseCreate);

    ~Sparse() { OK(cusparseDestroy(handle)); }
    operator cusparseHandle_t() const { return handle; }
};

// Says which round of a loop failed.
struct Round {
    std::vector<int> settings;
    int failed_before = failed_checks;

    ~Round() {
        if (failed_checks == failed_before) return;
        std::cout << "  with";
        for (int setting : settings) std::cout << " " << setting;
        std::cout << std::endl;
    }
};

inline bool is_complex(cudaDataType type) {
    return type == C32 || type == C64 || type == CUDA_C_16F || type == CUDA_C_16BF;
}

// Calls `use` with a value of the type that a real or an imaginary part has.
template <class Use>
auto with_part(cudaDataType type, Use use) {
    switch (type) {
        case I8: return use(int8_t());
        case I32: return use(int());
        case F16: case CUDA_C_16F: return use(__half());
        case BF16: case CUDA_C_16BF: return use(__nv_bfloat16());
        case F32: case C32: return use(float());
        case F64: case C64: return use(double());
        default: return use(int64_t());
    }
}
template <>
struct Element<int64_t> {
    static constexpr double tolerance = 0;
    static int64_t from(Number x) { return x.real(); }
    static Number widen(int64_t x) { return x; }
};

inline std::vector<char> bytes_of(cudaDataType type, const std::vector<Number>& numbers) {
    return with_part(type, [&](auto part) {
        std::vector<char> bytes;
        for (Number number : numbers)
            for (int i = 0; i <= is_complex(type); i++) {
                part = Element<decltype(part)>::from(i ? number.imag() : number.real());
                bytes.insert(bytes.end(), reinterpret_cast<char*>(&part), reinterpret_cast<char*>(&part + 1));
            }
        return bytes;
    });
}

inline Matrix column_of(const std::vector<Number>& numbers) {
    return {int(numbers.size()), 1, [&](int i, int) { return numbers[i]; }};
}

// Numbers in the context's memory, which pass for a pointer of any type.
struct Values {
    cudaDataType type = I32;
    int count = 0;
    void* data = nullptr;
    double tolerance = 0;

    Values() = default;
    Values(cudaDataType type, const std::vector<Number>& numbers) : type(type), count(numbers.size()) {
        if (count) data = reinterpret_cast<void*>(to_device(bytes_of(type, numbers)));
        tolerance = with_part(type, [](auto part) { return Element<decltype(part)>::tolerance; });
    }
    Values(cudaDataType type, const Matrix& matrix) : Values(type, matrix.values) {}
    template <class T>
    operator T*() const { return static_cast<T*>(data); }

    // As many, for a routine to fill.
    Values blank() const { return {type, std::vector<Number>(count, -7)}; }

    void write(const std::vector<Number>& numbers) const {
        const std::vector<char> bytes = bytes_of(type, numbers);
        OK(cuMemcpyHtoD(CUdeviceptr(data), bytes.data(), bytes.size()));
        OK(cuStreamSynchronize(nullptr));
    }

    Matrix read() const {
        if (!count) return column_of({});
        return with_part(type, [&](auto part) {
            const int step = 1 + is_complex(type);
            const auto parts = to_host<decltype(part)>(CUdeviceptr(data), count * step);
            const auto real = [&](int i) { return Element<decltype(part)>::widen(parts[i]).real(); };
            return Matrix(count, 1, [&](int i, int) { return Number(real(i * step), step > 1 ? real(2 * i + 1) : 0); });
        });
    }
};

inline Values integers(int count) { return {I32, std::vector<Number>(count, -7)}; }

// A scalar on the host. A real type drops its imaginary part.
struct Factor {
    Number value;
    std::vector<char> bytes;

    Factor(cudaDataType type, Number number)
        : value(number.real(), is_complex(type) ? number.imag() : 0), bytes(bytes_of(type, {value})) {}
    template <class T>
    operator T*() const { return reinterpret_cast<T*>(const_cast<char*>(bytes.data())); }
};
inline Matrix operator*(const Factor& factor, const Matrix& m) { return factor.value * m; }

#define SPARSE_FACTORS(type) const Factor alpha(type, {2, -0.5}), beta(type, {-3, 0.25})

// Asks for a buffer's size, which is the function's last parameter, and gives such a buffer.
#define BUFFER_OF(Size, ...) reinterpret_cast<void*>(GET(CUdeviceptr, cuMemAlloc, GET_LAST(Size, __VA_ARGS__) + 8))
#define BUFFER(...) BUFFER_OF(size_t, __VA_ARGS__)

inline Matrix random(cudaDataType type, int rows, int columns = 1) {
    if (type == I8 || type == I32) return 4.0 * sample<float>(rows, columns);
    return is_complex(type) ? sample<cuComplex>(rows, columns) : sample<float>(rows, columns);
}

// Has a fixed pattern, in which row 2 is empty. Each `shift` gives another with as many elements.
inline Matrix scattered(cudaDataType type, int rows, int columns, int shift = 0) {
    return random(type, rows, columns).map([=](int i, int j, Number x) {
        const int k = (j + shift) % columns;
        return i == 2 || (i * i + 2 * k + i * k) % 5 > 1 ? 0 : x == 0.0 ? 1 : x;
    });
}

// Well conditioned in either triangle, even with ones in place of its diagonal.
inline Matrix solvable(cudaDataType type, int n) { return 0.25 * scattered(type, n, n) + 4.0 * identity(n); }

inline Matrix filled(int rows, int columns, Number x) { return {rows, columns, [=](int, int) { return x; }}; }
inline Matrix pattern_of(const Matrix& m) { return m.map([](int, int, Number x) { return x != 0.0; }); }
inline Matrix applied(cusparseOperation_t op, const Matrix& m) {
    return op == PLAIN ? m : op == ADJOINT ? m.h() : m.t();
}

inline Matrix triangle(const Matrix& m, bool is_upper, bool is_unit) {
    return (is_upper ? upper(m) : lower(m)).map([=](int i, int j, Number x) { return i == j && is_unit ? 1 : x; });
}

struct Vector {
    Values values;
    double tolerance = values.tolerance;
    cusparseDnVecDescr_t descriptor = GET(cusparseDnVecDescr_t, cusparseCreateDnVec, values.count, values, values.type);

    Vector(cudaDataType type, const Matrix& matrix) : values(type, matrix) {}
    Vector(const Vector&) = delete;
    ~Vector() { OK(cusparseDestroyDnVec(descriptor)); }
    operator cusparseDnVecDescr_t() const { return descriptor; }

    Matrix read() const { return values.read(); }
};

// A dense matrix, or a batch given side by side. Reading it checks that its padding is untouched.
struct Dense {
    static constexpr double filler = 96;
    int rows, columns, batch, ld, stride;
    cusparseOrder_t order;
    Values values;
    double tolerance;
    cusparseDnMatDescr_t descriptor;

    Dense(cudaDataType type, const Matrix& m, cusparseOrder_t order = BY_COLUMN, int batch = 1, int padding = 3)
        : rows(m.rows), columns(m.columns / batch), batch(batch), ld((order == BY_ROW ? columns : rows) + padding),
          stride(ld * (order == BY_ROW ? rows : columns)), order(order) {
        std::vector<Number> numbers(batch * stride, filler);
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < m.columns; j++) numbers[place(i, j)] = m(i, j);
        values = {type, numbers};
        tolerance = values.tolerance;
        descriptor = GET(cusparseDnMatDescr_t, cusparseCreateDnMat, rows, columns, ld, values.data, type, order);
        if (batch > 1) OK(cusparseDnMatSetStridedBatch(descriptor, batch, stride));
    }
    Dense(const Dense&) = delete;
    ~Dense() { OK(cusparseDestroyDnMat(descriptor)); }
    operator cusparseDnMatDescr_t() const { return descriptor; }

    int place(int i, int j) const {
        return j / columns * stride + (order == BY_ROW ? i * ld + j % columns : i + j % columns * ld);
    }

    Matrix read() const {
        const Matrix all = values.read();
        CHECK(std::count(all.values.begin(), all.values.end(), filler) >= all.rows - rows * columns * batch);
        return {rows, columns * batch, [&](int i, int j) { return all(place(i, j)); }};
    }
};

struct Layout {
    cusparseFormat_t format = CSR;
    int base = 0;
    cusparseIndexType_t index = NARROW;
    // A slice has `block_rows` too.
    int block_rows = 1, block_columns = 1;
    cusparseOrder_t order = BY_ROW;
    // The indices of each row fall.
    bool is_unsorted = false;
};

// The arrays of a sparse matrix, or of a batch given side by side. In COO the `offsets` are the rows.
struct Arrays {
    Layout layout;
    int rows, columns, batch;
    // Of one member, and counting blocks in BSR.
    int nnz = 0;
    // In blocks, of Blocked ELL.
    int width = 0;
    Values offsets, indices, values;
    cusparseIndexBase_t base = cusparseIndexBase_t(layout.base);
    cusparseDirection_t direction = layout.order == BY_ROW ? CUSPARSE_DIRECTION_ROW : CUSPARSE_DIRECTION_COLUMN;
    cusparseMatDescr_t properties = GET(cusparseMatDescr_t, cusparseCreateMatDescr);

    Arrays(cudaDataType type, const Matrix& m, Layout layout = {}, int batch = 1) : Arrays(type, m, m, layout, batch) {}

    // It has an element wherever `pattern` is not zero.
    Arrays(cudaDataType type, const Matrix& m, const Matrix& pattern, Layout layout, int batch = 1)
        : layout(layout), rows(m.rows), columns(m.columns / batch), batch(batch) {
        for (int i = 0; i < batch; i++) {
            const Matrix member = m.part(i * columns, columns), mask = pattern.part(i * columns, columns);
            layout.format == CSC ? add(member.t(), mask.t()) : add(member, mask);
        }
        const cudaDataType index = layout.index == WIDE ? CUDA_R_64I : I32;
        offsets = {index, starts}, indices = {index, places}, values = {type, numbers};
        OK(cusparseSetMatIndexBase(properties, base));
    }

    // With room for as many elements, for a routine to fill.
    Arrays blank() const {
        Arrays other = *this;
        other.offsets = offsets.blank(), other.indices = indices.blank(), other.values = values.blank();
        return other;
    }

    void set_triangle(bool is_upper, bool is_unit) const {
        OK(cusparseSetMatFillMode(properties, cusparseFillMode_t(is_upper)));
        OK(cusparseSetMatDiagType(properties, cusparseDiagType_t(is_unit)));
    }

  private:
    std::vector<Number> starts, places, numbers;

    void add(const Matrix& m, const Matrix& pattern) {
        const bool is_sliced = layout.format == SLICED_ELL;
        const int high = is_sliced ? 1 : layout.block_rows, wide = layout.block_columns;
        std::vector<std::vector<int>> lines(m.rows / high);
        nnz = 0;
        for (int i = 0; i < m.rows / high; i++) {
            for (int j = 0; j < m.columns / wide; j++) {
                bool is_kept = false;
                for (int k = 0; k < high * wide; k++)
                    is_kept |= pattern(i * high + k / wide, j * wide + k % wide) != 0.0;
                if (is_kept) lines[i].insert(layout.is_unsorted ? lines[i].begin() : lines[i].end(), j), nnz++;
            }
            width = std::max<int>(width, lines[i].size());
        }
        is_sliced ? slice(m, lines) : layout.format == BLOCKED_ELL ? pad(m, lines) : compress(m, lines);
    }

    void compress(const Matrix& m, const std::vector<std::vector<int>>& lines) {
        const int high = layout.block_rows, wide = layout.block_columns;
        if (layout.format != COO) starts.push_back(layout.base);
        for (size_t i = 0; i < lines.size(); i++) {
            if (layout.format != COO) starts.push_back(starts.back() + double(lines[i].size()));
            for (int j : lines[i]) {
                if (layout.format == COO) starts.push_back(i + layout.base);
                places.push_back(j + layout.base);
                for (int k = 0; k < high * wide; k++)
                    numbers.push_back(layout.order == BY_ROW ? m(i * high + k / wide, j * wide + k % wide)
                                                             : m(i * high + k % high, j * wide + k / high));
            }
        }
    }

    void pad(const Matrix& m, const std::vector<std::vector<int>>& lines) {
        const int side = layout.block_rows;
        for (int i = 0; i < m.rows; i++)
            for (size_t k = 0; k < size_t(width); k++) {
                const int j = k < lines[i / side].size() ? lines[i / side][k] : -1;
                if (i % side == 0) places.push_back(j < 0 ? j : j + layout.base);
                for (int l = 0; l < side; l++) numbers.push_back(j < 0 ? 0 : m(i, j * side + l));
            }
    }

    void slice(const Matrix& m, std::vector<std::vector<int>> lines) {
        const size_t size = layout.block_rows;
        lines.resize((lines.size() + size - 1) / size * size);
        starts.push_back(layout.base);
        for (size_t first = 0; first < lines.size(); first += size) {
            size_t longest = 0;
            for (size_t i = first; i < first + size; i++) longest = std::max(longest, lines[i].size());
            for (size_t k = 0; k < longest; k++)
                for (size_t i = first; i < first + size; i++) {
                    places.push_back(k < lines[i].size() ? lines[i][k] + layout.base : -1);
                    numbers.push_back(k < lines[i].size() ? m(i, lines[i][k]) : 0);
                }
            starts.push_back(places.size() + layout.base);
        }
    }
};

#define SAME_PATTERN(actual, expected) \
    HOLDS(actual.offsets, expected.offsets.read()), HOLDS(actual.indices, expected.indices.read())
#define SAME_ARRAYS(actual, expected) SAME_PATTERN(actual, expected), HOLDS(actual.values, expected.values.read())

// The three arrays in the order in which most of the older routines take them, and the two of the pattern.
#define ARRAYS(a) a.values, a.offsets, a.indices
#define PATTERN(a) a.offsets, a.indices

// Arrays with a descriptor of the generic API.
struct Stored : Arrays {
    cusparseSpMatDescr_t descriptor = nullptr;

    template <class... Arguments>
    Stored(cudaDataType type, const Arguments&... arguments) : Stored(Arrays(type, arguments...)) {}

    explicit Stored(const Arrays& arrays) : Arrays(arrays) {
        const auto [format, first, index, high, wide, order, is_unsorted] = layout;
        const cudaDataType type = values.type;
        if (format == CSR || format == CSC)
            OK((format == CSR ? cusparseCreateCsr : cusparseCreateCsc)(&descriptor, rows, columns, nnz, offsets,
                                                                       indices, values, index, index, base, type));
        if (format == COO)
            OK(cusparseCreateCoo(&descriptor, rows, columns, nnz, offsets, indices, values, index, base, type));
        if (format == BLOCKED_ELL)
            OK(cusparseCreateBlockedEll(&descriptor, rows, columns, high, width * high, indices, values, index, base,
                                        type));
#if CUSPARSE_VER_MAJOR > 11
        if (format == BSR)
            OK(cusparseCreateBsr(&descriptor, rows / high, columns / wide, nnz, high, wide, offsets, indices, values,
                                 index, index, base, type, order));
        if (format == SLICED_ELL)
            OK(cusparseCreateSlicedEll(&descriptor, rows, columns, nnz, values.count, high, offsets, indices, values,
                                       index, index, base, type));
        if (batch > 1 && format == BSR)
            OK(cusparseBsrSetStridedBatch(descriptor, batch, rows / high + 1, nnz, nnz * high * wide));
#endif
        if (batch > 1 && format == CSR) OK(cusparseCsrSetStridedBatch(descriptor, batch, rows + 1, nnz));
        if (batch > 1 && format == COO) OK(cusparseCooSetStridedBatch(descriptor, batch, nnz));
    }
    Stored(const Stored&) = delete;
    ~Stored() { OK(cusparseDestroySpMat(descriptor)); }
    operator cusparseSpMatDescr_t() const { return descriptor; }

    void set_triangle(int is_upper, int is_unit) const {
        OK(cusparseSpMatSetAttribute(descriptor, CUSPARSE_SPMAT_FILL_MODE, &is_upper, sizeof(int)));
        OK(cusparseSpMatSetAttribute(descriptor, CUSPARSE_SPMAT_DIAG_TYPE, &is_unit, sizeof(int)));
    }
};

inline void multiply(cusparseHandle_t sparse, cusparseOperation_t op, const void* alpha, cusparseSpMatDescr_t a,
                     const Vector& x, const void* beta, const Vector& y, cudaDataType compute,
                     cusparseSpMVAlg_t algorithm = CUSPARSE_SPMV_ALG_DEFAULT) {
    void* buffer = BUFFER(cusparseSpMV_bufferSize, sparse, op, alpha, a, x, beta, y, compute, algorithm);
    OK(cusparseSpMV(sparse, op, alpha, a, x, beta, y, compute, algorithm, buffer));
}
