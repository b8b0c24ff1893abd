//! Scopes, and the resolution of operands in them.

use ptx_abi::CompileError;
use ptx_parser::{self as syntax, Item, Linkage, Selector, SpecialRegister, StateSpace, VariableType};
use rustc_hash::FxHashMap;

use super::body::Body;
use super::{function_address, undefined};
use crate::{Address, Base, BlockId, Id, Operand, RegisterId, Result, Storage, VariableId};

/// How the special registers that have no meaning here begin.
const UNSUPPORTED_REGISTERS: [&str; 6] =
    ["%cluster", "%ncluster", "%is_explicit_cluster", "%pm", "%aggr_smem", "%current_graph"];

#[derive(Default)]
pub(super) struct Scope<'a> {
    names: FxHashMap<&'a str, Binding<'a>>,
    /// Declarations such as `%r<100000>`, whose members come into being as they are used.
    ranges: FxHashMap<&'a str, &'a syntax::Variable<'a>>,
}

#[derive(Clone, Copy)]
pub(super) enum Binding<'a> {
    /// The first of this many consecutive registers.
    Register(RegisterId, u32),
    Variable(VariableId),
    Label(BlockId),
    Prototype(&'a syntax::Signature<'a>),
    CallTargets(&'a [&'a str]),
    BranchTargets(&'a [String]),
}

