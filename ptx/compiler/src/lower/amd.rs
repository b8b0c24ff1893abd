//! AMD's GPUs as a [`Platform`].

use inkwell::attributes::AttributeLoc;
use inkwell::module::Linkage;
use inkwell::values::FunctionValue;
use ptx_abi::services::Fault;
use ptx_abi::texture::IS_REFERENCE;
use ptx_abi::{Slot, Symbol};
use ptx_ir::{Instruction, Storage, VariableId};
use ptx_parser::SpecialRegister;

use super::{functions, special, system};
use crate::emit::{Emitter, I32, Platform, Result, Space, Value};

pub struct Amd;

impl Platform for Amd {
    fn describe(&self, e: &Emitter, function: FunctionValue, is_kernel: bool) {
        if is_kernel {
            functions::describe_kernel(e, function);
        } else {
            function.set_linkage(Linkage::Internal);
            function.add_attribute(AttributeLoc::Param(0), e.attribute("inreg", 0));
        }
    }

    fn special_register<'c>(&self, e: &Emitter<'c>, register: SpecialRegister) -> Value<'c> {
        special::read(e, register)
    }

    fn variable_address<'c>(&self, e: &Emitter<'c>, id: VariableId) -> Value<'c> {
        match e.program.variables[id].storage {
            Storage::KernelParameter(offset) => e.constant(I32, offset),
            Storage::Shared | Storage::DynamicShared => e.constant(I32, e.shared.offset(id)),
            Storage::Reference(_) => e.constant(I32, IS_REFERENCE | e.reference_offset(id)),
            Storage::Global(_) | Storage::Constant(_) | Storage::Frame => e.address_of(e.variable_pointer(id)),
        }
    }

    fn variable_pointer<'c>(&self, e: &Emitter<'c>, id: VariableId) -> Value<'c> {
        let from_table = |symbol: &Symbol, space| e.pointer(e.slot(Slot::Variable(symbol.clone())), space);
        match &e.program.variables[id].storage {
            Storage::Global(symbol) => from_table(symbol, Space::Global),
            Storage::Constant(symbol) => from_table(symbol, Space::Constant),
            Storage::Shared | Storage::DynamicShared => e.pointer(self.variable_address(e, id), Space::Shared),
            Storage::KernelParameter(offset) => e.offset(e.arguments(), *offset),
            Storage::Reference(_) | Storage::Frame => unreachable!("it is not memory outside the frame"),
        }
    }

    fn trap(&self, e: &Emitter, fault: Fault) {
        system::trap(e, fault);
    }

    fn pass_through(&self, _: &Emitter, _: &Instruction) -> Result<bool> {
        Ok(false)
    }
}
