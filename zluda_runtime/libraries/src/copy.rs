//! The program's own copy of a library that ours has displaced, for work that ours turns out to lack at run time.

use std::collections::BTreeSet;
use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_NOW};

use crate::prelude::*;

/// Searches wherever the loader would for any of the process's objects.
pub fn open(soname: &str) -> Option<Library> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let mapped: BTreeSet<_> = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..]))).collect();
    // SAFETY: what is loaded already runs no initialiser.
    let loaded = |path: &&Path| unsafe { Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok();
    let libraries = mapped.iter().filter(|path| path.to_string_lossy().contains(".so")).filter_map(loaded);
    let folders = [Library::this()].into_iter().chain(libraries).flat_map(search_path);
    let mut found = folders.filter_map(|folder| folder.join(soname).canonicalize().ok());
    // Ours is mapped. By its own name, the copy would be steered back to ours.
    let descriptor = File::open(found.find(|file| !mapped.contains(&**file))?).ok()?.into_raw_fd();
    // SAFETY: the program meant to load this library. Deep binding keeps its calls of itself from reaching ours.
    unsafe { Library::open(Some(format!("/proc/self/fd/{descriptor}")), RTLD_NOW | libc::RTLD_DEEPBIND) }.ok()
}

/// glibc's `Dl_serinfo`, which its `Dl_serpath`s follow.
#[repr(C)]
#[derive(Clone, Copy)]
struct SearchList {
    size: usize,
    count: u32,
}

#[repr(C)]
struct SearchEntry {
    folder: *const c_char,
    flags: u32,
}

fn search_path(object: Library) -> Vec<PathBuf> {
    let (handle, mut head) = (object.into_raw(), SearchList { size: 0, count: 0 });
    // SAFETY: the handle is live until it is taken back, and the list has the room that the first call asked for.
    unsafe {
        let _closed_at_last = Library::from_raw(handle);
        libc::dlinfo(handle, libc::RTLD_DI_SERINFOSIZE, (&raw mut head).cast());
        let mut list = vec![head; head.size / size_of::<SearchList>() + 1];
        if libc::dlinfo(handle, libc::RTLD_DI_SERINFO, list.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let entries = std::slice::from_raw_parts(list.as_ptr().add(1).cast::<SearchEntry>(), head.count as usize);
        entries.iter().map(|entry| OsStr::from_bytes(CStr::from_ptr(entry.folder).to_bytes()).into()).collect()
    }
}
