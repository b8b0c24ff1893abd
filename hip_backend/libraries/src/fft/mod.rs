//! A plan of rocFFT's.

mod staging;

use std::ffi::c_void;
use std::ptr::null;

use hip_backend::raw::hipStream_t;
use once_cell::sync::OnceCell;

use self::staging::Staging;
use crate::raw::rocfft::*;
use crate::{Queue, Result};

/// Lengths and strides start with the dimension that varies fastest, and count elements.
pub struct Transform {
    pub kind: rocfft_transform_type,
    pub precision: rocfft_precision,
    pub placement: rocfft_result_placement,
    pub lengths: Vec<usize>,
    pub batch: usize,
    pub input: Layout,
    pub output: Layout,
}

#[derive(Clone)]
pub struct Layout {
    pub strides: Vec<usize>,
    /// From one member of the batch to the next.
    pub distance: usize,
}

impl Layout {
    /// Rows of this length with no gaps, in as many further dimensions as `outer` has.
    pub fn packed(row: usize, outer: &[usize]) -> Self {
        let mut layout = Self { strides: vec![1], distance: row };
        for length in outer {
            layout.strides.push(layout.distance);
            layout.distance *= length;
        }
        layout
    }
}

pub struct Plan {
    raw: rocfft_plan,
    /// Each execution gives it a stream and a work area.
    info: rocfft_execution_info,
    scratch_size: usize,
    staging: Option<Staging>,
}

impl Plan {
    /// Compiles the kernels for the calling thread's device.
    pub fn new(mut transform: Transform) -> Result<Self> {
        static STARTED: OnceCell<()> = OnceCell::new();
        // SAFETY: it takes nothing.
        STARTED.get_or_try_init(|| unsafe { rocfft_setup() })?;
        let mut description = rocfft_plan_description::default();
        let (raw, info, scratch_size) = Default::default();
        let mut plan = Self { raw, info, scratch_size, staging: Staging::arrange(&mut transform) };
        // SAFETY: the pointers lead to locals, and the description is destroyed after its last use.
        unsafe {
            rocfft_plan_description_create(&mut description)?;
            let created = transform.create(description, &mut plan.raw);
            rocfft_plan_description_destroy(description).and(created)?;
            rocfft_plan_get_work_buffer_size(plan.raw, &mut plan.scratch_size)?;
            rocfft_execution_info_create(&mut plan.info)?;
        }
        Ok(plan)
    }

    /// # Safety
    /// The queue must be of the plan's device, and the addresses must lead to arrays as the plan describes them.
    pub unsafe fn execute(&mut self, queue: &mut Queue, input: *mut c_void, output: *mut c_void) -> Result {
        const ALIGNMENT: usize = 256;
        let staged_bytes = self.staging.as_ref().map_or(0, Staging::bytes).next_multiple_of(ALIGNMENT);
        let (packed, stream) = (queue.scratch(staged_bytes + self.scratch_size)?, queue.stream());
        let scratch = packed.wrapping_byte_add(staged_bytes);
        // SAFETY: the caller's promise, and the queue's memory has room for both the copy and the work area.
        unsafe {
            match &self.staging {
                None => self.submit(stream, input, output, scratch),
                Some(staging) if staging.comes_first => {
                    staging.copy(input, packed, stream).and_then(|()| self.submit(stream, packed, output, scratch))
                }
                Some(staging) => {
                    self.submit(stream, input, packed, scratch).and_then(|()| staging.copy(output, packed, stream))
                }
            }
        }
    }

    unsafe fn submit(
        &self,
        stream: hipStream_t,
        mut input: *mut c_void,
        mut output: *mut c_void,
        scratch: *mut c_void,
    ) -> Result {
        // SAFETY: the caller's promise; the scratch has the plan's size, and rocFFT is done with `info` on return.
        unsafe {
            rocfft_execution_info_set_stream(self.info, stream.0 as *mut c_void)?;
            if self.scratch_size != 0 {
                rocfft_execution_info_set_work_buffer(self.info, scratch, self.scratch_size)?;
            }
            rocfft_execute(self.raw, &mut input, &mut output, self.info)
        }
    }
}

impl Transform {
    /// # Safety
    /// The description must be live.
    unsafe fn create(&self, description: rocfft_plan_description, plan: &mut rocfft_plan) -> Result {
        let (real, half_complex) = (rocfft_array_type_real, rocfft_array_type_hermitian_interleaved);
        let (from, to) = match self.kind {
            kind if kind == rocfft_transform_type_real_forward => (real, half_complex),
            kind if kind == rocfft_transform_type_real_inverse => (half_complex, real),
            _ => (rocfft_array_type_complex_interleaved, rocfft_array_type_complex_interleaved),
        };
        let Self { kind, precision, placement, ref lengths, batch, ref input, ref output } = *self;
        // SAFETY: the caller's promise, and each array goes with its length.
        unsafe {
            rocfft_plan_description_set_data_layout(
                description,
                from,
                to,
                null(),
                null(),
                input.strides.len(),
                input.strides.as_ptr(),
                input.distance,
                output.strides.len(),
                output.strides.as_ptr(),
                output.distance,
            )?;
            rocfft_plan_create(plan, placement, kind, precision, lengths.len(), lengths.as_ptr(), batch, description)
        }
    }
}

impl Drop for Plan {
    /// Waits for the GPU, which may still be reading the plan's tables.
    fn drop(&mut self) {
        if self.raw != rocfft_plan::default() {
            // SAFETY: the handle is ours, and this is its last use. A destructor has nobody to return a failure to.
            let _ = unsafe { rocfft_plan_destroy(self.raw) };
        }
        if self.info != rocfft_execution_info::default() {
            // SAFETY: as above.
            let _ = unsafe { rocfft_execution_info_destroy(self.info) };
        }
    }
}
