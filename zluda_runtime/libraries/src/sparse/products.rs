//! Products of a sparse matrix with dense vectors and matrices.

use std::ptr::null_mut;
use std::sync::Arc;

use parking_lot::Mutex;
use rocm_libraries::sparse::Owned;

use super::BUFFER_SIZE;
use super::dense::Dense;
use super::descriptors::Descriptor;
use super::element::{self, Address, Factor, Number};
use super::handle::Sparse;
use super::job::Job;
use super::matrix::{Format, Matrix};
use super::properties::MatDescr;
use super::sorted::{self, Part};
use crate::objects::Shared;
use crate::prelude::*;

/// `c = alpha * operation(a) * b + beta * c`.
#[derive(Clone)]
struct Product {
    a: Matrix,
    operation: rocsparse_operation,
    b: Dense,
    c: Dense,
    /// Of the scalars.
    compute: cudaDataType,
    /// The program chose an algorithm that gives the same bits each time.
    is_repeatable: bool,
    balance: Option<Arc<Balance>>,
}

/// rocSPARSE's plan for sharing rows of unequal lengths out evenly, in products with vectors.
///
/// It goes stale if the pattern changes, which a program promises not to let happen only by preprocessing the matrix,
/// and only for the calls that are given the same buffer.
pub struct Balance {
    buffer: Address,
    /// Made by the first product, with the matrix that it describes.
    plan: Mutex<Option<(Matrix, Owned<rocsparse_spmat_descr>)>>,
}

#[repr(C)]
struct KernelArguments([Factor; 2], Matrix, Dense, Dense);

impl Product {
    fn new(a: Matrix, operation: rocsparse_operation, b: Dense, c: Dense, compute: cudaDataType) -> Result<Self> {
        ensure(a.shape_after(operation) == [c.rows, b.rows] && b.columns == c.columns)?;
        ensure([a.members, b.members].iter().all(|&count| count == 1 || count == c.members))?;
        ensure(c.members == 1 || c.stride != 0)?;
        element::arithmetic(compute, [a.ty, b.ty], c.ty)?;
        if a.format == Format::SlicedEll && !(b.is_vector() && c.is_vector()) {
            return Err(Error::unsupported("multiplying a matrix in Sliced ELL by more than a vector"));
        }
        let operation = match operation {
            rocsparse_operation_none => operation,
            _ if matches!(a.format, Format::Bsr | Format::BlockedEll) => {
                return Err(Error::unsupported(format!("transposing a matrix in the format {:?}", a.format)));
            }
            _ if element::is_complex(a.ty) => operation,
            _ => rocsparse_operation_transpose,
        };
        Ok(Self { a, operation, b, c, compute, is_repeatable: false, balance: None })
    }

    fn submit(self, sparse: &Sparse, alpha: Address, beta: Address) -> Result {
        self.a.check_arrays().and(self.b.check_values()).and(self.c.check_values())?;
        let factors = [sparse.factor(alpha, self.compute)?, sparse.factor(beta, self.compute)?];
        sparse.submit(move |job| self.run(job, factors))
    }

    fn run(&self, job: &mut Job, factors: [Factor; 2]) -> Result {
        if self.a.stored == 0 || self.c.count() == 0 {
            return job.scale(&self.c, factors[1]);
        }
        let ty = element::widened(self.compute);
        let (a, b) = match self.takes_factors_as_they_are(job, ty)? {
            true => (self.a, self.b),
            false => (job.with_values_in(&self.a, ty)?, job.converted(&self.b, ty)?),
        };
        if a.format == Format::SlicedEll && self.operation != rocsparse_operation_none {
            return self.transposed_slices(job, &a, &b, factors);
        }
        job.accumulate(&self.c, factors, ty, true, |job, c, factors| {
            if c.members > 1 && matches!(a.format, Format::Csr | Format::Coo) {
                let strides = if a.members == 1 { [0; 3] } else { a.strides };
                return self.by_matrix(job, &Matrix { members: c.members, strides, ..a }, &b, c, factors);
            }
            (0..c.members).try_for_each(|index| {
                let (a, b, c) = (a.member(index % a.members), b.member(index % b.members), c.member(index));
                match a.format {
                    _ if !self.suits_rocsparse() => by_own_kernel(job, &a, &b, &c, factors),
                    _ if b.is_vector() && c.is_vector() => self.by_vector(job, &a, &b, &c, factors),
                    _ => self.by_matrix(job, &a, &b, &c, factors),
                }
            })
        })
    }

