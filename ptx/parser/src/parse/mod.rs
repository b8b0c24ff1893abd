//! The grammar of PTX, written with nom. This file has the module level; the others go down from there.
//!
//! The parser checks form only. Whether a name is declared and whether operands suit their instruction is for the
//! compiler to say, kernel by kernel.

mod debug;
pub(crate) mod declaration;
pub(crate) mod error;
mod expression;
pub(crate) mod function;
mod operand;
mod statement;
pub(crate) mod token;

use std::cell::{Cell, RefCell};

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::preceded;
use rustc_hash::FxHashMap;

pub use error::SyntaxError;
use error::{Parsed, broken, expected};
use token::{commas, directive, exactly, identifier, integer, keyword, skip, symbol};

use crate::instruction::language;
use crate::{Function, Header, Instruction, Item, Keyword, Linkage, Location, Module, Op, StateSpace, Statement, scan};

/// Parses a whole module.
pub fn parse(text: &str) -> Result<Module<'_>, SyntaxError> {
    parse_fragments([(1, text)])
}

/// Parses pieces of a module, each given with the number of its first line. The first piece starts with the header, and
/// every piece holds whole items.
pub fn parse_fragments<'a>(fragments: impl IntoIterator<Item = (u32, &'a str)>) -> Result<Module<'a>, SyntaxError> {
    let mut items = Vec::new();
    let header = visit(fragments.into_iter(), &mut |item| items.push(item))?;
    Ok(Module { header, items })
}

/// Checks the syntax of a whole module, holding only one item in memory at a time. Unlike [`parse`], it also refuses
/// an instruction that PTX does not have.
pub fn check(text: &str) -> Result<(), SyntaxError> {
    check_each(text, |_| {})
}

/// The same, and shows each item to `inspect`.
pub fn check_each(text: &str, mut inspect: impl FnMut(&Item)) -> Result<(), SyntaxError> {
    let (_, header) = Source::new(1, text).finish(header(text))?;
    let mut misspelling = None;
    visit([(1, text)].into_iter(), &mut |item| {
        if let (None, Item::Function(Function { body: Some(body), .. })) = (&misspelling, &item) {
            misspelling = body.iter().find_map(|statement| unknown_instruction(statement, header));
        }
        inspect(&item);
    })?;
    misspelling.map_or(Ok(()), Err)
}

fn unknown_instruction(statement: &Statement, header: Header) -> Option<SyntaxError> {
    match statement {
        Statement::Block(statements) => statements.iter().find_map(|inner| unknown_instruction(inner, header)),
        Statement::Instruction(Instruction { op: Op::Unsupported(unsupported), location, .. }) => {
            language::fault_of(unsupported, header).map(|message| SyntaxError { location: *location, message })
        }
        _ => None,
    }
}

fn visit<'a>(
    mut fragments: impl Iterator<Item = (u32, &'a str)>,
    visitor: &mut dyn FnMut(Item<'a>),
) -> Result<Header, SyntaxError> {
    let (line, text) = fragments.next().unwrap_or((1, ""));
    let source = Source::new(line, text);
    let (rest, header) = source.finish(header(text))?;
    source.finish(items(&source, rest, visitor))?;
    for (line, text) in fragments {
        let source = Source::new(line, text);
        source.finish(items(&source, text, visitor))?;
    }
    Ok(header)
}

/// The text being parsed. Parsers pass around what is left of it, from which this works out locations.
pub(crate) struct Source<'a> {
    text: &'a str,
    first_line: u32,
    /// The last place located. Places are nearly always asked for in order, so each line is counted once.
    cursor: Cell<Cursor>,
    ops: RefCell<FxHashMap<&'a str, Op>>,
}

#[derive(Clone, Copy)]
struct Cursor {
    offset: usize,
    line: u32,
    line_start: usize,
}

impl<'a> Source<'a> {
    pub fn new(first_line: u32, text: &'a str) -> Self {
        let cursor = Cell::new(Cursor { offset: 0, line: first_line, line_start: 0 });
        Self { text, first_line, cursor, ops: RefCell::default() }
    }

    /// The location of the next token in `rest`, which is a suffix of the text.
    pub fn locate(&self, rest: &str) -> Location {
        let offset = self.text.len() - skip(rest).len();
        let mut cursor = self.cursor.get();
        if offset < cursor.offset {
            cursor = Cursor { offset: 0, line: self.first_line, line_start: 0 };
        }
        let passed = &self.text.as_bytes()[cursor.offset..offset];
        if let Some(last) = memchr::memrchr(b'\n', passed) {
            cursor.line = cursor.line.saturating_add(memchr::memchr_iter(b'\n', passed).count() as u32);
            cursor.line_start = cursor.offset + last + 1;
        }
        self.cursor.set(Cursor { offset, ..cursor });
        Location { line: cursor.line, column: (offset - cursor.line_start + 1) as u32 }
    }

    fn decode(&self, mnemonic: &'a str) -> Op {
        self.ops.borrow_mut().entry(mnemonic).or_insert_with(|| Op::decode(&without_trivia(mnemonic))).clone()
    }

