//! Module variables. The runtime allocates them, once for each context, and compiled code is told where.

use std::ops::Range;

use ptx_abi::Symbol;
use ptx_parser::index::EntryKind;
use ptx_parser::{Item, OpaqueType, StateSpace, VariableType};

use super::Program;
use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub kind: VariableKind,
    pub size: u64,
    pub alignment: u32,
    /// The start of the initial value, pointers to functions included; the rest is zero.
    pub bytes: Vec<u8>,
    /// The places in `bytes` that await the address of a variable. They may form cycles.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    Global,
    Const,
    /// The host reads and writes it at the same address.
    Managed,
    /// A reference to a texture, sampler or surface: 8 bytes for its handle.
    Reference(OpaqueType),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: usize,
    pub target: Symbol,
    pub addend: i64,
    /// Which of the sum's eight little-endian bytes go there.
    pub part: Range<usize>,
}

impl Variable {
    /// [`Variable::bytes`] with the relocations applied. `address` gives the device address of a variable.
    pub fn relocated<E>(&self, mut address: impl FnMut(&Symbol) -> Result<u64, E>) -> Result<Vec<u8>, E> {
        let mut bytes = self.bytes.clone();
        for relocation in &self.relocations {
            relocation.apply(address(&relocation.target)?, &mut bytes);
        }
        Ok(bytes)
    }
}

impl Relocation {
    fn apply(&self, address: u64, bytes: &mut [u8]) {
        let value = address.wrapping_add_signed(self.addend).to_le_bytes();
        bytes[self.offset..][..self.part.len()].copy_from_slice(&value[self.part.clone()]);
    }
}

fn is_in_device_memory(kind: EntryKind) -> bool {
    matches!(kind, EntryKind::Variable(StateSpace::Global | StateSpace::Const))
}

impl Program {
    /// Every `.global` and `.const` variable outside a function, in the order of the text.
    pub fn variables(&self) -> impl Iterator<Item = Symbol> {
        let places = self.symbols.prevailing().filter(|&place| is_in_device_memory(self.symbols.entry(place).kind));
        places.map(|place| self.symbols.symbol(place))
    }

    /// The variable that the host means by `name`, as in `cuModuleGetGlobal`.
    pub fn find_variable(&self, name: &str) -> Option<Symbol> {
        self.symbols.find(name, is_in_device_memory).map(|place| self.symbols.symbol(place))
    }

    /// Parses a variable's definition.
    pub fn variable(&self, symbol: &Symbol) -> Result<Variable, Error> {
        let missing = || Error::NoVariable(symbol.name.clone());
        let Some((owner, ordinal)) = symbol.outer() else {
            let place = self.symbols.locate(symbol).filter(|&at| is_in_device_memory(self.symbols.entry(at).kind));
            let place = place.ok_or_else(missing)?;
            return describe(symbol, &self.symbols.parse_variable(place)?, |name| {
                self.address_target(place.unit, name)
            });
        };
        let place = self.symbols.locate(&owner).ok_or_else(missing)?;
        let [Item::Function(function)] = &self.symbols.parse(place)?[..] else { return Err(missing()) };
        let variables = function.static_variables();
        describe(symbol, variables.get(ordinal).ok_or_else(missing)?, |name| {
            match variables[..=ordinal].iter().rposition(|variable| variable.name == name) {
                Some(earlier) => Some((owner.inner(earlier, name), EntryKind::Variable(variables[earlier].space))),
                None => self.address_target(place.unit, name),
            }
        })
    }

    /// A function needs no definition to have an address: vtables name functions that are never called.
    fn address_target(&self, unit: usize, name: &str) -> Option<(Symbol, EntryKind)> {
        if let Some(place) = self.symbols.resolve(unit, name).map(|place| self.symbols.unalias(place)) {
            return Some((self.symbols.symbol(place), self.symbols.entry(place).kind));
        }
        let kind = self.symbols.entry(self.symbols.declarations(unit, name).next()?).kind;
        matches!(kind, EntryKind::Function | EntryKind::Kernel)
            .then(|| (Symbol { name: name.into(), unit: None }, kind))
    }
}

/// `target_of` finds what a name in the initialiser means.
fn describe(
    symbol: &Symbol,
    definition: &ptx_parser::Variable,
    target_of: impl Fn(&str) -> Option<(Symbol, EntryKind)>,
) -> Result<Variable, Error> {
    let ptx_parser::Contents { mut bytes, addresses } = definition.contents()?;
    let mut relocations = Vec::new();
    for (offset, address) in addresses {
        let undefined = || Error::Undefined { variable: symbol.name.clone(), name: address.name.to_owned() };
        let (target, kind) = target_of(address.name).ok_or_else(undefined)?;
        let whole = 0..(definition.ty.bytes() as usize).min(8);
        let part = address.byte.map(usize::from).map_or(whole, |byte| byte..byte + 1);
        let relocation = Relocation { offset: offset as usize, target, addend: address.offset, part };
        match kind {
            EntryKind::Variable(_) if is_in_device_memory(kind) => relocations.push(relocation),
            EntryKind::Variable(_) => return Err(undefined()),
            _ => relocation.apply(relocation.target.function_address(), &mut bytes),
        }
    }
    let kind = match (definition.ty, definition.space) {
        (VariableType::Opaque(ty), _) => VariableKind::Reference(ty),
        _ if definition.managed => VariableKind::Managed,
        (_, StateSpace::Const) => VariableKind::Const,
        _ => VariableKind::Global,
    };
    Ok(Variable { kind, size: definition.size(), alignment: definition.alignment(), bytes, relocations })
}
