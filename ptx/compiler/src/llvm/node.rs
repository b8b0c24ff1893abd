//! One type for every value in LLVM's graph, for passes that read the graph and rewrite it.

use std::marker::PhantomData;
use std::{iter, ptr};

use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::module::Module;
use inkwell::values::{
    AsValueRef, BasicValueEnum, FunctionValue, InstructionOpcode as Opcode, InstructionValue, PhiValue,
};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use llvm_sys::{LLVMAtomicOrdering, LLVMTypeKind};

unsafe extern "C" {
    fn carmine_constant_byte(value: LLVMValueRef, at: u32, module: LLVMModuleRef) -> i32;
    fn carmine_can_speculate(instruction: LLVMValueRef) -> bool;
    fn carmine_forbids_unrolling(back_edge: LLVMValueRef) -> bool;
    fn carmine_allocated_bytes(alloca: LLVMValueRef) -> u64;
}

/// An instruction, argument or constant. As with inkwell's values, it must not be used once it has been erased, or
/// LLVM's passes have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node<'c>(LLVMValueRef, PhantomData<&'c ()>);

impl<'c> From<BasicValueEnum<'c>> for Node<'c> {
    fn from(value: BasicValueEnum<'c>) -> Self {
        Self::new(value.as_value_ref())
    }
}

impl<'c> From<InstructionValue<'c>> for Node<'c> {
    fn from(instruction: InstructionValue<'c>) -> Self {
        Self::new(instruction.as_value_ref())
    }
}

impl<'c> Node<'c> {
    fn new(raw: LLVMValueRef) -> Self {
        Self(raw, PhantomData)
    }

    pub(super) fn raw(self) -> LLVMValueRef {
        self.0
    }

    pub fn all_in(function: FunctionValue<'c>) -> Vec<Self> {
        function.get_basic_block_iter().flat_map(|block| block.get_instructions()).map(Self::from).collect()
    }

    /// The terminator of a complete block.
    pub fn end_of(block: BasicBlock<'c>) -> Self {
        block.get_terminator().expect("the block is complete").into()
    }

