//! How AMD's matrix instructions spread their operands over the lanes.
//!
//! The hardware computes the transposed product, so that a lane has sums of one row only. The lanes form groups with
//! one lane for each row. Each group has a run of neighbouring columns of every strip, and its own part of K.

use ptx_parser::instruction::matrix::Element;

use super::fragment::{Layout, Source};
use crate::ssa::Divergence;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Core {
    /// RDNA 3's WMMA, whose two groups both hold all of K.
    Wmma11,
    /// RDNA 4's WMMA.
    Wmma12,
    /// MFMA of 16 × 16. Each instruction takes the whole wave for one warp's product.
    Mfma16,
    /// The same, of 32 × 32.
    Mfma32,
    /// MFMA in blocks of 4 × 4, which keeps each warp's product in its own lanes, at half the rate.
    Mfma4,
    /// Each lane sums for itself, in PTX's layout. It has one or two rows, and two columns.
    Scalar,
}

impl Core {
    /// The lanes that take part in a product.
    pub fn lanes(self) -> usize {
        if matches!(self, Self::Mfma16 | Self::Mfma32) { 64 } else { 32 }
    }

    pub(super) fn scope(self) -> Divergence {
        if self.lanes() == 64 { Divergence::WarpPair } else { Divergence::Warp }
    }

    /// Whether to load factors a round ahead, where the program does. Radeon has other waves to run meanwhile.
    pub(super) fn prefetches(self) -> bool {
        matches!(self, Self::Mfma16 | Self::Mfma32 | Self::Mfma4)
    }

    /// The rows of one instruction.
    pub(super) fn rows(self) -> usize {
        if self == Self::Mfma32 { 32 } else { 16 }
    }

    /// The strips of one instruction.
    pub(super) fn strips(self) -> usize {
        if self == Self::Mfma4 { 1 } else { self.rows() / 8 }
    }

    fn groups(self) -> usize {
        self.lanes() / self.rows()
    }

    /// How many neighbouring columns of a strip a lane has.
    pub(super) fn run(self) -> usize {
        8 / self.groups()
    }

    /// Into how many parts each row of the left factor is divided among lanes, and each column of the right.
    pub(super) fn parts(self) -> [usize; 2] {
        match self {
            Self::Wmma11 | Self::Scalar => [1, 1],
            Self::Mfma4 => [1, 4],
            Self::Wmma12 | Self::Mfma16 | Self::Mfma32 => [self.groups(); 2],
        }
    }

    /// The part of its row of the left factor that a lane supplies.
    pub(super) fn left_part(self, lane: usize) -> usize {
        lane / self.rows() % self.parts()[0]
    }

    /// The group and the register that get the column of the right factor that a lane supplies, and its part of that.
    pub(super) fn right(self, lane: usize, element: Element) -> (usize, usize, usize) {
        let (column, group) = (lane % self.rows(), lane / self.rows());
        match self {
            Self::Wmma11 | Self::Scalar => (column % 2, column / 2, 0),
            Self::Wmma12 => (column / 8, column % 8, group),
            Self::Mfma16 if element == Element::F64 => (column % 4, column / 4, group),
            Self::Mfma16 => (column / 4, column % 4, group),
            Self::Mfma32 => (column / 4 % 2, column / 8 * 4 + column % 4, group),
            Self::Mfma4 => (group, column % 4, column / 4),
        }
    }
}

/// How the instructions of a core share the rows of a grid, and so the layout of its sums.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub core: Core,
    /// A lane has this many neighbouring rows, each for another instruction, so that a left factor which is stored
    /// across K is still loaded in wide pieces.
    pub row_ways: usize,
}

impl Tiling {
    /// The lines of the left factor that fill a grid.
    pub fn lines(self) -> usize {
        self.core.rows() * self.row_ways / 8
    }

    /// The instructions that a grid needs for each strip: one for each warp and way.
    pub fn turns(self) -> usize {
        self.core.lanes() / 32 * self.row_ways
    }

    pub fn warp(self, turn: usize) -> usize {
        turn / self.row_ways
    }

    /// The registers that one turn takes for a column of sums.
    pub fn words_per_turn(self) -> usize {
        self.core.run() / 2
    }

    pub fn words(self) -> usize {
        self.turns() * self.words_per_turn()
    }

    /// The row that a lane supplies of the left factor, and gets of the sums.
    pub fn row(self, lane: usize, turn: usize) -> usize {
        lane % self.core.rows() * self.row_ways + turn % self.row_ways
    }

    /// The layout of one register of a column that is `lines` values in PTX's layout. A turn's register `n` has
    /// columns `2n` and `2n + 1` of each run.
    pub fn sums(self, lines: usize, word: usize) -> Layout {
        let (per_turn, turn) = (self.words_per_turn(), word / self.words_per_turn());
        Layout::new(self.core.lanes(), |lane| {
            let (row, member) = (self.row(lane, turn), lane / self.core.rows() * per_turn + word % per_turn);
            Source::new(row / 8 % lines, 32 * self.warp(turn) + 4 * (row % 8) + member)
        })
    }

    /// The opposite of [`sums`](Self::sums): the register and lane that have what `lane` has of a line in PTX's
    /// layout. Where lines are repeated, that is the copy which lies as the `reader` does.
    pub fn find_sum(self, lines: usize, line: usize, lane: usize, reader: usize) -> (usize, usize) {
        let (per_turn, warp, quad, member) = (self.words_per_turn(), lane / 32, lane % 32 / 4, lane % 4);
        let row = 8 * (self.row(reader, 0) / 8 / lines * lines + line) + quad;
        let turn = warp * self.row_ways + row % self.row_ways;
        (turn * per_turn + member % per_turn, member / per_turn * self.core.rows() + row / self.row_ways)
    }
}
