//! Multiplies fragments without matrix cores, on any GPU.
//!
//! Each lane gathers the whole rows and columns that its results need and sums along K, in order: floats with fused
//! multiply-adds in f32 or f64, integers exactly. Exchanges stay within a warp, so the other warp of a wave64 may be
//! anywhere.

use ptx_ir::matrix::Factors;
use ptx_parser::Rounding;
use ptx_parser::instruction::bits::Logic;
use ptx_parser::instruction::convert::Float8Pair;
use ptx_parser::instruction::float::Arithmetic;
use ptx_parser::instruction::matrix::{Element, Layout, Multiply, Role};

use super::Fragments;
use super::layout::{Geometry, Place, Tile};
use crate::emit::{BF16, Emitter, F16, F32, I1, I8, I32, I64, Value};
use crate::lower::bits::{logic, pick_bytes};
use crate::lower::convert::float8;
use crate::lower::float::{self, rounding};
use crate::lower::half;
use crate::lower::video::dot_bytes;

/// The words of one row of A or column of B, along K.
type Line<'c> = Vec<Value<'c>>;

/// The registers of D.
pub fn multiply<'c>(e: &Emitter<'c>, op: Multiply, fragments: &Fragments<'c>) -> Vec<Value<'c>> {
    let geometry = Geometry::new(op.form, op.shape, op.a);
    let starts = widen_accumulator(e, op, &fragments.c);
    let sums = match geometry.is_quad_pairs() {
        true => quad_pairs(e, op, fragments, &starts),
        false => tiles(e, op, geometry, fragments, &starts),
    };
    narrow_accumulator(e, op, &sums)
}

/// The elements of C, with f16 as f32.
fn widen_accumulator<'c>(e: &Emitter<'c>, op: Multiply, registers: &[Value<'c>]) -> Vec<Value<'c>> {
    let widen = |&register| if op.c == Element::F16 { e.unpack(half::widen(e, register)) } else { vec![register] };
    registers.iter().flat_map(widen).collect()
}

/// The registers of D.
fn narrow_accumulator<'c>(e: &Emitter<'c>, op: Multiply, sums: &[Value<'c>]) -> Vec<Value<'c>> {
    let finish = |sums: &[Value<'c>]| {
        let register = if op.d == Element::F16 { e.fptrunc(e.pack(sums), F16.vector(2)) } else { sums[0] };
        if op.saturate && register.ty().is_float() { make_finite(e, register) } else { register }
    };
    sums.chunks(if op.d == Element::F16 { 2 } else { 1 }).map(finish).collect()
}

fn tiles<'c>(
    e: &Emitter<'c>,
    op: Multiply,
    geometry: Geometry,
    fragments: &Fragments<'c>,
    starts: &[Value<'c>],
) -> Vec<Value<'c>> {
    let is_swapped = geometry.left() == Role::B;
    let mut factors = [(Role::A, &fragments.a), (Role::B, &fragments.b)];
    factors.rotate_left(is_swapped.into());
    let [left, right] = factors;
    // `word(index, register, member)` is what that member of the wanted quad holds.
    let gather = |(role, registers): (Role, &Vec<Value<'c>>), word: &dyn Fn(u32, Value<'c>, u32) -> Value<'c>| {
        let mut lines = vec![Line::new(); geometry.extent(role).0 as usize / 8];
        for (index, (tile, &register)) in (0..).zip(geometry.tiles(role).zip(registers)) {
            lines[tile.line as usize].extend((0..4).map(|member| word(index, register, member)));
        }
        lines
    };
    let left_lines = gather(left, &|_, register, member| from_quad(e, register, member));
    let first_holder = e.mul(Place::new(e).member, 8);
    let right_lines = [0, 4].map(|quad_start| {
        gather(right, &|_, register, member| shuffle(e, register, e.add(first_holder, quad_start + member)))
    });
    let selectors = fragments.sparsity.map(|(metadata, group)| {
        gather(left, &|index, _, member| sparse_selector(e, geometry, metadata, group, 4 * index + member))
    });

    let results = geometry.tiles(Role::Accumulator).flat_map(|tile| [(tile, 0), (tile, 1)]);
    let sum = |((tile, neighbour), &start): ((Tile, usize), _)| {
        let (left, mut right) = (&left_lines[tile.line as usize], right_lines[neighbour][tile.along as usize].clone());
        if let Some(selectors) = &selectors {
            let windows = right.chunks(2).zip(&selectors[tile.line as usize]);
            right = windows.map(|(words, &selector)| pick_bytes(e, [words[0], words[1]], selector)).collect();
        }
        if is_swapped { dot(e, op, &right, left, start) } else { dot(e, op, left, &right, start) }
    };
    results.zip(starts).map(sum).collect()
}

