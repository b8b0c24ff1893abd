//! Products of halves by way of f32, for a GPU whose matrix instructions would take subnormal ones for zero.
//!
//! rocBLAS's own remedy, `fp16_alt_impl`, cuts three bits from every factor. Here the factors are copied exactly, a
//! tile at a time, and the result is rounded once.

use std::env;
use std::ops::Range;
use std::ptr::from_mut;
use std::sync::LazyLock;

use cuda_api::library_call::Target;
use half::f16;
use hip_backend::raw as hip;
use rocm_libraries::Queue;

use super::gemm::{Batch, Gemm, Matrix};
use super::{Scalar, element_size};
use crate::driver;
use crate::kernel::Kernel;
use crate::prelude::*;

/// The longest side of a tile. Copying a tile costs little beside a product of this size.
const SIDE: i64 = 4096;
/// The most elements that the tiles of several members hold together.
const ELEMENTS: i64 = 3 * SIDE * SIDE;
const BLOCK: [u32; 3] = [64, 4, 1];

/// What widened.ptx leaves open.
const TYPES: [(cudaDataType, [(&str, &str); 4]); 3] = [
    (CUDA_R_16F, [("$TYPE", "f16"), ("$BITS", "b16"), ("$BYTES", "2"), ("$ROUND", ".rn")]),
    (CUDA_R_16BF, [("$TYPE", "bf16"), ("$BITS", "b16"), ("$BYTES", "2"), ("$ROUND", ".rn")]),
    (CUDA_R_32F, [("$TYPE", "f32"), ("$BITS", "f32"), ("$BYTES", "4"), ("$ROUND", "")]),
];

pub fn is_needed(gemm: &Gemm, target: &Target) -> bool {
    static MAY_FLUSH: LazyLock<bool> =
        LazyLock::new(|| env::var_os("CARMINE_FLUSH_HALVES").is_some_and(|it| it == "1"));
    // rocBLAS knows what to do with no work and with null matrices.
    let is_ordinary = || !gemm.sizes.contains(&0) && gemm.matrices.iter().all(|matrix| !matrix.address.is_null());
    target.flushes_halves && matches!(gemm.matrices[0].ty, CUDA_R_16F | CUDA_R_16BF) && is_ordinary() && !*MAY_FLUSH
}

/// # Safety
/// The matrices must be in device memory as described, and the handle be the queue's.
pub unsafe fn multiply(
    gemm: &Gemm,
    scalars: [Scalar; 2],
    scalar_type: cudaDataType,
    handle: rocblas_handle,
    queue: &mut Queue,
    target: &Target,
) -> Result {
    let Gemm { operations: [op_a, op_b], sizes: [m, n, k], matrices: [a, b, c, d], batch, .. } = *gemm;
    let [most_m, most_n, most_k] = gemm.sizes.map(|size| size.min(SIDE));
    let strides = [most_m * most_k, most_k * most_n, most_m * most_n];
    let most_members = (ELEMENTS / strides.iter().sum::<i64>()).clamp(1, batch.count().clamp(1, u16::MAX.into()));
    let [a_size, b_size, d_size] = strides.map(|stride| (stride * most_members) as usize);
    let wide_a = queue.scratch((a_size + b_size + d_size) * size_of::<f32>())?.cast::<f32>();
    let (wide_b, wide_d) = (wide_a.wrapping_add(a_size), wide_a.wrapping_add(a_size + b_size));

    // SAFETY: the caller's promise, and each part of the scratch has room for its largest tile.
    unsafe {
        let (alpha, beta) = (read(scalars[0], scalar_type, queue)?, read(scalars[1], scalar_type, queue)?);
        rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host)?;
        for members in pieces(batch.count(), most_members) {
            let copier = Copier { target, batch, members };
            for (rows, columns) in pieces(m, SIDE).flat_map(|rows| pieces(n, SIDE).map(move |it| (rows.clone(), it))) {
                let result = Tile { rows: rows.clone(), columns: columns.clone() };
                if beta != 0.0 {
                    copier.copy(c, &result, wide_d, Direction::Widen)?;
                }
                for inner in pieces(k, SIDE) {
                    let (left, right) = (Tile::stored(op_a, &rows, &inner), Tile::stored(op_b, &inner, &columns));
                    copier.copy(a, &left, wide_a, Direction::Widen)?;
                    copier.copy(b, &right, wide_b, Direction::Widen)?;
                    let beta = if inner.start == 0 { beta } else { 1.0 };
                    #[rustfmt::skip]
                    rocblas_sgemm_strided_batched_64(
                        handle, op_a, op_b, length(&rows), length(&columns), length(&inner),
                        &alpha, wide_a, length(&left.rows), left.size(), wide_b, length(&right.rows), right.size(),
                        &beta, wide_d, length(&rows), result.size(), length(&copier.members),
                    )?;
                }
                copier.copy(d, &result, wide_d, Direction::Narrow)?;
            }
        }
    }
    Ok(())
}

