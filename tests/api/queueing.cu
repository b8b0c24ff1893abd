// What CUDA only queues does not wait for the GPU, and streams and contexts hold each other up only as CUDA says.

#include <functional>

#include "gate.h"
#include "kernels.h"
#include "memory.h"

__device__ static unsigned long long nanoseconds() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// Only a test that fails waits this long.
__device__ static bool reaches(volatile unsigned* word, unsigned goal) {
    for (const auto start = nanoseconds(); *word < goal && nanoseconds() - start < 30'000'000'000;) __nanosleep(20'000);
    return *word >= goal;
}

extern "C" {
__global__ void await_host(unsigned* words) { words[1] = reaches(words, 1); }

__global__ void meet(unsigned* counts, unsigned parties) {
    atomicAdd(counts, 1);
    atomicAdd(counts + 1, reaches(counts, parties));
}

__global__ void append(unsigned* number, unsigned digit) { *number = *number * 10 + digit; }
}

static CUdeviceptr pinned(size_t size) { return address(GET(void*, cuMemAllocHost, size)); }

struct Bench {
    Kernels kernels;
    CUstream stream = new_stream();
    CUdeviceptr words = pinned(8), number = to_device<unsigned>({0});

    // NVIDIA's driver may wait for the GPU when it loads a kernel.
    Bench() {
        OK(launch(kernels["append"], {}, number, 0));
        OK(cuCtxSynchronize());
    }

    // Whether the calls return while a kernel in `busy` waits for the host.
    bool returns_early(CUstream busy, const std::function<void()>& calls) {
        volatile unsigned* host = pointer<unsigned>(words);
        host[0] = host[1] = 0;
        OK(launch(kernels["await_host"], {1, 1, 0, busy}, words));
        calls();
        host[0] = 1;
        OK(cuCtxSetCurrent(kernels.context));
        OK(cuCtxSynchronize());
        return host[1];
    }
    bool returns_early(const std::function<void()>& calls) { return returns_early(stream, calls); }
};

enum Kind { Device, Managed, Pinned, Registered, Pageable };

constexpr size_t SIZE = 256 << 10;

static CUdeviceptr allocate(Kind kind) {
    if (kind == Device) return GET(CUdeviceptr, cuMemAlloc, SIZE);
    if (kind == Managed) return GET(CUdeviceptr, cuMemAllocManaged, SIZE, CU_MEM_ATTACH_GLOBAL);
    if (kind == Pinned) return pinned(SIZE);
    void* memory = aligned_alloc(4096, SIZE);
    if (kind == Registered) OK(cuMemHostRegister(memory, SIZE, CU_MEMHOSTREGISTER_DEVICEMAP));
    return address(memory);
}

static void write(CUdeviceptr to, const Bytes& bytes) {
    OK(cuMemcpy(to, address(bytes.data()), bytes.size()));
    OK(cuCtxSynchronize());
}

static Bytes read(CUdeviceptr from) {
    Bytes bytes(SIZE);
    OK(cuMemcpy(address(bytes.data()), from, SIZE));
    return bytes;
}

struct Box {
    size_t to, from, width, height, depth, to_pitch, from_pitch;
};

