// Allocation, copies, fills and textures.
#pragma once

#include "launches.h"

constexpr size_t SIZES[] = {4 * KIB, 4 * MIB};

inline void allocation_rows(Stream stream) {
    void* memory;
    for (const size_t size : SIZES) {
        const auto name = [&](const char* kind) { return "Allocate and free " + size_name(size) + kind; };
        row(name(""), 4, stream, [&] { CALL(Malloc, &memory, size), CALL(Free, memory); });
        row(name(", pinned"), 2, stream, [&] { allocate_pinned(&memory, size), CALL(FreeHost, memory); });
        row(name(", managed"), 2, stream, [&] { CALL(MallocManaged, &memory, size), CALL(Free, memory); });
        row(name(" in a stream"), 20, stream, [&] {
            CALL(MallocAsync, &memory, size, stream), CALL(FreeAsync, memory, stream);
        });
    }
    CALL(Malloc, &memory, MIB);
    PointerAttributes attributes;
    row("Get a pointer's attributes", 200, stream, [&] { CALL(PointerGetAttributes, &attributes, memory); });
    size_t free, total;
    row("Get the free memory", 20, stream, [&] { CALL(MemGetInfo, &free, &total); });
    CALL(Free, memory);
}

inline void mapping_rows() {
    const size_t piece = 2 * MIB;
    for (const size_t size : {piece, 1024 * MIB}) {
        const Address start = reserve(size);
        row("Map " + size_name(size) + " in pieces of 2 MiB", [&] {
            std::vector<Physical> pieces;
            const double cost = timed([&] {
                for (size_t offset = 0; offset < size; offset += piece) {
                    pieces.push_back(physical_memory(piece));
                    DRIVER(MemMap, start + offset, piece, 0, pieces.back(), 0);
                    DRIVER(MemSetAccess, start + offset, piece, &READ_WRITE, 1);
                }
            });
            for (size_t offset = 0; offset < size; offset += piece) DRIVER(MemUnmap, start + offset, piece);
            for (const Physical each : pieces) DRIVER(MemRelease, each);
            return cost;
        });
        DRIVER(MemAddressFree, start, size);
    }
}

inline void copy_rows(Stream stream) {
    constexpr size_t most = SIZES[1];
    char *first = device_memory(most), *second = device_memory(most), *pinned;
    // HIP's way of copying depends on alignment, which the heap would vary from build to build.
    alignas(4096) static char pageable[most];
    allocate_pinned(reinterpret_cast<void**>(&pinned), most);
    for (const size_t size : SIZES) {
        const int count = size < MIB ? 20 : 4;
        const auto queue = [&](const char* way, void* to, const void* from) {
            const auto call = [&] { CALL(MemcpyAsync, to, from, size, GPU(MemcpyDefault), stream); };
            queueing_row("Queue " + size_name(size) + way, count, stream, call);
        };
        const auto copy = [&](const char* way, void* to, const void* from) {
            const auto call = [&] { CALL(Memcpy, to, from, size, GPU(MemcpyDefault)); };
            row("Copy " + size_name(size) + way, count / 2, nullptr, call);
        };
        queue(", pinned to device", first, pinned);
        queue(", device to pinned", pinned, first);
        queue(", device to device", second, first);
        copy(", pageable to device", first, pageable);
        copy(", device to pageable", pageable, first);
        const auto fill = [&] { CALL(MemsetAsync, first, 1, size, stream); };
        queueing_row("Queue a fill of " + size_name(size), count, stream, fill);
    }
    row("Queue 64 rows, device to device", 10, stream, [&] {
        CALL(Memcpy2DAsync, second, 128, first, 256, 64, 64, GPU(MemcpyDeviceToDevice), stream);
    });
    GPU(Memcpy3DParms) box = {};
    box.dstPtr = {second, 64, 64, 16}, box.srcPtr = {first, 128, 128, 32};
    box.extent = {32, 8, 32}, box.kind = GPU(MemcpyDeviceToDevice);
    row("Queue a box of 32 slices, device to device", 4, stream, [&] { CALL(Memcpy3DAsync, &box, stream); });
    row("Register and unregister 4 MiB", 2, stream, [&] {
        CALL(HostRegister, pageable, most, 0), CALL(HostUnregister, pageable);
    });
    CALL(Free, first), CALL(Free, second), CALL(FreeHost, pinned);
}

inline void managed_rows(Stream stream) {
    int* values;
    CALL(MallocManaged, &values, SIZES[1]);
    row("Launch on managed memory", [&] { return launch_cost(stream, values); });
    row("Prefetch 4 MiB, and wait", 4, stream, [&] {
        prefetch(values, SIZES[1], stream), CALL(StreamSynchronize, stream);
    });
    CALL(Free, values);
}

inline void texture_rows(Stream stream) {
    const auto texel = GPU(CreateChannelDesc)<float>();
    GPU(ResourceDesc) resource = {};
    resource.resType = GPU(ResourceTypeLinear);
    resource.res.linear = {device_memory(MIB), texel, MIB};
    const GPU(TextureDesc) sampler = {};
    row("Create and destroy a texture", 10, stream, [&] {
        GPU(TextureObject_t) texture;
        CALL(CreateTextureObject, &texture, &resource, &sampler, nullptr), CALL(DestroyTextureObject, texture);
    });
    for (const size_t side : {32, 1024}) {
        row("Allocate and free an array of " + size_name(4 * side * side), 4, stream, [&] {
            GPU(Array_t) array;
            CALL(MallocArray, &array, &texel, side, side, 0), CALL(FreeArray, array);
        });
    }
}
