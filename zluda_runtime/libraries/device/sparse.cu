// What cuSPARSE has and rocSPARSE lacks: other types, formats and orders. src/sparse launches these.

#include "sparse/arrays.h"

struct Combination {
    Factor alpha, beta;
    Dense from, to;
};

// to = alpha * from + beta * to. A term is not read if it is null or its factor is zero.
template <class Real>
INLINE void combine(const Combination& it) {
    const auto alpha = it.alpha.get<Real>(), beta = it.beta.get<Real>();
    // A complex product would turn an infinity's other part into a NaN.
    const auto scaled = [](Complex<Real> factor, Complex<Real> value) {
        return factor.y == 0 ? Complex<Real>{factor.x * value.x, factor.x * value.y} : factor * value;
    };
    it.to.for_each_place([&](Place place, i64 member) {
        const Dense &from = it.from, &to = it.to;
        Complex<Real> sum{};
        if (from.values && alpha != Complex<Real>{})
            sum = scaled(alpha, load<Real>(from.values, from.type, from.index(place, member), from.conjugates));
        if (beta != Complex<Real>{}) sum = sum + scaled(beta, load<Real>(to.values, to.type, to.index(place, member)));
        store(to.values, to.type, to.index(place, member), sum);
    });
}

KERNEL carmine_sparse_combine_f32(Combination it) { combine<f32>(it); }
KERNEL carmine_sparse_combine_f64(Combination it) { combine<f64>(it); }

struct Exchange {
    Matrix sparse;
    Dense dense;
    u32 size;
};

KERNEL carmine_sparse_scatter(Exchange it) {
    for_each(it.sparse.stored, [&](i64 position) {
        const Place place = it.sparse.locate(position);
        if (it.sparse.has(place)) copy(it.size, it.dense.values, it.dense.index(place), it.sparse.values, position);
    });
}

KERNEL carmine_sparse_gather(Exchange it) {
    for_each(it.sparse.stored, [&](i64 position) {
        const Place place = it.sparse.locate(position);
        copy(it.size, it.sparse.values, position, it.sparse.has(place) ? it.dense.values : 0, it.dense.index(place));
    });
}

struct Product {
    Factor alpha, beta;
    Matrix a;
    Dense b, c;
};

// c = alpha * a * b + beta * c, with a thread for each element of c. All three hold numbers of type T.
template <class T>
INLINE void multiply(const Product& it, T alpha, T beta) {
    const auto read = [](u64 array, i64 index, bool conjugates) -> T {
        if constexpr (requires { alpha.x; }) {
            const auto x = at<decltype(alpha.x)>(array, 2 * index), y = at<decltype(alpha.x)>(array, 2 * index + 1);
            return {x, conjugates ? -y : y};
        } else {
            return at<T>(array, index);
        }
    };
    it.c.for_each_place([&](Place place, i64) {
        T sum{};
        it.a.for_each_in_row(place.row, [&](i64 column, i64 position) {
            const T factor = read(it.b.values, it.b.index({column, place.column}), it.b.conjugates);
            sum = sum + read(it.a.values, position, false) * factor;
        });
        const i64 index = it.c.index(place);
        ((T*)it.c.values)[index] = beta == T{} ? alpha * sum : alpha * sum + beta * read(it.c.values, index, false);
    });
}

KERNEL carmine_sparse_multiply_i32(Product it) { multiply<i32>(it, it.alpha.get<f64>().x, it.beta.get<f64>().x); }
KERNEL carmine_sparse_multiply_f32(Product it) { multiply(it, it.alpha.get<f32>().x, it.beta.get<f32>().x); }
KERNEL carmine_sparse_multiply_f64(Product it) { multiply(it, it.alpha.get<f64>().x, it.beta.get<f64>().x); }
KERNEL carmine_sparse_multiply_c32(Product it) { multiply(it, it.alpha.get<f32>(), it.beta.get<f32>()); }
KERNEL carmine_sparse_multiply_c64(Product it) { multiply(it, it.alpha.get<f64>(), it.beta.get<f64>()); }

enum Part : u32 { WHOLE, LOWER, UPPER };

struct Listing {
    Matrix from, to;
    Part part;
    bool transposes;
};

