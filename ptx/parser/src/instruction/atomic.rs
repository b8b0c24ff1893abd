//! Atomic operations and fences.

use super::{DecodeError, Decoded, Modifiers, ensure, memory};
use crate::ScalarType::{self, B16, B32, B64, BF16, BF16x2, F16, F16x2, F32, F64, S32, S64, U32, U64};
use crate::keyword::keywords;
use crate::{Scope, StateSpace};

pub const OPCODES: &[&str] = &["atom", "red", "membar", "fence"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// `atom d, [a], b{, c}`, or `red [a], b`.
    Update(Update),
    Fence {
        semantics: Semantics,
        scope: Scope,
    },
    /// Orders accesses that NVIDIA's GPUs make by different paths, such as through two virtual addresses.
    ProxyFence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Update {
    pub operation: Operation,
    /// `atom`, and not `red`.
    pub returns: bool,
    /// `None` for a generic address.
    pub space: Option<StateSpace>,
    pub ty: ScalarType,
    /// Each element of a vector is updated on its own.
    pub lanes: u32,
    pub semantics: Semantics,
    pub scope: Scope,
    /// `.L2::cache_hint`: a policy follows the other operands.
    pub has_policy: bool,
}

keywords! {
    pub enum Operation {
        Add = "add",
        Min = "min",
        Max = "max",
        And = "and",
        Or = "or",
        Xor = "xor",
        Increment = "inc",
        Decrement = "dec",
        Exchange = "exch",
        CompareExchange = "cas",
    }

    pub enum Semantics {
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        Sequential = "sc",
    }
}

pub(super) fn decode(opcode: &str, modifiers: &mut Modifiers) -> Decoded<AtomicOp> {
    match opcode {
        "atom" | "red" => update(opcode == "atom", modifiers).map(AtomicOp::Update),
        _ if modifiers.flag("proxy") => {
            let proxy = ["alias", "async"].into_iter().any(|word| modifiers.flag(word));
            ensure(proxy, "the proxy must be `.alias` or `.async`")?;
            modifiers.optional::<StateSpace>();
            Ok(AtomicOp::ProxyFence)
        }
        "membar" => {
            let scope = if modifiers.flag("gl") { Scope::Gpu } else { modifiers.one_of(&[Scope::Cta, Scope::Sys])? };
            Ok(AtomicOp::Fence { semantics: Semantics::Sequential, scope })
        }
        "fence" => {
            let semantics = modifiers.optional().unwrap_or(Semantics::AcquireRelease);
            ensure(semantics != Semantics::Relaxed, "a fence cannot be relaxed")?;
            Ok(AtomicOp::Fence { semantics, scope: modifiers.required()? })
        }
        _ => Err(DecodeError::Opcode),
    }
}

fn update(returns: bool, modifiers: &mut Modifiers) -> Decoded<Update> {
    let operation = modifiers.required()?;
    let ty = modifiers.one_of(match operation {
        Operation::Add => &[U32, S32, U64, S64, F16, F16x2, BF16, BF16x2, F32, F64],
        Operation::Min | Operation::Max => &[U32, S32, U64, S64, F16, F16x2, BF16, BF16x2],
        Operation::And | Operation::Or | Operation::Xor | Operation::Exchange => &[B32, B64],
        Operation::Increment | Operation::Decrement => &[U32],
        Operation::CompareExchange => &[B16, B32, B64],
    })?;
    if matches!(ty, F16 | F16x2 | BF16 | BF16x2) {
        modifiers.expect("noftz")?;
    }
    let swaps = matches!(operation, Operation::Exchange | Operation::CompareExchange);
    ensure(returns || !swaps, "`red` cannot exchange")?;
    let space = modifiers.optional();
    ensure(matches!(space, None | Some(StateSpace::Global | StateSpace::Shared)), "it must be global or shared")?;
    let lanes = memory::lanes(modifiers);
    ensure(lanes == 1 || ty.is_float(), "only floats are updated in vectors")?;
    let semantics = modifiers.optional().unwrap_or(Semantics::Relaxed);
    ensure(semantics != Semantics::Sequential, "`.sc` is for fences")?;
    let scope = modifiers.optional().unwrap_or(Scope::Gpu);
    Ok(Update { operation, returns, space, ty, lanes, semantics, scope, has_policy: modifiers.flag("L2::cache_hint") })
}
