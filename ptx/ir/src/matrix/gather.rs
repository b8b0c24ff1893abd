//! Makes fragments. Best is to make the values in the wanted layout to begin with: to compute them from fragments of
//! their operands, to carry them round a loop so, or to load them so. Only what is left is exchanged between lanes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Fragment;
use super::accesses::Runs;
use super::cores::Tiling;
use super::fragment::{Layout, Source, Values};
use super::isomorphism::{Facts, Isomorphism, Kind};
use super::loads::Loads;
use super::packs::{PackId, Packs};
use super::symmetry::Symmetry;
use crate::flow::Node;
use crate::ssa::{Affines, Byte, Bytes, Divergence, NodeId, Place, Ssa, Table, untyped};
use crate::{Action, Arena, Id, RegisterId, Variable};

/// Beyond this, to hand a value round costs less than several steps in every lane that needs it.
const MOST_DUPLICATION: usize = 2;
/// How far to go in computing again what the kernel needs in PTX's layout too.
const MOST_REPEATED: u32 = 2;

pub struct Gatherer<'a> {
    pub ssa: &'a mut Ssa,
    pub facts: Facts<'a>,
    pub affines: Affines<'a>,
    pub tiling: Tiling,
    pub packs: Packs,
    pub runs: Runs,
    pub loads: Loads,
    pub tabulated: FxHashMap<(Table, u32, Node), RegisterId>,
    /// By block, in order.
    pub pinned_nodes: Vec<Vec<NodeId>>,
    /// By node: something other than a product or a pack needs it.
    is_needed: Vec<bool>,
    symmetry: Symmetry,
    /// The registers that hold each fragment, in blocks of which none dominates a later one.
    made: FxHashMap<Fragment, SmallVec<[(RegisterId, Node); 1]>>,
    phis: FxHashMap<(Vec<Bytes>, Layout), RegisterId>,
    exchange_counts: FxHashMap<(Values, u32), u32>,
}

impl<'a> Gatherer<'a> {
    pub fn new(
        ssa: &'a mut Ssa,
        variables: &'a Arena<Variable>,
        facts: Facts<'a>,
        packs: Packs,
        tiling: Tiling,
    ) -> Self {
        let is_product = |value| matches!(ssa.instruction(value), Some(at) if matches!(at.action, Action::Fragment(_)));
        let is_needed = ssa.needed(|value| packs.contains(value) || is_product(value));
        let affines = Affines::new(variables, facts.tables, facts.divergences, facts.scope);
        let mut pinned_nodes = vec![Vec::new(); ssa.flow.len()];
        for id in ssa.in_order().into_iter().filter(|&id| ssa.nodes[id].is_pinned()) {
            pinned_nodes[ssa.nodes[id].place.block()].push(id);
        }
        let (runs, loads, tabulated, made, phis, exchange_counts) = Default::default();
        Self {
            symmetry: Symmetry::new(ssa, variables, facts),
            ssa,
            facts,
            affines,
            tiling,
            packs,
            runs,
            loads,
            pinned_nodes,
            tabulated,
            is_needed,
            made,
            phis,
            exchange_counts,
        }
    }

    /// A register that holds `values` in `layout`, for a reader in `block`.
    pub fn gather(&mut self, values: &[RegisterId], layout: &Layout, block: Node) -> RegisterId {
        let mut fragment = Fragment::new(values, layout);
        if let [only] = *fragment.values
            && !self.packs.contains(only)
        {
            let is_uniform_in_warp = self.facts.divergences.value(only) <= Divergence::Warp;
            let is_own = |(lane, source): (usize, Source)| {
                if is_uniform_in_warp { lane / 32 == source.lane() / 32 } else { lane == source.lane() }
            };
            if self.facts.is_uniform(only) || layout.sources().enumerate().all(is_own) {
                return only;
            }
            if is_uniform_in_warp {
                fragment.layout = fragment.layout.map(|source| Source::new(0, source.lane() & 32));
            }
        }
        if fragment.values.iter().all(|&value| self.symmetry.holds(value)) {
            fragment.layout = fragment.layout.map(|source| Source::new(source.value(), source.lane() & !1));
        }
        let mut made = self.made.get(&fragment).into_iter().flatten();
        if let Some(&(register, _)) = made.find(|(_, place)| self.ssa.dominates(*place, block)) {
            return register;
        }
        let register = self.remake(&fragment, block).unwrap_or_else(|| self.exchange(&fragment, block));
        let place = if self.ssa.is_defined(register) { self.ssa.place(register).block() } else { block };
        self.made.entry(fragment).or_default().push((register, place));
        register
    }

