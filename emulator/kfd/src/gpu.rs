//! One emulated GPU: its address space, its multiprocessors, and the code that it has decoded.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use amdgpu_exec::{Code, UnsupportedHost};
use parking_lot::Mutex;

use crate::dispatch::{Multiprocessors, WavePool};
use crate::memory::{AddressSpace, SharedMemory};
use crate::model::Model;

pub struct Gpu {
    pub model: &'static Model,
    pub space: AddressSpace,
    pub multiprocessors: Multiprocessors,
    pub waves: WavePool,
    /// After a bad address, the driver takes all the process's queues off the GPU.
    pub has_faulted: AtomicBool,
    code: Mutex<Arc<Code>>,
}

impl Gpu {
    pub fn new(model: &'static Model, shared: Arc<SharedMemory>) -> Result<Self, UnsupportedHost> {
        let code = Mutex::new(Arc::new(Code::new(model.arch)?));
        let (space, waves) = (AddressSpace::new(model.index, shared), WavePool::new(model.arch));
        Ok(Self { model, space, multiprocessors: Multiprocessors::new(model), waves, has_faulted: false.into(), code })
    }

    pub fn code(&self) -> Arc<Code> {
        self.code.lock().clone()
    }

    /// Like the instruction cache, decoded code goes stale until it is flushed. Running dispatches keep theirs.
    pub fn flush_code(&self) {
        // The host was found fit when the GPU was made.
        if let Ok(code) = Code::new(self.model.arch) {
            *self.code.lock() = Arc::new(code);
        }
    }
}
