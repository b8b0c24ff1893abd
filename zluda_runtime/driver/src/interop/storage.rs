//! Values that each copy of the runtime keeps in a context, under a key of its own.

use std::ffi::c_void;
use std::ptr;

use cuda_api::CUcontext;
use parking_lot::RwLock;

use crate::recent;

pub type Destructor = Option<unsafe extern "C" fn(CUcontext, *mut c_void, *mut c_void)>;

struct Entry {
    key: usize,
    value: usize,
    destructor: Destructor,
}

/// It holds an entry or two, which threads [remember](recent).
#[derive(Default)]
pub struct Storage(RwLock<Vec<Entry>>);

impl Storage {
    /// # Safety
    /// `destructor` must be safe to call with this key and value until the entry is removed.
    pub unsafe fn put(&self, key: *mut c_void, value: *mut c_void, destructor: Destructor) {
        let mut entries = self.0.write();
        entries.retain(|entry| entry.key != key.addr());
        entries.push(Entry { key: key.expose_provenance(), value: value.expose_provenance(), destructor });
        recent::forget_all();
    }

    pub fn get(&self, key: *mut c_void) -> Option<*mut c_void> {
        let entries = self.0.read();
        entries.iter().find(|entry| entry.key == key.addr()).map(|entry| ptr::with_exposed_provenance_mut(entry.value))
    }

    /// Does not run the destructor.
    pub fn remove(&self, key: *mut c_void) -> Option<()> {
        let removed = self.0.write().extract_if(.., |entry| entry.key == key.addr()).next();
        removed.map(|_| recent::forget_all())
    }

    /// Runs the destructors, which call back into the driver: the caller must hold no lock.
    pub fn clear(&self, context: CUcontext) {
        let entries = std::mem::take(&mut *self.0.write());
        for Entry { key, value, destructor } in entries {
            if let Some(destroy) = destructor {
                let [key, value] = [key, value].map(ptr::with_exposed_provenance_mut);
                // SAFETY: promised by the caller of `put`.
                unsafe { destroy(context, key, value) };
            }
        }
    }
}
