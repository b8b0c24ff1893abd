//! The settings of the Jacobi methods, which also keep how the last call went.

use super::prelude::*;
use crate::objects::{Object, Shared};
use crate::solver::routines::eigen::{Convergence, Jacobi};

#[derive(Clone, Default)]
pub struct JacobiInfo {
    pub settings: Jacobi,
    pub convergence: Convergence,
    pub was_batched: bool,
}

object!(JacobiInfo: syevjInfo_t, gesvdjInfo_t);

impl JacobiInfo {
    fn convergence(self) -> Result<Convergence> {
        if self.was_batched { Err(Error::unsupported("the convergence of a batch")) } else { Ok(self.convergence) }
    }
}

pub fn create_info<H: From<usize>>(handle: Out<H>) -> Result {
    JacobiInfo::default().create(handle)
}

pub fn cusolverDnDestroySyevjInfo(handle: syevjInfo_t) -> Result {
    JacobiInfo::destroy(handle)
}

pub fn cusolverDnDestroyGesvdjInfo(handle: gesvdjInfo_t) -> Result {
    JacobiInfo::destroy(handle)
}

pub fn set_tolerance(info: Shared<JacobiInfo>, tolerance: f64) -> Result {
    info.change(|info| info.settings.tolerance = tolerance)
}

pub fn set_most_sweeps(info: Shared<JacobiInfo>, sweeps: i32) -> Result {
    info.change(|info| info.settings.most_sweeps = sweeps)
}

pub fn set_sorting(info: Shared<JacobiInfo>, sorts: i32) -> Result {
    info.change(|info| info.settings.is_unsorted = sorts == 0)
}

pub fn get_residual(_: Solver, info: JacobiInfo, residual: Out<f64>) -> Result {
    residual.give(info.convergence()?.residual)
}

pub fn get_sweeps(_: Solver, info: JacobiInfo, sweeps: Out<i32>) -> Result {
    sweeps.give(info.convergence()?.sweeps)
}

pub use {create_info as cusolverDnCreateSyevjInfo, create_info as cusolverDnCreateGesvdjInfo};
pub use {get_residual as cusolverDnXsyevjGetResidual, get_residual as cusolverDnXgesvdjGetResidual};
pub use {get_sweeps as cusolverDnXsyevjGetSweeps, get_sweeps as cusolverDnXgesvdjGetSweeps};
pub use {set_most_sweeps as cusolverDnXsyevjSetMaxSweeps, set_most_sweeps as cusolverDnXgesvdjSetMaxSweeps};
pub use {set_sorting as cusolverDnXsyevjSetSortEig, set_sorting as cusolverDnXgesvdjSetSortEig};
pub use {set_tolerance as cusolverDnXsyevjSetTolerance, set_tolerance as cusolverDnXgesvdjSetTolerance};
