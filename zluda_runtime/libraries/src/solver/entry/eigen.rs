//! The symmetric and Hermitian eigenproblems.

use super::jacobi::JacobiInfo;
use super::prelude::*;
use crate::objects::Shared;
use crate::solver::arguments::Failure;
use crate::solver::routines::eigen::{Problem, Selection};

type Range = cusolverEigRange_t;
type Form = cusolverEigType_t;

/// `bounds` is called only if the range is one of values.
fn select(
    range: Range,
    order: i32,
    bounds: impl Fn() -> Result<[f64; 2]>,
    [il, iu]: [i64; 2],
) -> Result<Selection, Failure> {
    match range {
        CUSOLVER_EIG_RANGE_ALL => Ok(Selection::Indices(0..order)),
        CUSOLVER_EIG_RANGE_I => {
            let order = i64::from(order);
            require!(il: (1..=order.max(1)).contains(&il), iu: (il.min(order)..=order).contains(&iu));
            Ok(Selection::Indices(il as i32 - 1..iu as i32))
        }
        CUSOLVER_EIG_RANGE_V => {
            let [vl, vu] = bounds()?;
            require!(vu: vl < vu);
            Ok(Selection::Values(vl, vu))
        }
        _ => Err(Failure::Parameter("range")),
    }
}

/// # Safety
/// Each must be null, or lead to a real number of the matrix's precision on the host.
unsafe fn read_bounds(a: Matrix, bounds: [Data; 2]) -> Result<[f64; 2]> {
    ensure(bounds.iter().all(|bound| !bound.is_null()))?;
    // SAFETY: the caller's promise.
    Ok(bounds.map(|bound| unsafe {
        if a.precision.is_double() { bound.cast::<f64>().read() } else { bound.cast::<f32>().read().into() }
    }))
}

fn by_jacobi(solver: &Solver, problem: Problem, jacobi: &Shared<JacobiInfo>) -> Result {
    let settings = jacobi.get().settings;
    let convergence = solver.ask(move |step| problem.solve_by_jacobi(step, settings))?;
    jacobi.change(|info| *info = JacobiInfo { settings, convergence, was_batched: false })
}

fn some<I: From<i32>>(solver: &Solver, problem: Problem, selection: Selection, found: &Out<I>) -> Result {
    found.give(solver.ask(move |step| problem.solve_some(step, selection.clone()))?.into())
}