    /// Gives a parser's error its location.
    pub fn finish<T>(&self, result: Parsed<'a, T>) -> Result<(&'a str, T), SyntaxError> {
        nom::Finish::finish(result)
            .map_err(|fault| SyntaxError { location: self.locate(fault.at), message: fault.message() })
    }
}

fn without_trivia(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some(next) = text.chars().next() {
        kept.push(next);
        text = skip(&text[next.len_utf8()..]);
    }
    kept
}

/// Whether a module's next item, or its end, is here. A function's declaration then needs no `;`.
pub(crate) fn is_between_items(input: &str) -> bool {
    let starts_item = |word| {
        matches!(word, "entry" | "func" | "alias" | "tex" | "align" | "file" | "loc" | "section")
            || Linkage::from_text(word).is_some()
            || StateSpace::from_text(word).is_some()
    };
    skip(input).is_empty() || directive(input).is_ok_and(|(_, word)| starts_item(word))
}

/// `.version`, `.target` and `.address_size`.
pub(crate) fn header(input: &str) -> Parsed<'_, Header> {
    let (input, version) = version(input)?;
    let (rest, targets) = preceded(exactly("`.target`"), commas(identifier)).parse(input)?;
    let (mut architecture, mut independent_textures) = (None, false);
    for target in targets {
        match target {
            "texmode_independent" => independent_textures = true,
            "texmode_unified" | "debug" => {}
            "map_f64_to_f32" => return Err(broken(input, "the target option `map_f64_to_f32` is not supported")),
            _ => architecture = Some(architecture_number(target).ok_or_else(|| broken(input, UNKNOWN_TARGET))?),
        }
    }
    let architecture = architecture.ok_or_else(|| broken(input, UNKNOWN_TARGET))?;
    match opt(preceded(exactly("`.address_size`"), cut(integer))).parse(rest)? {
        (rest, bits @ (None | Some(32 | 64))) => {
            Ok((rest, Header { version, architecture, independent_textures, address_bits: bits.unwrap_or(32) }))
        }
        _ => Err(broken(rest, "the address size must be 32 or 64")),
    }
}

const UNKNOWN_TARGET: &str = "`.target` takes an architecture such as `sm_86`, a texture mode and `debug`";

/// The version that a module states, however strange the rest of it is.
pub fn version_of(text: &str) -> Option<(u32, u32)> {
    version(text).ok().map(|(_, version)| version)
}

fn version(input: &str) -> Parsed<'_, (u32, u32)> {
    let (input, ()) = exactly("`.version`")(input.strip_prefix('\u{feff}').unwrap_or(input))?;
    let input = skip(input);
    let (major, rest) = input.split_at(scan::word(input.as_bytes()));
    let (rest, minor) = directive(rest).unwrap_or((rest, ""));
    match (major.parse(), minor.parse()) {
        (Ok(major), Ok(minor)) => Ok((rest, (major, minor))),
        _ => expected(input, "a version such as `8.0`"),
    }
}

fn architecture_number(target: &str) -> Option<u32> {
    let number = target.strip_prefix("sm_").or_else(|| target.strip_prefix("compute_"))?;
    number.strip_suffix(['a', 'f']).unwrap_or(number).parse().ok()
}

/// Skips the directives at module level that declare nothing, and the white space after them.
pub(crate) fn skip_annotations(mut input: &str) -> Parsed<'_, ()> {
    loop {
        input = skip(input);
        input = match directive(input) {
            Ok((rest, "file")) => debug::file(rest)?.0,
            Ok((rest, "loc")) => debug::location(rest)?.0,
            Ok((rest, "section")) => debug::section(rest)?.0,
            Ok((rest, "pragma")) => statement::pragma(rest)?.0,
            _ if input.starts_with(';') => &input[1..],
            _ if input.starts_with("@@DWARF") => &input[input.find('\n').unwrap_or(input.len())..],
            _ => return Ok((input, ())),
        };
    }
}

fn items<'a>(source: &Source<'a>, mut input: &'a str, visitor: &mut dyn FnMut(Item<'a>)) -> Parsed<'a, ()> {
    loop {
        (input, ()) = skip_annotations(input)?;
        if input.is_empty() {
            return Ok((input, ()));
        }
        let (start, linkage) = opt(keyword("a linkage")).parse(input)?;
        (input, ()) = match directive(start) {
            Ok((_, "entry" | "func")) => {
                let (rest, function) = function::function(source, linkage, start)?;
                (rest, visitor(Item::Function(function)))
            }
            Ok((rest, "alias")) if linkage.is_none() => {
                let location = source.locate(start);
                let (rest, (name, (), target, ())) = (identifier, symbol(','), identifier, symbol(';')).parse(rest)?;
                (rest, visitor(Item::Alias { name, target, location }))
            }
            _ => {
                let (rest, variables) = declaration::variables(source, linkage, start)?;
                (rest, variables.into_iter().map(Item::Variable).for_each(&mut *visitor))
            }
        };
    }
}
