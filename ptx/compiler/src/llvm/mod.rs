//! The boundary with LLVM and lld: what inkwell lacks, made safe, and the back end.

mod backend;
mod facts;
mod node;

use std::ffi::{CString, c_char, c_void};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd};

pub use backend::{Backend, Counting, Generated, Machine, Omissions, on_fatal_error};
pub use facts::Facts;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::{FileType, TargetMachine};
use inkwell::types::{AsTypeRef, FunctionType};
use inkwell::values::{AsValueRef, BasicValueEnum, FunctionValue, InstructionValue, PointerValue};
use inkwell::{AtomicOrdering, AtomicRMWBinOp};
use llvm_sys::core::{LLVMBuildAtomicRMW, LLVMBuildFenceSyncScope, LLVMGetSyncScopeID, LLVMSetAtomicSyncScopeID};
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMModuleRef, LLVMTypeRef, LLVMValueRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;
pub use node::Node;
use ptx_abi::CompileError;
// LLVM's archives need zstd's symbols.
use zstd as _;

type Receive = extern "C" fn(*mut c_void, *const u8, usize);

unsafe extern "C" {
    fn carmine_declare_intrinsic(
        module: LLVMModuleRef,
        name: *const u8,
        length: usize,
        ty: LLVMTypeRef,
    ) -> LLVMValueRef;
    fn carmine_forbid_unrolling(back_edge: LLVMValueRef, and_hoisting: bool);
    fn carmine_rename_predecessor(block: LLVMBasicBlockRef, old: LLVMBasicBlockRef, new: LLVMBasicBlockRef);
    fn carmine_is_irreducible(module: LLVMModuleRef) -> bool;
    fn carmine_keeps_pinned_loops(module: LLVMModuleRef, mark: *const u8, length: usize) -> bool;
    fn carmine_keep_zeros(module: LLVMModuleRef, names_rounding: bool);
    fn carmine_prevent_dots(module: LLVMModuleRef);
    fn carmine_generate(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        as_text: bool,
        omitted: *const u8,
        length: usize,
        receiver: *mut c_void,
        receive: Receive,
    );
    fn carmine_link(object_path: *const c_char, receiver: *mut c_void, receive: Receive) -> bool;
    fn carmine_frame_bytes(diagnostic: llvm_sys::prelude::LLVMDiagnosticInfoRef) -> u32;
    fn carmine_fix_scratch(metadata: *mut u8, length: usize, bytes: u32) -> bool;
    fn carmine_kernel_property(metadata: *const u8, length: usize, key: *const u8, key_length: usize) -> i64;
}

/// A [`Receive`] whose receiver is a `Vec<u8>`.
extern "C" fn append(receiver: *mut c_void, bytes: *const u8, length: usize) {
    // SAFETY: `receiver` is such a vector, and the bytes are a C++ string's, which is never null.
    unsafe { (*receiver.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(bytes, length)) }
}

/// The overload of an intrinsic that has this type, if there is one.
pub fn declare_intrinsic<'c>(module: &Module<'c>, name: &str, ty: FunctionType<'c>) -> Option<FunctionValue<'c>> {
    // SAFETY: the module, name and type are live, and the result is a function of the module or null.
    unsafe {
        FunctionValue::new(carmine_declare_intrinsic(module.as_mut_ptr(), name.as_ptr(), name.len(), ty.as_type_ref()))
    }
}

pub fn verify(module: &Module) -> Result<(), CompileError> {
    module.verify().map_err(|error| CompileError::internal(error.to_string().trim().replace('\n', " ")))
}

/// The attribute of the call that pins the head of a loop.
pub const LOOP_HEAD: &str = "carmine-loop-head";

/// Checks that LLVM has made no loop of its own around lanes that deal with each other. Each loop that holds a pinned
/// head, at any depth, must pass one of its own in every round.
pub fn verify_pins(module: &Module) -> Result<(), CompileError> {
    // SAFETY: the module and the name are live.
    let holds = unsafe { carmine_keeps_pinned_loops(module.as_mut_ptr(), LOOP_HEAD.as_ptr(), LOOP_HEAD.len()) };
    holds.then_some(()).ok_or_else(|| CompileError::internal("LLVM has divided a loop in which threads synchronise"))
}

pub fn forbid_unrolling(back_edge: InstructionValue, and_hoisting: bool) {
    // SAFETY: the value is a live instruction.
    unsafe { carmine_forbid_unrolling(back_edge.as_value_ref(), and_hoisting) }
}

/// Tells a block's phis that what came from `old` now comes from `new`.
pub fn rename_predecessor(block: BasicBlock, old: BasicBlock, new: BasicBlock) {
    // SAFETY: the blocks are live.
    unsafe { carmine_rename_predecessor(block.as_mut_ptr(), old.as_mut_ptr(), new.as_mut_ptr()) }
}

