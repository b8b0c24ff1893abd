//! The capture format, as docs/captures.md describes it.
//!
//! Users keep captures, so whatever a release has written must open in every later one: add fields and events, and
//! never change the meaning of those that exist. A capture may come from anywhere, so a reader trusts no size, offset
//! or name in it.

pub mod calls;
mod entry;
mod error;
mod event;
pub mod failure;
mod files;
mod folder;
mod journal;
mod log;
mod memory;
mod settings;
mod spool;

pub use entry::{CallArgument, RawCall, Value};
pub use error::{Error, Result};
pub use event::{Argument, Change, Event, Inputs, Launch, Module, Outcome, Region, Shape, Start, UnitId};
pub use folder::{Capture, Process};
pub use journal::Events;
pub use log::{Flusher, Log};
pub use memory::{CHUNK_SIZE, ChunkId, ChunkReader, ChunkWriter, word_offsets, words};
pub use settings::Settings;

/// The version that is written, and the newest that can be read.
pub const VERSION: u32 = 1;
