//! `cusparseMatDescr_t`, which the older routines and cuSOLVER take.

use super::job::Job;
use crate::objects::{Object, Shared};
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

impl MatDescr {
    /// No routine is left that would read half of a symmetric matrix.
    pub(super) fn check_general(&self) -> Result {
        let is_halved = matches!(self.kind, CUSPARSE_MATRIX_TYPE_SYMMETRIC | CUSPARSE_MATRIX_TYPE_HERMITIAN);
        if is_halved { Err(Error::InvalidType) } else { Ok(()) }
    }

    /// rocSPARSE's, for the length of the call. It has no type, since rocSPARSE solves only with general matrices.
    pub(super) fn describe(&self, job: &mut Job) -> Result<rocsparse_mat_descr> {
        let (As(fill), As(diagonal), As(base)) =
            (self.fill.try_into()?, self.diagonal.try_into()?, self.base.try_into()?);
        // SAFETY: the first makes a descriptor, and the others only store their arguments.
        unsafe {
            let raw = job.keep(|it| rocsparse_create_mat_descr(it))?;
            rocsparse_set_mat_fill_mode(raw, fill)?;
            rocsparse_set_mat_diag_type(raw, diagonal)?;
            rocsparse_set_mat_index_base(raw, base)?;
            Ok(raw)
        }
    }
}

pub mod entry {
    use super::*;

    pub fn cusparseCreateMatDescr(descriptor: Out<cusparseMatDescr_t>) -> Result {
        MatDescr::default().create(descriptor)
    }

    pub fn cusparseDestroyMatDescr(descriptor: cusparseMatDescr_t) -> Result {
        MatDescr::destroy(descriptor)
    }

    pub fn cusparseCopyMatDescr(to: Shared<MatDescr>, from: MatDescr) -> Result {
        to.change(|to| *to = from)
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
