//! The general case of a vector memory instruction: lanes are served in groups that fall in one [`Window`].
//!
//! A lane that straddles an edge, or is misaligned in scratch, goes byte by byte.

use amdgpu_isa::{AccessOp, Place};

use super::buffer::Descriptor;
use super::transfer::{Transfer, Window};
use super::{LDS_APERTURE, Lds, Regions, Result, SCRATCH_APERTURE};
use crate::lanes::{LANES, Lanes, Pair, each_lane};
use crate::scalar::ScalarSource;
use crate::stop::FaultKind;
use crate::wave::Wave;

#[inline(always)]
pub fn plus(lanes: &Lanes, addend: u32) -> Lanes {
    Lanes::from_fn(|lane| lanes[lane].wrapping_add(addend))
}

#[inline(always)]
fn address_of(addresses: &Pair, lane: usize) -> u64 {
    u64::from(addresses[0][lane]) | u64::from(addresses[1][lane]) << 32
}

/// One transfer by 32 lanes of a wave.
pub struct Half<'a> {
    pub wave: &'a mut Wave,
    pub half: usize,
    pub transfer: &'a Transfer,
}

impl Half<'_> {
    #[inline(always)]
    pub fn offsets(&self, vector: Option<u16>, uniform: u32) -> Lanes {
        vector.map_or(Lanes::splat(uniform), |vector| plus(self.wave.lanes(self.half, vector), uniform))
    }

    #[inline(always)]
    pub fn addresses(&self, vector: u16, scalar: Option<u8>, offset: i32) -> Pair {
        let uniform = scalar.map_or(0, |scalar| self.wave.sgpr_pair(scalar)).wrapping_add_signed(offset.into());
        let [low, high] = self.wave.pair(self.half, vector);
        let used = if scalar.is_some() { 0 } else { u32::MAX };
        let sum = plus(low, uniform as u32);
        let upper = |lane| (high[lane] & used).wrapping_add((uniform >> 32) as u32);
        [sum, Lanes::from_fn(|lane| upper(lane).wrapping_add((sum[lane] < low[lane]).into()))]
    }

    /// The lanes whose whole access lies below `len`.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn below(&self, offsets: &Lanes, len: u64) -> u32 {
        let Some(last) = len.checked_sub(self.transfer.bytes.into()) else { return 0 };
        offsets.at_most(last as u32)
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn serve(&mut self, window: Window, offsets: &Lanes, lanes: u32) -> Result {
        if lanes == 0 {
            return Ok(());
        }
        // SAFETY: every caller has checked these lanes' offsets against the memory behind the window.
        unsafe { self.transfer.run(window, &offsets.repeat_first(lanes), lanes, self.wave, self.half) }
    }

    /// Out of range, the LDS reads as zero and ignores writes.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn lds(&mut self, offsets: &Lanes, active: u32, lds: &mut Lds) -> Result {
        let (host, len) = (lds.as_mut_ptr(), lds.len());
        let inside = self.below(offsets, len);
        self.serve(Window::lds(host), offsets, active & inside)?;
        for lane in each_lane(active & !inside) {
            let offset = u64::from(offsets[lane]);
            self.bytewise(lane, LDS_APERTURE + offset, |byte| {
                Ok((offset + byte < len).then(|| host.wrapping_add((offset + byte) as usize)))
            })?;
        }
        Ok(())
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn scratch(&mut self, offsets: &Lanes, active: u32) -> Result {
        let lanes = self.wave.config().size.lanes() as u32;
        let len = 4 * self.wave.scratch.len() as u64 / u64::from(lanes);
        if let Some(lane) = each_lane(active & !self.below(offsets, len)).next() {
            return Err(FaultKind::Aperture { address: SCRATCH_APERTURE + u64::from(offsets[lane]) }.into());
        }
        let host = self.wave.scratch.as_mut_ptr().wrapping_add(self.half * LANES).cast::<u8>();
        let interleaved = |offset: u32, lane: usize| (offset & !3).wrapping_mul(lanes) | (4 * lane as u32 + offset % 4);
        let within_word = self.transfer.bytes.min(4);
        let aligned = Lanes::mask_where(|lane| offsets[lane] % 4 + within_word <= 4);
        let places = Lanes::from_fn(|lane| interleaved(offsets[lane], lane));
        self.serve(Window::scratch(host, 4 * lanes as usize), &places, active & aligned)?;
        for lane in each_lane(active & !aligned) {
            self.bytewise(lane, SCRATCH_APERTURE + u64::from(offsets[lane]), |byte| {
                Ok(Some(host.wrapping_add(interleaved(offsets[lane] + byte as u32, lane) as usize)))
            })?;
        }
        Ok(())
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn global(&mut self, addresses: &Pair, mut pending: u32, regions: &mut Regions) -> Result {
        const REACH: u64 = 1 << 30;
        let write = self.transfer.writes();
        while pending != 0 {
            let leader = pending.trailing_zeros() as usize;
            let address = address_of(addresses, leader);
            let region = regions.find(address, write)?;
            if region.loses_atomics && matches!(self.transfer.op, AccessOp::Atomic(..)) {
                let mut copy = [0_u8; 16];
                regions.read(address, &mut copy[..self.transfer.bytes as usize])?;
                let mut copy = u128::from_le_bytes(copy);
                self.serve(Window::global((&raw mut copy).cast(), address), &Lanes::default(), 1 << leader)?;
                pending &= !(1 << leader);
                continue;
            }
            // The part of the region around the leader that 32-bit offsets can span.
            let skipped = (address - region.start).saturating_sub(REACH) & !15;
            let (start, len) = (region.start + skipped, (region.len - skipped).min(2 * REACH));
            let [low, high] = addresses;
            let offsets = plus(low, (start as u32).wrapping_neg());
            let borrow = |lane: usize| u32::from(low[lane] < start as u32);
            let near = Lanes::mask_where(|lane| high[lane].wrapping_sub(borrow(lane)) == (start >> 32) as u32);
            let inside = pending & near & self.below(&offsets, len);
            self.serve(Window::global(region.host.wrapping_add(skipped as usize), start), &offsets, inside)?;
            if inside >> leader & 1 == 0 {
                self.bytewise(leader, address, |byte| regions.locate(address + byte, write).map(Some))?;
            }
            pending &= !(inside | 1 << leader);
        }
        Ok(())
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn flat(&mut self, addresses: &Pair, active: u32, lds: &mut Lds, regions: &mut Regions) -> Result {
        let [offsets, high] = addresses;
        let within = |aperture: u64| active & Lanes::mask_where(|lane| high[lane] == (aperture >> 32) as u32);
        let (shared, private) = (within(LDS_APERTURE), within(SCRATCH_APERTURE));
        if shared != 0 {
            if let Some(lane) = each_lane(shared & !self.below(offsets, lds.len())).next() {
                return Err(FaultKind::Aperture { address: address_of(addresses, lane) }.into());
            }
            self.lds(offsets, shared, lds)?;
        }
        if private != 0 {
            self.scratch(offsets, private)?;
        }
        self.global(addresses, active & !(shared | private), regions)
    }

    /// Out of range, a buffer reads as zero and ignores writes.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn buffer(
        &mut self,
        descriptor: &Descriptor,
        index: Option<u16>,
        offsets: &Lanes,
        scalar: Place,
        active: u32,
        regions: &mut Regions,
    ) -> Result {
        let scalar = ScalarSource::new(scalar, false).read(self.wave);
        if descriptor.is_per_lane() {
            // What is added to the base counts bytes of the whole wave.
            let (Some(skipped), None) = ((descriptor.base() + scalar).checked_sub(Wave::SCRATCH_BASE), index) else {
                return Err(
                    FaultKind::Instruction("a swizzled buffer other than scratch is not emulated".into()).into()
                );
            };
            let skipped = skipped as u32 / self.wave.config().size.lanes() as u32;
            return self.scratch(&plus(offsets, skipped), active);
        }
        let (mut addresses, mut inside) = (Pair::default(), 0);
        for lane in each_lane(active) {
            let index = index.map(|register| self.wave.lanes(self.half, register)[lane]);
            let address = descriptor.address(index.unwrap_or(0), offsets[lane], scalar);
            let available = descriptor.available(index, offsets[lane].into(), scalar);
            if available >= self.transfer.bytes.into() {
                (addresses[0][lane], addresses[1][lane]) = (address as u32, (address >> 32) as u32);
                inside |= 1 << lane;
            } else {
                let write = self.transfer.writes();
                // Each whole word that is in range still counts.
                let locate = |byte| (byte < available & !3).then(|| regions.locate(address + byte, write)).transpose();
                self.bytewise(lane, address, locate)?;
            }
        }
        self.global(&addresses, inside, regions)
    }

    /// Serves one lane through a private copy of its bytes. `locate` gives each byte's place, if it has one.
    #[cold]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn bytewise(
        &mut self,
        lane: usize,
        address: u64,
        mut locate: impl FnMut(u64) -> std::result::Result<Option<*mut u8>, FaultKind>,
    ) -> Result {
        let places = (0..self.transfer.bytes.into()).map(&mut locate).collect::<std::result::Result<Vec<_>, _>>()?;
        if matches!(self.transfer.op, AccessOp::Atomic(..)) && places.iter().any(Option::is_some) {
            return Err(FaultKind::Misaligned { address }.into());
        }
        let mut copy = [0_u64; 2];
        let copy = copy.as_mut_ptr().cast::<u8>();
        let located = || places.iter().enumerate().filter_map(|(byte, place)| Some((byte, (*place)?)));
        // SAFETY: `locate` returns valid bytes, and an access has at most the 16 that `copy` holds.
        located().for_each(|(byte, place)| unsafe { copy.add(byte).write(place.read()) });
        self.serve(Window::lds(copy), &Lanes::default(), 1 << lane)?;
        if self.transfer.writes() {
            // SAFETY: as above; `locate` was asked for writable bytes.
            located().for_each(|(byte, place)| unsafe { place.write(copy.add(byte).read()) });
        }
        Ok(())
    }
}
