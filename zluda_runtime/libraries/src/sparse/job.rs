//! A call while it runs: rocSPARSE's handle, memory and descriptors for as long, and our kernels for any type.

use std::any::Any;

use cuda_api::library_call::Target;
use rocm_libraries::Queue;
use rocm_libraries::sparse::{Memory, Owned, Resource};

use super::dense::Dense;
use super::element::{self, Address, Factor};
use super::matrix::Matrix;
use crate::module::{Module, Shape, covering};
use crate::prelude::*;

static KERNELS: Module = module!("sparse");

/// A stream keeps a workspace up to this size for its next call.
const KEPT_WORKSPACE: usize = 32 << 20;

pub struct Job<'a> {
    pub queue: &'a mut Queue,
    target: &'a Target,
    /// Where rocSPARSE is to look for scalars. It starts as the program's pointer mode.
    pub scalars_are_on_host: bool,
    /// What ends with the call.
    kept: Vec<Box<dyn Any>>,
}

#[repr(C)]
struct Combination(Factor, Factor, Dense, Dense);

#[repr(C)]
struct Exchange(Matrix, Dense, u32);

impl<'a> Job<'a> {
    pub fn new(queue: &'a mut Queue, target: &'a Target, scalars_are_on_host: bool) -> Self {
        Self { queue, target, scalars_are_on_host, kept: Vec::new() }
    }

    pub fn handle(&mut self) -> Result<rocsparse_handle> {
        let mode = if self.scalars_are_on_host { rocsparse_pointer_mode_host } else { rocsparse_pointer_mode_device };
        Ok(self.queue.sparse(mode)?)
    }

    /// For a call that takes this scalar, and others that are in the same place.
    pub fn handle_for(&mut self, factor: &Factor) -> Result<rocsparse_handle> {
        self.scalars_are_on_host = factor.is_on_host();
        self.handle()
    }

    /// Memory that lasts as long as the call.
    pub fn temporary(&mut self, count: i64, ty: cudaDataType) -> Result<Address> {
        // SAFETY: the job drops it.
        let memory = unsafe { self.queue.temporary(bytes(count, ty)) }?;
        let address = Address(memory.address);
        self.kept.push(Box::new(memory));
        Ok(address)
    }

    pub fn memory(&mut self, count: i64, ty: cudaDataType) -> Result<Memory> {
        Ok(self.queue.memory(bytes(count, ty))?)
    }

    /// A buffer for the next routine alone, of the size that `ask` stores. It is never null.
    pub fn workspace(&mut self, ask: impl FnOnce(&mut usize) -> rocm_libraries::Result) -> Result<*mut c_void> {
        let mut size = 0;
        ask(&mut size)?;
        if size > KEPT_WORKSPACE {
            return Ok(self.temporary(size as i64, CUDA_R_8I)?.pointer());
        }
        Ok(self.queue.scratch(size.max(super::BUFFER_SIZE))?)
    }

