// cuSOLVER: sparse solvers and orderings.

#include "solver.h"

#include <cusolverSp.h>

#include <numeric>

#define SP(name) \
    std::get<precision<T>>(std::tuple{&cusolverSpS##name, &cusolverSpD##name, &cusolverSpC##name, &cusolverSpZ##name})

constexpr int n = 6;

struct Sparse {
    cusolverSpHandle_t handle = GET(cusolverSpHandle_t, cusolverSpCreate);

    ~Sparse() { OK(cusolverSpDestroy(handle)); }
    operator cusolverSpHandle_t() const { return handle; }
};

template <class T>
std::vector<T> elements(const Matrix& m) {
    std::vector<T> values;
    for (Number x : m.values) values.push_back(Element<T>::from(x));
    return values;
}

template <class T>
Matrix widened(const std::vector<T>& values) {
    return {int(values.size()), 1, [&](int i, int) { return Element<T>::widen(values[i]); }};
}

template <class T>
T* on_device(const std::vector<T>& values) {
    return reinterpret_cast<T*>(to_device(values));
}

template <class T>
struct Csr {
    cusparseMatDescr_t description = GET(cusparseMatDescr_t, cusparseCreateMatDescr);
    std::vector<T> values;
    std::vector<int> starts, columns;

    explicit Csr(const Matrix& m, int base = 0) : starts{base} {
        OK(cusparseSetMatIndexBase(description, cusparseIndexBase_t(base)));
        for (int i = 0; i < m.rows; starts.push_back(columns.size() + base), i++) {
            for (int j = 0; j < m.columns; j++) {
                if (m(i, j) == 0.0) continue;
                values.push_back(Element<T>::from(m(i, j)));
                columns.push_back(j + base);
            }
        }
    }
    ~Csr() { OK(cusparseDestroyMatDescr(description)); }
};

#define PATTERN(a) a.columns.size(), a.description, a.starts.data(), a.columns.data()
#define ON_HOST(a) a.columns.size(), a.description, a.values.data(), a.starts.data(), a.columns.data()
#define ON_DEVICE(a) a.columns.size(), a.description, on_device(a.values), on_device(a.starts), on_device(a.columns)

// A band with a full first row and column, which every ordering would move.
static Matrix arrow(const Matrix& m) {
    return m.map([](int i, int j, Number x) { return std::abs(i - j) <= 1 || i * j == 0 ? x : 0; });
}

template <class T, class Routine>
void solves_on_host(Routine routine, const Matrix& p, int reorder) {
    Sparse sparse;
    const Matrix x = sample<T>(n);
    const Csr<T> a(p, reorder % 2);
    std::vector<T> found(n);
    EQUAL(GET_LAST(int, routine, sparse, n, ON_HOST(a), elements<T>(p * x).data(), 1e-6, reorder, found.data()), -1);
    NEAR(T, widened(found), x);
}

template <class T, class Routine>
void solves_on_device(Routine routine, const Matrix& p, const Matrix& stored, int reorder) {
    Sparse sparse;
    const CUstream stream = new_stream();
    OK(cusolverSpSetStream(sparse, stream));
    CHECK(GET_LAST(cudaStream_t, cusolverSpGetStream, sparse) == stream);
    const Matrix x = sample<T>(n);
    const Csr<T> a(stored, reorder % 2);
    const Array<T> B(p * x), X(zeros(n));
    EQUAL(GET_LAST(int, routine, sparse, n, ON_DEVICE(a), B, 1e-6, reorder, X), -1);
    OK(cuStreamSynchronize(stream));
    HOLDS(X, x);
}

IN_FOUR_PRECISIONS(systems) {
    const Matrix general = arrow(dominant<T>(n)), positive = arrow(definite<T>(n));
    for (int reorder : {0, 1, 2, 3}) {
        solves_on_device<T>(SP(csrlsvqr), general, general, reorder);
        solves_on_device<T>(SP(csrlsvchol), positive, reorder ? positive : lower(positive), reorder);
        solves_on_host<T>(SP(csrlsvqrHost), general, reorder);
        solves_on_host<T>(SP(csrlsvluHost), general, reorder);
        solves_on_host<T>(SP(csrlsvcholHost), positive, reorder);
    }
}

TEST(the_first_small_pivot_is_named) {
    Sparse sparse;
    const Csr<double> nearly(diagonal(column({1, 1e-9, 1}))), negative(diagonal(column({1, 1, -1})));
    const Array<double> B(column({1, 1, 1})), X(zeros(3));
    EQUAL(GET_LAST(int, cusolverSpDcsrlsvqr, sparse, 3, ON_DEVICE(nearly), B, 1e-3, 0, X), 1);
    EQUAL(GET_LAST(int, cusolverSpDcsrlsvchol, sparse, 3, ON_DEVICE(nearly), B, 1e-3, 0, X), 1);
    // One at which the factorisation breaks down is counted from one.
    EQUAL(GET_LAST(int, cusolverSpDcsrlsvchol, sparse, 3, ON_DEVICE(negative), B, 1e-3, 0, X), 3);
}

IN_FOUR_PRECISIONS(the_eigenvalue_near_a_guess) {
    Sparse sparse;
    const Matrix p = upper(arrow(0.25 * sample<T>(n, n))) + diagonal(column({2, 4, 6, 8, 10, 12}));
    const Matrix start(n, 1, [](int, int) { return 1; });
    const Csr<T> a(p);
    const T guess = Element<T>::from(p(2, 2) + 0.125);
    const auto check = [&](const Matrix& value, const Matrix& x) {
        NEAR(T, value, single(p(2, 2)));
        NEAR(T, p * x, value(0) * x);
        ORTHONORMAL(T, x);
    };
    const Array<T> Value(zeros(1)), X(zeros(n));
    const double tolerance = Element<T>::tolerance / 16;
    OK(SP(csreigvsi)(sparse, n, ON_DEVICE(a), guess, Array<T>(start), 100, tolerance, Value, X));
    check(Value.read(), X.read());
    std::vector<T> value(1), x(n);
    OK(SP(csreigvsiHost)(sparse, n, ON_HOST(a), guess, elements<T>(start).data(), 100, tolerance, &value[0], &x[0]));
    check(widened(value), widened(x));
}

IN_FOUR_PRECISIONS(least_squares_of_a_batch) {
    Sparse sparse;
    constexpr int columns = 4;
    const Matrix p = arrow(dominant<T>(n)).part(0, columns), x = sample<T>(columns, 2);
    Csr<T> a(p);
    for (T value : Csr<T>(2.0 * p).values) a.values.push_back(value);
    const Array<T> B(beside(p * x.part(0, 1), 2.0 * p * x.part(1, 1)), 0), X(zeros(columns, 2), 0);
    const csrqrInfo_t info = GET(csrqrInfo_t, cusolverSpCreateCsrqrInfo);
    OK(cusolverSpXcsrqrAnalysisBatched(sparse, n, columns, a.columns.size(), a.description, on_device(a.starts),
                                       on_device(a.columns), info));
    size_t internal, size;
    OK(SP(csrqrBufferInfoBatched)(sparse, n, columns, ON_DEVICE(a), 2, info, &internal, &size));
    OK(SP(csrqrsvBatched)(sparse, n, columns, ON_DEVICE(a), B, X, 2, info, device_bytes(size)));
    HOLDS(X, x);
    OK(cusolverSpDestroyCsrqrInfo(info));
}

static bool is_permutation(const std::vector<int>& p) {
    std::vector<int> all(p.size());
    std::iota(all.begin(), all.end(), 0);
    return std::is_permutation(p.begin(), p.end(), all.begin());
}

TEST(orderings_move_the_centre_of_a_star_back) {
    Sparse sparse;
    const Csr<double> star(Matrix(n, n, [](int i, int j) { return i == j || i * j == 0; }));
    std::vector<int> amd(n), mdq(n), dissection(n);
    OK(cusolverSpXcsrsymamdHost(sparse, n, PATTERN(star), amd.data()));
    OK(cusolverSpXcsrsymmdqHost(sparse, n, PATTERN(star), mdq.data()));
    OK(cusolverSpXcsrmetisndHost(sparse, n, PATTERN(star), nullptr, dissection.data()));
    for (const std::vector<int>& p : {amd, mdq, dissection}) CHECK(is_permutation(p) && p[n - 1] * p[n - 2] == 0);
}

TEST(a_shuffled_path_becomes_tridiagonal_again) {
    Sparse sparse;
    const int place[n] = {3, 0, 5, 1, 4, 2};
    const Matrix path(n, n, [&](int i, int j) { return std::abs(place[i] - place[j]) <= 1 ? 1 + i + n * j : 0; });
    Csr<double> a(path);
    std::vector<int> p(n), map(a.values.size());
    OK(cusolverSpXcsrsymrcmHost(sparse, n, PATTERN(a), p.data()));
    CHECK(is_permutation(p));
    const Matrix permuted = path.map([&](int i, int j, Number) { return path(p[i], p[j]); });
    NEAR(double, permuted, band(permuted, 1, 1));

    std::iota(map.begin(), map.end(), 0);
    const size_t size = GET_LAST(size_t, cusolverSpXcsrperm_bufferSizeHost, sparse, n, n, PATTERN(a), &p[0], &p[0]);
    std::vector<char> buffer(size);
    OK(cusolverSpXcsrpermHost(sparse, n, n, PATTERN(a), p.data(), p.data(), map.data(), buffer.data()));
    const Csr<double> expected(permuted);
    CHECK(a.starts == expected.starts && a.columns == expected.columns);
    for (size_t i = 0; i < map.size(); i++) EQUAL(a.values[map[i]], expected.values[i]);
}

TEST(a_symmetric_pattern_is_recognised) {
    Sparse sparse;
    const Matrix full(n, n, [](int i, int) { return i + 1; });
    for (int below : {1, 2}) {
        const Csr<double> a(band(full, below, 1));
        const int *starts = a.starts.data(), *indices = a.columns.data(), count = a.columns.size();
        EQUAL(GET_LAST(int, cusolverSpXcsrissymHost, sparse, n, count, a.description, starts, starts + 1, indices),
              int(below == 1));
    }
}
