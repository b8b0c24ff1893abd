//! Reads and writes an instruction's operands as the types that the instruction names.
//!
//! The IR has checked them against the instruction's signature: see [`ptx_ir::signature::Role`].

use ptx_ir::{Operand, RegisterId};
use ptx_parser::{Immediate, ScalarType};

use super::{Emitter, F32, F64, Home, I1, Type, Value};

/// The operands of an instruction that takes exactly `N`: `let [d, a, b] = exactly(operands)`.
pub fn exactly<const N: usize>(operands: &[Operand]) -> &[Operand; N] {
    operands.try_into().expect("the signature has this many operands")
}

/// The value of an operand that must be an integer constant.
pub fn literal(operand: &Operand) -> u64 {
    operand.as_integer().expect("the signature has a literal here")
}

impl<'c> Emitter<'c> {
    /// The operand's value as `ty`. A vector operand is packed, its first element lowest.
    pub fn read(&self, operand: &Operand, ty: impl Into<Type>) -> Value<'c> {
        let ty = ty.into();
        match operand {
            Operand::Register(register) => self.narrow(self.register(*register), ty),
            Operand::Not(register) => self.not(self.narrow(self.register(*register), ty)),
            Operand::Immediate(immediate) => self.immediate(*immediate, ty),
            Operand::Special(register) => {
                let value = self.platform.special_register(self, *register);
                self.bitcast(self.resize(value, Type::integer(ty.bits()), false), ty)
            }
            Operand::AddressOf(address) => self.narrow(self.address_value(address, ty.bits()), ty),
            Operand::Vector(elements) => {
                let element = element_type(ty, elements.len());
                self.bitcast(self.pack(&self.read_vector(operand, element, elements.len())), ty)
            }
            _ => unreachable!("{operand} is no value"),
        }
    }

    /// Reads several operands of one type: `let [a, b] = e.read_all([a, b], ty)`.
    pub fn read_all<const N: usize>(&self, operands: [&Operand; N], ty: impl Into<Type>) -> [Value<'c>; N] {
        let ty = ty.into();
        operands.map(|operand| self.read(operand, ty))
    }

    /// The sources of an instruction that has a destination and then `N` operands of one type.
    pub fn sources<const N: usize>(&self, operands: &[Operand], ty: impl Into<Type>) -> [Value<'c>; N] {
        self.read_all(exactly(&operands[1..]).each_ref(), ty)
    }

    /// The elements of `{a, b, ...}`, of which there must be `count`. One element needs no braces.
    pub fn read_vector(&self, operand: &Operand, element: impl Into<Type>, count: usize) -> Vec<Value<'c>> {
        let element = element.into();
        elements(operand, count).iter().map(|operand| self.read(operand, element)).collect()
    }

    /// Gives `value` to a register, a sink or, in equal parts, a vector of them. Read every source first.
    pub fn write(&self, operand: &Operand, value: Value<'c>) {
        self.write_extended(operand, value, false)
    }

    /// Like [`write`](Self::write), but a wider register gets the sign if `signed`.
    pub fn write_extended(&self, operand: &Operand, value: Value<'c>, signed: bool) {
        match operand {
            Operand::Sink => {}
            Operand::Register(register) => {
                let ty = Type::from(self.register_type(*register));
                let value = match value.bits() == ty.bits() {
                    true => value,
                    false => self.resize(self.to_bits(value), Type::integer(ty.bits()), signed),
                };
                self.set_register(*register, value);
            }
            Operand::Vector(elements) => {
                if let [only] = &elements[..] {
                    return self.write_extended(only, value, signed);
                }
                let parts = element_type(value.ty(), elements.len()).vector(elements.len() as u32);
                let parts = self.unpack(self.bitcast(value, parts));
                elements.iter().zip(parts).for_each(|(element, part)| self.write_extended(element, part, signed))
            }
            _ => unreachable!("{operand} is no destination"),
        }
    }

    /// Gives one value to each element of `{a, b, ...}`.
    pub fn write_vector(&self, operand: &Operand, values: &[Value<'c>]) {
        elements(operand, values.len()).iter().zip(values).for_each(|(operand, &value)| self.write(operand, value))
    }

    pub fn register_type(&self, register: RegisterId) -> ScalarType {
        self.frame().source.registers[register].ty
    }

    /// A register's value, in its declared type.
    pub fn register(&self, register: RegisterId) -> Value<'c> {
        let ty = self.register_type(register);
        match &self.frame().registers[register.index()] {
            Home::Value(value) => value.get().copied().unwrap_or_else(|| self.zero(ty)),
            Home::Cell(cell) => self.get(*cell.get_or_init(|| self.cell(ty))),
        }
    }

    /// Sets a register to a value of its width. No instruction may do so under a condition of its own.
    pub fn set_register(&self, register: RegisterId, value: Value<'c>) {
        let value = self.bitcast(value, self.register_type(register));
        match &self.frame().registers[register.index()] {
            Home::Value(home) => home.set(value).expect("only one instruction writes it"),
            Home::Cell(cell) => self.set(*cell.get_or_init(|| self.cell(value.ty())), value),
        }
    }

    fn narrow(&self, value: Value<'c>, ty: Type) -> Value<'c> {
        let fitted =
            if value.bits() == ty.bits() { value } else { self.trunc(self.to_bits(value), Type::integer(ty.bits())) };
        self.bitcast(fitted, ty)
    }

    fn immediate(&self, immediate: Immediate, ty: Type) -> Value<'c> {
        let bits = Type::integer(ty.bits());
        let float = match immediate {
            Immediate::Signed(_) | Immediate::Unsigned(_) if ty == I1 => {
                return self.constant(I1, immediate.as_integer() != Some(0));
            }
            Immediate::Signed(value) if ty == F32 || ty == F64 => return self.constant(ty, value),
            Immediate::Signed(value) => return self.bitcast(self.constant(bits, value), ty),
            Immediate::Unsigned(value) if ty == F32 || ty == F64 => return self.constant(ty, value),
            Immediate::Unsigned(value) => return self.bitcast(self.constant(bits, value), ty),
            Immediate::F32(bits) => self.constant_bits(F32, bits.into()),
            Immediate::F64(bits) => self.constant_bits(F64, bits),
        };
        // An untyped operand takes the bits of a float of its width.
        let format = match ty.bits() {
            32 => F32,
            64 => F64,
            _ => ty,
        };
        let converted =
            if format.bits() < float.bits() { self.fptrunc(float, format) } else { self.fpext(float, format) };
        self.bitcast(converted, ty)
    }
}

fn elements(operand: &Operand, count: usize) -> &[Operand] {
    assert_eq!(operand.elements().len(), count, "the signature has another length for {operand}");
    operand.elements()
}

/// The type of each of `count` operands that together hold a `ty`.
fn element_type(ty: Type, count: usize) -> Type {
    match count as u32 {
        1 => ty,
        count if count == ty.lanes() => ty.element(),
        count => Type::integer(ty.bits() / count),
    }
}
