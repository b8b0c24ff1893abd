//! Vector arithmetic, exchanges between lanes, and matrix products.

use super::{Operand, Place, Predicate, Type};

/// An operation done in each active lane. The operands' types say on what kind of number.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub op: VectorOp,
    /// `Place::Null` for a comparison.
    pub dst: Operand,
    pub rest: Rest,
    pub src: [Option<Operand>; 3],
    /// A lane mask that is read: a carry or a condition.
    pub mask_src: Option<Place>,
    /// Where the carry or the comparison's result goes.
    pub mask_dst: Place,
    /// The comparison's result also replaces EXEC.
    pub writes_exec: bool,
    pub clamp: bool,
    /// A float result is multiplied by 2 to this power.
    pub output_scale: i8,
    pub dpp: Option<Box<Dpp>>,
    /// The operands whose register number is offset by M0: bits 0-2 the sources, 3 the destination.
    pub relative: u8,
}

impl Vector {
    pub(crate) fn new(op: VectorOp, dst: Operand, src: [Option<Operand>; 3]) -> Self {
        Self {
            op,
            dst,
            rest: Rest::Keep,
            src,
            mask_src: None,
            mask_dst: Place::Null,
            writes_exec: false,
            clamp: false,
            output_scale: 0,
            dpp: None,
            relative: 0,
        }
    }
}

/// What becomes of the destination's bits outside the selected part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Zero,
    /// Copies of the sign above the part, and zeros below.
    Sign,
    Keep,
}

/// Takes the first source from other lanes.
#[derive(Clone, Debug, PartialEq)]
pub struct Dpp {
    /// The lane that each lane reads, if it exists.
    pub from: [Option<u8>; 64],
    /// The lanes that the row and bank masks let write.
    pub enabled: u64,
    /// A lane with nothing to read takes zero; otherwise it is disabled.
    pub zero_fill: bool,
    pub fetch_inactive: bool,
}

/// How minimum and maximum treat a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NanRule {
    /// The other operand wins, except against a signalling NaN in IEEE mode.
    ByMode,
    /// The other operand wins.
    Number,
    /// The NaN wins.
    Propagate,
}

/// The 8-bit floats. gfx942 has its own variants, with a larger bias and neither infinity nor negative zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float8 {
    E4m3,
    E5m2,
    E4m3Fnuz,
    E5m2Fnuz,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorOp {
    Move,
    /// The second source where the mask is set, else the first.
    Select,
    Compare(Predicate),
    Class,

    Add,
    Sub,
    SubReversed,
    Mul,
    /// For floats: rounds twice and flushes denormals.
    Mad,
    Min(NanRule),
    Max(NanRule),
    Min3(NanRule),
    Max3(NanRule),
    Median(NanRule),
    /// `max(min(a, b), c)`.
    MinMax(NanRule),
    MaxMin(NanRule),

    AddCarry,
    SubBorrow,
    SubBorrowReversed,
    MulHigh,
    Mul24,
    MulHigh24,
    Mad24,
    Add3,
    Not,
    And,
    Or,
    Xor,
    Xnor,
    Or3,
    Xor3,
    AndOr,
    XorAdd,
    /// Any function of three bits, by its truth table.
    Logic(u8),
    /// The count is the first source.
    ShiftLeft,
    ShiftRight,
    ShiftLeftAdd,
    ShiftLeftOr,
    AddShiftLeft,
    /// Shifts two values right, saturates each to a byte of this signedness, and packs them.
    ShiftPackBytes {
        signed: bool,
    },
    AlignBit,
    AlignByte,
    Permute,
    FieldExtract,
    FieldInsert,
    FieldMask,
    Reverse,
    CountOnes,
    /// Leading zeros, or for a signed type leading copies of the sign.
    Leading,
    Trailing,
    /// Counts the bits of a mask's low or high word that stand for lower lanes.
    CountBelow {
        high: bool,
    },
    AverageBytes,
    /// A sum of absolute differences of fields this wide, shifted left.
    Sad {
        bits: u8,
        shift: u8,
    },
    MaskedSad,
    /// An integer dot product of fields this wide, with the signedness of each factor.
    Dot {
        bits: u8,
        signed: [bool; 2],
    },

    Fma,
    /// A single-precision `Fma` whose operands may be halves.
    FmaMixed,
    /// The same of `Mad`.
    MadMixed,
    /// Zero times anything is zero.
    MulLegacy,
    FmaLegacy,
    DotFloat,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    Fract,
    Ldexp,
    FrexpMantissa,
    FrexpExponent,
    Rcp,
    Rsq,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    DivScale,
    DivFmas,
    DivFixup,
    TrigPreop,

    Convert,
    ConvertFloor,
    /// Rounds halves up.
    ConvertNearest,
    ConvertByte(u8),
    /// A signed nibble, in sixteenths.
    ConvertOffset,
    /// Joins two halves unchanged.
    Pack,
    /// Converts two values to this type, saturating integers, and joins them.
    ConvertPack(Type),
    ConvertPackTowardZero,
    ConvertNormalized {
        signed: bool,
    },
    ConvertPackNormalized {
        signed: bool,
    },
    /// Converts to a byte, and inserts it in the third source.
    ConvertInsertByte,
    SaturatePackBytes,
    FromFloat8(Float8),
    FromFloat8Pair(Float8),
    ToFloat8Pair(Float8),
}

