//! The eigenproblem of a general matrix. rocSOLVER has none of its steps, so it is solved on the host.

use host_solvers::c64;
use host_solvers::eigen::{self, Spectrum};

use super::prelude::*;

entry_points! {
    #[names(cusolverDnXgeev)]
    fn geev_64(
        solver, _params: Params, jobvl: Job, jobvr: Job, n: i64, type_a: Type, a: Data, lda: i64, type_w: Type, w: Data,
        _type_vl: Type, _vl: Data, _ldvl: i64, type_vr: Type, vr: Data, ldvr: i64, _compute: Type, _device: Data,
        _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let (with_left, with_right, a) = (choice!(jobvl), choice!(jobvr), matrix!(a: type_a, n, n, lda));
        if with_left {
            return Err(Error::unsupported("finding left eigenvectors").into());
        }
        // A real array has the real parts first, and then the imaginary ones.
        let parts = if precision!(w: type_w).is_complex() { 1 } else { 2 };
        let values = matrix!(w: type_w, n, parts, n);
        let vectors = if with_right { Some(matrix!(vr: type_vr, n, n, ldvr)) } else { None };
        require!(type_w: parts == 1 || !a.precision.is_complex());
        solve(&solver, a, values, vectors, info)
    }
}

size_queries! {
    #[names(cusolverDnXgeev_bufferSize)]
    fn geev_64_size(
        Params, Job, Job, i64, Type, Input, i64, Type, Input, Type, Input, i64, Type, Input, i64, Type
        => on_device, on_host
    );
}

fn solve(solver: &Solver, a: Matrix, values: Matrix, vectors: Option<Matrix>, info: Info) -> Result {
    let (order, elements) = (a.rows as usize, solver.ask(move |step| step.download(a))?);
    let found = eigen::solve(elements, !a.precision.is_complex(), vectors.is_some())?;
    let verdict = if found.is_some() { 0 } else { a.rows };
    let nans = |count| vec![c64::new(f64::NAN, f64::NAN); count];
    let mut spectrum = found.unwrap_or_else(|| Spectrum { values: nans(order), vectors: nans(order * order) });

    // In a real array, the second column of a conjugate pair holds the imaginary part of the first's vector.
    if vectors.is_some_and(|vectors| !vectors.precision.is_complex()) {
        let columns = spectrum.vectors.chunks_mut(order.max(1)).zip(&spectrum.values);
        columns.filter(|(_, value)| value.im < 0.0).flat_map(|(column, _)| column).for_each(|x| x.re = -x.im);
    }
    if !values.precision.is_complex() {
        let imaginary: Vec<c64> = spectrum.values.iter().map(|value| value.im.into()).collect();
        spectrum.values.extend(imaginary);
    }
    solver.ask(move |step| {
        step.upload(values, &spectrum.values)?;
        vectors.map_or(Ok(()), |vectors| step.upload(vectors, &spectrum.vectors))?;
        step.set(info, verdict, 1)
    })
}

impl From<host_solvers::Error> for Error {
    fn from(error: host_solvers::Error) -> Self {
        match error {
            host_solvers::Error::OutOfMemory => Self::NoRoom,
            host_solvers::Error::BadIndex => Self::InvalidValue,
        }
    }
}
