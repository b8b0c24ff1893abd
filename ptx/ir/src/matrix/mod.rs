//! Puts matrix products on AMD's matrix cores, and chooses the layout of every value around them.
//!
//! PTX spreads a matrix over the lanes of a warp in one way, and the cores in others. A [`Fragment`] is some values
//! with a layout: for each lane, which lane's copy of which value it holds. This pass asks for the fragments that the
//! cores need, and makes each in the cheapest way. docs/matrix.md has a worked example.
//!
//! | Step | Does |
//! | --- | --- |
//! | [`strips`] | cuts every shape of product into strips of 8 columns |
//! | [`grids`] | gathers the strips that share factors, to fill an instruction |
//! | [`packs`] | picks the values that stay in the accumulator's layout, through loops and elementwise work |
//! | [`products`] | emits the instructions, and asks for their operands |
//! | [`stores`] | stores packs as they are |
//! | [`gather`] | makes a fragment by computing it in its layout, by [`loads`], or by an [`exchange`] between lanes |
//! | [`prefetch`] | loads a fragment in the round that needs it, rather than carry it from the round before |
//! | [`order`] | keeps few fragments live at once |

mod accesses;
mod cores;
mod exchange;
mod fragment;
mod gather;
mod geometry;
mod grids;
mod isomorphism;
mod loads;
mod order;
mod origin;
mod packs;
mod prefetch;
mod products;
mod saturation;
mod step;
mod stores;
mod strips;
mod sums;
mod symmetry;

pub use cores::Core;
use fragment::Fragment;
pub use geometry::{Geometry, Tile};
pub use origin::{packed_stride, runs_along_lines};
use ptx_abi::Target;
pub(crate) use saturation::drop_needless_clamps;
pub use step::{Factors, FragmentOp, FragmentStep};

use self::gather::Gatherer;
use self::isomorphism::Facts;
use self::packs::{Depths, Packs};
use self::strips::Strip;
pub(crate) use self::strips::cut as strips;
use crate::ssa::{Divergences, Ssa, ThreadValues};
use crate::{Arena, Variable};

/// Replaces the strips. Products that could not be cut into any stay as they are, and are multiplied in software.
pub(crate) fn assign_layouts(
    ssa: &mut Ssa,
    strips: Vec<Strip>,
    variables: &Arena<Variable>,
    tables: &ThreadValues,
    divergences: &Divergences,
    target: Target,
) {
    let depths = Depths::new(ssa, &strips);
    let (tiling, grids) = grids::form(ssa, strips, &depths, tables, divergences, target);
    let facts = Facts { tables, divergences, scope: tiling.core.scope() };
    let packs = Packs::grow(ssa, tiling, &grids, &depths, facts);

    let originals = ssa.in_order();
    let mut gatherer = Gatherer::new(ssa, variables, facts, packs, tiling);
    gatherer.multiply(&grids, &depths);
    gatherer.store_packs(&originals);
    gatherer.finish(&originals);
    if !tiling.core.prefetches() {
        order::hoist_products(ssa);
    }
    order::follow_products(ssa);
}
