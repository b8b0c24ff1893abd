//! Matrix products across a wave, by the register layouts in AMD's manuals.
//!
//! Sums are kept in double precision and rounded once. Hardware's order and intermediate precision are not published.

use std::ops::Range;

use amdgpu_isa::{Element, Matrix, MatrixLayout, MatrixOperand, Place, Sparsity, WaveSize};

use crate::environment::{Environment, HostControl};
use crate::lanes::{LANES, Lanes};
use crate::number::{Float8Format, from_bfloat, from_half, to_bfloat};
use crate::wave::Wave;

/// Where a run of elements starts: its first lane, and its first bit counted across the operand's registers.
#[derive(Clone, Copy)]
struct Position {
    lane: usize,
    bit: usize,
}

struct Layout<'a> {
    matrix: &'a Matrix,
    size: usize,
    blocks: usize,
    lanes: usize,
}

impl Layout<'_> {
    /// Column `k` of A, or row `k` of B. gfx11 has a copy in every 16 lanes, and `copy` picks one.
    fn factor(&self, block: usize, k: usize, copy: usize) -> Position {
        let bits = self.matrix.factors[0].element.bits() as usize;
        if self.matrix.layout == MatrixLayout::Wmma11 {
            return Position { lane: 16 * copy, bit: k * bits };
        }
        // K goes to the groups of lanes in runs. Only gfx950's sparse forms have so much that it goes round twice.
        let groups = self.lanes / (self.size * self.blocks);
        let run = (usize::from(self.matrix.depth) / groups).clamp(32 / bits, 128 / bits);
        let (group, round) = (k / run % groups, k / run / groups);
        Position { lane: self.size * (block + self.blocks * group), bit: (round * run + k % run) * bits }
    }

    fn result(&self, block: usize, row: usize) -> Position {
        let (size, bits) = (self.size, self.matrix.dst.element.bits() as usize);
        let (group, item) = match self.matrix.layout {
            MatrixLayout::Wmma11 => {
                let groups = self.lanes / 16;
                let bit = 32 * (row / groups) + if self.matrix.high_half { 16 } else { 0 };
                return Position { lane: 16 * (row % groups), bit };
            }
            MatrixLayout::Wmma12 if self.lanes == 32 => (row / 8, row % 8),
            MatrixLayout::Wmma12 => (row / 8 + 2 * (row / 4 % 2), row % 4),
            MatrixLayout::Mfma if bits == 64 => (block + self.blocks * (row % 4), row / 4),
            MatrixLayout::Mfma if size == 4 => (block, row),
            // Rows go in fours to the lane groups in turn, and each block has registers of its own.
            MatrixLayout::Mfma => {
                let groups = 64 / size;
                (row / 4 % groups, row % 4 + 4 * (row / (4 * groups)) + block * size / groups)
            }
        };
        Position { lane: size * group, bit: item * bits }
    }
}

/// The operands' elements as numbers. Element `n` of lane `l` is at `n * 64 + l`, so that the elements of a row of B or
/// of the result are neighbours, as are those of a column of A.
#[derive(Default)]
pub struct Elements {
    factors: [Vec<f64>; 2],
    sums: Vec<f64>,
}

const STRIDE: usize = 64;

/// A matrix instruction, with the places of its elements worked out.
pub struct Product {
    matrix: Matrix,
    /// For each block and copy, where each column of A starts in [`Elements`], and the same row of B.
    factor_starts: Vec<usize>,
    rows: Vec<Row>,
}

/// One row of the result.
struct Row {
    /// How far its element of A lies from the start of a column: broadcast takes it from another block.
    offset: isize,
    start: usize,
    /// Its part of `factor_starts`.
    factors: Range<usize>,
}

