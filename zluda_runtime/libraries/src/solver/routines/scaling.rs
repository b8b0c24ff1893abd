//! Brings a matrix near 1 before an iteration, and its results back afterwards.
//!
//! rocSOLVER squares elements as they come, and iterates to its limit on a NaN. NVIDIA's does neither. The factor is a
//! power of two, which changes no digit.

use std::ptr::null_mut;

use crate::prelude::*;
use crate::solver::matrix::Matrix;
use crate::solver::step::Step;
use crate::solver::view::View;

/// What `info` is to say in each case. An `unconverged` of 0 keeps rocSOLVER's count.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Verdicts {
    pub unconverged: i32,
    pub not_a_number: i32,
    pub infinite: i32,
}

impl Verdicts {
    pub fn always(value: i32) -> Self {
        Self { unconverged: value, not_a_number: value, infinite: value }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scaling {
    a: View,
    largest: *mut u64,
}

#[repr(C)]
struct Restoration {
    scaling: Scaling,
    vectors: [View; 2],
    info: *mut i32,
    verdicts: Verdicts,
}

impl Scaling {
    /// Scales each of the `count` members of `a`.
    pub fn apply(step: &mut Step, a: View, count: i32) -> Result<Self> {
        let scaling = Self { a, largest: step.array(count)? };
        step.set(scaling.largest.cast(), 0, 2 * count as usize)?;
        for name in ["carmine_solver_measure", "carmine_solver_scale"] {
            // SAFETY: both kernels take this.
            unsafe { step.launch(name, a.elements()?, &scaling) }?;
        }
        Ok(scaling)
    }

    /// Scales a column of values back. All the results of a member that was not finite become NaN.
    pub fn undo(self, step: &mut Step, values: Matrix, vectors: [Option<Matrix>; 2], report: Report) -> Result {
        let (info, verdicts) = report.unwrap_or((null_mut(), Verdicts::default()));
        let vectors = vectors.map(|matrix| matrix.unwrap_or(values.leading(0, 0)).view());
        let restoration = Restoration { scaling: Self { a: values.view(), ..self }, vectors, info, verdicts };
        // SAFETY: the kernel takes this.
        unsafe { step.launch("carmine_solver_restore", values.view().elements()?, &restoration) }
    }
}

type Report = Option<(*mut i32, Verdicts)>;
