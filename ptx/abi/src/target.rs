//! The AMD processors that kernels are compiled for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// One processor, such as `gfx1100`.
///
/// Code is built to run with `xnack` and `sramecc` either on or off, so `gfx942:sramecc+:xnack-` and `gfx942` are the
/// same target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    name: &'static str,
    family: Family,
}

/// Processors that share an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// gfx103x
    Rdna2,
    /// gfx11
    Rdna3,
    /// gfx120x
    Rdna4,
    /// gfx90a
    Cdna2,
    /// gfx942
    Cdna3,
    /// gfx950
    Cdna4,
}

const PROCESSORS: &[(Family, &[&str])] = &[
    (Family::Rdna2, &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    (Family::Rdna3, &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
    (Family::Rdna4, &["gfx1200", "gfx1201"]),
    (Family::Cdna2, &["gfx90a"]),
    (Family::Cdna3, &["gfx942"]),
    (Family::Cdna4, &["gfx950"]),
];

impl Target {
    pub fn all() -> impl Iterator<Item = Self> {
        PROCESSORS.iter().flat_map(|&(family, names)| names.iter().map(move |&name| Self { name, family }))
    }

    /// The name that LLVM and HIP use.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn family(self) -> Family {
        self.family
    }

    pub fn is_instinct(self) -> bool {
        matches!(self.family, Family::Cdna2 | Family::Cdna3 | Family::Cdna4)
    }

    /// Lanes in a wave: one warp on Radeon, two on Instinct.
    pub fn wave_size(self) -> u32 {
        if self.is_instinct() { 64 } else { 32 }
    }

    /// The most LDS that one block can have.
    pub fn lds_bytes(self) -> u32 {
        if self.family == Family::Cdna4 { 160 << 10 } else { 64 << 10 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a supported GPU; the supported ones are {names}",
    names = Target::all().map(Target::name).collect::<Vec<_>>().join(", ")
)]
pub struct UnknownTarget(pub String);

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(text: &str) -> Result<Self, UnknownTarget> {
        let mut parts = text.split(':');
        let name = parts.next();
        let features_known = parts.all(|feature| matches!(feature.strip_suffix(['+', '-']), Some("xnack" | "sramecc")));
        Self::all().find(|target| features_known && name == Some(target.name)).ok_or_else(|| UnknownTarget(text.into()))
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_that_code_does_not_depend_on_are_dropped() {
        assert_eq!("gfx942:sramecc+:xnack-".parse::<Target>().map(Target::name), Ok("gfx942"));
    }

    #[test]
    fn unknown_processors_and_features_are_refused() {
        for text in ["gfx906", "gfx942:tgsplit+", "gfx942:xnack", ""] {
            assert_eq!(text.parse::<Target>(), Err(UnknownTarget(text.into())));
        }
    }
}
