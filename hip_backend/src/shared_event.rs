//! An event that other processes can open.
//!
//! HIP has its own, which we cannot use: in HIP 6 an opened event reads as done while it is pending, in HIP 7 closing a
//! pending one blocks, and a stream's wait goes wrong after 32 records. This one is a page of shared memory. Each
//! record takes a number, and the GPU writes that number to a slot when it gets there.

use std::fs::{File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

use crate::memory::{Registration, release};
use crate::{Comparison, Device, Error, Result, Stream, Word};

/// Records in different streams finish in any order, so each has a slot to itself until this many more are made.
const SLOTS: usize = 510;

const POLL_INTERVAL: Duration = Duration::from_micros(20);

/// What another process needs to open an event, for as long as its maker keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventName {
    pub process: u64,
    pub descriptor: u64,
    /// Tells the event from whatever had the descriptor before or has it after.
    pub token: u64,
}

#[repr(C)]
struct Page {
    token: AtomicU64,
    latest: AtomicU64,
    slots: [AtomicU64; SLOTS],
}

pub struct SharedEvent {
    /// Taken when the event is dropped, to be ended with the mapping once no stream can use it.
    registration: ManuallyDrop<Registration>,
    mapping: Arc<Mapping>,
}

struct Mapping {
    address: usize,
    file: File,
}

impl SharedEvent {
    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: the name is a string, and a descriptor that comes back is ours alone.
        let file = match unsafe { libc::memfd_create(c"event".as_ptr(), libc::MFD_CLOEXEC) } {
            ..0 => return Err(io::Error::last_os_error().into()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.set_len(size_of::<Page>() as u64)?;
        let mapping = Mapping::new(file)?;
        mapping.page().token.store(RandomState::new().hash_one(mapping.address), Release);
        Self::register(device, mapping)
    }

    pub fn open(device: Device, name: EventName) -> Result<Self> {
        let path = format!("/proc/{}/fd/{}", name.process, name.descriptor);
        let gone = || Error::from(io::Error::new(io::ErrorKind::NotFound, "the event no longer exists"));
        if !std::fs::read_link(&path)?.to_string_lossy().starts_with("/memfd:event") {
            return Err(gone());
        }
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        if file.metadata()?.len() != size_of::<Page>() as u64 {
            return Err(gone());
        }
        let mapping = Some(Mapping::new(file)?).filter(|mapping| mapping.page().token.load(Acquire) == name.token);
        Self::register(device, mapping.ok_or_else(gone)?)
    }

    fn register(device: Device, mapping: Mapping) -> Result<Self> {
        // SAFETY: the mapping is dropped after the registration.
        let registration = unsafe { Registration::new(device, mapping.address as u64, size_of::<Page>(), 0) }?;
        Ok(Self { registration: ManuallyDrop::new(registration), mapping: Arc::new(mapping) })
    }

    pub fn name(&self) -> EventName {
        let (descriptor, token) = (self.mapping.file.as_raw_fd() as u64, self.mapping.page().token.load(Acquire));
        EventName { process: std::process::id().into(), descriptor, token }
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        let number = self.mapping.page().latest.fetch_add(1, AcqRel) + 1;
        let address = self.slot_address(number);
        // Nobody may be left waiting for a record that was never made.
        stream.in_order(None, move |stream| stream.write_word(address, Word::U64(number))).map(drop).inspect_err(|_| {
            self.slot(number).fetch_max(number, AcqRel);
        })
    }

    pub fn hold(&self, stream: &Stream) -> Result<()> {
        let number = self.latest();
        let address = self.slot_address(number);
        stream.in_order(None, move |stream| stream.wait_word(address, Comparison::AtLeast, Word::U64(number))).map(drop)
    }

    pub fn is_done(&self) -> bool {
        self.has_reached(self.latest())
    }

    pub fn synchronize(&self) {
        let number = self.latest();
        while !self.has_reached(number) && crate::fault().is_none() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn latest(&self) -> u64 {
        self.mapping.page().latest.load(Acquire)
    }

    fn has_reached(&self, number: u64) -> bool {
        self.slot(number).load(Acquire) >= number
    }

    fn slot(&self, number: u64) -> &AtomicU64 {
        &self.mapping.page().slots[number as usize % SLOTS]
    }

    fn slot_address(&self, number: u64) -> u64 {
        self.registration.device_address() + (self.slot(number).as_ptr() as usize - self.mapping.address) as u64
    }
}

impl Drop for SharedEvent {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let parts = (unsafe { ManuallyDrop::take(&mut self.registration) }, Arc::clone(&self.mapping));
        release::when_unused(move || drop(parts));
    }
}

impl Mapping {
    fn new(file: File) -> io::Result<Self> {
        let (size, access) = (size_of::<Page>(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel picks an unused address.
        match unsafe { libc::mmap(std::ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(Self { address: address as usize, file }),
        }
    }

    fn page(&self) -> &Page {
        // SAFETY: the file has the page's size, and atomics allow others to write them.
        unsafe { &*(self.address as *const Page) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no reference to it is left.
        unsafe { libc::munmap(self.address as *mut _, size_of::<Page>()) };
    }
}