    /// rocSPARSE's Blocked ELL has another layout, and its Sliced ELL is too new to rely on.
    fn suits_rocsparse(&self) -> bool {
        !matches!(self.a.format, Format::BlockedEll | Format::SlicedEll | Format::Row)
    }

    fn takes_factors_as_they_are(&self, job: &mut Job, ty: cudaDataType) -> Result<bool> {
        Ok(self.suits_rocsparse()
            && match (self.a.ty, self.b.ty) {
                (CUDA_R_8I, CUDA_R_8I) => true,
                (CUDA_R_16F, CUDA_R_16F) | (CUDA_R_16BF, CUDA_R_16BF) => job.queue.sparse_takes_halves()?,
                (a, b) => element::is_full(a) && b == ty && self.b.is_vector() && self.c.is_vector(),
            })
    }

    /// Takes the slices for COO, which needs no order when it is transposed. The padding adds to an extra element.
    fn transposed_slices(&self, job: &mut Job, a: &Matrix, x: &Dense, [alpha, beta]: [Factor; 2]) -> Result {
        let list = sorted::listed(job, a, Part::Whole, true)?;
        // The padding of the last slice counts among the elements, so its rows must count too.
        let (rows, columns) = (a.rows + a.side, a.columns + 1);
        let a = Matrix { offsets: list.indices, indices: list.offsets, rows, columns, ..list };
        let term = job.like(&Dense::vector(Address::NULL, columns, a.ty), a.ty)?;
        self.by_vector(job, &a, &Dense { rows, ..*x }, &term, [Factor::one(a.ty), Factor::zero(a.ty)])?;
        job.combine(&self.c, alpha, &term, beta)
    }

    fn by_vector(&self, job: &mut Job, a: &Matrix, x: &Dense, y: &Dense, [alpha, beta]: [Factor; 2]) -> Result {
        let (handle, ty) = (job.handle_for(&alpha)?, element::datatype(y.ty)?);
        let (x, y, alpha, beta) = (job.vector(x)?, job.vector(y)?, alpha.pointer(), beta.pointer());
        // SAFETY: the descriptors and the scalars are live, and none of these algorithms needs a buffer.
        let call = |a, algorithm, stage| unsafe {
            rocsparse_spmv(handle, self.operation, alpha, a, x, beta, y, ty, algorithm, stage, &mut 0, null_mut())
        };
        if let Some(balance) = &self.balance {
            let (mut plan, algorithm) = (balance.plan.lock(), rocsparse_spmv_alg_csr_adaptive);
            // The program may give the descriptor other values, and we may have a new copy of them.
            let pattern = Matrix { values: Address::NULL, ..*a };
            let descriptor = match plan.as_ref().filter(|(known, _)| *known == pattern) {
                Some((_, descriptor)) => descriptor.raw(),
                None => {
                    job.queue.collect()?;
                    let descriptor = a.for_rocsparse()?.describe(job.queue.device())?;
                    call(descriptor.raw(), algorithm, rocsparse_spmv_stage_preprocess)?;
                    plan.insert((pattern, descriptor)).1.raw()
                }
            };
            // SAFETY: it only stores the address.
            unsafe { rocsparse_spmat_set_values(descriptor, a.values.pointer()) }?;
            return Ok(call(descriptor, algorithm, rocsparse_spmv_stage_compute)?);
        }
        // These are the ones that need no analysis.
        let algorithm = match a.format {
            Format::Csr | Format::Csc => rocsparse_spmv_alg_csr_rowsplit,
            Format::Bsr => rocsparse_spmv_alg_bsr,
            _ => rocsparse_spmv_alg_coo,
        };
        Ok(call(job.sparse(a)?, algorithm, rocsparse_spmv_stage_compute)?)
    }

