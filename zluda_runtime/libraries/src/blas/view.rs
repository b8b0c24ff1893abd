//! A batch of matrices in any type and layout, as the kernels of `device/matrices.cu` see it.

use super::gemm::Matrix;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct View {
    /// A leading dimension of 0 repeats a column, and a stride of 0 a member.
    pub matrix: Matrix,
    /// The address is that of an array of pointers to the members.
    pub is_list: bool,
    pub order: Order,
    /// In elements, from where a member's address points to its first element.
    pub offset: i64,
    pub is_transposed: bool,
    pub conjugates: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// With this increment from a row to the next.
    Columns(i64),
    /// These are cuBLASLt's tiles of 32 columns, with their rows in order, or interleaved in groups of 8 or of 32.
    Tiles,
    TilesOf8Rows,
    TilesOf32Rows,
}

impl View {
    pub fn of(matrix: Matrix, is_list: bool) -> Self {
        Self { matrix, is_list, order: Order::Columns(1), offset: 0, is_transposed: false, conjugates: false }
    }

    pub fn strided(address: *const c_void, ty: cudaDataType, leading: i64, stride: i64) -> Self {
        Self::of(Matrix { address, ty, leading, stride }, false)
    }

    /// Has a vector of BLAS's in every column. One with a negative increment starts at the far end.
    pub fn vector(address: *const c_void, ty: cudaDataType, length: i64, increment: i64) -> Self {
        let offset = (1 - length).wrapping_mul(increment.min(0));
        Self { order: Order::Columns(increment), offset, ..Self::strided(address, ty, 0, 0) }
    }

    pub fn transposed(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    pub fn after(self, operation: rocblas_operation) -> Self {
        let conjugates = operation == rocblas_operation_conjugate_transpose && super::is_complex(self.matrix.ty);
        if operation == rocblas_operation_none { self } else { Self { conjugates, ..self.transposed() } }
    }

    /// What rocBLAS has to do to the stored matrix to get this one, if it can.
    pub fn operation(&self) -> Option<rocblas_operation> {
        match (self.is_transposed, self.conjugates) {
            _ if self.order != Order::Columns(1) || self.matrix.leading <= 0 || self.offset != 0 => None,
            (false, false) => Some(rocblas_operation_none),
            (true, false) => Some(rocblas_operation_transpose),
            (true, true) => Some(rocblas_operation_conjugate_transpose),
            (false, true) => None,
        }
    }

    /// Whether the neighbours in memory are those along a row.
    pub fn runs_along_rows(&self) -> bool {
        self.is_transposed == matches!(self.order, Order::Columns(_))
    }

    pub fn is_null(&self) -> bool {
        self.matrix.address.is_null()
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DeviceView {
    /// Zero stands for no matrix.
    address: usize,
    offset: i64,
    stride: i64,
    /// Of the rows and of the columns. An element's index is the sum of what each makes of its position.
    axes: [Axis; 2],
    ty: cudaDataType,
    is_list: bool,
    conjugates: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Axis(i64, Tiling);

#[repr(u32)]
#[derive(Clone, Copy, Default)]
enum Tiling {
    #[default]
    Untiled,
    ColumnsBy32,
    ColumnsBy4,
    RowsIn8,
    RowsIn32,
}

impl From<View> for DeviceView {
    fn from(View { matrix, is_list, order, offset, is_transposed, conjugates }: View) -> Self {
        let Matrix { address, ty, leading, stride } = matrix;
        let mut axes = match order {
            Order::Columns(increment) => [Axis(increment, Tiling::Untiled), Axis(leading, Tiling::Untiled)],
            Order::Tiles => [Axis(32, Tiling::Untiled), Axis(leading, Tiling::ColumnsBy32)],
            Order::TilesOf8Rows => [Axis(0, Tiling::RowsIn8), Axis(leading, Tiling::ColumnsBy4)],
            Order::TilesOf32Rows => [Axis(0, Tiling::RowsIn32), Axis(leading, Tiling::ColumnsBy32)],
        };
        if is_transposed {
            axes.reverse();
        }
        Self { address: address as usize, offset, stride, axes, ty, is_list, conjugates }
    }
}
