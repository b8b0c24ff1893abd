//! Rewrites `bar` and `barrier` instructions as steps.
//!
//! AMD GPUs have one barrier, for the whole block. It serves every barrier without a thread count, whatever its number,
//! as only one of those can be under way. A barrier with a count becomes an arrival and a loop that polls for the
//! release, and from then on is a wait like any that a program might contain. The two kinds never meet: NVIDIA's
//! hardware faults if threads come to one barrier with and without a count.

use ptx_parser::instruction::barrier::{BarrierOp, BarrierReduction};
use ptx_parser::{Op, ScalarType};

use super::step::{Meeting, StepKind, reserved};
use crate::{Action, BlockId, Function, Instruction, Operand, Program, RegisterId, Terminator};

/// The operands of a `bar.sync`, `bar.arrive` or `bar.red`.
struct Use {
    number: Operand,
    threads: Option<Operand>,
    waits: bool,
    /// With the result and the vote.
    reduction: Option<(BarrierReduction, Operand, Operand)>,
    line: u32,
}

pub fn expand(program: &mut Program) {
    let kernel = &mut program.functions[Program::KERNEL];
    for block in kernel.blocks.ids() {
        for index in (0..kernel.blocks[block].instructions.len()).rev() {
            if let Some(found) = Use::of(&kernel.blocks[block].instructions[index]) {
                let rest = kernel.split_block(block, index + 1);
                kernel.blocks[block].instructions.pop();
                found.rewrite(kernel, block, rest);
            }
        }
    }
    reserve(program);
}

fn reserve(program: &mut Program) {
    let needs = |instruction: &Instruction| match &instruction.action {
        Action::Step(step) if step.kind == StepKind::Meet(Meeting::Count) => reserved::BARRIERS,
        Action::Step(step) if matches!(step.kind, StepKind::Meet(Meeting::Arrival { .. })) => reserved::END,
        _ => 0,
    };
    program.reserved_shared_bytes = program.instructions().map(needs).max().unwrap_or(0);
    if program.reserved_shared_bytes == reserved::END {
        let steps = [StepKind::ClearBarriers, StepKind::Meet(Meeting::Barrier)];
        let kernel = &mut program.functions[Program::KERNEL];
        kernel.detach_entry();
        kernel.blocks[Function::ENTRY].instructions.extend(steps.map(StepKind::alone));
    }
}

impl Use {
    fn of(instruction: &Instruction) -> Option<Self> {
        let Op::Barrier(op) = *instruction.op()? else { return None };
        let (results, sources) = instruction.operands();
        let (place, reduction) = match op {
            BarrierOp::Sync { .. } | BarrierOp::Arrive => (sources, None),
            BarrierOp::Reduce { reduction, .. } => {
                let (vote, place) = sources.split_last()?;
                (place, Some((reduction, results[0].clone(), vote.clone())))
            }
            BarrierOp::Object { .. } | BarrierOp::PendingCount => return None,
        };
        let (threads, waits) = (place.get(1).cloned(), op != BarrierOp::Arrive);
        Some(Self { number: place[0].clone(), threads, waits, reduction, line: instruction.line })
    }

    /// Appends the barrier to `block`, which jumps to `rest`.
    fn rewrite(self, function: &mut Function, block: BlockId, rest: BlockId) {
        let (count, line) = (function.add_register(ScalarType::U32), self.line);
        let vote = self.vote(function, block, rest, count);
        let (meeting, results, arguments) = match (&self.threads, &self.reduction) {
            (None, None) => (Meeting::Barrier, vec![], vec![]),
            (None, Some(_)) => (Meeting::Count, vec![count.into()], vec![vote]),
            (Some(threads), _) => {
                (Meeting::Arrival { waits: self.waits }, vec![], vec![self.number, threads.clone(), vote])
            }
        };
        function.blocks[block].instructions.push(StepKind::Meet(meeting).with(results, arguments, line));
        if meeting == (Meeting::Arrival { waits: true }) {
            let condition = function.add_register(ScalarType::Pred);
            let released = StepKind::Released.with(vec![condition.into(), count.into()], Vec::new(), line);
            let poll = function.add_block(vec![released], Terminator::Return);
            function.blocks[poll].terminator = Terminator::Branch { condition, then: rest, otherwise: poll };
            function.blocks[block].terminator = Terminator::Jump(poll);
        }
    }

    /// Turns a reduction into a count of votes: returns what is counted, and derives the result at the start of `rest`.
    fn vote(&self, function: &mut Function, block: BlockId, rest: BlockId, count: RegisterId) -> Operand {
        let Some((reduction, result, vote)) = self.reduction.clone() else { return Operand::integer(0) };
        let compare = |name| Instruction::ptx(name, vec![result.clone(), count.into(), Operand::integer(0)], self.line);
        let (last, vote) = match reduction {
            BarrierReduction::Count => (Instruction::ptx("mov.u32", vec![result, count.into()], self.line), vote),
            BarrierReduction::Or => (compare("setp.ne.u32"), vote),
            BarrierReduction::And => {
                let against = function.add_register(ScalarType::Pred);
                let negation = Instruction::ptx("not.pred", vec![against.into(), vote], self.line);
                function.blocks[block].instructions.push(negation);
                (compare("setp.eq.u32"), against.into())
            }
        };
        function.blocks[rest].instructions.insert(0, last);
        vote
    }
}
