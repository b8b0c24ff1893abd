// How a grid combines the elements along some axes of tensors. The order is fixed, so results repeat exactly.

#pragma once

#include "common.h"

// A long reduction is split along the grid's y, and then takes a launch for each of the last two.
enum class Phase : u32 { Whole, Partial, Finish };

template <int K>
struct Reduction {
    Walk<K> kept, reduced;
    // Each result has 2^lane_bits threads of a block.
    u32 lane_bits, lanes_are_adjacent, splits;
    Phase phase;
    void* partials;
};

// A thread's part in a reduction.
template <int K>
struct Lane {
    const Reduction<K>& reduction;
    u32 count, index, result;
    // From one lane's thread to the next's.
    u32 distance;
    // Of the result's first element.
    Offsets<K> base;

    INLINE explicit Lane(const Reduction<K>& reduction) : reduction(reduction), count(1 << reduction.lane_bits) {
        const u32 thread = thread_in_block(), results = BLOCK >> reduction.lane_bits;
        const bool adjacent = reduction.lanes_are_adjacent;
        index = adjacent ? thread & (count - 1) : thread >> (BLOCK_BITS - reduction.lane_bits);
        result = block_x() * results + (adjacent ? thread >> reduction.lane_bits : thread & (results - 1));
        distance = adjacent ? 1 : results;
        base = reduction.kept.template locate<1>({}, {result})[0];
    }

    INLINE bool has_result() const { return result < reduction.kept.count; }

    // Whether it is the one thread that stores what its result has only once.
    INLINE bool leads() const { return index == 0 && block_y() == 0; }

    // Calls `use(at, load(at))` for its share of the elements.
    template <class Load, class Use>
    INLINE void each(Load load, Use use) const {
        reduction.reduced.visit(base, block_y() * count + index, reduction.splits * count, load, use);
    }

    // Merges what `accumulate` leaves in `value` in each lane. Gives whether this thread now has its result's total.
    // The whole block must call it, once, with `value` at the identity of `merge`.
    template <class V, class Accumulate, class Merge>
    INLINE bool total(V& value, Accumulate accumulate, Merge merge) const {
        static_assert(sizeof(V) <= 32, "the host allots no more");
        V* const partials = static_cast<V*>(reduction.partials) + result * reduction.splits;
        if (has_result()) {
            if (reduction.phase != Phase::Finish) accumulate();
            else
                for (u32 split = index; split < reduction.splits; split += count) value = merge(value, partials[split]);
        }
        if (count > 1) value = across_lanes(value, merge);
        if (reduction.phase == Phase::Partial && has_result() && index == 0) partials[block_y()] = value;
        return reduction.phase != Phase::Partial && has_result();
    }

    template <class V, class Merge>
    INLINE V across_lanes(V value, Merge merge) const {
        static SHARED V values[BLOCK];
        const u32 thread = thread_in_block();
        values[thread] = value;
        __syncthreads();
#pragma nounroll
        for (u32 half = count / 2; half > 0; half /= 2) {
            if (index < half) values[thread] = value = merge(value, values[thread + half * distance]);
            __syncthreads();
        }
        return values[thread - index * distance];
    }
};

template <class F, int N>
INLINE Array<F, N> operator+(Array<F, N> a, Array<F, N> b) {
    for (int i = 0; i < N; i++) a[i] += b[i];
    return a;
}

constexpr auto add = [](auto a, auto b) LAMBDA { return a + b; };
