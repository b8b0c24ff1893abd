//! Values and addresses.

use ptx_abi::residency::MAX_LOCAL_BYTES;
use ptx_abi::{CompileError, ErrorKind};
use ptx_parser::ScalarType::{self, B8, B16, B32, B64, B128, BF16, BF16x2, F16, F16x2, Pred};
use ptx_parser::{Immediate, StateSpace};

use super::{Checker, ensure};
use crate::{Address, Base, Operand, RegisterId, Result, Storage, Variable, VariableId};

impl Checker<'_> {
    pub(super) fn read(&self, operand: &Operand, ty: ScalarType) -> Result<()> {
        match *operand {
            Operand::Register(register) => self.holds(register, ty),
            Operand::Not(register) if ty == Pred => self.holds(register, ty),
            Operand::Immediate(Immediate::Signed(_) | Immediate::Unsigned(_)) | Operand::Special(_) => Ok(()),
            Operand::Immediate(Immediate::F32(_) | Immediate::F64(_)) => {
                // An untyped operand takes the bits of a float of its width.
                let fits = if ty.is_float() { !matches!(ty, F16x2 | BF16x2) } else { matches!(ty.bits(), 32 | 64) };
                ensure(fits, "has a floating-point constant where it needs an integer")
            }
            Operand::AddressOf(address) => self.address_value(address, ty),
            Operand::Vector(ref elements) => {
                let ty = element_type(ty, elements.len())?;
                elements.iter().try_for_each(|element| self.read(element, ty))
            }
            _ => Err(CompileError::invalid("has an operand of the wrong form")),
        }
    }

    pub(super) fn written(&self, operand: &Operand, ty: ScalarType) -> Result<()> {
        match *operand {
            Operand::Sink => Ok(()),
            Operand::Register(register) => self.holds(register, ty),
            Operand::Vector(ref elements) => {
                let ty = element_type(ty, elements.len())?;
                elements.iter().try_for_each(|element| self.written(element, ty))
            }
            _ => Err(CompileError::invalid("has a destination that is not a register")),
        }
    }

    pub(super) fn address(&self, operand: &Operand, space: Option<StateSpace>, is_written: bool) -> Result<()> {
        let Operand::Memory(Address { base, .. }) = *operand else {
            return Err(CompileError::invalid("needs an address in brackets"));
        };
        let mut reached = space;
        match base {
            Base::Zero => {}
            Base::Register(register) => {
                let is_offset = matches!(space, Some(StateSpace::Shared | StateSpace::Local | StateSpace::Param));
                if self.function.registers[register].ty.bits() < 64 && !is_offset {
                    return Err(narrow_address());
                }
            }
            Base::Variable(id) | Base::Element(id, _) => {
                let Variable { name, storage, .. } = self.variable(id)?;
                if *reached.get_or_insert(storage.space()) != storage.space() {
                    return Err(CompileError::invalid(format!("names a space that `{name}` is not in")));
                }
                if matches!(storage, Storage::Reference(_)) {
                    return Err(CompileError::invalid(format!("uses the reference `{name}` as memory")));
                }
            }
        }
        let is_constant = matches!(reached, Some(StateSpace::Const | StateSpace::Param));
        ensure(!(is_written && is_constant), "writes to constant memory or a kernel's parameter")
    }

    fn address_value(&self, address: Address, ty: ScalarType) -> Result<()> {
        match address.base {
            Base::Zero => {}
            Base::Register(register) => self.holds(register, ty)?,
            Base::Variable(id) | Base::Element(id, _) => {
                if matches!(self.variable(id)?.storage, Storage::Global(_) | Storage::Constant(_)) && ty.bits() < 64 {
                    return Err(narrow_address());
                }
            }
        }
        ensure(ty != Pred, "has a number where it needs a predicate")
    }

    pub(super) fn variable(&self, id: VariableId) -> Result<&Variable> {
        let variable = &self.program.variables[id];
        let is_declared = variable.storage == Storage::Frame && self.program.explicit_stack != Some(id);
        if is_declared && variable.size.max(variable.alignment.into()) > MAX_LOCAL_BYTES.into() {
            let message = format!("uses `{}`, which is larger than a thread's local memory", variable.name);
            return Err(CompileError::new(ErrorKind::Limit, message));
        }
        Ok(variable)
    }

    pub(super) fn holds(&self, register: RegisterId, ty: ScalarType) -> Result<()> {
        match (self.function.registers[register].ty.bits(), ty.bits()) {
            (1, 2..) => Err(CompileError::invalid("has a predicate where it needs a number")),
            (2.., 1) => Err(CompileError::invalid("has a number where it needs a predicate")),
            (has, needs) if has < needs => {
                Err(CompileError::invalid(format!("has a register of {has} bits where it needs {needs}")))
            }
            _ => Ok(()),
        }
    }
}

/// The type of each of `count` operands that together hold a `ty`.
fn element_type(ty: ScalarType, count: usize) -> Result<ScalarType> {
    let share = match (ty, count) {
        (_, 1) => Some(ty),
        (F16x2, 2) => Some(F16),
        (BF16x2, 2) => Some(BF16),
        _ => [B8, B16, B32, B64, B128].into_iter().find(|part| part.bits() as usize * count == ty.bits() as usize),
    };
    share.ok_or_else(|| CompileError::invalid(format!("cannot divide {} bits among {count} operands", ty.bits())))
}

fn narrow_address() -> CompileError {
    CompileError::unsupported("keeps a global, constant or generic address in 32 bits, which is not supported")
}
