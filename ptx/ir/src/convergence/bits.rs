//! What is known of each bit of a value, within one group of lanes.
//!
//! Whole values are too coarse. In `i = blockIdx.x * blockDim.x + threadIdx.x` only the low five bits differ within a
//! warp, so `i / 32` is uniform there, and so is `i < n` if `n` is a multiple of 32.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use ptx_parser::ScalarType;

/// A bit that is in none of the masks is unknown, but the same in all lanes of the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    zeros: u64,
    ones: u64,
    varying: u64,
}

impl Bits {
    pub const UNIFORM: Self = Self { zeros: 0, ones: 0, varying: 0 };
    pub const VARYING: Self = Self { zeros: 0, ones: 0, varying: !0 };

    pub fn constant(value: u64) -> Self {
        Self { zeros: !value, ones: value, varying: 0 }
    }

    pub fn unknown(varies: bool) -> Self {
        if varies { Self::VARYING } else { Self::UNIFORM }
    }

    /// A number of `width` bits that counts up through each group of `lanes`, from a multiple of that.
    pub fn counting(lanes: u32, width: u32) -> Self {
        Self { varying: u64::from(lanes - 1), ..Self::UNIFORM }.truncate(width)
    }

    pub fn varies(self) -> bool {
        self.varying != 0
    }

    pub fn as_constant(self) -> Option<u64> {
        (self.zeros | self.ones == !0).then_some(self.ones)
    }

    /// One or the other, by a choice that is the same in all lanes.
    pub fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, varying: self.varying | other.varying }
    }

    /// The same, for a value that a loop changes. It gives up the higher bits at once, and not one in each round.
    pub fn widen(self, next: Self) -> Self {
        let both = self.either(next);
        let kept = !from_bit(((self.zeros ^ both.zeros) | (self.ones ^ both.ones)).trailing_zeros());
        Self { zeros: both.zeros & kept, ones: both.ones & kept, ..both }
    }

    /// For lanes that got the value by different ways or at different times, only the constant bits still agree.
    pub fn scattered_if(self, is_so: bool) -> Self {
        if is_so { Self { varying: !(self.zeros | self.ones), ..self } } else { self }
    }

    pub fn truncate(self, width: u32) -> Self {
        self & Self::constant(!from_bit(width))
    }

    /// The low bits as a number of this type, extended to 64.
    pub fn read_as(self, ty: ScalarType) -> Self {
        let unused = 64 - ty.bits().min(64);
        self.shift_left(unused).shift_right(unused, ty.is_signed())
    }

    pub fn shift_left(self, count: u32) -> Self {
        let moved = self.map(|mask| mask.unbounded_shl(count));
        Self { zeros: moved.zeros | !from_bit(count), ..moved }
    }

    pub fn shift_right(self, count: u32, is_signed: bool) -> Self {
        let moved = self.map(|mask| (mask.cast_signed() >> count.min(63)).cast_unsigned());
        if is_signed { moved } else { moved.truncate(64 - count.min(64)) }
    }

    pub fn plus(self, other: Self) -> Self {
        self ^ other ^ self.carries(other, false)
    }

    pub fn minus(self, other: Self) -> Self {
        self ^ !other ^ self.carries(!other, true)
    }

    pub fn times(self, other: Self) -> Self {
        for (value, factor) in [(self, other), (other, self)] {
            if let Some(count) = factor.as_shift() {
                return value.shift_left(count);
            }
        }
        let reach = |a: Self, b: Self| a.varying.trailing_zeros() + b.zeros.trailing_ones();
        let length = 128 - self.zeros.leading_ones() - other.zeros.leading_ones();
        let zeros = !from_bit(self.zeros.trailing_ones() + other.zeros.trailing_ones()) | from_bit(length);
        Self { zeros, ones: 0, varying: from_bit(reach(self, other).min(reach(other, self))) & !zeros }
    }

    /// The quotient and the remainder. A negative number rounds the other way, so it must be known not to be one.
    pub fn divided_by(self, divisor: Self, is_signed: bool) -> [Self; 2] {
        if divisor.varies() || is_signed && (self.zeros & divisor.zeros) >> 63 == 0 {
            return [Self::unknown(self.varies() || divisor.varies()); 2];
        }
        let count = divisor.zeros.trailing_ones();
        let (high, low) = (self.shift_right(count, false), self.truncate(count));
        if divisor.as_shift().is_some() {
            return [high, low];
        }
        let quotient = Self::unknown(high.varies()).truncate(64 - high.zeros.leading_ones());
        [quotient, quotient.shift_left(count) | low]
    }

    /// Whether lanes may disagree on `self < other`, for numbers of `width` bits.
    pub fn order_varies(self, other: Self, width: u32) -> bool {
        let top = |value: Self| value.shift_right(width - 1, false).truncate(1).varies();
        top(self) || top(other) || top(self.carries(!other, true))
    }

    /// The carry into each bit of a sum.
    fn carries(self, other: Self, first: bool) -> Self {
        let (generated, passed) = (self & other, self | other);
        let mut carries = Self::constant(first.into());
        for bit in 1..64 {
            let next = (generated | passed & carries).shift_left(1) & Self::constant(1 << bit);
            carries = carries | next;
        }
        carries
    }

    /// The shift that a multiplication by this amounts to.
    fn as_shift(self) -> Option<u32> {
        self.as_constant().filter(|value| value.is_power_of_two()).map(u64::ilog2)
    }

    fn map(self, function: impl Fn(u64) -> u64) -> Self {
        Self { zeros: function(self.zeros), ones: function(self.ones), varying: function(self.varying) }
    }
}

