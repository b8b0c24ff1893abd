//! The effects of whole instructions: those of PTX with their operands, and calls, copies and steps.

use ptx_parser::Scope;

use super::{Effects, Memory, Ordering, Participants, State, Uniformity, warp};
use crate::convergence::{Meeting, StepKind};
use crate::{Action, Address, Base, Callee, Instruction, Operand};

impl Instruction {
    pub fn effects(&self) -> Effects {
        let mut effects = match &self.action {
            Action::Ptx { signature, .. } => signature.effects,
            Action::Call { callee: Callee::Function(_), .. } => Effects {
                reads: Some(Memory::Generic),
                writes: Some(Memory::Generic),
                ..Effects::touching(State::CALLEE, Uniformity::Divergent)
            },
            Action::Call { callee: Callee::System(call), .. } => call.effects(),
            Action::Copy { to, from } => copy(to, from),
            Action::Step(step) => {
                let effects = of_step(&step.kind);
                Effects { state: effects.state | State::SCHEDULER, ..effects }
            }
        };
        let mut visit = |leaf: &Operand| {
            if matches!(leaf, Operand::Special(register) if register.tells_time()) {
                effects.state |= State::CLOCK;
            }
        };
        self.operands().1.iter().for_each(|source| source.for_each_leaf(&mut visit));
        effects
    }
}

/// An instruction does not know where a variable is, so any that it names whole is taken to be in the frame.
fn copy(to: &Operand, from: &Operand) -> Effects {
    let is_variable = |at: &Operand| matches!(at, Operand::AddressOf(Address { base: Base::Variable(_), offset: 0 }));
    let read = if is_variable(from) { Effects::load(Memory::Local, Ordering::Weak) } else { Effects::NONE };
    Effects { writes: is_variable(to).then_some(Memory::Local), ..read }
}

fn of_step(kind: &StepKind) -> Effects {
    let among_lanes = |uniformity| Effects { participants: Participants::ActiveLanes, uniformity, ..Effects::NONE };
    match *kind {
        StepKind::Meet(Meeting::Warp(op)) => warp::effects(op),
        StepKind::Meet(Meeting::Barrier | Meeting::Count | Meeting::Arrival { .. }) => {
            Effects::barrier(Participants::Block, Uniformity::Block)
        }
        StepKind::Meet(Meeting::Gate(_)) => Effects { participants: Participants::Warp, ..Effects::NONE },
        StepKind::Released => Effects {
            participants: Participants::Block,
            uniformity: Uniformity::Warp,
            ..Effects::load(Memory::Shared, Ordering::AcquireRelease(Scope::Cta))
        },
        StepKind::Convene(_) => Effects::barrier(Participants::Block, Uniformity::Divergent),
        StepKind::Join | StepKind::Unfinished => among_lanes(Uniformity::Warp),
        StepKind::Gathered(_) => among_lanes(Uniformity::Divergent),
        StepKind::Watchdog => Effects::touching(State::FAULT, Uniformity::Warp),
        StepKind::ClearBarriers | StepKind::Offer(_) | StepKind::Deliver(_) | StepKind::Carry => {
            Effects { uniformity: Uniformity::Divergent, ..Effects::NONE }
        }
    }
}
