//! PTX's addresses, which are numbers, and the pointers that they stand for.
//!
//! | State space | An address is |
//! | --- | --- |
//! | global, const | the generic address |
//! | shared | the 32-bit offset in LDS, or past its end: see [`SharedForm`] |
//! | local | the 32-bit offset in scratch memory, or in the second stack if there is one |
//! | param | the offset in the kernel's arguments |

use inkwell::values::InstructionOpcode as Opcode;
use ptx_abi::SharedForm;
use ptx_ir::{Address, Base, Operand, Storage, VariableId};
use ptx_parser::StateSpace;

use super::{Carried, Emitter, I8, I32, I64, Space, Type, Value};

impl<'c> Emitter<'c> {
    /// The pointer for an `[address]` operand in `space`, where `None` is generic.
    pub fn address(&self, operand: &Operand, space: Option<StateSpace>) -> Value<'c> {
        let Operand::Memory(Address { base, offset }) = *operand else { unreachable!("{operand} is no address") };
        let pointer = match base {
            Base::Zero => self.pointer_in(self.zero(I64), space),
            Base::Register(register) => {
                let address = self.to_bits(self.register(register));
                // A generic address in a window has the offset in its lower half. The second stack has no window.
                let known = match self.frame().source.registers[register].points_into {
                    Some(StateSpace::Local) if self.stack.is_in_memory() => Some(StateSpace::Global),
                    known => known,
                };
                self.pointer_in(address, space.or(known))
            }
            Base::Variable(variable) | Base::Element(variable, _) => {
                self.offset(self.variable_pointer(variable), self.element_offset(base))
            }
        };
        self.offset(pointer, offset)
    }

    /// An address as a number of `bits` bits, in its variable's own space.
    pub fn address_value(&self, address: &Address, bits: u32) -> Value<'c> {
        let ty = Type::integer(bits.max(32));
        let base = match address.base {
            Base::Zero => self.zero(ty),
            Base::Register(register) => self.resize(self.to_bits(self.register(register)), Type::integer(bits), false),
            Base::Variable(variable) | Base::Element(variable, _) => match self.program.variables[variable].storage {
                Storage::Frame if self.stack.holds(variable) => self.in_frame(variable),
                Storage::Frame => self.address_of(self.variable_pointer(variable)),
                _ => self.platform.variable_address(self, variable),
            },
        };
        let offset = self.add(self.element_offset(address.base), address.offset);
        self.add(self.resize(base, ty, false), self.resize(offset, ty, true))
    }

    /// Converts a 64-bit address in `space` to a generic one.
    pub fn to_generic(&self, address: Value<'c>, space: StateSpace) -> Value<'c> {
        let through_flat =
            |pointer| self.address_of(self.cast(Opcode::AddrSpaceCast, pointer, Type::pointer(Space::Flat)));
        match space {
            // Casting the address itself would test it for null, and hide from LLVM that the low half is unchanged.
            StateSpace::Shared => {
                let window = self.and(through_flat(self.pointer(self.constant(I32, 16), Space::Shared)), -1i64 << 32);
                self.add(window, self.and(address, u32::MAX))
            }
            StateSpace::Local if self.stack.is_in_memory() => self.in_thread_memory(address),
            StateSpace::Local => through_flat(self.pointer(address, Space::Private)),
            StateSpace::Param => self.add(self.address_of(self.arguments()), address),
            _ => address,
        }
    }

    /// Converts a generic address that is in `space` to a 64-bit address in that space.
    pub fn to_space(&self, generic: Value<'c>, space: StateSpace) -> Value<'c> {
        match space {
            StateSpace::Local if self.stack.is_in_memory() => self.sub(generic, self.carried(Carried::ThreadMemory)),
            StateSpace::Shared | StateSpace::Local => self.and(generic, u32::MAX),
            StateSpace::Param => self.sub(generic, self.address_of(self.arguments())),
            _ => generic,
        }
    }

    pub fn variable_pointer(&self, id: VariableId) -> Value<'c> {
        match self.program.variables[id].storage {
            Storage::Frame if self.stack.holds(id) => self.pointer_in(self.in_frame(id), Some(StateSpace::Local)),
            Storage::Frame => self.in_frame(id),
            _ => self.platform.variable_pointer(self, id),
        }
    }

    fn in_frame(&self, id: VariableId) -> Value<'c> {
        let (size, alignment) = (self.program.variables[id].size, self.program.variables[id].alignment.max(4));
        let allocate = || match self.stack.holds(id) {
            true => self.push(self.constant(I32, size), alignment),
            false => self.allocate(I8, size, alignment),
        };
        *self.frame().variables.borrow_mut().entry(id).or_insert_with(|| self.in_prologue(allocate))
    }

    /// The shared memory that passes have reserved for themselves.
    pub fn reserved_shared(&self) -> Value<'c> {
        match self.shared.form {
            SharedForm::Lds => self.pointer(self.constant(I32, self.shared.reserved_offset), Space::Shared),
            _ => self.pointer(self.add(self.carried(Carried::BlockMemory), self.shared.reserved_offset), Space::Global),
        }
    }

    fn pointer_in(&self, address: Value<'c>, space: Option<StateSpace>) -> Value<'c> {
        match space {
            Some(StateSpace::Global) => self.pointer(address, Space::Global),
            Some(StateSpace::Const) => self.pointer(address, Space::Constant),
            Some(StateSpace::Shared) => self.pointer(address, Space::Shared),
            Some(StateSpace::Local) if self.stack.is_in_memory() => {
                self.pointer(self.in_thread_memory(address), Space::Global)
            }
            Some(StateSpace::Local) => self.pointer(address, Space::Private),
            Some(StateSpace::Param) => self.offset(self.arguments(), address),
            Some(StateSpace::Reg) | None => self.pointer(address, Space::Flat),
        }
    }

    /// The bytes that the index of `table[i]` stands for.
    fn element_offset(&self, base: Base) -> Value<'c> {
        let Base::Element(variable, index) = base else { return self.zero(I64) };
        let index = self.resize(self.to_bits(self.register(index)), I64, true);
        self.mul(index, self.program.variables[variable].element_size)
    }
}
