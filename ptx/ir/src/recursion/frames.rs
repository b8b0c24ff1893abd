//! Prepares one function of a cycle: gives each activation its own variables, and finds what its calls must keep.

use std::collections::{BTreeMap, BTreeSet};

use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, ScalarType};

use crate::flow::Flow;
use crate::liveness::{Access, Liveness};
use crate::signature::Role;
use crate::{
    Action, Address, Base, BlockId, Function, FunctionId, Id, Instruction, Operand, Program, Storage, Terminator,
    VariableId,
};

pub struct Member {
    pub id: FunctionId,
    /// After [`Member::move_into`], only its formals are left.
    pub function: Function,
    pub sites: Vec<Site>,
    /// The one block that returns.
    pub exit: BlockId,
}

/// A call within the cycle.
pub struct Site {
    /// It ends in the call.
    pub block: BlockId,
    /// The callee's place in the cycle.
    pub callee: usize,
    /// The registers and `.param` variables that are needed afterwards.
    pub live: Vec<Operand>,
}

impl Member {
    /// `None` if it uses a variable in a way that cannot be moved, which nvcc's code seldom does.
    pub fn new(program: &Program, id: FunctionId, cycle: &[FunctionId]) -> Option<Self> {
        let mut function = program.functions[id].clone();
        allocate_variables(program, &mut function)?;
        let exit = function.add_block(Vec::new(), Terminator::Exit);
        let returning = function.blocks.values_mut().filter(|block| block.terminator == Terminator::Return);
        returning.for_each(|block| block.terminator = Terminator::Jump(exit));
        function.blocks[exit].terminator = Terminator::Return;

        let mut calls = Vec::new();
        let mut block = Function::ENTRY;
        while function.blocks.contains(block) {
            let callee_of = |(index, at): (usize, &Instruction)| {
                Some((index, cycle.iter().position(|&member| at.callee() == Some(member))?))
            };
            if let Some((index, callee)) = function.blocks[block].instructions.iter().enumerate().find_map(callee_of) {
                calls.push((block, callee, function.split_block(block, index + 1)));
            }
            block = Id::new(block.index() + 1);
        }

        let (liveness, first_variable) = (liveness(program, &function), function.registers.len());
        let operand = |index: usize| match index.checked_sub(first_variable) {
            Some(variable) => Operand::variable(Id::new(variable)),
            None => Operand::Register(Id::new(index)),
        };
        let site = |(block, callee, rest): (BlockId, usize, BlockId)| {
            let is_live = liveness.at_any(&[rest.index()]);
            let results = function.blocks[block].instructions.last().map_or(&[][..], |call| call.operands().0);
            let live = (0..first_variable + program.variables.len()).filter(|&index| is_live(index)).map(operand);
            Site { block, callee, live: live.filter(|kept| !results.contains(kept)).collect() }
        };
        let sites = calls.into_iter().map(site).collect();
        Some(Self { id, function, sites, exit })
    }

    /// Adds its registers, blocks and formals to `whole`, and returns where it starts there.
    pub fn move_into(&mut self, whole: &mut Function) -> BlockId {
        let (first_register, first_block) = (whole.registers.len(), whole.blocks.len());
        self.function.renumber(first_register, first_block);
        self.function.registers.values().for_each(|&register| _ = whole.registers.push(register));
        self.function.blocks.values_mut().for_each(|block| _ = whole.blocks.push(std::mem::take(block)));
        for kept in self.sites.iter_mut().flat_map(|site| &mut site.live) {
            kept.for_each_register_mut(&mut |register| *register = Id::new(register.index() + first_register));
        }
        for block in self.sites.iter_mut().map(|site| &mut site.block).chain([&mut self.exit]) {
            *block = Id::new(block.index() + first_block);
        }
        whole.parameters.extend(self.function.parameters.clone());
        whole.results.extend(self.function.results.clone());
        Id::new(first_block)
    }
}

