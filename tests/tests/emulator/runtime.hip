// The stand-in for the kernel driver, through what HIP builds on it: memory, queues, several GPUs and processes.

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <thread>

#include "cases.h"

extern "C" __global__ void add_to_each(unsigned* values, unsigned amount) { values[global_id()] += amount; }

extern "C" __global__ void wait_for(volatile unsigned* flag, unsigned* result) {
    while (*flag == 0) {}
    *result = *flag;
}

extern "C" __global__ void store(unsigned* place, unsigned value) { *place = value; }

extern "C" __global__ void trap_now() { __builtin_trap(); }

// All ones is no instruction on any generation.
extern "C" __global__ void run_garbage() { asm volatile(".long 0xffffffff, 0xffffffff"); }

// The load's result is used with no wait in between.
extern "C" __global__ void forget_to_wait(unsigned* place) {
    unsigned value;
    asm volatile("global_load_dword %0, %1, off\n v_not_b32 %0, %0" : "=&v"(value) : "v"(place));
    *place = value;
}

extern "C" __global__ void record_wave_order(unsigned* next, unsigned* order) {
    if (threadIdx.x % 64 == 0) order[atomicAdd(next, 1)] = threadIdx.x / 64;
}

extern "C" __global__ void use_known_resources(unsigned* out, unsigned pick) {
    __shared__ volatile unsigned shared[250];
    volatile unsigned own[100];
    shared[pick] = pick;
    own[pick] = pick;
    out[0] = shared[pick] + own[pick];
}

// Eleven instructions with its end.
extern "C" __global__ void ten_nops() { asm volatile(".rept 10\n s_nop 0\n .endr"); }

static std::vector<unsigned> counting(size_t count) {
    std::vector<unsigned> values(count);
    for (size_t i = 0; i < count; i++) values[i] = i;
    return values;
}

CASE(copies_of_every_size_arrive) {
    for (size_t size : {1, 63, 4097, 1 << 20, (5 << 20) + 3}) {
        std::vector<uint8_t> bytes(size);
        for (size_t i = 0; i < size; i++) bytes[i] = i * 7 + (i >> 12);
        Device<uint8_t> first(bytes), second(size);
        HIP(hipMemcpy(second.data, first.data, size, hipMemcpyDeviceToDevice));
        EXPECT(second.read() == bytes, "%zu bytes", size);
    }
}

CASE(fills_stay_in_bounds) {
    Device<uint8_t> bytes(5000);
    HIP(hipMemset(bytes.data + 3, 0xab, 4990));
    expect_each("fill", bytes.read(), [](size_t i) { return i >= 3 && i < 4993 ? 0xab : 0; });
}

CASE(rectangles_are_copied_row_by_row) {
    unsigned* pinned;
    HIP(hipHostMalloc(&pinned, 64 * 32 * 4));
    for (unsigned i = 0; i < 64 * 32; i++) pinned[i] = i;
    Device<unsigned> image(48 * 20);
    HIP(hipMemcpy2D(image.data + 1, 48 * 4, pinned + 66, 64 * 4, 40 * 4, 20, hipMemcpyHostToDevice));
    expect_each("rectangle", image.read(), [](size_t i) {
        size_t x = i % 48, y = i / 48;
        return x >= 1 && x <= 40 ? 66 + y * 64 + x - 1 : 0;
    });
    HIP(hipHostFree(pinned));
}

CASE(memory_runs_out_and_comes_back) {
    size_t before, during, after, total;
    void *block, *too_much;
    HIP(hipMemGetInfo(&before, &total));
    HIP(hipMalloc(&block, total / 2));
    HIP(hipMemGetInfo(&during, &total));
    EXPECT(hipMalloc(&too_much, total * 3 / 4) == hipErrorOutOfMemory);
    (void)hipGetLastError();
    HIP(hipFree(block));
    HIP(hipMemGetInfo(&after, &total));
    EXPECT(during <= total / 2 && after >= before, "free: %zu, %zu, %zu", before, during, after);
}

