// What Carmine's driver promises and NVIDIA's does not, and cases that need files.

#include <malloc.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "../api/graph.h"

CHILD(use_dead_handles) {
    Context survivor;
    CUstream stream;
    CUevent event;
    CUmodule module;
    CUfunction function;
    CUcontext dead;
    {
        Context context;
        dead = context;
        OK(cuStreamCreate(&stream, 0));
        OK(cuEventCreate(&event, 0));
        OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }"));
        OK(cuModuleGetFunction(&function, module, "k"));
        // The thread remembers what it has found.
        OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, 0, 0));
    }
    // New objects take the old ones' places.
    const CUstream live = GET(CUstream, cuStreamCreate, 0);
    GET(CUevent, cuEventCreate, 0);
    FAILS(CUDA_ERROR_INVALID_CONTEXT, cuCtxSetCurrent(dead));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuStreamSynchronize(stream));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuEventRecord(event, live));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuModuleUnload(module));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, live, 0, 0));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuEventQuery(CUevent(live)));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuStreamQuery(CUstream(&module)));
}

CHILD(use_handles_that_another_thread_has_ended) {
    Context context;
    const char* ptx = ".version 7.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }";
    const CUmodule module = GET(CUmodule, cuModuleLoadData, ptx);
    const CUfunction function = GET(CUfunction, cuModuleGetFunction, module, "k");
    const CUstream stream = GET(CUstream, cuStreamCreate, 0);
    const auto launch = [&](CUstream in) { return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, in, 0, 0); };
    // The graph keeps the function and the context alive without their handles.
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(stream));
    GET_LAST(CUgraph, cuStreamEndCapture, stream);
    OK(launch(stream));
    std::thread([&] { OK(cuStreamDestroy(stream)); }).join();
    FAILS(CUDA_ERROR_INVALID_HANDLE, launch(stream));
    OK(launch(nullptr));
    std::thread([&] { OK(cuModuleUnload(module)); }).join();
    FAILS(CUDA_ERROR_INVALID_HANDLE, launch(nullptr));
    OK(cuCtxSynchronize());
    OK(cuStreamQuery(nullptr));
    std::thread([&] { OK(cuCtxDestroy(context)); }).join();
    FAILS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuStreamQuery(nullptr));
    FAILS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxSynchronize());
}

CHILD(use_handles_while_another_thread_ends_them) {
    Context context;
    std::atomic<CUstream> stream{CUstream(&context)};
    std::atomic<CUevent> event{};
    std::atomic<CUgraphNode> node{};
    std::atomic<CUdeviceptr> memory{};
    std::atomic<int> rounds{};
    std::atomic<bool> is_over{};
    std::thread user([&] {
        const auto either = [](CUresult status, CUresult refusal) { OK(status == refusal ? CUDA_SUCCESS : status); };
        OK(cuCtxSetCurrent(context));
        for (size_t count; !is_over; rounds++) {
            CUmemorytype type;
            either(cuEventRecord(event, stream), CUDA_ERROR_INVALID_HANDLE);
            either(cuEventSynchronize(event), CUDA_ERROR_INVALID_HANDLE);
            either(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
            either(cuGraphNodeGetDependentNodes(node, nullptr, nullptr, &count), CUDA_ERROR_INVALID_VALUE);
            either(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, memory), CUDA_ERROR_INVALID_VALUE);
        }
    });
    for (int round = 0; round < 300; round++) {
        const CUgraph graph = GET(CUgraph, cuGraphCreate, 0);
        node = GET(CUgraphNode, cuGraphAddEmptyNode, graph, nullptr, 0);
        stream = GET(CUstream, cuStreamCreate, 0);
        event = GET(CUevent, cuEventCreate, 0);
        memory = GET(CUdeviceptr, cuMemAlloc, 4);
        for (const int seen = rounds; rounds < seen + 1;) std::this_thread::sleep_for(std::chrono::microseconds(20));
        OK(cuEventDestroy(event));
        OK(cuStreamDestroy(stream));
        OK(cuGraphDestroy(graph));
        OK(cuMemFree(memory));
    }
    is_over = true;
    user.join();
}

