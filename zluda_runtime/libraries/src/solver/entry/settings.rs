//! Handles and their settings.

use super::prelude::*;
use crate::driver::Home;
use crate::objects::Object;

pub fn cusolverDnCreate(handle: Out<cusolverDnHandle_t>) -> Result {
    let home = Home::new()?;
    // Programs are ready for a failure here, and less so at their first factorisation.
    ROCBLAS.load()?;
    ROCSOLVER.load()?;
    handle.give(cusolverDnHandle_t(Solver::create(home)))
}

pub fn cusolverDnDestroy(handle: cusolverDnHandle_t) -> Result {
    Solver::destroy(handle.0).map(|()| Solver::give_back_workspaces())
}

pub fn cusolverSpCreate(handle: Out<cusolverSpHandle_t>) -> Result {
    handle.give(cusolverSpHandle_t(Solver::create(Home::new()?)))
}

pub fn cusolverSpDestroy(handle: cusolverSpHandle_t) -> Result {
    Solver::destroy(handle.0)
}

macro_rules! settings {
    ($($set:ident, $get:ident: |$field:ident: $ty:ty| $is_valid:expr;)*) => {$(
        pub fn $set(solver: Solver, $field: $ty) -> Result {
            ensure($is_valid)?;
            solver.change(|settings| settings.$field = $field)
        }

        pub fn $get(solver: Solver, value: Out<$ty>) -> Result {
            value.give(solver.settings.$field)
        }
    )*};
}

settings! {
    cusolverDnSetStream, cusolverDnGetStream: |stream: CUstream| true;
    cusolverSpSetStream, cusolverSpGetStream: |stream: CUstream| true;
    cusolverDnSetDeterministicMode, cusolverDnGetDeterministicMode:
        |determinism: cusolverDeterministicMode_t| determinism.name().is_some();
    cusolverDnSetMathMode, cusolverDnGetMathMode: |math_mode: cusolverMathMode_t| math_mode.name().is_some();
    cusolverDnSetEmulationStrategy, cusolverDnGetEmulationStrategy:
        |emulation_strategy: cudaEmulationStrategy| emulation_strategy.name().is_some();
    cusolverDnSetEmulationSpecialValuesSupport, cusolverDnGetEmulationSpecialValuesSupport:
        |special_values: cudaEmulationSpecialValuesSupport| true;
    cusolverDnSetFixedPointEmulationMantissaControl, cusolverDnGetFixedPointEmulationMantissaControl:
        |mantissa_control: cudaEmulationMantissaControl| mantissa_control.name().is_some();
    cusolverDnSetFixedPointEmulationMaxMantissaBitCount, cusolverDnGetFixedPointEmulationMaxMantissaBitCount:
        |mantissa_bits: i32| mantissa_bits >= 0;
    cusolverDnSetFixedPointEmulationMantissaBitOffset, cusolverDnGetFixedPointEmulationMantissaBitOffset:
        |mantissa_offset: i32| true;
}

/// A choice among NVIDIA's algorithms, which all give the same result.
#[derive(Clone)]
pub struct Hints;

object!(Hints: cusolverDnParams_t);

pub fn cusolverDnCreateParams(params: Out<Params>) -> Result {
    Hints.create(params)
}

pub fn cusolverDnDestroyParams(params: Params) -> Result {
    Hints::destroy(params)
}

pub fn cusolverDnSetAdvOptions(_: Hints, function: cusolverDnFunction_t, algorithm: cusolverAlgMode_t) -> Result {
    ensure(function.name().is_some() && algorithm.name().is_some())
}
