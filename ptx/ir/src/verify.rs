//! Checks what passes must preserve. A failure here is a fault of ours, never of the PTX.

use ptx_abi::{CompileError, ErrorKind};
use ptx_parser::ScalarType;
use rustc_hash::FxHashSet;

use crate::{Action, Callee, Function, Instruction, Program, Result, Terminator};

impl Program {
    pub(crate) fn verify(&self) -> Result<()> {
        for function in self.functions.values() {
            let fault = |rule| CompileError::internal(format!("in `{}`, {rule}", function.name));
            for block in function.blocks.values() {
                for instruction in &block.instructions {
                    self.verify_instruction(function, instruction).map_err(|rule| fault(rule).at(instruction.line))?;
                }
                verify_terminator(function, &block.terminator).map_err(fault)?;
            }
        }
        self.check_operands().map_err(|error| CompileError { kind: ErrorKind::Internal, ..error })
    }

    fn verify_instruction(&self, function: &Function, instruction: &Instruction) -> Verdict {
        let mut known = true;
        instruction.for_each_read(|register| known &= function.registers.contains(register));
        instruction.for_each_written(|register| known &= function.registers.contains(register));
        ensure(known, "an instruction uses another function's register")?;
        match &instruction.action {
            Action::Call { callee: Callee::Function(callee), results, arguments } => {
                ensure(self.functions.contains(*callee) && *callee != Self::KERNEL, "a call has no callee")?;
                let callee = &self.functions[*callee];
                let counts = (callee.results.len(), callee.parameters.len());
                ensure(counts == (results.len(), arguments.len()), "a call does not match its callee")
            }
            _ => Ok(()),
        }
    }
}

/// The rule that was broken, if any.
type Verdict = std::result::Result<(), &'static str>;

fn ensure(holds: bool, broken: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(broken) }
}

fn verify_terminator(function: &Function, terminator: &Terminator) -> Verdict {
    ensure(terminator.successors().into_iter().all(|block| function.blocks.contains(block)), "a jump has no target")?;
    let register = terminator.register();
    ensure(register.is_none_or(|register| function.registers.contains(register)), "a branch has no register")?;
    match terminator {
        Terminator::Exit => Err("an exit is left"),
        Terminator::Branch { condition, .. } => {
            ensure(function.registers[*condition].ty == ScalarType::Pred, "a branch is not on a predicate")
        }
        Terminator::Switch { cases, .. } => {
            let values: FxHashSet<u64> = cases.iter().map(|case| case.0).collect();
            ensure(values.len() == cases.len(), "a switch has a case twice")
        }
        _ => Ok(()),
    }
}
