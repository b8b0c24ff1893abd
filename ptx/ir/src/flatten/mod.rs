//! Brings all that synchronises into the kernel's own body, where one analysis sees it and one scheduler can run it.
//!
//! A function that meets or polls is inlined. One that recurses, or that would make the kernel too large, becomes a
//! subroutine instead: a single copy in the kernel, which ends in a switch over the places that jump to it. So does any
//! recursive function if the stack limit is more than the GPU's own stack can honour.

mod budget;
mod inline;
mod promote;
mod recursion;

use std::collections::BTreeMap;

use ptx_abi::Options;
use ptx_parser::ScalarType::B32;
use rustc_hash::FxHashSet;

use self::inline::Body;
use crate::convergence::is_synchronising;
use crate::{BlockId, Function, FunctionId, Id, Instruction, Operand, Program, RegisterId, Terminator};

struct Subroutine {
    body: Body,
    /// Holds the number of the call to return to.
    link: RegisterId,
    continuations: Vec<BlockId>,
}

pub(crate) fn into_kernel(program: &mut Program, options: Options) {
    let synchronises = program.reaches(synchronises);
    let must_move = |id: FunctionId| synchronises[id.index()] || options.needs_stack_in_memory();
    let recurses: Vec<bool> = program.functions.ids().map(|id| must_move(id) && program.recurses(id)).collect();
    // A recursive function calls one too.
    let takes_stack = program.reaches(|function| function.callees().any(|callee| recurses[callee.index()]));
    let mut is_wanted: Vec<bool> = synchronises.iter().zip(&takes_stack).map(|(one, other)| one | other).collect();
    is_wanted[Program::KERNEL.index()] = false;
    if !is_wanted.contains(&true) {
        return;
    }
    let is_inlined = budget::inlined(program, &is_wanted, &recurses);
    let links: Vec<RegisterId> = program.functions.values_mut().map(|function| function.add_register(B32)).collect();
    if recurses.contains(&true) {
        recursion::make_stack_explicit(program, &takes_stack, &recurses, &links, options.stack_limit());
    }

    let mut kernel = std::mem::take(&mut program.functions[Program::KERNEL]);
    let mut subroutines = BTreeMap::<FunctionId, Subroutine>::new();
    // A body that is added, and the rest of the block that called it, come up later.
    let mut block = Function::ENTRY;
    while kernel.blocks.contains(block) {
        let wanted =
            |(index, call): (usize, &Instruction)| Some((index, call.callee().filter(|id| is_wanted[id.index()])?));
        if let Some((index, id)) = kernel.blocks[block].instructions.iter().enumerate().find_map(wanted) {
            let callee = &program.functions[id];
            if is_inlined[id.index()] {
                let body = kernel.append(callee);
                kernel.blocks[body.exit].terminator = Terminator::Jump(kernel.call_in_place(block, index, &body));
            } else {
                let subroutine = subroutines.entry(id).or_insert_with(|| {
                    let link = Id::new(kernel.registers.len() + links[id.index()].index());
                    Subroutine { body: kernel.append(callee), link, continuations: Vec::new() }
                });
                let number = Operand::integer(subroutine.continuations.len() as u64);
                subroutine.continuations.push(kernel.call_in_place(block, index, &subroutine.body));
                kernel.blocks[block].instructions.push(Instruction::copy(subroutine.link, number, 0));
            }
        }
        block = Id::new(block.index() + 1);
    }
    for Subroutine { body, link, continuations } in subroutines.into_values() {
        kernel.blocks[body.exit].terminator = Terminator::select(link, &continuations);
    }
    promote::parameters(&mut kernel, &program.variables);
    program.functions[Program::KERNEL] = kernel;

    for (function, _) in program.functions.values_mut().zip(is_wanted).filter(|(_, is_wanted)| *is_wanted) {
        *function = Function { name: std::mem::take(&mut function.name), ..Function::default() };
        function.add_block(Vec::new(), Terminator::Return);
    }
}

/// nvcc gives every atomic operation a result, but one that is never read polls nothing.
fn synchronises(function: &Function) -> bool {
    let mut read: FxHashSet<RegisterId> = function.instructions().flat_map(Instruction::reads).collect();
    read.extend(function.blocks.values().filter_map(|block| block.terminator.register()));
    function.results.iter().for_each(|result| result.for_each_register(&mut |register| _ = read.insert(register)));
    let is_blind =
        |at: &Instruction| at.effects().is_atomic_update() && !at.written().iter().any(|it| read.contains(it));
    function.instructions().any(|instruction| is_synchronising(instruction) && !is_blind(instruction))
}
