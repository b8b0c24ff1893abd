//! The selectors and signs of video instructions. A function that checks a selector returns the operand without it.

use ptx_parser::Selector;

use super::ensure;
use crate::{Operand, Result};

/// Whether the result is only a part of a word.
pub fn merges(operands: &[Operand]) -> bool {
    matches!(operands.first(), Some(Operand::Selected(..)))
}

/// One byte or half.
pub fn part(operand: &Operand) -> Result<Operand> {
    selected(operand, |lanes, digits| matches!(*digits, [index] if u32::from(index) < lanes))
}

/// A source for each lane.
pub fn permuted(operand: &Operand, lanes: u32) -> Result<Operand> {
    selected(operand, |of, digits| of == lanes && digits.len() == lanes as usize)
}

/// The lanes that are written, from the highest down.
pub fn masked(operand: &Operand, lanes: u32) -> Result<Operand> {
    selected(operand, |of, digits| {
        of == lanes && digits.is_sorted_by(|high, low| high > low) && digits.iter().all(|&at| u32::from(at) < lanes)
    })
}

/// `fits` gets the number of lanes in a word, and the selector's digits.
fn selected(operand: &Operand, fits: impl Fn(u32, &[u8]) -> bool) -> Result<Operand> {
    let (whole, selector) = operand.without_selector();
    let fits = match selector {
        None => true,
        Some(Selector::Bytes(digits)) => fits(4, digits.as_slice()),
        Some(Selector::Halves(digits)) => fits(2, digits.as_slice()),
        Some(Selector::Component(_)) => false,
    };
    ensure(fits, "has a selector that does not fit it").map(|()| whole)
}

/// `operands` are those of `vmad`.
pub fn negations(operands: &[Operand], plus_one: bool) -> Result<()> {
    let [a, b, c] = [1, 2, 3].map(|index| operands[index].without_minus().1);
    let count = [a != b, c, plus_one].into_iter().filter(|&it| it).count();
    ensure(count <= 1, "may have only one of a negated product, a negated addend and `.po`")
}
