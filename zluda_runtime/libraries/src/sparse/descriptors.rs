//! The descriptors of sparse matrices and vectors.

use std::sync::Arc;

use super::element::{Address, AddressOut};
use super::matrix::{Format, Matrix};
use super::products::Balance;
use crate::export::Parameter;
use crate::objects::{Object, Shared};
use crate::prelude::*;

#[derive(Clone)]
pub struct Descriptor {
    pub matrix: Matrix,
    /// Sliced ELL has fewer elements than values.
    padding: i64,
    pub fill: cusparseFillMode_t,
    pub diagonal: cusparseDiagType_t,
    pub balance: Option<Arc<Balance>>,
}

object!(Descriptor: cusparseSpMatDescr_t, cusparseSpVecDescr_t);

impl Parameter<cusparseSpMatDescr_t> for Matrix {
    unsafe fn take(handle: cusparseSpMatDescr_t) -> Result<Self> {
        Ok(Descriptor::find(handle.0)?.0.lock().matrix)
    }
}

impl Parameter<cusparseSpVecDescr_t> for Matrix {
    unsafe fn take(handle: cusparseSpVecDescr_t) -> Result<Self> {
        Ok(Descriptor::find(handle.0)?.0.lock().matrix)
    }
}

impl Descriptor {
    /// Takes the types of the offsets and of the indices as a program names them.
    fn new(matrix: Matrix, types: [cusparseIndexType_t; 2], base: cusparseIndexBase_t) -> Result<Self> {
        let [offset_type, index_type] = types.map(|ty| match ty {
            CUSPARSE_INDEX_32I => Ok(CUDA_R_32I),
            CUSPARSE_INDEX_64I => Ok(CUDA_R_64I),
            CUSPARSE_INDEX_16U => Err(Error::unsupported("CUSPARSE_INDEX_16U")),
            _ => Err(Error::InvalidValue),
        });
        let matrix = Matrix { offset_type: offset_type?, index_type: index_type?, base, ..matrix }.checked()?;
        let (fill, diagonal) = (CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT);
        Ok(Self { matrix, padding: 0, fill, diagonal, balance: None })
    }
}

impl Shared<Descriptor> {
    fn change_in(&self, format: Format, change: impl FnOnce(&mut Matrix)) -> Result {
        ensure(self.0.lock().matrix.format == format)?;
        self.change(|descriptor| {
            change(&mut descriptor.matrix);
            descriptor.balance = None;
        })
    }

    fn set_batch(&self, format: Format, count: i32, strides: [i64; 3]) -> Result {
        ensure(count > 0 && strides.iter().all(|&stride| stride >= 0 && stride.checked_mul(count.into()).is_some()))?;
        self.change_in(format, |matrix| (matrix.members, matrix.strides) = (count.into(), strides))
    }

    /// For a routine that has found out how many elements its result has.
    pub fn set_size(&self, stored: i64) -> Result {
        let matrix = Matrix { stored, ..self.0.lock().matrix }.checked().map_err(|_| Error::NoRoom)?;
        self.change_in(matrix.format, |old| *old = matrix)
    }
}

fn index_type_name(ty: cudaDataType) -> cusparseIndexType_t {
    if ty == CUDA_R_64I { CUSPARSE_INDEX_64I } else { CUSPARSE_INDEX_32I }
}

/// Gives the parts with which every question about a descriptor ends.
fn give_types(
    matrix: &Matrix,
    format: Format,
    index_type: Out<cusparseIndexType_t>,
    base: Out<cusparseIndexBase_t>,
    ty: Out<cudaDataType>,
) -> Result {
    ensure(matrix.format == format)?;
    index_type.set(index_type_name(matrix.index_type));
    base.set(matrix.base);
    ty.give(matrix.ty)
}

pub mod entry {
    use super::*;