CASE(kernels_reach_pinned_registered_and_managed_memory) {
    std::vector<unsigned> own(2048);
    unsigned *pinned, *registered, *managed;
    HIP(hipHostMalloc(&pinned, 8192));
    HIP(hipHostRegister(own.data(), 8192, 0));
    HIP(hipHostGetDevicePointer((void**)&registered, own.data(), 0));
    HIP(hipMallocManaged(&managed, 8192));
    for (unsigned i = 0; i < 2048; i++) own[i] = pinned[i] = managed[i] = i;
    HIP(hipMemPrefetchAsync(managed, 8192, 0));
    for (unsigned* memory : {pinned, registered, managed}) add_to_each<<<8, 256>>>(memory, 5);
    HIP(hipDeviceSynchronize());
    for (unsigned i = 0; i < 2048; i++) EXPECT(own[i] == i + 5 && pinned[i] == i + 5 && managed[i] == i + 5);

    int read_mostly = 0, location = -2;
    HIP(hipMemAdvise(managed, 8192, hipMemAdviseSetReadMostly, 0));
    HIP(hipMemRangeGetAttribute(&read_mostly, 4, hipMemRangeAttributeReadMostly, managed, 8192));
    HIP(hipMemRangeGetAttribute(&location, 4, hipMemRangeAttributeLastPrefetchLocation, managed, 8192));
    EXPECT(read_mostly == 1 && location == 0, "%d, %d", read_mostly, location);
    HIP(hipHostUnregister(own.data()));
    HIP(hipHostFree(pinned));
    HIP(hipFree(managed));
}

constexpr size_t CHUNK = 2 << 20;

static hipMemGenericAllocationHandle_t create_chunk() {
    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned;
    properties.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
    properties.location = {hipMemLocationTypeDevice, 0};
    hipMemGenericAllocationHandle_t chunk;
    HIP(hipMemCreate(&chunk, CHUNK, &properties, 0));
    return chunk;
}

static unsigned* map_in_a_row(std::vector<hipMemGenericAllocationHandle_t> chunks) {
    char* start;
    HIP(hipMemAddressReserve((void**)&start, chunks.size() * CHUNK, 0, nullptr, 0));
    hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
    for (size_t i = 0; i < chunks.size(); i++) {
        HIP(hipMemMap(start + i * CHUNK, CHUNK, 0, chunks[i], 0));
        HIP(hipMemSetAccess(start + i * CHUNK, CHUNK, &access, 1));
    }
    return (unsigned*)start;
}

static std::vector<unsigned> download(const unsigned* device, size_t count) {
    std::vector<unsigned> values(count);
    HIP(hipMemcpy(values.data(), device, count * 4, hipMemcpyDeviceToHost));
    return values;
}

CASE(virtual_memory_joins_and_aliases_chunks) {
    auto first = create_chunk(), second = create_chunk();
    unsigned *joined = map_in_a_row({first, second}), *alias = map_in_a_row({second});
    add_to_each<<<1, 256>>>(joined + CHUNK / 4 - 128, 9);
    expect_each("alias", download(alias, 256), [](size_t i) { return i < 128 ? 9 : 0; });
    for (unsigned* chunk : {joined, joined + CHUNK / 4, alias}) HIP(hipMemUnmap(chunk, CHUNK));
    HIP(hipMemRelease(first));
    HIP(hipMemRelease(second));
}

CASE(a_spinning_kernel_does_not_block_other_streams) {
    Device<unsigned> words(2);
    hipStream_t waiter, writer;
    HIP(hipStreamCreateWithFlags(&waiter, hipStreamNonBlocking));
    HIP(hipStreamCreateWithFlags(&writer, hipStreamNonBlocking));
    wait_for<<<1, 1, 0, waiter>>>(words.data, words.data + 1);
    EXPECT(hipStreamQuery(waiter) == hipErrorNotReady);
    (void)hipGetLastError();
    store<<<1, 1, 0, writer>>>(words.data, 42);
    HIP(hipStreamSynchronize(waiter));
    EXPECT(words.read()[1] == 42);
    HIP(hipStreamDestroy(waiter));
    HIP(hipStreamDestroy(writer));
}

