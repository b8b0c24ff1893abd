//! Logic, shifts, bit fields and byte permutation. No count, however large, may reach LLVM as a poison shift.

use ptx_ir::Operand;
use ptx_parser::ScalarType;
use ptx_parser::instruction::bits::{BitsOp, Direction, Excess, Logic, PermuteMode};

use super::integer::{at_most, magnitude};
use crate::emit::{Emitter, I1, I8, I32, Value, exactly, literal};

pub fn lower(e: &Emitter, op: &BitsOp, operands: &[Operand]) {
    let result = match *op {
        BitsOp::Logic(operation, ty) => {
            let [a, b] = e.sources(operands, ty);
            logic(e, operation, a, b)
        }
        BitsOp::Not(ty) => {
            let [a] = e.sources(operands, ty);
            e.not(a)
        }
        BitsOp::IsZero(ty) => {
            let [a] = e.sources(operands, ty);
            e.zext(e.eq(a, 0), ty)
        }
        BitsOp::TruthTable(None) => {
            let [_, a, b, c, table] = exactly(operands);
            truth_table(e, literal(table) as u8, &e.read_all([a, b, c], I32))
        }
        BitsOp::TruthTable(Some(combine)) => {
            let [results, a, b, c, table, q] = exactly(operands);
            let ([d, p], q) = (results.results(), e.read(q, I1));
            let result = truth_table(e, literal(table) as u8, &e.read_all([a, b, c], I32));
            e.write(p, logic(e, combine, e.ne(result, 0), q));
            return e.write(d, result);
        }
        BitsOp::Shift(direction, ty) => {
            let [_, a, count] = exactly(operands);
            let (a, count) = (e.read(a, ty), e.read(count, I32));
            if direction == Direction::Left {
                shift_left(e, a, count)
            } else {
                shift_right(e, a, count, ty.is_signed())
            }
        }
        BitsOp::FunnelShift(direction, excess) => {
            let [low, high, count] = e.sources(operands, I32);
            let (name, at_32) = if direction == Direction::Left { ("llvm.fshl", low) } else { ("llvm.fshr", high) };
            let wrapped = e.apply(name, &[high, low, count]);
            if excess == Excess::Wrap { wrapped } else { e.select(e.ult(count, 32), wrapped, at_32) }
        }
        BitsOp::CountOnes(ty) => e.trunc(e.apply("llvm.ctpop", &e.sources::<1>(operands, ty)), I32),
        BitsOp::LeadingZeros(ty) => {
            let [a] = e.sources(operands, ty);
            leading_zeros(e, a)
        }
        BitsOp::FindHighest { ty, from_top } => {
            let [a] = e.sources(operands, ty);
            let a = if ty.is_signed() { e.xor(a, e.ashr(a, ty.bits() - 1)) } else { a };
            let zeros = leading_zeros(e, a);
            if from_top { e.select(e.ne(a, 0), zeros, -1) } else { e.sub(e.constant(I32, ty.bits() - 1), zeros) }
        }
        BitsOp::FindNthSet => find_nth_set(e, e.sources(operands, I32)),
        BitsOp::Reverse(ty) => e.apply("llvm.bitreverse", &e.sources::<1>(operands, ty)),
        BitsOp::ExtractField(ty) => {
            let [_, a, start, length] = exactly(operands);
            extract_field(e, e.read(a, ty), field(e, ty, start, length), ty.is_signed())
        }
        BitsOp::InsertField(ty) => {
            let [_, a, b, start, length] = exactly(operands);
            let ([a, b], [start, length]) = (e.read_all([a, b], ty), field(e, ty, start, length));
            let mask = shift_left(e, low_mask(e, ty, length), start);
            e.or(e.and(shift_left(e, a, start), mask), e.and(b, e.not(mask)))
        }
        BitsOp::Mask(excess) => {
            let [start, length] = e.sources(operands, I32).map(|count| limit(e, count, excess));
            shift_left(e, low_mask(e, ScalarType::B32, length), start)
        }
        BitsOp::Extend(ty, excess) => {
            let [a, length] = e.sources(operands, I32);
            extract_field(e, a, [e.zero(I32), limit(e, length, excess)], ty.is_signed())
        }
        BitsOp::Permute(mode) => {
            let [a, b, c] = e.sources(operands, I32);
            permute(e, [a, b], mode.map_or(c, |mode| selector_of_mode(e, mode, c)))
        }
    };
    e.write(&operands[0], result)
}

