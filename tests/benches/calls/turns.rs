//! Runs several builds of one program side by side, each a short round at a time. `bench/calls/rows.h` is their end.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::mem;
use std::process::{Child, ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use carmine_tests::Launch;

/// Fresh processes get other addresses and another heap, which can change a cost by a tenth.
const PASSES: usize = 7;
/// In a pass, a row goes on while it has had fewer rounds and less time than one of these.
const WANTED: [(usize, Duration); 3] =
    [(2, Duration::MAX), (16, Duration::from_millis(300)), (usize::MAX, Duration::from_millis(40))];

pub struct Row {
    pub name: String,
    /// For each pass, every program's cost in nanoseconds.
    passes: Vec<Vec<f64>>,
}

impl Row {
    /// The first program's cost.
    pub fn yardstick(&self) -> f64 {
        quantile(self.passes.iter().map(|costs| costs[0]), 2)
    }

    /// A program's cost as a multiple of the first's. The machine's speed drifts, but little within a pass.
    pub fn ratio(&self, program: usize) -> f64 {
        quantile(self.passes.iter().map(|costs| costs[program] / costs[0]), 2)
    }
}

fn quantile(values: impl Iterator<Item = f64>, parts: usize) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / parts]
}

/// Puts this process and its children on one core, where a thread that wakes does not interrupt another. The
/// emulated GPU then runs between the batches of calls. Amid them it would take cache lines, and need waking.
pub fn share_one_core() {
    // SAFETY: zeros are valid for both records, and the calls only read them.
    unsafe {
        let mut cores = mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
        assert_eq!(libc::sched_setscheduler(0, libc::SCHED_BATCH, &mem::zeroed()), 0);
    }
}

/// Measures the rows whose names are `wanted`, in the programs that `launches` gives.
pub fn measure(launches: impl Fn() -> Vec<Launch>, wanted: impl Fn(&str) -> bool) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for _ in 0..PASSES {
        let mut programs: Vec<_> = launches().into_iter().map(Program::start).collect();
        while let Some(name) = programs.iter_mut().map(Program::line).reduce(same_row).flatten() {
            if wanted(&name) {
                let rounds = take_turns(&mut programs);
                // Whatever disturbs a round adds to it, and HIP does some chores only in some rounds.
                let cost = |program: usize| quantile(rounds.iter().map(|round| round[program]), 4);
                let costs = (0..programs.len()).map(cost).collect();
                match rows.iter_mut().find(|row| row.name == name) {
                    Some(row) => row.passes.push(costs),
                    None => rows.push(Row { name, passes: vec![costs] }),
                }
            }
            programs.iter_mut().for_each(|program| program.send(b"n"));
        }
    }
    rows
}

fn same_row(one: Option<String>, other: Option<String>) -> Option<String> {
    assert_eq!(one, other, "the programs are out of step");
    one
}

fn take_turns(programs: &mut [Program]) -> Vec<Vec<f64>> {
    let mut round = || programs.iter_mut().map(Program::round).collect::<Vec<_>>();
    // To warm up.
    round();
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while WANTED.iter().any(|&(count, time)| rounds.len() < count && start.elapsed() < time) {
        rounds.push(round());
    }
    rounds
}

struct Program {
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Program {
    fn start(launch: Launch) -> Self {
        // HIP allocates for each command. malloc's cache for threads, and its giving pages back, would cost each
        // program what the layout of its heap says.
        let tunables = "glibc.malloc.tcache_count=0:glibc.malloc.trim_threshold=4000000000";
        let mut child = launch.env("GLIBC_TUNABLES", tunables).converse();
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        Self { child, input, output: BufReader::new(output).lines() }
    }

    fn line(&mut self) -> Option<String> {
        let line = self.output.next().map(|line| line.expect("a program prints text"));
        if line.is_none() {
            self.finish();
        }
        line
    }

    fn send(&mut self, command: &[u8]) {
        self.input.write_all(command).expect("the program is running");
    }

    fn round(&mut self) -> f64 {
        self.send(b"r");
        self.line().expect("the program is running").parse().expect("a cost is a number")
    }

    fn finish(&mut self) {
        let messages = self.child.stderr.take().map(io::read_to_string);
        assert!(self.child.wait().expect("the child is ours").success(), "a program has failed: {messages:?}");
    }
}
