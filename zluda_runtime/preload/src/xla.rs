//! Makes XLA, the compiler of JAX and TensorFlow, keep the PTX in its cubins.
//!
//! XLA may have NVIDIA's assembler linked into it, where no wrapper reaches. It takes options for it from `XLA_FLAGS`,
//! but the launcher cannot put one there: XLA ends the process at a flag that it does not know, and scripts overwrite
//! the variable. So the flag is added when the variable is read, and is one that the reader knows.

use std::arch::naked_asm;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, PoisonError};
use std::{fs, slice};

use memchr::memmem;

/// Each flag with its value, the best first. The second breaks the compilation of sums and sorts in some releases that
/// have the first.
const KEEP_PTX: [(&CStr, &str); 2] =
    [(c"xla_gpu_ptx_compiler_extra_flags", "-lineinfo"), (c"xla_gpu_generate_line_info", "true")];

/// Passes the address to which it will return as a second argument.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *const c_char {
    naked_asm!("mov rsi, [rsp]", "jmp {}", sym answer)
}

unsafe extern "C" fn answer(name: *const c_char, caller: usize) -> *const c_char {
    // SAFETY: `getenv` takes a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let value = crate::variable(name);
    if name != c"XLA_FLAGS" {
        return value;
    }
    // SAFETY: the C library gives null or a C string.
    let flags = if value.is_null() { c"" } else { unsafe { CStr::from_ptr(value) } };
    // An answer has to last, and takes a search through the caller's library.
    static ANSWERS: Mutex<BTreeMap<(usize, CString), Option<CString>>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    let extended = answers.entry((caller, flags.into())).or_insert_with(|| extend(flags.to_bytes(), caller));
    extended.as_deref().map_or(value, CStr::as_ptr)
}

fn extend(flags: &[u8], caller: usize) -> Option<CString> {
    let constants = constants_around(caller);
    let is_known = |flag: &CStr| constants.iter().any(|part| memmem::find(part, flag.to_bytes_with_nul()).is_some());
    let (flag, value) = KEEP_PTX.into_iter().find(|(flag, _)| is_known(flag))?;
    // A value that does not begin with a flag is the name of a file of flags.
    let is_file = flags.trim_ascii().first().is_some_and(|&first| first != b'-');
    let flags = if is_file { &fs::read(OsStr::from_bytes(flags)).ok()? } else { flags };
    CString::new([b"--", flag.to_bytes(), b"=", value.as_bytes(), b" ", flags].concat()).ok()
}

/// The read-only segments of the object that holds an address of a running function. Those without code come first.
fn constants_around<'a>(address: usize) -> Vec<&'a [u8]> {
    type Search<'a> = (usize, Vec<&'a [u8]>);

    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _size: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object, and passes on what it was given below.
        let (object, (address, found)) = unsafe { (&*object, &mut *search.cast::<Search>()) };
        // SAFETY: that is how many headers it has.
        let headers = unsafe { slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let segments = || headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let start = |segment: &libc::Elf64_Phdr| object.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
        if !segments().any(|segment| address.wrapping_sub(start(segment)) < segment.p_memsz as usize) {
            return 0;
        }
        for rights in [libc::PF_R, libc::PF_R | libc::PF_X] {
            // SAFETY: a segment is mapped, and does not change, while the object's code runs.
            let bytes = |segment| unsafe { slice::from_raw_parts(start(segment) as _, segment.p_memsz as usize) };
            found.extend(segments().filter(|segment| segment.p_flags == rights).map(bytes));
        }
        1
    }

    let mut search: Search = (address, Vec::new());
    // SAFETY: `visit` expects a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
