//! The singular value decomposition.

use cuda_api::argument::write_all;

use super::jacobi::JacobiInfo;
use super::prelude::*;
use crate::solver::arguments::{Failure, matrix};
use crate::solver::routines::svd::{Classic, Problem, Verdicts};

/// An output for vectors: its address, and its leading dimension with that parameter's name.
type Place = (Data, i64, &'static str);

/// The place is not looked at if no vectors are wanted.
fn vectors(a: Matrix, sides: Option<[i32; 2]>, (data, ld, name): Place) -> Result<Option<Matrix>, Failure> {
    let describe =
        |[rows, columns]: [i32; 2]| matrix((a.precision, data), [rows.into(), columns.into(), ld], [name; 3]);
    Ok(sides.map(describe).transpose()?.map(|vectors| Matrix { count: a.count, ..vectors }))
}

fn classic([jobu, jobvt]: [i8; 2], a: Matrix, s: Data, u: Place, vt: Place, info: Info) -> Result<Classic, Failure> {
    let (left, right) = (choice!(jobu), choice!(jobvt));
    require!(jobvt: [left, right] != [rocblas_svect_overwrite; 2]);
    let count = |job, all| match job {
        rocblas_svect_all => Some(all),
        rocblas_svect_singular => Some(a.shorter_side()),
        _ => None,
    };
    let u = vectors(a, count(left, a.rows).map(|columns| [a.rows, columns]), u)?;
    let vt = vectors(a, count(right, a.columns).map(|rows| [rows, a.columns]), vt)?;
    let [u, vt] = [u, vt].map(|vectors| vectors.unwrap_or(a.reshaped(0, 0)));
    Ok(Classic { a, values: a.reals(a.shorter_side()).at(s), left: (left, u), right: (right, vt), info })
}

/// With so many values, and so many left and right vectors.
fn problem(
    a: Matrix,
    (s, count): (Data, i32),
    [(u, left), (v, right)]: [(Place, Option<i32>); 2],
    info: Info,
) -> Result<Problem, Failure> {
    let u = vectors(a, left.map(|columns| [a.rows, columns]), u)?;
    let v = vectors(a, right.map(|columns| [a.columns, columns]), v)?;
    Ok(Problem { a, values: a.reals(count).at(s), u, v, info })
}

fn whole(jobz: Job, is_thin: bool, a: Matrix, s: Data, [u, v]: [Place; 2], info: Info) -> Result<Problem, Failure> {
    let (with_vectors, side) = (choice!(jobz), a.shorter_side());
    let count = |all| with_vectors.then_some(if is_thin { side } else { all });
    problem(a, (s, side), [(u, count(a.rows)), (v, count(a.columns))], info)
}

macro_rules! place {
    ($data:ident, $ld:ident) => {
        ($data as Data, i64::from($ld), stringify!($ld))
    };
}

entry_points! {
    #[names(cusolverDnSgesvd, cusolverDnDgesvd, cusolverDnCgesvd, cusolverDnZgesvd)]
    fn gesvd<T>(
        solver, jobu: i8, jobvt: i8, m: i32, n: i32, a: *mut T, lda: i32, s: *mut T::Real, u: *mut T, ldu: i32,
        vt: *mut T, ldvt: i32, _work: *mut T, _size: i32, rest: *mut T::Real, info: Info,
    ) reports info {
        let problem = classic([jobu, jobvt], matrix!(a, m, n, lda), s.cast(), place!(u, ldu), place!(vt, ldvt), info)?;
        solver.submit(move |step| problem.solve_keeping(step, rest.cast()))
    }

    #[names(cusolverDnXgesvd)]
    fn gesvd_64(
        solver, _params: Params, jobu: i8, jobvt: i8, m: i64, n: i64, type_a: Type, a: Data, lda: i64, type_s: Type,
        s: Data, type_u: Type, u: Data, ldu: i64, type_vt: Type, vt: Data, ldvt: i64, _compute: Type, _device: Data,
        _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let problem = classic([jobu, jobvt], matrix!(a: type_a, m, n, lda), s, place!(u, ldu), place!(vt, ldvt), info)?;
        require!(type_s: problem.values.has_type(type_s));
        require!(type_u: u.is_null() || type_u == type_a, type_vt: vt.is_null() || type_vt == type_a);
        solver.submit(move |step| problem.solve_keeping(step, std::ptr::null_mut()))
    }

    #[names(cusolverDnSgesvdj, cusolverDnDgesvdj, cusolverDnCgesvdj, cusolverDnZgesvdj)]
    fn gesvdj<T>(
        solver, jobz: Job, thin: i32, m: i32, n: i32, a: *mut T, lda: i32, s: *mut T::Real, u: *mut T, ldu: i32,
        v: *mut T, ldv: i32, _work: *mut T, _size: i32, info: Info, _jacobi: JacobiInfo,
    ) reports info {
        let problem = whole(jobz, thin != 0, matrix!(a, m, n, lda), s.cast(), [place!(u, ldu), place!(v, ldv)], info)?;
        solver.submit(move |step| problem.solve(step, Verdicts::always(m.min(n) + 1)))
    }

    #[names(cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched, cusolverDnCgesvdjBatched, cusolverDnZgesvdjBatched)]
    fn gesvdj_batched<T>(
        solver, jobz: Job, m: i32, n: i32, a: *mut T, lda: i32, s: *mut T::Real, u: *mut T, ldu: i32, v: *mut T,
        ldv: i32, _work: *mut T, _size: i32, info: Info, _jacobi: JacobiInfo, count: i32,
    ) reports info {
        let a = Matrix { count, ..matrix!(a, m, n, lda) };
        let problem = whole(jobz, false, a, s.cast(), [place!(u, ldu), place!(v, ldv)], info)?;
        require!(count: count >= 0);
        // NVIDIA's does not report a member that is not finite.
        solver.submit(move |step| problem.solve(step, Verdicts { unconverged: m.min(n) + 1, ..Verdicts::default() }))
    }

    #[names(cusolverDnXgesvdp)]
    fn gesvdp_64(
        solver, _params: Params, jobz: Job, thin: i32, m: i64, n: i64, type_a: Type, a: Data, lda: i64, type_s: Type,
        s: Data, type_u: Type, u: Data, ldu: i64, type_v: Type, v: Data, ldv: i64, _compute: Type, _device: Data,
        _device_size: usize, _host: Data, _host_size: usize, info: Info, perturbation: Option<Out<f64>>,
    ) reports info {
        let problem = whole(jobz, thin != 0, matrix!(a: type_a, m, n, lda), s, [place!(u, ldu), place!(v, ldv)], info)?;
        require!(type_s: problem.values.has_type(type_s));
        require!(type_u: u.is_null() || type_u == type_a, type_v: v.is_null() || type_v == type_a);
        // NVIDIA's perturbs a nearly singular matrix, and says by how much.
        perturbation.iter().for_each(|size| size.set(0.0));
        solver.submit(move |step| problem.solve(step, Verdicts::always(problem.values.rows)))
    }

    #[names(cusolverDnXgesvdr)]
    fn gesvdr_64(
        solver, _params: Params, jobu: i8, jobv: i8, m: i64, n: i64, rank: i64, excess: i64, iterations: i64,
        type_a: Type, a: Data, lda: i64, type_s: Type, s: Data, type_u: Type, u: Data, ldu: i64, type_v: Type, v: Data,
        ldv: i64, _compute: Type, _device: Data, _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let (a, side) = (matrix!(a: type_a, m, n, lda), m.min(n));
        require!(jobu: b"SN".contains(&(jobu as u8)), jobv: b"SN".contains(&(jobv as u8)));
        require!(rank: (0..=side).contains(&rank), excess: excess >= 0, iterations: iterations >= 0);
        let [left, right] = [jobu, jobv].map(|job| (job as u8 == b'S').then_some(rank as i32));
        let problem = problem(a, (s, rank as i32), [(place!(u, ldu), left), (place!(v, ldv), right)], info)?;
        require!(type_s: problem.values.has_type(type_s));
        require!(type_u: u.is_null() || type_u == type_a, type_v: v.is_null() || type_v == type_a);
        solver.submit(move |step| problem.solve_sketch(step, rank.saturating_add(excess).min(side) as i32, iterations))
    }

    #[names(cusolverDnSgesvdaStridedBatched, cusolverDnDgesvdaStridedBatched, cusolverDnCgesvdaStridedBatched,
        cusolverDnZgesvdaStridedBatched)]
    fn gesvda<T>(
        solver, jobz: Job, rank: i32, m: i32, n: i32, a: *const T, lda: i32, stride_a: i64, s: *mut T::Real,
        stride_s: i64, u: *mut T, ldu: i32, stride_u: i64, v: *mut T, ldv: i32, stride_v: i64, _work: *mut T,
        _size: i32, info: Info, residuals: *mut f64, count: i32,
    ) reports info {
        let (columns, a) = (choice!(jobz).then_some(rank), Matrix { stride: stride_a, count, ..matrix!(a, m, n, lda) });
        require!(rank: (0..=m.min(n)).contains(&rank), count: count >= 0);
        let mut problem = problem(a, (s.cast(), rank), [(place!(u, ldu), columns), (place!(v, ldv), columns)], info)?;
        problem.values.stride = stride_s;
        problem.u.iter_mut().for_each(|u| u.stride = stride_u);
        problem.v.iter_mut().for_each(|v| v.stride = stride_v);
        solver.submit(move |step| problem.solve_leading(step))?;
        if !residuals.is_null() {
            let found = solver.ask(move |step| problem.residuals(step))?;
            // SAFETY: the program has room for one of each member.
            unsafe { write_all(residuals, &found) }?;
        }
        Ok(())
    }
}

