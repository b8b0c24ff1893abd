//! Vector memory instructions: from each lane's address to the host memory behind it.
//!
//! Nearly always one test shows that all lanes fall in one [`Window`]. The rest is left to [`super::groups`].

use amdgpu_isa::{Access, AccessOp, Address, Delivery};

use super::buffer::Descriptor;
use super::groups::{Half, plus};
use super::transfer::{Transfer, Window};
use super::{Lds, Regions, Result};
use crate::block::Refusal;
use crate::environment::{Environment, HostControl};
use crate::lanes::LANES;
use crate::vector::active_halves;
use crate::wave::{STAGING, Wave};

/// Serves the active lanes of a half if they all fall in one window, and says whether they did. It needs AVX2.
type Shortcut = unsafe fn(&AccessStep, &mut Wave, usize, u32, &mut Lds, &mut Regions) -> bool;

pub struct AccessStep {
    shortcut: Option<Shortcut>,
    address: Address,
    offset: i32,
    first: Transfer,
    second: Option<(i32, Transfer)>,
}

impl AccessStep {
    pub fn new(access: &Access) -> std::result::Result<Self, Refusal> {
        if !matches!(access.bytes, 1 | 2 | 4 | 8 | 12 | 16) {
            return Err("this width");
        }
        let dst = if access.delivery == Delivery::Lds { Some(STAGING) } else { access.dst };
        let first = Transfer::new(access.op, access.bytes, dst, access.data);
        let second = access.second_offset.map(|offset| {
            let dst = access.dst.map(|first| first + access.bytes as u16 / 4);
            (offset, Transfer::new(access.op, access.bytes, dst, [access.data[1], None]))
        });
        let shortcut = match access.op {
            AccessOp::Load { .. } => Self::shortcut_for::<false>(access),
            AccessOp::Store { .. } => Self::shortcut_for::<true>(access),
            AccessOp::Atomic(..) => None,
        };
        Ok(Self { shortcut, address: access.address, offset: access.offset, first, second })
    }

    fn shortcut_for<const STORES: bool>(access: &Access) -> Option<Shortcut> {
        let [lds, global]: [Shortcut; 2] = match access.bytes {
            1 => [Self::try_lds::<STORES, 1>, Self::try_global::<STORES, 1>],
            2 => [Self::try_lds::<STORES, 2>, Self::try_global::<STORES, 2>],
            4 => [Self::try_lds::<STORES, 4>, Self::try_global::<STORES, 4>],
            8 => [Self::try_lds::<STORES, 8>, Self::try_global::<STORES, 8>],
            16 => [Self::try_lds::<STORES, 16>, Self::try_global::<STORES, 16>],
            _ => return None,
        };
        match access.address {
            Address::Lds { .. } => Some(lds),
            Address::Global { .. } => Some(global),
            _ => None,
        }
    }

    /// # Safety
    /// The host must have AVX2, FMA and F16C.
    #[inline(always)]
    pub unsafe fn run(&self, wave: &mut Wave, lds: &mut Lds, regions: &mut Regions, host: &mut HostControl) -> Result {
        for (half, active) in active_halves(wave.exec()) {
            // SAFETY: the caller's promise.
            unsafe {
                if !self.shortcut.is_some_and(|shortcut| shortcut(self, wave, half, active, lds, regions)) {
                    self.run_in_groups(wave, half, active, lds, regions, host)?;
                }
            }
        }
        Ok(())
    }

