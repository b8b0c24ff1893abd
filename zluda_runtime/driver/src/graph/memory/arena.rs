//! Where a graph's allocations lie. One may take the addresses of others whose free nodes come before it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Allocation, Class, Lease};
use crate::error::Result;
use crate::graph::{Dependency, Topology};

const ALIGNMENT: usize = 512;

/// Enough for a capture whose streams take turns at allocating.
const REMEMBERED_SEARCHES: usize = 16;

#[derive(Default)]
pub struct Arena {
    parts: Vec<Part>,
    /// The latest allocation nodes, each with the free nodes before it. A search need not go past them.
    searches: VecDeque<(u32, FxHashSet<u32>)>,
    /// The allocations that the graph frees, by their place in memory. Its free nodes keep them there.
    freed: FxHashSet<usize>,
}

struct Part {
    lease: Arc<Lease>,
    /// No address from here on has been used.
    top: u64,
    /// By start.
    gaps: BTreeMap<u64, Gap>,
}

#[derive(Clone, Copy)]
struct Gap {
    end: u64,
    free_node: u32,
}

impl Arena {
    /// Finds room for the node that the graph is to get next. `lease` gives a region of at least so many bytes.
    pub(super) fn place(
        &mut self,
        topology: &Topology,
        after: &[Dependency],
        class: &Class,
        size: usize,
        lease: impl FnOnce(usize) -> Result<Arc<Lease>>,
    ) -> Result<(Arc<Lease>, u64)> {
        let (size, frees) = (size.next_multiple_of(ALIGNMENT), self.frees_before(topology, after));
        let mut parts = self.parts.iter().enumerate().filter(|(_, part)| part.lease.region.class == *class);
        let (index, address) = match parts.find_map(|(index, part)| Some((index, part.find(size, &frees)?))) {
            Some(found) => found,
            None => {
                let lease = lease(size)?;
                let top = lease.region.start;
                self.parts.push(Part { lease, top, gaps: BTreeMap::new() });
                (self.parts.len() - 1, top)
            }
        };
        self.parts[index].take(address, address + size as u64);
        self.searches.push_front((topology.next_index(), frees));
        self.searches.truncate(REMEMBERED_SEARCHES);
        Ok((Arc::clone(&self.parts[index].lease), address))
    }

    /// Says whether this is the graph's first free node for the allocation.
    pub(super) fn admit_free(&mut self, allocation: &Allocation) -> bool {
        self.freed.insert(std::ptr::from_ref(allocation) as usize)
    }

    /// Lets the nodes after `free_node` have the addresses of one of the graph's own allocations.
    pub fn release(&mut self, allocation: &Allocation, free_node: u32) {
        let end = allocation.address + allocation.size.next_multiple_of(ALIGNMENT) as u64;
        if let Some(part) = self.parts.iter_mut().find(|part| Arc::ptr_eq(&part.lease, &allocation.lease)) {
            part.gaps.insert(allocation.address, Gap { end, free_node });
        }
    }

    /// The free nodes that have left a gap, and are among `after` or come before one of them.
    fn frees_before(&self, topology: &Topology, after: &[Dependency]) -> FxHashSet<u32> {
        let wanted: FxHashSet<u32> =
            self.parts.iter().flat_map(|part| part.gaps.values()).map(|gap| gap.free_node).collect();
        let (mut reached, mut pending) = (FxHashSet::default(), after.to_vec());
        // Only an edge that was added later leads back from an older node, and to miss one costs no more than memory.
        let oldest = wanted.iter().copied().min().unwrap_or(u32::MAX);
        while let Some(Dependency { on, .. }) = pending.pop() {
            if on < oldest || !reached.insert(on) {
                continue;
            }
            // If a search's node was refused, another has got its index.
            let allocates = topology.vertex(on).is_ok_and(|vertex| vertex.work.allocates().is_some());
            match self.searches.iter().find(|&&(node, _)| allocates && node == on) {
                Some((_, frees)) => reached.extend(frees),
                None => pending.extend(topology.dependencies(on)),
            }
        }
        &wanted & &reached
    }
}

impl Part {
    /// The lowest address with room, in neighbouring gaps that `frees` left and above the top.
    fn find(&self, size: usize, frees: &FxHashSet<u32>) -> Option<u64> {
        let region = &self.lease.region;
        let usable = self.gaps.iter().filter(|(_, gap)| frees.contains(&gap.free_node));
        let mut run = 0..0;
        usable.map(|(&start, gap)| start..gap.end).chain(std::iter::once(self.top..region.addresses().end)).find_map(
            |next| {
                run = if run.end == next.start { run.start..next.end } else { next };
                // A copy is split where pages meet, which is spared the allocations that are small beside a page.
                let (slots, page) = (region.slots_of(run.start, size), region.class.page);
                let skips = size <= page / 4 && slots.len() > 1;
                let start = if skips { region.start + ((slots.start + 1) * page) as u64 } else { run.start };
                (start + size as u64 <= run.end).then_some(start)
            },
        )
    }

    fn take(&mut self, start: u64, end: u64) {
        let touched = self.gaps.range(..end).rev().take_while(|(_, gap)| gap.end > start);
        for (first, gap) in touched.map(|(&first, &gap)| (first, gap)).collect::<Vec<_>>() {
            self.gaps.remove(&first);
            let remains = [(first, Gap { end: start, ..gap }), (end, gap)];
            self.gaps.extend(remains.into_iter().filter(|(first, gap)| *first < gap.end));
        }
        self.top = self.top.max(end);
    }
}
