//! What the user sees while the program waits for the compiler.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use cpp_demangle::{DemangleOptions, Symbol};

use super::interrupt::Watch;
use crate::log;

/// For all of a process's waits together: a hundred short ones are as puzzling as a long one.
const SILENCE: Duration = Duration::from_secs(2);

/// A shorter wait would only make the terminal flicker.
const SHORTEST_SHOWN: Duration = Duration::from_millis(50);

const NAME_LENGTH: usize = 60;

static WAITED_MICROSECONDS: AtomicU64 = AtomicU64::new(0);

pub struct Wait<'a> {
    kernel: &'a str,
    start: Instant,
    shows_progress: bool,
    is_on_screen: bool,
    interrupts: Option<Watch>,
}

impl<'a> Wait<'a> {
    pub fn begin(kernel: &'a str, shows_progress: bool) -> Self {
        Self { kernel, start: Instant::now(), shows_progress, is_on_screen: false, interrupts: Watch::begin() }
    }

    /// See [`ptx_jit::Patience`].
    pub fn tick(&mut self) -> ControlFlow<()> {
        static NOTICE: Once = Once::new();
        let own = self.start.elapsed();
        let all = own + Duration::from_micros(WAITED_MICROSECONDS.load(Ordering::Relaxed));
        if self.shows_progress && all >= SILENCE {
            let name = short_name(self.kernel);
            NOTICE.call_once(|| {
                log::tell_once(format!(
                    "compiling kernel `{name}`; each is compiled on first use and then cached, and \
                     `carmine precompile` does that beforehand"
                ));
            });
            if own >= SHORTEST_SHOWN && has_terminal() {
                self.is_on_screen = true;
                show(&format!(" [carmine: compiling {name}, {} s; {} s in all]", own.as_secs(), all.as_secs()));
            }
        }
        if self.interrupts.as_mut().is_some_and(Watch::ends_wait) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        WAITED_MICROSECONDS.fetch_add(self.start.elapsed().as_micros() as u64, Ordering::Relaxed);
        if self.is_on_screen {
            show("");
        }
    }
}

/// Whether stderr is a terminal that can move its cursor, and the program is in its foreground.
fn has_terminal() -> bool {
    // SAFETY: the calls take numbers.
    let is_in_front = unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() };
    is_in_front && std::env::var_os("TERM").is_some_and(|kind| kind != "dumb")
}

/// Puts the text after the cursor, without wrapping, and the cursor back. So a line that the program has begun
/// survives.
fn show(text: &str) {
    // A closed stderr is the program's choice.
    let _ = io::stderr().write_all(format!("\x1b7\x1b[?7l\x1b[K{text}\x1b8\x1b[?7h").as_bytes());
}

/// A C++ kernel's name can run to thousands of characters, nearly all of them template arguments.
fn short_name(kernel: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let readable = Symbol::new(kernel).ok().and_then(|symbol| symbol.demangle(&options).ok());
    readable.as_deref().unwrap_or(kernel).chars().take_while(|&letter| letter != '<').take(NAME_LENGTH).collect()
}
