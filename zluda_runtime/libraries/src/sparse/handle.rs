//! A handle, which is nothing but settings: rocSPARSE's handles and workspaces belong to streams.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::driver::Home;
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

static HANDLES: Handles<Mutex<Settings>> = Handles::new(16);

#[derive(Clone, Copy)]
struct Settings {
    stream: CUstream,
    pointer_mode: cusparsePointerMode_t,
}

/// A live handle, with its settings as they were when the call began.
#[derive(Clone)]
pub struct Sparse {
    settings: Settings,
    shared: Arc<Mutex<Settings>>,
}

impl Parameter<cusparseHandle_t> for Sparse {
    unsafe fn take(handle: cusparseHandle_t) -> Result<Self> {
        let shared = HANDLES.get(handle.0)?;
        let settings = *shared.lock();
        Ok(Self { settings, shared })
    }
}

pub mod entry {
    use super::*;

    /// This does not load rocSPARSE, since MAGMA and others make handles that they never use.
    pub fn cusparseCreate(handle: Out<cusparseHandle_t>) -> Result {
        Home::new()?;
        let settings = Settings { stream: CUstream::NULL, pointer_mode: CUSPARSE_POINTER_MODE_HOST };
        handle.give(HANDLES.insert(Mutex::new(settings)).into())
    }

    pub fn cusparseDestroy(handle: cusparseHandle_t) -> Result {
        HANDLES.remove(handle.0).map(drop)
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
