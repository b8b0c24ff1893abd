//! Dense vectors and matrices.

use super::element::{self, Address, AddressOut};
use crate::objects::{Object, Shared};
use crate::prelude::*;

/// A batch of matrices. A vector is one with a single column.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct Dense {
    pub values: Address,
    pub rows: i64,
    pub columns: i64,
    pub ld: i64,
    pub members: i64,
    /// With zero, all members are the same.
    pub stride: i64,
    pub ty: cudaDataType,
    pub is_by_row: bool,
    /// It stands for the conjugates of what is stored.
    pub conjugates: bool,
}

object!(Dense: cusparseDnVecDescr_t, cusparseDnMatDescr_t);

impl Dense {
    pub fn vector(values: Address, size: i64, ty: cudaDataType) -> Self {
        let (is_by_row, conjugates) = (false, false);
        Self { values, rows: size, columns: 1, ld: size, members: 1, stride: 0, ty, is_by_row, conjugates }
    }

    pub fn matrix(values: Address, [rows, columns, ld]: [i64; 3], ty: cudaDataType, is_by_row: bool) -> Result<Self> {
        element::check_type(ty)?;
        let matrix = Self { columns, ld, is_by_row, ..Self::vector(values, rows, ty) };
        let (inner, outer) = matrix.lines();
        ensure(rows >= 0 && columns >= 0 && ld >= inner && ld.checked_mul(outer).is_some()).map(|()| matrix)
    }

    /// How long the runs in memory are, and how many there are.
    fn lines(&self) -> (i64, i64) {
        if self.is_by_row { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }

    pub fn shape(&self) -> [i64; 2] {
        [self.rows, self.columns]
    }

    pub fn count(&self) -> i64 {
        (self.rows * self.columns).saturating_mul(self.members)
    }

    /// A descriptor may be without values until a call needs them.
    pub fn check_values(&self) -> Result {
        ensure(self.count() == 0 || !self.values.is_null())
    }

    /// Whether it can be given to a routine that takes a vector.
    pub fn is_vector(&self) -> bool {
        self.columns == 1 && self.members == 1 && !self.conjugates && (!self.is_by_row || self.ld == 1)
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, is_by_row: !self.is_by_row, ..self }
    }

    pub fn after(self, operation: rocsparse_operation) -> Self {
        let conjugates = operation == rocsparse_operation_conjugate_transpose && element::is_complex(self.ty);
        if operation == rocsparse_operation_none { self } else { Self { conjugates, ..self.transposed() } }
    }

    pub fn member(self, index: i64) -> Self {
        Self { values: self.values.skip(index * self.stride, self.ty), members: 1, stride: 0, ..self }
    }

    /// One of the same shape and order, without gaps and as yet without values.
    pub fn packed(self, ty: cudaDataType) -> Self {
        let (values, ld) = (Address::NULL, self.lines().0);
        let (members, stride) = if self.stride == 0 { (1, 0) } else { (self.members, self.rows * self.columns) };
        Self { values, ld, members, stride, ty, conjugates: false, ..self }
    }
}

pub mod entry {
    use super::*;

    pub fn cusparseCreateDnVec(vector: Out<cusparseDnVecDescr_t>, size: i64, at: Address, ty: cudaDataType) -> Result {
        Dense::matrix(at, [size, 1, size], ty, false)?.create(vector)
    }

    pub fn cusparseCreateDnMat(
        matrix: Out<cusparseDnMatDescr_t>,
        rows: i64,
        columns: i64,
        ld: i64,
        values: Address,
        ty: cudaDataType,
        order: cusparseOrder_t,
    ) -> Result {
        known!(order);
        Dense::matrix(values, [rows, columns, ld], ty, order == CUSPARSE_ORDER_ROW)?.create(matrix)
    }

    pub fn cusparseDestroyDnVec(vector: cusparseDnVecDescr_t) -> Result {
        Dense::destroy(vector)
    }

    pub fn cusparseDestroyDnMat(matrix: cusparseDnMatDescr_t) -> Result {
        Dense::destroy(matrix)
    }

    pub fn cusparseDnVecGet(vector: Dense, size: Out<i64>, values: AddressOut, ty: Out<cudaDataType>) -> Result {
        size.set(vector.rows);
        ty.set(vector.ty);
        values.give(vector.values)
    }

    pub fn cusparseDnMatGet(
        matrix: Dense,
        rows: Out<i64>,
        columns: Out<i64>,
        ld: Out<i64>,
        values: AddressOut,
        ty: Out<cudaDataType>,
        order: Out<cusparseOrder_t>,
    ) -> Result {
        columns.set(matrix.columns);
        ld.set(matrix.ld);
        order.set(if matrix.is_by_row { CUSPARSE_ORDER_ROW } else { CUSPARSE_ORDER_COL });
        cusparseDnVecGet(matrix, rows, values, ty)
    }

    pub fn cusparseDnMatGetValues(dense: Dense, values: AddressOut) -> Result {
        values.give(dense.values)
    }

    pub fn cusparseDnMatSetValues(dense: Shared<Dense>, values: Address) -> Result {
        dense.change(|dense| dense.values = values)
    }

    pub fn cusparseDnMatGetStridedBatch(matrix: Dense, count: Out<i32>, stride: Out<i64>) -> Result {
        count.set(matrix.members as i32);
        stride.give(matrix.stride)
    }

    pub fn cusparseDnMatSetStridedBatch(matrix: Shared<Dense>, count: i32, stride: i64) -> Result {
        let now = matrix.get();
        ensure(count > 0 && (count == 1 || stride == 0 || stride >= now.ld * now.lines().1))?;
        matrix.change(|matrix| (matrix.members, matrix.stride) = (count.into(), stride))
    }

    also! {
        cusparseCreateDnVec: cusparseCreateConstDnVec;
        cusparseCreateDnMat: cusparseCreateConstDnMat;
        cusparseDnVecGet: cusparseConstDnVecGet;
        cusparseDnMatGet: cusparseConstDnMatGet;
        cusparseDnMatGetValues: cusparseConstDnMatGetValues cusparseDnVecGetValues cusparseConstDnVecGetValues;
        cusparseDnMatSetValues: cusparseDnVecSetValues;
    }
}
