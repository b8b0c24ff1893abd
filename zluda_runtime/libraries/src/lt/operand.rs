//! What a layout says.

use std::ptr::null;

use super::descriptors::Layout;
use crate::blas::gemm::Matrix;
use crate::blas::view::{Order, View};
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Operand {
    /// The rows and columns.
    pub sizes: [i64; 2],
    pub count: i64,
    /// It has no address yet.
    pub view: View,
    /// The leading dimension leaves room for a column, a row or a tile.
    pub has_room: bool,
}

impl Operand {
    pub fn read(layout: &Layout) -> Result<Self> {
        layout.refuse(&[CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET])?;
        let (rows, columns) =
            (layout.number(CUBLASLT_MATRIX_LAYOUT_ROWS)?, layout.number(CUBLASLT_MATRIX_LAYOUT_COLS)?);
        let count = layout.word(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)?.cast_signed().into();
        ensure(rows.min(columns).min(count) >= 0)?;
        let is_list = match cublasLtBatchMode_t(layout.word(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE)?) {
            CUBLASLT_BATCH_MODE_STRIDED => false,
            CUBLASLT_BATCH_MODE_POINTER_ARRAY => true,
            other => return Err(Error::unsupported(format!("{other:?}"))),
        };
        let tiles = |height| (rows as u64).next_multiple_of(height).saturating_mul(32);
        let (order, is_transposed, least) = match cublasLtOrder_t(layout.word(CUBLASLT_MATRIX_LAYOUT_ORDER)?) {
            CUBLASLT_ORDER_COL => (Order::Columns(1), false, rows as u64),
            CUBLASLT_ORDER_ROW => (Order::Columns(1), true, columns as u64),
            CUBLASLT_ORDER_COL32 => (Order::Tiles, false, tiles(1)),
            CUBLASLT_ORDER_COL4_4R2_8C => (Order::TilesOf8Rows, false, tiles(8)),
            CUBLASLT_ORDER_COL32_2R_4R4 => (Order::TilesOf32Rows, false, tiles(32)),
            _ => return Err(Error::InvalidValue),
        };
        let matrix = Matrix {
            address: null(),
            ty: cudaDataType(layout.word(CUBLASLT_MATRIX_LAYOUT_TYPE)?),
            leading: layout.number(CUBLASLT_MATRIX_LAYOUT_LD)?,
            stride: if count == 1 { 0 } else { layout.number(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)? },
        };
        let view = View { order, is_transposed, ..View::of(matrix, is_list) };
        let has_room = u64::try_from(matrix.leading).is_ok_and(|leading| leading >= least);
        Ok(Self { sizes: [rows, columns], count, view, has_room })
    }

    pub fn after(self, operation: u32) -> Result<Self> {
        let (As(operation), [rows, columns]) = (cublasOperation_t(operation).try_into()?, self.sizes);
        let sizes = if operation == rocblas_operation_none { [rows, columns] } else { [columns, rows] };
        Ok(Self { sizes, view: self.view.after(operation), ..self })
    }

    /// Whether it has a matrix for each member of the result. An input that is no batch serves them all.
    pub fn serves(&self, result: &Self) -> bool {
        self.count == result.count || self.count == 1 && !self.view.is_list
    }
}