CHILD(use_memory_that_another_thread_has_freed) {
    Context context;
    const CUdeviceptr memory = GET(CUdeviceptr, cuMemAlloc, 4096);
    // The thread remembers what it has found.
    OK(cuMemsetD8(memory, 0, 4096));
    std::thread([&] { OK(cuMemFree(memory)); }).join();
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(memory, 0, 4096));
}

CHILD(wait_inside_a_host_function) {
    Context context;
    CUresult status = CUDA_SUCCESS;
    static CUstream stream = GET(CUstream, cuStreamCreate, 0);
    OK(cuLaunchHostFunc(stream, [](void* status) { *(CUresult*)status = cuStreamSynchronize(stream); }, &status));
    OK(cuStreamSynchronize(stream));
    FAILS(CUDA_ERROR_NOT_PERMITTED, status);
}

CHILD(free_during_exit) {
    static CUdeviceptr memory;
    // Registered before cuInit, so it runs after HIP has gone.
    atexit([] { printf("query %d, free %d\n", cuStreamQuery(nullptr), cuMemFree(memory)); });
    new Context;
    OK(cuMemAlloc(&memory, 4));
}

static thread_local bool counting;
static int allocations;

extern "C" void* __libc_malloc(size_t);
extern "C" void* __libc_calloc(size_t, size_t);

static void count(void* caller) {
    Dl_info library;
    if (counting && dladdr(caller, &library) && strstr(library.dli_fname, "libcuda.so")) allocations++;
}

extern "C" void* malloc(size_t size) noexcept { return count(__builtin_return_address(0)), __libc_malloc(size); }

extern "C" void* calloc(size_t items, size_t size) noexcept {
    return count(__builtin_return_address(0)), __libc_calloc(items, size);
}

struct Parameters {
    char bytes[976];
};

__global__ void nothing(Parameters) {}

CHILD(launch_without_allocating) {
    const auto allocations_of_launches = [](cudaStream_t stream) {
        allocations = 0;
        counting = true;
        for (int i = 0; i < 5; i++) nothing<<<1, 1, 16, stream>>>({});
        counting = false;
        OK(cudaStreamSynchronize(stream));
        return allocations;
    };
    CHECK(allocations_of_launches(cudaStreamPerThread) > 0);
    allocations_of_launches(nullptr);
    for (cudaStream_t stream : {cudaStreamLegacy, cudaStreamPerThread, GET(cudaStream_t, cudaStreamCreate)}) {
        EQUAL(allocations_of_launches(stream), 0);
    }
}

