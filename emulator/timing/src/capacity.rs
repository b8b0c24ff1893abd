//! What a multiprocessor has for work-groups to share, and what each takes of it.

use amdgpu_isa::{Arch, WaveSize};

use crate::family::{Family, SIMDS};

/// Those of a SIMD of gfx9, which go in steps of 16. Later generations have enough for every wave.
const SCALAR_REGISTERS: u32 = 800;
const FOR_THE_TRAP_HANDLER: u32 = 16;

/// What each group of a dispatch takes from a multiprocessor.
#[derive(Clone, Copy)]
pub struct GroupShape {
    pub waves: u32,
    pub wave_size: WaveSize,
    pub vgprs: u32,
    pub lds_bytes: u32,
}

impl GroupShape {
    pub(crate) fn resident_groups(&self, family: &Family) -> u32 {
        let waves = SIMDS as u32 * family.waves_per_simd.min(family.vgprs_per_simd / self.taken_vgprs(family).max(1));
        let by_lds = family.lds_bytes / self.taken_lds(family).max(1);
        let by_barriers = if self.waves > 1 { family.barriers } else { u32::MAX };
        (waves / self.waves).min(by_lds).min(by_barriers).max(1)
    }

    fn taken_vgprs(&self, family: &Family) -> u32 {
        (self.vgprs * self.wave_size.lanes() as u32 / family.lanes).next_multiple_of(family.vgpr_granule)
    }

    fn taken_lds(&self, family: &Family) -> u32 {
        self.lds_bytes.next_multiple_of(family.lds_granule)
    }
}

/// Wave slots, vector registers and scalar registers.
type SimdShare = [u32; 3];

/// An amount of each thing that a multiprocessor shares out: what it has left, or what a group holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room {
    simds: [SimdShare; SIMDS],
    lds_bytes: u32,
}

/// What a group needs, in the hardware's steps.
#[derive(Clone, Copy)]
pub struct Demand {
    waves: u32,
    each_wave: SimdShare,
    lds_bytes: u32,
}

impl Demand {
    pub fn new(arch: Arch, shape: GroupShape, sgprs: u32) -> Self {
        let family = Family::of(arch);
        let sgprs = if arch.is_gfx9() { (sgprs + FOR_THE_TRAP_HANDLER).next_multiple_of(16) } else { 0 };
        Self {
            waves: shape.waves,
            each_wave: [1, shape.taken_vgprs(family), sgprs],
            lds_bytes: shape.taken_lds(family),
        }
    }
}

impl Room {
    /// That of an idle multiprocessor.
    pub fn whole(arch: Arch) -> Self {
        let family = Family::of(arch);
        let simd = [family.waves_per_simd, family.vgprs_per_simd, SCALAR_REGISTERS];
        Self { simds: [simd; SIMDS], lds_bytes: family.lds_bytes }
    }

    /// Sets aside what a group needs, if it is all there. Each wave goes to the emptiest SIMD that can hold it.
    pub fn take(&mut self, demand: Demand) -> Option<Self> {
        let mut rest = Self { lds_bytes: self.lds_bytes.checked_sub(demand.lds_bytes)?, ..*self };
        let mut taken = Self { lds_bytes: demand.lds_bytes, ..Self::default() };
        for _ in 0..demand.waves {
            let holds = |&simd: &usize| rest.simds[simd].iter().zip(demand.each_wave).all(|(&left, need)| left >= need);
            let simd = (0..SIMDS).filter(holds).max_by_key(|&simd| rest.simds[simd])?;
            for (kind, need) in demand.each_wave.into_iter().enumerate() {
                rest.simds[simd][kind] -= need;
                taken.simds[simd][kind] += need;
            }
        }
        *self = rest;
        Some(taken)
    }

    pub fn give_back(&mut self, taken: Self) {
        self.lds_bytes += taken.lds_bytes;
        let amounts = self.simds.as_flattened_mut().iter_mut().zip(taken.simds.as_flattened());
        amounts.for_each(|(left, taken)| *left += taken);
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    fn demand(waves: u32, vgprs: u32, sgprs: u32, lds_bytes: u32) -> Demand {
        Demand::new(Arch::Cdna3, GroupShape { waves, wave_size: WaveSize::Wave64, vgprs, lds_bytes }, sgprs)
    }

    #[test]
    fn whatever_runs_out_first_limits_the_groups() {
        let groups = |demand| {
            let mut room = Room::whole(Arch::Cdna3);
            iter::from_fn(|| room.take(demand)).count()
        };
        let demands = [demand(1, 8, 16, 0), demand(1, 8, 96, 0), demand(3, 136, 16, 0), demand(1, 8, 16, 21505)];
        assert_eq!(demands.map(groups), [32, 28, 4, 2]);
    }

    #[test]
    fn groups_that_lack_different_things_share_a_multiprocessor() {
        let mut room = Room::whole(Arch::Cdna3);
        let held = [demand(1, 8, 16, 65536), demand(4, 504, 16, 0)].map(|demand| room.take(demand).unwrap());
        assert_eq!(room.take(demand(4, 8, 16, 0)), None);
        held.into_iter().for_each(|taken| room.give_back(taken));
        assert_eq!(room, Room::whole(Arch::Cdna3));
    }
}
