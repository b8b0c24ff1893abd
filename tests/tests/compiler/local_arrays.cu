// Local arrays of every kind. Those of the kernels whose names start with `scratch` cannot leave scratch memory.

#include "on_both.h"

#define EACH_WORD(word) \
    for (unsigned round = 0, word; round < extra.rounds && (word = words[round * THREADS + thread], true); round++)

CASE(two_sorted_arrays) {
    unsigned best[8] = {}, rounds[8] = {};
    EACH_WORD(word) {
        if (word <= best[7]) continue;
        int place = 7;
        for (; place > 0 && best[place - 1] < word; place--) best[place] = best[place - 1], rounds[place] = rounds[place - 1];
        best[place] = word, rounds[place] = round;
    }
    return digest(best, digest(rounds));
}

CASE(sorted_by_a_loop) {
    unsigned best[8] = {};
    EACH_WORD(word) {
        int place = 7;
#pragma unroll 1
        for (; place > 0 && best[place - 1] < word; place--) best[place] = best[place - 1];
        best[place] = word;
    }
    return digest(best);
}

CASE(narrow_elements) {
    signed char bytes[16] = {};
    unsigned short halves[8] = {};
    EACH_WORD(word) bytes[word % 16] -= word >> 8, halves[word >> 29] += bytes[word >> 4 & 15];
    return digest(bytes, digest(halves));
}

CASE(wide_elements) {
    unsigned long long sums[4] = {};
    EACH_WORD(word) sums[word % 4] += 0x123456789ull * word;
    return digest(sums) ^ sums[extra.rounds % 4] >> 32;
}

CASE(one_index_for_all_lanes) {
    unsigned ring[14] = {}, hash = 0;
    EACH_WORD(word) hash = mix(hash, ring[(round * 5 + extra.zero) % 14]), ring[round % 14] = word;
    return digest(ring, hash);
}

__host__ __device__ __noinline__ unsigned count_and_pick(const unsigned* from, unsigned word) {
    unsigned counts[4] = {};
    counts[word % 4] += from[word >> 30], counts[word >> 2 & 3] += 1;
    return digest(counts);
}

CASE(through_a_call) {
    unsigned first[4] = {words[thread], 2, 3, unsigned(thread)}, hash = 0;
    EACH_WORD(word) hash = mix(hash, count_and_pick(first, word));
    return hash;
}

CASE(swapped_pointers) {
    unsigned a[4] = {1, 2, 3, 4}, b[4] = {}, *from = a, *to = b;
    EACH_WORD(word) {
        to[word % 4] = from[word >> 30] + word;
        unsigned* other = from;
        from = to, to = other;
    }
    return digest(a, digest(b)) + (from == a);
}

__host__ __device__ __noinline__ void add_along(unsigned* first, unsigned* end, unsigned word) {
#pragma unroll 1
    for (unsigned* at = first; at != end; at++) *at += word + (end - at);
}

CASE(compared_pointers) {
    unsigned sums[6] = {};
    EACH_WORD(word) add_along(sums + word % 3, sums + 3 + (word >> 30), word);
    return digest(sums);
}

// nvcc cannot see that the indices are constant.
__host__ __device__ __noinline__ unsigned swap_at(unsigned* array, int at, unsigned word) {
    unsigned old = array[at];
    return array[at] = word, old;
}

CASE(large_with_constant_indices) {
    unsigned large[48] = {}, hash = 0;
    EACH_WORD(word) hash = mix(hash, swap_at(large, 47, swap_at(large, 20, swap_at(large, 3, word))));
    return digest(large, hash);
}

CASE(indexed_parameter) {
    unsigned hash = 0;
    EACH_WORD(word) hash = mix(hash, extra.shorts[word % 10] + (extra.wide[round % 4] >> 20));
    return hash;
}

CASE(table_of_constants) {
    const unsigned primes[20] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71};
    unsigned hash = 0;
    EACH_WORD(word) hash = mix(hash, primes[word % 20]);
    return hash;
}

CASE(table_that_changes) {
    unsigned table[12] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37}, hash = 0;
    EACH_WORD(word) {
        hash = mix(hash, table[word % 12]);
        if (word >> 31) table[5] = 14;
    }
    return hash;
}

CASE(scratch_stack_beside_a_small_array) {
    unsigned stack[64], counts[4] = {}, hash = 0, depth = 0;
    EACH_WORD(word) {
        counts[word % 4]++;
        if (word >> 30) stack[depth++] = word;
        else if (depth) hash = mix(hash, stack[--depth]);
    }
    return digest(counts, hash);
}

CASE(scratch_or_global) {
    unsigned own[4] = {};
    EACH_WORD(word) (word >> 31 ? own : words + 40 * THREADS + 4 * thread)[word % 4] += word;
    return digest(own);
}

CASE(scratch_with_stored_pointers) {
    unsigned a[4] = {}, b[4] = {}, *rows[4] = {a, b, a + 1, b + 2};
    EACH_WORD(word) rows[word % 4][word >> 31] += word;
    return digest(a, digest(b));
}
