//! What an instruction takes in the place of one operand.

use ptx_parser::instruction::texture::Geometry;
use ptx_parser::{ScalarType, StateSpace};

/// A register is only bits: any type of its width may use it. One that is too wide gives its low bits and receives an
/// extended value, as `ld`, `st` and `cvt` allow.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// A register, or a vector whose elements share the bits equally. A result may also be `_`, and a source may be a
    /// constant, a special register or an address as a value.
    Value(ScalarType),
    /// `{a, b, ...}` with this many values. One needs no braces.
    Vector(ScalarType, u32),
    /// The vector of `ld` or `st`. A store skips the elements that are `_`.
    Data(ScalarType, u32),
    /// The vector that `atom` returns, or one `_` for all of it.
    Previous(ScalarType, u32),
    /// `d|p`, where `p` is a predicate. Unless it is `required`, `d` may stand alone.
    Pair { first: Box<Role>, required: bool },
    /// As the first source: the result is read as well. PTX writes such an operand once and the IR twice, so that a
    /// pass can rename either use.
    Tied,
    /// `[a]` in a state space, or generic if there is none.
    Address { space: Option<StateSpace>, is_written: bool },
    /// An integer constant.
    Literal(Literal),
    /// It may be left out. Of several, the earlier ones are given first.
    Optional(Box<Role>),
    /// Advice to NVIDIA's hardware, such as a cache policy, which nothing here reads.
    Hint,
    /// The number of one of a block's barriers.
    Barrier,
    /// How many bytes `cp.async` reads, or a predicate that is true if it reads none.
    SourceSize,
    /// A word, or a byte or half of one, as in `a.b2`.
    Part,
    /// The same, possibly negated.
    Factor,
    /// `vmad`'s last word, which may be negated unless the product is, or it adds one.
    Addend { plus_one: bool },
    /// The word that a result is merged into. It is given exactly if the result is a part.
    Merged,
    /// The word that a result is combined with, which must then not be a part.
    Combined,
    /// A word of this many lanes, with a selector such as `.b3210`. That of a result is a mask.
    Lanes(u32),
    /// A texture or surface reference, or a register with a handle; in brackets too, if it `may_have_brackets`.
    Handle { may_have_brackets: bool },
    /// `[handle, {layer, x, y, z}]`, with axes of this type.
    Place(Geometry, ScalarType),
    /// A value for each axis. PTX pads vectors with elements that it ignores.
    Axes(Geometry, ScalarType),
    /// Integer axes that may be left out, and are told from what follows them by their braces.
    Offsets(Geometry),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    Count,
    /// Eight bits.
    TruthTable,
    /// 4, 8 or 16.
    CopySize,
    /// A power of two.
    Alignment,
    /// Which of this many groups of lanes supplies `mma.sp`'s metadata.
    SparsitySelector(u32),
}

impl Role {
    pub(super) fn load_address(space: Option<StateSpace>) -> Self {
        Self::Address { space, is_written: false }
    }

    pub(super) fn store_address(space: Option<StateSpace>) -> Self {
        Self::Address { space, is_written: true }
    }

    pub(super) fn optional(self) -> Self {
        Self::Optional(Box::new(self))
    }

    /// `d` or `d|p`.
    pub(super) fn or_pair(self) -> Self {
        Self::Pair { first: Box::new(self), required: false }
    }
}
