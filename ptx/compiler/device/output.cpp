// printf and assert: the device's half of the ring that ptx/abi/src/services/output.rs describes.
//
// No thread ever waits for another here, so lanes that run in lockstep cannot block each other.

using u32 = unsigned;
using u64 = unsigned long;
using Word = __attribute__((address_space(1))) u64;

namespace {

enum Kind : u64 { Print = 1, Assertion = 2 };

// Where a record's fields go. Without a ring it only counts them, which is how a record is measured.
struct Writer {
    Word *records = nullptr;
    u32 mask = 0;
    u32 position = 0;
    u32 end = 0;
    // Unless it is 0, shared memory goes on from this offset at `overflow`, as in `Emitter::reach`.
    u32 lds_bytes = 0;
    const char *overflow = nullptr;

    [[gnu::always_inline]] char letter(const char *place) {
        const u32 offset = reinterpret_cast<u64>(place);
        const auto *generic = (const __attribute__((address_space(0))) void *)place;
        const bool is_beyond = lds_bytes && __builtin_amdgcn_is_shared(generic) && offset >= lds_bytes;
        return *(is_beyond ? overflow + (offset - lds_bytes) : place);
    }

    [[gnu::always_inline]] void word(u64 value) {
        // A string may have grown since it was measured.
        if (records && int(end - position) > 0)
            __scoped_atomic_store_n(&records[position & mask], value, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
        position++;
    }

    // With a precision, C lets a string lack its terminator.
    [[gnu::always_inline]] void string(const char *text, u32 limit = ~0u) {
        if (!text)
            return word(~0ul);
        u32 length = 0;
        while (length < limit && letter(text + length))
            length++;
        word(length);
        u64 packed = 0;
        for (u32 index = 0; index < length; index++) {
            packed |= u64(static_cast<unsigned char>(letter(text + index))) << index % 8 * 8;
            if (index % 8 == 7 || index + 1 == length) {
                word(packed);
                packed = 0;
            }
        }
    }
};

// Writes one record, whose fields come from `fill`, or reports that the ring is full.
[[gnu::always_inline]] inline void record(Word *ring, u64 ring_bytes, Word *cursor, Kind kind, auto fill) {
    Word *consumed = ring, *overflow = ring + 1, *records = ring + 2;
    const u32 capacity = ring_bytes / 8 - 2;
    Writer writer;
    // One loop for both passes keeps a single copy of `fill` in every kernel that prints.
#pragma nounroll
    while (true) {
        const u32 first = writer.position++;
        fill(writer);
        if (writer.records) {
            const u64 header = kind << 32 | (writer.end - first);
            __scoped_atomic_store_n(&records[first & writer.mask], header, __ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
            return;
        }
        const u32 length = writer.position;
        const u64 limit = __scoped_atomic_load_n(consumed, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM) + capacity;
        u64 start = __scoped_atomic_load_n(cursor, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
        do {
            if (start + length > limit)
                return __scoped_atomic_store_n(overflow, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
        } while (!__scoped_atomic_compare_exchange_n(cursor, &start, start + length, false, __ATOMIC_RELAXED,
                                                     __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE));
        writer = {records, capacity - 1, u32(start), u32(start + length)};
    }
}

// The arguments of vprintf, each aligned to its size.
struct Arguments {
    const char *start;
    u32 offset = 0;
    int count = 0;

    [[gnu::always_inline]] u64 next(bool wide) {
        count++;
        offset = wide ? (offset + 7 & ~7u) + 8 : offset + 4;
        if (!start)
            return 0;
        return wide ? *reinterpret_cast<const u64 *>(start + offset - 8)
                    : *reinterpret_cast<const u32 *>(start + offset - 4);
    }
};

// Whether `letter` is in `set`, all of whose letters are within 64 places of `base`.
template <char base, char... set> bool among(char letter) {
    const u32 place = letter - base;
    return place < 64 && ((1ul << (set - base)) | ...) >> place & 1;
}

// Copies the arguments of the conversion that `format` is inside of, and moves past it.
[[gnu::always_inline]] inline void conversion(const char *&format, Arguments &arguments, Writer &writer) {
    bool wide = false;
    u32 precision = ~0u;
    for (;; format++) {
        const char option = *format;
        if (option == '*') {
            const u32 number = arguments.next(false);
            writer.word(number);
            precision = format[-1] == '.' ? number : precision;
        } else if (option == '.') {
            precision = 0;
        } else if (option >= '0' && option <= '9') {
            precision = precision == ~0u ? precision : precision * 10 + (option - '0');
        } else if (among<'A', 'l', 'L', 'j', 'z', 't'>(option)) {
            wide = true;
        } else if (option != 'h' && !among<' ', '#', '-', ' ', '+', '\''>(option)) {
            break;
        }
    }
    const char letter = *format;
    format += letter != 0;
    if (letter == 's')
        writer.string(reinterpret_cast<const char *>(arguments.next(true)), precision);
    else if (among<'A', 'p', 'a', 'A', 'e', 'E', 'f', 'F', 'g', 'G'>(letter))
        writer.word(arguments.next(true));
    else if (among<'A', 'c', 'd', 'i', 'o', 'u', 'x', 'X'>(letter))
        writer.word(arguments.next(wide && letter != 'c'));
}

} // namespace

// Returns the number of arguments, as CUDA's printf does.
extern "C" [[gnu::noinline]] int carmine_printf(Word *ring, u64 ring_bytes, Word *cursor, const char *format,
                                                const char *values, u32 lds_bytes, u64 overflow) {
    if (!format)
        return -1;
    Arguments arguments;
    record(ring, ring_bytes, cursor, Print, [&](Writer &writer) __attribute__((always_inline)) {
        arguments = {values};
        writer.lds_bytes = lds_bytes;
        writer.overflow = reinterpret_cast<const char *>(overflow);
        writer.string(format);
        for (const char *rest = format; *rest;)
            if (*rest++ == '%')
                conversion(rest, arguments, writer);
    });
    return arguments.count;
}

extern "C" [[gnu::noinline, gnu::cold]] void carmine_assert(Word *ring, u64 ring_bytes, Word *cursor,
                                                            const char *condition, const char *file, u32 line,
                                                            const char *function, u32 block_x, u32 block_y, u32 block_z,
                                                            u32 thread_x, u32 thread_y, u32 thread_z) {
    record(ring, ring_bytes, cursor, Assertion, [&](Writer &writer) __attribute__((always_inline)) {
#pragma nounroll
        for (int index = 0; index < 3; index++)
            writer.string(index == 0 ? condition : index == 1 ? file : function);
        const u32 numbers[] = {line, block_x, block_y, block_z, thread_x, thread_y, thread_z};
#pragma unroll
        for (u32 number : numbers)
            writer.word(number);
    });
}
