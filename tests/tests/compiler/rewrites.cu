// Code that the compiler's own passes rewrite, beside code that looks alike and that they must leave.

#include "on_both.h"

#ifdef __CUDA_ARCH__
#define STRIDE blockDim.x
#define READ_ONLY(word) __ldg(&(word))
#else
#define STRIDE THREADS
#define READ_ONLY(word) (word)
#endif

CASE(strided_sum) {
    unsigned hash = 0;
    int at = thread;
    for (; at < extra.rounds * THREADS; at += STRIDE) hash = mix(hash, words[at]);
    return hash + at;
}

CASE(strided_with_a_ragged_end) {
    unsigned hash = 0, last = 7;
    for (int at = thread; at < extra.rounds * THREADS + 40; at += STRIDE) last = hash, hash = mix(hash, words[words[at] % WORDS]);
    return hash ^ last;
}

CASE(strided_copy) {
    for (int at = thread; at < extra.rounds * THREADS; at += STRIDE) words[WORDS / 2 + at] = READ_ONLY(words[at]) + 1;
    return 0;
}

CASE(each_round_reads_the_last) {
    for (int at = thread; at < extra.rounds * THREADS; at += STRIDE) words[at + THREADS + extra.zero] += words[at];
    return 0;
}

CASE(ends_on_what_it_loads) {
    unsigned hash = 0;
    for (int at = thread; (hash = mix(hash, words[at])) % 8 != 0 && at < 60 * THREADS;) at += STRIDE;
    return hash;
}

CASE(store_between_loads) {
    unsigned hash = 0, *own = words + 4 * thread;
#pragma unroll 1
    for (int round = 0; round < extra.rounds; round++) {
        unsigned first = own[0] * own[1] + 5;
        own[first % 4] = hash;
        hash = mix(first, own[2]) + own[3];
    }
    return hash;
}

CASE(negative_index) { return (words + WORDS - 1)[-thread * 3 - extra.rounds] + (words + 200)[thread - 100]; }

CASE(index_of_32_bits) {
    unsigned high = 0xffff0000u + extra.zero;
    return (words - high)[high + thread] + (words - (high >> 2))[(high >> 2) + thread + extra.rounds];
}

CASE(index_that_wraps) {
    unsigned wrapped = 0xfffffff0u + extra.zero + thread % 16;
    return words[wrapped + 16] + words[int(wrapped) + 20ll];
}

CASE(far_constants) {
    const unsigned* middle = words + 3000 + extra.rounds;
    return middle[thread + 2900ll] + 3 * middle[thread - 2900ll] + 5 * middle[thread + 1023ll] + 7 * middle[thread - 1025ll];
}

CASE(bitwise_choice) {
    unsigned a = words[thread], b = words[thread + THREADS], sum = words[thread + 2 * THREADS] + a * b;
    unsigned chosen = (sum + 77 & a) | (~(sum + 77) & b), nearly = (sum + 5 & b) | (~(sum + 6) & a);
    return mix(chosen, nearly);
}

CASE(spread_bits) {
    unsigned a = words[thread], b = words[thread + THREADS];
    unsigned spread = (b & 0x0f0f0f0f) | (a >> 12 & 0x10) | (a >> 5 & 0x1000) | (a << 2 & 0x100000) | (a << 9 & 0x10000000);
    unsigned would_carry = (b << 1 & 0x2) | (b << 2 & 0x8) | (b << 3 & 0x20) | (b << 4 & 0x80);
    return mix(spread, would_carry);
}

CASE(scaled_sums) {
    float sums[4] = {1, -2, 3, -4};
#pragma unroll 1
    for (int round = 0; round < extra.rounds; round++) {
        float scale = int(words[round * THREADS + thread] % 5) * 0.25f - 0.5f;
        for (int at = 0; at < 4; at++) sums[at] = fmaf(sums[at], scale, float(words[thread + at] % 64));
    }
    unsigned bits[4];
    memcpy(bits, sums, sizeof bits);
    return digest(bits);
}

// The sum is 2^-130, whose reciprocal root is infinite if it is taken for a normal number.
CASE(root_of_a_subnormal_sum) {
    float sum = (extra.zero - 0x1.fffp-118f) + 0x1p-117f;
#ifdef __CUDA_ARCH__
    return rsqrtf(sum) == 0x1p65f && rsqrtf(extra.zero + 0.25f) == 2;
#else
    return sum == 0x1p-130f;
#endif
}
