//! Stores packs from the layout that they are in.

use std::collections::BTreeMap;

use super::FragmentOp;
use super::accesses::{Spot, add_fence};
use super::fragment::Source;
use super::gather::Gatherer;
use super::origin::{Memory, Origin};
use super::packs::PackId;
use crate::ssa::{Byte, NodeId, Table, low_bits};
use crate::{Instruction, Operand, RegisterId};

/// Stores in one block, with no other access between them, and none to a place that another has.
type Group = Vec<Store>;

struct Store {
    node: NodeId,
    /// That of its first byte.
    origin: Origin,
    values: Vec<RegisterId>,
}

/// One line of a pack, and the store and register that have it.
struct Member {
    line: usize,
    node: NodeId,
    register: usize,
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
        // A store stays as it is if the group stores one of its values twice.
        let members = loop {
            let mut members = BTreeMap::<PackId, Vec<Member>>::new();
            for Store { node, values, .. } in &group {
                for (register, (pack, line)) in values.iter().filter_map(|&value| self.packs.find(value)).enumerate() {
                    members.entry(pack).or_default().push(Member { line, node: *node, register });
                }
            }
            members.values_mut().for_each(|stored| stored.sort_unstable_by_key(|member| member.line));
            let is_distinct = |pack: PackId| members[&pack].is_sorted_by(|a, b| a.line < b.line);
            let count = group.len();
            group.retain(|store| {
                store.values.iter().filter_map(|&value| self.packs.find(value)).all(|(pack, _)| is_distinct(pack))
            });
            if group.len() == count {
                break members;
            }
        };
        let Some(memory) = group.last().map(|last| last.origin.memory) else { return };

        let mut bytes = BTreeMap::new();
        members.into_iter().for_each(|(pack, stored)| self.note_pack(pack, &stored, memory, &mut bytes));
        let place = memory.segment.start();
        add_fence(self.ssa, place);
        let mut by_idle_lanes = BTreeMap::<u64, Vec<_>>::new();
        for (id, run) in self.runs.all.iter().filter(|(_, run)| Memory { idle: 0, ..run.memory } == memory) {
            for piece in run.pieces() {
                let data: Vec<Byte> = (piece.offset..).take(piece.size).map(|offset| bytes[&(id, offset)]).collect();
                let words: Vec<_> = data.chunks(4).map(|word| self.ssa.concatenate(word, place)).collect();
                by_idle_lanes.entry(run.memory.idle).or_default().push((piece.size, run.access(piece, &words)));
            }
        }
        by_idle_lanes.into_iter().for_each(|(idle, stores)| self.add_stores(Memory { idle, ..memory }, stores));
        add_fence(self.ssa, place);
        group.into_iter().for_each(|store| self.ssa.remove(store.node));
    }

    /// Notes where each byte of a pack goes. The lanes that hold a line which is not stored are idle.
    fn note_pack(&mut self, pack: PackId, stored: &[Member], memory: Memory, bytes: &mut BTreeMap<Spot, Byte>) {
        let member = |source: Source| stored.iter().position(|member| member.line == source.value());
        for index in 0..self.tiling.words() {
            let (word, lines) = (self.word(pack, index), self.tiling.sums(self.packs.all[pack].values.len(), index));
            let idle =
                (0..).zip(lines.sources()).map(|(lane, source)| u64::from(member(source).is_none()) << lane).sum();
            let layout = lines.map(|source| Source::new(member(source).unwrap_or(0), source.lane()));
            for byte in 0..self.ssa.ty(word).bytes() as u8 {
                let origin = |member: &Member| {
                    Origin::new(self.ssa, self.facts.tables, &self.ssa.nodes[member.node], member.register, byte)
                };
                let mut origins: Vec<Origin> =
                    stored.iter().map(origin).collect::<Option<_>>().expect("these are stores");
                origins[0].memory = Memory { idle, ..memory };
                bytes.insert(self.note(&origins, &layout), Byte::Of(word, byte));
            }
        }
    }

    /// `stores` has the size of each.
    fn add_stores(&mut self, memory: Memory, stores: Vec<(usize, Instruction)>) {
        let (place, (sizes, mut stores)): (_, (Vec<_>, Vec<_>)) = (memory.segment.start(), stores.into_iter().unzip());
        if memory.idle != 0 {
            let is_busy = Table::new(self.lanes(), |lane| !memory.idle >> lane & 1);
            let condition = self.tabulate(&is_busy, 1, place.block()).into();
            let each = stores.iter().map(|store| Operand::Tuple(store.operands().1.into()));
            let arguments = [condition].into_iter().chain(each).collect();
            stores = vec![FragmentOp::StoreIf(memory.space, sizes.into()).with(&[], arguments, 0)];
        }
        stores.into_iter().for_each(|store| _ = self.ssa.add_instruction(store, place));
    }
}
