// Shared memory up to the 99 KiB that capability 8.6 promises, and the part that CUDA reserves for cooperative groups.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include "run_kernel.h"

namespace cg = cooperative_groups;

constexpr int Promised = 99 << 10, Threads = 128;

extern __shared__ __align__(32) unsigned words[];

template <class Kernel>
static int allow(Kernel kernel, int total) {
    const int dynamic = total - GET(cudaFuncAttributes, cudaFuncGetAttributes, kernel).sharedSizeBytes;
    OK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic));
    return dynamic;
}

__device__ __noinline__ unsigned through_a_pointer(const unsigned* place) { return *place + __isShared(place); }

// Each thread has 4 words in every stretch of 2 KiB, and reads those of another.
__global__ void mirror(unsigned* out, int count) {
    __shared__ unsigned total;
    total = 0;
    for (int at = 4 * threadIdx.x; at + 4 <= count; at += 4 * Threads)
        reinterpret_cast<uint4*>(words)[at / 4] = {0, blockIdx.x, 0, unsigned(at)};
    __syncthreads();
    unsigned wrong = 0;
    for (int at = 4 * (Threads - 1 - threadIdx.x); at + 4 <= count; at += 4 * Threads)
        wrong += (through_a_pointer(&words[at + 1]) != blockIdx.x + 1) + (words[at + 3] != at);
    atomicAdd(&total, wrong + 1);
    atomicMax(&words[count / 4 * 4 - 2], threadIdx.x);
    atomicAdd(reinterpret_cast<float*>(&words[count / 4 * 4 - 4]), __int_as_float(1));
    __syncthreads();
    out[blockIdx.x] = total + words[count / 4 * 4 - 2] + words[count / 4 * 4 - 4];
}

TEST(every_block_has_all_that_is_promised) {
    const int most = allow(mirror, Promised), blocks = 3 * attribute(cudaDevAttrMultiProcessorCount) + 1;
    CHECK(GET(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor, mirror, Threads, most) >= 1);
    Zeros first(blocks), second(blocks), small(2);
    mirror<<<blocks, Threads, most, GET(cudaStream_t, cudaStreamCreate)>>>(first, most / 4);
    mirror<<<blocks, Threads, 70000, GET(cudaStream_t, cudaStreamCreate)>>>(second, 70000 / 4);
    mirror<<<2, Threads, 4096>>>(small, 1024);
    for (const Zeros<>* out : {&first, &second, &small}) EQUAL(out->mistakes([](int) { return 3 * Threads - 1; }), 0u);
}

__global__ void pass_around(unsigned* out, int count) {
    words[count - 1 - threadIdx.x] = blockIdx.x;
    cg::this_grid().sync();
    out[blockIdx.x] = words[count - Threads + threadIdx.x];
}

TEST(a_cooperative_grid_has_it_too) {
    const int most = allow(pass_around, Promised);
    const int each = GET(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor, pass_around, Threads, most);
    Zeros out(each * attribute(cudaDevAttrMultiProcessorCount));
    int count = most / 4;
    void* arguments[] = {&out.memory, &count};
    OK(cudaLaunchCooperativeKernel(pass_around, out.count, Threads, arguments, most));
    EQUAL(out.mistakes([](int block) { return block; }), 0u);
}

// The factors arrive by `cp.async`, and one of them lies across the 64 KiB mark.
__global__ void multiply(float* out, const unsigned* ones) {
    using namespace nvcuda::wmma;
    char* start = reinterpret_cast<char*>(words);
    half* left = reinterpret_cast<half*>(start + (64 << 10) - 256);
    half* right = reinterpret_cast<half*>(start + (90 << 10));
    float* sums = reinterpret_cast<float*>(start + (80 << 10));
    for (half* factor : {left, right}) __pipeline_memcpy_async(factor + 8 * threadIdx.x, ones + 4 * threadIdx.x, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, blockIdx.x);
    load_matrix_sync(a, left, 16);
    load_matrix_sync(b, right, 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(sums, c, 16, mem_row_major);
    __syncthreads();
    for (int at = threadIdx.x; at < 256; at += 32) out[256 * blockIdx.x + at] = sums[255 - at];
}

TEST(matrices_can_lie_anywhere_in_it) {
    const std::vector<unsigned> halves(128, 0x3c003c00);
    Zeros ones(128);
    OK(cudaMemcpy(ones, halves.data(), 512, cudaMemcpyHostToDevice));
    Zeros<float> out(2 * 256);
    multiply<<<2, 32, allow(multiply, Promised)>>>(out, ones);
    EQUAL(out.mistakes([](int at) { return 16 + at / 256; }), 0u);
}

__global__ void print_far_text() {
    char* text = reinterpret_cast<char*>(words) + (64 << 10) - 4;
    memcpy(text, "far text", 9);
    printf("[%s]\n", text);
}

CHILD(print) {
    print_far_text<<<1, 1, allow(print_far_text, Promised)>>>();
    OK(cudaDeviceSynchronize());
}

TEST(printf_reads_it) { CHECK(run_child("print").has("[far text]")); }

__global__ void count_and_meet(unsigned* out, int count) {
    __shared__ char odd[3];
    odd[threadIdx.x % 3] = 1;
    words[threadIdx.x] = words[count - 1 - threadIdx.x] = threadIdx.x;
    const int votes = __syncthreads_count(threadIdx.x % 4 == 0);
    if (threadIdx.x >= 64) asm volatile("bar.sync 3, 64;" ::: "memory");
    const unsigned ends = words[count - Threads + threadIdx.x] + words[threadIdx.x];
    out[Threads * blockIdx.x + threadIdx.x] = votes + odd[blockIdx.x % 3] + ends;
}

TEST(the_reported_size_leaves_room_for_barriers) {
    const int most = allow(count_and_meet, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    Zeros out(10 * Threads);
    count_and_meet<<<10, Threads, most>>>(out, most / 4);
    EQUAL(out.mistakes([](int) { return Threads / 4 + 1 + Threads - 1; }), 0u);
}

__global__ void sum_in_tiles(unsigned* out) {
    __shared__ unsigned before[Threads];
    before[threadIdx.x] = words[threadIdx.x] = 1000;
    __syncthreads();
    const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    const unsigned sum = cg::reduce(tile, threadIdx.x, cg::plus<unsigned>()) + tile.shfl(threadIdx.x, 40);
    out[threadIdx.x] = sum + before[Threads - 1 - threadIdx.x] + words[threadIdx.x];
}

TEST(tiles_of_several_warps_have_memory_of_their_own) {
    EQUAL(GET(cudaFuncAttributes, cudaFuncGetAttributes, sum_in_tiles).sharedSizeBytes, 4u * Threads);
    Zeros out(Threads);
    sum_in_tiles<<<1, Threads, 4 * Threads>>>(out);
    EQUAL(out.mistakes([](int thread) { return 2000 + 2016 + 40 + thread / 64 * 65 * 64; }), 0u);
}
