//! The one table of what differs between GPUs. Code elsewhere reads a column, and never asks which GPU it has.
//!
//! A row names the row that it is most like, and lists what is different. The emulator keeps a table of its own.

/// The processors, by the names that LLVM and HIP use.
pub(crate) const PROCESSORS: &[(&[&str], Hardware)] = &[
    (&["gfx900", "gfx902", "gfx90c"], VEGA),
    (&["gfx906"], VEGA_7NM),
    (&["gfx908"], CDNA1),
    (&["gfx90a"], CDNA2),
    (&["gfx942"], CDNA3),
    (&["gfx950"], CDNA4),
    (&["gfx1010", "gfx1013"], RDNA1),
    (&["gfx1011", "gfx1012"], Hardware { byte_dot: RDNA2.byte_dot, half_dot: RDNA2.half_dot, ..RDNA1 }),
    (&["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"], RDNA2),
    (&["gfx1100", "gfx1101", "gfx1151"], Hardware { vector_registers: RDNA4.vector_registers, ..RDNA3 }),
    (&["gfx1102", "gfx1103", "gfx1150", "gfx1152", "gfx1153"], RDNA3),
    (&["gfx1200", "gfx1201"], RDNA4),
];

/// A multiprocessor is a compute unit of gfx9, and a pair of them from gfx10 on. It has four SIMDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hardware {
    pub generation: Generation,

    pub waves_per_simd: u32,
    /// For each lane of a SIMD. MI100 has as many again, which only its matrix cores can use.
    pub vector_registers: Store,
    /// The most that one wave can have.
    pub addressable_registers: u32,
    /// Of a SIMD, where waves share them.
    pub scalar_registers: Option<Store>,
    /// Of a multiprocessor, in bytes.
    pub lds: Store,
    /// The most that one block can have.
    pub block_lds_bytes: u32,
    /// Whether a cooperative grid is kept off some of the compute units.
    pub withholds_compute_units: bool,
    /// Whether it can be made of dies, each of which starts its share of a grid at its own pace, and keeps plain stores
    /// in an L2 of its own.
    pub has_dies: bool,
    /// Whether its firmware can give scratch memory back when asked, so that ROCr lets a queue keep gigabytes.
    pub reclaims_scratch: bool,

    /// The rate of the timer that the shader clock does not affect. `None` where the machine must be asked, as GPUs
    /// with different rates pose as each other.
    pub timer_mhz: Option<u32>,
    /// RDNA 3 counts cycles in 20 bits, which wrap in under a millisecond.
    pub has_wide_cycle_counter: bool,
    /// Whether the hardware sets up a wave's scratch memory. Otherwise the stack pointer counts bytes of all lanes.
    pub has_architected_scratch: bool,
    /// Whether a scalar instruction can overwrite a register that a vector memory access has yet to read.
    pub has_vector_memory_hazard: bool,

    /// Whether atomics other than integer add, exchange and compare-and-swap are only native when the memory is known
    /// to be this GPU's own.
    pub has_faster_local_atomics: bool,
    /// Whether any addition of an f32 to that memory is one instruction, which flushes subnormals whatever the mode.
    /// MI100's returns nothing, so it serves only some.
    pub atomic_add_flushes: bool,

    /// How many f32 operations take as long as one in f64.
    pub singles_per_double: u32,
    /// Whether sums and shifts of 64 bits, and products of 32, take one instruction at the full rate.
    pub has_fast_wide_integers: bool,
    pub byte_dot: Option<ByteDot>,
    /// Only where it keeps subnormal halves, and no matrix core does better.
    pub half_dot: Option<HalfDot>,
    pub matrix_cores: Option<MatrixCores>,
}

impl Hardware {
    pub fn mfma(&self) -> Option<Mfma> {
        if let Some(MatrixCores::Mfma(mfma)) = self.matrix_cores { Some(mfma) } else { None }
    }
}

/// The major version, which decides the size of a wave, the encodings and the spelling of assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// Vega and all of CDNA.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    Gfx11,
    Gfx12,
}

/// Something that waves or blocks share out in whole steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub size: u32,
    pub step: u32,
}

/// The instructions that sum the products of four pairs of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteDot {
    /// Both factors are signed, or both unsigned.
    SameSigns,
    AnySigns,
}

/// The instruction that adds the products of two pairs of f16 to an f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HalfDot {
    /// `v_dot2_f32_f16`
    General,
    /// `v_dot2c_f32_f16`, which adds to its destination.
    Accumulating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixCores {
    Wmma11,
    Wmma12,
    Mfma(Mfma),
}

