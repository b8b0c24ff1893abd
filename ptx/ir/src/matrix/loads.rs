//! Loads fragments straight into their layout.

use std::collections::{BTreeMap, BTreeSet};

use ptx_parser::Op;
use ptx_parser::instruction::matrix::MatrixOp;

use super::accesses::{Runs, Spot, add_fence};
use super::fragment::Layout;
use super::gather::Gatherer;
use super::origin::Origin;
use crate::ssa::{Byte, Bytes, Node, NodeId, Place, Segment, Ssa, untyped};
use crate::{Instruction, Operand, RegisterId};

#[derive(Default)]
pub struct Loads {
    /// The register that is promised for each list of bytes, some of which may be zero.
    words: BTreeMap<Vec<Option<Spot>>, RegisterId>,
    /// Where a lane loads what another may have stored without a barrier.
    pub fenced: BTreeSet<Segment>,
}

impl Gatherer<'_> {
    /// The segment that loads all these bytes, if there is one and all lanes run it.
    pub fn load_segment(&self, words: &[Bytes]) -> Option<Segment> {
        let first = self.origin(words[0][0])?.memory;
        let agrees = |position: usize| {
            let mut bytes = words.iter().map(|word| word[position]);
            bytes.clone().all(|byte| byte == Byte::Zero)
                || bytes.all(|byte| self.origin(byte).is_some_and(|at| at.memory == first))
        };
        (self.facts.is_converged(first.segment.block) && (0..words[0].len()).all(agrees)).then_some(first.segment)
    }

    pub fn load(&mut self, words: &[Bytes], layout: &Layout) -> Option<RegisterId> {
        let segment = self.load_segment(words)?;
        let note = |position: usize| {
            let origins: Vec<Origin> = words.iter().map(|word| self.origin(word[position])).collect::<Option<_>>()?;
            if origins.iter().any(|origin| origin.is_own() && !origin.memory.is_read_only) {
                self.loads.fenced.insert(segment);
            }
            Some(self.note(&origins, layout))
        };
        let spots = (0..words[0].len()).map(note).collect();
        Some(self.promise(spots, segment))
    }

    /// Gives each `ldmatrix` among these nodes ordinary loads, whose addresses need not go between lanes.
    pub fn load_tiles_in_place(&mut self, nodes: &[NodeId]) {
        let loads_tiles = |at: &Instruction| matches!(at.op(), Some(Op::Matrix(MatrixOp::LoadTiles(_))));
        let nodes =
            nodes.iter().map(|&id| &self.ssa.nodes[id]).filter(|node| node.instruction().is_some_and(loads_tiles));
        let (tiles, identity): (Vec<_>, _) = (nodes.flat_map(Node::results).collect(), Layout::identity(self.lanes()));
        let loaded: Vec<_> = tiles.iter().map(|&tile| self.load(&[self.ssa.bytes(tile)], &identity)).collect();
        for (tile, loaded) in tiles.into_iter().zip(loaded).filter_map(|(tile, loaded)| Some((tile, loaded?))) {
            self.ssa.add_instruction(Instruction::copy(tile, loaded, 0), self.ssa.place(tile));
        }
    }

    /// The register that will hold these bytes.
    pub fn promise(&mut self, spots: Vec<Option<Spot>>, segment: Segment) -> RegisterId {
        let ty = untyped(8 * spots.len() as u32);
        // The move stands in for the load until `Loads::finish`.
        let promise = || self.ssa.compute(&format!("mov{ty}"), ty, [Operand::integer(0)], segment.end());
        *self.loads.words.entry(spots).or_insert_with(promise)
    }

    /// Whether a tile of small elements comes from memory that has its lines side by side, as `ldmatrix.trans` reads.
    pub fn is_stored_across(&mut self, tile: RegisterId) -> bool {
        Origin::behind(self.ssa, self.facts.tables, self.facts.divergences, tile).is_some_and(|origin| {
            let (sum, _) = self.address(&[origin], &Layout::identity(self.lanes()));
            matches!(sum.table.at(4).wrapping_sub(sum.table.at(0)), 1 | 2)
        })
    }

    pub fn origin(&self, byte: Byte) -> Option<Origin> {
        Origin::of_loaded(self.ssa, self.facts.tables, byte)
    }
}

impl Loads {
    pub fn finish(self, ssa: &mut Ssa, runs: &Runs) {
        let mut loaded = BTreeMap::new();
        for (id, run) in runs.all.iter().filter(|(_, run)| !run.memory.is_store) {
            for piece in run.pieces() {
                let ty = untyped(8 * piece.size.min(4) as u32);
                let words: Vec<_> = (0..piece.size.div_ceil(4)).map(|_| ssa.function.add_register(ty)).collect();
                ssa.add_instruction(run.access(piece, &words), run.memory.segment.end());
                let bytes = words.iter().flat_map(|&word| ssa.bytes(word)).take(piece.size);
                loaded.extend((piece.offset..).map(|offset| (id, offset)).zip(bytes));
            }
        }
        for (spots, promised) in self.words {
            let bytes: Bytes = spots.iter().map(|spot| spot.map_or(Byte::Zero, |spot| loaded[&spot])).collect();
            let place = Place::on_demand(ssa.place(promised).block());
            let word = ssa.concatenate(&bytes, place);
            ssa.add_instruction(Instruction::copy(promised, word, 0), place);
        }
        self.fenced
            .into_iter()
            .flat_map(|segment| [segment.start(), segment.end()])
            .for_each(|place| add_fence(ssa, place));
    }
}
