// When and where work-groups start.

#include <hip/hip_ext.h>
#include <unistd.h>

#include "cases.h"

__device__ unsigned get(unsigned* word) { return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM); }

__device__ void await(unsigned* word) {
    while (!get(word)) __builtin_amdgcn_s_sleep(1);
}

static hipStream_t stream() {
    hipStream_t made;
    HIP(hipStreamCreateWithFlags(&made, hipStreamNonBlocking));
    return made;
}

static hipStream_t confined_stream(uint32_t mask) {
    hipStream_t made;
    HIP(hipExtStreamCreateWithCUMask(&made, 1, &mask));
    return made;
}

static unsigned* host_word() {
    unsigned* word;
    HIP(hipHostMalloc(&word, sizeof *word));
    *word = 0;
    return word;
}

extern "C" __global__ void record_order(unsigned* next, unsigned* order) { order[atomicAdd(next, 1)] = blockIdx.x; }

CASE_ON_REQUEST(print_order) {
    Device<unsigned> next(1), order(16);
    record_order<<<16, 1>>>(next.data, order.data);
    for (unsigned group : order.read()) printf("%x", group);
    puts("");
}

// Each group stays for long enough that all which fit are resident together.
template <bool MANY_REGISTERS>
__global__ void count_residents(unsigned* now, unsigned* most) {
    if (MANY_REGISTERS) asm volatile("" ::: "v255");
    if (threadIdx.x == 0) {
        atomicMax(most, atomicAdd(now, 1) + 1);
        for (int round = 0; round < 30; round++) __builtin_amdgcn_s_sleep(1);
        atomicSub(now, 1);
    }
}

template <bool MANY_REGISTERS = false>
static void print_residents(int groups, int threads, int lds, hipStream_t in = nullptr) {
    Device<unsigned> now(1), most(1);
    count_residents<MANY_REGISTERS><<<groups, threads, lds, in>>>(now.data, most.data);
    HIP(hipDeviceSynchronize());
    printf("%u ", most.read()[0]);
}

CASE_ON_REQUEST(print_residents_by_slots_lds_and_registers) {
    print_residents(100, 1024, 0);
    print_residents(100, 64, 30000);
    print_residents<true>(100, 256, 0);
}

CASE_ON_REQUEST(print_residents_by_lds) { print_residents(1000, 64, 65536); }
CASE_ON_REQUEST(print_residents_under_a_mask) { print_residents(100, 64, 65536, confined_stream(0x3)); }
CASE_ON_REQUEST(leave_a_die_bare) { print_residents(2, 64, 0, confined_stream(0x5)); }

extern "C" __global__ void stay(unsigned* arrived, unsigned* go) {
    atomicAdd_system(arrived, 1);
    await(go);
}

extern "C" __global__ void pass() {}

// For a GPU whose LDS holds four groups of 64 KiB.
CASE_ON_REQUEST(a_queue_waits_for_the_room_that_another_holds) {
    unsigned *arrived = host_word(), *go = host_word();
    const hipStream_t first = stream(), second = stream(), third = stream();
    stay<<<4, 1, 65536, first>>>(arrived, go);
    while (__atomic_load_n(arrived, __ATOMIC_RELAXED) < 4) usleep(1000);
    pass<<<1, 1, 1024, second>>>();
    pass<<<1, 1, 0, third>>>();
    HIP(hipStreamSynchronize(third));
    usleep(100'000);
    EXPECT(hipStreamQuery(second) == hipErrorNotReady);
    __atomic_store_n(go, 1, __ATOMIC_RELAXED);
    HIP(hipDeviceSynchronize());
}

// As a scan's look-back does.
extern "C" __global__ void follow_the_group_before(unsigned* done) {
    if (blockIdx.x > 0) await(&done[blockIdx.x - 1]);
    atomicAdd(&done[blockIdx.x], 1);
}

static void follow_in(int streams) {
    const int groups = 400;
    Device<unsigned> done(streams * groups);
    std::vector<hipStream_t> all(streams);
    for (hipStream_t& each : all) each = stream();
    for (int index = 0; index < streams; index++)
        follow_the_group_before<<<groups, 1, 65536, all[index]>>>(done.data + index * groups);
    HIP(hipDeviceSynchronize());
    expect_each("done", done.read(), [](size_t) { return 1; });
}

CASE_ON_REQUEST(follow_in_one_stream) { follow_in(1); }
CASE_ON_REQUEST(follow_in_two_streams) { follow_in(2); }
CASE_ON_REQUEST(follow_until_stuck) {
    while (true) follow_in(2);
}