impl<'a> Body<'a, '_> {
    /// Binds a name in the innermost scope, and returns what it meant there before.
    pub fn bind(&mut self, name: &'a str, binding: Binding<'a>) -> Option<Binding<'a>> {
        self.scopes.last_mut()?.names.insert(name, binding)
    }

    pub fn declare(&mut self, variable: &'a syntax::Variable<'a>) -> Result<()> {
        let (name, is_scalar) = (variable.name, matches!(variable.ty, VariableType::Scalar(_)));
        match variable.space {
            StateSpace::Reg if !is_scalar || !variable.dimensions.is_empty() => {
                return Err(CompileError::invalid(format!("`{name}` cannot be a register")));
            }
            StateSpace::Global | StateSpace::Const if !is_scalar || variable.linkage.is_some() => {
                return Err(CompileError::invalid(format!("`{name}` must be declared outside any function")));
            }
            _ => {}
        }
        let is_repeated = if variable.range.is_some() {
            self.scopes.last_mut().and_then(|scope| scope.ranges.insert(name, variable)).is_some()
        } else {
            let binding = self.create(variable, name);
            matches!(self.bind(name, binding), Some(Binding::Register(..) | Binding::Variable(_)))
        };
        if is_repeated { Err(CompileError::invalid(format!("`{name}` is declared twice"))) } else { Ok(()) }
    }

    /// Makes what a declaration describes, or the member of its range that has this name.
    fn create(&mut self, variable: &'a syntax::Variable<'a>, name: &str) -> Binding<'a> {
        let symbol = || {
            let ordinal = self.statics.iter().position(|&other| std::ptr::eq(other, variable));
            super::symbol(self.unit, self.source.name, self.source.linkage).inner(ordinal.unwrap_or_default(), name)
        };
        let storage = match (variable.space, variable.ty) {
            (StateSpace::Reg, VariableType::Scalar(ty)) => {
                let (first, lanes) =
                    (Id::new(self.function.registers.len()), variable.vector.map_or(1, |it| it.lanes()));
                (0..lanes).for_each(|_| _ = self.function.add_register(ty));
                return Binding::Register(first, lanes);
            }
            (StateSpace::Reg | StateSpace::Local | StateSpace::Param, _) => Storage::Frame,
            (StateSpace::Shared, _) if variable.linkage == Some(Linkage::Extern) => Storage::DynamicShared,
            (StateSpace::Shared, _) => Storage::Shared,
            (StateSpace::Global, _) => Storage::Global(symbol()),
            (StateSpace::Const, _) => Storage::Constant(symbol()),
        };
        Binding::Variable(self.linker.add_variable(variable, storage))
    }

    /// What a name means inside the function.
    pub fn binding(&mut self, name: &'a str) -> Option<Binding<'a>> {
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(&binding) = scope.names.get(name) {
                return Some(binding);
            }
            let digits = name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len()..name.len();
            // A register's number has ten digits at most.
            let in_range =
                digits.clone().skip(digits.len().saturating_sub(10)).map(|start| name.split_at(start)).find_map(
                    |(stem, number)| {
                        let (range, is_plain) = (*scope.ranges.get(stem)?, number == "0" || !number.starts_with('0'));
                        (is_plain && number.parse::<u32>().ok()? < range.range?).then_some(range)
                    },
                );
            if let Some(range) = in_range {
                let binding = self.create(range, name);
                self.scopes[depth].names.insert(name, binding);
                return Some(binding);
            }
        }
        None
    }

    pub fn label(&mut self, name: &'a str) -> Result<BlockId> {
        match self.binding(name) {
            Some(Binding::Label(block)) => Ok(block),
            _ => Err(CompileError::invalid(format!("`{name}` is not a label"))),
        }
    }

    pub fn register(&mut self, name: &'a str) -> Result<RegisterId> {
        self.scalar(syntax::Name { text: name, selector: None })
    }

    pub fn integer_register(&mut self, name: &'a str) -> Result<RegisterId> {
        let register = self.register(name)?;
        let ty = self.function.registers[register].ty;
        if ty.is_float() || ty.bits() < 32 {
            return Err(CompileError::invalid(format!("`{name}` is not an integer of 32 or 64 bits")));
        }
        Ok(register)
    }

    fn scalar(&mut self, name: syntax::Name<'a>) -> Result<RegisterId> {
        match self.named(name)? {
            Operand::Register(register) => Ok(register),
            _ => Err(CompileError::invalid(format!("`{}` is not a register", name.text))),
        }
    }

    pub fn operands(&mut self, operands: &[syntax::Operand<'a>]) -> Result<Vec<Operand>> {
        operands.iter().map(|operand| self.operand(operand)).collect()
    }

    fn operand(&mut self, operand: &syntax::Operand<'a>) -> Result<Operand> {
        use syntax::Operand as Written;
        Ok(match operand {
            Written::Name(name) => self.named(*name)?,
            Written::Immediate(immediate) => Operand::Immediate(*immediate),
            Written::Not(name) => Operand::Not(self.scalar(*name)?),
            Written::Minus(name) => Operand::Minus(Box::new(self.named(*name)?)),
            Written::Sink => Operand::Sink,
            Written::Pair(pair) => Operand::Pair(Box::new([self.operand(&pair[0])?, self.operand(&pair[1])?])),
            Written::Vector(elements) => Operand::Vector(self.operands(elements)?),
            Written::Tuple(parts) => Operand::Tuple(self.operands(parts)?),
            Written::Offset(name, offset) => Operand::AddressOf(Address { base: self.base(*name)?, offset: *offset }),
            Written::Address(address) => Operand::Memory(self.address(address)?),
            Written::Element { array, index } => Operand::Memory(self.element(array, index)?),
            Written::List(_) => return Err(CompileError::invalid("only `call` takes a list in parentheses")),
        })
    }

    pub fn named(&mut self, name: syntax::Name<'a>) -> Result<Operand> {
        let lane = |first: RegisterId, lane: u32| Operand::Register(Id::new(first.index() + lane as usize));
        let Some(binding) = self.binding(name.text) else { return self.named_outside(name) };
        Ok(match (binding, name.selector) {
            (Binding::Register(register, 1), None) => register.into(),
            (Binding::Register(first, lanes), None) => Operand::Vector((0..lanes).map(|at| lane(first, at)).collect()),
            (Binding::Register(first, lanes @ 2..), Some(Selector::Component(at))) if u32::from(at) < lanes => {
                lane(first, at.into())
            }
            (Binding::Register(register, 1), Some(part @ (Selector::Bytes(_) | Selector::Halves(_)))) => {
                Operand::Selected(register, part)
            }
            (Binding::Variable(variable), None) => Operand::variable(variable),
            (_, Some(_)) => return Err(CompileError::invalid(format!("`{}` has no such part", name.text))),
            (_, None) => return Err(CompileError::invalid(format!("`{}` is not a value", name.text))),
        })
    }

    /// A name that the function does not declare.
    fn named_outside(&mut self, name: syntax::Name<'a>) -> Result<Operand> {
        match self.linker.find(self.unit, name.text).filter(|_| name.selector.is_none()) {
            Some((unit, Item::Variable(variable))) => {
                self.linker.module_variable(unit, variable).map(Operand::variable)
            }
            Some((unit, Item::Function(function))) => Ok(Operand::integer(function_address(unit, function))),
            Some((_, Item::Alias { .. })) => Err(undefined(name.text)),
            None => special(name),
        }
    }

    fn base(&mut self, name: syntax::Name<'a>) -> Result<Base> {
        match self.named(name)? {
            Operand::Register(register) => Ok(Base::Register(register)),
            Operand::AddressOf(address) => Ok(address.base),
            _ => Err(CompileError::invalid(format!("`{}` is not an address", name.text))),
        }
    }

    fn address(&mut self, address: &syntax::Address<'a>) -> Result<Address> {
        Ok(Address { base: address.base.map_or(Ok(Base::Zero), |name| self.base(name))?, offset: address.offset })
    }

    fn element(&mut self, array: &'a str, index: &syntax::Address<'a>) -> Result<Address> {
        let Base::Variable(variable) = self.base(syntax::Name { text: array, selector: None })? else {
            return Err(CompileError::invalid(format!("`{array}` is not an array")));
        };
        let base = match index.base {
            Some(index) => Base::Element(variable, self.scalar(index)?),
            None => Base::Variable(variable),
        };
        let stride = self.linker.program.variables[variable].element_size;
        Ok(Address { base, offset: index.offset.wrapping_mul(stride.into()) })
    }
}

fn special(name: syntax::Name) -> Result<Operand> {
    let find = |component| SpecialRegister::from_name(name.text, component).map(Operand::Special);
    let found = match name.selector {
        Some(Selector::Component(component)) => find(Some(component)),
        Some(_) => None,
        None => find(None).or_else(|| (0..4).map(|lane| find(Some(lane))).collect::<Option<_>>().map(Operand::Vector)),
    };
    found.ok_or_else(|| match UNSUPPORTED_REGISTERS.iter().any(|prefix| name.text.starts_with(prefix)) {
        true => CompileError::unsupported(format!("`{}` is not supported", name.text)),
        false => CompileError::invalid(format!("`{}` is not declared", name.text)),
    })
}
