//! Statements that work on sums. None makes a negative zero.

use half::f16;

use super::{Program, Team, emit, value, vector, word};

/// Sums start below this, and return there when they would otherwise cease to be exact.
pub const CLAMP: i32 = 100;

impl Program {
    fn constant(&mut self, number: i32) -> String {
        match self.product.sum {
            "f16" => word!(self, "mov.b32 {:#x}", u32::from(f16::from_f32(number as f32).to_bits()) * 0x1_0001),
            "f32" => format!("0f{:08x}", (number as f32).to_bits()),
            "f64" => format!("0d{:016x}", f64::from(number).to_bits()),
            _ => number.to_string(),
        }
    }

    /// A number below 8, in the type of the sums.
    fn small(&mut self, agreeing: Team) -> String {
        let number = self.number(agreeing, 8);
        match self.product.sum {
            "s32" => number,
            "f16" => {
                let half = value!(self, "b16", "cvt.rn.f16.u32 {number}");
                word!(self, "mov.b32 {{{half}, {half}}}")
            }
            sum => value!(self, self.product.register_type(), "cvt.rn.{sum}.u32 {number}"),
        }
    }

    /// One of the sums, as an integer.
    pub(super) fn whole_sum(&mut self) -> String {
        let sum = format!("%s{}", self.below(self.sums().len() as u32));
        match self.product.sum {
            "s32" => sum,
            "f16" => word!(self, "shr.u32 {sum}, 8"),
            float => word!(self, "cvt.rzi.s32.{float} {sum}"),
        }
    }

    /// Adds a product of another type or shape to some neighbouring registers, which need not be those of one tile.
    pub(super) fn multiply_otherwise(&mut self) {
        let sums = self.sums();
        let [a, b] = [(); 2].map(|()| self.small(Team::Lane));
        let (form, count, factors) = match (self.product.sum, self.one_in(2)) {
            ("s32", true) => ("m8n8k16.row.col.s32.s8.u8.s32", 2, format!("{{{a}}}, {{{b}}}")),
            ("s32", false) => ("m8n8k32.row.col.s32.s4.s4.s32", 2, format!("{{{a}}}, {{{b}}}")),
            (_, true) => ("m16n8k4.row.col.f32.tf32.tf32.f32", 4, format!("{{{a}, {b}}}, {{{b}}}")),
            (_, false) => {
                let pair = word!(self, "cvt.rn.f16x2.f32 {a}, {b}");
                ("m16n8k8.row.col.f32.f16.f16.f32", 4, format!("{{{pair}, {pair}}}, {{{pair}}}"))
            }
        };
        let first = self.below((sums.len() - count + 1) as u32) as usize & self.pick(&[!3, !3, !0]);
        let tile = vector(&sums[first..first + count]);
        emit!(self, "mma.sync.aligned.{form} {tile}, {factors}, {tile};");
        self.grow(8 * 7 * 7);
    }

    fn apply(&mut self, operation: &str, a: &str, b: &str) -> String {
        value!(self, self.product.register_type(), "{operation}.{} {a}, {b}", self.product.arithmetic())
    }

    pub(super) fn clamped(&mut self, value: &str, limit: i32) -> String {
        let (low, high) = (self.constant(-limit), self.constant(limit));
        let raised = self.apply("max", value, &low);
        self.apply("min", &raised, &high)
    }

    /// Replaces every sum at once. `change` gets its index and its register.
    fn map_sums(&mut self, mut change: impl FnMut(&mut Self, usize, &str) -> String) {
        let sums = self.sums();
        let changed: Vec<_> = sums.iter().enumerate().map(|(index, sum)| change(self, index, sum)).collect();
        for (sum, changed) in sums.iter().zip(changed) {
            emit!(self, "mov.{} {sum}, {changed};", self.product.register_type());
        }
    }

    /// Notes that sums have just grown by at most this much.
    pub(super) fn grow(&mut self, amount: u64) {
        if self.bound + amount * self.repeats <= self.product.sum_limit() {
            self.bound += amount * self.repeats;
        } else {
            self.map_sums(|program, _, sum| program.clamped(sum, CLAMP));
        }
    }

