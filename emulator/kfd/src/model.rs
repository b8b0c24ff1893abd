//! The shape of an emulated GPU. It is small by default: programs that size their grids by the machine finish sooner.

use std::ffi::CString;

use amdgpu_isa::{Arch, UnknownArch};

use crate::size::Size;

pub const MAX_GPUS: usize = 16;
pub const VRAM_BYTES: u64 = 8 << 30;
pub const SCRATCH_WAVES_PER_COMPUTE_UNIT: u32 = 32;
pub const CLOCK_MHZ: u64 = 2000;

pub struct Model {
    /// The place in `CARMINE_EMULATE`.
    pub index: usize,
    pub arch: Arch,
    pub size: Size,
    /// LLVM's name, such as `gfx1100`.
    pub processor: String,
    pub marketing_name: CString,
    /// The rate of the clock that kernels read as real time.
    pub timer_mhz: u32,
}

impl Model {
    pub fn new(index: usize, processor: &str) -> Result<Self, UnknownArch> {
        let arch: Arch = processor.parse()?;
        let brand = if arch.has_sram_ecc() { "Instinct" } else { "Radeon" };
        let marketing_name = CString::new(format!("AMD {brand} {processor} (emulated)")).unwrap_or_default();
        let timer_mhz = match processor {
            "gfx900" => 27,
            "gfx902" | "gfx906" | "gfx908" | "gfx90a" => 25,
            _ => 100,
        };
        Ok(Self { index, arch, size: Size::small(arch), processor: processor.to_owned(), marketing_name, timer_mhz })
    }

    /// How ioctls name the GPU. The CPU is 0.
    pub fn id(&self) -> u32 {
        0x1000 + self.index as u32
    }

    pub fn render_minor(&self) -> u32 {
        128 + self.index as u32
    }

    /// The name's last two characters are the minor version and the stepping, in hexadecimal.
    pub fn target_version(&self) -> u32 {
        let mut digits = self.processor.chars().rev().filter_map(|digit| digit.to_digit(16));
        let (stepping, minor) = (digits.next().unwrap_or(0), digits.next().unwrap_or(0));
        self.arch.major() * 10_000 + minor * 100 + stepping
    }

    /// Whether it is part of a processor.
    pub fn is_integrated(&self) -> bool {
        let others = ["gfx902", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1103"];
        self.arch == Arch::Rdna35 || others.contains(&self.processor.as_str())
    }

    pub fn compute_units(&self) -> u32 {
        self.size.compute_units
    }

    pub fn units_per_multiprocessor(&self) -> u32 {
        if self.arch.is_gfx9() { 1 } else { 2 }
    }

    /// A generation whose multiprocessors have as many registers as this GPU's. Those of gfx11 come in two sizes.
    pub fn sized_like(&self) -> Arch {
        match self.processor.as_str() {
            "gfx1102" | "gfx1103" => Arch::Rdna35,
            "gfx1151" => Arch::Rdna3,
            _ => self.arch,
        }
    }

    pub fn simds_per_compute_unit(&self) -> u32 {
        if self.arch.is_gfx9() { 4 } else { 2 }
    }

    pub fn waves_per_simd(&self) -> u32 {
        amdgpu_timing::waves_per_simd(self.arch)
    }

    /// The hardware barriers that the driver lends for cooperative launches. `kfd_gws_init` leaves RDNA 1 out.
    pub fn global_barriers(&self) -> u32 {
        if self.arch.is_rdna1() { 0 } else { 64 }
    }

    /// The most that one work-group can have.
    pub fn lds_bytes(&self) -> u32 {
        if self.arch == Arch::Cdna4 { 160 << 10 } else { 64 << 10 }
    }

    /// The PCI id of a card of the generation.
    pub fn device_id(&self) -> u32 {
        match self.arch {
            Arch::Vega => 0x687f,
            Arch::Vega7nm => 0x66a1,
            Arch::Cdna1 => 0x738c,
            Arch::Cdna2 => 0x740f,
            Arch::Cdna3 => 0x74a1,
            Arch::Cdna4 => 0x75a0,
            Arch::Rdna1 => 0x731f,
            Arch::Rdna1Dot => 0x7340,
            Arch::Rdna2 => 0x73bf,
            Arch::Rdna3 => 0x744c,
            Arch::Rdna35 => 0x150e,
            Arch::Rdna4 => 0x7550,
        }
    }

    /// `AMDGPU_FAMILY_*` of `amdgpu_drm.h`.
    pub fn family(&self) -> u32 {
        match self.arch {
            Arch::Vega if self.is_integrated() => 142,
            Arch::Vega | Arch::Vega7nm | Arch::Cdna1 | Arch::Cdna2 | Arch::Cdna3 | Arch::Cdna4 => 141,
            Arch::Rdna1 | Arch::Rdna1Dot | Arch::Rdna2 => 143,
            Arch::Rdna3 => 145,
            Arch::Rdna35 => 150,
            Arch::Rdna4 => 152,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn target_versions_follow_the_name() {
        for (name, version) in [("gfx90a", 90010), ("gfx942", 90402), ("gfx1030", 100300), ("gfx1201", 120001)] {
            assert_eq!(Model::new(0, name).unwrap().target_version(), version);
        }
    }
}
