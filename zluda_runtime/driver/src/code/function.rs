//! A function: a kernel in one context, loaded into HIP with that context's addresses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cuda_api::*;
use hip_backend::Shape;
use hip_backend::loan::Loan;
use hip_backend::memory::Buffer;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use ptx_abi::launch::SMALL_GRID;
use ptx_abi::{Options, Slot};

use super::kernel::Choices;
use super::variables::address_of;
use super::variants::{Variant, Variants};
use super::{Kernel, Module};
use crate::Driver;
use crate::context::{Context, current};
use crate::error::{Error, Result};
use crate::launch::{Habit, Pending};
use crate::recent::Recent;

pub struct Function {
    pub handle: CUfunction,
    pub module: Arc<Module>,
    pub kernel: Arc<Kernel>,
    pub pending: Mutex<Pending>,
    pub habit: Habit,
    /// These win over the kernel's.
    choices: Choices,
    loaded: Variants<hip_backend::Function>,
    /// It stays loaded once the tuned code has taken over, since a launch may still be running it.
    quick: Variants<hip_backend::Function>,
    /// See [`Function::for_sizing`].
    unbound: Variants<hip_backend::Function>,
    /// The program has been told the occupancy of the general code.
    pub(super) sized_by_general: AtomicBool,
    /// It has been told any, and so may count on that many blocks running at once.
    pub(super) sized: AtomicBool,
    /// [`ptx_abi::Residency::place_table`]
    pub(super) place_table: OnceCell<Buffer>,
}

impl Function {
    pub(super) fn register(module: &Arc<Module>, kernel: &Arc<Kernel>) -> Result<Arc<Self>> {
        let (pending, choices, loaded, quick, unbound, sized_by_general, sized, place_table) = Default::default();
        let (driver, module, kernel) = (module.context.driver, Arc::clone(module), Arc::clone(kernel));
        driver.functions.insert(|handle| Self {
            handle,
            module,
            kernel,
            pending,
            habit: Habit::default(),
            choices,
            loaded,
            quick,
            unbound,
            sized_by_general,
            sized,
            place_table,
        })
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.module.context
    }

    pub fn outline(&self) -> Result<&ptx_abi::Kernel> {
        self.kernel.outline(self.context().device)
    }

    #[inline(always)]
    pub fn outline_of(&self, variant: Variant) -> Result<&ptx_abi::Kernel> {
        self.kernel.outline_of(self.context().device, variant)
    }

    /// Waits for the tuned code, so ask only for what the outline lacks.
    pub fn code_of(&self, variant: Variant) -> Result<&ptx_abi::Kernel> {
        self.kernel.code_of(self.context().device, variant)
    }

    pub fn is_loaded(&self) -> bool {
        !(self.loaded.is_empty() && self.quick.is_empty())
    }

    /// Loads it ahead of any launch.
    pub fn preload(&self) -> Result<()> {
        self.earliest(self.kernel.representative(self.context().device)?).map(drop)
    }

    /// Code to ask HIP about, which must not be launched. To load a function fixes the sizes of the buffers that it
    /// uses, and a program may still set those after asking about occupancy.
    pub(super) fn for_sizing(&self, variant: Variant) -> Result<&hip_backend::Function> {
        let code = self.code_of(variant)?;
        if self.is_loaded() || !code.uses.heap && !code.uses.output {
            return self.load(variant);
        }
        self.unbound.get_or_try_init(variant, || self.upload(code.code.clone()))
    }

    fn upload(&self, image: Vec<u8>) -> Result<hip_backend::Function> {
        Ok(hip_backend::Module::load(self.context().device.hip, image.into())?.function(&self.kernel.name)?)
    }

    /// The variant for blocks of this shape.
    #[inline(always)]
    pub fn variant_for(&self, block: [u32; 3]) -> Result<Variant> {
        Ok(Variant::for_block(self.kernel.blocks()?.for_launch(block)))
    }

    /// The same variant, unless its proofs of convergence rely on something of the shape that this launch lacks.
    #[inline(always)]
    pub fn for_shape(&self, variant: Variant, [block, grid]: [[u32; 3]; 2]) -> Result<Variant> {
        let (resources, large_grid) = (&self.outline_of(variant)?.resources, grid[0] > SMALL_GRID);
        let has_short_rows = resources.row_multiple.is_some_and(|needed| !block[0].is_multiple_of(needed));
        if !(has_short_rows || large_grid && resources.needs_small_grid) {
            return Ok(variant);
        }
        // Rows that divide a warp are its tiles, which only the exact shape shows. Programs use few such shapes.
        let is_tiled = block[0] < 32 && block[0].is_power_of_two() && block[1] > 1;
        let row_multiple = Options::row_multiple_of(block);
        Ok(Variant { block: variant.block.or(is_tiled.then_some(block)), row_multiple, large_grid, ..variant })
    }