/// This bit and all above it.
fn from_bit(bit: u32) -> u64 {
    u64::MAX.unbounded_shl(bit)
}

impl Not for Bits {
    type Output = Self;

    fn not(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros, ..self }
    }
}

impl BitAnd for Bits {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        let zeros = self.zeros | other.zeros;
        Self { zeros, ones: self.ones & other.ones, varying: (self.varying | other.varying) & !zeros }
    }
}

impl BitOr for Bits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

impl BitXor for Bits {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        self & !other | !self & other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDTH: u32 = 3;

    /// Each description of a small number, with all that two lanes may then hold.
    fn samples() -> Vec<(Bits, Vec<[u64; 2]>)> {
        let kinds = [Bits::constant(0), Bits::constant(1), Bits::UNIFORM, Bits::VARYING];
        let describe = |code: usize| {
            let bit = |at: u32| kinds[code >> (2 * at) & 3].truncate(1).shift_left(at);
            (0..WIDTH).map(bit).fold(Bits::constant(0), BitOr::bitor)
        };
        let pairs = || (0..1 << WIDTH).flat_map(|a| (0..1 << WIDTH).map(move |b| [a, b]));
        let with_pairs = |bits| (bits, pairs().filter(|&pair| allows(bits, pair)).collect());
        (0..1 << (2 * WIDTH)).map(describe).map(with_pairs).collect()
    }

    fn allows(bits: Bits, [a, b]: [u64; 2]) -> bool {
        (a | b) & bits.zeros == 0 && !(a & b) & bits.ones == 0 && (a ^ b) & !bits.varying == 0
    }

    fn check(name: &str, describe: impl Fn(Bits, Bits) -> Bits, compute: impl Fn(u64, u64) -> Option<u64>) {
        let samples = samples();
        for ((a, lefts), (b, rights)) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
            let result = describe(*a, *b);
            for (left, right) in lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right))) {
                if let [Some(first), Some(second)] = [0, 1].map(|lane| compute(left[lane], right[lane])) {
                    assert!(allows(result, [first, second]), "{left:?} {name} {right:?} is not {result:x?}");
                }
            }
        }
    }

    #[test]
    fn no_rule_claims_more_than_holds() {
        check("+", Bits::plus, |a, b| Some(a + b));
        check("-", Bits::minus, |a, b| Some(a.wrapping_sub(b)));
        check("*", Bits::times, |a, b| Some(a * b));
        check("^", Bits::bitxor, |a, b| Some(a ^ b));
        check("/", |a, b| a.divided_by(b, false)[0], u64::checked_div);
        check("%", |a, b| a.divided_by(b, false)[1], u64::checked_rem);
        check("<", |a, b| Bits::unknown(a.order_varies(b, WIDTH)), |a, b| Some((a < b).into()));
        let signed = |value: u64| (value << (64 - WIDTH)).cast_signed();
        check("<", |a, b| Bits::unknown(a.order_varies(b, WIDTH)), |a, b| Some((signed(a) < signed(b)).into()));
    }

    #[test]
    fn a_warp_agrees_on_all_but_the_low_bits_of_an_index() {
        let whole_warps = Bits::UNIFORM.shift_left(5);
        let index = Bits::UNIFORM.times(whole_warps).plus(Bits::counting(32, 10));
        assert!(index.varies() && !index.shift_right(5, false).varies());
        assert!(!index.order_varies(whole_warps, 32) && index.order_varies(Bits::UNIFORM, 32));
        assert!(!index.divided_by(Bits::constant(96), false)[0].varies());
    }
}
