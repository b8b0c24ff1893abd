//! Calls. An indirect one becomes a switch over the functions that it can mean, so the IR has only direct calls.

use ptx_abi::services::Fault;
use ptx_abi::{CompileError, ErrorKind};
use ptx_parser::Operand::{List, Name};
use ptx_parser::{self as syntax, FunctionKind, Item, Signature};

use super::body::Body;
use super::names::Binding;
use super::{function_address, undefined};
use crate::{Action, Callee, Operand, Result, SystemCall, Terminator};

/// A function and the unit that it is in.
type Target<'a> = (u32, &'a syntax::Function<'a>);

/// What one call passes and receives.
struct Call {
    results: Vec<Operand>,
    arguments: Vec<Operand>,
    line: u32,
}

impl<'a> Body<'a, '_> {
    pub fn call(&mut self, mut operands: &[syntax::Operand<'a>], line: u32) -> Result<()> {
        let results = self.list(&mut operands)?;
        let Some(Name(callee)) = operands.split_off_first() else {
            return Err(CompileError::invalid("`call` needs a function or a register"));
        };
        let call = Call { results, arguments: self.list(&mut operands)?, line };
        match operands {
            [] => self.call_directly(self.target(self.unit, callee.text)?, &call),
            [Name(hint)] => self.call_indirectly(callee.text, hint.text, &call),
            _ => Err(CompileError::invalid("`call` has operands after its arguments")),
        }
    }

    fn list(&mut self, operands: &mut &[syntax::Operand<'a>]) -> Result<Vec<Operand>> {
        let [List(list), rest @ ..] = *operands else { return Ok(Vec::new()) };
        *operands = rest;
        self.operands(list)
    }

    fn target(&self, unit: u32, name: &str) -> Result<Target<'a>> {
        match self.linker.find(unit, name) {
            Some((unit, Item::Function(function))) if function.kind == FunctionKind::Device => Ok((unit, function)),
            _ => Err(CompileError::invalid(format!("`{name}` is not a device function"))),
        }
    }

    fn call_directly(&mut self, (unit, function): Target<'a>, call: &Call) -> Result<()> {
        let Signature { results, parameters, .. } = &function.signature;
        // A caller may leave out the results.
        let given = if call.results.is_empty() { vec![Operand::Sink; results.len()] } else { call.results.clone() };
        if parameters.len() != call.arguments.len() || results.len() != given.len() {
            return Err(CompileError::invalid(format!("the call does not match the signature of `{}`", function.name)));
        }
        let callee = match function.body {
            Some(_) => Callee::Function(self.linker.function(unit, function)),
            None => Callee::System(system_call(function.name).inspect_err(|error| {
                if error.kind == ErrorKind::Undefined {
                    self.linker.undefined_callee.get_or_insert(error.clone().at(call.line));
                }
            })?),
        };
        self.push(Action::Call { callee, results: given, arguments: call.arguments.clone() }, call.line);
        if callee == Callee::System(SystemCall::AssertFail) {
            self.leave(Terminator::Trap(Fault::Assert));
        }
        Ok(())
    }

    fn call_indirectly(&mut self, pointer: &'a str, hint: &'a str, call: &Call) -> Result<()> {
        let value = self.integer_register(pointer)?;
        let targets = self.possible_targets(hint)?;
        let (start, after) = (self.block, self.new_block());
        let mut cases = Vec::new();
        for (unit, function) in targets {
            let address = function_address(unit, function);
            if cases.iter().all(|&(other, _)| other != address) {
                self.block = self.new_block();
                cases.push((address, self.block));
                self.call_directly((unit, function), call)?;
                self.end_block(Terminator::Jump(after), start);
            }
        }
        let default = self.function.add_block(Vec::new(), Terminator::Trap(Fault::InvalidCall));
        self.end_block(Terminator::Switch { value, cases, default }, after);
        Ok(())
    }

    /// The functions that a prototype, a list or a table allows.
    fn possible_targets(&mut self, hint: &'a str) -> Result<Vec<Target<'a>>> {
        match (self.binding(hint), self.linker.find(self.unit, hint)) {
            (Some(Binding::Prototype(prototype)), _) => {
                let mut targets = self.linker.indirect_targets();
                targets.retain(|(_, function)| shape(&function.signature) == shape(prototype));
                Ok(targets)
            }
            (Some(Binding::CallTargets(names)), _) => names.iter().map(|name| self.target(self.unit, name)).collect(),
            (Some(Binding::Variable(_)), _) if let Some(table) = self.statics.iter().rfind(|it| it.name == hint) => {
                self.targets_in(self.unit, table)
            }
            (None, Some((unit, Item::Variable(table)))) => self.targets_in(unit, table),
            _ => Err(CompileError::invalid(format!("`{hint}` is not a prototype or a list of functions"))),
        }
    }

    fn targets_in(&self, unit: u32, table: &syntax::Variable) -> Result<Vec<Target<'a>>> {
        let contents = table.contents().map_err(|error| CompileError::invalid(error.message))?;
        contents.addresses.iter().map(|(_, address)| self.target(unit, address.name)).collect()
    }
}

/// The size of each result and parameter.
fn shape(signature: &Signature) -> [Vec<u64>; 2] {
    [&signature.results, &signature.parameters].map(|list| list.iter().map(syntax::Variable::size).collect())
}

fn system_call(name: &str) -> Result<SystemCall> {
    SystemCall::named(name).ok_or_else(|| match ["cuda", "__cuda", "cnp"].iter().any(|it| name.starts_with(it)) {
        true => CompileError::unsupported(format!(
            "`{name}` is not supported: kernels cannot call the CUDA runtime or launch kernels"
        )),
        false => undefined(name),
    })
}
