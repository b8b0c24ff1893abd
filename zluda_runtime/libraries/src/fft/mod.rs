//! libcufft.

pub mod entry;
mod exports;
mod plan;
mod shape;
