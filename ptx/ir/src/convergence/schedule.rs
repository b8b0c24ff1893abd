//! Puts a region under a scheduler, so that its lanes take turns.
//!
//! ```text
//! start:   state = the entry's number
//! head:    hold the meetings that are complete
//!          runnable lanes, for each of the region's segments in turn: if (state is its number) run it
//!          ... at a segment's end a lane sets `state` and, to stop, `waiting` ...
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
use super::segments::{Row, Segments};
use super::step::{FIRST_MEETING, GONE, Meeting, RUNNABLE, StepKind};
use crate::flow::Flow;
use crate::liveness::Liveness;
use crate::{BlockId, Function, Id, Instruction, Operand, RegisterId, Terminator};

/// The blocks that one scheduler runs.
pub struct Scope {
    /// Each comes before its successors, unless it jumps back to them.
    pub blocks: Vec<BlockId>,
    /// Those that others jump to.
    pub entries: Vec<BlockId>,
    /// The back edges on which a lane gives the others a turn.
    pub yields: FxHashSet<(BlockId, BlockId)>,
}

/// The registers of one region's scheduler.
struct Registers {
    /// Which of the segments or exits a lane goes to next.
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

/// Set in `state` while a lane takes no part in the rest of a round.
const STOPPED: u32 = 1 << 31;

/// What so many segments compute from values that do not change is more than the scalar registers can hold.
const MANY_SEGMENTS: usize = 48;

/// Where a lane puts its registers into slots, to go on elsewhere.
struct HandOver {
    block: BlockId,
    /// A block of the segment that the lane leaves.
    source: BlockId,
    way: Way,
    to: BlockId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// To a later segment, in the same round.
    Onward,
    /// To a resumption, in a later round.
    Stop,
    /// Out of the region, by the exit that has this number.
    Exit(u32),
}

struct Scheduler<'a> {
    function: &'a mut Function,
    liveness: &'a Liveness,
    /// What the scope writes. Other registers need no carrying.
    written: FxHashSet<RegisterId>,
    /// The start of each region that has been scheduled, with the entry that it stands for.
    entries: &'a FxHashMap<BlockId, BlockId>,
    registers: Registers,
    latch: BlockId,
    hand_overs: Vec<HandOver>,
    /// The registers that a lane needs at each block that they lead to.
    loads: FxHashMap<BlockId, Vec<RegisterId>>,
    exits: Vec<BlockId>,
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
    let written = instructions.flat_map(Instruction::written).collect();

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
    let (hand_overs, loads, exits, meetings) = Default::default();
    let mut scheduler =
        Scheduler { function, liveness, written, entries, registers, latch, hand_overs, loads, exits, meetings };
    starts.iter().zip(&scope.entries).for_each(|(&start, &entry)| scheduler.write_start(start, entry, head));
    let leaves = |target| !inside.contains(&target);
    let ends: Vec<_> = runs.iter().map(|run| scheduler.function.blocks[run.last()].terminator.clone()).collect();
    scope.blocks.iter().for_each(|&block| scheduler.divert_edges(block, leaves, &scope.yields));
    for (run, end) in runs.iter().zip(ends) {
        let finish = scheduler.guard(run, end);
        finish.into_iter().for_each(|block| scheduler.divert_edges(block, leaves, &scope.yields));
    }

    let stops = scheduler.hand_overs.iter().filter(|hand_over| hand_over.way == Way::Stop);
    let segments = Segments::find(scheduler.function, &stops.map(|stop| stop.to).collect::<Vec<_>>(), latch);
    scheduler.cut(&segments);
    let (row, exits) = scheduler.connect(&segments);
    scheduler.write_head(head, row);
    scheduler.write_latch(head, &exits);
    function.blocks[head].no_hoisting = segments.heads.len() > MANY_SEGMENTS;
    starts
}

