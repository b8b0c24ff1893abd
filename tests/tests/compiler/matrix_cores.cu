// Each product is made twice: from factors as they were loaded, and from factors that have been through an instruction.
// The first kind is loaded straight into the layout of the matrix cores, and the second is computed again in that
// layout or exchanged between lanes. Elements are small whole numbers, so the two must agree in every bit.
//
// In most kernels the second warp goes on for a round after the first has finished with its sums.

#include <cuda_bf16.h>
#include <mma.h>

#include <cstdio>
#include <cstring>

using namespace nvcuda;

constexpr int THREADS = 64, WORDS = 1024, ROUNDS = 3;

struct Buffers {
    __align__(32) unsigned factors[WORDS];
    unsigned results[THREADS * 8];
};

// How the accumulator goes from one round to the next.
enum Carry { Plain, ClearedInSomeLanes, Rotated, LoopOfLoops, WarpsInStep };

// The factor that is disguised in the first way too.
enum Disguised { Neither, Left, Right };

template <bool INDIRECT> __device__ void disguise(void* registers, int count, unsigned zero) {
    for (int index = 0; INDIRECT && index < count; index++) static_cast<unsigned*>(registers)[index] ^= zero;
}

template <Carry CARRY, int N, typename T, typename Step> __device__ void accumulate(T* sums, int rounds, Step step) {
#pragma unroll 1
    for (int round = 0; round < rounds + (CARRY == WarpsInStep ? 0 : threadIdx.x / 32); round++) {
#pragma unroll 1
        for (int inner = 0; inner < (CARRY == LoopOfLoops ? rounds : 1); inner++) step(round + inner);
        T first = sums[0];
        if (CARRY == ClearedInSomeLanes && threadIdx.x % 5 == round)
            for (int index = 0; index < N; index++) asm volatile("mov.b32 %0, 0;" : "=r"((unsigned&)sums[index]));
        for (int index = 0; CARRY == Rotated && index < N; index++) sums[index] = index + 1 < N ? sums[index + 1] : first;
    }
}

#define LOAD_TILES(form, tiles, address)                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])      \
                 : "r"(address)                                                        \
                 : "memory")

