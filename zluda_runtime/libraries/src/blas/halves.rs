//! The routines of level 1 on f16 and bf16 that rocBLAS has only for f32. They run on copies in that type.

use half::{bf16, f16};

use super::Blas;
use super::pass::Pass;
use super::view::View;
use crate::prelude::*;

/// A vector of halves on the device, or on the host where the pointer mode puts it there.
#[derive(Clone, Copy)]
pub struct Halves {
    address: *mut u16,
    length: i64,
    increment: i64,
    is_written: bool,
    follows_pointer_mode: bool,
}

impl Halves {
    pub fn vector(address: *const c_void, length: i64, increment: i64) -> Self {
        let (address, length) = (address.cast_mut().cast(), length.max(0));
        Self { address, length, increment, is_written: false, follows_pointer_mode: false }
    }

    /// At most five.
    pub fn scalars(address: *const c_void, length: i64) -> Self {
        Self { follows_pointer_mode: true, ..Self::vector(address, length, 1) }
    }

    pub fn written(self) -> Self {
        Self { is_written: true, ..self }
    }
}

/// Runs a routine of rocBLAS's with packed copies of these operands, and rounds back those that it writes. With
/// `answers`, the routine writes something that the pointer mode may put on the host.
///
/// # Safety
/// The operands must be as described, in f16 or bf16 as `ty` says.
pub unsafe fn in_f32<const N: usize>(
    blas: Blas,
    ty: cudaDataType,
    operands: [Halves; N],
    answers: bool,
    routine: impl Fn(rocblas_handle, [*mut f32; N]) -> rocm_libraries::Result + 'static,
) -> Result {
    ensure(operands.iter().all(|operand| operand.length == 0 || !operand.address.is_null()))?;
    let has_host_scalars = blas.scalars_are_on_host();
    let is_on_host = move |operand: &Halves| operand.follows_pointer_mode && has_host_scalars;
    let widen = |bits| if ty == CUDA_R_16F { f16::from_bits(bits).to_f32() } else { bf16::from_bits(bits).to_f32() };
    let narrow = move |x| if ty == CUDA_R_16F { f16::from_f32(x).to_bits() } else { bf16::from_f32(x).to_bits() };
    let mut given = [[0.0; 5]; N];
    for (values, operand) in given.iter_mut().zip(&operands).filter(|(_, operand)| is_on_host(operand)) {
        for (index, value) in values.iter_mut().enumerate().take(operand.length as usize) {
            // SAFETY: the caller's promise.
            *value = widen(unsafe { operand.address.add(index).read_unaligned() });
        }
    }

    let work = move |handle, queue: &mut rocm_libraries::Queue, target: &_| {
        let mut next =
            queue.scratch(operands.iter().map(|it| it.length as usize * size_of::<f32>()).sum())?.cast::<f32>();
        let mut values = given;
        let mut copies = values.each_mut().map(|values| values.as_mut_ptr());
        for (copy, operand) in copies.iter_mut().zip(&operands).filter(|(_, operand)| !is_on_host(operand)) {
            (*copy, next) = (next, next.wrapping_add(operand.length as usize));
        }
        let views = |&Halves { address, length, increment, .. }: &Halves, copy: *mut f32| {
            let halves = View::vector(address.cast(), ty, length, increment);
            (halves, View::vector(copy.cast(), CUDA_R_32F, length, 1), [0..length, 0..1, 0..1])
        };
        // SAFETY: the caller's promise, and each copy has its operand's length. The host's are written only while the
        // program waits.
        unsafe {
            for (operand, copy) in operands.iter().zip(copies).filter(|(operand, _)| !is_on_host(operand)) {
                let (halves, floats, region) = views(operand, copy);
                Pass::copy(halves, floats).run(target, region)?;
            }
            routine(handle, copies)?;
            for (operand, copy) in operands.iter().zip(copies).filter(|(operand, _)| operand.is_written) {
                let (halves, floats, region) = views(operand, copy);
                if is_on_host(operand) {
                    (0..operand.length as usize)
                        .for_each(|at| operand.address.add(at).write_unaligned(narrow(*copy.add(at))));
                } else {
                    Pass::copy(floats, halves).run(target, region)?;
                }
            }
        }
        Ok(())
    };
    blas.enqueue(answers && has_host_scalars, Box::new(work))
}
