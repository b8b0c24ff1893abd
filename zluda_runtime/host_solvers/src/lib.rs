//! The factorisations that cuSOLVER has and rocSOLVER lacks, on the processor and in double precision.
//!
//! Nothing that this crate exports is generic, so faer's large routines are compiled here, once.

#![forbid(unsafe_code)]

mod cholesky;
pub mod eigen;
mod ordering;
mod qr;
mod sparse;

pub use faer::c64;
use faer::dyn_stack::{MemBuffer, StackReq};
pub use ordering::Ordering;
pub use sparse::{Method, Solution, Sparse};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Error {
    #[error("the host has too little memory for the factorisation")]
    OutOfMemory,
    #[error("an index lies outside the matrix")]
    BadIndex,
}

impl From<faer::sparse::FaerError> for Error {
    fn from(_: faer::sparse::FaerError) -> Self {
        Self::OutOfMemory
    }
}

fn workspace(needs: &[StackReq]) -> Result<MemBuffer> {
    MemBuffer::try_new(StackReq::any_of(needs)).map_err(|_| Error::OutOfMemory)
}

/// For a factor, whose size a caller cannot foresee.
fn zeros<T: Clone + Default>(length: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(length).map_err(|_| Error::OutOfMemory)?;
    values.resize(length, T::default());
    Ok(values)
}

/// Real problems take a quarter of the work, and so are kept real.
trait Scalar: faer::traits::ComplexField<Real = f64> + Copy + Default {
    fn narrow(value: c64) -> Self;
    fn widen(self) -> c64;
}

impl Scalar for f64 {
    fn narrow(value: c64) -> Self {
        value.re
    }

    fn widen(self) -> c64 {
        self.into()
    }
}

impl Scalar for c64 {
    fn narrow(value: c64) -> Self {
        value
    }

    fn widen(self) -> c64 {
        self
    }
}

fn norm(vector: &[c64]) -> f64 {
    vector.iter().fold(0.0, |norm, x| x.norm().hypot(norm))
}
