//! Checks operands against signatures, so that no pass and no lowering has to.
//!
//! A message here continues a sentence that starts with the instruction: "needs 3 operands, not 2".

mod calls;
mod texture;
mod types;
mod values;
mod video;

use ptx_abi::CompileError;
use ptx_parser::ScalarType::{B32, Pred, S32, U32};

use crate::build::only_invalid;
use crate::convergence::reserved;
use crate::signature::{Literal, Role, Signature};
use crate::{Action, Function, Instruction, Operand, Program, Result};

struct Checker<'a> {
    program: &'a Program,
    function: &'a Function,
}

impl Program {
    pub(crate) fn check_operands(&self) -> Result<()> {
        let checkers = || self.functions.values().map(|function| Checker { program: self, function });
        checkers().try_for_each(|checker| checker.formals())?;
        checkers().try_for_each(|checker| checker.function.instructions().try_for_each(|at| checker.instruction(at)))
    }

    /// Holds the first function to all of PTX's rules, and passes over what Carmine lacks.
    pub(crate) fn check_as_written(&self) -> Result<()> {
        // A huge parameter has too many pieces to list.
        let formals = self.functions.values().try_for_each(|function| Checker { program: self, function }.formals());
        if formals.is_err() {
            return only_invalid(formals);
        }
        let checker = Checker { program: self, function: self.kernel() };
        checker.function.instructions().try_for_each(|instruction| {
            only_invalid(checker.instruction(instruction))?;
            let Action::Ptx { op, signature, operands } = &instruction.action else { return Ok(()) };
            checker.types(op, signature, operands).map_err(|error| instruction.blame(error))
        })
    }
}

impl Checker<'_> {
    fn instruction(&self, instruction: &Instruction) -> Result<()> {
        let outcome = match &instruction.action {
            Action::Ptx { signature, operands, .. } => self.operands(signature, operands),
            Action::Call { callee, results, arguments } => self.call(*callee, results, arguments),
            Action::Copy { to, from } => self.copy(to, from),
            // A step has only new registers, and operands that were checked in the instruction that it came from.
            Action::Step(_) | Action::Fragment(_) | Action::Fetch(_) => Ok(()),
        };
        outcome.map_err(|error| instruction.blame(error))
    }

    fn operands(&self, signature: &Signature, operands: &[Operand]) -> Result<()> {
        let mut spare = spare_operands(signature, operands)?;
        let (results, sources) = operands.split_at(signature.results());
        let mut sources = sources.iter().peekable();
        for role in &signature.sources {
            let is_given = match role {
                Role::Optional(_) => spare > 0,
                Role::Offsets(_) => matches!(sources.peek(), Some(Operand::Vector(_))),
                Role::Merged => video::merges(operands),
                _ => true,
            };
            if let Some(source) = sources.next_if(|_| is_given) {
                spare -= usize::from(is_optional(role));
                self.source(role, source, operands)?;
            }
        }
        ensure(sources.next().is_none(), "has operands that its form does not take")?;
        signature.result.iter().zip(results).try_for_each(|(role, result)| self.result(role, result))
    }

    fn result(&self, role: &Role, operand: &Operand) -> Result<()> {
        match *role {
            Role::Value(ty) => self.written(operand, ty),
            Role::Previous(..) if *operand == Operand::Sink => Ok(()),
            Role::Data(_, count) if operand.elements().len() != count as usize => {
                Err(CompileError::invalid(format!("needs {count} destinations")))
            }
            Role::Vector(ty, count) | Role::Data(ty, count) | Role::Previous(ty, count) => {
                elements(operand, count)?.iter().try_for_each(|element| self.written(element, ty))
            }
            Role::Pair { ref first, required } => {
                ensure(!required || matches!(operand, Operand::Pair(_)), "needs two results")?;
                let [value, flag] = operand.results();
                self.result(first, value).and_then(|()| self.written(flag, Pred))
            }
            Role::Part => self.written(&video::part(operand)?, B32),
            Role::Lanes(lanes) => self.written(&video::masked(operand, lanes)?, B32),
            _ => Err(misplaced(role)),
        }
    }

    /// `all` holds the instruction's other operands too.
    fn source(&self, role: &Role, operand: &Operand, all: &[Operand]) -> Result<()> {
        match *role {
            Role::Value(ty) => self.read(operand, ty),
            Role::Vector(ty, count) => elements(operand, count)?.iter().try_for_each(|element| self.read(element, ty)),
            Role::Data(ty, count) => {
                let mut stored = elements(operand, count)?.iter().filter(|element| **element != Operand::Sink);
                stored.try_for_each(|element| self.read(element, ty))
            }
            Role::Address { space, is_written } => self.address(operand, space, is_written),
            Role::Literal(kind) => literal(operand, kind),
            Role::Optional(ref role) => self.source(role, operand, all),
            // A tied operand is checked as the result.
            Role::Hint | Role::Tied => Ok(()),
            Role::Barrier => {
                ensure(operand.as_integer() < Some(reserved::BARRIER_COUNT.into()), "names a barrier above 15")?;
                self.read(operand, U32)
            }
            Role::SourceSize => match *operand {
                Operand::Register(flag) | Operand::Not(flag) if self.function.registers[flag].ty == Pred => Ok(()),
                _ => self.read(operand, U32),
            },
            Role::Part => self.read(&video::part(operand)?, B32),
            Role::Factor => self.read(&video::part(operand.without_minus().0)?, B32),
            Role::Addend { plus_one } => {
                video::negations(all, plus_one).and_then(|()| self.read(operand.without_minus().0, B32))
            }
            Role::Merged => self.read(operand, B32),
            Role::Combined => {
                ensure(!video::merges(all), "cannot both merge and apply a second operation")?;
                self.read(operand, B32)
            }
            Role::Lanes(lanes) => self.read(&video::permuted(operand, lanes)?, B32),
            Role::Handle { may_have_brackets: true } => self.handle(operand),
            Role::Handle { may_have_brackets: false } => self.read(operand, U32).and_then(|()| self.handle(operand)),
            Role::Place(geometry, ty) => self.place(operand, geometry, ty),
            Role::Axes(geometry, ty) => self.axes(operand.elements(), geometry, ty),
            Role::Offsets(geometry) => self.axes(operand.elements(), geometry, S32),
            Role::Previous(..) | Role::Pair { .. } => Err(misplaced(role)),
        }
    }
}

