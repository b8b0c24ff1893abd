//! How many compute units an emulated GPU has, and how they are grouped.

use amdgpu_isa::Arch;

/// A compute-unit mask has no bits for more.
const MOST_UNITS: u32 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub compute_units: u32,
    /// The chiplets (XCCs), each of which starts its share of a grid by itself and has an L2 cache of its own.
    pub dies: u32,
    /// Of all the dies together.
    pub shader_engines: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("a GPU's compute units must be an even number from 2 to {MOST_UNITS}, not `{0}`")]
pub struct BadSize(String);

impl Size {
    /// Radeon pairs its compute units, so both kinds show four multiprocessors.
    pub fn small(arch: Arch) -> Self {
        Self::of(arch, if arch.is_gfx9() { 4 } else { 8 })
    }

    pub fn parse(arch: Arch, units: &str) -> Result<Self, BadSize> {
        let is_possible = |units: &u32| (2..=MOST_UNITS).contains(units) && units.is_multiple_of(2);
        Ok(Self::of(arch, units.parse().ok().filter(is_possible).ok_or_else(|| BadSize(units.to_owned()))?))
    }

    /// A GPU that is made of dies has as many as its units fill, or else two.
    fn of(arch: Arch, compute_units: u32) -> Self {
        let dies_of = |units| if compute_units.is_multiple_of(units) { compute_units / units } else { 2 };
        let (dies, units_per_engine) = match arch {
            Arch::Cdna3 => (dies_of(38), 10),
            Arch::Cdna4 => (dies_of(32), 9),
            _ => (1, 16),
        };
        Self { compute_units, dies, shader_engines: dies * (compute_units / dies).div_ceil(units_per_engine) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_units_of_a_real_part_give_its_dies_and_engines() {
        let parts = [(Arch::Cdna3, "304"), (Arch::Cdna3, "228"), (Arch::Cdna4, "256"), (Arch::Rdna3, "96")];
        let sizes = parts.map(|(arch, units)| Size::parse(arch, units).unwrap());
        assert_eq!(sizes.map(|size| (size.dies, size.shader_engines)), [(8, 32), (6, 24), (8, 32), (1, 6)]);
    }

    #[test]
    fn impossible_sizes_are_refused() {
        assert!(["", "0", "7", "514", "large"].iter().all(|units| Size::parse(Arch::Rdna3, units).is_err()));
    }
}
