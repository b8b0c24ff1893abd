//! Plans.
//!
//! One of cuFFT's serves both directions, in place or not, while rocFFT needs one for each and compiles kernels for it.
//! So those are made at their first use, and their work area is the stream's, whose size nobody has to know before.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;
use rocm_libraries::{Queue, fft};

use super::shape::{Domain, Kind, Shape};
use crate::driver::{self, Home};
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

static PLANS: Handles<Mutex<State>> = Handles::new(1);

/// A live handle.
pub struct Plan(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    stream: CUstream,
    made: Option<Arc<Made>>,
}

/// Graphs keep this after the plan is destroyed.
struct Made {
    home: Home,
    shape: Shape,
    variants: Mutex<BTreeMap<Variant, fft::Plan>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Variant {
    device: i32,
    is_forward: bool,
    is_in_place: bool,
}

impl Parameter<cufftHandle> for Plan {
    unsafe fn take(handle: cufftHandle) -> Result<Self> {
        PLANS.get(handle as usize).map(Self)
    }
}

impl Plan {
    pub fn create(shape: Option<Shape>) -> Result<cufftHandle> {
        let made = shape.map(Made::new).transpose()?;
        let handle = PLANS.insert(Mutex::new(State { made, ..State::default() }));
        handle.try_into().map_err(|_| Error::unsupported("making more than 2^31 plans"))
    }

    pub fn destroy(handle: cufftHandle) -> Result {
        PLANS.remove(handle as usize).map(|_| driver::give_back(Queue::give_back_scratch))
    }

    /// A plan gets its shape once.
    pub fn make(&self, shape: Shape) -> Result {
        let mut state = self.0.lock();
        if state.made.is_some() {
            return Err(Error::InvalidHandle);
        }
        state.made = Some(Made::new(shape)?);
        Ok(())
    }

    pub fn set_stream(&self, stream: CUstream) {
        self.0.lock().stream = stream;
    }

    /// `expected` is what the function that was called is for, if it says. A real transform has only one direction.
    ///
    /// # Safety
    /// The addresses must lead to arrays as the plan describes them.
    pub unsafe fn execute(
        &self,
        expected: Option<Kind>,
        input: *mut c_void,
        output: *mut c_void,
        direction: i32,
    ) -> Result {
        let state = self.0.lock();
        let (stream, made) = (state.stream, state.made.clone().ok_or(Error::InvalidHandle)?);
        drop(state);
        let kind = made.shape.kind;
        ensure(!input.is_null() && !output.is_null() && expected.is_none_or(|expected| expected == kind))?;
        let is_forward = match (kind.domain, direction) {
            (Domain::FromReal, _) | (Domain::Complex, CUFFT_FORWARD) => true,
            (Domain::ToReal, _) | (Domain::Complex, INVERSE) => false,
            _ => return Err(Error::InvalidValue),
        };
        made.home.enter()?;
        // SAFETY: the caller's promise.
        let work: driver::Work =
            Box::new(move |queue, _| Ok(unsafe { made.execute(queue, is_forward, input, output) }?));
        driver::enqueue(stream, false, work)
    }
}

const INVERSE: i32 = CUFFT_INVERSE as i32;

impl Made {
    fn new(shape: Shape) -> Result<Arc<Self>> {
        let home = Home::new()?;
        ROCFFT.load()?;
        Ok(Arc::new(Self { home, shape, variants: Mutex::default() }))
    }

    unsafe fn execute(
        &self,
        queue: &mut Queue,
        is_forward: bool,
        input: *mut c_void,
        output: *mut c_void,
    ) -> rocm_libraries::Result {
        let is_in_place = input == output;
        let mut variants = self.variants.lock();
        let plan = match variants.entry(Variant { device: queue.device(), is_forward, is_in_place }) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(fft::Plan::new(self.shape.transform(is_forward, is_in_place))?),
        };
        // SAFETY: the plan is for the queue's device, and the caller vouches for the arrays.
        unsafe { plan.execute(queue, input, output) }
    }
}
