//! Text for a terminal.

use std::fmt::Display;
use std::io::{self, Write};

/// Escapes what a terminal would act on. All text that comes from a capture passes through here.
pub fn printable(text: impl Display) -> String {
    let reorders = |letter| matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut safe = String::new();
    for letter in text.to_string().chars() {
        if letter.is_control() || reorders(letter) { safe.extend(letter.escape_default()) } else { safe.push(letter) }
    }
    safe
}

/// Unlike `eprintln!`, this does not panic on a full disk, so the exit status stays what it should be.
pub fn complain(message: impl Display) {
    _ = writeln!(io::stderr(), "zluda_dump: {}", printable(message));
}

/// "1 launch", "2 launches".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number if noun.ends_with("ch") || noun.ends_with('s') => format!("{number} {noun}es"),
        number => format!("{number} {noun}s"),
    }
}
