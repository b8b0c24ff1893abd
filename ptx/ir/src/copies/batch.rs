//! Neighbouring copies, which load together and store together.

use ptx_parser::instruction::compare::CompareOp;
use ptx_parser::instruction::integer::IntegerOp;
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, ScalarType};
use rustc_hash::FxHashMap;

use super::deadlines::{Point, is_commit};
use super::is_copy;
use crate::flow::Flow;
use crate::{Address, Base, BlockId, Function, Id, Instruction, Operand, RegisterId, Terminator, VariableId};

pub struct Batch {
    copies: Vec<Copy>,
    /// Whether its stores are owed.
    is_owed: RegisterId,
    /// Each register that destinations count from, and where it is kept until the stores.
    bases: Vec<(RegisterId, RegisterId)>,
    /// The condition of all its copies, if one branch is cheaper than to choose each source.
    guard: Option<Condition>,
}

struct Copy {
    point: Point,
    original: Instruction,
    to: Address,
    from: Address,
    /// Unless this holds, the destination gets zeros and the source must not be touched.
    condition: Option<Condition>,
    words: Vec<RegisterId>,
}

/// A predicate, and the value that it must have.
type Condition = (RegisterId, bool);

/// Whether a copy may start after this instruction rather than before it.
pub fn may_pass(instruction: &Instruction) -> bool {
    instruction.effects().is_movable() || is_copy(instruction) || is_commit(instruction)
}

impl Batch {
    pub fn find(kernel: &mut Function, flow: &Flow) -> Vec<Self> {
        let (source, mut batches) = (kernel.clone(), Vec::new());
        let definitions = Definitions::new(&source);
        for &block in flow.order() {
            let instructions: Vec<_> = source.blocks[Id::new(block)].instructions.iter().enumerate().collect();
            for stretch in instructions.split(|(_, instruction)| !may_pass(instruction)) {
                let copies =
                    stretch.iter().filter_map(|&(index, at)| definitions.copy(at, Point { block, index }, kernel));
                let mut copies = copies.collect::<Vec<_>>().into_iter().peekable();
                let start = batches.len();
                while let Some(first) = copies.next() {
                    let (condition, mut run) = (first.condition, vec![first]);
                    run.extend(std::iter::from_fn(|| copies.next_if(|next| next.condition == condition)));
                    let guard = condition.filter(|_| run.len() > 1);
                    match batches[start..].last_mut() {
                        Some(Self { guard: None, copies, .. }) if guard.is_none() => copies.extend(run),
                        _ => batches.push(Self {
                            copies: run,
                            is_owed: kernel.add_register(ScalarType::Pred),
                            bases: Vec::new(),
                            guard,
                        }),
                    }
                }
            }
        }
        for Self { copies, bases, .. } in &mut batches {
            for copy in copies {
                if let Base::Register(base) = copy.to.base
                    && bases.iter().all(|&(known, _)| known != base)
                {
                    bases.push((base, kernel.registers.push(kernel.registers[base])));
                }
            }
        }
        batches
    }

    pub fn first(&self) -> Point {
        self.copies[0].point
    }

    /// Where it loads.
    pub fn last(&self) -> Point {
        self.copies[self.copies.len() - 1].point
    }

    pub fn registers(&self) -> u32 {
        (self.bases.len() + self.copies.iter().map(|copy| copy.words.len()).sum::<usize>()) as u32
    }

    /// Appends the loads to `block`, and returns the block that follows them.
    pub fn load(&self, kernel: &mut Function, block: BlockId, zeros: VariableId) -> BlockId {
        let mut loads: Vec<_> = self.bases.iter().map(|&(base, kept)| Instruction::copy(kept, base, 0)).collect();
        for copy in &self.copies {
            let mut from = copy.from;
            if let Some((predicate, wanted)) = copy.condition.filter(|_| self.guard.is_none()) {
                let [real, blank, chosen] = [(); 3].map(|()| kernel.add_register(ScalarType::U64));
                let sources = if wanted { [chosen, real, blank, predicate] } else { [chosen, blank, real, predicate] };
                loads.extend([
                    Instruction::ptx("mov.u64", vec![real.into(), Operand::AddressOf(from)], copy.original.line),
                    Instruction::ptx("mov.u64", vec![blank.into(), Operand::variable(zeros)], copy.original.line),
                    Instruction::ptx("selp.b64", sources.map(Operand::from).into(), copy.original.line),
                ]);
                from = Address { base: Base::Register(chosen), offset: 0 };
            }
            loads.push(copy.access("ld.global", [copy.data(), Operand::Memory(from)]));
        }
        loads.push(Instruction::copy(self.is_owed, Operand::integer(1), 0));
        let Some((condition, wanted)) = self.guard else {
            kernel.blocks[block].instructions.extend(loads);
            return block;
        };
        let blank = |copy: &Copy| Operand::Vector(vec![Operand::integer(0); copy.words.len()]);
        // Being volatile keeps LLVM from merging these with the other stores, which would clear every register first.
        let fills = self
            .copies
            .iter()
            .map(|copy| copy.access("st.volatile.shared", [Operand::Memory(copy.to), blank(copy)]))
            .collect();
        let (then, otherwise) = if wanted { (loads, fills) } else { (fills, loads) };
        branch(kernel, block, condition, then, otherwise)
    }

