//! Products that each lane works out for itself.

use ptx_ir::matrix::Factors;
use ptx_parser::instruction::matrix::Element;

use super::Lines;
use crate::emit::{Emitter, Value};
use crate::lower::matrix::software;

/// The lines are one or two rows, and two columns. The sums go by rows.
pub fn multiply<'c>(e: &Emitter<'c>, factors: Factors, [left, right]: &Lines<'c>, start: Value<'c>) -> Value<'c> {
    let (start, length) = (e.unpack(start), right.len() / 2);
    if let (Element::TF32, &[a0, a1], &[b0, b1]) = (factors.left, &**left, &**right) {
        // Radeon issues two at once if their registers are in different banks, as the halves of a pair always are.
        let paired = |values: [Value<'c>; 2]| e.unpack(e.hide(e.pack(&values)));
        let [a, b] =
            [[a0, a1], [b0, b1]].map(|words| paired(words.map(|word| software::floats(e, word, factors.left))));
        let diagonal = |shift: usize| {
            [0, 1].map(|row| e.apply("llvm.fma", &[a[row], b[row ^ shift], start[2 * row + (row ^ shift)]]))
        };
        let [falling, rising] = [0, 1].map(diagonal);
        return e.pack(&[falling[0], rising[0], rising[1], falling[1]]);
    }
    let pairs = left.chunks(length).flat_map(|row| right.chunks(length).map(move |column| (row, column)));
    let sums = pairs.zip(start).map(|((row, column), start)| software::dense_dot(e, factors, row, column, start));
    e.pack(&sums.collect::<Vec<_>>())
}
