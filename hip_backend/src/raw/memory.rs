//! Memory: allocation, copies, pools and virtual memory.

use std::ffi::{c_char, c_ulonglong, c_void};

use super::hipStream_t;

hip_api! {
    handles {
        hipArray_t;
        hipMemPool_t;
        hipMemGenericAllocationHandle_t;
    }
    constants {
        hipHostMallocPortable: u32 = 1;
        hipHostMallocMapped: u32 = 2;
        hipHostMallocCoherent: u32 = 0x4000_0000;
        hipHostRegisterPortable: u32 = 1;
        hipHostRegisterMapped: u32 = 2;
        hipHostRegisterIoMemory: u32 = 4;
        hipHostRegisterReadOnly: u32 = 8;
        hipMemAttachGlobal: u32 = 1;
        hipIpcMemLazyEnablePeerAccess: u32 = 1;
        hipCpuDeviceId: i32 = -1;
    }
    enums {
        hipMemcpyKind {
            hipMemcpyDefault = 4,
        }
        hipMemoryType {
            hipMemoryTypeUnified = 11,
        }
        hipMemoryAdvise {
            hipMemAdviseSetReadMostly = 1,
            hipMemAdviseUnsetReadMostly = 2,
            hipMemAdviseSetPreferredLocation = 3,
            hipMemAdviseUnsetPreferredLocation = 4,
            hipMemAdviseSetAccessedBy = 5,
            hipMemAdviseUnsetAccessedBy = 6,
            hipMemAdviseSetCoarseGrain = 100,
        }
        hipMemLocationType {
            hipMemLocationTypeDevice = 1,
        }
        hipMemAllocationType {
            hipMemAllocationTypePinned = 1,
        }
        hipMemAllocationHandleType {
            hipMemHandleTypeNone = 0,
            hipMemHandleTypePosixFileDescriptor = 1,
        }
        hipMemAccessFlags {
            hipMemAccessFlagsProtNone = 0,
            hipMemAccessFlagsProtRead = 1,
            hipMemAccessFlagsProtReadWrite = 3,
        }
        hipMemPoolAttr {
            hipMemPoolReuseFollowEventDependencies = 1,
            hipMemPoolReuseAllowOpportunistic = 2,
            hipMemPoolReuseAllowInternalDependencies = 3,
            hipMemPoolAttrReleaseThreshold = 4,
            hipMemPoolAttrReservedMemCurrent = 5,
            hipMemPoolAttrReservedMemHigh = 6,
        }
    }
    records {
        HIP_MEMCPY3D {
            srcXInBytes: usize,
            srcY: usize,
            srcZ: usize,
            srcLOD: usize,
            srcMemoryType: hipMemoryType,
            srcHost: *const c_void,
            srcDevice: *mut c_void,
            srcArray: hipArray_t,
            srcPitch: usize,
            srcHeight: usize,
            dstXInBytes: usize,
            dstY: usize,
            dstZ: usize,
            dstLOD: usize,
            dstMemoryType: hipMemoryType,
            dstHost: *mut c_void,
            dstDevice: *mut c_void,
            dstArray: hipArray_t,
            dstPitch: usize,
            dstHeight: usize,
            WidthInBytes: usize,
            Height: usize,
            Depth: usize,
        }
        hipIpcMemHandle_t {
            reserved: [c_char; 64],
        }
        hipMemLocation {
            r#type: hipMemLocationType,
            id: i32,
        }
        hipMemAccessDesc {
            location: hipMemLocation,
            flags: hipMemAccessFlags,
        }
        hipMemAllocationProp {
            r#type: hipMemAllocationType,
            requestedHandleType: hipMemAllocationHandleType,
            location: hipMemLocation,
            win32HandleMetaData: *mut c_void,
            _allocFlags: [u8; 4],
        }
        hipMemPoolProps {
            allocType: hipMemAllocationType,
            handleTypes: hipMemAllocationHandleType,
            location: hipMemLocation,
            win32SecurityAttributes: *mut c_void,
            maxSize: usize,
            reserved: [u8; 56],
        }
    }
    functions {
        fn hipMemGetInfo(free: *mut usize, total: *mut usize);
        fn hipMemGetAddressRange(start: *mut *mut c_void, size: *mut usize, pointer: *mut c_void);
        fn hipMalloc(pointer: *mut *mut c_void, size: usize);
        fn hipMallocManaged(pointer: *mut *mut c_void, size: usize, flags: u32);
        fn hipFree(pointer: *mut c_void);
        fn hipHostMalloc(pointer: *mut *mut c_void, size: usize, flags: u32);
        fn hipHostFree(pointer: *mut c_void);
        fn hipHostRegister(pointer: *mut c_void, size: usize, flags: u32);
        fn hipHostUnregister(pointer: *mut c_void);
        fn hipHostGetDevicePointer(device: *mut *mut c_void, host: *mut c_void, flags: u32);
        fn hipIpcGetMemHandle(handle: *mut hipIpcMemHandle_t, pointer: *mut c_void);
        fn hipIpcOpenMemHandle(pointer: *mut *mut c_void, handle: hipIpcMemHandle_t, flags: u32);
        fn hipIpcCloseMemHandle(pointer: *mut c_void);
        fn hipMemAdvise(pointer: *const c_void, size: usize, advice: hipMemoryAdvise, device: i32);
        fn hipMemPrefetchAsync(pointer: *const c_void, size: usize, device: i32, stream: hipStream_t);

        fn hipMemcpyAsync(to: *mut c_void, from: *const c_void, size: usize, kind: hipMemcpyKind, stream: hipStream_t);
        fn hipMemcpyWithStream(
            to: *mut c_void, from: *const c_void, size: usize, kind: hipMemcpyKind, stream: hipStream_t,
        );
        fn hipMemcpy2DAsync(
            to: *mut c_void,
            to_pitch: usize,
            from: *const c_void,
            from_pitch: usize,
            width: usize,
            height: usize,
            kind: hipMemcpyKind,
            stream: hipStream_t,
        );
        fn hipDrvMemcpy3DAsync(copy: *const HIP_MEMCPY3D, stream: hipStream_t);
        fn hipMemsetD8Async(to: *mut c_void, value: u8, count: usize, stream: hipStream_t);
        fn hipMemsetD16Async(to: *mut c_void, value: u16, count: usize, stream: hipStream_t);
        fn hipMemsetD32Async(to: *mut c_void, value: i32, count: usize, stream: hipStream_t);
        fn hipMemset2DAsync(
            to: *mut c_void,
            pitch: usize,
            value: i32,
            width: usize,
            height: usize,
            stream: hipStream_t,
        );

        fn hipMemPoolCreate(pool: *mut hipMemPool_t, properties: *const hipMemPoolProps);
        fn hipMemPoolDestroy(pool: hipMemPool_t);
        fn hipMemPoolTrimTo(pool: hipMemPool_t, keep: usize);
        fn hipMemPoolGetAttribute(pool: hipMemPool_t, attribute: hipMemPoolAttr, value: *mut c_void);
        fn hipMemPoolSetAttribute(pool: hipMemPool_t, attribute: hipMemPoolAttr, value: *mut c_void);
        fn hipMemPoolSetAccess(pool: hipMemPool_t, access: *const hipMemAccessDesc, count: usize);
        fn hipMallocFromPoolAsync(pointer: *mut *mut c_void, size: usize, pool: hipMemPool_t, stream: hipStream_t);
        fn hipMallocAsync(pointer: *mut *mut c_void, size: usize, stream: hipStream_t);
        fn hipFreeAsync(pointer: *mut c_void, stream: hipStream_t);

        fn hipMemAddressReserve(
            pointer: *mut *mut c_void,
            size: usize,
            alignment: usize,
            hint: *mut c_void,
            flags: c_ulonglong,
        );
        fn hipMemAddressFree(pointer: *mut c_void, size: usize);
        fn hipMemCreate(
            handle: *mut hipMemGenericAllocationHandle_t,
            size: usize,
            properties: *const hipMemAllocationProp,
            flags: c_ulonglong,
        );
        fn hipMemRelease(handle: hipMemGenericAllocationHandle_t);
        fn hipMemMap(
            pointer: *mut c_void,
            size: usize,
            offset: usize,
            handle: hipMemGenericAllocationHandle_t,
            flags: c_ulonglong,
        );
        fn hipMemUnmap(pointer: *mut c_void, size: usize);
        fn hipMemSetAccess(pointer: *mut c_void, size: usize, access: *const hipMemAccessDesc, count: usize);
        fn hipMemExportToShareableHandle(
            shared: *mut c_void,
            handle: hipMemGenericAllocationHandle_t,
            kind: hipMemAllocationHandleType,
            flags: c_ulonglong,
        );
        fn hipMemImportFromShareableHandle(
            handle: *mut hipMemGenericAllocationHandle_t,
            shared: *mut c_void,
            kind: hipMemAllocationHandleType,
        );
    }
}
