//! libcusparse.

#[macro_use]
pub mod objects;

mod exports;
mod handle;
mod properties;
mod release;

#[allow(unused_imports, reason = "for cuSOLVER")]
pub use properties::MatDescr;

/// Every entry point, under its C name.
pub mod entry {
    pub use super::handle::entry::*;
    pub use super::properties::entry::*;
    pub use super::release::{newest::*, timeless::*};
}
