//! Points a loaded library's calls of another library's function at one of ours.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{io, slice};

use object::read::ReadCache;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, elf};

const PAGE: u64 = 4096;

/// Replaces the named functions in every loaded library whose file name starts with `stem`. One that a library does
/// not import is passed over.
///
/// # Safety
/// Each replacement must have the type of the function that it is named for.
pub unsafe fn replace(stem: &str, functions: &[(&str, *const ())]) -> io::Result<()> {
    let replacement = |name: &str, _| functions.iter().find(|(wanted, _)| *wanted == name).map(|&(_, ours)| ours);
    // SAFETY: the caller vouches for the types.
    unsafe { rebind(stem, replacement) }
}

/// Has such libraries call their own functions whose names start with `prefix`, where the loader has preferred
/// another's of the same name. Unlike `RTLD_DEEPBIND`, this leaves a program's `malloc` and preloads in force.
pub fn prefer_own(stem: &str, prefix: &str) -> io::Result<()> {
    // SAFETY: a library's own function has the type that it expects.
    unsafe { rebind(stem, |name, own| own.filter(|_| name.starts_with(prefix))) }
}

/// `choose` is given each imported name, and the library's own definition if it has one.
///
/// # Safety
/// What it gives must have the type that the name stands for.
unsafe fn rebind(stem: &str, choose: impl Fn(&str, Option<*const ()>) -> Option<*const ()>) -> io::Result<()> {
    let is_wanted = |path: &Path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(stem.as_bytes()));
    for (path, base) in loaded_libraries().into_iter().filter(|(path, _)| is_wanted(path)) {
        let data = ReadCache::new(File::open(path)?);
        let file = ElfFile64::<LittleEndian, _>::parse(&data).map_err(io::Error::other)?;
        let symbols = file.dynamic_symbol_table().ok_or(io::ErrorKind::InvalidData)?;
        // The loader protects the pages that lie wholly before the end of this segment.
        let relro = file.elf_program_headers().iter().find(|header| header.p_type(LittleEndian) == elf::PT_GNU_RELRO);
        let protected = relro.map_or(0..0, |relro| {
            let start = relro.p_vaddr(LittleEndian);
            start..(start + relro.p_memsz(LittleEndian)) / PAGE * PAGE
        });
        for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if let RelocationFlags::Elf { r_type: elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT } =
                relocation.flags()
                && let RelocationTarget::Symbol(index) = relocation.target()
                && let Ok(symbol) = symbols.symbol_by_index(index)
                && let Ok(name) = symbol.name()
                && let Some(function) = choose(name, symbol.is_definition().then(|| (base + symbol.address()) as _))
            {
                // SAFETY: this is where the library keeps the function's address, and the caller vouches for the type.
                unsafe { write((base + offset) as *mut *const (), function, protected.contains(&offset)) }?;
            }
        }
    }
    Ok(())
}

/// # Safety
/// The slot must be mapped, and whoever reads it must accept the function.
unsafe fn write(slot: *mut *const (), function: *const (), is_protected: bool) -> io::Result<()> {
    let page = (slot as u64 / PAGE * PAGE) as *mut c_void;
    // SAFETY: the page stays readable.
    let allow = |access| match is_protected && unsafe { libc::mprotect(page, PAGE as usize, access) } != 0 {
        true => Err(io::Error::last_os_error()),
        false => Ok(()),
    };
    allow(libc::PROT_READ | libc::PROT_WRITE)?;
    // SAFETY: the slot is writable now, and an aligned store is not torn.
    unsafe { slot.write_volatile(function) };
    allow(libc::PROT_READ)
}

/// Each one's path, and the address that its own are counted from.
pub(crate) fn loaded_libraries() -> Vec<(PathBuf, u64)> {
    let mut found = Vec::new();
    each_library(|library, _| {
        // SAFETY: the loader names every library with a string.
        let name = unsafe { CStr::from_ptr(library.dlpi_name) };
        found.push((OsStr::from_bytes(name.to_bytes()).into(), library.dlpi_addr));
    });
    found
}

/// Shows every loaded library with its segments, under the loader's lock.
pub(crate) fn each_library<F: FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr])>(mut visit: F) {
    unsafe extern "C" fn pass<F: FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr])>(
        library: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> i32 {
        // SAFETY: the loader describes a library that it has mapped, and hands our closure back.
        unsafe {
            let library = &*library;
            (*visit.cast::<F>())(library, slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()));
        }
        0
    }

    // SAFETY: `pass` has the type that the loader expects, and the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(pass::<F>), (&raw mut visit).cast()) };
}
