//! The mark of a capture that lacks something because a write failed: an empty file named for the error's number.
//!
//! The name carries the cause because a full disk has no room for contents.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::{Error, Result, files};

const PREFIX: &str = "incomplete-";
const SPARE: &str = "spare";

/// An empty file that can be renamed to the mark when there is no room for another. Dropping it removes it.
pub struct Spare(PathBuf);

impl Spare {
    pub fn create(root: &Path) -> Result<Self> {
        let path = root.join(SPARE);
        files::create(&path).map(|_| Self(path))
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

/// Marks the capture at `root`, if `error` is that of a write.
pub fn mark(root: &Path, error: &Error) {
    let Error::Write { cause, .. } = error else { return };
    // The errors of `tempfile` keep only their kind.
    let mut usual = [libc::ENOSPC, libc::EDQUOT, libc::EFBIG, libc::EROFS, libc::EACCES].into_iter();
    let of_kind = usual.find(|&number| io::Error::from_raw_os_error(number).kind() == cause.kind());
    let path = root.join(format!("{PREFIX}{}", cause.raw_os_error().or(of_kind).unwrap_or(libc::EIO)));
    _ = fs::rename(root.join(SPARE), &path).or_else(|_| File::create_new(&path).map(drop));
}

/// Fails if the capture at `root` is marked.
pub fn check(root: &Path) -> Result<()> {
    let mut entries = fs::read_dir(root).map_err(Error::reading(root))?.flatten();
    match entries.find_map(|entry| entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok()) {
        Some(number) => Err(Error::Incomplete { path: root.into(), cause: io::Error::from_raw_os_error(number) }),
        None => Ok(()),
    }
}
