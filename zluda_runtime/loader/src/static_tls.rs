//! Makes room for the thread-local storage of the libraries that a program starts with.
//!
//! glibc normally sizes each thread's static block after it has loaded them. For an auditor's sake it does so before,
//! and a library such as jemalloc or a sanitizer then finds no room. A large reserve for every program would be taken
//! from each thread's stack. So a process that needs more starts itself again, before any of its code has run, and asks
//! for just that much.

use std::env;
use std::fs::File;
use std::path::Path;

use object::LittleEndian as LE;
use object::elf::{DF_STATIC_TLS, DT_FLAGS, FileHeader64, PT_TLS};
use object::read::ReadCache;
use object::read::elf::{Dyn, FileHeader, ProgramHeader};

use crate::restart;

const TUNABLES: &str = "GLIBC_TUNABLES";
const RESERVE: &str = "glibc.rtld.optional_static_tls=";
/// What glibc reserves unless it is told otherwise.
const USUAL_RESERVE: u64 = 512;
/// Begins our addition to the tunables. glibc passes over names that it does not know.
const GRANTED: &str = ":carmine.static_tls=";
/// Spares a new start for each of the small libraries that follow a large one.
const MARGIN: u64 = 1024;
/// A library that does not ask for the static block may still be put there, if another refers to its variables.
const HARMLESS: u64 = 1024;

pub struct StaticTls {
    granted: u64,
    needed: u64,
}

impl StaticTls {
    /// Takes an earlier start's addition out of the environment, so that children do not inherit it.
    ///
    /// # Safety
    /// The process must have no other thread yet.
    pub unsafe fn at_start() -> Self {
        let tunables = env::var(TUNABLES).unwrap_or_default();
        let Some((users, ours)) = tunables.split_once(GRANTED) else { return Self { granted: 0, needed: 0 } };
        // SAFETY: the caller's promise.
        unsafe { env::set_var(TUNABLES, users) };
        Self { granted: ours.split(':').next().and_then(|bytes| bytes.parse().ok()).unwrap_or(0), needed: 0 }
    }

    /// Returns unless the library needs a new start. If that fails, glibc names the library that has no room.
    pub fn add(&mut self, storage: &Storage) {
        self.needed += if storage.is_static || storage.bytes > HARMLESS { storage.bytes } else { 0 };
        if self.needed > self.granted + USUAL_RESERVE {
            let users = env::var(TUNABLES).unwrap_or_default();
            let reserve = users.rsplit(':').find_map(|item| item.strip_prefix(RESERVE)?.parse().ok());
            let granted = self.needed + MARGIN;
            let reserve = granted.saturating_add(reserve.unwrap_or(USUAL_RESERVE));
            restart::with_variable(TUNABLES, &format!("{users}{GRANTED}{granted}:{RESERVE}{reserve}"));
        }
    }
}

/// A library's thread-local storage.
pub struct Storage {
    bytes: u64,
    /// Whether it asks for the static block.
    pub is_static: bool,
}

impl Storage {
    pub fn of(library: &Path) -> Option<Self> {
        let file = &ReadCache::new(File::open(library).ok()?);
        let segments = FileHeader64::<LE>::parse(file).ok()?.program_headers(LE, file).ok()?;
        let storage = segments.iter().find(|segment| segment.p_type(LE) == PT_TLS)?;
        let bytes = storage.p_memsz(LE).saturating_add(storage.p_align(LE));
        let dynamic = segments.iter().find_map(|segment| segment.dynamic(LE, file).ok()?)?;
        let flags = dynamic.iter().find(|entry| entry.tag32(LE) == Some(DT_FLAGS)).and_then(|entry| entry.val32(LE));
        Some(Self { bytes, is_static: flags.is_some_and(|flags| flags & DF_STATIC_TLS != 0) })
    }
}