    /// CSR and CSC have the same functions, and COO has them with one type for both kinds of index.
    macro_rules! three_arrays {
        ($($format:ident: $create:ident, $get:ident, $set:ident $(, $offset_type:ident)?;)*) => {$(
            pub fn $create(
                handle: Out<cusparseSpMatDescr_t>,
                rows: i64, columns: i64, nnz: i64,
                offsets: Address, indices: Address, values: Address,
                $($offset_type: cusparseIndexType_t,)? index_type: cusparseIndexType_t,
                base: cusparseIndexBase_t, ty: cudaDataType,
            ) -> Result {
                let matrix = Matrix::new(Format::$format, [rows, columns, nnz], [offsets, indices, values], ty);
                Descriptor::new(matrix, [[$($offset_type,)? index_type][0], index_type], base)?.create(handle)
            }

            pub fn $get(
                descriptor: Descriptor,
                rows: Out<i64>, columns: Out<i64>, nnz: Out<i64>,
                offsets: AddressOut, indices: AddressOut, values: AddressOut,
                $($offset_type: Out<cusparseIndexType_t>,)? index_type: Out<cusparseIndexType_t>,
                base: Out<cusparseIndexBase_t>, ty: Out<cudaDataType>,
            ) -> Result {
                let matrix = descriptor.matrix;
                give_types(&matrix, Format::$format, index_type, base, ty)?;
                $($offset_type.set(index_type_name(matrix.offset_type));)?
                offsets.give(matrix.offsets).and(indices.give(matrix.indices)).and(values.give(matrix.values))?;
                cusparseSpMatGetSize(descriptor, rows, columns, nnz)
            }

            pub fn $set(matrix: Shared<Descriptor>, offsets: Address, indices: Address, values: Address) -> Result {
                matrix.change_in(Format::$format, |it| (it.offsets, it.indices, it.values) = (offsets, indices, values))
            }
        )*};
    }

    three_arrays! {
        Csr: cusparseCreateCsr, cusparseCsrGet, cusparseCsrSetPointers, offset_type;
        Csc: cusparseCreateCsc, cusparseCscGet, cusparseCscSetPointers, offset_type;
        Coo: cusparseCreateCoo, cusparseCooGet, cusparseCooSetPointers;
    }

    pub fn cusparseCreateCooAoS(
        handle: Out<cusparseSpMatDescr_t>,
        rows: i64,
        columns: i64,
        nnz: i64,
        pairs: Address,
        values: Address,
        index_type: cusparseIndexType_t,
        base: cusparseIndexBase_t,
        ty: cudaDataType,
    ) -> Result {
        let matrix = Matrix::new(Format::CooPairs, [rows, columns, nnz], [Address::NULL, pairs, values], ty);
        Descriptor::new(matrix, [index_type; 2], base)?.create(handle)
    }

    pub fn cusparseCooAoSGet(
        descriptor: Descriptor,
        rows: Out<i64>,
        columns: Out<i64>,
        nnz: Out<i64>,
        pairs: AddressOut,
        values: AddressOut,
        index_type: Out<cusparseIndexType_t>,
        base: Out<cusparseIndexBase_t>,
        ty: Out<cudaDataType>,
    ) -> Result {
        let matrix = descriptor.matrix;
        give_types(&matrix, Format::CooPairs, index_type, base, ty)?;
        pairs.give(matrix.indices).and(values.give(matrix.values))?;
        cusparseSpMatGetSize(descriptor, rows, columns, nnz)
    }

    pub fn cusparseCreateBsr(
        handle: Out<cusparseSpMatDescr_t>,
        block_rows: i64,
        block_columns: i64,
        blocks: i64,
        side: i64,
        other_side: i64,
        offsets: Address,
        indices: Address,
        values: Address,
        offset_type: cusparseIndexType_t,
        index_type: cusparseIndexType_t,
        base: cusparseIndexBase_t,
        ty: cudaDataType,
        order: cusparseOrder_t,
    ) -> Result {
        known!(order);
        ensure(side > 0 && side == other_side)?;
        let times_side = |count: i64| count.checked_mul(side).ok_or(Error::InvalidValue);
        let sizes = [times_side(block_rows)?, times_side(block_columns)?, times_side(times_side(blocks)?)?];
        let matrix = Matrix::new(Format::Bsr, sizes, [offsets, indices, values], ty);
        let matrix = Matrix { side, is_by_row: order == CUSPARSE_ORDER_ROW, ..matrix };
        Descriptor::new(matrix, [offset_type, index_type], base)?.create(handle)
    }

