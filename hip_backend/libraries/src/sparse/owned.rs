//! Descriptors, analyses and memory that end when they are dropped.
//!
//! Ending some of them waits for the GPU, and a graph may drop one at any moment. So those are only put aside then,
//! and [`collect`] ends them where a wait does no harm.

use std::ffi::c_void;

use hip_backend::raw::{self as hip, hipStream_t};
use parking_lot::Mutex;

use crate::raw::rocsparse::*;
use crate::{Queue, Result, life};

pub trait Resource: Copy + Default + Send + 'static {
    /// Whether ending it waits for the GPU.
    const WAITS: bool;

    /// # Safety
    /// It must be live, and this must be its last use.
    unsafe fn end(self) -> Result;
}

macro_rules! resources {
    ($($resource:ty: $end:ident, waits $waits:literal;)*) => {$(
        impl Resource for $resource {
            const WAITS: bool = $waits;

            unsafe fn end(self) -> Result {
                // SAFETY: the caller's promise.
                unsafe { $end(self) }
            }
        }
    )*};
}

resources! {
    rocsparse_mat_descr: rocsparse_destroy_mat_descr, waits false;
    rocsparse_dnvec_descr: rocsparse_destroy_dnvec_descr, waits false;
    rocsparse_dnmat_descr: rocsparse_destroy_dnmat_descr, waits false;
    rocsparse_spvec_descr: rocsparse_destroy_spvec_descr, waits false;
    rocsparse_spmat_descr: rocsparse_destroy_spmat_descr, waits true;
    rocsparse_mat_info: rocsparse_destroy_mat_info, waits true;
    usize: free, waits true;
}

unsafe fn free(address: usize) -> Result {
    // SAFETY: the caller's promise.
    Ok(unsafe { hip::hipFree(address as *mut c_void) }?)
}

pub struct Owned<T: Resource> {
    raw: T,
    device: i32,
}

/// Device memory that outlasts a call. It is known by its address.
pub type Memory = Owned<usize>;

impl<T: Resource> Owned<T> {
    /// # Safety
    /// If `create` succeeds, it must have stored a new resource of this device.
    pub unsafe fn create(device: i32, create: impl FnOnce(&mut T) -> Result) -> Result<Self> {
        let mut raw = T::default();
        create(&mut raw).map(|()| Self { raw, device })
    }

    pub fn raw(&self) -> T {
        self.raw
    }
}

type Ending = Box<dyn FnOnce() -> Result + Send>;

/// With the device of each.
static PUT_ASIDE: Mutex<Vec<(i32, Ending)>> = Mutex::new(Vec::new());

impl<T: Resource> Drop for Owned<T> {
    fn drop(&mut self) {
        let raw = self.raw;
        // SAFETY: it is ours, and `collect` waits for the work that may use one that was put aside.
        let end = move || unsafe { raw.end() };
        if T::WAITS { PUT_ASIDE.lock().push((self.device, Box::new(end))) } else { _ = end() }
    }
}

/// Ends all that has been put aside. This changes the thread's device.
pub fn collect() -> Result {
    if life::is_over() {
        return Ok(());
    }
    let all = std::mem::take(&mut *PUT_ASIDE.lock());
    let mut idle = None;
    all.into_iter().try_for_each(|(device, end)| {
        if idle.replace(device) != Some(device) {
            // SAFETY: they take numbers.
            unsafe { hip::hipSetDevice(device).and_then(|()| hip::hipDeviceSynchronize()) }?;
        }
        end()
    })
}

/// Whether so much has been put aside that one wait for all of it costs little.
pub(super) fn much_is_put_aside() -> bool {
    PUT_ASIDE.lock().len() >= 1024
}

/// Device memory for the work that its stream is given until this is dropped.
pub struct Temporary {
    pub address: usize,
    stream: hipStream_t,
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and the stream is live by the promise made to `temporary`.
        _ = unsafe { hip::hipFreeAsync(self.address as *mut c_void, self.stream) };
    }
}

/// Even an empty array gets an address, since rocSPARSE refuses null for some.
const LEAST: usize = 16;

impl Queue {
    /// [`collect`], for a call that is about to keep something new and waits anyway. The device stays the queue's.
    pub fn collect(&self) -> Result {
        crate::load::join_hip()?;
        let outcome = collect();
        // SAFETY: it takes a number.
        unsafe { hip::hipSetDevice(self.device()) }?;
        outcome
    }

    pub fn memory(&self, size: usize) -> Result<Memory> {
        self.collect()?;
        let mut address = std::ptr::null_mut();
        // SAFETY: the pointer leads to a pointer.
        unsafe { hip::hipMalloc(&mut address, size.max(LEAST)) }?;
        Ok(Owned { raw: address as usize, device: self.device() })
    }

    /// # Safety
    /// It must be dropped before the work that was given this queue returns.
    pub unsafe fn temporary(&self, size: usize) -> Result<Temporary> {
        crate::load::join_hip()?;
        let mut address = std::ptr::null_mut();
        // SAFETY: the pointer leads to a pointer, and the stream is live.
        unsafe { hip::hipMallocAsync(&mut address, size.max(LEAST), self.stream()) }?;
        Ok(Temporary { address: address as usize, stream: self.stream() })
    }

    /// Waits for the stream, and gives the number that is at an address on the device.
    ///
    /// # Safety
    /// There must be eight bytes there.
    pub unsafe fn read_number(&self, address: usize) -> Result<i64> {
        let mut number = 0i64;
        let (to, kind) = ((&raw mut number).cast(), hip::hipMemcpyDefault);
        // SAFETY: the caller's promise, and the copy is over before the number goes.
        unsafe {
            hip::hipMemcpyAsync(to, address as *const c_void, size_of_val(&number), kind, self.stream())?;
            hip::hipStreamSynchronize(self.stream())?;
        }
        Ok(number)
    }
}