/// The forms of MFMA. All GPUs with it have those of f32, and those that take 8 bytes of f16 and 4 of integers or bf16
/// from each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mfma {
    /// Subnormal f16 and bf16 factors count as zero, whatever the mode.
    pub flushes_halves: bool,
    pub has_f64: bool,
    pub has_tf32: bool,
    /// 8 bytes of bf16.
    pub has_wide_bf16: bool,
    /// 8 bytes of integers.
    pub has_wide_bytes: bool,
    /// 16 bytes of halves or integers.
    pub has_double_depth: bool,
}

const VEGA: Hardware = Hardware {
    generation: Generation::Gfx9,
    waves_per_simd: 10,
    vector_registers: Store { size: 256, step: 4 },
    addressable_registers: 256,
    scalar_registers: Some(Store { size: 800, step: 16 }),
    lds: Store { size: 64 << 10, step: 512 },
    block_lds_bytes: 64 << 10,
    withholds_compute_units: false,
    has_dies: false,
    reclaims_scratch: false,
    timer_mhz: None,
    has_wide_cycle_counter: true,
    has_architected_scratch: false,
    has_vector_memory_hazard: false,
    has_faster_local_atomics: true,
    atomic_add_flushes: false,
    singles_per_double: 16,
    has_fast_wide_integers: false,
    byte_dot: None,
    half_dot: None,
    matrix_cores: None,
};

const VEGA_7NM: Hardware = Hardware {
    timer_mhz: Some(25),
    singles_per_double: 2,
    byte_dot: Some(ByteDot::SameSigns),
    half_dot: Some(HalfDot::General),
    ..VEGA
};

const MFMA1: Mfma = Mfma {
    flushes_halves: false,
    has_f64: false,
    has_tf32: false,
    has_wide_bf16: false,
    has_wide_bytes: false,
    has_double_depth: false,
};
const MFMA2: Mfma = Mfma { flushes_halves: true, has_f64: true, has_wide_bf16: true, ..MFMA1 };
const MFMA3: Mfma = Mfma { flushes_halves: false, has_tf32: true, has_wide_bytes: true, ..MFMA2 };
const MFMA4: Mfma = Mfma { has_tf32: false, has_double_depth: true, ..MFMA3 };

const CDNA1: Hardware = Hardware { half_dot: None, matrix_cores: Some(MatrixCores::Mfma(MFMA1)), ..VEGA_7NM };

const CDNA2: Hardware = Hardware {
    waves_per_simd: 8,
    vector_registers: Store { size: 512, step: 8 },
    addressable_registers: 512,
    withholds_compute_units: true,
    atomic_add_flushes: true,
    matrix_cores: Some(MatrixCores::Mfma(MFMA2)),
    ..CDNA1
};

const CDNA3: Hardware = Hardware {
    withholds_compute_units: false,
    has_dies: true,
    reclaims_scratch: true,
    timer_mhz: Some(100),
    has_architected_scratch: true,
    has_faster_local_atomics: false,
    has_fast_wide_integers: true,
    matrix_cores: Some(MatrixCores::Mfma(MFMA3)),
    ..CDNA2
};

const CDNA4: Hardware = Hardware {
    lds: Store { size: 160 << 10, step: 1280 },
    block_lds_bytes: 160 << 10,
    matrix_cores: Some(MatrixCores::Mfma(MFMA4)),
    ..CDNA3
};

const RDNA1: Hardware = Hardware {
    generation: Generation::Gfx10,
    waves_per_simd: 20,
    vector_registers: Store { size: 1024, step: 8 },
    scalar_registers: None,
    lds: Store { size: 128 << 10, step: 1024 },
    timer_mhz: Some(100),
    has_vector_memory_hazard: true,
    ..VEGA
};

const RDNA2: Hardware = Hardware {
    waves_per_simd: 16,
    vector_registers: Store { size: 1024, step: 16 },
    has_vector_memory_hazard: false,
    byte_dot: Some(ByteDot::SameSigns),
    half_dot: Some(HalfDot::Accumulating),
    ..RDNA1
};

const RDNA3: Hardware = Hardware {
    generation: Generation::Gfx11,
    has_wide_cycle_counter: false,
    has_architected_scratch: true,
    atomic_add_flushes: true,
    singles_per_double: 32,
    byte_dot: Some(ByteDot::AnySigns),
    half_dot: None,
    matrix_cores: Some(MatrixCores::Wmma11),
    ..RDNA2
};

const RDNA4: Hardware = Hardware {
    generation: Generation::Gfx12,
    vector_registers: Store { size: 1536, step: 24 },
    has_wide_cycle_counter: true,
    has_faster_local_atomics: false,
    atomic_add_flushes: false,
    matrix_cores: Some(MatrixCores::Wmma12),
    ..RDNA3
};
