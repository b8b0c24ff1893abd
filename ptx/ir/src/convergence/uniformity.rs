//! Proves which branches the lanes of a group take together.
//!
//! A group is an aligned run of lanes: a wave, a warp, or a tile of a warp. A value is uniform if those of its lanes
//! that compute it together get the same result. Values stop being so by data, and by control: at a phi where lanes
//! join after a divergent branch, and on leaving a loop that lanes leave in different rounds.

use ptx_abi::launch::{MAX_BLOCK, SMALL_GRID};
use ptx_parser::instruction::bits::{BitsOp, Direction, Logic};
use ptx_parser::instruction::compare::{CompareOp, Comparison, Relation};
use ptx_parser::instruction::convert::ConvertOp;
use ptx_parser::instruction::integer::{IntegerOp, Product, ProductPart};
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::instruction::warp::{ShuffleMode, WarpOp};
use ptx_parser::{Axis, Op, SpecialRegister};
use rustc_hash::FxHashSet;

use super::WARP;
use super::bits::Bits;
use super::butterfly;
use super::outline::Outline;
use crate::flow::Node;
use crate::signature::Uniformity;
use crate::ssa::NodeKind;
use crate::{Action, Instruction, Operand, RegisterId};

/// What is known of every launch of the kernel.
#[derive(Clone, Copy)]
pub struct Shape {
    pub block: Option<[u32; 3]>,
    /// A power of two that `%ntid.x` is a multiple of.
    pub row_multiple: u32,
    /// `%ctaid.x` is below [`SMALL_GRID`], so a thread's index in the grid is not negative as an `int`.
    pub is_small_grid: bool,
}

impl Shape {
    /// Whether no aligned group of this many lanes spans two rows.
    pub fn has_whole(self, lanes: u32) -> bool {
        self.block.map_or(self.row_multiple >= lanes, |[x, y, z]| x.is_multiple_of(lanes) || y * z == 1)
    }
}

/// For each block, whether it ends in a branch that may split a group of this many `lanes`. In the blocks that are
/// `staggered`, a scheduler may let lanes run at different times.
pub fn divergent_branches(outline: &Outline, shape: Shape, lanes: u32, staggered: &[bool]) -> Vec<bool> {
    let flow = outline.flow();
    let registers = outline.ssa.function.registers.len();
    let (values, merges, loops) = (vec![None; registers], vec![false; registers], vec![false; flow.loops().len()]);
    let mut solver = Solver { outline, shape, lanes, staggered, values, merges, loops };
    let mut divergent = vec![None; flow.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in flow.order() {
            changed |= solver.evaluate(block);
            let varies = || outline.condition(block).is_some_and(|value| solver.read(value, block).varies());
            if divergent[block].is_none()
                && varies()
                && *divergent[block].insert(lanes > WARP || !outline.is_promised_uniform(block))
            {
                solver.diverge(block);
                changed = true;
            }
        }
    }
    divergent.into_iter().map(|verdict| verdict == Some(true)).collect()
}

struct Solver<'a> {
    outline: &'a Outline<'a>,
    shape: Shape,
    lanes: u32,
    staggered: &'a [bool],
    /// By register, from when it is first reached.
    values: Vec<Option<Bits>>,
    /// The phis that tell which way a lane came from a divergent branch.
    merges: Vec<bool>,
    /// The loops that lanes leave in different rounds.
    loops: Vec<bool>,
}

