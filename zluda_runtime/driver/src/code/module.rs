//! A module: a library in one context.

use std::collections::HashMap;
use std::sync::Arc;

use cuda_api::*;
use parking_lot::Mutex;
use ptx_abi::Symbol;
use ptx_jit::Program;

use super::variables::{Placed, Store};
use super::{Function, Kernel, Library};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::texture::Reference;

pub struct Module {
    pub handle: CUmodule,
    pub context: Arc<Context>,
    pub library: Arc<Library>,
    pub(super) variables: Mutex<Store>,
    pub(super) references: Mutex<HashMap<Symbol, Arc<Reference>>>,
    functions: Mutex<HashMap<CUkernel, CUfunction>>,
}

impl Module {
    pub fn load(context: &Arc<Context>, program: Program) -> Result<Arc<Self>> {
        Library::register(context.driver, program, true)?.module(context)
    }

    pub(super) fn register(library: &Arc<Library>, context: &Arc<Context>) -> Result<Arc<Self>> {
        let (variables, references, functions) = Default::default();
        let (library, context, driver) = (Arc::clone(library), Arc::clone(context), context.driver);
        driver.modules.insert(|handle| Self { handle, context, library, variables, references, functions })
    }

    pub fn function(self: &Arc<Self>, kernel: &Arc<Kernel>) -> Result<Arc<Function>> {
        let mut functions = self.functions.lock();
        if let Some(&handle) = functions.get(&kernel.handle) {
            return self.context.driver.functions.get(handle);
        }
        let function = Function::register(self, kernel)?;
        functions.insert(kernel.handle, function.handle);
        Ok(function)
    }

    /// The variable that the host knows by this name.
    pub fn variable(&self, name: &str) -> Result<Placed> {
        let symbol = self.library.program.find_variable(name).ok_or_else(|| self.library.no_symbol(name))?;
        Ok(self.place(vec![symbol.clone()])?[&symbol])
    }

    pub fn unload(&self) -> Result<()> {
        if !self.library.is_private {
            return Err(Error::refused(CUDA_ERROR_NOT_PERMITTED, "the module belongs to a library"));
        }
        self.library.unload()
    }

    /// Follows the end of its handle: ends its references, and its functions once no kernel can be running them.
    pub(super) fn retire(&self) {
        self.end_references();
        let functions = std::mem::take(&mut *self.functions.lock());
        let functions = functions.into_values().filter_map(|handle| self.context.driver.functions.remove(handle).ok());
        let loaded: Vec<_> = functions.filter(|function| function.is_loaded()).collect();
        if !loaded.is_empty() {
            // A failure is kept by the device, and does not stand in the way of unloading. Nor does a capture.
            self.context.await_streams(None).ok();
        }
    }

    /// Ends the modules of a context that is ending.
    pub fn unload_all(context: &Context) {
        for module in context.driver.modules.remove_all(|module| module.context.id == context.id) {
            module.retire();
            module.unload().ok();
        }
    }
}
