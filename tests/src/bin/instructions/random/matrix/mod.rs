//! Random programs around a grid of matrix products: one case for each seed.
//!
//! A program keeps factors and sums in registers, and its statements load, multiply, change and store them. All values
//! are small whole numbers, so results are exact, and a statement that writes memory which other threads read has
//! barriers on both sides. Any change here makes the recordings stale.

mod control;
mod factors;
mod pipeline;
mod product;
mod stores;
mod sums;

use self::product::{FAMILIES, Product, Side};
use super::{GRID, emit, indent};
use carmine_tests::Random;

const BLOCKS: [[u32; 2]; 8] = [[32, 1], [64, 1], [64, 1], [96, 1], [128, 1], [128, 1], [32, 4], [16, 4]];
/// The rows and columns of products.
const GRIDS: [[u32; 2]; 12] =
    [[1, 1], [1, 1], [1, 2], [2, 1], [1, 3], [2, 2], [2, 2], [3, 2], [2, 4], [2, 4], [2, 5], [4, 4]];
const MOST_SUM_BYTES: u32 = 160;
/// The bytes that factors are loaded from at any one time.
const WINDOW: u32 = 2048;
const STAGES: u32 = 4;
/// The windows in `source`, and in each block's part of `scratch`.
const GLOBAL_WINDOWS: u32 = 10;

/// Declares a register of a type, and computes it by an instruction that is written without its result.
macro_rules! value {
    ($program:expr, $ty:expr, $($text:tt)+) => {{
        let (ty, text) = ($ty, format!($($text)+));
        $program.compute(ty, &text)
    }};
}
macro_rules! word {
    ($program:expr, $($text:tt)+) => { value!($program, "b32", $($text)+) };
}
use {value, word};

/// The threads that are known to run a statement together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Team {
    Lane,
    Warp,
    Block,
}

struct Program {
    random: Random,
    product: Product,
    threads: u32,
    /// The rows and columns of products, and how many follow each other along K.
    grid: [u32; 2],
    depth: u32,
    /// The widest team that a branch may split. Instinct has its fastest paths only where none does.
    divides: Team,
    /// Whether some values that threads agree on look as if they did not.
    hides_uniformity: bool,
    /// No sum is larger. It is zero until they have values.
    bound: u64,
    /// The most times that the code in hand runs.
    repeats: u64,
    /// A register that counts the rounds of the innermost loop.
    round: String,
    /// A register with the shared address of the window.
    window: String,
    result_bytes: u32,
    /// How many more statements to generate.
    budget: u32,
    names: u32,
    code: String,
    module: String,
}

pub fn case(seed: u32) -> String {
    let name = format!("matrix-{seed:04}");
    let mut program = Program::new(Random::new(&name));
    let [x, y] = program.pick(&BLOCKS);
    program.threads = x * y;
    program.begin();
    while program.budget > 0 {
        program.statement(Team::Block, 0);
    }
    program.store_globally(Team::Warp);

    let Program { product, result_bytes, module, code, .. } = program;
    format!(
        "case {name}\ntarget sm_90\ngrid {GRID}\nblock {x} {y}\nin x: b32 bits\nout check: b32 digest\n\
         table noise: b8[{WINDOW}] bits\ntable source: {}\nbuffer scratch: {} -> digest\n\
         buffer results: b32[{}] 0 -> digest\nmodule\n{}body\n{}\n",
        product.array(GLOBAL_WINDOWS * WINDOW),
        product.array(GRID * GLOBAL_WINDOWS * WINDOW),
        result_bytes / 4,
        indent(&module),
        indent(&code)
    )
}

fn pick<T: Copy>(random: &mut Random, options: &[T]) -> T {
    options[random.below(options.len() as u64) as usize]
}

fn vector(registers: &[String]) -> String {
    format!("{{{}}}", registers.join(", "))
}

/// The suffix of an access to these registers.
fn width(registers: &[String]) -> String {
    if registers.len() == 1 { String::new() } else { format!(".v{}", registers.len()) }
}

impl Program {
    fn new(mut random: Random) -> Self {
        let (factor, sum, mma_shapes, wmma_shapes) = pick(&mut random, &FAMILIES);
        let is_wmma = random.below(4) == 0;
        let [a, b] = [(); 2].map(|()| if factor == "s8" { pick(&mut random, &["s8", "u8"]) } else { factor });
        let product = Product {
            is_wmma,
            shape: pick(&mut random, if is_wmma { wmma_shapes } else { mma_shapes }),
            factors: [a, if is_wmma { a } else { b }],
            sum,
            saturates: factor == "s8" && random.below(2) == 0,
            layouts: match is_wmma && random.below(2) == 0 {
                true => [(); 2].map(|()| pick(&mut random, &["row", "col"])),
                false => ["row", "col"],
            },
        };
        let tile_bytes = product.sum_registers() * product.register_bytes();
        let grids: Vec<_> = GRIDS.into_iter().filter(|[m, n]| m * n * tile_bytes <= MOST_SUM_BYTES).collect();
        let grid = pick(&mut random, &grids);
        Self {
            product,
            threads: 0,
            grid,
            depth: if grid[0] * grid[1] * tile_bytes > 64 { 1 } else { pick(&mut random, &[1, 1, 2]) },
            divides: pick(&mut random, &[Team::Lane, Team::Warp, Team::Warp, Team::Block, Team::Block]),
            hides_uniformity: random.below(4) == 0,
            bound: 0,
            repeats: 1,
            round: "%zero".to_owned(),
            window: "%tiles".to_owned(),
            result_bytes: 0,
            budget: 3 + random.below(6) as u32,
            names: 0,
            code: String::new(),
            module: String::new(),
            random,
        }
    }

