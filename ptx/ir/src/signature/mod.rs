//! What each instruction means to the analyses: its operands, its effects, and what it does with floats.
//!
//! Each family has a module here, named as in the parser. None has a wildcard arm, so a new operation does not compile
//! until it has a signature.

#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod actions;
mod atomic;
mod barrier;
mod bits;
mod compare;
mod convert;
mod effects;
mod float;
mod half;
mod integer;
mod matrix;
mod memory;
mod role;
mod surface;
mod system;
mod texture;
mod video;
mod warp;

pub use effects::{Effects, Memory, Ordering, Participants, State, Uniformity};
use ptx_parser::{Op, ScalarType};
pub use role::{Literal, Role};

use crate::Operand;

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub mnemonic: Box<str>,
    /// The first operand, if it is written.
    pub result: Option<Role>,
    /// The other operands. A store's address is one of them.
    pub sources: Vec<Role>,
    /// Before any operand is known: see [`Instruction::effects`](crate::Instruction::effects).
    pub effects: Effects,
    /// The float type of a result whose last bits may differ between two correct implementations.
    pub inexact: Option<ScalarType>,
    pub subnormals: Subnormals,
}

/// What an instruction needs of the hardware's mode for f32 subnormals. The greatest in a program decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subnormals {
    /// It gives the same result, as quickly, in either mode.
    Either,
    /// It is faster if they are flushed.
    Flush,
    /// It is wrong unless they are kept.
    Keep,
}

impl Signature {
    /// `None` for what never becomes an instruction: control flow, and what is not supported.
    pub fn of(op: &Op, mnemonic: &str) -> Option<Self> {
        let signature = match *op {
            Op::Integer(op) => integer::signature(op),
            Op::Bits(op) => bits::signature(op),
            Op::Float(op) => float::signature(op),
            Op::Half(op) => half::signature(op),
            Op::Convert(op) => convert::signature(op),
            Op::Compare(op) => compare::signature(op),
            Op::Video(op) => video::signature(op),
            Op::Matrix(op) => matrix::signature(op),
            Op::Memory(op) => memory::signature(op),
            Op::Atomic(op) => atomic::signature(op),
            Op::Warp(op) => warp::signature(op),
            Op::Barrier(op) => barrier::signature(op),
            Op::Texture(op) => texture::signature(op),
            Op::Surface(op) => surface::signature(op),
            Op::Control(_) | Op::Unsupported(_) => return None,
        };
        Some(Self { mnemonic: mnemonic.into(), ..signature })
    }

    /// How many of the operands are results.
    pub fn results(&self) -> usize {
        self.result.is_some().into()
    }

    /// Whether an operand names a texture or a surface.
    pub fn takes_handle(&self) -> bool {
        self.sources.iter().any(|role| matches!(role, Role::Handle { .. } | Role::Place(..)))
    }

    /// Repeats a result that is also read in its place among the sources: see [`Role::Tied`].
    pub(crate) fn untie(&self, operands: &mut Vec<Operand>) {
        if let (Some(Role::Tied), Some(result)) = (self.sources.first(), operands.first()) {
            operands.insert(1, result.clone());
        }
    }

    /// An instruction that does no arithmetic on floats.
    fn exact(result: impl Into<Option<Role>>, sources: impl IntoIterator<Item = Role>, effects: Effects) -> Self {
        let (result, sources) = (result.into(), sources.into_iter().collect());
        Self { mnemonic: Box::default(), result, sources, effects, inexact: None, subnormals: Subnormals::Either }
    }

    /// The same, if it is a function from plain values to one.
    fn lane_wise(result: ScalarType, sources: &[ScalarType]) -> Self {
        Self::exact(Role::Value(result), sources.iter().copied().map(Role::Value), Effects::NONE)
    }
}

impl Subnormals {
    /// For an instruction that follows the mode, with or without `.ftz`.
    fn as_named(flush: bool) -> Self {
        if flush { Self::Flush } else { Self::Keep }
    }
}
