//! Everything that lowering may know about the GPU. Code elsewhere asks what the GPU can do, never which one it is.

use ptx_abi::{Family, Target};
use ptx_parser::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu(pub Target);

impl Gpu {
    /// Lanes in a wave: 32, or 64 for two warps.
    pub fn wave_size(self) -> u32 {
        self.0.wave_size()
    }

    /// Whether a DPP move can flip any bits of the lane's number within a row of 16.
    pub fn has_row_xor(self) -> bool {
        !self.0.is_instinct()
    }

    /// Whether sums and shifts of 64 bits, and products of 32, take one instruction at the full rate.
    pub fn has_fast_wide_integers(self) -> bool {
        matches!(self.0.family(), Family::Cdna3 | Family::Cdna4)
    }

    /// A global access can add a constant of less than this size, of either sign.
    pub fn global_offset_limit(self) -> u32 {
        match self.0.family() {
            Family::Rdna2 => 1 << 11,
            Family::Rdna3 | Family::Cdna2 | Family::Cdna3 | Family::Cdna4 => 1 << 12,
            Family::Rdna4 => 1 << 23,
        }
    }

    /// RDNA 3 counts cycles in 20 bits, which wrap in under a millisecond.
    pub fn has_wide_cycle_counter(self) -> bool {
        self.0.family() != Family::Rdna3
    }

    /// The period of the timer that runs at a constant rate.
    pub fn timer_tick_ns(self) -> u32 {
        if self.0.family() == Family::Cdna2 { 40 } else { 10 }
    }

    /// Whether atomics other than integer add, exchange and compare-and-swap are only native when the memory is known
    /// to be this GPU's own.
    pub fn has_faster_local_atomics(self) -> bool {
        !matches!(self.0.family(), Family::Cdna3 | Family::Cdna4 | Family::Rdna4)
    }

    /// Whether the instruction that adds an f32 to global memory flushes subnormals, whatever the mode.
    pub fn atomic_add_flushes(self) -> bool {
        !matches!(self.0.family(), Family::Rdna2 | Family::Rdna4)
    }

    /// The `s_waitcnt` operand that waits for stores and write-backs, where LLVM's release may leave some under way.
    pub fn release_wait(self) -> Option<u32> {
        const NO_MEMORY_ACCESS_PENDING: u32 = 0x0f70;
        self.0.is_instinct().then_some(NO_MEMORY_ACCESS_PENDING)
    }

    /// How many bytes the stack pointer counts for each byte of a lane.
    pub fn stack_scale(self) -> u32 {
        if matches!(self.0.family(), Family::Rdna2 | Family::Cdna2) { self.wave_size() } else { 1 }
    }

    /// Whether one instruction multiplies signed by unsigned bytes. It then replaces the one for signed bytes.
    pub fn has_mixed_sign_dot(self) -> bool {
        matches!(self.0.family(), Family::Rdna3 | Family::Rdna4)
    }

    /// The last word of a descriptor for a buffer of bytes, whose range is checked by the offset alone.
    pub fn raw_buffer_format(self) -> u32 {
        match self.0.family() {
            Family::Rdna2 => 0x3101_4000,
            Family::Rdna3 | Family::Rdna4 => 0x3100_4000,
            Family::Cdna2 | Family::Cdna3 | Family::Cdna4 => 0x0002_0000,
        }
    }

    /// Whether a minimum or maximum passes over a signalling NaN, as it does over a quiet one.
    pub fn extremes_ignore_signalling_nan(self) -> bool {
        self.0.family() == Family::Rdna4
    }

    /// Whether there is a dot product of pairs of halves that keeps subnormal ones, and no matrix core to do better.
    pub fn has_exact_half_dot(self) -> bool {
        self.0.family() == Family::Rdna2
    }

    /// Whether MFMA takes 8 bytes of integers from each lane, and not 4.
    pub fn has_wide_byte_mfma(self) -> bool {
        matches!(self.0.family(), Family::Cdna3 | Family::Cdna4)
    }

    /// Whether MFMA also takes 16 bytes of halves or integers from each lane.
    pub fn has_double_depth_mfma(self) -> bool {
        self.0.family() == Family::Cdna4
    }

    /// Whether MFMA has a form for tf32.
    pub fn has_xf32_mfma(self) -> bool {
        self.0.family() == Family::Cdna3
    }

    /// Whether MFMA takes subnormal f16 and bf16 factors for zero, whatever the mode.
    pub fn mfma_flushes_halves(self) -> bool {
        self.0.family() == Family::Cdna2
    }

    /// Assembly that runs one vector instruction in a rounding mode and returns to nearest-even. It brings its own wait
    /// states, as LLVM looks for few hazards at the edges of inline assembly and for none inside.
    pub fn with_rounding(self, rounding: Rounding, instruction: &str) -> String {
        // The mode has two bits for f32, then two for f64.
        let mode = match rounding {
            Rounding::NearestEven => 0b0000,
            Rounding::Up => 0b0101,
            Rounding::Down => 0b1010,
            Rounding::Zero => 0b1111,
        };
        let radeon = format!("s_round_mode {mode}\n{instruction}\ns_round_mode 0");
        let set = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4),";
        match self.0.family() {
            Family::Rdna2 | Family::Rdna4 => radeon,
            // An operand may be the unfinished result of a transcendental instruction.
            Family::Rdna3 => format!("s_waitcnt_depctr 0xfff\n{radeon}"),
            // Two writes of the mode need two wait states between them, and LLVM's own may come just before or after.
            Family::Cdna2 | Family::Cdna3 | Family::Cdna4 => {
                format!("s_nop 1\n{set} {mode}\n{instruction}\ns_nop 0\n{set} 0\ns_nop 1")
            }
        }
    }
}
