//! The solvers that may factor in a lower precision and then refine. These factor in the main one, as NVIDIA's do when
//! refinement would not pay, and so need no step of it.

use std::ptr::null_mut;

use super::prelude::*;
use crate::objects::{Object, Shared};
use crate::solver::routines::{lu, qr};

/// The count of steps with which NVIDIA's says that the factorisation failed.
const SINGULAR: i32 = -5;

#[derive(Clone, Copy)]
pub struct Refinement {
    precision: Option<cudaDataType>,
    most_steps: i32,
}

/// How the last call went.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    most_steps: i32,
}

object!(Refinement: cusolverDnIRSParams_t);
object!(Progress: cusolverDnIRSInfos_t);

impl Refinement {
    /// Starts a call, and gives the type of its matrices.
    fn begin(self, progress: &Shared<Progress>) -> Result<Type> {
        progress.change(|progress| progress.most_steps = self.most_steps)?;
        self.precision.ok_or(Error::InvalidValue)
    }
}

fn solve(solver: &Solver, system: [Matrix; 3], pivots: *mut i32, steps: &Out<i32>, info: Info) -> Result {
    let verdict =
        solver.ask(move |step| lu::solve_anew(step, system, pivots, info).and_then(|()| step.read_word(info)));
    steps.give(if verdict? == 0 { 0 } else { SINGULAR })
}

fn fit(solver: &Solver, system: [Matrix; 3], steps: &Out<i32>, info: Info) -> Result {
    let verdict = solver.ask(move |step| qr::fit(step, system, info).and_then(|()| step.read_word(info)));
    steps.give(if verdict? == 0 { 0 } else { SINGULAR })
}

entry_points! {
    #[names(cusolverDnSSgesv, cusolverDnSHgesv, cusolverDnSBgesv, cusolverDnSXgesv, cusolverDnDDgesv, cusolverDnDSgesv,
        cusolverDnDHgesv, cusolverDnDBgesv, cusolverDnDXgesv, cusolverDnCCgesv, cusolverDnCKgesv, cusolverDnCEgesv,
        cusolverDnCYgesv, cusolverDnZZgesv, cusolverDnZCgesv, cusolverDnZKgesv, cusolverDnZEgesv, cusolverDnZYgesv)]
    fn gesv<T>(
        solver, n: i32, nrhs: i32, a: *mut T, lda: i32, pivots: *mut i32, b: *mut T, ldb: i32, x: *mut T, ldx: i32,
        _work: Data, _size: usize, steps: Out<i32>, info: Info,
    ) reports info {
        let system = [matrix!(a, n, n, lda), matrix!(b, n, nrhs, ldb), matrix!(x, n, nrhs, ldx)];
        solve(&solver, system, pivots, &steps, info)
    }

    #[names(cusolverDnIRSXgesv)]
    fn expert_gesv(
        solver, settings: Refinement, progress: Shared<Progress>, n: i32, nrhs: i32, a: Data, lda: i32, b: Data,
        ldb: i32, x: Data, ldx: i32, _work: Data, _size: usize, steps: Out<i32>, info: Info,
    ) reports info {
        let ty = settings.begin(&progress)?;
        let system = [matrix!(a: ty, n, n, lda), matrix!(b: ty, n, nrhs, ldb), matrix!(x: ty, n, nrhs, ldx)];
        solve(&solver, system, null_mut(), &steps, info)
    }

    #[names(cusolverDnSSgels, cusolverDnSHgels, cusolverDnSBgels, cusolverDnSXgels, cusolverDnDDgels, cusolverDnDSgels,
        cusolverDnDHgels, cusolverDnDBgels, cusolverDnDXgels, cusolverDnCCgels, cusolverDnCKgels, cusolverDnCEgels,
        cusolverDnCYgels, cusolverDnZZgels, cusolverDnZCgels, cusolverDnZKgels, cusolverDnZEgels, cusolverDnZYgels)]
    fn gels<T>(
        solver, m: i32, n: i32, nrhs: i32, a: *mut T, lda: i32, b: *mut T, ldb: i32, x: *mut T, ldx: i32, _work: Data,
        _size: usize, steps: Out<i32>, info: Info,
    ) reports info {
        let system = [matrix!(a, m, n, lda), matrix!(b, m, nrhs, ldb), matrix!(x, n, nrhs, ldx)];
        require!(n: n <= m);
        fit(&solver, system, &steps, info)
    }

    #[names(cusolverDnIRSXgels)]
    fn expert_gels(
        solver, settings: Refinement, progress: Shared<Progress>, m: i32, n: i32, nrhs: i32, a: Data, lda: i32, b: Data,
        ldb: i32, x: Data, ldx: i32, _work: Data, _size: usize, steps: Out<i32>, info: Info,
    ) reports info {
        let ty = settings.begin(&progress)?;
        let system = [matrix!(a: ty, m, n, lda), matrix!(b: ty, m, nrhs, ldb), matrix!(x: ty, n, nrhs, ldx)];
        require!(n: n <= m);
        fit(&solver, system, &steps, info)
    }
}

