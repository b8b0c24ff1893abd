//! The routines for sparse vectors.

use super::dense::Dense;
use super::element::{self, Address};
use super::handle::Sparse;
use super::job::Job;
use super::matrix::{self, Matrix};
use crate::prelude::*;

/// Gives the type that the two are computed in.
fn check(x: &Matrix, y: &Dense) -> Result<cudaDataType> {
    ensure(x.columns == y.rows)?;
    x.check_arrays().and(y.check_values())?;
    if x.ty == y.ty { Ok(element::widened(x.ty)) } else { Err(element::mixture(y.ty, [x.ty, y.ty], y.ty)) }
}

/// Runs `routine` on both in the type `ty`. Gives the values that it was given, which are copies if that is not theirs.
fn in_type(
    job: &mut Job,
    (x, y): (&Matrix, &Dense),
    ty: cudaDataType,
    routine: impl FnOnce(&mut Job, rocsparse_spvec_descr, rocsparse_dnvec_descr) -> Result,
) -> Result<[Dense; 2]> {
    let (x, y) = (job.with_values_in(x, ty)?, job.converted(y, ty)?);
    let (indices, values, index_type) = (x.indices.pointer(), x.values.pointer(), matrix::indextype(x.index_type));
    let (As(base), ty) = (x.base.try_into()?, element::datatype(ty)?);
    // SAFETY: it makes a descriptor.
    let sparse = unsafe {
        job.keep(|it| rocsparse_create_spvec_descr(it, x.columns, x.stored, indices, values, index_type, base, ty))
    }?;
    let dense = job.vector(&y)?;
    routine(job, sparse, dense).map(|()| [x.all_values(), y])
}

fn write_back(job: &Job, original: &Dense, changed: &Dense) -> Result {
    if original == changed { Ok(()) } else { job.copy(original, changed) }
}

pub mod entry {
    use super::*;

    pub fn cusparseGather(sparse: Sparse, y: Dense, x: Matrix) -> Result {
        check(&x, &y)?;
        sparse.submit(move |job| job.gather(&x, &y))
    }

    pub fn cusparseScatter(sparse: Sparse, x: Matrix, y: Dense) -> Result {
        check(&x, &y)?;
        sparse.submit(move |job| job.scatter(&x, &y))
    }

    pub fn cusparseAxpby(sparse: Sparse, alpha: Address, x: Matrix, beta: Address, y: Dense) -> Result {
        let ty = check(&x, &y)?;
        let (alpha, beta) = (sparse.factor(alpha, ty)?, sparse.factor(beta, ty)?);
        sparse.submit(move |job| {
            let [_, sum] = in_type(job, (&x, &y), ty, |job, x, y| {
                // SAFETY: the descriptors and the scalars are live.
                Ok(unsafe { rocsparse_axpby(job.handle()?, alpha.pointer(), x, beta.pointer(), y) }?)
            })?;
            write_back(job, &y, &sum)
        })
    }

    pub fn cusparseRot(sparse: Sparse, c: Address, s: Address, x: Matrix, y: Dense) -> Result {
        let ty = check(&x, &y)?;
        let (c, s) = (sparse.factor(c, ty)?, sparse.factor(s, ty)?);
        sparse.submit(move |job| {
            let [new_x, new_y] = in_type(job, (&x, &y), ty, |job, x, y| {
                // SAFETY: the descriptors and the scalars are live.
                Ok(unsafe { rocsparse_rot(job.handle()?, c.pointer(), s.pointer(), x, y) }?)
            })?;
            write_back(job, &x.all_values(), &new_x).and_then(|()| write_back(job, &y, &new_y))
        })
    }

    pub fn cusparseSpVV_bufferSize(
        _: Sparse,
        _: As<rocsparse_operation>,
        x: Matrix,
        y: Dense,
        _: Address,
        compute: cudaDataType,
        size: Out<usize>,
    ) -> Result {
        element::arithmetic(compute, [x.ty, y.ty], compute)?;
        size.give(crate::sparse::BUFFER_SIZE)
    }

    pub fn cusparseSpVV(
        sparse: Sparse,
        As(operation): As<rocsparse_operation>,
        x: Matrix,
        y: Dense,
        result: Address,
        compute: cudaDataType,
        _: Address,
    ) -> Result {
        check(&x, &y).and(ensure(!result.is_null()))?;
        if element::arithmetic(compute, [x.ty, y.ty], compute)? != compute {
            return Err(element::mixture(compute, [x.ty, y.ty], compute));
        }
        let conjugates = operation == rocsparse_operation_conjugate_transpose && element::is_complex(compute);
        let operation = if conjugates { operation } else { rocsparse_operation_none };
        let (stored, sum) = (if compute == CUDA_R_32I { x.ty } else { compute }, element::datatype(compute)?);
        sparse.answer(move |job| {
            let dot = |job: &mut Job, x, y| {
                let handle = job.handle()?;
                // SAFETY: the descriptors are live, and the result is where the handle's mode says.
                let call = |size: &mut _, buffer| unsafe {
                    rocsparse_spvv(handle, operation, x, y, result.pointer(), sum, size, buffer)
                };
                let buffer = job.workspace(|size| call(size, std::ptr::null_mut()))?;
                Ok(call(&mut 0, buffer)?)
            };
            in_type(job, (&x, &y), stored, dot).map(drop)
        })
    }
}
