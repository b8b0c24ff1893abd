//! Cuts a function's statements into basic blocks.

use std::rc::Rc;

use ptx_abi::CompileError;
use ptx_abi::services::Fault;
use ptx_parser::instruction::control::ControlOp;
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{self as syntax, FunctionKind, Op, StateSpace, Statement};
use rustc_hash::FxHashMap;

use super::names::{Binding, Scope};
use super::{Linker, only_invalid};
use crate::{Action, Base, BlockId, Function, Instruction, Operand, Result, Signature, Storage, Terminator};

pub(super) struct Body<'a, 'l> {
    pub linker: &'l mut Linker<'a>,
    pub unit: u32,
    pub function: Function,
    /// Innermost last.
    pub scopes: Vec<Scope<'a>>,
    /// Where instructions go.
    pub block: BlockId,
    pub source: &'a syntax::Function<'a>,
    /// See [`syntax::Function::static_variables`].
    pub statics: Vec<&'a syntax::Variable<'a>>,
    /// By mnemonic, and by whether the operation is still as written: `ld.param` may turn out to read the frame.
    signatures: FxHashMap<(&'a str, bool), Rc<Signature>>,
}

pub(super) fn build<'a>(linker: &mut Linker<'a>, unit: u32, source: &'a syntax::Function<'a>) -> Result<Function> {
    let mut function = Function { name: source.name.to_owned(), ..Function::default() };
    let block = function.add_block(Vec::new(), Terminator::Return);
    let (scopes, signatures) = (vec![Scope::default()], FxHashMap::default());
    let mut body =
        Body { linker, unit, function, scopes, block, source, statics: source.static_variables(), signatures };
    body.formals(&source.signature).map_err(|error| error.at(source.location.line))?;
    body.statements(source.body.as_deref().unwrap_or_default())?;
    Ok(body.function)
}

