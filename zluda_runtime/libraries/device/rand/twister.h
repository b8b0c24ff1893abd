// The states of MT19937 (M. Matsumoto and T. Nishimura, 1998). A block of `TWISTER_THREADS` works on each.

#pragma once

#include "../device.h"

constexpr u32 TWISTERS = 8192, STATE_WORDS = 624, MIDDLE_WORD = 397, TWISTER_THREADS = STATE_WORDS / 3;

using TwisterState = u32[STATE_WORDS];

// Two states in a row, in shared memory.
struct Window {
    u32 words[2 * STATE_WORDS];

    template <class Body>
    DEVICE static void for_own_words(Body body) {
#pragma unroll
        for (u32 k = 0; k < 3; k++) body(k, k * TWISTER_THREADS + thread_in_block());
    }

    // Makes the first state of `from`, and the second of the words that follow it.
    DEVICE void start_at(const u32* from) {
        __syncthreads();
        for_own_words([&](u32, u32 word) { words[word] = from[word]; });
        // No word depends on one of the 227 before it.
        for_own_words([&](u32, u32 word) {
            __syncthreads();
            const u32 joined = (words[word] & 0x80000000) | (words[word + 1] & 0x7fffffff);
            words[word + STATE_WORDS] = words[word + MIDDLE_WORD] ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
        });
        __syncthreads();
    }
};

DEVICE u32 tempered(u32 word) {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
}

// NVIDIA's order has a row of eight words of every state, and then the next row. The first row has eight scattered
// words. The rest follow in runs of 56, each of which fills seven rows, column by column.
DEVICE u32 word_at(const TwisterState* states, u32 position) {
    constexpr u16 SCATTERED[8] = {0, 113, 170, 283, 340, 397, 510, 567};
    constexpr u16 RUNS[11] = {1, 57, 114, 171, 227, 284, 341, 398, 454, 511, 568};
    const u32 column = position % 8, state = position / 8 % TWISTERS, row = position / 8 / TWISTERS;
    return tempered(states[state][row == 0 ? SCATTERED[column] : RUNS[(row - 1) / 7] + 7 * column + (row - 1) % 7]);
}
