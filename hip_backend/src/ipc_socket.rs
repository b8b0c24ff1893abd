//! Mends ROCr's use of the socket over which it passes a dma-buf to another process, for when that goes wrong.

use std::ffi::{c_int, c_void};
use std::io::{self, ErrorKind};

use crate::imports;

/// Comes between loading HIP and starting it.
pub(crate) fn intercept() -> io::Result<()> {
    let replacements = [("recvmsg", receive as _), ("sendmsg", send as _), ("read", read as _)];
    // SAFETY: the types are the C library's.
    unsafe { imports::replace("libhsa-runtime", &replacements) }
}

fn has_failed_with(status: isize, kind: ErrorKind) -> bool {
    status < 0 && io::Error::last_os_error().kind() == kind
}

/// The owner hangs up if it no longer has the memory, and ROCr would ask again for ever. ROCr 6.3 does not notice an
/// error either, so a failure becomes a message with the descriptor -1, which every release refuses.
unsafe extern "C" fn receive(socket: c_int, message: *mut libc::msghdr, flags: c_int) -> isize {
    // SAFETY: these are the caller's arguments, and the descriptor is written only where the caller has left room.
    unsafe {
        let room = (*message).msg_controllen;
        let status = loop {
            let status = libc::recvmsg(socket, message, flags);
            if !has_failed_with(status, ErrorKind::Interrupted) {
                break status;
            }
        };
        let needed = libc::CMSG_SPACE(size_of::<c_int>() as u32) as usize;
        if (status > 0 && (*message).msg_controllen != 0) || room < needed {
            return status;
        }
        (*message).msg_controllen = needed;
        libc::CMSG_DATA(libc::CMSG_FIRSTHDR(message)).cast::<c_int>().write_unaligned(-1);
        1
    }
}

/// An importer that has died would take the owner with it, by `SIGPIPE`.
unsafe extern "C" fn send(socket: c_int, message: *const libc::msghdr, flags: c_int) -> isize {
    // SAFETY: these are the caller's arguments.
    unsafe { libc::sendmsg(socket, message, flags | libc::MSG_NOSIGNAL) }
}

/// If an importer dies before it has answered, the owner would forget all that it shares.
unsafe extern "C" fn read(descriptor: c_int, buffer: *mut c_void, count: usize) -> isize {
    // SAFETY: these are the caller's arguments.
    let status = unsafe { libc::read(descriptor, buffer, count) };
    if has_failed_with(status, ErrorKind::ConnectionReset) { 0 } else { status }
}
