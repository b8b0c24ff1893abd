//! Device code, from an image to something that can be launched.
//!
//! | | In the process | In one context |
//! | --- | --- | --- |
//! | Some PTX | [`Library`] | [`Module`], which has the variables |
//! | An entry point of it | [`Kernel`], which is compiled | [`Function`], which is loaded |
//!
//! A module that a program loads directly has a library to itself. Everything is made when first asked for, so the cost
//! of a large binary is that of the kernels it runs. Objects point at their owners and know their parts by handle.

mod function;
mod image;
mod kernel;
mod library;
mod link;
mod module;
mod occupancy;
mod references;
mod residency;
mod variables;
mod variants;

pub use function::Function;
pub use image::{load_file, load_images, start_compiler};
pub use kernel::Kernel;
pub use library::Library;
pub use link::Link;
pub use module::Module;
pub use residency::Slots;
pub use variables::Placed;
pub use variants::Variant;
