//! The runtime and its devices.

use std::ffi::c_char;

hip_api! {
    constants {
        hipDeviceScheduleAuto: u32 = 0;
        hipDeviceScheduleSpin: u32 = 1;
        hipDeviceScheduleYield: u32 = 2;
        hipDeviceScheduleBlockingSync: u32 = 4;
    }
    enums {
        hipDeviceAttribute_t {
            hipDeviceAttributeEccEnabled = 0,
            hipDeviceAttributeCanUseHostPointerForRegisteredMem = 4,
            hipDeviceAttributeClockRate = 5,
            hipDeviceAttributeConcurrentManagedAccess = 9,
            hipDeviceAttributeCooperativeLaunch = 10,
            hipDeviceAttributeDirectManagedMemAccessFromHost = 13,
            hipDeviceAttributeHostNativeAtomicSupported = 15,
            hipDeviceAttributeIntegrated = 16,
            hipDeviceAttributeL2CacheSize = 19,
            hipDeviceAttributeManagedMemory = 24,
            hipDeviceAttributeMaxThreadsPerMultiProcessor = 57,
            hipDeviceAttributeMemoryBusWidth = 59,
            hipDeviceAttributeMemoryClockRate = 60,
            hipDeviceAttributeMultiprocessorCount = 63,
            hipDeviceAttributePageableMemoryAccess = 65,
            hipDeviceAttributePageableMemoryAccessUsesHostPageTables = 66,
            hipDeviceAttributePciBusId = 67,
            hipDeviceAttributePciDeviceId = 68,
            hipDeviceAttributePciDomainID = 69,
            hipDeviceAttributeMaxSharedMemoryPerBlock = 74,
            hipDeviceAttributeWarpSize = 87,
            hipDeviceAttributeVirtualMemoryManagementSupported = 89,
            hipDeviceAttributeMaxSharedMemoryPerMultiprocessor = 10002,
            hipDeviceAttributeCanUseStreamWaitValue = 10013,
            hipDeviceAttributeWallClockRate = 10017,
        }
        hipDeviceP2PAttr {
            hipDevP2PAttrPerformanceRank = 0,
            hipDevP2PAttrNativeAtomicSupported = 2,
        }
    }
    records {
        hipDeviceProp_tR0600 {
            name: [c_char; 256],
            uuid: [u8; 16],
            _identity: [u8; 16],
            totalGlobalMem: usize,
            _limits: [u8; 864],
            gcnArchName: [c_char; 256],
            _features: [u8; 56],
        }
    }
    functions {
        fn hipInit(flags: u32);
        fn hipRuntimeGetVersion(version: *mut i32);
        fn hipGetDeviceCount(count: *mut i32);
        fn hipGetDevice(device: *mut i32);
        fn hipSetDevice(device: i32);
        fn hipSetDeviceFlags(flags: u32);
        fn hipGetDevicePropertiesR0600(properties: *mut hipDeviceProp_tR0600, device: i32);
        fn hipDeviceGetAttribute(value: *mut i32, attribute: hipDeviceAttribute_t, device: i32);
        fn hipDeviceSynchronize();
        fn hipDeviceGetStreamPriorityRange(least: *mut i32, greatest: *mut i32);
        fn hipDeviceCanAccessPeer(can: *mut i32, device: i32, peer: i32);
        fn hipDeviceEnablePeerAccess(peer: i32, flags: u32);
        fn hipDeviceGetP2PAttribute(value: *mut i32, attribute: hipDeviceP2PAttr, device: i32, peer: i32);
    }
}
