//! Fixes the shape of loops, since that alone decides which lanes run an instruction together.
//!
//! Lanes that are in the same round of every loop around a block run it together, in whatever order LLVM lays out the
//! rest. So the analysis needs loops with one head, and LLVM must then neither divide nor merge them.

use ptx_parser::ScalarType::B32;

use super::step::StepKind;
use crate::flow::{Flow, LoopId, Node};
use crate::signature::Participants;
use crate::{BlockId, Function, Id, Instruction, Operand, Terminator};

/// Gives each loop that has several entries a new head, which switches to the one that a lane was going to.
pub fn make_reducible(kernel: &mut Function) {
    loop {
        let flow = Flow::of(kernel);
        let is_irreducible = |id: LoopId| flow.loops()[id].irreducible;
        let is_outermost = |&id: &LoopId| !flow.enclosing(flow.loops()[id].head).skip(1).any(is_irreducible);
        let found: Vec<LoopId> =
            (0..flow.loops().len()).filter(|&id| is_irreducible(id)).filter(is_outermost).collect();
        if found.is_empty() {
            return;
        }
        for id in found {
            let is_entry = |&node: &Node| flow.predecessors(node).iter().any(|&from| !flow.contains(id, from));
            let entries: Vec<Node> = flow.members(id).iter().copied().filter(is_entry).collect();
            let value = kernel.add_register(B32);
            let targets: Vec<BlockId> = entries.iter().map(|&entry| Id::new(entry)).collect();
            let head = kernel.add_block(Vec::new(), Terminator::select(value, &targets));
            for (number, &entry) in (0..).zip(&entries) {
                // A block for each edge, as one that edges from inside and outside shared would be another entry.
                for &from in flow.predecessors(entry) {
                    let choice = Instruction::copy(value, Operand::integer(number), 0);
                    let detour = kernel.add_block(vec![choice], Terminator::Jump(head));
                    kernel.blocks[Id::new(from)].terminator.redirect(Id::new(entry), detour);
                }
            }
        }
    }
}

/// Gives each loop in which lanes deal with each other a single latch, and pins that and its head.
///
/// Without the pins LLVM threads a test that is repeated round the loop, such as `tid == 0`, and so makes an inner loop
/// in which the other lanes go on without that one.
pub fn pin(kernel: &mut Function) {
    // Code from before sm_70 passes values between the lanes of a warp through volatile accesses alone.
    let concerns_others = |instruction: &Instruction| {
        let effects = instruction.effects();
        effects.participants != Participants::Thread || effects.polls && effects.writes.is_none()
    };
    let flow = Flow::of(kernel);
    let mut is_wanted = vec![false; flow.loops().len()];
    for &node in flow.order().iter().filter(|&&at| kernel.blocks[Id::new(at)].instructions.iter().any(concerns_others))
    {
        flow.enclosing(node).for_each(|id| is_wanted[id] = true);
    }
    for id in (0..flow.loops().len()).filter(|&id| is_wanted[id]) {
        let head = Id::new(flow.loops()[id].head);
        let latches = flow.predecessors(head.index()).iter().copied().filter(|&from| flow.contains(id, from));
        let latch = match latches.collect::<Vec<_>>()[..] {
            [only] if flow.enclosing(only).next() == Some(id) => Id::new(only),
            ref several => {
                let latch = kernel.add_block(Vec::new(), Terminator::Jump(head));
                several.iter().for_each(|&from| kernel.blocks[Id::new(from)].terminator.redirect(head, latch));
                latch
            }
        };
        kernel.blocks[head].instructions.insert(0, StepKind::Pin { is_head: true }.alone());
        kernel.blocks[latch].instructions.push(StepKind::Pin { is_head: false }.alone());
    }
}
