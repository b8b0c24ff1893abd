//! Puts a region under a scheduler, so that its lanes take turns.
//!
//! ```text
//! start:   state = the entry's number
//! head:    hold the meetings that are complete
//!          runnable lanes: switch (state) to where they entered, or to where they stopped
//!          ... the region's blocks. To stop, a lane sets `state` and `waiting` and jumps to the latch ...
//! latch:   if any lane of the wave is still in the region, go to the head
//! finish:  switch (state) to the block by which the lane left
//! ```
//!
//! A lane stops at a back edge that yields, at a meeting whose lanes are not all there yet, and on leaving. The head
//! and the latch hold convergent operations and the loop's condition is the same for the whole wave. So LLVM can
//! neither thread a jump from a stop to its continuation nor let one lane start a round before the others have ended
//! theirs.

use ptx_parser::ScalarType::{B32, B64, Pred};
use rustc_hash::{FxHashMap, FxHashSet};

use super::carry::Slots;
use super::number;
use super::run::{Run, Stage, runs};
use super::step::{FIRST_MEETING, GONE, Meeting, RUNNABLE, StepKind};
use crate::flow::Flow;
use crate::liveness::Liveness;
use crate::{BlockId, Function, Instruction, Operand, RegisterId, Terminator};

/// The blocks that one scheduler runs.
pub struct Scope {
    /// Each comes before its successors, unless it jumps back to them.
    pub blocks: Vec<BlockId>,
    /// Those that others jump to.
    pub entries: Vec<BlockId>,
    /// The back edges on which a lane gives the others a turn.
    pub yields: Vec<(BlockId, BlockId)>,
}

/// The registers of one region's scheduler.
struct Registers {
    /// Which of the resumptions or exits a lane goes to next.
    state: RegisterId,
    waiting: RegisterId,
    /// Which meeting of a run a lane has stopped at.
    place: RegisterId,
    live: RegisterId,
    /// `mask, a, b, c`
    offer: [RegisterId; 4],
    /// `value, flag`
    outcome: [RegisterId; 2],
}

/// Where a lane goes on, and the registers that it needs there.
#[derive(PartialEq)]
struct Destination {
    block: BlockId,
    load: Vec<RegisterId>,
}

struct Scheduler<'a> {
    function: &'a mut Function,
    scope: &'a Scope,
    liveness: &'a Liveness,
    /// What the scope writes and may be live between blocks, in order. Other registers need no carrying.
    written: Vec<RegisterId>,
    /// The start of each region that has been scheduled, with the entry that it stands for.
    entries: &'a FxHashMap<BlockId, BlockId>,
    registers: Registers,
    latch: BlockId,
    resumptions: Vec<Destination>,
    exits: Vec<Destination>,
    /// The blocks that lead to the scheduler, with what they hand it.
    stops: Vec<(BlockId, Vec<RegisterId>)>,
    meetings: Vec<Meeting>,
}

/// Each meeting in a region must be alone in a block that ends in a jump, and no block of it may return.
pub fn schedule(function: &mut Function, scopes: &[Scope]) {
    if scopes.is_empty() {
        return;
    }
    let liveness = Liveness::of(function, &Flow::of(function));
    let mut entries = FxHashMap::default();
    for scope in scopes {
        let starts = schedule_scope(function, scope, &liveness, &entries);
        entries.extend(starts.into_iter().zip(scope.entries.iter().copied()));
    }
}

/// Returns the start that has taken the place of each entry.
fn schedule_scope(
    function: &mut Function,
    scope: &Scope,
    liveness: &Liveness,
    entries: &FxHashMap<BlockId, BlockId>,
) -> Vec<BlockId> {
    let inside: FxHashSet<BlockId> = scope.blocks.iter().copied().collect();
    let runs = runs(function, &scope.blocks);
    let instructions = scope.blocks.iter().flat_map(|&block| &function.blocks[block].instructions);
    let mut written: Vec<_> = instructions.flat_map(Instruction::written).collect();
    written.retain(|register| liveness.crosses_blocks(register.index()));
    written.sort_unstable();
    written.dedup();

    let outside = function.blocks.ids().filter(|block| !inside.contains(block));
    let mut add_block = || function.add_block(Vec::new(), Terminator::Return);
    let (starts, head, latch) =
        (scope.entries.iter().map(|_| add_block()).collect::<Vec<_>>(), add_block(), add_block());
    for block in outside {
        let terminator = &mut function.blocks[block].terminator;
        scope.entries.iter().zip(&starts).for_each(|(&entry, &start)| terminator.redirect(entry, start));
    }

    let mut add = |ty| function.add_register(ty);
    let registers = Registers {
        state: add(B32),
        waiting: add(B32),
        place: add(B32),
        live: add(B64),
        offer: [B32, B64, B32, B32].map(&mut add),
        outcome: [B32, Pred].map(&mut add),
    };
    let (resumptions, exits, stops, meetings) = Default::default();
    let mut scheduler = Scheduler {
        function,
        scope,
        liveness,
        written,
        entries,
        registers,
        latch,
        resumptions,
        exits,
        stops,
        meetings,
    };
    starts.iter().zip(&scope.entries).for_each(|(&start, &entry)| scheduler.write_start(start, entry, head));
    scope.blocks.iter().for_each(|&block| scheduler.divert_edges(block, |target| !inside.contains(&target)));
    runs.iter().for_each(|run| scheduler.guard(run));
    let [resumptions, exits] = scheduler.carry();
    scheduler.write_head(head, &resumptions);
    scheduler.write_latch(head, &exits);
    starts
}