impl Scheduler<'_> {
    /// Those that the scope writes, in order. The block must be older than the scheduler, or be another's start.
    fn live_at(&self, block: BlockId) -> Vec<RegisterId> {
        let live = self.liveness.at_start(self.entries.get(&block).unwrap_or(&block).index()).map(Id::new);
        let mut load: Vec<_> = live.filter(|register| self.written.contains(register)).collect();
        load.sort_unstable();
        load
    }

    fn divert_edges(
        &mut self,
        block: BlockId,
        leaves: impl Fn(BlockId) -> bool,
        yields: &FxHashSet<(BlockId, BlockId)>,
    ) {
        let mut terminator = std::mem::take(&mut self.function.blocks[block].terminator);
        for target in terminator.successors_mut() {
            if leaves(*target) {
                *target = self.stop(*target, GONE, Vec::new());
            } else if yields.contains(&(block, *target)) {
                *target = self.stop(*target, RUNNABLE, Vec::new());
            }
        }
        self.function.blocks[block].terminator = terminator;
    }

    /// Lanes that are all there hold the run's meetings in place. Others leave their operands with the scheduler.
    /// Returns the block in which those take their last results, if there are any. It ends in `end`.
    fn guard(&mut self, run: &Run, end: Terminator) -> Option<BlockId> {
        let (first, meeting) = (run.first(), run.meeting);
        let instruction = self.function.blocks[first].instructions[0].clone();
        let condition = self.function.add_register(Pred);
        let mask = instruction.operands().1.last().filter(|_| matches!(meeting, Meeting::Warp(_))).cloned();
        let needed = [Operand::from(self.registers.live)].into_iter().chain(mask).collect();
        let gathered = StepKind::Gathered(meeting).with(vec![condition.into()], needed, instruction.line);

        let mut load: Vec<_> = run.stages.iter().flat_map(|stage| self.live_at(stage.site)).collect();
        load.sort_unstable();
        load.dedup();
        let waiting = FIRST_MEETING + number(&mut self.meetings, meeting);
        let finish = (!matches!(meeting, Meeting::Gate(_)))
            .then(|| self.function.add_block(self.deliver(meeting, run.last()), end));
        let by_stages = finish.map(|finish| self.resume_by_stages(run, finish, &load, waiting));
        let in_place = self.function.split_block(first, 0);
        let resumption = by_stages.unwrap_or(in_place);
        self.loads.insert(resumption, load);
        let otherwise = self.stop(resumption, waiting, self.offer(meeting, &instruction, 0));
        self.function.blocks[first].instructions.push(gathered);
        self.function.blocks[first].terminator = Terminator::Branch { condition, then: in_place, otherwise };
        finish
    }

    fn deliver(&self, meeting: Meeting, site: BlockId) -> Vec<Instruction> {
        let instruction = &self.function.blocks[site].instructions[0];
        let (results, outcome) = (instruction.operands().0.to_vec(), operands(&self.registers.outcome));
        vec![StepKind::Deliver(meeting).with(results, outcome, instruction.line)]
    }

    fn offer(&self, meeting: Meeting, instruction: &Instruction, place: usize) -> Vec<Instruction> {
        let arguments = if let Meeting::Gate(_) = meeting { &[] } else { instruction.operands().1 };
        let offer =
            StepKind::Offer(meeting).with(operands(&self.registers.offer), arguments.to_vec(), instruction.line);
        vec![offer, set(self.registers.place, place as u32)]
    }

    /// A copy of the run for lanes that came apart, in which each round takes them one meeting further.
    ///
    /// It is one resumption, and a row of tests that LLVM must keep apart. So lanes that are together pass one segment
    /// for the whole run.
    fn resume_by_stages(&mut self, run: &Run, finish: BlockId, load: &[RegisterId], waiting: u32) -> BlockId {
        let advance = |(place, pair): (usize, &[Stage])| {
            let offer = self.offer(run.meeting, &self.function.blocks[pair[1].site].instructions[0], place + 1);
            [self.deliver(run.meeting, pair[0].site), pair[1].before.clone(), offer].concat()
        };
        let advances: Vec<_> = run.stages.windows(2).enumerate().map(advance).collect();
        if advances.is_empty() {
            return finish;
        }

        let resumption = self.function.add_block(Vec::new(), Terminator::Return);
        self.loads.insert(resumption, load.to_vec());
        let mut rest = self.stop(resumption, waiting, Vec::new());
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

    fn stop(&mut self, to: BlockId, waiting: u32, mut instructions: Vec<Instruction>) -> BlockId {
        instructions.push(set(self.registers.waiting, waiting));
        let block = self.function.add_block(instructions, Terminator::Jump(self.latch));
        let way = if waiting == GONE { Way::Exit(number(&mut self.exits, to)) } else { Way::Stop };
        self.hand_over(block, block, way, to);
        block
    }

    fn hand_over(&mut self, block: BlockId, source: BlockId, way: Way, to: BlockId) {
        if !self.loads.contains_key(&to) {
            self.loads.insert(to, self.live_at(to));
        }
        self.hand_overs.push(HandOver { block, source, way, to });
    }

    /// Clearing the offer keeps it from being live, and taking up registers, outside the region.
    fn write_start(&mut self, start: BlockId, entry: BlockId, head: BlockId) {
        let Registers { waiting, place, offer, .. } = self.registers;
        self.hand_over(start, start, Way::Stop, entry);
        let start = &mut self.function.blocks[start];
        start.instructions = vec![set(waiting, RUNNABLE), set(place, 0)];
        start.instructions.extend(offer.map(|register| set(register, 0)));
        start.terminator = Terminator::Jump(head);
    }

    /// Has a lane that goes from one segment to another hand its registers over, as at a stop.
    fn cut(&mut self, segments: &Segments) {
        for &block in &segments.blocks {
            let (own, mut terminator) = (segments.of(block), self.function.blocks[block].terminator.clone());
            for target in terminator.successors_mut() {
                if segments.of(*target).is_some_and(|other| Some(other) != own) {
                    let step = self.function.add_block(Vec::new(), Terminator::Jump(self.latch));
                    self.hand_over(step, block, Way::Onward, std::mem::replace(target, step));
                }
            }
            self.function.blocks[block].terminator = terminator;
        }
    }

    /// Puts the segments in a row, and has each hand-over say where its lanes go next, and store their load. Returns
    /// the start of the row, and a block that leads to each exit.
    fn connect(&mut self, segments: &Segments) -> (BlockId, Vec<BlockId>) {
        let loads: Vec<_> = segments.heads.iter().chain(&self.exits).map(|block| self.loads[block].clone()).collect();
        let slots = Slots::assign(self.function, &loads);
        let mut restore =
            |&to: &BlockId| self.function.add_block(vec![slots.restore(&self.loads[&to])], Terminator::Jump(to));
        let [entrances, exits] =
            [&segments.heads, &self.exits].map(|to| to.iter().map(&mut restore).collect::<Vec<_>>());
        let row = Row::new(self.function, self.registers.state, &entrances, self.latch);
        for &HandOver { block, source, way, to } in &self.hand_overs {
            let state = match way {
                Way::Onward => segments.of(to).expect("it heads a segment") as u32,
                Way::Stop => STOPPED | segments.of(to).expect("it heads a segment") as u32,
                Way::Exit(number) => STOPPED | number,
            };
            let block = &mut self.function.blocks[block];
            block.instructions.extend([set(self.registers.state, state), slots.store(&self.loads[&to])]);
            // A start lies in no segment.
            if let Some(own) = segments.of(source) {
                block.terminator = Terminator::Jump(row.sequels[own]);
            }
        }
        (row.start, exits)
    }

    /// A block that reads `state` as the number that it holds.
    fn wake(&mut self, terminator: Terminator) -> BlockId {
        let state = Operand::from(self.registers.state);
        let clear = Instruction::ptx("and.b32", vec![state.clone(), state, Operand::integer((!STOPPED).into())], 0);
        self.function.add_block(vec![clear], terminator)
    }

    fn write_head(&mut self, head: BlockId, row: BlockId) {
        let Registers { waiting, live, offer: [mask, a, b, c], outcome: [value, flag], .. } = self.registers;
        let (results, arguments) = (operands(&[live, waiting, value, flag]), operands(&[waiting, mask, a, b, c]));
        let cases = vec![(RUNNABLE.into(), self.wake(Terminator::Jump(row)))];
        let head = &mut self.function.blocks[head];
        head.instructions.push(StepKind::Convene(self.meetings.clone()).with(results, arguments, 0));
        head.terminator = Terminator::Switch { value: waiting, cases, default: self.latch };
        head.no_unroll = true;
    }

    fn write_latch(&mut self, head: BlockId, exits: &[BlockId]) {
        let finish = self.wake(Terminator::select(self.registers.state, exits));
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
