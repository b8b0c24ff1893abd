// Dense and sparse arrays whose types and formats are values. The structs mirror those of src/sparse, where their
// fields are explained.

#pragma once

#include "../device.h"

// A call that stayed a call would need the kernel's parameter in private memory.
#define INLINE DEVICE __attribute__((always_inline))

// The numbers of cudaDataType.
enum Type : u32 { F32, F64, F16, I8, C32, C64, C16, I32 = 10, BF16 = 14, CBF16, I64 = 24 };
enum Format : u32 { CSR = 1, CSC, COO, COO_PAIRS, BLOCKED_ELL, BSR, SLICED_ELL, ROW, DIAGONAL };

template <class T>
INLINE auto& at(u64 address, i64 index) {
    return ((__attribute__((address_space(1))) T*)address)[index];
}

INLINE bool is_complex(Type type) { return type == C32 || type == C64 || type == C16 || type == CBF16; }

// Calls `use` with one of the real numbers that an array of this type is made of.
template <class Use>
INLINE void with_part(u64 address, Type type, i64 index, Use use) {
    switch (type) {
        case F32: case C32: return use(at<f32>(address, index));
        case F64: case C64: return use(at<f64>(address, index));
        case F16: case C16: return use(at<f16>(address, index));
        case BF16: case CBF16: return use(at<bf16>(address, index));
        case I8: return use(at<i8>(address, index));
        case I32: return use(at<i32>(address, index));
        case I64: return use(at<i64>(address, index));
    }
}

template <class Real>
struct Complex {
    Real x, y;

    INLINE Complex operator+(Complex other) const { return {x + other.x, y + other.y}; }
    INLINE Complex operator*(Complex other) const { return {x * other.x - y * other.y, x * other.y + y * other.x}; }
    INLINE bool operator==(const Complex&) const = default;
};

template <class Real>
INLINE Complex<Real> load(u64 address, Type type, i64 index, bool conjugates = false) {
    Complex<Real> value{};
    with_part(address, type, index << is_complex(type), [&](auto& part) { value.x = Real(part); });
    if (is_complex(type)) with_part(address, type, 2 * index + 1, [&](auto& part) { value.y = Real(part); });
    return {value.x, conjugates ? -value.y : value.y};
}

template <class Real>
INLINE void store(u64 address, Type type, i64 index, Complex<Real> value) {
    // Halves are only ever computed in f32.
    const auto set = [](Real real) {
        return [=](auto& part) {
            if constexpr (sizeof part == 2) part = f32(real);
            else part = real;
        };
    };
    with_part(address, type, index << is_complex(type), set(value.x));
    if (is_complex(type)) with_part(address, type, 2 * index + 1, set(value.y));
}

// Copies an element's bits, or clears it if `from` is null.
INLINE void copy(u32 size, u64 to, i64 to_index, u64 from, i64 from_index) {
    const auto as = [&]<class T>(T, int parts = 1) {
        for (int i = 0; i < parts; i++)
            at<T>(to, to_index * parts + i) = from ? at<T>(from, from_index * parts + i) : 0;
    };
    size == 1 ? as(u8()) : size == 2 ? as(u16()) : size == 4 ? as(u32()) : size == 8 ? as(u64()) : as(u64(), 2);
}

INLINE i64 load_index(u64 address, Type type, i64 index) {
    return type == I64 ? at<i64>(address, index) : at<i32>(address, index);
}

INLINE void store_index(u64 address, Type type, i64 index, i64 value) {
    if (type == I64) at<i64>(address, index) = value;
    else at<i32>(address, index) = value;
}

struct Division {
    i64 quotient, remainder;
};

// Division in 64 bits takes many times as long.
INLINE Division divide(u64 dividend, u64 divisor) {
    const u64 quotient = (dividend | divisor) >> 32 ? dividend / divisor : u32(dividend) / u32(divisor);
    return {i64(quotient), i64(dividend - quotient * divisor)};
}