impl Scheduler<'_> {
    fn destination(&self, block: BlockId) -> Destination {
        let is_live = self.liveness.at_any(&[self.entries.get(&block).unwrap_or(&block).index()]);
        Destination { block, load: self.written.iter().copied().filter(|register| is_live(register.index())).collect() }
    }

    fn divert_edges(&mut self, block: BlockId, leaves: impl Fn(BlockId) -> bool) {
        let mut terminator = std::mem::take(&mut self.function.blocks[block].terminator);
        for target in terminator.successors_mut() {
            if leaves(*target) {
                *target = self.stop(self.destination(*target), GONE, Vec::new());
            } else if self.scope.yields.contains(&(block, *target)) {
                *target = self.stop(self.destination(*target), RUNNABLE, Vec::new());
            }
        }
        self.function.blocks[block].terminator = terminator;
    }

    /// Lanes that are all there hold the run's meetings in place. Others leave their operands with the scheduler.
    fn guard(&mut self, run: &Run) {
        let (first, meeting) = (run.first(), run.meeting);
        let instruction = self.function.blocks[first].instructions[0].clone();
        let condition = self.function.add_register(Pred);
        let mask = instruction.operands().1.last().filter(|_| matches!(meeting, Meeting::Warp(_))).cloned();
        let needed = [Operand::from(self.registers.live)].into_iter().chain(mask).collect();
        let gathered = StepKind::Gathered(meeting).with(vec![condition.into()], needed, instruction.line);

        let mut load: Vec<_> = run.stages.iter().flat_map(|stage| self.destination(stage.site).load).collect();
        load.sort_unstable();
        load.dedup();
        let waiting = FIRST_MEETING + number(&mut self.meetings, meeting);
        let by_stages = (!matches!(meeting, Meeting::Gate(_))).then(|| self.resume_by_stages(run, &load, waiting));
        let in_place = self.function.split_block(first, 0);
        let destination = Destination { block: by_stages.unwrap_or(in_place), load };
        let otherwise = self.stop(destination, waiting, self.offer(meeting, &instruction, 0));
        self.function.blocks[first].instructions.push(gathered);
        self.function.blocks[first].terminator = Terminator::Branch { condition, then: in_place, otherwise };
    }

    fn offer(&self, meeting: Meeting, instruction: &Instruction, place: usize) -> Vec<Instruction> {
        let arguments = if let Meeting::Gate(_) = meeting { &[] } else { instruction.operands().1 };
        let offer =
            StepKind::Offer(meeting).with(operands(&self.registers.offer), arguments.to_vec(), instruction.line);
        vec![offer, set(self.registers.place, place as u32)]
    }

    /// A copy of the run for lanes that came apart, in which each round takes them one meeting further.
    ///
    /// It is one resumption, and a row of tests that LLVM must keep apart. A resumption for each meeting would cost
    /// LLVM time that grows with the cube of their number.
    fn resume_by_stages(&mut self, run: &Run, load: &[RegisterId], waiting: u32) -> BlockId {
        let at = |stage: &Stage| &self.function.blocks[stage.site];
        let deliver = |stage: &Stage| {
            let instruction = &at(stage).instructions[0];
            let (results, outcome) = (instruction.operands().0.to_vec(), operands(&self.registers.outcome));
            vec![StepKind::Deliver(run.meeting).with(results, outcome, instruction.line)]
        };
        let advance = |(place, pair): (usize, &[Stage])| {
            let offer = self.offer(run.meeting, &at(&pair[1]).instructions[0], place + 1);
            [deliver(&pair[0]), pair[1].before.clone(), offer].concat()
        };
        let advances: Vec<_> = run.stages.windows(2).enumerate().map(advance).collect();
        let last = &run.stages[advances.len()];
        let finish = self.function.add_block(deliver(last), at(last).terminator.clone());
        if advances.is_empty() {
            return finish;
        }

        let resumption = self.function.add_block(Vec::new(), Terminator::Return);
        let mut rest = self.stop(Destination { block: resumption, load: load.to_vec() }, waiting, Vec::new());
        let (value, count) = (self.registers.place, advances.len() as u64);
        let test = |place, taken, default| Terminator::Switch { value, cases: vec![(place, taken)], default };
        // Built from the end, so that a later stage is tested first and no lane takes two.
        for (place, instructions) in (0..).zip(advances) {
            let taken = self.function.add_block(instructions, Terminator::Jump(rest));
            rest = self.function.add_block(vec![StepKind::Join.alone()], test(place, taken, rest));
        }
        self.function.blocks[resumption].terminator = test(count, finish, rest);
        resumption
    }

    fn stop(&mut self, destination: Destination, waiting: u32, first: Vec<Instruction>) -> BlockId {
        let load = destination.load.clone();
        let state = number(if waiting == GONE { &mut self.exits } else { &mut self.resumptions }, destination);
        let settings = [set(self.registers.state, state), set(self.registers.waiting, waiting)];
        let block = self.function.add_block(first.into_iter().chain(settings).collect(), Terminator::Jump(self.latch));
        self.stops.push((block, load));
        block
    }

    /// Clearing the offer keeps it from being live, and taking up registers, outside the region.
    fn write_start(&mut self, start: BlockId, entry: BlockId, head: BlockId) {
        let Registers { state, waiting, place, offer, .. } = self.registers;
        let destination = self.destination(entry);
        self.stops.push((start, destination.load.clone()));
        let first = number(&mut self.resumptions, destination);
        let start = &mut self.function.blocks[start];
        start.instructions = vec![set(state, first), set(waiting, RUNNABLE), set(place, 0)];
        start.instructions.extend(offer.map(|register| set(register, 0)));
        start.terminator = Terminator::Jump(head);
    }

    /// Has each stop store its load, and returns the blocks that restore one for each resumption and each exit.
    fn carry(&mut self) -> [Vec<BlockId>; 2] {
        let (stops, loads): (Vec<_>, Vec<_>) = self.stops.drain(..).unzip();
        let slots = Slots::assign(self.function, &loads);
        for (stop, load) in stops.into_iter().zip(&loads) {
            self.function.blocks[stop].instructions.push(slots.store(load));
        }
        let mut restore =
            |to: &Destination| self.function.add_block(vec![slots.restore(&to.load)], Terminator::Jump(to.block));
        [&self.resumptions, &self.exits].map(|destinations| destinations.iter().map(&mut restore).collect())
    }

    fn write_head(&mut self, head: BlockId, resumptions: &[BlockId]) {
        let Registers { state, waiting, live, offer: [mask, a, b, c], outcome: [value, flag], .. } = self.registers;
        let (results, arguments) = (operands(&[live, waiting, value, flag]), operands(&[waiting, mask, a, b, c]));
        let dispatch = self.function.add_block(Vec::new(), Terminator::select(state, resumptions));
        let head = &mut self.function.blocks[head];
        head.instructions.push(StepKind::Convene(self.meetings.clone()).with(results, arguments, 0));
        head.terminator =
            Terminator::Switch { value: waiting, cases: vec![(RUNNABLE.into(), dispatch)], default: self.latch };
        head.no_unroll = true;
    }

    fn write_latch(&mut self, head: BlockId, exits: &[BlockId]) {
        let finish = self.function.add_block(Vec::new(), Terminator::select(self.registers.state, exits));
        let condition = self.function.add_register(Pred);
        let unfinished = StepKind::Unfinished.with(vec![condition.into()], vec![self.registers.waiting.into()], 0);
        let latch = &mut self.function.blocks[self.latch];
        latch.instructions.push(unfinished);
        latch.terminator = Terminator::Branch { condition, then: head, otherwise: finish };
    }
}

fn set(register: RegisterId, value: u32) -> Instruction {
    Instruction::copy(register, Operand::integer(value.into()), 0)
}

fn operands(registers: &[RegisterId]) -> Vec<Operand> {
    registers.iter().map(|&register| register.into()).collect()
}
