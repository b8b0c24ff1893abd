//! The AMD processors that kernels are compiled for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::hardware::{Generation, Hardware, PROCESSORS};

/// One processor, such as `gfx1100`.
///
/// Code is built to run with `xnack` and `sramecc` either on or off, so `gfx942:sramecc+:xnack-` and `gfx942` are the
/// same target.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    name: &'static str,
    hardware: &'static Hardware,
}

impl Target {
    pub fn all() -> impl Iterator<Item = Self> {
        PROCESSORS.iter().flat_map(|(names, hardware)| names.iter().map(move |&name| Self { name, hardware }))
    }

    /// The name that LLVM and HIP use.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Its row of the table of GPUs.
    pub fn hardware(self) -> &'static Hardware {
        self.hardware
    }

    /// Lanes in a wave: two warps on gfx9, and otherwise one.
    pub fn wave_size(self) -> u32 {
        if self.hardware.generation == Generation::Gfx9 { 64 } else { 32 }
    }

    /// The most LDS that one block can have.
    pub fn lds_bytes(self) -> u32 {
        self.hardware.block_lds_bytes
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

impl fmt::Debug for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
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
        for text in ["gfx803", "gfx942:tgsplit+", "gfx942:xnack", ""] {
            assert_eq!(text.parse::<Target>(), Err(UnknownTarget(text.into())));
        }
    }
}