    /// Those that a layout covers.
    pub fn lanes(&self) -> usize {
        self.tiling.core.lanes()
    }

    pub fn in_thread_layout(&mut self, value: RegisterId, block: Node) -> RegisterId {
        self.gather(&[value], &Layout::identity(self.lanes()), block)
    }

    /// One of the registers that hold a pack.
    pub fn word(&mut self, pack: PackId, index: usize) -> RegisterId {
        if let Some(word) = self.packs.all[pack].words[index] {
            return word;
        }
        let values = self.packs.all[pack].values.clone();
        let (layout, block) = (self.tiling.sums(values.len(), index), self.ssa.place(values[0]).block());
        let isomorphism = self.facts.isomorphism(self.ssa, &values).expect("a pack is isomorphic");
        // The phi comes before its operands, which may lead back to it.
        if let Kind::Phi = isomorphism.kind {
            let phi = self.ssa.add_phi(self.ssa.ty(values[0]), block);
            self.packs.all[pack].words[index] = Some(phi);
            self.fill_phi(phi, |gatherer, edge, from| gatherer.gather(&isomorphism.operands[edge], &layout, from));
            return phi;
        }
        let word = self.recompute(&values, &isomorphism, &layout);
        *self.packs.all[pack].words[index].get_or_insert(word)
    }

    /// Gives what still reads packs, of the nodes that were there before, their values in PTX's layout.
    pub fn finish(mut self, originals: &[NodeId]) {
        let mut replacements = Vec::new();
        for &id in originals {
            let (node, block) = (&self.ssa.nodes[id], self.ssa.nodes[id].place.block());
            let is_gone = !node.is_pinned() && node.results().into_iter().all(|result| self.packs.contains(result));
            let (is_phi, mut reads) = (node.instruction().is_none(), node.reads());
            if !is_gone && reads.iter().any(|&value| self.packs.contains(value)) {
                for (edge, value) in reads.iter_mut().enumerate() {
                    *value = self
                        .in_thread_layout(*value, if is_phi { self.ssa.flow.predecessors(block)[edge] } else { block });
                }
                replacements.push((id, reads));
            }
        }
        for block in self.ssa.flow.order().to_vec() {
            let mut terminator = self.ssa.function.blocks[Id::new(block)].terminator.clone();
            terminator
                .register_mut()
                .into_iter()
                .for_each(|condition| *condition = self.in_thread_layout(*condition, block));
            self.ssa.function.blocks[Id::new(block)].terminator = terminator;
        }
        let needed: Vec<_> = originals.iter().copied().filter(|id| self.is_needed[id.index()]).collect();
        self.load_tiles_in_place(&needed);
        replacements.into_iter().for_each(|(id, reads)| self.ssa.nodes[id].set_reads(reads));
        self.align_for_pairs();
        self.loads.finish(self.ssa, &self.runs);
    }

