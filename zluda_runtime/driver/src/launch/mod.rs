//! A kernel launch, checked and with its arguments packed.
//!
//! This is the path whose speed users notice. After a function's first launch it takes no lock that other objects
//! share, and allocates only for more arguments than the thread has had before.

mod choice;

use std::sync::Arc;

use cuda_api::*;
use hip_backend::loan::Loan;
use hip_backend::{Dispatch, Shape};
use ptx_abi::launch::{MAX_PARAMETER_BYTES, ShortBuffer};
use ptx_abi::{Arguments, Uses};

pub use choice::Habit;
use choice::{code_to_run, variant_to_launch};

use crate::argument_buffer::ArgumentBuffer;
use crate::code::{Function, Variant};
use crate::error::{Error, Result, ensure};
use crate::stream::Stream;

#[derive(Clone)]
pub struct Launch {
    pub function: Loan<Function>,
    pub shape: Shape,
    pub mode: Mode,
    variant: Variant,
    uses: Uses,
    values: ptx_abi::Launch,
    /// The parameters at CUDA's offsets, then `values`, then the references as they are bound now.
    arguments: ArgumentBuffer,
}

/// The attributes of a launch that change what it does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    pub cooperative: bool,
    pub shared_memory: CUsharedMemoryMode,
}

impl Launch {
    #[inline(always)]
    pub fn new(function: Loan<Function>, shape: Shape, mode: Mode, given: Arguments<'_>) -> Result<Self> {
        let variant = variant_to_launch(&function, shape, mode)?;
        let code = function.outline_of(variant)?;
        let context = function.context();
        let values = ptx_abi::Launch {
            grid: shape.grid,
            block: shape.block,
            first_block_x: 0,
            dynamic_shared_bytes: shape.dynamic_shared,
            id: context.next_grid_id(),
            workspace: if mode.cooperative { context.workspace()? } else { 0 },
        };
        let mut arguments = ArgumentBuffer::zeros(code.argument_bytes());
        code.pack_arguments(given, &values, &mut arguments)?;
        for (index, symbol) in code.references.iter().enumerate() {
            code.set_reference(index, function.module.reference(symbol)?.descriptor(), &mut arguments)?;
        }
        context.attract(&arguments[..code.parameter_bytes() as usize]);
        Ok(Self { uses: code.uses, function, shape, mode, variant, values, arguments })
    }

    /// The parameters, at CUDA's offsets.
    pub fn parameters(&self) -> &[u8] {
        let end = self.function.kernel.info.parameters.last().map_or(0, |last| last.offset + last.size);
        &self.arguments[..end as usize]
    }

    /// Where each parameter is. They stay there when the launch is moved.
    pub fn parameter_addresses(&self) -> impl Iterator<Item = usize> {
        let start = self.arguments.as_ptr() as usize;
        self.function.kernel.info.parameters.iter().map(move |parameter| start + parameter.offset as usize)
    }

    /// See [`ptx_abi::Uses::waits`].
    pub fn may_wait(&self) -> bool {
        self.uses.waits
    }

    /// Whether HIP gets it in one call, with its shape and arguments as they are.
    fn is_one_call(&self) -> bool {
        self.shape.grid[0] <= hip_backend::max_blocks(self.shape.block[0]) && !self.uses.residency
    }

    /// Whether it can be part of a [`hip_backend::Chain`].
    pub fn can_be_chained(&self) -> bool {
        self.is_one_call() && !self.mode.cooperative
    }