impl Solver<'_> {
    /// Returns whether anything has changed.
    fn evaluate(&mut self, block: Node) -> bool {
        let (ssa, mut changed) = (&self.outline.ssa, false);
        for node in self.outline.deciding(block) {
            let results = node.results();
            let bits = match &node.kind {
                NodeKind::Phi { result, incoming } => {
                    let reached = incoming.iter().filter(|value| self.values[value.index()].is_some());
                    let any = reached.map(|&value| self.read(value, block)).reduce(Bits::either);
                    any.unwrap_or(Bits::VARYING).scattered_if(self.merges[result.index()])
                }
                NodeKind::Instruction(instruction) => self.result(instruction, block),
            };
            for result in results {
                let (bits, known) = (bits.truncate(ssa.ty(result).bits()), &mut self.values[result.index()]);
                let merge = if node.instruction().is_some() { Bits::either } else { Bits::widen };
                let bits = known.map_or(bits, |known| merge(known, bits)).truncate(ssa.ty(result).bits());
                changed |= known.replace(bits) != Some(bits);
            }
        }
        changed
    }

    fn diverge(&mut self, branch: Node) {
        let (flow, split) = (self.outline.flow(), self.outline.split(branch));
        split.turns.iter().filter_map(|turn| turn.runs.repeats).for_each(|id| self.loops[id] = true);
        let apart: FxHashSet<Node> = split.apart(flow).chain([branch]).collect();
        for &join in &split.joins {
            for node in self.outline.deciding(join) {
                let NodeKind::Phi { result, incoming } = &node.kind else { break };
                let edges = incoming.iter().zip(flow.predecessors(join)).filter(|(_, from)| apart.contains(from));
                let values: Vec<_> = edges.map(|(value, _)| value).collect();
                self.merges[result.index()] |= values.iter().any(|value| *value != values[0]);
            }
        }
    }

    fn read(&self, value: RegisterId, block: Node) -> Bits {
        let flow = self.outline.flow();
        let mut left = flow.enclosing(self.outline.ssa.place(value).block()).filter(|&id| !flow.contains(id, block));
        self.values[value.index()].unwrap_or(Bits::VARYING).scattered_if(left.any(|id| self.loops[id]))
    }

    fn operand(&self, operand: &Operand, block: Node) -> Bits {
        match *operand {
            Operand::Register(value) => self.read(value, block),
            Operand::Not(value) => (!self.read(value, block)).truncate(1),
            Operand::Special(register) => self.special(register),
            _ => operand.as_integer().map(Bits::constant).unwrap_or_else(|| {
                let mut varies = operand.names_the_frame(self.outline.variables);
                operand.for_each_register(&mut |value| varies |= self.read(value, block).varies());
                operand.for_each_leaf(&mut |leaf| {
                    varies |= matches!(*leaf, Operand::Special(register) if self.special(register).varies());
                });
                Bits::unknown(varies)
            }),
        }
    }

    fn special(&self, register: SpecialRegister) -> Bits {
        use SpecialRegister::{BlockIndex, BlockSize, Lane, LaneMask, ThreadIndex, Warp};
        let Shape { block, row_multiple, is_small_grid } = self.shape;
        let index_bits = |axis: Axis| block.unwrap_or(MAX_BLOCK)[axis as usize].next_power_of_two().ilog2();
        let is_in_one_row = self.shape.has_whole(self.lanes);
        match (register, block) {
            (ThreadIndex(Axis::X), _) if is_in_one_row => Bits::counting(self.lanes, index_bits(Axis::X)),
            (ThreadIndex(axis), _) => Bits::unknown(!is_in_one_row).truncate(index_bits(axis)),
            (BlockIndex(Axis::X), _) if is_small_grid => Bits::UNIFORM.truncate(SMALL_GRID.ilog2()),
            (BlockSize(axis), Some(block)) => Bits::constant(block[axis as usize].into()),
            (BlockSize(Axis::X), None) => {
                Bits::UNIFORM.shift_left(row_multiple.ilog2()).truncate(index_bits(Axis::X) + 1)
            }
            (BlockSize(axis), _) => Bits::UNIFORM.truncate(index_bits(axis) + 1),
            (Lane, _) => Bits::counting(self.lanes, WARP.ilog2()),
            (LaneMask(_), _) => Bits::VARYING,
            (Warp, _) => Bits::unknown(self.lanes > WARP),
            _ => Bits::UNIFORM,
        }
    }

    fn result(&self, instruction: &Instruction, block: Node) -> Bits {
        let (effects, (results, sources)) = (instruction.effects(), instruction.operands());
        let values: Vec<Bits> = sources.iter().map(|source| self.operand(source, block)).collect();
        let is_one_warp = self.lanes <= WARP;
        if self.staggered[block] && !effects.is_lane_wise() && !instruction.reads_constants() {
            return Bits::VARYING;
        }
        match (effects.uniformity, instruction.op()) {
            (Uniformity::Block, _) => Bits::UNIFORM,
            (Uniformity::Warp, _) => Bits::unknown(!is_one_warp),
            (Uniformity::Members, _) => Bits::unknown(!is_one_warp || values.last().is_none_or(|mask| mask.varies())),
            (Uniformity::Divergent, Some(&Op::Warp(WarpOp::Shuffle { mode, .. }))) => match results {
                [Operand::Register(_)] => self.shuffled(mode, &values),
                _ => Bits::VARYING,
            },
            (Uniformity::Divergent, _) => Bits::VARYING,
            (Uniformity::Operands, op) => {
                let exact = match (results, op) {
                    ([Operand::Register(result)], Some(op)) => {
                        arithmetic(op, &values, self.outline.ssa.ty(*result).bits())
                    }
                    _ if matches!(instruction.action, Action::Copy { .. }) && sources[0].as_integer() == Some(0) => {
                        Some(values[0])
                    }
                    _ => None,
                };
                let bits = exact.unwrap_or_else(|| Bits::unknown(values.iter().any(|value| value.varies())));
                let is_total = || butterfly::lanes_combined(self.outline, instruction, self.staggered) >= self.lanes;
                if bits.varies() && is_total() { Bits::UNIFORM } else { bits }
            }
        }
    }

    /// A shuffle's operands are its value, its lane, and a word with the segment's mask above the last lane to read.
    fn shuffled(&self, mode: ShuffleMode, operands: &[Bits]) -> Bits {
        let (value, lane, limits) = (operands[0], operands[1], operands[2].as_constant());
        let has_one_source = |limits: u64| limits & 31 == 31 && limits >> 8 & u64::from(self.lanes - 1) & 31 == 0;
        let is_broadcast = mode == ShuffleMode::Index && !lane.varies() && limits.is_some_and(has_one_source);
        // CUTLASS broadcasts even what the whole block knows, such as the bounds of loops that hold barriers.
        Bits::unknown(!(is_broadcast && self.lanes <= WARP || !value.varies() && self.lanes >= WARP))
    }
}

