//! The vocabulary that instruction families are lowered in.
//!
//! An [`Emitter`] builds the LLVM module of one program, a function at a time. The IR has checked every operand against
//! its signature, so the emitter panics when it is misused, which the worker reports as a fault of ours.

mod access;
mod addresses;
mod calls;
mod flow;
mod operands;
mod platform;
mod residency;
mod runtime;
mod types;
mod values;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

pub use access::{Among, Ordering, Update};
pub use calls::Effect;
pub use flow::Cell;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::types::BasicTypeEnum;
use inkwell::values::FunctionValue;
pub use operands::{exactly, literal};
pub use platform::Platform;
use ptx_abi::{Emit, Options, Request, Slot, Uses};
pub use ptx_ir::Result;
use ptx_ir::{Function, FunctionId, Program, VariableId};
pub use residency::Carried;
pub use runtime::TABLE;
use rustc_hash::FxHashMap;
pub use types::{BF16, F16, F32, F64, I1, I8, I16, I32, I64, Space, Type, Value};
pub use values::Term;

use crate::gpu::Gpu;
use crate::shared::SharedLayout;
use crate::stack::StackLayout;

pub struct Emitter<'c> {
    pub context: &'c Context,
    pub module: Module<'c>,
    pub builder: Builder<'c>,
    pub program: &'c Program,
    pub gpu: Gpu,
    pub platform: &'c dyn Platform,
    pub options: Options,
    pub shared: SharedLayout,
    pub stack: StackLayout,
    /// If there are any, each block draws a ticket or claims a slot as it starts.
    pub carried: Vec<Carried>,
    /// Whether the hardware flushes f32 subnormals in this program.
    pub flushes_subnormals: bool,
    /// Whether the program has a fence, acquire or release that reaches beyond a block.
    orders_across_blocks: bool,
    /// What the code so far needs of the runtime.
    pub uses: RefCell<Uses>,
    table: RefCell<Vec<Slot>>,
    frame: RefCell<Option<Rc<Frame<'c>>>>,
}

/// The function that is being emitted.
pub struct Frame<'c> {
    pub source: &'c Function,
    pub function: FunctionValue<'c>,
    /// Allocates and initialises; it gets its terminator when the function is complete.
    prologue: BasicBlock<'c>,
    registers: Vec<Home<'c>>,
    cells: RefCell<FxHashMap<&'static str, Cell<'c>>>,
    /// A pointer to each variable in scratch memory, and the local address of each on the second stack.
    variables: RefCell<FxHashMap<VariableId, Value<'c>>>,
}

/// Where a register is kept, from when it is first used.
enum Home<'c> {
    /// It is written once, before any read.
    Value(OnceCell<Value<'c>>),
    Cell(OnceCell<Cell<'c>>),
}

impl<'c> Emitter<'c> {
    pub fn new(
        module: Module<'c>,
        context: &'c Context,
        program: &'c Program,
        request: &Request,
        platform: &'c dyn Platform,
    ) -> Result<Self> {
        let gpu = Gpu(request.target);
        let shared = SharedLayout::new(program, request.target, request.options.shared)?;
        let (stack, carried) = if request.emit == Emit::Nvidia {
            (StackLayout::unchecked(), Vec::new())
        } else {
            let stack = StackLayout::new(program, request.options);
            let carried = Carried::needed(program, gpu, &shared, &stack);
            (stack, carried)
        };
        Ok(Self {
            context,
            module,
            builder: context.create_builder(),
            program,
            gpu,
            platform,
            options: request.options,
            shared,
            stack,
            flushes_subnormals: crate::subnormals::may_flush(program),
            orders_across_blocks: program
                .instructions()
                .any(|instruction| instruction.effects().orders_across_blocks()),
            uses: RefCell::new(Uses {
                waits: crate::waits::may_wait(program),
                residency: !carried.is_empty(),
                slots: carried.iter().any(|value| value.needs_slot()),
                ..Uses::default()
            }),
            carried,
            table: RefCell::default(),
            frame: RefCell::default(),
        })
    }

    /// Emits the body of `function`, whose first parameter points to the kernel's arguments.
    pub fn define(&self, id: FunctionId, function: FunctionValue<'c>, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let source = &self.program.functions[id];
        let prologue = self.context.append_basic_block(function, "");
        let home = |is_value| if is_value { Home::Value(OnceCell::new()) } else { Home::Cell(OnceCell::new()) };
        self.frame.replace(Some(Rc::new(Frame {
            source,
            function,
            prologue,
            registers: source.assigned_once().into_iter().map(home).collect(),
            cells: RefCell::default(),
            variables: RefCell::default(),
        })));
        let start = self.block();
        self.enter(start);
        body()?;
        self.enter(prologue);
        self.jump(start);
        Ok(())
    }

    pub fn frame(&self) -> Rc<Frame<'c>> {
        self.frame.borrow().clone().expect("a function is being emitted")
    }

    pub fn llvm_type(&self, ty: Type) -> BasicTypeEnum<'c> {
        ty.llvm(self.context)
    }
}

/// Unwraps one of inkwell's results, which fail only when it is misused.
#[track_caller]
pub fn built<T, E: std::fmt::Display>(result: std::result::Result<T, E>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("LLVM refused an instruction: {error}"),
    }
}
