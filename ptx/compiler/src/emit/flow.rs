//! Control flow inside one instruction's lowering, and the mutable cells that carry values across it.

use inkwell::basic_block::BasicBlock;
use inkwell::values::{BasicValue, InstructionOpcode as Opcode};

use super::{Emitter, Space, Term, Type, Value, built};

/// A value that each thread can change. LLVM keeps it in a register.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'c> {
    pointer: Value<'c>,
    ty: Type,
}

impl<'c> Emitter<'c> {
    /// A new, empty block of the current function.
    pub fn block(&self) -> BasicBlock<'c> {
        self.context.append_basic_block(self.frame().function, "")
    }

    /// Emits into `block` from now on.
    pub fn enter(&self, block: BasicBlock<'c>) {
        self.builder.position_at_end(block);
    }

    pub fn jump(&self, target: BasicBlock<'c>) {
        built(self.builder.build_unconditional_branch(target));
    }

    pub fn branch(&self, condition: Value<'c>, then: BasicBlock<'c>, otherwise: BasicBlock<'c>) {
        built(self.builder.build_conditional_branch(condition.0.into_int_value(), then, otherwise));
    }

    /// Runs what `body` emits only in the threads where `condition` holds.
    pub fn when<T>(&self, condition: Value<'c>, body: impl FnOnce() -> T) -> T {
        let (then, after) = (self.block(), self.block());
        self.branch(condition, then, after);
        self.enter(then);
        let result = body();
        self.jump(after);
        self.enter(after);
        result
    }

    /// A choice that evaluates only the side that it takes.
    pub fn choose(
        &self,
        condition: Value<'c>,
        then: impl FnOnce() -> Value<'c>,
        otherwise: impl FnOnce() -> Value<'c>,
    ) -> Value<'c> {
        let (first, second, after) = (self.block(), self.block(), self.block());
        self.branch(condition, first, second);
        self.enter(first);
        let value = then();
        let result = self.cell(value.ty());
        self.set(result, value);
        self.jump(after);
        self.enter(second);
        self.set(result, otherwise());
        self.jump(after);
        self.enter(after);
        self.get(result)
    }

    /// Runs `body` once, and again for as long as it returns true.
    pub fn repeat(&self, body: impl FnOnce() -> Value<'c>) {
        let (start, after) = (self.block(), self.block());
        self.jump(start);
        self.enter(start);
        self.branch(body(), start, after);
        self.enter(after);
    }

    /// A new cell, which is zero when the function is entered.
    pub fn cell(&self, ty: impl Into<Type>) -> Cell<'c> {
        let ty = ty.into();
        self.in_prologue(|| {
            let cell = Cell { pointer: self.allocate(ty, 1, ty.bytes().next_power_of_two()), ty };
            self.set(cell, self.zero(ty));
            cell
        })
    }

    /// The current function's cell of this name, such as the carry flag.
    pub fn named_cell(&self, name: &'static str, ty: impl Into<Type>) -> Cell<'c> {
        *self.frame().cells.borrow_mut().entry(name).or_insert_with(|| self.cell(ty))
    }

    pub fn get(&self, cell: Cell<'c>) -> Value<'c> {
        Value(built(self.builder.build_load(self.llvm_type(cell.ty), cell.pointer.0.into_pointer_value(), "")))
    }

    pub fn set(&self, cell: Cell<'c>, value: impl Term<'c>) {
        built(self.builder.build_store(cell.pointer.0.into_pointer_value(), value.value(self, cell.ty).0));
    }

    /// Emits straight-line code that runs once, when the function is entered, with all of its lanes.
    pub fn in_prologue<T>(&self, body: impl FnOnce() -> T) -> T {
        let current = self.builder.get_insert_block().expect("a function is being emitted");
        self.enter(self.frame().prologue);
        let result = body();
        self.enter(current);
        result
    }

    /// Room on the stack for `count` values. Outside the prologue, it grows the stack each time.
    pub fn allocate(&self, ty: Type, count: impl Term<'c>, alignment: u32) -> Value<'c> {
        let count = count.value(self, Type::integer(Space::Private.address_bits())).0.into_int_value();
        let pointer = built(self.builder.build_array_alloca(self.llvm_type(ty), count, ""));
        built(pointer.as_instruction_value().expect("an alloca is never folded").set_alignment(alignment));
        // NVPTX gives a generic pointer.
        self.cast(Opcode::AddrSpaceCast, Value(pointer.into()), Type::pointer(Space::Private))
    }
}