size_queries! {
    #[names(cusolverDnXgesvd_bufferSize)]
    fn gesvd_64_size(
        Params, i8, i8, i64, i64, Type, Input, i64, Type, Input, Type, Input, i64, Type, Input, i64, Type
        => on_device, on_host
    );

    #[names(cusolverDnSgesvdj_bufferSize, cusolverDnDgesvdj_bufferSize, cusolverDnCgesvdj_bufferSize,
        cusolverDnZgesvdj_bufferSize)]
    fn gesvdj_size<T>(
        Job, i32, i32, i32, *const T, i32, *const T::Real, *const T, i32, *const T, i32 => elements => gesvdjInfo_t
    );

    #[names(cusolverDnSgesvdjBatched_bufferSize, cusolverDnDgesvdjBatched_bufferSize,
        cusolverDnCgesvdjBatched_bufferSize, cusolverDnZgesvdjBatched_bufferSize)]
    fn gesvdj_batched_size<T>(
        Job, i32, i32, *const T, i32, *const T::Real, *const T, i32, *const T, i32 => elements => gesvdjInfo_t, i32
    );

    #[names(cusolverDnXgesvdp_bufferSize)]
    fn gesvdp_64_size(
        Params, Job, i32, i64, i64, Type, Input, i64, Type, Input, Type, Input, i64, Type, Input, i64, Type
        => on_device, on_host
    );

    #[names(cusolverDnXgesvdr_bufferSize)]
    fn gesvdr_64_size(
        Params, i8, i8, i64, i64, i64, i64, i64, Type, Input, i64, Type, Input, Type, Input, i64, Type, Input, i64, Type
        => on_device, on_host
    );

    #[names(cusolverDnSgesvdaStridedBatched_bufferSize, cusolverDnDgesvdaStridedBatched_bufferSize,
        cusolverDnCgesvdaStridedBatched_bufferSize, cusolverDnZgesvdaStridedBatched_bufferSize)]
    fn gesvda_size<T>(
        Job, i32, i32, i32, *const T, i32, i64, *const T::Real, i64, *const T, i32, i64, *const T, i32, i64
        => elements => i32
    );
}
