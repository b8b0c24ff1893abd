// What cuDNN's kernels share. The structs have mirrors in src/dnn.
//
// Shapes are arguments, never template parameters, so a network of any size compiles a dozen kernels once. Offsets have
// 32 bits, and the host splits or refuses what would need more.

#pragma once

#include "../device.h"

// A kernel's argument stays in constant memory only if every function that refers to it is inlined.
#define INLINE DEVICE __attribute__((always_inline))
#define LAMBDA __attribute__((always_inline))

#define ENTRY(name, ...) KERNEL __attribute__((launch_bounds(BLOCK))) carmine_##name(const __VA_ARGS__ argument)
#define TYPED_ENTRY(name, Argument, T) ENTRY(name##_##T, Argument<T>) { name(argument); }

// The kernels `carmine_NAME_f16` and so on, which call the function template `NAME`.
#define ENTRIES(name, Argument)       \
    TYPED_ENTRY(name, Argument, f16)  \
    TYPED_ENTRY(name, Argument, bf16) \
    TYPED_ENTRY(name, Argument, f32)  \
    TYPED_ENTRY(name, Argument, f64)

constexpr u32 BLOCK_BITS = 8, BLOCK = 1 << BLOCK_BITS;

INLINE u32 block_x() { return __nvvm_read_ptx_sreg_ctaid_x(); }
INLINE u32 block_y() { return __nvvm_read_ptx_sreg_ctaid_y(); }
INLINE u32 thread_index() { return block_x() * BLOCK + thread_in_block(); }

// The type in which elements are computed with.
template <class T>
using Wide = decltype(T() * 1.f);

template <class F>
constexpr F infinity = __builtin_huge_valf();

// A number in both precisions, since converting it in each thread is slow on a Radeon.
struct Real {
    f64 wide;
    f32 narrow;

    template <class F>
    INLINE F as() const {
        if constexpr (sizeof(F) == sizeof(f64)) return wide;
        else return narrow;
    }
};

// result = alpha value + beta result. With beta at zero the old result is not read, so it may be NaN.
struct Blend {
    Real alpha, beta;

    template <class T, class F>
    INLINE void store(T& result, F value) const {
        value *= alpha.as<F>();
        if (beta.as<F>() != 0) value += beta.as<F>() * F(Wide<T>(result));
        result = T(Wide<T>(value));
    }
};

// Divides numbers below 2^31 by a multiplication.
struct Divisor {
    u32 value, multiplier, shift;

    INLINE u32 quotient(u32 number) const { return (u32(u64(number) * multiplier >> 32) + number) >> shift; }

    // Divides the number in place, and gives the remainder.
    INLINE u32 take(u32& number) const {
        const u32 whole = number;
        number = quotient(whole);
        return whole - number * value;
    }
};

template <class T, int N>
struct Array {
    T items[N];

    INLINE T& operator[](int index) { return items[index]; }
    INLINE const T& operator[](int index) const { return items[index]; }
};

// An element's place in each of K tensors.
template <int K>
using Offsets = Array<u32, K>;

// An order in which to visit the elements of K tensors of one shape. The fastest axis is first.
template <int K>
struct Walk {
    // How many elements a thread loads before it waits for the first.
    static constexpr int BATCH = 4;

    u32 count, rank;
    struct {
        Divisor size;
        u32 strides[K];
    } axes[8];

    template <int N>
    INLINE Array<Offsets<K>, N> locate(Offsets<K> base, Array<u32, N> indices) const {
        Array<Offsets<K>, N> at;
        for (int i = 0; i < N; i++) at[i] = base;
        const auto advance = [&](int i, u32 axis, u32 steps) LAMBDA {
            for (int k = 0; k < K; k++) at[i][k] += steps * axes[axis].strides[k];
        };
#pragma nounroll
        for (u32 axis = 0; axis + 1 < rank; axis++) {
#pragma unroll
            for (int i = 0; i < N; i++) advance(i, axis, axes[axis].size.take(indices[i]));
        }
#pragma unroll
        for (int i = 0; i < N; i++) advance(i, rank - 1, indices[i]);
        return at;
    }

    // Calls `use(at, load(at))` for the elements `first`, `first + step` and so on.
    template <class Load, class Use>
    INLINE void visit(Offsets<K> base, u32 first, u32 step, Load load, Use use) const {
#pragma nounroll
        for (; first < count; first += BATCH * step) {
            Array<u32, BATCH> indices;
            for (int i = 0; i < BATCH; i++) indices[i] = first + i * step < count ? first + i * step : first;
            const auto at = locate(base, indices);
            decltype(load(base)) values[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) values[i] = load(at[i]);
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (i == 0 || indices[i] != first) use(at[i], values[i]);
        }
    }

    // Shares the elements out among the grid's threads.
    template <class Load, class Use>
    INLINE void each(Load load, Use use) const {
        visit({}, thread_index(), __nvvm_read_ptx_sreg_nctaid_x() * BLOCK, load, use);
    }
};
