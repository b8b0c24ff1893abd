//! Matrix fragments.

mod geometry;

pub use geometry::{Geometry, Tile};
