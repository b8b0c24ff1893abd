//! Generators of the program's own cuRAND, for the kinds whose sequences rest on tables that come only with it.

use std::sync::LazyLock;

use libloading::os::unix::Library;
use library_manifest::CURAND;

use crate::prelude::*;

pub const KINDS: [curandRngType_t; 4] =
    [CURAND_RNG_PSEUDO_MTGP32, CURAND_RNG_QUASI_SCRAMBLED_SOBOL32, CURAND_RNG_QUASI_SCRAMBLED_SOBOL64, CURAND_RNG_TEST];

static COPY: LazyLock<Option<Library>> = LazyLock::new(|| crate::copy::open(CURAND.sonames[0]));

/// `creator` is the function that the program has called.
pub fn create(creator: &str, kind: curandRngType_t) -> Result<curandGenerator_t> {
    COPY.as_ref().ok_or_else(|| Error::NeedsCopy { feature: format!("{kind:?}"), library: CURAND.title })?;
    let mut generator = curandGenerator_t::NULL;
    type Create = unsafe extern "C" fn(*mut curandGenerator_t, curandRngType_t) -> curandStatus_t;
    // SAFETY: both creators have this type, and the pointer leads to a handle.
    unsafe { call(creator, |create: Create| create(&mut generator, kind)) }.map(|()| generator)
}

/// # Safety
/// `F` must be the type of a pointer to the function called `name`.
pub unsafe fn call<F: Copy>(name: &str, call: impl FnOnce(F) -> curandStatus_t) -> Result {
    // SAFETY: the caller's promise.
    let function = COPY.as_ref().and_then(|copy| unsafe { copy.get::<F>(name.as_bytes()) }.ok());
    match call(*function.ok_or(Error::Unimplemented)?) {
        CURAND_STATUS_SUCCESS => Ok(()),
        CURAND_STATUS_TYPE_ERROR => Err(Error::InvalidType),
        CURAND_STATUS_OUT_OF_RANGE => Err(Error::InvalidValue),
        CURAND_STATUS_LENGTH_NOT_MULTIPLE => Err(Error::InvalidSize),
        CURAND_STATUS_ALLOCATION_FAILED => Err(Error::Driver(cuda_api::CUDA_ERROR_OUT_OF_MEMORY)),
        _ => Err(Error::Driver(cuda_api::CUDA_ERROR_LAUNCH_FAILED)),
    }
}
