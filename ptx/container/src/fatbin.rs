//! NVIDIA's fatbin container: a 16-byte header, then entries back to back, each a header and a payload.
//!
//! NVIDIA does not document the format; the fields below are as nvcc 11.8 to 13.5 writes them.

use crate::bytes::{self, slice, u16_at, u32_at, u64_at};
use crate::compression::Payload;
use crate::{Architecture, Error, Member, MemberKind, Specificity, elf};

pub(crate) const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
pub(crate) const HEADER_SIZE: u64 = 16;
/// The magic number, the version and the header's size.
pub(crate) const SIGNATURE: [u8; 8] = [MAGIC[0], MAGIC[1], MAGIC[2], MAGIC[3], 1, 0, HEADER_SIZE as u8, 0];

/// Offsets in an entry's header.
mod field {
    pub const KIND: u64 = 0;
    /// In a member of a group, its offset in the group's payload instead.
    pub const HEADER_SIZE: u64 = 4;
    /// Padded to 8 bytes.
    pub const PAYLOAD_SIZE: u64 = 8;
    pub const COMPRESSED_SIZE: u64 = 16;
    /// Zero, or the offset of the offset and length of ptxas's options.
    pub const OPTIONS: u64 = 20;
    pub const ARCHITECTURE: u64 = 28;
    /// The offset and length of the source's name.
    pub const NAME: u64 = 32;
    pub const FLAGS: u64 = 40;
    pub const DECOMPRESSED_SIZE: u64 = 56;
    pub const END: u64 = 64;
    /// A group goes on with the number of its members, the size of this directory, and the members' headers.
    pub const MEMBER_COUNT: u64 = 64;
    pub const MEMBERS: u64 = 72;
}

mod flag {
    pub const LZ4: u64 = 0x2000;
    pub const ZSTD: u64 = 0x8000;
    pub const EXACT_TARGET: u64 = 0x10_0000;
    pub const FAMILY_TARGET: u64 = 0x20_0000;
}

/// The kind of an entry whose members share one compressed payload (`nvcc --concat`).
const GROUP: u16 = 0x100;

#[derive(Clone, Debug)]
pub struct Fatbin<'a> {
    /// In the order of nvcc's command line, with groups opened.
    pub members: Vec<Member<'a>>,
}

/// The size of a whole fatbin, from its header.
pub(crate) fn size(header: &[u8]) -> Result<u64, Error> {
    if slice(header, 0, SIGNATURE.len() as u64)? != SIGNATURE {
        return Err(Error::Malformed("its header is not that of a version 1 fatbin"));
    }
    u64_at(header, 8)?.checked_add(HEADER_SIZE).ok_or(Error::Truncated)
}

impl<'a> Fatbin<'a> {
    /// Lists the members of the fatbin at the start of `image`.
    pub fn parse(image: &'a [u8]) -> Result<Self, Error> {
        let mut rest = slice(image, HEADER_SIZE, size(image)? - HEADER_SIZE)?;
        let mut members = Vec::new();
        while !rest.is_empty() {
            let header = slice(rest, 0, u32_at(rest, field::HEADER_SIZE)?.into())?;
            let stored = slice(rest, header.len() as u64, u64_at(header, field::PAYLOAD_SIZE)?)?;
            let payload = payload(header, stored)?;
            match u16_at(header, field::KIND)? {
                GROUP => open_group(header, payload, &mut members)?,
                _ => members.push(member(header, payload, None)?),
            }
            rest = &rest[header.len() + stored.len()..];
        }
        Ok(Self { members })
    }

    /// The best PTX for a device that reports `capability`; failing that, the PTX embedded in the best cubin with any.
    pub fn extract_ptx(&self, capability: u32) -> Result<Vec<String>, Error> {
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|member| (member.kind, member.architecture.preference(capability)));
        for member in members {
            match member.kind {
                MemberKind::Ptx => return Ok(vec![bytes::text(member.contents()?)]),
                // A cubin that cannot be read is no worse than one without PTX.
                MemberKind::Cubin => match member.contents().and_then(|cubin| elf::embedded_ptx(&cubin)) {
                    Ok(units) => return Ok(units),
                    Err(_) => continue,
                },
                MemberKind::LinkTimeIr | MemberKind::Unknown(_) => {}
            }
        }
        Err(Error::NoPtx(self.members.iter().map(|member| (member.kind, member.architecture)).collect()))
    }
}

fn payload<'a>(header: &[u8], stored: &'a [u8]) -> Result<Payload<'a>, Error> {
    let flags = u64_at(header, field::FLAGS)?;
    let compressed = || slice(stored, 0, u32_at(header, field::COMPRESSED_SIZE)?.into());
    let size = || u64_at(header, field::DECOMPRESSED_SIZE);
    Ok(match (flags & flag::LZ4 != 0, flags & flag::ZSTD != 0) {
        (false, false) => Payload::Plain(stored),
        (true, false) => Payload::Lz4(compressed()?, size()?),
        (false, true) => Payload::Zstd(compressed()?, size()?),
        (true, true) => return Err(Error::Malformed("an entry names two kinds of compression")),
    })
}

fn member<'a>(header: &[u8], payload: Payload<'a>, part: Option<(u64, u64)>) -> Result<Member<'a>, Error> {
    let kind = match u16_at(header, field::KIND)? {
        1 => MemberKind::Ptx,
        2 => MemberKind::Cubin,
        8 => MemberKind::LinkTimeIr,
        other => MemberKind::Unknown(other),
    };
    let specificity = match u64_at(header, field::FLAGS)? {
        flags if flags & flag::EXACT_TARGET != 0 => Specificity::Exact,
        flags if flags & flag::FAMILY_TARGET != 0 => Specificity::Family,
        _ => Specificity::Plain,
    };
    let architecture = Architecture { number: u32_at(header, field::ARCHITECTURE)?, specificity };
    let is_relocatable =
        options(header).is_ok_and(|options| memchr::memmem::find(options, b"--compile-only").is_some());
    Ok(Member { kind, architecture, is_relocatable, payload, part })
}

/// What ptxas is to be told.
fn options(header: &[u8]) -> Result<&[u8], Error> {
    match u64::from(u32_at(header, field::OPTIONS)?) {
        0 => Ok(&[]),
        pair => slice(header, u32_at(header, pair)?.into(), u32_at(header, pair + 4)?.into()),
    }
}

fn open_group<'a>(group: &[u8], payload: Payload<'a>, members: &mut Vec<Member<'a>>) -> Result<(), Error> {
    let mut offset = field::MEMBERS;
    for _ in 0..u32_at(group, field::MEMBER_COUNT)? {
        let header = group.get(offset as usize..).ok_or(Error::Truncated)?;
        let part = (u32_at(header, field::HEADER_SIZE)?.into(), u64_at(header, field::PAYLOAD_SIZE)?);
        members.push(member(header, payload, Some(part))?);
        offset += member_header_size(header)?;
    }
    Ok(())
}

/// A member's header does not state its size: it runs to the NUL of its last string, rounded up to 8.
fn member_header_size(header: &[u8]) -> Result<u64, Error> {
    let string_end = |pair: u64| -> Result<u64, Error> {
        Ok(u64::from(u32_at(header, pair)?) + u64::from(u32_at(header, pair + 4)?) + 1)
    };
    let options_end = match u32_at(header, field::OPTIONS)? {
        0 => 0,
        pair => string_end(pair.into())?,
    };
    Ok(field::END.max(options_end).max(string_end(field::NAME)?).next_multiple_of(8))
}
