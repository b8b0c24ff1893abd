//! The polynomials over GF(2) that move MT19937 far ahead (H. Haramoto and others, "Efficient jump ahead for F2-linear
//! random number generators", 2008). Bit n of a polynomial's words is the coefficient of x^n.

use std::iter::successors;

const DEGREE: usize = 19937;
const WORDS: usize = DEGREE.div_ceil(64);

/// Member n is x to the power 2^n, modulo the twister's characteristic polynomial.
pub fn jumps() -> impl Iterator<Item = Vec<u64>> {
    let (terms, mut x) = (lower_terms(), vec![0; WORDS]);
    x[0] = 1 << 1;
    successors(Some(x), move |polynomial| Some(square(polynomial, &terms)))
}

/// The exponents in the characteristic polynomial, apart from the highest.
///
/// The twister's paper gives it in terms of a = x^624 + x^397 and b = x^623 + x^396, with the bits of the twisting
/// constant as coefficients. By Horner's rule, 31 factors are b, and the last is a.
fn lower_terms() -> Vec<usize> {
    const TWIST: u32 = 0x9908_b0df;
    let mut coefficients = vec![false; DEGREE + 1];
    coefficients[0] = true;
    for bit in 0..32 {
        let [high, low] = if bit == 31 { [624, 397] } else { [623, 396] };
        let shifted = |by: usize, power: usize| power >= by && coefficients[power - by];
        coefficients = (0..=DEGREE).map(|power| shifted(high, power) ^ shifted(low, power)).collect();
        coefficients[0] ^= TWIST >> bit & 1 == 1;
    }
    (0..DEGREE).filter(|&power| coefficients[power]).collect()
}

fn square(polynomial: &[u64], terms: &[usize]) -> Vec<u64> {
    let halves = polynomial.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]);
    let mut product: Vec<u64> = halves.map(spread).collect();
    // The second term is hundreds of places below the first, so a word never adds to itself.
    for index in (WORDS - 1..2 * WORDS).rev() {
        let lowest = DEGREE.max(64 * index);
        let excess = product[index] >> (lowest % 64);
        product[index] ^= excess << (lowest % 64);
        for term in terms {
            let place = lowest - DEGREE + term;
            let moved = u128::from(excess) << (place % 64);
            product[place / 64] ^= moved as u64;
            product[place / 64 + 1] ^= (moved >> 64) as u64;
        }
    }
    product.truncate(WORDS);
    product
}

/// Moves bit n to place 2n, which squares it.
fn spread(half: u32) -> u64 {
    [16, 8, 4, 2, 1].into_iter().fold(half.into(), |bits: u64, by| (bits | bits << by) & (u64::MAX / ((1 << by) + 1)))
}
