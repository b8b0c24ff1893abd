//! Moves functions into their caller, for passes that must see a whole path. Inlining for speed is left to LLVM.

use crate::{Action, BlockId, Function, Id, Instruction, Operand, RegisterId, Terminator};

/// A copy of a function among the blocks of another. It shares the original's frame variables.
pub struct Body {
    entry: BlockId,
    /// An empty block that stands for all its returns.
    pub exit: BlockId,
    parameters: Vec<Operand>,
    results: Vec<Operand>,
}

impl Function {
    /// The callee's registers and blocks follow this function's, in their order.
    pub fn append(&mut self, callee: &Function) -> Body {
        let mut callee = callee.clone();
        callee.join_returns();
        callee.renumber(self.registers.len(), self.blocks.len());
        let entry = Id::new(self.blocks.len());
        callee.registers.values().for_each(|register| _ = self.registers.push(*register));
        callee.blocks.values_mut().for_each(|block| _ = self.blocks.push(std::mem::take(block)));
        Body { entry, exit: Id::new(self.blocks.len() - 1), parameters: callee.parameters, results: callee.results }
    }

    /// Replaces the call at `index` in `block` with a jump to a body, and returns the block that it must go on to.
    pub fn call_in_place(&mut self, block: BlockId, index: usize, body: &Body) -> BlockId {
        let rest = self.split_block(block, index + 1);
        let Some(Instruction { action: Action::Call { results, arguments, .. }, line }) =
            self.blocks[block].instructions.pop()
        else {
            unreachable!("it is a call")
        };
        let copies = |to: Vec<Operand>, from: Vec<Operand>| {
            to.into_iter().zip(from).map(move |(to, from)| Instruction::copy(to, from, line))
        };
        self.blocks[block].instructions.extend(copies(body.parameters.clone(), arguments));
        self.blocks[block].terminator = Terminator::Jump(body.entry);
        self.blocks[rest].instructions.splice(..0, copies(results, body.results.clone()));
        rest
    }

    /// Adds a last block, which is from now on the only one that returns.
    pub fn join_returns(&mut self) -> BlockId {
        let exit = Id::new(self.blocks.len());
        let returning = self.blocks.values_mut().filter(|block| block.terminator == Terminator::Return);
        returning.for_each(|block| block.terminator = Terminator::Jump(exit));
        self.add_block(Vec::new(), Terminator::Return)
    }

    /// Shifts every reference to a register or block.
    fn renumber(&mut self, registers: usize, blocks: usize) {
        let mut shift = |register: &mut RegisterId| *register = Id::new(register.index() + registers);
        self.parameters.iter_mut().chain(&mut self.results).for_each(|formal| formal.for_each_register_mut(&mut shift));
        for block in self.blocks.values_mut() {
            block.instructions.iter_mut().for_each(|instruction| instruction.for_each_register_mut(shift));
            block.terminator.register_mut().into_iter().for_each(shift);
            for target in block.terminator.successors_mut() {
                *target = Id::new(target.index() + blocks);
            }
        }
    }
}
