//! The state of one wave.

use amdgpu_isa::{AGPR0, Arch, WaveSize, sgpr};

use crate::environment::Mode;
use crate::lanes::{LANES, Lanes, Pair};
use crate::memory::LdsWrites;
use crate::waits::Waits;

/// Slots of the scalar file beyond the architectural registers, which let steps use any operand without branching.
pub(crate) mod slot {
    pub const ZERO: u8 = 200;
    /// Takes discarded results.
    pub const SINK: u8 = 201;
    /// Holds 0 or 1.
    pub const SCC: u8 = 202;
}

/// The vector registers kept for each 32 lanes. The longest operand that starts at the last AGPR still fits, so no
/// encoding can reach outside.
const FILE: usize = 560;
/// A pair of vector registers that no instruction can name.
pub(crate) const SPARE: u16 = FILE as u16 - 2;
/// Four more, which hold what a load brings for the LDS.
pub(crate) const STAGING: u16 = SPARE - 4;

/// What is fixed for all the waves of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaveConfig {
    pub size: WaveSize,
    /// The registers that the descriptor allocates, accumulation registers included.
    pub vgprs: u32,
    /// Private memory for each lane.
    pub scratch_bytes: u32,
    /// Report registers that are touched before their wait counter allows it.
    pub check_waits: bool,
}

/// What uninitialised storage holds: never zero, and not a small number or a valid address.
pub(crate) const fn garbage(index: u32) -> u32 {
    index.wrapping_add(1).wrapping_mul(0x9e37_79b1) | 0x4000_0000
}

/// What the scalar registers start with, and from its first 32 words each vector register.
static GARBAGE: [u32; 128] = {
    let (mut words, mut index) = ([0; _], 0);
    while index < words.len() {
        words[index] = garbage(index as u32);
        index += 1;
    }
    words
};

/// Registers and scratch. Creating one allocates; reuse it through [`Wave::start`].
pub struct Wave {
    pub(crate) sgprs: [u32; 256],
    /// The whole file for lanes 0-31, then again for lanes 32-63.
    vgprs: Vec<Lanes>,
    pub(crate) arch: Arch,
    config: WaveConfig,
    pub(crate) pc: u64,
    pub(crate) mode: Mode,
    /// As in hardware, the lanes are interleaved word by word.
    pub(crate) scratch: Vec<u32>,
    pub(crate) flat_scratch: [u32; 2],
    pub(crate) compute_unit: u32,
    pub(crate) slot: u32,
    pub(crate) timer_mhz: u32,
    pub(crate) executed: u64,
    pub(crate) waits: Waits,
    pub(crate) lds_writes: LdsWrites,
}

impl Wave {
    /// The address to give a kernel as its flat scratch base. Its wave offset is 0.
    pub const SCRATCH_BASE: u64 = 0xc000_0000_0000;

    pub fn new(arch: Arch, config: WaveConfig) -> Self {
        let lanes = config.size.lanes();
        // Hardware allocates in blocks of 16 bytes a lane or more, and compilers widen loads up to that.
        let scratch_words = (config.scratch_bytes as usize).next_multiple_of(16) / 4 * lanes;
        Self {
            sgprs: [0; 256],
            vgprs: vec![Lanes::splat(garbage(0)); FILE * lanes / LANES],
            arch,
            config,
            pc: 0,
            mode: Mode::new(arch, 0),
            scratch: (0..scratch_words).map(|word| garbage(word as u32)).collect(),
            flat_scratch: [Self::SCRATCH_BASE as u32, (Self::SCRATCH_BASE >> 32) as u32],
            compute_unit: 0,
            slot: 0,
            timer_mhz: 100,
            executed: 0,
            waits: Waits::default(),
            lds_writes: LdsWrites::default(),
        }
    }

    pub fn config(&self) -> WaveConfig {
        self.config
    }

    /// Begins a new wave at `pc`: registers hold garbage, and the instruction count is 0.
    pub fn start(&mut self, pc: u64) {
        self.pc = pc;
        self.executed = 0;
        self.waits.reset(self.config.check_waits);
        self.lds_writes.clear();
        self.sgprs[..=sgpr::M0.into()].copy_from_slice(&GARBAGE[..=sgpr::M0.into()]);
        let pattern = Lanes::from_fn(|lane| GARBAGE[lane]);
        for file in self.vgprs.chunks_mut(FILE) {
            file[..self.config.vgprs.min(AGPR0.into()) as usize].fill(pattern);
        }
    }

    pub fn set_sgpr(&mut self, index: usize, value: u32) {
        self.sgprs[..128][index] = value;
    }

    pub fn set_ttmp(&mut self, index: usize, value: u32) {
        self.set_sgpr(usize::from(sgpr::TTMP0) + index, value);
    }

    /// Sets every lane of a register from its lane number.
    pub fn set_vgpr(&mut self, index: usize, mut value: impl FnMut(usize) -> u32) {
        for half in 0..self.halves() {
            *self.lanes_mut(half, index as u16) = Lanes::from_fn(|lane| value(half * LANES + lane));
        }
    }

