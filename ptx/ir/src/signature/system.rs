//! The functions that CUDA's driver provides to every module.

use ptx_parser::ScalarType::{self, B32, B64};

use super::{Effects, Memory, Ordering, State, Uniformity};
use crate::SystemCall;

impl SystemCall {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "vprintf" => Self::Printf,
            "__assertfail" => Self::AssertFail,
            "malloc" => Self::Malloc,
            "__nv_aligned_device_malloc" | "__nv_aligned_device_malloc_impl" | "__cuda_syscall_aligned_malloc" => {
                Self::AlignedMalloc
            }
            "free" => Self::Free,
            "cudaGraphSetConditional" => Self::SetConditional,
            _ => return None,
        })
    }

    /// The type of its result, and those of its parameters.
    pub fn prototype(self) -> (Option<ScalarType>, &'static [ScalarType]) {
        match self {
            Self::Printf => (Some(B32), &[B64, B64]),
            Self::AssertFail => (None, &[B64, B64, B32, B64, B32]),
            Self::Malloc => (Some(B64), &[B64]),
            Self::AlignedMalloc => (Some(B64), &[B64, B64]),
            Self::Free => (None, &[B64]),
            Self::SetConditional => (None, &[B64, B32]),
        }
    }

    pub fn effects(self) -> Effects {
        let touching = |state| Effects::touching(state, Uniformity::Divergent);
        match self {
            Self::Printf => Effects { reads: Some(Memory::Generic), ..touching(State::OUTPUT) },
            Self::AssertFail => Effects { reads: Some(Memory::Generic), ..touching(State::OUTPUT | State::FAULT) },
            Self::Malloc | Self::AlignedMalloc | Self::Free => touching(State::HEAP),
            Self::SetConditional => Effects::store(Memory::Global, Ordering::Relaxed),
        }
    }
}