pub fn logic<'c>(e: &Emitter<'c>, operation: Logic, a: Value<'c>, b: Value<'c>) -> Value<'c> {
    match operation {
        Logic::And => e.and(a, b),
        Logic::Or => e.or(a, b),
        Logic::Xor => e.xor(a, b),
    }
}

/// A bit count from 0 to 32.
pub fn limit<'c>(e: &Emitter<'c>, count: Value<'c>, excess: Excess) -> Value<'c> {
    if excess == Excess::Wrap { e.and(count, 31) } else { at_most(e, count, 32) }
}

pub fn leading_zeros<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    e.resize(e.apply("llvm.ctlz", &[value, e.constant(I1, false)]), I32, false)
}

/// Each byte of `selector`, from 0 to 7, picks one of the eight bytes of `words`.
pub fn pick_bytes<'c>(e: &Emitter<'c>, [low, high]: [Value<'c>; 2], selector: Value<'c>) -> Value<'c> {
    e.apply("llvm.amdgcn.perm", &[high, low, selector])
}

fn shift_left<'c>(e: &Emitter<'c>, value: Value<'c>, count: Value<'c>) -> Value<'c> {
    shift_out(e, value, count, |count| e.shl(value, count))
}

fn shift_right<'c>(e: &Emitter<'c>, value: Value<'c>, count: Value<'c>, signed: bool) -> Value<'c> {
    if signed {
        return e.ashr(value, e.resize(at_most(e, count, value.bits() - 1), value.ty(), false));
    }
    shift_out(e, value, count, |count| e.lshr(value, count))
}

/// PTX shifts every bit out once the count reaches the width.
fn shift_out<'c>(
    e: &Emitter<'c>,
    value: Value<'c>,
    count: Value<'c>,
    shift: impl FnOnce(Value<'c>) -> Value<'c>,
) -> Value<'c> {
    match count.as_constant() {
        Some(known) if known < value.bits().into() => shift(e.resize(count, value.ty(), false)),
        _ => e.select(e.ult(count, value.bits()), shift(e.resize(count, value.ty(), false)), 0),
    }
}

fn low_mask<'c>(e: &Emitter<'c>, ty: ScalarType, length: Value<'c>) -> Value<'c> {
    e.not(shift_left(e, e.constant(ty, -1), length))
}

/// The ISA takes the low byte of a field's start and length, but NVIDIA's 64-bit code takes all of them.
fn field<'c>(e: &Emitter<'c>, ty: ScalarType, start: &Operand, length: &Operand) -> [Value<'c>; 2] {
    e.read_all([start, length], I32).map(|count| if ty.bits() == 32 { e.and(count, 0xff) } else { count })
}

fn extract_field<'c>(e: &Emitter<'c>, value: Value<'c>, [start, length]: [Value<'c>; 2], signed: bool) -> Value<'c> {
    let spare = e.sub(e.constant(I32, value.bits()), at_most(e, length, value.bits()));
    shift_right(e, shift_left(e, shift_right(e, value, start, signed), spare), spare, signed)
}

