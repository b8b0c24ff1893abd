//! The second half of the loads whose data does not stay in the lane that asked for it.

use std::collections::VecDeque;

use amdgpu_isa::{Access, Arch, Delivery, Transpose, sgpr};

use super::{Lds, Result};
use crate::lanes::each_lane;
use crate::stop::FaultKind;
use crate::wave::{STAGING, Wave, garbage};

pub enum DeliveryStep {
    Transpose { pattern: Transpose, first: u16, registers: u16 },
    ToLds { offset: i32, registers: u16 },
}

impl DeliveryStep {
    pub fn new(access: &Access) -> Option<Self> {
        let registers = access.bytes.div_ceil(4) as u16;
        match access.delivery {
            Delivery::Plain => None,
            Delivery::Transposed(pattern) => Some(Self::Transpose { pattern, first: access.dst?, registers }),
            Delivery::Lds => Some(Self::ToLds { offset: access.offset, registers }),
        }
    }

    pub fn run(&self, wave: &mut Wave, lds: &mut Lds) -> Result {
        match *self {
            _ if wave.exec() == 0 => {}
            Self::Transpose { .. } if !wave.all_lanes_are_active() => {
                return Err(FaultKind::Instruction("a transposing load needs all lanes to be active".into()).into());
            }
            Self::Transpose { pattern, first, registers } => transpose(pattern, first, registers, wave),
            Self::ToLds { offset, registers } => to_lds(offset, registers, wave, lds),
        }
        Ok(())
    }
}

fn transpose(pattern: Transpose, first: u16, registers: u16, wave: &mut Wave) {
    let [bytes, lanes, run] = [pattern.element_bytes, pattern.lanes, pattern.run].map(usize::from);
    let loaded: [_; 4] = std::array::from_fn(|register| wave.whole_vgpr(first + register as u16));
    let elements = 4 * usize::from(registers) / bytes;
    let byte_of = |lane: usize, byte: usize| {
        let (row, column) = (byte / bytes, lane % lanes);
        let source = lane - column + (row / run * (lanes / elements) + column / elements) * run + row % run;
        let at = column % elements * bytes + byte % bytes;
        loaded[at / 4][source].to_le_bytes()[at % 4]
    };
    for register in 0..usize::from(registers) {
        wave.set_vgpr(usize::from(first) + register, |lane| {
            u32::from_le_bytes(std::array::from_fn(|byte| byte_of(lane, 4 * register + byte)))
        });
    }
}

fn to_lds(offset: i32, registers: u16, wave: &mut Wave, lds: &mut Lds) {
    let reach = if wave.arch == Arch::Cdna4 { 0x3_ffff } else { 0xffff };
    let base = (wave.sgpr(sgpr::M0) & reach).wrapping_add_signed(offset);
    let stride = if registers == 1 { 4 } else { 16 };
    for lane in each_lane(wave.exec()) {
        for register in 0..registers {
            let address = base.wrapping_add(stride * lane as u32 + 4 * u32::from(register));
            let value = wave.vgpr(STAGING + register, lane);
            let Some(word) = lds.word_mut(address) else { continue };
            if wave.config().check_waits {
                wave.lds_writes.0.push_back(LdsWrite { load: wave.waits.vector_issued(), address, value });
                if *word != value.to_le_bytes() {
                    *word = garbage(address).to_le_bytes();
                }
            } else {
                *word = value.to_le_bytes();
            }
        }
    }
}

struct LdsWrite {
    /// Its place among the wave's vector memory operations.
    load: u64,
    address: u32,
    value: u32,
}

/// The checking mode holds back what loads bring to the LDS until the wave waits for them. Meanwhile the words that
/// will change are garbage, so that code can count on neither the old value nor the new.
#[derive(Default)]
pub struct LdsWrites(VecDeque<LdsWrite>);

impl LdsWrites {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    pub fn land(&mut self, completed: u64, lds: &mut Lds) {
        while let Some(write) = self.0.pop_front_if(|write| write.load <= completed) {
            if let Some(word) = lds.word_mut(write.address) {
                *word = write.value.to_le_bytes();
            }
        }
    }
}
