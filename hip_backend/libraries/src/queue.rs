//! What the libraries need for working on one HIP stream.
//!
//! A workspace may serve one call at a time. Calls on one stream are in order anyway, so keeping the workspaces with
//! the stream makes any use safe: a caller's handle on several streams at once, or recorded work run on a new one. A
//! stream that has none takes over those of one that has finished, so there are only as many as streams are busy at
//! once.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use hip_backend::raw::{self as hip, hipStream_t};
use parking_lot::Mutex;

use crate::load::join_hip;
use crate::{Result, life};

pub struct Queue {
    device: i32,
    stream: hipStream_t,
    /// At most one of each type, with the stream that it was last set to.
    handles: Vec<(Box<dyn Handle>, Option<hipStream_t>)>,
    /// Its address and size.
    scratch: Option<(usize, usize)>,
}

/// A library's handle, which has a workspace.
pub trait Handle: Any + Send {
    /// `device` is the calling thread's.
    fn create(device: i32) -> Result<Self>
    where
        Self: Sized;

    /// # Safety
    /// The stream must be live, and of the handle's device.
    unsafe fn set_stream(&mut self, stream: hipStream_t) -> Result;

    /// # Safety
    /// Its device must be the calling thread's, and have no work left that uses it.
    unsafe fn destroy(self: Box<Self>) -> Result;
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
            let new = || Arc::new(Mutex::new(Self { device, stream, handles: Vec::new(), scratch: None }));
            let queue = spare.map_or_else(new, |(_, entry)| entry.queue);
            queues.insert(key, Entry { owner, queue: Arc::clone(&queue) });
            queue
        };
        drop(queues);
        let mut queue = queue.lock();
        queue.stream = stream;
        work(&mut queue)
    }

    /// Waits for each GPU that has handles of this type or scratch memory, and frees both. Later calls make new ones.
    pub fn give_back<H: Handle>() -> Result {
        Self::give_back_where(|handle| handle.is::<H>())
    }

    /// Likewise, for the scratch memory alone.
    pub fn give_back_scratch() -> Result {
        Self::give_back_where(|_| false)
    }

    fn give_back_where(is_chosen: fn(&dyn Any) -> bool) -> Result {
        if life::is_over() {
            return Ok(());
        }
        let mut taken = Vec::new();
        QUEUES.lock().retain(|_, entry| {
            let Some(queue) = Arc::get_mut(&mut entry.queue).map(Mutex::get_mut) else { return true };
            let handles: Vec<_> = queue.handles.extract_if(.., |(handle, _)| is_chosen(&**handle)).collect();
            let scratch = queue.scratch.take();
            taken.extend((!handles.is_empty() || scratch.is_some()).then_some(Self { handles, scratch, ..*queue }));
            // An empty queue would keep its stream from taking another over.
            !queue.handles.is_empty()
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
            self.handles.into_iter().try_for_each(|(handle, _)| handle.destroy())?;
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

    /// The handle of this type, set to this stream.
    pub fn handle<H: Handle>(&mut self) -> Result<&mut H> {
        let found = self.handles.iter().position(|(handle, _)| (&**handle as &dyn Any).is::<H>());
        let (handle, stream) = match found {
            Some(index) => &mut self.handles[index],
            None => self.handles.push_mut((Box::new(H::create(self.device)?), None)),
        };
        if stream.take() != Some(self.stream) {
            // SAFETY: the queue's stream is live while it is in use.
            unsafe { handle.set_stream(self.stream) }?;
        }
        *stream = Some(self.stream);
        Ok((&mut **handle as &mut dyn Any).downcast_mut().expect("it was chosen by its type"))
    }

    /// Copies a table from the host into the [scratch](Self::scratch) memory.
    pub fn upload<T>(&mut self, table: &[T]) -> Result<*const T> {
        let (size, kind) = (size_of_val(table), hip::hipMemcpyDefault);
        let copy = self.scratch(size)?;
        if size > 0 {
            // SAFETY: both ends have this size, and HIP has read pageable memory by the time that it returns.
            unsafe { hip::hipMemcpyAsync(copy, table.as_ptr().cast(), size, kind, self.stream) }?;
        }
        Ok(copy.cast())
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
