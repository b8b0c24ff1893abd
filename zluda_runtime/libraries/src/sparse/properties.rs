//! `cusparseMatDescr_t`, which the older routines and cuSOLVER take.

use super::objects::{Object, Shared};
use crate::prelude::*;

/// An entry point may take it in place of a `cusparseMatDescr_t`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct MatDescr {
    pub kind: cusparseMatrixType_t,
    pub fill: cusparseFillMode_t,
    pub diagonal: cusparseDiagType_t,
    pub base: cusparseIndexBase_t,
}

object!(MatDescr: cusparseMatDescr_t);

pub mod entry {
    use super::*;

    pub fn cusparseCreateMatDescr(descriptor: Out<cusparseMatDescr_t>) -> Result {
        MatDescr::default().create(descriptor)
    }

    pub fn cusparseDestroyMatDescr(descriptor: cusparseMatDescr_t) -> Result {
        MatDescr::destroy(descriptor)
    }

    macro_rules! properties {
        ($($field:ident: $ty:ty, $set:ident, $get:ident;)*) => {$(
            pub fn $set(descriptor: Shared<MatDescr>, value: $ty) -> Result {
                known!(value);
                descriptor.change(|descriptor| descriptor.$field = value)
            }

            pub fn $get(descriptor: MatDescr) -> Result<Plain<$ty>> {
                Ok(Plain(descriptor.$field))
            }
        )*};
    }

    properties! {
        kind: cusparseMatrixType_t, cusparseSetMatType, cusparseGetMatType;
        fill: cusparseFillMode_t, cusparseSetMatFillMode, cusparseGetMatFillMode;
        diagonal: cusparseDiagType_t, cusparseSetMatDiagType, cusparseGetMatDiagType;
        base: cusparseIndexBase_t, cusparseSetMatIndexBase, cusparseGetMatIndexBase;
    }
}