    /// # Safety
    /// If `create` succeeds, it must have stored a new resource.
    pub unsafe fn own<T: Resource>(&self, create: impl FnOnce(&mut T) -> rocm_libraries::Result) -> Result<Owned<T>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Owned::create(self.queue.device(), create) }?)
    }

    /// The same for one that ends with the call.
    ///
    /// # Safety
    /// Likewise.
    pub unsafe fn keep<T: Resource>(&mut self, create: impl FnOnce(&mut T) -> rocm_libraries::Result) -> Result<T> {
        // SAFETY: the caller's promise.
        let owned = unsafe { self.own(create) }?;
        let raw = owned.raw();
        self.kept.push(Box::new(owned));
        Ok(raw)
    }

    /// See [`Queue::describe`].
    pub fn sparse(&mut self, matrix: &Matrix) -> Result<rocsparse_spmat_descr> {
        Ok(self.queue.describe(&matrix.for_rocsparse()?)?)
    }

    pub fn vector(&mut self, vector: &Dense) -> Result<rocsparse_dnvec_descr> {
        let ty = element::datatype(vector.ty)?;
        // SAFETY: it makes a descriptor.
        unsafe { self.keep(|it| rocsparse_create_dnvec_descr(it, vector.rows, vector.values.pointer(), ty)) }
    }

    /// Gives what is stored, and the operation that makes `dense` of it.
    pub fn dense(&mut self, dense: &Dense) -> Result<(rocsparse_dnmat_descr, rocsparse_operation)> {
        let (stored, operation) = match dense.conjugates {
            true => (dense.transposed(), rocsparse_operation_conjugate_transpose),
            false => (*dense, rocsparse_operation_none),
        };
        let Dense { values, rows, columns, ld, members, stride, .. } = stored;
        let order = if stored.is_by_row { rocsparse_order_row } else { rocsparse_order_column };
        let ty = element::datatype(stored.ty)?;
        // SAFETY: the first makes a descriptor, and both only store their arguments.
        unsafe {
            let raw =
                self.keep(|it| rocsparse_create_dnmat_descr(it, rows, columns, ld, values.pointer(), ty, order))?;
            if members > 1 && stride != 0 {
                rocsparse_dnmat_set_strided_batch(raw, members as i32, stride)?;
            }
            Ok((raw, operation))
        }
    }

    /// Launches a kernel of `device/sparse.cu` for this many items, unless there are none.
    ///
    /// # Safety
    /// `A` must have the layout of the kernel's parameter.
    pub unsafe fn launch<A>(&self, name: &str, count: i64, argument: &A) -> Result {
        // SAFETY: the caller's promise.
        if count > 0 { unsafe { self.launch_as(name, covering(count as usize), argument) } } else { Ok(()) }
    }

    /// # Safety
    /// Likewise.
    pub unsafe fn launch_as<A>(&self, name: &str, shape: Shape, argument: &A) -> Result {
        // SAFETY: the caller's promise, and that of every address.
        unsafe { KERNELS.launch(self.target, &format!("carmine_sparse_{name}"), shape, argument) }
    }

    /// `to = alpha * from + beta * to`, for arrays of one shape and of any types and orders.
    pub fn combine(&self, to: &Dense, alpha: Factor, from: &Dense, beta: Factor) -> Result {
        let fits_f32 = |ty| ty == CUDA_R_8I || matches!(element::widened(ty), CUDA_R_32F | CUDA_C_32F);
        let name = if [to.ty, from.ty].into_iter().all(fits_f32) { "combine_f32" } else { "combine_f64" };
        // SAFETY: that is their parameter.
        unsafe { self.launch(name, to.count(), &Combination(alpha, beta, *from, *to)) }
    }

    pub fn copy(&self, to: &Dense, from: &Dense) -> Result {
        self.combine(to, Factor::one(CUDA_R_64F), from, Factor::zero(CUDA_R_64F))
    }

    pub fn scale(&self, dense: &Dense, factor: Factor) -> Result {
        self.combine(dense, Factor::zero(CUDA_R_64F), dense, factor)
    }

    pub fn clear(&self, dense: &Dense) -> Result {
        self.scale(dense, Factor::zero(CUDA_R_64F))
    }

    /// Room for the call, for what has the shape of `dense`.
    pub fn like(&mut self, dense: &Dense, ty: cudaDataType) -> Result<Dense> {
        let packed = dense.packed(ty);
        Ok(Dense { values: self.temporary(packed.count(), ty)?, ..packed })
    }

    /// A copy for the call, with any conjugation done.
    pub fn copied(&mut self, dense: &Dense, ty: cudaDataType) -> Result<Dense> {
        let copy = self.like(dense, ty)?;
        self.copy(&copy, dense).map(|()| copy)
    }

    /// The array itself if it has this type, or else a copy that has.
    pub fn converted(&mut self, dense: &Dense, ty: cudaDataType) -> Result<Dense> {
        if dense.ty == ty { Ok(*dense) } else { self.copied(dense, ty) }
    }

    pub fn with_values_in(&mut self, matrix: &Matrix, ty: cudaDataType) -> Result<Matrix> {
        Ok(matrix.with_values(&self.converted(&matrix.all_values(), ty)?))
    }

    /// Has `routine` do `result = alpha * SOMETHING + beta * result`, which it can only do in the type `ty`. If that is
    /// not the type of all three, or unless `is_direct`, it is given a one, a zero and an array of ours.
    pub fn accumulate(
        &mut self,
        result: &Dense,
        [alpha, beta]: [Factor; 2],
        ty: cudaDataType,
        is_direct: bool,
        routine: impl FnOnce(&mut Self, &Dense, [Factor; 2]) -> Result,
    ) -> Result {
        if is_direct && [result.ty, alpha.ty] == [ty; 2] {
            return routine(self, result, [alpha, beta]);
        }
        let term = self.like(result, ty)?;
        routine(self, &term, [Factor::one(ty), Factor::zero(ty)])?;
        self.combine(result, alpha, &term, beta)
    }

    /// Fills the values of a single matrix from their places in `dense`, which has the same type. Padding gets zeros.
    /// A sparse vector goes with a dense one, although it is a row.
    pub fn gather(&self, sparse: &Matrix, dense: &Dense) -> Result {
        self.exchange("gather", sparse, dense)
    }

    pub fn scatter(&self, sparse: &Matrix, dense: &Dense) -> Result {
        self.exchange("scatter", sparse, dense)
    }

    fn exchange(&self, name: &str, sparse: &Matrix, dense: &Dense) -> Result {
        let dense = if dense.shape() == sparse.shape() { *dense } else { dense.transposed() };
        // SAFETY: that is the parameter of both.
        unsafe { self.launch(name, sparse.stored, &Exchange(*sparse, dense, element::size(sparse.ty) as u32)) }
    }
}

fn bytes(count: i64, ty: cudaDataType) -> usize {
    (count as usize).saturating_mul(element::size(ty))
}
