//! `spool.bin`: a ring of the [entries](crate::entry) that are not in the text files yet.
//!
//! The file is mapped, so adding one takes no system call, and Linux keeps it however the process ends. A checkpoint
//! says how many bytes of the ring are in the text files, and how long those then were. A reader ignores whatever the
//! files have beyond that, and takes the rest from the ring.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{array, mem, ptr};

use memmap2::MmapRaw;

use crate::calls::Origin;
use crate::entry::Texts;
use crate::{Error, Result, files};

const NAME: &str = "spool.bin";
const MAGIC: u64 = u64::from_le_bytes(*b"CARMINE\x02");
const HEADER_BYTES: usize = 256;
pub const RING_BYTES: usize = 1 << 20;
const LARGEST_FILE: u64 = 256 << 20;

/// The places of the header's words. The producer's has a cache line to itself.
const PID: usize = 1;
const ORIGIN: usize = 2;
const CURRENT: usize = 3;
const CHECKPOINTS: [usize; 2] = [4, 8];
const HEAD: usize = 16;

/// The lengths of `events.jsonl`, `calls.txt`, and `trace.json` without its last line.
pub type Lengths = [u64; 3];

/// One thread at a time may push, and one at a time may read and commit.
pub struct Spool {
    path: PathBuf,
    map: MmapRaw,
    /// How many bytes may be written over.
    tail: AtomicU64,
    /// It stays locked while its process lives, which keeps readers away.
    _file: File,
}

impl Spool {
    /// None if there is no room for one, or if a full disk could make a store to the mapping kill the program.
    pub fn create(folder: &Path, origin: Origin, lengths: Lengths) -> Option<Self> {
        let path = folder.join(NAME);
        let map = |mut file: File| {
            (overwrites_in_place(&file) && file.try_lock().is_ok()).then_some(())?;
            io::copy(&mut io::repeat(0).take((HEADER_BYTES + RING_BYTES) as u64), &mut file).ok()?;
            Some((MmapRaw::map_raw(&file).ok()?, file))
        };
        let Some((map, _file)) = map(files::create(&path).ok()?) else {
            _ = fs::remove_file(&path);
            return None;
        };
        let spool = Self { path, map, tail: AtomicU64::new(0), _file };
        spool.header()[PID].store(origin.pid.into(), Relaxed);
        spool.header()[ORIGIN].store(origin.nanoseconds, Relaxed);
        spool.commit(0, lengths);
        spool.header()[0].store(MAGIC, Release);
        Some(spool)
    }

    fn header(&self) -> &[AtomicU64; HEADER_BYTES / 8] {
        // SAFETY: the mapping is aligned and longer, and any bits are a number.
        unsafe { &*self.map.as_ptr().cast() }
    }

    fn ring(&self, offset: usize) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(HEADER_BYTES + offset)
    }

    /// Gives the number of bytes that are then waiting, or None if there is no room.
    #[inline]
    pub fn push(&self, entry: &[u8]) -> Option<usize> {
        let head = self.header()[HEAD].load(Relaxed);
        let waiting = Some((head - self.tail.load(Acquire)) as usize + entry.len()).filter(|&all| all <= RING_BYTES)?;
        let offset = head as usize % RING_BYTES;
        let (first, second) = entry.split_at(entry.len().min(RING_BYTES - offset));
        // SAFETY: both parts lie in the ring, between the head and the tail, where no other thread reads.
        unsafe {
            ptr::copy_nonoverlapping(first.as_ptr(), self.ring(offset), first.len());
            ptr::copy_nonoverlapping(second.as_ptr(), self.ring(0), second.len());
        }
        self.header()[HEAD].store(head + entry.len() as u64, Release);
        Some(waiting)
    }

    /// The entries that are waiting.
    pub fn read(&self) -> Vec<u8> {
        let (tail, head) = (self.tail.load(Relaxed), self.header()[HEAD].load(Acquire));
        // SAFETY: each part lies in the ring, between the tail and the head, where no other thread writes.
        let part = |(offset, length)| unsafe { std::slice::from_raw_parts(self.ring(offset), length) };
        parts(tail, (head - tail) as usize, RING_BYTES).map(part).concat()
    }

    /// Notes that so many more bytes are in the text files. One store makes the whole checkpoint count.
    pub fn commit(&self, bytes: usize, lengths: Lengths) {
        let (header, tail) = (self.header(), self.tail.load(Relaxed) + bytes as u64);
        let next = 1 - header[CURRENT].load(Relaxed) % 2;
        for (word, value) in header[CHECKPOINTS[next as usize]..].iter().zip([tail].into_iter().chain(lengths)) {
            word.store(value, Release);
        }
        header[CURRENT].store(next, Release);
        self.tail.store(tail, Release);
    }

    /// For one in which nothing is waiting.
    pub fn remove(&self) -> Result<()> {
        fs::remove_file(&self.path).map_err(Error::writing(&self.path))
    }
}

