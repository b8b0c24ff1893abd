//! Notes arguments for the log, after the call.
//!
//! A pointer shows what it leads to, which for an array is the first element. The declarations do not say which
//! pointers are valid (an empty array's need not be), so memory other than the caller's stack is read through the
//! kernel, where a bad address is an error and no crash.

use std::any::TypeId;
use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::fmt::Debug;
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::ptr;

use cuda_api::*;
use dump_capture::{CallArgument, Value as Shown};

const PAGE_SIZE: usize = 4096;
const LONGEST_STRING: usize = 4096;

pub struct Arguments {
    pub bytes: Vec<u8>,
    /// Results are worth showing only then.
    succeeded: bool,
}

/// An argument with the name and the type that the declaration gives it.
pub struct Value<T>(pub &'static str, pub &'static str, pub T);

/// `(&Value(..)).decode(..)` finds this for pointers, numbers and the common handles, and [`Plain`], which takes one
/// more `&`, for all else.
pub trait Direct {
    fn decode(&self, arguments: &mut Arguments);
}

pub trait Plain {
    fn decode(&self, arguments: &mut Arguments);
}

impl<T: Debug> Plain for &Value<T> {
    fn decode(&self, arguments: &mut Arguments) {
        arguments.add_text(self.0, self.1, "", &self.2);
    }
}

impl<T: Debug + 'static> Direct for Value<*const T> {
    fn decode(&self, arguments: &mut Arguments) {
        arguments.add_pointer(self.0, self.1, self.2, true);
    }
}

impl<T: Debug + 'static> Direct for Value<*mut T> {
    fn decode(&self, arguments: &mut Arguments) {
        arguments.add_pointer(self.0, self.1, self.2.cast_const(), arguments.succeeded);
    }
}

impl<T> Value<T> {
    fn unsigned(&self, number: u64) -> Shown<'static> {
        if self.1.starts_with("CUdeviceptr") { Shown::Address(number) } else { Shown::Unsigned(number) }
    }
}

/// These are put into words only when the log is written.
macro_rules! numbers {
    ($($($ty:ty),* => $shown:expr;)*) => {$($(
        impl Direct for Value<$ty> {
            #[inline]
            fn decode(&self, arguments: &mut Arguments) {
                let shown: fn(&Self) -> Shown = $shown;
                arguments.add(self.0, shown(self));
            }
        }
    )*)*};
}

numbers! {
    i32 => |value| Shown::Signed(value.2.into());
    u32, usize => |value| value.unsigned(value.2 as u64);
    u64 => |value| value.unsigned(value.2);
    CUcontext, CUevent, CUfunction, CUgraphExec, CUkernel, CUstream => |value| Shown::Address(value.2.0 as u64);
}

impl Arguments {
    pub fn new(succeeded: bool) -> Self {
        Self { bytes: Vec::with_capacity(256), succeeded }
    }

    #[inline]
    fn add(&mut self, name: &str, value: Shown) {
        CallArgument { name: name.strip_suffix('_').unwrap_or(name), value }.add_to(&mut self.bytes);
    }

    fn add_text(&mut self, name: &str, ty: &str, prefix: &str, value: &dyn Debug) {
        let text =
            if ty.contains("CUdeviceptr") { format!("{prefix}{value:#x?}") } else { format!("{prefix}{value:?}") };
        self.add(name, Shown::Text(&text));
    }

    fn add_pointer<T: Debug + 'static>(&mut self, name: &str, ty: &str, pointer: *const T, is_meaningful: bool) {
        let mut value = MaybeUninit::<T>::uninit();
        match TypeId::of::<T>() {
            // The address of a kernel's first argument would tell nothing.
            _ if pointer.is_null() || !is_meaningful || name == "kernelParams" => {}
            pointee if pointee == TypeId::of::<c_void>() => {}
            pointee if pointee == TypeId::of::<c_char>() => {
                if let Some(text) = string_at(pointer as usize) {
                    return self.add_text(name, ty, "", &text);
                }
            }
            // SAFETY: there is room for a `T`, and any bytes are a value of each of CUDA's types.
            _ => unsafe {
                if peek(pointer as usize, value.as_mut_ptr().cast(), size_of::<T>()) {
                    return self.add_text(name, ty, "&", value.assume_init_ref());
                }
            },
        }
        self.add(name, Shown::Address(pointer as u64));
    }
}

fn string_at(start: usize) -> Option<String> {
    let mut bytes = Vec::new();
    while bytes.len() < LONGEST_STRING && !bytes.contains(&0) {
        // The page after the string's last may not exist.
        let address = start.checked_add(bytes.len())?;
        let mut part = vec![0u8; (PAGE_SIZE - address % PAGE_SIZE).min(256)];
        // SAFETY: the buffer has that size.
        unsafe { peek(address, part.as_mut_ptr().cast(), part.len()) }.then(|| bytes.extend(part))?;
    }
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
}

/// # Safety
/// `buffer` must have room for `size` bytes.
unsafe fn peek(address: usize, buffer: *mut c_void, size: usize) -> bool {
    let stack = stack_in_use();
    if stack.contains(&address) && size <= stack.end - address {
        // SAFETY: the caller's promise, and the frames of a thread are readable.
        unsafe { buffer.cast::<u8>().copy_from(address as *const u8, size) };
        return true;
    }
    let local = libc::iovec { iov_base: buffer, iov_len: size };
    let remote = libc::iovec { iov_base: address as *mut c_void, iov_len: size };
    // SAFETY: the caller's promise; the kernel checks the other address.
    unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) == size as isize }
}

/// From the caller's frame to the thread's first. It is empty on a stack of the program's own making.
fn stack_in_use() -> Range<usize> {
    thread_local!(static STACK: Cell<Option<(usize, usize)>> = const { Cell::new(None) });
    let (start, end) = STACK.get().unwrap_or_else(find_stack);
    STACK.set(Some((start, end)));
    let here = (&raw const start).addr();
    if (start..end).contains(&here) { here..end } else { 0..0 }
}

fn find_stack() -> (usize, usize) {
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if they were filled.
    unsafe {
        let mut attributes = mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    (start.addr(), start.addr() + size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_what_pointers_lead_to_and_survives_those_that_lead_nowhere() {
        let mut arguments = Arguments::new(true);
        let (mut address, location) = (0x1000u64, CUmemLocation::default());
        Value("dptr", "*mut CUdeviceptr", &raw mut address).decode(&mut arguments);
        Value("name", "*const c_char", c"a\"\n\x1b".as_ptr()).decode(&mut arguments);
        Value("nodes", "*const CUgraphNode", ptr::dangling::<CUgraphNode>()).decode(&mut arguments);
        (&Value("type_", "CUmemLocationType", location.type_)).decode(&mut arguments);
        let mut expected = Arguments::new(true);
        expected.add("dptr", Shown::Text("&0x1000"));
        expected.add("name", Shown::Text(r#""a\"\n\u{1b}""#));
        expected.add("nodes", Shown::Address(8));
        expected.add("type", Shown::Text("CU_MEM_LOCATION_TYPE_INVALID"));
        assert_eq!(arguments.bytes, expected.bytes);
    }
}