CASE(events_order_streams_and_measure_time) {
    unsigned* flag;
    HIP(hipHostMalloc(&flag, 4));
    *flag = 0;
    Device<unsigned> result(1);
    hipStream_t first, second;
    hipEvent_t start, end;
    for (auto* stream : {&first, &second}) HIP(hipStreamCreate(stream));
    for (auto* event : {&start, &end}) HIP(hipEventCreate(event));
    HIP(hipEventRecord(start, first));
    HIP(hipEventSynchronize(start));
    wait_for<<<1, 1, 0, first>>>(flag, result.data);
    HIP(hipEventRecord(end, first));
    HIP(hipStreamWaitEvent(second, end));
    add_to_each<<<1, 1, 0, second>>>(result.data, 100);
    usleep(20000);
    *flag = 7;
    HIP(hipStreamSynchronize(second));
    float milliseconds;
    HIP(hipEventElapsedTime(&milliseconds, start, end));
    EXPECT(result.read()[0] == 107 && milliseconds >= 19, "%g ms", milliseconds);
}

CASE(threads_share_hardware_queues) {
    std::vector<std::thread> threads;
    hipStream_t streams[8];
    for (hipStream_t& stream : streams) {
        threads.emplace_back([&stream] {
            HIP(hipStreamCreate(&stream));
            Device<unsigned> values(counting(64));
            for (int round = 0; round < 300; round++) add_to_each<<<1, 64, 0, stream>>>(values.data, 1);
            HIP(hipStreamSynchronize(stream));
            expect_each("sum", values.read(), [](size_t i) { return i + 300; });
        });
    }
    for (auto& thread : threads) thread.join();
    // Not in the threads: HIP 7.2 can crash if a stream is destroyed while the null stream waits for it.
    for (hipStream_t stream : streams) HIP(hipStreamDestroy(stream));
}

CASE(a_full_ring_wraps_round) {
    Device<unsigned> count(1);
    for (int i = 0; i < 20000; i++) add_to_each<<<1, 1>>>(count.data, 1);
    EXPECT(count.read()[0] == 20000);
}

static void expect_success(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0, "status %#x", status);
}

CASE(a_forked_child_leaves_the_gpu_alone) {
    Device<unsigned> values(counting(64));
    pid_t child = fork();
    if (child == 0) {
        void* memory;
        _exit(hipMalloc(&memory, 64 << 20) == hipSuccess);
    }
    expect_success(child);
    add_to_each<<<1, 64>>>(values.data, 1);
    expect_each("after fork", values.read(), [](size_t i) { return i + 1; });
}

// Runs a case in a new process, which inherits `descriptor` as its standard input.
static void run_elsewhere(const char* name, int descriptor) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, descriptor, 0);
    char* words[] = {arguments[0], const_cast<char*>(name), nullptr};
    pid_t child;
    EXPECT(posix_spawn(&child, words[0], &actions, nullptr, words, environ) == 0);
    expect_success(child);
}

CASE_ON_REQUEST(open_ipc_handle) {
    hipIpcMemHandle_t handle;
    unsigned* values;
    EXPECT(read(0, &handle, sizeof handle) == sizeof handle);
    HIP(hipIpcOpenMemHandle((void**)&values, handle, hipIpcMemLazyEnablePeerAccess));
    expect_each("imported", download(values, 256), [](size_t i) { return i; });
    add_to_each<<<1, 256>>>(values, 1000);
    HIP(hipDeviceSynchronize());
    HIP(hipIpcCloseMemHandle(values));
}

CASE(another_process_opens_an_ipc_handle) {
    Device<unsigned> values(counting(256));
    hipIpcMemHandle_t handle;
    HIP(hipIpcGetMemHandle(&handle, values.data));
    int ends[2];
    EXPECT(pipe(ends) == 0 && write(ends[1], &handle, sizeof handle) == sizeof handle);
    run_elsewhere("open_ipc_handle", ends[0]);
    expect_each("exported", values.read(), [](size_t i) { return i + 1000; });
}

CASE_ON_REQUEST(import_shareable_handle) {
    int version, descriptor = dup(0);
    HIP(hipRuntimeGetVersion(&version));
    // HIP 7 takes the descriptor itself, as CUDA does, and HIP 6 its address.
    void* shareable = version >= 70000000 ? (void*)intptr_t(descriptor) : &descriptor;
    hipMemGenericAllocationHandle_t chunk;
    HIP(hipMemImportFromShareableHandle(&chunk, shareable, hipMemHandleTypePosixFileDescriptor));
    add_to_each<<<1, 256>>>(map_in_a_row({chunk}), 20);
    HIP(hipDeviceSynchronize());
}

