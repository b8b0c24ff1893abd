//! What the user should hear of, though no call fails.

use std::sync::OnceLock;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use crate::threads;

/// After this long, a wait may well be a deadlock.
const PATIENCE: Duration = Duration::from_secs(10);

static LISTENER: OnceLock<fn(String)> = OnceLock::new();

pub(crate) fn listen(listener: fn(String)) {
    LISTENER.get_or_init(|| listener);
}

pub(crate) fn tell(message: String) {
    LISTENER.get().inspect(|listener| listener(message));
}

/// Runs `wait`, and gives the user the reason for it if it lasts.
pub fn explaining<T>(reason: &'static str, wait: impl FnOnce() -> T) -> T {
    let (_while_waiting, waiting) = channel::<()>();
    // Without the thread the wait is only not explained.
    _ = threads::spawn(move || {
        if waiting.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            tell(reason.into());
        }
    });
    wait()
}
