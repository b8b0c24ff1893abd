//! Code objects, and launching their kernels.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use crate::error::released;
use crate::raw::{self, hipFunction_t, hipModule_t};
use crate::{Device, Result, Stream};

/// A code object on one GPU. It must outlive the launches of its kernels.
pub struct Module {
    raw: hipModule_t,
    device: Device,
    /// HIP does not copy the image.
    _image: Box<[u8]>,
}

pub struct Function {
    pub(crate) raw: hipFunction_t,
    module: Arc<Module>,
}

/// The size of a launch. No axis of the grid may exceed [`max_blocks`](crate::max_blocks).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

/// What [`Function::launch`] takes.
pub struct Dispatch<'a> {
    pub function: &'a Function,
    pub shape: Shape,
    pub argument: &'a [u8],
}

impl Module {
    /// Loads a linked ELF code object.
    pub fn load(device: Device, image: Box<[u8]>) -> Result<Arc<Self>> {
        let mut raw = hipModule_t::default();
        device.activate()?;
        // SAFETY: the pointer leads to a handle, and the image lives as long as the module.
        unsafe { raw::hipModuleLoadData(&mut raw, image.as_ptr().cast()) }?;
        Ok(Arc::new(Self { raw, device, _image: image }))
    }

    pub fn function(self: &Arc<Self>, name: &CStr) -> Result<Function> {
        let mut raw = hipFunction_t::default();
        self.device.activate()?;
        // SAFETY: the module is live, and the pointers lead to a handle and a string.
        unsafe { raw::hipModuleGetFunction(&mut raw, self.raw, name.as_ptr()) }?;
        Ok(Function { raw, module: Arc::clone(self) })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and no function of it is left.
        released(self.device.activate().and_then(|()| unsafe { raw::hipModuleUnload(self.raw) }));
    }
}

impl Function {
    /// How many blocks of this size fit on one multiprocessor at once.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared: usize) -> Result<u32> {
        let (mut blocks, threads) = (0, threads.try_into().unwrap_or(i32::MAX));
        self.module.device.activate()?;
        // SAFETY: the handle is live, and the pointer leads to an integer.
        unsafe {
            raw::hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, self.raw, threads, dynamic_shared)
        }?;
        Ok(blocks.try_into().unwrap_or(0))
    }

    /// Launches a kernel that has a single argument, which must be as long as the code object declares.
    /// A `cooperative` launch has all its blocks resident together.
    #[inline]
    pub fn launch(&self, stream: &Stream, shape: Shape, argument: &[u8], cooperative: bool) -> Result<()> {
        let Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared: shared } = shape;
        let mut arguments = [argument.as_ptr().cast::<c_void>().cast_mut()];
        let entered = stream.enter()?;
        let (stream, arguments) = (*entered, arguments.as_mut_ptr());
        // SAFETY: the handles are live, and HIP only reads the arguments, before it returns.
        unsafe {
            if cooperative {
                raw::hipModuleLaunchCooperativeKernel(self.raw, gx, gy, gz, bx, by, bz, shared, stream, arguments)
            } else {
                raw::hipModuleLaunchKernel(self.raw, gx, gy, gz, bx, by, bz, shared, stream, arguments, null_mut())
            }
        }
    }
}