entry_points! {
    #[names(cusolverDnSsyevd, cusolverDnDsyevd, cusolverDnCheevd, cusolverDnZheevd)]
    fn syevd<T>(
        solver, jobz: Job, uplo: Fill, n: i32, a: *mut T, lda: i32, w: *mut T::Real, _work: *mut T, _size: i32,
        info: Info,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a, n, n, lda), w, info);
        solver.submit(move |step| problem.solve(step))
    }

    #[names(cusolverDnXsyevd)]
    fn syevd_64(
        solver, _params: Params, jobz: Job, uplo: Fill, n: i64, type_a: Type, a: Data, lda: i64, type_w: Type, w: Data,
        _compute: Type, _device: Data, _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a: type_a, n, n, lda), w, info);
        require!(type_w: problem.values.has_type(type_w));
        solver.submit(move |step| problem.solve(step))
    }

    #[names(cusolverDnXsyevBatched)]
    fn syev_batched_64(
        solver, _params: Params, jobz: Job, uplo: Fill, n: i64, type_a: Type, a: Data, lda: i64, type_w: Type, w: Data,
        _compute: Type, _device: Data, _device_size: usize, _host: Data, _host_size: usize, info: Info, count: i64,
    ) reports info {
        require!(count: (0..=i32::MAX.into()).contains(&count));
        let a = Matrix { count: count as i32, ..matrix!(a: type_a, n, n, lda) };
        let problem = Problem::new(choice!(jobz), choice!(uplo), a, w, info);
        require!(type_w: problem.values.has_type(type_w));
        solver.submit(move |step| problem.solve_batch(step, None))
    }

    #[names(cusolverDnSsyevdx, cusolverDnDsyevdx, cusolverDnCheevdx, cusolverDnZheevdx)]
    fn syevdx<T>(
        solver, jobz: Job, range: Range, uplo: Fill, n: i32, a: *mut T, lda: i32, vl: T::Real, vu: T::Real, il: i32,
        iu: i32, found: Out<i32>, w: *mut T::Real, _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a, n, n, lda), w, info);
        some(&solver, problem, select(range, n, || Ok([vl.into(), vu.into()]), [il.into(), iu.into()])?, &found)
    }

    #[names(cusolverDnXsyevdx)]
    fn syevdx_64(
        solver, _params: Params, jobz: Job, range: Range, uplo: Fill, n: i64, type_a: Type, a: Data, lda: i64, vl: Data,
        vu: Data, il: i64, iu: i64, found: Out<i64>, type_w: Type, w: Data, _compute: Type, _device: Data,
        _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a: type_a, n, n, lda), w, info);
        require!(type_w: problem.values.has_type(type_w));
        // SAFETY: the bounds are the program's.
        let bounds = || unsafe { read_bounds(problem.a, [vl, vu]) };
        some(&solver, problem, select(range, problem.a.rows, bounds, [il, iu])?, &found)
    }

    #[names(cusolverDnSsyevj, cusolverDnDsyevj, cusolverDnCheevj, cusolverDnZheevj)]
    fn syevj<T>(
        solver, jobz: Job, uplo: Fill, n: i32, a: *mut T, lda: i32, w: *mut T::Real, _work: *mut T, _size: i32,
        info: Info, jacobi: Shared<JacobiInfo>,
    ) reports info {
        by_jacobi(&solver, Problem::new(choice!(jobz), choice!(uplo), matrix!(a, n, n, lda), w, info), &jacobi)
    }

    #[names(cusolverDnSsyevjBatched, cusolverDnDsyevjBatched, cusolverDnCheevjBatched, cusolverDnZheevjBatched)]
    fn syevj_batched<T>(
        solver, jobz: Job, uplo: Fill, n: i32, a: *mut T, lda: i32, w: *mut T::Real, _work: *mut T, _size: i32,
        info: Info, jacobi: Shared<JacobiInfo>, count: i32,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), Matrix { count, ..matrix!(a, n, n, lda) }, w, info);
        require!(count: count >= 0);
        jacobi.change(|info| info.was_batched = true)?;
        let settings = jacobi.get().settings;
        solver.submit(move |step| problem.solve_batch(step, Some(settings)))
    }

    #[names(cusolverDnSsygvd, cusolverDnDsygvd, cusolverDnChegvd, cusolverDnZhegvd)]
    fn sygvd<T>(
        solver, form: Form, jobz: Job, uplo: Fill, n: i32, a: *mut T, lda: i32, b: *mut T, ldb: i32, w: *mut T::Real,
        _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a, n, n, lda), w, info);
        let problem = problem.generalised(choice!(form), matrix!(b, n, n, ldb));
        solver.submit(move |step| problem.solve(step))
    }

    #[names(cusolverDnXsygvd)]
    fn sygvd_64(
        solver, _params: Params, form: Form, jobz: Job, uplo: Fill, n: i64, type_a: Type, a: Data, lda: i64,
        type_b: Type, b: Data, ldb: i64, type_w: Type, w: Data, _compute: Type, _device: Data, _device_size: usize,
        _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a: type_a, n, n, lda), w, info);
        let problem = problem.generalised(choice!(form), matrix!(b: type_b, n, n, ldb));
        require!(type_b: type_b == type_a, type_w: problem.values.has_type(type_w));
        solver.submit(move |step| problem.solve(step))
    }

    #[names(cusolverDnSsygvdx, cusolverDnDsygvdx, cusolverDnChegvdx, cusolverDnZhegvdx)]
    fn sygvdx<T>(
        solver, form: Form, jobz: Job, range: Range, uplo: Fill, n: i32, a: *mut T, lda: i32, b: *mut T, ldb: i32,
        vl: T::Real, vu: T::Real, il: i32, iu: i32, found: Out<i32>, w: *mut T::Real, _work: *mut T, _size: i32,
        info: Info,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a, n, n, lda), w, info);
        let problem = problem.generalised(choice!(form), matrix!(b, n, n, ldb));
        some(&solver, problem, select(range, n, || Ok([vl.into(), vu.into()]), [il.into(), iu.into()])?, &found)
    }

    #[names(cusolverDnXsygvdx)]
    fn sygvdx_64(
        solver, _params: Params, form: Form, jobz: Job, range: Range, uplo: Fill, n: i64, type_a: Type, a: Data,
        lda: i64, type_b: Type, b: Data, ldb: i64, vl: Data, vu: Data, il: i64, iu: i64, found: Out<i64>, type_w: Type,
        w: Data, _compute: Type, _device: Data, _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a: type_a, n, n, lda), w, info);
        let problem = problem.generalised(choice!(form), matrix!(b: type_b, n, n, ldb));
        require!(type_b: type_b == type_a, type_w: problem.values.has_type(type_w));
        // SAFETY: the bounds are the program's.
        let bounds = || unsafe { read_bounds(problem.a, [vl, vu]) };
        some(&solver, problem, select(range, problem.a.rows, bounds, [il, iu])?, &found)
    }

    #[names(cusolverDnSsygvj, cusolverDnDsygvj, cusolverDnChegvj, cusolverDnZhegvj)]
    fn sygvj<T>(
        solver, form: Form, jobz: Job, uplo: Fill, n: i32, a: *mut T, lda: i32, b: *mut T, ldb: i32, w: *mut T::Real,
        _work: *mut T, _size: i32, info: Info, jacobi: Shared<JacobiInfo>,
    ) reports info {
        let problem = Problem::new(choice!(jobz), choice!(uplo), matrix!(a, n, n, lda), w, info);
        by_jacobi(&solver, problem.generalised(choice!(form), matrix!(b, n, n, ldb)), &jacobi)
    }
}

