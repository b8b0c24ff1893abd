//! Moves the stack of recursive functions into an array, so that each lane can be at a depth of its own.
//!
//! A wave has one call stack, and lanes that are inside a call cannot stop to let those outside run. After this pass a
//! recursive function keeps nothing in its registers or variables across a call, so one copy of it in the kernel serves
//! every depth. It gets the address of its frame as one more parameter, and returns that as one more result.

use std::cmp::Reverse;

use ptx_abi::services::Fault;
use ptx_parser::Op;
use ptx_parser::ScalarType::{Pred, U32};
use ptx_parser::instruction::memory::MemoryOp;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::Flow;
use crate::liveness::Liveness;
use crate::{
    Action, Address, Base, BlockId, Function, Instruction, Operand, Program, RegisterId, Storage, Terminator, Variable,
    VariableId,
};

/// These frames hold all of PTX's live registers, and programs chose their limit for NVIDIA's, which hold fewer.
const FACTOR: u64 = 4;
const ALIGNMENT: u64 = 16;

/// The slices are by function. Each that `recurses` has a register in `links` that must survive its calls too.
pub fn make_stack_explicit(
    program: &mut Program,
    takes_stack: &[bool],
    recurses: &[bool],
    links: &[RegisterId],
    limit: u32,
) {
    let size = FACTOR * u64::from(limit);
    let (name, alignment) = ("stack".to_owned(), ALIGNMENT as u32);
    let stack =
        program.variables.push(Variable { name, storage: Storage::Frame, size, element_size: 1, alignment, line: 0 });
    program.explicit_stack = Some(stack);
    for id in program.functions.ids().filter(|id| takes_stack[id.index()]) {
        let mut function = std::mem::take(&mut program.functions[id]);
        function.detach_entry();
        let [start, top] = [(); 2].map(|()| function.add_register(U32));
        let mut frame = Frame { program, function, stack, start, top, places: FxHashMap::default() };
        let calls = frame.isolate_calls(takes_stack);
        if recurses[id.index()] {
            frame.make_reentrant(&calls, links[id.index()]);
        } else {
            calls.iter().for_each(|&call| _ = frame.pass_stack(call, Vec::new()));
            let from = if id == Program::KERNEL { Operand::variable(stack) } else { frame.add_parameter().into() };
            frame.function.blocks[Function::ENTRY].instructions = vec![ptx("mov.u32", [top.into(), from])];
            frame.function.results.extend((id != Program::KERNEL).then_some(top.into()));
        }
        program.functions[id] = frame.function;
    }
}

struct Frame<'a> {
    program: &'a Program,
    function: Function,
    stack: VariableId,
    /// Where its variables start, and where the stack's free part does.
    start: RegisterId,
    top: RegisterId,
    /// The offset of each variable from `start`.
    places: FxHashMap<VariableId, i64>,
}

