//! Puts the arguments and results of inlined calls into registers, where the analyses can follow them.
//!
//! PTX passes them in `.param` variables. In a debug build even `__syncwarp` and `atomicCAS` are such calls.

use ptx_parser::Op;
use ptx_parser::instruction::memory::MemoryOp;
use rustc_hash::FxHashMap;

use crate::ssa::untyped;
use crate::{Action, Address, Arena, Base, Function, Instruction, Operand, Storage, Variable, VariableId};

/// Promotes each word in the frame that is only ever copied, stored whole, or loaded from its start.
pub fn parameters(function: &mut Function, variables: &Arena<Variable>) {
    let is_word = |variable: &Variable| variable.storage == Storage::Frame && matches!(variable.size, 4 | 8);
    let mut is_promoted: Vec<bool> = variables.values().map(is_word).collect();
    for instruction in function.instructions().filter(|instruction| !is_simple(function, variables, instruction)) {
        instruction.for_each_address(|address| {
            address.base.variable().into_iter().for_each(|id| is_promoted[id.index()] = false);
        });
    }
    let promoted = variables.iter().filter(|(id, _)| is_promoted[id.index()]);
    let homes: FxHashMap<VariableId, Operand> =
        promoted.map(|(id, variable)| (id, function.add_register(untyped(8 * variable.size as u32)).into())).collect();
    let home = |operand: &Operand| homes.get(&named(operand)?).cloned();

    for instruction in function.blocks.values_mut().flat_map(|block| &mut block.instructions) {
        let line = instruction.line;
        let moved = |mnemonic: String, to, from| Instruction::ptx(&mnemonic, vec![to, from], line);
        let replacement = match (&instruction.action, instruction.operands()) {
            (Action::Copy { to, from }, _) => {
                let [to, from] = [to, from].map(|side| home(side).unwrap_or_else(|| side.clone()));
                Some(Instruction::copy(to, from, line))
            }
            (Action::Ptx { op: Op::Memory(MemoryOp::Store(access)), .. }, (_, [address, value])) => {
                home(address).map(|home| moved(format!("mov{}", access.ty), home, value.clone()))
            }
            (Action::Ptx { op: Op::Memory(MemoryOp::Load(access)), .. }, (&[Operand::Register(to)], [address])) => {
                home(address).map(|home| {
                    let (kind, bits) =
                        (if access.ty.is_signed() { 's' } else { 'u' }, function.registers[to].ty.bits());
                    let size = named(address).map_or(0, |id| variables[id].size);
                    match u64::from(bits) == 8 * size && bits == access.ty.bits() {
                        true => Instruction::copy(to, home, line),
                        false => moved(format!("cvt.{kind}{bits}.{kind}{}", access.ty.bits()), to.into(), home),
                    }
                })
            }
            _ => None,
        };
        replacement.into_iter().for_each(|replacement| *instruction = replacement);
    }
}

/// The variable whose start this is.
fn named(operand: &Operand) -> Option<VariableId> {
    match *operand {
        Operand::Memory(Address { base: Base::Variable(id), offset: 0 })
        | Operand::AddressOf(Address { base: Base::Variable(id), offset: 0 }) => Some(id),
        _ => None,
    }
}

fn is_simple(function: &Function, variables: &Arena<Variable>, instruction: &Instruction) -> bool {
    let bits = |operand: &Operand| match *operand {
        Operand::Register(register) => Some(function.registers[register].ty.bits().into()),
        _ => named(operand).map(|id| 8 * variables[id].size),
    };
    match (&instruction.action, instruction.operands()) {
        (Action::Copy { to, from }, _) => bits(to) == bits(from),
        (Action::Ptx { op: Op::Memory(MemoryOp::Store(access)), .. }, (_, [address, value])) => {
            let whole = Some(access.ty.bits().into());
            let is_plain =
                matches!(value, Operand::Immediate(_)) || matches!(value, Operand::Register(_) if bits(value) == whole);
            access.lanes == 1 && bits(address) == whole && is_plain
        }
        (Action::Ptx { op: Op::Memory(MemoryOp::Load(access)), .. }, ([result @ Operand::Register(_)], [address])) => {
            let whole = Some(access.ty.bits().into());
            let is_exact = bits(address) == whole && bits(result) == whole;
            access.lanes == 1
                && bits(address) >= whole
                && (is_exact || !access.ty.is_float() && bits(result) <= Some(64))
        }
        _ => false,
    }
}