fn pieces(size: i64, most: i64) -> impl Iterator<Item = Range<i64>> {
    (0..size).step_by(most as usize).map(move |start| start..size.min(start + most))
}

fn length(range: &Range<i64>) -> i64 {
    range.end - range.start
}

/// One on the device is waited for, as it is in rocBLAS's own products.
///
/// # Safety
/// The scalar must have that type, which is f16 or f32.
unsafe fn read(scalar: Scalar, ty: cudaDataType, queue: &Queue) -> Result<f32> {
    let mut bits = scalar.bits().unwrap_or(0);
    if let Scalar::Device(pointer) = scalar {
        let (to, size, stream) = (from_mut(&mut bits).cast(), element_size(ty)?, queue.stream());
        // SAFETY: the caller's promise, and the copy ends before its destination does.
        let copied = unsafe {
            hip::hipMemcpyAsync(to, pointer, size, hip::hipMemcpyDefault, stream)
                .and_then(|()| hip::hipStreamSynchronize(stream))
        };
        copied.map_err(rocm_libraries::Error::from)?;
    }
    Ok(if ty == CUDA_R_16F { f16::from_bits(bits as u16).to_f32() } else { f32::from_bits(bits as u32) })
}

struct Tile {
    rows: Range<i64>,
    columns: Range<i64>,
}

impl Tile {
    /// Where a part of op(X) lies in X.
    fn stored(operation: rocblas_operation, rows: &Range<i64>, columns: &Range<i64>) -> Self {
        let (rows, columns) = if operation == rocblas_operation_none { (rows, columns) } else { (columns, rows) };
        Self { rows: rows.clone(), columns: columns.clone() }
    }

    fn size(&self) -> i64 {
        length(&self.rows) * length(&self.columns)
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Widen,
    Narrow,
}

/// Copies the same tile of some members of a batch.
struct Copier<'a> {
    target: &'a Target,
    batch: Batch,
    members: Range<i64>,
}

impl Copier<'_> {
    /// # Safety
    /// The matrix must be in device memory as described, and `packed` have room for the tiles.
    unsafe fn copy(&self, matrix: Matrix, tile: &Tile, packed: *mut f32, direction: Direction) -> Result {
        static KERNELS: [Kernel; TYPES.len()] = [const { Kernel::new() }; _];
        let index = TYPES.iter().position(|&(ty, _)| ty == matrix.ty).ok_or(Error::InvalidType)?;
        let kernel = KERNELS[index].get(c"carmine_widen", include_str!("widened.ptx"), TYPES[index].1)?;

        let is_list = matches!(self.batch, Batch::Pointers(_));
        let stride = if is_list { size_of::<u64>() as i64 } else { matrix.stride * element_size(matrix.ty)? as i64 };
        let first = matrix.address as i64 + self.members.start * stride;
        let offset = tile.columns.start * matrix.leading + tile.rows.start;
        let [rows, columns, count] = [&tile.rows, &tile.columns, &self.members].map(length);
        let mut arguments =
            [packed as i64, first, is_list.into(), stride, matrix.leading, offset, rows, columns, direction as i64];
        let mut pointers = arguments.each_mut().map(|argument| from_mut(argument).cast());
        let grid = [(rows as u32).div_ceil(BLOCK[0]), (columns as u32).div_ceil(BLOCK[1]), count as u32];
        // SAFETY: the arguments are the kernel's, and the caller vouches for the memory.
        unsafe { driver::launch_in(self.target, kernel, [grid, BLOCK], &mut pointers) }
    }
}
