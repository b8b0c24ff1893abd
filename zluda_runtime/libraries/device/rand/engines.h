// The sources of random bits, and how each turns them into uniform and normal numbers. All of that is fixed by the
// sequences that NVIDIA's library gives.
//
// An engine has `bits`, `uniform<T>`, and `normals<T>`, which gives `NORMALS` numbers at a time.

#pragma once

#include "../maths.h"

// The middle of the word's share of the unit interval, which may round to 1.
DEVICE f32 unit_single(u32 word) { return fused(f32(word), 0x1p-32f, 0x1p-33f); }

// Of 53 bits.
DEVICE f64 unit_double(u64 bits) { return fused(f64(bits), 0x1p-53, 0x1p-54); }

// The end of the word's share.
DEVICE f64 unit_end(u32 word) { return fused(f64(word), 0x1p-32, 0x1p-32); }

constexpr f32 TURN = f32(2 * PI);

template <class T>
DEVICE void box_muller(T uniform, SineAndCosine<T> direction, T* pair) {
    const T radius = root(-2 * logarithm(uniform));
    pair[0] = direction.sine * radius;
    pair[1] = direction.cosine * radius;
}

// What XORWOW and Philox make of their words.
template <class Engine>
struct FromWords {
    static constexpr i32 NORMALS = 2;

    DEVICE u32 word() { return static_cast<Engine*>(this)->bits(); }

    template <class T>
    DEVICE T uniform() {
        const u32 low = word();
        if constexpr (sizeof(T) == 4) return unit_single(low);
        else return unit_double(low ^ u64(word()) << 21);
    }

    template <class T>
    DEVICE void normals(T* pair) {
        const T first = uniform<T>();
        constexpr f32 STEP = 0x1p-32f * TURN;
        if constexpr (sizeof(T) == 4) box_muller(first, of_radians(fused(f32(word()), STEP, STEP / 2)), pair);
        else box_muller(first, of_half_turns(2 * uniform<T>()), pair);
    }
};

// The second of a pair of normal numbers, where a distribution has wanted only one.
struct Spare {
    f32 value = 0;
    u32 is_kept = false;
};

// G. Marsaglia, "Xorshift RNGs" (2003).
struct Xorwow : FromWords<Xorwow> {
    static constexpr u32 WEYL_STEP = 362437;
    // A power of the step, as the image of each bit of `shifted`.
    using Jump = u32[160][5];

    u32 shifted[5], weyl;
    Spare spare;

    DEVICE static Xorwow seeded(u64 seed) {
        const u32 a = (u32(seed) ^ 0xaad26b49) * 1099087573, b = (u32(seed >> 32) ^ 0xf7dcefdd) * 2591861531u;
        return {{}, {123456789 + a, 362436069 ^ a, 521288629 + b, 88675123 ^ b, 5783321 + a}, 6615241 + a + b};
    }

    // `steps` is the jump's length, modulo 2^32.
    DEVICE void jump(const Jump& by, u32 steps) {
        u32 image[5] = {};
#pragma unroll
        for (i32 word = 0; word < 5; word++) {
#pragma unroll 4
            for (i32 bit = 0; bit < 32; bit++) {
                for (i32 k = 0; k < 5; k++) image[k] ^= -(shifted[word] >> bit & 1) & by[32 * word + bit][k];
            }
        }
        for (i32 k = 0; k < 5; k++) shifted[k] = image[k];
        weyl += steps * WEYL_STEP;
    }

    DEVICE u32 bits() {
        const u32 oldest = shifted[0] ^ shifted[0] >> 2;
        for (i32 k = 0; k < 4; k++) shifted[k] = shifted[k + 1];
        shifted[4] ^= shifted[4] << 4 ^ oldest ^ oldest << 1;
        weyl += WEYL_STEP;
        return shifted[4] + weyl;
    }
};

// P. L'Ecuyer, "Good parameters and implementations for combined multiple recursive random number generators" (1999).
struct Mrg32k3a {
    static constexpr i32 NORMALS = 2;
    static constexpr u64 M1 = 4294967087, M2 = 4294944443;
    // A power of each component's matrix.
    using Jump = u32[2][3][3];

