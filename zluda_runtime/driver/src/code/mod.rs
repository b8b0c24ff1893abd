//! Device code, from an image to something that can be launched.
//!
//! | | In the process | In one context |
//! | --- | --- | --- |
//! | Some PTX | [`Library`] | [`Module`], which has the variables |
//! | An entry point of it | [`Kernel`], which is compiled | [`Function`], which is loaded |
//!
//! A module that a program loads directly has a library to itself. Everything is made when first asked for, so the cost
//! of a large binary is that of the kernels it runs. Objects point at their owners and know their parts by handle.

mod forms;
mod function;
mod image;
mod interrupt;
mod kernel;
mod library;
mod link;
mod module;
mod occupancy;
mod python;
mod references;
mod residency;
mod variables;
mod variants;
mod waiting;

pub use function::Function;
pub use image::{compiler_settings, load_file, load_images};
pub use kernel::Kernel;
pub use library::Library;
pub use link::Link;
pub use module::Module;
pub use residency::Slots;
pub use variables::Placed;
pub use variants::Variant;
