//! rocSOLVER, which takes rocBLAS's handles and returns its statuses.

use super::rocblas::*;

include!("../generated/rocsolver.rs");