    u32 first[3], second[3];
    Spare spare;

    DEVICE static Mrg32k3a seeded(u64 seed) {
        const u64 a = 12345ul * (seed ? u32(seed) ^ 0x55555555 : 1), b = 12345ul * (seed ? seed >> 32 ^ 0xaaaaaaaa : 1);
        return {{u32(a % M1), u32(b % M1), u32(a % M1)}, {u32(b % M2), u32(a % M2), u32(b % M2)}};
    }

    template <u64 MODULUS>
    DEVICE static void multiply(const u32 (&matrix)[3][3], u32 (&vector)[3]) {
        u64 sums[3] = {};
        for (i32 row = 0; row < 3; row++) {
            for (i32 k = 0; k < 3; k++) sums[row] = (sums[row] + u64(matrix[row][k]) * vector[k]) % MODULUS;
        }
        for (i32 row = 0; row < 3; row++) vector[row] = sums[row];
    }

    DEVICE void jump(const Jump& by, u32) {
        multiply<M1>(by[0], first);
        multiply<M2>(by[1], second);
    }

    // From 1 to M1.
    DEVICE u32 next() {
        const u32 a = (1403580ul * first[1] + 810728 * (M1 - first[0])) % M1;
        const u32 b = (527612ul * second[2] + 1370589 * (M2 - second[0])) % M2;
        *this = {{first[1], first[2], a}, {second[1], second[2], b}, spare};
        return a > b ? a - b : a - b + u32(M1);
    }

    DEVICE u32 bits() { return u32(next() * 1.000000048662); }

    template <class T>
    DEVICE T uniform() {
        return T(next() * 2.3283065498378288e-10);
    }

    template <class T>
    DEVICE void normals(T* pair) {
        const T radial = uniform<T>(), angular = uniform<T>();
        if constexpr (sizeof(T) == 4) box_muller(radial, of_radians(angular * TURN), pair);
        else box_muller(radial, of_half_turns(2 * angular), pair);
    }
};

// J. Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011), with four words and ten rounds.
struct Philox : FromWords<Philox> {
    u64 key, lane, counter;
    u32 words[4] = {}, used = 4;

    DEVICE u32 bits() {
        if (used == 4) fill();
        return words[used++];
    }

    DEVICE void fill() {
        u32 a = counter, b = counter >> 32, c = lane, d = lane >> 32;
#pragma unroll
        for (u32 round = 0; round < 10; round++) {
            const u64 of_a = 0xd2511f53ul * a, of_c = 0xcd9e8d57ul * c;
            a = u32(of_c >> 32) ^ b ^ (u32(key) + round * 0x9e3779b9);
            c = u32(of_a >> 32) ^ d ^ (u32(key >> 32) + round * 0xbb67ae85);
            b = of_c;
            d = of_a;
        }
        *this = {{}, key, lane, counter + 1, {a, b, c, d}, 0};
    }
};

// A word of a generator that spends one on each number, whatever its distribution. As a uniform double, a word of
// 32 bits stands for the middle of its share in MT19937, and for the end in Sobol's sequence.
template <class Word, bool TO_THE_END = true>
struct OneWord {
    static constexpr i32 NORMALS = 1, BITS = 8 * sizeof(Word);

    Word word;

    DEVICE Word bits() { return word; }

    template <class T>
    DEVICE T uniform() {
        if constexpr (sizeof(T) == 4) return unit_single(word >> (BITS - 32));
        else if constexpr (BITS == 32) return unit_end(word) - (TO_THE_END ? 0 : 0x1p-33);
        else return unit_double(word >> 11);
    }

    template <class T>
    DEVICE void normals(T* one) {
        constexpr i32 USED = sizeof(T) == 8 && BITS == 64 ? 53 : 32;
        constexpr Word HALF = Word(1) << (USED - 1);
        const Word top = word >> (BITS - USED), mirrored = top > HALF ? 2 * HALF - 1 - top : top;
        const T quantile = lower_quantile(fused(T(mirrored), T(0.5) / HALF, T(0.25) / HALF));
        *one = top > HALF ? -quantile : quantile;
    }
};

using TwisterWord = OneWord<u32, false>;
