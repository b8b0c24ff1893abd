//! The members of a fatbin: alternative builds of one translation unit.

use std::cmp::Reverse;
use std::fmt;

use crate::compression::Payload;
use crate::{Error, bytes};

#[derive(Clone, Debug)]
pub struct Member<'a> {
    pub kind: MemberKind,
    pub architecture: Architecture,
    /// PTX that was built with `-rdc`.
    pub(crate) is_relocatable: bool,
    pub(crate) payload: Payload<'a>,
    /// For a member of a group, its offset and size in the payload that the group shares.
    pub(crate) part: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemberKind {
    Ptx,
    Cubin,
    LinkTimeIr,
    Unknown(u16),
}

/// A compute capability that code was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture {
    /// 86 for `sm_86`.
    pub number: u32,
    pub specificity: Specificity,
}

/// Which devices NVIDIA's driver would run the code on, from most to fewest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Specificity {
    Plain,
    /// An `f` target.
    Family,
    /// An `a` target.
    Exact,
}

impl Member<'_> {
    /// The member's bytes, decompressed.
    pub fn contents(&self) -> Result<Vec<u8>, Error> {
        let payload = self.payload.decompress()?;
        match self.part {
            Some((offset, size)) => bytes::slice(&payload, offset, size).map(<[u8]>::to_vec),
            None => Ok(payload.into_owned()),
        }
    }
}

impl Architecture {
    /// Orders builds for a device that reports `capability`, best first: the highest that is not above it, as NVIDIA's
    /// driver would choose; then the lowest above it, since many programs ship PTX for the newest GPU alone. `f` and
    /// `a` targets come last, as they are built to use instructions that AMD GPUs lack.
    pub(crate) fn preference(self, capability: u32) -> impl Ord {
        (self.specificity, self.number.saturating_sub(capability), Reverse(self.number))
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.specificity {
            Specificity::Plain => "",
            Specificity::Family => "f",
            Specificity::Exact => "a",
        };
        write!(formatter, "sm_{}{suffix}", self.number)
    }
}

impl fmt::Display for MemberKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ptx => formatter.write_str("PTX"),
            Self::Cubin => formatter.write_str("NVIDIA machine code"),
            Self::LinkTimeIr => formatter.write_str("link-time IR"),
            Self::Unknown(kind) => write!(formatter, "code of unknown kind {kind:#x}"),
        }
    }
}
