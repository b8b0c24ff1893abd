//! Loads, stores and atomics.

use super::{Place, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct ScalarLoad {
    pub dst: Place,
    pub bytes: u32,
    pub signed: bool,
    /// An address in two registers, or a buffer descriptor in four.
    pub base: u8,
    pub buffer: bool,
    pub register_offset: Place,
    pub offset: i32,
    pub scope: Scope,
}

/// An access by each active lane.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub op: AccessOp,
    pub address: Address,
    pub offset: i32,
    /// The LDS can access two addresses at once. The second loads the next registers, or stores `data[1]`.
    pub second_offset: Option<i32>,
    /// The size of one access.
    pub bytes: u32,
    pub dst: Option<u16>,
    /// For compare-and-swap, the new value and then the expected one.
    pub data: [Option<u16>; 2],
    pub delivery: Delivery,
    pub scope: Scope,
}

/// Whom an access's cache bits make it coherent with, and so which caches it passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The waves of its compute unit.
    Unit,
    /// Those that share the next cache: the L1 of a Radeon's shader array, or the L2 of an MI300's die.
    Cluster,
    /// The whole GPU at least.
    Device,
}

/// What a cache instruction does, as far as it matters within one GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheAction {
    pub empties_scalar: bool,
    /// The vector cache of the compute unit.
    pub empties_unit: bool,
    /// All that lies between that and what the whole GPU shares.
    pub empties_cluster: bool,
    pub writes_back: bool,
}

/// Where the data of a load goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// To the registers of the lane that gave the address.
    Plain,
    Transposed(Transpose),
    /// To the LDS, at M0 plus the access's offset. Lanes are 4 bytes apart, or 16 if they load more.
    Lds,
}

/// In each group of `lanes`, the lanes load pieces of the rows of a matrix, and each receives one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transpose {
    pub element_bytes: u8,
    pub lanes: u8,
    /// This many neighbouring lanes load the same piece of consecutive rows.
    pub run: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessOp {
    Load { signed: bool, into: Part },
    Store { high_half: bool },
    Atomic(AtomicOp, Type),
}

/// The part of a register that a short load fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    /// Where registers have error correction, the other half is cleared instead of kept.
    Half {
        high: bool,
        keep_other: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Swap,
    CompareSwap,
    Add,
    /// An addition that flushes denormals whatever the mode.
    AddFlushing,
    Sub,
    SubReversed,
    SubClamped,
    /// Subtracts only if that does not wrap.
    SubConditional,
    Min,
    Max,
    And,
    Or,
    Xor,
    /// Clears the bits of the first operand and sets those of the second.
    MaskOr,
    Increment,
    Decrement,
}

/// The registers that an address is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    Flat {
        vector: u16,
    },
    /// With a scalar base the vector part is a 32-bit offset.
    Global {
        vector: u16,
        scalar: Option<u8>,
    },
    Scratch {
        vector: Option<u16>,
        scalar: Option<u8>,
    },
    Buffer {
        descriptor: u8,
        index: Option<u16>,
        vector: Option<u16>,
        scalar: Place,
    },
    Lds {
        vector: u16,
    },
}
