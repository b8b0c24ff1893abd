//! A handle, which is nothing but settings: rocBLAS's handles and all workspaces belong to streams.

use std::sync::Arc;

use parking_lot::Mutex;
use rocm_libraries::{BlasHandle, BlasModes, Queue};

use super::step::Step;
use super::temporaries::Temporaries;
use crate::driver::{self, Home};
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

static HANDLES: Handles<Mutex<Settings>> = Handles::new(16);

#[derive(Clone, Copy)]
pub struct Settings {
    home: Home,
    pub stream: CUstream,
    pub determinism: cusolverDeterministicMode_t,
    // These allow NVIDIA's to emulate a precision with a lower one. Here they are only kept.
    pub math_mode: cusolverMathMode_t,
    pub emulation_strategy: cudaEmulationStrategy,
    pub special_values: cudaEmulationSpecialValuesSupport,
    pub mantissa_control: cudaEmulationMantissaControl,
    pub mantissa_bits: i32,
    pub mantissa_offset: i32,
}

/// A live handle of the dense or the sparse interface, with its settings as they were when the call began.
pub struct Solver {
    pub settings: Settings,
    shared: Arc<Mutex<Settings>>,
}

impl Parameter<cusolverDnHandle_t> for Solver {
    unsafe fn take(handle: cusolverDnHandle_t) -> Result<Self> {
        Self::find(handle.0)
    }
}

impl Parameter<cusolverSpHandle_t> for Solver {
    unsafe fn take(handle: cusolverSpHandle_t) -> Result<Self> {
        Self::find(handle.0)
    }
}

impl Solver {
    pub fn create(home: Home) -> usize {
        HANDLES.insert(Mutex::new(Settings {
            home,
            stream: CUstream::NULL,
            determinism: CUSOLVER_DETERMINISTIC_RESULTS,
            math_mode: CUSOLVER_DEFAULT_MATH,
            emulation_strategy: CUDA_EMULATION_STRATEGY_DEFAULT,
            special_values: CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT,
            mantissa_control: CUDA_EMULATION_MANTISSA_CONTROL_DYNAMIC,
            mantissa_bits: 0,
            mantissa_offset: 0,
        }))
    }

    pub fn destroy(handle: usize) -> Result {
        HANDLES.remove(handle).map(drop)
    }

    pub fn give_back_workspaces() {
        driver::give_back(|| Queue::give_back::<Temporaries>().and_then(|()| Queue::give_back::<BlasHandle>()));
    }

    fn find(handle: usize) -> Result<Self> {
        let shared = HANDLES.get(handle)?;
        let settings = *shared.lock();
        Ok(Self { settings, shared })
    }

    pub fn change(self, change: impl FnOnce(&mut Settings)) -> Result {
        change(&mut self.shared.lock());
        Ok(())
    }

    /// The stream, for work that goes to the driver directly.
    pub fn stream(&self) -> Result<CUstream> {
        self.settings.home.enter().map(|()| self.settings.stream)
    }

    /// Runs a routine in the stream's order. See [`driver::Work`] for what it may capture.
    pub fn submit(&self, routine: impl Fn(&mut Step) -> Result + 'static) -> Result {
        self.enqueue(false, Box::new(routine))
    }

    /// The same for one that cannot fail, which in rocSOLVER has no `info`.
    pub fn submit_infallible(&self, info: *mut i32, routine: impl Fn(&mut Step) -> Result + 'static) -> Result {
        self.submit(move |step| routine(step).and_then(|()| step.set(info, 0, 1)))
    }

    /// Runs one that has something to tell the host, which no graph could.
    pub fn ask<R: 'static>(&self, routine: impl Fn(&mut Step) -> Result<R> + 'static) -> Result<R> {
        let answer = Arc::new(Mutex::new(None));
        let place = Arc::clone(&answer);
        self.enqueue(true, Box::new(move |step| routine(step).map(|found| *place.lock() = Some(found))))?;
        answer.lock().take().ok_or(Error::Panicked)
    }

    fn enqueue(&self, waits: bool, routine: Routine) -> Result {
        let is_deterministic = self.settings.determinism == CUSOLVER_DETERMINISTIC_RESULTS;
        let atomics = if is_deterministic { rocblas_atomics_not_allowed } else { rocblas_atomics_allowed };
        let modes = BlasModes { scalars: rocblas_pointer_mode_host, atomics, math: rocblas_default_math };
        let work = move |queue: &mut Queue, target: &_| Step::new(queue, target, modes)?.scope(|step| routine(step));
        driver::enqueue(self.stream()?, waits, Box::new(work))
    }
}

type Routine = Box<dyn Fn(&mut Step) -> Result>;