// Writes the places of the values of `from` as those of `to`, which is in COO. What is padding, or is not strictly
// within the part, gets the row after the last. The places that `to` has beyond are those of the diagonal.
KERNEL carmine_sparse_list(Listing it) {
    for_each(it.to.stored, [&](i64 position) {
        Place place{position - it.from.stored, position - it.from.stored};
        if (position < it.from.stored) {
            place = it.from.locate(position);
            if (it.transposes) place = {place.column, place.row};
            const bool is_within =
                it.part == WHOLE || (it.part == LOWER ? place.column < place.row : place.column > place.row);
            if (!it.to.has(place) || !is_within) place = {it.to.rows, 0};
        }
        store_index(it.to.offsets, it.to.offset_type, position, place.row);
        store_index(it.to.indices, it.to.index_type, position, place.column);
    });
}

// `to` is a triangle in sorted CSR, with a place for the diagonal in each row.
struct Diagonal {
    Matrix from, to;
    Part part;
    bool conjugates;
};

// Copies the diagonal of `from`, which is all ones if it has no values. rocSPARSE would take a zero for a one, so that
// becomes the least subnormal number, whose reciprocal is infinite too.
KERNEL carmine_sparse_take_diagonal(Diagonal it) {
    const Matrix &from = it.from, &to = it.to;
    const Complex<f64> least{to.type == F32 || to.type == C32 ? __FLT_DENORM_MIN__ : __DBL_DENORM_MIN__, 0};
    for_each(from.stored, [&](i64 position) {
        const Place place = from.locate(position);
        if (place.row != place.column || !from.has(place)) return;
        const auto value =
            from.values ? load<f64>(from.values, from.type, position, it.conjugates) : Complex<f64>{1, 0};
        const i64 index = it.part == UPPER ? to.offset(place.row) : to.offset(place.row + 1) - 1;
        store(to.values, to.type, index, value == Complex<f64>{} ? least : value);
    });
}

struct Survey {
    Matrix a, b;
    u64 count;
};

INLINE void add_to(u64 count, i64 number) {
    if (number) __nvvm_atom_add_gen_l((i64*)count, number);
}

// Counts the multiplications of a * b.
KERNEL carmine_sparse_count_products(Survey it) {
    i64 sum = 0;
    for_each(it.a.stored, [&](i64 at) { sum += it.b.offset(it.a.index(at) + 1) - it.b.offset(it.a.index(at)); });
    add_to(it.count, sum);
}

// Counts the places where the columns of a row of b fall.
KERNEL carmine_sparse_count_descents(Survey it) {
    i64 sum = 0;
    for_each(it.b.stored, [&](i64 at) {
        sum += at && it.b.index(at) < it.b.index(at - 1) && it.b.offset(it.b.line_of(at, it.b.rows)) != at;
    });
    add_to(it.count, sum);
}

// `starts` has a number for each row of `dense` and one more, which the first two kernels make and the third reads.
struct Compression {
    Dense dense;
    Matrix sparse;
    u64 starts;
    u32 size;
};

constexpr u32 WARP = 32;

// Gives each row to a warp, whose threads call `found` with the column and the rank of each element that is not zero.
// Then each calls `end` with the number of those.
template <class Found, class End>
INLINE void search_rows(const Dense& dense, Found found, End end) {
    for_each(dense.rows * WARP, [&](u64 thread) {
        const i64 row = thread / WARP, lane = thread % WARP;
        i64 count = 0;
        for (i64 first = 0; first < dense.columns; first += WARP) {
            const Place place{row, first + lane};
            const bool is_found = place.column < dense.columns &&
                                  load<f64>(dense.values, dense.type, dense.index(place)) != Complex<f64>{};
            const u32 finders = __nvvm_vote_ballot_sync(~0u, is_found);
            if (is_found) found(place, count + __builtin_popcount(finders & ((1u << lane) - 1)));
            count += __builtin_popcount(finders);
        }
        if (lane == 0) end(row, count);
    });
}

KERNEL carmine_sparse_count_rows(Compression it) {
    search_rows(it.dense, [](Place, i64) {}, [&](i64 row, i64 count) { at<i64>(it.starts, row) = count; });
}

