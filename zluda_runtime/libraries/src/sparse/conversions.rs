//! The conversions that rocSPARSE has for fewer types than NVIDIA, or not at all.

use super::BUFFER_SIZE;
use super::dense::Dense;
use super::descriptors::Descriptor;
use super::element::{self, Address, Number};
use super::handle::Sparse;
use super::infos::Info;
use super::job::Job;
use super::matrix::{Format, Matrix};
use super::properties::MatDescr;
use crate::objects::Shared;
use crate::prelude::*;

/// The last has the size of an element.
#[repr(C)]
pub struct Compression(Dense, Matrix, Address, u32);

/// Each row of a dense matrix is searched by a warp.
const WARP: i64 = 32;

/// Finds the position at which each row of `dense` would start if it had only the elements that are not zero, and the
/// position of the end. Gives `sparse` those as its offsets, if it has room for them.
pub fn find_starts(job: &mut Job, dense: &Dense, sparse: &Matrix) -> Result<Compression> {
    let starts = job.temporary(dense.rows + 1, CUDA_R_64I)?;
    let compression = Compression(*dense, *sparse, starts, element::size(dense.ty) as u32);
    // SAFETY: that is the parameter of both, and the second is written for this block.
    unsafe {
        job.launch("count_rows", dense.rows * WARP, &compression)?;
        job.launch_as("sum_rows", [[1; 3], [256, 1, 1]], &compression).map(|()| compression)
    }
}

fn check_alike(sparse: &Matrix, dense: &Dense) -> Result {
    ensure(sparse.shape() == dense.shape() && [sparse.members, dense.members] == [1; 2])?;
    if sparse.ty == dense.ty { Ok(()) } else { Err(Error::unsupported("a conversion to another type")) }
}

/// Gives the dense matrix whose rows are the lines of the sparse one.
fn lines_of(dense: Dense, sparse: &Matrix) -> Result<Dense> {
    check_alike(sparse, &dense)?;
    sparse.in_one_of(&[Format::Csr, Format::Csc, Format::Coo, Format::BlockedEll])?;
    Ok(if sparse.format == Format::Csc { dense.transposed() } else { dense })
}

/// Transposes a matrix in 32-bit CSR, or only its pattern if it has no values.
fn transpose(job: &mut Job, from: &Matrix, to: &Matrix) -> Result {
    let (handle, [m, n, nnz]) = (job.handle()?, [from.rows, from.columns, from.stored].map(|count| count as i32));
    let action = if from.values.is_null() { rocsparse_action_symbolic } else { rocsparse_action_numeric };
    let (offsets, columns, As(base)) = (from.offsets.pointer(), from.indices.pointer(), from.base.try_into()?);
    // SAFETY: both matrices have these sizes. rocSPARSE only moves values, so any of the same size will do.
    unsafe {
        let buffer =
            job.workspace(|size| rocsparse_csr2csc_buffer_size(handle, m, n, nnz, offsets, columns, action, size))?;
        macro_rules! call {
            ($routine:ident, $from:expr, $to:expr) => {
                Ok($routine(
                    handle,
                    m,
                    n,
                    nnz,
                    $from.pointer(),
                    offsets,
                    columns,
                    $to.pointer(),
                    to.indices.pointer(),
                    to.offsets.pointer(),
                    action,
                    base,
                    buffer,
                )?)
            };
        }
        match element::size(from.ty) {
            16 => call!(rocsparse_zcsr2csc, from.values, to.values),
            8 => call!(rocsparse_dcsr2csc, from.values, to.values),
            size if size == 4 || from.values.is_null() => call!(rocsparse_scsr2csc, from.values, to.values),
            _ => {
                let (positions, origins) =
                    (job.temporary(from.stored, CUDA_R_32I)?, job.temporary(from.stored, CUDA_R_32I)?);
                rocsparse_create_identity_permutation(handle, nnz, positions.pointer())?;
                let outcome: Result = call!(rocsparse_scsr2csc, positions, origins);
                let values = from.all_values();
                outcome.and_then(|()| job.gather(&Matrix::picking(&values, origins, from.stored, to.values), &values))
            }
        }
    }
}

/// Moves each element of `array` to where `order` names, or from there.
fn permute(job: &mut Job, array: &Dense, order: Address, is_forward: bool) -> Result {
    let copy = job.copied(array, array.ty)?;
    match is_forward {
        true => job.gather(&Matrix::picking(array, order, array.rows, array.values), &copy),
        false => job.scatter(&Matrix::picking(array, order, array.rows, copy.values), array),
    }
}

fn older_csr(sizes: [i32; 3], arrays: [Address; 3], ty: cudaDataType, base: cusparseIndexBase_t) -> Result<Matrix> {
    let matrix = Matrix { base, ..Matrix::new(Format::Csr, sizes.map(i64::from), arrays, ty) }.checked()?;
    matrix.check_pattern().map(|()| matrix)
}

pub mod entry {
    use super::*;

    pub fn cusparseSparseToDense_bufferSize(
        _: Sparse,
        from: Matrix,
        to: Dense,
        _: cusparseSparseToDenseAlg_t,
        size: Out<usize>,
    ) -> Result {
        check_alike(&from, &to).and_then(|()| size.give(BUFFER_SIZE))
    }

    pub fn cusparseSparseToDense(
        sparse: Sparse,
        from: Matrix,
        to: Dense,
        _: cusparseSparseToDenseAlg_t,
        _: Address,
    ) -> Result {
        check_alike(&from, &to).and(from.check_arrays()).and(to.check_values())?;
        sparse.submit(move |job| job.clear(&to).and_then(|()| job.scatter(&from, &to)))
    }

