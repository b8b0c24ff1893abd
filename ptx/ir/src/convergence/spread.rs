//! How widely a value may differ among the threads that compute it together.

use ptx_parser::instruction::bits::{BitsOp, Direction, Logic};
use ptx_parser::instruction::compare::{CompareOp, Relation};
use ptx_parser::instruction::integer::{IntegerOp, Product, ProductPart};
use ptx_parser::instruction::warp::{ShuffleMode, WarpOp};
use ptx_parser::{Axis, Op, SpecialRegister};

use super::origins::{Origin, Origins};
use crate::signature::{State, Uniformity};
use crate::{Arena, Instruction, Operand, Variable};

/// The first two are proved. The others all mean "may differ within a warp", and grade how likely that is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    #[default]
    Block,
    Warp,
    /// Numbers a group of threads, as `%tid.y` or an index divided by something does. Groups are mostly whole warps.
    Grouped,
    /// Computed from the thread's place.
    Index,
    /// From memory that each thread addresses for itself, or from nowhere known.
    Data,
}

/// How an instruction's results depend on the widest spread among the registers that it reads.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// They are as widely spread, and at least this.
    AtLeast(Spread),
    /// They are as widely spread, but at most this.
    AtMost(Spread),
    /// Whatever it reads.
    Exactly(Spread),
    /// Neighbouring indices give the same result.
    Groups,
    Loads,
}

impl Rule {
    pub fn apply(self, read: Spread) -> Spread {
        match (self, read) {
            (Self::AtLeast(least), _) => read.max(least),
            (Self::AtMost(most), _) => read.min(most),
            (Self::Exactly(spread), _) => spread,
            (Self::Groups, Spread::Index) => Spread::Grouped,
            (Self::Loads, Spread::Index) => Spread::Data,
            _ => read,
        }
    }
}

/// What the rules may rely on in one function.
pub struct Facts<'a> {
    pub variables: &'a Arena<Variable>,
    pub origins: Origins,
    /// `%tid.x / 32` is the same for all lanes of a warp.
    pub rows_are_whole_warps: bool,
}

impl Facts<'_> {
    pub fn rule(&self, instruction: &Instruction) -> Rule {
        let (sources, effects) = (instruction.operands().1, instruction.effects());
        let op = instruction.op();
        match effects.uniformity {
            Uniformity::Block => Rule::Exactly(Spread::Block),
            Uniformity::Warp => Rule::Exactly(Spread::Warp),
            _ if instruction.names_the_frame(self.variables) => Rule::Exactly(Spread::Data),
            Uniformity::Members if self.names_whole_warp(sources) => Rule::Exactly(Spread::Warp),
            Uniformity::Members => Rule::Exactly(Spread::Grouped),
            Uniformity::Divergent => match op {
                Some(Op::Warp(op)) => self.of_exchange(*op, sources),
                // The carry flag is no register, so what it was computed from is not known here.
                _ if effects.state.contains(State::READS_CARRY) => Rule::AtLeast(Spread::Grouped),
                _ => Rule::Exactly(Spread::Data),
            },
            Uniformity::Operands => match (op, special_registers(sources)) {
                (_, Spread::Block) if effects.reads.is_some() => Rule::Loads,
                _ if effects.reads.is_some() => Rule::Exactly(Spread::Data),
                (Some(op), _) if self.numbers_the_warp(op, sources) => Rule::Exactly(Spread::Warp),
                (Some(op), Spread::Block) if self.groups(op, sources) => Rule::Groups,
                (_, least) => Rule::AtLeast(least),
            },
        }
    }

    /// Whether a `.sync` operation's mask names every lane.
    pub fn names_whole_warp(&self, sources: &[Operand]) -> bool {
        sources.last().and_then(|mask| self.origins.constant(mask)) == Some(u32::MAX)
    }

    /// For a warp operation that may give each lane another result.
    fn of_exchange(&self, op: WarpOp, sources: &[Operand]) -> Rule {
        let whole = !op.has_member_mask() || self.names_whole_warp(sources);
        let constant = |index: usize| self.origins.constant(sources.get(index)?);
        let is_broadcast = constant(1).is_some() && constant(2) == Some(31);
        // CUTLASS broadcasts even what the whole block knows, such as the bounds of loops that hold barriers.
        if whole && is_broadcast && matches!(op, WarpOp::Shuffle { mode: ShuffleMode::Index, .. }) {
            return Rule::AtMost(Spread::Warp);
        }
        // The others are such as the sum that a butterfly leaves in every lane.
        Rule::Exactly(if op == WarpOp::Elect { Spread::Index } else { Spread::Grouped })
    }

    /// Whether the result is the same for 32 consecutive values of `%tid.x`.
    fn numbers_the_warp(&self, op: &Op, sources: &[Operand]) -> bool {
        let [thread, bound] = sources else { return false };
        let (Origin::ThreadX, Origin::Constant(bound)) = (self.origins.get(thread), self.origins.get(bound)) else {
            return false;
        };
        self.rows_are_whole_warps
            && match op {
                Op::Bits(BitsOp::Shift(Direction::Right, _)) => bound >= 5,
                Op::Bits(BitsOp::Logic(Logic::And, _)) | Op::Integer(IntegerOp::Divide(_)) => bound.is_multiple_of(32),
                Op::Compare(CompareOp::SetPredicate(comparison)) if !comparison.ty.is_float() => {
                    match comparison.relation {
                        Relation::Less | Relation::GreaterOrEqual => bound.is_multiple_of(32),
                        Relation::LessOrEqual | Relation::Greater => bound % 32 == 31,
                        _ => false,
                    }
                }
                _ => false,
            }
    }

    /// Whether this divides, in one of the ways that compilers do, or drops the lane's bits.
    fn groups(&self, op: &Op, sources: &[Operand]) -> bool {
        match op {
            Op::Bits(BitsOp::Shift(Direction::Right, _) | BitsOp::ExtractField(_))
            | Op::Integer(IntegerOp::Divide(_) | IntegerOp::Multiply(Product { part: ProductPart::High, .. })) => true,
            Op::Bits(BitsOp::Logic(Logic::And, _)) => {
                sources.iter().any(|source| self.origins.constant(source).is_some_and(|mask| mask % 32 == 0))
            }
            _ => false,
        }
    }
}

fn special_registers(sources: &[Operand]) -> Spread {
    use SpecialRegister::*;
    let mut widest = Spread::Block;
    let mut visit = |leaf: &Operand| {
        widest = widest.max(match leaf {
            Operand::Special(ThreadIndex(Axis::X) | Lane | LaneMask(_)) => Spread::Index,
            Operand::Special(ThreadIndex(_)) => Spread::Grouped,
            Operand::Special(Warp) => Spread::Warp,
            _ => Spread::Block,
        });
    };
    sources.iter().for_each(|source| source.for_each_leaf(&mut visit));
    widest
}
