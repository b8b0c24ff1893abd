//! Random numbers and digests that are the same on every machine. Any change here makes every recording stale.

pub fn digest(bytes: impl IntoIterator<Item = u8>) -> u64 {
    let hash = blake3::hash(&bytes.into_iter().collect::<Vec<_>>());
    hash.as_bytes()[..8].iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// SplitMix64, spelled out because a library's generator may change between its releases.
#[derive(Clone)]
pub struct Random(u64);

impl Random {
    pub fn new(seed: &str) -> Self {
        Self(digest(seed.bytes()))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    pub fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len() as u64) as usize]
    }
}