    #[target_feature(enable = "avx2")]
    fn try_lds<const STORES: bool, const BYTES: u32>(
        &self,
        wave: &mut Wave,
        half: usize,
        active: u32,
        lds: &mut Lds,
        _: &mut Regions,
    ) -> bool {
        let Address::Lds { vector } = self.address else { return false };
        let furthest = self.second.as_ref().map_or(0, |(offset, _)| *offset as u32).max(self.offset as u32);
        let Some(last) = lds.len().checked_sub(u64::from(furthest) + u64::from(BYTES)) else {
            return false;
        };
        // A copy, since the first load may overwrite the register.
        let base = wave.lanes(half, vector).repeat_first(active);
        if !base.all_within(0, last as u32) {
            return false;
        }
        let mut window = |offset: i32| Window::lds(lds.as_mut_ptr().wrapping_add(offset as usize));
        // SAFETY: even the furthest access of each lane is inside the LDS.
        unsafe {
            self.first.run_as((STORES, BYTES), window(self.offset), &base, active, wave, half);
            if let Some((offset, second)) = &self.second {
                second.run_as((STORES, BYTES), window(*offset), &base, active, wave, half);
            }
        }
        true
    }

    /// Only the low words of the lanes' addresses may differ.
    #[target_feature(enable = "avx2")]
    fn try_global<const STORES: bool, const BYTES: u32>(
        &self,
        wave: &mut Wave,
        half: usize,
        active: u32,
        _: &mut Lds,
        regions: &mut Regions,
    ) -> bool {
        /// Below this, neighbouring lanes' offsets cannot wrap round and still look consecutive.
        const LAST_OFFSET: u64 = u32::MAX as u64 - 4 * LANES as u64;

        let Address::Global { vector, scalar } = self.address else { return false };
        let [low, high] = wave.pair(half, vector);
        let base = match scalar {
            Some(scalar) => wave.sgpr_pair(scalar),
            None => {
                let high = high.repeat_first(active);
                if !high.all_within(high[0], 0) {
                    return false;
                }
                u64::from(high[0]) << 32
            }
        };
        let (origin, offsets) = (base.wrapping_add_signed(self.offset.into()), low.repeat_first(active));
        let Ok(region) = regions.find(origin.wrapping_add(offsets[0].into()), STORES) else {
            return false;
        };
        let first = region.start.saturating_sub(origin);
        let last = (region.start + region.len).checked_sub(origin.saturating_add(BYTES.into()));
        let span = last.and_then(|last| last.min(LAST_OFFSET).checked_sub(first));
        if !span.is_some_and(|span| offsets.all_within(first as u32, span as u32)) {
            return false;
        }
        let window = Window::global(region.host.wrapping_add(origin.wrapping_sub(region.start) as usize), origin);
        // SAFETY: each lane's access is inside the region.
        unsafe { self.first.run_as((STORES, BYTES), window, &offsets, active, wave, half) };
        true
    }

    #[cold]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn run_in_groups(
        &self,
        wave: &mut Wave,
        half: usize,
        active: u32,
        lds: &mut Lds,
        regions: &mut Regions,
        host: &mut HostControl,
    ) -> Result {
        if let AccessOp::Atomic(_, ty) = self.first.op
            && ty.is_float()
        {
            host.enter(&wave.mode, Environment::Nearest);
        }
        let mut lanes = Half { wave, half, transfer: &self.first };
        match self.address {
            Address::Lds { vector } => {
                let base = *lanes.wave.lanes(half, vector);
                lanes.lds(&plus(&base, self.offset as u32), active, lds)?;
                let Some((offset, transfer)) = &self.second else { return Ok(()) };
                Half { transfer, ..lanes }.lds(&plus(&base, *offset as u32), active, lds)
            }
            Address::Scratch { vector, scalar } => {
                let uniform = scalar.map_or(0, |scalar| lanes.wave.sgpr(scalar)).wrapping_add_signed(self.offset);
                lanes.scratch(&lanes.offsets(vector, uniform), active)
            }
            Address::Flat { vector } => lanes.flat(&lanes.addresses(vector, None, self.offset), active, lds, regions),
            Address::Global { vector, scalar } => {
                lanes.global(&lanes.addresses(vector, scalar, self.offset), active, regions)
            }
            Address::Buffer { descriptor, index, vector, scalar } => {
                let descriptor = Descriptor::read(lanes.wave, descriptor);
                let offsets = lanes.offsets(vector, self.offset as u32);
                lanes.buffer(&descriptor, index, &offsets, scalar, active, regions)
            }
        }
    }
}
