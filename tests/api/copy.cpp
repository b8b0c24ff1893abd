// Copies and fills of every shape, against the same done on the host.

#include <atomic>

#include "memory.h"

// A box of bytes within a buffer.
struct Place {
    size_t x, y, z, pitch, height;

    size_t offset(size_t row, size_t slice) const { return ((z + slice) * height + y + row) * pitch + x; }
};

static Bytes copied(Bytes to, Place destination, const Bytes& from, Place source, CUextent3D extent) {
    for (size_t z = 0; z < extent.depth; z++)
        for (size_t y = 0; y < extent.height; y++)
            memcpy(&to[destination.offset(y, z)], &from[source.offset(y, z)], extent.width);
    return to;
}

template <class Copy> static Copy describe(CUdeviceptr to, Place d, CUdeviceptr from, Place s, CUextent3D extent) {
    Copy copy = {};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.srcDevice = from, copy.srcXInBytes = s.x, copy.srcY = s.y, copy.srcPitch = s.pitch;
    copy.dstDevice = to, copy.dstXInBytes = d.x, copy.dstY = d.y, copy.dstPitch = d.pitch;
    copy.WidthInBytes = extent.width, copy.Height = extent.height;
    if constexpr (!std::is_same_v<Copy, CUDA_MEMCPY2D>)
        copy.srcZ = s.z, copy.srcHeight = s.height, copy.dstZ = d.z, copy.dstHeight = d.height,
        copy.Depth = extent.depth;
    return copy;
}

TEST(linear_copies_go_in_every_direction) {
    Context context;
    Bytes data = pattern(1000), zeros(1000), middle(1000), result(1000);
    CUdeviceptr a = to_device(zeros), b = to_device(zeros), c = to_device(zeros);
    OK(cuMemcpy(a, address(data.data()), 1000));
    OK(cuMemcpyDtoD(b, a, 1000));
    OK(cuMemcpyPeer(c, context.handle, b, context.handle, 1000));
    OK(cuMemcpy(address(middle.data()), c, 1000));
    OK(cuMemcpy(address(result.data()), address(middle.data()), 1000));
    CHECK(result == data);
}

TEST(asynchronous_copies_keep_stream_order) {
    Context context;
    Bytes data = pattern(1000), zeros(1000);
    CUdeviceptr a = to_device(zeros), b = to_device(zeros), c = to_device(zeros), d = to_device(zeros);
    CUstream stream = new_stream();
    unsigned char* pinned;
    OK(cuMemAllocHost((void**)&pinned, 1000));
    OK(cuCtxSynchronize());
    OK(cuMemcpyHtoDAsync(a, data.data(), 1000, stream));
    // Pageable memory has been read by the time that the call returns.
    std::fill(data.begin(), data.end(), 0);
    OK(cuMemcpyDtoDAsync(b, a, 1000, stream));
    OK(cuMemcpyAsync(c, b, 1000, stream));
    OK(cuMemcpyPeerAsync(d, context.handle, c, context.handle, 1000, stream));
    OK(cuMemcpyDtoHAsync(pinned, d, 1000, stream));
    // And it has been written.
    OK(cuMemcpyDtoHAsync(data.data(), d, 1000, stream));
    CHECK(data == pattern(1000));
    OK(cuStreamSynchronize(stream));
    CHECK(Bytes(pinned, pinned + 1000) == pattern(1000));
}

TEST(small_uploads_do_not_wait_for_a_busy_stream) {
    Context context;
    static std::atomic<bool> released, was_released;
    auto hold = [](void*) {
        for (int waited = 0; waited < 5000 && !released; waited++) usleep(1000);
        was_released = released.load();
    };
    Bytes data = pattern(800);
    CUdeviceptr device = to_device(Bytes(800));
    CUstream stream = new_stream();
    OK(cuLaunchHostFunc(stream, hold, nullptr));
    for (size_t offset = 0; offset < 800; offset += 100) {
        Bytes piece(&data[offset], &data[offset] + 100);
        OK(cuMemcpyHtoDAsync(device + offset, piece.data(), 100, stream));
    }
    released = true;
    OK(cuStreamSynchronize(stream));
    CHECK(was_released);
    CHECK(download(device, 800) == data);
}

TEST(linear_copies_stay_inside_allocations) {
    Context context;
    Bytes host(4096);
    CUdeviceptr device = to_device(pattern(16));
    void* pinned;
    OK(cuMemAllocHost(&pinned, 8));
    OK(cuMemcpyHtoD(0, nullptr, 0));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD(device + 1, host.data(), 16));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD(device, nullptr, 4));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD(address(host.data()), host.data(), 4));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH(host.data(), 0, 4));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH(pinned, device, 16));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoD(device, device + 8, ~size_t(0)));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpy(address(host.data()), device, 17));
    OK(cuMemcpyPeer(device, nullptr, device + 8, context.handle, 4));
}

