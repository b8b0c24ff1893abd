//! What the libraries need for working on one HIP stream.
//!
//! A workspace may serve one call at a time. Calls on one stream are in order anyway, so keeping the workspaces with
//! the stream makes any use safe: a caller's handle on several streams at once, or recorded work run on a new one. A
//! stream that has none takes over those of one that has finished, so there are only as many as streams are busy at
//! once.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use hip_backend::raw::{self as hip, hipStream_t};
use parking_lot::Mutex;

use crate::load::{ROCBLAS, join_hip};
use crate::raw::*;
use crate::{Result, life};

pub struct Queue {
    device: i32,
    stream: hipStream_t,
    blas: Option<rocblas_handle>,
    /// What that was last set to.
    settings: Option<(hipStream_t, BlasModes)>,
    /// Its address and size.
    scratch: Option<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BlasModes {
    pub scalars: rocblas_pointer_mode,
    pub atomics: rocblas_atomics_mode,
    pub math: rocblas_math_mode,
}

/// Which workspaces to give back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Workspaces {
    All,
    Scratch,
}

struct Entry {
    /// The caller's name for the stream, which unlike HIP's may be asked about after the stream has gone.
    owner: usize,
    queue: Arc<Mutex<Queue>>,
}

/// By device and stream.
static QUEUES: Mutex<BTreeMap<(i32, usize), Entry>> = Mutex::new(BTreeMap::new());

impl Queue {
    /// Runs `work` with the queue of a stream.
    ///
    /// # Safety
    /// The stream must be live and belong to the device, which must be the calling thread's. `has_finished` must be
    /// true only of an `owner` whose stream has no work left.
    pub unsafe fn with<T>(
        device: i32,
        stream: hipStream_t,
        owner: usize,
        has_finished: impl Fn(usize) -> bool,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut queues = QUEUES.lock();
        // While the list is locked, nobody can begin to use a queue.
        let is_spare = |_: &_, entry: &mut Entry| Arc::strong_count(&entry.queue) == 1 && has_finished(entry.owner);
        let key = (device, stream.0);
        let queue = if let Some(entry) = queues.get_mut(&key) {
            entry.owner = owner;
            Arc::clone(&entry.queue)
        } else {
            let spare = queues.extract_if((device, 0)..=(device, usize::MAX), is_spare).next();
            let new = || Arc::new(Mutex::new(Self { device, stream, blas: None, settings: None, scratch: None }));
            let queue = spare.map_or_else(new, |(_, entry)| entry.queue);
            queues.insert(key, Entry { owner, queue: Arc::clone(&queue) });
            queue
        };
        drop(queues);
        let mut queue = queue.lock();
        queue.stream = stream;
        work(&mut queue)
    }

    /// Waits for each GPU that has such workspaces, and frees them. Later calls make new ones.
    pub fn give_back(which: Workspaces) -> Result {
        if life::is_over() {
            return Ok(());
        }
        let mut taken = Vec::new();
        QUEUES.lock().retain(|_, entry| {
            let Some(queue) = Arc::get_mut(&mut entry.queue).map(Mutex::get_mut) else { return true };
            let (blas, scratch) = (queue.blas.take_if(|_| which == Workspaces::All), queue.scratch.take());
            taken.extend((blas.is_some() || scratch.is_some()).then_some(Self { blas, scratch, ..*queue }));
            // An empty queue would keep its stream from taking another over.
            queue.blas.is_some()
        });
        taken.into_iter().try_for_each(Self::free)
    }

    fn free(self) -> Result {
        join_hip()?;
        // SAFETY: both are ours, and no work is left that uses them.
        unsafe {
            hip::hipSetDevice(self.device)?;
            // rocBLAS ends the process if it cannot free, as after a fault.
            hip::hipDeviceSynchronize()?;
            if let Some(handle) = self.blas {
                rocblas_destroy_handle(handle)?;
            }
            if let Some((address, _)) = self.scratch {
                hip::hipFree(address as *mut c_void)?;
                // A wait is when HIP's pool gives its spare memory up.
                hip::hipDeviceSynchronize()?;
            }
        }
        Ok(())
    }

    pub fn device(&self) -> i32 {
        self.device
    }

    pub fn stream(&self) -> hipStream_t {
        self.stream
    }

    /// A handle for rocBLAS and rocSOLVER that is set to this stream, and manages its own workspace.
    pub fn blas(&mut self, modes: BlasModes) -> Result<rocblas_handle> {
        // SAFETY: the pointer leads to a handle, and the stream is live.
        unsafe {
            let mut handle = self.blas.unwrap_or_default();
            if self.blas.is_none() {
                ROCBLAS.check(self.device)?;
                rocblas_create_handle(&mut handle)?;
                (self.blas, self.settings) = (Some(handle), None);
            }
            if self.settings.take() != Some((self.stream, modes)) {
                rocblas_set_stream(handle, self.stream)?;
                rocblas_set_atomics_mode(handle, modes.atomics)?;
                rocblas_set_math_mode(handle, modes.math)?;
            }
            self.settings = Some((self.stream, modes));
            // Routines change this one while they run, and one that fails may leave it so.
            rocblas_set_pointer_mode(handle, modes.scalars)?;
            Ok(handle)
        }
    }

    /// Device memory of at least this size, for the next piece of work alone.
    pub fn scratch(&mut self, size: usize) -> Result<*mut c_void> {
        join_hip()?;
        if let Some((address, _)) = self.scratch.take_if(|&mut (_, bytes)| bytes < size) {
            // SAFETY: the memory is ours, and the stream's later work does not use it.
            unsafe { hip::hipFreeAsync(address as *mut c_void, self.stream) }?;
        }
        if self.scratch.is_none() && size > 0 {
            let mut address = std::ptr::null_mut();
            // SAFETY: the pointer leads to a pointer, and the stream is live.
            unsafe { hip::hipMallocAsync(&mut address, size, self.stream) }?;
            self.scratch = Some((address as usize, size));
        }
        Ok(self.scratch.map_or(0, |(address, _)| address) as *mut c_void)
    }
}
