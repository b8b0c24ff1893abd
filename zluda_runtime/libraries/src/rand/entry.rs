//! Every entry point, under its C name.

use parking_lot::Mutex;

use super::distribution::Distribution::{Bits, LogNormal, Normal, Uniform};
use super::distribution::Gaussian;
use super::distribution::Precision::{Double, Single};
use super::generator::{Generator, Place};
use super::{borrowed, poisson, quasi};
use crate::handles::Handles;
use crate::prelude::*;

const VERSION: [i32; 3] = [10, 4, 2];

static GENERATORS: Handles<AnyGenerator> = Handles::new(16);

enum AnyGenerator {
    Own(Mutex<Generator>),
    Borrowed(curandGenerator_t),
}

pub fn curandGetVersion(version: Out<i32>) -> Result {
    let [major, minor, patch] = VERSION;
    version.give(major * 1000 + minor * 100 + patch)
}

pub fn curandGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
    value.give(crate::version::part(property, VERSION)?)
}

pub fn curandCreateGenerator(handle: Out<curandGenerator_t>, kind: curandRngType_t) -> Result {
    handle.give(create("curandCreateGenerator", kind, Place::Device)?)
}

pub fn curandCreateGeneratorHost(handle: Out<curandGenerator_t>, kind: curandRngType_t) -> Result {
    handle.give(create("curandCreateGeneratorHost", kind, Place::Host)?)
}

fn create(creator: &str, kind: curandRngType_t, place: Place) -> Result<curandGenerator_t> {
    let generator = if borrowed::KINDS.contains(&kind) {
        AnyGenerator::Borrowed(borrowed::create(creator, kind)?)
    } else {
        AnyGenerator::Own(Generator::new(kind, place)?.into())
    };
    Ok(GENERATORS.insert(generator).into())
}

/// Each row has a function's parameters after the generator, and what it does with one of ours.
macro_rules! methods {
    ($find:ident: $($name:ident($($parameter:ident: $ty:ty),*) => |$own:pat_param| $body:expr;)*) => {$(
        /// # Safety
        /// There must be room for any values, where the generator puts them.
        #[allow(unused_unsafe, reason = "depends on the function")]
        pub unsafe fn $name(handle: curandGenerator_t $(, $parameter: $ty)*) -> Result {
            type Pointer = unsafe extern "C" fn(curandGenerator_t $(, $ty)*) -> curandStatus_t;
            match &*GENERATORS.$find(handle.0)? {
                AnyGenerator::Own(generator) => {
                    let $own = &mut *generator.lock();
                    // SAFETY: the caller's promise, and each row's distribution has the type of its values.
                    unsafe { $body }
                }
                // SAFETY: the caller's promise, and the type is the header's.
                &AnyGenerator::Borrowed(generator) => unsafe {
                    borrowed::call(stringify!($name), |function: Pointer| function(generator $(, $parameter)*))
                },
            }
        }
    )*};
}

methods! {
    remove:
    curandDestroyGenerator() => |_| Ok(());
}

methods! {
    get:
    curandSetStream(stream: CUstream) => |own| own.set_stream(stream);
    curandSetPseudoRandomGeneratorSeed(seed: u64) => |own| own.set_seed(seed);
    curandSetGeneratorOffset(offset: u64) => |own| own.set_offset(offset);
    curandSetGeneratorOrdering(ordering: curandOrdering_t) => |own| own.set_ordering(ordering);
    curandSetQuasiRandomGeneratorDimensions(dimensions: u32) => |own| own.set_dimensions(dimensions);
    curandGenerateSeeds() => |own| own.restart();
    curandGenerate(values: *mut u32, count: usize) => |own| own.generate(Bits(Single), values.cast(), count);
    curandGenerateLongLong(values: *mut u64, count: usize) => |own| own.generate(Bits(Double), values.cast(), count);
    curandGenerateUniform(values: *mut f32, count: usize) => |own| own.generate(Uniform(Single), values.cast(), count);
    curandGenerateUniformDouble(values: *mut f64, count: usize) =>
        |own| own.generate(Uniform(Double), values.cast(), count);
    curandGenerateNormal(values: *mut f32, count: usize, mean: f32, deviation: f32) =>
        |own| own.generate(Normal(Gaussian::new(mean, deviation)), values.cast(), count);
    curandGenerateNormalDouble(values: *mut f64, count: usize, mean: f64, deviation: f64) =>
        |own| own.generate(Normal(Gaussian::new(mean, deviation)), values.cast(), count);
    curandGenerateLogNormal(values: *mut f32, count: usize, mean: f32, deviation: f32) =>
        |own| own.generate(LogNormal(Gaussian::new(mean, deviation)), values.cast(), count);
    curandGenerateLogNormalDouble(values: *mut f64, count: usize, mean: f64, deviation: f64) =>
        |own| own.generate(LogNormal(Gaussian::new(mean, deviation)), values.cast(), count);
    curandGeneratePoisson(values: *mut u32, count: usize, mean: f64) =>
        |own| own.poisson(mean).and_then(|poisson| own.generate(poisson, values.cast(), count));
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
