//! Groups a region's meetings into runs, which need only one test of whether their lanes are there.
//!
//! Once the whole warp has gathered, nothing parts it before the next branch. Kernels that pass a record from lane to
//! lane have a dozen shuffles in such a row.

use super::outline::meeting;
use super::step::Meeting;
use crate::{BlockId, Function, Instruction, Terminator};

/// Equal meetings in a straight line. If there are several, the first names the whole warp.
pub struct Run {
    pub meeting: Meeting,
    pub stages: Vec<Stage>,
}

pub struct Stage {
    /// What lies between the previous meeting and this one.
    pub before: Vec<Instruction>,
    /// The block that holds the meeting, and nothing else.
    pub site: BlockId,
}

impl Run {
    pub fn first(&self) -> BlockId {
        self.stages[0].site
    }

    pub fn last(&self) -> BlockId {
        self.stages[self.stages.len() - 1].site
    }
}

/// Every meeting of the region is in one run, or is a gate that follows another. The blocks must come before their
/// successors, the entry first.
pub fn runs(function: &Function, region: &[BlockId]) -> Vec<Run> {
    let mut entrances = vec![0_u32; function.blocks.len()];
    function.blocks.values().flat_map(|block| block.terminator.successors()).for_each(|to| entrances[to.index()] += 1);
    let mut is_free = vec![false; function.blocks.len()];
    region.iter().for_each(|block| is_free[block.index()] = true);
    let meeting_in = |block: BlockId| meeting(function.blocks[block].instructions.first()?, block);

    let mut runs = Vec::new();
    for &first in region {
        let Some(meeting) = meeting_in(first).filter(|_| is_free[first.index()]) else { continue };
        is_free[first.index()] = false;
        let (mut stages, mut before, mut block) = (vec![Stage { before: Vec::new(), site: first }], Vec::new(), first);
        while names_whole_warp(meeting, &function.blocks[first].instructions[0])
            && let Terminator::Jump(next) = function.blocks[block].terminator
            && is_free[next.index()]
            && entrances[next.index()] == 1
        {
            match meeting_in(next) {
                None => before.extend_from_slice(&function.blocks[next].instructions),
                // A gate does nothing but gather the warp.
                Some(Meeting::Gate(_)) if matches!(meeting, Meeting::Gate(_)) => is_free[next.index()] = false,
                Some(other) if other != meeting => break,
                Some(_) => {
                    is_free[next.index()] = false;
                    stages.push(Stage { before: std::mem::take(&mut before), site: next });
                }
            }
            block = next;
        }
        runs.push(Run { meeting, stages });
    }
    runs
}

fn names_whole_warp(meeting: Meeting, instruction: &Instruction) -> bool {
    let mask = instruction.operands().1.last().and_then(|mask| mask.as_integer());
    match meeting {
        Meeting::Warp(_) => mask.is_some_and(|mask| mask as u32 == u32::MAX),
        _ => matches!(meeting, Meeting::Gate(_)),
    }
}