size_queries! {
    #[names(cusolverDnSsyevd_bufferSize, cusolverDnDsyevd_bufferSize, cusolverDnCheevd_bufferSize,
        cusolverDnZheevd_bufferSize)]
    fn syevd_size<T>(Job, Fill, i32, *const T, i32, *const T::Real => elements);

    #[names(cusolverDnXsyevd_bufferSize)]
    fn syevd_64_size(Params, Job, Fill, i64, Type, Input, i64, Type, Input, Type => on_device, on_host);

    #[names(cusolverDnXsyevBatched_bufferSize)]
    fn syev_batched_64_size(Params, Job, Fill, i64, Type, Input, i64, Type, Input, Type => on_device, on_host => i64);

    #[names(cusolverDnSsyevdx_bufferSize, cusolverDnDsyevdx_bufferSize, cusolverDnCheevdx_bufferSize,
        cusolverDnZheevdx_bufferSize)]
    fn syevdx_size<T>(
        Job, Range, Fill, i32, *const T, i32, T::Real, T::Real, i32, i32, *mut i32, *const T::Real => elements
    );

    #[names(cusolverDnXsyevdx_bufferSize)]
    fn syevdx_64_size(
        Params, Job, Range, Fill, i64, Type, Input, i64, Data, Data, i64, i64, *mut i64, Type, Input, Type
        => on_device, on_host
    );

    #[names(cusolverDnSsyevj_bufferSize, cusolverDnDsyevj_bufferSize, cusolverDnCheevj_bufferSize,
        cusolverDnZheevj_bufferSize)]
    fn syevj_size<T>(Job, Fill, i32, *const T, i32, *const T::Real => elements => syevjInfo_t);

    #[names(cusolverDnSsyevjBatched_bufferSize, cusolverDnDsyevjBatched_bufferSize, cusolverDnCheevjBatched_bufferSize,
        cusolverDnZheevjBatched_bufferSize)]
    fn syevj_batched_size<T>(Job, Fill, i32, *const T, i32, *const T::Real => elements => syevjInfo_t, i32);

    #[names(cusolverDnSsygvd_bufferSize, cusolverDnDsygvd_bufferSize, cusolverDnChegvd_bufferSize,
        cusolverDnZhegvd_bufferSize)]
    fn sygvd_size<T>(Form, Job, Fill, i32, *const T, i32, *const T, i32, *const T::Real => elements);

    #[names(cusolverDnXsygvd_bufferSize)]
    fn sygvd_64_size(
        Params, Form, Job, Fill, i64, Type, Input, i64, Type, Input, i64, Type, Input, Type => on_device, on_host
    );

    #[names(cusolverDnSsygvdx_bufferSize, cusolverDnDsygvdx_bufferSize, cusolverDnChegvdx_bufferSize,
        cusolverDnZhegvdx_bufferSize)]
    fn sygvdx_size<T>(
        Form, Job, Range, Fill, i32, *const T, i32, *const T, i32, T::Real, T::Real, i32, i32, *mut i32, *const T::Real
        => elements
    );

    #[names(cusolverDnXsygvdx_bufferSize)]
    fn sygvdx_64_size(
        Params, Form, Job, Fill, i64, Type, Input, i64, Type, Input, i64, Data, Data, i64, i64, *mut i64, Type, Input,
        Type => on_device, on_host
    );

    #[names(cusolverDnSsygvj_bufferSize, cusolverDnDsygvj_bufferSize, cusolverDnChegvj_bufferSize,
        cusolverDnZhegvj_bufferSize)]
    fn sygvj_size<T>(Form, Job, Fill, i32, *const T, i32, *const T, i32, *const T::Real => elements => syevjInfo_t);
}
