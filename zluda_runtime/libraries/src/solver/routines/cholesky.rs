//! Cholesky's factorisation, by halves, with rocBLAS for all but the blocks on the diagonal.
//!
//! rocSOLVER's kernel for those blocks has a race: one thread overwrites the pivot with its root, and no barrier makes
//! sure that the other waves have read it.

use std::ptr::null_mut;

use super::blas::{ADJOINT, PLAIN, TRANSPOSE};
use crate::module::{Module, covering};
use crate::prelude::*;
use crate::solver::matrix::{Matrix, Precision, Scattered, batch_parts};
use crate::solver::step::Step;

static KERNELS: Module = module!("cholesky");

const THREADS: u32 = 256;

/// The kernel for a block, and the largest order that it takes.
fn kernel(precision: Precision) -> (&'static str, i32) {
    match precision {
        Precision::S => ("carmine_cholesky_s", 128),
        Precision::D => ("carmine_cholesky_d", 128),
        Precision::C => ("carmine_cholesky_c", 128),
        Precision::Z => ("carmine_cholesky_z", 64),
    }
}

#[repr(C)]
struct Members {
    list: *mut *mut c_void,
    offset: *mut c_void,
}

#[repr(C)]
struct Block {
    members: Members,
    steps: [i64; 2],
    info: *mut i32,
    order: i32,
    start: i32,
}

#[repr(C)]
struct List {
    members: Members,
    addresses: *mut *mut c_void,
    count: u64,
}

pub fn factor(step: &mut Step, fill: rocblas_fill, a: Matrix, info: *mut i32) -> Result {
    a.view().elements()?;
    Factorisation { fill, list: null_mut(), info }.run(step, a)
}

pub fn factor_each(step: &mut Step, fill: rocblas_fill, a: Scattered, info: *mut i32) -> Result {
    ensure(a.shape.is_empty() || !a.list.is_null())?;
    batch_parts(a.shape.within_32_bits()?.count).try_for_each(|(first, count)| {
        let part = Factorisation { fill, list: a.starting_at(first), info: info.wrapping_add(first as usize) };
        part.run(step, Matrix { count, ..a.shape })
    })
}

#[derive(Clone, Copy)]
struct Factorisation {
    fill: rocblas_fill,
    /// Unless it is null, the address of each matrix below is an offset from those in this list.
    list: *mut *mut c_void,
    info: *mut i32,
}

impl Factorisation {
    fn run(self, step: &mut Step, a: Matrix) -> Result {
        ensure(!self.info.is_null())?;
        if a.is_empty() { step.set(self.info, 0, a.count as usize) } else { self.factor(step, a, 0) }
    }

    fn factor(self, step: &mut Step, a: Matrix, start: i32) -> Result {
        let (name, largest) = kernel(a.precision);
        let is_upper = self.fill == rocblas_fill_upper;
        if a.rows <= largest {
            let steps = if is_upper { [a.ld.into(), 1] } else { [1, a.ld.into()] };
            let block = Block { members: self.members(a), steps, info: self.info, order: a.rows, start };
            // SAFETY: the kernel takes this, and a group for each member.
            return unsafe { KERNELS.launch(step.target, name, [[a.count as u32, 1, 1], [THREADS, 1, 1]], &block) };
        }
        let half = (a.rows / largest / 2).max(1) * largest;
        let (head, tail) = (a.leading(half, half), a.without(half, half));
        let panel = match is_upper {
            true => a.leading(half, a.columns).without(0, half),
            false => a.leading(a.rows, half).without(half, 0),
        };
        self.factor(step, head, start)?;
        step.scope(|step| self.eliminate(step, [head, panel, tail]))?;
        self.factor(step, tail, start + half)
    }

    /// Divides the panel by the head's factor, and takes its square from the tail.
    fn eliminate(self, step: &mut Step, [head, panel, tail]: [Matrix; 3]) -> Result {
        let Self { fill, .. } = self;
        let (precision, diagonal, count) = (head.precision, rocblas_diagonal_non_unit, head.count);
        let (side, operation) = match fill {
            rocblas_fill_upper => (rocblas_side_left, if precision.is_complex() { ADJOINT } else { TRANSPOSE }),
            _ => (rocblas_side_right, PLAIN),
        };
        if self.list.is_null() {
            call! {
                step, head, [rocblas_strsm_64, rocblas_dtrsm_64, rocblas_ctrsm_64, rocblas_ztrsm_64],
                side, fill, ADJOINT, diagonal, panel.rows.into(), panel.columns.into(), precision.one(), head.pointer(),
                head.ld.into(), panel.pointer(), panel.ld.into(),
            }?;
            return call! {
                step, head, [rocblas_ssyrk_64, rocblas_dsyrk_64, rocblas_cherk_64, rocblas_zherk_64],
                fill, operation, tail.rows.into(), head.rows.into(), precision.minus_one(), panel.pointer(),
                panel.ld.into(), precision.one(), tail.pointer(), tail.ld.into(),
            };
        }
        let (heads, panels, tails) = (self.listed(step, head)?, self.listed(step, panel)?, self.listed(step, tail)?);
        call! {
            step, head, [rocblas_strsm_batched, rocblas_dtrsm_batched, rocblas_ctrsm_batched, rocblas_ztrsm_batched],
            side, fill, ADJOINT, diagonal, panel.rows, panel.columns, precision.one(), heads.cast(), head.ld,
            panels.cast(), panel.ld, count,
        }?;
        call! {
            step, head, [rocblas_ssyrk_batched, rocblas_dsyrk_batched, rocblas_cherk_batched, rocblas_zherk_batched],
            fill, operation, tail.rows, head.rows, precision.minus_one(), panels.cast(), panel.ld, precision.one(),
            tails.cast(), tail.ld, count,
        }
    }

    /// The addresses of a block in each member.
    fn listed(self, step: &mut Step, block: Matrix) -> Result<*mut *mut c_void> {
        let list =
            List { members: self.members(block), addresses: step.array(block.count)?, count: block.count as u64 };
        // SAFETY: the kernel takes this.
        unsafe { KERNELS.launch(step.target, "carmine_cholesky_list", covering(block.count as usize), &list) }?;
        Ok(list.addresses)
    }

    fn members(self, block: Matrix) -> Members {
        Members { list: self.list, offset: block.data }
    }
}
