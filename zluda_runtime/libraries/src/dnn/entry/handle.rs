//! The handle, and questions about the library.

use super::common::*;

pub fn cudnnCreate(handle: Out<cudnnHandle_t>) -> Result {
    handle.give(Dnn::create()?)
}

pub fn cudnnDestroy(handle: cudnnHandle_t) -> Result {
    if handle.is_null() { Ok(()) } else { Dnn::destroy(handle) }
}

pub fn cudnnSetStream(dnn: Dnn, stream: CUstream) -> Result {
    *dnn.stream.lock() = stream;
    Ok(())
}

pub fn cudnnGetStream(dnn: Dnn, stream: Out<CUstream>) -> Result {
    stream.give(*dnn.stream.lock())
}

/// It reports overflows in a form of batch normalisation that we do not have.
pub fn cudnnQueryRuntimeError(_: Dnn, status: Out<cudnnStatus_t>, _: cudnnErrQueryMode_t, _: *mut c_void) -> Result {
    status.give(CUDNN_STATUS_SUCCESS)
}

/// Each of NVIDIA's files checks that the others are of its version. Ours are one library.
pub fn cudnnGraphVersionCheck() -> Result {
    Ok(())
}

pub use self::{
    cudnnGraphVersionCheck as cudnnAdvInferVersionCheck, cudnnGraphVersionCheck as cudnnAdvTrainVersionCheck,
    cudnnGraphVersionCheck as cudnnAdvVersionCheck, cudnnGraphVersionCheck as cudnnCnnInferVersionCheck,
    cudnnGraphVersionCheck as cudnnCnnTrainVersionCheck, cudnnGraphVersionCheck as cudnnCnnVersionCheck,
    cudnnGraphVersionCheck as cudnnOpsInferVersionCheck, cudnnGraphVersionCheck as cudnnOpsTrainVersionCheck,
    cudnnGraphVersionCheck as cudnnOpsVersionCheck,
};
