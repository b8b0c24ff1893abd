//! Atomic operations and fences.

use ptx_parser::instruction::atomic::{AtomicOp, Operation, Semantics, Update};

use super::Role::{self, Previous, Value, Vector};
use super::memory::with_policy;
use super::{Effects, Memory, Ordering, Signature};

pub fn signature(op: AtomicOp) -> Signature {
    let fence = |ordering| Signature::exact(None, [], Effects { ordering, ..Effects::NONE });
    match op {
        AtomicOp::Update(op) => update(op),
        AtomicOp::Fence { scope, .. } => fence(Ordering::Fence(scope)),
        AtomicOp::ProxyFence => fence(Ordering::ProxyFence),
    }
}

fn update(Update { operation, returns, space, ty, lanes, semantics, scope, has_policy }: Update) -> Signature {
    use Operation::{Add, And, CompareExchange, Decrement, Exchange, Increment, Max, Min, Or, Xor};
    let ordering = match semantics {
        Semantics::Relaxed => Ordering::Relaxed,
        Semantics::Acquire | Semantics::Release | Semantics::AcquireRelease | Semantics::Sequential => {
            Ordering::AcquireRelease(scope)
        }
    };
    let address = Role::store_address(space);
    let (result, sources) = match operation {
        CompareExchange => (Value(ty), vec![address, Value(ty), Value(ty)]),
        Add | Min | Max | And | Or | Xor | Increment | Decrement | Exchange => {
            (Previous(ty, lanes), vec![address, Vector(ty, lanes)])
        }
    };
    let effects = Effects { polls: returns, ..Effects::update(Memory::of(space), ordering) };
    Signature {
        inexact: ty.is_float().then_some(ty),
        ..Signature::exact(returns.then_some(result), with_policy(sources, has_policy), effects)
    }
}
