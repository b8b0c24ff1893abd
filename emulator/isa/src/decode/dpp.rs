//! Data-parallel primitives: the extra word that makes an instruction read its first source from other lanes.

use super::{Decoder, Result};
use crate::{Arch, Dpp};

pub(super) const DPP16: u32 = 250;
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;

/// The lane that `lane` reads under a control code: `None` for a bad code, `Some(None)` beyond the edge.
fn source_lane(control: u32, lane: u32, arch: Arch) -> Option<Option<u32>> {
    let gfx9 = arch.is_gfx9();
    let (row, column, amount) = (lane & !15, lane & 15, control & 15);
    Some(match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => (column >= amount).then(|| lane - amount),
        0x121..=0x12f => Some(row | column.wrapping_sub(amount) & 15),
        0x130 if gfx9 => (lane < 63).then_some(lane + 1),
        0x134 if gfx9 => Some((lane + 1) % 64),
        0x138 if gfx9 => lane.checked_sub(1),
        0x13c if gfx9 => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 if gfx9 => row.checked_sub(1),
        0x143 if gfx9 => (lane >= 32).then_some(31),
        0x150..=0x15f if !gfx9 || arch.has_unified_registers() => Some(row | amount),
        0x160..=0x16f if !gfx9 => Some(lane ^ amount),
        _ => return None,
    })
}

impl Decoder {
    /// Consumes the DPP word, if the first source's code announces one.
    pub(super) fn dpp(&mut self, code: u32) -> Result<Option<Box<Dpp>>> {
        let word = (self.bits >> (32 * self.words)) as u32;
        let gfx9 = self.arch.is_gfx9();
        let mut dpp = Dpp { from: [None; 64], enabled: 0, zero_fill: true, fetch_inactive: false };
        match code {
            DPP16 => {
                for lane in 0..64 {
                    let from = source_lane(word >> 8 & 0x1ff, lane, self.arch).ok_or_else(|| self.unknown())?;
                    dpp.from[lane as usize] = from.map(|from| from as u8);
                    let (row, bank) = (word >> (28 + lane / 16), word >> (24 + lane / 4 % 4));
                    dpp.enabled |= u64::from(row & bank & 1) << lane;
                }
                (dpp.zero_fill, dpp.fetch_inactive) = (word >> 19 & 1 != 0, !gfx9 && word >> 18 & 1 != 0);
            }
            DPP8 | DPP8_FETCH_INACTIVE if !gfx9 => {
                dpp.from = std::array::from_fn(|lane| Some(lane as u8 & !7 | (word >> (8 + 3 * (lane & 7)) & 7) as u8));
                (dpp.enabled, dpp.fetch_inactive) = (u64::MAX, code == DPP8_FETCH_INACTIVE);
            }
            _ => return Ok(None),
        }
        self.words += 1;
        Ok(Some(Box::new(dpp)))
    }
}
