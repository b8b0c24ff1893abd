//! Proves which threads agree on each value, and which run each block together.

use ptx_parser::{Axis, SpecialRegister};

use super::{NodeKind, Ssa, Table, ThreadValues};
use crate::convergence::Split;
use crate::flow::{self, Flow};
use crate::signature::Participants;
use crate::{Action, Arena, Id, Instruction, RegisterId, Uniformity, Variable};

/// The widest group whose threads are proved to agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Divergence {
    Block,
    /// Two neighbouring warps, as a wave of 64 holds.
    WarpPair,
    Warp,
    Lane,
}

pub struct Divergences {
    values: Vec<Divergence>,
    /// Among the threads that the block of threads has.
    blocks: Vec<Divergence>,
    /// By block, what the lanes that a partial warp or wave lacks add to that.
    floors: Vec<Divergence>,
}

impl Divergences {
    pub fn new(ssa: &Ssa, variables: &Arena<Variable>, tables: &ThreadValues, is_scheduled: bool) -> Self {
        let flow = &ssa.flow;
        let floor = match tables.shape.map(|shape| shape.into_iter().product::<u32>() % 64) {
            Some(0) => Divergence::Block,
            Some(32) => Divergence::Warp,
            _ => Divergence::Lane,
        };
        // PTX demands that a whole warp runs a matrix instruction, and so that a branch which decides whether it does
        // is uniform in the warp. A scheduler's branches are exempt.
        let order = ssa.in_order();
        let mut ceilings = vec![Divergence::Lane; flow.len()];
        for node in order.iter().map(|&id| &ssa.nodes[id]) {
            if node.instruction().is_some_and(|at| at.effects().participants == Participants::Warp) {
                ceilings[node.place.block()] = Divergence::Warp;
            }
        }
        let (blocks, floors) =
            (vec![Divergence::Block; flow.len()], ceilings.iter().map(|&most| floor.min(most)).collect());
        let mut known = Self { values: vec![Divergence::Block; ssa.function.registers.len()], blocks, floors };
        let mut branches = vec![Divergence::Block; flow.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for node in order.iter().map(|&id| &ssa.nodes[id]) {
                let level = match &node.kind {
                    NodeKind::Instruction(at) if at.names_the_frame(variables) => Divergence::Lane,
                    NodeKind::Instruction(at) => known.of_instruction(at, node.place.block(), tables),
                    NodeKind::Phi { incoming, .. } => {
                        let levels = incoming.iter().map(|&value| known.value(value));
                        let blocks = flow.predecessors(node.place.block()).iter().copied().chain([node.place.block()]);
                        levels.chain(blocks.map(|block| known.of_present(block))).fold(Divergence::Block, Ord::max)
                    }
                };
                for result in node.results() {
                    changed |= raise(&mut known.values[result.index()], tables.get(result).map_or(level, of_table));
                }
            }
            for &block in flow.order() {
                let Some(condition) = ssa.function.blocks[Id::new(block)].terminator.register() else { continue };
                if raise(&mut branches[block], known.value(condition)) {
                    let split = Split::follow(flow, block, |_| true);
                    let commits =
                        |&side: &flow::Node| split.leads_to(flow, side, |at| ceilings[at] == Divergence::Warp);
                    let is_promised = !is_scheduled && flow.successors(block).iter().any(commits);
                    let level = if is_promised { branches[block].min(Divergence::Warp) } else { branches[block] };
                    control_dependent(flow, block, &split)
                        .into_iter()
                        .for_each(|at| changed |= raise(&mut known.blocks[at], level.min(ceilings[at])));
                }
            }
        }
        known
    }

    pub fn value(&self, value: RegisterId) -> Divergence {
        self.values.get(value.index()).copied().unwrap_or(Divergence::Lane)
    }

    /// The threads that run a block together, all of them.
    pub fn block(&self, block: flow::Node) -> Divergence {
        self.blocks[block].max(self.floors[block])
    }

    /// The same, but threads that do not exist are not missed.
    pub fn of_present(&self, block: flow::Node) -> Divergence {
        self.blocks[block]
    }

    /// The threads that also come to it by the same edge.
    pub fn entry(&self, flow: &Flow, block: flow::Node) -> Divergence {
        flow.predecessors(block).iter().map(|&from| self.block(from)).fold(self.block(block), Ord::max)
    }

    fn of_instruction(&self, instruction: &Instruction, block: flow::Node, tables: &ThreadValues) -> Divergence {
        let effects = instruction.effects();
        let mut read = Divergence::Block;
        instruction.for_each_read(|value| read = read.max(self.value(value)));
        instruction.for_each_special(|register| read = read.max(of_special(register, tables.shape)));
        if let Some((_, lanes)) = tables.shuffle(instruction) {
            let is_broadcast = lanes.iter().all(|&lane| lane == lanes[0]);
            let widest = if is_broadcast { Divergence::Warp } else { Divergence::Lane };
            return read.min(widest).max(self.block(block));
        }
        match effects.uniformity {
            Uniformity::Operands if effects.is_lane_wise() => read,
            // Threads that load at different times may find different values.
            Uniformity::Operands if effects.is_movable() => read.max(self.of_present(block)),
            _ if matches!(instruction.action, Action::Fetch(_)) => read.max(self.of_present(block)),
            _ => Divergence::Lane,
        }
    }
}

/// The blocks that some of the threads at a branch may run without the others.
fn control_dependent(flow: &Flow, branch: flow::Node, split: &Split) -> Vec<flow::Node> {
    let mut dependent: Vec<flow::Node> = split.apart(flow).collect();
    if dependent.iter().any(|&block| flow.successors(block).is_empty()) {
        let later = flow.flood(flow.successors(branch).iter().copied(), Flow::successors, |_| false);
        return flow.order().iter().copied().filter(|&block| later[block]).collect();
    }
    // LLVM may make an inner loop of one of the two ways back to a loop's head.
    dependent.extend(split.meeting.and_then(|meeting| meeting.repeats).into_iter().flat_map(|id| flow.members(id)));
    dependent
}

fn of_table(table: &Table) -> Divergence {
    match table.period() {
        1 => Divergence::Block,
        _ if table.is_uniform_in(64) => Divergence::WarpPair,
        _ if table.is_uniform_in(32) => Divergence::Warp,
        _ => Divergence::Lane,
    }
}

fn of_special(register: SpecialRegister, shape: Option<[u32; 3]>) -> Divergence {
    use SpecialRegister::*;
    match register {
        BlockSize(_) | BlockIndex(_) | GridSize(_) | DynamicSharedSize | TotalSharedSize => Divergence::Block,
        ThreadIndex(Axis::Y | Axis::Z) if shape.is_some_and(|[x, ..]| x.is_multiple_of(32)) => Divergence::Warp,
        Warp => Divergence::Warp,
        _ => Divergence::Lane,
    }
}

fn raise(known: &mut Divergence, level: Divergence) -> bool {
    std::mem::replace(known, level.max(*known)) < level
}
