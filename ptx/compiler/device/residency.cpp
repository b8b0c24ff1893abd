// What a block claims as it starts and gives back as it ends: the device's half of ptx/abi/src/residency.rs.
//
// The blocks of a kernel that may wait are admitted in the order of the grid, so that one which waits for an earlier
// block never holds what that one needs. A dispatch has its slots to itself, so as many blocks as those may claim at
// once. Places and warps are shared with other launches, so they are claimed by one block at a time. Where the GPU
// starts blocks in another order, tickets make that the order of the grid.

using u32 = unsigned;
using u64 = unsigned long;
using Word = __attribute__((address_space(1))) u64;
using Count = __attribute__((address_space(1))) u32;

namespace {

struct Layout {
    Word *slot_table;
    u64 memory;
    Word *place_table;
    u32 slots, places, grid[3];
};
using Residency = const __attribute__((address_space(4))) Layout;

// The slot of a block that stopped waiting because some kernel has faulted, and may never give its claims back.
constexpr u32 None = ~0u;

struct Claims {
    u32 slot, place;
    u64 warps;
};

struct SlotTable {
    // `passed` counts the blocks that have let another be admitted.
    Word *started, *passed, *taken;
    Count *threads_left;

    SlotTable(Residency *residency)
        : started(residency->slot_table), passed(started + 1), taken(passed + 1),
          threads_left(reinterpret_cast<Count *>(taken + (residency->slots + 63) / 64)) {}
};

u64 block_count(Residency *residency) { return u64(residency->grid[0]) * residency->grid[1] * residency->grid[2]; }

u64 read(Word *word) { return __scoped_atomic_load_n(word, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); }

bool replace(Word *word, u64 seen, u64 value) {
    return __scoped_atomic_compare_exchange_n(word, &seen, value, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED,
                                              __MEMORY_SCOPE_DEVICE);
}

// A subtraction, as that is one instruction on every GPU.
void clear(Word *word, u64 bits) { __scoped_atomic_fetch_sub(word, bits, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE); }

// Returns whether there is a point in trying again.
bool pause(Count *fault) {
    __builtin_amdgcn_s_sleep(8);
    return !__scoped_atomic_load_n(fault, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
}

// Sets one of the first `count` bits, the block's own if it can. So a grid that fits is spread evenly.
u32 claim_bit(Word *bitmap, u32 count, u64 block, Count *fault) {
    const u32 own = block % count, words = (count + 63) / 64;
    for (u32 index = own / 64;;) {
        const u64 seen = read(&bitmap[index]);
        const u64 free = ~seen & (index == count / 64 ? ~(~0ul << count % 64) : ~0ul);
        if (free) {
            const u32 bit = free >> own % 64 & 1 ? own % 64 : __builtin_ctzl(free);
            if (replace(&bitmap[index], seen, seen | 1ul << bit))
                return index * 64 + bit;
            continue;
        }
        index = index + 1 == words ? 0 : index + 1;
        if (index == own / 64 && !pause(fault))
            return None;
    }
}

// Sets the lowest `count` free bits, all at once so that two blocks never hold half of what each needs.
u64 claim_warps(Word *word, u32 count, Count *fault) {
    while (true) {
        const u64 seen = read(word);
        if (u32(__builtin_popcountl(~seen)) >= count) {
            u64 taken = seen;
            for (u32 warp = 0; warp < count; warp++)
                taken |= taken + 1;
            if (replace(word, seen, taken))
                return taken ^ seen;
        } else if (!pause(fault)) {
            return 0;
        }
    }
}

// Counts a block, and returns how many came before it. The last leaves a zero for the next dispatch.
u64 count_block(Word *count, Residency *residency) {
    const u64 before = __scoped_atomic_fetch_add(count, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    if (before + 1 == block_count(residency))
        __scoped_atomic_store_n(count, 0, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    return before;
}

} // namespace

// Run by one thread of each block. All the blocks before the one that it becomes have started.
extern "C" [[gnu::flatten]] void carmine_draw_ticket(Residency *residency,
                                                     __attribute__((address_space(3))) u32 *block) {
    const u64 ticket = count_block(SlotTable(residency).started, residency);
    const u32 width = residency->grid[0], height = residency->grid[1];
    // Most grids are one row, and need no division.
    if (ticket < width) {
        block[0] = ticket, block[1] = 0, block[2] = 0;
        return;
    }
    const u32 row = ticket / width;
    block[0] = u32(ticket) - row * width, block[1] = row % height, block[2] = row / height;
}

// Run by one thread of each block. Without `multiprocessors` it claims no place, and without `warps` no warps.
extern "C" [[gnu::flatten]] void carmine_block_start(Residency *residency, u32 multiprocessors, Word *warps,
                                                     Count *fault, u32 threads, u32 x, u32 y, u32 z, u32 in_order,
                                                     __attribute__((address_space(3))) Claims *claims) {
    const SlotTable table(residency);
    const u64 block = (u64(z) * residency->grid[1] + y) * residency->grid[0] + x;
    claims->slot = None;
    while (in_order && block >= read(table.passed) + (multiprocessors ? 1 : residency->slots))
        if (!pause(fault))
            return;
    const u32 slot = claim_bit(table.taken, residency->slots, block, fault);
    const u32 place = multiprocessors ? claim_bit(residency->place_table, residency->places, block, fault) : 0;
    if (slot == None || place == None)
        return;
    const u64 own_warps = warps ? claim_warps(&warps[place % multiprocessors], (threads + 31) / 32, fault) : ~0ul;
    if (!own_warps)
        return;
    if (in_order && multiprocessors)
        count_block(table.passed, residency);
    __scoped_atomic_store_n(&table.threads_left[slot], threads, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    claims->slot = slot, claims->place = place, claims->warps = own_warps;
}

// The number on its multiprocessor of one of a block's warps.
extern "C" u32 carmine_warp_slot(u64 own_warps, u32 warp) {
    while (warp--)
        own_warps &= own_warps - 1;
    return __builtin_ctzl(own_warps);
}

extern "C" u64 carmine_slot_memory(Residency *residency, u32 slot, u64 slot_bytes) {
    return residency->memory + slot * slot_bytes;
}

// Run by every thread, after a release fence.
extern "C" [[gnu::flatten]] void carmine_thread_end(Residency *residency, u32 multiprocessors, Word *warps, u32 slot,
                                                    u32 place, u64 own_warps, u32 in_order) {
    const SlotTable table(residency);
    if (__scoped_atomic_fetch_sub(&table.threads_left[slot], 1, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_DEVICE) != 1)
        return;
    if (warps)
        clear(&warps[place % multiprocessors], own_warps);
    if (multiprocessors)
        clear(&residency->place_table[place / 64], 1ul << place % 64);
    clear(&table.taken[slot / 64], 1ul << slot % 64);
    if (in_order && !multiprocessors)
        count_block(table.passed, residency);
}
