//! A handle, which is little more than a stream: MIOpen's and rocBLAS's handles belong to streams.

use std::sync::Arc;

use parking_lot::Mutex;
use rocm_libraries::raw::miopen::MIOPEN;
use rocm_libraries::{BlasHandle, Queue, convolution};

use super::Pass;
use super::pass::Buffer;
use crate::driver::{self, Home};
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

static HANDLES: Handles<Dnn> = Handles::new(16);

#[derive(Clone)]
pub struct Dnn {
    home: Home,
    pub stream: Arc<Mutex<CUstream>>,
}

impl Parameter<cudnnHandle_t> for Dnn {
    unsafe fn take(handle: cudnnHandle_t) -> Result<Self> {
        HANDLES.get(handle.0).map(Arc::unwrap_or_clone)
    }
}

impl Dnn {
    pub fn create() -> Result<cudnnHandle_t> {
        let home = Home::new()?;
        // Programs are ready for a failure here, and less so at their first convolution.
        MIOPEN.load()?;
        ROCBLAS.load()?;
        Ok(HANDLES.insert(Self { home, stream: Arc::default() }).into())
    }

    pub fn destroy(handle: cudnnHandle_t) -> Result {
        HANDLES.remove(handle.0)?;
        driver::give_back(Queue::give_back::<convolution::Miopen>);
        driver::give_back(Queue::give_back::<BlasHandle>);
        Ok(())
    }

    /// Runs a computation in the stream's order. See [`driver::Work`] for what it may capture.
    pub fn submit(&self, computation: impl Fn(&mut Pass) -> Result + 'static) -> Result {
        self.submit_in(Buffer::default(), computation)
    }

    /// The same with a workspace of the program's.
    pub fn submit_in(&self, workspace: Buffer, computation: impl Fn(&mut Pass) -> Result + 'static) -> Result {
        // A graph would find a wrong argument only at its launch.
        Pass::measure(&computation)?;
        self.home.enter()?;
        let stream = *self.stream.lock();
        driver::enqueue(stream, false, Box::new(move |queue, target| Pass::run(queue, target, workspace, &computation)))
    }
}
