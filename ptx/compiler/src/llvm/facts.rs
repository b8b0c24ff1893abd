//! What LLVM's analyses know of one function.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::ptr;

use inkwell::targets::TargetMachine;
use inkwell::values::{AsValueRef, FunctionValue};
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::Node;

unsafe extern "C" {
    fn carmine_facts(function: LLVMValueRef, machine: LLVMTargetMachineRef) -> *mut c_void;
    fn carmine_drop_facts(facts: *mut c_void);
    fn carmine_is_divergent(facts: *mut c_void, value: LLVMValueRef) -> bool;
    fn carmine_common_loops(facts: *mut c_void, first: LLVMValueRef, second: LLVMValueRef) -> u32;
    fn carmine_bounds(facts: *mut c_void, value: LLVMValueRef, at: LLVMValueRef, bounds: &mut [i64; 2]);
    fn carmine_trailing_zeros(facts: *mut c_void, value: LLVMValueRef) -> u32;
}

/// The answers are for the function as it was when they were first asked for, so drop this before changing it.
pub struct Facts<'m> {
    raw: *mut c_void,
    machine: PhantomData<&'m TargetMachine>,
}

impl<'m> Facts<'m> {
    pub(super) fn new(function: FunctionValue, machine: &'m TargetMachine) -> Self {
        // SAFETY: the function is live, and the machine outlives the result.
        Self { raw: unsafe { carmine_facts(function.as_value_ref(), machine.as_mut_ptr()) }, machine: PhantomData }
    }

    /// Whether the lanes of a wave may disagree on it.
    pub fn is_divergent(&self, value: Node) -> bool {
        // SAFETY: the value is live.
        unsafe { carmine_is_divergent(self.raw, value.raw()) }
    }

    /// How many of the loops round `at` also compute `value`.
    pub fn common_loops(&self, value: Node, at: Node) -> u32 {
        if value.opcode().is_none() || at.opcode().is_none() {
            return 0;
        }
        // SAFETY: both are live instructions.
        unsafe { carmine_common_loops(self.raw, at.raw(), value.raw()) }
    }

    /// The signed bounds of an integer, where the instruction `at` runs or else anywhere.
    pub fn bounds(&self, value: Node, at: Option<Node>) -> RangeInclusive<i64> {
        assert!(value.integer_bits().is_some_and(|bits| bits <= 64) && at.is_none_or(|at| at.opcode().is_some()));
        let mut bounds = [0; 2];
        // SAFETY: these are a live integer, and a live instruction or null.
        unsafe { carmine_bounds(self.raw, value.raw(), at.map_or(ptr::null_mut(), Node::raw), &mut bounds) };
        bounds[0]..=bounds[1]
    }

    /// How many of an integer's low bits are always zero.
    pub fn trailing_zeros(&self, value: Node) -> u32 {
        assert!(value.integer_bits().is_some());
        // SAFETY: it is a live integer.
        unsafe { carmine_trailing_zeros(self.raw, value.raw()) }
    }
}

impl Drop for Facts<'_> {
    fn drop(&mut self) {
        // SAFETY: it is ours, and is not used again.
        unsafe { carmine_drop_facts(self.raw) }
    }
}
