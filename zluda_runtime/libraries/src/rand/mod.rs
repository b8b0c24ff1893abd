//! libcurand, in kernels of our own that give NVIDIA's sequences. See docs/libraries/curand.md.

mod borrowed;
mod dealer;
mod distribution;
pub mod entry;
mod generator;
mod jumps;
mod poisson;
mod polynomial;
mod quasi;
mod twister;

use crate::error::Kind;
use crate::export::Status;
use crate::module::Module;
use crate::prelude::*;

static KERNELS: Module = module!("rand");

impl Status for curandStatus_t {
    const SUCCESS: Self = CURAND_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        match (error, error.kind()) {
            (Error::InvalidHandle, _) => CURAND_STATUS_NOT_INITIALIZED,
            (Error::InvalidSize, _) => CURAND_STATUS_LENGTH_NOT_MULTIPLE,
            // There is no status for what is not supported.
            (Error::InvalidType | Error::NeedsCopy { .. }, _) | (_, Kind::NotSupported) => CURAND_STATUS_TYPE_ERROR,
            (_, Kind::Invalid) => CURAND_STATUS_OUT_OF_RANGE,
            (_, Kind::NotStarted) => CURAND_STATUS_INITIALIZATION_FAILED,
            (_, Kind::OutOfMemory) => CURAND_STATUS_ALLOCATION_FAILED,
            (_, Kind::Failed) => CURAND_STATUS_LAUNCH_FAILURE,
        }
    }
}