impl Frame<'_> {
    fn add_parameter(&mut self) -> RegisterId {
        let given = self.function.add_register(U32);
        self.function.parameters.push(given.into());
        given
    }

    /// Ends a block with each call that takes the stack, and returns those blocks.
    fn isolate_calls(&mut self, takes_stack: &[bool]) -> Vec<BlockId> {
        let mut calls = Vec::new();
        for block in self.function.blocks.ids() {
            for index in (0..self.function.blocks[block].instructions.len()).rev() {
                if self.function.blocks[block].instructions[index].callee().is_some_and(|id| takes_stack[id.index()]) {
                    self.function.split_block(block, index + 1);
                    calls.push(self.function.split_block(block, index));
                }
            }
        }
        calls
    }

    fn make_reentrant(&mut self, calls: &[BlockId], link: RegisterId) {
        let (size, alignment) = self.place_variables();
        let exit = self.function.join_returns();
        self.function.blocks.ids().for_each(|block| self.relocate(block));

        // The formals are from now on only passed through, as a deeper call overwrites them.
        let (mut entering, mut leaving) = (Vec::new(), Vec::new());
        let (mut parameters, mut results) = (self.function.parameters.clone(), self.function.results.clone());
        parameters.iter_mut().for_each(|formal| entering.extend(self.pass_through(formal, true)));
        results.iter_mut().for_each(|formal| leaving.extend(self.pass_through(formal, false)));
        (self.function.parameters, self.function.results) = (parameters, results);
        let (given, [kept, returned]) = (self.add_parameter(), [(); 2].map(|()| self.function.add_register(U32)));
        leaving.push(Instruction::copy(returned, kept, 0));
        self.function.results.push(returned.into());
        self.function.blocks[exit].instructions = leaving;

        let first = self.function.split_block(Function::ENTRY, 0);
        self.function.blocks[first].instructions = entering;
        let mut prologue = vec![Instruction::copy(kept, given, 0), Instruction::copy(self.top, given, 0)];
        prologue.extend(self.allocate(self.start.into(), Operand::integer(size), alignment));
        self.function.blocks[Function::ENTRY].instructions = prologue;

        let liveness = Liveness::of(&self.function, &Flow::of(&self.function));
        let survivors = |&call: &BlockId| {
            let Terminator::Jump(rest) = self.function.blocks[call].terminator else { unreachable!("it was split") };
            let is_live = liveness.at_any(&[rest.index()]);
            let written: Vec<_> =
                self.function.blocks[call].instructions.iter().flat_map(Instruction::written).collect();
            let is_kept = |at: &RegisterId| *at != self.top && is_live(at.index()) && !written.contains(at);
            self.function.registers.ids().filter(|at| [link, self.start].contains(at) || is_kept(at)).collect()
        };
        let saved: Vec<Vec<RegisterId>> = calls.iter().map(survivors).collect();
        let most = calls.iter().zip(saved).map(|(&call, saved)| self.pass_stack(call, saved)).fold(0, u64::max);
        self.check_allocations(most);
    }

    /// Lays out the variables that must outlast a call. The arguments of its own calls need not.
    fn place_variables(&mut self) -> (u64, u64) {
        let calls = self.function.instructions().filter(|at| matches!(at.action, Action::Call { .. }));
        let operands = calls.flat_map(|call| call.operands().0.iter().chain(call.operands().1));
        let passed: FxHashSet<VariableId> = operands.filter_map(|at| self.program.passed_variable(at)).collect();
        let formals = self.function.parameters.iter().chain(&self.function.results);
        let mut named: Vec<VariableId> = formals.filter_map(|formal| self.program.passed_variable(formal)).collect();
        for instruction in self.function.instructions() {
            instruction
                .for_each_address(|address| named.extend(address.base.variable().filter(|id| !passed.contains(id))));
        }
        let (mut size, mut alignment) = (0_u64, ALIGNMENT);
        for (id, variable) in named.into_iter().map(|id| (id, &self.program.variables[id])) {
            if variable.storage == Storage::Frame && !self.places.contains_key(&id) {
                let offset = size.next_multiple_of(variable.alignment.max(4).into());
                self.places.insert(id, offset as i64);
                (size, alignment) = (offset + variable.size, alignment.max(variable.alignment.into()));
            }
        }
        (size, alignment)
    }

    /// Has a block's instructions find their variables, and `alloca` its memory, in the frame.
    fn relocate(&mut self, block: BlockId) {
        let mut code = Vec::new();
        for mut instruction in std::mem::take(&mut self.function.blocks[block].instructions) {
            let (results, sources) = instruction.operands();
            match instruction.op() {
                Some(Op::Memory(MemoryOp::Allocate(_))) => {
                    let alignment = sources.get(1).and_then(Operand::as_integer).unwrap_or(ALIGNMENT);
                    code.extend(self.allocate(results[0].clone(), sources[0].clone(), alignment.max(ALIGNMENT)));
                }
                Some(Op::Memory(MemoryOp::SaveStack(_))) => {
                    code.push(self.resized(results[0].clone(), self.top.into()))
                }
                Some(Op::Memory(MemoryOp::RestoreStack(_))) => {
                    code.push(self.resized(self.top.into(), sources[0].clone()))
                }
                Some(_) => {
                    self.readdress(&mut instruction, &mut code);
                    code.push(instruction);
                }
                None => {
                    let [after, before] = [(results, true), (sources, false)].map(|(operands, to_frame)| {
                        operands.iter().flat_map(|operand| self.copy_variable(operand, to_frame)).collect::<Vec<_>>()
                    });
                    code.extend([before, vec![instruction], after].concat());
                }
            }
        }
        self.function.blocks[block].instructions = code;
    }

    fn readdress(&mut self, instruction: &mut Instruction, before: &mut Vec<Instruction>) {
        let (mut is_access, result) = (false, instruction.written().first().map(|&at| self.function.registers[at]));
        for operand in instruction.operands_mut().1 {
            let is_memory = matches!(operand, Operand::Memory(_));
            let (Operand::Memory(address) | Operand::AddressOf(address)) = operand else { continue };
            let Some(&place) = address.base.variable().and_then(|id| self.places.get(&id)) else { continue };
            let mut base = self.start;
            if let Base::Element(id, index) = address.base {
                base = self.function.add_register(U32);
                let stride = Operand::integer(self.program.variables[id].element_size.into());
                before.push(self.resized(base.into(), index.into()));
                before.push(ptx("mad.lo.u32", [base.into(), base.into(), stride, self.start.into()]));
            }
            // An address that is taken must be as wide as the register that gets it.
            if let Some(result) = result.filter(|_| !is_memory) {
                let narrow = std::mem::replace(&mut base, self.function.registers.push(result));
                before.push(self.resized(base.into(), narrow.into()));
            }
            *address = Address { base: Base::Register(base), offset: address.offset + place };
            is_access |= is_memory;
        }
        if is_access && let Some(&Op::Memory(MemoryOp::Load(access) | MemoryOp::Store(access))) = instruction.op() {
            let (results, sources) = instruction.operands();
            let opcode = if results.is_empty() { "st" } else { "ld" };
            let vector = if access.lanes > 1 { format!(".v{}", access.lanes) } else { String::new() };
            let operands = results.iter().chain(sources).take(2).cloned().collect();
            *instruction =
                Instruction::ptx(&format!("{opcode}.local{vector}{}", access.ty), operands, instruction.line);
        }
    }

    /// Gives a formal new registers, and returns what copies its value inwards or outwards.
    fn pass_through(&mut self, formal: &mut Operand, inwards: bool) -> Vec<Instruction> {
        let mut copies = self.copy_variable(formal, inwards);
        formal.for_each_register_mut(&mut |register| {
            let outer = self.function.registers.push(self.function.registers[*register]);
            let inner = std::mem::replace(register, outer);
            copies.push(if inwards { Instruction::copy(inner, outer, 0) } else { Instruction::copy(outer, inner, 0) });
        });
        copies
    }

    /// Copies between a variable that a call passes whole and its place in the frame, if it has one.
    fn copy_variable(&mut self, operand: &Operand, to_frame: bool) -> Vec<Instruction> {
        let Some((&id, &place)) = self.program.passed_variable(operand).and_then(|id| self.places.get_key_value(&id))
        else {
            return Vec::new();
        };
        let (mut code, mut offset) = (Vec::new(), 0);
        for ty in self.program.pieces(&self.function, operand).unwrap_or_default() {
            let piece = self.function.add_register(ty);
            let (own, in_frame) = (at(Base::Variable(id), offset), at(Base::Register(self.start), place + offset));
            let (from, to) = if to_frame { (own, in_frame) } else { (in_frame, own) };
            code.extend([
                ptx(&format!("ld.local{ty}"), [piece.into(), from]),
                ptx(&format!("st.local{ty}"), [to, piece.into()]),
            ]);
            offset += i64::from(ty.bytes());
        }
        code
    }

    /// Has the call in `block` take the free stack, after the `saved` registers. Returns the room that those take.
    fn pass_stack(&mut self, block: BlockId, mut saved: Vec<RegisterId>) -> u64 {
        saved.sort_by_key(|&register| Reverse(self.function.registers[register].ty.bits()));
        let (mut pushes, mut pops, mut size) = (Vec::new(), Vec::new(), 0_u64);
        for register in saved {
            let place = at(Base::Register(self.top), size as i64);
            let is_flag = self.function.registers[register].ty == Pred;
            let bits = self.function.registers[register].ty.bits().max(8);
            let value = Operand::from(if is_flag { self.function.add_register(U32) } else { register });
            let [zero, one] = [0, 1].map(Operand::integer);
            pushes.extend(is_flag.then(|| ptx("selp.u32", [value.clone(), one, zero.clone(), register.into()])));
            pushes.push(ptx(&format!("st.local.b{bits}"), [place.clone(), value.clone()]));
            pops.push(ptx(&format!("ld.local.b{bits}"), [value.clone(), place]));
            pops.extend(is_flag.then(|| ptx("setp.ne.u32", [register.into(), value, zero])));
            size += u64::from(bits / 8);
        }
        let (size, free) = (size.next_multiple_of(ALIGNMENT), self.function.add_register(U32));
        pushes.push(ptx("add.u32", [free.into(), self.top.into(), Operand::integer(size)]));
        pops.insert(0, ptx("sub.u32", [self.top.into(), free.into(), Operand::integer(size)]));
        let code = &mut self.function.blocks[block].instructions;
        let index = code.iter().position(|instruction| instruction.callee().is_some()).expect("it holds a call");
        if let Action::Call { results, arguments, .. } = &mut code[index].action {
            results.push(free.into());
            arguments.push(free.into());
        }
        code.splice(index + 1..index + 1, pops);
        code.splice(index..index, pushes);
        size
    }

    /// Takes memory from the top of the stack. The last instruction marks the place for [`Self::check_allocations`].
    fn allocate(&mut self, result: Operand, size: Operand, alignment: u64) -> Vec<Instruction> {
        let (top, bytes) = (Operand::from(self.top), Operand::from(self.function.add_register(U32)));
        let align = |to: u64| {
            let rounded = ptx("and.b32", [top.clone(), top.clone(), Operand::integer(!(to - 1))]);
            [ptx("add.u32", [top.clone(), top.clone(), Operand::integer(to - 1)]), rounded]
        };
        let mut code = vec![self.resized(bytes.clone(), size)];
        code.extend(align(alignment));
        code.extend([self.resized(result, top.clone()), ptx("add.u32", [top.clone(), top.clone(), bytes])]);
        code.extend(align(ALIGNMENT));
        code.push(Instruction::nothing());
        code
    }

    /// Traps wherever an allocation leaves less than `margin` bytes.
    fn check_allocations(&mut self, margin: u64) {
        let overflow = self.function.add_block(Vec::new(), Terminator::Trap(Fault::StackOverflow));
        let room = self.program.variables[self.stack].size as i64 - margin as i64;
        let end = Operand::AddressOf(Address { base: Base::Variable(self.stack), offset: room });
        for block in self.function.blocks.ids() {
            while let Some(index) =
                self.function.blocks[block].instructions.iter().rposition(|at| *at == Instruction::nothing())
            {
                let otherwise = self.function.split_block(block, index + 1);
                let (condition, limit) = (self.function.add_register(Pred), self.function.add_register(U32));
                let test = [
                    ptx("mov.u32", [limit.into(), end.clone()]),
                    ptx("setp.gt.u32", [condition.into(), self.top.into(), limit.into()]),
                ];
                self.function.blocks[block].instructions.splice(index.., test);
                self.function.blocks[block].terminator = Terminator::Branch { condition, then: overflow, otherwise };
            }
        }
    }

    /// Copies an unsigned number between registers of 32 or 64 bits, or from a constant.
    fn resized(&self, to: Operand, from: Operand) -> Instruction {
        let bits =
            |at: &Operand| if let Operand::Register(it) = *at { self.function.registers[it].ty.bits() } else { 32 };
        ptx(&format!("cvt.u{}.u{}", bits(&to), bits(&from)), [to, from])
    }
}

fn ptx<const N: usize>(mnemonic: &str, operands: [Operand; N]) -> Instruction {
    Instruction::ptx(mnemonic, operands.into(), 0)
}

fn at(base: Base, offset: i64) -> Operand {
    Operand::Memory(Address { base, offset })
}
