//! Dot products and the video instructions. Parts of operands are extended until no operation can overflow.

use ptx_abi::hardware::ByteDot;
use ptx_ir::Operand;
use ptx_parser::Selector;
use ptx_parser::instruction::bits::Direction;
use ptx_parser::instruction::integer::Extreme;
use ptx_parser::instruction::video::{Secondary, VideoKind, VideoOp, VideoOperation};

use super::bits::limit;
use super::compare::compare_integers;
use super::integer::{clamp_to, extreme, magnitude};
use crate::emit::{Effect, Emitter, I1, I32, I64, Type, Value, exactly};

/// `bits` bits of a register, from bit `index * bits`.
#[derive(Clone, Copy)]
struct Part {
    bits: u32,
    index: u32,
}

pub fn lower(e: &Emitter, op: &VideoOp, operands: &[Operand]) {
    let result = match op.kind {
        VideoKind::DotBytes => {
            let [a, b, c] = e.sources(operands, I32);
            dot_bytes(e, (a, op.a_signed), (b, op.b_signed), c)
        }
        VideoKind::DotHalves { upper } => {
            let [a, b, c] = e.sources(operands, I32);
            (0..2).fold(c, |sum, index| {
                let half = Part { bits: 16, index }.extract(e, a, op.a_signed, I32);
                let byte = Part { bits: 8, index: index + 2 * u32::from(upper) }.extract(e, b, op.b_signed, I32);
                e.add(sum, e.mul(half, byte))
            })
        }
        VideoKind::Scalar { operation, then } => scalar(e, op, operation, then, operands),
        VideoKind::MultiplyAdd { plus_one, scale } => return multiply_add(e, op, plus_one, scale, operands),
        VideoKind::Simd { operation, lanes, accumulate } => simd(e, op, operation, lanes, accumulate, operands),
    };
    e.write(&operands[0].without_selector().0, result)
}

/// Adds the products of four pairs of bytes to `sum`. Each word comes with whether its bytes are signed.
pub fn dot_bytes<'c>(e: &Emitter<'c>, a: (Value<'c>, bool), b: (Value<'c>, bool), sum: Value<'c>) -> Value<'c> {
    let Some(dot) = e.gpu.byte_dot else { return dot_by_parts(e, a, b, sum) };
    let wrap = e.constant(I1, false);
    let signed = |a, b, sum| e.apply("llvm.amdgcn.sdot4", &[a, b, sum, wrap]);
    match (a, b) {
        ((a, false), (b, false)) => e.apply("llvm.amdgcn.udot4", &[a, b, sum, wrap]),
        _ if dot == ByteDot::AnySigns => {
            let arguments = [e.constant(I1, a.1), a.0, e.constant(I1, b.1), b.0, sum, wrap];
            e.intrinsic("llvm.amdgcn.sudot4", I32, &arguments)
        }
        ((a, true), (b, true)) => signed(a, b, sum),
        // Flipping the top bit of an unsigned byte makes it signed, and 128 too small.
        ((a, true), (b, false)) | ((b, false), (a, true)) => {
            let tops = e.constant(I32, 0x8080_8080u32);
            e.sub(signed(a, e.xor(b, tops), sum), signed(a, tops, e.zero(I32)))
        }
    }
}

/// The GPUs without a dot instruction can pick a byte of each factor as they multiply. It is assembly because LLVM
/// would look through the masks that programs unpack their bytes with, and extract each in an instruction of its own.
fn dot_by_parts<'c>(e: &Emitter<'c>, a: (Value<'c>, bool), b: (Value<'c>, bool), sum: Value<'c>) -> Value<'c> {
    let [left, right] =
        [("$5", a.1), ("$6", b.1)].map(|(name, signed)| if signed { format!("sext({name})") } else { name.into() });
    let product = |byte: u32| {
        let parts = format!("dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_{byte} src1_sel:BYTE_{byte}");
        format!("v_mul_i32_i24_sdwa ${}, {left}, {right} {parts}\n", byte + 1)
    };
    let text = (0..4).map(product).collect::<String>() + "v_add3_u32 $1, $1, $2, $3\nv_add3_u32 $0, $1, $4, $7";
    e.assembly(&text, "=v,=&v,=&v,=&v,=&v,v,v,v", Effect::None, [I32; 5], &[a.0, b.0, sum])[0]
}