TEST(rectangles_are_copied) {
    Context context;
    const Place source = {3, 2, 0, 50, 0}, destination = {5, 1, 0, 64, 0};
    const CUextent3D extent = {37, 6, 1};
    Bytes from = pattern(500), before = pattern(500, 100), expected = copied(before, destination, from, source, extent);
    CUstream stream = new_stream();

    CUdeviceptr device = to_device(before);
    auto copy = describe<CUDA_MEMCPY2D>(device, destination, 0, source, extent);
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = from.data(), copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    OK(cuMemcpy2D(&copy));
    CHECK(download(device, 500) == expected);

    copy = describe<CUDA_MEMCPY2D>(device = to_device(before), destination, to_device(from), source, extent);
    OK(cuMemcpy2DUnaligned(&copy));
    CHECK(download(device, 500) == expected);

    Bytes host = before;
    copy.dstDevice = address(host.data());
    OK(cuMemcpy2DAsync(&copy, stream));
    OK(cuStreamSynchronize(stream));
    CHECK(host == expected);

    host = before;
    copy.srcDevice = address(from.data());
    OK(cuMemcpy2D(&copy));
    CHECK(host == expected);
}

TEST(rectangles_pass_through_every_kind_of_memory) {
    Context context;
    const Place place = {4, 1, 0, 48, 0};
    const CUextent3D extent = {40, 5, 1};
    Bytes data = pattern(512), registered(512), result(512);
    OK(cuMemHostRegister(registered.data(), 512, 0));
    const CUdeviceptr stops[] = {address(data.data()),
                                 address(GET(void*, cuMemAllocHost, 512)),
                                 GET(CUdeviceptr, cuMemAllocManaged, 512, CU_MEM_ATTACH_GLOBAL),
                                 GET(CUdeviceptr, cuMemAllocAsync, 512, nullptr),
                                 address(registered.data()),
                                 GET(CUdeviceptr, cuMemAlloc, 512),
                                 GET(CUdeviceptr, cuMemAllocManaged, 512, CU_MEM_ATTACH_GLOBAL),
                                 address(result.data())};
    for (size_t i = 1; i < std::size(stops); i++) {
        auto copy = describe<CUDA_MEMCPY2D>(stops[i], place, stops[i - 1], place, extent);
        OK(cuMemcpy2DAsync(&copy, nullptr));
    }
    OK(cuCtxSynchronize());
    CHECK(result == copied(Bytes(512), place, data, place, extent));
    OK(cuMemHostUnregister(registered.data()));
}

TEST(boxes_are_copied) {
    Context context;
    const Place source = {3, 2, 1, 40, 8}, destination = {5, 1, 2, 32, 6};
    const CUextent3D extent = {21, 4, 3};
    Bytes from = pattern(1280), before = pattern(960, 9), expected = copied(before, destination, from, source, extent);
    CUstream stream = new_stream();
    CUdeviceptr device = to_device(before), on_device = to_device(from);

    auto copy = describe<CUDA_MEMCPY3D>(device, destination, address(from.data()), source, extent);
    OK(cuMemcpy3D(&copy));
    CHECK(download(device, 960) == expected);

    Bytes host = before;
    copy = describe<CUDA_MEMCPY3D>(address(host.data()), destination, on_device, source, extent);
    OK(cuMemcpy3DAsync(&copy, stream));
    OK(cuStreamSynchronize(stream));
    CHECK(host == expected);

    unsigned char* pinned;
    OK(cuMemAllocHost((void**)&pinned, 1280));
    std::copy(before.begin(), before.end(), pinned);
    copy = describe<CUDA_MEMCPY3D>(address(pinned), destination, on_device, source, extent);
    OK(cuMemcpy3D(&copy));
    CHECK(Bytes(pinned, pinned + 960) == expected);

    std::copy(from.begin(), from.end(), pinned);
    copy = describe<CUDA_MEMCPY3D>(device = to_device(before), destination, address(pinned), source, extent);
    OK(cuMemcpy3D(&copy));
    CHECK(download(device, 960) == expected);

    auto peer = describe<CUDA_MEMCPY3D_PEER>(device = to_device(before), destination, on_device, source, extent);
    peer.srcMemoryType = peer.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    peer.srcContext = peer.dstContext = context.handle;
    OK(cuMemcpy3DPeer(&peer));
    CHECK(download(device, 960) == expected);

    peer.dstDevice = device = to_device(before);
    OK(cuCtxSynchronize());
    OK(cuMemcpy3DPeerAsync(&peer, stream));
    OK(cuStreamSynchronize(stream));
    CHECK(download(device, 960) == expected);
}

