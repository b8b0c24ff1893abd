//! The two kinds of ELF file that hold PTX: cubins built with line information, and host binaries.

use object::LittleEndian as Le;
use object::elf::{FileHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use crate::{Architecture, Error, Fatbin, MemberKind, Specificity, bytes, fatbin};

const MACHINE_CUDA: u16 = 190;

/// `-lineinfo` and `-G` keep all of a cubin's PTX here. A linker adds `.<number>` to keep units apart.
const EMBEDDED_PTX: &[u8] = b".nv_debug_ptx_txt";

/// The fatbins in an executable, shared library or object file for the host.
#[derive(Clone, Debug, Default)]
pub struct HostBinary<'a> {
    /// Each is a module of its own.
    pub modules: Vec<&'a [u8]>,
    /// Built with `-rdc`, and to be linked into one module.
    pub relocatable: Vec<&'a [u8]>,
}

impl<'a> HostBinary<'a> {
    /// `None` if `file` is not an ELF file for the host.
    pub fn parse(file: &'a [u8]) -> Result<Option<Self>, Error> {
        if !file.starts_with(&object::elf::ELFMAG) || FileHeader64::<Le>::parse(file)?.e_machine(Le) == MACHINE_CUDA {
            return Ok(None);
        }
        if FileHeader64::<Le>::parse(file)?.section_headers(Le, file)?.is_empty() {
            return Self::from_segments(file).map(Some);
        }
        let fatbins_in = |wanted: &[u8]| -> Result<Vec<_>, Error> {
            let sections = sections(file, |name| name == wanted)?;
            Ok(sections.into_iter().map(split_fatbins).collect::<Result<Vec<_>, _>>()?.concat())
        };
        Ok(Some(Self { modules: fatbins_in(b".nv_fatbin")?, relocatable: fatbins_in(b"__nv_relfatbin")? }))
    }

    /// Without section headers, fatbins are known by their own headers alone.
    fn from_segments(file: &'a [u8]) -> Result<Self, Error> {
        let mut host = Self::default();
        let segments = FileHeader64::<Le>::parse(file)?.program_headers(Le, file)?;
        for segment in segments.iter().filter(|segment| segment.p_type(Le) == object::elf::PT_LOAD) {
            let mut rest = segment.data(Le, file).map_err(|()| Error::Truncated)?;
            while let Some(start) = memchr::memmem::find(rest, &fatbin::SIGNATURE) {
                rest = &rest[start..];
                // Code that reads or writes fatbins holds the signature too.
                let Some(fatbin) = Fatbin::parse(rest).ok().filter(|fatbin| !fatbin.members.is_empty()) else {
                    rest = &rest[fatbin::SIGNATURE.len()..];
                    continue;
                };
                let image;
                (image, rest) = rest.split_at(fatbin::size(rest)? as usize);
                let is_relocatable = fatbin.members.iter().any(|member| member.is_relocatable);
                if is_relocatable { &mut host.relocatable } else { &mut host.modules }.push(image);
            }
        }
        Ok(host)
    }

