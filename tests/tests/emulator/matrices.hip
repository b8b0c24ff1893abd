// Matrix instructions, and the loads that feed them. The host lays matrices out in registers as AMD's manuals and its
// matrix instruction calculator say, and multiplies them itself. GFX is the target's number, such as 0x942.

#include "cases.h"

#include <bit>
#include <cmath>

constexpr bool CDNA = GFX < 0x1000;
constexpr int LANES = CDNA || WAVE64 ? 64 : 32;

enum Type { F16, BF16, F32, F64, FP8, BF8, I4, U4, I8, U8, I32 };
constexpr int BITS[] = {16, 16, 32, 64, 8, 8, 4, 4, 8, 8, 32};

// Floats are small whole numbers, so that every type holds them and their sums exactly.
static double random_value(Type type, uint64_t seed) {
    uint64_t bits = scramble(seed);
    if (type == U4 || type == U8) return bits % (1 << BITS[type]);
    if (type == I4 || type == I8) return int64_t(bits) >> (64 - BITS[type]);
    return int(bits % 7) - 3;
}

static uint64_t encode(Type type, double value) {
    uint32_t single = std::bit_cast<uint32_t>(float(value));
    auto narrow = [&](int exponent_bits, int mantissa_bits, int bias) -> uint64_t {
        if (value == 0) return 0;
        uint32_t exponent = std::isinf(value) ? (1 << exponent_bits) - 1 : (single >> 23 & 255) - 127 + bias;
        uint32_t mantissa = (single & 0x7fffff) >> (23 - mantissa_bits);
        return (single >> 31 << exponent_bits | exponent) << mantissa_bits | mantissa;
    };
    switch (type) {
    case F16: return narrow(5, 10, 15);
    case BF16: return single >> 16;
    case F32: return single;
    case F64: return std::bit_cast<uint64_t>(value);
    case FP8: return narrow(4, 3, GFX == 0x942 ? 8 : 7);
    case BF8: return narrow(5, 2, GFX == 0x942 ? 16 : 15);
    default: return uint64_t(int64_t(value)) & ((1ull << BITS[type]) - 1);
    }
}

// One lane's registers of an operand. They convert to whatever a builtin takes.
struct Registers {
    uint32_t words[32];

    template <class T>
    __device__ operator T() const {
        T value;
        __builtin_memcpy(&value, words, sizeof value);
        return value;
    }

    void set(int item, int bits, uint64_t value) {
        for (int bit = 0; bit < bits; bit++) {
            int at = item * bits + bit;
            words[at / 32] = words[at / 32] & ~(1u << at % 32) | uint32_t(value >> bit & 1) << at % 32;
        }
    }
};

struct Operands {
    Registers a, b, c, index, d;
};

struct Form {
    int size, depth, blocks;
    Type a, b, result;
    // For a sparse form, which set of indices it uses.
    int set = -1;
};

struct Slot {
    int lane, item;
};

// Of row `i` of A or column `i` of B. A sparse A has half the depth.
static Slot factor_slot(const Form& form, int depth, int block, int i, int k) {
    int bits = BITS[form.a];
    if (GFX >> 8 == 0x11) return {i, k};
    if (GFX >> 8 == 0x12 && bits == 16) return {k / 4 % 2 * 16 + i, k / 8 * 4 + k % 4};
    int per_lane = depth * form.size * form.blocks / LANES;
    if (per_lane * bits > 128) {
        Slot within = factor_slot(form, depth / 2, block, i, k % (depth / 2));
        return {within.lane, within.item + k / (depth / 2) * per_lane / 2};
    }
    return {(k / per_lane * form.blocks + block) * form.size + i, k % per_lane};
}

static Slot result_slot(const Form& form, int block, int i, int j) {
    if (GFX >> 8 == 0x11) return {16 * i % LANES + j, i / (LANES / 16) * (32 / BITS[form.result])};
    if (GFX >> 8 == 0x12) return {i / 8 * 16 + j, i % 8};
    if (form.result == F64) return form.size == 4 ? Slot{16 * i + 4 * block + j, 0} : Slot{i % 4 * 16 + j, i / 4};
    if (form.size == 4) return {4 * block + j, i};
    if (form.size == 16) return {i / 4 * 16 + j, 4 * block + i % 4};
    return {i / 4 % 2 * 32 + j, 16 * block + i / 8 * 4 + i % 4};
}