TEST(shaped_copies_check_their_geometry) {
    Context context;
    CUdeviceptr a = to_device(pattern(1000)), b = to_device(pattern(1000));
    auto flat = [&](Place place, CUextent3D extent) {
        auto copy = describe<CUDA_MEMCPY2D>(a, place, b, {0, 0, 0, 100, 0}, extent);
        return cuMemcpy2D(&copy);
    };
    auto deep = [&](Place place, CUextent3D extent) {
        auto copy = describe<CUDA_MEMCPY3D>(a, place, b, {0, 0, 0, 20, 10}, extent);
        return cuMemcpy3D(&copy);
    };
    OK(flat({0, 0, 0, 0, 0}, {0, 5, 1}));
    OK(flat({0, 0, 0, 110, 0}, {10, 10, 1}));
    FAILS(CUDA_ERROR_INVALID_VALUE, flat({0, 0, 0, 110, 0}, {11, 10, 1}));
    FAILS(CUDA_ERROR_INVALID_VALUE, flat({0, 0, 0, 9, 0}, {10, 2, 1}));
    FAILS(CUDA_ERROR_INVALID_VALUE, flat({15, 0, 0, 20, 0}, {10, 2, 1}));
    OK(flat({0, 0, 0, 0, 0}, {10, 2, 1}));
    OK(flat({0, 0, 0, 0, 0}, {10, 1, 1}));
    FAILS(CUDA_ERROR_INVALID_VALUE, flat({0, 0, 0, 5, 0}, {10, 1, 1}));
    FAILS(CUDA_ERROR_INVALID_VALUE, flat({15, 0, 0, 20, 0}, {10, 1, 1}));
    FAILS(CUDA_ERROR_INVALID_VALUE, flat({0, 0, 0, size_t(1) << 40, 0}, {10, 2, 1}));
    OK(deep({0, 0, 0, 20, 0}, {10, 2, 0}));
    OK(deep({0, 0, 0, 20, 0}, {10, 2, 1}));
    FAILS(CUDA_ERROR_INVALID_VALUE, deep({0, 0, 0, 20, 1}, {10, 2, 2}));
    FAILS(CUDA_ERROR_INVALID_VALUE, deep({0, 2, 0, 20, 3}, {10, 2, 2}));
    FAILS(CUDA_ERROR_INVALID_VALUE, deep({0, 0, 4, 20, 10}, {10, 2, 2}));
    auto copy = describe<CUDA_MEMCPY3D>(a, {0, 0, 0, 20, 10}, b, {0, 0, 0, 20, 10}, {4, 4, 4});
    copy.srcMemoryType = CUmemorytype(0);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpy3D(&copy));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpy3D(nullptr));
}

TEST(a_batch_does_every_copy) {
    Context context;
    Bytes data = pattern(300);
    CUdeviceptr device = to_device(Bytes(300)), source = to_device(data);
    CUdeviceptr to[] = {device, device + 100}, from[] = {address(data.data()), source + 100};
    size_t sizes[] = {100, 200}, starts[] = {0, 1};
    CUmemcpyAttributes attributes[2] = {};
    attributes[0].srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    attributes[1].srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    CUstream stream = new_stream();
    OK(cuCtxSynchronize());
    OK(cuMemcpyBatchAsync(to, from, sizes, 2, attributes, starts, 2, stream));
    OK(cuStreamSynchronize(stream));
    CHECK(download(device, 300) == data);

    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyBatchAsync(to, from, sizes, 2, attributes, starts, 2, CU_STREAM_LEGACY));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyBatchAsync(to, from, sizes, 0, attributes, starts, 2, stream));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyBatchAsync(to, from, sizes, 2, attributes, starts + 1, 1, stream));
    attributes[1].srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_INVALID;
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpyBatchAsync(to, from, sizes, 2, attributes, starts, 2, stream));

    // The form of CUDA 12.8 says which copy was wrong.
    attributes[1].srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_ANY;
    sizes[1] = 201;
    size_t failed = 9;
    auto batch = EXPORT(cuMemcpyBatchAsync, CUdeviceptr*, CUdeviceptr*, size_t*, size_t, CUmemcpyAttributes*,
                        size_t*, size_t, size_t*, CUstream);
    FAILS(CUDA_ERROR_INVALID_VALUE, batch(to, from, sizes, 2, attributes, starts, 2, &failed, stream));
    EQUAL(failed, 1);
}

