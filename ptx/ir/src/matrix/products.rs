//! Emits the instructions that multiply each grid.

use std::ops::Range;

use ptx_parser::instruction::matrix::Element;

use super::fragment::{Layout, Source, Values};
use super::gather::Gatherer;
use super::grids::Grid;
use super::packs::Depths;
use super::step::vector;
use super::strips::Line;
use super::{Core, FragmentOp};
use crate::flow::Node;
use crate::{Operand, RegisterId};

/// The tiles along K that one instruction takes at most.
const STEP_TILES: usize = 2;
/// The strips that are multiplied side by side without a core.
const SCALAR_STRIPS: usize = 4;

/// Which words along K the lanes that share a line have. Any order will do that both factors keep.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    /// Each has neighbouring words, which one load can fetch.
    Contiguous,
    /// Each has its part of every tile, as it does of sums.
    Interleaved,
}

impl Order {
    /// The tile, and the word in it, that a part has in one of its registers.
    fn locate(self, parts: usize, tiles: usize, part: usize, register: usize) -> (usize, usize) {
        let per_tile = 4 / parts;
        let word = part * per_tile * tiles + register;
        match self {
            Self::Contiguous => (word / 4, word % 4),
            Self::Interleaved => (register / per_tile, part * per_tile + register % per_tile),
        }
    }
}

/// One of several instructions that share some strips of a grid, in one turn.
///
/// With one instruction, a lane supplies one column. With `ways` instructions it supplies that many neighbouring ones,
/// each to another instruction, so that a factor which is stored across K is still loaded in wide pieces.
#[derive(Clone, Copy)]
struct Share {
    first_strip: usize,
    ways: usize,
    way: usize,
    turn: usize,
}

impl Share {
    /// The strip that a register of sums belongs to, and its column in the lane's run.
    fn column(self, core: Core, register: usize) -> (usize, usize) {
        let column = register * self.ways + self.way;
        (self.first_strip + column / core.run(), column % core.run())
    }
}

