//! Runs the code generator on a second core, in a copy of this process. A thread would not do, as LLVM's options are
//! global.

use std::io::{self, PipeReader};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

use ptx_abi::{cores, wire};

use crate::llvm::Generated;

/// Unset if no second core may be used.
static MUST_BE_IDLE: OnceLock<bool> = OnceLock::new();

/// Lets the compiler spend processor time on work that it may not need, for the sake of a program that waits.
pub fn use_second_core(must_be_idle: bool) {
    // SAFETY: it takes numbers. If the program ignores the signal, so do we, and a child's number could be reused
    // before we have done with it.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    MUST_BE_IDLE.get_or_init(|| must_be_idle);
}

/// To drop it ends the work.
pub struct Aside {
    child: libc::pid_t,
    result: PipeReader,
}

impl Aside {
    /// `None` if that is not allowed or not possible.
    pub fn start(work: impl FnOnce() -> Option<Generated>) -> Option<Self> {
        let is_allowed = !*MUST_BE_IDLE.get()? || cores::spare().is_some_and(|spare| spare > 0);
        let (result, mut writer) = is_allowed.then(io::pipe)?.ok()?;
        // SAFETY: the worker's other threads only wait, and hold no lock. The copy never returns, and uses no
        // descriptor but the pipe. It closes the others, so that a failure of its own is not sent as the worker's
        // answer.
        unsafe {
            match libc::fork() {
                0 => {
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    (0..writer.as_raw_fd()).for_each(|descriptor| _ = libc::close(descriptor));
                    libc::_exit(
                        work().is_none_or(|it| wire::send(&mut writer, &(it.bytes, it.frame_bytes)).is_err()).into(),
                    )
                }
                child => (child > 0).then_some(Self { child, result }),
            }
        }
    }

    /// `None` if the work failed.
    pub fn finish(mut self) -> Option<Generated> {
        wire::receive(&mut self.result).ok()?.map(|(bytes, frame_bytes)| Generated { bytes, frame_bytes })
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        // SAFETY: the child is ours until it has been waited for.
        unsafe {
            libc::kill(self.child, libc::SIGKILL);
            libc::waitpid(self.child, std::ptr::null_mut(), 0);
        }
    }
}