    pub fn cusparseDenseToSparse_bufferSize(
        _: Sparse,
        from: Dense,
        to: Matrix,
        _: cusparseDenseToSparseAlg_t,
        size: Out<usize>,
    ) -> Result {
        lines_of(from, &to).and_then(|_| size.give(BUFFER_SIZE))
    }

    pub fn cusparseDenseToSparse_analysis(
        sparse: Sparse,
        from: Dense,
        to: Shared<Descriptor>,
        _: cusparseDenseToSparseAlg_t,
        _: Address,
    ) -> Result {
        let matrix = to.get().matrix;
        let lines = from.check_values().and(lines_of(from, &matrix))?;
        // There the program has chosen the blocks.
        if matrix.format == Format::BlockedEll {
            return Ok(());
        }
        to.set_size(sparse.ask(move |job| {
            let Compression(_, _, starts, _) = find_starts(job, &lines, &matrix)?;
            // SAFETY: that is the last of the starts.
            Ok(unsafe { job.queue.read_number(starts.skip(lines.rows, CUDA_R_64I).0) }?)
        })?)
    }

    /// It counts again, since the program may have made a new descriptor after the analysis.
    pub fn cusparseDenseToSparse_convert(
        sparse: Sparse,
        from: Dense,
        to: Matrix,
        _: cusparseDenseToSparseAlg_t,
        _: Address,
    ) -> Result {
        let lines = from.check_values().and(to.check_arrays()).and(lines_of(from, &to))?;
        sparse.submit(move |job| {
            if to.format == Format::BlockedEll {
                return job.gather(&to, &from);
            }
            let compression = find_starts(job, &lines, &to)?;
            // SAFETY: that is its parameter.
            unsafe { job.launch("fill_rows", lines.rows * WARP, &compression) }
        })
    }

    pub fn cusparseCsr2cscEx2_bufferSize(
        _: Sparse,
        m: i32,
        n: i32,
        nnz: i32,
        _: Address,
        _: Address,
        _: Address,
        _: Address,
        _: Address,
        _: Address,
        ty: cudaDataType,
        _: As<rocsparse_action>,
        _: As<rocsparse_index_base>,
        _: cusparseCsr2CscAlg_t,
        size: Out<usize>,
    ) -> Result {
        element::check_type(ty).and(ensure(m.min(n).min(nnz) >= 0))?;
        size.give(BUFFER_SIZE)
    }

    pub fn cusparseCsr2cscEx2(
        sparse: Sparse,
        m: i32,
        n: i32,
        nnz: i32,
        values: Address,
        offsets: Address,
        columns: Address,
        new_values: Address,
        new_offsets: Address,
        rows: Address,
        ty: cudaDataType,
        As(action): As<rocsparse_action>,
        base: cusparseIndexBase_t,
        _: cusparseCsr2CscAlg_t,
        _: Address,
    ) -> Result {
        let mut from = older_csr([m, n, nnz], [offsets, columns, values], ty, base)?;
        let to = older_csr([n, m, nnz], [new_offsets, rows, new_values], ty, base)?;
        match action {
            rocsparse_action_numeric => from.check_arrays().and(to.check_arrays())?,
            _ => from.values = Address::NULL,
        }
        sparse.submit(move |job| transpose(job, &from, &to))
    }

    /// Sorts a matrix in place, and has the info remember how.
    pub fn csru2csr<T: Number>(
        handle: cusparseHandle_t,
        m: i32,
        n: i32,
        nnz: i32,
        properties: MatDescr,
        values: *mut T,
        offsets: Address,
        columns: Address,
        info: Info,
        _: Address,
    ) -> Result {
        let matrix = older_csr([m, n, nnz], [offsets, columns, Address(values as usize)], T::TYPE, properties.base)?;
        matrix.check_arrays()?;
        Sparse::find(handle)?.submit(move |job| {
            let (handle, descr, memory) =
                (job.handle()?, properties.describe(job)?, job.memory(nnz.into(), CUDA_R_32I)?);
            let (offsets, columns, order) = (offsets.pointer(), columns.pointer(), Address(memory.raw()));
            *info.order() = Some((matrix.stored, memory));
            // SAFETY: the arrays have these sizes.
            unsafe {
                rocsparse_create_identity_permutation(handle, nnz, order.pointer())?;
                let buffer =
                    job.workspace(|size| rocsparse_csrsort_buffer_size(handle, m, n, nnz, offsets, columns, size))?;
                rocsparse_csrsort(handle, m, n, nnz, descr, offsets, columns, order.pointer(), buffer)?;
            }
            permute(job, &matrix.all_values(), order, true)
        })
    }

    /// Undoes that.
    pub fn csr2csru<T: Number>(
        handle: cusparseHandle_t,
        m: i32,
        n: i32,
        nnz: i32,
        properties: MatDescr,
        values: *mut T,
        offsets: Address,
        columns: Address,
        info: Info,
        _: Address,
    ) -> Result {
        let matrix = older_csr([m, n, nnz], [offsets, columns, Address(values as usize)], T::TYPE, properties.base)?;
        matrix.check_arrays()?;
        Sparse::find(handle)?.submit(move |job| {
            let order = info.order();
            let (_, order) = order.as_ref().filter(|(count, _)| *count == matrix.stored).ok_or(Error::InvalidValue)?;
            let arrays = [matrix.all_values(), matrix.pattern()[1]];
            arrays.iter().try_for_each(|array| permute(job, array, Address(order.raw()), false))
        })
    }

    also! {
        csru2csr: cusparseScsru2csr cusparseDcsru2csr cusparseCcsru2csr cusparseZcsru2csr;
        csr2csru: cusparseScsr2csru cusparseDcsr2csru cusparseCcsr2csru cusparseZcsr2csru;
    }
}
