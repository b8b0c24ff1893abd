//! libcudnn. See docs/libraries/cudnn.md.
//!
//! `entry` turns descriptors and pointers into [`Tensor`]s, and the other modules compute with those through a
//! [`Pass`]. Each computation is written once, and also serves to check its arguments and to size its workspace.

#[macro_use]
mod argument;
#[macro_use]
mod pass;

mod backend;
mod convolution;
pub mod entry;
mod handle;
mod ops;
mod recurrent;
mod release;
mod tensor;
mod walk;

pub use pass::Pass;
pub use tensor::{Tensor, Type};
