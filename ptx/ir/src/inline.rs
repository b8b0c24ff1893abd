//! Inlining, for passes that must see a whole path in one function. Inlining for speed is left to LLVM.

use crate::{Action, BlockId, Callee, Function, FunctionId, Id, Instruction, Operand, Program, RegisterId, Terminator};

impl Program {
    /// Replaces the call at `index` in `block` with a copy of the callee, whose blocks are added to the caller's, and
    /// tells whether there was such a call.
    ///
    /// The copy shares the callee's frame variables, so the callee must not be one that can reach a call to itself.
    pub fn inline(&mut self, caller: FunctionId, block: BlockId, index: usize) -> bool {
        let Instruction { action, line } = self.functions[caller].blocks[block].instructions[index].clone();
        let Action::Call { callee: Callee::Function(callee), results, arguments } = action else { return false };
        let mut callee = self.functions[callee].clone();
        let caller = &mut self.functions[caller];

        let rest = caller.split_block(block, index + 1);
        caller.blocks[block].instructions.pop();
        callee.renumber(caller.registers.len(), caller.blocks.len());
        let copies = |to: Vec<Operand>, from: Vec<Operand>| {
            to.into_iter().zip(from).map(move |(to, from)| Instruction::copy(to, from, line))
        };
        caller.blocks[block].instructions.extend(copies(callee.parameters, arguments));
        caller.blocks[block].terminator = Terminator::Jump(Id::new(caller.blocks.len()));
        caller.blocks[rest].instructions.splice(..0, copies(results, callee.results));

        for register in callee.registers.values() {
            caller.registers.push(*register);
        }
        for block in callee.blocks.values_mut() {
            if block.terminator == Terminator::Return {
                block.terminator = Terminator::Jump(rest);
            }
            caller.blocks.push(std::mem::take(block));
        }
        true
    }
}

impl Function {
    /// Shifts every reference to a register or block, for when they are appended to those of another function.
    pub(crate) fn renumber(&mut self, registers: usize, blocks: usize) {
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
