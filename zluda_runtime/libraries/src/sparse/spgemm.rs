//! SpGEMM, the product of two sparse matrices, and its form that reuses a pattern.
//!
//! As in NVIDIA's, the plan holds the product until the program has made room for it, and `beta` scales whatever value
//! the result has at the same position. A stage that is given no buffer only asks for its size.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use rocm_libraries::sparse::{Memory, Owned};

use super::BUFFER_SIZE;
use super::dense::Dense;
use super::descriptors::Descriptor;
use super::element::{self, Address, Factor};
use super::handle::Sparse;
use super::job::Job;
use super::matrix::{Format, Matrix};
use super::sorted::{Part, Sorted};
use crate::objects::{Object, Shared};
use crate::prelude::*;

#[derive(Clone, Default)]
pub struct Plan {
    /// What the work was last estimated for.
    estimated: Option<(Sparse, Operands)>,
    product: Option<Arc<Product>>,
}

object!(Plan: cusparseSpGEMMDescr_t);

#[derive(Clone, Copy)]
struct Operands {
    a: Matrix,
    b: Matrix,
    c: Matrix,
}

struct Product {
    matrix: Matrix,
    /// It has none if only its pattern is to be reused.
    has_values: bool,
    /// rocSPARSE's method for very long rows needs the columns of `b` in order. This is none if they are.
    sorted_b: Option<Sorted>,
    _arrays: [Memory; 3],
}

#[repr(C)]
struct Survey(Matrix, Matrix, Address);

impl Operands {
    fn new(operations: [cusparseOperation_t; 2], matrices: [Matrix; 3], compute: Option<cudaDataType>) -> Result<Self> {
        known!(operations[0], operations[1]);
        if operations != [CUSPARSE_OPERATION_NON_TRANSPOSE; 2] {
            return Err(Error::unsupported("transposing a factor"));
        }
        let [a, b, c] = matrices.map(|matrix| matrix.single_in(&[Format::Csr]));
        let (a, b, c) = (a?, b?, c?);
        ensure(c.shape() == [a.rows, b.columns] && a.columns == b.rows)?;
        let compute = compute.unwrap_or(c.ty);
        if [a.ty, b.ty, c.ty] != [compute; 3] || !element::is_full(element::widened(compute)) {
            return Err(element::mixture(compute, [a.ty, b.ty], c.ty));
        }
        if [a, b].iter().any(|it| (it.offset_type, it.index_type) != (c.offset_type, c.index_type)) {
            return Err(Error::unsupported("a product of matrices whose indices have different types"));
        }
        Ok(Self { a, b, c })
    }

    /// Waits for a kernel's count over the values of `over`.
    fn survey(&self, job: &mut Job, kernel: &str, over: &Matrix) -> Result<i64> {
        let count = job.temporary(1, CUDA_R_64I)?;
        job.clear(&Dense::vector(count, 1, CUDA_R_64I))?;
        // SAFETY: that is its parameter, and the count is ours.
        unsafe {
            job.launch(kernel, over.stored, &Survey(self.a, self.b, count))?;
            Ok(job.queue.read_number(count.0)?)
        }
    }

    /// The factors as rocSPARSE takes them. Without `has_values`, the addresses of theirs only stand in.
    fn factors(&self, job: &mut Job, sorted_b: Option<&Sorted>, has_values: bool) -> Result<[Matrix; 2]> {
        let (ty, mut b) = (element::widened(self.c.ty), self.b);
        if let Some(sorted) = sorted_b {
            let values = job.temporary(sorted.count(), b.ty)?;
            b = if has_values { sorted.fill(job, &b, values)? } else { sorted.with_values(values) };
            let ([offsets, indices], Matrix { offset_type, index_type, .. }) = (b.pattern(), self.b);
            let (offsets, indices) = (job.converted(&offsets, offset_type)?, job.converted(&indices, index_type)?);
            b = Matrix { offsets: offsets.values, indices: indices.values, offset_type, index_type, ..b };
        }
        match has_values {
            true => Ok([job.with_values_in(&self.a, ty)?, job.with_values_in(&b, ty)?]),
            false => Ok([self.a, b].map(|it| Matrix { values: it.indices, ty, ..it })),
        }
    }

    fn multiply(&self, job: &mut Job, has_values: bool) -> Result<Product> {
        let is_sorted = self.survey(job, "count_descents", &self.b)? == 0;
        let sorted_b = (!is_sorted).then(|| Sorted::new(job, &self.b, Part::Whole, false)).transpose()?;
        let factors = self.factors(job, sorted_b.as_ref(), has_values)?;
        let (ty, offsets) = (factors[0].ty, job.memory(self.c.rows + 1, self.c.offset_type)?);
        let mut matrix = Matrix { offsets: Address(offsets.raw()), stored: 0, ty, ..self.c };
        if factors.iter().all(|factor| factor.stored > 0) {
            matrix.stored = run_stage(job, rocsparse_spgemm_stage_nnz, Factor::one(ty), &factors, &matrix)?;
            // The count is added up in the type of the offsets.
            matrix.checked().map_err(|_| Error::NoRoom)?;
        } else {
            // Its offsets are those of a dense matrix without columns.
            let empty = Dense { columns: 0, ..Dense::vector(Address::NULL, matrix.rows, ty) };
            super::conversions::find_starts(job, &empty, &matrix)?;
        }
        let indices = job.memory(matrix.stored, matrix.index_type)?;
        let values = job.memory(if has_values { matrix.stored } else { 0 }, ty)?;
        (matrix.indices, matrix.values) = (Address(indices.raw()), Address(values.raw()));
        if matrix.stored > 0 {
            let stage = if has_values { rocsparse_spgemm_stage_compute } else { rocsparse_spgemm_stage_symbolic };
            run_stage(job, stage, Factor::one(ty), &factors, &matrix)?;
        }
        Ok(Product { matrix, has_values, sorted_b, _arrays: [offsets, indices, values] })
    }