    /// Makes a fragment without its values.
    fn remake(&mut self, Fragment { values, layout }: &Fragment, block: Node) -> Option<RegisterId> {
        let bits = self.ssa.ty(values[0]).bits();
        if let Some(tables) = values.iter().map(|&value| self.facts.tables.get(value)).collect::<Option<Vec<_>>>() {
            return Some(self.tabulate(&layout.apply(&tables), bits, block));
        }
        if values.iter().any(|&value| self.packs.contains(value)) {
            return None;
        }
        if let Some(made) = self.words_of(values).and_then(|words| self.load_or_carry(&words, layout)) {
            return Some(made);
        }
        if let Some(sum) = self.sum_of_values(values, layout) {
            return Some(self.add_up(&sum, block));
        }
        let isomorphism = self.facts.isomorphism(self.ssa, values).filter(|found| !matches!(found.kind, Kind::Phi))?;
        let is_cheap = layout.duplication() <= MOST_DUPLICATION
            || isomorphism.operands.iter().all(|operand| self.is_at_hand(operand));
        let pays = is_cheap && self.exchanges_to_recompute(values, 0).is_some();
        pays.then(|| self.recompute(values, &isomorphism, layout))
    }

    fn recompute(&mut self, values: &[RegisterId], isomorphism: &Isomorphism, layout: &Layout) -> RegisterId {
        let block = self.ssa.place(values[0]).block();
        if let Kind::Shuffle(lanes) = isomorphism.kind {
            let shuffled = |source: Source| {
                Source::new(source.value(), source.lane() & 32 | usize::from(lanes[source.lane() % 32]))
            };
            return self.gather(&isomorphism.operands[0], &layout.map(shuffled), block);
        }
        let reads: Vec<_> = isomorphism.operands.iter().map(|operand| self.gather(operand, layout, block)).collect();
        let mut instruction = self.ssa.instruction(values[0]).expect("only an instruction is lane-wise").clone();
        let mut result = values[0];
        instruction.for_each_written_mut(|register| {
            let fresh = self.ssa.function.add_register(self.ssa.ty(*register));
            if std::mem::replace(register, fresh) == values[0] {
                result = fresh;
            }
        });
        // The program's order leaves independent work between an instruction and its user; one by demand would not.
        let place = values.iter().map(|&value| self.ssa.place(value)).fold(Place::start_of(block), Ord::max);
        let id = self.ssa.add_instruction(instruction, place);
        self.ssa.nodes[id].set_reads(reads);
        result
    }

    /// How many exchanges it takes, as often as these values are made, to make them from their operands. `None` if it
    /// is better to exchange the values themselves. `repeated` counts the steps so far that the kernel makes anyway.
    fn exchanges_to_recompute(&mut self, values: &[RegisterId], repeated: u32) -> Option<u32> {
        let is_needed =
            values.iter().any(|&value| self.is_needed.get(self.ssa.definition(value).index()) != Some(&false));
        let repeated = Some(repeated + u32::from(is_needed)).filter(|&repeated| repeated <= MOST_REPEATED)?;
        let depth = self.ssa.loop_depth(self.ssa.place(values[0]).block());
        let operands = self.facts.isomorphism(self.ssa, values)?.operands;
        let mut count = 0;
        for operand in operands {
            let is_invariant = operand.iter().all(|&value| self.ssa.loop_depth(self.ssa.place(value).block()) < depth);
            count += if is_invariant { 0 } else { self.exchanges_to_gather(operand, repeated) };
        }
        (count <= u32::from(!is_needed)).then_some(count)
    }

    fn exchanges_to_gather(&mut self, values: Values, repeated: u32) -> u32 {
        if let Some(&count) = self.exchange_counts.get(&(values.clone(), repeated)) {
            return count;
        }
        let count = if self.is_at_hand(&values) {
            0
        } else if values.iter().any(|&value| self.packs.contains(value)) {
            1
        } else if self.ssa.instruction(values[0]).is_some() {
            self.exchanges_to_recompute(&values, repeated).unwrap_or(1)
        } else {
            1
        };
        self.exchange_counts.insert((values, repeated), count);
        count
    }

    /// Whether these values can be had in any layout, with no work of their own.
    fn is_at_hand(&self, values: &[RegisterId]) -> bool {
        let is_stored = |words: Vec<Bytes>| self.load_segment(&words).is_some() || self.phi_block(&words).is_some();
        values.iter().all(|&value| self.facts.is_uniform(value) || self.facts.tables.get(value).is_some())
            || !values.iter().any(|&value| self.packs.contains(value)) && self.words_of(values).is_some_and(is_stored)
    }

