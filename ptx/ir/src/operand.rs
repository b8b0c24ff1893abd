//! Operands, with every name resolved. An instruction's signature says which shapes it takes.

use ptx_parser::{Immediate, Selector, SpecialRegister};

use crate::{Arena, RegisterId, Storage, Variable, VariableId};

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// Always a scalar: a vector register is a [`Vector`](Self::Vector) of its components.
    Register(RegisterId),
    /// A constant; a function's address is one too.
    Immediate(Immediate),
    Special(SpecialRegister),
    /// `!p`
    Not(RegisterId),
    /// `-a`, as in `vmad`.
    Minus(Box<Operand>),
    /// `a.b0` or `a.h10`, in a video instruction.
    Selected(RegisterId, Selector),
    /// `_`
    Sink,
    /// `d|p`
    Pair(Box<[Operand; 2]>),
    /// `{a, b}`
    Vector(Vec<Operand>),
    /// `table`, `table+8` or `r+8`: an address as a value, in the variable's own state space. A parameter that is
    /// passed to a call has this shape too.
    AddressOf(Address),
    /// `[base+offset]`
    Memory(Address),
    /// `[texture, sampler, {x, y}]`
    Tuple(Vec<Operand>),
}

/// A base and a number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    Register(RegisterId),
    Variable(VariableId),
    /// `table[i]`: the register counts elements of the variable.
    Element(VariableId, RegisterId),
}

impl Base {
    pub fn variable(self) -> Option<VariableId> {
        match self {
            Self::Variable(variable) | Self::Element(variable, _) => Some(variable),
            Self::Zero | Self::Register(_) => None,
        }
    }
}

impl Operand {
    pub const fn integer(value: u64) -> Self {
        Self::Immediate(Immediate::Unsigned(value))
    }

    pub const fn variable(variable: VariableId) -> Self {
        Self::AddressOf(Address { base: Base::Variable(variable), offset: 0 })
    }

    /// The bits of an integer constant.
    pub fn as_integer(&self) -> Option<u64> {
        match self {
            Self::Immediate(immediate) => immediate.as_integer(),
            _ => None,
        }
    }

    /// The elements of a vector; anything else is its own only element.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::Vector(elements) => elements,
            other => std::slice::from_ref(other),
        }
    }

    /// The two results of `d|p`; without a `|`, the second is a sink.
    pub fn results(&self) -> [&Self; 2] {
        match self {
            Self::Pair(pair) => pair.each_ref(),
            other => [other, &Self::Sink],
        }
    }

    /// What `r`, `name`, `[r]` or `[name]` names.
    pub fn as_base(&self) -> Option<Base> {
        match *self {
            Self::Register(register) => Some(Base::Register(register)),
            Self::AddressOf(Address { base, offset: 0 }) | Self::Memory(Address { base, offset: 0 }) => Some(base),
            _ => None,
        }
    }

    /// An address in the frame means something else in each thread, and so does all that is loaded through it.
    pub fn names_the_frame(&self, variables: &Arena<Variable>) -> bool {
        let (Self::AddressOf(address) | Self::Memory(address)) = self else { return false };
        address.base.variable().is_some_and(|variable| variables[variable].storage == Storage::Frame)
    }

    /// The `a` of `-a`, and whether there was a sign.
    pub fn without_minus(&self) -> (&Self, bool) {
        match self {
            Self::Minus(inner) => (inner, true),
            plain => (plain, false),
        }
    }

    /// The `a` of `a.b0`, and the selector if there was one.
    pub fn without_selector(&self) -> (Self, Option<Selector>) {
        match *self {
            Self::Selected(register, selector) => (register.into(), Some(selector)),
            _ => (self.clone(), None),
        }
    }

    /// Visits this operand or, if it is made of others, each of those.
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Self)) {
        match self {
            Self::Minus(inner) => inner.for_each_leaf(visit),
            Self::Pair(parts) => parts.iter().for_each(|part| part.for_each_leaf(visit)),
            Self::Vector(parts) | Self::Tuple(parts) => parts.iter().for_each(|part| part.for_each_leaf(visit)),
            leaf => visit(leaf),
        }
    }

    pub fn for_each_register(&self, visit: &mut impl FnMut(RegisterId)) {
        self.for_each_leaf(&mut |leaf| match *leaf {
            Self::Register(register) | Self::Not(register) | Self::Selected(register, _) => visit(register),
            Self::AddressOf(address) | Self::Memory(address) => {
                if let Base::Register(register) | Base::Element(_, register) = address.base {
                    visit(register);
                }
            }
            _ => {}
        });
    }

    pub fn for_each_register_mut(&mut self, visit: &mut impl FnMut(&mut RegisterId)) {
        match self {
            Self::Register(register) | Self::Not(register) | Self::Selected(register, _) => visit(register),
            Self::AddressOf(address) | Self::Memory(address) => {
                if let Base::Register(register) | Base::Element(_, register) = &mut address.base {
                    visit(register);
                }
            }
            Self::Minus(inner) => inner.for_each_register_mut(visit),
            Self::Pair(parts) => parts.iter_mut().for_each(|part| part.for_each_register_mut(visit)),
            Self::Vector(parts) | Self::Tuple(parts) => {
                parts.iter_mut().for_each(|part| part.for_each_register_mut(visit));
            }
            Self::Immediate(_) | Self::Special(_) | Self::Sink => {}
        }
    }
}

impl From<RegisterId> for Operand {
    fn from(register: RegisterId) -> Self {
        Self::Register(register)
    }
}
