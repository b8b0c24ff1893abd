//! Kernels of our own. The build compiles each file of `device` to PTX, and the driver treats that as any program's.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr::{from_ref, null_mut};

use cuda_api::library_call::Target;
use cuda_api::{CUkernel, CUlibrary};
use once_cell::sync::OnceCell;
use parking_lot::RwLock;

use crate::driver::{self, cuLibraryGetKernel, cuLibraryLoadData};
use crate::prelude::*;

/// The module of `device/NAME.cu`.
macro_rules! module {
    ($name:literal) => {
        $crate::module::Module::new(concat!(include_str!(concat!(env!("OUT_DIR"), "/", $name, ".ptx")), "\0"))
    };
}

/// It is loaded on first use, and serves every context.
pub struct Module {
    /// With a terminator.
    ptx: &'static str,
    library: OnceCell<CUlibrary>,
    kernels: RwLock<BTreeMap<String, CUkernel>>,
}

/// A grid, and a block.
pub type Shape = [[u32; 3]; 2];

/// The shape for a kernel that calls `for_each` with this count.
pub fn covering(count: usize) -> Shape {
    const BLOCK: usize = 256;
    const MOST_BLOCKS: usize = 1 << 16;
    [[count.div_ceil(BLOCK).clamp(1, MOST_BLOCKS) as u32, 1, 1], [BLOCK as u32, 1, 1]]
}

impl Module {
    pub const fn new(ptx: &'static str) -> Self {
        Self { ptx, library: OnceCell::new(), kernels: RwLock::new(BTreeMap::new()) }
    }

    /// Launches a kernel as a step of the work that was given this target.
    ///
    /// # Safety
    /// `A` must have the layout of the kernel's parameter, and its addresses must be valid for what the kernel does.
    pub unsafe fn launch<A>(&self, target: &Target, name: &str, shape: Shape, argument: &A) -> Result {
        // SAFETY: the caller's promise. The driver only reads the argument.
        unsafe { driver::launch_in(target, self.kernel(name)?, shape, &mut [from_ref(argument).cast_mut().cast()]) }
    }

    fn kernel(&self, name: &str) -> Result<CUkernel> {
        if let Some(&kernel) = self.kernels.read().get(name) {
            return Ok(kernel);
        }
        let (library, mut kernel) = (*self.library.get_or_try_init(|| self.load())?, CUkernel::NULL);
        let terminated = CString::new(name).map_err(|_| Error::InvalidValue)?;
        // SAFETY: the pointers lead to a handle and a string.
        unsafe { cuLibraryGetKernel(&mut kernel, library, terminated.as_ptr()) }?;
        self.kernels.write().insert(name.into(), kernel);
        Ok(kernel)
    }

    fn load(&self) -> Result<CUlibrary> {
        let (mut library, code) = (CUlibrary::NULL, self.ptx.as_ptr().cast());
        // SAFETY: the pointers lead to a handle and a terminated string.
        unsafe { cuLibraryLoadData(&mut library, code, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0) }?;
        Ok(library)
    }
}
