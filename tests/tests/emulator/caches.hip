// Hand-overs through global memory, right and with one thing missing. An operation whose scope is too narrow lacks the
// cache bits, waits or cache instructions of the wider one.

#include "cases.h"

constexpr int WAVE = __HIP_MEMORY_SCOPE_WAVEFRONT, GPU = __HIP_MEMORY_SCOPE_AGENT;

// Each word has a line to itself, but for `neighbour`.
struct Words {
    alignas(128) unsigned data;
    unsigned neighbour;
    alignas(128) unsigned ready;
    alignas(128) unsigned flag;
    alignas(128) unsigned before, after;
};

template <int SCOPE>
__device__ unsigned get(unsigned* word) { return __hip_atomic_load(word, __ATOMIC_RELAXED, SCOPE); }

template <int SCOPE>
__device__ void put(unsigned* word, unsigned value) { __hip_atomic_store(word, value, __ATOMIC_RELAXED, SCOPE); }

__device__ unsigned get_scalar(unsigned* word) {
    unsigned value;
    asm volatile("s_load_dword %0, %1, 0\n s_waitcnt lgkmcnt(0)" : "=s"(value) : "s"(word) : "memory");
    return value;
}

__device__ void dawdle() {
    for (int round = 0; round < 100; round++) __builtin_amdgcn_s_sleep(1);
}

#define FENCE(order, scope) __builtin_amdgcn_fence(__ATOMIC_##order, scope)

enum Flaw { NONE, NO_ACQUIRE, NARROW_ACQUIRE, NO_RELEASE, NARROW_POLL, NARROW_FLAG, SCALAR_READ, OTHER_WORD };

// The first group reads the data, waits for the second to change it, and reads it again.
template <Flaw FLAW>
__global__ void between_groups(Words* words) {
    const auto read = [&] { return FLAW == SCALAR_READ ? get_scalar(&words->data) : get<WAVE>(&words->data); };
    if (blockIdx.x == 0) {
        words->before = read();
        atomicAdd(&words->ready, 1);
        while (!get<FLAW == NARROW_POLL ? WAVE : GPU>(&words->flag)) __builtin_amdgcn_s_sleep(1);
        if (FLAW == NARROW_ACQUIRE) FENCE(ACQUIRE, "workgroup");
        else if (FLAW != NO_ACQUIRE && FLAW != OTHER_WORD) FENCE(ACQUIRE, "agent");
        asm volatile("" ::: "memory");
        words->after = FLAW == OTHER_WORD ? get<WAVE>(&words->neighbour) + 7 : read();
    } else {
        while (!get<GPU>(&words->ready)) __builtin_amdgcn_s_sleep(1);
        dawdle();
        put<WAVE>(&words->data, 7);
        if (FLAW != NO_RELEASE) FENCE(RELEASE, "agent");
        asm volatile("" ::: "memory");
        put<FLAW == NARROW_FLAG ? WAVE : GPU>(&words->flag, 1);
    }
}

// Nobody waits: the first group finds that it is the last to count itself. Without the writer's fence, this is a race
// that programs run on purpose.
template <bool IS_FENCED>
__global__ void last_group_reads(Words* words) {
    if (blockIdx.x == 0) words->before = get<WAVE>(&words->data);
    dawdle();
    if (blockIdx.x == 0) {
        dawdle();
        if (atomicAdd(&words->flag, 1) == 1) words->after = get<WAVE>(&words->data);
    } else {
        put<WAVE>(&words->data, 7);
        if (IS_FENCED) __threadfence();
        asm volatile("" ::: "memory");
        atomicAdd(&words->flag, 1);
    }
}

template <Flaw FLAW>
__global__ void between_waves(Words* words) {
    const bool reads = threadIdx.x == 0, writes = threadIdx.x == warpSize;
    if (reads) words->before = get<WAVE>(&words->data);
    // Without an acquire, which would drop the line.
    FENCE(RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    asm volatile("" ::: "memory");
    if (writes) put<WAVE>(&words->data, 7);
    if (FLAW != NO_RELEASE) FENCE(RELEASE, "workgroup");
    asm volatile("" ::: "memory");
    __builtin_amdgcn_s_barrier();
    if (FLAW != NO_ACQUIRE && reads) FENCE(ACQUIRE, "workgroup");
    asm volatile("" ::: "memory");
    if (reads) words->after = get<WAVE>(&words->data);
}

static void run(void (*kernel)(Words*), int groups, int threads) {
    Device<Words> words(1);
    kernel<<<groups, threads>>>(words.data);
    const Words result = words.read()[0];
    EXPECT(result.before == 0 && result.after == 7, "%u, then %u", result.before, result.after);
}

CASE(a_flag_with_fences) { run(between_groups<NONE>, 2, 1); }
CASE(a_line_that_is_only_shared) { run(between_groups<OTHER_WORD>, 2, 1); }
CASE(a_race_beside_a_counter) { run(last_group_reads<false>, 2, 1); }
CASE(a_barrier_with_fences) { run(between_waves<NONE>, 1, 128); }

CASE_ON_REQUEST(no_acquire) { run(between_groups<NO_ACQUIRE>, 2, 1); }
CASE_ON_REQUEST(narrow_acquire) { run(between_groups<NARROW_ACQUIRE>, 2, 1); }
CASE_ON_REQUEST(no_release) { run(between_groups<NO_RELEASE>, 2, 1); }
CASE_ON_REQUEST(narrow_poll) { run(between_groups<NARROW_POLL>, 2, 1); }
CASE_ON_REQUEST(narrow_flag) { run(between_groups<NARROW_FLAG>, 2, 1); }
CASE_ON_REQUEST(scalar_read) { run(between_groups<SCALAR_READ>, 2, 1); }
CASE_ON_REQUEST(last_group_without_acquire) { run(last_group_reads<true>, 2, 1); }
CASE_ON_REQUEST(barrier_without_acquire) { run(between_waves<NO_ACQUIRE>, 1, 128); }
CASE_ON_REQUEST(barrier_without_release) { run(between_waves<NO_RELEASE>, 1, 128); }
