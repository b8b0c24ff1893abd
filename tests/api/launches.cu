// Launches in all their forms, occupancy, and what kernels ask of the driver: printing, the heap and faults.

#include <cooperative_groups.h>

#include <cassert>
#include <thread>

#include "kernels.h"

struct Large {
    unsigned words[2000];
};

extern "C" {
__global__ void add(unsigned* out, unsigned amount, float more) {
    atomicAdd(&out[threadIdx.x], amount + unsigned(more));
}

__global__ void last_word(unsigned* out, const __grid_constant__ Large large) { *out = large.words[1999]; }

__global__ void shared_end(unsigned* out, unsigned words) {
    extern __shared__ volatile unsigned dynamic[];
    dynamic[words - 1] = words;
    *out = dynamic[words - 1];
}

// Each block reads what its neighbour wrote before the barrier.
__global__ void rotate(unsigned* values) {
    const auto grid = cooperative_groups::this_grid();
    for (int round = 0; round < 3; round++) {
        const unsigned next = values[(blockIdx.x + 1) % gridDim.x];
        grid.sync();
        values[blockIdx.x] = next;
        grid.sync();
    }
}

__global__ void greet(int number) { printf("%s %d from thread %u\n", "hello", number, threadIdx.x); }

__global__ void allocate(unsigned* out, size_t bytes) {
    void* memory = malloc(bytes);
    *out = memory != nullptr;
    free(memory);
}

__global__ void allocate_aligned(unsigned* out, size_t alignment) {
    void* memory = __nv_aligned_device_malloc(24, alignment);
    out[threadIdx.x] = memory && size_t(memory) % alignment == 0;
    __syncthreads();
    free(memory);
}

__device__ __noinline__ unsigned descend(unsigned depth) {
    volatile unsigned frame[16];
    frame[depth % 16] = depth;
    return depth ? descend(depth - 1) + frame[depth % 16] : 0;
}

__global__ void recurse(unsigned* out, unsigned depth) { *out = descend(depth); }

__global__ void insist(int number) { assert(number == 1); }

__global__ void stop() { __trap(); }
}

static int device_attribute(CUdevice_attribute which) { return GET(int, cuDeviceGetAttribute, which, 0); }

TEST(arguments_come_one_by_one_or_packed) {
    Kernels kernels;
    struct {
        CUdeviceptr out;
        unsigned amount;
        float more;
    } packed = {to_device<unsigned>({0, 0}), 5, 2};
    size_t size = sizeof packed;
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_END};
    void* pointers[] = {&packed.out, &packed.amount, &packed.more};
    OK(launch(kernels["add"], {3, 2}, packed.out, 10u, 1.f));
    OK(cuLaunchKernel(kernels["add"], 1, 2, 3, 1, 1, 1, 0, nullptr, nullptr, extra));
    CHECK(to_host(packed.out, 2) == std::vector<unsigned>{75, 33});
    FAILS(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(kernels["add"], 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, extra));

    Large large{};
    large.words[1999] = 77;
    OK(launch(kernels["last_word"], {}, packed.out, large));
    EQUAL(to_host(packed.out, 1)[0], 77u);
}

