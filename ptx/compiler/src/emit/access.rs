//! Pointers, and plain and atomic accesses through them.

use inkwell::values::{BasicValue, InstructionOpcode as Opcode, InstructionValue};
pub use inkwell::{AtomicOrdering as Ordering, AtomicRMWBinOp as Update};

use ptx_abi::SharedForm;

use super::{Effect, Emitter, I8, I32, Space, Term, Type, Value, built};
use crate::llvm;

/// The threads that an atomic operation or fence is coherent with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Among {
    Wave,
    Block,
    Device,
    System,
}

impl Among {
    fn sync_scope(self) -> &'static str {
        match self {
            Self::Wave => "wavefront",
            Self::Block => "workgroup",
            Self::Device => "agent",
            Self::System => "",
        }
    }
}

impl<'c> Emitter<'c> {
    /// The pointer with this address, which is cut or extended to the space's width.
    pub fn pointer(&self, address: Value<'c>, space: Space) -> Value<'c> {
        let address = self.resize(address, Type::integer(space.address_bits()), false);
        self.cast(Opcode::IntToPtr, address, Type::pointer(space))
    }

    /// A pointer's address in its own space.
    pub fn address_of(&self, pointer: Value<'c>) -> Value<'c> {
        self.cast(Opcode::PtrToInt, pointer, pointer.ty().as_integers())
    }

    /// Moves a pointer by a signed number of bytes.
    pub fn offset(&self, pointer: Value<'c>, bytes: impl Term<'c>) -> Value<'c> {
        let index = pointer.ty().as_integers();
        let bytes = self.resize(bytes.value(self, index), index, true);
        if bytes.as_constant() == Some(0) {
            return pointer;
        }
        let (pointer, bytes) = (pointer.0.into_pointer_value(), bytes.0.into_int_value());
        // SAFETY: one index into a byte type is valid for any pointer.
        Value(built(unsafe { self.builder.build_gep(self.llvm_type(I8), pointer, &[bytes], "") }).into())
    }

    /// Loads from an address that is a multiple of the type's size.
    pub fn load(&self, pointer: Value<'c>, ty: impl Into<Type>) -> Value<'c> {
        let ty = ty.into();
        self.load_aligned(pointer, ty, natural_alignment(ty))
    }

    pub fn load_aligned(&self, pointer: Value<'c>, ty: Type, alignment: u32) -> Value<'c> {
        let pointer = self.reach(pointer);
        let value = Value(built(self.builder.build_load(self.llvm_type(ty), pointer.0.into_pointer_value(), "")));
        built(value.0.as_instruction_value().expect("a load is never folded").set_alignment(alignment));
        value
    }

    /// Stores to an address that is a multiple of the value's size.
    pub fn store(&self, pointer: Value<'c>, value: Value<'c>) {
        self.store_aligned(pointer, value, natural_alignment(value.ty()));
    }

    pub fn store_aligned(&self, pointer: Value<'c>, value: Value<'c>, alignment: u32) {
        let pointer = self.reach(pointer);
        built(built(self.builder.build_store(pointer.0.into_pointer_value(), value.0)).set_alignment(alignment));
    }

    /// Loads a scalar of at most 64 bits.
    pub fn load_atomic(&self, pointer: Value<'c>, ty: impl Into<Type>, ordering: Ordering, among: Among) -> Value<'c> {
        let value = self.load(pointer, ty);
        self.order_last(ordering, among);
        value
    }

    pub fn store_atomic(&self, pointer: Value<'c>, value: Value<'c>, ordering: Ordering, among: Among) {
        self.store(pointer, value);
        self.order_last(ordering, among);
    }

    /// An atomic read-modify-write, which returns what was there before.
    pub fn update(
        &self,
        update: Update,
        pointer: Value<'c>,
        value: Value<'c>,
        ordering: Ordering,
        among: Among,
    ) -> Value<'c> {
        let pointer = self.reach(pointer).0.into_pointer_value();
        let old = llvm::build_atomic_update(&self.builder, update, pointer, value.0, ordering);
        llvm::set_sync_scope(self.context, self.last_instruction(), among.sync_scope());
        Value(old)
    }

    /// Returns the integer that was there before.
    pub fn compare_exchange(
        &self,
        pointer: Value<'c>,
        [expected, new]: [Value<'c>; 2],
        ordering: Ordering,
        among: Among,
    ) -> Value<'c> {
        let on_failure = match ordering {
            Ordering::Release => Ordering::Monotonic,
            Ordering::AcquireRelease => Ordering::Acquire,
            other => other,
        };
        let pointer = self.reach(pointer).0.into_pointer_value();
        let outcome = built(self.builder.build_cmpxchg(pointer, expected.0, new.0, ordering, on_failure));
        let instruction = outcome.as_instruction_value().expect("an atomic operation is never folded");
        llvm::set_sync_scope(self.context, instruction, among.sync_scope());
        Value(built(self.builder.build_extract_value(outcome, 0, "")))
    }

    pub fn fence(&self, ordering: Ordering, among: Among) {
        llvm::build_fence(self.context, &self.builder, ordering, among.sync_scope());
        let must_finish = match among {
            Among::Wave => false,
            // A wave can publish only those of the block's stores that have finished. That is how a grid meets.
            Among::Block => self.orders_across_blocks,
            // LLVM 22 drops its own wait for the write-back when no other access is pending.
            Among::Device | Among::System => true,
        };
        if let Some(counters) = self.gpu.release_wait()
            && ordering != Ordering::Acquire
            && must_finish
        {
            self.perform("llvm.amdgcn.s.waitcnt", &[self.constant(I32, counters)]);
        }
        // No fence invalidates the scalar cache. LLVM sends a uniform load through it unless it sees a store on the
        // way there, which it does not if the writer took another branch.
        if ordering != Ordering::Release && among != Among::Wave {
            self.assembly("", "~{memory}", Effect::Ordered, [], &[]);
        }
    }

    /// A fence among the block that leaves accesses to global memory under way.
    pub fn fence_shared(&self, ordering: Ordering) {
        if self.shared.form != SharedForm::Lds {
            return self.fence(ordering, Among::Block);
        }
        llvm::build_fence(self.context, &self.builder, ordering, Among::Block.sync_scope());
        let tag = ["amdgpu-synchronize-as", "local"].map(|text| self.context.metadata_string(text).into());
        built(self.last_instruction().set_metadata(self.context.metadata_node(&tag), self.context.get_kind_id("mmra")));
    }

    /// The instruction that was emitted last, which must be one that LLVM cannot have folded away.
    pub fn last_instruction(&self) -> InstructionValue<'c> {
        self.builder.get_insert_block().and_then(|block| block.get_last_instruction()).expect("code was emitted")
    }

    /// Attaches metadata to the last instruction: `!kind !{values}`.
    pub fn annotate_last(&self, kind: &str, values: &[Value<'c>]) {
        let node = self.context.metadata_node(&values.iter().map(|value| value.0.into()).collect::<Vec<_>>());
        built(self.last_instruction().set_metadata(node, self.context.get_kind_id(kind)));
    }

    fn order_last(&self, ordering: Ordering, among: Among) {
        built(self.last_instruction().set_atomic_ordering(ordering));
        llvm::set_sync_scope(self.context, self.last_instruction(), among.sync_scope());
    }
}

fn natural_alignment(ty: Type) -> u32 {
    1 << ty.bytes().trailing_zeros()
}
