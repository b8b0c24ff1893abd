//! Every entry point, under its C name.

mod deprecated;
mod eigen;
mod factors;
mod general;
mod jacobi;
mod orderings;
mod refinement;
mod reflectors;
pub(super) mod release;
mod settings;
mod sparse;
mod svd;

pub use deprecated::*;
pub use eigen::*;
pub use factors::*;
pub use general::*;
pub use jacobi::*;
pub use orderings::*;
pub use refinement::*;
pub use reflectors::*;
pub use release::newest::*;
pub use settings::*;
pub use sparse::*;
pub use svd::*;

/// What they are written with. The short names keep NVIDIA's long signatures readable.
mod prelude {
    pub use crate::prelude::*;
    pub use crate::solver::handle::Solver;
    pub use crate::solver::matrix::{Element, Matrix, Pivots};

    pub type Fill = cublasFillMode_t;
    pub type Side = cublasSideMode_t;
    pub type Operation = cublasOperation_t;
    pub type Job = cusolverEigMode_t;
    pub type Type = cudaDataType;
    /// It holds only hints, so the routines do not look it up.
    pub type Params = cusolverDnParams_t;
    pub type Data = *mut c_void;
    pub type Input = *const c_void;
    pub type Info = *mut i32;
}
