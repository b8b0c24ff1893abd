//! Everything that lowering may know about the GPU. Code elsewhere asks what the GPU can do, never which one it is.

use std::ops::Deref;

use ptx_abi::Target;
use ptx_abi::hardware::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use ptx_abi::hardware::Hardware;
use ptx_parser::Rounding;

/// A row of the table of GPUs, and what follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu(pub Target);

impl Deref for Gpu {
    type Target = Hardware;

    fn deref(&self) -> &Hardware {
        self.0.hardware()
    }
}

impl Gpu {
    /// Lanes in a wave: 32, or 64 for two warps.
    pub fn wave_size(self) -> u32 {
        self.0.wave_size()
    }

    /// Whether a DPP move can flip any bits of the lane's number within a row of 16.
    pub fn has_row_xor(self) -> bool {
        self.generation >= Gfx10
    }

    /// A global access can add a constant of less than this size, of either sign.
    pub fn global_offset_limit(self) -> u32 {
        match self.generation {
            Gfx10 => 1 << 11,
            Gfx9 | Gfx11 => 1 << 12,
            Gfx12 => 1 << 23,
        }
    }

    /// The `s_waitcnt` operand that waits for stores and write-backs, where LLVM's release may leave some under way.
    pub fn release_wait(self) -> Option<u32> {
        const NO_MEMORY_ACCESS_PENDING: u32 = 0x0f70;
        (self.generation == Gfx9).then_some(NO_MEMORY_ACCESS_PENDING)
    }

    /// How many bytes the stack pointer counts for each byte of a lane.
    pub fn stack_scale(self) -> u32 {
        if self.has_architected_scratch { 1 } else { self.wave_size() }
    }

    /// The last word of a descriptor for a buffer of bytes, whose range is checked by the offset alone.
    pub fn raw_buffer_format(self) -> u32 {
        match self.generation {
            Gfx9 => 0x0002_0000,
            Gfx10 => 0x3101_4000,
            Gfx11 | Gfx12 => 0x3100_4000,
        }
    }

    /// Whether a minimum or maximum passes over a signalling NaN, as it does over a quiet one.
    pub fn extremes_ignore_signalling_nan(self) -> bool {
        self.generation >= Gfx12
    }

    /// Whether a conversion to f16 is best kept apart by naming its rounding: see `llvm/zeros.cpp`.
    pub fn names_narrowing(self) -> bool {
        self.generation == Gfx9
    }

    /// Assembly that loads a scalar word from beyond the caches, and waits for it.
    pub fn load_uncached(self, operands: &str) -> String {
        // Any vector instruction closes the hazard.
        let guard = if self.has_vector_memory_hazard { "v_nop\n" } else { "" };
        let (uncached, wait) = match self.generation {
            Gfx9 => ("glc", "s_waitcnt lgkmcnt(0)"),
            Gfx10 | Gfx11 => ("glc dlc", "s_waitcnt lgkmcnt(0)"),
            Gfx12 => ("scope:SCOPE_SYS", "s_wait_kmcnt 0"),
        };
        format!("{guard}s_load_dword {operands} {uncached}\n{wait}")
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
        let rdna = format!("s_round_mode {mode}\n{instruction}\ns_round_mode 0");
        let set = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4),";
        match self.generation {
            Gfx10 | Gfx12 => rdna,
            // An operand may be the unfinished result of a transcendental instruction.
            Gfx11 => format!("s_waitcnt_depctr 0xfff\n{rdna}"),
            // Two writes of the mode need two wait states between them, and LLVM's own may come just before or after.
            Gfx9 => {
                format!("s_nop 1\n{set} {mode}\n{instruction}\ns_nop 0\n{set} 0\ns_nop 1")
            }
        }
    }
}
