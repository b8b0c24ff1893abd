//! A library: PTX that belongs to the process, and becomes a module in each context that uses it.

use std::collections::HashMap;
use std::sync::Arc;

use cuda_api::*;
use parking_lot::Mutex;
use ptx_jit::Program;

use super::variables::Store;
use super::{Kernel, Module};
use crate::Driver;
use crate::context::Context;
use crate::error::{Error, Result};

pub struct Library {
    pub driver: &'static Driver,
    pub handle: CUlibrary,
    pub program: Arc<Program>,
    /// It exists only for one module, which the program loaded directly.
    pub is_private: bool,
    /// Managed variables are the same in every context.
    pub(super) managed: Mutex<Store>,
    kernels: Mutex<HashMap<String, CUkernel>>,
    /// By the id of their context.
    modules: Mutex<HashMap<u64, CUmodule>>,
}

impl Library {
    pub fn load(driver: &'static Driver, program: Program) -> Result<Arc<Self>> {
        Self::register(driver, program, false)
    }

    pub(super) fn register(driver: &'static Driver, program: Program, is_private: bool) -> Result<Arc<Self>> {
        let (program, (managed, kernels, modules)) = (Arc::new(program), Default::default());
        driver.libraries.insert(|handle| Self { driver, handle, program, is_private, managed, kernels, modules })
    }

    pub fn kernel(self: &Arc<Self>, name: &str) -> Result<Arc<Kernel>> {
        let mut kernels = self.kernels.lock();
        match kernels.get(name) {
            Some(&handle) => self.driver.kernels.get(handle),
            None => {
                let kernel = Kernel::register(self, name)?;
                kernels.insert(name.into(), kernel.handle);
                Ok(kernel)
            }
        }
    }

    pub fn module(self: &Arc<Self>, context: &Arc<Context>) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock();
        match modules.get(&context.id) {
            Some(&handle) => self.driver.modules.get(handle),
            None => {
                modules.retain(|_, &mut handle| self.driver.modules.get(handle).is_ok());
                let module = Module::register(self, context)?;
                modules.insert(context.id, module.handle);
                Ok(module)
            }
        }
    }

    /// The error for a name that is not what the program took it for.
    pub fn no_symbol(&self, name: &str) -> Error {
        match self.program.kernel(name) {
            Ok(_) => Error::invalid(format!("`{name}` is a kernel")),
            Err(_) => Error::refused(CUDA_ERROR_NOT_FOUND, format!("the module has no such `{name}`")),
        }
    }

    /// Ends its handle and those of its kernels, modules and functions.
    pub fn unload(&self) -> Result<()> {
        self.driver.libraries.remove(self.handle)?;
        let modules = std::mem::take(&mut *self.modules.lock());
        modules.into_values().filter_map(|handle| self.driver.modules.remove(handle).ok()).for_each(|m| m.retire());
        for (_, handle) in self.kernels.lock().drain() {
            self.driver.kernels.remove(handle)?;
        }
        Ok(())
    }
}
