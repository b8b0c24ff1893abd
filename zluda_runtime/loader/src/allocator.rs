//! Keeps a replacement for `malloc`, such as conda-forge's jemalloc, from calling itself without end.
//!
//! For an auditor's sake, glibc takes a library's thread-local storage from `malloc` at its first use, unless the
//! library asks for the static block. An allocator's own storage cannot come about that way. So the process starts
//! again with the C library ahead of that allocator, which then serves only those who call it by its own names.

use std::env;
use std::fs::File;
use std::path::Path;

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

use crate::static_tls::Storage;
use crate::{LinkMap, restart};

const PRELOAD: &str = "LD_PRELOAD";
const C_LIBRARY: &str = "libc.so.6";

/// Returns unless the library, which the program starts with, needs a new start.
pub fn check(library: &LinkMap, storage: &Storage) {
    let is_outranked = || library.all().any(|object| object.path().ends_with(C_LIBRARY));
    if storage.is_static || is_outranked() || !defines_malloc(library.path()).unwrap_or(false) {
        return;
    }
    let list = env::var(PRELOAD).unwrap_or_default();
    let is_it = |entry: &&str| Path::new(entry).file_name() == library.path().file_name();
    let (it, others): (Vec<_>, Vec<_>) = list.split([':', ' ']).filter(|entry| !entry.is_empty()).partition(is_it);
    restart::with_variable(PRELOAD, &[others, vec![C_LIBRARY], it].concat().join(":"));
}

fn defines_malloc(library: &Path) -> Option<bool> {
    // SAFETY: the mapping is only read, and the loader has one of the same file.
    let file = unsafe { Mmap::map(&File::open(library).ok()?) }.ok()?;
    let elf = ElfFile64::<LittleEndian>::parse(&*file).ok()?;
    Some(elf.dynamic_symbols().any(|symbol| symbol.is_definition() && symbol.name_bytes() == Ok(b"malloc")))
}
