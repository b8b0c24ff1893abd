//! The handles by which the runtime names what it has allocated or imported.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use parking_lot::Mutex;

use super::Backing;
use crate::errno;

#[derive(Clone)]
pub struct Allocation {
    /// Its GPU addresses, on whichever GPUs it gets mapped. They start at 0 for memory that is only to be exported.
    pub range: Range<u64>,
    pub backing: Backing,
    pub writable: bool,
    /// A bit for each GPU.
    pub mapped_on: u32,
}

#[derive(Default)]
pub struct Allocations {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_handle: u32,
    by_handle: HashMap<u64, Allocation>,
}

impl Allocations {
    /// A handle has the GPU's id in its upper half.
    pub fn add(&self, gpu_id: u32, allocation: Allocation) -> u64 {
        let mut state = self.state.lock();
        state.last_handle = state.last_handle.wrapping_add(1);
        let handle = u64::from(gpu_id) << 32 | u64::from(state.last_handle);
        state.by_handle.insert(handle, allocation);
        handle
    }

    pub fn get(&self, handle: u64) -> io::Result<Allocation> {
        self.state.lock().by_handle.get(&handle).cloned().ok_or_else(|| errno(libc::EINVAL))
    }

    pub fn change<T>(&self, handle: u64, change: impl FnOnce(&mut Allocation) -> T) -> Option<T> {
        self.state.lock().by_handle.get_mut(&handle).map(change)
    }

    pub fn remove(&self, handle: u64) -> io::Result<Allocation> {
        self.state.lock().by_handle.remove(&handle).ok_or_else(|| errno(libc::EINVAL))
    }
}
