//! Moves, loads, stores and addresses.

use ptx_parser::ScalarType::{B32, B64, BF16x2, F16x2, Pred, U64};
use ptx_parser::StateSpace;
use ptx_parser::instruction::memory::{Access, MemoryOp, Strength};

use super::Role::{self, Hint, Value, Vector};
use super::{Effects, Literal, Memory, Ordering, Signature, State, Uniformity};

pub fn signature(op: MemoryOp) -> Signature {
    let groups = Effects::touching(State::COPY_GROUPS, Uniformity::Operands);
    let stack = Effects::touching(State::STACK, Uniformity::Divergent);
    match op {
        MemoryOp::Move { ty, lanes: 1 } => Signature::lane_wise(ty, &[ty]),
        MemoryOp::Move { ty, lanes } => Signature::exact(Vector(ty, lanes), [Vector(ty, lanes)], Effects::NONE),
        MemoryOp::Load(access @ Access { space, .. }) => {
            let sources = with_policy([Role::load_address(space)], access.has_policy);
            Signature::exact(data(access), sources, Effects::load(Memory::of(space), ordering(access.strength)))
        }
        MemoryOp::Store(access @ Access { space, .. }) => {
            let sources = with_policy([Role::store_address(space), data(access)], access.has_policy);
            Signature::exact(None, sources, Effects::store(Memory::of(space), ordering(access.strength)))
        }
        MemoryOp::ToGeneric(_) | MemoryOp::FromGeneric(_) => Signature::lane_wise(U64, &[U64]),
        MemoryOp::IsIn(_) => Signature::lane_wise(Pred, &[U64]),
        MemoryOp::CacheHint => Signature::exact(None, [Hint, Hint.optional()], Effects::NONE),
        MemoryOp::CreatePolicy => Signature::exact(Value(B64), vec![Hint.optional(); 3], Effects::NONE),
        MemoryOp::CopyAsync { has_policy } => {
            let sources = [
                Role::store_address(Some(StateSpace::Shared)),
                Role::load_address(Some(StateSpace::Global)),
                Role::Literal(Literal::CopySize),
                Role::SourceSize.optional(),
            ];
            let effects = Effects { reads: Some(Memory::Global), writes: Some(Memory::Shared), ..groups };
            Signature::exact(None, with_policy(sources, has_policy), effects)
        }
        MemoryOp::CommitCopies | MemoryOp::AwaitAllCopies => Signature::exact(None, [], groups),
        MemoryOp::AwaitCopyGroups => Signature::exact(None, [Role::Literal(Literal::Count)], groups),
        MemoryOp::Allocate(ty) => {
            Signature::exact(Value(ty), [Value(ty), Role::Literal(Literal::Alignment).optional()], stack)
        }
        MemoryOp::SaveStack(ty) => Signature::exact(Value(ty), [], stack),
        MemoryOp::RestoreStack(ty) => Signature::exact(None, [Value(ty)], stack),
    }
}

/// `.L2::cache_hint` adds a last operand.
pub fn with_policy(sources: impl IntoIterator<Item = Role>, has_policy: bool) -> impl Iterator<Item = Role> {
    sources.into_iter().chain(has_policy.then_some(Hint))
}

/// Packed halves move as words.
fn data(Access { ty, lanes, .. }: Access) -> Role {
    Role::Data(if matches!(ty, F16x2 | BF16x2) { B32 } else { ty }, lanes)
}

fn ordering(strength: Strength) -> Ordering {
    match strength {
        Strength::ReadOnly | Strength::Weak | Strength::Streaming => Ordering::Weak,
        Strength::Volatile | Strength::Relaxed(_) => Ordering::Relaxed,
        Strength::Ordered(scope) => Ordering::AcquireRelease(scope),
    }
}