TEST(a_packed_buffer_may_be_short_but_not_empty) {
    Kernels kernels;
    struct {
        CUdeviceptr out;
        unsigned amount;
    } packed = {to_device<unsigned>({0}), 5};
    size_t size = 12;
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_END};
    OK(cuLaunchKernel(kernels["add"], 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
    EQUAL(to_host(packed.out, 1)[0], 5u);
    size = 0;
    FAILS(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(kernels["add"], 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
}

TEST(threads_launch_one_function_at_once_on_any_device) {
    Context probe;
    Kernels kernels(GET(int, cuDeviceGetCount) - 1);
    const CUdeviceptr out = to_device<unsigned>({0});
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++) {
        threads.emplace_back([&] {
            OK(cuCtxSetCurrent(kernels.context));
            for (int j = 0; j < 10; j++) OK(launch(kernels["add"], {1, 1, 0, CU_STREAM_PER_THREAD}, out, 1u, 0.f));
        });
    }
    for (auto& thread : threads) thread.join();
    OK(cuCtxSynchronize());
    EQUAL(to_host(out, 1)[0], 40u);
}

TEST(a_launch_can_be_set_up_piece_by_piece) {
    Kernels kernels;
    const CUfunction add = kernels["add"];
    CUdeviceptr out = to_device<unsigned>({0, 0});
    OK(cuFuncSetBlockShape(add, 2, 1, 1));
    OK(cuFuncSetSharedSize(add, 16));
    OK(cuParamSetv(add, 0, &out, sizeof out));
    OK(cuParamSeti(add, 8, 3));
    OK(cuParamSetf(add, 12, 7));
    OK(cuParamSetSize(add, 16));
    OK(cuLaunch(add));
    OK(cuLaunchGrid(add, 2, 3));
    OK(cuLaunchGridAsync(add, 3, 1, GET(CUstream, cuStreamCreate, 0)));
    OK(cuCtxSynchronize());
    CHECK(to_host(out, 2) == std::vector<unsigned>{100, 100});
    FAILS(CUDA_ERROR_INVALID_VALUE, cuFuncSetBlockShape(add, 1024, 2, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuParamSeti(add, 1 << 20, 0));
}

TEST(attributes_of_a_launch_are_taken_or_refused) {
    Kernels kernels;
    CUdeviceptr out = to_device<unsigned>({0});
    unsigned amount = 4;
    float more = 0;
    void* pointers[] = {&out, &amount, &more};
    CUlaunchAttribute attributes[3] = {{CU_LAUNCH_ATTRIBUTE_IGNORE}, {CU_LAUNCH_ATTRIBUTE_PRIORITY}};
    const CUevent event = GET(CUevent, cuEventCreate, CU_EVENT_DISABLE_TIMING);
    attributes[2].id = CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
    attributes[2].value.launchCompletionEvent = {event, 0};
    const CUlaunchConfig config = {2, 1, 1, 1, 1, 1, 0, nullptr, attributes, 3};
    OK(cuLaunchKernelEx(&config, kernels["add"], pointers, nullptr));
    OK(cuEventSynchronize(event));
    EQUAL(to_host(out, 1)[0], 8u);
    attributes[0].id = CUlaunchAttributeID(999);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuLaunchKernelEx(&config, kernels["add"], pointers, nullptr));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuLaunchKernelEx(nullptr, kernels["add"], pointers, nullptr));
}

TEST(all_the_shared_memory_is_there_after_opting_in) {
    Kernels kernels;
    const CUfunction function = kernels["shared_end"];
    const CUdeviceptr out = to_device<unsigned>({0});
    const unsigned most = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    FAILS(CUDA_ERROR_INVALID_VALUE, launch(function, {1, 1, most}, out, most / 4));
    OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most));
    OK(launch(function, {1, 1, most}, out, most / 4));
    EQUAL(to_host(out, 1)[0], most / 4);
}