fn apply<'c>(e: &Emitter<'c>, operation: VideoOperation, [a, b]: [Value<'c>; 2]) -> Value<'c> {
    match operation {
        VideoOperation::Add => e.add(a, b),
        VideoOperation::Subtract => e.sub(a, b),
        VideoOperation::Average => {
            let sum = e.add(a, b);
            e.ashr(e.add(sum, e.zext(e.sgt(sum, -1), sum.ty())), 1)
        }
        VideoOperation::Distance => magnitude(e, e.sub(a, b)),
        VideoOperation::Extreme(which) => extreme(e, which, true, a, b),
        VideoOperation::Shift(Direction::Left, excess) => e.shl(a, limit(e, b, excess)),
        VideoOperation::Shift(Direction::Right, excess) => e.ashr(a, limit(e, b, excess)),
        VideoOperation::Compare(relation) => e.zext(compare_integers(e, relation, true, [a, b]), a.ty()),
    }
}

fn scalar<'c>(
    e: &Emitter<'c>,
    op: &VideoOp,
    operation: VideoOperation,
    then: Option<Secondary>,
    operands: &[Operand],
) -> Value<'c> {
    let target = Part::of(operands[0].without_selector().1);
    let (a, b) = (&operands[1], &operands[2]);
    // Only a left shift can outgrow 64 bits, and only saturation would notice.
    let is_left_shift = matches!(operation, VideoOperation::Shift(Direction::Left, _));
    let wide = if op.saturate && is_left_shift { Type::integer(128) } else { I64 };
    let result = apply(e, operation, [read_part(e, a, op.a_signed, wide), read_part(e, b, op.b_signed, wide)]);
    let result = if op.saturate { clamp_to(e, result, target.bits, op.result_signed) } else { result };
    let third = || e.resize(e.read(&operands[3], I32), wide, op.result_signed);
    let combined = match then {
        None if target.bits == 32 => result,
        None => target.insert(e, e.read(&operands[3], I32), result),
        Some(Secondary::Add) => e.add(result, third()),
        Some(Secondary::Min) => extreme(e, Extreme::Min, true, result, third()),
        Some(Secondary::Max) => extreme(e, Extreme::Max, true, result, third()),
    };
    e.trunc(combined, I32)
}

fn multiply_add(e: &Emitter, op: &VideoOp, plus_one: bool, scale: u32, operands: &[Operand]) {
    let [d, a, b, c] = exactly(operands);
    let [(a, minus_a), (b, minus_b), (c, minus_c)] = [a, b, c].map(Operand::without_minus);
    let minus_product = minus_a != minus_b;
    let signed = op.a_signed || op.b_signed || minus_product || minus_c;
    let wide = Type::integer(128);
    let product = e.mul(read_part(e, a, op.a_signed, wide), read_part(e, b, op.b_signed, wide));
    let [product, c] = [(product, minus_product), (e.resize(e.read(c, I32), wide, signed), minus_c)]
        .map(|(value, minus)| if minus { e.neg(value) } else { value });
    let result = e.ashr(e.add(e.add(product, c), plus_one), scale);
    e.write(d, e.trunc(if op.saturate { clamp_to(e, result, 32, signed) } else { result }, I32))
}

fn simd<'c>(
    e: &Emitter<'c>,
    op: &VideoOp,
    operation: VideoOperation,
    lanes: u32,
    accumulate: bool,
    operands: &[Operand],
) -> Value<'c> {
    let [d, a, b, c] = exactly(operands);
    let [(_, written), (a, from_a), (b, from_b)] = [d, a, b].map(Operand::without_selector);
    let (words, bits) = (e.read_all([&a, &b], I32), 32 / lanes);
    // Lane numbers, lowest first. Those of sources count through `a` and on into `b`.
    let numbers = |selector, first: u32| match selector {
        Some(Selector::Halves(digits) | Selector::Bytes(digits)) => {
            digits.as_slice().iter().rev().map(|&digit| digit.into()).collect()
        }
        _ => (first..first + lanes).collect::<Vec<_>>(),
    };
    let (written, from_a, from_b) = (numbers(written, 0), numbers(from_a, 0), numbers(from_b, lanes));
    written.into_iter().fold(e.read(c, I32), |result, lane| {
        let sources = [(&from_a, op.a_signed), (&from_b, op.b_signed)].map(|(numbers, signed)| {
            let number = numbers[lane as usize];
            Part { bits, index: number % lanes }.extract(e, words[(number / lanes) as usize], signed, I32)
        });
        let value = apply(e, operation, sources);
        let value = if op.saturate { clamp_to(e, value, bits, op.result_signed) } else { value };
        if accumulate { e.add(result, value) } else { Part { bits, index: lane }.insert(e, result, value) }
    })
}

fn read_part<'c>(e: &Emitter<'c>, operand: &Operand, signed: bool, ty: Type) -> Value<'c> {
    let (whole, selector) = operand.without_selector();
    Part::of(selector).extract(e, e.read(&whole, I32), signed, ty)
}

impl Part {
    fn of(selector: Option<Selector>) -> Self {
        match selector {
            Some(Selector::Bytes(digits)) => Self { bits: 8, index: digits.as_slice()[0].into() },
            Some(Selector::Halves(digits)) => Self { bits: 16, index: digits.as_slice()[0].into() },
            _ => Self { bits: 32, index: 0 },
        }
    }

    fn extract<'c>(self, e: &Emitter<'c>, word: Value<'c>, signed: bool, ty: Type) -> Value<'c> {
        e.resize(e.trunc(e.lshr(word, self.index * self.bits), Type::integer(self.bits)), ty, signed)
    }

    fn insert<'c>(self, e: &Emitter<'c>, word: Value<'c>, value: Value<'c>) -> Value<'c> {
        let start = self.index * self.bits;
        let mask = (u32::MAX >> (32 - self.bits)) << start;
        e.or(e.and(word, !mask), e.and(e.shl(e.trunc(value, I32), start), mask))
    }
}
