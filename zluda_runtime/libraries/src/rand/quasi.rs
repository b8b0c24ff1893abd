//! Sobol's quasi-random sequences, with the direction numbers of S. Joe and F. Y. Kuo (2008), which the `sobol` crate
//! carries.

use std::array::from_fn;
use std::sync::LazyLock;

use rocm_libraries::Queue;
use sobol::params::JoeKuoD6;

use super::KERNELS;
use super::distribution::{Distribution, Lookup, Precision};
use crate::driver;
use crate::module::covering;
use crate::owned::Buffer;
use crate::prelude::*;

const MOST_DIMENSIONS: usize = 20_000;
/// So many are in the crate's standard table, which is much quicker to read than its whole one.
const FEW_DIMENSIONS: usize = 1000;

pub struct Sobol {
    pub precision: Precision,
    /// The number of the next point.
    pub position: u64,
    dimensions: usize,
    /// The last has the most dimensions. A graph may still use the others.
    tables: Vec<Buffer>,
}

impl Sobol {
    pub fn new(precision: Precision) -> Result<Self> {
        Ok(Self { precision, position: 0, dimensions: 1, tables: vec![Buffer::holding(few_directions())?] })
    }

    pub fn set_dimensions(&mut self, dimensions: usize) -> Result {
        ensure((1..=MOST_DIMENSIONS).contains(&dimensions))?;
        if dimensions > FEW_DIMENSIONS && self.tables.len() == 1 {
            self.tables.push(Buffer::holding(directions())?);
        }
        self.dimensions = dimensions;
        Ok(())
    }

    /// # Safety
    /// There must be room for the values on the GPU.
    pub unsafe fn generate(
        &mut self,
        stream: CUstream,
        distribution: Distribution,
        values: *mut c_void,
        count: usize,
    ) -> Result {
        if !count.is_multiple_of(self.dimensions) {
            return Err(Error::InvalidSize);
        }
        let kernel = distribution.kernel(if self.precision == Precision::Single { "sobol32" } else { "sobol64" });
        let table = self.tables.last().map_or(std::ptr::null_mut(), Buffer::address);
        let (position, points) = (self.position, (count / self.dimensions) as u64);
        let work = move |queue: &mut Queue, target: &_| {
            let lookup = Lookup { request: distribution.request(values, count, queue)?, table, position, points };
            // SAFETY: the caller's promise, and the table has every dimension.
            unsafe { KERNELS.launch(target, &kernel, covering(count), &lookup) }
        };
        driver::enqueue(stream, false, Box::new(work)).map(|()| self.position = position.wrapping_add(points))
    }
}

/// NVIDIA's scrambled sequences rest on random tables that only its library has.
pub fn scrambling() -> Error {
    Error::unsupported("a scrambled Sobol sequence")
}

pub fn directions() -> &'static [[u64; 64]] {
    static ALL: LazyLock<Vec<[u64; 64]>> = LazyLock::new(|| vectors(MOST_DIMENSIONS, &JoeKuoD6::extended()));
    &ALL
}

pub fn narrow_directions() -> &'static [[u32; 32]] {
    static ALL: LazyLock<Vec<[u32; 32]>> =
        LazyLock::new(|| directions().iter().map(|wide| from_fn(|bit| (wide[bit] >> 32) as u32)).collect());
    &ALL
}

fn few_directions() -> &'static [[u64; 64]] {
    static FEW: LazyLock<Vec<[u64; 64]>> = LazyLock::new(|| vectors(FEW_DIMENSIONS, &JoeKuoD6::standard()));
    &FEW
}

fn vectors(dimensions: usize, numbers: &JoeKuoD6) -> Vec<[u64; 64]> {
    let vectors = sobol::Sobol::<u64>::init_direction_vals(dimensions, 64, numbers);
    vectors.iter().map(|vector| from_fn(|bit| vector[bit])).collect()
}
