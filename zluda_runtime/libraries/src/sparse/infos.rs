//! The infos in which the older routines keep their analyses, and the questions and settings that go with them.

use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rocm_libraries::sparse::{Memory, Owned};

use super::dense::Dense;
use super::element::{Address, Factor, Number};
use super::handle::Sparse;
use super::job::Job;
use super::properties::MatDescr;
use crate::export::Reply;
use crate::objects::Object;
use crate::prelude::*;

/// All kinds are the same thing, as in rocSPARSE. A graph's calls share it with the program.
#[derive(Clone, Default)]
pub struct Info(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    /// Made by the first routine that is given the info.
    analysis: Option<Owned<rocsparse_mat_info>>,
    /// Tells rocSPARSE what to put in place of small pivots. That keeps only addresses, which lead in here.
    boost: Option<Box<Boost>>,
    /// The complement of the zero pivot, if a kernel of ours was the last to use the info.
    pivot: Option<Memory>,
    /// The permutation with which a matrix was sorted, and its length.
    order: Option<(i64, Memory)>,
}

type Boost = dyn Fn(&mut Job, rocsparse_mat_info) -> Result + Send;

object!(Info: bsrsv2Info_t, bsrsm2Info_t, csric02Info_t, bsric02Info_t, csrilu02Info_t, bsrilu02Info_t, csru2csrInfo_t,
    cusparseColorInfo_t, pruneInfo_t, csrsv2Info_t, csrsm2Info_t, csrgemm2Info_t);

impl Info {
    /// rocSPARSE's, for the next routine.
    pub fn prepare(&self, job: &mut Job) -> Result<rocsparse_mat_info> {
        let Contents { analysis, boost, pivot, .. } = &mut *self.0.lock();
        *pivot = None;
        let raw = match analysis {
            Some(analysis) => analysis.raw(),
            // SAFETY: it makes an info.
            None => analysis.insert(unsafe { job.own(|it| rocsparse_create_mat_info(it)) }?).raw(),
        };
        boost.as_ref().map_or(Ok(()), |boost| boost(job, raw)).map(|()| raw)
    }

    /// Takes a copy of the complement of a zero pivot's position, or of -1, that is on the device.
    pub fn keep_pivot(&self, job: &mut Job, from: Address) -> Result {
        let pivot = &mut self.0.lock().pivot;
        let memory = pivot.take().map_or_else(|| job.memory(1, CUDA_R_64I), Ok)?;
        let to = Address(pivot.insert(memory).raw());
        job.copy(&Dense::vector(to, 1, CUDA_R_64I), &Dense::vector(from, 1, CUDA_R_32I))
    }

    /// Waits for the stream, and gives the position of the first zero pivot, or -1.
    fn pivot(&self, job: &mut Job, routine: PivotRoutine) -> Result<i32> {
        let contents = self.0.lock();
        if let Some(pivot) = &contents.pivot {
            // SAFETY: `keep_pivot` has put a number there.
            return Ok(!unsafe { job.queue.read_number(pivot.raw()) }? as i32);
        }
        let (info, mut found) = (contents.analysis.as_ref().ok_or(Error::InvalidValue)?.raw(), -1);
        let descr = MatDescr::default().describe(job)?;
        // SAFETY: the info is live, and the position is where the handle's mode says.
        unsafe { routine(job.queue.sparse(rocsparse_pointer_mode_host)?, descr, info, &mut found) }?;
        Ok(found)
    }

    pub fn order(&self) -> MappedMutexGuard<'_, Option<(i64, Memory)>> {
        MutexGuard::map(self.0.lock(), |contents| &mut contents.order)
    }
}

/// Whether there is a zero pivot, which has a status although nothing has failed.
pub struct Pivot(bool);

impl Reply<cusparseStatus_t> for Pivot {
    fn reply(result: Result<Self>) -> cusparseStatus_t {
        if let Ok(Self(true)) = result { CUSPARSE_STATUS_ZERO_PIVOT } else { Reply::reply(result.map(drop)) }
    }
}

type PivotRoutine =
    unsafe fn(rocsparse_handle, rocsparse_mat_descr, rocsparse_mat_info, *mut i32) -> rocm_libraries::Result;

fn zero_pivot(handle: cusparseHandle_t, info: Info, position: Address, routine: PivotRoutine) -> Result<Pivot> {
    ensure(!position.is_null())?;
    let found = Sparse::find(handle)?.ask(move |job| {
        let found = info.pivot(job, routine)?;
        if job.scalars_are_on_host {
            // SAFETY: the program has room for a number there, and waits.
            unsafe { position.pointer::<i32>().write_unaligned(found) };
        } else {
            let copy = Address(job.queue.upload(&[found])? as usize);
            job.copy(&Dense::vector(position, 1, CUDA_R_32I), &Dense::vector(copy, 1, CUDA_R_32I))?;
        }
        Ok(found)
    })?;
    Ok(Pivot(found >= 0))
}

type BoostRoutine<T> =
    unsafe fn(rocsparse_handle, rocsparse_mat_info, i32, *const f64, *const T) -> rocm_libraries::Result;

