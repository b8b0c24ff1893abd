//! Real data that rocFFT would misread.
//!
//! It takes a real row of even length for half as many complex numbers, and halves the distances between rows without
//! a word if they are odd. So such data goes through a packed copy.

use std::ffi::c_void;

use hip_backend::raw::{hipMemcpy2DAsync, hipMemcpyDefault, hipStream_t};

use super::{Layout, Transform};
use crate::Result;
use crate::raw::rocfft::*;

pub struct Staging {
    /// The real side is the input.
    pub comes_first: bool,
    row_bytes: usize,
    /// For each dimension beyond the rows, fastest first, and then the batch: its length and its stride in bytes.
    outer: Vec<(usize, usize)>,
}

impl Staging {
    /// If the transform needs it, this also changes the transform to work on the copy.
    pub fn arrange(transform: &mut Transform) -> Option<Self> {
        let (comes_first, real) = match transform.kind {
            kind if kind == rocfft_transform_type_real_forward => (true, &mut transform.input),
            kind if kind == rocfft_transform_type_real_inverse => (false, &mut transform.output),
            _ => return None,
        };
        let lengths = transform.lengths[1..].iter().chain([&transform.batch]);
        let outer = lengths.zip(real.strides[1..].iter().chain([&real.distance])).filter(|(length, _)| **length > 1);
        let row = transform.lengths[0];
        if row % 2 == 1 || real.strides[0] != 1 || outer.clone().all(|(_, stride)| stride % 2 == 0) {
            return None;
        }
        let bytes = match transform.precision {
            precision if precision == rocfft_precision_half => 2,
            precision if precision == rocfft_precision_single => 4,
            _ => 8,
        };
        let outer = outer.map(|(&length, &stride)| (length, stride * bytes)).collect();
        *real = Layout::packed(row, &transform.lengths[1..]);
        transform.placement = rocfft_placement_notinplace;
        Some(Self { comes_first, row_bytes: row * bytes, outer })
    }

    pub fn bytes(&self) -> usize {
        self.outer.iter().fold(self.row_bytes, |bytes, (length, _)| bytes * length)
    }

    /// Queues the copy, in its direction.
    ///
    /// # Safety
    /// `data` must lead to the real array, and `packed` to [`Self::bytes`] bytes, both in device memory.
    pub unsafe fn copy(&self, data: *mut c_void, packed: *mut c_void, stream: hipStream_t) -> Result {
        let (width, (rows, pitch)) = (self.row_bytes, self.outer[0]);
        let planes = self.outer[1..].iter().fold(vec![0], |starts, &(length, stride)| {
            (0..length).flat_map(|index| starts.iter().map(move |start| start + index * stride)).collect()
        });
        // Rows may overlap, as the frames of a signal do, and HIP's may not. So each copy takes one in so many.
        let step = width.div_ceil(pitch);
        for (plane, start) in planes.into_iter().enumerate() {
            for first in 0..step.min(rows) {
                let wide = (data.wrapping_byte_add(start + first * pitch), step * pitch);
                let narrow = (packed.wrapping_byte_add((plane * rows + first) * width), step * width);
                let (to, from) = if self.comes_first { (narrow, wide) } else { (wide, narrow) };
                let height = (rows - first).div_ceil(step);
                // SAFETY: the caller's promise; these rows are within both arrays.
                unsafe { hipMemcpy2DAsync(to.0, to.1, from.0, from.1, width, height, hipMemcpyDefault, stream) }?;
            }
        }
        Ok(())
    }
}
