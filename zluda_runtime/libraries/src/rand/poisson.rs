//! Tables of Poisson's distribution, for our kernels and for `curand_discrete` in a program's.
//!
//! A table has every value whose probability a double can hold. Its length and the order in which aliases are chosen
//! decide what each random word becomes, so both are NVIDIA's.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::driver::Home;
use crate::owned::Buffer;
use crate::prelude::*;

/// The mean from which the normal distribution stands in for a table.
pub const NORMAL_FROM: f64 = 2000.0;
const LARGEST_MEAN: f64 = 400_000.0;

pub fn check(mean: f64) -> Result {
    ensure(mean > 0.0 && mean <= LARGEST_MEAN)
}

pub struct Table {
    pub mean: f64,
    /// The value of the first entry.
    pub least: u32,
    pub length: u32,
    /// A bound for each entry, and then any aliases.
    pub bytes: Vec<u8>,
}

impl Table {
    pub fn cumulative(mean: f64) -> Self {
        let (least, mut bounds) = probabilities(mean);
        for index in 1..bounds.len() {
            bounds[index] += bounds[index - 1];
        }
        Self::new(mean, least, &bounds, &[])
    }

    /// Goes round the entries, and fills up each that has less than its share from the last one that has more.
    pub fn with_aliases(mean: f64) -> Self {
        let (least, mut left) = probabilities(mean);
        let (length, share) = (left.len(), 1.0 / left.len() as f64);
        let mut bounds: Vec<_> = (1..=length).map(|index| index as f64 * share).collect();
        let mut aliases: Vec<_> = (0..length as u32).collect();
        let mut rich: Vec<_> = (0..length).filter(|&index| left[index] >= share).collect();
        let mut open: Vec<_> = (0..length).collect();
        while open.iter().any(|&index| left[index] < share) && !rich.is_empty() {
            open.retain(|&index| {
                let Some(&giver) = rich.last().filter(|_| left[index] < share) else { return true };
                (bounds[index], aliases[index]) = (index as f64 * share + left[index], giver as u32);
                left[giver] -= share - left[index];
                rich.pop_if(|_| left[giver] < share);
                false
            });
        }
        Self::new(mean, least, &bounds, &aliases)
    }

    fn new(mean: f64, least: u32, bounds: &[f64], aliases: &[u32]) -> Self {
        let bytes = bounds.iter().flat_map(|it| it.to_ne_bytes()).chain(aliases.iter().flat_map(|it| it.to_ne_bytes()));
        Self { mean, least, length: bounds.len() as u32, bytes: bytes.collect() }
    }

    pub fn has_aliases(&self) -> bool {
        self.bytes.len() > self.aliases_offset()
    }

    pub fn aliases_offset(&self) -> usize {
        self.length as usize * size_of::<f64>()
    }
}

/// The least possible value, and the probabilities from there on.
fn probabilities(mean: f64) -> (u32, Vec<f64>) {
    let probability = |value: u32| (f64::from(value) * mean.ln() - mean - libm::lgamma(f64::from(value + 1))).exp();
    let least = (0..mean as u32).find(|&value| probability(value) > 0.0).unwrap_or(mean as u32);
    (least, (least..).map(probability).take_while(|&probability| probability > 0.0).collect())
}

/// The structs of NVIDIA's `curand_discrete.h`, which a program's kernel reads. It uses none of the host's pointers.
#[repr(C)]
struct Discrete {
    unused: usize,
    table: *const Shifted,
    host_table: usize,
    deviation: f64,
    mean: f64,
    method: curandMethod_t,
    is_on_host: u32,
}

#[repr(C)]
struct Shifted {
    histogram: *const Histogram,
    host_histogram: usize,
    least: u32,
    length: u32,
    is_on_host: u64,
}

#[repr(C)]
struct Histogram {
    bounds: *const f64,
    host_bounds: usize,
    aliases: *const u32,
    host_aliases: usize,
    is_on_host: u64,
}

/// All the memory of each distribution that a program holds, by its address.
static PUBLISHED: Mutex<BTreeMap<usize, Vec<Buffer>>> = Mutex::new(BTreeMap::new());

/// Returns the distribution's address on the GPU.
pub fn publish(mean: f64) -> Result<usize> {
    check(mean)?;
    Home::new()?;
    let mut parts = Vec::new();
    let mut keep = |part: Result<Buffer>| part.map(|part| parts.push_mut(part).address());
    let (table, method) = if mean < NORMAL_FROM {
        let table = Table::with_aliases(mean);
        let bounds = keep(Buffer::holding(&table.bytes))?;
        let aliases = bounds.wrapping_byte_add(table.aliases_offset()).cast();
        let histogram = Histogram { bounds: bounds.cast(), host_bounds: 0, aliases, host_aliases: 0, is_on_host: 0 };
        let (histogram, Table { least, length, .. }) = (keep(Buffer::holding(&[histogram]))?.cast(), table);
        let shifted = Shifted { histogram, host_histogram: 0, least, length, is_on_host: 0 };
        (keep(Buffer::holding(&[shifted]))?.cast(), CURAND_M2)
    } else {
        (std::ptr::null_mut(), CURAND_DISCRETE_GAUSS)
    };
    let discrete = Discrete { unused: 0, table, host_table: 0, deviation: mean.sqrt(), mean, method, is_on_host: 0 };
    let address = keep(Buffer::holding(&[discrete]))? as usize;
    PUBLISHED.lock().insert(address, parts);
    Ok(address)
}

pub fn withdraw(address: usize) -> Result {
    let parts = PUBLISHED.lock().remove(&address);
    parts.map(drop).ok_or(Error::InvalidHandle)
}
