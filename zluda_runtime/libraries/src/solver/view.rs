//! A matrix as the kernels of `device/solver.cu` take it, which may be transposed or reversed.

use super::matrix::Matrix;
use crate::prelude::*;

#[repr(u8)]
#[derive(Clone, Copy)]
enum Part {
    Whole,
    Upper,
    Lower,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct View {
    data: *mut c_void,
    row_step: i64,
    column_step: i64,
    stride: i64,
    rows: i32,
    columns: i32,
    count: i32,
    is_double: bool,
    is_complex: bool,
    is_conjugated: bool,
    part: Part,
}

impl Matrix {
    pub fn view(self) -> View {
        let Self { precision, data, rows, columns, ld, stride, count } = self;
        let (is_double, is_complex, is_conjugated) = (precision.is_double(), precision.is_complex(), false);
        let (row_step, column_step, part) = (1, ld.into(), Part::Whole);
        View { data, row_step, column_step, stride, rows, columns, count, is_double, is_complex, is_conjugated, part }
    }

    /// From its last row up.
    pub fn upside_down(self) -> View {
        View { data: self.without((self.rows - 1).max(0), 0).data, row_step: -1, ..self.view() }
    }

    /// From its last row up and its last column back, which makes an upper triangle a lower one.
    pub fn reversed(self) -> View {
        let data = self.without((self.rows - 1).max(0), (self.columns - 1).max(0)).data;
        View { data, row_step: -1, column_step: -i64::from(self.ld), ..self.view() }
    }
}

impl View {
    pub fn transposed(self) -> Self {
        Self { row_step: self.column_step, column_step: self.row_step, rows: self.columns, columns: self.rows, ..self }
    }

    pub fn adjoint(self) -> Self {
        Self { is_conjugated: !self.is_conjugated, ..self.transposed() }
    }

    /// A kernel then leaves the other triangle alone.
    pub fn triangle(self, fill: rocblas_fill) -> Self {
        Self { part: if fill == rocblas_fill_upper { Part::Upper } else { Part::Lower }, ..self }
    }

    /// Fails if it has some and no memory, which rocSOLVER checks for itself and a kernel cannot.
    pub fn elements(self) -> Result<usize> {
        let elements = self.rows as usize * self.columns as usize * self.count as usize;
        ensure(elements == 0 || !self.data.is_null()).map(|()| elements)
    }
}
