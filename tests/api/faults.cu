// A kernel that goes wrong gives an error, ends every wait, and keeps all that is queued behind it from running.

#include <sys/resource.h>

#include <atomic>
#include <cassert>
#include <filesystem>
#include <thread>

#include "kernels.h"
#include "memory.h"

enum Cause { Trap, Assertion, Unmapped, Wild, WildCooperative };

extern "C" {
// Waits for the host's word, so that all else is queued by then.
__global__ void go_wrong(volatile int* go, int cause) {
    while (!*go) __nanosleep(1000);
    if (cause == Trap) __trap();
    assert(cause != Assertion);
    *reinterpret_cast<volatile int*>(cause == Unmapped ? 0x1000 : 0xdead'beef'dead'bee0) = 1;
}

__global__ void mark(unsigned char* byte) { *byte = 1; }

__global__ void spin() {
    while (true) __nanosleep(1000);
}
}

static CUresult code_of(Cause cause) {
    return cause == Trap ? CUDA_ERROR_LAUNCH_FAILED : cause == Assertion ? CUDA_ERROR_ASSERT : CUDA_ERROR_ILLEGAL_ADDRESS;
}

// The program's own memory, which outlasts the context.
static unsigned char* registered(size_t size) {
    void* memory = memset(aligned_alloc(4096, size), 0, size);
    OK(cuMemHostRegister(memory, size, CU_MEMHOSTREGISTER_DEVICEMAP));
    return static_cast<unsigned char*>(memory);
}

static CUdeviceptr on_device(void* host) { return GET(CUdeviceptr, cuMemHostGetDevicePointer, host, 0); }

// A stream whose first kernel fails once it is let go.
struct Doomed {
    Kernels kernels;
    Cause cause = Cause(atoi(getenv("CAUSE")));
    CUresult code = code_of(cause);
    CUstream stream = new_stream();
    volatile unsigned char* go = registered(4096);

    void start() {
        CUdeviceptr word = on_device(const_cast<unsigned char*>(go));
        void* arguments[] = {&word, &cause};
        if (cause == WildCooperative) {
            OK(cuLaunchCooperativeKernel(kernels["go_wrong"], 1, 1, 1, 1, 1, 1, 0, stream, arguments));
        } else {
            OK(launch(kernels["go_wrong"], {2, 64, 0, stream}, word, cause));
        }
    }

    // For a test whose own thread is about to wait.
    std::thread let_go_soon() {
        return std::thread([this] {
            usleep(100'000);
            *go = 1;
        });
    }
};

static void for_each_cause(const std::string& child, std::vector<Cause> causes = {Trap, Unmapped}) {
    for (Cause cause : causes) {
        const Output output = run_child(child, "CAUSE=" + std::to_string(cause));
        CHECK(output.passed && !output.has("core dump"));
    }
}

CHILD(queue_work_behind) {
    char folder[] = "/tmp/faults-XXXXXX";
    CHECK(chdir(mkdtemp(folder)) == 0);
    rlimit core;
    getrlimit(RLIMIT_CORE, &core);
    core.rlim_cur = core.rlim_max;
    setrlimit(RLIMIT_CORE, &core);

    Doomed doomed;
    const CUstream stream = doomed.stream, follower = new_stream();
    const CUevent event = GET(CUevent, cuEventCreate, 0);
    const CUfunction mark = doomed.kernels["mark"];
    const CUdeviceptr source = to_device(pattern(MiB));
    unsigned char* host = registered(2 * MiB);
    static std::atomic<int> function_ran, callback_status = -1;
    // Loading a kernel may wait for those that run.
    OK(launch(mark, {}, source));
    OK(cuMemsetD8Async(on_device(host), 0, 16, stream));
    OK(cuCtxSynchronize());

    doomed.start();
    OK(launch(mark, {1, 1, 0, stream}, on_device(host)));
    OK(cuMemcpyDtoHAsync(host + 16, source, 4, stream));
    OK(cuMemcpyDtoHAsync(host + MiB, source, MiB, stream));
    OK(cuMemsetD8Async(on_device(host + 32), 1, 16, stream));
    OK(cuStreamWriteValue32(stream, on_device(host + 64), 1, 0));
    OK(cuLaunchHostFunc(stream, [](void*) { function_ran = 1; }, nullptr));
    OK(cuStreamAddCallback(stream, [](CUstream, CUresult status, void*) { callback_status = status; }, nullptr, 0));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(follower, event, 0));
    OK(launch(mark, {1, 1, 0, follower}, on_device(host + 128)));
    *doomed.go = 1;

    FAILS(doomed.code, cuCtxSynchronize());
    FAILS(doomed.code, cuEventSynchronize(event));
    while (callback_status < 0) usleep(1000);
    usleep(100'000);
    EQUAL(callback_status.load(), int(doomed.code));
    EQUAL(function_ran.load(), 0);
    EQUAL(std::count(host, host + 2 * MiB, 0), long(2 * MiB));
    // Only an empty folder can be removed, so there is no core file.
    CHECK(rmdir(folder) == 0);
}

TEST(nothing_behind_a_fault_runs) {
    for_each_cause("queue_work_behind", {Trap, Assertion, Unmapped, Wild, WildCooperative});
}

CHILD(wait_in_many_ways) {
    Doomed doomed;
    const CUevent event = GET(CUevent, cuEventCreate, CU_EVENT_BLOCKING_SYNC);
    const CUdeviceptr source = to_device(pattern(MiB)), spare = to_device(pattern(16));
    const CUfunction spin = doomed.kernels["spin"];
    const CUstream endless = new_stream();
    const Bytes pageable = pattern(MiB);
    Bytes small(4), large(MiB), from_host(MiB);
    GET(int, cuFuncGetAttribute, CU_FUNC_ATTRIBUTE_NUM_REGS, spin);
    doomed.start();
    OK(cuEventRecord(event, doomed.stream));
    OK(launch(spin, {1, 1, 0, endless}));

    std::vector<std::thread> threads;
    const auto meanwhile = [&](auto wait) {
        threads.emplace_back([&, wait] {
            OK(cuCtxSetCurrent(doomed.kernels.context));
            FAILS(doomed.code, wait());
        });
    };
    meanwhile([&] { return cuEventSynchronize(event); });
    meanwhile([&] { return cuStreamSynchronize(endless); });
    meanwhile([&] { return cuMemcpyDtoHAsync(small.data(), source, small.size(), doomed.stream); });
    meanwhile([&] { return cuMemcpyDtoHAsync(large.data(), source, MiB, doomed.stream); });
    meanwhile([&] { return cuMemcpyAsync(address(from_host.data()), address(pageable.data()), MiB, doomed.stream); });
    meanwhile([&] { return cuMemFree(spare); });
    meanwhile([&] {
        CUresult status;
        while ((status = cuStreamQuery(doomed.stream)) == CUDA_ERROR_NOT_READY) usleep(1000);
        return status;
    });
    threads.push_back(doomed.let_go_soon());
    for (auto& thread : threads) thread.join();
    CHECK(small == Bytes(4) && large == Bytes(MiB) && from_host == Bytes(MiB));
}

TEST(a_fault_ends_every_wait) { for_each_cause("wait_in_many_ways"); }

CHILD(exit_without_waiting) {
    Doomed doomed;
    doomed.start();
    *doomed.go = 1;
    exit(failed_checks);
}

TEST(a_fault_does_not_hold_up_the_exit) { for_each_cause("exit_without_waiting"); }

CHILD(exit_while_spinning) {
    Kernels kernels;
    OK(launch(kernels["spin"], {}));
    exit(failed_checks);
}

TEST(a_kernel_that_never_ends_does_not_hold_up_the_exit) { CHECK(run_child("exit_while_spinning").passed); }
