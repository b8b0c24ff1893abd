//! What the user should hear of, though no call fails.

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::threads::{self, lock};

/// After this long, a wait may well be a deadlock.
const PATIENCE: Duration = Duration::from_secs(10);

struct Wait {
    reason: &'static str,
    deadline: Instant,
}

/// The waits that may not be over, or `None` while no thread watches them.
static WAITS: Mutex<Option<Vec<Weak<Wait>>>> = Mutex::new(None);
static LISTENER: OnceLock<fn(String)> = OnceLock::new();

pub(crate) fn listen(listener: fn(String)) {
    LISTENER.get_or_init(|| listener);
}

pub(crate) fn tell(message: String) {
    LISTENER.get().inspect(|listener| listener(message));
}

/// Runs `wait`, and gives the user the reason for it if it lasts.
pub fn explaining<T>(reason: &'static str, wait: impl FnOnce() -> T) -> T {
    let _while_waiting = watch(Wait { reason, deadline: Instant::now() + PATIENCE });
    wait()
}

fn watch(wait: Wait) -> Arc<Wait> {
    let (wait, mut watched) = (Arc::new(wait), lock(&WAITS));
    // Without the thread the wait is only not explained.
    if watched.is_some() || threads::spawn(explain_late_waits).is_ok() {
        let waits = watched.get_or_insert_default();
        waits.retain(|other| other.strong_count() > 0);
        waits.push(Arc::downgrade(&wait));
    }
    wait
}

fn explain_late_waits() {
    loop {
        sleep(Duration::from_secs(1));
        let mut watched = lock(&WAITS);
        let waits = watched.take().into_iter().flatten().filter_map(|wait| wait.upgrade());
        let (late, pending): (Vec<_>, Vec<_>) = waits.partition(|wait| wait.deadline <= Instant::now());
        *watched = (!pending.is_empty()).then(|| pending.iter().map(Arc::downgrade).collect());
        drop(watched);
        late.iter().for_each(|wait| tell(wait.reason.into()));
        if pending.is_empty() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wait_that_outlasts_its_deadline_is_explained() {
        static TOLD: Mutex<Vec<String>> = Mutex::new(Vec::new());
        listen(|message| lock(&TOLD).push(message));
        explaining("brief", || ());
        let _patient = watch(Wait { reason: "patient", deadline: Instant::now() + Duration::from_secs(3600) });
        let _late = watch(Wait { reason: "late", deadline: Instant::now() });
        while lock(&TOLD).is_empty() {
            sleep(Duration::from_millis(10));
        }
        assert_eq!(*lock(&TOLD), ["late"]);
    }
}
