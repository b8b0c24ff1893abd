//! The control instructions that do not end a block: hardware registers, clocks and fences.

use std::sync::LazyLock;
use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

use amdgpu_isa::{Clock, Control, HardwareField, HardwareRegister, sgpr};

use crate::block::Refusal;
use crate::memory::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::scalar::{ScalarSource, ScalarTarget};
use crate::wave::Wave;

pub enum Housekeeping {
    Fence,
    Set(ScalarTarget, u64),
    GetField(ScalarTarget, HardwareField),
    SetField(HardwareField, ScalarSource),
    ReadClock(ScalarTarget, Clock),
    SetIndex { index: ScalarSource, operands: u8 },
}

/// Both clocks follow the host's time. The shader clock runs at 1 GHz.
fn read_clock(clock: Clock, wave: &Wave) -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // A GPU has been on for a while, and programs take 0 to mean that nothing was written.
    let nanoseconds = START.elapsed().as_nanos() as u64 + 1_000_000_000;
    match clock {
        Clock::Cycles => nanoseconds,
        Clock::RealTime => nanoseconds * u64::from(wave.timer_mhz) / 1000,
    }
}

fn read_register(register: HardwareRegister, wave: &Wave) -> u32 {
    let (unit, slot) = (wave.compute_unit, wave.slot);
    match register {
        HardwareRegister::Mode => wave.mode.bits,
        // Wave, SIMD, compute unit, shader engine.
        HardwareRegister::Id => slot >> 2 & 15 | (slot & 3) << 4 | (unit & 15) << 8 | (unit >> 4 & 3) << 13,
        // Wave, SIMD (two for each unit of the work-group processor), that processor, shader engine.
        HardwareRegister::Id1 => {
            slot >> 1 & 31 | (slot & 1) << 9 | (unit & 1) << 8 | (unit >> 1 & 15) << 10 | (unit >> 5 & 7) << 18
        }
        HardwareRegister::ChipletId => 0,
        HardwareRegister::ApertureBases => (LDS_APERTURE >> 32 | SCRATCH_APERTURE >> 48) as u32,
        HardwareRegister::FlatScratchLow => wave.flat_scratch[0],
        HardwareRegister::FlatScratchHigh => wave.flat_scratch[1],
        HardwareRegister::ShortCycles => read_clock(Clock::Cycles, wave) as u32 & 0xf_ffff,
        HardwareRegister::CyclesLow => read_clock(Clock::Cycles, wave) as u32,
        HardwareRegister::CyclesHigh => (read_clock(Clock::Cycles, wave) >> 32) as u32,
    }
}

fn mask_of(field: HardwareField) -> u32 {
    u32::MAX >> (32 - field.width) << field.offset
}

impl Housekeeping {
    /// `None` if the instruction needs no step.
    pub fn new(control: &Control, next_pc: u64) -> Result<Option<Self>, Refusal> {
        use HardwareRegister::{FlatScratchHigh, FlatScratchLow, Mode};
        Ok(Some(match *control {
            Control::Fence { .. } => Self::Fence,
            Control::GetPc(dst) => Self::Set(ScalarTarget::new(dst, true), next_pc),
            Control::GetField { dst, field } => Self::GetField(ScalarTarget::new(dst, false), field),
            Control::SetField { field, src } => match field.register {
                Mode | FlatScratchLow | FlatScratchHigh => Self::SetField(field, ScalarSource::new(src, false)),
                _ => return Err("a read-only register"),
            },
            Control::ReadClock { dst, clock } => Self::ReadClock(ScalarTarget::of(&dst), clock),
            Control::IndexOn { index, operands } => Self::SetIndex { index: ScalarSource::new(index, false), operands },
            _ => return Ok(None),
        }))
    }

    pub fn run(&self, wave: &mut Wave) {
        match *self {
            // Waves read past any cache, but the host may still let a load pass an earlier store.
            Self::Fence => fence(Ordering::SeqCst),
            Self::Set(dst, value) => dst.write(wave, value),
            Self::GetField(dst, field) => {
                let value = (read_register(field.register, wave) & mask_of(field)) >> field.offset;
                dst.write(wave, value.into());
            }
            Self::SetField(field, src) => {
                let new = (src.read(wave) as u32) << field.offset;
                let value = read_register(field.register, wave) & !mask_of(field) | new & mask_of(field);
                match field.register {
                    HardwareRegister::FlatScratchLow => wave.flat_scratch[0] = value,
                    HardwareRegister::FlatScratchHigh => wave.flat_scratch[1] = value,
                    _ => wave.set_mode(value),
                }
            }
            Self::ReadClock(dst, clock) => dst.write(wave, read_clock(clock, wave)),
            Self::SetIndex { index, operands } => {
                let m0 = wave.sgpr(sgpr::M0) & !0xf0ff | index.read(wave) as u32 & 0xff | u32::from(operands) << 12;
                wave.set_sgpr(sgpr::M0.into(), m0);
            }
        }
    }
}
