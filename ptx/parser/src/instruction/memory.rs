//! Moves, loads, stores and addresses.

use super::{DecodeError, Decoded, Modifiers, ensure};
use crate::ScalarType::{self, B64, U32, U64};
use crate::keyword::keywords;
use crate::{Scope, StateSpace, VectorLength};

pub(super) const OPCODES: &[&str] = &[
    "mov",
    "ld",
    "ldu",
    "st",
    "cvta",
    "isspacep",
    "prefetch",
    "prefetchu",
    "applypriority",
    "discard",
    "createpolicy",
    "cp",
    "alloca",
    "stacksave",
    "stackrestore",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOp {
    /// `mov d, a`, which also packs and unpacks.
    Move { ty: ScalarType, lanes: u32 },
    /// `ld d, [a]`
    Load(Access),
    /// `st [a], b`
    Store(Access),
    /// `cvta d, a`
    ToGeneric(StateSpace),
    /// `cvta.to d, a`
    FromGeneric(StateSpace),
    /// `isspacep p, a`
    IsIn(StateSpace),
    /// `prefetch`, `applypriority` or `discard`: advice to NVIDIA's caches.
    CacheHint,
    /// `createpolicy d, ...`: more such advice, for later accesses.
    CreatePolicy,
    /// `cp.async [shared], [global], size{, source size or ignore}`
    CopyAsync { has_policy: bool },
    /// `cp.async.commit_group`
    CommitCopies,
    /// `cp.async.wait_group n`: waits until at most the `n` latest groups are under way.
    AwaitCopyGroups,
    /// `cp.async.wait_all`
    AwaitAllCopies,
    /// `alloca d, size{, alignment}`
    Allocate(ScalarType),
    /// `stacksave d`
    SaveStack(ScalarType),
    /// `stackrestore a`
    RestoreStack(ScalarType),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// `None` for a generic address.
    pub space: Option<StateSpace>,
    /// `.param::entry`: even in a device function, the address is among the kernel's parameters.
    pub of_kernel: bool,
    pub ty: ScalarType,
    pub lanes: u32,
    pub strength: Strength,
    /// `.L2::cache_hint`: a policy follows the other operands.
    pub has_policy: bool,
}

/// How an access relates to those of other threads. Cache operators are folded in, because code from before the memory
/// model communicates through `.cg`, `.cv` and `.wt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strength {
    /// `.nc` or `ldu`: nothing writes the location while the kernel runs.
    ReadOnly,
    Weak,
    /// Weak, and not likely to be used again.
    Streaming,
    Volatile,
    Relaxed(Scope),
    /// An acquiring load or a releasing store.
    Ordered(Scope),
}

keywords! {
    enum CacheOperator {
        Everywhere = "ca" | "wb",
        Global = "cg",
        Streaming = "cs" | "lu",
        Uncached = "cv" | "wt",
    }

    enum Eviction {
        Normal = "evict_normal",
        Unchanged = "evict_unchanged",
        First = "evict_first",
        Last = "evict_last",
        Never = "no_allocate",
    }
}

pub(super) fn decode(opcode: &str, modifiers: &mut Modifiers) -> Decoded<MemoryOp> {
    Ok(match opcode {
        "mov" => MemoryOp::Move { ty: modifiers.required()?, lanes: lanes(modifiers) },
        "ld" | "ldu" => MemoryOp::Load(access(opcode, modifiers)?),
        "st" => MemoryOp::Store(access(opcode, modifiers)?),
        "cvta" => {
            let convert = if modifiers.flag("to") { MemoryOp::FromGeneric } else { MemoryOp::ToGeneric };
            modifiers.one_of(&[U64])?;
            convert(memory_space(modifiers)?)
        }
        "isspacep" => MemoryOp::IsIn(memory_space(modifiers)?),
        "cp" => copy(modifiers)?,
        "alloca" => {
            modifiers.flag("local");
            MemoryOp::Allocate(modifiers.one_of(&[U32, U64])?)
        }
        "stacksave" => MemoryOp::SaveStack(modifiers.one_of(&[U32, U64])?),
        "stackrestore" => MemoryOp::RestoreStack(modifiers.one_of(&[U32, U64])?),
        "createpolicy" => {
            let _ = ["fractional", "range", "cvt"].into_iter().any(|form| modifiers.flag(form));
            take_cache_advice(modifiers);
            modifiers.one_of(&[B64])?;
            MemoryOp::CreatePolicy
        }
        "prefetch" | "prefetchu" | "applypriority" | "discard" => {
            take_cache_advice(modifiers);
            MemoryOp::CacheHint
        }
        _ => return Err(DecodeError::Opcode),
    })
}