    fn below(&mut self, limit: u32) -> u32 {
        self.random.below(limit.into()) as u32
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        pick(&mut self.random, options)
    }

    fn label(&mut self) -> String {
        self.names += 1;
        format!("L{}", self.names)
    }

    fn register(&mut self, ty: &str) -> String {
        self.names += 1;
        emit!(self, ".reg .{ty} %w{};", self.names);
        format!("%w{}", self.names)
    }

    fn compute(&mut self, ty: &str, instruction: &str) -> String {
        let (mnemonic, sources) = instruction.split_once(' ').expect("an instruction has sources");
        let result = self.register(ty);
        emit!(self, "{mnemonic} {result}, {sources};");
        result
    }

    /// Mixes a word into the thread's output.
    fn absorb(&mut self, word: &str) {
        emit!(self, "mad.lo.u32 %check, %check, 40503, {word};\nshf.l.wrap.b32 %check, %check, %check, 11;");
    }

    fn meet(&mut self, team: Team) {
        emit!(self, "{}", if team == Team::Block { "bar.sync 0;" } else { "bar.warp.sync -1;" });
    }

    /// The registers of a row of A or a column of B, for one step along K.
    fn factor(&self, side: Side, line: u32, step: u32) -> Vec<String> {
        let (count, name) = (self.product.factor_registers(side), ["a", "b"][side as usize]);
        (0..count).map(|index| format!("%{name}{}", (line * self.depth + step) * count + index)).collect()
    }

    /// The registers of all sums, product by product and row by row.
    fn sums(&self) -> Vec<String> {
        (0..self.grid[0] * self.grid[1] * self.product.sum_registers()).map(|index| format!("%s{index}")).collect()
    }

    fn begin(&mut self) {
        let (threads, ty, area) = (self.threads, self.product.register_type(), self.area_bytes());
        let [a, b] = [Side::A, Side::B].map(|side| self.grid[side as usize] * self.product.factor_registers(side));
        let (tile_bytes, slot_bytes, area_bytes) = (STAGES * WINDOW, 16 * threads, area * threads / 32);
        self.module += &format!(".shared .align 128 .b8 tiles[{tile_bytes}], slots[{slot_bytes}];\n");
        self.module += &format!(".shared .align 128 .b8 areas[{area_bytes}];\n");
        let lane = self.pick(&["and.b32 %lane, %t, 31;", "mov.u32 %lane, %laneid;"]);
        let broadcast = self.pick(&["", "", "shfl.sync.idx.b32 %warp, %warp, 0, 31, -1;"]);
        emit!(
            self,
            ".reg .{ty} %a<{}>, %b<{}>, %s<{}>;
             .reg .b32 %lane, %warp, %quad, %member, %block, %zero, %tiles, %slots, %area;
             .reg .pred %never;
             setp.eq.u32 %never, %x, 12345;
             {lane}
             shr.u32 %warp, %t, 5; {broadcast}
             shr.u32 %quad, %lane, 2;
             and.b32 %member, %lane, 3;
             mov.u32 %block, %ctaid.x;
             mov.u32 %zero, 0;
             mov.u32 %tiles, tiles;
             mov.u32 %slots, slots;
             mov.u32 %area, areas;
             mad.lo.u32 %area, %warp, {area}, %area;
             mad.wide.u32 %scratch, %block, {}, %scratch;",
            a * self.depth,
            b * self.depth,
            self.sums().len(),
            GLOBAL_WINDOWS * WINDOW
        );
        self.fill_shared_memory();
        self.reset_sums();
        self.bound = sums::CLAMP as u64;
        self.load_both(Team::Block);
        if self.one_in(2) {
            self.multiply();
        } else {
            self.product_loop(Team::Block, 0);
        }
    }

    fn statements(&mut self, team: Team, nesting: u32) {
        self.budget += 1;
        for _ in 0..=self.below(2) {
            self.statement(team, nesting + 1);
        }
    }

    fn statement(&mut self, team: Team, nesting: u32) {
        if self.budget == 0 {
            return;
        }
        self.budget -= 1;
        let (nests, has_warp, has_block) = (nesting < 2, team >= Team::Warp, team == Team::Block);
        loop {
            return match self.below(35) {
                0..5 if nests => self.branch(team, nesting),
                5..7 if nests => self.repeat(team, nesting),
                7..10 if nests && has_warp => self.product_loop(team, nesting),
                10..14 if nests && has_block => self.pipeline(),
                14..18 if has_warp => self.load_and_multiply(team),
                18 if has_warp => self.multiply_in_function(),
                19..23 => self.change_sums(team),
                23..25 if has_warp => self.reduce_rows(),
                25..27 => self.store_globally(team),
                27..29 if has_warp => self.store_and_read(team),
                29 if has_warp && self.divides == Team::Block => self.exit_warps(),
                30 => self.load_some(team),
                31 if has_block => self.publish(),
                32 | 33 if has_warp && matches!(self.product.sum, "f32" | "s32") => self.multiply_otherwise(),
                34 if self.divides == Team::Block => self.poll(),
                _ => continue,
            };
        }
    }
}
