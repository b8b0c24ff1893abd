//! SpSV and SpSM.
//!
//! An analysis keeps its own copy of the triangle, sorted, transposed if need be, and with a whole diagonal. So it
//! takes any format and order, depends on no descriptor, and does once what rocSPARSE does in each transposed solve.

use std::sync::Arc;

use parking_lot::Mutex;
use rocm_libraries::sparse::{Memory, Owned};

use super::BUFFER_SIZE;
use super::dense::Dense;
use super::descriptors::Descriptor;
use super::element::{self, Address, Factor};
use super::handle::Sparse;
use super::job::Job;
use super::matrix::{Format, Matrix};
use super::properties::MatDescr;
use super::sorted::{Part, Sorted};
use crate::objects::{Object, Shared};
use crate::prelude::*;

/// Calls the one of four routines that is for a type.
macro_rules! by_type {
    ($ty:expr, [$s:ident, $d:ident, $c:ident, $z:ident]($($argument:expr),*)) => {
        match $ty {
            CUDA_R_32F => $s($($argument),*),
            CUDA_R_64F => $d($($argument),*),
            CUDA_C_32F => $c($($argument),*),
            _ => $z($($argument),*),
        }
    };
}

#[derive(Clone, Default)]
pub struct Plan(Option<Arc<Analysis>>);

object!(Plan: cusparseSpSVDescr_t, cusparseSpSMDescr_t);

struct Analysis {
    /// As the program gave it.
    matrix: Matrix,
    operation: rocsparse_operation,
    /// Of the copy.
    properties: MatDescr,
    /// None until the analysis has run.
    triangle: Mutex<Option<Triangle>>,
}

struct Triangle {
    sorted: Sorted,
    values: Memory,
    /// rocSPARSE's order of the rows, and what it was made for.
    levels: Option<(Sides, Owned<rocsparse_mat_info>)>,
}

/// The kinds of right-hand side for which rocSPARSE has an analysis each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sides {
    Vector,
    StridedColumn,
    Matrix,
}

#[repr(C)]
struct Diagonal(Matrix, Matrix, Part, bool);

/// `operation(a) * x = alpha * b`.
struct System {
    a: Descriptor,
    operation: rocsparse_operation,
    b: Dense,
    x: Dense,
}

impl System {
    fn new(a: Descriptor, operation: rocsparse_operation, b: Dense, x: Dense, compute: cudaDataType) -> Result<Self> {
        let matrix = a.matrix.single_in(&[Format::Csr, Format::Csc, Format::Coo, Format::Bsr, Format::SlicedEll])?;
        ensure(matrix.shape() == [x.rows; 2] && b.shape() == x.shape() && [b.members, x.members] == [1; 2])?;
        if !element::is_full(compute) || [matrix.ty, b.ty, x.ty] != [compute; 3] {
            return Err(element::mixture(compute, [matrix.ty, b.ty], x.ty));
        }
        if x.ld.max(x.columns) > i32::MAX.into() {
            return Err(Error::unsupported("a dense matrix whose sizes need more than 31 bits"));
        }
        Ok(Self { a, operation, b, x })
    }

    fn analyse(self, sparse: &Sparse, plan: &Shared<Plan>) -> Result {
        let Self { a: Descriptor { matrix, fill, diagonal, .. }, operation, x, .. } = self;
        matrix.check_arrays()?;
        let is_upper = (fill == CUSPARSE_FILL_MODE_UPPER) == (operation == rocsparse_operation_none);
        let fill = if is_upper { CUSPARSE_FILL_MODE_UPPER } else { CUSPARSE_FILL_MODE_LOWER };
        let properties = MatDescr { fill, diagonal, ..MatDescr::default() };
        let analysis = Arc::new(Analysis { matrix, operation, properties, triangle: Mutex::new(None) });
        plan.change(|plan| plan.0 = Some(Arc::clone(&analysis)))?;
        sparse.submit(move |job| analysis.run(job, &x))
    }

    fn solve(self, sparse: &Sparse, plan: Plan, alpha: Address) -> Result {
        let (Self { a, b, x, .. }, analysis) = (self, plan.0.ok_or(Error::InvalidValue)?);
        ensure((analysis.matrix.rows, analysis.matrix.ty) == (a.matrix.rows, a.matrix.ty))?;
        b.check_values().and(x.check_values())?;
        let alpha = sparse.factor(alpha, x.ty)?;
        sparse.submit(move |job| analysis.with_triangle(|triangle| analysis.solve(job, triangle, alpha, &b, &x)))
    }
}

impl Analysis {
    fn part(&self) -> Part {
        if self.properties.fill == CUSPARSE_FILL_MODE_UPPER { Part::Upper } else { Part::Lower }
    }

    fn conjugates(&self) -> bool {
        self.operation == rocsparse_operation_conjugate_transpose && element::is_complex(self.matrix.ty)
    }

    fn with_triangle(&self, work: impl FnOnce(&mut Triangle) -> Result) -> Result {
        if self.matrix.rows == 0 { Ok(()) } else { work(self.triangle.lock().as_mut().ok_or(Error::InvalidValue)?) }
    }