TEST(occupancy_stays_within_the_device) {
    Kernels kernels;
    const CUfunction function = kernels["shared_end"];
    const auto blocks = [&](int threads, size_t shared) {
        return GET(int, cuOccupancyMaxActiveBlocksPerMultiprocessor, function, threads, shared);
    };
    const int most_threads = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    const int most_shared = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    CHECK(blocks(1024, 0) >= 1 && blocks(1024, 0) <= most_threads / 1024 && blocks(256, 0) > blocks(1024, 0));
    CHECK(blocks(32, 0) <= device_attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
    CHECK(blocks(64, 30000) >= 1 && blocks(64, 30000) <= most_shared / 30000);
    EQUAL(blocks(1025, 0), 0);
    EQUAL(blocks(64, 1 << 20), 0);
    EQUAL(GET(int, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, function, 256, 0, 0), blocks(256, 0));
    const size_t spare = GET(size_t, cuOccupancyAvailableDynamicSMemPerBlock, function, 6, 64);
    CHECK(spare > 4096 && blocks(64, spare - 1024) >= 6 && blocks(64, spare + 2048) < 6);

    int grid, block;
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, function, nullptr, 0, 256));
    CHECK(block > 0 && block <= 256);
    EQUAL(grid, blocks(block, 0) * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    const auto only_small = [](int threads) -> size_t { return threads > 64 ? 1 << 20 : 0; };
    OK(cuOccupancyMaxPotentialBlockSizeWithFlags(&grid, &block, function, only_small, 0, 0, 0));
    EQUAL(block, 64);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuOccupancyMaxActiveBlocksPerMultiprocessor(&grid, function, 0, 0));
}

TEST(clusters_of_one_block_fill_the_device) {
    Kernels kernels;
    CUlaunchAttribute attribute = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    attribute.value.clusterDim = {1, 1, 1};
    const CUlaunchConfig config = {64, 1, 1, 256, 1, 1, 0, nullptr, &attribute, 1};
    CHECK(GET(int, cuOccupancyMaxPotentialClusterSize, kernels["add"], &config) >= 1);
    CHECK(GET(int, cuOccupancyMaxActiveClusters, kernels["add"], &config) >=
          device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
}

TEST(a_cooperative_grid_of_full_occupancy_synchronises) {
    Kernels kernels;
    const CUfunction rotate = kernels["rotate"];
    const unsigned blocks = GET(int, cuOccupancyMaxActiveBlocksPerMultiprocessor, rotate, 256, 0) *
                            device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    std::vector<unsigned> values(blocks);
    for (unsigned i = 0; i < blocks; i++) values[i] = i;
    CUdeviceptr memory = to_device(values);
    void* pointers[] = {&memory};
    OK(cuLaunchCooperativeKernel(rotate, blocks, 1, 1, 256, 1, 1, 0, nullptr, pointers));
    CUlaunchAttribute attribute = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
    attribute.value.cooperative = 1;
    const CUlaunchConfig config = {blocks, 1, 1, 256, 1, 1, 0, nullptr, &attribute, 1};
    OK(cuLaunchKernelEx(&config, rotate, pointers, nullptr));
    std::rotate(values.begin(), values.begin() + 6 % blocks, values.end());
    CHECK(to_host(memory, blocks) == values);
    FAILS(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
          cuLaunchCooperativeKernel(rotate, blocks + 1, 1, 1, 256, 1, 1, 0, nullptr, pointers));
}

CHILD(print_between_synchronisations) {
    Kernels kernels;
    const CUevent event = GET(CUevent, cuEventCreate, 0);
    const CUdeviceptr memory = to_device<unsigned>({0});
    const auto step = [&](int number, auto synchronise) {
        OK(launch(kernels["greet"], {}, number));
        synchronise();
        printf("then\n");
    };
    step(1, [] { cuCtxSynchronize(); });
    step(2, [] { cuStreamSynchronize(nullptr); });
    step(3, [&] { cuEventRecord(event, nullptr), cuEventSynchronize(event); });
    step(4, [&] { to_host(memory, 1); });
    FAILS(CUDA_ERROR_INVALID_VALUE, cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 32 << 20));
    OK(launch(kernels["greet"], {}, 5));
}

TEST(printed_text_appears_at_every_kind_of_synchronisation) {
    std::string expected;
    for (int i = 1; i <= 5; i++) {
        expected += "hello " + std::to_string(i) + " from thread 0\n" + (i < 5 ? "then\n" : "");
    }
    const Output output = run_child("print_between_synchronisations");
    CHECK(output.passed && output.has(expected));
}

CHILD(print_without_synchronising) {
    Kernels kernels;
    OK(launch(kernels["greet"], {}, 1));
    printf("returned\n");
}