    /// The images of each module of a file: those of a host binary, or the one that any other image is.
    pub fn modules_in(file: &'a [u8]) -> Result<Vec<Vec<&'a [u8]>>, Error> {
        Self::modules_in_all([file])
    }

    /// The same for files that are linked together, such as the objects of a static library.
    pub fn modules_in_all(files: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Vec<&'a [u8]>>, Error> {
        let (mut modules, mut relocatable) = (Vec::new(), Vec::new());
        for file in files {
            let host = Self::parse(file)?.unwrap_or_else(|| Self { modules: vec![file], relocatable: Vec::new() });
            modules.extend(host.modules.into_iter().map(|module| vec![module]));
            relocatable.extend(host.relocatable);
        }
        modules.extend((!relocatable.is_empty()).then_some(relocatable));
        Ok(modules)
    }
}

/// The names of a cubin's kernels, from its symbol table.
pub(crate) fn kernel_names(cubin: &[u8]) -> Result<Vec<String>, Error> {
    /// In `st_other`, what tells a kernel from a device function.
    const ENTRY: u8 = 0x10;
    let symbols = FileHeader64::<Le>::parse(cubin)?.sections(Le, cubin)?.symbols(Le, cubin, object::elf::SHT_SYMTAB)?;
    let is_kernel = |symbol: &&Sym64<Le>| symbol.st_type() == object::elf::STT_FUNC && symbol.st_other & ENTRY != 0;
    let name = |symbol| Ok(String::from_utf8_lossy(symbols.symbol_name(Le, symbol)?).into_owned());
    symbols.iter().filter(is_kernel).map(name).collect()
}

/// The linker puts the fatbins of all object files in one section, with padding between them.
fn split_fatbins(mut section: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let mut fatbins = Vec::new();
    while let Some(start) = memchr::memmem::find(section, &fatbin::MAGIC) {
        let fatbin = bytes::slice(section, start as u64, fatbin::size(&section[start..])?)?;
        section = &section[start + fatbin.len()..];
        fatbins.push(fatbin);
    }
    Ok(fatbins)
}

/// The units of PTX in a cubin; there is at least one.
pub(crate) fn embedded_ptx(cubin: &[u8]) -> Result<Vec<String>, Error> {
    let header = FileHeader64::<Le>::parse(cubin)?;
    if header.e_machine(Le) != MACHINE_CUDA {
        return Err(Error::Malformed("it is an ELF file, but not a cubin"));
    }
    let sections = sections(cubin, |name| name.starts_with(EMBEDDED_PTX))?;
    if sections.is_empty() {
        return Err(Error::NoPtx([(MemberKind::Cubin, architecture(header))].into_iter().collect()));
    }
    // Lines end in NUL there.
    let restore = |section: &[u8]| section.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect();
    Ok(sections.into_iter().map(restore).map(bytes::text).collect())
}

fn architecture(header: &FileHeader64<Le>) -> Architecture {
    let shift = if header.e_ident.abi_version >= 8 { 8 } else { 0 };
    Architecture { number: (header.e_flags(Le) >> shift) & 0xff, specificity: Specificity::Plain }
}

fn sections(file: &[u8], is_wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<&[u8]>, Error> {
    let table = FileHeader64::<Le>::parse(file)?.sections(Le, file)?;
    let mut found = Vec::new();
    for section in table.iter() {
        if is_wanted(table.section_name(Le, section)?) {
            found.push(section.data(Le, file)?);
        }
    }
    Ok(found)
}

/// The size of a file of which `prefix` gives the first so many bytes: the end of its last table or section.
pub(crate) fn size<'a>(prefix: impl Fn(u64) -> Result<&'a [u8], Error>) -> Result<u64, Error> {
    let header_size = size_of::<FileHeader64<Le>>() as u64;
    let header = FileHeader64::<Le>::parse(prefix(header_size)?)?;
    let table_end = |offset: u64, count: u16, size: u16| offset.saturating_add(u64::from(count) * u64::from(size));
    // A count of 0 means that the real one is in the first section header.
    let first = prefix(table_end(header.e_shoff(Le), 1, header.e_shentsize(Le)).max(header_size))?;
    let table_size = (header.shnum(Le, first)? as u64).saturating_mul(header.e_shentsize(Le).into());
    let tables = header.e_shoff(Le).saturating_add(table_size).max(header_size);
    let ranges = header.section_headers(Le, prefix(tables)?)?.iter().filter_map(|section| {
        // Cubins also have sections of their own types that take no room in the file, like `SHT_NOBITS`.
        section.file_range(Le).filter(|_| section.sh_type(Le) < object::elf::SHT_LOPROC)
    });
    let segments = table_end(header.e_phoff(Le), header.e_phnum(Le), header.e_phentsize(Le));
    Ok(ranges.map(|(offset, size)| offset.saturating_add(size)).fold(tables.max(segments), u64::max))
}
