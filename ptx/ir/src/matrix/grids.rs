//! Gathers strips into grids, in which every line of the left factor meets every line of the right, and picks the core.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use ptx_abi::Target;
use ptx_abi::hardware::MatrixCores;
use ptx_parser::instruction::matrix::Element;
use rustc_hash::FxHashMap;

use super::cores::Tiling;
use super::fragment::Values;
use super::origin::Origin;
use super::packs::Depths;
use super::strips::{Cell, Line, Strip};
use super::{Core, Factors};
use crate::RegisterId;
use crate::flow::Node;
use crate::ssa::{Divergence, Divergences, Place, Ssa, ThreadValues};

/// Its strips are in one segment, and none depends on another.
#[derive(Clone)]
pub struct Grid {
    pub core: Core,
    /// By line of the right factor, where the program first multiplies it.
    pub places: Vec<Place>,
    pub source_line: u32,
    pub factors: Factors,
    /// As many lines as the tiling has, or fewer.
    pub left: Vec<Line>,
    pub right: Vec<Line>,
    /// By line of the right factor, and then of the left.
    pub cells: Vec<Vec<Cell>>,
}

impl Grid {
    pub fn block(&self) -> Node {
        self.places[0].block()
    }

    /// The values that make up each column of sums, in the order of the rows.
    pub fn columns(&self, of: fn(&Cell) -> [RegisterId; 2]) -> impl Iterator<Item = Values> {
        self.cells
            .iter()
            .flat_map(move |cells| [0, 1].map(|column| cells.iter().map(|cell| of(cell)[column]).collect()))
    }
}

/// One core serves the whole kernel, so that sums have one layout. Products of types that it lacks are scalar.
pub fn form(
    ssa: &Ssa,
    strips: Vec<Strip>,
    depths: &Depths,
    tables: &ThreadValues,
    divergences: &Divergences,
    target: Target,
) -> (Tiling, Vec<Grid>) {
    let has_both_warps = strips.iter().all(|strip| divergences.block(strip.place.block()) <= Divergence::WarpPair);
    let level = |place: Place, cell: &Cell| (place.segment, depths.get(cell.after[0]));
    let bands = group(strips, |strip| (level(strip.place, &strip.cells[0]), strip.factors, strip.left.clone()));
    let bands = bands.into_iter().map(|strips| Grid {
        core: Core::Scalar,
        places: strips.iter().map(|strip| strip.place).collect(),
        source_line: strips[0].source_line,
        factors: strips[0].factors,
        left: strips[0].left.clone(),
        right: strips.iter().map(|strip| strip.right.clone()).collect(),
        cells: strips.into_iter().map(|strip| strip.cells).collect(),
    });
    let stacks = group(bands, |band| {
        (level(band.places[0], &band.cells[0][0]), band.factors, band.right.clone(), band.left.len())
    });

    let fills_32 = |stack: &Vec<Grid>| {
        let Grid { left, right, factors, .. } = &stack[0];
        (stack.len() * left.len()).is_multiple_of(4) && right.len().is_multiple_of(4) && factors.left != Element::F64
    };
    let has_f64 = stacks.iter().any(|stack| stack[0].factors.left == Element::F64);
    let core = match target.hardware().matrix_cores {
        None => Core::Scalar,
        Some(MatrixCores::Wmma11) => Core::Wmma11,
        Some(MatrixCores::Wmma12) => Core::Wmma12,
        // Scalar products need each warp's sums in its own lanes.
        Some(MatrixCores::Mfma(mfma)) if !has_both_warps || has_f64 && !mfma.has_f64 => Core::Mfma4,
        Some(MatrixCores::Mfma(_)) if stacks.iter().all(fills_32) => Core::Mfma32,
        Some(MatrixCores::Mfma(_)) => Core::Mfma16,
    };
    let suits = |tiling: &Tiling, stack: &Vec<Grid>| {
        let (lines, tile) = (stack.len() * stack[0].left.len(), stack[0].left[0][0]);
        let origin = depths.get(tile).is_none().then(|| Origin::behind(ssa, tables, divergences, tile)).flatten();
        lines.is_multiple_of(tiling.lines()) && origin.is_some_and(|origin| origin.transposes())
    };
    let mut tilings = [4, 2].map(|row_ways| Tiling { core, row_ways }).into_iter();
    let tiling = tilings.find(|tiling| stacks.iter().all(|stack| suits(tiling, stack)));
    let tiling = tiling.unwrap_or(Tiling { core, row_ways: 1 });
    let grids = stacks.iter().flat_map(|stack| stack.chunks(tiling.lines() / stack[0].left.len()));
    (tiling, grids.map(|bands| stacked(bands, core)).collect())
}

fn stacked(bands: &[Grid], core: Core) -> Grid {
    let is_on_core = match (core, bands[0].factors.left) {
        (Core::Wmma11 | Core::Wmma12, element) => element.bits() <= 16,
        (Core::Mfma4, element) => element != Element::F64,
        (Core::Mfma16 | Core::Mfma32 | Core::Scalar, _) => true,
    };
    let mut grid = Grid { core: if is_on_core { core } else { Core::Scalar }, ..bands[0].clone() };
    for band in &bands[1..] {
        grid.left.extend_from_slice(&band.left);
        grid.cells.iter_mut().zip(&band.cells).for_each(|(cells, more)| cells.extend(more));
    }
    grid
}

/// Keeps the order of the items within each group, and of the groups' first items.
fn group<T, K: Eq + Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), FxHashMap::<K, usize>::default());
    for item in items {
        match places.entry(key(&item)) {
            Entry::Occupied(place) => groups[*place.get()].push(item),
            Entry::Vacant(place) => {
                place.insert(groups.len());
                groups.push(vec![item]);
            }
        }
    }
    groups
}
