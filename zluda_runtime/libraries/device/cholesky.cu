// Cholesky's factorisation of a diagonal block, in the registers of one group of threads.
//
// The group is a square. Its threads deal out the rows and the columns in turn, so all stay busy as the trailing matrix
// shrinks. In each step the owners of the pivot's column publish it, and everyone updates their own elements.

#include "device.h"

template <class R, bool IS_COMPLEX>
struct Element {
    R parts[1 + IS_COMPLEX];

    DEVICE Element operator*(R factor) const {
        Element product = *this;
        for (R& part : product.parts) part *= factor;
        return product;
    }

    // Subtracts `a` times the conjugate of `b`.
    DEVICE void subtract(Element a, Element b) {
        parts[0] -= a.parts[0] * b.parts[0];
        if constexpr (IS_COMPLEX) {
            parts[0] -= a.parts[1] * b.parts[1];
            parts[1] += a.parts[0] * b.parts[1] - a.parts[1] * b.parts[0];
        }
    }
};

// A block of each member of a batch. `offset` is in bytes, from null or from the member's address in `list`.
struct Members {
    char* const* list;
    u64 offset;

    DEVICE char* address(u64 member) const { return reinterpret_cast<char*>((list ? u64(list[member]) : 0) + offset); }
};

struct Block {
    Members members;
    // An upper triangle is seen as its transpose.
    i64 row_step, column_step;
    i32* info;
    i32 order;
    // The rows of the whole matrix that come before it.
    i32 start;
};

constexpr i32 SIDE = 16;

#define EACH_TILE(index, first) _Pragma("unroll") for (i32 index = first; index < TILES; index++)

template <class R, bool IS_COMPLEX, i32 TILES>
DEVICE void factor(const Block& block) {
    using T = Element<R, IS_COMPLEX>;
    // With two, one barrier in a step is enough.
    SHARED T published[2][TILES * SIDE];

    const i32 member = __nvvm_read_ptx_sreg_ctaid_x(), x = thread_in_block() % SIDE, y = thread_in_block() / SIDE;
    if (block.start > 0 && block.info[member]) return;
    T* const first = reinterpret_cast<T*>(block.members.address(member)) + x * block.row_step + y * block.column_step;
    const auto place = [&](i32 p, i32 q) -> T& { return first[(p * block.row_step + q * block.column_step) * SIDE]; };
    const auto exists = [&](i32 p, i32 q) { return p * SIDE + x < block.order && (p > q || x >= y); };

    T own[TILES][TILES];
    EACH_TILE(q, 0) EACH_TILE(p, q) own[p][q] = exists(p, q) ? place(p, q) : T{};

    i32 failure = 0;
    EACH_TILE(tile, 0) {
#pragma nounroll
        for (i32 k = 0; k < SIDE && tile * SIDE + k < block.order && !failure; k++) {
            T* const column = published[k % 2];
            if (y == k) EACH_TILE(p, tile) column[p * SIDE + x] = own[p][tile];
            __syncthreads();
            const R pivot = column[tile * SIDE + k].parts[0];
            if (!(pivot > 0)) {
                failure = block.start + tile * SIDE + k + 1;
                break;
            }
            const R root = __builtin_elementwise_sqrt(pivot), scale = 1 / root;
            T rows[TILES];
            EACH_TILE(p, tile) rows[p] = column[p * SIDE + x] * scale;
            EACH_TILE(q, tile) {
                const T across = column[q * SIDE + y] * scale;
                if (q > tile || y > k) EACH_TILE(p, q) own[p][q].subtract(rows[p], across);
            }
            if (y == k) EACH_TILE(p, tile) own[p][tile] = p == tile && x == k ? T{{root}} : rows[p];
        }
    }

    EACH_TILE(q, 0) EACH_TILE(p, q) if (exists(p, q)) place(p, q) = own[p][q];
    if (thread_in_block() == 0) block.info[member] = failure;
}

#define FACTOR(name, ...)                                                                     \
    KERNEL __attribute__((launch_bounds(SIDE * SIDE))) carmine_cholesky_##name(Block block) { \
        factor<__VA_ARGS__>(block);                                                           \
    }

FACTOR(s, f32, false, 8)
FACTOR(d, f64, false, 8)
FACTOR(c, f32, true, 8)
FACTOR(z, f64, true, 4)

struct List {
    Members members;
    char** addresses;
    u64 count;
};

// rocBLAS takes no offset with a list.
KERNEL carmine_cholesky_list(List list) {
    for_each(list.count, [&](u64 member) { list.addresses[member] = list.members.address(member); });
}