    fn run(&self, job: &mut Job, x: &Dense) -> Result {
        if self.matrix.rows == 0 {
            return Ok(());
        }
        let sorted = Sorted::new(job, &self.matrix, self.part(), self.operation != rocsparse_operation_none)?;
        let mut triangle = Triangle { values: job.memory(sorted.count(), self.matrix.ty)?, sorted, levels: None };
        self.take_values(job, &triangle, self.matrix.values)?;
        if x.count() > 0 {
            // An analysis reads neither side, and the program need not have them yet.
            let x = Dense { values: Address(triangle.values.raw()), ..*x };
            self.call(job, &mut triangle, &x, None)?;
        }
        *self.triangle.lock() = Some(triangle);
        Ok(())
    }

    fn take_values(&self, job: &Job, triangle: &Triangle, values: Address) -> Result {
        let original = Matrix { values, ..self.matrix };
        let copy = triangle.sorted.fill(job, &original, Address(triangle.values.raw()))?.all_values();
        if self.conjugates() {
            job.copy(&copy, &Dense { conjugates: true, ..copy })?;
        }
        // NVIDIA takes an element that the diagonal lacks for a one.
        self.take_diagonal(job, triangle, &self.diagonal(Address::NULL))?;
        self.take_diagonal(job, triangle, &original)
    }

    fn diagonal(&self, values: Address) -> Matrix {
        Matrix::new(Format::Diagonal, [self.matrix.rows; 3], [Address::NULL, Address::NULL, values], self.matrix.ty)
    }

    fn take_diagonal(&self, job: &Job, triangle: &Triangle, from: &Matrix) -> Result {
        let arguments = Diagonal(*from, triangle.matrix(), self.part(), self.conjugates());
        // SAFETY: that is its parameter.
        unsafe { job.launch("take_diagonal", from.stored, &arguments) }
    }

    fn solve(&self, job: &mut Job, triangle: &mut Triangle, alpha: Factor, b: &Dense, x: &Dense) -> Result {
        if x.count() == 0 {
            return Ok(());
        }
        // For matrices, rocSPARSE solves only in place.
        let is_in_place = !(b.is_vector() && x.is_vector());
        if is_in_place && b != x {
            job.copy(x, b)?;
        }
        self.call(job, triangle, x, Some((alpha, if is_in_place { x.values } else { b.values })))
    }

    /// Has rocSPARSE analyse the triangle for sides like `x`, unless it has, and then solve if there is a right side.
    fn call(&self, job: &mut Job, triangle: &mut Triangle, x: &Dense, right: Option<(Factor, Address)>) -> Result {
        let Matrix { offsets, indices, values, rows, stored, ty, .. } = triangle.matrix();
        let (alpha, b) = right.unwrap_or((Factor::one(ty), x.values));
        let (handle, descr) = (job.handle_for(&alpha)?, self.properties.describe(job)?);
        let [m, n, nnz, ld] = [rows, x.columns, stored, x.ld].map(|count| count as i32);
        let (offsets, indices, plain) = (offsets.pointer(), indices.pointer(), rocsparse_operation_none);
        let on_x = if x.is_by_row { rocsparse_operation_transpose } else { plain };
        let (force, auto) = (rocsparse_analysis_policy_force, rocsparse_solve_policy_auto);
        let sides = match x.columns {
            1 if x.is_vector() => Sides::Vector,
            1 => Sides::StridedColumn,
            _ => Sides::Matrix,
        };
        let known = triangle.levels.take().filter(|(known, _)| *known == sides).map(|(_, info)| info);
        let is_known = known.is_some();
        // SAFETY: it makes an info.
        let levels = known.map_or_else(|| unsafe { job.own(|it| rocsparse_create_mat_info(it)) }, Ok)?;
        let (info, x) = (levels.raw(), x.values);
        // SAFETY: the triangle's arrays are ours, and the sides have its size and type.
        unsafe {
            if sides == Sides::Vector {
                let buffer = job.workspace(|size| {
                    by_type!(
                        ty,
                        [
                            rocsparse_scsrsv_buffer_size,
                            rocsparse_dcsrsv_buffer_size,
                            rocsparse_ccsrsv_buffer_size,
                            rocsparse_zcsrsv_buffer_size
                        ](
                            handle, plain, m, nnz, descr, values.pointer(), offsets, indices, info, size
                        )
                    )
                })?;
                if !is_known {
                    by_type!(
                        ty,
                        [
                            rocsparse_scsrsv_analysis,
                            rocsparse_dcsrsv_analysis,
                            rocsparse_ccsrsv_analysis,
                            rocsparse_zcsrsv_analysis
                        ](
                            handle, plain, m, nnz, descr, values.pointer(), offsets, indices, info, force, auto, buffer
                        )
                    )?;
                }
                if right.is_some() {
                    by_type!(
                        ty,
                        [
                            rocsparse_scsrsv_solve,
                            rocsparse_dcsrsv_solve,
                            rocsparse_ccsrsv_solve,
                            rocsparse_zcsrsv_solve
                        ](
                            handle,
                            plain,
                            m,
                            nnz,
                            alpha.pointer(),
                            descr,
                            values.pointer(),
                            offsets,
                            indices,
                            info,
                            b.pointer(),
                            x.pointer(),
                            auto,
                            buffer
                        )
                    )?;
                }
            } else {
                macro_rules! stage {
                    ($routines:tt, $($last:expr),*) => {
                        by_type!(ty, $routines(handle, plain, on_x, m, n, nnz, alpha.pointer(), descr, values.pointer(),
                            offsets, indices, x.pointer(), ld, info, $($last),*))
                    };
                }
                let buffer = job.workspace(|size| {
                    stage!(
                        [
                            rocsparse_scsrsm_buffer_size,
                            rocsparse_dcsrsm_buffer_size,
                            rocsparse_ccsrsm_buffer_size,
                            rocsparse_zcsrsm_buffer_size
                        ],
                        auto,
                        size
                    )
                })?;
                if !is_known {
                    stage!(
                        [
                            rocsparse_scsrsm_analysis,
                            rocsparse_dcsrsm_analysis,
                            rocsparse_ccsrsm_analysis,
                            rocsparse_zcsrsm_analysis
                        ],
                        force,
                        auto,
                        buffer
                    )?;
                }
                if right.is_some() {
                    stage!(
                        [
                            rocsparse_scsrsm_solve,
                            rocsparse_dcsrsm_solve,
                            rocsparse_ccsrsm_solve,
                            rocsparse_zcsrsm_solve
                        ],
                        auto,
                        buffer
                    )?;
                }
            }
        }
        triangle.levels = Some((sides, levels));
        Ok(())
    }
}

