//! A sparse matrix in any format, as a value.

use rocm_libraries::sparse::SparseMatrix;

use super::dense::Dense;
use super::element::{self, Address};
use crate::prelude::*;

/// The numbers are cuSPARSE's, as far as it has them.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csr = 1,
    Csc,
    Coo,
    /// Release 11's array of structures: the indices are pairs of a row and a column.
    CooPairs,
    BlockedEll,
    Bsr,
    SlicedEll,
    /// A sparse vector.
    Row,
    /// Values alone.
    Diagonal,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct Matrix {
    /// In COO, the rows.
    pub offsets: Address,
    pub indices: Address,
    pub values: Address,
    pub rows: i64,
    pub columns: i64,
    /// How many values a member has, padding included.
    pub stored: i64,
    /// Of a block, or the rows of a slice. It is one in the other formats.
    pub side: i64,
    /// How many values each row of Blocked ELL has.
    pub width: i64,
    pub members: i64,
    /// From one member's offsets, indices and values to the next's.
    pub strides: [i64; 3],
    pub format: Format,
    pub ty: cudaDataType,
    pub offset_type: cudaDataType,
    pub index_type: cudaDataType,
    pub base: cusparseIndexBase_t,
    /// The order within a block of BSR.
    pub is_by_row: bool,
}

impl Matrix {
    /// With 32-bit indices that count from zero.
    pub fn new(format: Format, [rows, columns, stored]: [i64; 3], arrays: [Address; 3], ty: cudaDataType) -> Self {
        let [offsets, indices, values] = arrays;
        Self {
            offsets,
            indices,
            values,
            rows,
            columns,
            stored,
            side: 1,
            width: 0,
            members: 1,
            strides: [0; 3],
            format,
            ty,
            offset_type: CUDA_R_32I,
            index_type: CUDA_R_32I,
            base: CUSPARSE_INDEX_BASE_ZERO,
            is_by_row: true,
        }
    }

    /// What picks the elements of `from` that 32-bit `indices` name, into `values`.
    pub fn picking(from: &Dense, indices: Address, count: i64, values: Address) -> Self {
        Self::new(Format::Row, [1, from.rows, count], [Address::NULL, indices, values], from.ty)
    }

    /// Refuses what a program cannot describe.
    pub fn checked(self) -> Result<Self> {
        element::check_type(self.ty)?;
        known!(self.base);
        let (rows, columns, blocks) = (self.rows, self.columns, self.stored / self.block_size());
        ensure(rows >= 0 && columns >= 0 && blocks >= 0)?;
        let is_padded = matches!(self.format, Format::BlockedEll | Format::SlicedEll);
        ensure(is_padded || self.stored <= rows.saturating_mul(columns))?;
        let fits = |ty, count: i64| ty == CUDA_R_64I || count <= i64::from(i32::MAX) - i64::from(self.base.0);
        let is_compressed = self.has_offsets() && self.format != Format::Coo;
        ensure(fits(self.index_type, rows.max(columns)) && (!is_compressed || fits(self.offset_type, blocks)))?;
        if (self.offset_type, self.index_type) == (CUDA_R_32I, CUDA_R_64I) {
            return Err(Error::unsupported("a matrix whose indices are wider than its offsets"));
        }
        Ok(self)
    }

    /// A descriptor may be without arrays until a call needs them.
    pub fn check_pattern(&self) -> Result {
        let lacks_an_array = self.indices.is_null() || self.has_offsets() && self.offsets.is_null();
        ensure(self.stored == 0 || !lacks_an_array)
    }

    pub fn check_arrays(&self) -> Result {
        self.check_pattern().and(ensure(self.stored == 0 || !self.values.is_null()))
    }

    /// Refuses the formats that a routine lacks, and batches.
    pub fn single_in(self, formats: &[Format]) -> Result<Self> {
        if self.members > 1 { Err(Error::unsupported("a batch")) } else { self.in_one_of(formats) }
    }

    pub fn in_one_of(self, formats: &[Format]) -> Result<Self> {
        if formats.contains(&self.format) { Ok(self) } else { Err(self.format_is_unsupported()) }
    }

    fn format_is_unsupported(&self) -> Error {
        Error::unsupported(format!("a matrix in the format {:?}", self.format))
    }

    fn has_offsets(&self) -> bool {
        matches!(self.format, Format::Csr | Format::Csc | Format::Coo | Format::Bsr | Format::SlicedEll)
    }

    /// How many values there are to an index.
    fn block_size(&self) -> i64 {
        if matches!(self.format, Format::Bsr | Format::BlockedEll) { self.side.saturating_mul(self.side) } else { 1 }
    }

    pub fn shape(&self) -> [i64; 2] {
        [self.rows, self.columns]
    }

    pub fn shape_after(&self, operation: rocsparse_operation) -> [i64; 2] {
        if operation == rocsparse_operation_none { self.shape() } else { [self.columns, self.rows] }
    }

    pub fn member(self, index: i64) -> Self {
        let [offsets, indices, values] = self.strides.map(|stride| index * stride);
        Self {
            offsets: self.offsets.skip(offsets, self.offset_type),
            indices: self.indices.skip(indices, self.index_type),
            values: self.values.skip(values, self.ty),
            members: 1,
            strides: [0; 3],
            ..self
        }
    }

    /// Its values as a vector, from the first member's first to the last's last.
    pub fn all_values(&self) -> Dense {
        Dense::vector(self.values, (self.members - 1) * self.strides[2] + self.stored, self.ty)
    }

    pub fn with_values(self, values: &Dense) -> Self {
        Self { values: values.values, ty: values.ty, ..self }
    }

    /// The offsets and the indices of a single matrix in CSR, as vectors.
    pub fn pattern(&self) -> [Dense; 2] {
        let offsets = Dense::vector(self.offsets, self.rows + 1, self.offset_type);
        [offsets, Dense::vector(self.indices, self.stored, self.index_type)]
    }

    pub fn for_rocsparse(&self) -> Result<SparseMatrix> {
        let format = match self.format {
            Format::Csr => rocsparse_format_csr,
            Format::Csc => rocsparse_format_csc,
            Format::Coo => rocsparse_format_coo,
            Format::CooPairs => rocsparse_format_coo_aos,
            Format::Bsr => rocsparse_format_bsr,
            _ => return Err(self.format_is_unsupported()),
        };
        Ok(SparseMatrix {
            format,
            sizes: [self.rows / self.side, self.columns / self.side, self.stored / self.block_size()],
            arrays: [self.offsets.0, self.indices.0, self.values.0],
            index_types: [self.offset_type, self.index_type].map(indextype),
            base: As::try_from(self.base).map(|As(base)| base)?,
            ty: element::datatype(self.ty)?,
            block: (if self.is_by_row { rocsparse_direction_row } else { rocsparse_direction_column }, self.side),
            batch: (self.members as i32, self.strides[0], self.strides[2]),
        })
    }
}

pub fn indextype(ty: cudaDataType) -> rocsparse_indextype {
    if ty == CUDA_R_64I { rocsparse_indextype_i64 } else { rocsparse_indextype_i32 }
}
