//! Radeon's WMMA instructions, each a 16 × 16 × 16 product across a wave of 32.

use ptx_ir::matrix::{Core, Factors};
use ptx_parser::instruction::matrix::Element;

use super::{Lines, operands};
use crate::emit::{Effect, Emitter, F16, I1, I16, I32, Value};

pub fn multiply<'c>(e: &Emitter<'c>, core: Core, factors: Factors, lines: &Lines<'c>, start: Value<'c>) -> Value<'c> {
    let elements = if core == Core::Wmma11 { 16 } else { 8 };
    let (name, ty) = match factors.left {
        Element::F16 => ("llvm.amdgcn.wmma.f32.16x16x16.f16", F16.vector(elements)),
        Element::BF16 => ("llvm.amdgcn.wmma.f32.16x16x16.bf16", I16.vector(elements)),
        _ => ("llvm.amdgcn.wmma.i32.16x16x16.iu8", I32.vector(elements / 4)),
    };
    let [left, right] = lines.each_ref().map(|line| operands(e, line, ty));
    let is_signed = |element| e.constant(I1, element == Element::S8);
    let sums = left.into_iter().zip(right).fold(start, |sums, (left, right)| match factors.left.is_integer() {
        true => e.intrinsic(
            name,
            sums.ty(),
            &[is_signed(factors.right), right, is_signed(factors.left), left, sums, e.zero(I1)],
        ),
        false => e.intrinsic(name, sums.ty(), &[right, left, sums]),
    });
    // LLVM 22's code generator would move WMMA down to a later block: past barriers, or to where lanes are missing.
    e.hide_with(Effect::Convergent, sums)
}
