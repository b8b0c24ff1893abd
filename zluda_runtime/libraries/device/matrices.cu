// What rocBLAS's products lack: conversions, other layouts, bias, activations and their gradients.
// src/blas/view.rs and src/blas/pass.rs mirror the structs, and say what the fields mean.

#include "device.h"

// A call that stayed a call would need the kernel's parameter in private memory.
#define INLINE DEVICE __attribute__((always_inline))

namespace {

// The numbers of cudaDataType.
enum Type : u32 { F32 = 0, F64 = 1, F16 = 2, I8 = 3, C32 = 4, C64 = 5, C8 = 7, I32 = 10, BF16 = 14, U16 = 22 };
enum Tiling : u32 { UNTILED, COLUMNS_BY_32, COLUMNS_BY_4, ROWS_IN_8, ROWS_IN_32 };
enum Activation : u32 { IDENTITY, RELU, GELU, RELU_GRADIENT, GELU_GRADIENT };

struct Axis {
    i64 step;
    Tiling tiling;
};

struct View {
    u64 address;
    i64 offset, stride;
    Axis rows, columns;
    Type type;
    bool is_list, conjugates;
};

struct Factor {
    View view;
    f64 real, imaginary;
};

struct Place {
    i64 row, column, member;
};

struct Pass {
    Factor alpha, beta;
    View a, b, bias, auxiliary, d;
    Place start, end;
    Activation activation;
};

struct RowSums {
    View from, to;
    Place end;
};

template <class Part>
struct Complex {
    Part x, y;

    INLINE Complex operator+(Complex other) const { return {x + other.x, y + other.y}; }
    INLINE Complex operator*(Complex other) const { return {x * other.x - y * other.y, x * other.y + y * other.x}; }
    INLINE bool operator==(const Complex&) const = default;
};

template <class T>
constexpr bool is_float = __is_same(T, f32) || __is_same(T, f64);
template <class T>
constexpr bool is_real = is_float<T> || __is_same(T, i32);

// In place of the one type of a pass whose matrices are all in column order: each has its own type, and any layout.
struct Any;
template <class Stored>
constexpr bool is_any = __is_same(Stored, Any);

INLINE i64 along(const Axis& axis, i64 position) {
    const u32 inner = position & 31;
    const i64 tile = position >> 5;
    switch (axis.tiling) {
        case COLUMNS_BY_32: return tile * axis.step + inner;
        case COLUMNS_BY_4: return tile * axis.step + inner / 4 * 16 + inner % 4;
        case ROWS_IN_8: return tile * 1024 + inner / 8 * 256 + inner % 2 * 128 + inner % 8 / 2 * 4;
        case ROWS_IN_32: return tile * 1024 + ((inner % 8 / 2 * 4 + inner / 8) * 2 + inner % 2) * 32;
        default: return position * axis.step;
    }
}

struct Element {
    u64 array;
    i64 index;