    /// Appends the stores to `block`, and returns the block that follows them.
    pub fn store(&self, kernel: &mut Function, block: BlockId) -> BlockId {
        let store = |copy: &Copy| {
            let kept = self.bases.iter().find(|&&(base, _)| copy.to.base == Base::Register(base));
            let base = kept.map_or(copy.to.base, |&(_, kept)| Base::Register(kept));
            copy.access("st.shared", [Operand::Memory(Address { base, ..copy.to }), copy.data()])
        };
        let after = branch(kernel, block, self.is_owed, self.copies.iter().map(store).collect(), Vec::new());
        // LLVM cannot tell that the registers are dead while the flag is clear.
        let registers = self.copies.iter().flat_map(|copy| &copy.words).chain(self.bases.iter().map(|(_, kept)| kept));
        kernel.blocks[after]
            .instructions
            .extend([Instruction::forget(registers), Instruction::copy(self.is_owed, Operand::integer(0), 0)]);
        after
    }
}

pub fn remove_copies(kernel: &mut Function, batches: &[Batch]) {
    let replaced: Vec<&Instruction> =
        batches.iter().flat_map(|batch| &batch.copies).map(|copy| &copy.original).collect();
    kernel
        .blocks
        .values_mut()
        .for_each(|block| block.instructions.retain(|at| !is_copy(at) || !replaced.contains(&at)));
}

/// Ends `block` with a choice between two lists of instructions, and returns the block where they join.
fn branch(
    kernel: &mut Function,
    block: BlockId,
    condition: RegisterId,
    then: Vec<Instruction>,
    otherwise: Vec<Instruction>,
) -> BlockId {
    let after = kernel.add_block(Vec::new(), Terminator::Return);
    let [then, otherwise] = [then, otherwise].map(|side| kernel.add_block(side, Terminator::Jump(after)));
    kernel.blocks[block].terminator = Terminator::Branch { condition, then, otherwise };
    after
}

impl Copy {
    fn data(&self) -> Operand {
        Operand::Vector(self.words.iter().map(|&word| word.into()).collect())
    }

    fn access(&self, opcode: &str, operands: [Operand; 2]) -> Instruction {
        let vector = if self.words.len() == 1 { String::new() } else { format!(".v{}", self.words.len()) };
        Instruction::ptx(&format!("{opcode}{vector}.b32"), operands.into(), self.original.line)
    }
}

/// The instruction that writes each register. Only a phi's carrier has several, and no copy reads one.
struct Definitions<'a> {
    kernel: &'a Function,
    writers: FxHashMap<RegisterId, &'a Instruction>,
}

impl<'a> Definitions<'a> {
    fn new(kernel: &'a Function) -> Self {
        let mut writers = FxHashMap::default();
        kernel.instructions().for_each(|at| at.for_each_written(|register| _ = writers.insert(register, at)));
        Self { kernel, writers }
    }

    fn of(&self, operand: &Operand) -> Option<(&'a Op, &'a [Operand])> {
        let Operand::Register(register) = operand else { return None };
        let writer = self.writers.get(register)?;
        Some((writer.op()?, writer.operands().1))
    }

    fn constant(&self, operand: &Operand) -> Option<u64> {
        match self.of(operand) {
            Some((Op::Memory(MemoryOp::Move { .. }), [source])) => source.as_integer(),
            _ => operand.as_integer(),
        }
    }

    fn copy(&self, instruction: &Instruction, point: Point, kernel: &mut Function) -> Option<Copy> {
        let Op::Memory(MemoryOp::CopyAsync { has_policy }) = *instruction.op()? else { return None };
        let sources = instruction.operands().1;
        let [Operand::Memory(mut to), Operand::Memory(from), ref size, ref limit @ ..] =
            sources[..sources.len() - usize::from(has_policy)]
        else {
            return None;
        };
        let size = size.as_integer().filter(|_| !matches!(to.base, Base::Element(..)))?;
        let condition = match *limit {
            [] => None,
            [Operand::Not(ignores)] => Some((ignores, true)),
            [Operand::Register(ignores)] if self.kernel.registers[ignores].ty == ScalarType::Pred => {
                Some((ignores, false))
            }
            [ref present] if self.constant(present) == Some(size) => None,
            _ => match self.of(&limit[0])? {
                (Op::Compare(CompareOp::Select(_)), [a, b, Operand::Register(predicate)]) => {
                    let sizes = [self.constant(a)?, self.constant(b)?];
                    Some([[0, size], [size, 0]].contains(&sizes).then_some((*predicate, sizes[0] == size))?)
                }
                _ => return None,
            },
        };
        while let Base::Register(base) = to.base
            && let Some((Op::Integer(IntegerOp::Add { saturate: false, .. }), [Operand::Register(earlier), step])) =
                self.of(&base.into())
            && let Some(step) = step.as_integer()
        {
            to = Address { base: Base::Register(*earlier), offset: to.offset.wrapping_add(step.cast_signed()) };
        }
        let words = (0..size / 4).map(|_| kernel.add_register(ScalarType::B32)).collect();
        Some(Copy { point, original: instruction.clone(), to, from, condition, words })
    }
}