fn from_quad<'c>(e: &Emitter<'c>, value: Value<'c>, member: u32) -> Value<'c> {
    by_words(e, value, |word| e.shuffle_within(word, 28, member))
}

fn shuffle<'c>(e: &Emitter<'c>, value: Value<'c>, lane: Value<'c>) -> Value<'c> {
    by_words(e, value, |word| e.shuffle(word, lane))
}

fn by_words<'c>(e: &Emitter<'c>, value: Value<'c>, exchange: impl Fn(Value<'c>) -> Value<'c>) -> Value<'c> {
    e.bitcast(float::each_lane(e, e.bitcast(value, I32.vector(value.bits() / 32)), exchange), value.ty())
}

/// Picks, from two words of B, the elements that the quad's `word`th word of A stands opposite.
fn sparse_selector<'c>(e: &Emitter<'c>, geometry: Geometry, metadata: Value<'c>, group: u32, word: u32) -> Value<'c> {
    let start = word * geometry.metadata_bits();
    let indices = e.lshr(from_quad(e, metadata, group * geometry.metadata_lanes() + start / 32), start % 32);
    let spread = |count: u32| {
        let index = |n: u32| e.shl(e.and(e.lshr(indices, 2 * n), 3), n * 32 / count);
        (1..count).fold(index(0), |all, n| e.or(all, index(n)))
    };
    match geometry.metadata_bits() {
        // Two of four halves; a tf32 is both halves of its word.
        4 => e.add(e.mul(spread(2), 0x0202), 0x0100_0100),
        // Two of the four bytes of each word; 4-bit elements go in pairs.
        _ => e.or(spread(4), 0x0404_0000),
    }
}

/// Volta's shape: lanes 4g to 4g + 3 and the four 16 above them multiply an 8 × 4 and a 4 × 8 matrix.
fn quad_pairs<'c>(e: &Emitter<'c>, op: Multiply, fragments: &Fragments<'c>, starts: &[Value<'c>]) -> Vec<Value<'c>> {
    let lane = e.lane();
    let upper_rows = e.and(e.lshr(lane, 2), 4);
    let holder = |half, member| e.or(e.or(e.and(lane, 12), e.shl(e.and(half, 4), 2)), e.and(member, 3));
    // A lane holds either a whole line, or one step along K of four lines.
    let line = |registers: &[Value<'c>], is_whole: bool, index: Value<'c>| -> Line<'c> {
        if is_whole {
            return registers.iter().map(|&register| shuffle(e, register, holder(index, index))).collect();
        }
        let four = e.bitcast(e.pack(registers), I64);
        let element = |k: u32| {
            let four = shuffle(e, four, holder(index, e.constant(I32, k)));
            e.trunc(e.lshr(four, e.zext(e.shl(e.and(index, 3), 4), I64)), F16.as_integers())
        };
        [0, 2].map(|k| e.bitcast(e.pack(&[element(k), element(k + 1)]), I32)).into()
    };
    let sum = |index: u32| {
        let (row, column) = match op.d {
            Element::F16 => (e.and(lane, 3), e.constant(I32, index)),
            _ => (e.or(e.and(lane, 1), index & 2), e.or(e.and(lane, 2), index & 5)),
        };
        let row = e.or(row, upper_rows);
        let start = if op.c == op.d {
            starts[index as usize]
        } else {
            // C is f16 under an f32 result, so the lane that holds this row has it in one of two registers.
            let [first, second] = [0, 2].map(|step| shuffle(e, starts[(index & 5 | step) as usize], holder(row, row)));
            e.select(e.eq(e.and(lane, 2), 0), first, second)
        };
        let a = line(&fragments.a, op.a_layout == Layout::RowMajor, row);
        dot(e, op, &a, &line(&fragments.b, op.b_layout == Layout::ColumnMajor, column), start)
    };
    (0..8).map(sum).collect()
}

