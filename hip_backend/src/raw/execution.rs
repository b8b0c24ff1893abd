//! Streams, events, code objects, launches and graphs.

use std::ffi::{c_char, c_ulonglong, c_void};

hip_api! {
    handles {
        hipStream_t;
        hipEvent_t;
        hipModule_t;
        hipFunction_t;
        hipGraph_t;
        hipGraphNode_t;
        hipGraphExec_t;
    }
    aliases {
        hipHostFn_t = unsafe extern "C" fn(*mut c_void);
    }
    constants {
        hipStreamNonBlocking: u32 = 1;
        hipStreamWaitValueGte: u32 = 0;
        hipStreamWaitValueEq: u32 = 1;
        hipStreamWaitValueAnd: u32 = 2;
        hipStreamWaitValueNor: u32 = 3;
        hipEventBlockingSync: u32 = 1;
        hipEventDisableTiming: u32 = 2;
    }
    enums {
        hipStreamCaptureMode {
            hipStreamCaptureModeRelaxed = 2,
        }
    }
    records {
        dim3 {
            x: u32,
            y: u32,
            z: u32,
        }
        hipKernelNodeParams {
            blockDim: dim3,
            extra: *mut *mut c_void,
            func: *mut c_void,
            gridDim: dim3,
            kernelParams: *mut *mut c_void,
            sharedMemBytes: u32,
        }
    }
    functions {
        fn hipStreamCreateWithPriority(stream: *mut hipStream_t, flags: u32, priority: i32);
        fn hipExtStreamCreateWithCUMask(stream: *mut hipStream_t, words: u32, mask: *const u32);
        fn hipStreamDestroy(stream: hipStream_t);
        fn hipStreamQuery(stream: hipStream_t);
        fn hipStreamSynchronize(stream: hipStream_t);
        fn hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: u32);
        fn hipStreamWaitValue32(stream: hipStream_t, address: *mut c_void, value: u32, flags: u32, mask: u32);
        fn hipStreamWaitValue64(stream: hipStream_t, address: *mut c_void, value: u64, flags: u32, mask: u64);
        fn hipStreamWriteValue32(stream: hipStream_t, address: *mut c_void, value: u32, flags: u32);
        fn hipStreamWriteValue64(stream: hipStream_t, address: *mut c_void, value: u64, flags: u32);
        fn hipStreamBeginCapture(stream: hipStream_t, mode: hipStreamCaptureMode);
        fn hipStreamEndCapture(stream: hipStream_t, graph: *mut hipGraph_t);
        fn hipLaunchHostFunc(stream: hipStream_t, function: hipHostFn_t, data: *mut c_void);

        fn hipEventCreateWithFlags(event: *mut hipEvent_t, flags: u32);
        fn hipEventDestroy(event: hipEvent_t);
        fn hipEventRecord(event: hipEvent_t, stream: hipStream_t);
        fn hipEventQuery(event: hipEvent_t);
        fn hipEventSynchronize(event: hipEvent_t);
        fn hipEventElapsedTime(milliseconds: *mut f32, start: hipEvent_t, end: hipEvent_t);

        fn hipGraphCreate(graph: *mut hipGraph_t, flags: u32);
        fn hipGraphDestroy(graph: hipGraph_t);
        fn hipGraphAddKernelNode(
            node: *mut hipGraphNode_t, graph: hipGraph_t, after: *const hipGraphNode_t, count: usize,
            kernel: *const hipKernelNodeParams,
        );
        fn hipGraphInstantiateWithFlags(executable: *mut hipGraphExec_t, graph: hipGraph_t, flags: c_ulonglong);
        fn hipGraphExecKernelNodeSetParams(
            executable: hipGraphExec_t, node: hipGraphNode_t, kernel: *const hipKernelNodeParams,
        );
        fn hipGraphExecDestroy(executable: hipGraphExec_t);
        fn hipGraphLaunch(executable: hipGraphExec_t, stream: hipStream_t);

        fn hipModuleLoadData(module: *mut hipModule_t, image: *const c_void);
        fn hipModuleUnload(module: hipModule_t);
        fn hipModuleGetFunction(function: *mut hipFunction_t, module: hipModule_t, name: *const c_char);
        fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
            blocks: *mut i32, function: hipFunction_t, threads: i32, shared: usize,
        );
        fn hipModuleLaunchKernel(
            function: hipFunction_t, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: u32, stream: hipStream_t, arguments: *mut *mut c_void, extra: *mut *mut c_void,
        );
        fn hipModuleLaunchCooperativeKernel(
            function: hipFunction_t, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: u32, stream: hipStream_t, arguments: *mut *mut c_void,
        );
    }
}
