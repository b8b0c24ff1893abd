//! Operations across the lanes of a warp, and `nanosleep`.

use ptx_parser::ScalarType::{B32, Pred, U32};
use ptx_parser::instruction::warp::{VoteMode, WarpOp};

use super::Role::Value;
use super::{Effects, Participants, Signature, State, Uniformity};

pub fn signature(op: WarpOp) -> Signature {
    let (result, values): (_, &[_]) = match op {
        WarpOp::Shuffle { .. } => (Some(Value(B32).or_pair()), &[B32; 3]),
        WarpOp::Vote { mode: VoteMode::Ballot, .. } => (Some(Value(B32)), &[Pred]),
        WarpOp::Vote { mode: VoteMode::All | VoteMode::Any | VoteMode::Uniform, .. } => (Some(Value(Pred)), &[Pred]),
        WarpOp::MatchAny(ty) | WarpOp::Reduce { ty, .. } => (Some(Value(B32)), &[ty]),
        WarpOp::MatchAll(ty) => (Some(Value(B32).or_pair()), &[ty]),
        WarpOp::Elect => (Some(Value(B32).or_pair()), &[]),
        WarpOp::ActiveMask => (Some(Value(B32)), &[]),
        WarpOp::Sync => (None, &[]),
        WarpOp::Sleep => (None, &[U32]),
    };
    let mask = op.has_member_mask().then_some(B32);
    Signature::exact(result, values.iter().copied().chain(mask).map(Value), effects(op))
}

pub fn effects(op: WarpOp) -> Effects {
    let (participants, agreed) = match op.has_member_mask() {
        true => (Participants::Members(op), Uniformity::Members),
        false => (Participants::ActiveLanes, Uniformity::Warp),
    };
    match op {
        WarpOp::Shuffle { .. } | WarpOp::MatchAny(_) | WarpOp::Elect => {
            Effects { participants, uniformity: Uniformity::Divergent, ..Effects::NONE }
        }
        WarpOp::Vote { .. } | WarpOp::MatchAll(_) | WarpOp::Reduce { .. } | WarpOp::ActiveMask => {
            Effects { participants, uniformity: agreed, ..Effects::NONE }
        }
        WarpOp::Sync => Effects::barrier(participants, agreed),
        WarpOp::Sleep => Effects::touching(State::CLOCK, Uniformity::Operands),
    }
}
