// Local arrays and stacks up to CUDA's limit of 512 KiB for a thread.

#include <alloca.h>

#include "run_kernel.h"

#define FUNCTION __host__ __device__ __noinline__

FUNCTION unsigned add_marks(const unsigned* array, int count, int step) {
    unsigned sum = 0;
    for (int at = 0; at < count; at += step) sum = sum * 3 + array[at];
    return sum;
}

template <int COUNT>
FUNCTION unsigned mark(unsigned seed, int step) {
    unsigned array[COUNT];
    for (int at = 0; at < COUNT; at += step) array[at] = seed + at;
#ifdef __CUDA_ARCH__
    if (!__isLocal(array + step) || __isGlobal(array + step)) return 0;
#endif
    return add_marks(array, COUNT, step) + array[seed % 8 * step];
}

// Its frame is small, and has a predicate, a wide value and a structure in it.
struct Pair {
    unsigned long long wide;
    unsigned short narrow;
};
FUNCTION Pair odd(int depth, Pair pair);
FUNCTION Pair even(int depth, Pair pair) {
    if (depth == 0) return pair;
    const Pair inner = odd(depth - 1, {pair.wide * 5 + depth, static_cast<unsigned short>(pair.narrow + 1)});
    return {inner.wide * (inner.wide >> 7 | 1) + pair.wide, static_cast<unsigned short>(inner.narrow ^ depth)};
}
FUNCTION Pair odd(int depth, Pair pair) {
    if (depth == 0) return pair;
    Pair inner = even(depth - 1, pair);
    if (depth < 4 && pair.wide % 2) inner.wide ^= odd(depth - 1, inner).wide;
    return {inner.wide + pair.narrow, inner.narrow};
}

// Each activation reads its caller's array.
FUNCTION unsigned nest(int depth, const unsigned* outer) {
    unsigned array[512];
    for (int at = 0; at < 512; at += 73) array[at] = outer[at] * 7 + depth;
    return (depth ? nest(depth - 1, array) : 0) * 5 + add_marks(array, 512, 73);
}

FUNCTION unsigned allocate(int count, unsigned seed) {
    unsigned* array = static_cast<unsigned*>(alloca(count * sizeof(unsigned)));
    for (int at = 0; at < count; at += 97) array[at] = seed ^ at;
    return add_marks(array, count, 97);
}

template <int COUNT>
struct Mark {
    __host__ __device__ unsigned operator()(unsigned thread, int step) { return mark<COUNT>(thread, step); }
};
struct Alternate {
    __host__ __device__ unsigned operator()(unsigned thread, int depth) {
        const Pair pair = thread % 3 ? even(depth - thread % 5, {thread, 1}) : odd(depth / 2, {thread, 2});
        return pair.wide ^ pair.wide >> 32 ^ pair.narrow;
    }
};
struct Nest {
    __host__ __device__ unsigned operator()(unsigned thread, int depth) {
        unsigned array[512];
        for (int at = 0; at < 512; at += 73) array[at] = thread;
        return nest(depth - thread % 2, array);
    }
};
struct Allocate {
    __host__ __device__ unsigned operator()(unsigned thread, int count) { return allocate(count - thread, thread); }
};

template <class Work>
__global__ void work(unsigned* out, int size) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    out[thread] = Work()(thread, size);
}

template <class Work>
static void matches_the_host(size_t limit, int size, int blocks = 2, int threads = 40) {
    OK(cudaDeviceSetLimit(cudaLimitStackSize, limit));
    Zeros out(blocks * threads);
    work<Work><<<blocks, threads>>>(out, size);
    EQUAL(out.mistakes([&](unsigned thread) { return Work()(thread, size); }), 0u);
}

TEST(local_arrays_can_be_large) {
    matches_the_host<Mark<20000>>(1024, 1999);
    matches_the_host<Mark<125000>>(1024, 9973);
}

TEST(more_blocks_than_fit_at_once_have_their_own_arrays) { matches_the_host<Mark<40000>>(1024, 4999, 150, 3); }

TEST(recursion_goes_as_deep_as_the_limit_allows) {
    matches_the_host<Alternate>(1024, 10);
    matches_the_host<Alternate>(30000, 400);
    matches_the_host<Alternate>(500000, 7000, 1, 6);
}

TEST(frames_with_arrays_do_too) {
    matches_the_host<Nest>(30000, 10);
    matches_the_host<Nest>(400000, 150);
}

TEST(so_does_alloca) {
    matches_the_host<Allocate>(8192, 1500);
    matches_the_host<Allocate>(300000, 70000);
}

TEST(the_default_stack_serves_launch_after_launch) {
    for (int launch = 0; launch < 3; launch++) {
        matches_the_host<Alternate>(1024, 10);
        matches_the_host<Allocate>(1024, 100);
    }
}

template <class Work>
static void overflows(size_t limit, int size) {
    OK(cudaDeviceSetLimit(cudaLimitStackSize, limit));
    Zeros out(8);
    work<Work><<<1, 8>>>(out, size);
    FAILS(cudaErrorIllegalAddress, cudaDeviceSynchronize());
}

CHILD(overflow_by_recursion) { overflows<Alternate>(1024, 1000000); }
CHILD(overflow_by_arrays) { overflows<Nest>(8192, 10000); }
CHILD(overflow_by_alloca) { overflows<Allocate>(1024, 1000000); }
CHILD(overflow_of_a_large_stack) { overflows<Nest>(100000, 10000); }
