//! The numbers of each GPU family. Times are in shader cycles. Each field names its source:
//!
//! - *AMD*: its instruction set references, and the pipeline descriptions in ROCm Compute Profiler's documentation.
//! - *Calculator*: AMD's matrix instruction calculator (ROCm/amd_matrix_instruction_calculator), which does not cover
//!   CDNA 4.
//! - *LLVM*: the scheduling models in its `SISchedule.td`, where a cycle is four of CDNA's, and the occupancy that it
//!   reports.
//! - *Measured*: the LDS measurements in nod-ai/amd-shark-ai, `docs/empirical-lds`. GPUs before CDNA 3 and RDNA 3 are
//!   taken to be like those.
//! - *Assumed*: we opened no source that gives the figure.

use amdgpu_isa::Arch;

/// A multiprocessor is a compute unit of Vega or CDNA, or a work-group processor (two compute units) of RDNA.
pub const SIMDS: usize = 4;

/// From the end of a vector memory access's turn in its pipeline to its result. LLVM.
pub const MEMORY_LATENCY: u32 = 320;
/// LLVM.
pub const SCALAR_LOAD_LATENCY: u32 = 20;
/// From the end of an access's turn in the LDS to its result. Assumed.
pub const LDS_LATENCY: u32 = 64;
/// From a taken branch to its target. LLVM.
pub const BRANCH_LATENCY: u32 = 32;
/// From the last wave's arrival to the release of all. Assumed.
pub const BARRIER_LATENCY: u32 = 32;
/// The length of `s_sleep`, whatever its operand. Assumed.
pub const SLEEP: u32 = 64;

/// How long a class of instruction occupies its pipeline, and when its result can be used.
#[derive(Clone, Copy)]
pub struct Rate {
    pub busy: u32,
    pub latency: u32,
}

const fn rate(busy: u32, latency: u32) -> Rate {
    Rate { busy, latency }
}

/// A 16 x 16 product with one block. A 32 x 32 one takes twice as long.
#[derive(Clone, Copy)]
pub struct Product {
    pub cycles: u32,
    /// Whether vector instructions can run meanwhile.
    pub overlaps: bool,
}

const fn apart(cycles: u32) -> Product {
    Product { cycles, overlaps: true }
}

const fn on_valu(cycles: u32) -> Product {
    Product { cycles, overlaps: false }
}

/// By the type of the factors. Calculator; LLVM for CDNA 4.
pub struct Products {
    /// 16-bit floats, and xf32.
    pub half: Product,
    pub byte: Product,
    pub nibble: Product,
    /// Forms with several blocks take these cycles whatever their type, unless it is f64.
    pub single: Product,
    pub double: Product,
    /// From the end of a product to the use of its result, other than as the next addend. AMD for CDNA,
    /// and assumed for RDNA.
    pub latency: u32,
}

pub struct Family {
    /// From one instruction of a wave to its next. CDNA's SIMDs have 16 lanes, and take turns to issue. AMD.
    pub issue: u32,
    /// The lanes that the vector rates are for. A larger wave goes through twice.
    pub lanes: u32,

    // From LLVM, but conversions count as plain. For RDNA it gives only latencies, and the rates are inferred.
    pub scalar: Rate,
    /// Both halves of a dual issue or of a packed instruction together.
    pub vector: Rate,
    pub integer64: Rate,
    /// Of 32 bits by 32.
    pub multiply: Rate,
    pub transcendental: Rate,
    /// Whether those have a pipeline of their own.
    pub transcendental_apart: bool,
    pub double: Rate,
    pub double_transcendental: Rate,
    pub products: Products,

    // The limits on occupancy, from LLVM.
    pub waves_per_simd: u32,
    /// In registers of `lanes` lanes, as is the granule.
    pub vgprs_per_simd: u32,
    pub vgpr_granule: u32,
    /// Of a multiprocessor.
    pub lds_bytes: u32,
    pub lds_granule: u32,
    /// The groups of more than one wave that a multiprocessor can hold. Assumed.
    pub barriers: u32,
    /// The most LDS operations that a wave can have in flight, by the width of its counter.
    pub lds_in_flight: usize,
    /// Of a multiprocessor. Each has an LDS pipeline and a vector memory pipeline.
    pub compute_units: usize,

    /// Each serves a word in a cycle. Measured.
    pub banks: u32,
    /// Of each 32 lanes, those whose 16-byte reads are served together. Other accesses go by neighbours. Measured.
    pub wide_read_phases: &'static [u32],

    /// Of the first-level vector cache. Assumed, like its bandwidth.
    pub line_bytes: u32,
    pub memory_bytes_per_cycle: u32,
}