    pub fn set_exec(&mut self, mask: u64) {
        self.sgprs[usize::from(sgpr::EXEC)] = mask as u32;
        self.sgprs[usize::from(sgpr::EXEC) + 1] = (mask >> 32) as u32;
    }

    /// Sets MODE: rounding in bits 0-3, denormals in 4-7, DX10_CLAMP in 8, IEEE in 9, FP16_OVFL in 23.
    pub fn set_mode(&mut self, mode: u32) {
        if mode != self.mode.bits {
            self.mode = Mode::new(self.arch, mode);
        }
    }

    /// Sets what the hardware-id registers report.
    pub fn set_place(&mut self, compute_unit: u32, slot: u32) {
        (self.compute_unit, self.slot) = (compute_unit, slot);
    }

    /// Sets the rate of the real-time clock.
    pub fn set_timer_rate(&mut self, megahertz: u32) {
        self.timer_mhz = megahertz;
    }

    /// The private segment buffer descriptor, for generations that reach scratch through one.
    pub fn scratch_descriptor(&self) -> [u32; 4] {
        let index_stride = if self.config.size == WaveSize::Wave64 { 3 } else { 2 };
        let swizzle = if self.arch.major() >= 11 { 1 << 30 } else { 1 << 31 };
        [0, (Self::SCRATCH_BASE >> 32) as u32 | swizzle, u32::MAX, 1 << 23 | index_stride << 21]
    }

    /// The next instruction to run.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Instructions executed since [`Wave::start`].
    pub fn executed(&self) -> u64 {
        self.executed
    }

    #[inline(always)]
    pub fn sgpr(&self, index: u8) -> u32 {
        self.sgprs[usize::from(index)]
    }

    /// One lane of a vector register.
    #[inline]
    pub fn vgpr(&self, index: u16, lane: usize) -> u32 {
        self.lanes(lane / LANES, index)[lane % LANES]
    }

    /// A register across the whole wave. The lanes that a wave32 lacks are zero.
    #[inline(always)]
    pub(crate) fn whole_vgpr(&self, index: u16) -> [u32; 64] {
        let mut values = [0; 64];
        for (half, values) in values.as_chunks_mut().0.iter_mut().enumerate().take(self.halves()) {
            *values = self.lanes(half, index).0;
        }
        values
    }

    #[inline]
    pub(crate) fn vgpr_mut(&mut self, index: u16, lane: usize) -> &mut u32 {
        &mut self.lanes_mut(lane / LANES, index)[lane % LANES]
    }

    #[inline(always)]
    pub(crate) fn sgpr_pair(&self, index: u8) -> u64 {
        u64::from(self.sgpr(index)) | u64::from(self.sgpr(index + 1)) << 32
    }

    /// How many groups of 32 lanes there are.
    #[inline(always)]
    pub(crate) fn halves(&self) -> usize {
        self.config.size.lanes() / LANES
    }

    /// The lane mask that starts at a scalar register.
    #[inline(always)]
    pub(crate) fn mask(&self, index: u8) -> u64 {
        if self.config.size == WaveSize::Wave64 { self.sgpr_pair(index) } else { self.sgpr(index).into() }
    }

    #[inline(always)]
    pub(crate) fn exec(&self) -> u64 {
        self.mask(sgpr::EXEC)
    }

    #[inline(always)]
    pub(crate) fn all_lanes_are_active(&self) -> bool {
        self.sgpr(sgpr::EXEC) == u32::MAX && (self.halves() == 1 || self.sgpr(sgpr::EXEC + 1) == u32::MAX)
    }

    #[inline(always)]
    pub(crate) fn lanes(&self, half: usize, index: u16) -> &Lanes {
        &self.vgprs[half * FILE + usize::from(index)]
    }

    #[inline(always)]
    pub(crate) fn lanes_mut(&mut self, half: usize, index: u16) -> &mut Lanes {
        &mut self.vgprs[half * FILE + usize::from(index)]
    }

    /// Consecutive registers.
    #[inline(always)]
    pub(crate) fn run_of_mut(&mut self, half: usize, first: u16, count: usize) -> &mut [Lanes] {
        &mut self.vgprs[half * FILE + usize::from(first)..][..count]
    }

    /// Valid for any register that an instruction can name. Unlike references, sources and destinations may overlap.
    #[inline(always)]
    pub(crate) fn pair_pointer(&self, half: usize, index: u16) -> *const Pair {
        self.vgprs.as_ptr().wrapping_add(half * FILE + usize::from(index)).cast()
    }

    #[inline(always)]
    pub(crate) fn pair_pointer_mut(&mut self, half: usize, index: u16) -> *mut Pair {
        self.vgprs.as_mut_ptr().wrapping_add(half * FILE + usize::from(index)).cast()
    }

    #[inline(always)]
    pub(crate) fn pair(&self, half: usize, index: u16) -> &Pair {
        let first = half * FILE + usize::from(index);
        self.vgprs[first..first + 2].as_array().expect("the range has two registers")
    }
}
