// In a kernel with a product, a load under a condition becomes a buffer load without a branch. The host runs the same
// rounds, with conditions by block, warp and lane, indices on both sides of the base, and loads that depend on loads.

#include <cstdio>

constexpr int THREADS = 64, WORDS = 2048, ROUNDS = 5, FAR = 1 << 30;

#ifdef __CUDA_ARCH__
#define LOAD(type, count, load)                                                       \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %4, 0; @p " load ", [%5]; }"         \
                 : "+r"(loaded[0]), "+r"(loaded[1]), "+r"(loaded[2]), "+r"(loaded[3]) \
                 : "r"(unsigned(wanted)), "l"(address)                                \
                 : "memory")
#else
#define LOAD(type, count, load) \
    for (int at = 0; wanted && at < count; at++) loaded[at] = reinterpret_cast<const type*>(address)[at]
#endif

// An unwanted load leaves `other`, and in the even forms its address is far from any allocation.
template <int FORM> __host__ __device__ unsigned load(const unsigned* base, int index, bool wanted, unsigned other) {
    const char* address = reinterpret_cast<const char*>(base) + 16LL * (wanted || FORM % 2 ? index : FAR);
    unsigned loaded[4] = {other, other, other, other};
    if (FORM == 0) LOAD(unsigned char, 1, "ld.global.u8 %0");
    if (FORM == 1) LOAD(signed char, 1, "ld.global.s8 %0");
    if (FORM == 2) LOAD(unsigned short, 1, "ld.global.nc.u16 %0");
    if (FORM == 3) LOAD(unsigned, 1, "ld.global.b32 %0");
    if (FORM == 4) LOAD(unsigned, 2, "ld.global.v2.b32 {%0, %1}");
    if (FORM == 5) LOAD(unsigned, 4, "ld.global.nc.v4.b32 {%0, %1, %2, %3}");
    return loaded[0] + 3 * loaded[1] + 5 * loaded[2] + 7 * loaded[3];
}

template <int FORM> __host__ __device__ unsigned rounds_of(const unsigned* middle, int thread, int rounds) {
    unsigned hash = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        unsigned first = load<FORM>(middle, thread + 7 * round, (thread + round) % 3 != 0, 0);
        unsigned second = load<FORM>(middle, 30 - thread - round, round != 2 && thread % 5 != 0, hash);
        unsigned third = load<FORM>(middle, int(first % 256) - 100, thread / 32 != round % 2, 0);
        unsigned fourth = load<FORM>(middle, round, round % 2, 9);
        hash = (((hash * 31 + first) * 31 + second) * 31 + third) * 31 + load<FORM>(middle, thread, fourth % 2, 0);
    }
    return hash;
}

template <int FORM> __global__ void kernel(const unsigned* middle, unsigned* results, int rounds) {
    unsigned hash = rounds_of<FORM>(middle, threadIdx.x, rounds), sums[2] = {hash, 0};
    asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%2}, {%0, %1};"
        : "+r"(sums[0]), "+r"(sums[1])
        : "r"(0x01010101));
    results[threadIdx.x] = sums[0] - sums[1];
}

template <int FORM> int wrong_threads(const unsigned* words, unsigned* results) {
    kernel<FORM><<<1, THREADS>>>(words + WORDS / 2, results, ROUNDS);
    int wrong = cudaDeviceSynchronize() != cudaSuccess;
    for (int thread = 0; thread < THREADS; thread++)
        wrong += results[thread] != rounds_of<FORM>(words + WORDS / 2, thread, ROUNDS);
    std::printf("form %d: %d wrong\n", FORM, wrong);
    return wrong;
}

int main() {
    unsigned *words = nullptr, *results = nullptr, state = 1;
    cudaMallocManaged(&words, WORDS * sizeof *words);
    cudaMallocManaged(&results, THREADS * sizeof *results);
    for (int index = 0; index < WORDS; index++)
        words[index] = (state = state * 1664525 + 1013904223) * 0x10001ULL >> 16;
    return 0 != wrong_threads<0>(words, results) + wrong_threads<1>(words, results) + wrong_threads<2>(words, results) +
                    wrong_threads<3>(words, results) + wrong_threads<4>(words, results) +
                    wrong_threads<5>(words, results);
}
