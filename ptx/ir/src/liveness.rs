//! The registers that are live at the start of each block.

use fixedbitset::FixedBitSet;

use crate::flow::{Flow, Node};
use crate::{Function, Id};

pub struct Liveness {
    /// The registers that some block reads before writing them. Only those can be live between blocks.
    registers: Vec<usize>,
    /// Each register's place in that list.
    numbers: Vec<Option<usize>>,
    /// By block, and then by those numbers.
    live: Vec<FixedBitSet>,
}

/// A register's index.
pub enum Access {
    Read(usize),
    Write(usize),
}

impl Liveness {
    pub fn of(function: &Function, flow: &Flow) -> Self {
        Self::new(flow, function.registers.len(), |node, visit| {
            let block = &function.blocks[Id::new(node)];
            for instruction in &block.instructions {
                instruction.for_each_read(|register| visit(Access::Read(register.index())));
                instruction.for_each_written(|register| visit(Access::Write(register.index())));
            }
            block.terminator.register().into_iter().for_each(|register| visit(Access::Read(register.index())));
        })
    }

    /// `accesses` visits those of a block, in order.
    pub fn new(flow: &Flow, count: usize, accesses: impl Fn(Node, &mut dyn FnMut(Access))) -> Self {
        let (mut registers, mut numbers) = (Vec::new(), vec![None; count]);
        let (mut last_written_in, mut written) = (vec![None; count], vec![Vec::new(); flow.len()]);
        let mut live = vec![FixedBitSet::new(); flow.len()];
        for &node in flow.order() {
            accesses(node, &mut |access| match access {
                Access::Read(register) if last_written_in[register] != Some(node) => {
                    live[node].grow_and_insert(*numbers[register].get_or_insert_with(|| {
                        registers.push(register);
                        registers.len() - 1
                    }));
                }
                Access::Read(_) => {}
                Access::Write(register) => {
                    last_written_in[register] = Some(node);
                    written[node].push(register);
                }
            });
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in flow.order().iter().rev() {
                let mut after = FixedBitSet::with_capacity(registers.len());
                flow.successors(node).iter().for_each(|&next| after.union_with(&live[next]));
                written[node].iter().filter_map(|&register| numbers[register]).for_each(|number| after.remove(number));
                changed |= !after.is_subset(&live[node]);
                live[node].union_with(&after);
            }
        }
        Self { registers, numbers, live }
    }

    pub fn at_start(&self, node: Node) -> impl Iterator<Item = usize> {
        self.live[node].ones().map(|number| self.registers[number])
    }

    /// Tells which registers are live at the start of any of these blocks.
    pub fn at_any(&self, nodes: &[Node]) -> impl Fn(usize) -> bool + use<'_> {
        let mut live = FixedBitSet::new();
        nodes.iter().for_each(|&node| live.union_with(&self.live[node]));
        move |register| self.numbers[register].is_some_and(|number| live.contains(number))
    }
}

/// For each block, the most 32-bit registers that are live at once.
pub fn pressure(function: &Function) -> Vec<u32> {
    let flow = Flow::of(function);
    let liveness = Liveness::of(function, &flow);
    let width = |register: usize| match function.registers[Id::new(register)].ty.bits() {
        1 => 0,
        bits => bits.div_ceil(32),
    };
    let of_block = |block: usize| {
        let mut live = FixedBitSet::with_capacity(function.registers.len());
        live.extend(flow.successors(block).iter().flat_map(|&next| liveness.at_start(next)));
        let mut count: u32 = live.ones().map(width).sum();
        let mut most = count;
        for instruction in function.blocks[Id::new(block)].instructions.iter().rev() {
            instruction.for_each_written(|at| {
                count -= u32::from(live.contains(at.index())) * width(at.index());
                live.remove(at.index());
            });
            instruction.for_each_read(|at| count += u32::from(!live.put(at.index())) * width(at.index()));
            most = most.max(count);
        }
        most
    };
    (0..flow.len()).map(of_block).collect()
}
