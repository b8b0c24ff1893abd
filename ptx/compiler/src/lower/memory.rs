//! Moves, loads, stores and addresses.

use ptx_ir::{Operand, Storage};
use ptx_parser::instruction::memory::{Access, MemoryOp, Strength};
use ptx_parser::{ScalarType, StateSpace};

use super::atomic::{among, without_policy};
use super::stack;
use crate::emit::{Carried, Emitter, I1, I32, I64, Ordering, Space, Type, Value, built, exactly, literal};

pub fn lower(e: &Emitter, op: &MemoryOp, operands: &[Operand]) {
    match *op {
        MemoryOp::Move { ty, lanes: 1 } => {
            let [d, a] = exactly(operands);
            e.write(d, e.read(a, ty))
        }
        MemoryOp::Move { ty, lanes } => {
            let [d, a] = exactly(operands);
            e.write_vector(d, &e.read_vector(a, ty, lanes as usize))
        }
        MemoryOp::Load(access) => load(e, access, without_policy(operands, access.has_policy)),
        MemoryOp::Store(access) => store(e, access, without_policy(operands, access.has_policy)),
        MemoryOp::ToGeneric(space) => {
            let [d, a] = exactly(operands);
            e.write(d, e.to_generic(e.read(a, I64), space))
        }
        MemoryOp::FromGeneric(space) => {
            let [d, a] = exactly(operands);
            e.write(d, e.to_space(e.read(a, I64), space))
        }
        MemoryOp::IsIn(space) => {
            let [p, a] = exactly(operands);
            e.write(p, is_in(e, e.read(a, I64), space))
        }
        MemoryOp::CreatePolicy => e.write(&operands[0], e.zero(I64)),
        MemoryOp::CopyAsync { has_policy } => copy(e, without_policy(operands, has_policy)),
        // A copy is complete, for the thread that made it, as soon as it is made.
        MemoryOp::CacheHint | MemoryOp::CommitCopies | MemoryOp::AwaitCopyGroups | MemoryOp::AwaitAllCopies => {}
        MemoryOp::Allocate(ty) => stack::allocate(e, ty, operands),
        MemoryOp::SaveStack(ty) => e.write(&operands[0], e.zext(stack::top(e), ty)),
        MemoryOp::RestoreStack(ty) => stack::restore(e, e.read(&operands[0], ty)),
    }
}

/// How an access is made, given where it goes.
enum Manner {
    Plain,
    Invariant,
    Nontemporal,
    /// LLVM makes a volatile access coherent with the whole system.
    Volatile,
    Atomic(ptx_parser::Scope),
}

fn manner(access: Access, pointer: Value) -> Manner {
    match (access.strength, pointer.ty().space()) {
        (_, Some(Space::Constant)) | (Strength::ReadOnly, Some(Space::Global)) => Manner::Invariant,
        (Strength::Volatile, _) => Manner::Volatile,
        (Strength::ReadOnly | Strength::Weak, _) | (_, Some(Space::Private)) => Manner::Plain,
        (Strength::Streaming, _) => Manner::Nontemporal,
        // LLVM has no atomic access this wide, but a flag and its value must still travel in one instruction.
        _ if access.ty.bits() * access.lanes > 64 => Manner::Volatile,
        (Strength::Relaxed(scope) | Strength::Ordered(scope), _) => Manner::Atomic(scope),
    }
}

/// The type of each element in memory; packed halves move as words.
fn element_type(ty: ScalarType) -> Type {
    Some(Type::from(ty)).filter(|ty| ty.lanes() == 1).unwrap_or(I32)
}

fn load(e: &Emitter, access: Access, operands: &[Operand]) {
    let [d, a] = exactly(operands);
    let ty = element_type(access.ty).vector(access.lanes);
    let value = fetch(e, access, e.address(a, access.space), ty);
    if let Strength::Ordered(scope) = access.strength {
        e.fence(Ordering::Acquire, among(scope));
    }
    d.elements().iter().zip(e.unpack(value)).for_each(|(d, value)| e.write_extended(d, value, access.ty.is_signed()))
}

fn fetch<'c>(e: &Emitter<'c>, access: Access, pointer: Value<'c>, ty: Type) -> Value<'c> {
    match manner(access, pointer) {
        Manner::Atomic(scope) => {
            e.bitcast(e.load_atomic(pointer, Type::integer(ty.bits()), Ordering::Monotonic, among(scope)), ty)
        }
        manner => {
            let value = e.load(pointer, ty);
            mark(e, manner);
            value
        }
    }
}

