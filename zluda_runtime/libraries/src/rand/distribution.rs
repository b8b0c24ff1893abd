//! What a call asks for, and the kernel that gives it.

use std::ptr::null;
use std::sync::Arc;

use rocm_libraries::Queue;

use super::poisson::Table;
use crate::prelude::*;

#[derive(Clone)]
pub enum Distribution {
    Bits(Precision),
    Uniform(Precision),
    Normal(Gaussian),
    LogNormal(Gaussian),
    Poisson(Arc<Table>),
    /// With this mean.
    PoissonAsNormal(f64),
}

/// Values of 32 bits, or of 64.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

#[derive(Clone, Copy)]
pub struct Gaussian {
    precision: Precision,
    mean: f64,
    deviation: f64,
}

impl Gaussian {
    pub fn new<T: Into<f64>>(mean: T, deviation: T) -> Self {
        let precision = if size_of::<T>() == size_of::<f32>() { Precision::Single } else { Precision::Double };
        Self { precision, mean: mean.into(), deviation: deviation.into() }
    }
}

#[repr(C)]
pub struct Request {
    values: *mut c_void,
    count: usize,
    mean: f64,
    deviation: f64,
    bounds: *const f64,
    aliases: *const u32,
    least: u32,
    length: u32,
}

/// For the generators that have a word for each position.
#[repr(C)]
pub struct Lookup {
    pub request: Request,
    pub table: *mut c_void,
    pub position: u64,
    /// How many values each of Sobol's dimensions gets.
    pub points: u64,
}

impl Distribution {
    fn precision(&self) -> Precision {
        match self {
            Self::Bits(precision) | Self::Uniform(precision) => *precision,
            Self::Normal(gaussian) | Self::LogNormal(gaussian) => gaussian.precision,
            Self::Poisson(_) | Self::PoissonAsNormal(_) => Precision::Single,
        }
    }

    pub fn value_size(&self) -> usize {
        if self.precision() == Precision::Single { size_of::<u32>() } else { size_of::<u64>() }
    }

    pub fn kernel(&self, generator: &str) -> String {
        let ty = if self.precision() == Precision::Single { "_f32" } else { "_f64" };
        let (name, ty) = match self {
            Self::Bits(_) => ("bits", ""),
            Self::Uniform(_) => ("uniform", ty),
            Self::Normal(_) => ("normal", ty),
            Self::LogNormal(_) => ("log_normal", ty),
            Self::Poisson(table) if table.has_aliases() => ("poisson_by_alias", ""),
            Self::Poisson(_) => ("poisson_by_inversion", ""),
            Self::PoissonAsNormal(_) => ("poisson_as_normal", ""),
        };
        format!("carmine_rand_{generator}_{name}{ty}")
    }

    /// For the queue's next kernel.
    pub fn request(&self, values: *mut c_void, count: usize, queue: &mut Queue) -> Result<Request> {
        let plain =
            Request { values, count, mean: 0.0, deviation: 0.0, bounds: null(), aliases: null(), least: 0, length: 0 };
        Ok(match self {
            Self::Bits(_) | Self::Uniform(_) => plain,
            &Self::Normal(Gaussian { mean, deviation, .. }) | &Self::LogNormal(Gaussian { mean, deviation, .. }) => {
                Request { mean, deviation, ..plain }
            }
            &Self::PoissonAsNormal(mean) => Request { mean, deviation: mean.sqrt(), ..plain },
            Self::Poisson(table) => {
                let bounds = queue.upload(&table.bytes)?;
                let aliases = bounds.wrapping_add(table.aliases_offset()).cast();
                Request { bounds: bounds.cast(), aliases, least: table.least, length: table.length, ..plain }
            }
        })
    }
}
