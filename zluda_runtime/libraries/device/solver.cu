// What cuSOLVER does around rocSOLVER's routines. All of it is bound by memory, so one kernel serves every precision.

#include "device.h"

struct Number {
    f64 re, im = 0;
};

DEVICE Number operator-(Number a, Number b) { return {a.re - b.re, a.im - b.im}; }
DEVICE Number operator*(Number a, Number b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
DEVICE Number operator*(Number a, f64 factor) { return {a.re * factor, a.im * factor}; }

// Smith's way, which squares nothing.
DEVICE Number operator/(Number a, Number b) {
    const bool is_wide = __builtin_fabs(b.re) >= __builtin_fabs(b.im);
    const Number turn = is_wide ? Number{1, b.im == 0 ? 0 : -b.im / b.re} : Number{b.re / b.im, -1};
    const Number product = a * turn;
    const f64 divisor = (b * turn).re;
    return {product.re / divisor, product.im / divisor};
}

enum Part : u8 { WHOLE, UPPER, LOWER };

// A batch of matrices. The steps are in elements.
struct View {
    void* data;
    i64 row_step, column_step, stride;
    i32 rows, columns, count;
    bool is_double, is_complex, is_conjugated;
    Part part;

    DEVICE Number get(i32 i, i32 j, i32 member = 0) const {
        const i64 at = offset(i, j, member);
        const auto read = [&](i64 at) { return is_double ? static_cast<f64*>(data)[at] : static_cast<f32*>(data)[at]; };
        return {read(at), !is_complex ? 0 : is_conjugated ? -read(at + 1) : read(at + 1)};
    }

    DEVICE void set(Number x, i32 i, i32 j, i32 member = 0) const {
        const i64 at = offset(i, j, member);
        const auto write = [&](i64 at, f64 value) {
            if (is_double) static_cast<f64*>(data)[at] = value;
            else static_cast<f32*>(data)[at] = value;
        };
        write(at, x.re);
        if (is_complex) write(at + 1, is_conjugated ? -x.im : x.im);
    }

    template <class Body>
    DEVICE void for_each_element(Body body) const {
        for_each(u64(rows) * columns * count, [&](u64 index) {
            const u64 column = index / rows;
            const i32 i = index % rows, j = column % columns;
            if (part == WHOLE || (part == UPPER ? i <= j : i >= j)) body(i, j, i32(column / columns));
        });
    }

    DEVICE i64 offset(i32 i, i32 j, i32 member) const {
        return (i * row_step + j * column_step + member * stride) << is_complex;
    }
};

struct Copy {
    View to, from;
};

KERNEL carmine_solver_copy(Copy c) {
    c.to.for_each_element([&](i32 i, i32 j, i32 member) { c.to.set(c.from.get(i, j, member), i, j, member); });
}

KERNEL carmine_solver_identity(View a) {
    a.for_each_element([&](i32 i, i32 j, i32) { a.set({f64(i == j)}, i, j); });
}

// Numbers from -1 to 1 that are the same in every call. The mixing function is SplitMix64's.
KERNEL carmine_solver_noise(View a) {
    a.for_each_element([&](i32 i, i32 j, i32) {
        u64 bits = ((u64(j) << 32 | i) + 1) * 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
        a.set({i32(bits >> 32) * 0x1p-31, i32(bits ^ bits >> 31) * 0x1p-31}, i, j);
    });
}

// Scaling

constexpr u64 INFINITE = u64(0x7ff) << 52;

struct Scaling {
    View a;
    // For each member, the bits of its largest magnitude. Those of a NaN are larger still.
    u64* largest;

    // The power of two that is next below that magnitude, or its reciprocal. Both are normal numbers.
    DEVICE f64 unit(i32 member, bool is_reciprocal) const {
        const u64 found = largest[member] >> 52, exponent = found < 1 ? 1 : found > 2045 ? 2045 : found;
        return __builtin_bit_cast(f64, (is_reciprocal ? 2046 - exponent : exponent) << 52);
    }
};

KERNEL carmine_solver_measure(Scaling s) {
    s.a.for_each_element([&](i32 i, i32 j, i32 member) {
        const Number x = s.a.get(i, j, member);
        const auto size = [](f64 part) { return __builtin_bit_cast(u64, __builtin_fabs(part)); };
        const u64 bits = size(x.re) > size(x.im) ? size(x.re) : size(x.im);
        if (bits > s.largest[member]) __nvvm_atom_max_gen_ul(s.largest + member, bits);
    });
}

// A member that is not finite becomes zero, on which no iteration lingers.
KERNEL carmine_solver_scale(Scaling s) {
    s.a.for_each_element([&](i32 i, i32 j, i32 member) {
        const bool is_finite = s.largest[member] < INFINITE;
        s.a.set(is_finite ? s.a.get(i, j, member) * s.unit(member, true) : Number{0}, i, j, member);
    });
}

struct Restoration {
    // Its matrix is a column of results that are proportional to the input.
    Scaling scaling;
    View vectors[2];
    i32* info;
    // What `info` becomes in each case. With 0, an unconverged member keeps rocSOLVER's count.
    i32 unconverged, not_a_number, infinite;
};

KERNEL carmine_solver_restore(Restoration r) {
    const View& values = r.scaling.a;
    values.for_each_element([&](i32 i, i32, i32 member) {
        const u64 largest = r.scaling.largest[member];
        const bool reports = r.info && i == 0;
        if (largest < INFINITE) {
            values.set(values.get(i, 0, member) * r.scaling.unit(member, false), i, 0, member);
            if (reports && r.unconverged && r.info[member]) r.info[member] = r.unconverged;
            return;
        }
        const Number nan{__builtin_nan(""), __builtin_nan("")};
        values.set(nan, i, 0, member);
        const auto spoil = [&](const View& v) {
            for (i32 column = i; column < v.columns; column += values.rows)
                for (i32 row = 0; row < v.rows; row++) v.set(nan, row, column, member);
        };
        spoil(r.vectors[0]);
        spoil(r.vectors[1]);
        if (reports) r.info[member] = largest == INFINITE ? r.infinite : r.not_a_number;
    });
}

struct Sweeps {
    View values, residuals;
    i32 *counts, *info;
    f64 tolerance;
    i32 limit;
};

// For a small matrix, rocSOLVER's Jacobi method reports success even when it has run out of sweeps.
KERNEL carmine_solver_check_sweeps(Sweeps s) {
    for_each(s.values.count, [&](i32 member) {
        if (s.counts[member] < s.limit) return;
        const auto square = [](Number x) { return x.re * x.re; };
        const f64 off_diagonal = square(s.residuals.get(0, 0, member));
        f64 all = off_diagonal;
        for (i32 i = 0; i < s.values.rows; i++) all += square(s.values.get(i, 0, member));
        if (off_diagonal > all * s.tolerance * s.tolerance) s.info[member] = 1;
    });
}

struct Precedence {
    i32 *info, *first;
    i32 offset;
};

// The failure of an earlier step takes the place of whatever a later one reported.
KERNEL carmine_solver_first_failure(Precedence p) {
    if (thread_in_grid() == 0 && *p.first) *p.info = *p.first + p.offset;
}

// Symmetric indefinite systems. A thread takes a column.

// A factorisation of `sytrf`, seen as a lower one. An upper one is that with its rows and columns reversed.
struct Ldl {
    View factors, other;
    // Null if there were no interchanges.
    const void* pivots;
    i32* info;
    bool is_wide, is_reversed;

    DEVICE i32 order() const { return factors.rows; }
    DEVICE i32 mirrored(i64 k) const { return is_reversed ? order() - 1 - k : k; }

    DEVICE i64 pivot(i32 k) const {
        const i32 at = mirrored(k);
        return !pivots ? at + 1 : is_wide ? static_cast<const i64*>(pivots)[at] : static_cast<const i32*>(pivots)[at];
    }

    // That of the diagonal block which starts at `k`.
    DEVICE i32 block_size(i32 k) const { return pivot(k) < 0 && k + 1 < order() ? 2 : 1; }

    // Applies the interchange of the block that ends at `k`.
    DEVICE void interchange(i32 k, i32 column) const {
        const i64 row = (pivot(k) < 0 ? -pivot(k) : pivot(k)) - 1;
        if (row < 0 || row >= order() || mirrored(row) == k) return;
        const Number kept = other.get(k, column);
        other.set(other.get(mirrored(row), column), k, column);
        other.set(kept, mirrored(row), column);
    }
};

// Turns a copy of the factors into one unit triangle, by applying each block's interchange to the columns before it.
KERNEL carmine_solver_ldl_triangle(Ldl f) {
    for_each(f.order(), [&](i32 column) {
        for (i32 k = 0, size; k < f.order(); k += size) {
            size = f.block_size(k);
            if (k == column && size == 2) f.other.set({0}, k + 1, column);
            if (k > column) f.interchange(k + size - 1, column);
        }
    });
}

KERNEL carmine_solver_ldl_permute(Ldl f) {
    for_each(f.other.columns, [&](i32 column) {
        for (i32 k = 0; k < f.order(); k += f.block_size(k)) f.interchange(k + f.block_size(k) - 1, column);
    });
}

KERNEL carmine_solver_ldl_permute_back(Ldl f) {
    for_each(f.other.columns, [&](i32 column) {
        for (i32 k = f.order() - 1; k >= 0; k -= f.pivot(k) < 0 ? 2 : 1) f.interchange(k, column);
    });
}

// Solves with the block diagonal, and names its first zero in `info` if there is one.
KERNEL carmine_solver_ldl_divide(Ldl f) {
    for_each(f.other.columns, [&](i32 column) {
        for (i32 k = 0; k < f.order(); k += f.block_size(k)) {
            const Number d = f.factors.get(k, k), b = f.other.get(k, column);
            if (f.block_size(k) == 1) {
                if (f.info && column == 0 && d.re == 0 && d.im == 0 && !*f.info) *f.info = f.mirrored(k) + 1;
                f.other.set(b / d, k, column);
                continue;
            }
            // Pivoting has made the element off the diagonal the one that is safe to divide by.
            const Number off = f.factors.get(k + 1, k), d0 = d / off, d1 = f.factors.get(k + 1, k + 1) / off;
            const Number b0 = b / off, b1 = f.other.get(k + 1, column) / off, determinant = d0 * d1 - Number{1};
            f.other.set((d1 * b0 - b1) / determinant, k, column);
            f.other.set((d0 * b1 - b0) / determinant, k + 1, column);
        }
    });
}
