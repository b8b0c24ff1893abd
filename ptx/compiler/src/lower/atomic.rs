//! Atomic operations and fences.

use ptx_abi::services::host_pages::{EMPTY_BITMAP, PAGE_BITS, REGION_BITS, REGIONS};
use ptx_abi::services::{Fault, Service};
use ptx_ir::Operand;
use ptx_parser::instruction::atomic::{self, AtomicOp, Operation, Semantics};
use ptx_parser::{ScalarType, Scope};

use crate::emit::{Among, Emitter, I1, I32, I64, Ordering, Space, Type, Update, Value, exactly};

pub fn lower(e: &Emitter, op: &AtomicOp, operands: &[Operand]) {
    match *op {
        AtomicOp::Update(op) => update(e, op, without_policy(operands, op.has_policy)),
        AtomicOp::Fence { semantics, scope } => e.fence(ordering(semantics), among(scope)),
        // Every access takes the same path, whose caches may be tagged by virtual address.
        AtomicOp::ProxyFence => e.fence(Ordering::AcquireRelease, Among::Device),
    }
}

pub fn among(scope: Scope) -> Among {
    match scope {
        // Without a cluster launch, a cluster is one block.
        Scope::Cta | Scope::Cluster => Among::Block,
        Scope::Gpu => Among::Device,
        Scope::Sys => Among::System,
    }
}

/// Drops the operand of `.L2::cache_hint`, which is a hint.
pub fn without_policy(operands: &[Operand], has_policy: bool) -> &[Operand] {
    &operands[..operands.len() - usize::from(has_policy)]
}

fn ordering(semantics: Semantics) -> Ordering {
    match semantics {
        Semantics::Relaxed => Ordering::Monotonic,
        Semantics::Acquire => Ordering::Acquire,
        Semantics::Release => Ordering::Release,
        Semantics::AcquireRelease => Ordering::AcquireRelease,
        Semantics::Sequential => Ordering::SequentiallyConsistent,
    }
}

fn update(e: &Emitter, op: atomic::Update, operands: &[Operand]) {
    let among = among(op.scope);
    // Only a fence of its own waits for the write-back: see `Emitter::fence`.
    if matches!(op.semantics, Semantics::Release | Semantics::AcquireRelease) {
        e.fence(Ordering::Release, among);
    }
    let acquires = matches!(op.semantics, Semantics::Acquire | Semantics::AcquireRelease);
    let order = if acquires { Ordering::Acquire } else { Ordering::Monotonic };
    let float = op.ty.is_float();
    let update = match op.operation {
        Operation::CompareExchange => {
            let [d, a, b, c] = exactly(operands);
            return e.write(d, e.compare_exchange(target(e, a, op), e.read_all([b, c], op.ty), order, among));
        }
        Operation::Add if float => Update::FAdd,
        Operation::Min if float => Update::FMin,
        Operation::Max if float => Update::FMax,
        Operation::Add => Update::Add,
        Operation::Min if op.ty.is_signed() => Update::Min,
        Operation::Max if op.ty.is_signed() => Update::Max,
        Operation::Min => Update::UMin,
        Operation::Max => Update::UMax,
        Operation::And => Update::And,
        Operation::Or => Update::Or,
        Operation::Xor => Update::Xor,
        Operation::Increment => Update::UIncWrap,
        Operation::Decrement => Update::UDecWrap,
        Operation::Exchange => Update::Xchg,
    };
    let [d, a, b] = match op.returns {
        true => exactly::<3>(operands).each_ref(),
        false => [&Operand::Sink, &operands[0], &operands[1]],
    };
    let pointer = target(e, a, op);
    let values = e.read_vector(b, op.ty, op.lanes as usize);
    let old = (0..).zip(values).map(|(lane, value)| {
        let pointer = e.offset(pointer, lane * Type::from(op.ty).bytes());
        let usual = || {
            let old = e.update(update, pointer, value, order, among);
            describe_memory(e, op, pointer);
            old
        };
        match (op.operation, op.ty) {
            (Operation::Add, ScalarType::F32) => super::float::atomic::add(e, [pointer, value], order, among, usual),
            _ => usual(),
        }
    });
    let old: Vec<Value> = old.collect();
    if *d != Operand::Sink {
        e.write_vector(d, &old);
    }
}

/// The pointer that an update goes to, once that has been found to work.
fn target<'c>(e: &Emitter<'c>, address: &Operand, op: atomic::Update) -> Value<'c> {
    let pointer = e.address(address, op.space);
    if matches!(pointer.ty().space(), Some(Space::Global | Space::Flat)) {
        e.uses.borrow_mut().global_atomics = true;
        if e.options.refuses_host_atomics {
            e.uses.borrow_mut().cheaper_on_device_memory = true;
            e.when(is_host_page(e, e.address_of(pointer)), || e.platform.trap(e, Fault::HostAtomic));
        }
    }
    pointer
}

fn is_host_page<'c>(e: &Emitter<'c>, address: Value<'c>) -> Value<'c> {
    let map = e.pointer(e.service(Service::HostPages), Space::Global);
    let region = e.apply("llvm.umin", &[e.lshr(address, REGION_BITS), e.constant(I64, REGIONS)]);
    let bitmap = e.offset(e.offset(map, EMPTY_BITMAP), e.load(e.offset(map, e.mul(region, 8)), I64));
    let page = e.lshr(e.trunc(address, I32), PAGE_BITS);
    let word = e.load(e.offset(bitmap, e.mul(e.lshr(page, 5), 4)), I32);
    e.trunc(e.lshr(word, e.and(page, 31)), I1)
}

/// Tells LLVM what the update that has just been emitted cannot touch.
///
/// Over PCIe, only integer addition, exchange and compare-and-swap are atomic; on some GPUs the rest silently do
/// nothing. Unless it is promised that the memory is the GPU's own, LLVM builds those from compare-and-swap.
fn describe_memory(e: &Emitter, op: atomic::Update, pointer: Value) {
    let space = pointer.ty().space();
    if space == Some(Space::Shared) {
        return;
    }
    if space == Some(Space::Flat) {
        e.annotate_last("noalias.addrspace", &[0, 1].map(|end| e.constant(I32, Space::Private as u32 + end)));
    }
    if op.ty == ScalarType::F32 {
        // Subnormals are seen to in `float::atomic`.
        e.annotate_last("amdgpu.ignore.denormal.mode", &[]);
    }
    let always_native = op.operation == Operation::Exchange || op.operation == Operation::Add && !op.ty.is_float();
    if !always_native && op.scope != Scope::Sys && e.gpu.has_faster_local_atomics {
        e.uses.borrow_mut().cheaper_on_device_memory = true;
        if e.options.device_memory_only {
            e.annotate_last("amdgpu.no.fine.grained.memory", &[]);
            e.annotate_last("amdgpu.no.remote.memory", &[]);
        }
    }
}
