// Blocks that wait for earlier ones, in streams that compete for the GPU.

#include <cub/device/device_scan.cuh>

#include "run_kernel.h"

constexpr int STREAMS = 4;

static std::vector<cudaStream_t> streams() {
    std::vector<cudaStream_t> all(STREAMS);
    for (cudaStream_t& stream : all) OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return all;
}

TEST(cubs_scans_end) {
    const int count = 1 << 20;
    const std::vector<unsigned> ones(count, 1);
    Zeros in(count), out(STREAMS * count);
    OK(cudaMemcpy(in, ones.data(), count * sizeof(unsigned), cudaMemcpyHostToDevice));
    size_t bytes;
    OK(cub::DeviceScan::ExclusiveSum(nullptr, bytes, in.memory, out.memory, count));
    Zeros<char> spare(STREAMS * bytes);
    const auto all = streams();
    for (int round = 0; round < 3; round++)
        for (int at = 0; at < STREAMS; at++)
            OK(cub::DeviceScan::ExclusiveSum(spare + at * bytes, bytes, in.memory, out + at * count, count, all[at]));
    EQUAL(out.mistakes([&](int index) { return index % count; }), 0u);
}

__device__ __noinline__ unsigned block_number() {
    return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

// What a block holds while it waits.
enum Claims { NOTHING, SLOT, WARPS };

template <Claims CLAIMS>
__global__ void follow_the_block_before(volatile unsigned* counts, unsigned round) {
    unsigned warp = 0;
    if (CLAIMS == WARPS) asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
    if constexpr (CLAIMS == SLOT) {
        volatile unsigned large[60000];
        large[round] = 1;
        warp = large[round];
    }
    const unsigned block = block_number();
    if (threadIdx.x == 0) {
        while (block > 0 && counts[block - 1] <= round) __nanosleep(100);
        counts[block] += warp < 64;
    }
    __syncthreads();
}

template <Claims CLAIMS>
static void follow(int threads) {
    const dim3 grid(7, 5, 3);
    const int blocks = grid.x * grid.y * grid.z, rounds = 3;
    Zeros counts(STREAMS * blocks);
    const auto all = streams();
    for (int round = 0; round < rounds; round++)
        for (int at = 0; at < STREAMS; at++)
            follow_the_block_before<CLAIMS><<<grid, threads, 0, all[at]>>>(counts + at * blocks, round);
    EQUAL(counts.mistakes([&](int) { return rounds; }), 0u);
}

TEST(each_block_of_a_cube_runs_once_and_after_the_one_before) { follow<NOTHING>(1024); }

TEST(so_do_blocks_that_hold_slots) {
    follow<SLOT>(128);
    for (int threads : {32, 1024}) follow<WARPS>(threads);
}

TEST(so_do_the_blocks_of_graphs) {
    const int blocks = 50, rounds = 8;
    Zeros counts(STREAMS * blocks);
    const auto all = streams();
    for (int at = 0; at < STREAMS; at++) {
        cudaGraph_t graph;
        cudaGraphExec_t ready;
        OK(cudaStreamBeginCapture(all[at], cudaStreamCaptureModeGlobal));
        for (int round = 0; round < rounds; round++)
            follow_the_block_before<NOTHING><<<blocks, 1024, 0, all[at]>>>(counts + at * blocks, round);
        OK(cudaStreamEndCapture(all[at], &graph));
        OK(cudaGraphInstantiate(&ready, graph));
        OK(cudaGraphLaunch(ready, all[at]));
    }
    EQUAL(counts.mistakes([&](int) { return rounds; }), 0u);
}
