//! Every entry point, under its C name.

use super::plan::Plan;
use super::shape::{Embedding, Kind, Shape};
use crate::error;
use crate::export::Status;
use crate::prelude::*;

impl Status for cufftResult {
    const SUCCESS: Self = CUFFT_SUCCESS;

    fn of(error: &Error) -> Self {
        match (error, error.kind()) {
            (Error::InvalidHandle, _) => CUFFT_INVALID_PLAN,
            (Error::InvalidSize, _) => CUFFT_INVALID_SIZE,
            (Error::InvalidType, _) => CUFFT_INVALID_TYPE,
            (_, error::Kind::Invalid) => CUFFT_INVALID_VALUE,
            (_, error::Kind::NotSupported) => CUFFT_NOT_SUPPORTED,
            (_, error::Kind::NotStarted) => CUFFT_SETUP_FAILED,
            (_, error::Kind::OutOfMemory) => CUFFT_ALLOC_FAILED,
            (_, error::Kind::Failed) => CUFFT_EXEC_FAILED,
        }
    }
}

/// No plan needs memory of the program's; see `plan`.
const WORK_AREA_SIZE: usize = 0;

/// Each way to describe a transform has up to four functions: to make a plan for it, to give it to an existing plan,
/// and to ask the size of its work area without and with a plan.
macro_rules! descriptions {
    ($(fn $describe:ident $parameters:tt $body:block $($role:ident $name:ident),*;)*) => {$(
        description!($describe $parameters $body);
        $(description!($role $name, $describe $parameters);)*
    )*};
}

macro_rules! description {
    ($describe:ident($($parameter:ident: $ty:ty),*) $body:block) => {
        /// # Safety
        /// Arrays must be null or have an element for each dimension.
        unsafe fn $describe($($parameter: $ty),*) -> Result<Shape> $body
    };
    (new $name:ident, $describe:ident($($parameter:ident: $ty:ty),*)) => {
        pub unsafe fn $name(plan: Out<cufftHandle>, $($parameter: $ty),*) -> Result {
            // SAFETY: the arguments are the program's.
            plan.give(Plan::create(Some(unsafe { $describe($($parameter),*) }?))?)
        }
    };
    (make $name:ident, $describe:ident($($parameter:ident: $ty:ty),*)) => {
        pub unsafe fn $name(plan: Plan, $($parameter: $ty,)* size: Option<Out<usize>>) -> Result {
            // SAFETY: the arguments are the program's.
            plan.make(unsafe { $describe($($parameter),*) }?)?;
            size.map_or(Ok(()), |size| size.give(WORK_AREA_SIZE))
        }
    };
    (estimate $name:ident, $describe:ident($($parameter:ident: $ty:ty),*)) => {
        pub unsafe fn $name($($parameter: $ty,)* size: Out<usize>) -> Result {
            // SAFETY: the arguments are the program's.
            unsafe { $describe($($parameter),*) }.and_then(|_| size.give(WORK_AREA_SIZE))
        }
    };
    (measure $name:ident, $describe:ident($($parameter:ident: $ty:ty),*)) => {
        pub unsafe fn $name(_: Plan, $($parameter: $ty,)* size: Out<usize>) -> Result {
            // SAFETY: the arguments are the program's.
            unsafe { $describe($($parameter),*) }.and_then(|_| size.give(WORK_AREA_SIZE))
        }
    };
}

fn embedding<I>(sizes: *mut I, stride: I, distance: I) -> Embedding<I> {
    Embedding { sizes, stride, distance }
}

descriptions! {
    fn line(x: i32, ty: cufftType, batch: i32) {
        Shape::basic(Kind::of(ty)?, &[x], batch)
    } new cufftPlan1d, make cufftMakePlan1d, estimate cufftEstimate1d, measure cufftGetSize1d;

    fn plane(x: i32, y: i32, ty: cufftType) {
        Shape::basic(Kind::of(ty)?, &[x, y], 1)
    } new cufftPlan2d, make cufftMakePlan2d, estimate cufftEstimate2d, measure cufftGetSize2d;

    fn volume(x: i32, y: i32, z: i32, ty: cufftType) {
        Shape::basic(Kind::of(ty)?, &[x, y, z], 1)
    } new cufftPlan3d, make cufftMakePlan3d, estimate cufftEstimate3d, measure cufftGetSize3d;

    fn many(rank: i32, lengths: *mut i32, input: *mut i32, in_stride: i32, in_distance: i32,
        output: *mut i32, out_stride: i32, out_distance: i32, ty: cufftType, batch: i32) {
        let sides = [embedding(input, in_stride, in_distance), embedding(output, out_stride, out_distance)];
        // SAFETY: the caller's promise.
        unsafe { Shape::many(Kind::of(ty)?, rank, lengths, sides, batch) }
    } new cufftPlanMany, make cufftMakePlanMany, estimate cufftEstimateMany, measure cufftGetSizeMany;

    fn many_64(rank: i32, lengths: *mut i64, input: *mut i64, in_stride: i64, in_distance: i64,
        output: *mut i64, out_stride: i64, out_distance: i64, ty: cufftType, batch: i64) {
        let sides = [embedding(input, in_stride, in_distance), embedding(output, out_stride, out_distance)];
        // SAFETY: the caller's promise.
        unsafe { Shape::many(Kind::of(ty)?, rank, lengths, sides, batch) }
    } make cufftMakePlanMany64, measure cufftGetSizeMany64;
}

