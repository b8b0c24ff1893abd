//! Checks every function of a unit as it is loaded, for a program that waits to hear whether its PTX is right.
//!
//! Each is built alone, against the unit's declarations and with empty bodies for its callees, so time and memory grow
//! in step with the text. What Carmine merely lacks is passed over: that fails only the kernels that reach it.

use std::fmt;

use ptx_abi::{CompileError, ErrorKind};
use ptx_parser::index::{EntryKind, Index};
use ptx_parser::{self as syntax, FunctionKind, Item, SyntaxError};

use super::{Linker, Names, Unit};
use crate::Result;

/// A fault in one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub kind: FunctionKind,
    pub function: String,
    pub error: CompileError,
}

/// The first faults of a unit whose syntax is right.
#[derive(Debug, Default)]
pub struct Verdict {
    pub invalid: Option<Rejection>,
    /// A call to a function that the unit only declares, which is a fault unless it is linked with another.
    pub undefined: Option<Rejection>,
}

pub fn check_unit(text: &str, index: &Index) -> std::result::Result<Verdict, SyntaxError> {
    let units = [Unit { index: 0, module: outline(text, index)? }];
    let (names, mut verdict) = (Names::new(&units), Verdict::default());
    syntax::check_each(text, |item| {
        if let Item::Function(function @ syntax::Function { body: Some(_), .. }) = item
            && verdict.invalid.is_none()
            && index.header.address_bits == 64
        {
            let reject = |error| Rejection { kind: function.kind, function: function.name.to_owned(), error };
            let mut linker = Linker { is_lenient: true, ..Linker::new(&names, &[]) };
            verdict.invalid = linker.check(&units[0], function).err().map(reject);
            verdict.undefined = verdict.undefined.take().or(linker.undefined_callee.map(reject));
        }
    })?;
    Ok(verdict)
}

/// The unit with every function's body left empty.
fn outline<'a>(text: &'a str, index: &Index) -> std::result::Result<syntax::Module<'a>, SyntaxError> {
    let is_function = |kind| matches!(kind, EntryKind::Kernel | EntryKind::Function);
    let others = index.entries.iter().filter(|entry| !is_function(entry.kind)).map(|entry| &entry.span);
    let mut spans: Vec<_> = [&index.header_span].into_iter().chain(others).collect();
    // Variables declared in one statement share a span.
    spans.dedup();
    let mut module = syntax::parse_fragments(spans.into_iter().map(|span| (span.line, &text[span.bytes.clone()])))?;
    let heads = index.entries.iter().filter(|entry| is_function(entry.kind)).map(|entry| {
        Ok(Item::Function(syntax::Function { body: entry.is_definition.then(Vec::new), ..entry.function_head(text)? }))
    });
    // An alias comes after the declaration that gives it its linkage.
    module.items.splice(0..0, heads.collect::<std::result::Result<Vec<_>, SyntaxError>>()?);
    Ok(module)
}

impl<'a> Linker<'a> {
    fn check(&mut self, unit: &Unit, function: &'a syntax::Function<'a>) -> Result<()> {
        if function.kind == FunctionKind::Kernel {
            only_invalid(self.describe_kernel(unit, function))?;
        }
        self.build(unit.index, function)?;
        self.program.check_as_written()
    }
}

/// Passes over what is not the PTX's fault.
pub(crate) fn only_invalid(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.kind == ErrorKind::Invalid { Err(error) } else { Ok(()) })
}

impl fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind == FunctionKind::Kernel { "kernel" } else { "function" };
        let mark = if self.error.line.is_some() { "," } else { ":" };
        write!(formatter, "{kind} `{}`{mark} {}", self.function, self.error)
    }
}
