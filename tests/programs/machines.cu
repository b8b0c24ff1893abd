// Cases whose outcome depends on the machine or on the release of HIP. Each prints what it finds.

#include "../api/check.h"

CHILD(list_devices) {
    for (int device = 0; device < GET(int, cudaGetDeviceCount); device++) {
        const cudaDeviceProp it = GET(cudaDeviceProp, cudaGetDeviceProperties, device);
        printf("%s, %.16s, integrated %d\n", it.name, it.uuid.bytes, it.integrated);
    }
}

__global__ void count(int* counter) { atomicAdd(counter, 1); }

CHILD(count_in_host_memory) {
    int* managed = GET(int*, cudaMallocManaged, sizeof(int));
    *managed = 0;
    count<<<2, 32>>>(managed);
    OK(cudaDeviceSynchronize());
    EQUAL(*managed, 64);
    int* pinned = GET(int*, cudaMallocHost, sizeof(int));
    GET(int*, cudaHostGetDevicePointer, pinned, 0);

    // The emulator has no caches, so only HIP can tell: hipMemRangeAttributeCoherencyMode is 0 for coherent memory.
    const auto ask = reinterpret_cast<int (*)(int*, size_t, int, void*, size_t)>(
        dlsym(dlopen("libamdhip64.so.6", RTLD_LAZY | RTLD_NOLOAD), "hipMemRangeGetAttribute"));
    const int cached = GET(int, ask, sizeof(int), 100, managed, sizeof(int));
    printf("concurrent %d, cached %d\n", GET(int, cudaDeviceGetAttribute, cudaDevAttrConcurrentManagedAccess, 0), cached);
}

CHILD(take_a_page_from_the_pool) {
    GET(void*, cudaMallocAsync, 4096, nullptr);
    const cudaMemPool_t pool = GET(cudaMemPool_t, cudaDeviceGetDefaultMemPool, 0);
    printf("reserved %zu\n", GET_LAST(size_t, cudaMemPoolGetAttribute, pool, cudaMemPoolAttrReservedMemCurrent));
}

__device__ __noinline__ int sum_down(int from, volatile int* above) {
    volatile int own = from;
    return from == 0 ? *above : sum_down(from - 1, &own) + own;
}

__global__ void recurse(int* out, int depth) {
    volatile int frame[8192];
    frame[depth] = 0;
    *out = sum_down(depth, &frame[depth]);
}

CHILD(recurse_above_a_frame) {
    int* out = GET(int*, cudaMalloc, sizeof(int));
    recurse<<<1, 1>>>(out, 10);
    OK(cudaGetLastError());
    EQUAL(to_host(CUdeviceptr(out), 1)[0], 56u);
}
