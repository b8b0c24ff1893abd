// Legal programs whose lanes wait for each other, or come to one `.sync` operation by different ways. The tests build
// this both optimised and with -G. Both builds pass on an NVIDIA H200, except that the optimised
// `wait_through_memory` never ends there, and that `row_of_locks` has not been run there.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

constexpr unsigned ALL = 0xffffffff;
constexpr int THREADS = 96, JOBS = 5;

// Each kernel runs as one block of 96 threads. `words` starts as zeros, and each thread leaves a result in `out`.
#define KERNEL(name) extern "C" __global__ void name(int* words, int* out, int jobs)

__device__ int thread() { return threadIdx.y * blockDim.x + threadIdx.x; }

// LLVM would like to thread the second test of `threadIdx.x` into the first, past both barriers.
KERNEL(leader_draws_jobs) {
    __shared__ int job;
    for (;;) {
        if (threadIdx.x == 0) job = atomicAdd(words, 1);
        __syncthreads();
        int mine = job;
        if (mine >= jobs) return;
        out[threadIdx.x] += mine;
        __syncthreads();
        if (threadIdx.x == 0) words[1 + mine] = 1;
    }
}

KERNEL(lane_draws_jobs) {
    int warp = threadIdx.x / 32, job = 0;
    bool leads = threadIdx.x % 32 == 0;
    for (;;) {
        if (leads) job = atomicAdd(words + warp, 1);
        job = __shfl_sync(ALL, job, 0);
        if (job >= jobs) return;
        out[threadIdx.x] += job;
        __syncwarp();
        if (leads) words[8 + job] = 1;
    }
}

// Each lane takes part in `jobs` votes, from two loops that it divides in its own way.
KERNEL(loops_of_unequal_length) {
    int round = 0, ayes = 0, own = threadIdx.x % 4;
#pragma unroll 1
    for (; round < own; round++) ayes += __popc(__ballot_sync(ALL, true));
#pragma unroll 1
    for (; round < jobs; round++) ayes += __popc(__ballot_sync(ALL, false));
    out[threadIdx.x] = ayes;
}

// With rows of 32 no warp parts here. With rows of 16, its halves meet from different places.
KERNEL(rows_meet_later) {
    int got = 0;
    if (threadIdx.y % 2 == words[0]) got = __shfl_xor_sync(ALL, thread(), 16);
    out[thread()] = -1;
    if (threadIdx.y % 2 != words[1]) got = __shfl_xor_sync(ALL, thread(), 16);
    out[thread()] = got;
}

// Nothing in it shows that the block has two rows of 48.
KERNEL(rows_that_are_never_named) {
    int lanes;
    if (threadIdx.x >= 32) {
        lanes = __popc(__ballot_sync(ALL, words[0] == 0));
        atomicAdd(out + threadIdx.x, lanes);
    } else {
        lanes = __popc(__ballot_sync(ALL, words[1] == 0));
        atomicSub(out + threadIdx.x, -lanes);
    }
}

// Tiles of 8 lanes go round different numbers of times. The lanes of the last tile differ among themselves as well.
KERNEL(tiles_of_unequal_length) {
    unsigned mask = 0xffu << (threadIdx.x & 24);
    int round = 0, ayes = 0, own = threadIdx.x / 8 % 4 + (threadIdx.x > 91 + words[0]);
#pragma unroll 1
    for (; round < own; round++) ayes += __popc(__ballot_sync(mask, true));
#pragma unroll 1
    for (; round < jobs; round++) ayes += __popc(__ballot_sync(mask, false));
    out[threadIdx.x] = ayes;
}

// The quotient is the same across a warp only while the index is not negative, which takes a wide grid to change.
KERNEL(signed_index) {
    int index = blockIdx.x * 4096 + threadIdx.x, got = 0;
    if (blockIdx.x != gridDim.x - 1) return;
    if (index / 32 % 2 == words[0]) got = __shfl_xor_sync(ALL, threadIdx.x, 1);
    out[threadIdx.x] = -1;
    if (index / 32 % 2 != words[1]) got = __shfl_xor_sync(ALL, threadIdx.x, 1);
    out[threadIdx.x] = got;
}

// Gives each thread a turn at a count that is not atomic, and the whole count at the end.
template <typename Enter, typename Leave> __device__ void count(int* words, int* out, Enter enter, Leave leave) {
    volatile int* total = words + 1;
    enter();
    __threadfence();
    *total = *total + 1;
    __threadfence();
    leave();
    __syncthreads();
    out[threadIdx.x] = *total;
}

__device__ __noinline__ bool claim(int* word, int expected, int value) {
    return atomicCAS(word, expected, value) == expected;
}

KERNEL(lock_behind_a_function) {
    auto enter = [=] { while (!claim(words, jobs - JOBS, 1)); };
    count(words, out, enter, [=] { atomicExch(words, 0); });
}

// It expects what it last saw, as a retry does, but goes round again after a success.
KERNEL(semaphore) {
    auto enter = [=] {
        for (int seen = 0, expected;;) {
            expected = seen;
            seen = atomicCAS(words, expected, min(expected + 1, 1));
            if (seen == expected && expected == 0) break;
        }
    };
    count(words, out, enter, [=] { atomicSub(words, 1); });
}

