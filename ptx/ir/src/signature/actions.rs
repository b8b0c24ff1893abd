//! The effects of whole instructions: those of PTX with their operands, and calls, copies and steps.

use ptx_parser::instruction::memory::{MemoryOp, Strength};
use ptx_parser::{Op, Scope};

use super::{Effects, Memory, Ordering, Participants, State, Subnormals, Uniformity, matrix, warp};
use crate::convergence::{Meeting, StepKind};
use crate::matrix::FragmentOp;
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
            Action::Fragment(step) => match step.op {
                FragmentOp::Multiply(..) | FragmentOp::Permute(_) => {
                    Effects { participants: Participants::Warp, uniformity: Uniformity::Divergent, ..Effects::NONE }
                }
                FragmentOp::StoreIf(space, _) => Effects::store(Memory::of(space), Ordering::Weak),
                FragmentOp::Hide { .. } => Effects::NONE,
                FragmentOp::Anchor => Effects::touching(State::FETCHES, Uniformity::Divergent),
            },
            // Being under way is the state that keeps it in its place.
            Action::Fetch(_) => {
                Effects { reads: Some(Memory::Global), ..Effects::touching(State::FETCHES, Uniformity::Divergent) }
            }
            Action::Step(step) => {
                let effects = of_step(&step.kind);
                Effects { state: effects.state | State::SCHEDULER, ..effects }
            }
        };
        self.for_each_special(|register| {
            if register.tells_time() {
                effects.state |= State::CLOCK;
            }
        });
        effects
    }

    /// Whether it loads what nothing writes while the kernel runs, unless it names a `.param` variable in the frame.
    pub fn reads_constants(&self) -> bool {
        matches!(self.op(), Some(Op::Memory(MemoryOp::Load(access))) if access.strength == Strength::ReadOnly)
            || self.effects().reads == Some(Memory::Constant)
    }

    pub fn subnormals(&self) -> Subnormals {
        match &self.action {
            Action::Ptx { signature, .. } => signature.subnormals,
            Action::Fragment(step) => match step.op {
                FragmentOp::Multiply(_, factors) => matrix::subnormals(factors.left),
                FragmentOp::Permute(_) | FragmentOp::StoreIf(..) | FragmentOp::Anchor | FragmentOp::Hide { .. } => {
                    Subnormals::Either
                }
            },
            Action::Call { .. } | Action::Copy { .. } | Action::Step(_) | Action::Fetch(_) => Subnormals::Either,
        }
    }
}

/// An instruction does not know where a variable is, so any that it names whole is taken to be in the frame.
fn copy(to: &Operand, from: &Operand) -> Effects {
    let is_variable = |at: &Operand| matches!(at, Operand::AddressOf(Address { base: Base::Variable(_), offset: 0 }));
    let read = if is_variable(from) { Effects::load(Memory::Local, Ordering::Weak) } else { Effects::NONE };
    let state = if is_variable(to) || is_variable(from) { State::FRAME } else { State::empty() };
    Effects { writes: is_variable(to).then_some(Memory::Local), state, ..read }
}

fn of_step(kind: &StepKind) -> Effects {
    let among_lanes = |uniformity| Effects { participants: Participants::ActiveLanes, uniformity, ..Effects::NONE };
    match *kind {
        StepKind::Meet(Meeting::Warp(op)) => warp::effects(op),
        StepKind::Meet(Meeting::Barrier | Meeting::Count | Meeting::Arrival { .. }) | StepKind::SharedBarrier => {
            Effects::barrier(Participants::Block, Uniformity::Block)
        }
        StepKind::Meet(Meeting::Gate(_)) => Effects { participants: Participants::Warp, ..Effects::NONE },
        StepKind::Released => Effects {
            participants: Participants::Block,
            uniformity: Uniformity::Warp,
            ..Effects::load(Memory::Shared, Ordering::AcquireRelease(Scope::Cta))
        },
        StepKind::Convene(_) => Effects::barrier(Participants::Block, Uniformity::Divergent),
        StepKind::Join | StepKind::Pin { .. } | StepKind::Unfinished => among_lanes(Uniformity::Warp),
        StepKind::Gathered(_) | StepKind::Agree { .. } => among_lanes(Uniformity::Divergent),
        StepKind::Wait { .. } => Effects { state: State::FAULT, ..among_lanes(Uniformity::Warp) },
        StepKind::ClearBarriers | StepKind::Offer(_) | StepKind::Deliver(_) | StepKind::Carry => {
            Effects { uniformity: Uniformity::Divergent, ..Effects::NONE }
        }
    }
}

#[cfg(test)]
mod tests {
    use ptx_parser::SpecialRegister;

    use super::*;
    use crate::{Id, RegisterId};

    const REGISTER: RegisterId = Id::new(0);

    /// Whether it is lane-wise, and whether it is movable.
    fn freedom(instruction: Instruction) -> (bool, bool) {
        (instruction.effects().is_lane_wise(), instruction.effects().is_movable())
    }

    fn freedom_of(mnemonic: &str) -> (bool, bool) {
        freedom(Instruction::ptx(mnemonic, vec![REGISTER.into(); 2], 0))
    }

    #[test]
    fn only_what_nobody_can_observe_may_move() {
        for mnemonic in ["add.f32", "cvta.shared.u64", "prmt.b32"] {
            assert_eq!(freedom_of(mnemonic), (true, true), "{mnemonic}");
        }
        for mnemonic in ["ld.global.nc.u32", "ldmatrix.sync.aligned.m8n8.x1.b16", "shfl.sync.idx.b32", "vote.any.pred"]
        {
            assert_eq!(freedom_of(mnemonic), (false, true), "{mnemonic}");
        }
        let fixed = [
            "st.u32",
            "ld.volatile.u32",
            "red.add.u32",
            "fence.proxy.alias",
            "bar.warp.sync",
            "add.cc.u32",
            "cp.async.wait_all",
            "stacksave.u64",
        ];
        for mnemonic in fixed {
            assert_eq!(freedom_of(mnemonic), (false, false), "{mnemonic}");
        }
    }

    #[test]
    fn operands_can_bring_effects() {
        let moving = |register| Instruction::ptx("mov.u32", vec![REGISTER.into(), Operand::Special(register)], 0);
        assert_eq!(freedom(moving(SpecialRegister::Lane)), (true, true));
        assert_eq!(freedom(moving(SpecialRegister::ClockLow)), (false, false));
        let variable = || Operand::variable(Id::new(0));
        assert_eq!(freedom(Instruction::copy(REGISTER, REGISTER, 0)), (true, true));
        assert_eq!(freedom(Instruction::copy(variable(), REGISTER, 0)), (false, false));
        assert_eq!(freedom(Instruction::copy(REGISTER, variable(), 0)), (false, false));
    }
}
