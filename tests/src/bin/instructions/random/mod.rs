//! Random programs that diverge, loop, synchronise, wait and exit: one case for each seed.
//!
//! A program is deterministic by construction. Each statement is generated for a [`Team`], the threads that are known
//! to run it equally often, and talks only within that team. Any change here makes the recordings stale.

mod control;
pub mod matrix;
mod talk;

use anyhow::{Context, Result};
use carmine_tests::Random;

const BLOCKS: [[u32; 3]; 8] =
    [[32, 1, 1], [48, 1, 1], [64, 1, 1], [96, 1, 1], [128, 1, 1], [16, 6, 1], [5, 7, 2], [32, 2, 2]];
const GRID: u32 = 2;
const LOCKS: u32 = 4;

/// Each function declares these for itself. `%v` is the state that everything is mixed into.
const REGISTERS: &str = ".reg .b32 %v<3>, %s<3>, %lane, %warp, %block;\n.reg .pred %q<2>;\n.reg .b64 %where;";

/// Turns a file of seeds, whose lines are ranges such as `0..100`, into the text of their cases.
pub fn cases(seeds: &str, case: fn(u32) -> String) -> Result<String> {
    let mut text = String::new();
    for line in seeds.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (first, end) = line.split_once("..").with_context(|| format!("`{line}` is not a range of seeds"))?;
        text.extend((first.parse()?..end.parse()?).map(case));
    }
    Ok(text)
}

pub fn case(seed: u32) -> String {
    let name = format!("seed-{seed:04}");
    let mut random = Random::new(&name);
    let [x, y, z] = BLOCKS[random.below(BLOCKS.len() as u64) as usize];
    let threads = x * y * z;
    let mut program = Program {
        threads,
        may_exit: random.below(2) == 0,
        may_wait: random.below(2) == 0,
        budget: 8 + random.below(24) as u32,
        random,
        names: 0,
        code: String::new(),
        functions: format!(
            ".shared .align 4 .u32 {};\n",
            talk::TILES.map(|tile| format!("{tile}[{threads}]")).join(", ")
        ),
    };
    program.begin("%a");
    program.clear_tiles();
    while program.budget > 0 {
        program.statement(&Team::Block, 0);
    }
    program.finish("%d");

    format!(
        "case {name}\ngrid {GRID}\nblock {x} {y} {z}\nin a: b32 bits\nout d: b32 digest\n\
         buffer cells: b32[{}] 0 -> digest\nmodule\n{}body\n{}\n",
        2 * LOCKS + GRID * threads,
        indent(&program.functions),
        indent(&program.code)
    )
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

/// The threads that run a statement together, not counting those that have exited.
#[derive(Clone, PartialEq, Eq)]
enum Team {
    Block,
    Warp,
    /// The lanes named by this register.
    Lanes(String),
    Alone,
}

impl Team {
    fn mask(&self) -> &str {
        if let Self::Lanes(register) = self { register } else { "0xffffffff" }
    }

    fn has_whole_warps(&self) -> bool {
        matches!(self, Self::Block | Self::Warp)
    }
}

struct Program {
    random: Random,
    threads: u32,
    may_exit: bool,
    may_wait: bool,
    /// How many more statements to generate.
    budget: u32,
    names: u32,
    /// The function being written.
    code: String,
    /// Everything before it.
    functions: String,
}

macro_rules! emit {
    ($program:expr, $($text:tt)+) => {{
        let text = format!($($text)+);
        text.lines().for_each(|line| $program.code += &format!("{}\n", line.trim()));
    }};
}
use emit;

impl Program {
    fn below(&mut self, limit: u32) -> u32 {
        self.random.below(limit.into()) as u32
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len() as u32) as usize]
    }

    fn label(&mut self) -> String {
        self.names += 1;
        format!("L{}", self.names)
    }

    fn register(&mut self) -> String {
        self.names += 1;
        let name = format!("%w{}", self.names);
        emit!(self, ".reg .b32 {name};");
        name
    }

    fn state(&mut self) -> &'static str {
        self.pick(&["%v0", "%v1", "%v2"])
    }

    fn begin(&mut self, input: &str) {
        emit!(
            self,
            "{REGISTERS}
             and.b32 %lane, %t, 31;
             shr.u32 %warp, %t, 5;
             mov.u32 %block, %ctaid.x;
             mov.b32 %v0, {input};
             shf.l.wrap.b32 %v1, {input}, {input}, 11;
             mad.lo.u32 %v2, {input}, 40503, %t;"
        );
    }

    fn finish(&mut self, output: &str) {
        emit!(self, "mad.lo.u32 %s0, %v0, 31, %v1;\nmad.lo.u32 {output}, %s0, 31, %v2;");
    }

    /// Mixes `value` into the state, in a way that does not commute with other mixes.
    fn absorb(&mut self, value: &str) {
        let (state, factor, turn) = (self.state(), 2 * self.below(5000) + 3, 1 + self.below(31));
        emit!(
            self,
            "mad.lo.u32 {state}, {state}, {factor}, {value};\nshf.l.wrap.b32 {state}, {state}, {state}, {turn};"
        );
    }

    fn mix(&mut self) {
        let constant = self.below(1 << 30).to_string();
        let state = self.state();
        let value = self.pick(&[constant.as_str(), state]).to_owned();
        self.absorb(&value);
    }

    fn statements(&mut self, team: &Team, depth: u32) {
        self.mix();
        for _ in 0..self.below(3) {
            self.statement(team, depth + 1);
        }
    }

    fn statement(&mut self, team: &Team, depth: u32) {
        if self.budget == 0 {
            return;
        }
        self.budget -= 1;
        let nests = depth < 4;
        let together = *team != Team::Alone;
        loop {
            return match self.below(40) {
                0..6 if nests => self.branch(team, depth),
                6..10 if nests => self.repeat(team, depth),
                10..12 if nests => self.tangle(team, depth),
                12..14 if nests => self.call(team, depth),
                14..16 if self.may_exit => self.exit(),
                16..22 if together => self.collective(team),
                22..24 if together => self.exchange_in_warp(team),
                24..28 if *team == Team::Block => self.exchange_in_block(),
                28..30 if *team == Team::Block => self.count_in_block(),
                30..32 if *team == Team::Block && !self.may_exit && self.threads.is_multiple_of(64) => self.pairs(),
                32..34 if together && self.may_wait => self.meet_across_branches(team),
                34 if team.has_whole_warps() && self.may_wait => self.loops_with_one_head(),
                35 if self.may_wait => self.lock(),
                36 if team.has_whole_warps() && self.may_wait => self.hand_over(team),
                37 if *team == Team::Block && self.may_wait && !self.may_exit => self.mbarrier(),
                38 => self.mix(),
                _ => continue,
            };
        }
    }
}