// The poll reaches the loop's test only through memory.
KERNEL(wait_through_memory) {
    __shared__ int answers[THREADS];
    int own = threadIdx.x, same = threadIdx.x + jobs - JOBS;
    auto enter = [=] {
        do answers[own] = atomicExch(words, 1);
        while (answers[same]);
    };
    count(words, out, enter, [=] { atomicExch(words, 0); });
}

// Lanes at different depths wait for the lock, and `path` must stay each call's own.
__device__ __noinline__ int descend(int* words, int depth, const int* above) {
    int path[2] = {depth, above[depth % 2] + 1};
    if (depth > 0) return descend(words, depth - 1, path) * 3 + path[above[0] % 2];
    while (atomicCAS(words, 0, 1) != 0);
    __threadfence();
    ++*(volatile int*)(words + 1);
    __threadfence();
    atomicExch(words, 0);
    return path[1];
}

static int descended(int depth, const int* above) {
    int path[2] = {depth, above[depth % 2] + 1};
    return depth > 0 ? descended(depth - 1, path) * 3 + path[above[0] % 2] : path[1];
}

KERNEL(wait_in_recursion) {
    int start[2] = {jobs, 7}, result = descend(words, threadIdx.x % 5, start);
    __syncthreads();
    out[threadIdx.x] = result * 1000 + *(volatile int*)(words + 1);
}

__device__ __noinline__ int exchange_below(int depth) {
    return depth == 0 ? __shfl_xor_sync(ALL, threadIdx.x, 1) : exchange_below(depth - 1) % 1000 + 100;
}

KERNEL(shuffle_in_recursion) { out[threadIdx.x] = exchange_below(threadIdx.x % 3); }

// Inlined, this tree would have 262,144 leaves. Each lane comes to one of them, and to another than its neighbour.
template <int LEVELS> __device__ __noinline__ int climb(int way) {
    if constexpr (LEVELS == 0) {
        return __shfl_xor_sync(ALL, threadIdx.x, 1);
    } else if constexpr (LEVELS % 2) {
        return way % 2 ? climb<LEVELS - 1>(way / 2) + 100 : climb<LEVELS - 1>(way >> 1);
    } else {
        return way % 2 ? 100 + climb<LEVELS - 1>(way >> 1) : climb<LEVELS - 1>(way / 2);
    }
}

KERNEL(tree_of_calls) { out[threadIdx.x] = climb<18>(threadIdx.x); }

// Its scheduler has so many segments that they are grouped twice over.
KERNEL(row_of_locks) {
    volatile int* totals = words + 16;
    int sum = 0;
#pragma unroll
    for (int lock = 0; lock < 40; lock++) {
        if ((threadIdx.x + lock) % 8 == 0) {
            while (atomicCAS(words + lock % 16, 0, 1) != 0);
            __threadfence();
            totals[lock % 16] = totals[lock % 16] + 1;
            __threadfence();
            atomicExch(words + lock % 16, 0);
            sum += lock;
        }
    }
    __syncthreads();
    out[threadIdx.x] = sum * 100 + totals[threadIdx.x % 16];
}

static void check(const char* name, void (*kernel)(int*, int*, int), dim3 block,
                  std::function<int(int)> expected, int blocks = 1) {
    int *words, *out;
    cudaMalloc(&words, (32 + THREADS) * sizeof(int));
    cudaMemset(words, 0, (32 + THREADS) * sizeof(int));
    out = words + 32;
    kernel<<<blocks, block>>>(words, out, JOBS);
    std::vector<int> results(THREADS);
    cudaError_t status = cudaGetLastError();
    if (!status) status = cudaMemcpy(results.data(), out, THREADS * sizeof(int), cudaMemcpyDeviceToHost);
    for (int t = 0; t < THREADS; t++) {
        if (status || results[t] != expected(t)) {
            std::printf("%s: %s, thread %d has %d for %d\n", name, cudaGetErrorName(status), t, results[t], expected(t));
            std::exit(1);
        }
    }
}

int main() {
#define CHECK(kernel, block, expected) check(#kernel, kernel, block, [](int t) { return expected; })
    alarm(600);
    CHECK(leader_draws_jobs, THREADS, 10);
    CHECK(lane_draws_jobs, THREADS, 10);
    CHECK(loops_of_unequal_length, THREADS, 24 + 16 + 8);
    CHECK(rows_meet_later, dim3(32, 3), t ^ 16);
    CHECK(rows_meet_later, dim3(16, 6), t ^ 16);
    CHECK(rows_that_are_never_named, dim3(48, 2), t < 48 ? 64 : 0);
    CHECK(tiles_of_unequal_length, THREADS, t / 8 % 4 * 8 + (t >= 88 ? 4 : 0));
    CHECK(signed_index, THREADS, t ^ 1);
    check("signed_index", signed_index, THREADS, [](int t) { return t ^ 1; }, (1 << 19) + 1);
    CHECK(lock_behind_a_function, THREADS, THREADS);
    CHECK(semaphore, THREADS, THREADS);
    CHECK(wait_through_memory, THREADS, THREADS);
    static const int start[2] = {JOBS, 7};
    CHECK(wait_in_recursion, THREADS, descended(t % 5, start) * 1000 + THREADS);
    CHECK(shuffle_in_recursion, THREADS, (t ^ 1) + t % 3 * 100);
    CHECK(row_of_locks, THREADS, (5 * ((8 - t % 8) % 8) + 80) * 100 + (t % 16 < 8 ? 36 : 24));
    CHECK(tree_of_calls, THREADS, (t ^ 1) + __builtin_popcount(t) * 100);
}
