// Runs a grid in each of several small green contexts. On a GPU of several dies, every die gets some of its blocks.
#include <cstdio>
#include <cuda.h>

#define OK(call) \
    if (int(call)) return printf("%s failed\n", #call), 1

constexpr unsigned PARTS = 8, BLOCKS = 16;

__managed__ unsigned finished;

__global__ void count() { atomicAdd(&finished, 1); }

int main() {
    OK(cudaSetDevice(0));
    CUdevResource whole = {}, parts[PARTS] = {};
    unsigned part_count = PARTS;
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevSmResourceSplitByCount(parts, &part_count, &whole, nullptr, 0, 2));
    for (CUdevResource& part : parts) {
        CUdevResourceDesc description;
        CUgreenCtx green;
        CUstream stream;
        OK(cuDevResourceGenerateDesc(&description, &part, 1));
        OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
        OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
        count<<<BLOCKS, 1, 0, stream>>>();
        OK(cuStreamSynchronize(stream));
        OK(cuStreamDestroy(stream));
        OK(cuGreenCtxDestroy(green));
    }
    printf("%u blocks\n", finished);
}