    /// Finds the product or only its pattern, and tells the result's descriptor its size.
    fn plan(self, sparse: &Sparse, plan: &Shared<Plan>, c: &Shared<Descriptor>, has_values: bool) -> Result {
        let check = if has_values { Matrix::check_arrays } else { Matrix::check_pattern };
        check(&self.a).and(check(&self.b))?;
        let product = sparse.ask(move |job| self.multiply(job, has_values))?;
        c.set_size(product.matrix.stored)?;
        plan.change(|plan| plan.product = Some(Arc::new(product)))
    }

    /// The plan's product, for which the result must have room.
    fn planned(&self, plan: Plan) -> Result<Arc<Product>> {
        let sizes = |it: &Matrix| (it.shape(), it.stored, it.offset_type, it.index_type, it.base);
        ensure(!self.c.offsets.is_null()).and(self.c.check_pattern())?;
        plan.product.filter(|product| sizes(&product.matrix) == sizes(&self.c)).ok_or(Error::InvalidValue)
    }

    fn factors_of(&self, sparse: &Sparse, [alpha, beta]: [Address; 2]) -> Result<[Factor; 2]> {
        self.c.check_arrays()?;
        Ok([sparse.factor(alpha, self.c.ty)?, sparse.factor(beta, self.c.ty)?])
    }
}

impl Product {
    fn copy_pattern(&self, job: &Job, to: &Matrix) -> Result {
        to.pattern().iter().zip(self.matrix.pattern()).try_for_each(|(to, from)| job.copy(to, &from))
    }
}

/// One stage of `c = alpha * a * b`. Gives the number of elements that `c` has then.
fn run_stage(
    job: &mut Job,
    stage: rocsparse_spgemm_stage,
    alpha: Factor,
    [a, b]: &[Matrix; 2],
    c: &Matrix,
) -> Result<i64> {
    let (handle, ty, plain) = (job.handle_for(&alpha)?, element::datatype(c.ty)?, rocsparse_operation_none);
    // Counting changes the result's descriptor, so that stage cannot have one that is kept.
    let own =
        (stage == rocsparse_spgemm_stage_nnz).then(|| Ok::<_, Error>(c.for_rocsparse()?.describe(job.queue.device())?));
    let own = own.transpose()?;
    let (a, b, c) = (job.sparse(a)?, job.sparse(b)?, own.as_ref().map(Owned::raw).map_or_else(|| job.sparse(c), Ok)?);
    // SAFETY: the descriptors and the scalar are live. Without a `beta`, the third matrix is not read.
    let call = |stage, size: &mut _, buffer| unsafe {
        let algorithm = rocsparse_spgemm_alg_default;
        rocsparse_spgemm(handle, plain, plain, alpha.pointer(), a, b, null(), a, c, ty, algorithm, stage, size, buffer)
    };
    let buffer = job.workspace(|size| call(rocsparse_spgemm_stage_buffer_size, size, null_mut()))?;
    call(stage, &mut 0, buffer)?;
    let mut nnz = 0;
    // SAFETY: the pointers lead to numbers.
    unsafe { rocsparse_spmat_get_size(c, &mut 0, &mut 0, &mut nnz) }?;
    Ok(nnz)
}

/// Answers if the program only asks for a buffer's size, and says whether it did.
fn is_question(size: &Out<usize>, buffer: Address) -> bool {
    if buffer.is_null() {
        size.set(BUFFER_SIZE);
    }
    buffer.is_null()
}

pub mod entry {
    use super::*;

    pub fn cusparseSpGEMM_createDescr(plan: Out<cusparseSpGEMMDescr_t>) -> Result {
        Plan::default().create(plan)
    }

    pub fn cusparseSpGEMM_destroyDescr(plan: cusparseSpGEMMDescr_t) -> Result {
        Plan::destroy_and_collect(plan)
    }

    pub fn cusparseSpGEMM_getNumProducts(plan: Plan, count: Out<i64>) -> Result {
        let (sparse, operands) = plan.estimated.ok_or(Error::InvalidValue)?;
        operands.a.check_pattern().and(operands.b.check_pattern())?;
        let over = if operands.b.stored == 0 { operands.b } else { operands.a };
        count.give(sparse.ask(move |job| operands.survey(job, "count_products", &over))?)
    }