CASE(another_process_imports_a_shareable_handle) {
    auto chunk = create_chunk();
    unsigned* values = map_in_a_row({chunk});
    add_to_each<<<1, 256>>>(values, 3);
    HIP(hipDeviceSynchronize());
    int descriptor;
    HIP(hipMemExportToShareableHandle(&descriptor, chunk, hipMemHandleTypePosixFileDescriptor, 0));
    run_elsewhere("import_shareable_handle", descriptor);
    expect_each("shared", download(values, 256), [](size_t) { return 23; });
}

CASE_ON_REQUEST(list_gpus) {
    int count = 0;
    (void)hipGetDeviceCount(&count);
    for (int i = 0; i < count; i++) {
        hipDeviceProp_t gpu;
        HIP(hipGetDeviceProperties(&gpu, i));
        printf("%s; %s; waves of %d\n", gpu.name, gpu.gcnArchName, gpu.warpSize);
    }
}

CASE_ON_REQUEST(peers_reach_each_other) {
    Device<unsigned> on_first(counting(256));
    HIP(hipSetDevice(1));
    Device<unsigned> on_second(256);
    HIP(hipDeviceEnablePeerAccess(0, 0));
    add_to_each<<<1, 256>>>(on_first.data, 2);
    HIP(hipDeviceSynchronize());
    HIP(hipMemcpyPeer(on_second.data, 1, on_first.data, 0, 1024));
    expect_each("peer", on_second.read(), [](size_t i) { return i + 2; });
}

CASE_ON_REQUEST(touch_a_peer_without_access) {
    Device<unsigned> on_first(256);
    HIP(hipSetDevice(1));
    add_to_each<<<1, 256>>>(on_first.data, 2);
    HIP(hipDeviceSynchronize());
}

extern "C" __global__ void count(unsigned* counter) { atomicAdd(counter, 1); }

CASE_ON_REQUEST(count_in_host_memory) {
    for (unsigned flags : {unsigned(hipHostMallocCoherent), hipHostMallocNonCoherent}) {
        unsigned* counter;
        HIP(hipHostMalloc(&counter, sizeof *counter, flags));
        *counter = 0;
        count<<<1, 32>>>(counter);
        HIP(hipDeviceSynchronize());
        printf("%u ", *counter);
    }
}

CASE_ON_REQUEST(list_sizes) {
    for (int gpu = 0; hipSetDevice(gpu) == hipSuccess; gpu++) {
        int multiprocessors;
        HIP(hipDeviceGetAttribute(&multiprocessors, hipDeviceAttributeMultiprocessorCount, gpu));
        Device<unsigned> out(1);
        use_known_resources<<<multiprocessors, 1>>>(out.data, 5);
        EXPECT(out.read()[0] == 10);
        printf("%d ", multiprocessors);
    }
}

CASE_ON_REQUEST(write_to_nowhere) {
    store<<<1, 1>>>((unsigned*)0x123450, 1);
    HIP(hipDeviceSynchronize());
}

CASE_ON_REQUEST(write_to_unmapped_host_memory) {
    auto* page = (unsigned*)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    HIP(hipHostRegister(page, 4096, 0));
    store<<<1, 1>>>(page, 1);
    HIP(hipDeviceSynchronize());
    HIP(hipHostUnregister(page));
    munmap(page, 4096);
    store<<<1, 1>>>(page, 1);
    HIP(hipDeviceSynchronize());
}

CASE_ON_REQUEST(trap) {
    trap_now<<<1, 1>>>();
    HIP(hipDeviceSynchronize());
}

CASE_ON_REQUEST(unknown_instruction) {
    run_garbage<<<1, 1>>>();
    HIP(hipDeviceSynchronize());
}

CASE_ON_REQUEST(missing_wait) {
    Device<unsigned> word(1);
    forget_to_wait<<<1, 1>>>(word.data);
    HIP(hipDeviceSynchronize());
}

CASE_ON_REQUEST(print_wave_order) {
    Device<unsigned> next(1), order(16);
    record_wave_order<<<1, 1024>>>(next.data, order.data);
    for (unsigned wave : order.read()) printf("%x", wave);
    puts("");
}

CASE_ON_REQUEST(run_known_kernels) {
    Device<unsigned> out(1);
    ten_nops<<<3, 128>>>();
    use_known_resources<<<1, 1, 24>>>(out.data, 5);
    EXPECT(out.read()[0] == 10);
}
