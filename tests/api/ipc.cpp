// Device memory shared with another process.

#include <iterator>
#include <sstream>

#include "memory.h"

constexpr auto DESCRIPTOR = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

// A handle goes to the other process as the numbers of its bytes.
template <class Handle>
static std::string setting(const Handle& handle) {
    std::string bytes;
    for (int byte : handle.reserved) bytes += " " + std::to_string(byte);
    return "HANDLE='" + bytes + "'";
}

template <class Handle>
static Handle received() {
    Handle handle;
    std::istringstream bytes(getenv("HANDLE"));
    for (auto& byte : handle.reserved) byte = *std::istream_iterator<int>(bytes);
    return handle;
}

CHILD(opens_shared_memory) {
    Context context;
    auto handle = received<CUipcMemHandle>();
    CUdeviceptr memory = GET(CUdeviceptr, cuIpcOpenMemHandle, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), again;
    // Before CUDA 11 a handle could be opened only once.
    auto open_once = EXPORT(cuIpcOpenMemHandle, CUdeviceptr*, CUipcMemHandle, unsigned);
    FAILS(CUDA_ERROR_ALREADY_MAPPED, open_once(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuIpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EQUAL(again, memory);
    OK(cuIpcCloseMemHandle(again));
    size_t size = 0;
    OK(cuMemGetAddressRange(nullptr, &size, memory));
    EQUAL(size, 2 * MiB);
    OK(cuMemcpyDtoD(memory + 128, memory, 128));
    OK(cuCtxSynchronize());
    OK(cuIpcCloseMemHandle(memory));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuIpcCloseMemHandle(memory));
}

TEST(another_process_reads_and_writes_shared_memory) {
    Context context;
    CUdeviceptr memory = to_device(pattern(2 * MiB));
    CUipcMemHandle handle = GET(CUipcMemHandle, cuIpcGetMemHandle, memory);
    CHECK(run_child("opens_shared_memory", setting(handle)).passed);
    CHECK(download(memory + 128, 128) == pattern(128));
    OK(cuMemFree(memory));
}

CHILD(opens_a_shared_pool) {
    Context context;
    auto data = received<CUmemPoolPtrExportData>();
    const auto import = [](const char* name) {
        return GET(CUmemoryPool, cuMemPoolImportFromShareableHandle, pointer(atoi(getenv(name))), DESCRIPTOR, 0);
    };
    const CUmemoryPool pool = import("POOL");
    CUdeviceptr memory;
    // Programs try each pool in turn to find the right one.
    CHECK(cuMemPoolImportPointer(&memory, import("OTHER"), &data) != CUDA_SUCCESS);
    OK(cuMemPoolImportPointer(&memory, pool, &data));
    OK(cuMemcpyDtoD(memory + 128, memory, 128));
    OK(cuMemFreeAsync(memory, nullptr));
    OK(cuCtxSynchronize());
    OK(cuMemPoolDestroy(pool));
}

TEST(another_process_reads_and_writes_memory_of_a_shared_pool) {
    Context context;
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, DESCRIPTOR, location(CU_MEM_LOCATION_TYPE_DEVICE)};
    CUmemoryPool pool = GET(CUmemoryPool, cuMemPoolCreate, &properties);
    // A duplicate is inherited.
    const auto descriptor = [](CUmemoryPool of) {
        return std::to_string(dup(GET(int, cuMemPoolExportToShareableHandle, of, DESCRIPTOR, 0)));
    };
    const CUmemoryPool other = GET(CUmemoryPool, cuMemPoolCreate, &properties);
    const std::string pools = " POOL=" + descriptor(pool) + " OTHER=" + descriptor(other);
    CUdeviceptr first = GET(CUdeviceptr, cuMemAllocFromPoolAsync, 256, pool, nullptr);
    CUdeviceptr memory = GET(CUdeviceptr, cuMemAllocFromPoolAsync, 256, pool, nullptr);
    OK(cuMemcpyHtoD(memory, pattern(256).data(), 256));
    OK(cuCtxSynchronize());
    auto data = GET(CUmemPoolPtrExportData, cuMemPoolExportPointer, memory);
    CHECK(run_child("opens_a_shared_pool", setting(data) + pools).passed);
    CHECK(download(memory + 128, 128) == pattern(128));
    OK(cuMemFree(memory));
    OK(cuMemFree(first));
    OK(cuMemPoolDestroy(pool));
}

TEST(new_memory_at_a_used_address_has_a_new_handle) {
    Context context;
    std::string handles[2];
    for (auto& handle : handles) {
        CUdeviceptr memory = GET(CUdeviceptr, cuMemAlloc, 2 * MiB);
        handle = setting(GET(CUipcMemHandle, cuIpcGetMemHandle, memory));
        OK(cuMemFree(memory));
    }
    CHECK(handles[0] != handles[1]);
}

TEST(sharing_checks_its_arguments) {
    Context context;
    CUdeviceptr memory = to_device(pattern(64)), managed, opened;
    CUipcMemHandle handle = {};
    OK(cuMemAllocManaged(&managed, 64, CU_MEM_ATTACH_GLOBAL));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuIpcOpenMemHandle(&opened, handle, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuIpcGetMemHandle(&handle, managed));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuIpcGetMemHandle(&handle, address(&handle)));
    OK(cuIpcGetMemHandle(&handle, memory + 4));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuIpcOpenMemHandle(&opened, handle, 2));
    FAILS(CUDA_ERROR_INVALID_CONTEXT, cuIpcOpenMemHandle(&opened, handle, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuIpcCloseMemHandle(memory));
}