TEST(a_batch_of_boxes_is_copied) {
    Context context;
    Bytes from = pattern(120), before(400);
    CUDA_MEMCPY3D_BATCH_OP copy = {};
    copy.src.type = copy.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    copy.src.op.ptr.ptr = to_device(from);
    copy.dst.op.ptr.rowLength = 16, copy.dst.op.ptr.layerHeight = 6;
    copy.extent = {10, 4, 3};
    copy.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    CUstream stream = new_stream();
    size_t failed;
    auto older = EXPORT(cuMemcpy3DBatchAsync, size_t, CUDA_MEMCPY3D_BATCH_OP*, size_t*, uint64_t, CUstream);
    for (bool old : {false, true}) {
        copy.dst.op.ptr.ptr = to_device(before);
        OK(cuCtxSynchronize());
        OK(old ? older(1, &copy, &failed, 0, stream) : cuMemcpy3DBatchAsync(1, &copy, 0, stream));
        OK(cuStreamSynchronize(stream));
        Bytes expected = copied(before, {0, 0, 0, 16, 6}, from, {0, 0, 0, 10, 4}, copy.extent);
        CHECK(download(copy.dst.op.ptr.ptr, 400) == expected);
    }
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpy3DBatchAsync(1, &copy, 1, stream));
    copy.extent.depth = 0;
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemcpy3DBatchAsync(1, &copy, 0, stream));
}

TEST(single_copies_take_attributes) {
    Context context;
    // They came with CUDA 13.2.
    if (GET(int, cuDriverGetVersion) < 13020) return;
    auto line = EXPORT(cuMemcpyWithAttributesAsync, CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes*, CUstream);
    auto box = EXPORT(cuMemcpy3DWithAttributesAsync, CUDA_MEMCPY3D_BATCH_OP*, uint64_t, CUstream);
    Bytes data = pattern(60);
    CUstream stream = new_stream();
    CUmemcpyAttributes attributes = {CU_MEMCPY_SRC_ACCESS_ORDER_ANY};
    CUDA_MEMCPY3D_BATCH_OP copy = {};
    copy.src.type = copy.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    copy.src.op.ptr.ptr = to_device(Bytes(60)), copy.dst.op.ptr.ptr = to_device(Bytes(60));
    copy.extent = {5, 4, 3};
    copy.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    OK(line(copy.src.op.ptr.ptr, address(data.data()), 60, &attributes, stream));
    OK(box(&copy, 0, stream));
    OK(cuStreamSynchronize(stream));
    CHECK(download(copy.dst.op.ptr.ptr, 60) == data);
}

// Runs a fill of `width` elements in each of `height` rows, which starts 4 bytes into a buffer.
template <class T, class Fill> static void check_fill(T value, size_t pitch, size_t width, size_t height, Fill fill) {
    Bytes expected = pattern(600);
    CUdeviceptr device = to_device(expected);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++) memcpy(&expected[4 + y * pitch + x * sizeof value], &value, sizeof value);
    OK(fill(device + 4));
    CHECK(download(device, 600) == expected);
    OK(cuMemFree(device));
}

#define CHECK_FILLS(bits, value) \
    check_fill(value, 0, 33, 1, [](auto at) { return cuMemsetD##bits(at, value, 33); }); \
    check_fill(value, 0, 33, 1, [](auto at) { return cuMemsetD##bits##Async(at, value, 33, nullptr); }); \
    check_fill(value, 52, 9, 11, [](auto at) { return cuMemsetD2D##bits(at, 52, value, 9, 11); }); \
    check_fill(value, 36, 9, 3, [](auto at) { return cuMemsetD2D##bits##Async(at, 36, value, 9, 3, nullptr); })

TEST(fills_write_their_elements_and_nothing_else) {
    Context context;
    CHECK_FILLS(8, uint8_t(0xab));
    CHECK_FILLS(16, uint16_t(0x1234));
    CHECK_FILLS(32, uint32_t(0x89abcdef));
    CHECK_FILLS(32, uint32_t(0));
}

TEST(fills_check_their_arguments) {
    Context context;
    CUdeviceptr device = to_device(pattern(64));
    unsigned plain;
    OK(cuMemsetD8(0, 0, 0));
    OK(cuMemsetD2D8(device, 0, 0, 8, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(device, 0, 65));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD16(device + 1, 0, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD32(device + 2, 0, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD32(address(&plain), 0, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD2D32(device, 10, 0, 2, 2));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD2D32(device, 4, 0, 2, 2));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuMemsetD2D8(device, 32, 0, 1, 3));
}

TEST(a_fill_of_pinned_memory_has_finished_on_return) {
    Context context;
    unsigned* host;
    OK(cuMemAllocHost((void**)&host, MiB));
    OK(cuMemsetD32(address(host), 77, MiB / 4));
    EQUAL(host[MiB / 4 - 1], 77);
    OK(cuMemFreeHost(host));
}
