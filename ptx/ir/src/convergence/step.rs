//! The instructions that only this pass makes.

use ptx_parser::instruction::warp::WarpOp;

use crate::{Action, Instruction, Operand, RegisterId};

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: StepKind,
    pub results: Vec<Operand>,
    pub arguments: Vec<Operand>,
}

/// Something that lanes can only do together. Lanes that wait for equal meetings hold them as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Meeting {
    /// A `.sync` operation, with the operands that it has in PTX.
    Warp(WarpOp),
    /// Waits for all threads of the block that have not exited.
    Barrier,
    /// `count = vote`: a barrier that also counts the threads whose vote is true.
    Count,
    /// `= barrier, threads, vote`: the warp arrives at a barrier for that many threads. If it `waits`, it is then told
    /// through [`StepKind::Released`].
    Arrival { waits: bool },
    /// The whole warp gathers before a matrix instruction; each has a number of its own.
    Gate(u32),
}

/// Operands are given as `results = arguments`. `live` is a mask of the wave's lanes that are still in the region.
#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    /// Holds a meeting among the lanes that are here.
    Meet(Meeting),
    /// `=`: a [`Meeting::Barrier`] that need order only shared memory.
    SharedBarrier,
    /// `released, count =`: whether the barrier at which the warp last arrived is complete, and its true votes.
    Released,
    /// `=`: clears the state of the barriers that count threads. A barrier must follow.
    ClearBarriers,
    /// `=`: does nothing, but LLVM can neither copy it, nor lead lanes around it, nor move a store past it.
    Join,
    /// `=`: marks the head or the latch of a loop. It is a [`Join`](Self::Join) that accesses may pass.
    Pin { is_head: bool },
    /// `=`: marks a loop that waits. It may end the wave if another has trapped, as the signal may then never come.
    Wait { watches_for_faults: bool },
    /// `all, value = value`: whether the lanes that are here agree on a value within each group of this size. If so,
    /// the second result is that value, in a form that LLVM can see to be uniform.
    Agree { lanes: u32 },
    /// `all = live, mask`: whether every lane that the meeting needs is here. Without a mask, that is the whole warp.
    Gathered(Meeting),
    /// `mask, a, b, c = ...`: evaluates a meeting's arguments, to keep them until it is held.
    Offer(Meeting),
    /// `live, waiting, value, flag = waiting, mask, a, b, c`: holds every meeting that is complete, and makes its lanes
    /// [`RUNNABLE`] again. A lane that waits for the first of these meetings has [`FIRST_MEETING`] in `waiting`.
    Convene(Vec<Meeting>),
    /// `... = value, flag`: writes a meeting's results.
    Deliver(Meeting),
    /// `... = ...`: copies registers to or from their slots. A sink as an argument leaves its result undefined.
    Carry,
    /// `any = waiting`: whether any lane of the wave is not [`GONE`].
    Unfinished,
}

/// What a lane in a region is `waiting` for: nothing.
pub const RUNNABLE: u32 = 0;
/// The lane has left the region, and waits for the others to.
pub const GONE: u32 = 1;
pub const FIRST_MEETING: u32 = 2;

/// The shared memory that barriers need, as offsets into what the program reserves.
pub mod reserved {
    /// A 32-bit running total of [`Count`](super::Meeting::Count)'s true votes.
    pub const TALLY: u32 = 0;
    /// The 64-bit state of each barrier that counts threads.
    pub const BARRIERS: u32 = 8;
    pub const BARRIER_COUNT: u32 = 16;
    /// A 32-bit word for each warp, by which it is released.
    pub const MAILBOXES: u32 = BARRIERS + 8 * BARRIER_COUNT;
    pub const END: u32 = MAILBOXES + 4 * 32;
}

impl Meeting {
    /// Whether it is among all lanes of the wave, not just those of a warp.
    pub fn is_barrier(self) -> bool {
        matches!(self, Self::Barrier | Self::Count)
    }
}

impl Instruction {
    /// Leaves registers undefined.
    pub(crate) fn forget<'a>(registers: impl Iterator<Item = &'a RegisterId>) -> Self {
        let (results, arguments) = registers.map(|&register| (register.into(), Operand::Sink)).unzip();
        StepKind::Carry.with(results, arguments, 0)
    }
}

impl StepKind {
    pub(super) fn alone(self) -> Instruction {
        self.with(Vec::new(), Vec::new(), 0)
    }

    pub(super) fn with(self, results: Vec<Operand>, arguments: Vec<Operand>, line: u32) -> Instruction {
        Instruction { action: Action::Step(Step { kind: self, results, arguments }), line }
    }
}
