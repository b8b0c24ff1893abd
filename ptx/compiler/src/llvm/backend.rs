//! LLVM's optimiser and code generator for one processor.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;
use std::ffi::{CStr, c_char, c_void};
use std::rc::Rc;
use std::sync::{Once, OnceLock};

use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{self, CodeModel, FileType, InitializationConfig, RelocMode, TargetMachine, TargetTriple};
use inkwell::values::FunctionValue;
use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::{
    LLVMContextSetDiagnosticHandler, LLVMContextSetDiscardValueNames, LLVMDisposeMessage, LLVMGetDiagInfoDescription,
    LLVMGetDiagInfoSeverity,
};
use llvm_sys::error_handling::LLVMInstallFatalErrorHandler;
use llvm_sys::prelude::LLVMDiagnosticInfoRef;
use llvm_sys::support::LLVMParseCommandLineOptions;
use ptx_abi::hardware::HalfDot;
use ptx_abi::{CompileError, ErrorKind, Target};
use ptx_ir::Result;
use rustc_hash::FxHashMap;

use super::Facts;
use crate::gpu::Gpu;

const OPTIONS: &[&CStr] = &[
    // LLVM would take LDS that dynamic shared memory may need, at addresses that we have given out.
    c"-disable-promote-alloca-to-lds",
    // Shared and local addresses have 32 bits, as they do for AMD.
    c"-nvptx-short-ptr",
    // With fewer blocks than this, CodeGenPrepare goes over them all again after each change.
    c"-cgpp-huge-func=200",
    // A second search for loads that are not needed, after the PTX's own compiler and LLVM's EarlyCSE.
    c"-enable-gvn-memdep=false",
];

/// The options that keep and that omit each of [`Omissions::refinements`].
const REFINEMENTS: [[&CStr; 2]; 2] = [
    [c"-amdgpu-scalar-ir-passes=true", c"-amdgpu-scalar-ir-passes=false"],
    [c"-amdgpu-disable-unclustered-high-rp-reschedule=false", c"-amdgpu-disable-unclustered-high-rp-reschedule=true"],
];

thread_local! {
    /// The first error that LLVM has reported and carried on from.
    static REPORTED: RefCell<Option<String>> = const { RefCell::new(None) };
    /// The sum of the frames that it has reported.
    static FRAME_BYTES: Cell<u32> = const { Cell::new(0) };
    /// Setting a processor up takes as long as compiling a small kernel.
    static BACKENDS: RefCell<FxHashMap<(Machine, bool), Rc<Backend>>> = RefCell::default();
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Machine {
    Amd(Target),
    /// See `lower/nvidia`.
    Nvidia,
}

/// How the scheduler counts live registers.
#[derive(Clone, Copy)]
pub enum Counting {
    /// Follows each part of a tuple, which mostly gives better code.
    Exact,
    Generic,
    /// The schedulers do not run.
    Skipped,
}

/// What the code generator leaves out.
pub struct Omissions {
    /// By the names that `llc -debug-pass=Arguments` prints.
    pub passes: Vec<&'static str>,
    /// Strength reduction, value numbering, and a second schedule for each block that needs many registers.
    pub refinements: bool,
}

pub struct Generated {
    pub bytes: Vec<u8>,
    /// The sum of all functions' frames, after [`Backend::measure_frames`].
    pub frame_bytes: u32,
}

pub struct Backend {
    machine: TargetMachine,
    kind: Machine,
}

impl Backend {
    pub fn get(machine: Machine, optimize: bool) -> Result<Rc<Self>> {
        // Each time, because the linker sets all options back to their defaults.
        set_options(OPTIONS);
        BACKENDS.with_borrow_mut(|known| match known.entry((machine, optimize)) {
            Entry::Occupied(entry) => Ok(Rc::clone(entry.get())),
            Entry::Vacant(entry) => Ok(Rc::clone(entry.insert(Rc::new(Self::new(machine, optimize)?)))),
        })
    }

    fn new(machine: Machine, optimize: bool) -> Result<Self> {
        static INITIALIZE: Once = Once::new();
        INITIALIZE.call_once(|| {
            let parts = InitializationConfig { disassembler: false, ..Default::default() };
            targets::Target::initialize_amd_gpu(&parts);
            targets::Target::initialize_nvptx(&parts);
        });
        let (triple, processor, features) = match machine {
            Machine::Amd(target) => ("amdgcn-amd-amdhsa", target.name(), features(Gpu(target))),
            Machine::Nvidia => ("nvptx64-nvidia-cuda", "sm_90", "+ptx78"),
        };
        let triple = TargetTriple::create(triple);
        let kind = machine;
        let level = if optimize { OptimizationLevel::Aggressive } else { OptimizationLevel::Less };
        let machine = targets::Target::from_triple(&triple)
            .map_err(CompileError::internal)?
            .create_target_machine(&triple, processor, features, level, RelocMode::PIC, CodeModel::Default)
            .ok_or_else(|| CompileError::internal(format!("LLVM cannot compile for {processor}")))?;
        Ok(Self { machine, kind })
    }

    pub fn new_module<'c>(&self, context: &'c Context) -> Module<'c> {
        // SAFETY: the context is live. Passes would spend time on making their values' names unique.
        unsafe { LLVMContextSetDiscardValueNames(context.raw(), 1) };
        // SAFETY: the context is live, and the handler needs no state. Without one, LLVM exits on an error.
        unsafe { LLVMContextSetDiagnosticHandler(context.raw(), Some(note_diagnostic), std::ptr::null_mut()) };
        let module = context.create_module("kernel");
        module.set_triple(&self.machine.get_triple());
        module.set_data_layout(&self.machine.get_target_data().get_data_layout());
        let version = context.i32_type().const_int(500, false);
        module.add_basic_value_flag("amdhsa_code_object_version", FlagBehavior::Error, version);
        module
    }

    /// Works round the code generator's faults. No pass may follow it.
    pub fn legalize(&self, module: &Module) -> Result<()> {
        // The code generator would repair such loops itself, but LLVM 22 gives phis the wrong values when one branch
        // leads to two entries of a loop. Once critical edges are split, none does.
        if super::is_irreducible(module) {
            self.run(module, "function(lower-switch,break-crit-edges,fix-irreducible)")?;
        }
        if let Machine::Amd(target) = self.kind {
            super::keep_zeros(module, Gpu(target).names_narrowing());
            if needs_general_dot(Gpu(target)) {
                super::prevent_dots(module);
            }
        }
        reported()
    }

    pub fn is_amds(&self) -> bool {
        self.kind != Machine::Nvidia
    }

    pub fn facts(&self, function: FunctionValue) -> Facts<'_> {
        Facts::new(function, &self.machine)
    }

    pub fn run(&self, module: &Module, passes: &str) -> Result<()> {
        let options = PassBuilderOptions::create();
        options.set_loop_interleaving(false);
        module.run_passes(passes, &self.machine, options).map_err(CompileError::internal)
    }

    /// The code generator tells the size of a frame only in a warning.
    pub fn measure_frames(module: &Module) {
        let always_warn = module.get_context().create_string_attribute("warn-stack-size", "0");
        module.get_functions().for_each(|function| function.add_attribute(AttributeLoc::Function, always_warn));
    }

    pub fn generate(
        &self,
        module: &Module,
        form: FileType,
        counting: Counting,
        omissions: &Omissions,
    ) -> Result<Generated> {
        FRAME_BYTES.set(0);
        set_options(match counting {
            Counting::Exact => &[c"-amdgpu-use-amdgpu-trackers=true"],
            Counting::Generic => &[c"-amdgpu-use-amdgpu-trackers=false"],
            Counting::Skipped => &[c"-enable-misched=false", c"-enable-post-misched=false"],
        });
        set_options(&REFINEMENTS.map(|options| options[usize::from(omissions.refinements)]));
        let bytes = super::generate(&self.machine, module, form, &omissions.passes);
        reported().map(|()| Generated { bytes, frame_bytes: FRAME_BYTES.get() })
    }
}

