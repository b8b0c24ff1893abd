//! Which definition each name means.
//!
//! A name defined without linkage is private to its unit. Any other has one prevailing definition in the whole program:
//! the `.visible` one, else the largest `.common` one, else the first `.weak` one.

use std::collections::hash_map::Entry as Slot;

use ptx_abi::Symbol;
use ptx_parser::index::{Entry, EntryKind, Index, Span, references};
use ptx_parser::{Item, Linkage};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Error;

pub(super) struct Unit {
    pub text: String,
    pub index: Index,
    names: FxHashMap<Box<str>, Name>,
}

/// What one unit says about a name, as positions in its index.
#[derive(Default)]
struct Name {
    declarations: SmallVec<[usize; 2]>,
    definition: Option<usize>,
    /// That of the definition; for an alias, that of its declaration.
    linkage: Option<Linkage>,
}

/// An entry of a unit's index. Places sort in the order of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub unit: usize,
    pub entry: usize,
}

pub(super) struct Symbols {
    pub units: Vec<Unit>,
    /// The prevailing definition of each name with linkage.
    shared: FxHashMap<Box<str>, Place>,
}

impl Unit {
    pub fn new(text: String, index: Index) -> Result<Self, Error> {
        let mut names = FxHashMap::<Box<str>, Name>::default();
        for (position, entry) in index.entries.iter().enumerate() {
            let spelling = &text[entry.name.clone()];
            let name = names.entry(spelling.into()).or_default();
            if !entry.is_definition {
                name.declarations.push(position);
            } else if name.definition.replace(position).is_some() {
                return Err(Error::Duplicate(spelling.to_owned()));
            }
            if entry.kind != EntryKind::Alias && (entry.is_definition || name.definition.is_none()) {
                name.linkage = entry.linkage;
            }
        }
        Ok(Self { text, index, names })
    }

    /// A span's text, with its first line.
    pub fn fragment(&self, span: &Span) -> (u32, &str) {
        (span.line, &self.text[span.bytes.clone()])
    }
}

impl Symbols {
    pub fn new(units: Vec<Unit>) -> Result<Self, Error> {
        let mut symbols = Self { units, shared: FxHashMap::default() };
        let mut shared = FxHashMap::default();
        for place in symbols.definitions().filter(|&place| symbols.linkage(place).is_some()) {
            match shared.entry(symbols.name(place).into()) {
                Slot::Vacant(slot) => _ = slot.insert(place),
                Slot::Occupied(mut slot) if symbols.overrides(place, *slot.get())? => _ = slot.insert(place),
                Slot::Occupied(_) => {}
            }
        }
        symbols.shared = shared;
        Ok(symbols)
    }

    fn overrides(&self, new: Place, old: Place) -> Result<bool, Error> {
        use Linkage::{Common, Weak};
        Ok(match (self.linkage(new), self.linkage(old)) {
            (Some(Weak), _) => false,
            (_, Some(Weak)) => true,
            (Some(Common), Some(Common)) => self.parse_variable(new)?.size() > self.parse_variable(old)?.size(),
            (Some(Common), _) => false,
            (_, Some(Common)) => true,
            _ => return Err(Error::Duplicate(self.name(new).to_owned())),
        })
    }

    pub fn entry(&self, place: Place) -> &Entry {
        &self.units[place.unit].index.entries[place.entry]
    }

    pub fn name(&self, place: Place) -> &str {
        &self.units[place.unit].text[self.entry(place).name.clone()]
    }

    pub fn text(&self, place: Place) -> &str {
        self.units[place.unit].fragment(&self.entry(place).span).1
    }

    fn linkage(&self, place: Place) -> Option<Linkage> {
        self.units[place.unit].names.get(self.name(place))?.linkage
    }

    /// How compiled code names a definition.
    pub fn symbol(&self, place: Place) -> Symbol {
        Symbol { name: self.name(place).to_owned(), unit: self.linkage(place).is_none().then_some(place.unit as u32) }
    }

    fn definitions(&self) -> impl Iterator<Item = Place> {
        let places = self
            .units
            .iter()
            .enumerate()
            .flat_map(|(unit, contents)| (0..contents.index.entries.len()).map(move |entry| Place { unit, entry }));
        places.filter(|&place| self.entry(place).is_definition)
    }

    /// Every definition that no other overrides, in the order of the text.
    pub fn prevailing(&self) -> impl Iterator<Item = Place> {
        self.definitions().filter(|&place| self.resolve(place.unit, self.name(place)) == Some(place))
    }

    /// The definition that `name` means in `unit`, which must declare it.
    pub fn resolve(&self, unit: usize, name: &str) -> Option<Place> {
        match self.units.get(unit)?.names.get(name)? {
            &Name { definition: Some(entry), linkage: None, .. } => Some(Place { unit, entry }),
            _ => self.shared.get(name).copied(),
        }
    }

    /// The function that an alias stands for, whose address it shares. Anything else stands for itself.
    pub fn unalias(&self, place: Place) -> Place {
        let alias = (self.entry(place).kind == EntryKind::Alias).then(|| self.text(place));
        alias.and_then(|text| self.resolve(place.unit, references(text).nth(1)?.name)).unwrap_or(place)
    }

    /// The entries of `unit` that declare `name` without defining it.
    pub fn declarations(&self, unit: usize, name: &str) -> impl Iterator<Item = Place> {
        let entries = self.units[unit].names.get(name).map_or(&[][..], |name| &name.declarations);
        entries.iter().map(move |&entry| Place { unit, entry })
    }

    /// The definition of a symbol of compiled code.
    pub fn locate(&self, symbol: &Symbol) -> Option<Place> {
        match symbol.unit {
            Some(unit) => self.resolve(unit as usize, &symbol.name),
            None => self.shared.get(symbol.name.as_str()).copied(),
        }
    }

    /// What the host means by a name, to which nothing is private: the first unit's that is of the wanted kind.
    pub fn find(&self, name: &str, is_wanted: impl Fn(EntryKind) -> bool) -> Option<Place> {
        (0..self.units.len())
            .filter_map(|unit| self.resolve(unit, name))
            .find(|&place| is_wanted(self.entry(place).kind))
    }

    /// The items of the statement that an entry is in.
    pub fn parse(&self, place: Place) -> Result<Vec<Item<'_>>, Error> {
        let unit = &self.units[place.unit];
        let fragments = [&unit.index.header_span, &self.entry(place).span].map(|span| unit.fragment(span));
        Ok(ptx_parser::parse_fragments(fragments)?.items)
    }

    pub fn parse_variable(&self, place: Place) -> Result<ptx_parser::Variable<'_>, Error> {
        let name = self.name(place);
        let found = self.parse(place)?.into_iter().find_map(|item| match item {
            Item::Variable(variable) if variable.name == name => Some(variable),
            _ => None,
        });
        found.ok_or_else(|| Error::NoVariable(name.to_owned()))
    }
}
