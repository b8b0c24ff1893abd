//! Program control: SOPP, and the jumps, messages and hardware registers among the other scalar encodings.

use super::{DecodeError, Decoder, Result};
use crate::{Arch, Clock, Condition, Control, HardwareField, HardwareRegister, Place, Type, Wait};

/// The barrier of the whole work-group, as gfx12 numbers it.
const WORK_GROUP_BARRIER: i32 = -1;

impl Decoder {
    pub(super) fn sopp(&mut self) -> Result<Control> {
        let name = self.begin("sopp", self.field(22, 16), 1)?;
        let immediate = self.field(15, 0);
        let branch = |condition| Control::Branch { condition, offset: 4 * self.signed_field(15, 0) };
        let count = |high, low| Some(self.field(high, low) as u8);
        let set_mode = |offset| Control::SetField {
            field: HardwareField { register: HardwareRegister::Mode, offset, width: 4 },
            src: Place::Constant(immediate.into()),
        };
        Ok(match name {
            "nop" => Control::Nop(self.field(if self.arch.is_gfx9() { 3 } else { 6 }, 0) as u8 + 1),
            "clause"
            | "delay_alu"
            | "setprio"
            | "inst_prefetch"
            | "set_inst_prefetch_distance"
            | "wakeup"
            | "icache_inv"
            | "incperflevel"
            | "decperflevel"
            | "ttracedata"
            | "ttracedata_imm"
            | "waitcnt_depctr"
            | "wait_alu"
            | "wait_event"
            | "wait_expcnt"
            | "wait_samplecnt"
            | "wait_bvhcnt" => Control::Hint,
            "endpgm" => Control::End,
            "branch" => branch(Condition::Always),
            "cbranch_scc0" => branch(Condition::Scc(false)),
            "cbranch_scc1" => branch(Condition::Scc(true)),
            "cbranch_vccz" => branch(Condition::Vcc(false)),
            "cbranch_vccnz" => branch(Condition::Vcc(true)),
            "cbranch_execz" => branch(Condition::Exec(false)),
            "cbranch_execnz" => branch(Condition::Exec(true)),
            "barrier" => Control::Barrier,
            "barrier_wait" => {
                self.refuse(self.signed_field(15, 0) != WORK_GROUP_BARRIER, "a named barrier")?;
                Control::Barrier
            }
            "sleep" => Control::Sleep,
            "trap" => Control::Trap(immediate as u16 & 0xff),
            "sendmsg" => match immediate & 0xff {
                1 => Control::Interrupt,
                // Gives the vector registers back just before the end.
                3 if self.arch.major() >= 11 => Control::Hint,
                _ => return Err(DecodeError::UnsupportedForm(self.mnemonic, "a graphics or trap-handler message")),
            },
            "round_mode" => set_mode(0),
            "denorm_mode" => set_mode(4),
            "set_gpr_idx_off" => Control::IndexOff,
            "waitcnt" => Control::Wait(self.combined_wait()),
            "wait_idle" => Control::Wait(Wait::ALL),
            "wait_loadcnt" => Control::Wait(Wait { vector: count(5, 0), ..Wait::default() }),
            "wait_storecnt" => Control::Wait(Wait { store: count(5, 0), ..Wait::default() }),
            "wait_storecnt_dscnt" => Control::Wait(Wait { store: count(13, 8), lds: count(5, 0), ..Wait::default() }),
            "wait_dscnt" => Control::Wait(Wait { lds: count(5, 0), ..Wait::default() }),
            "wait_kmcnt" => Control::Wait(Wait { scalar: count(4, 0), ..Wait::default() }),
            "wait_loadcnt_dscnt" => Control::Wait(Wait { vector: count(13, 8), lds: count(5, 0), ..Wait::default() }),
            _ => return self.unsupported(),
        })
    }

