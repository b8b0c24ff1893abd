//! Converts between layouts by moving values between lanes.

use super::fragment::{Layout, Source};
use super::gather::Gatherer;
use super::{Fragment, FragmentOp};
use crate::RegisterId;
use crate::flow::Node;
use crate::ssa::{Place, Table, untyped};

impl Gatherer<'_> {
    pub fn exchange(&mut self, fragment: &Fragment, reader: Node) -> RegisterId {
        let Fragment { values: holders, layout } = self.holders(fragment);
        let block = self.exchange_block(&fragment.values, reader);
        let (place, ty) = (Place::on_demand(block), untyped(self.ssa.ty(holders[0]).bits()));
        let lanes = layout.table(|source| source.lane() as u64);
        let mut gathered = None;
        for (index, mut holder) in holders.into_iter().enumerate() {
            if !layout.is_in_place() && !self.facts.is_uniform(holder) {
                let arguments = vec![holder.into(), self.tabulate(&lanes, 32, block).into()];
                let permute = FragmentOp::Permute(layout.sources().map(|source| source.lane() as u8).collect());
                holder = self.ssa.function.add_register(ty);
                self.ssa.add_instruction(permute.with(&[holder], arguments, 0), place);
            }
            gathered = Some(gathered.map_or(holder, |others| {
                let is_wanted = self.tabulate(&layout.table(|source| (source.value() == index).into()), 1, block);
                self.ssa.select(is_wanted, holder, others, place)
            }));
        }
        gathered.expect("a fragment has values")
    }

    /// The same fragment, in terms of the registers that really hold its values.
    fn holders(&mut self, Fragment { values, layout }: &Fragment) -> Fragment {
        let (tiling, mut holders) = (self.tiling, Vec::new());
        let mut sources = layout.sources();
        let layout = Layout::new(self.lanes(), |own| {
            let source = sources.next().expect("a layout covers the core's lanes");
            let (holder, lane) = match self.packs.find(values[source.value()]) {
                None => (values[source.value()], source.lane()),
                Some((pack, line)) => {
                    let (word, lane) = tiling.find_sum(self.packs.all[pack].values.len(), line, source.lane(), own);
                    (self.word(pack, word), lane)
                }
            };
            holders.push(holder);
            Source::new(own, lane)
        });
        Fragment::new(&holders, &layout)
    }

    /// Between the values and their reader, the last of the blocks that all lanes run and that are in fewest loops.
    /// For a pack it is the first of those since any loop, where its exchanges overlap and free its registers.
    fn exchange_block(&self, values: &[RegisterId], reader: Node) -> Node {
        let is_after_values =
            |block| values.iter().all(|&value| self.ssa.dominates(self.ssa.place(value).block(), block));
        let above =
            |&block: &Node| Some(self.ssa.dominators[block]).filter(|&next| next != block && is_after_values(next));
        let candidates = std::iter::successors(Some(reader), above).filter(|&block| self.facts.is_converged(block));
        let candidates: Vec<_> = candidates.map(|block| (self.ssa.loop_depth(block), block)).collect();
        let fewest = candidates.iter().map(|&(depth, _)| depth).min();
        let is_best = |&&(depth, _): &&(usize, Node)| Some(depth) == fewest;
        let mut best = candidates.iter().skip_while(|at| !is_best(at)).take_while(is_best);
        let chosen = if values.iter().all(|&value| self.packs.contains(value)) { best.last() } else { best.next() };
        chosen.expect("the reader's block, or a pack's, is converged").1
    }

    pub fn tabulate(&mut self, table: &Table, bits: u32, block: Node) -> RegisterId {
        let (key, shape) = ((table.clone(), bits, block), self.facts.tables.shape);
        *self.tabulated.entry(key).or_insert_with(|| self.ssa.tabulate(table, bits, shape, Place::on_demand(block)))
    }
}
