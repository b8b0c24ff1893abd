//! How many blocks fit on a multiprocessor.
//!
//! Programs size cooperative grids by this, and one block too many hangs them. HIP's figure can be too high: it forgets
//! the trap handler's registers and the steps in which memory is given out. Yet it refuses a grid beyond that figure,
//! so the answer is the lower of its and ours.

use std::sync::atomic::Ordering;

use cuda_api::{CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE};
use hip_backend::Shape;

use super::{Function, Variant};
use crate::device::MAX_BLOCKS_PER_MULTIPROCESSOR;
use crate::error::{Error, Result, ensure};

impl Function {
    /// Zero for a block that could not be launched.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared: usize) -> Result<u32> {
        ensure(threads > 0)?;
        self.sized.store(true, Ordering::Relaxed);
        // The question names no shape, and only the general code is sure to keep its answer for all. That is worth a
        // compilation when the guess is of another size, or the kernel waits for its whole grid.
        let first = self.kernel.representative(self.context().device)?.block;
        let likely = first.map_or(Ok(Variant::GENERAL), |block| self.variant_for(block))?;
        let is_likely = likely.block.is_some_and(|block| block.iter().product::<u32>() == threads);
        if dynamic_shared > self.shared_room()? || threads > self.kernel.info.max_threads() {
            return Ok(0);
        }
        if is_likely && !self.outline()?.uses.workspace {
            return self.promised_blocks(likely, threads, dynamic_shared);
        }
        self.sized_by_general.store(true, Ordering::Relaxed);
        let blocks = self.promised_blocks(Variant::GENERAL, threads, dynamic_shared)?;
        if !self.outline_of(Variant::GENERAL)?.uses.waits {
            return Ok(blocks);
        }
        // Its blocks may wait for each other, so the answer must hold for the code that short rows get too.
        Ok(blocks.min(self.resident_blocks_of(
            self.for_shape(Variant::GENERAL, [[1; 3]; 2])?,
            threads,
            dynamic_shared,
        )?))
    }

    /// If blocks cannot wait for each other, nothing hangs on the answer. It is then that of the code which a plain
    /// launch would take, and needs no code where registers cannot matter.
    fn promised_blocks(&self, variant: Variant, threads: u32, dynamic_shared: usize) -> Result<u32> {
        let (fitted, target) = (self.fitted(variant, dynamic_shared as u32)?, self.context().device.target);
        let outline = self.outline_of(fitted)?;
        if outline.uses.joins_blocks() {
            return self.resident_blocks_of(variant, threads, dynamic_shared);
        }
        let dynamic_lds = outline.dynamic_lds_bytes(dynamic_shared as u32);
        match outline.resources.blocks_with_any_registers(target, threads, dynamic_lds) {
            Some(blocks) => Ok(blocks.clamp(1, MAX_BLOCKS_PER_MULTIPROCESSOR)),
            None => self.resident_blocks_of(self.for_memory(fitted)?, threads, dynamic_shared),
        }
    }

    pub(super) fn resident_blocks_of(&self, variant: Variant, threads: u32, dynamic_shared: usize) -> Result<u32> {
        let variant = self.fitted(variant, dynamic_shared as u32)?;
        // A plain launch will take the code for the GPU's own memory, which can be made meanwhile.
        let fastest = self.for_memory(variant)?;
        if fastest != variant && !self.kernel.is_compiled(self.context().device) {
            self.kernel.expect_variant(self.context().device, fastest)?;
        }
        let code = self.code_of(variant)?;
        let dynamic_lds = code.dynamic_lds_bytes(dynamic_shared as u32);
        let fit = code.resources.resident_blocks(self.context().device.target, threads, dynamic_lds);
        let by_hip = self.for_sizing(variant)?.resident_blocks(threads, dynamic_lds as usize)?;
        Ok(by_hip.min(fit).clamp(1, MAX_BLOCKS_PER_MULTIPROCESSOR))
    }

    /// The variant to run a cooperative grid with: the one for its shape if that holds it all at once, or else the
    /// general one. Blocks that cannot wait for each other need only be within what the program was promised.
    pub fn cooperative_variant(&self, own: Variant, shape: Shape) -> Result<Variant> {
        let (threads, dynamic_shared) = (shape.block.iter().product(), shape.dynamic_shared as usize);
        let (blocks, multiprocessors) = (block_count(shape), self.context().device.multiprocessors()?);
        let mut most = self.resident_blocks(threads, dynamic_shared)? * multiprocessors;
        if blocks <= most.into() {
            if !self.outline_of(own)?.uses.joins_blocks() {
                return Ok(own);
            }
            for variant in [own, Variant::GENERAL] {
                most = self.resident_blocks_of(
                    self.for_shape(variant, [shape.block, shape.grid])?,
                    threads,
                    dynamic_shared,
                )? * multiprocessors;
                if blocks <= most.into() {
                    return Ok(variant);
                }
            }
        }
        let reason = format!("{blocks} blocks cannot be resident together; {most} can");
        Err(Error::refused(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, reason))
    }

    /// The variant to run any other grid with. Programs also let the blocks of a plain launch wait for each other, so
    /// a grid that they sized by the general code stays with that if the code for its shape would not hold it.
    #[inline(always)]
    pub fn plain_variant(&self, own: Variant, shape: Shape) -> Result<Variant> {
        if own == Variant::GENERAL
            || !self.sized_by_general.load(Ordering::Relaxed)
            || !self.outline_of(own)?.uses.waits
        {
            return Ok(own);
        }
        let (device, threads) = (self.context().device, shape.block.iter().product());
        let each = block_count(shape).div_ceil(device.multiprocessors()?.into());
        let holds = |variant| -> Result<bool> {
            let resources = self.code_of(self.suited(variant, shape)?)?.resources;
            Ok(each <= resources.resident_blocks(device.target, threads, shape.dynamic_shared).into())
        };
        Ok(if !holds(own)? && holds(Variant::GENERAL)? { Variant::GENERAL } else { own })
    }

    /// The largest of the block sizes that keep most threads resident, with the blocks it takes to fill the device.
    pub fn best_block(&self, limit: Option<u32>, dynamic_shared: impl Fn(u32) -> usize) -> Result<(u32, u32)> {
        let device = self.context().device;
        let (limit, step) = (self.kernel.info.max_threads().min(limit.unwrap_or(u32::MAX)), device.target.wave_size());
        let (mut best_threads, mut best_blocks) = (0, 0);
        for threads in (1..=limit.div_ceil(step)).rev().map(|waves| limit.min(waves * step)) {
            let blocks = self.resident_blocks(threads, dynamic_shared(threads))?;
            if threads * blocks > best_threads * best_blocks {
                (best_threads, best_blocks) = (threads, blocks);
            }
        }
        Ok((best_threads, best_blocks * device.multiprocessors()?))
    }

    /// The most dynamic shared memory with which `blocks` blocks stay resident.
    pub fn spare_shared(&self, blocks: u32, threads: u32) -> Result<usize> {
        ensure(blocks > 0 && self.resident_blocks(threads, 0)? >= blocks)?;
        let (mut fits, mut too_much) = (0, self.shared_room()? + 1);
        while too_much - fits > 1 {
            let middle = fits.midpoint(too_much);
            *(if self.resident_blocks(threads, middle)? >= blocks { &mut fits } else { &mut too_much }) = middle;
        }
        Ok(fits)
    }

    fn shared_room(&self) -> Result<usize> {
        Ok(self.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)? as usize)
    }
}

pub(super) fn block_count(shape: Shape) -> u64 {
    shape.grid.map(u64::from).iter().product()
}