// Aligned alike and differently, shorter than a word and longer than any staging buffer, flat and with slices.
static const Box BOXES[] = {
    {0, 0, 150'000, 1, 1, 150'000, 150'000}, {5, 21, 1000, 1, 1, 2000, 2000}, {3, 6, 2, 1, 1, 16, 16},
    {16, 1, 700, 120, 1, 1024, 1001},        {7, 0, 33, 5, 3, 64, 48},
};

// A slice has one row more than is copied.
static CUresult copy(CUdeviceptr to, CUdeviceptr from, Box box, CUstream stream) {
    if (box.height == 1) return cuMemcpyAsync(to + box.to, from + box.from, box.width, stream);
    CUDA_MEMCPY3D copy = {};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.dstDevice = to, copy.dstXInBytes = box.to, copy.dstPitch = box.to_pitch;
    copy.srcDevice = from, copy.srcXInBytes = box.from, copy.srcPitch = box.from_pitch;
    copy.srcHeight = copy.dstHeight = box.height + 1;
    copy.WidthInBytes = box.width, copy.Height = box.height, copy.Depth = box.depth;
    return cuMemcpy3DAsync(&copy, stream);
}

TEST(copies_to_or_from_the_gpu_are_only_queued) {
    Bench bench;
    const Bytes source = pattern(SIZE);
    for (Kind from_kind : {Device, Managed, Pinned, Registered, Pageable}) {
        for (Kind to_kind : {Device, Managed, Pinned, Registered}) {
            if (from_kind >= Pinned && to_kind >= Pinned) continue;
            const CUdeviceptr to = allocate(to_kind), from = allocate(from_kind);
            Bytes expected(SIZE);
            write(to, expected);
            write(from, source);
            for (Box box : BOXES) {
                CHECK(bench.returns_early([&] {
                    OK(copy(to, from, box, bench.stream));
                    if (from_kind == Pageable) memset(pointer(from), 0, SIZE);
                }));
                write(from, source);
                for (size_t z = 0; z < box.depth; z++) {
                    for (size_t y = z * (box.height + 1); y < z * (box.height + 1) + box.height; y++) {
                        memcpy(&expected[box.to + y * box.to_pitch], &source[box.from + y * box.from_pitch], box.width);
                    }
                }
                CHECK(read(to) == expected);
            }
        }
    }
}

TEST(a_copy_within_host_memory_is_done_on_return) {
    Bench bench;
    const CUdeviceptr to = allocate(Pinned), from = allocate(Registered);
    write(to, Bytes(SIZE));
    write(from, pattern(SIZE));
    OK(cuLaunchHostFunc(bench.stream, [](void*) { usleep(50'000); }, nullptr));
    OK(cuMemcpyAsync(to, from, SIZE, bench.stream));
    CHECK(memcmp(pointer(to), pointer(from), SIZE) == 0);
}

TEST(fills_and_prefetches_are_only_queued) {
    Bench bench;
    for (Kind kind : {Device, Managed, Pinned, Registered}) {
        const CUdeviceptr memory = allocate(kind);
        const CUdeviceptr to = kind == Registered ? GET(CUdeviceptr, cuMemHostGetDevicePointer, pointer(memory), 0) : memory;
        Bytes expected(SIZE);
        write(memory, expected);
        CHECK(bench.returns_early([&] {
            OK(cuMemsetD8Async(to + 3, 9, 70'000, bench.stream));
            OK(cuMemsetD16Async(to + 6, 0x0201, 21, bench.stream));
            OK(cuMemsetD2D32Async(to + 1004, 100, 0x06050403, 11, 7, bench.stream));
            if (kind == Managed) OK(cuMemPrefetchAsync(to, SIZE, location(CU_MEM_LOCATION_TYPE_DEVICE), 0, bench.stream));
        }));
        std::fill_n(&expected[3], 70'000, 9);
        for (size_t i = 0; i < 42; i++) expected[6 + i] = 1 + i % 2;
        for (size_t i = 0; i < 7 * 44; i++) expected[1004 + i / 44 * 100 + i % 44] = 3 + i % 4;
        CHECK(read(memory) == expected);
    }
}

static size_t free_bytes() {
    size_t free, total;
    OK(cuMemGetInfo(&free, &total));
    return free;
}

TEST(frees_in_a_stream_are_only_queued) {
    Bench bench;
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location = location(CU_MEM_LOCATION_TYPE_DEVICE);
    const CUmemoryPool pool = GET(CUmemoryPool, cuMemPoolCreate, &properties);
    const CUdeviceptr plain = GET(CUdeviceptr, cuMemAlloc, 256 * MiB), result = allocate(Pinned);
    const CUdeviceptr pooled = GET(CUdeviceptr, cuMemAllocFromPoolAsync, SIZE, pool, bench.stream);
    const CUevent shared = GET(CUevent, cuEventCreate, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
    write(plain, pattern(SIZE));
    const size_t before = free_bytes();
    CHECK(bench.returns_early([&] {
        OK(cuMemcpyAsync(result, plain, SIZE, bench.stream));
        OK(cuMemFreeAsync(plain, bench.stream));
        OK(cuMemFree(pooled));
        OK(cuMemFreeAsync(GET(CUdeviceptr, cuMemAllocFromPoolAsync, SIZE, pool, bench.stream), bench.stream));
        OK(cuMemPoolDestroy(pool));
        OK(cuEventDestroy(shared));
    }));
    CHECK(read(result) == pattern(SIZE));
    CHECK(free_bytes() >= before + 200 * MiB);
}

TEST(mapping_and_unmapping_wait_for_no_stream) {
    Bench bench;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location = location(CU_MEM_LOCATION_TYPE_DEVICE);
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(bench.returns_early(CU_STREAM_LEGACY, [&] {
        const CUdeviceptr start = GET(CUdeviceptr, cuMemAddressReserve, 2 * MiB, 0, 0, 0);
        const auto physical = GET(CUmemGenericAllocationHandle, cuMemCreate, 2 * MiB, &properties, 0);
        OK(cuMemMap(start, 2 * MiB, 0, physical, 0));
        OK(cuMemSetAccess(start, 2 * MiB, &access, 1));
        OK(cuMemUnmap(start, 2 * MiB));
        OK(cuMemRelease(physical));
        OK(cuMemAddressFree(start, 2 * MiB));
    }));
}

TEST(a_cooperative_launch_that_is_held_up_holds_up_no_other_stream) {
    Bench bench;
    const CUstream other = new_stream();
    const auto append = [&](CUstream stream, unsigned digit) {
        void* arguments[] = {&bench.number, &digit};
        OK(cuLaunchCooperativeKernel(bench.kernels["append"], 1, 1, 1, 1, 1, 1, 0, stream, arguments));
    };
    CHECK(bench.returns_early([&] {
        append(bench.stream, 2);
        append(other, 1);
        OK(cuStreamSynchronize(other));
    }));
    EQUAL(to_host(bench.number, 1)[0], 12u);
}

TEST(a_context_does_not_wait_for_another) {
    Bench bench;
    Context other;
    const CUdeviceptr device = allocate(Device), host = allocate(Pinned);
    OK(cuCtxSetCurrent(bench.kernels.context));
    CHECK(bench.returns_early(CU_STREAM_LEGACY, [&] {
        OK(cuCtxSetCurrent(other));
        write(device, pattern(SIZE));
        CHECK(read(device) == pattern(SIZE));
        OK(cuMemFree(device));
        OK(cuMemFreeHost(pointer(host)));
    }));
}

TEST(a_green_context_does_not_wait_for_the_legacy_stream) {
    OK(cuInit(0));
    const CUcontext primary = GET(CUcontext, cuDevicePrimaryCtxRetain, 0);
    OK(cuCtxSetCurrent(primary));
    CUdevResource whole = {}, part = {};
    unsigned parts = 1;
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevSmResourceSplitByCount(&part, &parts, &whole, nullptr, 0, 2));
    const auto description = GET(CUdevResourceDesc, cuDevResourceGenerateDesc, &part, 1);
    const CUgreenCtx green = GET(CUgreenCtx, cuGreenCtxCreate, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    const CUstream stream = GET(CUstream, cuGreenCtxStreamCreate, green, CU_STREAM_NON_BLOCKING, 0);
    const CUdeviceptr word = to_device<unsigned>({0});
    Gate gate(CU_STREAM_LEGACY);
    OK(cuCtxSetCurrent(GET(CUcontext, cuCtxFromGreenCtx, green)));
    OK(cuStreamWriteValue32(stream, word, 7, 0));
    OK(cuCtxSynchronize());
    OK(cuCtxSetCurrent(primary));
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(CU_STREAM_LEGACY));
    gate.open();
    OK(cuCtxSynchronize());
    EQUAL(to_host(word, 1)[0], 7u);
    OK(cuStreamDestroy(stream));
    OK(cuGreenCtxDestroy(green));
    OK(cuDevicePrimaryCtxRelease(0));
}

TEST(the_kernels_of_many_streams_can_wait_for_each_other) {
    Bench bench;
    const unsigned parties = 24;
    const CUdeviceptr counts = to_device<unsigned>({0, 0});
    std::vector<CUstream> streams(parties);
    for (CUstream& stream : streams) stream = new_stream();
    for (CUstream stream : streams) OK(launch(bench.kernels["meet"], {1, 1, 0, stream}, counts, parties));
    OK(cuCtxSynchronize());
    EQUAL(to_host(counts, 2)[1], parties);
}

TEST(many_streams_keep_their_order_and_their_turns) {
    Bench bench;
    std::vector<CUstream> streams(40);
    for (CUstream& stream : streams) stream = GET(CUstream, cuStreamCreate, CU_STREAM_DEFAULT);
    const CUdeviceptr numbers = to_device(std::vector<unsigned>(streams.size()));
    const CUfunction append = bench.kernels["append"];
    for (unsigned digit = 1; digit <= 6; digit++) {
        for (size_t i = 0; i < streams.size(); i++) {
            OK(launch(append, {1, 1, 0, digit % 3 ? streams[i] : CU_STREAM_LEGACY}, numbers + 4 * i, digit));
            if (digit == 5) OK(cuStreamDestroy(streams[i]));
        }
    }
    OK(cuStreamSynchronize(CU_STREAM_LEGACY));
    CHECK(to_host(numbers, streams.size()) == std::vector<unsigned>(streams.size(), 123456));
}
