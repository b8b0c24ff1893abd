//! Random kernels in CUDA C++, one for each seed. Any change to what they say makes the recordings stale.
//!
//! A kernel is deterministic by construction. Each statement is written for a [`Team`], the threads that are known to
//! run it equally often, and talks only within that team. What depends on the order of threads goes into sums.
//! Everything else is mixed into each thread's `v`.

mod control;
mod loops;
mod meetings;
mod team;
mod waits;

use carmine_tests::{Random, Shape};

use team::{Kind, Team};

pub const SUPPORT: &str = include_str!("support.cuh");
pub const LIBRARY_HEADERS: &str =
    "#include <cooperative_groups.h>\n#include <cuda/atomic>\nnamespace cg = cooperative_groups;\n";

// The layout of memory, in words, as support.cuh has it.
const DATA_WORDS: usize = 64;
const RESULT_WORDS: usize = 1024;
const MEMORY_WORDS: usize = 2048;

#[rustfmt::skip]
const BLOCKS: [[u32; 3]; 20] = [
    [32, 1, 1], [64, 1, 1], [64, 1, 1], [96, 1, 1], [128, 1, 1], [128, 1, 1], [48, 1, 1], [33, 1, 1], [100, 1, 1],
    [20, 1, 1], [16, 4, 1], [8, 8, 1], [32, 3, 1], [48, 2, 1], [40, 3, 1], [24, 4, 1], [5, 7, 2], [8, 4, 3], [4, 4, 4],
    [32, 2, 2],
];

/// No statement runs more often than about this, which keeps a kernel cheap to emulate.
const MOST_REPEATS: u32 = 18;

pub struct Program {
    pub seed: u32,
    pub source: String,
    pub shape: Shape,
    pub needs: Needs,
}

/// What a program asks of its source file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Nothing,
    /// These are slow to compile.
    LibraryHeaders,
    /// An indirect call may reach any function of the file whose address is taken, and so tie programs together.
    OwnFile,
}

impl Program {
    pub fn new(seed: u32) -> Self {
        let mut writer = Writer::new(Random::new(&format!("cuda {seed}")));
        let kernel = writer.kernel(&kernel_name(seed));
        let (grid, block) = (writer.grid, writer.block);
        let text = format!("// <<<{grid}, {block:?}>>>\nnamespace of_{seed} {{\n{}{kernel}}}\n", writer.declarations);
        let shape = Shape { grid: [grid, 1, 1], block, shared_bytes: 0 };
        Self { seed, source: indent(&text), shape, needs: writer.needs }
    }

    /// The first words count up from 0, as constants that the compiler cannot see.
    pub fn memory(&self) -> Vec<u8> {
        let mut random = Random::new(&format!("data {}", self.seed));
        let mut words: Vec<_> = (0..8).chain((8..DATA_WORDS).map(|_| random.bits() as u32 >> 8)).collect();
        words.resize(MEMORY_WORDS, 0);
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// The part of memory that is the same after every run.
    pub fn results(memory: &[u8]) -> &[u8] {
        &memory[..4 * RESULT_WORDS]
    }
}

pub fn kernel_name(seed: u32) -> String {
    format!("seed_{seed}")
}

fn indent(text: &str) -> String {
    let (mut indented, mut depth) = (String::new(), 0);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        indented += &format!("{}{line}\n", "  ".repeat(depth - usize::from(line.starts_with('}'))));
        depth = depth + line.matches('{').count() - line.matches('}').count();
    }
    indented
}

struct Writer {
    random: Random,
    grid: u32,
    block: [u32; 3],
    /// Threads from this one on have left the kernel.
    live: u32,
    /// Any thread may have left, except the first of each warp and the last of the block.
    may_exit: bool,
    may_wait: bool,
    may_meet_apart: bool,
    /// Otherwise the kernel reads only `threadIdx.x`, so `t` is that, and threads cannot have cells of their own.
    knows_index: bool,
    needs: Needs,
    /// The way to test for a leader that this kernel mostly uses, so that the test repeats.
    leader_style: u32,
    /// How many more statements to write.
    budget: u32,
    depth: u32,
    /// How often the statement being written may run.
    repeats: u32,
    in_function: bool,
    names: u32,
    sums: u32,
    words: u32,
    /// The functions and shared arrays that precede the kernel.
    declarations: String,
    /// The statements that clear shared arrays at the start.
    clearing: String,
}

impl Writer {
    fn new(mut random: Random) -> Self {
        let block = random.pick(&BLOCKS);
        let knows_index = block[1] == 1 || random.below(5) > 0;
        let threads: u32 = block.iter().product();
        let needs = match random.below(16) {
            0 => Needs::OwnFile,
            1 if knows_index && threads.is_multiple_of(32) => Needs::LibraryHeaders,
            _ => Needs::Nothing,
        };
        Self {
            grid: random.pick(&[1, 2, 2]),
            block,
            live: threads,
            may_exit: knows_index && needs != Needs::LibraryHeaders && random.below(5) == 0,
            may_wait: random.below(2) == 0,
            may_meet_apart: random.below(5) < 2,
            knows_index,
            needs,
            leader_style: random.below(8) as u32,
            budget: random.pick(&[1, 2, 3, 4, 6, 8, 10, 14]),
            random,
            depth: 0,
            repeats: 1,
            in_function: false,
            names: 0,
            sums: 0,
            words: 0,
            declarations: String::new(),
            clearing: String::new(),
        }
    }