/// Takes away what LLVM would fuse sums of products into, and NVIDIA's GPUs would not: `v_mad_f32` and `v_mad_mix_f32`,
/// which round twice, and `v_dot2_f32_f16`, which flushes subnormals.
fn features(gpu: Gpu) -> &'static str {
    match needs_general_dot(gpu) {
        true => "-mad-mac-f32-insts,-mad-mix-insts",
        false => "-mad-mac-f32-insts,-mad-mix-insts,-dot10-insts",
    }
}

/// Whether our own matrix products use `v_dot2_f32_f16`, so that LLVM must be kept from it in another way.
fn needs_general_dot(gpu: Gpu) -> bool {
    gpu.half_dot == Some(HalfDot::General)
}

fn set_options(options: &[&'static CStr]) {
    let arguments: Vec<_> = [c"carmine-compiler"].iter().chain(options).map(|option| option.as_ptr()).collect();
    // SAFETY: these are as many C strings as are stated, and they are static.
    unsafe { LLVMParseCommandLineOptions(arguments.len() as i32, arguments.as_ptr(), c"".as_ptr()) }
}

fn reported() -> Result<()> {
    REPORTED.take().map_or(Ok(()), |message| {
        let kind = if message.contains("exceeds limit") { ErrorKind::Limit } else { ErrorKind::Internal };
        Err(CompileError::new(kind, message))
    })
}

extern "C" fn note_diagnostic(diagnostic: LLVMDiagnosticInfoRef, _: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, whose description is a C string that we then own.
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            let text = LLVMGetDiagInfoDescription(diagnostic);
            let message = CStr::from_ptr(text).to_string_lossy().trim().replace('\n', " ");
            REPORTED.with_borrow_mut(|first| _ = first.get_or_insert(message));
            LLVMDisposeMessage(text);
        } else {
            FRAME_BYTES.set(FRAME_BYTES.get().saturating_add(super::carmine_frame_bytes(diagnostic)));
        }
    }
}

/// Has `report` called when LLVM cannot go on. The process ends after it.
pub fn on_fatal_error(report: fn(&str)) {
    static REPORT: OnceLock<fn(&str)> = OnceLock::new();

    extern "C" fn handle(reason: *const c_char) {
        if let Some(report) = REPORT.get() {
            // SAFETY: LLVM passes a C string.
            report(&unsafe { CStr::from_ptr(reason) }.to_string_lossy());
        }
        // SAFETY: always safe. LLVM would otherwise abort, and might leave a core file in the user's folder.
        unsafe { libc::_exit(1) }
    }

    REPORT.get_or_init(|| report);
    // SAFETY: the handler is a plain function.
    unsafe { LLVMInstallFatalErrorHandler(Some(handle)) }
}
