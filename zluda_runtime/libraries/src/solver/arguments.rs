//! How entry points are declared, and how they check their arguments.
//!
//! A routine tells which parameter is wrong by its negated position in `info`, as in LAPACK. The checks here know a
//! parameter by its name, and `entry_points!` knows the position of each name.

use super::handle::Solver;
use super::matrix::{Element, Matrix, Precision};
use crate::prelude::*;

/// Declares functions that take a handle, each under all its C names. In a generic one, the header's types decide `T`.
///
/// With `reports INFO`, the failure of a check goes there. `counting` lists the parameters in the order in which NVIDIA
/// numbers them, where that is not their own.
macro_rules! entry_points {
    ($(
        #[names($($name:ident),+)]
        fn $function:ident $(<$T:ident>)? ($solver:ident $(, $parameter:ident: $ty:ty)* $(,)?)
        $(reports $info:ident $(counting $counted:literal)?)? $body:block
    )*) => {$(
        /// # Safety
        /// The arguments must be what NVIDIA documents.
        pub unsafe fn $function $(<$T: Element>)? ($solver: Solver $(, $parameter: $ty)*) -> Result {
            let names = [$($($counted,)?)? stringify!($($parameter)*)][0];
            let info = [$($info,)? std::ptr::null_mut()][0];
            $crate::solver::arguments::report(&$solver, names, info, &|| {
                let outcome: Result = $body;
                outcome.map_err(Into::into)
            })
        }

        pub use {$($function as $name),+};
    )*};
}

/// Declares the queries for workspaces by the types of their parameters, which NVIDIA's do not check either. The
/// routines leave a workspace unused. Only the 64-bit interface's on the host is empty, since programs take an
/// allocation of 0 bytes for a failure.
macro_rules! size_queries {
    ($(
        #[names($($name:ident),+)]
        fn $function:ident $(<$T:ident>)? ($($before:ty),* => $($size:ident),+ $(=> $($after:ty),+)?);
    )*) => {$(
        pub fn $function $(<$T: Element>)? (
            _: Solver, $(_: $before,)* $($size: size_queries!(@place $size),)+ $($(_: $after),+)?
        ) -> Result {
            $($size.set(size_queries!(@value $size));)+
            Ok(())
        }

        pub use {$($function as $name),+};
    )*};
    (@place elements) => { Out<i32> };
    (@place $bytes:ident) => { Out<usize> };
    (@value elements) => { 1 };
    (@value on_host) => { 0 };
    (@value $bytes:ident) => { 256 };
}

/// Blames a parameter unless the condition holds.
macro_rules! require {
    ($($parameter:ident: $condition:expr),+) => {
        $($condition.then_some(()).ok_or($crate::solver::arguments::Failure::Parameter(stringify!($parameter)))?;)+
    };
}

/// An enumerator as ROCm has it.
macro_rules! choice {
    ($parameter:ident) => {
        $crate::solver::arguments::Choice::translate($parameter)
            .ok_or($crate::solver::arguments::Failure::Parameter(stringify!($parameter)))?
    };
}

/// A matrix from the parameters that describe it. An untyped pointer is followed by `: TYPE`.
macro_rules! matrix {
    ($data:ident $(: $ty:ident)?, $rows:expr, $columns:expr, $ld:expr) => {
        $crate::solver::arguments::matrix(
            (precision!($data $(: $ty)?), $data as *mut c_void),
            [i64::from($rows), i64::from($columns), i64::from($ld)],
            [stringify!($rows), stringify!($columns), stringify!($ld)],
        )?
    };
}

macro_rules! precision {
    ($data:ident) => {
        $crate::solver::arguments::precision_of($data)
    };
    ($data:ident: $ty:ident) => {
        $crate::solver::matrix::Precision::of($ty)
            .ok_or($crate::solver::arguments::Failure::Parameter(stringify!($ty)))?
    };
}

pub enum Failure {
    Parameter(&'static str),
    Other(Error),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}

pub fn report(solver: &Solver, names: &str, info: *mut i32, body: &dyn Fn() -> Result<(), Failure>) -> Result {
    let name = match body() {
        Ok(()) => return Ok(()),
        Err(Failure::Other(error)) => return Err(error),
        Err(Failure::Parameter(name)) => name,
    };
    if let Some(index) = names.split_whitespace().position(|each| each == name).filter(|_| !info.is_null()) {
        solver.submit(move |step| step.set(info, -1 - index as i32, 1))?;
    }
    Err(Error::InvalidValue)
}

pub fn precision_of<T: Element>(_: *const T) -> Precision {
    T::PRECISION
}

/// `sizes` and `names` are those of the rows, the columns and the leading dimension.
pub fn matrix(
    (precision, data): (Precision, *mut c_void),
    sizes: [i64; 3],
    names: [&'static str; 3],
) -> Result<Matrix, Failure> {
    if let Some(wrong) = sizes.iter().zip([0, 0, sizes[0]]).position(|(&size, least)| size < least) {
        return Err(Failure::Parameter(names[wrong]));
    }
    let [Ok(rows), Ok(columns), Ok(ld)] = sizes.map(i32::try_from) else {
        return Err(Error::unsupported("a matrix with a side of 2^31 or more").into());
    };
    let stride = i64::from(ld) * i64::from(columns);
    Ok(Matrix { precision, data, rows, columns, ld: ld.max(1), stride, count: 1 })
}

pub trait Choice {
    type Rocm;

    fn translate(self) -> Option<Self::Rocm>;
}

macro_rules! choices {
    ($($from:ty => $to:ty $({ $($theirs:pat => $ours:expr,)* })?;)*) => {$(
        impl Choice for $from {
            type Rocm = $to;

            fn translate(self) -> Option<$to> {
                choices!(@body self $($($theirs => $ours,)*)?)
            }
        }
    )*};
    (@body $value:ident) => { As::try_from($value).ok().map(|As(ours)| ours) };
    (@body $value:ident $($theirs:pat => $ours:expr,)+) => { match $value { $($theirs => Some($ours),)+ _ => None } };
}

choices! {
    cublasFillMode_t => rocblas_fill;
    cublasOperation_t => rocblas_operation;
    cublasSideMode_t => rocblas_side;
    cublasDiagType_t => rocblas_diagonal;
    cusolverEigMode_t => bool {
        CUSOLVER_EIG_MODE_NOVECTOR => false,
        CUSOLVER_EIG_MODE_VECTOR => true,
    };
    cusolverEigType_t => rocblas_eform {
        CUSOLVER_EIG_TYPE_1 => rocblas_eform_ax,
        CUSOLVER_EIG_TYPE_2 => rocblas_eform_abx,
        CUSOLVER_EIG_TYPE_3 => rocblas_eform_bax,
    };
    cusolverDirectMode_t => rocblas_direct {
        CUBLAS_DIRECT_FORWARD => rocblas_forward_direction,
        CUBLAS_DIRECT_BACKWARD => rocblas_backward_direction,
    };
    cusolverStorevMode_t => rocblas_storev {
        CUBLAS_STOREV_COLUMNWISE => rocblas_column_wise,
        CUBLAS_STOREV_ROWWISE => rocblas_row_wise,
    };
}

/// The letter that says which singular vectors are wanted.
impl Choice for i8 {
    type Rocm = rocblas_svect;

    fn translate(self) -> Option<rocblas_svect> {
        match self as u8 {
            b'A' => Some(rocblas_svect_all),
            b'S' => Some(rocblas_svect_singular),
            b'O' => Some(rocblas_svect_overwrite),
            b'N' => Some(rocblas_svect_none),
            _ => None,
        }
    }
}
