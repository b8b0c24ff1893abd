//! A generator of any kind, and where its values go.

use std::sync::Arc;

use super::dealer::{Dealer, Engine};
use super::distribution::{Distribution, Precision};
use super::poisson::{self, Table};
use super::quasi::Sobol;
use super::twister::Twister;
use crate::driver::{self, Home};
use crate::owned::{Buffer, Stream};
use crate::prelude::*;

pub enum Place {
    Device,
    Host,
}

pub struct Generator {
    home: Home,
    sequence: Sequence,
    stream: CUstream,
    /// A generator for the host works on the GPU too, so that there is one implementation.
    download: Option<Download>,
    /// The last one that was used.
    poisson: Option<Arc<Table>>,
}

enum Sequence {
    Dealt(Dealer),
    Twister(Twister),
    Sobol(Sobol),
}

struct Download {
    /// Apart from the program's streams, whose work a host generator does not wait for.
    stream: Stream,
    staging: Option<Buffer>,
}

impl Generator {
    pub fn new(kind: curandRngType_t, place: Place) -> Result<Self> {
        let home = Home::new()?;
        let sequence = match kind {
            CURAND_RNG_PSEUDO_DEFAULT | CURAND_RNG_PSEUDO_XORWOW => Sequence::Dealt(Dealer::new(Engine::Xorwow)?),
            CURAND_RNG_PSEUDO_MRG32K3A => Sequence::Dealt(Dealer::new(Engine::Mrg32k3a)?),
            CURAND_RNG_PSEUDO_PHILOX4_32_10 => Sequence::Dealt(Dealer::new(Engine::Philox)?),
            CURAND_RNG_PSEUDO_MT19937 => Sequence::Twister(Twister::new()?),
            CURAND_RNG_QUASI_DEFAULT | CURAND_RNG_QUASI_SOBOL32 => Sequence::Sobol(Sobol::new(Precision::Single)?),
            CURAND_RNG_QUASI_SOBOL64 => Sequence::Sobol(Sobol::new(Precision::Double)?),
            _ => return Err(Error::InvalidType),
        };
        let download = match place {
            Place::Device => None,
            Place::Host => Some(Download { stream: Stream::new()?, staging: None }),
        };
        let stream = download.as_ref().map_or(CUstream::NULL, |download| download.stream.handle());
        Ok(Self { home, sequence, stream, download, poisson: None })
    }

    pub fn set_stream(&mut self, stream: CUstream) -> Result {
        if self.download.is_none() {
            self.stream = stream;
        }
        Ok(())
    }

    pub fn set_seed(&mut self, seed: u64) -> Result {
        match &mut self.sequence {
            Sequence::Dealt(dealer) => dealer.set_seed(seed),
            Sequence::Twister(twister) => twister.set_seed(seed),
            Sequence::Sobol(_) => return Err(Error::InvalidType),
        }
        Ok(())
    }

    pub fn set_offset(&mut self, offset: u64) -> Result {
        match &mut self.sequence {
            Sequence::Dealt(dealer) => dealer.set_offset(offset),
            Sequence::Twister(_) => return Err(Error::InvalidType),
            Sequence::Sobol(sobol) => sobol.position = offset,
        }
        Ok(())
    }

    pub fn set_ordering(&mut self, ordering: curandOrdering_t) -> Result {
        // The best ordering of MT19937 depends on the GPU, so any will do.
        const OF_TWISTERS: [curandOrdering_t; 3] =
            [CURAND_ORDERING_PSEUDO_DEFAULT, CURAND_ORDERING_PSEUDO_LEGACY, CURAND_ORDERING_PSEUDO_BEST];
        let is_for_gpus = |only| ordering == only && self.download.is_some();
        match &mut self.sequence {
            Sequence::Dealt(_) if is_for_gpus(CURAND_ORDERING_PSEUDO_DYNAMIC) => Err(Error::InvalidValue),
            Sequence::Dealt(dealer) => dealer.set_ordering(ordering),
            Sequence::Twister(_) => {
                ensure(OF_TWISTERS.contains(&ordering) && !is_for_gpus(CURAND_ORDERING_PSEUDO_BEST))
            }
            Sequence::Sobol(_) => ensure(ordering == CURAND_ORDERING_QUASI_DEFAULT),
        }
    }

    pub fn set_dimensions(&mut self, dimensions: u32) -> Result {
        let Sequence::Sobol(sobol) = &mut self.sequence else { return Err(Error::InvalidType) };
        self.home.enter().and_then(|()| sobol.set_dimensions(dimensions as usize))
    }

    /// Makes the states that the seed and the offset stand for.
    pub fn restart(&mut self) -> Result {
        self.home.enter()?;
        match &mut self.sequence {
            Sequence::Dealt(dealer) => dealer.restart(self.stream),
            Sequence::Twister(twister) => twister.restart(self.stream),
            Sequence::Sobol(_) => Ok(()),
        }
    }

    /// The method by which NVIDIA's generator of this kind draws from this distribution.
    pub fn poisson(&mut self, mean: f64) -> Result<Distribution> {
        poisson::check(mean)?;
        let quasi = if let Sequence::Sobol(sobol) = &self.sequence { Some(sobol.precision) } else { None };
        let tabulate = match (quasi, mean) {
            (None, ..poisson::NORMAL_FROM) | (Some(Precision::Single), ..10.0) => Table::with_aliases,
            (Some(Precision::Single), ..=8000.0) | (Some(_), ..poisson::NORMAL_FROM) => Table::cumulative,
            _ => return Ok(Distribution::PoissonAsNormal(mean)),
        };
        self.poisson.take_if(|table| table.mean != mean);
        Ok(Distribution::Poisson(Arc::clone(self.poisson.get_or_insert_with(|| Arc::new(tabulate(mean))))))
    }

    /// # Safety
    /// There must be room for the values, in the generator's place.
    pub unsafe fn generate(&mut self, distribution: Distribution, values: *mut c_void, count: usize) -> Result {
        if count == 0 {
            return Ok(());
        }
        let words = if let Sequence::Sobol(sobol) = &self.sequence { sobol.precision } else { Precision::Single };
        if matches!(distribution, Distribution::Bits(wanted) if wanted != words) {
            return Err(Error::InvalidType);
        }
        let size = count.checked_mul(distribution.value_size()).ok_or(Error::InvalidValue)?;
        ensure(!values.is_null())?;
        self.home.enter()?;
        let staging = self.download.as_mut().map(|download| download.staging(size)).transpose()?;
        let on_device = staging.unwrap_or(values);
        // SAFETY: the caller's promise, or the room that was just made.
        unsafe {
            match &mut self.sequence {
                Sequence::Dealt(dealer) => dealer.generate(self.stream, distribution, on_device, count),
                Sequence::Twister(twister) => twister.generate(self.stream, distribution, on_device, count),
                Sequence::Sobol(sobol) => sobol.generate(self.stream, distribution, on_device, count),
            }?;
            if staging.is_some() {
                driver::cuMemcpyAsync(values as _, on_device as _, size, self.stream)?;
                driver::cuStreamSynchronize(self.stream)?;
            }
        }
        Ok(())
    }
}

impl Download {
    fn staging(&mut self, size: usize) -> Result<*mut c_void> {
        let kept = self.staging.take().filter(|buffer| buffer.size() >= size);
        Ok(self.staging.insert(kept.map_or_else(|| Buffer::new(size), Ok)?).address())
    }
}
