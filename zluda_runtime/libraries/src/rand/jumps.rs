//! The matrices that move XORWOW and MRG32k3a far ahead, in the form that their seeding kernels take: the jump to a
//! position, and then the jumps over 1, 2, 4 and more subsequences.

use std::array::from_fn;
use std::iter::successors;
use std::sync::LazyLock;

/// No engine has more lanes than this many bits can number.
const LANE_BITS: usize = 17;

pub fn xorwow(position: u64) -> Vec<u32> {
    static POWERS: LazyLock<Vec<Xorshift>> = LazyLock::new(powers);
    jumps(&POWERS, position)
}

pub fn mrg32k3a(position: u64) -> Vec<u32> {
    static POWERS: LazyLock<Vec<Recursions>> = LazyLock::new(powers);
    jumps(&POWERS, position)
}

trait Jump: Sized {
    /// A subsequence has two to this power of values.
    const SUBSEQUENCE: usize;

    fn identity() -> Self;
    fn step() -> Self;
    fn then(&self, other: &Self) -> Self;
    fn words(&self) -> &[u32];
}

/// Member n makes two to the n steps.
fn powers<J: Jump>() -> Vec<J> {
    successors(Some(J::step()), |jump| Some(jump.then(jump))).take(J::SUBSEQUENCE + LANE_BITS).collect()
}

fn jumps<J: Jump>(powers: &[J], position: u64) -> Vec<u32> {
    let bits = (0..u64::BITS as usize).filter(|bit| position >> bit & 1 == 1);
    let first = bits.fold(J::identity(), |jump, bit| jump.then(&powers[bit]));
    [&first].into_iter().chain(&powers[J::SUBSEQUENCE..]).flat_map(J::words).copied().collect()
}

/// The image of each bit of a state.
struct Xorshift([[u32; 5]; 160]);

impl Jump for Xorshift {
    const SUBSEQUENCE: usize = 67;

    fn identity() -> Self {
        Self(from_fn(|bit| from_fn(|word| u32::from(word == bit / 32) << (bit % 32))))
    }

    fn step() -> Self {
        Self(Self::identity().0.map(|[a, b, c, d, e]| {
            let oldest = a ^ (a >> 2);
            [b, c, d, e, e ^ (e << 4) ^ oldest ^ (oldest << 1)]
        }))
    }

    fn then(&self, other: &Self) -> Self {
        Self(self.0.map(|state| {
            let images = other.0.iter().enumerate().filter(|(bit, _)| state[bit / 32] >> (bit % 32) & 1 == 1);
            images.fold([0; 5], |[a, b, c, d, e], (_, &[v, w, x, y, z])| [a ^ v, b ^ w, c ^ x, d ^ y, e ^ z])
        }))
    }

    fn words(&self) -> &[u32] {
        self.0.as_flattened()
    }
}

/// A matrix for each component, by rows.
struct Recursions([[[u32; 3]; 3]; 2]);

const MODULI: [u32; 2] = [4_294_967_087, 4_294_944_443];

impl Jump for Recursions {
    const SUBSEQUENCE: usize = 76;

    fn identity() -> Self {
        Self([[[1, 0, 0], [0, 1, 0], [0, 0, 1]]; 2])
    }

    fn step() -> Self {
        let newest = [[MODULI[0] - 810_728, 1_403_580, 0], [MODULI[1] - 1_370_589, 0, 527_612]];
        Self(newest.map(|row| [[0, 1, 0], [0, 0, 1], row]))
    }

    fn then(&self, other: &Self) -> Self {
        let entry = |part: usize, row: usize, column: usize| {
            let terms = (0..3).map(|k| u128::from(other.0[part][row][k]) * u128::from(self.0[part][k][column]));
            (terms.sum::<u128>() % u128::from(MODULI[part])) as u32
        };
        Self(from_fn(|part| from_fn(|row| from_fn(|column| entry(part, row, column)))))
    }

    fn words(&self) -> &[u32] {
        self.0.as_flattened().as_flattened()
    }
}
