//! The little that we call of ROCr, the runtime below HIP. HIP's library leads to it, and its status is 0 for success.

use std::ffi::c_void;

hip_api! {
    handles {
        hsa_agent_t;
        hsa_amd_memory_pool_t;
        hsa_amd_vmem_alloc_handle_t;
    }
    constants {
        HSA_STATUS_ERROR_OUT_OF_RESOURCES: u32 = 0x1008;
        HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: u32 = 1;
        HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED: u32 = 4;
        HSA_AMD_AGENT_INFO_DRIVER_UID: u32 = 0xa112;
        MEMORY_TYPE_PINNED: u32 = 1;
    }
    enums {
        hsa_access_permission_t {
            HSA_ACCESS_PERMISSION_NONE = 0,
            HSA_ACCESS_PERMISSION_RO = 1,
            HSA_ACCESS_PERMISSION_RW = 3,
        }
    }
    records {
        hsa_amd_pointer_info_t {
            size: u32,
            _place: [u8; 36],
            agentOwner: hsa_agent_t,
            global_flags: u32,
        }
        hsa_amd_memory_access_desc_t {
            permissions: hsa_access_permission_t,
            agent_handle: hsa_agent_t,
        }
    }
    functions {
        fn hsa_agent_get_info(agent: hsa_agent_t, attribute: u32, value: *mut c_void);
        fn hsa_amd_pointer_info(
            pointer: *const c_void, info: *mut hsa_amd_pointer_info_t,
            allocate: Option<unsafe extern "C" fn(usize) -> *mut c_void>, count: *mut u32, agents: *mut *mut hsa_agent_t,
        );
        fn hsa_amd_agent_iterate_memory_pools(
            agent: hsa_agent_t, visit: unsafe extern "C" fn(hsa_amd_memory_pool_t, *mut c_void) -> u32, data: *mut c_void,
        );
        fn hsa_amd_memory_pool_get_info(pool: hsa_amd_memory_pool_t, attribute: u32, value: *mut c_void);
        fn hsa_amd_vmem_handle_create(
            pool: hsa_amd_memory_pool_t, size: usize, kind: u32, flags: u64, handle: *mut hsa_amd_vmem_alloc_handle_t,
        );
        fn hsa_amd_vmem_handle_release(handle: hsa_amd_vmem_alloc_handle_t);
        fn hsa_amd_vmem_map(
            pointer: *mut c_void, size: usize, offset: usize, handle: hsa_amd_vmem_alloc_handle_t, flags: u64,
        );
        fn hsa_amd_vmem_unmap(pointer: *mut c_void, size: usize);
        fn hsa_amd_vmem_set_access(
            pointer: *mut c_void, size: usize, access: *const hsa_amd_memory_access_desc_t, count: usize,
        );
    }
}
