//! The parameters of graph nodes.

use crate::api::*;
use crate::driver::Driver;
use crate::error::Result;
use crate::registry;

pub fn kernel_to_driver(driver: &Driver, node: &cudaKernelNodeParams) -> Result<CUDA_KERNEL_NODE_PARAMS> {
    Ok(CUDA_KERNEL_NODE_PARAMS {
        func: registry::function(driver, node.func)?,
        gridDimX: node.gridDim.x,
        gridDimY: node.gridDim.y,
        gridDimZ: node.gridDim.z,
        blockDimX: node.blockDim.x,
        blockDimY: node.blockDim.y,
        blockDimZ: node.blockDim.z,
        sharedMemBytes: node.sharedMemBytes,
        kernelParams: node.kernelParams,
        extra: node.extra,
        ..CUDA_KERNEL_NODE_PARAMS::default()
    })
}

pub fn kernel_from_driver(driver: &Driver, node: &CUDA_KERNEL_NODE_PARAMS) -> cudaKernelNodeParams {
    cudaKernelNodeParams {
        func: registry::entry_of(driver, node.func, node.kern),
        gridDim: dim3 { x: node.gridDimX, y: node.gridDimY, z: node.gridDimZ },
        blockDim: dim3 { x: node.blockDimX, y: node.blockDimY, z: node.blockDimZ },
        sharedMemBytes: node.sharedMemBytes,
        kernelParams: node.kernelParams,
        extra: node.extra,
    }
}

/// The tagged union that describes any node. The two APIs lay it out alike, except for kernels, copies and contexts.
#[cfg(not(cuda = "11"))]
pub mod any {
    use super::super::copy;
    use crate::api::*;
    use crate::error::Result;
    use crate::export::{Call, same};

    /// Runs `action` on the driver's form, and hands back what the driver writes there.
    pub fn with(
        call: Call,
        node: &mut cudaGraphNodeParams,
        action: impl FnOnce(&mut CUgraphNodeParams) -> Result,
    ) -> Result {
        let mut converted: CUgraphNodeParams = same(*node);
        let (ours, theirs) = (&mut node.anonymous, &mut converted.anonymous);
        // SAFETY: the tag says which member the program filled in, and any bits are valid for each.
        unsafe {
            match node.type_ {
                cudaGraphNodeTypeKernel => {
                    // Every later form of a kernel node starts like the first.
                    let kernel = super::kernel_to_driver(&call, &*(&raw const ours.kernel).cast())?;
                    *theirs = Default::default();
                    theirs.kernel = same(kernel);
                }
                cudaGraphNodeTypeMemcpy => {
                    let copyParams = copy::to_driver(&call, &ours.memcpy.copyParams)?;
                    *theirs = Default::default();
                    theirs.memcpy = CUDA_MEMCPY_NODE_PARAMS {
                        flags: ours.memcpy.flags,
                        reserved: 0,
                        copyCtx: call.context,
                        copyParams,
                    };
                }
                cudaGraphNodeTypeMemset => theirs.memset.ctx = call.context,
                cudaGraphNodeTypeConditional => theirs.conditional.ctx = call.context,
                _ => {}
            }
            action(&mut converted)?;
            match node.type_ {
                cudaGraphNodeTypeMemAlloc => ours.alloc.dptr = same(converted.anonymous.alloc.dptr),
                cudaGraphNodeTypeConditional => {
                    ours.conditional.phGraph_out = converted.anonymous.conditional.phGraph_out
                }
                _ => {}
            }
        }
        Ok(())
    }
}
