// Cases whose outcome depends on the machine or on the release of HIP. Each prints what it finds.

#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>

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

    // The emulator has no caches, so only HIP can tell: hipMemRangeAttributeCoherencyMode is 0 for coherent memory.
    const auto ask = reinterpret_cast<int (*)(int*, size_t, int, void*, size_t)>(
        dlsym(dlopen("libamdhip64.so.6", RTLD_LAZY | RTLD_NOLOAD), "hipMemRangeGetAttribute"));
    const int cached = GET(int, ask, sizeof(int), 100, managed, sizeof(int));
    printf("concurrent %d, cached %d\n", GET(int, cudaDeviceGetAttribute, cudaDevAttrConcurrentManagedAccess, 0), cached);
}

// The counter's address reaches the kernel through memory, and may be one in shared memory.
__global__ void count_indirectly(int* const* counter, int* host_copy) {
    __shared__ int own;
    own = 0;
    int* const where = *counter ? *counter : &own;
    if (threadIdx.x % 2) atomicMax(where, 64); else atomicCAS(where, 0, 1);
    __syncthreads();
    *host_copy = *where;
}

CHILD(count_in_pinned_memory) {
    int** const link = GET(int**, cudaMallocHost, sizeof(int*));
    int* const copy = GET(int*, cudaMallocHost, sizeof(int));
    const auto count_at = [&](int* counter) {
        *link = counter;
        count_indirectly<<<1, 32>>>(link, copy);
        return cudaDeviceSynchronize();
    };
    for (int* counter : {static_cast<int*>(nullptr), reinterpret_cast<int*>(to_device<int>({0}))}) {
        OK(count_at(counter));
        EQUAL(*copy, 64);
    }
    // It becomes host memory only after the kernel has been loaded.
    const bool registers = getenv("REGISTER");
    int* const counter = (registers ? new int[1 << 18] : GET(int*, cudaMallocHost, 1 << 20)) + 100'000;
    if (registers) OK(cudaHostRegister(counter, sizeof(int), 0));
    *counter = 0;
    const int status = count_at(GET(int*, cudaHostGetDevicePointer, counter, 0));
    printf("status %d, count %d\n", status, *counter);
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

// Where ROCr passes dma-bufs, a handle begins with the owner's address, which the importer sends to the owner's socket.
static const std::string HANDLE_FILE = "/proc/" + std::string(getenv("OWNER") ?: "self") + "/fd/100";

CHILD(open_memory_that_is_gone_and_then_the_real_one) {
    cudaIpcMemHandle_t handle, gone;
    EQUAL(fread(&handle, sizeof handle, 1, fopen(HANDLE_FILE.c_str(), "r")), size_t(1));
    gone = handle;
    gone.reserved[5] ^= 1;
    void* memory;
    CHECK(cudaIpcOpenMemHandle(&memory, gone, cudaIpcMemLazyEnablePeerAccess) != cudaSuccess);
    OK(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess));
}

CHILD(share_memory_with_processes_that_fail) {
    signal(SIGPIPE, SIG_DFL);
    void* memory = GET(void*, cudaMalloc, 1 << 20);
    const cudaIpcMemHandle_t handle = GET(cudaIpcMemHandle_t, cudaIpcGetMemHandle, memory);
    EQUAL(write(dup2(fileno(tmpfile()), 100), &handle, sizeof handle), ssize_t(sizeof handle));

    // Importers that die before the answer, and after it has come.
    sockaddr_un owner = {AF_UNIX};
    snprintf(owner.sun_path + 1, 32, "hsa%d", getpid());
    for (const bool waits : {false, true}) {
        const int importer = socket(AF_UNIX, SOCK_STREAM, 0);
        EQUAL(connect(importer, (sockaddr*)&owner, sizeof owner), 0);
        char request[64] = {};
        snprintf(request, sizeof request, "%zu", size_t(memory));
        if (!waits) shutdown(importer, SHUT_RD);
        EQUAL(write(importer, request, sizeof request), ssize_t(sizeof request));
        if (waits) EQUAL(recv(importer, request, 1, MSG_PEEK), ssize_t(1));
        close(importer);
    }
    CHECK(run_child("open_memory_that_is_gone_and_then_the_real_one", "OWNER=" + std::to_string(getpid())).passed);
}
