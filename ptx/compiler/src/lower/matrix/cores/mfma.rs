//! Instinct's MFMA instructions.
//!
//! The large shapes spread one product over all 64 lanes. The 4 × 4 shape gives every quad a product, and can lend one
//! quad's first operand to the other three of its row of 16 lanes. So each lane holds a whole row of the left factor,
//! the quads of a row take turns to lend their part of four columns, and nothing crosses between the warps.

use ptx_ir::matrix::{Core, Factors};
use ptx_parser::instruction::matrix::Element;

use super::{Lines, operands};
use crate::emit::{BF16, Emitter, F16, F32, F64, I1, I16, I32, I64, Type, Value};
use crate::lower::matrix::{multiplier, software};

/// The quads in a row of lanes.
const QUADS: u32 = 4;

/// An intrinsic, and the type of its factors.
struct Form {
    name: String,
    ty: Type,
}

impl Form {
    /// The fastest for a square of this size, whose lanes each have `words` words of a line.
    fn new(e: &Emitter, size: u32, element: Element, words: usize) -> Self {
        let mfma = e.gpu.mfma().expect("the core is the GPU's");
        let is_double = mfma.has_double_depth && words == 4;
        let (sum, suffix, ty, elements) = match element {
            Element::F16 | Element::BF16 if mfma.flushes_halves => ("f32", "f32", F32, 1),
            Element::F16 if is_double => ("f32", ".f16", F16.vector(8), 8),
            Element::BF16 if is_double => ("f32", ".bf16", BF16.vector(8), 8),
            Element::F16 => ("f32", "f16", F16.vector(4), 4),
            Element::BF16 if mfma.has_wide_bf16 => ("f32", "bf16.1k", I16.vector(4), 4),
            Element::BF16 => ("f32", "bf16", I16.vector(2), 2),
            Element::TF32 if mfma.has_tf32 && size > 4 => ("f32", ".xf32", F32.vector(2), 2),
            Element::TF32 => ("f32", "f32", F32, 1),
            Element::F64 => ("f64", "f64", F64, 1),
            _ if is_double => ("i32", ".i8", I32.vector(4), 16),
            _ if mfma.has_wide_bytes && size > 4 => ("i32", ".i8", I64, 8),
            _ => ("i32", "i8", I32, 4),
        };
        let depth = if size == 4 { elements } else { elements * 64 / size };
        Self { name: format!("llvm.amdgcn.mfma.{sum}.{size}x{size}x{depth}{suffix}"), ty }
    }

    fn operands<'c>(&self, e: &Emitter<'c>, line: &[Value<'c>], element: Element) -> Vec<Value<'c>> {
        match self.ty {
            F32 => line.iter().flat_map(|&word| e.unpack(software::floats(e, word, element))).collect(),
            ty => operands(e, line, ty),
        }
    }

    /// Each of `1 << sharing` blocks takes its first operand from the block `lender` of them.
    fn emit<'c>(
        &self,
        e: &Emitter<'c>,
        [left, right]: [Value<'c>; 2],
        sums: Value<'c>,
        sharing: u32,
        lender: u32,
    ) -> Value<'c> {
        let [sharing, lender, no_swizzle] = [sharing, lender, 0].map(|number| e.constant(I32, number));
        e.intrinsic(&self.name, sums.ty(), &[right, left, sums, sharing, lender, no_swizzle])
    }
}

pub fn across_wave<'c>(
    e: &Emitter<'c>,
    core: Core,
    factors: Factors,
    lines: &Lines<'c>,
    start: Value<'c>,
) -> Value<'c> {
    let form = Form::new(e, if core == Core::Mfma32 { 32 } else { 16 }, factors.left, lines[0].len());
    with_any_signs(e, factors, lines, start, &|lines, start| {
        let [left, right] = lines.each_ref().map(|line| form.operands(e, line, factors.left));
        left.into_iter().zip(right).fold(start, |sums, (left, right)| form.emit(e, [left, right], sums, 0, 0))
    })
}

/// MFMA writes to all lanes, executing or not, and LLVM may keep a value for the lanes that stand in the very register
/// that it writes. So where a wave has two warps, the product looks whether one is alone, and if so does the
/// same sums in software.
pub fn within_warp<'c>(e: &Emitter<'c>, factors: Factors, lines: &Lines<'c>, start: Value<'c>) -> Value<'c> {
    let (form, part_words) = (Form::new(e, 4, factors.left, 1), lines[1].len());
    let in_blocks = |[left, right]: &Lines<'c>, start| {
        let right = form.operands(e, right, factors.left);
        (0..).zip(left.chunks(part_words)).fold(start, |sums, (quad, left)| {
            let steps = form.operands(e, left, factors.left).into_iter().zip(&right);
            steps.fold(sums, |sums, (left, &right)| form.emit(e, [left, right], sums, QUADS.ilog2(), quad))
        })
    };
    if e.program.most_threads() <= 32 {
        return with_any_signs(e, factors, lines, start, &in_blocks);
    }
    let in_software = |given: Vec<Value<'c>>| {
        let (left, right) = given[1..].split_at(lines[0].len());
        let sum = |(column, start): (u32, Value<'c>)| {
            let part = |quad| right.iter().map(move |&word| e.shuffle_within(word, 16, 4 * quad + column));
            software::dense_dot(e, factors, left, &(0..QUADS).flat_map(part).collect::<Vec<_>>(), start)
        };
        vec![e.pack(&(0..).zip(e.unpack(given[0])).map(sum).collect::<Vec<_>>())]
    };
    let lanes_here = || e.wave_ballot(e.constant(I1, true));
    let is_whole = e.apply("llvm.expect", &[e.eq(lanes_here(), e.in_prologue(lanes_here)), e.constant(I1, true)]);
    e.choose(
        is_whole,
        || with_any_signs(e, factors, lines, start, &in_blocks),
        || {
            multiplier(
                e,
                (factors, part_words),
                &[start.ty()],
                &[&[start], &*lines[0], &lines[1]].concat(),
                in_software,
            )[0]
        },
    )
}

/// MFMA's bytes are signed. An unsigned one is 128 more than the same byte with its top bit flipped.
fn with_any_signs<'c>(
    e: &Emitter<'c>,
    factors: Factors,
    lines: &Lines<'c>,
    start: Value<'c>,
    of_signed: &dyn Fn(&Lines<'c>, Value<'c>) -> Value<'c>,
) -> Value<'c> {
    let (side, rest) = match (factors.left, factors.right) {
        (Element::U8, _) => (0, Factors { left: Element::S8, ..factors }),
        (_, Element::U8) => (1, Factors { right: Element::S8, ..factors }),
        _ => return of_signed(lines, start),
    };
    let (top_bits, mut flipped, mut minus_128) = (e.constant(I32, 0x8080_8080_u32), lines.clone(), lines.clone());
    flipped[side].iter_mut().for_each(|word| *word = e.xor(*word, top_bits));
    minus_128[side].fill(top_bits);
    let correction = with_any_signs(e, rest, &minus_128, e.zero(start.ty()), of_signed);
    e.sub(with_any_signs(e, rest, &flipped, start, of_signed), correction)
}
