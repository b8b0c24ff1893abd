//! The older routines, nearly all of which rocSPARSE has with much the same parameters.

use cuda_api::argument::{Argument, InvalidArgument};

use super::element::{Address, Factor, Number};
use super::handle::Sparse;
use super::infos::Info;
use super::job::Job;
use super::properties::MatDescr;
use crate::export::Parameter;
use crate::objects::Object;
use crate::prelude::*;

enums! {
    cusparseOperation_t => rocsparse_operation {
        CUSPARSE_OPERATION_NON_TRANSPOSE => rocsparse_operation_none,
        CUSPARSE_OPERATION_TRANSPOSE => rocsparse_operation_transpose,
        CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE => rocsparse_operation_conjugate_transpose,
    }
    cusparseDirection_t => rocsparse_direction {
        CUSPARSE_DIRECTION_ROW => rocsparse_direction_row,
        CUSPARSE_DIRECTION_COLUMN => rocsparse_direction_column,
    }
    cusparseIndexBase_t => rocsparse_index_base {
        CUSPARSE_INDEX_BASE_ZERO => rocsparse_index_base_zero,
        CUSPARSE_INDEX_BASE_ONE => rocsparse_index_base_one,
    }
    cusparseAction_t => rocsparse_action {
        CUSPARSE_ACTION_SYMBOLIC => rocsparse_action_symbolic,
        CUSPARSE_ACTION_NUMERIC => rocsparse_action_numeric,
    }
    cusparseFillMode_t => rocsparse_fill_mode {
        CUSPARSE_FILL_MODE_LOWER => rocsparse_fill_mode_lower,
        CUSPARSE_FILL_MODE_UPPER => rocsparse_fill_mode_upper,
    }
    cusparseDiagType_t => rocsparse_diag_type {
        CUSPARSE_DIAG_TYPE_NON_UNIT => rocsparse_diag_type_non_unit,
        CUSPARSE_DIAG_TYPE_UNIT => rocsparse_diag_type_unit,
    }
    i32 => rocsparse_gtsv_interleaved_alg {
        0 => rocsparse_gtsv_interleaved_alg_thomas,
        1 => rocsparse_gtsv_interleaved_alg_lu,
        2 => rocsparse_gtsv_interleaved_alg_qr,
    }
    i32 => rocsparse_gpsv_interleaved_alg {
        0 => rocsparse_gpsv_interleaved_alg_qr,
    }
}

/// What a call keeps of an argument, and lends to rocSPARSE each time that it runs.
trait Lend {
    type Lent;

    fn lend(&self, job: &mut Job) -> Result<Self::Lent>;
}

impl<T: Copy> Lend for As<T> {
    type Lent = T;

    fn lend(&self, _: &mut Job) -> Result<T> {
        Ok(self.0)
    }
}

impl Lend for Info {
    type Lent = rocsparse_mat_info;

    fn lend(&self, job: &mut Job) -> Result<Self::Lent> {
        self.prepare(job)
    }
}

/// An operation on real numbers. Some of rocSPARSE's routines refuse to conjugate even those.
pub struct RealOperation(rocsparse_operation);

impl Argument<cusparseOperation_t> for RealOperation {
    unsafe fn from_c(operation: cusparseOperation_t) -> Result<Self, InvalidArgument> {
        let As(operation) = operation.try_into()?;
        Ok(Self(if operation == rocsparse_operation_none { operation } else { rocsparse_operation_transpose }))
    }
}

impl Lend for RealOperation {
    type Lent = rocsparse_operation;

    fn lend(&self, _: &mut Job) -> Result<Self::Lent> {
        Ok(self.0)
    }
}

/// This and a scalar may be null where `csrgemm2` leaves a term out. rocSPARSE refuses that elsewhere.
pub struct Properties(Option<MatDescr>);

impl Parameter<cusparseMatDescr_t> for Properties {
    unsafe fn take(handle: cusparseMatDescr_t) -> Result<Self> {
        let found = (!handle.is_null()).then(|| MatDescr::find(handle.0)).transpose()?.map(|shared| shared.get());
        found.iter().try_for_each(MatDescr::check_general).map(|()| Self(found))
    }
}

impl Lend for Properties {
    type Lent = rocsparse_mat_descr;

    fn lend(&self, job: &mut Job) -> Result<Self::Lent> {
        self.0.map_or(Ok(rocsparse_mat_descr::default()), |properties| properties.describe(job))
    }
}

/// Of a matrix to be sorted, whose type does not matter.
impl Lend for MatDescr {
    type Lent = rocsparse_mat_descr;

    fn lend(&self, job: &mut Job) -> Result<Self::Lent> {
        self.describe(job)
    }
}

impl Lend for Option<Factor> {
    type Lent = *const c_void;

    fn lend(&self, _: &mut Job) -> Result<Self::Lent> {
        Ok(self.as_ref().map_or(std::ptr::null(), Factor::pointer))
    }
}

fn scalar<T: Number>(sparse: &Sparse, As(pointer): As<*const T>) -> Result<Option<Factor>> {
    (!pointer.is_null()).then(|| sparse.factor(Address(pointer as usize), T::TYPE)).transpose()
}

/// A row gives the entry point's parameters after the handle, and those of them that are scalars. Then it says which
/// method of [`Sparse`] runs which routine with what, and which routine knows the size of the workspace.
macro_rules! forwards {
    ($(fn $name:ident($($parameter:ident: $form:ty),*) [$($scalar:ident)*],
       $method:ident $routine:ident($($argument:expr),*)
       $(, $workspace:ident by $sizer:ident($($size_argument:expr),*))?;)*) => {$(
        #[allow(unused_variables, reason = "rocSPARSE has no use for some")]
        pub unsafe fn $name(handle: cusparseHandle_t, $($parameter: $form),*) -> Result {
            let sparse = Sparse::find(handle)?;
            $(let $scalar = scalar(&sparse, $scalar)?;)*
            sparse.$method(move |job| {
                $(let $parameter = $parameter.lend(job)?;)*
                let handle = job.handle()?;
                // SAFETY: cuSPARSE asks the same of these arguments as rocSPARSE does.
                unsafe {
                    $(let $workspace = job.workspace(|size| $sizer(handle, $($size_argument,)* size))?;)?
                    Ok($routine(handle, $($argument),*)?)
                }
            })
        }
    )*};
}

/// A row gives the types of a question's parameters between the handle and the size, and the size's type.
macro_rules! buffer_sizes {
    ($(fn $name:ident($($ty:ty),*) -> $size:ty;)*) => {$(
        pub fn $name(handle: cusparseHandle_t, $(_: $ty,)* size: Out<$size>) -> Result {
            Sparse::find(handle).and_then(|_| size.give(crate::sparse::BUFFER_SIZE as $size))
        }
    )*};
}

pub mod entry {
    use std::ptr::dangling;

    use super::*;

    include!("../generated/sparse_forwards.rs");
}
