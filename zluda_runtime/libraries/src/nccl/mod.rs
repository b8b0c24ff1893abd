//! libnccl, over RCCL. See docs/libraries/nccl.md.
//!
//! RCCL has NCCL's interface, but knows only HIP's devices and streams, and a stream of the driver's has one of HIP's
//! only while a call of ours is running in it. So nothing goes to RCCL when the program asks for it. Each call is added
//! to the thread's `group`, if need be a group of one, and the end of that hands everything over at once: first the
//! `change`s that make communicators, then a `batch` of `transfer`s for each communicator, and last the `ending`s.

mod batch;
mod change;
mod communicator;
mod config;
mod device;
mod ending;
pub mod entry;
mod exports;
mod group;
mod status;
mod stream;
mod transfer;