fn is_optional(role: &Role) -> bool {
    matches!(role, Role::Optional(_) | Role::Offsets(_))
}

/// How many of the optional operands are given.
fn spare_operands(signature: &Signature, operands: &[Operand]) -> Result<usize> {
    let roles = signature.sources.iter().filter(|role| **role != Role::Merged || video::merges(operands));
    let most = signature.results() + roles.clone().count();
    let least = most - roles.filter(|role| is_optional(role)).count();
    let needed = match operands.len() {
        given if (least..=most).contains(&given) => return Ok(given - least),
        _ if least == most => least.to_string(),
        given if given < least => format!("at least {least}"),
        _ => format!("at most {most}"),
    };
    Err(CompileError::invalid(format!("needs {needed} operands, not {}", operands.len())))
}

fn elements(operand: &Operand, count: u32) -> Result<&[Operand]> {
    match operand.elements() {
        elements if elements.len() == count as usize => Ok(elements),
        elements => Err(CompileError::invalid(format!("needs a vector of {count}, not of {}", elements.len()))),
    }
}

fn literal(operand: &Operand, kind: Literal) -> Result<()> {
    let value = operand.as_integer().ok_or_else(|| CompileError::invalid("needs a constant where it has none"))?;
    match kind {
        Literal::Count => Ok(()),
        Literal::TruthTable => ensure(value < 256, "has a truth table of more than 8 bits"),
        Literal::CopySize => ensure(matches!(value, 4 | 8 | 16), "copies 4, 8 or 16 bytes"),
        Literal::Alignment => {
            ensure(value.is_power_of_two() && value <= 1 << 23, "needs an alignment that is a power of two")
        }
        Literal::SparsitySelector(groups) => {
            ensure(value < groups.into(), "has a sparsity selector that is too large for its shape")
        }
    }
}

fn ensure(holds: bool, problem: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(CompileError::invalid(problem)) }
}

fn misplaced(role: &Role) -> CompileError {
    CompileError::internal(format!("has {role:?} on the wrong side of its signature"))
}
