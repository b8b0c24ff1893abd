// How waves start and work together: ids, LDS, barriers, scratch, calls, atomics, lanes and forward progress.

#include "cases.h"

#include <hip/hip_cooperative_groups.h>

#include <algorithm>
#include <numeric>

__global__ void report_wave_size(unsigned* size) { *size = __builtin_amdgcn_wavefrontsize(); }

// As compiled, which on Radeon need not be what the device reports.
static unsigned wave_size() {
    Device<unsigned> size(1);
    report_wave_size<<<1, 1>>>(size.data);
    return size.read()[0];
}

__global__ void pack_ids(unsigned* out) {
    unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned item = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    unsigned ids = threadIdx.x | threadIdx.y << 4 | threadIdx.z << 8 | blockIdx.x << 12 | blockIdx.y << 16;
    atomicAdd(out + group * 105 + item, ids | blockIdx.z << 20 | 1 << 24);
}

CASE(every_item_of_a_grid_runs_once) {
    Device<unsigned> out(24 * 105);
    pack_ids<<<dim3(4, 3, 2), dim3(7, 5, 3)>>>(out.data);
    expect_each("ids", out.read(), [](size_t index) {
        unsigned group = index / 105, item = index % 105;
        return item % 7 | item / 7 % 5 << 4 | item / 35 << 8 | group % 4 << 12 | group / 4 % 3 << 16 | group / 12 << 20 |
               1 << 24;
    });
}

