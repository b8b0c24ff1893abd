//! Every entry point, under its C name.

use std::sync::Arc;

use parking_lot::Mutex;

use super::distribution::{Distribution, Gaussian, Precision};
use super::generator::{Generator, Place};
use super::{poisson, quasi};
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

const VERSION: [i32; 3] = [10, 4, 2];

static GENERATORS: Handles<Mutex<Generator>> = Handles::new(16);

pub struct Live(Arc<Mutex<Generator>>);

impl Parameter<curandGenerator_t> for Live {
    unsafe fn take(handle: curandGenerator_t) -> Result<Self> {
        GENERATORS.get(handle.0).map(Self)
    }
}

pub fn curandGetVersion(version: Out<i32>) -> Result {
    let [major, minor, patch] = VERSION;
    version.give(major * 1000 + minor * 100 + patch)
}

pub fn curandGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
    value.give(crate::version::part(property, VERSION)?)
}

pub fn curandCreateGenerator(handle: Out<curandGenerator_t>, kind: curandRngType_t) -> Result {
    handle.give(GENERATORS.insert(Generator::new(kind, Place::Device)?.into()).into())
}

pub fn curandCreateGeneratorHost(handle: Out<curandGenerator_t>, kind: curandRngType_t) -> Result {
    handle.give(GENERATORS.insert(Generator::new(kind, Place::Host)?.into()).into())
}

pub fn curandDestroyGenerator(handle: curandGenerator_t) -> Result {
    GENERATORS.remove(handle.0).map(drop)
}

pub fn curandSetStream(generator: Live, stream: CUstream) -> Result {
    generator.0.lock().set_stream(stream);
    Ok(())
}

pub fn curandSetPseudoRandomGeneratorSeed(generator: Live, seed: u64) -> Result {
    generator.0.lock().set_seed(seed)
}

pub fn curandSetGeneratorOffset(generator: Live, offset: u64) -> Result {
    generator.0.lock().set_offset(offset)
}

pub fn curandSetGeneratorOrdering(generator: Live, ordering: curandOrdering_t) -> Result {
    generator.0.lock().set_ordering(ordering)
}

pub fn curandSetQuasiRandomGeneratorDimensions(generator: Live, dimensions: u32) -> Result {
    generator.0.lock().set_dimensions(dimensions)
}

pub fn curandGenerateSeeds(generator: Live) -> Result {
    generator.0.lock().restart()
}

macro_rules! generators {
    ($($name:ident($value:ty $(, $parameter:ident: $ty:ty)*) = $distribution:expr;)*) => {$(
        /// # Safety
        /// There must be room for the values, where the generator puts them.
        pub unsafe fn $name(generator: Live, values: *mut $value, count: usize $(, $parameter: $ty)*) -> Result {
            // SAFETY: the caller's promise, and the distribution's values have this type.
            unsafe { generator.0.lock().generate($distribution, values.cast(), count) }
        }
    )*};
}

generators! {
    curandGenerate(u32) = Distribution::Bits(Precision::Single);
    curandGenerateLongLong(u64) = Distribution::Bits(Precision::Double);
    curandGenerateUniform(f32) = Distribution::Uniform(Precision::Single);
    curandGenerateUniformDouble(f64) = Distribution::Uniform(Precision::Double);
    curandGenerateNormal(f32, mean: f32, deviation: f32) = Distribution::Normal(Gaussian::new(mean, deviation));
    curandGenerateNormalDouble(f64, mean: f64, deviation: f64) = Distribution::Normal(Gaussian::new(mean, deviation));
    curandGenerateLogNormal(f32, mean: f32, deviation: f32) = Distribution::LogNormal(Gaussian::new(mean, deviation));
    curandGenerateLogNormalDouble(f64, mean: f64, deviation: f64) =
        Distribution::LogNormal(Gaussian::new(mean, deviation));
}

/// # Safety
/// There must be room for the values, where the generator puts them.
pub unsafe fn curandGeneratePoisson(generator: Live, values: *mut u32, count: usize, mean: f64) -> Result {
    let mut generator = generator.0.lock();
    let distribution = generator.poisson(mean)?;
    // SAFETY: the caller's promise.
    unsafe { generator.generate(distribution, values.cast(), count) }
}

pub fn curandCreatePoissonDistribution(mean: f64, distribution: Out<curandDiscreteDistribution_t>) -> Result {
    distribution.give(poisson::publish(mean)?.into())
}

pub fn curandDestroyDistribution(distribution: curandDiscreteDistribution_t) -> Result {
    poisson::withdraw(distribution.0)
}

pub fn curandGetDirectionVectors32(vectors: Out<*mut [u32; 32]>, set: curandDirectionVectorSet_t) -> Result {
    match set {
        CURAND_DIRECTION_VECTORS_32_JOEKUO6 => vectors.give(quasi::narrow_directions().as_ptr().cast_mut()),
        CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6 => Err(quasi::scrambling()),
        _ => Err(Error::InvalidValue),
    }
}

pub fn curandGetDirectionVectors64(vectors: Out<*mut [u64; 64]>, set: curandDirectionVectorSet_t) -> Result {
    match set {
        CURAND_DIRECTION_VECTORS_64_JOEKUO6 => vectors.give(quasi::directions().as_ptr().cast_mut()),
        CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6 => Err(quasi::scrambling()),
        _ => Err(Error::InvalidValue),
    }
}
