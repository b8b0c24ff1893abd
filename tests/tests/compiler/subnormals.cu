// Results at the edge of f32's normal range, as an H200 gives them. It is built both with and without `-ftz=true`.

#include "run_kernel.h"

struct Sum {
    unsigned old, addend, flushed, kept;
};

constexpr Sum sums[] = {
    {5, 0, 0, 5},
    {0, 5, 0, 5},
    {0x80000005, 0x80000000, 0x80000000, 0x80000005},
    {0x00800001, 0x80800000, 0, 1},
    {0x80800001, 0x00800000, 0x80000000, 0x80000001},
    {0x00800000, 5, 0x00800000, 0x00800005},
    {0x007fffff, 0x0c800000, 0x0c800000, 0x0c800000},
    {0x807fffff, 0x0c800000, 0x0c800000, 0x0c7fffff},
    {5, 0x3f800000, 0x3f800000, 0x3f800000},
    {0x7f7fffff, 5, 0x7f7fffff, 0x7f7fffff},
};

__device__ __noinline__ float add_anywhere(float* place, float addend) { return atomicAdd(place, addend); }

// Leaves the sums in global and in shared memory, each by name and by a generic pointer, and then the old values.
__global__ void add(unsigned* out, unsigned old, float addend) {
    __shared__ unsigned shared[2];
    out[0] = out[1] = shared[0] = shared[1] = old;
    __syncthreads();
    out[4] = __float_as_uint(atomicAdd(reinterpret_cast<float*>(out), addend));
    out[5] = __float_as_uint(add_anywhere(reinterpret_cast<float*>(out + 1), addend));
    out[6] = __float_as_uint(atomicAdd(reinterpret_cast<float*>(shared), addend));
    out[7] = __float_as_uint(add_anywhere(reinterpret_cast<float*>(shared + 1), addend));
    __syncthreads();
    out[2] = shared[0], out[3] = shared[1];
    out[8] = __float_as_uint(addend * addend);
}

static void check_sums() {
    for (const Sum& sum : sums) {
        Zeros out(9);
        float addend;
        memcpy(&addend, &sum.addend, 4);
        add<<<1, 1>>>(out, sum.old, addend);
        const auto got = out.read();
        for (int at = 0; at < 8; at++) EQUAL(got[at], at < 2 ? sum.flushed : at < 4 ? sum.kept : sum.old);
    }
}

TEST(atomic_sums_are_flushed_in_global_memory_alone) {
    check_sums();
    // Some GPUs take other code while there is memory that is not their own.
    GET(void*, cudaMallocHost, 4);
    check_sums();
}

__global__ void divide(unsigned* out, unsigned a, unsigned b) {
    asm("div.rn.ftz.f32 %0, %4, %5; div.rz.ftz.f32 %1, %4, %5; div.rm.ftz.f32 %2, %4, %5; div.rp.ftz.f32 %3, %4, %5;"
        : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
        : "r"(a), "r"(b));
}

TEST(a_quotient_just_below_the_normal_range_is_flushed_however_it_rounds) {
    const unsigned rows[][3] = {
        {0x00ffffff, 0x40000000, 0},          {0x80ffffff, 0x40000000, 0x80000000}, {0x00800000, 0x3f800001, 0},
        {0x80c00000, 0x3fc00001, 0x80000000}, {0x80800000, 0x3f800000, 0x80800000},
    };
    for (const auto& row : rows) {
        Zeros out(4);
        divide<<<1, 1>>>(out, row[0], row[1]);
        EQUAL(out.mistakes([&](int) { return row[2]; }), 0u);
    }
}

#define FOLD(name, choices, rest)                                                              \
    __global__ void name(unsigned* out) {                                                      \
        asm("{ .reg .pred p; .reg .f32 x; setp.eq.u32 p, %1, 0; selp.f32 x, " choices ", p;" \
            "fma.rn.ftz.f32 %0, x, " rest "; }"                                               \
            : "=r"(out[threadIdx.x])                                                           \
            : "r"(threadIdx.x));                                                               \
    }
FOLD(fold_to_a_subnormal, "0f00800000, 0f01000000", "0f3f000000, 0f00000000")
FOLD(fold_from_a_subnormal, "0f00400000, 0f00800000", "0f40000000, 0f00000000")

TEST(a_product_of_chosen_constants_is_flushed) {
    Zeros to(2), from(2);
    fold_to_a_subnormal<<<1, 2>>>(to);
    fold_from_a_subnormal<<<1, 2>>>(from);
    CHECK(to.read() == std::vector<unsigned>{0, 0x00800000});
    CHECK(from.read() == std::vector<unsigned>{0, 0x01000000});
}

__global__ void fold_in_registers(unsigned* out) {
    asm("{ .reg .f32 x, zero; .reg .b32 bits; mov.f32 x, 0f1f800000; mov.f32 zero, 0f00000000;"
        "fma.rn.ftz.f32 %0, x, x, zero;"
        "shl.b32 bits, 1, 22; mov.b32 x, bits; fma.rn.ftz.f32 %1, x, 0f44000000, zero; }"
        : "=r"(out[0]), "=r"(out[1]));
}

TEST(a_product_of_constants_in_registers_is_flushed) {
    Zeros out(2);
    fold_in_registers<<<1, 1>>>(out);
    CHECK(out.read() == std::vector<unsigned>{0, 0});
}