struct Factor {
    u64 bits[2];
    f64 real, imaginary;
    u64 address;
    Type type;

    template <class Real>
    INLINE Complex<Real> get() const {
        return address ? load<Real>(address, type, 0) : Complex<Real>{Real(real), Real(imaginary)};
    }
};

struct Place {
    i64 row, column;
};

struct Dense {
    u64 values;
    i64 rows, columns, ld, members, stride;
    Type type;
    bool is_by_row, conjugates;

    INLINE i64 index(Place place, i64 member = 0) const {
        return member * stride + (is_by_row ? place.row * ld + place.column : place.row + place.column * ld);
    }

    // Calls `body` with each element's place and member, in the order of memory.
    template <class Body>
    INLINE void for_each_place(Body body) const {
        for_each(rows * columns * members, [&](u64 number) {
            const auto [member, within] = members > 1 ? divide(number, rows * columns) : Division{0, i64(number)};
            const auto [outer, inner] = divide(within, is_by_row ? columns : rows);
            body(is_by_row ? Place{outer, inner} : Place{inner, outer}, member);
        });
    }
};

struct Matrix {
    u64 offsets, indices, values;
    i64 rows, columns, stored, side, width, members, strides[3];
    Format format;
    Type type, offset_type, index_type;
    u32 base;
    bool is_by_row;

    INLINE i64 offset(i64 line) const { return load_index(offsets, offset_type, line) - base; }
    INLINE i64 index(i64 position) const { return load_index(indices, index_type, position) - base; }

    // Padding has a place outside.
    INLINE bool has(Place place) const { return u64(place.row) < u64(rows) && u64(place.column) < u64(columns); }

    // The last of the lines 0 to `lines` that starts at or before a position.
    INLINE i64 line_of(i64 position, i64 lines) const {
        i64 low = 0, high = lines;
        while (low < high) {
            const i64 middle = (low + high + 1) / 2;
            if (offset(middle) <= position) low = middle;
            else high = middle - 1;
        }
        return low;
    }

    // Where the value at a position belongs.
    INLINE Place locate(i64 position) const {
        switch (format) {
            case CSR: return {line_of(position, rows), index(position)};
            case CSC: return {index(position), line_of(position, columns)};
            case COO: return {offset(position), index(position)};
            case COO_PAIRS: return {index(2 * position), index(2 * position + 1)};
            case BLOCKED_ELL: {
                const auto [row, within] = divide(position, width);
                const auto [block, column] = divide(within, side);
                return {row, index(divide(row, side).quotient * divide(width, side).quotient + block) * side + column};
            }
            case BSR: {
                const auto [block, within] = divide(position, side * side);
                const auto [outer, inner] = divide(within, side);
                const i64 row = line_of(block, divide(rows, side).quotient) * side, column = index(block) * side;
                return is_by_row ? Place{row + outer, column + inner} : Place{row + inner, column + outer};
            }
            case SLICED_ELL: {
                const i64 slice = line_of(position, divide(rows + side - 1, side).quotient);
                return {slice * side + divide(position - offset(slice), side).remainder, index(position)};
            }
            case ROW: return {0, index(position)};
            default: return {position, position};
        }
    }

    // Calls `body` with the column and the position of each value in a row, for the formats that rocSPARSE lacks.
    template <class Body>
    INLINE void for_each_in_row(i64 row, Body body) const {
        const auto [group, within] = divide(row, side);
        if (format == BLOCKED_ELL) {
            const i64 blocks = divide(width, side).quotient;
            for (i64 block = 0; block < blocks; block++)
                if (const i64 first = index(group * blocks + block) * side; first >= 0)
                    for (i64 i = 0; i < side; i++) body(first + i, row * width + block * side + i);
            return;
        }
        const i64 end = format == ROW ? stored : offset(group + 1);
        for (i64 position = format == ROW ? 0 : offset(group) + within; position < end; position += side)
            if (const i64 column = index(position); column >= 0) body(column, position);
    }
};
