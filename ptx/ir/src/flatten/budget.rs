//! Chooses the functions to inline, so that a tree of calls cannot make a kernel grow without bound.

use crate::{FunctionId, Program};

/// If inlining everything would give the kernel more blocks than this, only small functions are inlined.
const MOST_BLOCKS: usize = 20_000;
const SMALL_BLOCKS: usize = 32;

/// For each function, by index, whether it is inlined. It must be `wanted`, and not one that `recurses`.
pub fn inlined(program: &Program, wanted: &[bool], recurses: &[bool]) -> Vec<bool> {
    let up_to = |largest| Sizes { program, wanted, recurses, largest, known: vec![None; wanted.len()] };
    let mut sizes = up_to(usize::MAX);
    let bodies = program.functions.ids().filter(|&id| id == Program::KERNEL || recurses[id.index()]);
    if bodies.map(|id| sizes.of(id)).fold(0, usize::saturating_add) > MOST_BLOCKS {
        sizes = up_to(SMALL_BLOCKS);
    }
    program.functions.ids().map(|id| sizes.inlined_size(id).is_some()).collect()
}

struct Sizes<'a> {
    program: &'a Program,
    wanted: &'a [bool],
    recurses: &'a [bool],
    /// The largest function that is inlined.
    largest: usize,
    known: Vec<Option<usize>>,
}

impl Sizes<'_> {
    /// Its blocks, with all that is inlined into it. A call adds two of its own.
    fn of(&mut self, id: FunctionId) -> usize {
        if let Some(size) = self.known[id.index()] {
            return size;
        }
        let function = &self.program.functions[id];
        let added = function.callees().filter_map(|callee| self.inlined_size(callee));
        let size = added.fold(function.blocks.len(), |size, added| size.saturating_add(added).saturating_add(2));
        *self.known[id.index()].insert(size)
    }

    fn inlined_size(&mut self, id: FunctionId) -> Option<usize> {
        let can_inline = self.wanted[id.index()] && !self.recurses[id.index()];
        can_inline.then(|| self.of(id)).filter(|&size| size <= self.largest)
    }
}