    fn by_matrix(&self, job: &mut Job, a: &Matrix, b: &Dense, c: &Dense, [alpha, beta]: [Factor; 2]) -> Result {
        let is_segmented = self.is_repeatable && a.format == Format::Coo;
        let algorithm = if is_segmented { rocsparse_spmm_alg_coo_segmented } else { rocsparse_spmm_alg_default };
        let (handle, ty) = (job.handle_for(&alpha)?, element::datatype(c.ty)?);
        let (a, (b, on_b), (c, _)) = (job.sparse(a)?, job.dense(b)?, job.dense(c)?);
        let (on_a, alpha, beta) = (self.operation, alpha.pointer(), beta.pointer());
        // SAFETY: the descriptors and the scalars are live, and neither algorithm has an analysis.
        let call = |stage, size: &mut _, buffer| unsafe {
            rocsparse_spmm(handle, on_a, on_b, alpha, a, b, beta, c, ty, algorithm, stage, size, buffer)
        };
        let buffer = job.workspace(|size| call(rocsparse_spmm_stage_buffer_size, size, null_mut()))?;
        Ok(call(rocsparse_spmm_stage_compute, &mut 0, buffer)?)
    }
}

fn by_own_kernel(job: &Job, a: &Matrix, b: &Dense, c: &Dense, factors: [Factor; 2]) -> Result {
    let name = match c.ty {
        CUDA_R_32I => "multiply_i32",
        CUDA_R_32F => "multiply_f32",
        CUDA_R_64F => "multiply_f64",
        CUDA_C_32F => "multiply_c32",
        _ => "multiply_c64",
    };
    // SAFETY: that is their parameter.
    unsafe { job.launch(name, c.count(), &KernelArguments(factors, *a, *b, *c)) }
}

pub mod entry {
    use super::*;

    type Operation = As<rocsparse_operation>;

    pub fn cusparseSpMV_bufferSize(
        _: Sparse,
        As(operation): Operation,
        _: Address,
        a: Matrix,
        x: Dense,
        _: Address,
        y: Dense,
        compute: cudaDataType,
        _: cusparseSpMVAlg_t,
        size: Out<usize>,
    ) -> Result {
        Product::new(a, operation, x, y, compute).and_then(|_| size.give(BUFFER_SIZE))
    }

    pub fn cusparseSpMV_preprocess(
        _: Sparse,
        As(operation): Operation,
        _: Address,
        a: Shared<Descriptor>,
        x: Dense,
        _: Address,
        y: Dense,
        compute: cudaDataType,
        _: cusparseSpMVAlg_t,
        buffer: Address,
    ) -> Result {
        let product = Product::new(a.get().matrix, operation, x, y, compute)?;
        let is_by_rows = product.a.format == Format::Csr && operation == rocsparse_operation_none;
        a.change(|a| a.balance = is_by_rows.then(|| Arc::new(Balance { buffer, plan: Mutex::new(None) })))
    }

    pub fn cusparseSpMV(
        sparse: Sparse,
        As(operation): Operation,
        alpha: Address,
        a: Descriptor,
        x: Dense,
        beta: Address,
        y: Dense,
        compute: cudaDataType,
        algorithm: cusparseSpMVAlg_t,
        buffer: Address,
    ) -> Result {
        // A balanced product adds the parts of a long row in any order.
        let may_balance = operation == rocsparse_operation_none && algorithm != CUSPARSE_SPMV_CSR_ALG2;
        let balance = a.balance.filter(|balance| may_balance && balance.buffer == buffer);
        Product { balance, ..Product::new(a.matrix, operation, x, y, compute)? }.submit(&sparse, alpha, beta)
    }

    pub fn cusparseSpMM_bufferSize(
        _: Sparse,
        As(on_a): Operation,
        As(on_b): Operation,
        _: Address,
        a: Matrix,
        b: Dense,
        _: Address,
        c: Dense,
        compute: cudaDataType,
        _: cusparseSpMMAlg_t,
        size: Out<usize>,
    ) -> Result {
        Product::new(a, on_a, b.after(on_b), c, compute).and_then(|_| size.give(BUFFER_SIZE))
    }

    pub fn cusparseSpMM_preprocess(
        _: Sparse,
        As(on_a): Operation,
        As(on_b): Operation,
        _: Address,
        a: Matrix,
        b: Dense,
        _: Address,
        c: Dense,
        compute: cudaDataType,
        _: cusparseSpMMAlg_t,
        _: Address,
    ) -> Result {
        Product::new(a, on_a, b.after(on_b), c, compute).map(drop)
    }

