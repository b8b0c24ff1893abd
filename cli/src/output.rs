//! The standard output, which may be a file on a full disk.

use std::io::{self, Write};

use anyhow::{Context, Result};

/// Unlike `print!`, this neither panics nor leaves the end in a buffer, whose failure nobody would hear of.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout();
    out.write_all(bytes.as_ref()).and_then(|()| out.flush()).context("cannot write to the standard output")
}
