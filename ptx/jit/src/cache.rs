//! Compiled kernels, outlines and refusals on disk.
//!
//! The cache never fails a run: whatever goes wrong is a miss, or a kernel not stored. Processes share it without
//! locks, because an entry appears by rename and carries a checksum. It is split into shards, each with its share of
//! the size limit, so that making room reads one small folder.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::RwLock;
use ptx_abi::{CompileError, Kernel, Request};

const SHARDS: u8 = 32;

/// Part of each key, so that an entry of another layout is never read.
const FORMAT: u8 = 2;

/// A kernel of 100,000 instructions takes about one MiB.
const MAX_ENTRY_BYTES: u64 = 128 << 20;

/// Starts the name of an entry that is still being written.
const UNFINISHED: &str = "unfinished-";

/// Whether entries may still be written. It is held for reading while one is.
static IS_OPEN: RwLock<bool> = RwLock::new(true);

/// What a worker would answer every time.
pub type Verdict = Result<Kernel, CompileError>;

/// For a process that is about to end: lets the entries that other threads are writing be finished, and no more be
/// begun.
pub fn stop_writing() {
    // The writer may be this very thread, if the program exits from a signal handler.
    if let Some(mut is_open) = IS_OPEN.try_write_for(Duration::from_secs(1)) {
        *is_open = false;
    }
}

/// Covers everything that a kernel's code depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(blake3::Hash);

impl Key {
    pub fn new(worker_identity: &[u8], request: &Request) -> postcard::Result<Self> {
        Ok(Self(blake3::hash(&postcard::to_stdvec(&(FORMAT, worker_identity, request))?)))
    }

    /// The key of something that goes with this one's entry.
    pub(crate) fn derived(self, what: &str) -> Self {
        Self(blake3::keyed_hash(self.0.as_bytes(), what.as_bytes()))
    }

    /// Being keyed, it also catches an entry under the wrong name.
    fn checksum(self, payload: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), payload)
    }
}

pub struct Cache {
    pub folder: PathBuf,
    pub max_bytes: u64,
}

#[derive(Default)]
pub struct Usage {
    pub kernels: usize,
    pub bytes: u64,
}

impl Cache {
    pub fn usage(&self) -> io::Result<Usage> {
        let mut usage = Usage::default();
        for shard in self.shards() {
            let entries = entries(&shard)?;
            usage.kernels += entries.len();
            usage.bytes += entries.iter().map(|(_, size, _)| size).sum::<u64>();
        }
        Ok(usage)
    }

    /// Removes the entries, and nothing else that may be in the folder.
    pub fn clear(&self) -> io::Result<()> {
        // A program may rename or evict an entry meanwhile.
        let remove = |(_, _, path): (_, _, PathBuf)| match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        };
        self.shards().try_for_each(|shard| entries(&shard)?.into_iter().try_for_each(remove))
    }

    pub fn check_writable(&self) -> io::Result<()> {
        create_private(&self.folder)?;
        tempfile::tempfile_in(&self.folder).map(drop)
    }

    fn shards(&self) -> impl Iterator<Item = PathBuf> {
        (0..SHARDS).map(|number| self.numbered_shard(number)).filter(|shard| shard.exists())
    }

    fn numbered_shard(&self, number: u8) -> PathBuf {
        self.folder.join(format!("{number:02x}"))
    }

    pub fn get(&self, key: Key) -> Option<Verdict> {
        let report = |error: &io::Error| {
            if error.kind() != io::ErrorKind::NotFound {
                tracing::warn!(path = %self.path(key).display(), %error, "ignoring a cache entry");
            }
        };
        self.read(key).inspect_err(report).ok()
    }

    pub fn put(&self, key: Key, verdict: &Verdict) -> io::Result<()> {
        let report = |error: &_| tracing::warn!(folder = %self.folder.display(), %error, "cannot write to the cache");
        self.write(key, verdict).inspect_err(report)
    }

    pub(crate) fn remove(&self, key: Key) {
        _ = fs::remove_file(self.path(key));
    }

    fn shard(&self, key: Key) -> PathBuf {
        self.numbered_shard(key.0.as_bytes()[0] % SHARDS)
    }

    pub fn path(&self, key: Key) -> PathBuf {
        self.shard(key).join(key.0.to_hex().as_str())
    }

    fn read(&self, key: Key) -> io::Result<Verdict> {
        // Opening a pipe would otherwise wait for a writer.
        let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(self.path(key))?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() > MAX_ENTRY_BYTES {
            return Err(io::Error::other("it is not a file that we wrote"));
        }
        // SAFETY: `geteuid` has no preconditions.
        let user = unsafe { libc::geteuid() };
        // An entry is code that will run with access to the program's memory.
        if ![user, 0].contains(&metadata.uid()) || metadata.mode() & 0o022 != 0 {
            return Err(io::Error::other("another user could have written it"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let intact = bytes.split_first_chunk().filter(|(checksum, payload)| key.checksum(payload) == **checksum);
        let (_, payload) = intact.ok_or_else(|| io::Error::other("its checksum is wrong"))?;
        // The time of last use decides what is evicted. A read-only cache still serves.
        _ = file.set_modified(SystemTime::now());
        postcard::from_bytes(payload).map_err(io::Error::other)
    }

    fn write(&self, key: Key, verdict: &Verdict) -> io::Result<()> {
        let is_open = IS_OPEN.read();
        if !*is_open {
            return Err(io::Error::other("the program is ending"));
        }
        let payload = postcard::to_stdvec(verdict).map_err(io::Error::other)?;
        let size = (blake3::OUT_LEN + payload.len()) as u64;
        if size > MAX_ENTRY_BYTES.min(file_size_limit()) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let shard = self.shard(key);
        create_private(&shard)?;
        shrink(&shard, (self.max_bytes / u64::from(SHARDS)).saturating_sub(size))?;
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&shard)?;
        file.write_all(key.checksum(&payload).as_bytes())?;
        file.write_all(&payload)?;
        file.persist(self.path(key))?;
        Ok(())
    }
}

/// `ulimit -f`. A write past it raises a signal that kills the program.
fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer leads to an `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The time of last use, size and path of each entry. Files that are not ours are left out.
fn entries(shard: &Path) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
    let is_ours = |name: &str| name.starts_with(UNFINISHED) || blake3::Hash::from_hex(name).is_ok();
    // Another process may be removing entries too.
    Ok(fs::read_dir(shard)?
        .filter_map(|entry| entry.ok().filter(|entry| entry.file_name().to_str().is_some_and(is_ours)))
        .filter_map(|entry| entry.metadata().and_then(|file| Ok((file.modified()?, file.len(), entry.path()))).ok())
        .collect())
}

/// Removes the entries unused for longest, until the rest fit in `max_bytes`.
fn shrink(shard: &Path, max_bytes: u64) -> io::Result<()> {
    let mut entries = entries(shard)?;
    entries.sort_unstable();
    let mut kept = 0_u64;
    for (_, size, path) in entries.into_iter().rev() {
        kept = kept.saturating_add(size);
        if kept > max_bytes {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}
