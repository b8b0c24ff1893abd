//! A product by way of scratch memory, a tile at a time, for types and layouts that rocBLAS has no kernel for.
//!
//! Inputs that it cannot read are copied exactly, and it sums in full precision. One pass then scales the sums, applies
//! the epilogue and rounds. Halves come this way too where they would lose their subnormals: rocBLAS's own remedy,
//! `fp16_alt_impl`, cuts three bits from every input.

use std::ops::Range;

use cuda_api::library_call::Target;
use rocm_libraries::Queue;

use super::{Product, direct};
use crate::blas::pass::{Factor, Pass, Region};
use crate::blas::view::View;
use crate::blas::{Scalar, element_size};
use crate::prelude::*;

/// The longest side of a tile. Copying a tile costs little beside a product of this size.
const SIDE: i64 = 4096;
/// The most elements that the tiles of several members hold together.
const ELEMENTS: i64 = 3 * SIDE * SIDE;
/// A sum of more products of bytes can pass the range of i32.
const MOST_BYTE_TERMS: i64 = i32::MAX as i64 / (128 * 128);

/// # Safety
/// As for [`Product::submit`], and the handle must be the queue's.
pub unsafe fn multiply(product: &Product, handle: rocblas_handle, queue: &mut Queue, target: &Target) -> Result {
    let Product { sizes: [m, n, k], count, views: [a, b, c, d], types, epilogue, .. } = *product;
    let [alpha, beta] = product.factors.general(types.scalars);
    let has_sums = k > 0 && !a.is_null() && !b.is_null() && !matches!(alpha, Factor::Constant([0.0, 0.0]));
    let [inputs, sums] = working_types(product, target);

    let [most_m, most_n, most_k] = product.sizes.map(|size| size.min(SIDE));
    let lengths = [most_m * most_k, most_k * most_n, most_m * most_n];
    let most_members = (ELEMENTS / lengths.iter().sum::<i64>()).clamp(1, count);
    let room =
        |length: i64, ty| Ok::<_, Error>(((length * most_members) as usize * element_size(ty)?).next_multiple_of(256));
    let room_for = |view: View, length| if is_readable(view, inputs) { Ok(0) } else { room(length, inputs) };
    let (a_room, b_room) = (room_for(a, lengths[0])?, room_for(b, lengths[1])?);
    let scratch = queue.scratch(a_room + b_room + room(lengths[2], sums)?)?.cast_const();
    let [for_a, for_b, for_sums] = [0, a_room, a_room + b_room].map(|start| scratch.wrapping_byte_add(start));
    let (zero, one) = (Scalar::from_bits(0u8), Scalar::one(sums).ok_or(Error::InvalidType)?);

    // SAFETY: the caller's promise, and each part of the scratch has room for its largest tile.
    unsafe {
        rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host)?;
        for members in pieces(count, most_members) {
            for (rows, columns) in pieces(m, SIDE).flat_map(|rows| pieces(n, SIDE).map(move |it| (rows.clone(), it))) {
                let region = [rows.clone(), columns.clone(), members.clone()];
                let tile = packed(for_sums, sums, &region, d.runs_along_rows());
                for inner in pieces(if has_sums { k } else { 0 }, SIDE) {
                    let left = stage(a, [rows.clone(), inner.clone(), members.clone()], for_a, inputs, target)?;
                    let right = stage(b, [inner.clone(), columns.clone(), members.clone()], for_b, inputs, target)?;
                    let (sizes, so_far) =
                        ([&rows, &columns, &inner].map(length), if inner.start == 0 { zero } else { one });
                    direct::call(handle, sizes, length(&members), [left, right, tile, tile], [one, so_far], sums)?;
                }
                let terms = [has_sums.then_some((alpha, placed_at(tile, &region))), Some((beta, c))];
                Pass { math: types.scalars, terms, epilogue, d }.run(target, region)?;
            }
        }
    }
    Ok(())
}

/// Those in which rocBLAS gets the inputs, and gives the sums.
fn working_types(product: &Product, target: &Target) -> [cudaDataType; 2] {
    match product.types.inputs {
        _ if product.would_flush(target) => [CUDA_R_32F; 2],
        CUDA_R_8I if product.types.result == CUDA_R_32F && product.sizes[2] > MOST_BYTE_TERMS => [CUDA_R_32F; 2],
        CUDA_R_8I => [CUDA_R_8I, CUDA_R_32I],
        CUDA_C_8I => [CUDA_C_32F; 2],
        half @ (CUDA_R_16F | CUDA_R_16BF) => [half, CUDA_R_32F],
        other => [other; 2],
    }
}

/// Whether rocBLAS can take a tile of it where it lies, also as the transpose that a result in row order calls for.
fn is_readable(view: View, ty: cudaDataType) -> bool {
    view.matrix.ty == ty && !view.is_list && !view.conjugates && view.operation().is_some()
}

/// A region of an input as a matrix that rocBLAS can read, which is a copy in `room` if need be.
///
/// # Safety
/// The region must be in device memory as described, and fit the room.
unsafe fn stage(view: View, region: Region, room: *const c_void, ty: cudaDataType, target: &Target) -> Result<View> {
    if is_readable(view, ty) {
        let mut matrix = view.matrix;
        matrix.address =
            matrix.address.wrapping_byte_offset(start(view, &region) as isize * element_size(ty)? as isize);
        return Ok(View { matrix, ..view });
    }
    let copy = packed(room, ty, &region, view.runs_along_rows());
    // SAFETY: the caller's promise.
    unsafe { Pass::copy(view, placed_at(copy, &region)).run(target, region) }.map(|()| copy)
}

/// A batch of a region's sizes without gaps.
fn packed(address: *const c_void, ty: cudaDataType, region: &Region, by_rows: bool) -> View {
    let [rows, columns, _] = region.each_ref().map(length);
    let view = View::strided(address, ty, if by_rows { columns } else { rows }, rows * columns);
    if by_rows { view.transposed() } else { view }
}

/// Makes a packed batch stand for that region of a larger one.
fn placed_at(tile: View, region: &Region) -> View {
    View { offset: -start(tile, region), ..tile }
}

/// The index of a region's first element in a strided batch without tiles.
fn start(view: View, region: &Region) -> i64 {
    let [row, column, member] = region.each_ref().map(|range| range.start);
    let (inner, outer) = if view.is_transposed { (column, row) } else { (row, column) };
    inner + outer * view.matrix.leading + member * view.matrix.stride
}

fn pieces(size: i64, most: i64) -> impl Iterator<Item = Range<i64>> {
    (0..size).step_by(most as usize).map(move |start| start..size.min(start + most))
}

fn length(range: &Range<i64>) -> i64 {
    range.end - range.start
}
