//! The bytes that a launch hands to its kernel.

use std::cell::Cell;
use std::mem;
use std::ops::{Deref, DerefMut};

thread_local! {
    /// The memory of the thread's last launch, which spares the next an allocation.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone)]
pub struct ArgumentBuffer(Vec<u8>);

impl ArgumentBuffer {
    #[inline]
    pub fn zeros(length: usize) -> Self {
        let mut bytes = SPARE.try_with(Cell::take).unwrap_or_default();
        bytes.clear();
        bytes.resize(length, 0);
        Self(bytes)
    }
}

impl Drop for ArgumentBuffer {
    #[inline]
    fn drop(&mut self) {
        _ = SPARE.try_with(|spare| spare.set(mem::take(&mut self.0)));
    }
}

impl Deref for ArgumentBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for ArgumentBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