TEST(launch_blocking_waits_for_each_kernel) {
    CHECK(run_child("print_without_synchronising", "CUDA_LAUNCH_BLOCKING=1").has("thread 0\nreturned\n"));
}

TEST(the_heap_and_the_stack_have_the_size_that_was_set) {
    Kernels kernels;
    const CUdeviceptr out = to_device<unsigned>({0});
    CHECK(GET(int, cuOccupancyMaxActiveBlocksPerMultiprocessor, kernels["allocate"], 64, 0) > 0);
    OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 32 << 20));
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 16 << 10));
    for (size_t megabytes : {12, 64}) {
        OK(launch(kernels["allocate"], {}, out, megabytes << 20));
        EQUAL(to_host(out, 1)[0], unsigned(megabytes < 32));
    }
    FAILS(CUDA_ERROR_INVALID_VALUE, cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 64 << 20));
    OK(launch(kernels["recurse"], {}, out, 100u));
    EQUAL(to_host(out, 1)[0], 5050u);
}

TEST(the_heap_aligns_as_it_is_asked) {
    Kernels kernels;
    const CUdeviceptr out = to_device(std::vector<unsigned>(5));
    for (size_t alignment : {32, 4096}) {
        OK(launch(kernels["allocate_aligned"], {1, 5}, out, alignment));
        CHECK(to_host(out, 5) == std::vector<unsigned>(5, 1));
    }
}

static void check_sticky(CUresult code, CUevent event) {
    CUdeviceptr memory;
    CUstream stream;
    FAILS(code, cuStreamSynchronize(nullptr));
    FAILS(code, cuCtxSynchronize());
    FAILS(code, cuMemAlloc(&memory, 4));
    FAILS(code, cuStreamCreate(&stream, 0));
    FAILS(code, cuEventQuery(event));
    EQUAL(GET(CUdevice, cuCtxGetDevice), 0);
}

CHILD(fail_an_assertion) {
    Kernels kernels;
    const CUevent event = GET(CUevent, cuEventCreate, 0);
    OK(launch(kernels["insist"], {}, 1));
    OK(cuCtxSynchronize());
    OK(launch(kernels["insist"], {}, 2));
    check_sticky(CUDA_ERROR_ASSERT, event);
}

TEST(a_failed_assertion_is_printed_and_sticks) {
    const Output output = run_child("fail_an_assertion");
    CHECK(output.passed && output.has("block: [0,0,0], thread: [0,0,0] Assertion `number == 1` failed.\n"));
}

CHILD(trap_then_start_again) {
    {
        Kernels kernels;
        const CUevent event = GET(CUevent, cuEventCreate, 0);
        OK(launch(kernels["stop"], {2, 96}));
        check_sticky(CUDA_ERROR_LAUNCH_FAILED, event);
    }
    CUcontext context;
    FAILS(CUDA_ERROR_LAUNCH_FAILED, cuCtxCreate(&context, nullptr, 0, 0));
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(CUDA_ERROR_LAUNCH_FAILED, cuDevicePrimaryCtxRetain(&context, 0));
}

TEST(a_trap_outlasts_its_context) { CHECK(run_child("trap_then_start_again").passed); }

CHILD(print_and_trap_before_freeing) {
    Kernels kernels;
    const CUdeviceptr first = to_device<unsigned>({0}), second = to_device<unsigned>({0});
    OK(launch(kernels["greet"], {}, 1));
    OK(cuMemFree(first));
    printf("freed\n");
    OK(launch(kernels["stop"], {}));
    FAILS(CUDA_ERROR_LAUNCH_FAILED, cuMemFree(second));
}

TEST(freeing_memory_is_a_synchronisation) {
    const Output output = run_child("print_and_trap_before_freeing");
    CHECK(output.passed);
    CHECK(output.has("thread 0\nfreed\n"));
}
