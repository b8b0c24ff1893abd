//! SDDMM: the elements of a product of dense matrices that a sparse one has places for.

use super::BUFFER_SIZE;
use super::dense::Dense;
use super::element::{self, Address, Factor};
use super::handle::Sparse;
use super::job::Job;
use super::matrix::{Format, Matrix};
use super::sorted::{self, Part};
use crate::prelude::*;

struct Sampled {
    a: Dense,
    b: Dense,
    c: Matrix,
    /// Of the scalars.
    compute: cudaDataType,
}

impl Sampled {
    fn new(a: Dense, b: Dense, c: Matrix, compute: cudaDataType) -> Result<Self> {
        ensure(c.shape() == [a.rows, b.columns] && a.columns == b.rows)?;
        ensure([a.members, b.members].iter().all(|&count| count == 1 || count == c.members))?;
        if !element::is_full(element::arithmetic(compute, [a.ty, b.ty], c.ty)?) {
            return Err(element::mixture(compute, [a.ty, b.ty], c.ty));
        }
        Ok(Self { a, b, c: c.in_one_of(&[Format::Csr, Format::Csc, Format::Coo, Format::Bsr])?, compute })
    }

    fn run(&self, job: &mut Job, factors: [Factor; 2]) -> Result {
        let ty = element::widened(self.compute);
        let are_halves = self.a.ty == self.b.ty && matches!(self.a.ty, CUDA_R_16F | CUDA_R_16BF);
        let stored = if are_halves && job.queue.sparse_takes_halves()? { self.a.ty } else { ty };
        // rocSPARSE cannot conjugate here.
        let mut usable = |it: &Dense| if it.conjugates { job.copied(it, stored) } else { job.converted(it, stored) };
        let (a, b) = (usable(&self.a)?, usable(&self.b)?);
        (0..self.c.members).try_for_each(|index| {
            let (a, b, c) = (a.member(index % a.members), b.member(index % b.members), self.c.member(index));
            if c.stored == 0 || a.columns == 0 {
                return job.scale(&c.all_values(), factors[1]);
            }
            let c = if c.format == Format::Bsr { sorted::listed(job, &c, Part::Whole, false)? } else { c };
            job.accumulate(&c.all_values(), factors, ty, factors[1].is_on_host(), |job, values, factors| {
                // rocSPARSE would keep a NaN that is multiplied by zero.
                if factors[1].is_zero() {
                    job.clear(values)?;
                }
                sample(job, &a, &b, &c.with_values(values), factors)
            })
        })
    }
}

fn sample(job: &mut Job, a: &Dense, b: &Dense, c: &Matrix, [alpha, beta]: [Factor; 2]) -> Result {
    let (handle, ty, algorithm) = (job.handle_for(&alpha)?, element::datatype(c.ty)?, rocsparse_sddmm_alg_default);
    let ((a, on_a), (b, on_b), c) = (job.dense(a)?, job.dense(b)?, job.sparse(c)?);
    let (alpha, beta) = (alpha.pointer(), beta.pointer());
    // SAFETY: the descriptors and the scalars are live, and this algorithm has no analysis.
    unsafe {
        let size =
            |size: &mut _| rocsparse_sddmm_buffer_size(handle, on_a, on_b, alpha, a, b, beta, c, ty, algorithm, size);
        Ok(rocsparse_sddmm(handle, on_a, on_b, alpha, a, b, beta, c, ty, algorithm, job.workspace(size)?)?)
    }
}

pub mod entry {
    use super::*;

    fn give_size(_: Sampled, _: &Sparse, _: [Address; 2], size: Out<usize>) -> Result {
        size.give(BUFFER_SIZE)
    }

    fn preprocess(_: Sampled, _: &Sparse, _: [Address; 2], _: Address) -> Result {
        Ok(())
    }

    fn submit(sampled: Sampled, sparse: &Sparse, [alpha, beta]: [Address; 2], _: Address) -> Result {
        sampled.a.check_values().and(sampled.b.check_values()).and(sampled.c.check_arrays())?;
        let factors = [sparse.factor(alpha, sampled.compute)?, sparse.factor(beta, sampled.compute)?];
        sparse.submit(move |job| sampled.run(job, factors))
    }

    /// All take the same parameters, up to those in parentheses.
    macro_rules! stages {
        ($($name:ident($($algorithm:ty)?; $last:ty) => $stage:ident;)*) => {$(
            pub fn $name(
                sparse: Sparse, As(on_a): As<rocsparse_operation>, As(on_b): As<rocsparse_operation>,
                alpha: Address, a: Dense, b: Dense, beta: Address, c: Matrix, compute: cudaDataType,
                $(_: $algorithm,)? last: $last,
            ) -> Result {
                $stage(Sampled::new(a.after(on_a), b.after(on_b), c, compute)?, &sparse, [alpha, beta], last)
            }
        )*};
    }

    stages! {
        cusparseSDDMM_bufferSize(cusparseSDDMMAlg_t; Out<usize>) => give_size;
        cusparseSDDMM_preprocess(cusparseSDDMMAlg_t; Address) => preprocess;
        cusparseSDDMM(cusparseSDDMMAlg_t; Address) => submit;
        cusparseConstrainedGeMM_bufferSize(; Out<usize>) => give_size;
        cusparseConstrainedGeMM(; Address) => submit;
    }
}