    /// Where the bytes of each value were first made. Compilers take words apart for no better reason than a phi.
    fn words_of(&self, values: &[RegisterId]) -> Option<Vec<Bytes>> {
        let word = |&value: &RegisterId| self.ssa.bytes(value).into_iter().map(|byte| self.trace(byte)).collect();
        matches!(self.ssa.ty(values[0]).bits(), 16..=64).then(|| values.iter().map(word).collect())
    }

    pub fn trace(&self, byte: Byte) -> Byte {
        self.ssa.trace(byte, |value| self.packs.contains(value))
    }

    fn load_or_carry(&mut self, words: &[Bytes], layout: &Layout) -> Option<RegisterId> {
        self.load(words, layout).or_else(|| Some(self.carry(words, layout, self.phi_block(words)?)))
    }

    /// The block whose phis all these bytes come from, if all lanes enter it together.
    fn phi_block(&self, words: &[Bytes]) -> Option<Node> {
        let block = self.ssa.place(words[0][0].source()?.0).block();
        let is_phi = |(value, _)| {
            !self.packs.contains(value)
                && self.ssa.instruction(value).is_none()
                && self.ssa.place(value).block() == block
        };
        let is_together = self.facts.divergences.entry(&self.ssa.flow, block) <= self.facts.scope;
        (is_together && words.iter().flatten().filter_map(|byte| byte.source()).all(is_phi)).then_some(block)
    }

    /// One phi, in `layout`, for bytes of any number of phis.
    fn carry(&mut self, words: &[Bytes], layout: &Layout, block: Node) -> RegisterId {
        let key = (words.to_vec(), layout.clone());
        if let Some(&phi) = self.phis.get(&key) {
            return phi;
        }
        let on_edge = |edge: usize| {
            let earlier = |(phi, index)| self.trace(Byte::Of(self.ssa.node(phi).reads()[edge], index));
            words
                .iter()
                .map(|word| word.iter().map(|byte| byte.source().map_or(Byte::Zero, earlier)).collect())
                .collect()
        };
        let edges: Vec<Vec<Bytes>> = (0..self.ssa.flow.predecessors(block).len()).map(on_edge).collect();
        if !self.tiling.core.prefetches()
            && let Some(loaded) = self.reload(&edges, layout, block)
        {
            return *self.phis.entry(key).or_insert(loaded);
        }
        let phi = self.ssa.add_phi(untyped(8 * words[0].len() as u32), block);
        self.phis.insert(key, phi);
        self.fill_phi(phi, |gatherer, edge, from| {
            let words = &edges[edge];
            gatherer.load_or_carry(words, layout).unwrap_or_else(|| {
                let values: Values = words.iter().map(|word| gatherer.assemble(word, from)).collect();
                gatherer.gather(&values, layout, from)
            })
        });
        phi
    }

    /// A value of these bytes.
    fn assemble(&mut self, word: &[Byte], block: Node) -> RegisterId {
        match word[0] {
            Byte::Of(value, _) if *self.ssa.bytes(value) == *word => value,
            _ => {
                let mut own = |(value, index)| Byte::Of(self.in_thread_layout(value, block), index);
                let bytes: Bytes = word.iter().map(|byte| byte.source().map_or(Byte::Zero, &mut own)).collect();
                self.ssa.concatenate(&bytes, Place::on_demand(block))
            }
        }
    }

    /// `incoming` gets the number of each edge, and the block that it comes from.
    pub fn fill_phi(&mut self, phi: RegisterId, mut incoming: impl FnMut(&mut Self, usize, Node) -> RegisterId) {
        let edges = self.ssa.flow.predecessors(self.ssa.place(phi).block()).to_vec();
        let values = edges.into_iter().enumerate().map(|(edge, from)| incoming(self, edge, from)).collect();
        self.ssa.set_incoming(phi, values);
    }
}