    fn kernel(&mut self, name: &str) -> String {
        let team = Team::new(Kind::Block, "blockIdx.x");
        let mut body = String::new();
        while self.budget > 0 {
            body += &self.statement(&team);
        }
        let (prologue, finish) = (self.prologue(), self.finish());
        let barrier = if self.clearing.is_empty() { "" } else { "__syncthreads();" };
        format!(
            "extern \"C\" __global__ void {name}(unsigned *memory) {{
             {prologue}
             unsigned v = mix(DATA(t + 8), t + 256 * blockIdx.x);
             {}{barrier}
             {body}{finish}
             }}\n",
            self.clearing
        )
    }

    /// What each function declares for itself.
    fn prologue(&mut self) -> String {
        if !self.knows_index {
            return "const unsigned t = threadIdx.x, lane = lane_id();".into();
        }
        let [x, y, _] = self.block;
        let index = match (self.block, self.below(2)) {
            ([_, 1, 1], _) => "threadIdx.x".into(),
            ([_, _, 1], 0) => "threadIdx.y * blockDim.x + threadIdx.x".into(),
            (_, 0) => "(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x".into(),
            _ => format!("(threadIdx.z * {y} + threadIdx.y) * {x} + threadIdx.x"),
        };
        let lane = self.pick(&["t % 32", "t % 32", "t & 31", "lane_id()"]);
        format!("const unsigned t = {index}, lane = {lane}, warp = t / 32;")
    }

    fn finish(&self) -> String {
        let result = format!("RESULT(blockIdx.x * {} + t)", self.threads());
        if self.knows_index { format!("{result} = v;") } else { format!("atomicAdd(&{result}, v);") }
    }

    fn statement(&mut self, team: &Team) -> String {
        if self.budget == 0 {
            return String::new();
        }
        self.budget -= 1;
        let nests = self.depth < 4;
        let loops = nests && self.repeats * 3 <= MOST_REPEATS;
        let together = team.kind != Kind::Alone;
        let has_cells = together && self.knows_index;
        let can_leave = self.knows_index && !self.in_function && team.has_whole_warps();
        let has_library = self.needs == Needs::LibraryHeaders;
        let text = loop {
            break match self.below(72) {
                0..4 if nests => self.branch(team),
                4..8 if nests && together => self.split(team),
                8..11 if nests && team.has_whole_warps() => self.tiles(team),
                11..13 if loops => self.repeat(team),
                13..15 if nests => self.call(team),
                15..17 if loops => self.recursion(team),
                17..25 if nests && self.needs == Needs::OwnFile => self.indirect_call(team),
                25..29 if can_leave && self.may_exit => self.exit(),
                29 if can_leave && !self.may_exit && !has_library && self.depth == 0 && self.live > 8 => self.shrink(),
                30..36 if loops && has_cells => self.queue(team),
                36..38 if has_cells && self.is_complete(team) => self.contested_queue(team),
                38..41 if loops && has_cells => self.loop_with_shared_state(team),
                41..44 if loops && has_cells => self.relaxation(team),
                44..47 if together => self.collective(team),
                47..49 if has_cells => self.exchange(team),
                49..55 if together && self.may_meet_apart => self.meeting_apart(team),
                55..60 if self.may_wait => self.lock_for_each_thread(),
                60..62 if self.may_wait && has_cells => self.lock_for_team(team),
                62..65 if self.may_wait && has_cells => self.hand_over(team),
                65 if self.may_wait => self.memoised_recursion(),
                66 => self.retry(),
                67 => self.aggregated_increment(),
                68..72 if has_library && nests && team.kind == Kind::Block => self.cooperative_tiles(team),
                _ => continue,
            };
        };
        format!("{{\n{text}\n}}\n")
    }

    /// A few nested statements, each of which runs up to `times` for each run of the enclosing one.
    fn statements(&mut self, team: &Team, times: u32) -> String {
        self.depth += 1;
        self.repeats *= times;
        let mut text = self.mix();
        for _ in 0..self.below(3) {
            text += &self.statement(team);
        }
        self.depth -= 1;
        self.repeats /= times;
        text
    }

    fn mix(&mut self) -> String {
        format!("v = mix(v, {});\n", self.below(1000))
    }

    fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    fn below(&mut self, limit: u32) -> u32 {
        self.random.below(limit.into()) as u32
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len() as u32) as usize].clone()
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn shared(&mut self, stem: &str, length: u32) -> String {
        let name = self.name(stem);
        self.declarations += &format!("__shared__ unsigned {name}[{length}];\n");
        name
    }

    /// A shared array that starts as zeros.
    fn cleared_shared(&mut self, stem: &str, length: u32) -> String {
        let name = self.shared(stem, length);
        let reach = if self.knows_index { self.threads() } else { self.block[0] };
        self.clearing += &if length <= reach {
            format!("if (t < {length}) {name}[t] = 0;\n")
        } else {
            format!("for (unsigned i = t; i < {length}; i += {reach}) {name}[i] = 0;\n")
        };
        name
    }

    /// The first of `count` new sums.
    fn new_sums(&mut self, count: u32) -> u32 {
        self.sums += count;
        self.sums - count
    }

    /// The first of `count` new words of global memory, which start as zeros and are no results.
    fn new_words(&mut self, count: u32) -> u32 {
        self.words += count;
        self.words - count
    }
}
