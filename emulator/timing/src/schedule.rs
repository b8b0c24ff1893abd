//! The timing of a straight run of code, as far as it can be known ahead.
//!
//! Replaying every instruction would take longer than executing it. So neighbouring arithmetic instructions become one
//! [`Op`], and the stalls on their results are worked out here, for a wave that has its SIMD to itself.

use std::ops::Range;

use amdgpu_isa::{Arch, Counter, Instruction, Kind, Place, Register, Registers, WaveSize};
use rustc_hash::FxHashMap;

use crate::cost::{Arithmetic, Busy, Cost, Port, Work};
use crate::tally::Tally;

/// An op keeps other waves from a pipeline for no more cycles than this, unless it is a single instruction.
pub const LONGEST_RUN: u32 = 32;

pub struct Op {
    pub work: Work,
    /// From its start until the wave can go on.
    pub cycles: u32,
}

pub struct Schedule {
    pub(crate) addresses: Range<u64>,
    pub(crate) ops: Vec<Op>,
    /// Without the cycles of accesses, which depend on their addresses.
    pub(crate) tally: Tally,
}

impl Schedule {
    pub fn new(arch: Arch, size: WaveSize, start: u64, instructions: &[Instruction]) -> Self {
        let end = start + instructions.iter().map(|instruction| u64::from(instruction.size)).sum::<u64>();
        let mut schedule = Self { addresses: start..end, ops: Vec::new(), tally: Tally::default() };
        let mut scoreboard = Scoreboard::default();
        for instruction in instructions {
            let cost = Cost::of(instruction, arch, size);
            schedule.count(cost.work);
            schedule.push(&cost, scoreboard.issue(&instruction.kind, size, &cost));
        }
        schedule
    }

    fn count(&mut self, work: Work) {
        let Tally { executed, busy } = &mut self.tally;
        let class = match work {
            Work::Arithmetic(Arithmetic { port, busy: [vector, scalar, _, matrix] }) => {
                busy.vector += u64::from(vector);
                busy.scalar += u64::from(scalar);
                busy.matrix += u64::from(matrix);
                match port {
                    _ if matrix != 0 => &mut executed.matrix,
                    Port::Scalar => &mut executed.scalar,
                    _ => &mut executed.vector,
                }
            }
            Work::Exchange { cycles } => {
                busy.lds += u64::from(cycles);
                &mut executed.lds
            }
            Work::Access { counter: Counter::Lds, .. } => &mut executed.lds,
            Work::Access { .. } | Work::Fence => &mut executed.memory,
            Work::ScalarLoad | Work::Wait(_) | Work::Barrier | Work::Idle => &mut executed.scalar,
        };
        *class += 1;
    }

    fn push(&mut self, cost: &Cost, stall: Stall) {
        match (self.ops.last_mut(), cost.work) {
            (Some(last), Work::Idle) => return last.cycles += stall.cycles + cost.issue,
            (Some(Op { work: Work::Arithmetic(run), cycles }), Work::Arithmetic(next)) => {
                if let Some(longer) = join(*run, next) {
                    *run = longer;
                    return *cycles += stall.cycles + cost.issue;
                }
            }
            _ => {}
        }
        // A stall passes during any waits just before the instruction.
        if !stall.on_port
            && let Some(earlier) = self.ops.iter_mut().rfind(|op| !matches!(op.work, Work::Wait(_)))
        {
            earlier.cycles += stall.cycles;
        }
        self.ops.push(Op { work: cost.work, cycles: cost.issue });
    }
}

fn join(run: Arithmetic, next: Arithmetic) -> Option<Arithmetic> {
    let busy: Busy = std::array::from_fn(|port| run.busy[port] + next.busy[port]);
    let port = if run.port == Port::Scalar { next.port } else { run.port };
    let fits = busy[Port::Matrix as usize] == 0 && busy.iter().all(|&cycles| cycles <= LONGEST_RUN);
    fits.then_some(Arithmetic { port, busy })
}

/// How late an instruction issues.
struct Stall {
    cycles: u32,
    /// It waited only for its port, which the replay will make it do anyway.
    on_port: bool,
}

/// A lone wave's way through the block. Whatever was computed before the block counts as ready.
#[derive(Default)]
struct Scoreboard {
    now: u32,
    free: Busy,
    ready: FxHashMap<Register, u32>,
}

impl Scoreboard {
    fn issue(&mut self, kind: &Kind, size: WaveSize, cost: &Cost) -> Stall {
        let mut kind = kind.clone();
        if let Kind::Matrix(matrix) = &mut kind {
            // An accumulator is forwarded from one product to the next.
            matrix.addend.place = Place::Null;
        }
        let Registers { reads, writes } = Registers::of(&kind, size);
        let busy = if let Work::Arithmetic(work) = cost.work { work.busy } else { Busy::default() };
        let used = || (0..busy.len()).filter(|&port| busy[port] != 0);
        let free = used().map(|port| self.free[port]).fold(self.now, u32::max);
        let start = reads.iter().filter_map(|register| self.ready.get(register).copied()).fold(free, u32::max);
        let on_port = matches!(cost.work, Work::Arithmetic(work) if self.free[work.port as usize] == start);
        let stall = Stall { cycles: start - self.now, on_port };
        used().for_each(|port| self.free[port] = start + busy[port]);
        self.ready.extend(writes.into_iter().map(|register| (register, start + cost.latency)));
        self.now = start + cost.issue;
        stall
    }
}