impl<'a> Body<'a, '_> {
    fn formals(&mut self, signature: &'a syntax::Signature<'a>) -> Result<()> {
        for (index, parameter) in signature.parameters.iter().enumerate() {
            if self.source.kind == FunctionKind::Kernel {
                let storage = Storage::KernelParameter(self.linker.program.parameters[index].offset);
                let variable = self.linker.add_variable(parameter, storage);
                self.bind(parameter.name, Binding::Variable(variable));
            } else {
                let formal = self.formal(parameter)?;
                self.function.parameters.push(formal);
            }
        }
        self.function.results = signature.results.iter().map(|result| self.formal(result)).collect::<Result<_>>()?;
        Ok(())
    }

    fn formal(&mut self, variable: &'a syntax::Variable<'a>) -> Result<Operand> {
        self.declare(variable)?;
        self.named(syntax::Name { text: variable.name, selector: None })
    }

    fn statements(&mut self, statements: &'a [Statement<'a>]) -> Result<()> {
        self.scopes.push(Scope::default());
        for statement in statements {
            if let Statement::Label(name, location) = statement {
                let block = self.new_block();
                if self.bind(name, Binding::Label(block)).is_some() {
                    return Err(CompileError::invalid(format!("`{name}` is defined twice")).at(location.line));
                }
            }
        }
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.scopes.pop();
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement<'a>) -> Result<()> {
        match statement {
            Statement::Instruction(instruction) => {
                let outcome = self.guarded(instruction).map_err(|error| error.at(instruction.location.line));
                if self.linker.is_lenient { only_invalid(outcome) } else { outcome }?;
            }
            Statement::Label(name, location) => {
                let block = self.label(name).map_err(|error| error.at(location.line))?;
                self.end_block(Terminator::Jump(block), block);
            }
            Statement::Variable(variable) => {
                self.declare(variable).map_err(|error| error.at(variable.location.line))?
            }
            Statement::Block(statements) => self.statements(statements)?,
            Statement::Prototype { name, signature, .. } => _ = self.bind(name, Binding::Prototype(signature)),
            Statement::CallTargets { name, targets, .. } => _ = self.bind(name, Binding::CallTargets(targets)),
            Statement::BranchTargets { name, targets, .. } => _ = self.bind(name, Binding::BranchTargets(targets)),
            // The other pragmas tune NVIDIA's assembler.
            Statement::Pragma(text) => self.function.blocks[self.block].no_unroll |= *text == "nounroll",
        }
        Ok(())
    }

    fn guarded(&mut self, instruction: &'a syntax::Instruction<'a>) -> Result<()> {
        let Some(guard) = instruction.guard else { return self.instruction(instruction) };
        let condition = self.register(guard.predicate)?;
        if self.function.registers[condition].ty != syntax::ScalarType::Pred {
            return Err(CompileError::invalid(format!("the guard `{}` is not a predicate", guard.predicate)));
        }
        let branches = instruction.op == Op::Control(ControlOp::Branch);
        let taken = if branches { self.branch_target(&instruction.operands)? } else { self.new_block() };
        let after = self.new_block();
        let (then, otherwise) = if guard.negated { (after, taken) } else { (taken, after) };
        self.end_block(Terminator::Branch { condition, then, otherwise }, if branches { after } else { taken });
        if !branches {
            self.instruction(instruction)?;
            self.end_block(Terminator::Jump(after), after);
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a syntax::Instruction<'a>) -> Result<()> {
        let mut op = match &instruction.op {
            Op::Unsupported(unsupported) => return Err(CompileError::unsupported(unsupported)),
            Op::Control(op) => return self.control(*op, instruction),
            op => op.clone(),
        };
        let mut operands = self.operands(&instruction.operands)?;
        self.settle_memory_operands(&mut op, &mut operands);
        if matches!(op, Op::Memory(MemoryOp::IsIn(StateSpace::Const | StateSpace::Global))) {
            self.linker.take_in_constants()?;
        }
        let signature = self.signatures.entry((instruction.mnemonic, op == instruction.op)).or_insert_with(|| {
            Rc::new(Signature::of(&op, instruction.mnemonic).expect("it is supported, and not control flow"))
        });
        let signature = Rc::clone(signature);
        signature.untie(&mut operands);
        self.push(Action::Ptx { op, signature, operands }, instruction.location.line);
        Ok(())
    }

    fn control(&mut self, op: ControlOp, instruction: &'a syntax::Instruction<'a>) -> Result<()> {
        let syntax::Instruction { mnemonic, operands, location, .. } = instruction;
        let terminator = match op {
            ControlOp::Call => return self.call(operands, location.line),
            ControlOp::Branch => Terminator::Jump(self.branch_target(operands)?),
            ControlOp::BranchIndexed => self.jump_table(operands)?,
            ControlOp::Return | ControlOp::Exit | ControlOp::Trap if !operands.is_empty() => {
                return Err(CompileError::invalid(format!("`{mnemonic}` takes no operand")));
            }
            ControlOp::Return => Terminator::Return,
            ControlOp::Exit => Terminator::Exit,
            ControlOp::Trap => Terminator::Trap(Fault::Trap),
            // A launch starts only when the one before it has finished, and no profiler is listening.
            ControlOp::GridDependency | ControlOp::ProfilerEvent => return Ok(()),
        };
        self.leave(terminator);
        Ok(())
    }

    /// Makes `.param` mean only the kernel's parameters, since the others are in the frame, and gives `table[i]` the
    /// meaning that it has in this instruction.
    fn settle_memory_operands(&self, op: &mut Op, operands: &mut [Operand]) {
        match op {
            Op::Memory(MemoryOp::Load(access) | MemoryOp::Store(access)) if access.space == Some(StateSpace::Param) => {
                let in_frame = operands.iter().any(|operand| match operand {
                    Operand::Memory(address) => match address.base {
                        Base::Variable(variable) | Base::Element(variable, _) => {
                            self.linker.program.variables[variable].storage == Storage::Frame
                        }
                        _ => self.source.kind == FunctionKind::Device && !access.of_kernel,
                    },
                    _ => false,
                });
                if in_frame {
                    access.space = Some(StateSpace::Local);
                }
            }
            Op::Memory(MemoryOp::Move { .. } | MemoryOp::ToGeneric(_)) => {
                if let [_, source] = operands
                    && let Operand::Memory(address) = *source
                {
                    *source = Operand::AddressOf(address);
                }
            }
            _ => {}
        }
    }

    fn branch_target(&mut self, operands: &[syntax::Operand<'a>]) -> Result<BlockId> {
        match operands {
            [syntax::Operand::Name(label)] => self.label(label.text),
            _ => Err(CompileError::invalid("`bra` needs one label")),
        }
    }

    fn jump_table(&mut self, operands: &[syntax::Operand<'a>]) -> Result<Terminator> {
        if let [syntax::Operand::Name(index), syntax::Operand::Name(table)] = operands
            && let Some(Binding::BranchTargets([targets @ .., last])) = self.binding(table.text)
        {
            let (value, default) = (self.integer_register(index.text)?, self.label(last)?);
            let cases = (0..).zip(targets).map(|(case, label)| Ok((case, self.label(label)?)));
            return Ok(Terminator::Switch { value, cases: cases.collect::<Result<_>>()?, default });
        }
        Err(CompileError::invalid("`brx.idx` needs a register and a `.branchtargets` list"))
    }

    pub fn push(&mut self, action: Action, line: u32) {
        self.function.blocks[self.block].instructions.push(Instruction { action, line });
    }

    /// A block that returns, as a function does when it runs off its end.
    pub fn new_block(&mut self) -> BlockId {
        self.function.add_block(Vec::new(), Terminator::Return)
    }

    pub fn end_block(&mut self, terminator: Terminator, next: BlockId) {
        self.function.blocks[self.block].terminator = terminator;
        self.block = next;
    }

    /// Ends the block; nothing reaches what follows, up to the next label.
    pub fn leave(&mut self, terminator: Terminator) {
        let next = self.new_block();
        self.end_block(terminator, next);
    }
}
