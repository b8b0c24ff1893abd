//! The errors that end all work on the GPU, and stick.

use cuda_api::*;
use hip_backend::Fault;
use ptx_abi::services;

use super::Context;
use crate::error::{Error, Result};

impl Context {
    /// Follows every wait and query: takes in what kernels have reported, and keeps a fault for all later calls.
    #[inline(always)]
    pub fn settle<T>(&self, waited: hip_backend::Result<T>) -> Result<T> {
        match waited {
            Ok(answer) if hip_backend::fault().is_none() => {
                self.services.print_output();
                self.check().map(|()| answer)
            }
            _ => self.settle_failure(waited.map_err(Error::from)),
        }
    }

    #[cold]
    fn settle_failure<T>(&self, waited: Result<T>) -> Result<T> {
        let fatal = || waited.as_ref().err().filter(|error| is_fatal(error.code())).cloned();
        // A kernel reports its fault last, so reading that first cannot lose the message that goes with it.
        let fault = hip_backend::fault().map(explain).or_else(fatal);
        self.services.print_output();
        if let Some(fault) = fault {
            // The kernel may be another context's, which will not get this far again.
            for anchor in self.driver.contexts.find_all(|_| true) {
                anchor.context().inspect(|context| context.services.print_output()).ok();
            }
            self.driver.devices().iter().for_each(|device| device.fail(fault.clone()));
        }
        self.check().and(waited)
    }
}

fn explain(fault: Fault) -> Error {
    match fault {
        Fault::Alarm(word) => explain_report(services::Fault::from_word(word)),
        Fault::Address(Some(page)) => {
            Error::refused(CUDA_ERROR_ILLEGAL_ADDRESS, format!("a kernel used a bad address in the page at {page:#x}"))
        }
        Fault::Address(None) => Error::refused(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel used a bad address"),
        Fault::Instruction => Error::unable(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the GPU met an illegal instruction"),
        Fault::Resources => {
            Error::unable(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the GPU has no memory left for a kernel's stack")
        }
        Fault::Ecc => Error::refused(CUDA_ERROR_ECC_UNCORRECTABLE, "the GPU's memory has an error"),
        Fault::Exit => Error::Deinitialized,
        Fault::Other => Error::unable(CUDA_ERROR_LAUNCH_FAILED, "the GPU raised an exception, or was reset"),
    }
}

fn explain_report(fault: services::Fault) -> Error {
    use services::Fault;
    match fault {
        Fault::Trap => Error::refused(CUDA_ERROR_LAUNCH_FAILED, "a kernel trapped"),
        Fault::Assert => Error::refused(CUDA_ERROR_ASSERT, "an assertion in a kernel failed"),
        Fault::InvalidCall => Error::refused(CUDA_ERROR_INVALID_PC, "a kernel called through a bad pointer"),
        Fault::IllegalAddress => Error::refused(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel went outside a surface"),
        Fault::StackOverflow => {
            Error::unable(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel's stack overflowed; raise cudaLimitStackSize")
        }
        Fault::HostAtomic => Error::unable(
            CUDA_ERROR_INVALID_ADDRESS_SPACE,
            "a kernel used an atomic on pinned host memory, and this machine has no PCIe atomics; \
             use device or managed memory",
        ),
        Fault::MisalignedAddress => {
            Error::refused(CUDA_ERROR_MISALIGNED_ADDRESS, "a kernel made a misaligned access to a surface")
        }
    }
}

fn is_fatal(code: CUresult) -> bool {
    matches!(
        code,
        CUDA_ERROR_ILLEGAL_ADDRESS
            | CUDA_ERROR_LAUNCH_FAILED
            | CUDA_ERROR_LAUNCH_TIMEOUT
            | CUDA_ERROR_ASSERT
            | CUDA_ERROR_ECC_UNCORRECTABLE
    )
}