    pub fn cusparseCreateBlockedEll(
        handle: Out<cusparseSpMatDescr_t>,
        rows: i64,
        columns: i64,
        side: i64,
        width: i64,
        indices: Address,
        values: Address,
        index_type: cusparseIndexType_t,
        base: cusparseIndexBase_t,
        ty: cudaDataType,
    ) -> Result {
        ensure(side > 0 && width >= 0 && [rows, columns, width].iter().all(|count| count % side == 0))?;
        let sizes = [rows, columns, rows.checked_mul(width).ok_or(Error::InvalidValue)?];
        let matrix = Matrix::new(Format::BlockedEll, sizes, [Address::NULL, indices, values], ty);
        Descriptor::new(Matrix { side, width, ..matrix }, [index_type; 2], base)?.create(handle)
    }

    pub fn cusparseBlockedEllGet(
        matrix: Matrix,
        rows: Out<i64>,
        columns: Out<i64>,
        side: Out<i64>,
        width: Out<i64>,
        indices: AddressOut,
        values: AddressOut,
        index_type: Out<cusparseIndexType_t>,
        base: Out<cusparseIndexBase_t>,
        ty: Out<cudaDataType>,
    ) -> Result {
        give_types(&matrix, Format::BlockedEll, index_type, base, ty)?;
        rows.set(matrix.rows);
        columns.set(matrix.columns);
        side.set(matrix.side);
        width.set(matrix.width);
        indices.give(matrix.indices).and(values.give(matrix.values))
    }

    pub fn cusparseCreateSlicedEll(
        handle: Out<cusparseSpMatDescr_t>,
        rows: i64,
        columns: i64,
        nnz: i64,
        stored: i64,
        side: i64,
        offsets: Address,
        indices: Address,
        values: Address,
        offset_type: cusparseIndexType_t,
        index_type: cusparseIndexType_t,
        base: cusparseIndexBase_t,
        ty: cudaDataType,
    ) -> Result {
        ensure(side > 0 && (0..=stored).contains(&nnz))?;
        let matrix = Matrix::new(Format::SlicedEll, [rows, columns, stored], [offsets, indices, values], ty);
        let descriptor = Descriptor::new(Matrix { side, ..matrix }, [offset_type, index_type], base)?;
        Descriptor { padding: stored - nnz, ..descriptor }.create(handle)
    }

    pub fn cusparseCreateSpVec(
        handle: Out<cusparseSpVecDescr_t>,
        size: i64,
        nnz: i64,
        indices: Address,
        values: Address,
        index_type: cusparseIndexType_t,
        base: cusparseIndexBase_t,
        ty: cudaDataType,
    ) -> Result {
        let matrix = Matrix::new(Format::Row, [1, size, nnz], [Address::NULL, indices, values], ty);
        Descriptor::new(matrix, [index_type; 2], base)?.create(handle)
    }

    pub fn cusparseSpVecGet(
        vector: Matrix,
        size: Out<i64>,
        nnz: Out<i64>,
        indices: AddressOut,
        values: AddressOut,
        index_type: Out<cusparseIndexType_t>,
        base: Out<cusparseIndexBase_t>,
        ty: Out<cudaDataType>,
    ) -> Result {
        give_types(&vector, Format::Row, index_type, base, ty)?;
        size.set(vector.columns);
        nnz.set(vector.stored);
        indices.give(vector.indices).and(values.give(vector.values))
    }

    /// This waits for the GPU only if the matrix was preprocessed.
    pub fn cusparseDestroySpMat(handle: cusparseSpMatDescr_t) -> Result {
        let has_analysis = Descriptor::find(handle.0).is_ok_and(|shared| shared.0.lock().balance.is_some());
        if has_analysis { Descriptor::destroy_and_collect(handle) } else { Descriptor::destroy(handle) }
    }

    pub fn cusparseDestroySpVec(handle: cusparseSpVecDescr_t) -> Result {
        Descriptor::destroy(handle)
    }

    pub fn cusparseSpMatGetSize(descriptor: Descriptor, rows: Out<i64>, columns: Out<i64>, nnz: Out<i64>) -> Result {
        rows.set(descriptor.matrix.rows);
        columns.set(descriptor.matrix.columns);
        nnz.give(descriptor.matrix.stored - descriptor.padding)
    }

    pub fn cusparseSpMatGetFormat(matrix: Matrix, format: Out<cusparseFormat_t>) -> Result {
        format.give(cusparseFormat_t(matrix.format as u32))
    }

