// Launches one matrix kernel with several shapes of block, in every way that there is.

#include <cooperative_groups.h>
#include <cuda.h>
#include <mma.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

using namespace nvcuda;

#define CHECK(condition) \
    if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1)
#define OK(call) CHECK(int(call) == 0)

constexpr int MOST = 128, TILE = 16 * 16, WARPS = MOST / 32;

// Warp `w` squares tile `w`, and adds a number that tells the shape.
__device__ void square(const half* tiles, float* out) {
    int warp = (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / 32;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    wmma::fill_fragment(sums, blockDim.x + 1000 * blockDim.y + 10000 * blockDim.z);
    wmma::load_matrix_sync(a, tiles + warp * TILE, 16);
    wmma::load_matrix_sync(b, tiles + warp * TILE, 16);
    wmma::mma_sync(sums, a, b, sums);
    if (blockIdx.x == 0) wmma::store_matrix_sync(out + warp * TILE, sums, 16, wmma::mem_row_major);
}

extern "C" __global__ __launch_bounds__(MOST) void bounded(const half* tiles, float* out) { square(tiles, out); }

extern "C" __global__ void together(const half* tiles, float* out) {
    cooperative_groups::this_grid().sync();
    square(tiles, out);
}

extern "C" __global__ void plain() {}

half* tiles;
float* out;
void* arguments[] = {&tiles, &out};

int element(int index) { return index * 7 % 11 - 5; }

void expect(dim3 block) {
    std::vector<float> got(WARPS * TILE);
    OK(cudaMemcpy(got.data(), out, got.size() * sizeof(float), cudaMemcpyDeviceToHost));
    OK(cudaMemset(out, 0, got.size() * sizeof(float)));
    for (unsigned at = 0; at < got.size(); at++) {
        int sum = block.x + 1000 * block.y + 10000 * block.z;
        for (int k = 0; k < 16; k++) sum += element(at / 16 * 16 + k) * element(at / TILE * TILE + k * 16 + at % 16);
        CHECK(got[at] == (at / TILE < block.x * block.y * block.z / 32 ? sum : 0));
    }
}

void check_limits() {
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, bounded));
    CHECK(attributes.maxThreadsPerBlock == MOST);
    CHECK(cudaLaunchKernel(bounded, 1, MOST + 32, arguments) != cudaSuccess);
    cudaGetLastError();
}

void through_a_graph(dim3 first, dim3 second) {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaKernelNodeParams launch{(void*)bounded, 1, first, 0, arguments};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, 0));
    expect(first);
    launch.blockDim = second;
    OK(cudaGraphExecKernelNodeSetParams(executable, node, &launch));
    OK(cudaGraphLaunch(executable, 0));
    expect(second);
}

template <typename Kernel> void with_a_full_cooperative_grid(Kernel kernel, dim3 block) {
    int each, multiprocessors;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, block.x * block.y, 0));
    OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    OK(cudaLaunchCooperativeKernel(kernel, each * multiprocessors, block, arguments));
    expect(block);
    CHECK(cudaLaunchCooperativeKernel(kernel, each * multiprocessors + 1, block, arguments) ==
          cudaErrorCooperativeLaunchTooLarge);
    cudaGetLastError();
}

void in_the_old_way(dim3 block) {
    CUfunction function;
    OK(cudaGetFuncBySymbol(&function, (void*)bounded));
    OK(cuFuncSetBlockShape(function, block.x, block.y, block.z));
    OK(cuParamSetv(function, 0, &tiles, 8));
    OK(cuParamSetv(function, 8, &out, 8));
    OK(cuParamSetSize(function, 16));
    OK(cuLaunchGrid(function, 1, 1));
    expect(block);
}

int main() {
    std::vector<half> elements;
    for (int index = 0; index < WARPS * TILE; index++) elements.push_back(element(index));
    OK(cudaMalloc(&tiles, WARPS * TILE * sizeof(half)));
    OK(cudaMalloc(&out, WARPS * TILE * sizeof(float)));
    OK(cudaMemset(out, 0, WARPS * TILE * sizeof(float)));
    OK(cudaMemcpy(tiles, elements.data(), WARPS * TILE * sizeof(half), cudaMemcpyHostToDevice));

    // Five shapes of `bounded` in all, the guess among them.
    check_limits();
    for (dim3 block : {dim3(32, 4), dim3(128), dim3(96), dim3(32, 4), dim3(96)}) {
        bounded<<<1, block>>>(tiles, out);
        plain<<<1, block>>>();
        expect(block);
    }
    check_limits();
    through_a_graph(dim3(96), dim3(16, 2, 2));
    in_the_old_way(dim3(32));
    with_a_full_cooperative_grid(bounded, dim3(128));
    // The general code, for occupancy, and one shape.
    with_a_full_cooperative_grid(together, dim3(64, 2));
}