fn store(e: &Emitter, access: Access, operands: &[Operand]) {
    let [a, b] = exactly(operands);
    let pointer = e.address(a, access.space);
    if let Strength::Ordered(scope) = access.strength {
        e.fence(Ordering::Release, among(scope));
    }
    let element = element_type(access.ty);
    let put = |pointer, value| match manner(access, pointer) {
        Manner::Atomic(scope) => e.store_atomic(pointer, e.to_bits(value), Ordering::Monotonic, among(scope)),
        manner => {
            e.store(pointer, value);
            mark(e, manner);
        }
    };
    if b.elements().contains(&Operand::Sink) {
        for (lane, b) in (0..).zip(b.elements()).filter(|(_, b)| **b != Operand::Sink) {
            put(e.offset(pointer, lane * element.bytes()), e.read(b, element));
        }
    } else {
        put(pointer, e.pack(&e.read_vector(b, element, access.lanes as usize)));
    }
}

/// Qualifies the load or store that has just been emitted.
fn mark(e: &Emitter, manner: Manner) {
    match manner {
        Manner::Invariant => e.annotate_last("invariant.load", &[]),
        Manner::Nontemporal => e.annotate_last("nontemporal", &[e.constant(I32, 1)]),
        Manner::Volatile => built(e.last_instruction().set_volatile(true)),
        Manner::Plain | Manner::Atomic(_) => {}
    }
}

fn is_in<'c>(e: &Emitter<'c>, address: Value<'c>, space: StateSpace) -> Value<'c> {
    let within = |start, size: u64| e.ult(e.sub(address, start), size);
    match space {
        StateSpace::Shared => e.is_shared(e.pointer(address, Space::Flat)),
        StateSpace::Local if e.stack.is_in_memory() => {
            within(e.carried(Carried::ThreadMemory), e.stack.memory_bytes.into())
        }
        StateSpace::Local => e.intrinsic("llvm.amdgcn.is.private", I1, &[e.pointer(address, Space::Flat)]),
        StateSpace::Param => within(e.address_of(e.arguments()), e.launch_values_offset().into()),
        // Constants have no window of their own here, so a program that asks is given all of its module's.
        StateSpace::Const => {
            let constants = e.program.variables.iter().filter(|(_, it)| matches!(it.storage, Storage::Constant(_)));
            let tests = constants.map(|(id, variable)| within(e.address_of(e.variable_pointer(id)), variable.size));
            tests.fold(e.zero(I1), |found, test| e.or(found, test))
        }
        _ => {
            let others = [StateSpace::Shared, StateSpace::Local, StateSpace::Const];
            e.not(others.into_iter().fold(e.zero(I1), |found, other| e.or(found, is_in(e, address, other))))
        }
    }
}

/// A `cp.async` that the IR has not split, as a load and a store.
fn copy(e: &Emitter, operands: &[Operand]) {
    let (operands, limit) = operands.split_at(operands.len().min(3));
    let [to, from, size] = exactly(operands);
    let (to, from) = (e.address(to, Some(StateSpace::Shared)), e.address(from, Some(StateSpace::Global)));
    let size = literal(size);
    let ty = I32.vector(size as u32 / 4);
    let present = match limit {
        [] => e.constant(I32, size),
        [ignore @ (Operand::Register(flag) | Operand::Not(flag))] if e.register_type(*flag) == ScalarType::Pred => {
            e.select(e.read(ignore, I1), e.zero(I32), size)
        }
        [bytes, ..] => e.read(bytes, I32),
    };
    if present.as_constant() == Some(size) {
        e.store(to, e.load(from, ty));
        return;
    }
    // The source is aligned to its size, so if any of it may be read then all of it is in the same page.
    let words = e.choose(e.ne(present, 0), || e.load(from, ty), || e.zero(ty));
    let kept = (0u32..).step_by(4).zip(e.unpack(words)).map(|(start, word)| {
        let bytes = e.apply("llvm.usub.sat", &[present, e.constant(I32, start)]);
        let mask = e.not(e.shl(e.constant(I32, -1), e.mul(bytes, 8)));
        e.and(word, e.select(e.uge(bytes, 4), e.constant(I32, -1), mask))
    });
    e.store(to, e.pack(&kept.collect::<Vec<_>>()));
}
