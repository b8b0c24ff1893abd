//! The instruction-set generations, and which GPUs belong to each.

use std::str::FromStr;

/// One instruction set. GPUs that share a variant run the same encodings with the same meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    /// gfx900, gfx902 and gfx90c.
    Vega,
    /// gfx906.
    Vega7nm,
    /// gfx908.
    Cdna1,
    /// gfx90a.
    Cdna2,
    /// gfx942.
    Cdna3,
    /// gfx950.
    Cdna4,
    /// gfx1010 and gfx1013.
    Rdna1,
    /// gfx1011 and gfx1012, which add dot products.
    Rdna1Dot,
    /// gfx1030 to gfx1036.
    Rdna2,
    /// gfx1100 to gfx1103.
    Rdna3,
    /// gfx1150 to gfx1153.
    Rdna35,
    /// gfx1200 and gfx1201.
    Rdna4,
}

impl Arch {
    pub const ALL: [Arch; 12] = [
        Arch::Vega,
        Arch::Vega7nm,
        Arch::Cdna1,
        Arch::Cdna2,
        Arch::Cdna3,
        Arch::Cdna4,
        Arch::Rdna1,
        Arch::Rdna1Dot,
        Arch::Rdna2,
        Arch::Rdna3,
        Arch::Rdna35,
        Arch::Rdna4,
    ];

    /// The LLVM processor that stands for the generation.
    pub fn processor(self) -> &'static str {
        match self {
            Arch::Vega => "gfx900",
            Arch::Vega7nm => "gfx906",
            Arch::Cdna1 => "gfx908",
            Arch::Cdna2 => "gfx90a",
            Arch::Cdna3 => "gfx942",
            Arch::Cdna4 => "gfx950",
            Arch::Rdna1 => "gfx1010",
            Arch::Rdna1Dot => "gfx1012",
            Arch::Rdna2 => "gfx1030",
            Arch::Rdna3 => "gfx1100",
            Arch::Rdna35 => "gfx1150",
            Arch::Rdna4 => "gfx1201",
        }
    }

    /// Whether the GPU is made of dies, each with an L2 cache that keeps what is written until it is told otherwise.
    pub fn has_dies(self) -> bool {
        matches!(self, Arch::Cdna3 | Arch::Cdna4)
    }

    /// The major version in the processor's name, which decides the layout of the encodings.
    #[inline]
    pub fn major(self) -> u32 {
        match self {
            Arch::Vega | Arch::Vega7nm | Arch::Cdna1 | Arch::Cdna2 | Arch::Cdna3 | Arch::Cdna4 => 9,
            Arch::Rdna1 | Arch::Rdna1Dot | Arch::Rdna2 => 10,
            Arch::Rdna3 | Arch::Rdna35 => 11,
            Arch::Rdna4 => 12,
        }
    }

    /// Vega and all of CDNA, which run wave64 only.
    #[inline]
    pub fn is_gfx9(self) -> bool {
        self.major() == 9
    }

    pub fn is_rdna1(self) -> bool {
        matches!(self, Arch::Rdna1 | Arch::Rdna1Dot)
    }

    /// Whether accumulation registers are in one file with the others, and memory instructions can name them.
    pub fn has_unified_registers(self) -> bool {
        matches!(self, Arch::Cdna2 | Arch::Cdna3 | Arch::Cdna4)
    }

    /// Whether registers have error correction, under which a load always writes a whole one.
    pub fn has_sram_ecc(self) -> bool {
        self.is_gfx9() && self != Arch::Vega
    }

    /// Whether the hardware sets up scratch without the kernel's help.
    pub fn has_architected_scratch(self) -> bool {
        matches!(self, Arch::Cdna3 | Arch::Cdna4) || self.major() >= 11
    }

    /// Whether a work-item's three ids arrive in one register.
    pub fn packs_item_ids(self) -> bool {
        self.has_unified_registers() || self.major() >= 11
    }
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error(
    "`{0}` is not an emulated GPU; use gfx900, gfx902, gfx906, gfx908, gfx90a, gfx90c, gfx942, gfx950, gfx101x, \
     gfx103x, gfx110x, gfx115x or gfx120x"
)]
pub struct UnknownArch(pub String);

impl FromStr for Arch {
    type Err = UnknownArch;

    fn from_str(name: &str) -> Result<Self, UnknownArch> {
        Ok(match name {
            "gfx900" | "gfx902" | "gfx90c" => Arch::Vega,
            "gfx906" => Arch::Vega7nm,
            "gfx908" => Arch::Cdna1,
            "gfx90a" => Arch::Cdna2,
            "gfx942" => Arch::Cdna3,
            "gfx950" => Arch::Cdna4,
            "gfx1010" | "gfx1013" => Arch::Rdna1,
            "gfx1011" | "gfx1012" => Arch::Rdna1Dot,
            "gfx1030" | "gfx1031" | "gfx1032" | "gfx1033" | "gfx1034" | "gfx1035" | "gfx1036" => Arch::Rdna2,
            "gfx1100" | "gfx1101" | "gfx1102" | "gfx1103" => Arch::Rdna3,
            "gfx1150" | "gfx1151" | "gfx1152" | "gfx1153" => Arch::Rdna35,
            "gfx1200" | "gfx1201" => Arch::Rdna4,
            _ => return Err(UnknownArch(name.to_owned())),
        })
    }
}

/// The number of lanes in a wave. It is not in the encoding, yet decides how wide a lane mask is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    Wave32,
    Wave64,
}

impl WaveSize {
    #[inline]
    pub fn lanes(self) -> usize {
        match self {
            WaveSize::Wave32 => 32,
            WaveSize::Wave64 => 64,
        }
    }
}