/// An operation that moves whole registers' values between lanes, or to scalar registers.
#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    pub op: LaneOp,
    pub dst: Operand,
    pub src: [Option<Operand>; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneOp {
    ReadFirst,
    Read,
    Write,
    /// Gathers within each row of 16, or from the neighbouring row. Selectors are the nibbles of two scalars, or
    /// the lanes of one vector.
    PermuteRow {
        across: bool,
        fetch_inactive: bool,
        zero_fill: bool,
    },
    /// Reads the other half of a wave64.
    OtherHalf,
    /// Exchanges the destination with the source, in each lane.
    Swap,
    /// Exchanges the destination's odd groups of this many lanes with the source's even groups.
    SwapGroups(u8),
    /// `ds_swizzle`, with its pattern.
    Swizzle(u16),
    /// `ds_bpermute`. The sources are byte addresses, then data; addresses wrap in groups of `span` lanes.
    Gather {
        offset: u16,
        span: u8,
        fetch_inactive: bool,
    },
    /// `ds_permute`.
    Scatter {
        offset: u16,
        span: u8,
    },
}

/// `D = A * B + C` across the wave, for each of `blocks` independent blocks.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub layout: MatrixLayout,
    /// The rows and the columns of the result.
    pub size: u8,
    pub depth: u8,
    pub blocks: u8,
    pub factors: [MatrixOperand; 2],
    pub addend: MatrixOperand,
    pub dst: MatrixOperand,
    pub sparsity: Option<Sparsity>,
    /// In each run of this many blocks, all take A from the `lender`th. It is 1 unless CBSZ is set.
    pub sharing_blocks: u8,
    pub lender: u8,
    /// gfx11 keeps a 16-bit result in one half of each register.
    pub high_half: bool,
    pub clamp: bool,
    /// MI200 takes subnormal 16-bit factors for zero, whatever the mode.
    pub flushes_factors: bool,
}

/// A holds only two elements of each four along K. For each that a lane holds, two bits of its index register say
/// which of the four it is. The manuals require the first of each two indices to be the smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sparsity {
    pub index: u16,
    pub first_bit: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixLayout {
    Mfma,
    Wmma11,
    Wmma12,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixOperand {
    pub place: Place,
    pub registers: u16,
    pub element: Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Integer {
        bits: u8,
        signed: bool,
    },
    Float8(Float8),
    F16,
    Bf16,
    F32,
    /// An f32 of whose mantissa only the top ten bits count.
    Xf32,
    F64,
}

impl Element {
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Element::Integer { bits, .. } => bits.into(),
            Element::Float8(_) => 8,
            Element::F16 | Element::Bf16 => 16,
            Element::F32 | Element::Xf32 => 32,
            Element::F64 => 64,
        }
    }
}
