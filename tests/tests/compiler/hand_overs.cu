// The ways in which programs pass data between blocks. Each reader first brings the old data into its caches.

#include <cooperative_groups.h>
#include <cuda/atomic>

#include "run_kernel.h"

using Flag = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;

// Each has a line to itself.
struct Words {
    alignas(128) unsigned data;
    alignas(128) unsigned ready;
    alignas(128) unsigned flag;
    alignas(128) unsigned before, after;
};

#define WAY(name, send_, receive_)                                           \
    struct name {                                                            \
        static __device__ void send(unsigned* flag, unsigned one) { send_; } \
        static __device__ void receive(unsigned* flag) { receive_; }         \
    }
#define VOLATILE(word) (*(volatile unsigned*)(word))

WAY(Ordered, Flag(*flag).store(one, cuda::memory_order_release), while (!Flag(*flag).load(cuda::memory_order_acquire)));
WAY(Updates, Flag(*flag).fetch_add(one), while (!Flag(*flag).exchange(0)));
WAY(Volatile, __threadfence(); VOLATILE(flag) = one, while (!VOLATILE(flag)); __threadfence());
WAY(Atomics, __threadfence(); atomicExch(flag, one), while (!atomicAdd(flag, 0)); __threadfence());
WAY(CacheOperators, __threadfence(); __stcg(flag, one), while (!__ldcg(flag)) __nanosleep(0); __threadfence());
WAY(PlainPoll, __threadfence(); VOLATILE(flag) = one, while (!*flag) __threadfence(); __threadfence());
WAY(PlainFlag, __threadfence(); *flag = one, while (!VOLATILE(flag)); __threadfence());

__device__ void dawdle() {
    for (int round = 0; round < 200; round++) __nanosleep(100);
}

// The data is another warp's, on both sides.
template <class Way>
__global__ void hand_over(Words* words) {
    const bool signals = threadIdx.x == 0, has_data = threadIdx.x == 96;
    if (blockIdx.x == 0) {
        if (has_data) words->before = words->data;
        __syncthreads();
        if (signals) atomicAdd(&words->ready, 1), Way::receive(&words->flag);
        __syncthreads();
        if (has_data) words->after = words->data;
    } else {
        while (!VOLATILE(&words->ready));
        dawdle();
        if (has_data) words->data = 7;
        __syncthreads();
        if (signals) Way::send(&words->flag, blockIdx.x);
    }
}

static void expect_handed_over(const Zeros<Words>& words) {
    const Words result = words.read()[0];
    EQUAL(result.before, 0u);
    EQUAL(result.after, 7u);
}

template <class... Way>
static void hands_over() {
    for (auto kernel : {hand_over<Way>...}) {
        Zeros<Words> words(1);
        kernel<<<2, 128>>>(words);
        expect_handed_over(words);
    }
}

TEST(by_the_memory_model) { hands_over<Ordered, Updates>(); }
TEST(by_fences) { hands_over<Volatile, Atomics, CacheOperators>(); }
TEST(by_plain_flags) { hands_over<PlainPoll, PlainFlag>(); }

__device__ __noinline__ void raise_flag(unsigned* flag) { *flag = 1; }

__global__ void signal_without_data(Words* words) {
    if (blockIdx.x == 1) return dawdle(), raise_flag(&words->flag);
    while (!VOLATILE(&words->flag));
    words->after = 7;
}

TEST(a_plain_flag_needs_no_fence) {
    Zeros<Words> words(1);
    signal_without_data<<<2, 1>>>(words);
    expect_handed_over(words);
}

__global__ void count_under_lock(Words* words) {
    while (atomicCAS(&words->flag, 0, 1));
    __threadfence();
    dawdle();
    words->data++;
    __threadfence();
    words->flag = 0;
}

TEST(a_plain_store_frees_a_lock) {
    Zeros<Words> words(1);
    count_under_lock<<<6, 1>>>(words);
    EQUAL(words.read()[0].data, 6u);
}

__global__ void meet_in_grid(Words* words) {
    const auto grid = cooperative_groups::this_grid();
    if (grid.thread_rank() == 96) words->before = words->data;
    grid.sync();
    if (grid.thread_rank() == grid.size() - 1) words->data = 7;
    grid.sync();
    if (grid.thread_rank() == 96) words->after = words->data;
}

TEST(by_a_barrier_across_the_grid) {
    Zeros<Words> words(1);
    void* arguments[] = {&words.memory};
    OK(cudaLaunchCooperativeKernel(meet_in_grid, 4, 128, arguments));
    expect_handed_over(words);
}