// With `unselected`, no index picks the last of each four rows of B, and those rows hold this value.
static void check(const char* name, const Form& form, void (*kernel)(Operands*), double unselected = 0) {
    std::vector<Operands> lanes(LANES);
    uint64_t seed = 0;
    for (Operands& lane : lanes) lane.index.words[0] = scramble(seed++);
    auto put = [&](Registers Operands::*operand, Type type, Slot slot, double value) {
        bool repeated = GFX >> 8 == 0x11 && operand != &Operands::c;
        for (int lane = slot.lane; lane < LANES; lane += repeated ? 16 : LANES) {
            (lanes[lane].*operand).set(slot.item, BITS[type], encode(type, value));
        }
    };
    std::vector<std::pair<Slot, double>> expected;
    for (int block = 0; block < form.blocks; block++) {
        double a[32][128] = {}, b[32][128];
        for (int i = 0; i < form.size; i++) {
            for (int k = 0; k < form.depth; k++) {
                b[i][k] = unselected != 0 && k % 4 == 3 ? unselected : random_value(form.b, seed++);
                put(&Operands::b, form.b, factor_slot(form, form.depth, block, i, k), b[i][k]);
                if (form.set >= 0) continue;
                a[i][k] = random_value(form.a, seed++);
                put(&Operands::a, form.a, factor_slot(form, form.depth, block, i, k), a[i][k]);
            }
            for (int stored = 0; form.set >= 0 && stored < form.depth / 2; stored++) {
                constexpr int PAIRS[6][2] = {{0, 1}, {0, 2}, {1, 2}, {0, 3}, {1, 3}, {2, 3}};
                int position = PAIRS[scramble(64 * i + stored / 2) % (unselected != 0 ? 3 : 6)][stored % 2];
                Slot slot = factor_slot(form, form.depth / 2, block, i, stored);
                put(&Operands::a, form.a, slot, a[i][stored / 2 * 4 + position] = random_value(form.a, seed++));
                lanes[slot.lane].index.set(form.set * form.size * form.depth / 128 + slot.item, 2, position);
            }
        }
        for (int i = 0; i < form.size; i++) {
            for (int j = 0; j < form.size; j++) {
                double sum = random_value(form.result, seed++);
                put(&Operands::c, form.result, result_slot(form, block, i, j), sum);
                for (int k = 0; k < form.depth; k++) sum += a[i][k] == 0 ? 0 : a[i][k] * b[j][k];
                expected.push_back({result_slot(form, block, i, j), sum});
            }
        }
    }
    Device<Operands> operands(lanes);
    kernel<<<1, LANES>>>(operands.data);
    lanes = operands.read();
    for (auto [slot, sum] : expected) {
        Registers wanted = lanes[slot.lane].d;
        wanted.set(slot.item, BITS[form.result], encode(form.result, sum));
        bool same = memcmp(&wanted, &lanes[slot.lane].d, sizeof wanted) == 0;
        EXPECT(same, "%s: lane %d, item %d", name, slot.lane, slot.item);
    }
}

#ifdef __HIP_DEVICE_COMPILE__
#define ON_DEVICE(...) __VA_ARGS__
#else
#define ON_DEVICE(...)
#endif