/// The offsets and lengths of a stretch of a ring.
fn parts(start: u64, length: usize, ring_bytes: usize) -> [(usize, usize); 2] {
    let offset = (start % ring_bytes as u64) as usize;
    let first = length.min(ring_bytes - offset);
    [(offset, first), (0, length - first)]
}

/// Btrfs and ZFS need new room each time that a page is written, and a network's file system can fail at any time.
fn overwrites_in_place(file: &File) -> bool {
    // SAFETY: zeros are a valid record, which the call fills if it can.
    let kind = unsafe {
        let mut system: libc::statfs = mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut system);
        system.f_type
    };
    [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::TMPFS_MAGIC, libc::OVERLAYFS_SUPER_MAGIC].contains(&kind)
}

/// What a spool that was left behind says of a text file: it is its first `kept` bytes, and then `more`.
pub struct Rest {
    pub kept: u64,
    pub more: Vec<u8>,
}

/// The rests of the text files, in the order of [`Lengths`], if a process that has died has left a spool.
pub fn rests(folder: &Path) -> Result<Option<[Rest; 3]>> {
    let path = folder.join(NAME);
    if path.symlink_metadata().is_err() || files::open(&path, &mut File::options())?.try_lock_shared().is_err() {
        return Ok(None);
    }
    let bytes = files::read(&path, LARGEST_FILE)?;
    // The process died while it was making the file.
    if bytes.iter().take(8).all(|&byte| byte == 0) {
        return Ok(None);
    }
    let damaged = || Error::damaged(&path, "its header is impossible");
    let (header, ring) = bytes.split_at_checked(HEADER_BYTES).ok_or_else(damaged)?;
    let word = |place: usize| u64::from_le_bytes(header.as_chunks().0[place]);
    let checkpoint = CHECKPOINTS[word(CURRENT) as usize % 2];
    let [tail, journal, calls, trace] = array::from_fn(|index| word(checkpoint + index));
    let length = word(HEAD).wrapping_sub(tail) as usize;
    if word(0) != MAGIC || !ring.len().is_power_of_two() || length > ring.len() {
        return Err(damaged());
    }
    let entries = parts(tail, length, ring.len()).map(|(offset, length)| &ring[offset..][..length]).concat();
    let origin = Origin { pid: word(PID) as u32, nanoseconds: word(ORIGIN) };
    let texts = Texts::of(&entries, origin).map_err(|error| Error::damaged(&path, error))?;
    let [lines, events] = texts.calls.finish();
    Ok(Some([(journal, texts.journal), (calls, lines), (trace, events)].map(|(kept, more)| Rest { kept, more })))
}

/// Moves what a process that has died has left in its spool to the text files.
pub fn empty_into(folder: &Path, names: [&str; 3]) -> Result<()> {
    let Some(rests) = rests(folder)? else { return Ok(()) };
    names.into_iter().zip(rests).try_for_each(|(name, rest)| files::end_with(&folder.join(name), &rest))?;
    fs::remove_file(folder.join(NAME)).map_err(Error::writing(folder))
}