fn is_irreducible(module: &Module) -> bool {
    // SAFETY: the module is live.
    unsafe { carmine_is_irreducible(module.as_mut_ptr()) }
}

fn keep_zeros(module: &Module, names_rounding: bool) {
    // SAFETY: the module is live and verified.
    unsafe { carmine_keep_zeros(module.as_mut_ptr(), names_rounding) }
}

/// See `dots.cpp`.
fn prevent_dots(module: &Module) {
    // SAFETY: the module is live.
    unsafe { carmine_prevent_dots(module.as_mut_ptr()) }
}

/// Runs the code generator without the passes that have these names.
fn generate(machine: &TargetMachine, module: &Module, form: FileType, omitted: &[&str]) -> Vec<u8> {
    let (machine, module, as_text) = (machine.as_mut_ptr(), module.as_mut_ptr(), form == FileType::Assembly);
    let (omitted, mut bytes) = (omitted.join(","), Vec::<u8>::new());
    // SAFETY: the machine, the module and the names are live, and `append` is only called before this returns.
    unsafe {
        carmine_generate(machine, module, as_text, omitted.as_ptr(), omitted.len(), (&raw mut bytes).cast(), append)
    };
    bytes
}

/// Unlike inkwell's, this also updates floats and vectors.
pub fn build_atomic_update<'c>(
    builder: &Builder<'c>,
    update: AtomicRMWBinOp,
    pointer: PointerValue<'c>,
    value: BasicValueEnum<'c>,
    ordering: AtomicOrdering,
) -> BasicValueEnum<'c> {
    let (pointer, value) = (pointer.as_value_ref(), value.as_value_ref());
    // SAFETY: the builder is inside a block of the context that the values belong to.
    unsafe {
        BasicValueEnum::new(LLVMBuildAtomicRMW(builder.as_mut_ptr(), update.into(), pointer, value, ordering.into(), 0))
    }
}

pub fn build_fence(context: &Context, builder: &Builder, ordering: AtomicOrdering, scope: &str) {
    // SAFETY: the builder is inside a block of this context.
    unsafe { LLVMBuildFenceSyncScope(builder.as_mut_ptr(), ordering.into(), scope_id(context, scope), c"".as_ptr()) };
}

/// `atomic` must be an atomic instruction.
pub fn set_sync_scope(context: &Context, atomic: InstructionValue, scope: &str) {
    // SAFETY: the instruction is live, and LLVM finds its kind by itself.
    unsafe { LLVMSetAtomicSyncScopeID(atomic.as_value_ref(), scope_id(context, scope)) }
}

fn scope_id(context: &Context, scope: &str) -> u32 {
    // SAFETY: the context and the name are live.
    unsafe { LLVMGetSyncScopeID(context.raw(), scope.as_ptr().cast(), scope.len()) }
}

/// Links a relocatable object into a code object. Nothing touches the disk: the one output that lld does not first
/// write beside its final place is standard output, so this takes that over for good.
pub fn link(object: &[u8]) -> io::Result<Vec<u8>> {
    let (mut input, mut output) = (file_in_memory()?, file_in_memory()?);
    input.write_all(object)?;
    let path = CString::new(format!("/proc/self/fd/{}", input.as_raw_fd()))?;
    // SAFETY: both descriptors are open.
    if unsafe { libc::dup2(output.as_raw_fd(), libc::STDOUT_FILENO) } == -1 {
        return Err(io::Error::last_os_error());
    }
    let mut complaint = Vec::<u8>::new();
    // SAFETY: the path is a C string, and `append` is only called before this returns.
    if !unsafe { carmine_link(path.as_ptr(), (&raw mut complaint).cast(), append) } {
        return Err(io::Error::other(String::from_utf8_lossy(&complaint).trim()));
    }
    let mut code = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut code)?;
    Ok(code)
}

fn file_in_memory() -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that comes back is new and ours.
    unsafe {
        match libc::memfd_create(c"carmine-compiler".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// A number or flag, such as `.vgpr_count`, from the MessagePack metadata of a code object with one kernel.
pub fn kernel_property(metadata: &[u8], key: &str) -> Option<u32> {
    // SAFETY: both buffers are live and have the lengths given.
    unsafe { carmine_kernel_property(metadata.as_ptr(), metadata.len(), key.as_ptr(), key.len()) }.try_into().ok()
}

/// Has that metadata say that the kernel needs exactly so much scratch memory. Returns whether it could.
pub fn fix_scratch(metadata: &mut [u8], bytes: u32) -> bool {
    // SAFETY: the buffer is live and has the length given.
    unsafe { carmine_fix_scratch(metadata.as_mut_ptr(), metadata.len(), bytes) }
}