#define KERNEL(name, call)                                           \
    __global__ void __launch_bounds__(64) name(Operands* operands) { \
        auto& [a, b, c, index, d] = operands[threadIdx.x];           \
        ON_DEVICE(auto result = __builtin_amdgcn_##call; __builtin_memcpy(&d, &result, sizeof result);) \
    }
#define PRODUCT(name, call, ...) \
    KERNEL(name##_kernel, call)  \
    CASE(name) { check(#name, {__VA_ARGS__}, name##_kernel); }
#define MFMA(name, ...) PRODUCT(name, mfma_##name(a, b, c, 0, 0, 0), __VA_ARGS__)
#define SPARSE(name, cbsz, abid, set, size, depth, ...)                                                 \
    PRODUCT(sparse_##name##_##cbsz##_##abid, smfmac_##name(a, b, c, index, cbsz, abid), size, depth, 1, \
            __VA_ARGS__, set)

#if GFX >= 0x908 && GFX < 0x1000
MFMA(f32_4x4x1f32, 4, 1, 16, F32, F32, F32)
MFMA(f32_16x16x1f32, 16, 1, 4, F32, F32, F32)
MFMA(f32_16x16x4f32, 16, 4, 1, F32, F32, F32)
MFMA(f32_32x32x1f32, 32, 1, 2, F32, F32, F32)
MFMA(f32_32x32x2f32, 32, 2, 1, F32, F32, F32)
MFMA(f32_4x4x4f16, 4, 4, 16, F16, F16, F32)
MFMA(f32_16x16x4f16, 16, 4, 4, F16, F16, F32)
MFMA(f32_16x16x16f16, 16, 16, 1, F16, F16, F32)
MFMA(f32_32x32x4f16, 32, 4, 2, F16, F16, F32)
MFMA(f32_32x32x8f16, 32, 8, 1, F16, F16, F32)
MFMA(i32_4x4x4i8, 4, 4, 16, I8, I8, I32)
#endif

#if GFX >= 0x90a && GFX < 0x1000
MFMA(f32_16x16x16bf16_1k, 16, 16, 1, BF16, BF16, F32)
MFMA(f32_32x32x8bf16_1k, 32, 8, 1, BF16, BF16, F32)
MFMA(f64_4x4x4f64, 4, 4, 4, F64, F64, F64)
MFMA(f64_16x16x4f64, 16, 4, 1, F64, F64, F64)
#endif

#if GFX == 0x908 || GFX == 0x90a
MFMA(f32_16x16x8bf16, 16, 8, 1, BF16, BF16, F32)
MFMA(f32_32x32x2bf16, 32, 2, 2, BF16, BF16, F32)
MFMA(i32_16x16x16i8, 16, 16, 1, I8, I8, I32)
MFMA(i32_32x32x8i8, 32, 8, 1, I8, I8, I32)
#endif

#if GFX == 0x942
MFMA(f32_16x16x8_xf32, 16, 8, 1, F32, F32, F32)
MFMA(f32_32x32x4_xf32, 32, 4, 1, F32, F32, F32)
#endif

#if GFX == 0x942 || GFX == 0x950
MFMA(i32_16x16x32_i8, 16, 32, 1, I8, I8, I32)
MFMA(i32_32x32x16_i8, 32, 16, 1, I8, I8, I32)
MFMA(f32_16x16x32_fp8_bf8, 16, 32, 1, FP8, BF8, F32)
SPARSE(f32_16x16x32_f16, 0, 0, 0, 16, 32, F16, F16, F32)
SPARSE(f32_16x16x32_f16, 0, 3, 3, 16, 32, F16, F16, F32)
SPARSE(f32_16x16x32_f16, 1, 2, 0, 16, 32, F16, F16, F32)
SPARSE(f32_16x16x32_bf16, 0, 1, 1, 16, 32, BF16, BF16, F32)
SPARSE(f32_32x32x16_f16, 0, 2, 2, 32, 16, F16, F16, F32)
SPARSE(f32_32x32x16_bf16, 0, 0, 0, 32, 16, BF16, BF16, F32)
SPARSE(i32_16x16x64_i8, 0, 0, 0, 16, 64, I8, I8, I32)
SPARSE(i32_16x16x64_i8, 0, 3, 1, 16, 64, I8, I8, I32)
SPARSE(i32_32x32x32_i8, 0, 1, 1, 32, 32, I8, I8, I32)
SPARSE(f32_16x16x64_bf8_fp8, 0, 0, 0, 16, 64, BF8, FP8, F32)

CASE(what_the_index_does_not_select_leaves_the_result_alone) {
    check("infinities", {16, 32, 1, F16, F16, F32, 0}, sparse_f32_16x16x32_f16_0_0_kernel, INFINITY);
}
#endif

#if GFX == 0x950
MFMA(f32_16x16x32_f16, 16, 32, 1, F16, F16, F32)
MFMA(i32_32x32x32_i8, 32, 32, 1, I8, I8, I32)
SPARSE(f32_16x16x64_f16, 0, 1, 1, 16, 64, F16, F16, F32)
SPARSE(f32_32x32x32_bf16, 0, 0, 0, 32, 32, BF16, BF16, F32)
SPARSE(i32_16x16x128_i8, 0, 1, 0, 16, 128, I8, I8, I32)
#endif

#if WAVE64
#define WMMA(name, arguments, ...) PRODUCT(name, wmma_##name##_w64 arguments, __VA_ARGS__)
#elif GFX >> 8 == 0x11
#define WMMA(name, arguments, ...) PRODUCT(name, wmma_##name##_w32 arguments, __VA_ARGS__)
#else
#define WMMA(name, arguments, ...) PRODUCT(name, wmma_##name##_w32_gfx12 arguments, __VA_ARGS__)
#endif

#if GFX >= 0x1100
WMMA(f32_16x16x16_f16, (a, b, c), 16, 16, 1, F16, F16, F32)
WMMA(f32_16x16x16_bf16, (a, b, c), 16, 16, 1, BF16, BF16, F32)
WMMA(i32_16x16x16_iu8, (true, a, false, b, c, false), 16, 16, 1, I8, U8, I32)
WMMA(i32_16x16x16_iu4, (false, a, true, b, c, false), 16, 16, 1, U4, I4, I32)
#endif

#if GFX >> 8 == 0x11
WMMA(f16_16x16x16_f16, (a, b, c, false), 16, 16, 1, F16, F16, F16)
WMMA(bf16_16x16x16_bf16, (a, b, c, false), 16, 16, 1, BF16, BF16, BF16)
#endif

#if GFX >> 8 == 0x12
WMMA(f16_16x16x16_f16, (a, b, c), 16, 16, 1, F16, F16, F16)
WMMA(bf16_16x16x16_bf16, (a, b, c), 16, 16, 1, BF16, BF16, BF16)
WMMA(i32_16x16x32_iu4, (true, a, true, b, c, false), 16, 32, 1, I4, I4, I32)
WMMA(f32_16x16x16_fp8_bf8, (a, b, c), 16, 16, 1, FP8, BF8, F32)
#endif

// The last word of a descriptor whose range counts bytes.
constexpr int RAW_BUFFER = CDNA ? 0x27000 : 0x31027000;

#define GLOBAL __attribute__((address_space(1)))
#define LOCAL __attribute__((address_space(3)))

static std::vector<uint8_t> random_bytes(size_t count) {
    std::vector<uint8_t> bytes(count);
    for (size_t i = 0; i < count; i++) bytes[i] = scramble(i);
    return bytes;
}

#if GFX >> 8 == 0x12 || GFX == 0x950
// Each lane names a piece of a row of a matrix with 16 columns, and must receive consecutive rows of column
// `lane % 16`.
template <class T>
void check_transposition(void (*kernel)(const T*, T*), int rows) {
    std::vector<T> matrix(LANES * rows);
    for (size_t i = 0; i < matrix.size(); i++) matrix[i] = scramble(i);
    Device<T> in(matrix), out(matrix.size());
    kernel<<<1, LANES>>>(in.data, out.data);
    expect_each("columns", out.read(), [&](size_t i) {
        size_t lane = i / rows;
        return matrix[(lane / 16 * rows + i % rows) * 16 + lane % 16];
    });
}

using Shorts4 = short __attribute__((vector_size(8)));
using Shorts8 = short __attribute__((vector_size(16)));
using Ints2 = int __attribute__((vector_size(8)));

__global__ void transpose_halves(const uint16_t* in, uint16_t* out) {
    unsigned lane = threadIdx.x;
#ifdef __gfx950__
    __shared__ Shorts4 shared[64];
    shared[lane] = ((const Shorts4*)in)[lane];
    __syncthreads();
    ((Shorts4*)out)[lane] = __builtin_amdgcn_ds_read_tr16_b64_v4i16((LOCAL Shorts4*)(shared + lane));
#elif defined(__HIP_DEVICE_COMPILE__)
    const uint16_t* piece = in + (lane / 16 * 8 + lane % 8) * 16 + lane / 8 % 2 * 8;
    ((Shorts8*)out)[lane] = __builtin_amdgcn_global_load_tr_b128_v8i16((GLOBAL Shorts8*)piece);
#endif
}

__global__ void transpose_bytes(const uint8_t* in, uint8_t* out) {
    unsigned lane = threadIdx.x;
#ifdef __gfx950__
    __shared__ Ints2 shared[64];
    shared[lane] = ((const Ints2*)in)[lane];
    __syncthreads();
    ((Ints2*)out)[lane] = __builtin_amdgcn_ds_read_tr8_b64_v2i32((LOCAL Ints2*)(shared + lane));
#elif defined(__HIP_DEVICE_COMPILE__)
    const uint8_t* piece = in + (lane / 8 * 4 + lane % 4) * 16 + lane / 4 % 2 * 8;
    ((Ints2*)out)[lane] = __builtin_amdgcn_global_load_tr_b64_v2i32((GLOBAL Ints2*)piece);
#endif
}

CASE(transposing_loads_deliver_columns) {
    check_transposition(transpose_halves, GFX == 0x950 ? 4 : 8);
    check_transposition(transpose_bytes, 8);
}
#endif

#if GFX < 0x1100
// Two waves gather pieces in reverse, and then read each other's. The buffer ends before the first five lanes' pieces.
#define COPY_THROUGH_LDS(BYTES)                                                                                  \
    __global__ void copy_##BYTES(const uint8_t* in, uint8_t* out, bool buffer) {                                 \
        constexpr unsigned STRIDE = BYTES <= 4 ? 4 : 16, ITEMS = 2 * LANES;                                      \
        __shared__ __attribute__((aligned(16))) uint8_t shared[ITEMS * STRIDE + 16];                             \
        unsigned from = (ITEMS - 1 - threadIdx.x) * 16;                                                          \
        ON_DEVICE(auto base = (LOCAL void*)(shared + threadIdx.x / LANES * LANES * STRIDE);                      \
                  auto resource = __builtin_amdgcn_make_buffer_rsrc((void*)in, 0, (ITEMS - 4) * 16, RAW_BUFFER); \
                  if (buffer) __builtin_amdgcn_raw_ptr_buffer_load_lds(resource, base, BYTES, from, 0, 16, 0);   \
                  else __builtin_amdgcn_global_load_lds((GLOBAL void*)(in + from), base, BYTES, 16, 0);          \
                  __builtin_amdgcn_s_waitcnt(0);)                                                                \
        __syncthreads();                                                                                         \
        unsigned other = threadIdx.x ^ LANES;                                                                    \
        __builtin_memcpy(out + other * BYTES, shared + 16 + other * STRIDE, BYTES);                              \
    }                                                                                                            \
    CASE(loads_of_##BYTES##_bytes_go_straight_to_the_lds) { check_copy(copy_##BYTES, BYTES); }

static void check_copy(void (*kernel)(const uint8_t*, uint8_t*, bool), size_t bytes) {
    std::vector<uint8_t> source = random_bytes(16 * (2 * LANES + 1));
    for (bool buffer : {false, true}) {
        Device<uint8_t> in(source), out(2 * LANES * bytes);
        kernel<<<1, 2 * LANES>>>(in.data, out.data, buffer);
        expect_each("copied", out.read(), [&](size_t i) {
            return buffer && i / bytes < 5 ? 0 : source[(2 * LANES - i / bytes) * 16 + i % bytes];
        });
    }
}

COPY_THROUGH_LDS(2)
COPY_THROUGH_LDS(4)
#if GFX == 0x950
COPY_THROUGH_LDS(12)
COPY_THROUGH_LDS(16)
#endif
#endif

// As Triton masks an access: the buffer is all but 2 GiB long, and an unwanted lane's offset is beyond it.
__global__ void copy_masked(const uint8_t* in, uint8_t* out) {
    ON_DEVICE(auto resource = [](const void* base) {
        return __builtin_amdgcn_make_buffer_rsrc((void*)base, 0, 0x7ffffffe, RAW_BUFFER);
    };
    auto offset = [](unsigned every) { return threadIdx.x % every ? 16 * threadIdx.x : 0x80000000; };
    auto piece = __builtin_amdgcn_raw_buffer_load_b128(resource(in), offset(3), 0, 0);
    __builtin_amdgcn_raw_buffer_store_b128(piece, resource(out), offset(5), 0, 0);)
}

CASE(buffers_read_zero_and_drop_stores_out_of_range) {
    std::vector<uint8_t> source = random_bytes(1024);
    Device<uint8_t> in(source), out(std::vector<uint8_t>(1024, 77));
    copy_masked<<<1, 64>>>(in.data, out.data);
    expect_each("copied", out.read(), [&](size_t i) { return i / 16 % 5 == 0 ? 77 : i / 16 % 3 == 0 ? 0 : source[i]; });
}
