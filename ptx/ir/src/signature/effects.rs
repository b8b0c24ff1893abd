//! What an instruction does besides computing its results from its operands.

use bitflags::bitflags;
use ptx_parser::instruction::warp::WarpOp;
use ptx_parser::{Scope, StateSpace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: Option<Memory>,
    pub writes: Option<Memory>,
    /// It returns the latest value, as a thread needs that waits for a change.
    pub polls: bool,
    pub ordering: Ordering,
    pub participants: Participants,
    pub uniformity: Uniformity,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// The thread's frame.
    Local,
    /// Constants, the kernel's parameters and texture descriptors, which no kernel writes.
    Constant,
    Shared,
    Global,
    /// Any of those.
    Generic,
}

/// How an instruction relates to the accesses of other threads, in the terms of PTX's memory model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    /// Not at all. This includes what does not touch memory.
    Weak,
    /// An atomic or volatile access that orders no other.
    Relaxed,
    /// An access that acquires, releases or does both.
    AcquireRelease(Scope),
    Fence(Scope),
    /// Orders a thread's own accesses by different paths.
    ProxyFence,
    /// Orders the accesses of its [`Participants`].
    Barrier,
}

/// The threads that an instruction waits for or exchanges values with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Participants {
    /// No others.
    Thread,
    /// Whichever lanes of the warp execute it together. It waits for none.
    ActiveLanes,
    /// The lanes in its member mask, which is the last source. They may be at any instruction with this operation.
    Members(WarpOp),
    /// The whole warp, at this very instruction.
    Warp,
    /// Threads of the block.
    Block,
}

/// Which of the threads that execute an instruction together get the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniformity {
    /// Those whose sources are the same. An address in the frame counts as different in every thread.
    Operands,
    Block,
    Warp,
    /// Those in the member mask, which is the last source.
    Members,
    Divergent,
}

bitflags! {
    /// What an instruction touches besides its registers and the memory at its addresses.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct State: u16 {
        const READS_CARRY = 1;
        const WRITES_CARRY = 1 << 1;
        /// The stack pointer.
        const STACK = 1 << 2;
        /// The groups of `cp.async` copies that are under way.
        const COPY_GROUPS = 1 << 3;
        /// It reads a clock or timer, or lets time pass.
        const CLOCK = 1 << 4;
        /// It may end the kernel with a fault.
        const FAULT = 1 << 5;
        /// The device heap.
        const HEAP = 1 << 6;
        /// The text that kernels print.
        const OUTPUT = 1 << 7;
        /// What the convergence passes keep track of: who has arrived where.
        const SCHEDULER = 1 << 8;
        /// Whatever the function that it calls does.
        const CALLEE = 1 << 9;
        /// The loads of `cp.async` that are under way.
        const FETCHES = 1 << 10;
        /// A whole variable of the frame, as a call passes it.
        const FRAME = 1 << 10;
    }
}

impl Effects {
    pub const NONE: Self = Self {
        reads: None,
        writes: None,
        polls: false,
        ordering: Ordering::Weak,
        participants: Participants::Thread,
        uniformity: Uniformity::Operands,
        state: State::empty(),
    };

    /// Whether the results are a function of this thread's own operands alone.
    pub fn is_lane_wise(self) -> bool {
        self.is_movable() && self.reads.is_none() && self.participants == Participants::Thread
    }

    /// Whether it may be dropped if it is unused, and reordered with other movable instructions.
    pub fn is_movable(self) -> bool {
        self.writes.is_none() && self.ordering == Ordering::Weak && self.state.is_empty()
    }

    pub fn is_fence(self) -> bool {
        matches!(self.ordering, Ordering::Fence(_))
    }

    /// Whether it is a read-modify-write of data, whose outcome depends on the order in which threads come.
    pub fn is_atomic_update(self) -> bool {
        let updates = self.reads.is_some() && self.writes.is_some();
        updates && self.ordering != Ordering::Weak && self.participants == Participants::Thread
    }

    /// Whether it is a fence, an acquire or a release that reaches beyond a block.
    pub fn orders_across_blocks(self) -> bool {
        match self.ordering {
            // Without a cluster launch, a cluster is one block.
            Ordering::AcquireRelease(scope) | Ordering::Fence(scope) => scope > Scope::Cluster,
            Ordering::Weak | Ordering::Relaxed | Ordering::ProxyFence | Ordering::Barrier => false,
        }
    }

    pub(super) fn load(memory: Memory, ordering: Ordering) -> Self {
        let uniformity = if memory == Memory::Local { Uniformity::Divergent } else { Uniformity::Operands };
        Self { reads: Some(memory), polls: ordering != Ordering::Weak, ordering, uniformity, ..Self::NONE }
    }

    pub(crate) fn store(memory: Memory, ordering: Ordering) -> Self {
        Self { writes: Some(memory), ordering, ..Self::NONE }
    }

    /// A read-modify-write whose result nobody waits on.
    pub(super) fn update(memory: Memory, ordering: Ordering) -> Self {
        Self { reads: Some(memory), uniformity: Uniformity::Divergent, ..Self::store(memory, ordering) }
    }

    pub(super) fn barrier(participants: Participants, uniformity: Uniformity) -> Self {
        Self { ordering: Ordering::Barrier, participants, uniformity, ..Self::NONE }
    }

    pub(super) fn touching(state: State, uniformity: Uniformity) -> Self {
        Self { state, uniformity, ..Self::NONE }
    }
}

impl Memory {
    /// `None` is a generic address.
    pub(super) fn of(space: Option<StateSpace>) -> Self {
        match space {
            None | Some(StateSpace::Reg) => Self::Generic,
            Some(StateSpace::Shared) => Self::Shared,
            Some(StateSpace::Global) => Self::Global,
            Some(StateSpace::Local) => Self::Local,
            Some(StateSpace::Const | StateSpace::Param) => Self::Constant,
        }
    }

    /// Whether one thread may write there what another reads.
    pub fn is_shared_between_threads(self) -> bool {
        match self {
            Self::Local | Self::Constant => false,
            Self::Shared | Self::Global | Self::Generic => true,
        }
    }
}