__host__ __device__ inline unsigned collatz_steps(uint64_t n) {
    unsigned steps = 0;
    for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

__global__ void diverge(unsigned* out) {
    if (global_id() % 5 != 0) out[global_id()] = collatz_steps(global_id());
}

CASE(lanes_diverge_and_meet_again) {
    Device<unsigned> out(3000);
    diverge<<<30, 100>>>(out.data);
    expect_each("steps", out.read(), [](size_t i) { return i % 5 ? collatz_steps(i) : 0; });
}

template <class T>
__global__ void reverse_through_lds(const T* in, T* out) {
    extern __shared__ uint4 storage[];
    T* shared = reinterpret_cast<T*>(storage);
    shared[threadIdx.x] = in[global_id()];
    __syncthreads();
    out[global_id()] = shared[blockDim.x - 1 - threadIdx.x];
}

template <class T>
void check_reversal() {
    std::vector<uint8_t> bytes(2048 * sizeof(T));
    for (size_t i = 0; i < bytes.size(); i++) bytes[i] = scramble(i);
    Device<uint8_t> in(bytes), out(bytes.size());
    reverse_through_lds<<<2, 1024, 1024 * sizeof(T)>>>((T*)in.data, (T*)out.data);
    expect_each("reversed", out.read(), [&](size_t i) {
        return bytes[(i / sizeof(T) ^ 1023) * sizeof(T) + i % sizeof(T)];
    });
}

CASE(lds_and_memory_move_every_width) {
    check_reversal<uint8_t>();
    check_reversal<uint16_t>();
    check_reversal<uint32_t>();
    check_reversal<uint64_t>();
    check_reversal<uint3>();
    check_reversal<uint4>();
}

__global__ void read_fresh_lds(unsigned* out, unsigned value) {
    __shared__ volatile unsigned shared[64];
    out[global_id()] = shared[threadIdx.x];
    shared[threadIdx.x] = value;
}

CASE(lds_starts_as_garbage) {
    Device<unsigned> out(256);
    read_fresh_lds<<<4, 64>>>(out.data, 0);
    std::vector<unsigned> seen = out.read();
    EXPECT(std::count(seen.begin(), seen.end(), 0u) == 0);
}

__global__ void scan(unsigned* out) {
    __shared__ unsigned sums[512];
    // Whole waves that leave early must not hold up the barrier.
    if (threadIdx.x >= 512) return;
    sums[threadIdx.x] = scramble(blockIdx.x * 512 + threadIdx.x);
    for (unsigned step = 1; step < 512; step *= 2) {
        __syncthreads();
        unsigned earlier = threadIdx.x >= step ? sums[threadIdx.x - step] : 0;
        __syncthreads();
        sums[threadIdx.x] += earlier;
    }
    out[blockIdx.x * 512 + threadIdx.x] = sums[threadIdx.x];
}

CASE(barriers_order_the_waves_of_a_group) {
    Device<unsigned> out(8 * 512);
    scan<<<8, 640>>>(out.data);
    unsigned sum = 0;
    expect_each("prefix", out.read(), [&](size_t i) { return sum = (i % 512 ? sum : 0) + scramble(i); });
}

template <unsigned WORDS>
__host__ __device__ unsigned chase(unsigned seed) {
    unsigned words[WORDS];
#pragma nounroll
    for (unsigned i = 0; i < WORDS; i++) words[i] = seed * 31 + i * 17;
    uint8_t* bytes = reinterpret_cast<uint8_t*>(words);
    for (unsigned i = 0; i < 20; i++) seed += words[seed % WORDS] + bytes[seed % (4 * WORDS)]++;
    return seed;
}

template <unsigned WORDS>
__global__ void use_scratch(unsigned* out) { out[global_id()] = chase<WORDS>(global_id()); }

CASE(each_lane_has_its_own_scratch) {
    Device<unsigned> small(600), large(70);
    use_scratch<300><<<3, 200>>>(small.data);
    expect_each("small", small.read(), chase<300>);
    // So much that the runtime lends it for one dispatch only.
    for (int round = 0; round < 2; round++) use_scratch<30000><<<1, 70>>>(large.data);
    expect_each("large", large.read(), chase<30000>);
}

__host__ __device__ __noinline__ unsigned fibonacci(unsigned n) {
    return n < 2 ? n : fibonacci(n - 1) ^ 3 * fibonacci(n - 2);
}
__host__ __device__ __noinline__ unsigned triple(unsigned n) { return 3 * n; }
__device__ unsigned (*functions[2])(unsigned) = {fibonacci, triple};
__device__ __noinline__ void bump(unsigned* anywhere) { *anywhere += 100; }

__global__ void call(unsigned* out) {
    __shared__ unsigned shared[128];
    unsigned own = functions[threadIdx.x % 2](threadIdx.x % 9);
    shared[threadIdx.x] = 1000;
    unsigned* places[] = {&own, shared + threadIdx.x, out + threadIdx.x};
    bump(places[threadIdx.x % 3]);
    out[threadIdx.x] = 3 * out[threadIdx.x] + own + 2 * shared[threadIdx.x];
}

CASE(calls_recurse_and_flat_pointers_reach_every_space) {
    Device<unsigned> out(128);
    call<<<1, 128>>>(out.data);
    expect_each("calls", out.read(), [](size_t i) { return (i % 2 ? triple : fibonacci)(i % 9) + 2100 + i % 3 * 100; });
}

struct Totals {
    unsigned sum, bits, most, swapped, wrapped;
    int least;
    float single;
    double twice;
    unsigned long long wide, wide_most;
};

__device__ void contribute(Totals* totals, unsigned i) {
    atomicAdd(&totals->sum, i);
    atomicXor(&totals->bits, unsigned(scramble(i)));
    atomicMax(&totals->most, unsigned(scramble(i)));
    atomicMin(&totals->least, int(scramble(i)));
    atomicInc(&totals->wrapped, 99);
    atomicAdd(&totals->single, float(i % 8));
    atomicAdd(&totals->twice, double(i));
    atomicAdd(&totals->wide, (unsigned long long)scramble(i));
    atomicMax(&totals->wide_most, (unsigned long long)scramble(i));
    for (unsigned seen = 0, was; (was = atomicCAS(&totals->swapped, seen, seen + 3)) != seen;) seen = was;
}

__global__ void total_in_memory(Totals* totals) { contribute(totals, global_id()); }

__global__ void total_in_lds(Totals* totals) {
    __shared__ Totals shared;
    if (threadIdx.x == 0) shared = {};
    __syncthreads();
    contribute(&shared, threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0) *totals = shared;
}

static void check_totals(const Totals& got, unsigned count) {
    Totals want = {.swapped = 3 * count, .wrapped = count % 100};
    for (unsigned i = 0; i < count; i++) {
        unsigned long long random = scramble(i);
        want.sum += i, want.bits ^= random, want.single += i % 8, want.twice += i, want.wide += random;
        want.most = std::max<unsigned>(want.most, random);
        want.least = std::min<int>(want.least, random);
        want.wide_most = std::max(want.wide_most, random);
    }
    EXPECT(got.sum == want.sum && got.bits == want.bits && got.wide == want.wide);
    EXPECT(got.most == want.most && got.least == want.least && got.wide_most == want.wide_most);
    EXPECT(got.swapped == want.swapped && got.wrapped == want.wrapped);
    EXPECT(got.single == want.single && got.twice == want.twice);
}

CASE(atomics_lose_nothing) {
    Device<Totals> in_memory(1), in_lds(1);
    total_in_memory<<<32, 256>>>(in_memory.data);
    total_in_lds<<<1, 512>>>(in_lds.data);
    check_totals(in_memory.read()[0], 8192);
    check_totals(in_lds.read()[0], 512);
}

constexpr unsigned EXCHANGES = 10;

__global__ void exchange(uint64_t* results) {
    unsigned lane = __lane_id(), value = scramble(threadIdx.x);
    uint64_t* out = results + threadIdx.x * EXCHANGES;
    out[0] = lane;
    out[1] = __builtin_amdgcn_ballot_w64(value & 1);
    out[2] = unsigned(__builtin_amdgcn_readlane(value, 19));
    // Within 32 lanes, which is as far as Radeon permutes in either wave size.
    out[3] = unsigned(__builtin_amdgcn_ds_bpermute(4 * (lane & 32 | (lane * 7 + 3) % 32), value));
    out[4] = unsigned(__builtin_amdgcn_ds_permute(4 * (lane & 32 | (lane + 5) % 32), value));
    out[5] = unsigned(__builtin_amdgcn_ds_swizzle(value, 6 << 10 | 31));
    out[6] = unsigned(__builtin_amdgcn_update_dpp(77u, value, 0x1b, 15, 15, false));
    out[7] = unsigned(__builtin_amdgcn_update_dpp(77u, value, 0x113, 15, 15, false));
    out[8] = unsigned(__builtin_amdgcn_update_dpp(77u, value, 0x140, 5, 6, false));
    out[9] = lane >= 9 ? unsigned(__builtin_amdgcn_readfirstlane(value)) : 0;
}

CASE(lanes_exchange_values) {
    unsigned size = wave_size();
    Device<uint64_t> results(128 * EXCHANGES);
    exchange<<<1, 128>>>(results.data);
    expect_each("item * 10 + exchange", results.read(), [&](size_t index) -> uint64_t {
        unsigned item = index / EXCHANGES, lane = item % size;
        auto of = [&](unsigned other) { return unsigned(scramble(item - lane + other)); };
        uint64_t ballot = 0;
        for (unsigned other = 0; other < size; other++) ballot |= uint64_t(of(other) & 1) << other;
        bool is_enabled = lane / 16 % 2 == 0 && lane % 16 >= 4 && lane % 16 < 12;
        uint64_t wanted[EXCHANGES] = {
            lane,
            ballot,
            of(19),
            of(lane & 32 | (lane * 7 + 3) % 32),
            of(lane & 32 | (lane + 27) % 32),
            of(lane ^ 6),                          // swizzle by xor
            of(lane ^ 3),                          // quad_perm:[3,2,1,0]
            lane % 16 >= 3 ? of(lane - 3) : 77,    // row_shr:3
            is_enabled ? of(lane ^ 15) : 77,       // row_mirror in rows 0 and 2, banks 1 and 2
            lane >= 9 ? of(9) : 0,
        };
        return wanted[index % EXCHANGES];
    });
}

// Each waits for its successor, so nothing ends unless all are running. The loop has no sleep in it.
__global__ void pass_backwards(unsigned* turn, unsigned waves) {
    if (threadIdx.x % 64 != 0) return;
    unsigned place = waves - 1 - global_id() / 64;
    while (__hip_atomic_load(turn, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) != place) {}
    atomicAdd(turn, 1);
}

CASE(waves_and_groups_that_spin_on_each_other_all_advance) {
    Device<unsigned> turn(1);
    pass_backwards<<<16, 256>>>(turn.data, 64);
    EXPECT(turn.read()[0] == 64);
}

__global__ void rotate_across_grid(unsigned* values) {
    auto grid = cooperative_groups::this_grid();
    unsigned value = global_id();
    for (int round = 0; round < 3; round++) {
        values[global_id()] = value;
        grid.sync();
        value = values[(global_id() + 200) % grid.size()];
        grid.sync();
    }
    values[global_id()] = value;
}

CASE(a_cooperative_grid_that_fills_the_gpu_synchronises) {
    int is_offered, per_processor, processors;
    HIP(hipDeviceGetAttribute(&is_offered, hipDeviceAttributeCooperativeLaunch, 0));
    // The kernel driver lends RDNA 1 no barrier.
    if (!is_offered) return;
    HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, rotate_across_grid, 128, 0));
    HIP(hipDeviceGetAttribute(&processors, hipDeviceAttributeMultiprocessorCount, 0));
    unsigned groups = per_processor * processors, count = groups * 128;
    Device<unsigned> values(count);
    void* parameters[] = {&values.data};
    HIP(hipLaunchCooperativeKernel(rotate_across_grid, groups, 128, parameters, 0, nullptr));
    expect_each("rotated", values.read(), [&](size_t i) { return (i + 600) % count; });
}

__global__ void greet() { printf("lane %u of %s\n", unsigned(threadIdx.x), "the GPU"); }

// The kernel interrupts the host, and waits for its answer.
CASE(kernels_call_the_host) {
    greet<<<1, 2>>>();
    HIP(hipDeviceSynchronize());
}
