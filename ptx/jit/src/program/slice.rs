//! Cuts out the text that one kernel reaches, which is all that a worker parses and all that the cache's key covers.

use std::collections::BTreeSet;

use ptx_abi::{Emit, Fragment, Options, Request, Target, Unit};
use ptx_parser::StateSpace;
use ptx_parser::index::{EntryKind, Usage, references};

use super::Program;
use super::symbols::{Place, Symbols};
use crate::Error;

impl Program {
    /// The request that compiles a kernel.
    pub fn request(&self, kernel: &str, target: Target, options: Options, emit: Emit) -> Result<Request, Error> {
        let slice = Slice::of(self, kernel)?;
        let indirect_targets = slice.indirect_targets.iter().map(|&place| self.symbols.symbol(place)).collect();
        Ok(Request { kernel: kernel.to_owned(), units: slice.units(), indirect_targets, target, options, emit })
    }
}

pub(super) struct Slice<'a> {
    symbols: &'a Symbols,
    places: BTreeSet<Place>,
    calls_indirectly: bool,
    indirect_targets: &'a [Place],
}

impl<'a> Slice<'a> {
    pub fn of(program: &'a Program, kernel: &str) -> Result<Self, Error> {
        let symbols = &program.symbols;
        let mut slice = Self { symbols, places: BTreeSet::new(), calls_indirectly: false, indirect_targets: &[] };
        slice.reach(program.kernel_place(kernel)?);
        if slice.calls_indirectly {
            slice.indirect_targets = program.indirect_targets.get_or_init(|| address_taken(symbols));
            slice.indirect_targets.iter().for_each(|&place| slice.reach(place));
        }
        if slice.texts().any(|text| text.contains("isspacep.const") || text.contains("isspacep.global")) {
            let is_constant = |&place: &Place| symbols.entry(place).kind == EntryKind::Variable(StateSpace::Const);
            slice.places.extend(symbols.prevailing().filter(is_constant));
        }
        Ok(slice)
    }

    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.places.iter().map(|&place| self.symbols.text(place))
    }

    /// Adds a definition, and the declarations and prevailing definition of every name that it leads to.
    fn reach(&mut self, root: Place) {
        let symbols = self.symbols;
        let mut pending = Vec::from_iter(self.places.insert(root).then_some(root));
        while let Some(place) = pending.pop() {
            for reference in references(symbols.text(place)) {
                let definition = symbols.resolve(place.unit, reference.name);
                pending.extend(definition.filter(|&definition| self.places.insert(definition)));
                let mut is_function = definition.is_some_and(|definition| is_function(symbols, definition));
                for declaration in symbols.declarations(place.unit, reference.name) {
                    self.places.insert(declaration);
                    is_function |= self::is_function(symbols, declaration);
                }
                self.calls_indirectly |= reference.usage == Usage::Callee && !is_function;
            }
        }
    }

    fn units(&self) -> Vec<Unit> {
        let places = Vec::from_iter(self.places.iter().copied());
        let unit = |places: &[Place]| {
            let unit = &self.symbols.units[places[0].unit];
            let mut spans = vec![&unit.index.header_span];
            spans.extend(places.iter().map(|&place| &self.symbols.entry(place).span));
            // Variables declared in one statement share a span.
            spans.dedup();
            let fragments = spans.into_iter().map(|span| unit.fragment(span));
            let fragments = fragments.map(|(line, text)| Fragment { line, text: text.to_owned() }).collect();
            Unit { index: places[0].unit as u32, fragments }
        };
        places.chunk_by(|a, b| a.unit == b.unit).map(unit).collect()
    }
}

fn is_function(symbols: &Symbols, place: Place) -> bool {
    matches!(symbols.entry(place).kind, EntryKind::Function | EntryKind::Alias)
}

/// The functions that are mentioned anywhere other than in a direct call or their own heading.
fn address_taken(symbols: &Symbols) -> Vec<Place> {
    let mut taken = BTreeSet::new();
    for place in symbols.prevailing().filter(|&place| symbols.entry(place).kind != EntryKind::Alias) {
        let own_name = symbols.name(place);
        let mentions = references(symbols.text(place)).filter(|reference| reference.usage == Usage::Other);
        let mentions = mentions.filter(|reference| !std::ptr::eq(reference.name, own_name));
        let definitions = mentions.filter_map(|reference| symbols.resolve(place.unit, reference.name));
        taken.extend(definitions.filter(|&found| is_function(symbols, found)).map(|found| symbols.unalias(found)));
    }
    taken.into_iter().collect()
}
