//! Calls to LLVM's intrinsics and to inline assembly.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::types::{BasicMetadataTypeEnum, BasicType, FunctionType};
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, CallSiteValue, FunctionValue};

use super::{Emitter, Type, Value, built};
use crate::llvm;

/// What LLVM must assume of inline assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The results depend on this lane's operands alone: it may be merged, moved or dropped.
    None,
    /// The same, but it keeps to its block, and so does what it reads.
    Convergent,
    /// It stays where it is, with the lanes that it was written for.
    Ordered,
}

impl<'c> Emitter<'c> {
    /// Calls an intrinsic by its plain name, such as `llvm.fma`; the overload follows from the types.
    pub fn intrinsic(&self, name: &str, result: impl Into<Type>, arguments: &[Value<'c>]) -> Value<'c> {
        let [result] = self.intrinsic_with(name, [result.into()], arguments);
        result
    }

    /// Calls an intrinsic whose result has the type of its first argument.
    pub fn apply(&self, name: &str, arguments: &[Value<'c>]) -> Value<'c> {
        self.intrinsic(name, arguments[0].ty(), arguments)
    }

    /// Calls an intrinsic that has no result.
    pub fn perform(&self, name: &str, arguments: &[Value<'c>]) {
        self.intrinsic_with(name, [], arguments);
    }

    /// Calls an intrinsic with any number of results.
    pub fn intrinsic_with<const N: usize>(
        &self,
        name: &str,
        results: [Type; N],
        arguments: &[Value<'c>],
    ) -> [Value<'c>; N] {
        let ty = self.function_type(&results, arguments.iter().map(|argument| argument.ty()));
        let function = llvm::declare_intrinsic(&self.module, name, ty);
        let values = self.call(function.unwrap_or_else(|| panic!("`{name}` is no intrinsic of type {ty}")), arguments);
        std::array::from_fn(|index| values[index])
    }

    /// Runs AMDGPU assembly, with operands `$0`, `$1`... and constraints such as `=v,v,s`. LLVM adds no wait states
    /// or counter waits inside it.
    pub fn assembly<const N: usize>(
        &self,
        text: &str,
        constraints: &str,
        effect: Effect,
        results: [Type; N],
        arguments: &[Value<'c>],
    ) -> [Value<'c>; N] {
        let values = self.assembly_with(text, constraints, effect, &results, arguments);
        std::array::from_fn(|index| values[index])
    }

    /// The same, with a number of results that is not known beforehand.
    pub fn assembly_with(
        &self,
        text: &str,
        constraints: &str,
        effect: Effect,
        results: &[Type],
        arguments: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let ty = self.function_type(results, arguments.iter().map(|argument| argument.ty()));
        let ordered = effect == Effect::Ordered;
        let code = self.context.create_inline_asm(ty, text.into(), constraints.into(), ordered, false, None, false);
        let call = built(self.builder.build_indirect_call(ty, code, &raw_arguments(arguments), ""));
        // A `memory` attribute of zero allows no access.
        let particular: &[_] = match effect {
            Effect::None => &["memory"],
            Effect::Convergent => &["memory", "convergent"],
            Effect::Ordered => &["convergent"],
        };
        for name in ["nounwind", "willreturn"].iter().chain(particular) {
            call.add_attribute(AttributeLoc::Function, self.attribute(name, 0));
        }
        self.call_results(call)
    }

    /// The same value, of which LLVM then knows nothing. It costs no instruction.
    pub fn hide(&self, value: Value<'c>) -> Value<'c> {
        self.hide_with(Effect::None, value)
    }

    /// The same, with a limit on how LLVM may move it.
    pub fn hide_with(&self, effect: Effect, value: Value<'c>) -> Value<'c> {
        self.assembly("", "=v,0", effect, [value.ty()], &[value])[0]
    }

    /// Marks the head or the latch of a loop with a call that LLVM may neither copy onto one side of a branch nor lead
    /// lanes around. It becomes no instruction. [`llvm::verify_pins`] looks for the heads.
    pub fn pin(&self, is_head: bool) {
        self.perform("llvm.sideeffect", &[]);
        let call = CallSiteValue::try_from(self.last_instruction()).expect("it is a call");
        call.add_attribute(AttributeLoc::Function, self.attribute("convergent", 0));
        if is_head {
            call.add_attribute(AttributeLoc::Function, self.context.create_string_attribute(llvm::LOOP_HEAD, ""));
        }
    }

    pub fn call(&self, function: FunctionValue<'c>, arguments: &[Value<'c>]) -> Vec<Value<'c>> {
        let call = built(self.builder.build_call(function, &raw_arguments(arguments), ""));
        call.set_call_convention(function.get_call_conventions());
        self.call_results(call)
    }

    /// Several results are returned as a structure.
    pub fn function_type(&self, results: &[Type], parameters: impl Iterator<Item = Type>) -> FunctionType<'c> {
        let parameters: Vec<BasicMetadataTypeEnum> = parameters.map(|ty| self.llvm_type(ty).into()).collect();
        match results.iter().map(|&ty| self.llvm_type(ty)).collect::<Vec<_>>().as_slice() {
            [] => self.context.void_type().fn_type(&parameters, false),
            [only] => only.fn_type(&parameters, false),
            several => self.context.struct_type(several, false).fn_type(&parameters, false),
        }
    }

    pub fn attribute(&self, name: &str, value: u64) -> Attribute {
        self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
    }

    fn call_results(&self, call: CallSiteValue<'c>) -> Vec<Value<'c>> {
        match call.try_as_basic_value().basic() {
            Some(BasicValueEnum::StructValue(fields)) => (0..fields.get_type().count_fields())
                .map(|index| Value(built(self.builder.build_extract_value(fields, index, ""))))
                .collect(),
            other => other.map(Value).into_iter().collect(),
        }
    }
}

fn raw_arguments<'c>(arguments: &[Value<'c>]) -> Vec<BasicMetadataValueEnum<'c>> {
    arguments.iter().map(|argument| argument.0.into()).collect()
}
