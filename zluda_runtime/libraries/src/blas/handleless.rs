//! The interface of `cublas.h`, from before CUDA 4. It has no handles, takes scalars by value and options as letters,
//! returns its results, and keeps the status for `cublasGetError`. Each routine calls its `_v2` namesake.

use std::ptr::from_mut;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use rocm_libraries::{BlasHandle, Queue};

use super::Blas;
use super::zero_increments::*;
use crate::driver::{self, Home, cuMemAlloc_v2, cuMemFree_v2};
use crate::export::Status;
use crate::prelude::*;

static STREAM: AtomicUsize = AtomicUsize::new(0);
/// Of the last routine in any thread, as in NVIDIA's. So a success hides an earlier failure.
static STATUS: AtomicU32 = AtomicU32::new(CUBLAS_STATUS_SUCCESS.0);

/// NVIDIA's routines do not need this call either.
pub fn cublasInit() -> Result {
    Blas::unlisted().map(drop)
}

pub fn cublasShutdown() -> Result {
    STREAM.store(0, Ordering::Relaxed);
    driver::give_back(Queue::give_back::<BlasHandle>);
    Ok(())
}

pub fn cublasGetError() -> Result<Plain<cublasStatus_t>> {
    Ok(Plain(cublasStatus_t(STATUS.swap(CUBLAS_STATUS_SUCCESS.0, Ordering::Relaxed))))
}

pub fn cublasSetKernelStream(stream: CUstream) -> Result {
    STREAM.store(stream.0, Ordering::Relaxed);
    Ok(())
}

pub fn cublasAlloc(count: i32, element_size: i32, result: Out<*mut c_void>) -> Result {
    ensure(count > 0 && element_size > 0)?;
    Home::new()?;
    let mut address = 0;
    // SAFETY: the pointer leads to an address.
    unsafe { cuMemAlloc_v2(&mut address, count as usize * element_size as usize) }?;
    result.give(address as *mut c_void)
}

pub unsafe fn cublasFree(address: *mut c_void) -> Result {
    // SAFETY: the driver looks the address up, and the program is done with the memory.
    if address.is_null() { Ok(()) } else { Home::new().and_then(|_| unsafe { cuMemFree_v2(address as u64) }) }
}

/// Runs a routine with the default settings, in the thread's context and the stream that was set.
fn call<T>(routine: impl FnOnce(Blas) -> Result<T>) -> Result<Plain<T>> {
    let outcome = Blas::unlisted().and_then(|mut blas| {
        blas.settings.stream = CUstream(STREAM.load(Ordering::Relaxed));
        routine(blas)
    });
    STATUS.store(outcome.as_ref().map_or_else(Status::of, |_| CUBLAS_STATUS_SUCCESS).0, Ordering::Relaxed);
    outcome.map(Plain)
}

/// An argument of a `_v2` routine, made from a variable that outlives the call.
trait FromOld<Old>: Sized {
    fn from_old(value: &mut Old) -> Result<Self>;
}

macro_rules! conversions {
    ($($(<$t:ident>)? |$value:ident: $old:ty| -> $new:ty $body:block)*) => {$(
        impl$(<$t: Copy>)? FromOld<$old> for As<$new> {
            fn from_old($value: &mut $old) -> Result<Self> {
                Ok(As($body))
            }
        }
    )*};
}

conversions! {
    <T> |same: T| -> T { *same }
    |size: i32| -> i64 { (*size).into() }
    <T> |scalar: T| -> *const T { scalar }
    <T> |scalar: ByValue<T>| -> *const T { &scalar.0 }
    <T> |scalar: ByValue<T>| -> *mut T { &mut scalar.0 }
    <T> |input: *mut T| -> *const T { input.cast_const() }
    |letter: c_char| -> rocblas_operation {
        let operations = [rocblas_operation_none, rocblas_operation_transpose, rocblas_operation_conjugate_transpose];
        option(*letter, *b"NTC", operations)?
    }
    |letter: c_char| -> rocblas_fill { option(*letter, *b"LU", [rocblas_fill_lower, rocblas_fill_upper])? }
    |letter: c_char| -> rocblas_side { option(*letter, *b"LR", [rocblas_side_left, rocblas_side_right])? }
    |letter: c_char| -> rocblas_diagonal {
        option(*letter, *b"NU", [rocblas_diagonal_non_unit, rocblas_diagonal_unit])?
    }
}

fn option<T: Copy, const N: usize>(letter: c_char, letters: [u8; N], options: [T; N]) -> Result<T> {
    let position = letters.iter().position(|known| known.eq_ignore_ascii_case(&(letter as u8)));
    position.map(|index| options[index]).ok_or(Error::InvalidValue)
}

/// A row gives a routine's parameters and what it passes on. One with a result passes the place for that last.
macro_rules! handleless {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*) $(-> $result:ty)? = $target:ident($($argument:ident),*);)*) => {$(
        #[allow(unused_parens, unused_mut, reason = "depends on whether there is a result")]
        pub unsafe fn $name($(mut $parameter: $ty),*) -> Result<Plain<($($result)?)>> {
            call(|blas| {
                let mut result = Default::default();
                // SAFETY: the arguments are the program's, and each scalar is read or written before this returns.
                unsafe {
                    $target(
                        blas,
                        $(FromOld::from_old(&mut $argument)?,)*
                        $(As(from_mut::<$result>(&mut result).cast()))?
                    )
                }?;
                Ok(result)
            })
        }
    )*};
}

include!("../generated/handleless.rs");
