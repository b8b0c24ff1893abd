//! Opening the files of a folder that someone else may have made.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{BufRead, BufReader, Chain, Cursor, Read, Take, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::spool::Rest;
use crate::{Error, Result};

/// Room for the chunk list of a terabyte of memory.
const LONGEST_LINE: u64 = 64 << 20;

/// Refuses a link, which could lead out of the capture, and a pipe or device, which could block or never end.
pub fn open(path: &Path, options: &mut OpenOptions) -> Result<File> {
    let not_plain = || Error::damaged(path, "it is not a plain file");
    let file = match options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path) {
        Err(error) if error.raw_os_error() == Some(libc::ELOOP) => return Err(not_plain()),
        opened => opened.map_err(Error::reading(path))?,
    };
    if file.metadata().map_err(Error::reading(path))?.is_file() { Ok(file) } else { Err(not_plain()) }
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = open(path, &mut File::options())?;
    if file.metadata().map_err(Error::reading(path))?.len() > limit {
        return Err(Error::damaged(path, format!("it is larger than {limit} bytes")));
    }
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map_err(Error::reading(path))?;
    Ok(bytes)
}

pub fn create(path: &Path) -> Result<File> {
    File::options().read(true).write(true).create_new(true).open(path).map_err(Error::writing(path))
}

/// Opens a file that must have the part which a spool takes for written.
fn open_before(path: &Path, options: &mut OpenOptions, rest: &Rest) -> Result<File> {
    let file = open(path, options)?;
    let is_whole = file.metadata().map_err(Error::reading(path))?.len() >= rest.kept;
    if is_whole { Ok(file) } else { Err(Error::CutShort(path.into())) }
}

pub fn end_with(path: &Path, rest: &Rest) -> Result<()> {
    let file = open_before(path, File::options().write(true), rest)?;
    file.set_len(rest.kept).and_then(|()| file.write_all_at(&rest.more, rest.kept)).map_err(Error::writing(path))
}

/// Writes by renaming, so that no reader sees a part of the file and no link is followed.
pub fn replace(folder: &Path, name: &str, contents: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(contents)?;
        file.persist(folder.join(name)).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(Error::writing(&folder.join(name)))
}

pub struct Lines {
    pub path: PathBuf,
    reader: BufReader<Chain<Take<File>, Cursor<Vec<u8>>>>,
    number: u64,
}

impl Lines {
    pub fn open(path: PathBuf, rest: Option<Rest>) -> Result<Self> {
        let (start, more) = match rest {
            Some(rest) => (open_before(&path, &mut File::options(), &rest)?.take(rest.kept), rest.more),
            None => (open(&path, &mut File::options())?.take(u64::MAX), Vec::new()),
        };
        Ok(Self { reader: BufReader::new(start.chain(Cursor::new(more))), path, number: 0 })
    }

    /// The next line, without its newline. A last line that has none was not finished, and does not count.
    pub fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        self.number += 1;
        let length = (&mut self.reader).take(LONGEST_LINE).read_until(b'\n', &mut line);
        if length.map_err(Error::reading(&self.path))? as u64 == LONGEST_LINE {
            return Err(self.damaged("it is too long"));
        }
        Ok((line.pop() == Some(b'\n')).then_some(line))
    }

    /// Blames the line that was read last.
    pub fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        Error::damaged(&self.path, format!("line {}: {problem}", self.number))
    }
}
