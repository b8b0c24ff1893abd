// The driver's API, which HIP has beside the runtime's, and the calls that the two vendors spell differently.
#pragma once

#include "rows.h"

#ifdef __HIP__
#define DRIVER(name, ...) require(hip##name(__VA_ARGS__))

using Address = char*;
using Module = hipModule_t;
using Function = hipFunction_t;
using Physical = hipMemGenericAllocationHandle_t;
using PointerAttributes = hipPointerAttribute_t;

inline void allocate_pinned(void** memory, size_t size) { CALL(HostMalloc, memory, size, 0); }

inline Address reserve(size_t size) {
    void* start;
    DRIVER(MemAddressReserve, &start, size, 0, nullptr, 0);
    return Address(start);
}

inline Physical physical_memory(size_t size) {
    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned, properties.location.type = hipMemLocationTypeDevice;
    Physical handle;
    DRIVER(MemCreate, &handle, size, &properties, 0);
    return handle;
}

const hipMemAccessDesc READ_WRITE = {{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};

inline void launch(Function function, Stream stream, void** arguments) {
    DRIVER(ModuleLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

inline size_t dependents(hipGraphNode_t node) {
    size_t count;
    CALL(GraphNodeGetDependentNodes, node, nullptr, &count);
    return count;
}

inline void prefetch(void* memory, size_t size, Stream stream) { CALL(MemPrefetchAsync, memory, size, 0, stream); }
#else
#include <cuda.h>

#define DRIVER(name, ...) require(cudaError_t(cu##name(__VA_ARGS__)))

using Address = CUdeviceptr;
using Module = CUmodule;
using Function = CUfunction;
using Physical = CUmemGenericAllocationHandle;
using PointerAttributes = cudaPointerAttributes;

inline void allocate_pinned(void** memory, size_t size) { CALL(HostAlloc, memory, size, 0); }

inline Address reserve(size_t size) {
    Address start;
    DRIVER(MemAddressReserve, &start, size, 0, 0, 0);
    return start;
}

inline Physical physical_memory(size_t size) {
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED, properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    Physical handle;
    DRIVER(MemCreate, &handle, size, &properties, 0);
    return handle;
}

const CUmemAccessDesc READ_WRITE = {{CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

inline void launch(Function function, Stream stream, void** arguments) {
    DRIVER(LaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

inline size_t dependents(cudaGraphNode_t node) {
    size_t count;
    CALL(GraphNodeGetDependentNodes, node, nullptr, nullptr, &count);
    return count;
}

inline void prefetch(void* memory, size_t size, Stream stream) {
    CALL(MemPrefetchAsync, memory, size, cudaMemLocation{cudaMemLocationTypeDevice}, 0, stream);
}
#endif
