//! Scalar arithmetic and program control.

use super::{CacheAction, Operand, Place, Predicate};

/// An operation on scalar registers. The first source's type gives its width and signedness.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub op: ScalarOp,
    pub dst: Operand,
    pub src: [Operand; 2],
    pub exec: ExecUpdate,
}

/// How an operation whose second source is EXEC also writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecUpdate {
    None,
    /// The result goes to EXEC, and the old EXEC to the destination.
    Save,
    /// The result goes to both.
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarOp {
    Move,
    /// The first source if SCC is set, else the second.
    Select,
    Add,
    AddCarry,
    Sub,
    SubBorrow,
    Mul,
    MulHigh,
    Min,
    Max,
    Abs,
    AbsDiff,
    Not,
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    AndNot0,
    AndNot1,
    OrNot0,
    OrNot1,
    ShiftLeft,
    ShiftRight,
    ShiftLeftAdd(u8),
    FieldExtract,
    FieldMask,
    /// Joins a half of each source; `true` takes the high one.
    Pack(bool, bool),
    Reverse,
    CountZeros,
    CountOnes,
    FirstZero,
    FirstOne,
    /// Leading zeros, or for a signed type leading copies of the sign.
    Leading,
    SignExtend(u8),
    /// Gives the bit of the second source that the first numbers this value.
    SetBit(bool),
    TestBit(bool),
    Replicate,
    QuadMask,
    WholeQuads,
    Compare(Predicate),
    /// Moves whose source or destination register is offset by M0.
    MoveFromRelative,
    MoveToRelative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Always,
    Scc(bool),
    /// Whether the mask must have a bit set, or none.
    Vcc(bool),
    Exec(bool),
}

/// The most operations that may stay outstanding on each counter; `None` does not wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    /// `vmcnt` or `loadcnt`.
    pub vector: Option<u8>,
    /// `lgkmcnt` or `dscnt`.
    pub lds: Option<u8>,
    /// `kmcnt`. Before gfx12 scalar loads count with the LDS.
    pub scalar: Option<u8>,
    /// `vscnt` or `storecnt`.
    pub store: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HardwareRegister {
    Mode,
    /// gfx9's `HW_ID`.
    Id,
    /// `HW_ID1` of later generations.
    Id1,
    ChipletId,
    ApertureBases,
    FlatScratchLow,
    FlatScratchHigh,
    /// The 20-bit counter of gfx10 and gfx11.
    ShortCycles,
    CyclesLow,
    CyclesHigh,
}

/// Some bits of a hardware register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardwareField {
    pub register: HardwareRegister,
    pub offset: u32,
    pub width: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Cycles,
    /// Counts at 100 MHz.
    RealTime,
}

/// Offsets are in bytes from the next instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Control {
    /// No effect on results: scheduling, prefetching and priorities.
    Hint,
    /// Passes this many issue slots.
    Nop(u8),
    Wait(Wait),
    /// A cache write-back or invalidation. `counted` ones occupy the vector load counter.
    Fence {
        counted: bool,
        action: CacheAction,
    },
    Branch {
        condition: Condition,
        offset: i32,
    },
    Call {
        link: Place,
        offset: i32,
    },
    Jump {
        link: Place,
        target: Place,
    },
    GetPc(Place),
    Barrier,
    /// The global wave sync unit's barrier, or its initialisation. The first active lane of `count` is its operand.
    GlobalSync {
        init: bool,
        count: u16,
    },
    Sleep,
    Interrupt,
    Trap(u16),
    End,
    GetField {
        dst: Place,
        field: HardwareField,
    },
    SetField {
        field: HardwareField,
        src: Place,
    },
    ReadClock {
        dst: Operand,
        clock: Clock,
    },
    /// Until `IndexOff`, offsets the vector operands in `operands` (bits 0-2 the sources, 3 the destination).
    IndexOn {
        index: Place,
        operands: u8,
    },
    IndexOff,
}