/// Replaces the variables that are never passed whole by memory from `alloca`.
fn allocate_variables(program: &Program, function: &mut Function) -> Option<()> {
    let passes = |at: &&Instruction| matches!(at.action, Action::Call { .. } | Action::Copy { .. });
    let operands = function.instructions().filter(passes).flat_map(|at| at.operands().0.iter().chain(at.operands().1));
    let operands = operands.chain(&function.parameters).chain(&function.results);
    let passed: BTreeSet<_> = operands.filter_map(|operand| program.passed_variable(operand)).collect();

    let frame = function.add_register(ScalarType::U64);
    let (mut offsets, mut size, mut alignment) = (BTreeMap::new(), 0u64, 4);
    for instruction in function.blocks.values_mut().flat_map(|block| &mut block.instructions) {
        let Action::Ptx { signature, operands, .. } = &mut instruction.action else { continue };
        let is_generic = signature.sources.iter().any(|role| matches!(role, Role::Address { space: None, .. }));
        for operand in operands {
            let Some(id) = frame_variable(program, operand) else {
                operand.elements().iter().all(|element| frame_variable(program, element).is_none()).then_some(())?;
                continue;
            };
            let address = match operand {
                Operand::Memory(_) if passed.contains(&id) => continue,
                Operand::Memory(address) if !is_generic => address,
                Operand::AddressOf(address) if !passed.contains(&id) => address,
                _ => return None,
            };
            (address.base == Base::Variable(id)).then_some(())?;
            let start = *offsets.entry(id).or_insert_with(|| {
                let variable = &program.variables[id];
                let start = size.next_multiple_of(variable.alignment.into());
                (size, alignment) = (start + variable.size, alignment.max(variable.alignment));
                start
            });
            *address = Address { base: Base::Register(frame), offset: address.offset.wrapping_add_unsigned(start) };
        }
    }
    if !offsets.is_empty() {
        function.detach_entry();
        let operands = vec![frame.into(), Operand::integer(size), Operand::integer(alignment.into())];
        function.blocks[Function::ENTRY].instructions.push(Instruction::ptx("alloca.u64", operands, 0));
    }
    Some(())
}

fn frame_variable(program: &Program, operand: &Operand) -> Option<VariableId> {
    let (Operand::AddressOf(address) | Operand::Memory(address)) = operand else { return None };
    let (Base::Variable(id) | Base::Element(id, _)) = address.base else { return None };
    (program.variables[id].storage == Storage::Frame).then_some(id)
}

/// Of the registers, and after them of the program's variables.
fn liveness(program: &Program, function: &Function) -> Liveness {
    let first_variable = function.registers.len();
    let index_of = |operand: &Operand| frame_variable(program, operand).map(|id| first_variable + id.index());
    Liveness::new(&Flow::of(function), first_variable + program.variables.len(), |node, visit| {
        let mut access = |operands: &[Operand], kind: fn(usize) -> Access, has_variables: bool| {
            for operand in operands {
                operand.for_each_register(&mut |register| visit(kind(register.index())));
                index_of(operand).into_iter().filter(|_| has_variables).for_each(|index| visit(kind(index)));
            }
        };
        let block = &function.blocks[Id::new(node)];
        for instruction in &block.instructions {
            let (results, sources) = instruction.operands();
            let Some(Op::Memory(MemoryOp::Store(store))) = instruction.op() else {
                access(sources, Access::Read, true);
                access(results, Access::Write, true);
                continue;
            };
            access(sources, Access::Read, false);
            let is_whole = |id: &VariableId| program.variables[*id].size == u64::from(store.ty.bytes() * store.lanes);
            let covered = frame_variable(program, &sources[0]).filter(is_whole).map(Operand::variable);
            access(covered.as_slice(), Access::Write, true);
        }
        access(block.terminator.register().map(Operand::from).as_slice(), Access::Read, false);
        if block.terminator == Terminator::Return {
            access(&function.results, Access::Read, true);
        }
    })
}