/// The two functions that name data types have the size's place among their parameters, not after them.
macro_rules! typed {
    ($($name:ident: |$plan:pat_param, $shape:pat_param| $action:expr;)*) => {$(
        pub unsafe fn $name(
            $plan: Plan, rank: i32, lengths: *mut i64,
            input: *mut i64, in_stride: i64, in_distance: i64, in_type: cudaDataType,
            output: *mut i64, out_stride: i64, out_distance: i64, out_type: cudaDataType,
            batch: i64, size: Option<Out<usize>>, _sums: cudaDataType,
        ) -> Result {
            let sides = [embedding(input, in_stride, in_distance), embedding(output, out_stride, out_distance)];
            // SAFETY: the arguments are the program's.
            let $shape = unsafe { Shape::many(Kind::between(in_type, out_type)?, rank, lengths, sides, batch) }?;
            $action;
            size.map_or(Ok(()), |size| size.give(WORK_AREA_SIZE))
        }
    )*};
}

typed! {
    cufftXtMakePlanMany: |plan, shape| plan.make(shape)?;
    cufftXtGetSizeMany: |_, _| {};
}

pub fn cufftCreate(plan: Out<cufftHandle>) -> Result {
    plan.give(Plan::create(None)?)
}

pub fn cufftDestroy(plan: cufftHandle) -> Result {
    Plan::destroy(plan)
}

pub fn cufftSetStream(plan: Plan, stream: CUstream) -> Result {
    plan.set_stream(stream);
    Ok(())
}

pub fn cufftGetSize(_: Plan, size: Out<usize>) -> Result {
    size.give(WORK_AREA_SIZE)
}

/// This and the next two have nothing to do for an area of no bytes.
pub fn cufftSetWorkArea(_: Plan, _area: *mut c_void) -> Result {
    Ok(())
}

pub fn cufftSetAutoAllocation(_: Plan, _allocate: i32) -> Result {
    Ok(())
}

pub fn cufftXtSetWorkAreaPolicy(_: Plan, policy: cufftXtWorkAreaPolicy, size: Option<Out<usize>>) -> Result {
    ensure(policy.name().is_some())?;
    size.map_or(Ok(()), |size| size.give(WORK_AREA_SIZE))
}

pub unsafe fn cufftXtExec(plan: Plan, input: *mut c_void, output: *mut c_void, direction: i32) -> Result {
    // SAFETY: the arguments are the program's.
    unsafe { plan.execute(None, input, output, direction) }
}

macro_rules! executions {
    ($($name:ident($from:ty => $to:ty $(, $direction:ident)?): $ty:ident;)*) => {$(
        pub unsafe fn $name(plan: Plan, input: *mut $from, output: *mut $to $(, $direction: i32)?) -> Result {
            // SAFETY: the arguments are the program's.
            unsafe { plan.execute(Some(Kind::of($ty)?), input.cast(), output.cast(), $($direction +)? 0) }
        }
    )*};
}

executions! {
    cufftExecC2C([f32; 2] => [f32; 2], direction): CUFFT_C2C;
    cufftExecR2C(f32 => [f32; 2]): CUFFT_R2C;
    cufftExecC2R([f32; 2] => f32): CUFFT_C2R;
    cufftExecZ2Z([f64; 2] => [f64; 2], direction): CUFFT_Z2Z;
    cufftExecD2Z(f64 => [f64; 2]): CUFFT_D2Z;
    cufftExecZ2D([f64; 2] => f64): CUFFT_Z2D;
}

/// Until 10.0 the number was the toolkit's, which counts the minor version in tens.
macro_rules! releases {
    ($($module:ident: $major:literal, $minor:literal is $number:literal $(, for $library:literal)?;)*) => {$(
        $(exports! {
            $library from crate::fft::entry::$module:
            fn cufftGetVersion(version: *mut i32) -> cufftResult;
            fn cufftGetProperty(property: libraryPropertyType, value: *mut i32) -> cufftResult;
        })?

        pub mod $module {
            use crate::prelude::*;

            pub fn cufftGetVersion(version: Out<i32>) -> Result {
                version.give($number)
            }

            pub fn cufftGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
                value.give(crate::version::part(property, [$major, $minor, 0])?)
            }
        }
    )*};
}

releases! {
    v9_2: 9, 2 is 9020, for "libcufft_9_2";
    v10_0: 10, 0 is 10000, for "libcufft_10_0";
    v10: 10, 9 is 10900, for "libcufft_10";
    v11: 11, 4 is 11400, for "libcufft_11";
    newest: 12, 2 is 12200;
}

pub use newest::*;