    pub fn cusparseSpMatGetIndexBase(matrix: Matrix, base: Out<cusparseIndexBase_t>) -> Result {
        base.give(matrix.base)
    }

    pub fn cusparseSpMatGetValues(matrix: Matrix, values: AddressOut) -> Result {
        values.give(matrix.values)
    }

    pub fn cusparseSpMatSetValues(matrix: Shared<Descriptor>, values: Address) -> Result {
        matrix.change(|descriptor| descriptor.matrix.values = values)
    }

    pub fn cusparseSpMatGetStridedBatch(matrix: Matrix, count: Out<i32>) -> Result {
        count.give(matrix.members as i32)
    }

    /// Release 11's, for COO whose members follow each other.
    pub fn cusparseSpMatSetStridedBatch(matrix: Shared<Descriptor>, count: i32) -> Result {
        matrix.set_batch(Format::Coo, count, [matrix.get().matrix.stored; 3])
    }

    pub fn cusparseCooSetStridedBatch(matrix: Shared<Descriptor>, count: i32, stride: i64) -> Result {
        matrix.set_batch(Format::Coo, count, [stride; 3])
    }

    pub fn cusparseCsrSetStridedBatch(matrix: Shared<Descriptor>, count: i32, offsets: i64, values: i64) -> Result {
        matrix.set_batch(Format::Csr, count, [offsets, values, values])
    }

    pub fn cusparseBsrSetStridedBatch(
        matrix: Shared<Descriptor>,
        count: i32,
        offsets: i64,
        indices: i64,
        values: i64,
    ) -> Result {
        matrix.set_batch(Format::Bsr, count, [offsets, indices, values])
    }

    pub unsafe fn cusparseSpMatGetAttribute(
        descriptor: Descriptor,
        attribute: cusparseSpMatAttribute_t,
        value: *mut c_void,
        size: usize,
    ) -> Result {
        known!(attribute);
        ensure(size == size_of::<u32>())?;
        // SAFETY: the program has that much room there.
        let value: Out<u32> = unsafe { Parameter::take(value.cast::<u32>()) }?;
        value.give(if attribute == CUSPARSE_SPMAT_FILL_MODE { descriptor.fill.0 } else { descriptor.diagonal.0 })
    }

    pub unsafe fn cusparseSpMatSetAttribute(
        matrix: Shared<Descriptor>,
        attribute: cusparseSpMatAttribute_t,
        value: *mut c_void,
        size: usize,
    ) -> Result {
        ensure(size == size_of::<u32>() && !value.is_null())?;
        // SAFETY: the program has that much there.
        match (attribute, unsafe { value.cast::<u32>().read_unaligned() }) {
            (CUSPARSE_SPMAT_FILL_MODE, value @ 0..=1) => matrix.change(|it| it.fill = cusparseFillMode_t(value)),
            (CUSPARSE_SPMAT_DIAG_TYPE, value @ 0..=1) => matrix.change(|it| it.diagonal = cusparseDiagType_t(value)),
            _ => Err(Error::InvalidValue),
        }
    }

    also! {
        cusparseCreateCsr: cusparseCreateConstCsr;
        cusparseCreateCsc: cusparseCreateConstCsc;
        cusparseCreateCoo: cusparseCreateConstCoo;
        cusparseCreateBsr: cusparseCreateConstBsr;
        cusparseCreateBlockedEll: cusparseCreateConstBlockedEll;
        cusparseCreateSlicedEll: cusparseCreateConstSlicedEll;
        cusparseCreateSpVec: cusparseCreateConstSpVec;
        cusparseCsrGet: cusparseConstCsrGet;
        cusparseCscGet: cusparseConstCscGet;
        cusparseCooGet: cusparseConstCooGet;
        cusparseBlockedEllGet: cusparseConstBlockedEllGet;
        cusparseSpVecGet: cusparseConstSpVecGet;
        cusparseSpMatGetIndexBase: cusparseSpVecGetIndexBase;
        cusparseSpMatGetValues: cusparseConstSpMatGetValues cusparseSpVecGetValues cusparseConstSpVecGetValues;
        cusparseSpMatSetValues: cusparseSpVecSetValues;
    }
}