// The registers are named out of order on purpose.
#define MMA(name, shape_and_types, a_list, b_list, form_of_a, form_of_b, carry, disguised)                         \
    template <bool INDIRECT> __global__ void name(Buffers* buffers, int rounds, unsigned zero) {                   \
        __shared__ __align__(16) unsigned tile[WORDS];                                                             \
        for (int index = threadIdx.x; index < WORDS; index += THREADS) tile[index] = buffers->factors[index];      \
        __syncthreads();                                                                                           \
        unsigned sums[4] = {}, start = __cvta_generic_to_shared(tile);                                             \
        accumulate<carry, 4>(sums, rounds, [&](int round) {                                                        \
            unsigned a[4], b[4];                                                                                   \
            LOAD_TILES(form_of_a, a, start + (threadIdx.x * 7 + round) % 256 * 16);                                \
            LOAD_TILES(form_of_b, b, start + (threadIdx.x * 11 + 3 * round) % 256 * 16);                           \
            disguise<INDIRECT || disguised == Left>(a, 4, zero);                                                   \
            disguise<INDIRECT || disguised == Right>(b, 4, zero);                                                  \
            asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, " a_list ", " b_list ", {%0, %1, %2, %3};" \
                : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                                       \
                : "r"(a[0]), "r"(a[2]), "r"(a[1]), "r"(a[3]), "r"(b[3]), "r"(b[0]));                               \
        });                                                                                                        \
        memcpy(&buffers->results[threadIdx.x * 8], sums, sizeof sums);                                             \
    }

#define F16 "m16n8k16.row.col.f32.f16.f16.f32", "{%4, %5, %6, %7}", "{%8, %9}"
#define EXPAND(macro, ...) macro(__VA_ARGS__)
EXPAND(MMA, mma_f16, F16, "", "", Plain, Neither)
EXPAND(MMA, mma_in_step, F16, "", "", WarpsInStep, Neither)
EXPAND(MMA, mma_transposed, F16, ".trans", ".trans", LoopOfLoops, Neither)
EXPAND(MMA, mma_cleared, F16, "", "", ClearedInSomeLanes, Left)
EXPAND(MMA, mma_rotated, F16, "", "", Rotated, Right)
MMA(mma_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32", "{%4, %5, %6, %7}", "{%8, %9}", "", ".trans", Plain, Neither)
MMA(mma_deep_bytes, "m16n8k32.row.col.s32.s8.u8.s32", "{%4, %5, %6, %7}", "{%8, %9}", "", "", Plain, Right)
MMA(mma_bytes, "m16n8k16.row.col.s32.u8.s8.s32", "{%5, %6}", "{%8}", "", ".trans", Plain, Left)
MMA(mma_signed, "m16n8k32.row.col.satfinite.s32.s8.s8.s32", "{%4, %5, %6, %7}", "{%8, %9}", "", "", Plain, Neither)
MMA(mma_shallow, "m16n8k8.row.col.f32.f16.f16.f32", "{%5, %6}", "{%8}", "", "", Plain, Neither)
MMA(mma_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32", "{%4, %5, %6, %7}", "{%8, %9}", "", "", Plain, Neither)

template <typename T, typename Sum, typename A, typename B, Carry CARRY, Disguised DISGUISED, bool INDIRECT>
__device__ void fragments(Buffers* buffers, int rounds, unsigned zero) {
    const T* factors = reinterpret_cast<T*>(buffers->factors);
    wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sums;
    for (int index = 0; index < 8; index++) sums.x[index] = threadIdx.x * 8 + index;
    accumulate<CARRY, 8>(sums.x, rounds, [&](int round) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, T, A> a;
        wmma::fragment<wmma::matrix_b, 16, 16, 16, T, B> b;
        wmma::load_matrix_sync(a, factors + 32 * round, 48);
        wmma::load_matrix_sync(b, factors + 64 * (threadIdx.x / 32 + round), 32);
        disguise<INDIRECT>(&a, 1, zero);
        disguise<INDIRECT || DISGUISED == Right>(&b, 1, zero);
        wmma::mma_sync(sums, a, b, sums);
    });
    memcpy(&buffers->results[threadIdx.x * 8], sums.x, sizeof sums.x);
}

#define WMMA(name, T, Sum, a, b, carry, disguised)                                               \
    template <bool INDIRECT> __global__ void name(Buffers* buffers, int rounds, unsigned zero) { \
        fragments<T, Sum, wmma::a, wmma::b, carry, disguised, INDIRECT>(buffers, rounds, zero);  \
    }

WMMA(wmma_f16, __half, float, row_major, col_major, LoopOfLoops, Right)
WMMA(wmma_bf16, __nv_bfloat16, float, col_major, row_major, Plain, Neither)
WMMA(wmma_bytes, signed char, int, row_major, row_major, ClearedInSomeLanes, Neither)

// The second warp has another job, and its registers must survive the first one's product.
extern "C" __global__ void two_jobs(float* products, int* others, const int* seeds) {
    int seed = seeds[threadIdx.x];
    if (threadIdx.x >= 32) {
        others[threadIdx.x] = seed * 3 + 1;
        return;
    }
    float sums[4] = {};
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4}, {%4}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(seed));
    products[threadIdx.x] = sums[0] + sums[1] + sums[2] + sums[3];
}

int jobs_collide() {
    constexpr int TWO_ONES = 0x3c003c00;
    float* products = nullptr;
    int* words = nullptr;
    cudaMallocManaged(&products, THREADS * sizeof(float));
    cudaMallocManaged(&words, 2 * THREADS * sizeof(int));
    for (int index = 0; index < THREADS; index++) words[THREADS + index] = index < 32 ? TWO_ONES : index;
    two_jobs<<<1, THREADS>>>(products, words, words + THREADS);
    int wrong = cudaDeviceSynchronize() != cudaSuccess;
    for (int index = 0; index < 32; index++) wrong += products[index] != 32 || words[32 + index] != 97 + 3 * index;
    return wrong;
}

using Kernel = void (*)(Buffers*, int, unsigned);

template <typename T> int differs(const char* name, Kernel direct, Kernel indirect) {
    static Buffers host[2];
    static unsigned state = 1;
    for (size_t index = 0; index < sizeof host->factors / sizeof(T); index++) {
        int number = (state = state * 1664525 + 1013904223) >> 24;
        reinterpret_cast<T*>(host[0].factors)[index] = T(sizeof(T) == 1 ? number : number % 19 - 9);
    }
    Buffers* device = nullptr;
    cudaMalloc(&device, sizeof(Buffers));
    cudaMemcpy(device, host, sizeof(Buffers), cudaMemcpyHostToDevice);
    for (int way = 0; way < 2; way++) {
        cudaMemset(device->results, 0, sizeof device->results);
        (way ? indirect : direct)<<<1, THREADS>>>(device, ROUNDS, 0);
        cudaMemcpy(&host[way], device, sizeof(Buffers), cudaMemcpyDeviceToHost);
    }
    bool wrong = cudaGetLastError() != cudaSuccess || std::memcmp(&host[0], &host[1], sizeof(Buffers)) != 0;
    std::printf("%s %s\n", name, wrong ? "differs" : "agrees");
    return wrong;
}

int main() {
#define DIFFERS(T, kernel) differs<T>(#kernel, kernel<false>, kernel<true>)
    return DIFFERS(__half, mma_f16) + DIFFERS(__half, mma_transposed) + DIFFERS(__half, mma_cleared) +
           DIFFERS(__half, mma_rotated) + DIFFERS(__nv_bfloat16, mma_bf16) + DIFFERS(char, mma_deep_bytes) +
           DIFFERS(char, mma_bytes) + DIFFERS(__half, wmma_f16) + DIFFERS(__nv_bfloat16, wmma_bf16) +
           DIFFERS(char, wmma_bytes) + DIFFERS(__half, mma_in_step) + DIFFERS(char, mma_signed) +
           DIFFERS(__half, mma_shallow) + DIFFERS(float, mma_tf32) + jobs_collide();
}