    fn as_instruction(self) -> Option<InstructionValue<'c>> {
        // SAFETY: the value is live, and is wrapped only if it is an instruction.
        unsafe { (!LLVMIsAInstruction(self.0).is_null()).then(|| InstructionValue::new(self.0)) }
    }

    pub fn instruction(self) -> InstructionValue<'c> {
        self.as_instruction().expect("it is an instruction")
    }

    pub fn opcode(self) -> Option<Opcode> {
        self.as_instruction().map(InstructionValue::get_opcode)
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn block(self) -> Option<BasicBlock<'c>> {
        self.as_instruction()?.get_parent()
    }

    /// `None` if it has no result.
    pub fn result(self) -> Option<BasicValueEnum<'c>> {
        use LLVMTypeKind::{LLVMLabelTypeKind, LLVMMetadataTypeKind, LLVMTokenTypeKind, LLVMVoidTypeKind};
        let is_value = !matches!(
            self.type_kind(),
            LLVMVoidTypeKind | LLVMLabelTypeKind | LLVMMetadataTypeKind | LLVMTokenTypeKind
        );
        // SAFETY: the value is live, and has one of the basic types.
        is_value.then(|| unsafe { BasicValueEnum::new(self.0) })
    }

    fn type_kind(self) -> LLVMTypeKind {
        // SAFETY: the value is live.
        unsafe { LLVMGetTypeKind(LLVMTypeOf(self.0)) }
    }

    /// The width of a scalar integer.
    pub fn integer_bits(self) -> Option<u32> {
        // SAFETY: the value is live, and is an integer.
        (self.type_kind() == LLVMTypeKind::LLVMIntegerTypeKind)
            .then(|| unsafe { LLVMGetIntTypeWidth(LLVMTypeOf(self.0)) })
    }

    /// A constant integer of at most 64 bits, read as signed.
    pub fn constant(self) -> Option<i64> {
        // SAFETY: the value is live, and is read only if it is such a constant.
        unsafe {
            let fits = !LLVMIsAConstantInt(self.0).is_null() && self.integer_bits()? <= 64;
            fits.then(|| LLVMConstIntGetSExtValue(self.0))
        }
    }

    /// A constant scalar float.
    pub fn float_constant(self) -> Option<f64> {
        match self.result()? {
            BasicValueEnum::FloatValue(value) => Some(value.get_constant()?.0),
            _ => None,
        }
    }

    /// A byte of a constant, as memory would hold it.
    pub fn constant_byte(self, at: u32, module: &Module) -> Option<u8> {
        // SAFETY: the value and the module are live.
        unsafe { carmine_constant_byte(self.0, at, module.as_mut_ptr()) }.try_into().ok()
    }

    /// Whether it is a constant zero, or LLVM's `undef` or poison.
    pub fn is_zero_or_undefined(self) -> bool {
        // SAFETY: the value is live.
        unsafe { LLVMIsNull(self.0) != 0 || LLVMIsUndef(self.0) != 0 }
    }

    /// An instruction's operands. A call's last is its callee.
    pub fn operands(self) -> Vec<Self> {
        let count = self.as_instruction().map_or(0, InstructionValue::get_num_operands);
        (0..count).map(|index| self.operand(index)).collect()
    }

    pub fn operand(self, index: u32) -> Self {
        assert!(index < self.instruction().get_num_operands());
        // SAFETY: it is a live instruction that has this operand.
        Self::new(unsafe { LLVMGetOperand(self.0, index) })
    }

    pub fn set_operand(self, index: u32, value: impl Into<Self>) {
        assert!(index < self.instruction().get_num_operands());
        // SAFETY: both are live, and the instruction has this operand.
        unsafe { LLVMSetOperand(self.0, index, value.into().0) }
    }

    /// One for each use.
    pub fn users(self) -> Vec<Self> {
        // SAFETY: the value is live, and so is each of its uses.
        unsafe {
            let first = ptr::NonNull::new(LLVMGetFirstUse(self.0));
            let uses = iter::successors(first, |each| ptr::NonNull::new(LLVMGetNextUse(each.as_ptr())));
            uses.map(|each| Self::new(LLVMGetUser(each.as_ptr()))).collect()
        }
    }

    pub fn replace_with(self, other: impl Into<Self>) {
        // SAFETY: both are live.
        unsafe { LLVMReplaceAllUsesWith(self.0, other.into().0) }
    }

    /// Emits the instruction again, with the same operands.
    pub fn copy(self, builder: &Builder<'c>) -> Self {
        let copy = self.instruction().explicit_clone();
        builder.insert_instruction(&copy, None);
        copy.into()
    }

    /// The same value, which LLVM's analyses do not see through.
    pub fn frozen(self, builder: &Builder<'c>) -> Self {
        assert!(builder.get_insert_block().is_some());
        // SAFETY: the value is live, and the builder is inside a block.
        Self::new(unsafe { LLVMBuildFreeze(builder.as_mut_ptr(), self.0, c"".as_ptr()) })
    }

    /// A phi's values, with the blocks that they come from.
    pub fn incoming(self) -> Vec<(Self, BasicBlock<'c>)> {
        let phi = PhiValue::try_from(self.instruction()).expect("it is a phi");
        phi.get_incomings().map(|(value, block)| (value.into(), block)).collect()
    }

    /// The blocks that a terminator leads to; for a branch, first that of a true condition.
    pub fn successors(self) -> Vec<BasicBlock<'c>> {
        assert!(self.instruction().is_terminator());
        // SAFETY: it is a live terminator.
        unsafe {
            (0..LLVMGetNumSuccessors(self.0)).filter_map(|at| BasicBlock::new(LLVMGetSuccessor(self.0, at))).collect()
        }
    }

    pub fn redirect(self, from: BasicBlock<'c>, to: BasicBlock<'c>) {
        for (at, _) in (0..).zip(self.successors()).filter(|&(_, successor)| successor == from) {
            // SAFETY: it is a live terminator that has this successor.
            unsafe { LLVMSetSuccessor(self.0, at, to.as_mut_ptr()) }
        }
    }

    /// Whether it calls this intrinsic, named without the types of its overload.
    pub fn calls(self, intrinsic: &str) -> bool {
        let Some(&callee) = self.is(Opcode::Call).then(|| self.operands()).as_ref().and_then(|all| all.last()) else {
            return false;
        };
        // SAFETY: the callee and the name are live.
        unsafe {
            !LLVMIsAFunction(callee.0).is_null()
                && LLVMGetIntrinsicID(callee.0) == LLVMLookupIntrinsicID(intrinsic.as_ptr().cast(), intrinsic.len())
        }
    }

    /// Which operand of a load, store or atomic operation is its pointer.
    pub fn pointer_index(self) -> Option<u32> {
        match self.opcode()? {
            Opcode::Load | Opcode::AtomicRMW | Opcode::AtomicCmpXchg => Some(0),
            Opcode::Store => Some(1),
            _ => None,
        }
    }

    /// Whether it is a load or store that is neither volatile nor atomic.
    pub fn is_plain_access(self) -> bool {
        // SAFETY: these are asked only of a live load or store.
        (self.is(Opcode::Load) || self.is(Opcode::Store))
            && unsafe {
                LLVMGetVolatile(self.0) == 0
                    && LLVMGetOrdering(self.0) == LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
            }
    }

    /// The pointer and the number of bytes, if it is a `getelementptr` that adds the one to the other.
    pub fn as_offset(self) -> Option<(Self, Self)> {
        let element = self.as_instruction()?.get_gep_source_element_type().ok()?;
        let by_bytes = element.is_int_type() && element.into_int_type().get_bit_width() == 8;
        match self.operands()[..] {
            [pointer, bytes] if by_bytes && self.type_kind() == LLVMTypeKind::LLVMPointerTypeKind => {
                Some((pointer, bytes))
            }
            _ => None,
        }
    }

    /// The size of an `alloca` that is made once for each call.
    pub fn allocated_bytes(self) -> Option<u32> {
        // SAFETY: it is a live `alloca`.
        let bytes = self.is(Opcode::Alloca).then(|| unsafe { carmine_allocated_bytes(self.0) })?;
        bytes.try_into().ok().filter(|&bytes| bytes > 0)
    }

    /// Whether it touches no memory, does not depend on other lanes, and is harmless to run where it would not have.
    pub fn can_speculate(self) -> bool {
        // SAFETY: it is a live instruction.
        unsafe { carmine_can_speculate(self.instruction().as_value_ref()) }
    }

    /// Whether it is the back edge of a loop that must not be unrolled.
    pub fn forbids_unrolling(self) -> bool {
        // SAFETY: it is a live instruction.
        unsafe { carmine_forbids_unrolling(self.instruction().as_value_ref()) }
    }
}
