//! What differs when a kernel is compiled back to PTX, for NVIDIA's GPUs.
//!
//! That runs the half of the compiler that is not about AMD on real hardware. Arithmetic, comparisons, plain memory
//! accesses, calls and control flow are lowered and optimised as ever. An instruction whose lowering needs AMD's
//! hardware stays as it was written, in [`original`], and variables keep their names.

mod original;

use inkwell::attributes::AttributeLoc;
use inkwell::module::Linkage;
use inkwell::values::FunctionValue;
use original::{keeps, repeat};
use ptx_abi::services::Fault;
use ptx_abi::{CompileError, Request};
use ptx_ir::{Action, Address, Base, Callee, Instruction, Operand, Program, Storage, VariableId};
use ptx_parser::{Axis, LaneRelation, SpecialRegister};

use crate::emit::{Effect, Emitter, I32, I64, Platform, Result, Space, Type, Value};

const KERNEL_CONVENTION: u32 = 71;

pub struct Nvidia(());

impl Nvidia {
    /// Refuses a kernel that would not become one self-contained body, or that has an operand which cannot be written.
    pub fn accepting(request: &Request, program: &Program) -> Result<Self> {
        let calls_system = |action: &Action| matches!(action, Action::Call { callee: Callee::System(_), .. });
        let feature = if !request.indirect_targets.is_empty() {
            "calls through pointers"
        } else if program.functions.ids().any(|id| program.recurses(id)) {
            "recursion"
        } else if program.instructions().any(|instruction| calls_system(&instruction.action)) {
            "printf, assert or malloc"
        } else {
            let check =
                |instruction: &Instruction| check_operands(program, instruction).map_err(|it| instruction.blame(it));
            return program.instructions().try_for_each(check).map(|()| Self(()));
        };
        Err(CompileError::unsupported(format!("it uses {feature}, which cannot be compiled for sm_90")))
    }
}

impl Platform for Nvidia {
    fn describe(&self, e: &Emitter, function: FunctionValue, is_kernel: bool) {
        if is_kernel {
            function.set_call_conventions(KERNEL_CONVENTION);
        } else {
            function.set_linkage(Linkage::Internal);
            function.add_attribute(AttributeLoc::Function, e.attribute("alwaysinline", 0));
        }
    }

    fn special_register<'c>(&self, e: &Emitter<'c>, register: SpecialRegister) -> Value<'c> {
        let name = intrinsic_name(register).expect("the program was accepted");
        e.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}"), Type::integer(register.bits()), &[])
    }

    fn variable_address<'c>(&self, e: &Emitter<'c>, id: VariableId) -> Value<'c> {
        let variable = &e.program.variables[id];
        match variable.storage {
            // Its declaration may be in the body that is being replaced. LLVM writes this one into the new body.
            Storage::Shared => {
                let name = format!("carmine_shared_{id:?}");
                let global = e.module.get_global(&name).unwrap_or_else(|| {
                    let ty = e.context.i8_type().array_type(variable.size as u32);
                    let global = e.module.add_global(ty, Some(Space::Shared.into()), &name);
                    global.set_linkage(Linkage::Internal);
                    global.set_initializer(&ty.get_undef());
                    global.set_alignment(variable.alignment);
                    global
                });
                e.address_of(Value(global.as_pointer_value().into()))
            }
            _ => {
                let (ty, constraint) =
                    if variable.storage == Storage::DynamicShared { (I32, "=r") } else { (I64, "=l") };
                let text = format!("mov.u{} $0, {};", ty.bits(), variable.name.replace('$', "$$"));
                e.assembly(&text, constraint, Effect::None, [ty], &[])[0]
            }
        }
    }

    fn variable_pointer<'c>(&self, e: &Emitter<'c>, id: VariableId) -> Value<'c> {
        let space = pointer_space(&e.program.variables[id].storage).expect("the program was accepted");
        e.pointer(self.variable_address(e, id), space)
    }

    fn trap(&self, e: &Emitter, _: Fault) {
        e.assembly("trap;", "~{memory}", Effect::Ordered, [], &[]);
    }

    fn pass_through(&self, e: &Emitter, instruction: &Instruction) -> Result<bool> {
        match &instruction.action {
            Action::Ptx { op, signature, .. } if keeps(op) => {
                repeat(e, op, &signature.mnemonic, instruction).map(|()| true)
            }
            _ => Ok(false),
        }
    }
}

fn check_operands(program: &Program, instruction: &Instruction) -> Result<()> {
    let check = |leaf: &Operand| {
        let variable = match *leaf {
            Operand::Special(register) => return intrinsic_name(register).map(drop),
            Operand::AddressOf(Address { base, .. }) | Operand::Memory(Address { base, .. }) => match base {
                Base::Variable(variable) | Base::Element(variable, _) => variable,
                Base::Zero | Base::Register(_) => return Ok(()),
            },
            _ => return Ok(()),
        };
        let needs_pointer = match instruction.op() {
            Some(op) => matches!(leaf, Operand::Memory(_)) && !keeps(op),
            None => program.passed_variable(leaf).is_some(),
        };
        match &program.variables[variable].storage {
            Storage::Reference(_) => Err(refusal("a texture or surface reference")),
            storage if needs_pointer => pointer_space(storage).map(drop),
            _ => Ok(()),
        }
    };
    let mut errors = Vec::new();
    for source in instruction.operands().1 {
        source.for_each_leaf(&mut |leaf| errors.extend(check(leaf).err()));
    }
    errors.into_iter().next().map_or(Ok(()), Err)
}

fn pointer_space(storage: &Storage) -> Result<Space> {
    match storage {
        Storage::Global(_) => Ok(Space::Global),
        Storage::Shared | Storage::DynamicShared => Ok(Space::Shared),
        Storage::Frame => Ok(Space::Private),
        _ => Err(refusal("a parameter or constant outside its own space")),
    }
}

fn intrinsic_name(register: SpecialRegister) -> Result<String> {
    use SpecialRegister::*;
    let along = |name: &str, axis: Axis| format!("{name}.{}", ["x", "y", "z"][axis as usize]);
    Ok(match register {
        ThreadIndex(axis) => along("tid", axis),
        BlockSize(axis) => along("ntid", axis),
        BlockIndex(axis) => along("ctaid", axis),
        GridSize(axis) => along("nctaid", axis),
        Lane => "laneid".into(),
        LaneMask(LaneRelation::Equal) => "lanemask.eq".into(),
        LaneMask(LaneRelation::Below) => "lanemask.lt".into(),
        LaneMask(LaneRelation::AtOrBelow) => "lanemask.le".into(),
        LaneMask(LaneRelation::Above) => "lanemask.gt".into(),
        LaneMask(LaneRelation::AtOrAbove) => "lanemask.ge".into(),
        Warp => "warpid".into(),
        Multiprocessor => "smid".into(),
        ClockLow => "clock".into(),
        Clock => "clock64".into(),
        Timer => "globaltimer".into(),
        Environment(number) => format!("envreg{number}"),
        DynamicSharedSize => "dynamic_smem_size".into(),
        _ => return Err(refusal("a rare special register")),
    })
}

fn refusal(what: &str) -> CompileError {
    CompileError::unsupported(format!("uses {what}, which cannot be compiled for sm_90"))
}