pub(super) fn lanes(modifiers: &mut Modifiers) -> u32 {
    modifiers.optional().map_or(1, VectorLength::lanes)
}

fn memory_space(modifiers: &mut Modifiers) -> Decoded<StateSpace> {
    use StateSpace::*;
    modifiers.one_of(&[Global, Const, Local, Shared, Param])
}

fn access(opcode: &str, modifiers: &mut Modifiers) -> Decoded<Access> {
    let loads = opcode != "st";
    let of_kernel = modifiers.contains("param::entry");
    let space = modifiers.optional();
    ensure(space != Some(StateSpace::Reg), "registers have no address")?;
    ensure(loads || space != Some(StateSpace::Const), "constant memory cannot be written")?;
    let ty = modifiers.required()?;
    ensure(ty != ScalarType::Pred, "a predicate cannot be in memory")?;

    let cache = modifiers.optional();
    let strength = if modifiers.flag("volatile") {
        Strength::Volatile
    } else if modifiers.flag(if loads { "acquire" } else { "release" }) {
        Strength::Ordered(modifiers.required()?)
    } else if modifiers.flag("relaxed") {
        let scope = modifiers.required()?;
        if modifiers.flag("mmio") { Strength::Volatile } else { Strength::Relaxed(scope) }
    } else if opcode == "ldu" || loads && modifiers.flag("nc") {
        Strength::ReadOnly
    } else {
        modifiers.flag("weak");
        match cache {
            None | Some(CacheOperator::Everywhere) => Strength::Weak,
            Some(CacheOperator::Streaming) => Strength::Streaming,
            Some(CacheOperator::Global) => Strength::Relaxed(Scope::Gpu),
            Some(CacheOperator::Uncached) => Strength::Volatile,
        }
    };
    let has_policy = modifiers.flag("L2::cache_hint");
    take_cache_hints(modifiers);
    Ok(Access { space, of_kernel, ty, lanes: lanes(modifiers), strength, has_policy })
}

fn copy(modifiers: &mut Modifiers) -> Decoded<MemoryOp> {
    modifiers.expect("async")?;
    if modifiers.flag("bulk") {
        return Err(DecodeError::Invalid("AMD GPUs have no bulk copies"));
    }
    let of_groups = [
        ("commit_group", MemoryOp::CommitCopies),
        ("wait_group", MemoryOp::AwaitCopyGroups),
        ("wait_all", MemoryOp::AwaitAllCopies),
    ];
    if let Some((_, op)) = of_groups.into_iter().find(|(word, _)| modifiers.flag(word)) {
        return Ok(op);
    }
    modifiers.one_of(&[CacheOperator::Everywhere, CacheOperator::Global])?;
    modifiers.one_of(&[StateSpace::Shared])?;
    modifiers.one_of(&[StateSpace::Global])?;
    take_cache_hints(modifiers);
    Ok(MemoryOp::CopyAsync { has_policy: modifiers.flag("L2::cache_hint") })
}

/// Takes eviction priorities and prefetch sizes, which PTX defines as hints.
fn take_cache_hints(modifiers: &mut Modifiers) {
    let hint = |word: &str| match word.split_once("::")? {
        ("L2", "64B" | "128B" | "256B") => Some(()),
        ("L1" | "L2", priority) => <Eviction as crate::Keyword>::from_text(priority).map(drop),
        _ => None,
    };
    while modifiers.take_with(hint).is_some() {}
}

/// Takes the modifiers of an instruction that is nothing but a hint.
fn take_cache_advice(modifiers: &mut Modifiers) {
    modifiers.optional::<StateSpace>();
    let _ = modifiers.flag("L1") || modifiers.flag("L2");
    take_cache_hints(modifiers);
}