/// The integer operations that indices and conditions are made of, for a result of `width` bits.
fn arithmetic(op: &Op, sources: &[Bits], width: u32) -> Option<Bits> {
    let number = |index: usize, ty| sources[index].read_as(ty);
    let product = |Product { ty, part, narrow }| {
        let width = if part == ProductPart::Wide { 2 * ty.bits() } else { ty.bits() };
        (!narrow && part != ProductPart::High).then(|| (number(0, ty).times(number(1, ty)), width))
    };
    let count = |index: usize| sources[index].truncate(32).as_constant().map(|count| count as u32);
    let (result, bits) = match *op {
        // An immediate of another type is converted.
        Op::Memory(MemoryOp::Move { ty, lanes: 1 }) if !ty.is_float() && ty.bits() > 1 => (sources[0], ty.bits()),
        Op::Convert(ConvertOp::Integer { to, from, saturate: false }) => (number(0, from), to.bits()),
        Op::Integer(IntegerOp::Add { ty, saturate: false }) => (sources[0].plus(sources[1]), ty.bits()),
        Op::Integer(IntegerOp::Subtract { ty, saturate: false }) => (sources[0].minus(sources[1]), ty.bits()),
        Op::Integer(IntegerOp::Negate(ty)) => (Bits::constant(0).minus(sources[0]), ty.bits()),
        Op::Integer(IntegerOp::Multiply(factors)) => product(factors)?,
        Op::Integer(IntegerOp::MultiplyAdd { product: factors, saturate: false }) => {
            product(factors).map(|(product, width)| (product.plus(sources[2]), width))?
        }
        Op::Integer(op @ (IntegerOp::Divide(ty) | IntegerOp::Remainder(ty))) => {
            let both = number(0, ty).divided_by(number(1, ty), ty.is_signed());
            (both[usize::from(op == IntegerOp::Remainder(ty))], ty.bits())
        }
        Op::Integer(IntegerOp::Extreme { ty, paired: false, relu: false, .. }) => {
            let (a, b) = (number(0, ty), number(1, ty));
            (a.either(b).scattered_if(a.order_varies(b, ty.bits())), ty.bits())
        }
        Op::Bits(BitsOp::Logic(Logic::And, ty)) if ty.bits() > 1 => (sources[0] & sources[1], ty.bits()),
        Op::Bits(BitsOp::Logic(Logic::Or, ty)) if ty.bits() > 1 => (sources[0] | sources[1], ty.bits()),
        Op::Bits(BitsOp::Logic(Logic::Xor, ty)) if ty.bits() > 1 => (sources[0] ^ sources[1], ty.bits()),
        Op::Bits(BitsOp::Not(ty)) if ty.bits() > 1 => (!sources[0], ty.bits()),
        Op::Bits(BitsOp::Shift(Direction::Left, ty)) => (sources[0].shift_left(count(1)?), ty.bits()),
        Op::Bits(BitsOp::Shift(Direction::Right, ty)) => {
            (number(0, ty).shift_right(count(1)?, ty.is_signed()), ty.bits())
        }
        Op::Bits(BitsOp::ExtractField(ty)) if !ty.is_signed() => {
            (number(0, ty).shift_right(count(1)? & 0xff, false).truncate(count(2)? & 0xff), ty.bits())
        }
        Op::Compare(CompareOp::Select(ty)) if !ty.is_float() => {
            (sources[0].either(sources[1]).scattered_if(sources[2].varies()), ty.bits())
        }
        Op::Compare(CompareOp::SetPredicate(Comparison { ty, relation, combine: None, .. })) if !ty.is_float() => {
            let (a, b) = match relation {
                Relation::Less | Relation::GreaterOrEqual => (sources[0], sources[1]),
                Relation::Greater | Relation::LessOrEqual => (sources[1], sources[0]),
                _ => return None,
            };
            (Bits::unknown(a.order_varies(b, ty.bits())), 1)
        }
        _ => return None,
    };
    (bits == width && width <= 64).then_some(result)
}