    /// The variant that a launch of this shape needs, from the one for its block.
    #[inline(always)]
    pub fn suited(&self, variant: Variant, shape: Shape) -> Result<Variant> {
        self.fitted(self.for_shape(variant, [shape.block, shape.grid])?, shape.dynamic_shared)
    }

    /// The same variant, with the fastest atomics that are right for a launch made now.
    #[inline(always)]
    pub fn for_memory(&self, variant: Variant) -> Result<Variant> {
        self.kernel.for_memory(self.context().device, variant)
    }

    /// The best code that there is for a variant, which is compiled and loaded if there is none.
    #[inline(always)]
    pub fn earliest(&self, variant: Variant) -> Result<&hip_backend::Function> {
        if let Some(tuned) = self.loaded.get(variant) { Ok(tuned) } else { self.before_tuned_is_loaded(variant) }
    }

    #[cold]
    fn before_tuned_is_loaded(&self, variant: Variant) -> Result<&hip_backend::Function> {
        match self.kernel.quick_code(self.context().device, variant)? {
            Some(code) => self.quick.get_or_try_init(variant, || self.bind(code)),
            None => self.load(variant),
        }
    }

    /// Whether [`Self::earliest`] is quick code, so that [`Self::load`] would wait.
    pub fn awaits_tuning(&self, variant: Variant) -> Result<bool> {
        Ok(self.kernel.quick_code(self.context().device, variant)?.is_some())
    }

    /// Compiles and loads the tuned code, unless that has been done.
    pub fn load(&self, variant: Variant) -> Result<&hip_backend::Function> {
        self.loaded.get_or_try_init(variant, || self.bind(self.code_of(variant)?))
    }

    /// None of the program's streams takes part.
    fn bind(&self, code: &ptx_abi::Kernel) -> Result<hip_backend::Function> {
        let variables = code.table.iter().filter_map(|slot| match slot {
            Slot::Variable(symbol) => Some(symbol.clone()),
            _ => None,
        });
        let places = self.module.place(variables.collect())?;
        self.upload(code.bind(&self.context().provide(code.uses)?, |symbol| address_of(&places, symbol))?)
    }

    pub fn attribute(&self, which: CUfunction_attribute) -> Result<i32> {
        self.choices.get(which).map_or_else(|| self.kernel.attribute(self.context().device, which), Ok)
    }

    pub fn set_attribute(&self, which: CUfunction_attribute, value: i32) -> Result<()> {
        self.kernel.choose(self.context().device, &self.choices, which, value)
    }
}

impl Driver {
    /// The function that a handle names. A kernel's handle serves too, and means its function in the current context.
    pub fn function(&self, handle: CUfunction) -> Result<Arc<Function>> {
        let of_kernel = |_| self.kernels.get(CUkernel(handle.0))?.function(&*self.current_context()?);
        self.functions.get(handle).or_else(of_kernel)
    }

    /// The handle of [`Self::function`], which our runtime asks for before each launch.
    pub fn function_handle(&self, handle: CUfunction) -> Result<CUfunction> {
        thread_local!(static RECENT: Recent<(CUfunction, CUdevice), 256> = const { Recent::new() });
        let find = || {
            let function = self.function(handle)?;
            function.kernel.expect_launch(function.context().device);
            Ok::<_, Error>((function.handle, function.context().device.ordinal))
        };
        let (function, device) = Recent::answer(&RECENT, [handle.0, current::get().0], find)?;
        crate::process::check_thread()?;
        self.devices()[device as usize].check().map(|()| function)
    }

    /// The function to run in `context`, from the handle of a function or a kernel.
    #[inline(always)]
    pub fn function_in(&self, context: &Arc<Context>, handle: CUfunction) -> Result<Loan<Function>> {
        thread_local!(static RECENT: Recent<CUfunction, 256> = const { Recent::new() });
        let of_kernel = || {
            let function = self.kernels.get(CUkernel(handle.0))?.function(context)?;
            Ok((Arc::clone(&function), function.handle))
        };
        match self.functions.find(handle) {
            Some(function) if Arc::ptr_eq(function.context(), context) => Ok(function),
            Some(_) => Err(Error::refused(CUDA_ERROR_INVALID_HANDLE, "the function belongs to another context")),
            None => Recent::object(&RECENT, [handle.0, context.id as usize], |it| self.functions.find(it), of_kernel),
        }
    }

    /// The kernel that a handle names, or the kernel of the function that it names.
    pub fn kernel(&self, handle: CUkernel) -> Result<Arc<Kernel>> {
        self.kernels.get(handle).or_else(|_| Ok(Arc::clone(&self.functions.get(CUfunction(handle.0))?.kernel)))
    }
}
