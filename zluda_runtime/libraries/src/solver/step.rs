//! What a routine works with while it has its turn in the stream.

use cuda_api::library_call::Target;
use hip_backend::raw::{hipMemcpyAsync, hipMemcpyDefault, hipMemsetD32Async, hipStreamSynchronize};
use host_solvers::c64;
use rocm_libraries::{BlasModes, Queue};

use super::matrix::{Matrix, Precision};
use super::temporaries::Temporaries;
use super::view::View;
use crate::module::{Module, covering};
use crate::prelude::*;

static KERNELS: Module = module!("solver");

/// Calls that one of four routines of ROCm's which is for a matrix's precision, with the step's handle first.
macro_rules! call {
    ($step:ident, $matrix:expr, [$s:ident, $d:ident, $c:ident, $z:ident], $($argument:expr),* $(,)?) => {{
        use $crate::solver::matrix::Precision;
        // SAFETY: the arguments describe matrices and arrays whose makers vouched for them.
        let outcome = unsafe {
            match $matrix.precision {
                Precision::S => $s($step.handle, $($argument),*),
                Precision::D => $d($step.handle, $($argument),*),
                Precision::C => $c($step.handle, $($argument),*),
                Precision::Z => $z($step.handle, $($argument),*),
            }
        };
        outcome.map_err(Error::from)
    }};
}

pub struct Step<'a> {
    pub handle: rocblas_handle,
    queue: &'a mut Queue,
    pub target: &'a Target,
}

impl<'a> Step<'a> {
    pub fn new(queue: &'a mut Queue, target: &'a Target, modes: BlasModes) -> Result<Self> {
        ROCSOLVER.check(queue.device())?;
        Ok(Self { handle: queue.blas(modes)?, queue, target })
    }

    /// The temporaries that `body` takes last until it returns.
    pub fn scope<R>(&mut self, body: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let taken = self.queue.handle::<Temporaries>()?.taken;
        let outcome = body(self);
        self.queue.handle::<Temporaries>()?.rewind(taken)?;
        outcome
    }

    pub fn array<T>(&mut self, length: i32) -> Result<*mut T> {
        Ok(self.queue.handle::<Temporaries>()?.take(length as usize * size_of::<T>())?.cast())
    }

    /// A packed batch with the precision, the sides and the count of `shape`.
    pub fn temporary(&mut self, shape: Matrix) -> Result<Matrix> {
        let shape = shape.reshaped(shape.rows, shape.columns);
        let size = (shape.stride as usize).saturating_mul(shape.count as usize).saturating_mul(shape.precision.size());
        Ok(shape.at(self.queue.handle::<Temporaries>()?.take(size)?))
    }

    pub fn duplicate(&mut self, matrix: Matrix) -> Result<Matrix> {
        let copy = self.temporary(matrix)?;
        self.copy(copy.view(), matrix.view()).map(|()| copy)
    }

    /// Fills `to` from the same places of `from`, in its own precision.
    pub fn copy(&mut self, to: View, from: View) -> Result {
        from.elements()?;
        // SAFETY: the kernel takes two views.
        unsafe { self.launch("carmine_solver_copy", to.elements()?, &[to, from]) }
    }

    /// Runs a kernel of `device/solver.cu` that calls `for_each` with this count.
    ///
    /// # Safety
    /// `A` must have the layout of the kernel's parameter, and its addresses must be valid for what the kernel does.
    pub unsafe fn launch<A>(&mut self, name: &str, count: usize, argument: &A) -> Result {
        // SAFETY: the caller's promise.
        if count == 0 { Ok(()) } else { unsafe { KERNELS.launch(self.target, name, covering(count), argument) } }
    }

    /// Sets so many words, such as `info`, unless there is no place for them.
    pub fn set(&mut self, words: *mut i32, value: i32, count: usize) -> Result {
        if words.is_null() || count == 0 {
            return Ok(());
        }
        // SAFETY: the words are a temporary, or the program's place for them.
        hip(unsafe { hipMemsetD32Async(words.cast(), value, count, self.queue.stream()) })
    }

    /// Waits for the stream.
    pub fn read_word(&mut self, word: *const i32) -> Result<i32> {
        let mut value = 0;
        // SAFETY: both lead to a word.
        unsafe { self.transfer(&raw mut value, word, 1) }.map(|()| value)
    }

    /// Gives every member's elements in column order, as complex doubles. It waits for the stream.
    pub fn download(&mut self, matrix: Matrix) -> Result<Vec<c64>> {
        let wide = self.temporary(Matrix { precision: Precision::Z, ..matrix })?;
        self.copy(wide.view(), matrix.view())?;
        let mut elements = vec![c64::ZERO; wide.view().elements()?];
        // SAFETY: both have this many.
        unsafe { self.transfer(elements.as_mut_ptr(), wide.pointer(), elements.len()) }.map(|()| elements)
    }

    /// The reverse. A real matrix gets the real parts.
    pub fn upload(&mut self, matrix: Matrix, elements: &[c64]) -> Result {
        let wide = self.temporary(Matrix { precision: Precision::Z, ..matrix })?;
        ensure(elements.len() == wide.view().elements()?)?;
        // SAFETY: both have this many.
        unsafe { self.transfer(wide.pointer(), elements.as_ptr(), elements.len()) }?;
        self.copy(matrix.view(), wide.view())
    }

    /// # Safety
    /// Both must lead to `count` elements.
    unsafe fn transfer<T>(&mut self, to: *mut T, from: *const T, count: usize) -> Result {
        let (size, stream) = (count * size_of::<T>(), self.queue.stream());
        // SAFETY: the caller's promise, and the host's memory outlasts the copy.
        hip(unsafe {
            hipMemcpyAsync(to.cast(), from.cast(), size, hipMemcpyDefault, stream)
                .and_then(|()| hipStreamSynchronize(stream))
        })
    }
}

fn hip(outcome: hip_backend::Result<()>) -> Result {
    outcome.map_err(|error| Error::Rocm(error.into()))
}
