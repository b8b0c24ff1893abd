// `%smid`, `%nsmid` and `%warpid`, as programs use them for queues and scratch arrays.

#include <cooperative_groups.h>

#include "run_kernel.h"

#define SPECIAL(name)                                          \
    __device__ __noinline__ unsigned name() {                  \
        unsigned value;                                        \
        asm volatile("mov.u32 %0, %%" #name ";" : "=r"(value)); \
        return value;                                          \
    }
SPECIAL(smid) SPECIAL(nsmid) SPECIAL(warpid) SPECIAL(nwarpid)

__global__ void limits(unsigned* out) { out[0] = nsmid(), out[1] = 32 * nwarpid(); }

TEST(the_limits_are_those_of_the_device) {
    Zeros out(2);
    limits<<<1, 1>>>(out);
    EQUAL(out.read()[0], unsigned(attribute(cudaDevAttrMultiProcessorCount)));
    EQUAL(out.read()[1], unsigned(attribute(cudaDevAttrMaxThreadsPerMultiProcessor)));
}

__global__ void count_blocks(unsigned* counts) {
    if (threadIdx.x == 0) atomicAdd(&counts[smid()], 1);
    cooperative_groups::this_grid().sync();
}

TEST(a_full_grid_is_spread_evenly) {
    const int each = GET(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor, count_blocks, 512, 0);
    Zeros counts(attribute(cudaDevAttrMultiProcessorCount));
    void* arguments[] = {&counts.memory};
    for (int launch = 0; launch < 2; launch++)
        OK(cudaLaunchCooperativeKernel(count_blocks, each * counts.count, 512, arguments));
    EQUAL(counts.mistakes([&](int) { return 2 * each; }), 0u);
}

// Holds a word for a while, and leaves 1 there unless another held it too.
__device__ void hold(unsigned* word) {
    const bool was_free = atomicOr(word, 2) < 2;
    for (int round = 0; round < 3; round++) __nanosleep(100);
    atomicOr(word, was_free ? 1 : 4);
    atomicAnd(word, ~2);
}

static void expect_used_alone(const Zeros<>& words) {
    const auto values = words.read();
    EQUAL(*std::max_element(values.begin(), values.end()), 1u);
}

__global__ void hold_warp_slot(unsigned* words) {
    if ((threadIdx.y * blockDim.x + threadIdx.x) % 32 != 0) return;
    hold(&words[smid() * nwarpid() + warpid()]);
}

TEST(no_two_warps_have_one_slot_even_in_different_launches) {
    const int multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
    Zeros words(multiprocessors * attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / 32);
    for (dim3 block : {dim3(32), dim3(20, 11), dim3(1024)})
        hold_warp_slot<<<dim3(multiprocessors, 3, 2), block, 0, GET(cudaStream_t, cudaStreamCreate)>>>(words);
    expect_used_alone(words);
}

__global__ void hold_multiprocessor(unsigned* words, unsigned each) {
    if (threadIdx.x != 0) return;
    unsigned* own = &words[2 * smid()];
    const unsigned others = atomicAdd(own, 1);
    for (int round = 0; round < 3; round++) __nanosleep(100);
    atomicMax(own + 1, others < each ? 1 : 2);
    atomicSub(own, 1);
}

TEST(a_multiprocessor_holds_no_more_blocks_than_its_occupancy) {
    const int shared = 40000;
    const int each = GET(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor, hold_multiprocessor, 64, shared);
    Zeros words(2 * attribute(cudaDevAttrMultiProcessorCount));
    for (int launch = 0; launch < 2; launch++)
        hold_multiprocessor<<<5 * words.count, 64, shared, GET(cudaStream_t, cudaStreamCreate)>>>(words, each);
    expect_used_alone(words);
}

__global__ void wait_for_the_block_before(volatile unsigned* done) {
    if (threadIdx.x != 0) return;
    while (blockIdx.x > 0 && !done[blockIdx.x - 1]) __nanosleep(100);
    done[blockIdx.x] = smid() < nsmid();
}

TEST(blocks_still_start_in_order) {
    Zeros done(20 * attribute(cudaDevAttrMultiProcessorCount));
    wait_for_the_block_before<<<done.count, 32, 40000>>>(done);
    EQUAL(done.mistakes([](int) { return 1; }), 0u);
}
