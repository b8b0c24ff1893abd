//! Reorderings of a sparse matrix in the host's memory.

use std::collections::BTreeSet;
use std::iter::repeat;

use cuda_api::argument::{slice, write_all};
use host_solvers::{Ordering, c64};

use super::prelude::*;
use crate::solver::csr::{Memory, Pattern};
use crate::sparse::MatDescr;

macro_rules! orderings {
    ($($name:ident $(with $options:ty)? => $ordering:ident;)*) => {$(
        /// # Safety
        /// The arguments must be what NVIDIA documents.
        pub unsafe fn $name(
            _: Solver, n: i32, count: i32, description: MatDescr, starts: *const i32, indices: *const i32,
            $(_: $options,)? order: *mut i32,
        ) -> Result {
            // SAFETY: the caller's promise.
            let pattern = unsafe { Pattern::read(Memory::Host, [n, n, count], description, starts, indices) }?;
            let found = pattern.with(repeat(c64::ONE))?.symmetric_order(Ordering::$ordering)?;
            // SAFETY: the caller's promise.
            Ok(unsafe { write_all(order, &found.into_iter().map(|index| index as i32).collect::<Vec<_>>()) }?)
        }
    )*};
}

orderings! {
    cusolverSpXcsrsymrcmHost => Banded;
    cusolverSpXcsrsymamdHost => MinimumDegree;
    cusolverSpXcsrsymmdqHost => MinimumDegree;
    cusolverSpXcsrmetisndHost with *const i64 => MinimumDegree;
}

/// The new place of each old index, if `order` is a permutation.
fn inverse(order: &[i32]) -> Result<Vec<usize>> {
    let mut places = vec![None; order.len()];
    for (new, &old) in order.iter().enumerate() {
        *places.get_mut(old as usize).ok_or(Error::InvalidValue)? = Some(new);
    }
    places.into_iter().collect::<Option<_>>().ok_or(Error::InvalidValue)
}

/// # Safety
/// The arguments must be what NVIDIA documents.
pub unsafe fn cusolverSpXcsrpermHost(
    _: Solver,
    m: i32,
    n: i32,
    count: i32,
    description: MatDescr,
    starts: *mut i32,
    indices: *mut i32,
    row_order: *const i32,
    column_order: *const i32,
    map: *mut i32,
    _work: Data,
) -> Result {
    // SAFETY: the caller's promise. Everything is read before anything is written.
    unsafe {
        let Pattern { rows, columns, base, places } =
            Pattern::read(Memory::Host, [m, n, count], description, starts, indices)?;
        let (row_of, column_of) = (inverse(slice(row_order, rows)?)?, inverse(slice(column_order, columns)?)?);
        let moved = places.iter().zip(slice(map, places.len())?).map(|(&(i, j), &tag)| (row_of[i], column_of[j], tag));
        let mut moved: Vec<_> = moved.collect();
        moved.sort_by_key(|&(row, column, _)| (row, column));

        let start = |row| moved.partition_point(|entry| entry.0 < row) as i32 + base;
        write_all(starts, &(0..=rows).map(start).collect::<Vec<_>>())?;
        write_all(indices, &moved.iter().map(|entry| entry.1 as i32 + base).collect::<Vec<_>>())?;
        Ok(write_all(map, &moved.iter().map(|entry| entry.2).collect::<Vec<_>>())?)
    }
}

size_queries! {
    #[names(cusolverSpXcsrperm_bufferSizeHost)]
    fn permutation_size(i32, i32, i32, MatDescr, *const i32, *const i32, *const i32, *const i32 => bytes);
}

/// # Safety
/// The arguments must be what NVIDIA documents.
pub unsafe fn cusolverSpXcsrissymHost(
    _: Solver,
    n: i32,
    count: i32,
    description: MatDescr,
    starts: *const i32,
    ends: *const i32,
    indices: *const i32,
    is_symmetric: Out<i32>,
) -> Result {
    // SAFETY: the caller's promise.
    let pattern = unsafe { Pattern::read_spans(Memory::Host, [n, n, count], description, [starts, ends], indices) }?;
    let places: BTreeSet<_> = pattern.places.into_iter().collect();
    is_symmetric.give(places.iter().all(|&(row, column)| places.contains(&(column, row))).into())
}
