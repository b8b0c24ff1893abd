//! All that rocSPARSE's descriptor of a sparse matrix holds, as a value.

#![allow(non_upper_case_globals, reason = "the names are ROCm's")]

use std::ffi::c_void;

use super::Owned;
use crate::Result;
use crate::raw::rocsparse::*;

#[derive(Clone, Copy, PartialEq)]
pub struct SparseMatrix {
    pub format: rocsparse_format,
    /// Its rows, its columns and its elements. In BSR they count blocks.
    pub sizes: [i64; 3],
    /// The addresses of its offsets, indices and values. In COO the rows take the place of the offsets.
    pub arrays: [usize; 3],
    /// Of the offsets, and of the indices.
    pub index_types: [rocsparse_indextype; 2],
    pub base: rocsparse_index_base,
    pub ty: rocsparse_datatype,
    /// Only BSR has blocks.
    pub block: (rocsparse_direction, i64),
    /// How many members there are, and the strides of their offsets and of their values. Only CSR and COO have batches.
    pub batch: (i32, i64, i64),
}

impl SparseMatrix {
    pub fn describe(&self, device: i32) -> Result<Owned<rocsparse_spmat_descr>> {
        let Self { format, sizes: [m, n, nnz], index_types: [wide, index], base, ty, block: (order, side), .. } = *self;
        let [offsets, indices, values] = self.arrays.map(|address| address as *mut c_void);
        // SAFETY: these only store their arguments.
        unsafe {
            let descriptor = Owned::create(device, |it| match format {
                rocsparse_format_csr => {
                    rocsparse_create_csr_descr(it, m, n, nnz, offsets, indices, values, wide, index, base, ty)
                }
                rocsparse_format_csc => {
                    rocsparse_create_csc_descr(it, m, n, nnz, offsets, indices, values, wide, index, base, ty)
                }
                rocsparse_format_coo => {
                    rocsparse_create_coo_descr(it, m, n, nnz, offsets, indices, values, index, base, ty)
                }
                rocsparse_format_coo_aos => {
                    rocsparse_create_coo_aos_descr(it, m, n, nnz, indices, values, index, base, ty)
                }
                _ => rocsparse_create_bsr_descr(
                    it, m, n, nnz, order, side, offsets, indices, values, wide, index, base, ty,
                ),
            })?;
            match (format, self.batch) {
                (_, (1, ..)) => {}
                (rocsparse_format_coo, (count, _, stride)) => {
                    rocsparse_coo_set_strided_batch(descriptor.raw(), count, stride)?;
                }
                (_, (count, offsets, values)) => {
                    rocsparse_csr_set_strided_batch(descriptor.raw(), count, offsets, values)?;
                }
            }
            Ok(descriptor)
        }
    }
}