    template <class T>
    INLINE auto& as() const {
        return ((__attribute__((address_space(1))) T*)array)[index];
    }
    template <class T>
    INLINE auto& part(int which) const {
        return Element{array, 2 * index + which}.as<T>();
    }
};

template <class Stored>
INLINE Element find(const View& view, Place at) {
    if constexpr (!is_any<Stored>) {
        const i64 column = view.offset + at.member * view.stride + at.column * view.columns.step;
        return {view.address + column * sizeof(Stored), at.row};
    }
    const i64 index = view.offset + along(view.rows, at.row) + along(view.columns, at.column);
    if (view.is_list) return {Element{view.address, at.member}.as<u64>(), index};
    return {view.address, index + at.member * view.stride};
}

// To the nearest, and no further than the type reaches.
INLINE i32 whole(f32 x) { return __nvvm_f2i_rn(x); }
INLINE i32 whole(f64 x) { return __nvvm_d2i_rn(x); }
INLINE i32 whole(i32 x) { return x; }
INLINE i8 byte(i32 x) { return x < -128 ? -128 : x > 127 ? 127 : x; }

template <class Math, class From>
INLINE Math convert(From x) {
    if constexpr (is_float<Math>) return x;
    else return whole(x);
}

template <class Math, class Stored>
INLINE Math load(const View& view, Place at) {
    const Element element = find<Stored>(view, at);
    if constexpr (!is_any<Stored>) {
        return element.as<Stored>();
    } else if constexpr (is_real<Math>) {
        switch (view.type) {
            case F16: return convert<Math, f32>(element.as<f16>());
            case BF16: return convert<Math, f32>(element.as<bf16>());
            case F32: return convert<Math, f32>(element.as<f32>());
            case F64: return convert<Math, f64>(element.as<f64>());
            case I8: return element.as<i8>();
            case U16: return element.as<u16>();
            default: return element.as<i32>();
        }
    } else {
        Math z;
        switch (view.type) {
            case C8: z.x = element.part<i8>(0), z.y = element.part<i8>(1); break;
            case C32: z.x = element.part<f32>(0), z.y = element.part<f32>(1); break;
            default: z.x = element.part<f64>(0), z.y = element.part<f64>(1);
        }
        return {z.x, view.conjugates ? -z.y : z.y};
    }
}

template <class Stored, class Math>
INLINE void store(const View& view, Place at, Math value) {
    const Element element = find<Stored>(view, at);
    if constexpr (!is_any<Stored>) {
        element.as<Stored>() = value;
    } else if constexpr (is_real<Math>) {
        switch (view.type) {
            case F16: element.as<f16>() = f32(value); break;
            case BF16: element.as<bf16>() = f32(value); break;
            case F32: element.as<f32>() = value; break;
            case F64: element.as<f64>() = value; break;
            case I8: element.as<i8>() = byte(whole(value)); break;
            case U16: element.as<u16>() = whole(value); break;
            default: element.as<i32>() = whole(value);
        }
    } else {
        switch (view.type) {
            case C8: element.part<i8>(0) = byte(whole(value.x)), element.part<i8>(1) = byte(whole(value.y)); break;
            case C32: element.part<f32>(0) = value.x, element.part<f32>(1) = value.y; break;
            default: element.part<f64>(0) = value.x, element.part<f64>(1) = value.y;
        }
    }
}

template <class Math, class Stored>
INLINE Math factor_at(const Factor& factor, Place at) {
    if (is_any<Stored> && factor.view.address) return load<Math, Any>(factor.view, at);
    if constexpr (is_real<Math>) return factor.real;
    else return {decltype(Math::x)(factor.real), decltype(Math::x)(factor.imaginary)};
}

// A complex 1 would make a NaN of an infinity's other part, in what is meant as a copy.
template <class Math>
INLINE Math scaled(Math factor, Math x) {
    return !is_real<Math> && factor == Math{1} ? x : factor * x;
}

INLINE f32 power_of_two(f32 x) { return __nvvm_ex2_approx_f(x); }

INLINE f64 power_of_two(f64 x) {
    x = x < -1022 ? -1022 : x > 1023 ? 1023 : x;
    const i32 exponent = whole(x);
    const f64 rest = (x - exponent) * 0.6931471805599453;
    f64 series = 1;
    for (int term = 13; term > 0; term--) series = 1 + series * rest * (1.0 / term);
    return series * __builtin_bit_cast(f64, u64(exponent + 1023) << 52);
}

// GELU in its tanh form is x times the logistic function of SLOPE (x + CUBIC x^3).
constexpr f64 SLOPE = 1.5957691216057308, CUBIC = 0.044715, LOG2_E = 1.4426950408889634;

template <class Math>
INLINE Math gelu_gate(Math x) {
    return 1 / (1 + power_of_two(x * (Math(-SLOPE * LOG2_E) + Math(-SLOPE * LOG2_E * CUBIC) * x * x)));
}

template <class Math>
INLINE Math gelu_derivative(Math x) {
    const Math gate = gelu_gate(x);
    return gate + gate * (1 - gate) * x * (Math(SLOPE) + Math(3 * SLOPE * CUBIC) * x * x);
}

// ReLU's mask is a matrix of bits. The warp's `lanes` have successive rows, from a multiple of 32.
INLINE void write_mask(const View& mask, Place at, u32 lanes, bool passes) {
    const u32 bits = __nvvm_vote_ballot_sync(lanes, passes), lane = at.row % 32;
    if (lane % 8 != 0) return;
    auto& eight = Element{mask.address, find<Any>(mask, at).index / 8}.as<u8>();
    const u8 beyond_the_end = ~(lanes >> lane);
    eight = bits >> lane | (beyond_the_end ? eight & beyond_the_end : 0);
}

INLINE bool read_mask(const View& mask, Place at) {
    const i64 bit = find<Any>(mask, at).index;
    return Element{mask.address, bit >> 3}.as<u8>() >> (bit & 7) & 1;
}

template <class Stored, class Math>
INLINE Math activate(const Pass& pass, Place at, u32 lanes, Math x) {
    switch (pass.activation) {
        case RELU:
            if (is_any<Stored> && pass.auxiliary.address) write_mask(pass.auxiliary, at, lanes, !(x < 0));
            return x < 0 ? 0 : x;
        case GELU:
            if (pass.auxiliary.address) store<Stored>(pass.auxiliary, at, x);
            return x * gelu_gate(x);
        case RELU_GRADIENT: return is_any<Stored> && read_mask(pass.auxiliary, at) ? x : 0;
        case GELU_GRADIENT: return x * gelu_derivative(load<Math, Stored>(pass.auxiliary, at));
        default: return x;
    }
}

// A thread has one row. A block strides over the columns and the members together, so their addresses are scalars.
template <class Math, class Stored>
INLINE void run(const Pass& pass) {
    const i64 row = pass.start.row + thread_in_grid(), first = pass.start.column + __nvvm_read_ptx_sreg_ctaid_y();
    const i64 rows_left = pass.end.row - (row & ~31);
    const u32 lanes = rows_left < 32 ? (1u << (rows_left & 31)) - 1 : ~0u;
    if (row >= pass.end.row) return;
    Place at{row, first, pass.start.member + __nvvm_read_ptx_sreg_ctaid_z()};
    for (; at.member < pass.end.member; at.member += __nvvm_read_ptx_sreg_nctaid_z()) {
#pragma nounroll
        for (at.column = first; at.column < pass.end.column; at.column += __nvvm_read_ptx_sreg_nctaid_y()) {
            const Math alpha = factor_at<Math, Stored>(pass.alpha, at), beta = factor_at<Math, Stored>(pass.beta, at);
            Math x{};
            if (pass.a.address && alpha != Math{}) x = scaled(alpha, load<Math, Stored>(pass.a, at));
            if (pass.b.address && beta != Math{}) x = x + scaled(beta, load<Math, Stored>(pass.b, at));
            if constexpr (is_float<Math>) {
                if (pass.bias.address) x += load<Math, Stored>(pass.bias, at);
                x = activate<Stored>(pass, at, lanes, x);
            }
            store<Stored>(pass.d, at, x);
        }
    }
}

// A block has 32 rows, and 16 threads for each.
template <class Math>
INLINE void run(const RowSums& sums) {
    static SHARED Math shares[16][32];
    const u32 lane = thread_in_block(), share = __nvvm_read_ptx_sreg_tid_y();
    const i64 row = thread_in_grid();
    for (i64 member = __nvvm_read_ptx_sreg_ctaid_z(); member < sums.end.member;
         member += __nvvm_read_ptx_sreg_nctaid_z()) {
        Math sum{};
        for (i64 column = share; row < sums.end.row && column < sums.end.column; column += 16)
            sum = sum + load<Math, Any>(sums.from, {row, column, member});
        shares[share][lane] = sum;
        __syncthreads();
        if (share == 0 && row < sums.end.row) {
            for (int other = 1; other < 16; other++) sum = sum + shares[other][lane];
            store<Any>(sums.to, {row, 0, member}, sum);
        }
        __syncthreads();
    }
}

}  // namespace

KERNEL carmine_pass_all_f16(Pass pass) { run<f32, f16>(pass); }
KERNEL carmine_pass_all_bf16(Pass pass) { run<f32, bf16>(pass); }
KERNEL carmine_pass_all_f32(Pass pass) { run<f32, f32>(pass); }
KERNEL carmine_pass_i32(Pass pass) { run<i32, Any>(pass); }

#define KERNELS(name, Math)                                        \
    KERNEL carmine_pass_##name(Pass pass) { run<Math, Any>(pass); } \
    KERNEL carmine_row_sums_##name(RowSums sums) { run<Math>(sums); }

KERNELS(f32, f32)
KERNELS(f64, f64)
KERNELS(c32, Complex<f32>)
KERNELS(c64, Complex<f64>)
