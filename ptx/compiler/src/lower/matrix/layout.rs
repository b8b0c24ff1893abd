//! Where a lane's elements are in a tile: see [`Geometry`].

pub use ptx_ir::matrix::{Geometry, Tile};

use crate::emit::{Emitter, Value};

/// A lane's place in every tile.
#[derive(Clone, Copy)]
pub struct Place<'c> {
    pub quad: Value<'c>,
    pub member: Value<'c>,
}

impl<'c> Place<'c> {
    pub fn new(e: &Emitter<'c>) -> Self {
        let lane = e.lane();
        Self { quad: e.lshr(lane, 2), member: e.and(lane, 3) }
    }
}