    fn combined_wait(&self) -> Wait {
        let split_vector = self.field(3, 0) | self.field(15, 14) << 4;
        let (vector, lds) = match self.arch.major() {
            9 => (split_vector, self.field(11, 8)),
            10 => (split_vector, self.field(13, 8)),
            11 => (self.field(15, 10), self.field(9, 4)),
            // gfx12 ignores the operand and waits for everything.
            _ => return Wait::ALL,
        };
        Wait { vector: Some(vector as u8), lds: Some(lds as u8), ..Wait::default() }
    }

    pub(super) fn sop1_control(&mut self, name: &str) -> Result<Option<Control>> {
        let (dst, src) = (self.field(22, 16), self.field(7, 0));
        Ok(Some(match name {
            "getpc_b64" => Control::GetPc(self.sgpr(dst)),
            "setpc_b64" => Control::Jump { link: Place::Null, target: self.source(src, Type::U64)?.place },
            "swappc_b64" => Control::Jump { link: self.sgpr(dst), target: self.source(src, Type::U64)?.place },
            "sleep_var" => self.source(src, Type::U32).map(|_| Control::Sleep)?,
            // A wave counts as arrived when it waits, which is later than its signal and so still a valid order.
            "barrier_signal" => {
                let barrier = self.source(src, Type::I64)?.place;
                self.refuse(barrier != Place::Constant(WORK_GROUP_BARRIER as u64), "a named barrier")?;
                Control::Hint
            }
            "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => {
                self.refuse(src != 131, "a message other than GET_REALTIME")?;
                let ty = if name.ends_with("64") { Type::U64 } else { Type::U32 };
                Control::ReadClock { dst: self.scalar_dst(dst, ty), clock: Clock::RealTime }
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn sopk_control(&mut self, name: &str) -> Result<Option<Control>> {
        let register = self.sgpr(self.field(22, 16));
        Ok(Some(match name {
            "version" | "waitcnt_expcnt" => Control::Hint,
            "waitcnt_vmcnt" | "waitcnt_lgkmcnt" | "waitcnt_vscnt" => {
                // Stores are done at once here, so the count of those changes no result.
                self.refuse(register != Place::Null && name != "waitcnt_vscnt", "a count in a register")?;
                let count = |counter| name.ends_with(counter).then_some(self.field(5, 0) as u8);
                Control::Wait(Wait {
                    vector: count("vmcnt"),
                    lds: count("lgkmcnt"),
                    scalar: None,
                    store: count("vscnt"),
                })
            }
            "call_b64" => Control::Call { link: register, offset: 4 * self.signed_field(15, 0) },
            "getreg_b32" => Control::GetField { dst: register, field: self.hardware_field()? },
            "setreg_b32" => Control::SetField { field: self.hardware_field()?, src: register },
            "setreg_imm32_b32" => {
                Control::SetField { field: self.hardware_field()?, src: Place::Constant(self.literal().into()) }
            }
            _ => return Ok(None),
        }))
    }

    fn hardware_field(&self) -> Result<HardwareField> {
        let register = match (self.field(5, 0), self.arch.major()) {
            (1, _) => HardwareRegister::Mode,
            (4, 9) => HardwareRegister::Id,
            (15, ..12) => HardwareRegister::ApertureBases,
            (20, 9) if matches!(self.arch, Arch::Cdna3 | Arch::Cdna4) => HardwareRegister::ChipletId,
            (20, 10..) => HardwareRegister::FlatScratchLow,
            (21, 10..) => HardwareRegister::FlatScratchHigh,
            (23, 10..) => HardwareRegister::Id1,
            (29, 10 | 11) if !self.arch.is_rdna1() => HardwareRegister::ShortCycles,
            (29, 12) => HardwareRegister::CyclesLow,
            (30, 12) => HardwareRegister::CyclesHigh,
            _ => return Err(DecodeError::UnsupportedForm(self.mnemonic, "this hardware register")),
        };
        Ok(HardwareField { register, offset: self.field(10, 6), width: self.field(15, 11) + 1 })
    }
}
