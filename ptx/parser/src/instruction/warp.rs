//! Operations across the lanes of a warp, and `nanosleep`.
//!
//! A `.sync` operation ends in a member mask: the lanes that it waits for and takes its values from. The forms without
//! `.sync`, from before sm_70, have no mask and act on whichever lanes execute them together.

use super::{DecodeError, Decoded, Modifiers};
use crate::ScalarType::{self, B32, B64, Pred, S32, U32};
use crate::keyword::keywords;

pub(super) const OPCODES: &[&str] = &["shfl", "vote", "match", "redux", "activemask", "elect", "nanosleep", "bar"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpOp {
    /// `shfl d|p, a, b, c`, and the mask if `sync`.
    Shuffle { mode: ShuffleMode, sync: bool },
    /// `vote d, !a`, and the mask if `sync`.
    Vote { mode: VoteMode, sync: bool },
    /// `match.any.sync d, a, mask`
    MatchAny(ScalarType),
    /// `match.all.sync d|p, a, mask`
    MatchAll(ScalarType),
    /// `redux.sync d, a, mask`
    Reduce { operation: Reduction, ty: ScalarType },
    /// `elect.sync d|p, mask`
    Elect,
    /// `bar.warp.sync mask`
    Sync,
    /// `activemask d`
    ActiveMask,
    /// `nanosleep t`
    Sleep,
}

keywords! {
    /// How a lane finds the lane that it reads.
    pub enum ShuffleMode {
        Up = "up",
        Down = "down",
        Butterfly = "bfly",
        Index = "idx",
    }

    pub enum VoteMode {
        All = "all",
        Any = "any",
        Uniform = "uni",
        Ballot = "ballot",
    }

    pub enum Reduction {
        Add = "add",
        Min = "min",
        Max = "max",
        And = "and",
        Or = "or",
        Xor = "xor",
    }
}

impl WarpOp {
    /// Whether the last operand is a member mask.
    pub const fn has_member_mask(self) -> bool {
        match self {
            Self::Shuffle { sync, .. } | Self::Vote { sync, .. } => sync,
            Self::MatchAny(_) | Self::MatchAll(_) | Self::Reduce { .. } | Self::Elect | Self::Sync => true,
            Self::ActiveMask | Self::Sleep => false,
        }
    }
}

pub(super) fn decode(opcode: &str, modifiers: &mut Modifiers) -> Decoded<WarpOp> {
    let op = match opcode {
        "shfl" => {
            modifiers.one_of(&[B32])?;
            return Ok(WarpOp::Shuffle { mode: modifiers.required()?, sync: modifiers.flag("sync") });
        }
        "vote" => {
            let mode = modifiers.required()?;
            modifiers.one_of(&[if mode == VoteMode::Ballot { B32 } else { Pred }])?;
            return Ok(WarpOp::Vote { mode, sync: modifiers.flag("sync") });
        }
        "activemask" => return modifiers.one_of(&[B32]).map(|_| WarpOp::ActiveMask),
        "nanosleep" => return modifiers.one_of(&[U32]).map(|_| WarpOp::Sleep),
        "match" => match (modifiers.one_of(&[VoteMode::Any, VoteMode::All])?, modifiers.one_of(&[B32, B64])?) {
            (VoteMode::Any, ty) => WarpOp::MatchAny(ty),
            (_, ty) => WarpOp::MatchAll(ty),
        },
        "redux" => {
            let operation = modifiers.required()?;
            let bitwise = matches!(operation, Reduction::And | Reduction::Or | Reduction::Xor);
            WarpOp::Reduce { operation, ty: modifiers.one_of(if bitwise { &[B32] } else { &[U32, S32] })? }
        }
        "elect" => WarpOp::Elect,
        "bar" => modifiers.expect("warp").map(|()| WarpOp::Sync)?,
        _ => return Err(DecodeError::Opcode),
    };
    modifiers.expect("sync")?;
    Ok(op)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Op;

    #[test]
    fn modifiers_come_in_any_order() {
        let ballot = Op::Warp(WarpOp::Vote { mode: VoteMode::Ballot, sync: true });
        assert_eq!(Op::decode("vote.sync.ballot.b32"), ballot);
        assert_eq!(Op::decode("vote.ballot.sync.b32"), ballot);
    }

    #[test]
    fn a_type_that_does_not_fit_the_mode_is_refused() {
        for mnemonic in ["vote.sync.ballot.pred", "redux.sync.and.u32", "redux.sync.min.f32", "match.any.b32"] {
            assert!(matches!(Op::decode(mnemonic), Op::Unsupported(_)), "{mnemonic}");
        }
    }
}
