//! Checks the shape of a launch, and chooses the code that it runs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use cuda_api::*;
use hip_backend::Shape;
use ptx_abi::Uses;
use ptx_abi::launch::{MAX_GRID, SMALL_GRID, is_valid_block};

use super::Mode;
use crate::code::{Function, Variant};
use crate::device::SHARED_BYTES;
use crate::error::{Error, Result};

#[inline(always)]
pub fn variant_to_launch(function: &Function, shape: Shape, mode: Mode) -> Result<Variant> {
    check_grid(shape)?;
    if mode.cooperative || !function.habit.covers(shape) {
        return choose_variant(function, shape, mode);
    }
    check_shared(function, shape, mode.shared_memory)?;
    function.variant_for(shape.block)
}

/// The shape of a function's last launch, if that took the plain variant for its block and always will. Most launches
/// repeat it but for their grid, and are spared [the choice](choose_variant).
#[derive(Default)]
pub struct Habit(AtomicU64);

impl Habit {
    #[inline(always)]
    fn covers(&self, shape: Shape) -> bool {
        Self::key(shape) == Some(self.0.load(Relaxed))
    }

    /// All of a shape that the choice depends on. It is never 0.
    #[inline(always)]
    fn key(Shape { grid, block: [x, y, z], dynamic_shared }: Shape) -> Option<u64> {
        let [x, y, z, shared, is_large] = [x, y, z, dynamic_shared, (grid[0] > SMALL_GRID).into()].map(u64::from);
        ((x | y | z) >> 12 | shared >> 24 == 0)
            .then_some(1 << 61 | is_large << 60 | shared << 36 | z << 24 | y << 12 | x)
    }
}

/// Checks the shape of block, and has code ready for it.
#[inline(never)]
fn choose_variant(function: &Function, shape: Shape, mode: Mode) -> Result<Variant> {
    check_block(function, shape)?;
    check_shared(function, shape, mode.shared_memory)?;
    let own = function.variant_for(shape.block)?;
    let variant = if mode.cooperative {
        function.suited(function.cooperative_variant(own, shape)?, shape)?
    } else {
        function.sparing_scratch(function.suited(function.plain_variant(own, shape)?, shape)?, shape)?
    };
    let code = function.outline_of(variant)?;
    code_to_run(function, variant, code.uses, mode)?;
    // With a stack of no fixed size, or blocks that wait, it also depends on the grid and on the program's settings.
    let is_settled = variant == own && !mode.cooperative && !code.resources.dynamic_stack && !code.uses.waits;
    if let Some(key) = Habit::key(shape).filter(|_| is_settled) {
        function.habit.0.store(key, Relaxed);
    }
    Ok(variant)
}

#[inline(always)]
pub fn code_to_run(function: &Function, variant: Variant, uses: Uses, mode: Mode) -> Result<&hip_backend::Function> {
    // Occupancy, which a cooperative grid was sized by, is neither that of quick code nor of that for the GPU's own
    // memory.
    if mode.cooperative {
        return function.load(variant);
    }
    function.earliest(if uses.cheaper_on_device_memory { function.for_memory(variant)? } else { variant })
}

#[inline(always)]
fn check_grid(shape: Shape) -> Result<()> {
    let is_valid = shape.grid.iter().zip(MAX_GRID).all(|(size, max)| (1..=max).contains(size));
    if is_valid { Ok(()) } else { Err(beyond_limits(shape)) }
}

#[cold]
fn beyond_limits(Shape { grid, block, .. }: Shape) -> Error {
    Error::invalid(format!("a grid of {grid:?} blocks of {block:?} threads is beyond CUDA's limits"))
}

fn check_block(function: &Function, shape @ Shape { block, .. }: Shape) -> Result<()> {
    if !is_valid_block(block) {
        return Err(beyond_limits(shape));
    }
    if !function.kernel.info.allows(block) {
        // That a kernel cannot be compiled matters more.
        function.outline()?;
        return Err(Error::invalid(format!("the kernel's launch bounds exclude blocks of {block:?} threads")));
    }
    Ok(())
}

#[inline(always)]
fn check_shared(function: &Function, shape: Shape, mut mode: CUsharedMemoryMode) -> Result<()> {
    let dynamic = shape.dynamic_shared;
    if dynamic == 0 {
        return Ok(());
    }
    let resources = &function.outline_of(function.variant_for(shape.block)?)?.resources;
    let most = function.context().device.target.max_shared_bytes();
    if mode == CU_SHARED_MEMORY_MODE_DEFAULT {
        mode = CUsharedMemoryMode(function.attribute(CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE)? as u32);
    }
    let allowed = match mode {
        CU_SHARED_MEMORY_MODE_DEFAULT => function.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)? as u32,
        CU_SHARED_MEMORY_MODE_REQUIRE_PORTABLE => SHARED_BYTES.saturating_sub(resources.shared_bytes),
        _ => most.saturating_sub(resources.shared_bytes),
    };
    if dynamic > allowed {
        return Err(Error::invalid(format!("{dynamic} bytes of dynamic shared memory exceed the {allowed} allowed")));
    }
    Ok(())
}