// Turns the counts into starts, and gives `sparse` its offsets if it has any. The grid is one block.
KERNEL carmine_sparse_sum_rows(Compression it) {
    constexpr u32 THREADS = 256;
    SHARED i64 sums[THREADS];
    const i64 rows = it.dense.rows, share = rows / THREADS + 1, first = thread_in_block() * share;
    i64 sum = 0;
    for (i64 row = first; row < first + share && row < rows; row++) sum += at<i64>(it.starts, row);
    sums[thread_in_block()] = sum;
    __syncthreads();
    sum = 0;
    for (u32 other = 0; first <= rows && other < thread_in_block(); other++) sum += sums[other];
    for (i64 row = first; row < first + share && row <= rows; row++) {
        const i64 count = row < rows ? at<i64>(it.starts, row) : 0;
        at<i64>(it.starts, row) = sum;
        if (it.sparse.format != COO && it.sparse.offsets)
            store_index(it.sparse.offsets, it.sparse.offset_type, row, sum + it.sparse.base);
        sum += count;
    }
}

KERNEL carmine_sparse_fill_rows(Compression it) {
    const Matrix& to = it.sparse;
    const auto found = [&](Place place, i64 rank) {
        const i64 position = at<i64>(it.starts, place.row) + rank;
        if (position >= to.stored) return;
        if (to.format == COO) store_index(to.offsets, to.offset_type, position, place.row + to.base);
        store_index(to.indices, to.index_type, position, place.column + to.base);
        copy(it.size, to.values, position, it.dense.values, it.dense.index(place));
    };
    search_rows(it.dense, found, [](i64, i64) {});
}

// `state` starts as zeros: the next row to take, the complement of the first zero pivot, and whether each row is done.
struct Cholesky {
    Matrix a;
    u64 state;
};

// A row of a matrix in sorted CSR or BSR.
struct Row {
    const Matrix& a;
    i64 within, first, count;

    INLINE Row(const Matrix& a, i64 row) : a(a) {
        const auto [group, remainder] = divide(row, a.side);
        within = remainder, first = a.offset(group), count = (a.offset(group + 1) - first) * a.side;
    }

    // Past the row's end, it is past the matrix's.
    INLINE i64 column(i64 k) const {
        const auto [block, inner] = divide(k, a.side);
        return k < count ? a.index(first + block) * a.side + inner : a.columns;
    }
    INLINE i64 position(i64 k) const {
        const auto [block, inner] = divide(k, a.side);
        return (first + block) * a.side * a.side + (a.is_by_row ? within * a.side + inner : inner * a.side + within);
    }
    INLINE Complex<f64> value(i64 k, bool conjugates = false) const {
        return load<f64>(a.values, a.type, position(k), conjugates);
    }
};

// The incomplete Cholesky factor, in place. Each block is one thread. Rows are taken in order, so any that a thread
// waits for is in the hands of one that runs.
KERNEL carmine_sparse_cholesky(Cholesky it) {
    const Matrix& a = it.a;
    u32* const state = (u32*)it.state;
    volatile u32* const is_done = state + 2;
    for (i64 row; (row = __nvvm_atom_add_gen_i((i32*)state, 1)) < a.rows;) {
        const Row own(a, row);
        f64 squares = 0;
        i64 k = 0;
        for (i64 column; (column = own.column(k)) < row; k++) {
            while (!is_done[column]) {}
            __nvvm_membar_gl();
            const Row other(a, column);
            Complex<f64> sum{};
            i64 j = 0;
            for (i64 i = 0; other.column(j) < column; j++) {
                while (own.column(i) < other.column(j)) i++;
                if (own.column(i) == other.column(j)) sum = sum + own.value(i) * other.value(j, true);
            }
            const f64 pivot = other.column(j) == column ? other.value(j).x : 0;
            const Complex<f64> value{(own.value(k).x - sum.x) / pivot, (own.value(k).y - sum.y) / pivot};
            store(a.values, a.type, own.position(k), value);
            squares += value.x * value.x + value.y * value.y;
        }
        const f64 rest = own.column(k) == row ? own.value(k).x - squares : 0;
        if (own.column(k) == row) store<f64>(a.values, a.type, own.position(k), {__builtin_sqrt(rest), 0});
        if (rest <= 0) __nvvm_atom_max_gen_ui(state + 1, ~u32(divide(row, a.side).quotient + a.base));
        __nvvm_membar_gl();
        is_done[row] = 1;
    }
}