impl Product {
    pub fn new(matrix: &Matrix, wave_size: WaveSize) -> Self {
        let (size, depth, blocks) = (usize::from(matrix.size), usize::from(matrix.depth), usize::from(matrix.blocks));
        let layout = Layout { matrix, size, blocks, lanes: wave_size.lanes() };
        let copies = if matrix.layout == MatrixLayout::Wmma11 { layout.lanes / 16 } else { 1 };
        let start = |at: Position, operand: &MatrixOperand| at.bit / operand.element.bits() as usize * STRIDE + at.lane;
        let (mut factor_starts, mut rows) = (Vec::new(), Vec::new());
        for (block, copy) in (0..blocks).flat_map(|block| (0..copies).map(move |copy| (block, copy))) {
            let factors = factor_starts.len()..factor_starts.len() + depth;
            factor_starts.extend((0..depth).map(|k| start(layout.factor(block, k, copy), &matrix.factors[0])));
            let lender = block - block % usize::from(matrix.sharing_blocks) + usize::from(matrix.lender);
            let borrowed = (lender as isize - block as isize) * size as isize;
            rows.extend((copy..size).step_by(copies).map(|number| Row {
                offset: borrowed + number as isize,
                start: start(layout.result(block, number), &matrix.dst),
                factors: factors.clone(),
            }));
        }
        Self { matrix: matrix.clone(), factor_starts, rows }
    }

    /// Ignores EXEC, as hardware does.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn run(&self, wave: &mut Wave, elements: &mut Elements, host: &mut HostControl) {
        host.enter(&wave.mode, Environment::Nearest);
        let matrix = &self.matrix;
        for (factor, numbers) in matrix.factors.iter().zip(&mut elements.factors) {
            unpack(factor, wave, numbers);
            if matrix.flushes_factors {
                let least =
                    if factor.element == Element::F16 { half::f16::MIN_POSITIVE.into() } else { f32::MIN_POSITIVE };
                numbers.iter_mut().filter(|number| number.abs() < least.into()).for_each(|number| *number *= 0.0);
            }
        }
        unpack(&matrix.addend, wave, &mut elements.sums);
        match (matrix.size, matrix.sparsity) {
            (4, _) => self.accumulate::<4>(elements),
            (16, None) => self.accumulate::<16>(elements),
            (_, None) => self.accumulate::<32>(elements),
            (16, Some(sparsity)) => self.accumulate_sparse::<16>(elements, sparsity, wave),
            (_, Some(sparsity)) => self.accumulate_sparse::<32>(elements, sparsity, wave),
        }
        pack(matrix, &elements.sums, wave);
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn accumulate<const SIZE: usize>(&self, Elements { factors: [a, b], sums }: &mut Elements) {
        // A chain of single-precision products rounds at each step.
        let rounds_each_step = self.matrix.factors[0].element == Element::F32;
        for row in &self.rows {
            let place = &mut sums[row.start..][..SIZE];
            let mut sums: [f64; SIZE] = std::array::from_fn(|column| place[column]);
            for &start in &self.factor_starts[row.factors.clone()] {
                let (a, b) = (a[start.wrapping_add_signed(row.offset)], &b[start..][..SIZE]);
                for column in 0..SIZE {
                    sums[column] = if rounds_each_step {
                        (a as f32).mul_add(b[column] as f32, sums[column] as f32).into()
                    } else {
                        a.mul_add(b[column], sums[column])
                    };
                }
            }
            place.copy_from_slice(&sums);
        }
    }