impl Triangle {
    fn matrix(&self) -> Matrix {
        self.sorted.with_values(Address(self.values.raw()))
    }
}

fn update(sparse: &Sparse, plan: Plan, values: Address, is_diagonal: bool) -> Result {
    let analysis = plan.0.filter(|_| !values.is_null()).ok_or(Error::InvalidValue)?;
    sparse.submit(move |job| {
        analysis.with_triangle(|triangle| match is_diagonal {
            true => analysis.take_diagonal(job, triangle, &analysis.diagonal(values)),
            false => analysis.take_values(job, triangle, values),
        })
    })
}

pub mod entry {
    use super::*;

    /// SpSM has the functions of SpSV, with an operation on the right side.
    macro_rules! solver {
        ($handle:ty, $algorithm:ty, $part:ty, $diagonal:ident, [$($on_b:ident)?]:
         $create:ident $destroy:ident $size:ident $analyse:ident $solve:ident $update:ident) => {
            pub fn $create(plan: Out<$handle>) -> Result {
                Plan::default().create(plan)
            }

            pub fn $destroy(plan: $handle) -> Result {
                Plan::destroy_and_collect(plan)
            }

            pub fn $size(
                _: Sparse, As(on_a): As<rocsparse_operation>, $(As($on_b): As<rocsparse_operation>,)? _: Address,
                a: Descriptor, b: Dense, x: Dense, compute: cudaDataType, _: $algorithm, _: Plan, size: Out<usize>,
            ) -> Result {
                System::new(a, on_a, b$(.after($on_b))?, x, compute).and_then(|_| size.give(BUFFER_SIZE))
            }

            pub fn $analyse(
                sparse: Sparse, As(on_a): As<rocsparse_operation>, $(As($on_b): As<rocsparse_operation>,)? _: Address,
                a: Descriptor, b: Dense, x: Dense, compute: cudaDataType, _: $algorithm, plan: Shared<Plan>, _: Address,
            ) -> Result {
                System::new(a, on_a, b$(.after($on_b))?, x, compute)?.analyse(&sparse, &plan)
            }

            pub fn $solve(
                sparse: Sparse, As(on_a): As<rocsparse_operation>, $(As($on_b): As<rocsparse_operation>,)?
                alpha: Address, a: Descriptor, b: Dense, x: Dense, compute: cudaDataType, _: $algorithm, plan: Plan,
            ) -> Result {
                System::new(a, on_a, b$(.after($on_b))?, x, compute)?.solve(&sparse, plan, alpha)
            }

            pub fn $update(sparse: Sparse, plan: Plan, values: Address, part: $part) -> Result {
                known!(part);
                update(&sparse, plan, values, part == $diagonal)
            }
        };
    }

    solver! {
        cusparseSpSVDescr_t, cusparseSpSVAlg_t, cusparseSpSVUpdate_t, CUSPARSE_SPSV_UPDATE_DIAGONAL, []:
        cusparseSpSV_createDescr cusparseSpSV_destroyDescr cusparseSpSV_bufferSize cusparseSpSV_analysis
        cusparseSpSV_solve cusparseSpSV_updateMatrix
    }

    solver! {
        cusparseSpSMDescr_t, cusparseSpSMAlg_t, cusparseSpSMUpdate_t, CUSPARSE_SPSM_UPDATE_DIAGONAL, [on_b]:
        cusparseSpSM_createDescr cusparseSpSM_destroyDescr cusparseSpSM_bufferSize cusparseSpSM_analysis
        cusparseSpSM_solve cusparseSpSM_updateMatrix
    }
}
