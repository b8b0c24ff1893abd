//! The values that follow from what a block has claimed, and the shared and local memory that they lead to.

use ptx_abi::SharedForm;
use ptx_ir::Program;
use ptx_parser::{Axis, SpecialRegister};

use super::{Cell, Emitter, I1, I32, I64, Space, Type, Value};
use crate::gpu::Gpu;
use crate::shared::SharedLayout;
use crate::stack::StackLayout;

/// A value that the kernel finds as it starts, and that every call passes on after the kernel's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carried {
    /// The address of the block's device memory: see [`SharedLayout`].
    BlockMemory,
    /// That of the thread's, which is the second stack of [`StackLayout`].
    ThreadMemory,
    /// The first free byte there.
    StackTop,
    /// `%smid`
    Multiprocessor,
    /// `%warpid`
    Warp,
    /// The block's place in its dispatch, by the order in which blocks really started.
    Block(Axis),
}

impl Carried {
    pub(super) fn needed(program: &Program, gpu: Gpu, shared: &SharedLayout, stack: &StackLayout) -> Vec<Self> {
        let has_warp = program.reads_special(|it| it == SpecialRegister::Warp);
        // NVIDIA's blocks start in the order of the grid, and a scan's look-back for one counts on that.
        let needs_order = gpu.has_dies
            && crate::waits::may_wait(program)
            && program.reads_special(|it| matches!(it, SpecialRegister::BlockIndex(_)));
        let needs = [
            (Self::BlockMemory, shared.memory_bytes > 0),
            (Self::ThreadMemory, stack.is_in_memory()),
            (Self::StackTop, stack.is_in_memory()),
            (Self::Multiprocessor, has_warp || program.reads_special(|it| it == SpecialRegister::Multiprocessor)),
            (Self::Warp, has_warp),
        ];
        let block = Axis::ALL.map(|axis| (Self::Block(axis), needs_order));
        needs.into_iter().chain(block).filter_map(|(value, is_needed)| is_needed.then_some(value)).collect()
    }

    /// Whether it follows from what a block holds until it ends.
    pub fn needs_slot(self) -> bool {
        !matches!(self, Self::Block(_))
    }

    pub fn ty(self) -> Type {
        if matches!(self, Self::BlockMemory | Self::ThreadMemory) { I64 } else { I32 }
    }
}

impl<'c> Emitter<'c> {
    pub fn carried_cell(&self, value: Carried) -> Cell<'c> {
        let name = match value {
            Carried::BlockMemory => "block memory",
            Carried::ThreadMemory => "thread memory",
            Carried::StackTop => "stack top",
            Carried::Multiprocessor => "multiprocessor",
            Carried::Warp => "warp",
            Carried::Block(axis) => ["block x", "block y", "block z"][axis as usize],
        };
        self.named_cell(name, value.ty())
    }

    pub fn carried(&self, value: Carried) -> Value<'c> {
        self.get(self.carried_cell(value))
    }

    /// The size of the block's device memory, after which its threads' starts.
    pub fn block_memory_bytes(&self) -> u32 {
        self.shared.memory_bytes.next_multiple_of(self.stack.alignment)
    }

    /// Takes room on the second stack, and returns its local address. The caller sees to it that the top is checked.
    pub fn push(&self, size: Value<'c>, alignment: u32) -> Value<'c> {
        let start = self.and(self.add(self.carried(Carried::StackTop), alignment - 1), !(alignment - 1));
        self.set(self.carried_cell(Carried::StackTop), self.add(start, size));
        start
    }

    /// The generic address of a place on the second stack. A negative one may await a constant offset.
    pub fn in_thread_memory(&self, local: Value<'c>) -> Value<'c> {
        self.add(self.carried(Carried::ThreadMemory), self.sext(self.resize(local, I32, false), I64))
    }

    pub fn is_shared(&self, pointer: Value<'c>) -> Value<'c> {
        match pointer.ty().space() {
            Some(Space::Flat) => self.intrinsic("llvm.amdgcn.is.shared", I1, &[pointer]),
            space => self.constant(I1, space == Some(Space::Shared)),
        }
    }

    /// Where an access goes. Shared addresses keep their meaning past the end of LDS, and are redirected only here.
    pub(super) fn reach(&self, pointer: Value<'c>) -> Value<'c> {
        let space = pointer.ty().space();
        if self.shared.form != SharedForm::Split || !matches!(space, Some(Space::Shared | Space::Flat)) {
            return pointer;
        }
        let address = self.resize(self.address_of(pointer), I64, false);
        let near = if space == Some(Space::Shared) {
            self.to_generic(address, ptx_parser::StateSpace::Shared)
        } else {
            address
        };
        let offset = self.trunc(address, I32);
        let is_beyond = self.and(self.is_shared(pointer), self.uge(offset, self.shared.lds_bytes));
        let beyond = [self.sub(offset, self.shared.lds_bytes), self.constant(I32, self.shared.overflow_bytes)];
        let far = self.add(self.carried(Carried::BlockMemory), self.zext(self.apply("llvm.umin", &beyond), I64));
        self.pointer(self.select(is_beyond, far, near), Space::Flat)
    }
}