    /// Each stored element of A picks its row of B. The other rows take no part, even if they hold infinities.
    #[target_feature(enable = "avx2,fma,f16c")]
    fn accumulate_sparse<const SIZE: usize>(&self, elements: &mut Elements, sparsity: Sparsity, wave: &Wave) {
        let Elements { factors: [a, b], sums } = elements;
        let indices = wave.whole_vgpr(sparsity.index);
        let depth_per_lane = self.factor_starts.len() * SIZE / STRIDE;
        for (number, row) in self.rows.iter().enumerate() {
            let place = &mut sums[row.start..][..SIZE];
            let mut sums: [f64; SIZE] = std::array::from_fn(|column| place[column]);
            for (lane, starts) in (number..).step_by(SIZE).zip(self.factor_starts.chunks(depth_per_lane)) {
                let indices = (indices[lane] >> sparsity.first_bit) as usize;
                for item in 0..depth_per_lane / 2 {
                    let start = starts[item / 2 * 4 + (indices >> (2 * item) & 3)];
                    let (a, b) = (a[item * STRIDE + lane], &b[start..][..SIZE]);
                    for column in 0..SIZE {
                        sums[column] = a.mul_add(b[column], sums[column]);
                    }
                }
            }
            place.copy_from_slice(&sums);
        }
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn unpack(operand: &MatrixOperand, wave: &Wave, numbers: &mut Vec<f64>) {
    let bits = operand.element.bits() as usize;
    let count = 32 * usize::from(operand.registers) / bits;
    numbers.resize(numbers.len().max(count * STRIDE), 0.0);
    for (item, numbers) in numbers.as_chunks_mut::<STRIDE>().0[..count].iter_mut().enumerate() {
        for (half, numbers) in numbers.as_chunks_mut::<LANES>().0[..wave.halves()].iter_mut().enumerate() {
            let constant;
            let ([low, high], shift) = match operand.place {
                Place::Vgpr(first) => (wave.pair(half, first + (item * bits / 32) as u16), item * bits % 32),
                place => {
                    let value = if let Place::Constant(value) = place { value } else { 0 };
                    constant = [Lanes::splat(value as u32), Lanes::splat((value >> 32) as u32)];
                    (&constant, 0)
                }
            };
            let word = |lane: usize| low[lane] >> shift;
            match operand.element {
                Element::Integer { signed: true, .. } => {
                    fill(numbers, |lane| (word(lane) << (32 - bits)) as i32 >> (32 - bits));
                }
                Element::Integer { .. } => fill(numbers, |lane| word(lane) << (32 - bits) >> (32 - bits)),
                Element::Float8(format) => fill(numbers, |lane| Float8Format::new(format).decode(word(lane) as u8)),
                Element::F16 => fill(numbers, |lane| from_half(word(lane))),
                Element::Bf16 => fill(numbers, |lane| from_bfloat(word(lane))),
                Element::F32 => fill(numbers, |lane| f32::from_bits(word(lane))),
                Element::Xf32 => fill(numbers, |lane| f32::from_bits(word(lane) & !0x1fff)),
                Element::F64 => {
                    fill(numbers, |lane| f64::from_bits(u64::from(low[lane]) | u64::from(high[lane]) << 32))
                }
            }
        }
    }
}

#[inline(always)]
fn fill<T: Into<f64>>(numbers: &mut [f64; LANES], value: impl Fn(usize) -> T) {
    for (lane, number) in numbers.iter_mut().enumerate() {
        *number = value(lane).into();
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn pack(matrix: &Matrix, sums: &[f64], wave: &mut Wave) {
    /// Adding this to a whole number leaves its low bits at the end of the sum's.
    const ALIGNER: f64 = (3_u64 << 51) as f64;

    let Place::Vgpr(first) = matrix.dst.place else { return };
    let bits = matrix.dst.element.bits() as usize;
    let count = 32 * usize::from(matrix.dst.registers) / bits;
    for (item, sums) in sums.as_chunks::<STRIDE>().0[..count].iter().enumerate() {
        let (register, shift) = (first + (item * bits / 32) as u16, item * bits % 32);
        if matrix.layout == MatrixLayout::Wmma11 && bits == 16 && (shift != 0) != matrix.high_half {
            continue;
        }
        for (half, sums) in sums.as_chunks::<LANES>().0[..wave.halves()].iter().enumerate() {
            let new = match matrix.dst.element {
                Element::F64 => {
                    *wave.lanes_mut(half, register + 1) = Lanes::from_fn(|lane| (sums[lane].to_bits() >> 32) as u32);
                    Lanes::from_fn(|lane| sums[lane].to_bits() as u32)
                }
                Element::F32 => Lanes::from_fn(|lane| (sums[lane] as f32).to_bits()),
                Element::F16 => Lanes::from_fn(|lane| u32::from(half::f16::from_f64(sums[lane]).to_bits()) << shift),
                Element::Bf16 => Lanes::from_fn(|lane| to_bfloat(sums[lane] as f32) << shift),
                _ if matrix.clamp => Lanes::from_fn(|lane| sums[lane] as i32 as u32),
                _ => Lanes::from_fn(|lane| (sums[lane] + ALIGNER).to_bits() as u32),
            };
            wave.lanes_mut(half, register).merge(&new, u32::MAX, if bits == 16 { !(0xffff << shift) } else { 0 });
        }
    }
}
