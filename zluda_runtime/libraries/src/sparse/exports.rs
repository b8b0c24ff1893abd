//! What NVIDIA's libcusparse exports beside the generated list.

use crate::prelude::*;

exports! {
    "libcusparse_11" from crate::sparse::release::v11:
    fn cusparseGetVersion(handle: cusparseHandle_t, version: *mut i32) -> cusparseStatus_t;
    fn cusparseGetProperty(property: libraryPropertyType, value: *mut i32) -> cusparseStatus_t;
}

// The header shows these only to programs that ask for experimental functions.
refused! {
    "libcusparse" -> cusparseStatus_t:
    cusparseSpMVOp cusparseSpMVOp_bufferSize cusparseSpMVOp_createDescr cusparseSpMVOp_createPlan
    cusparseSpMVOp_destroyDescr cusparseSpMVOp_destroyPlan cusparseSpMVOp_setGlobalUserData
}