size_queries! {
    #[names(cusolverDnSSgesv_bufferSize, cusolverDnSHgesv_bufferSize, cusolverDnSBgesv_bufferSize,
        cusolverDnSXgesv_bufferSize, cusolverDnDDgesv_bufferSize, cusolverDnDSgesv_bufferSize,
        cusolverDnDHgesv_bufferSize, cusolverDnDBgesv_bufferSize, cusolverDnDXgesv_bufferSize,
        cusolverDnCCgesv_bufferSize, cusolverDnCKgesv_bufferSize, cusolverDnCEgesv_bufferSize,
        cusolverDnCYgesv_bufferSize, cusolverDnZZgesv_bufferSize, cusolverDnZCgesv_bufferSize,
        cusolverDnZKgesv_bufferSize, cusolverDnZEgesv_bufferSize, cusolverDnZYgesv_bufferSize)]
    fn gesv_size<T>(i32, i32, *mut T, i32, *mut i32, *mut T, i32, *mut T, i32, Data => on_device);

    #[names(cusolverDnSSgels_bufferSize, cusolverDnSHgels_bufferSize, cusolverDnSBgels_bufferSize,
        cusolverDnSXgels_bufferSize, cusolverDnDDgels_bufferSize, cusolverDnDSgels_bufferSize,
        cusolverDnDHgels_bufferSize, cusolverDnDBgels_bufferSize, cusolverDnDXgels_bufferSize,
        cusolverDnCCgels_bufferSize, cusolverDnCKgels_bufferSize, cusolverDnCEgels_bufferSize,
        cusolverDnCYgels_bufferSize, cusolverDnZZgels_bufferSize, cusolverDnZCgels_bufferSize,
        cusolverDnZKgels_bufferSize, cusolverDnZEgels_bufferSize, cusolverDnZYgels_bufferSize)]
    fn gels_size<T>(i32, i32, i32, *mut T, i32, *mut T, i32, *mut T, i32, Data => on_device);

    #[names(cusolverDnIRSXgesv_bufferSize)]
    fn expert_gesv_size(Refinement, i32, i32 => on_device);

    #[names(cusolverDnIRSXgels_bufferSize)]
    fn expert_gels_size(Refinement, i32, i32, i32 => on_device);
}

pub fn cusolverDnIRSParamsCreate(handle: Out<cusolverDnIRSParams_t>) -> Result {
    Refinement { precision: None, most_steps: 50 }.create(handle)
}

pub fn cusolverDnIRSParamsDestroy(handle: cusolverDnIRSParams_t) -> Result {
    Refinement::destroy(handle)
}

pub fn cusolverDnIRSParamsSetSolverMainPrecision(settings: Shared<Refinement>, main: cusolverPrecType_t) -> Result {
    let precision = match main {
        CUSOLVER_R_32F => CUDA_R_32F,
        CUSOLVER_R_64F => CUDA_R_64F,
        CUSOLVER_C_32F => CUDA_C_32F,
        CUSOLVER_C_64F => CUDA_C_64F,
        _ => return Err(Error::InvalidValue),
    };
    settings.change(|settings| settings.precision = Some(precision))
}

pub fn cusolverDnIRSParamsSetSolverLowestPrecision(_: Refinement, lowest: cusolverPrecType_t) -> Result {
    ensure(lowest.name().is_some())
}

pub fn cusolverDnIRSParamsSetSolverPrecisions(
    settings: Shared<Refinement>,
    main: cusolverPrecType_t,
    lowest: cusolverPrecType_t,
) -> Result {
    cusolverDnIRSParamsSetSolverLowestPrecision(settings.get(), lowest)?;
    cusolverDnIRSParamsSetSolverMainPrecision(settings, main)
}

pub fn cusolverDnIRSParamsSetRefinementSolver(_: Refinement, method: cusolverIRSRefinement_t) -> Result {
    ensure(method.name().is_some())
}

pub fn cusolverDnIRSParamsSetMaxIters(settings: Shared<Refinement>, steps: i32) -> Result {
    settings.change(|settings| settings.most_steps = steps)
}

pub fn cusolverDnIRSParamsGetMaxIters(settings: Refinement, steps: Out<i32>) -> Result {
    steps.give(settings.most_steps)
}

pub fn cusolverDnIRSParamsSetMaxItersInner(_: Refinement, steps: i32) -> Result {
    ensure(steps >= 0)
}

/// A direct solution is as close as any number of steps could come.
pub fn accept_tolerance(_: Refinement, _: f64) -> Result {
    Ok(())
}

/// There is nothing to fall back from.
pub fn accept_fallback(_: Refinement) -> Result {
    Ok(())
}

pub fn cusolverDnIRSInfosCreate(handle: Out<cusolverDnIRSInfos_t>) -> Result {
    Progress::default().create(handle)
}

pub fn cusolverDnIRSInfosDestroy(handle: cusolverDnIRSInfos_t) -> Result {
    Progress::destroy(handle)
}

pub fn cusolverDnIRSInfosGetMaxIters(progress: Progress, steps: Out<i32>) -> Result {
    steps.give(progress.most_steps)
}

pub fn steps_taken(_: Progress, steps: Out<i32>) -> Result {
    steps.give(0)
}

pub use {accept_fallback as cusolverDnIRSParamsEnableFallback, accept_fallback as cusolverDnIRSParamsDisableFallback};
pub use {accept_tolerance as cusolverDnIRSParamsSetTol, accept_tolerance as cusolverDnIRSParamsSetTolInner};
pub use {steps_taken as cusolverDnIRSInfosGetNiters, steps_taken as cusolverDnIRSInfosGetOuterNiters};
