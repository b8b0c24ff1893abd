//! The backend interface, in which a program describes a graph of operations and asks for an engine to run it.
//!
//! Any descriptor can be built. A graph that we cannot run merely has no engines, which is how frameworks expect to be
//! told to take another way.

mod attributes;
mod engines;
mod plan;

pub use attributes::{Descriptor, Value};
pub use plan::Plan;
