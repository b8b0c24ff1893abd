//! If-conversion: turns short branches that only compute or load into selections.
//!
//! Library functions such as `erf` branch for each element. That would put the values of a fragment into different
//! blocks, where they cannot be treated alike, and LLVM would then keep every element's work until the last.

use std::collections::BTreeMap;

use ptx_parser::ScalarType;

use crate::ssa::untyped;
use crate::{BlockId, Fetch, Function, Instruction, Operand, RegisterId, Terminator};

const MOST_INSTRUCTIONS: usize = 16;

/// The kernel must have no scheduler.
pub fn replace_branches(kernel: &mut Function) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        kernel.merge_straight_lines();
        let entrances = kernel.entrances();
        for block in kernel.reverse_postorder() {
            let Terminator::Branch { condition, then, otherwise } = kernel.blocks[block].terminator else { continue };
            let sides = [(then, condition.into()), (otherwise, Operand::Not(condition))];
            let [(first, join), (second, other_join)] = sides.map(|(arm, is_taken)| {
                let Terminator::Jump(next) = kernel.blocks[arm].terminator else { return (Vec::new(), arm) };
                let is_own = entrances[arm.index()] == 1 && arm != Function::ENTRY;
                is_own
                    .then(|| for_all_lanes(kernel, arm, is_taken))
                    .flatten()
                    .map_or((Vec::new(), arm), |code| (code, next))
            });
            if join == other_join {
                replace(kernel, block, condition, [first, second]);
                kernel.blocks[block].terminator = Terminator::Jump(join);
                changed = true;
            }
        }
    }
}

/// A block's instructions, in a form that harms no lane that would not have run them.
fn for_all_lanes(kernel: &Function, block: BlockId, is_taken: Operand) -> Option<Vec<Instruction>> {
    let instructions = &kernel.blocks[block].instructions;
    if let [only] = instructions.as_slice()
        && let Some(fetch) = Fetch::of_load(kernel, only, is_taken)
    {
        return Some(vec![fetch]);
    }
    let mut can_select = instructions.len() <= MOST_INSTRUCTIONS;
    for instruction in instructions {
        can_select &= instruction.effects().is_lane_wise();
        instruction.for_each_written(|at| can_select &= matches!(kernel.registers[at].ty.bits(), 1 | 16 | 32 | 64));
    }
    can_select.then(|| instructions.clone())
}

/// Appends both arms to `block`, each writing registers of its own, and then picks among those.
fn replace(kernel: &mut Function, block: BlockId, condition: RegisterId, arms: [Vec<Instruction>; 2]) {
    // An arm may change the condition.
    let kept = kernel.add_register(ScalarType::Pred);
    let mut code = vec![Instruction::copy(kept, condition, 0)];
    let mut versions = BTreeMap::<RegisterId, [RegisterId; 2]>::new();
    for (side, arm) in arms.into_iter().enumerate() {
        for mut instruction in arm {
            instruction.for_each_read_mut(|read| *read = versions.get(read).map_or(*read, |both| both[side]));
            instruction.for_each_written_mut(|written| {
                let fresh = kernel.registers.push(kernel.registers[*written]);
                versions.entry(*written).or_insert([*written; 2])[side] = fresh;
                *written = fresh;
            });
            code.push(instruction);
        }
    }
    versions.into_iter().for_each(|(register, both)| code.extend(select(kernel, register, kept, both)));
    kernel.blocks[block].instructions.extend(code);
}

/// The instructions that give `result` the first choice if the condition holds, and otherwise the second.
pub fn select(
    function: &mut Function,
    result: RegisterId,
    condition: RegisterId,
    [a, b]: [RegisterId; 2],
) -> Vec<Instruction> {
    let ptx = |mnemonic: &str, operands: &[RegisterId]| {
        Instruction::ptx(mnemonic, operands.iter().copied().map(Operand::from).collect(), 0)
    };
    match untyped(function.registers[result].ty.bits()) {
        ScalarType::Pred => {
            let [differs, flips] = [(); 2].map(|()| function.add_register(ScalarType::Pred));
            vec![
                ptx("xor.pred", &[differs, a, b]),
                ptx("and.pred", &[flips, differs, condition]),
                ptx("xor.pred", &[result, flips, b]),
            ]
        }
        ty => vec![ptx(&format!("selp{ty}"), &[result, a, b, condition])],
    }
}