    /// What [`Self::dispatch`] would give HIP now, if it can be chained. A chain lasts, so it gets tuned code.
    pub fn as_dispatch(&self) -> Result<Dispatch<'_>> {
        let function = self.function.load(self.function.for_memory(self.variant)?)?;
        Ok(Dispatch { function, shape: self.shape, argument: &self.arguments })
    }

    /// Whether it would run quick code now, so that [`Self::as_dispatch`] would wait for the compiler.
    pub fn awaits_tuning(&self) -> bool {
        self.function.for_memory(self.variant).and_then(|variant| self.function.awaits_tuning(variant)).unwrap_or(false)
    }

    /// Whether its code changes with [`crate::memory::Foreign`].
    pub fn depends_on_foreign_memory(&self) -> bool {
        self.uses.cheaper_on_device_memory
    }

    /// True only if they differ in no more than their grid ids.
    pub fn does_the_same_as(&self, other: &Self) -> bool {
        let same_code = Arc::ptr_eq(&self.function, &other.function) && self.variant == other.variant;
        let has_no_references = || self.function.outline_of(self.variant).is_ok_and(|code| code.references.is_empty());
        same_code && self.shape == other.shape && self.parameters() == other.parameters() && has_no_references()
    }

    #[inline]
    pub fn submit(&self, stream: &Stream) -> Result<()> {
        self.dispatch(stream)?;
        if stream.context.driver.launches_block { stream.synchronize() } else { Ok(()) }
    }

    /// Hands it to HIP and never waits, whatever `CUDA_LAUNCH_BLOCKING` says.
    #[inline]
    pub fn dispatch(&self, stream: &Stream) -> Result<()> {
        let device = self.function.context().device;
        match &device.cooperative_turns {
            Some(turns) if self.mode.cooperative => turns.take(device.hip, &stream.hip, || self.enqueue(stream, false)),
            // HIP would refuse a grid that it cannot hold at once, which is no reason if its blocks are independent.
            _ => self.enqueue(stream, self.mode.cooperative && self.uses.joins_blocks()),
        }
    }

    #[inline(always)]
    fn enqueue(&self, stream: &Stream, in_cooperative_queue: bool) -> Result<()> {
        let loaded = code_to_run(&self.function, self.variant, self.uses, self.mode)?;
        if self.is_one_call() {
            return Ok(loaded.launch(&stream.hip, self.shape, &self.arguments, in_cooperative_queue)?);
        }
        self.enqueue_parts(loaded, stream, in_cooperative_queue)
    }

    #[inline(never)]
    fn enqueue_parts(&self, loaded: &hip_backend::Function, stream: &Stream, in_cooperative_queue: bool) -> Result<()> {
        let (function, variant, cooperative) = (&self.function, self.variant, self.mode.cooperative);
        let (code, mut arguments) = (function.outline_of(variant)?, self.arguments.clone());
        let shape = Shape { dynamic_shared: code.dynamic_lds_bytes(self.shape.dynamic_shared), ..self.shape };
        let queue = stream.hip.enter()?;
        for (first_block_x, part) in parts(shape) {
            code.set_launch(&ptx_abi::Launch { first_block_x, ..self.values }, &mut arguments)?;
            if code.uses.residency {
                let asked = Shape { grid: part.grid, ..self.shape };
                function.residency(variant, asked, cooperative, &queue)?.put(&mut arguments);
            }
            loaded.launch(&stream.hip, part, &arguments, in_cooperative_queue)?;
        }
        Ok(())
    }
}

/// Blocks may run in any order, so a grid too wide for HIP can run in parts. Each comes with its first block.
fn parts(whole: Shape) -> impl Iterator<Item = (u32, Shape)> {
    let ([width, height, depth], most) = (whole.grid, hip_backend::max_blocks(whole.block[0]));
    let part = move |first| (first, Shape { grid: [most.min(width - first), height, depth], ..whole });
    (0..width).step_by(most as usize).map(part)
}

impl From<ShortBuffer> for Error {
    fn from(error: ShortBuffer) -> Self {
        Self::invalid(error.to_string())
    }
}

/// The next launch of a function, as the calls from before CUDA 4 set it up piece by piece.
pub struct Pending {
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    parameters: Vec<u8>,
    size: usize,
}

impl Default for Pending {
    fn default() -> Self {
        Self { block: [1; 3], dynamic_shared: 0, parameters: Vec::new(), size: 0 }
    }
}

impl Pending {
    pub fn set_parameter(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.reserve(offset + bytes.len())?;
        self.parameters[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    pub fn set_size(&mut self, size: usize) -> Result<()> {
        self.reserve(size).map(|()| self.size = size)
    }

    fn reserve(&mut self, size: usize) -> Result<()> {
        ensure(size <= MAX_PARAMETER_BYTES as usize)?;
        self.parameters.resize(self.parameters.len().max(size), 0);
        Ok(())
    }

    pub fn launch(&self, function: Loan<Function>, grid: [u32; 3]) -> Result<Launch> {
        let shape = Shape { grid, block: self.block, dynamic_shared: self.dynamic_shared };
        Launch::new(function, shape, Mode::default(), Arguments::Packed(&self.parameters[..self.size]))
    }
}

#[cfg(test)]
mod tests {
    use ptx_abi::launch::MAX_GRID;

    use super::*;

    #[test]
    fn the_parts_of_a_wide_grid_cover_it_and_each_fits_hip() {
        for (width, threads) in [(1 << 22, 1024), ((1 << 22) + 1, 1024), (MAX_GRID[0], 3), (MAX_GRID[0], 1024)] {
            let mut covered = 0;
            for (first, part) in parts(Shape { grid: [width, 2, 3], block: [threads, 1, 1], dynamic_shared: 0 }) {
                assert_eq!((first, &part.grid[1..]), (covered, &[2, 3][..]));
                assert!(part.grid[0].checked_mul(threads).is_some_and(|threads| threads > 0));
                covered += part.grid[0];
            }
            assert_eq!(covered, width);
        }
    }
}
