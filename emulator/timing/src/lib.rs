//! A model of the time that AMDGPU code takes. `docs/emulator.md` gives its rules and its limits.
//!
//! It works in three stages, so that the host's threads and the order in which waves really ran cannot change it:
//! 1. Each block of code gets a [`Schedule`], once: what it asks of each pipeline, and how long its own register
//!    dependences hold it up.
//! 2. A running wave leaves a [`Trace`] of its blocks, and of what the [`Meter`] made of each access's addresses.
//! 3. The [`Timeline`] replays finished groups in order, with resident waves competing for the pipelines.

mod capacity;
mod cost;
mod family;
mod meter;
mod multiprocessor;
mod replay;
mod schedule;
mod tally;
mod timeline;
mod trace;

pub use capacity::{Demand, GroupShape, Room};
pub use family::waves_per_simd;
pub use meter::{AccessCycles, Footprint, Meter};
pub use schedule::Schedule;
pub use tally::ByPipeline;
pub use timeline::{Report, Timeline};
pub use trace::Trace;