impl Gatherer<'_> {
    pub fn multiply(&mut self, grids: &[Grid], depths: &Depths) {
        // Round a loop, a product may start from the sums of a later one.
        for grid in grids.iter().filter(|grid| grid.core != Core::Scalar) {
            for (pack, _) in
                grid.columns(|cell| cell.after).filter_map(|sums| self.packs.find(sums[0])).collect::<Vec<_>>()
            {
                let words = &mut self.packs.all[pack].words;
                words.fill_with(|| Some(self.ssa.function.add_register(grid.factors.sum())));
            }
        }
        for grid in grids {
            if grid.core == Core::Scalar {
                self.multiply_in_lanes(grid);
                continue;
            }
            let comes_from_sums = depths.get(grid.left[0][0]).is_some();
            // Where both factors are stored across K, a swizzle then leaves each lane fewer addresses.
            let are_across = self.is_stored_across(grid.left[0][0]) && self.is_stored_across(grid.right[0][0]);
            // NVIDIA adds f64 products in the order of K.
            let interleaves =
                (comes_from_sums || are_across) && grid.core != Core::Mfma4 || grid.factors.left == Element::F64;
            let order = if interleaves { Order::Interleaved } else { Order::Contiguous };
            for share in self.shares(grid) {
                self.multiply_on_core(grid, share, order);
            }
        }
    }

    fn shares(&mut self, grid: &Grid) -> Vec<Share> {
        let core = grid.core;
        let most_ways = if self.is_stored_across(grid.right[0][0]) { core.run() } else { 1 };
        let (mut shares, mut first_strip) = (Vec::new(), 0);
        while first_strip < grid.right.len() {
            let instructions = (grid.right.len() - first_strip).div_ceil(core.strips());
            let ways = 1 << instructions.min(most_ways).ilog2();
            for turn in 0..self.tiling.turns() {
                shares.extend((0..ways).map(|way| Share { first_strip, ways, way, turn }));
            }
            first_strip += ways * core.strips();
        }
        shares
    }

    fn multiply_on_core(&mut self, grid: &Grid, share: Share, order: Order) {
        let (core, tiling, block) = (grid.core, self.tiling, grid.block());
        let (mut sums, mut results) = (Vec::new(), Vec::new());
        for register in 0..core.strips() * core.run() {
            let (strip, column) = share.column(core, register);
            let word = share.turn * tiling.words_per_turn() + column / 2;
            let Some(cells) = grid.cells.get(strip) else {
                sums.push(Operand::Sink);
                results.push(self.ssa.function.add_register(grid.factors.sum()));
                continue;
            };
            let before: Values = cells.iter().map(|cell| cell.before[column % 2]).collect();
            sums.push(self.gather(&before, &tiling.sums(cells.len(), word), block).into());
            let (pack, _) = self.packs.find(cells[0].after[column % 2]).expect("sums are packs");
            results.push(self.word(pack, word));
        }

        let left = |lane| {
            let row = tiling.row(lane, share.turn);
            (row / 8 % grid.left.len(), row % 8, core.left_part(lane))
        };
        let right = |lane| {
            let (group, register, part) = core.right(lane, grid.factors.left);
            let (strip, column) = share.column(core, register);
            (strip.min(grid.right.len() - 1), group * core.run() + column, part)
        };
        let [left_parts, right_parts] = core.parts();
        self.chain(grid, share.first_strip, sums, &results, |gatherer, start| {
            let mut factor = |lines: &[Line], parts: usize, supplies: &dyn Fn(usize) -> (usize, usize, usize)| {
                let tiles = STEP_TILES.min(lines[0].len() - start);
                let values: Vec<_> = lines.iter().flat_map(|line| &line[start..start + tiles]).copied().collect();
                let word = |register| {
                    let layout = Layout::new(core.lanes(), |lane| {
                        let (line, quad, part) = supplies(lane);
                        let (tile, member) = order.locate(parts, tiles, part, register);
                        Source::new(line * tiles + tile, 32 * tiling.warp(share.turn) + 4 * quad + member)
                    });
                    gatherer.gather(&values, &layout, block)
                };
                (0..4 * tiles / parts).map(word).collect()
            };
            // A layout counts its values in a byte, so it gets only the strips of this share.
            let strips = share.first_strip..grid.right.len().min(share.first_strip + share.ways * core.strips());
            let of_share = |lane| {
                let (strip, column, part) = right(lane);
                (strip - share.first_strip, column, part)
            };
            [factor(&grid.left, left_parts, &left), factor(&grid.right[strips], right_parts, &of_share)]
        });
    }

    /// Each lane fetches the rows and columns of its own sums. Several strips advance together, so that no sum waits.
    fn multiply_in_lanes(&mut self, grid: &Grid) {
        // A dot product has a cost for each instruction, and a fused multiply-add has none.
        let step = if grid.factors.left.bits() < 32 { 4 * STEP_TILES } else { 1 };
        let (length, block) = (4 * grid.left[0].len(), grid.block());
        for first in (0..grid.right.len()).step_by(SCALAR_STRIPS) {
            let mut chains = Vec::new();
            for (right, cells) in grid.right.iter().zip(&grid.cells).skip(first).take(SCALAR_STRIPS) {
                for (left, cells) in grid.left.chunks(2).zip(cells.chunks(2)) {
                    let sums = cells.iter().flat_map(|cell| cell.before).map(|sum| self.in_thread_layout(sum, block));
                    chains.push((left, right, sums.collect::<Vec<_>>(), cells));
                }
            }
            for words in (0..length).step_by(step).map(|start| start..length.min(start + step)) {
                for (left, right, sums, cells) in &mut chains {
                    let row = |line| self.words_of_quad(line, words.clone(), |lane| lane / 4, block);
                    let rows: Vec<_> = left.iter().flat_map(row).collect();
                    let column = |column| self.words_of_quad(right, words.clone(), |lane| lane % 4 * 2 + column, block);
                    let arguments = vec![vector(&rows), vector(&[0, 1].map(column).concat()), vector(&*sums)];
                    *sums = match words.end < length {
                        true => sums.iter().map(|_| self.ssa.function.add_register(grid.factors.sum())).collect(),
                        false => cells.iter().flat_map(|cell| cell.after).collect(),
                    };
                    let product = FragmentOp::Multiply(grid.core, grid.factors).with(sums, arguments, grid.source_line);
                    self.ssa.add_instruction(product, grid.places[first]);
                }
            }
        }
    }

    /// Gives each lane some words of the row that a quad has.
    fn words_of_quad(
        &mut self,
        line: &Line,
        words: Range<usize>,
        quad: impl Fn(usize) -> usize,
        block: Node,
    ) -> Vec<RegisterId> {
        let word = |word: usize| {
            let source = |lane: usize| Source::new(0, (lane & 32) + 4 * quad(lane % 32) + word % 4);
            self.gather(&[line[word / 4]], &Layout::new(self.lanes(), source), block)
        };
        words.map(word).collect()
    }

    /// Adds an instruction for each step along K. `factors` gives the operands of the step that starts at a tile.
    fn chain(
        &mut self,
        grid: &Grid,
        strip: usize,
        mut sums: Vec<Operand>,
        results: &[RegisterId],
        mut factors: impl FnMut(&mut Self, usize) -> [Vec<RegisterId>; 2],
    ) {
        let tiles = grid.left[0].len();
        for start in (0..tiles).step_by(STEP_TILES) {
            let [left, right] = factors(self, start);
            let written: Vec<_> = match start + STEP_TILES < tiles {
                true => results.iter().map(|_| self.ssa.function.add_register(grid.factors.sum())).collect(),
                false => results.to_vec(),
            };
            let before = std::mem::replace(&mut sums, written.iter().map(|&sum| sum.into()).collect());
            let arguments = vec![vector(&left), vector(&right), Operand::Vector(before)];
            let product = FragmentOp::Multiply(grid.core, grid.factors).with(&written, arguments, grid.source_line);
            self.ssa.add_instruction(product, grid.places[strip]);
        }
    }
}
