//! Stores packs from the layout that they are in.

use std::collections::BTreeMap;

use super::accesses::add_fence;
use super::gather::Gatherer;
use super::origin::Origin;
use super::packs::PackId;
use crate::ssa::{Byte, NodeId, NodeKind, low_bits};
use crate::{Instruction, Operand, RegisterId};

/// Stores in one block, with no other access between them, and none to a place that another has.
type Group = Vec<Store>;

struct Store {
    node: NodeId,
    /// That of its first byte.
    origin: Origin,
    values: Vec<RegisterId>,
}

impl Gatherer<'_> {
    /// `order` has the nodes by their places.
    pub fn store_packs(&mut self, order: &[NodeId]) {
        let mut group = Group::new();
        for &id in order {
            let node = &self.ssa.nodes[id];
            let is_passive =
                node.instruction().is_none_or(|at| at.effects().is_movable() && at.effects().reads.is_none());
            let store = if is_passive { continue } else { self.store_of_packs(id) };
            if !store.as_ref().is_some_and(|store| group.iter().all(|other| self.are_apart(store, other))) {
                self.replace(std::mem::take(&mut group));
            }
            group.extend(store);
        }
        self.replace(group);
    }

    fn store_of_packs(&self, id: NodeId) -> Option<Store> {
        let node = &self.ssa.nodes[id];
        let origin = Origin::new(self.ssa, self.facts.tables, node, 0, 0).filter(|origin| origin.memory.is_store)?;
        let value = |operand: &Operand| match *operand {
            Operand::Register(value)
                if self.packs.contains(value) && self.ssa.ty(value).bytes() == origin.register_bytes =>
            {
                Some(value)
            }
            _ => None,
        };
        let values = node.instruction()?.operands().1[1].elements().iter().map(value).collect::<Option<_>>()?;
        self.facts.is_converged(node.place.block()).then_some(Store { node: id, origin, values })
    }

    /// Whether two ordinary stores of one block never overlap in a thread.
    fn are_apart(&mut self, a: &Store, b: &Store) -> bool {
        let [first, second] = [a, b].map(|store| store.origin.memory);
        if !a.origin.is_own()
            || !b.origin.is_own()
            || (first.segment.block, first.space) != (second.segment.block, second.space)
        {
            return false;
        }
        let bits = first.address_bits();
        let [here, there] = [a, b].map(|store| self.affines.address(self.ssa, store.origin.address, bits));
        let is_past = |store: &Store, start: u64, other: u64| {
            low_bits(other.wrapping_sub(start), bits) >= store.origin.alignment.into()
        };
        let apart =
            here.table.zip(&there.table, |here, there| (is_past(a, here, there) && is_past(b, there, here)).into());
        here.terms == there.terms && apart.as_constant() == Some(1)
    }

    fn replace(&mut self, mut group: Group) {
        // A store stays as it is unless each of its values is stored, once, with all the others of its pack.
        let members = loop {
            let mut members = BTreeMap::<PackId, Vec<(usize, NodeId, usize)>>::new();
            for Store { node, values, .. } in &group {
                for (register, (pack, line)) in values.iter().filter_map(|&value| self.packs.find(value)).enumerate() {
                    members.entry(pack).or_default().push((line, *node, register));
                }
            }
            members.values_mut().for_each(|stored| stored.sort_unstable());
            let is_whole =
                |pack: PackId| members[&pack].iter().map(|&(line, ..)| line).eq(0..self.packs.all[pack].values.len());
            let count = group.len();
            group.retain(|store| {
                store.values.iter().filter_map(|&value| self.packs.find(value)).all(|(pack, _)| is_whole(pack))
            });
            if group.len() == count {
                break members;
            }
        };
        let Some(memory) = group.last().map(|last| last.origin.memory) else { return };

        let mut bytes = BTreeMap::new();
        for (pack, stored) in members {
            for index in 0..self.core.words() {
                let (word, layout) = (self.word(pack, index), self.core.sums(stored.len(), index));
                for byte in 0..self.ssa.ty(word).bytes() as u8 {
                    let origin = |&(_, node, register): &_| {
                        Origin::new(self.ssa, self.facts.tables, &self.ssa.nodes[node], register, byte)
                    };
                    let mut origins: Vec<Origin> =
                        stored.iter().map(origin).collect::<Option<_>>().expect("these are stores");
                    origins[0].memory = memory;
                    bytes.insert(self.note(&origins, &layout), Byte::Of(word, byte));
                }
            }
        }
        let place = memory.segment.start();
        add_fence(self.ssa, place);
        for (id, run) in self.runs.all.iter().filter(|(_, run)| run.memory == memory) {
            for piece in run.pieces() {
                let data: Vec<Byte> = (piece.offset..).take(piece.size).map(|offset| bytes[&(id, offset)]).collect();
                let words: Vec<_> = data.chunks(4).map(|word| self.ssa.concatenate(word, place)).collect();
                self.ssa.add_instruction(run.access(piece, &words), place);
            }
        }
        add_fence(self.ssa, place);
        for Store { node, .. } in group {
            self.ssa.nodes[node].kind = NodeKind::Instruction(Instruction::copy(Operand::Sink, Operand::integer(0), 0));
        }
    }
}
