//! A handle, which is nothing but settings: rocSPARSE's handles and workspaces belong to streams.

use std::sync::Arc;

use parking_lot::Mutex;
use rocm_libraries::sparse::SparseHandle;

use super::element::{Address, Factor};
use super::job::Job;
use crate::driver::{self, Home};
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

static HANDLES: Handles<Mutex<Settings>> = Handles::new(16);

#[derive(Clone, Copy)]
struct Settings {
    home: Home,
    stream: CUstream,
    pointer_mode: cusparsePointerMode_t,
    has_worked: bool,
}

/// A live handle, with its settings as they were when the call began.
#[derive(Clone)]
pub struct Sparse {
    settings: Settings,
    shared: Arc<Mutex<Settings>>,
}

/// The older routines, which use [`Sparse::find`], have another status for an unknown one.
impl Parameter<cusparseHandle_t> for Sparse {
    unsafe fn take(handle: cusparseHandle_t) -> Result<Self> {
        Self::find(handle).map_err(|_| Error::InvalidValue)
    }
}

impl Sparse {
    pub fn find(handle: cusparseHandle_t) -> Result<Self> {
        let shared = HANDLES.get(handle.0)?;
        let settings = *shared.lock();
        Ok(Self { settings, shared })
    }

    pub fn scalars_are_on_host(&self) -> bool {
        self.settings.pointer_mode == CUSPARSE_POINTER_MODE_HOST
    }

    /// Takes a copy of a scalar if it is on the host.
    pub fn factor(&self, address: Address, ty: cudaDataType) -> Result<Factor> {
        ensure(!address.is_null())?;
        if self.scalars_are_on_host() { Factor::read(address, ty) } else { Ok(Factor::on_device(address, ty)) }
    }

    /// Runs `work` in the stream's order. See [`driver::Work`] for what it may capture.
    pub fn submit(&self, work: impl Fn(&mut Job) -> Result + 'static) -> Result {
        self.enqueue(false, Box::new(work))
    }

    /// The same for work that writes a scalar. If that is on the host, it is there when this returns.
    pub fn answer(&self, work: impl Fn(&mut Job) -> Result + 'static) -> Result {
        self.enqueue(self.scalars_are_on_host(), Box::new(work))
    }

    /// The same for work whose outcome the host needs in either mode. It cannot be captured.
    pub fn ask<T: Send + 'static>(&self, work: impl Fn(&mut Job) -> Result<T> + 'static) -> Result<T> {
        let outcome = Arc::new(Mutex::new(None));
        let place = Arc::clone(&outcome);
        self.enqueue(true, Box::new(move |job| work(job).map(|value| *place.lock() = Some(value))))?;
        outcome.lock().take().ok_or(Error::Panicked)
    }

    /// For a routine of rocSPARSE's whose scalars cannot be on the device.
    pub fn ask_on_host(&self, work: impl Fn(&mut Job) -> Result + 'static) -> Result {
        if self.scalars_are_on_host() { self.ask(work) } else { Err(Error::unsupported("the device pointer mode")) }
    }

    fn enqueue(&self, waits: bool, work: Box<Work>) -> Result {
        let Settings { home, stream, has_worked, .. } = self.settings;
        home.enter()?;
        if !has_worked {
            // A graph could not tell the program that it is missing.
            ROCSPARSE.load()?;
            self.shared.lock().has_worked = true;
        }
        let is_on_host = self.scalars_are_on_host();
        driver::enqueue(stream, waits, Box::new(move |queue, target| work(&mut Job::new(queue, target, is_on_host))))
    }
}

type Work = dyn Fn(&mut Job) -> Result;

pub mod entry {
    use super::*;

    /// This does not load rocSPARSE, since MAGMA and others make handles that they never use.
    pub fn cusparseCreate(handle: Out<cusparseHandle_t>) -> Result {
        let (stream, pointer_mode) = (CUstream::NULL, CUSPARSE_POINTER_MODE_HOST);
        let settings = Settings { home: Home::new()?, stream, pointer_mode, has_worked: false };
        handle.give(HANDLES.insert(Mutex::new(settings)).into())
    }

    pub fn cusparseDestroy(handle: cusparseHandle_t) -> Result {
        if !handle.is_null() && HANDLES.remove(handle.0)?.lock().has_worked {
            driver::give_back(SparseHandle::give_back);
        }
        Ok(())
    }

    pub fn cusparseSetStream(sparse: Sparse, stream: CUstream) -> Result {
        sparse.shared.lock().stream = stream;
        Ok(())
    }

    pub fn cusparseGetStream(sparse: Sparse, stream: Out<CUstream>) -> Result {
        stream.give(sparse.settings.stream)
    }

    pub fn cusparseSetPointerMode(sparse: Sparse, mode: cusparsePointerMode_t) -> Result {
        known!(mode);
        sparse.shared.lock().pointer_mode = mode;
        Ok(())
    }

    pub fn cusparseGetPointerMode(sparse: Sparse, mode: Out<cusparsePointerMode_t>) -> Result {
        mode.give(sparse.settings.pointer_mode)
    }
}
