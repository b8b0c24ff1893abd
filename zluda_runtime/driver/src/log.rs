//! What the driver says: one-line messages to the user, the trace that `CARMINE_LOG` asks for, and the list of recent
//! errors that programs read through `cuLogs*`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, FormatFields, Writer};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use crate::{c_library, process};

/// How many errors are kept, as in CUDA.
const KEPT: usize = 100;

pub type Listener = Arc<dyn Fn(&str) + Send + Sync>;

struct History {
    lines: VecDeque<String>,
    /// How many lines there have ever been.
    count: u32,
    listeners: BTreeMap<usize, Listener>,
    last_listener: usize,
}

static HISTORY: Mutex<History> =
    Mutex::new(History { lines: VecDeque::new(), count: 0, listeners: BTreeMap::new(), last_listener: 0 });

/// Writes the trace to stderr. The usual formatter panics in calls that come after its thread-locals have gone.
struct Lines(Instant);

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (about, seconds) = (event.metadata(), self.0.elapsed().as_secs_f64());
        let mut line = format!("{seconds:.6} {:>5} {:?} {}: ", about.level(), thread::current().id(), about.target());
        if DefaultFields::new().format_fields(Writer::new(&mut line), event).is_ok() {
            // A closed stderr is the program's choice.
            let _ = io::stderr().write_all((line + "\n").as_bytes());
        }
    }
}

/// Starts the trace, if the user asked for one.
pub fn start() {
    let Ok(filter) = std::env::var("CARMINE_LOG") else { return };
    match filter.parse::<Targets>() {
        Ok(targets) => {
            // This library has a copy of `tracing` to itself, so only an earlier start can be in the way.
            let _ = tracing::subscriber::set_global_default(
                tracing_subscriber::registry().with(Lines(Instant::now())).with(targets),
            );
        }
        Err(error) => tell_once(format!("CARMINE_LOG={filter} is ignored: {error}")),
    }
}

/// Writes a line to stderr, unless it was written before.
pub fn tell_once(message: String) {
    static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = format!("carmine: {message}\n");
    if process::was_forked() || TOLD.lock().insert(message) {
        // A closed stderr is the program's choice.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// Keeps the first such message, and writes it if the process exits with a status of failure.
pub fn tell_on_failure(message: String) {
    static HELD: OnceLock<String> = OnceLock::new();
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        if let Some(message) = HELD.get().filter(|_| status != 0 && !process::was_forked()) {
            tell_once(message.clone());
        }
    }
    if HELD.set(message).is_ok() {
        c_library::at_exit_with_status(exiting);
    }
}

/// Adds an error to the history.
pub fn record(line: String) {
    // A thread that was not forked with us may hold the lock for ever.
    if process::was_forked() {
        return;
    }
    tracing::debug!("{line}");
    let mut history = HISTORY.lock();
    if history.lines.len() == KEPT {
        history.lines.pop_front();
    }
    history.lines.push_back(line.clone());
    history.count = history.count.wrapping_add(1);
    let listeners: Vec<Listener> = history.listeners.values().cloned().collect();
    drop(history);
    listeners.iter().for_each(|listener| listener(&line));
}

/// The errors that are still kept from `position` on, and the position after them.
pub fn since(position: Option<u32>) -> (Vec<String>, u32) {
    let history = HISTORY.lock();
    let wanted = position.map_or(KEPT, |position| history.count.wrapping_sub(position) as usize);
    (history.lines.iter().skip(history.lines.len().saturating_sub(wanted)).cloned().collect(), history.count)
}

/// Has `listener` called with each later error, until the returned key is given to [`stop_listening`].
pub fn listen(listener: Listener) -> usize {
    let mut history = HISTORY.lock();
    history.last_listener += 1;
    let key = history.last_listener;
    history.listeners.insert(key, listener);
    key
}

pub fn stop_listening(key: usize) -> bool {
    HISTORY.lock().listeners.remove(&key).is_some()
}
