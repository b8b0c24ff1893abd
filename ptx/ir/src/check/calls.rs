//! Arguments and results. Everything is passed by value, as pieces that fit in registers.

use ptx_abi::CompileError;
use ptx_parser::ScalarType::{self, B8, B16, B32, B64};

use super::{Checker, elements, ensure};
use crate::{Address, Base, Callee, Function, Operand, Program, Result, Storage, VariableId};

const MISMATCH: &str = "has an argument or result of the wrong size";

impl Program {
    /// The variable whose contents an argument or result stands for, if it is not a value itself.
    pub fn passed_variable(&self, operand: &Operand) -> Option<VariableId> {
        let Operand::AddressOf(Address { base: Base::Variable(id), offset: 0 }) = *operand else { return None };
        matches!(self.variables[id].storage, Storage::Frame | Storage::KernelParameter(_)).then_some(id)
    }

    /// The pieces that carry one of `function`'s variables, registers or vectors of registers.
    pub fn pieces(&self, function: &Function, operand: &Operand) -> Option<Vec<ScalarType>> {
        let Some(variable) = self.passed_variable(operand).map(|id| &self.variables[id]) else {
            let piece = |element: &Operand| match *element {
                Operand::Register(register) => Some(function.registers[register].ty),
                _ => None,
            };
            return operand.elements().iter().map(piece).collect();
        };
        let (widest, mut left) = (variable.alignment.max(4).into(), variable.size);
        let next = || {
            let piece = [B64, B32, B16, B8].into_iter().find(|piece| u64::from(piece.bytes()) <= left.min(widest))?;
            left -= u64::from(piece.bytes());
            Some(piece)
        };
        Some(std::iter::from_fn(next).collect())
    }

    /// The pieces that a copy in `function` passes: those of whichever side fits in the other.
    pub fn copied_pieces(&self, function: &Function, to: &Operand, from: &Operand) -> Option<Vec<ScalarType>> {
        let checker = Checker { program: self, function };
        let fits = |pieces: &Vec<_>| checker.sent(from, pieces).is_ok() && checker.received(to, pieces).is_ok();
        [to, from].into_iter().filter_map(|side| self.pieces(function, side)).find(fits)
    }
}

impl Checker<'_> {
    /// This comes before any call is checked, as a huge parameter has too many pieces to list.
    pub(super) fn formals(&self) -> Result<()> {
        let mut formals = self.function.parameters.iter().chain(&self.function.results);
        let outcome = formals.try_for_each(|formal| match self.program.passed_variable(formal) {
            Some(id) => self.variable(id).map(drop),
            None => ensure(self.program.pieces(self.function, formal).is_some(), MISMATCH),
        });
        outcome
            .map_err(|error| CompileError { message: format!("`{}` {}", self.function.name, error.message), ..error })
    }

    pub(super) fn call(&self, callee: Callee, results: &[Operand], arguments: &[Operand]) -> Result<()> {
        let (returned, taken): (Vec<_>, Vec<_>) = match callee {
            Callee::Function(id) => {
                let callee = &self.program.functions[id];
                let pieces = |formals: &[_]| formals.iter().filter_map(|it| self.program.pieces(callee, it)).collect();
                (pieces(&callee.results), pieces(&callee.parameters))
            }
            Callee::System(call) => {
                let (result, parameters) = call.prototype();
                let fits = arguments.len() == parameters.len() && results.len() <= result.is_some().into();
                ensure(fits, "is to a system function that is declared with the wrong signature")?;
                (result.iter().map(|&ty| vec![ty]).collect(), parameters.iter().map(|&ty| vec![ty]).collect())
            }
        };
        arguments.iter().zip(taken).try_for_each(|(argument, pieces)| self.sent(argument, &pieces))?;
        results.iter().zip(returned).try_for_each(|(result, pieces)| self.received(result, &pieces))
    }

    pub(super) fn copy(&self, to: &Operand, from: &Operand) -> Result<()> {
        ensure(self.program.copied_pieces(self.function, to, from).is_some(), MISMATCH)
    }

    fn sent(&self, operand: &Operand, pieces: &[ScalarType]) -> Result<()> {
        if let Some(id) = self.program.passed_variable(operand) {
            return self.has_room(id, pieces);
        }
        ensure(operand.elements().len() == pieces.len(), MISMATCH)?;
        operand.elements().iter().zip(pieces).try_for_each(|(element, &ty)| self.read(element, ty))
    }

    fn received(&self, operand: &Operand, pieces: &[ScalarType]) -> Result<()> {
        match self.program.passed_variable(operand) {
            Some(id) => {
                ensure(self.program.variables[id].storage == Storage::Frame, "writes to a kernel's parameter")?;
                self.has_room(id, pieces)
            }
            None if *operand == Operand::Sink => Ok(()),
            None => {
                let mut elements = elements(operand, pieces.len() as u32)?.iter().zip(pieces);
                elements.try_for_each(|(element, &ty)| self.written(element, ty))
            }
        }
    }

    fn has_room(&self, id: VariableId, pieces: &[ScalarType]) -> Result<()> {
        ensure(pieces.iter().map(|piece| u64::from(piece.bytes())).sum::<u64>() <= self.variable(id)?.size, MISMATCH)
    }
}