/// Splits the table on its first input; the cases give LLVM the plain expression that a table usually came from.
fn truth_table<'c>(e: &Emitter<'c>, table: u8, inputs: &[Value<'c>]) -> Value<'c> {
    let Some((&first, rest)) = inputs.split_first() else { return e.constant(I32, -i32::from(table)) };
    let rows = 1 << rest.len();
    let all = (1 << rows) - 1;
    let (if_set, if_clear) = (table >> rows, table & all);
    let half = |table| truth_table(e, table, rest);
    match (if_set, if_clear) {
        _ if if_set == if_clear => half(if_set),
        (_, 0) => e.and(first, half(if_set)),
        _ if if_set ^ if_clear == all => e.xor(first, half(if_clear)),
        _ if if_clear & !if_set == 0 => e.or(e.and(first, half(widest(if_set, if_clear, rest.len()))), half(if_clear)),
        _ => e.or(e.and(first, half(if_set)), e.and(e.not(first), half(if_clear))),
    }
}

/// A simple table that equals `table` wherever `ignored` is clear: all ones or a single input, if one of those does.
fn widest(table: u8, ignored: u8, inputs: usize) -> u8 {
    let simple: &[u8] = if inputs == 2 { &[0b1111, 0b1100, 0b1010] } else { &[] };
    simple.iter().copied().find(|simple| simple | ignored == table).unwrap_or(table)
}

/// A downward search is an upward one in the reversed mask, and that is a binary search on counts of set bits.
fn find_nth_set<'c>(e: &Emitter<'c>, [mask, base, offset]: [Value<'c>; 3]) -> Value<'c> {
    let downward = e.slt(offset, 0);
    let mirror = e.select(downward, e.constant(I32, 31), 0);
    let mask = e.select(downward, e.apply("llvm.bitreverse", &[mask]), mask);
    let allowed = e.select(e.eq(offset, 0), e.constant(I32, 1), -1);
    let candidates = e.and(mask, shift_left(e, allowed, e.xor(base, mirror)));
    let wanted = e.select(e.ne(offset, 0), magnitude(e, offset), 1);
    let suffice = |bits| e.uge(e.apply("llvm.ctpop", &[bits]), wanted);
    let position = [16, 8, 4, 2, 1].into_iter().fold(e.zero(I32), |position, step| {
        let next = e.add(position, step);
        e.select(suffice(e.and(candidates, low_mask(e, ScalarType::B32, next))), position, next)
    });
    e.select(suffice(candidates), e.xor(position, mirror), -1)
}

/// The selector of the plain `prmt` that does what this mode does.
fn selector_of_mode<'c>(e: &Emitter<'c>, mode: PermuteMode, control: Value<'c>) -> Value<'c> {
    let selectors: u64 = match mode {
        PermuteMode::ForwardExtract => 0x6543_5432_4321_3210,
        PermuteMode::BackwardExtract => 0x0123_7012_6701_5670,
        PermuteMode::ReplicateByte => 0x3333_2222_1111_0000,
        PermuteMode::ClampLeft => 0x3333_3222_3211_3210,
        PermuteMode::ClampRight => 0x3210_2210_1110_0000,
        PermuteMode::ReplicateHalf => 0x3232_1010_3232_1010,
    };
    let shift = e.zext(e.shl(e.and(control, 3), 4), ScalarType::B64);
    e.trunc(e.lshr(e.constant(ScalarType::B64, selectors), shift), I32)
}

/// Each of the selector's four low nibbles picks a byte or, with its top bit set, that byte's sign.
fn permute<'c>(e: &Emitter<'c>, words: [Value<'c>; 2], selector: Value<'c>) -> Value<'c> {
    if let Some(extended) = selector.as_constant().and_then(|known| extended_byte(e, words, known as u16)) {
        return extended;
    }
    let pairs = e.or(e.and(selector, 0xff), e.shl(e.and(selector, 0xff00), 8));
    let nibbles = e.or(pairs, e.shl(pairs, 4));
    let bytes = pick_bytes(e, words, e.and(nibbles, 0x0707_0707));
    let fill_from_bit = |value, bit| e.mul(e.and(e.lshr(value, bit), 0x0101_0101), 0xff);
    let wants_sign = fill_from_bit(nibbles, 3);
    e.or(e.and(bytes, e.not(wants_sign)), e.and(fill_from_bit(bytes, 7), wants_sign))
}

/// Compilers spell "extend this byte" as a permutation, which LLVM could not see through.
fn extended_byte<'c>(e: &Emitter<'c>, words: [Value<'c>; 2], selector: u16) -> Option<Value<'c>> {
    let (index, upper) = (selector & 0xf, selector >> 4);
    let signed = upper == (index | 8) * 0x111;
    let unsigned = upper & 0xccc == 0x444 && words[1].as_constant() == Some(0);
    (index < 8 && (signed || unsigned)).then(|| {
        let byte = e.trunc(e.lshr(words[usize::from(index / 4)], u32::from(index % 4 * 8)), I8);
        e.resize(byte, I32, signed)
    })
}
