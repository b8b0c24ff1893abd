//! The tables of an x86-64 ELF file, with or without section headers, and what else the file carries.

use anyhow::{Context, Result};
use object::elf::{self, Dyn64, FileHeader64, Sym64};
use object::read::elf::{Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader, SectionHeader};
use object::{LittleEndian as Le, StringTable};

type Header = FileHeader64<Le>;

/// What the loader reads, or for an object file the linker.
#[derive(Default)]
pub struct Linkage<'a> {
    pub entries: &'a [Dyn64<Le>],
    pub symbols: &'a [Sym64<Le>],
    pub strings: StringTable<'a>,
}

impl<'a> Linkage<'a> {
    pub fn read(header: &Header, file: &'a [u8]) -> Result<Self> {
        let sections = header.sections(Le, file)?;
        if sections.is_empty() {
            return Self::from_segments(header, file).context("its dynamic segment is damaged");
        }
        let table = if header.e_type(Le) == elf::ET_REL { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM };
        let symbols = sections.symbols(Le, file, table)?;
        let entries = sections.dynamic(Le, file)?.map(|(entries, _)| entries).unwrap_or_default();
        Ok(Self { entries, symbols: symbols.symbols(), strings: symbols.strings() })
    }

    fn from_segments(header: &Header, file: &'a [u8]) -> Option<Self> {
        let segments = header.program_headers(Le, file).ok()?;
        let Some(dynamic) = segments.iter().find(|segment| segment.p_type(Le) == elf::PT_DYNAMIC) else {
            return Some(Self::default());
        };
        let entries = dynamic.dynamic(Le, file).ok()??;
        // From the table's address to the end of its segment.
        let table = |tag| {
            let address = entries.iter().find(|entry| entry.tag32(Le) == Some(tag))?.d_val(Le);
            segments.iter().filter(|segment| segment.p_type(Le) == elf::PT_LOAD).find_map(|segment| {
                let rest = segment.data(Le, file).ok()?.get(address.checked_sub(segment.p_vaddr(Le))? as usize..)?;
                (!rest.is_empty()).then_some(rest)
            })
        };
        // Only the hash tables say how many symbols there are.
        let count = match table(elf::DT_HASH) {
            Some(hashes) => HashTable::<Header>::parse(Le, hashes).ok()?.symbol_table_length(),
            None => {
                let hashes = GnuHashTable::<Header>::parse(Le, table(elf::DT_GNU_HASH)?).ok()?;
                hashes.symbol_table_length(Le).unwrap_or(hashes.symbol_base())
            }
        };
        let (symbols, _) = object::slice_from_bytes(table(elf::DT_SYMTAB)?, count as usize).ok()?;
        let strings = table(elf::DT_STRTAB)?;
        Some(Self { entries, symbols, strings: StringTable::new(strings, 0, strings.len() as u64) })
    }
}

/// What a program carries besides its code.
pub enum Payload {
    None,
    /// More follows the ELF file from this offset on, as in an AppImage.
    Appended(u64),
    /// The real program is compressed inside it.
    Packed,
}

impl Payload {
    /// A signature or padding is shorter, and no archive with a program in it is.
    const SMALLEST: u64 = 2048;

    pub fn of(file: &[u8]) -> Result<Self> {
        let header = Header::parse(file)?;
        let sections = header.sections(Le, file)?;
        if sections.is_empty() {
            // Whatever no segment covers may be sections that lost their headers.
            let is_upx = memchr::memmem::find(&file[..file.len().min(1024)], b"UPX!").is_some();
            return Ok(if is_upx { Self::Packed } else { Self::None });
        }
        // PyInstaller's.
        if sections.section_by_name(Le, b"pydata").is_some() {
            return Ok(Self::Packed);
        }
        let segments = header.program_headers(Le, file)?.iter().map(|segment| segment.file_range(Le));
        let table = (header.e_shoff(Le), sections.len() as u64 * u64::from(header.e_shentsize(Le)));
        let ranges = sections.iter().filter_map(|section| section.file_range(Le)).chain(segments).chain([table]);
        let end = ranges.map(|(offset, size)| offset.saturating_add(size)).max().unwrap_or(0);
        Ok(if (file.len() as u64).saturating_sub(end) < Self::SMALLEST { Self::None } else { Self::Appended(end) })
    }
}
