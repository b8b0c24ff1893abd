//! One run through a computation: either to measure its temporary memory, or to launch it.

use std::fmt;

use cuda_api::library_call::Target;
use rocm_libraries::Queue;

use super::{Tensor, Type};
use crate::blas::product::must_widen_halves;
use crate::module::{Module, Shape};
use crate::prelude::*;

pub const BLOCK: usize = 256;

/// The parameter of some kernels.
///
/// # Safety
/// It must have the layout of its namesake in the module's source. Its addresses must come from live [`Tensor`]s, and
/// the rest must describe those.
pub unsafe trait Arguments {
    const MODULE: &'static Module;
}

/// Declares mirrors of the structs that a module's kernels take.
macro_rules! arguments {
    ($module:path: $(struct $name:ident $fields:tt)*) => {$(
        #[repr(C)]
        struct $name $fields

        // SAFETY: it is private to the file that fills it in from tensors.
        unsafe impl $crate::dnn::pass::Arguments for $name {
            const MODULE: &'static $crate::module::Module = &$module;
        }
    )*};
}

/// Deals out consecutive pieces of memory.
#[derive(Clone, Copy, Default)]
pub struct Arena {
    start: usize,
    used: usize,
    peak: usize,
}

impl Arena {
    /// What kernels may assume of a piece, and so of the start.
    pub const ALIGNMENT: usize = 16;

    pub fn at(start: usize) -> Self {
        Self { start, ..Self::default() }
    }

    pub fn take(&mut self, bytes: usize) -> usize {
        const CACHE_LINE: usize = 128;
        let offset = self.used.next_multiple_of(CACHE_LINE);
        self.used = offset + bytes;
        self.peak = self.peak.max(self.used);
        self.start + offset
    }

    pub fn place(&mut self, tensor: Tensor) -> Tensor {
        tensor.at(self.take(tensor.bytes()))
    }

    pub fn packed(&mut self, ty: Type, sizes: &[usize]) -> Tensor {
        self.place(Tensor::packed(ty, sizes))
    }

    pub fn peak(&self) -> usize {
        self.peak
    }
}

pub struct Pass<'a> {
    /// Temporary memory, which lasts until the end of the [`scope`](Self::scope).
    pub arena: Arena,
    /// Missing while a program only asks for a size.
    gpu: Option<(&'a mut Queue, &'a Target)>,
    launches: bool,
}

impl<'a> Pass<'a> {
    /// The bytes that a computation needs on a usual GPU, if its arguments are right.
    pub fn measure(computation: impl FnOnce(&mut Pass) -> Result) -> Result<usize> {
        let mut pass = Self { arena: Arena::default(), gpu: None, launches: false };
        computation(&mut pass).map(|()| pass.arena.peak)
    }

    /// Runs it in the program's workspace if that will do, and else in the queue's.
    pub fn run(queue: &mut Queue, target: &Target, workspace: Buffer, computation: &Computation) -> Result {
        let mut pass = Pass { arena: Arena::default(), gpu: Some((queue, target)), launches: false };
        computation(&mut pass)?;
        let bytes = pass.arena.peak;
        let start = workspace.require(bytes).or_else(|_| queue.scratch(bytes).map(|scratch| scratch as usize))?;
        computation(&mut Pass { arena: Arena::at(start), gpu: Some((queue, target)), launches: true })
    }

    pub fn scope<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let used = self.arena.used;
        let result = body(self);
        self.arena.used = used;
        result
    }

    /// Whether products of this type must go by way of f32 to keep their subnormal factors.
    pub fn must_widen(&self, ty: Type) -> bool {
        ty != ty.wide() && self.gpu.as_ref().is_some_and(|(_, target)| must_widen_halves(target))
    }

    /// For questions to ROCm's libraries.
    pub fn queue(&mut self) -> Option<&mut Queue> {
        self.gpu.as_mut().map(|(queue, _)| &mut **queue)
    }

    /// Calls one of ROCm's libraries, unless the pass only measures.
    pub fn call(&mut self, call: impl FnOnce(&mut Queue) -> rocm_libraries::Result) -> Result {
        match &mut self.gpu {
            Some((queue, _)) if self.launches => Ok(call(queue)?),
            _ => Ok(()),
        }
    }

    pub fn launch<A: Arguments>(&mut self, kernel: fmt::Arguments, blocks: [usize; 2], arguments: &A) -> Result {
        let Some((_, target)) = self.gpu.as_ref().filter(|_| self.launches) else { return Ok(()) };
        let shape: Shape = [[blocks[0] as u32, blocks[1] as u32, 1], [BLOCK as u32, 1, 1]];
        // SAFETY: the promise of `Arguments`.
        unsafe { A::MODULE.launch(target, &format!("carmine_{kernel}"), shape, arguments) }
    }

    pub fn launch_threads(&mut self, kernel: fmt::Arguments, threads: usize, arguments: &impl Arguments) -> Result {
        self.launch(kernel, [threads.div_ceil(BLOCK), 1], arguments)
    }
}

pub type Computation = dyn Fn(&mut Pass) -> Result;

/// Device memory that a program lends with its size.
#[derive(Clone, Copy, Default)]
pub struct Buffer {
    pub address: usize,
    bytes: usize,
}

impl Buffer {
    pub fn new(address: *const c_void, bytes: usize) -> Self {
        Self { address: address as usize, bytes }
    }

    /// Its address, if it holds that much.
    pub fn require_unaligned(&self, bytes: usize) -> Result<usize> {
        ensure(self.address != 0 && self.bytes >= bytes).map(|()| self.address)
    }

    /// The same, if an [`Arena`] can start there.
    pub fn require(&self, bytes: usize) -> Result<usize> {
        ensure(self.address.is_multiple_of(Arena::ALIGNMENT)).and(self.require_unaligned(bytes))
    }
}