const CROSSED_PHASES: &[u32] = &[0x00f0_000f, 0x000f_00f0, 0xf000_0f00, 0x0f00_f000];

const CDNA2: Family = Family {
    issue: 4,
    lanes: 64,
    scalar: rate(4, 4),
    vector: rate(4, 4),
    integer64: rate(4, 4),
    multiply: rate(4, 4),
    transcendental: rate(16, 16),
    transcendental_apart: false,
    double: rate(4, 4),
    double_transcendental: rate(16, 16),
    products: Products {
        half: apart(32),
        byte: apart(32),
        nibble: apart(32),
        single: apart(32),
        double: on_valu(32),
        latency: 12,
    },
    waves_per_simd: 8,
    vgprs_per_simd: 512,
    vgpr_granule: 8,
    lds_bytes: 64 << 10,
    lds_granule: 512,
    barriers: 16,
    lds_in_flight: 15,
    compute_units: 1,
    banks: 32,
    wide_read_phases: CROSSED_PHASES,
    line_bytes: 64,
    memory_bytes_per_cycle: 64,
};

/// gfx908. Its accumulation registers are a second file of the same size.
const CDNA1: Family = Family {
    integer64: rate(8, 8),
    multiply: rate(16, 16),
    double: rate(8, 8),
    waves_per_simd: 10,
    vgprs_per_simd: 256,
    vgpr_granule: 4,
    ..CDNA2
};

const VEGA: Family = Family { double: rate(64, 64), double_transcendental: rate(64, 64), ..CDNA1 };

const CDNA3: Family = Family {
    products: Products { half: apart(16), byte: apart(16), single: on_valu(32), ..CDNA2.products },
    line_bytes: 128,
    ..CDNA2
};

const CDNA4: Family = Family {
    products: Products { double: on_valu(64), ..CDNA3.products },
    lds_bytes: 160 << 10,
    lds_granule: 1280,
    banks: 64,
    wide_read_phases: &[0x0ff0_f00f, 0xf00f_0ff0],
    ..CDNA3
};

/// gfx1100 and gfx1101. The smaller GPUs have the registers of RDNA 2.
const RDNA3: Family = Family {
    issue: 1,
    lanes: 32,
    scalar: rate(1, 2),
    vector: rate(1, 5),
    integer64: rate(2, 6),
    multiply: rate(4, 8),
    transcendental: rate(4, 10),
    transcendental_apart: true,
    double: rate(32, 38),
    double_transcendental: rate(32, 40),
    products: Products {
        half: on_valu(32),
        byte: on_valu(32),
        nibble: on_valu(16),
        // RDNA has neither.
        single: on_valu(32),
        double: on_valu(32),
        latency: 4,
    },
    waves_per_simd: 16,
    vgprs_per_simd: 1536,
    vgpr_granule: 24,
    lds_bytes: 128 << 10,
    lds_granule: 1024,
    barriers: 32,
    lds_in_flight: 63,
    compute_units: 2,
    banks: 32,
    wide_read_phases: CROSSED_PHASES,
    line_bytes: 128,
    memory_bytes_per_cycle: 128,
};

const RDNA2: Family = Family {
    double: rate(16, 22),
    double_transcendental: rate(16, 24),
    vgprs_per_simd: 1024,
    vgpr_granule: 16,
    ..RDNA3
};

const RDNA1: Family = Family { waves_per_simd: 20, vgpr_granule: 8, ..RDNA2 };

/// gfx1150.
const RDNA35: Family = Family { vgprs_per_simd: 1024, vgpr_granule: 16, ..RDNA3 };

const RDNA4: Family = Family {
    transcendental: rate(4, 9),
    products: Products { half: on_valu(16), byte: on_valu(8), nibble: on_valu(8), ..RDNA3.products },
    wide_read_phases: &[0xff, 0xff00, 0x00ff_0000, 0xff00_0000],
    ..RDNA3
};

impl Family {
    pub fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::Vega => &VEGA,
            // gfx906 lacks only the matrix cores.
            Arch::Vega7nm | Arch::Cdna1 => &CDNA1,
            Arch::Cdna2 => &CDNA2,
            Arch::Cdna3 => &CDNA3,
            Arch::Cdna4 => &CDNA4,
            Arch::Rdna1 | Arch::Rdna1Dot => &RDNA1,
            Arch::Rdna2 => &RDNA2,
            Arch::Rdna3 => &RDNA3,
            Arch::Rdna35 => &RDNA35,
            Arch::Rdna4 => &RDNA4,
        }
    }
}

pub fn waves_per_simd(arch: Arch) -> u32 {
    Family::of(arch).waves_per_simd
}
