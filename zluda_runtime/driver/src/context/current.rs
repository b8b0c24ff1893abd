//! The calling thread's stack of contexts.
//!
//! It has no destructor, because programs call CUDA from destructors that run after the thread's own. A stack too deep
//! for its inline room is leaked when its thread ends.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use cuda_api::CUcontext;
use smallvec::SmallVec;

thread_local! {
    static STACK: RefCell<ManuallyDrop<SmallVec<[CUcontext; 16]>>> = RefCell::default();
    /// A copy of its top, or null. Nearly every call reads this.
    static TOP: Cell<CUcontext> = const { Cell::new(CUcontext::NULL) };
}

/// The top of the stack, or null.
#[inline]
pub fn get() -> CUcontext {
    TOP.get()
}

/// The handle, or the top of the stack if that is null.
pub fn or(handle: CUcontext) -> CUcontext {
    if handle.is_null() { get() } else { handle }
}

pub fn push(handle: CUcontext) {
    STACK.with_borrow_mut(|stack| stack.push(handle));
    TOP.set(handle);
}

pub fn pop() -> Option<CUcontext> {
    STACK.with_borrow_mut(|stack| {
        let top = stack.pop();
        TOP.set(stack.last().copied().unwrap_or_default());
        top
    })
}

/// Replaces the top of the stack. Null only removes it.
pub fn set(handle: CUcontext) {
    pop();
    if !handle.is_null() {
        push(handle);
    }
}