fn set_boost<T: Number + 'static>(
    handle: cusparseHandle_t,
    info: Info,
    scalars: Option<[Address; 2]>,
    routine: BoostRoutine<T>,
) -> Result {
    let sparse = Sparse::find(handle)?;
    let (tolerance, value) = match scalars {
        Some([tolerance, value]) => (sparse.factor(tolerance, CUDA_R_64F)?, sparse.factor(value, T::TYPE)?),
        None => (Factor::zero(CUDA_R_64F), Factor::zero(T::TYPE)),
    };
    info.0.lock().boost = Some(Box::new(move |job, info| {
        // The factorisation has no scalars of its own, so it can take the mode that these were given in.
        let handle = job.handle_for(&value)?;
        // SAFETY: the scalars last until another boost has taken their place.
        Ok(unsafe { routine(handle, info, scalars.is_some().into(), tolerance.pointer(), value.pointer()) }?)
    }));
    Ok(())
}

pub mod entry {
    use super::*;

    macro_rules! infos {
        ($($handle:ty: $create:ident $destroy:ident;)*) => {$(
            pub fn $create(info: Out<$handle>) -> Result {
                Info::default().create(info)
            }

            pub fn $destroy(info: $handle) -> Result {
                Info::destroy_and_collect(info)
            }
        )*};
    }

    infos! {
        bsrsv2Info_t: cusparseCreateBsrsv2Info cusparseDestroyBsrsv2Info;
        bsrsm2Info_t: cusparseCreateBsrsm2Info cusparseDestroyBsrsm2Info;
        csric02Info_t: cusparseCreateCsric02Info cusparseDestroyCsric02Info;
        bsric02Info_t: cusparseCreateBsric02Info cusparseDestroyBsric02Info;
        csrilu02Info_t: cusparseCreateCsrilu02Info cusparseDestroyCsrilu02Info;
        bsrilu02Info_t: cusparseCreateBsrilu02Info cusparseDestroyBsrilu02Info;
        csru2csrInfo_t: cusparseCreateCsru2csrInfo cusparseDestroyCsru2csrInfo;
        cusparseColorInfo_t: cusparseCreateColorInfo cusparseDestroyColorInfo;
        pruneInfo_t: cusparseCreatePruneInfo cusparseDestroyPruneInfo;
        csrsv2Info_t: cusparseCreateCsrsv2Info cusparseDestroyCsrsv2Info;
        csrsm2Info_t: cusparseCreateCsrsm2Info cusparseDestroyCsrsm2Info;
        csrgemm2Info_t: cusparseCreateCsrgemm2Info cusparseDestroyCsrgemm2Info;
    }

    macro_rules! zero_pivots {
        ($($name:ident: $routine:ident;)*) => {$(
            pub fn $name(handle: cusparseHandle_t, info: Info, position: Address) -> Result<Pivot> {
                // SAFETY: the arguments are passed on.
                zero_pivot(handle, info, position, |handle, _, info, to| unsafe { $routine(handle, info, to) })
            }
        )*};
    }

    zero_pivots! {
        cusparseXbsrsv2_zeroPivot: rocsparse_bsrsv_zero_pivot;
        cusparseXbsrsm2_zeroPivot: rocsparse_bsrsm_zero_pivot;
        cusparseXcsric02_zeroPivot: rocsparse_csric0_zero_pivot;
        cusparseXbsric02_zeroPivot: rocsparse_bsric0_zero_pivot;
        cusparseXcsrilu02_zeroPivot: rocsparse_csrilu0_zero_pivot;
        cusparseXbsrilu02_zeroPivot: rocsparse_bsrilu0_zero_pivot;
        cusparseXcsrsm2_zeroPivot: rocsparse_csrsm_zero_pivot;
    }

    pub fn cusparseXcsrsv2_zeroPivot(handle: cusparseHandle_t, info: Info, position: Address) -> Result<Pivot> {
        zero_pivot(handle, info, position, rocsparse_csrsv_zero_pivot)
    }

    macro_rules! boosts {
        ($($name:ident: $routine:ident;)*) => {$(
            pub fn $name(handle: cusparseHandle_t, info: Info, is_on: i32, limit: Address, value: Address) -> Result {
                set_boost(handle, info, (is_on != 0).then_some([limit, value]), $routine)
            }
        )*};
    }

    boosts! {
        cusparseScsrilu02_numericBoost: rocsparse_dscsrilu0_numeric_boost;
        cusparseDcsrilu02_numericBoost: rocsparse_dcsrilu0_numeric_boost;
        cusparseCcsrilu02_numericBoost: rocsparse_dccsrilu0_numeric_boost;
        cusparseZcsrilu02_numericBoost: rocsparse_zcsrilu0_numeric_boost;
        cusparseSbsrilu02_numericBoost: rocsparse_dsbsrilu0_numeric_boost;
        cusparseDbsrilu02_numericBoost: rocsparse_dbsrilu0_numeric_boost;
        cusparseCbsrilu02_numericBoost: rocsparse_dcbsrilu0_numeric_boost;
        cusparseZbsrilu02_numericBoost: rocsparse_zbsrilu0_numeric_boost;
    }
}