    pub fn cusparseSpMM(
        sparse: Sparse,
        As(on_a): Operation,
        As(on_b): Operation,
        alpha: Address,
        a: Matrix,
        b: Dense,
        beta: Address,
        c: Dense,
        compute: cudaDataType,
        algorithm: cusparseSpMMAlg_t,
        _: Address,
    ) -> Result {
        let is_repeatable = algorithm == CUSPARSE_SPMM_COO_ALG2;
        Product { is_repeatable, ..Product::new(a, on_a, b.after(on_b), c, compute)? }.submit(&sparse, alpha, beta)
    }

    /// A dense matrix by a sparse vector, which is the transpose of a sparse row by a dense matrix.
    pub fn gemvi<T: Number>(
        handle: cusparseHandle_t,
        As(operation): Operation,
        m: i32,
        n: i32,
        alpha: Address,
        a: *const T,
        lda: i32,
        nnz: i32,
        values: Address,
        indices: Address,
        beta: Address,
        y: Address,
        base: cusparseIndexBase_t,
        _: Address,
    ) -> Result {
        let a = Dense::matrix(Address(a as usize), [m, n, lda].map(i64::from), T::TYPE, false)?.after(operation);
        let x = Matrix::new(Format::Row, [1, a.columns, nnz.into()], [Address::NULL, indices, values], T::TYPE);
        let (x, y) = (Matrix { base, ..x }.checked()?, Dense::vector(y, a.rows, T::TYPE).transposed());
        Product::new(x, rocsparse_operation_none, a.transposed(), y, T::TYPE)?.submit(
            &Sparse::find(handle)?,
            alpha,
            beta,
        )
    }

    /// A dense matrix by one in CSC, which is the transpose of one in CSR by a dense one.
    pub fn gemmi<T: Number>(
        handle: cusparseHandle_t,
        m: i32,
        n: i32,
        k: i32,
        nnz: i32,
        alpha: Address,
        a: *const T,
        lda: i32,
        values: Address,
        offsets: Address,
        indices: Address,
        beta: Address,
        c: Address,
        ldc: i32,
    ) -> Result {
        let transposed = |at, sizes: [i32; 3]| Dense::matrix(at, sizes.map(i64::from), T::TYPE, true);
        let (a, c) = (transposed(Address(a as usize), [k, m, lda])?, transposed(c, [n, m, ldc])?);
        let b = Matrix::new(Format::Csr, [n, k, nnz].map(i64::from), [offsets, indices, values], T::TYPE).checked()?;
        Product::new(b, rocsparse_operation_none, a, c, T::TYPE)?.submit(&Sparse::find(handle)?, alpha, beta)
    }

    also! {
        gemvi: cusparseSgemvi cusparseDgemvi cusparseCgemvi cusparseZgemvi;
        gemmi: cusparseSgemmi cusparseDgemmi cusparseCgemmi cusparseZgemmi;
    }

    /// Release 11's `cusparseSpMV` without descriptors, and the question that goes with it.
    macro_rules! extended {
        ($($name:ident($last:ty): $end:expr;)*) => {$(
            pub fn $name(
                handle: cusparseHandle_t, _: cusparseAlgMode_t, As(operation): Operation, m: i32, n: i32, nnz: i32,
                alpha: Address, alpha_type: cudaDataType,
                properties: MatDescr, values: Address, ty: cudaDataType, offsets: Address, indices: Address,
                x: Address, x_type: cudaDataType, beta: Address, beta_type: cudaDataType,
                y: Address, y_type: cudaDataType, _: cudaDataType, last: $last,
            ) -> Result {
                properties.check_general().and(ensure(alpha_type == beta_type))?;
                let a = Matrix::new(Format::Csr, [m, n, nnz].map(i64::from), [offsets, indices, values], ty);
                let a = Matrix { base: properties.base, ..a }.checked()?;
                let [rows, columns] = a.shape_after(operation);
                let (x, y) = (Dense::vector(x, columns, x_type), Dense::vector(y, rows, y_type));
                $end(Product::new(a, operation, x, y, alpha_type)?, &Sparse::find(handle)?, [alpha, beta], last)
            }
        )*};
    }

    extended! {
        cusparseCsrmvEx_bufferSize(Out<usize>): |_, _, _, size: Out<usize>| size.give(BUFFER_SIZE);
        cusparseCsrmvEx(Address):
            |product, sparse, [alpha, beta]: [_; 2], _| Product::submit(product, sparse, alpha, beta);
    }
}
