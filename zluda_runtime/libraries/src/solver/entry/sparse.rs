//! The sparse solvers. ROCm has no sparse factorisation with fill-in, so they all run on the host.

use host_solvers::{Method, Ordering, Solution};

use super::prelude::*;
use crate::objects::Object;
use crate::solver::csr::{Memory, Pattern};
use crate::sparse::MatDescr;

fn ordering(reorder: i32) -> Result<Ordering> {
    match reorder {
        0 => Ok(Ordering::Natural),
        1 => Ok(Ordering::Banded),
        2 | 3 => Ok(Ordering::MinimumDegree),
        _ => Err(Error::InvalidValue),
    }
}

fn on_host(_: &Solver) -> Result<Memory> {
    Ok(Memory::Host)
}

fn on_device(solver: &Solver) -> Result<Memory> {
    solver.stream().map(Memory::Device)
}

/// NVIDIA's counts a small pivot from 0, and one at which Cholesky's method breaks down from 1.
fn singularity(solution: &Solution) -> i32 {
    solution.first_small_pivot.map_or(-1, |step| step as i32 + i32::from(solution.x.is_none()))
}

macro_rules! systems {
    ($($function:ident by $method:ident $memory:ident: $($name:ident)*;)*) => {
        entry_points! {$(
            #[names($($name),*)]
            fn $function<T>(
                solver, n: i32, count: i32, description: MatDescr, values: *const T, starts: *const i32,
                indices: *const i32, b: *const T, tolerance: T::Real, reorder: i32, x: *mut T, first_small: Out<i32>,
            ) {
                let memory = $memory(&solver)?;
                // SAFETY: the arrays are the program's.
                unsafe {
                    let pattern = Pattern::read(memory, [n, n, count], description, starts, indices)?;
                    let a = pattern.with(memory.read_numbers(values, pattern.places.len())?)?;
                    let b = memory.read_numbers(b, pattern.rows)?;
                    let found = a.solve(Method::$method, ordering(reorder)?, tolerance.into(), &b)?;
                    first_small.set(singularity(&found));
                    found.x.map_or(Ok(()), |numbers| memory.write_numbers(x, &numbers))
                }
            }
        )*}
    };
}

systems! {
    lsvqr by Qr on_device: cusolverSpScsrlsvqr cusolverSpDcsrlsvqr cusolverSpCcsrlsvqr cusolverSpZcsrlsvqr;
    lsvqr_host by Qr on_host:
        cusolverSpScsrlsvqrHost cusolverSpDcsrlsvqrHost cusolverSpCcsrlsvqrHost cusolverSpZcsrlsvqrHost
        cusolverSpScsrlsvluHost cusolverSpDcsrlsvluHost cusolverSpCcsrlsvluHost cusolverSpZcsrlsvluHost;
    lsvchol by Cholesky on_device:
        cusolverSpScsrlsvchol cusolverSpDcsrlsvchol cusolverSpCcsrlsvchol cusolverSpZcsrlsvchol;
    lsvchol_host by Cholesky on_host:
        cusolverSpScsrlsvcholHost cusolverSpDcsrlsvcholHost cusolverSpCcsrlsvcholHost cusolverSpZcsrlsvcholHost;
}

macro_rules! inverse_iterations {
    ($($function:ident $memory:ident: $($name:ident)*;)*) => {
        entry_points! {$(
            #[names($($name),*)]
            fn $function<T>(
                solver, n: i32, count: i32, description: MatDescr, values: *const T, starts: *const i32,
                indices: *const i32, guess: T::Argument, start: *const T, most_steps: i32, tolerance: T::Real,
                value: *mut T, vector: *mut T,
            ) {
                require!(most_steps: most_steps >= 0);
                let (memory, guess) = ($memory(&solver)?, T::from_argument(guess).widen());
                // SAFETY: the arrays are the program's.
                unsafe {
                    let pattern = Pattern::read(memory, [n, n, count], description, starts, indices)?;
                    let a = pattern.with(memory.read_numbers(values, pattern.places.len())?)?;
                    let mut x = memory.read_numbers(start, pattern.rows)?;
                    let found = a.nearest_eigenpair(guess, &mut x, most_steps as usize, tolerance.into())?;
                    memory.write_numbers(value, &[found])?;
                    memory.write_numbers(vector, &x)
                }
            }
        )*}
    };
}

inverse_iterations! {
    eigvsi on_device: cusolverSpScsreigvsi cusolverSpDcsreigvsi cusolverSpCcsreigvsi cusolverSpZcsreigvsi;
    eigvsi_host on_host:
        cusolverSpScsreigvsiHost cusolverSpDcsreigvsiHost cusolverSpCcsreigvsiHost cusolverSpZcsreigvsiHost;
}

/// NVIDIA's keeps an analysis of a batch's pattern. Here each solve is given all that it needs.
#[derive(Clone)]
pub struct Analysis;

object!(Analysis: csrqrInfo_t);

pub fn cusolverSpCreateCsrqrInfo(handle: Out<csrqrInfo_t>) -> Result {
    Analysis.create(handle)
}

pub fn cusolverSpDestroyCsrqrInfo(handle: csrqrInfo_t) -> Result {
    Analysis::destroy(handle)
}

entry_points! {
    #[names(cusolverSpXcsrqrAnalysisBatched)]
    fn qr_analysis(
        solver, m: i32, n: i32, count: i32, description: MatDescr, starts: *const i32, indices: *const i32,
        _analysis: Analysis,
    ) {
        require!(n: n <= m);
        // SAFETY: the arrays are the program's.
        unsafe { Pattern::read(on_device(&solver)?, [m, n, count], description, starts, indices) }.map(drop)
    }

    #[names(cusolverSpScsrqrsvBatched, cusolverSpDcsrqrsvBatched, cusolverSpCcsrqrsvBatched, cusolverSpZcsrqrsvBatched)]
    fn qr_solve_batch<T>(
        solver, m: i32, n: i32, count: i32, description: MatDescr, values: *const T, starts: *const i32,
        indices: *const i32, b: *const T, x: *mut T, members: i32, _analysis: Analysis, _work: Data,
    ) {
        require!(n: n <= m, members: members >= 0);
        let (memory, members, count_each) = (on_device(&solver)?, members as usize, count as usize);
        // SAFETY: the arrays are the program's.
        unsafe {
            let pattern = Pattern::read(memory, [m, n, count], description, starts, indices)?;
            let values = memory.read_numbers(values, count_each * members)?;
            let (b, mut solutions) = (memory.read_numbers(b, pattern.rows * members)?, Vec::new());
            for member in 0..members {
                let a = pattern.with(values[member * count_each..].iter().copied())?;
                let found = a.solve(Method::Qr, Ordering::MinimumDegree, 0.0, &b[member * pattern.rows..])?;
                solutions.extend(found.x.unwrap_or_default());
            }
            memory.write_numbers(x, &solutions)
        }
    }
}

size_queries! {
    #[names(cusolverSpScsrqrBufferInfoBatched, cusolverSpDcsrqrBufferInfoBatched, cusolverSpCcsrqrBufferInfoBatched,
        cusolverSpZcsrqrBufferInfoBatched)]
    fn qr_batch_size<T>(i32, i32, i32, MatDescr, *const T, *const i32, *const i32, i32, Analysis => kept, on_device);
}