    pub(super) fn reset_sums(&mut self) {
        match self.below(4) {
            0 => self.map_sums(|program, index, _| program.constant(index as i32 % 7 - 3)),
            1 => {
                let starts = [self.small(Team::Lane), self.small(Team::Warp), self.small(Team::Lane)];
                self.map_sums(|_, index, _| starts[index % 3].clone());
            }
            _ => self.map_sums(|program, _, _| program.constant(0)),
        }
    }

    fn shuffled(&mut self, mode: &str, value: &str, operand: u32) -> String {
        let limit = if mode == "up" { 0 } else { 31 };
        let shuffle =
            |program: &mut Self, word: &str| word!(program, "shfl.sync.{mode}.b32 {word}, {operand}, {limit}, -1");
        if self.product.sum != "f64" {
            return shuffle(self, value);
        }
        let (low, high) = (self.register("b32"), self.register("b32"));
        emit!(self, "mov.b64 {{{low}, {high}}}, {value};");
        let (low, high) = (shuffle(self, &low), shuffle(self, &high));
        value!(self, "b64", "mov.b64 {{{low}, {high}}}")
    }

    pub(super) fn change_sums(&mut self, team: Team) {
        let (sums, ty) = (self.sums(), self.product.register_type());
        let agreeing = self.pick(&[Team::Lane, Team::Lane, Team::Warp, Team::Block]);
        // Each operand serves all sums, a column, a row, or no pattern.
        let (run, period) = self.pick(&[(1, 1), (1, 2), (2, 2), (1, 3)]);
        let distance = self.pick(&[1, 2, 4, 5]);
        let other = |index: usize| &sums[(index + distance) % sums.len()];
        match self.below(8) {
            0 | 1 => {
                let operands: Vec<_> = (0..period).map(|_| self.small(agreeing)).collect();
                let operation = self.pick(&["add", "sub", "max"]);
                self.map_sums(|program, index, sum| program.apply(operation, sum, &operands[index / run % period]));
                self.grow(8);
            }
            2 | 3 => {
                let masks: Vec<_> = (0..period).map(|_| self.condition(agreeing)).collect();
                let (filler, swaps) = (self.small(Team::Block), self.one_in(2));
                self.map_sums(|program, index, sum| {
                    let other = if swaps { other(index) } else { &filler };
                    value!(program, ty, "selp.{ty} {sum}, {other}, {}", masks[index / run % period])
                });
            }
            4 => self.map_sums(|_, index, _| other(index).clone()),
            5 if team >= Team::Warp => {
                let (mode, operand) = (self.pick(&["bfly", "up", "down", "idx"]), self.pick(&[1, 2, 4, 7, 16]));
                self.map_sums(|program, _, sum| program.shuffled(mode, sum, operand));
            }
            6 => {
                let (index, one) = (self.below(sums.len() as u32) as usize, self.constant(1));
                let changed = self.apply("add", &sums[index], &one);
                emit!(self, "mov.{ty} {}, {changed};", sums[index]);
                self.grow(1);
            }
            _ => {
                let zero = self.constant(0);
                self.map_sums(|program, _, sum| program.apply("sub", &zero, sum));
            }
        }
    }

    /// Takes each row's maximum or total from its sums, as a softmax does. Some steps make it no row.
    pub(super) fn reduce_rows(&mut self) {
        let (sums, product, columns) = (self.sums(), self.product, self.grid[1] as usize);
        let (tile, pair) = (product.sum_registers() as usize, product.pair_registers() as usize);
        let row_of = |index: usize| (index / tile / columns, index % tile / pair % 2);
        let (operation, steps) = (self.pick(&["max", "add"]), self.pick(&[[1, 2], [2, 1], [1, 2], [4, 1], [8, 16]]));
        let mut totals = std::collections::BTreeMap::<_, String>::new();
        for (index, sum) in sums.iter().enumerate() {
            let term = if operation == "add" { self.clamped(sum, 3) } else { sum.clone() };
            let total = totals.get(&row_of(index)).map_or(term.clone(), |total| self.apply(operation, total, &term));
            totals.insert(row_of(index), total);
        }
        for total in totals.values_mut() {
            for step in steps {
                let neighbour = self.shuffled("bfly", total, step);
                *total = self.apply(operation, total, &neighbour);
            }
            if product.sum != "f64" && self.one_in(3) {
                self.absorb(total);
            }
            *total = self.clamped(total, CLAMP);
        }
        self.map_sums(|program, index, sum| program.apply("sub", sum, &totals[&row_of(index)]));
        self.grow(CLAMP as u64);
    }
}