CHILD(link_a_host_file) {
    Context context;
    char caller[] = R"(.version 7.1
        .target sm_80
        .address_size 64
        .extern .func (.param .b32 r) seven();
        .visible .entry answer(.param .u64 p) {
            .reg .b32 v; .reg .b64 d; .param .b32 r;
            call (r), seven, ();
            ld.param.b32 v, [r]; ld.param.u64 d, [p]; st.u32 [d], v;
        })";
    const char* archive = getenv("ARCHIVE");
    const CUlinkState link = GET_LAST(CUlinkState, cuLinkCreate, 0, nullptr, nullptr);
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, caller, sizeof caller, nullptr, 0, nullptr, nullptr));
    OK(archive ? cuLinkAddFile(link, CU_JIT_INPUT_LIBRARY, archive, 0, nullptr, nullptr)
               : cuLinkAddFile(link, CU_JIT_INPUT_OBJECT, getenv("OBJECT"), 0, nullptr, nullptr));
    void* image;
    OK(cuLinkComplete(link, &image, nullptr));
    const CUmodule module = GET(CUmodule, cuModuleLoadData, image);
    const CUfunction answer = GET(CUfunction, cuModuleGetFunction, module, "answer");
    CUdeviceptr out = to_device<unsigned>({0});
    void* parameters[] = {&out};
    OK(cuLaunchKernel(answer, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
    EQUAL(to_host(out, 1)[0], 7u);
}

CHILD(open_and_close_a_plugin) {
    for (int value = 1; value <= 3; value++) {
        void* plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
        EQUAL(reinterpret_cast<int (*)(int)>(dlsym(plugin, "run"))(value), 2 * value);
        EQUAL(dlclose(plugin), 0);
        CHECK(!dlopen(getenv("PLUGIN"), RTLD_NOW | RTLD_NOLOAD));
        // This runs the destructors that runtimes have left in the context.
        if (value == 2) OK(cuDevicePrimaryCtxReset(0));
    }
}

struct Footprint {
    // Unlike the resident size, this does not move with the emulated GPU's memory.
    const long heap = mallinfo2().uordblks + mallinfo2().hblkhd;
    const long descriptors = count("/proc/self/fd"), threads = count("/proc/self/task");

    static long count(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }
};

// Repeats some work $REPEATS times, after a tenth as many to warm up.
template <class Work> static void check_flat(Work work) {
    const long repeats = atol(getenv("REPEATS"));
    const auto repeat = [&](long count) {
        for (long i = 0; i < count; i++) work(i);
        OK(cuCtxSynchronize());
    };
    repeat(repeats / 10);
    const Footprint before;
    repeat(repeats);
    const Footprint after;
    printf("the heap grew by %ld bytes\n", after.heap - before.heap);
    // HIP's pools hold some, and it keeps up to 16 bytes for each code object that it has ever loaded.
    CHECK(after.heap - before.heap < (48 << 10) + 16 * repeats);
    EQUAL(after.descriptors, before.descriptors);
    EQUAL(after.threads, before.threads);
}

// The emulator has a thread for each hardware queue, and so for each of HIP's streams, whose number its calls pay for.
CHILD(use_many_streams_in_turn) {
    Bench bench;
    std::vector<CUstream> streams(200);
    for (CUstream& stream : streams) stream = GET(CUstream, cuStreamCreate, 0);
    const Footprint before;
    for (CUstream stream : streams) {
        OK(bench.launch(0, stream));
        OK(cuStreamSynchronize(stream));
    }
    for (CUstream stream : streams) OK(cuStreamDestroy(stream));
    CHECK(before.threads < 32 && Footprint().threads < 32);
}

__global__ void await_word(volatile int* word) {
    while (!*word) __nanosleep(20'000);
}

CHILD(keep_three_streams_busy) {
    int* word = GET(int*, cudaMallocHost, sizeof(int));
    *word = 0;
    for (int i = 0; i < 3; i++) await_word<<<1, 1, 0, GET(cudaStream_t, cudaStreamCreate)>>>(word);
    *word = 1;
    OK(cudaDeviceSynchronize());
}

// The kernel driver would not give each a queue.
CHILD(keep_very_many_streams_busy) {
    int* word = GET(int*, cudaMallocHost, sizeof(int));
    *word = 0;
    for (int i = 0; i < 132; i++) {
        const cudaStream_t stream = GET(cudaStream_t, cudaStreamCreateWithPriority, cudaStreamNonBlocking, -(i % 2));
        OK(cudaLaunchHostFunc(stream, [](void* word) { while (!*(volatile int*)word) usleep(20000); }, word));
        await_word<<<1, 1, 0, stream>>>(word);
        OK(cudaGetLastError());
    }
    *word = 1;
    OK(cudaDeviceSynchronize());
}

// More streams wait with a copy than the GPU has copy engines.
CHILD(copy_past_streams_that_wait) {
    const size_t size = 4 << 20;
    char *const device = GET(char*, cudaMalloc, 2 * size), *const host = GET(char*, cudaMallocHost, 2 * size);
    int* word = GET(int*, cudaMallocHost, sizeof(int));
    const auto new_stream = [] { return GET(cudaStream_t, cudaStreamCreateWithFlags, cudaStreamNonBlocking); };
    const auto copy_both_ways = [&](cudaStream_t stream, size_t offset) {
        OK(cudaMemcpyAsync(device + offset, host + offset, size, cudaMemcpyDefault, stream));
        OK(cudaMemcpyAsync(host + offset, device + offset, size, cudaMemcpyDefault, stream));
    };
    const cudaStream_t waiter = new_stream(), other = new_stream();
    const cudaEvent_t event = GET(cudaEvent_t, cudaEventCreate);
    *word = 0;
    await_word<<<1, 1, 0, waiter>>>(word);
    OK(cudaEventRecord(event, waiter));
    for (int i = 0; i < 4; i++) {
        const cudaStream_t follower = new_stream();
        OK(cudaStreamWaitEvent(follower, event));
        copy_both_ways(follower, 0);
    }
    copy_both_ways(other, size);
    OK(cudaStreamSynchronize(other));
    *word = 1;
    OK(cudaDeviceSynchronize());
}

CHILD(launch_again_and_again) {
    Bench bench;
    check_flat([&](long i) {
        OK(bench.launch(0, bench.stream));
        if (i % 100 == 0) OK(cuStreamSynchronize(bench.stream));
    });
}

CHILD(load_again_and_again) {
    Bench bench;
    check_flat([&](long) {
        bench.function = append_digit();
        OK(bench.launch(0, bench.stream));
        OK(cuModuleUnload(GET(CUmodule, cuFuncGetModule, bench.function)));
    });
}

CHILD(create_contexts_again_and_again) {
    Context outer;
    check_flat([](long) {
        Bench bench;
        OK(cuStreamBeginCapture(bench.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(bench.launch(1, bench.stream));
        const CUgraph graph = GET_LAST(CUgraph, cuStreamEndCapture, bench.stream);
        OK(cuEventRecord(GET(CUevent, cuEventCreate, 0), bench.stream));
        EQUAL(bench.run(graph), 1u);
        OK(cuGraphDestroy(graph));
    });
}

__global__ void accumulate(float* sum) { atomicAdd(sum, 1.f); }

CHILD(add_before_during_and_after_host_memory) {
    float* own = GET(float*, cudaMalloc, sizeof(float));
    OK(cudaMemset(own, 0, sizeof(float)));
    accumulate<<<1, 32>>>(own);
    float* host = GET(float*, cudaMallocHost, sizeof(float));
    *host = 0;
    accumulate<<<1, 32>>>(host);
    OK(cudaDeviceSynchronize());
    EQUAL(*host, 32.f);
    OK(cudaFreeHost(host));
    accumulate<<<1, 32>>>(own);
    EQUAL(to_host<float>(CUdeviceptr(own), 1)[0], 64.f);
}

// Where HIP says that managed memory was last prefetched to, or a negative number.
static int prefetched_to(void* memory, size_t size) {
    const int LAST_PREFETCH_LOCATION = 4;
    void* hip = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
    const auto ask = (int (*)(void*, size_t, int, const void*, size_t))dlsym(hip, "hipMemRangeGetAttribute");
    int device;
    OK(ask(&device, sizeof device, LAST_PREFETCH_LOCATION, memory, size));
    return device;
}

CHILD(launch_on_managed_memory) {
    const size_t large = 4 << 20, small = 4096;
    const auto managed = [](size_t size) { return GET(float*, cudaMallocManaged, size); };
    float *used = managed(large), *unused = managed(large), *placed = managed(large), *flag = managed(small);
    OK(cudaMemAdvise(placed, large, cudaMemAdviseSetPreferredLocation, {cudaMemLocationTypeHost}));
    for (float* sum : {placed, flag, used + 1000}) *sum = 0, accumulate<<<1, 32>>>(sum);
    OK(cudaDeviceSynchronize());
    EQUAL(used[1000] + *placed + *flag, 96.f);
    // Nothing waits for the move.
    for (int waited = 0; waited < 60000 && prefetched_to(used, large) < 0; waited++) usleep(1000);
    EQUAL(prefetched_to(used, large), 0);
    CHECK(prefetched_to(unused, large) < 0 && prefetched_to(placed, large) < 0 && prefetched_to(flag, small) < 0);
}

CHILD(load_text_as_people_save_it) {
    Context context;
    CUmodule module;
    OK(cuModuleLoadData(&module, "\xef\xbb\xbf// was .version 99.0\r\n.version 7.0\r\n.target sm_80\r\n.entry k() {}"));
    FAILS(CUDA_ERROR_INVALID_IMAGE, cuModuleLoadData(&module, u"\ufeff.version 7.0\n.target sm_80\n"));
}