    /// What the parameters come to that all stages begin with. The scalars are null in those that have none.
    struct Call {
        sparse: Sparse,
        operands: Operands,
        scalars: [Address; 2],
        c: Shared<Descriptor>,
        plan: Shared<Plan>,
    }

    /// A row gives the names of the scalars and of the compute type if the stage has them, and its further parameters.
    macro_rules! stages {
        ($($name:ident $([$alpha:ident $beta:ident $compute:ident])? ($($parameter:ident: $ty:ty),*)
           => $stage:ident;)*) => {$(
            pub fn $name(
                sparse: Sparse, on_a: cusparseOperation_t, on_b: cusparseOperation_t, $($alpha: Address,)?
                a: Matrix, b: Matrix, $($beta: Address,)? c: Shared<Descriptor>, $($compute: cudaDataType,)?
                _: cusparseSpGEMMAlg_t, plan: Shared<Plan>, $($parameter: $ty),*
            ) -> Result {
                let operands = Operands::new([on_a, on_b], [a, b, c.get().matrix], None$(.or(Some($compute)))?)?;
                let scalars = [$([$alpha, $beta],)? [Address::NULL; 2]][0];
                Call { sparse, operands, scalars, c, plan }.$stage($($parameter),*)
            }
        )*};
    }

    stages! {
        cusparseSpGEMM_workEstimation [alpha beta compute] (size: Out<usize>, buffer: Address) => estimate_work;
        cusparseSpGEMM_estimateMemory [alpha beta compute]
            (fraction: f32, size: Out<usize>, buffer: Address, next_size: Option<Out<usize>>) => estimate_memory;
        cusparseSpGEMM_compute [alpha beta compute] (size: Out<usize>, buffer: Address) => compute;
        cusparseSpGEMM_copy [alpha beta compute] () => copy;
        cusparseSpGEMMreuse_workEstimation (size: Out<usize>, buffer: Address) => estimate_work;
        cusparseSpGEMMreuse_nnz (size: Out<usize>, buffer: Address, second_size: Out<usize>, second: Address,
            third_size: Out<usize>, third: Address) => find_pattern;
        cusparseSpGEMMreuse_copy (size: Out<usize>, buffer: Address) => copy_pattern;
        cusparseSpGEMMreuse_compute [alpha beta compute] () => compute_values;
    }

    impl Call {
        fn estimate_work(self, size: Out<usize>, buffer: Address) -> Result {
            is_question(&size, buffer);
            self.plan.change(|plan| plan.estimated = Some((self.sparse, self.operands)))
        }

        fn estimate_memory(self, _: f32, size: Out<usize>, buffer: Address, next_size: Option<Out<usize>>) -> Result {
            is_question(&size, buffer);
            next_size.map_or(Ok(()), |size| size.give(BUFFER_SIZE))
        }

        fn compute(self, size: Out<usize>, buffer: Address) -> Result {
            if is_question(&size, buffer) {
                Ok(())
            } else {
                self.operands.plan(&self.sparse, &self.plan, &self.c, true)
            }
        }

        fn copy(self) -> Result {
            let (product, c) = (self.operands.planned(self.plan.get())?, self.operands.c);
            ensure(product.has_values)?;
            let [alpha, beta] = self.operands.factors_of(&self.sparse, self.scalars)?;
            self.sparse.submit(move |job| {
                product.copy_pattern(job, &c)?;
                job.combine(&c.all_values(), alpha, &product.matrix.all_values(), beta)
            })
        }

        fn find_pattern(
            self,
            size: Out<usize>,
            buffer: Address,
            second_size: Out<usize>,
            second: Address,
            third_size: Out<usize>,
            third: Address,
        ) -> Result {
            let asks = is_question(&size, buffer) | is_question(&second_size, second) | is_question(&third_size, third);
            if asks { Ok(()) } else { self.operands.plan(&self.sparse, &self.plan, &self.c, false) }
        }

        fn copy_pattern(self, size: Out<usize>, buffer: Address) -> Result {
            if is_question(&size, buffer) {
                return Ok(());
            }
            let (product, c) = (self.operands.planned(self.plan.get())?, self.operands.c);
            self.sparse.submit(move |job| product.copy_pattern(job, &c))
        }

        fn compute_values(self) -> Result {
            let (operands, product) = (self.operands, self.operands.planned(self.plan.get())?);
            operands.a.check_arrays().and(operands.b.check_arrays())?;
            let scalars = operands.factors_of(&self.sparse, self.scalars)?;
            if operands.c.stored == 0 {
                return Ok(());
            }
            self.sparse.submit(move |job| {
                let (factors, ty) = (operands.factors(job, product.sorted_b.as_ref(), true)?, product.matrix.ty);
                job.accumulate(
                    &operands.c.all_values(),
                    scalars,
                    ty,
                    scalars[1].is_zero(),
                    |job, values, [alpha, _]| {
                        let c = product.matrix.with_values(values);
                        run_stage(job, rocsparse_spgemm_stage_numeric, alpha, &factors, &c).map(drop)
                    },
                )
            })
        }
    }
}