/// `start` plus the products of two lines.
fn dot<'c>(e: &Emitter<'c>, op: Multiply, a: &[Value<'c>], b: &[Value<'c>], start: Value<'c>) -> Value<'c> {
    if op.a.is_integer() {
        let products = |start| a.iter().zip(b).fold(start, |sum, (&a, &b)| integer_products(e, op, [a, b], sum));
        return if op.saturate { e.apply("llvm.sadd.sat", &[start, products(e.zero(I32))]) } else { products(start) };
    }
    fused_products(e, [(a, op.a), (b, op.b)], start, op.rounding)
}

/// The same, for the kinds of product that matrix cores have. It does not saturate.
pub fn dense_dot<'c>(
    e: &Emitter<'c>,
    factors: Factors,
    left: &[Value<'c>],
    right: &[Value<'c>],
    start: Value<'c>,
) -> Value<'c> {
    let words = left.iter().copied().zip(right.iter().copied());
    match factors.left {
        Element::S8 | Element::U8 => {
            let [left, right] = [factors.left, factors.right].map(|element| element == Element::S8);
            words.fold(start, |sum, (a, b)| dot_bytes(e, (a, left), (b, right), sum))
        }
        // The instruction flushes a subnormal sum. No products of halves make one, but `start` may be one.
        Element::F16 if e.gpu.half_dot.is_some() => {
            let step = |sum, words: (Value<'c>, Value<'c>)| {
                let [a, b] = [words.0, words.1].map(|word| e.bitcast(word, F16.vector(2)));
                e.intrinsic("llvm.amdgcn.fdot2", F32, &[a, b, sum, e.zero(I1)])
            };
            e.fadd(start, words.fold(e.zero(F32), step))
        }
        _ => fused_products(e, [(left, factors.left), (right, factors.right)], start, Rounding::NearestEven),
    }
}

fn fused_products<'c>(
    e: &Emitter<'c>,
    lines: [(&[Value<'c>], Element); 2],
    start: Value<'c>,
    rounding: Rounding,
) -> Value<'c> {
    let [a, b] = lines
        .map(|(words, element)| words.iter().flat_map(|&word| e.unpack(floats(e, word, element))).collect::<Vec<_>>());
    a.into_iter().zip(b).fold(start, |sum, (a, b)| match rounding {
        Rounding::NearestEven => e.apply("llvm.fma", &[a, b, sum]),
        direction => rounding::directed(e, Arithmetic::MultiplyAdd, &[a, b, sum], direction),
    })
}

/// The elements of a word, in the type that they are multiplied in.
pub fn floats<'c>(e: &Emitter<'c>, word: Value<'c>, element: Element) -> Value<'c> {
    let bytes = |format| half::widen(e, float8::decode(e, e.bitcast(word, I8.vector(4)), format));
    match element {
        Element::E4M3 => bytes(Float8Pair::E4M3),
        Element::E5M2 => bytes(Float8Pair::E5M2),
        Element::F16 => half::widen(e, e.bitcast(word, F16.vector(2))),
        Element::BF16 => half::widen(e, e.bitcast(word, BF16.vector(2))),
        Element::TF32 => e.bitcast(e.and(word, 0xffff_e000u32), F32),
        _ => word,
    }
}

fn integer_products<'c>(e: &Emitter<'c>, op: Multiply, [a, b]: [Value<'c>; 2], sum: Value<'c>) -> Value<'c> {
    let [a_signed, b_signed] = [op.a, op.b].map(|element| matches!(element, Element::S4 | Element::S8));
    match op.a.bits() {
        1 => e.add(sum, e.apply("llvm.ctpop", &[logic(e, op.bit_product.unwrap_or(Logic::And), a, b)])),
        // At the top of a byte a nibble keeps its sign, and is 16 times too large.
        4 => {
            let scaled = [0, 4].into_iter().fold(e.zero(I32), |scaled, shift| {
                let [a, b] = [a, b].map(|word| e.and(e.shl(word, shift), 0xf0f0_f0f0u32));
                dot_bytes(e, (a, a_signed), (b, b_signed), scaled)
            });
            e.add(sum, e.ashr(scaled, 8))
        }
        _ => dot_bytes(e, (a, a_signed), (b, b_signed), sum),
    }
}

/// Infinities become the largest finite values, and NaN becomes zero.
fn make_finite<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    let bits = float::as_integers(e, value);
    let finite = e.sub(bits, e.zext(float::is_among(e, value, float::classes::INFINITE), bits.ty()));
    e.select(float::is_nan(e, value), e.zero(bits.ty()), finite)
}
