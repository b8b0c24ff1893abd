//! Branches, smaller teams, calls and exits.

use std::mem;

use super::Writer;
use super::team::{Kind, Team};

const PARAMETERS: &str = "unsigned *memory, unsigned v, unsigned common, unsigned mask, unsigned n";

impl Writer {
    /// A branch that the whole team takes one way.
    pub(super) fn branch(&mut self, team: &Team) -> String {
        let condition = format!("({}) % 3 != {}", self.uniform(team), self.below(3));
        self.if_else(&condition, team, team)
    }

    fn if_else(&mut self, condition: &str, taken: &Team, other: &Team) -> String {
        let mut text = format!("if ({condition}) {{\n{}}}", self.statements(taken, 1));
        if self.one_in(2) {
            text += &format!(" else {{\n{}}}", self.statements(other, 1));
        }
        text
    }

    /// A branch that divides the team into smaller ones.
    pub(super) fn split(&mut self, team: &Team) -> String {
        let (key, common) = (self.name("key"), &team.common);
        if team.kind == Kind::Block && !self.one_in(3) {
            let warps = Team::new(Kind::Warp, &format!("({key} + {common})"));
            let index = self.index_of_run(32);
            let condition = self.pick(&[format!("{key} % 2 == 0"), format!("{key} % 3 != 1"), "true".into()]);
            return format!("const unsigned {key} = {index};\n{}", self.if_else(&condition, &warps, &warps));
        }
        let declaration = format!("const bool {key} = {} % 2;", self.varying(team));
        if self.one_in(4) {
            return format!("{declaration}\n{}", self.if_else(&key, &Team::alone(), &Team::alone()));
        }
        let (taken, other, mask) = (self.name("mask"), self.name("mask"), &team.mask);
        let lanes = |mask: &str| Team { kind: Kind::Lanes, mask: mask.into(), common: format!("({mask} + {common})") };
        format!(
            "{declaration}
             const unsigned {taken} = __ballot_sync({mask}, {key}), {other} = {} & ~{taken};
             {}",
            self.present(team),
            self.if_else(&key, &lanes(&taken), &lanes(&other))
        )
    }

    /// Each warp goes on as tiles of neighbouring lanes.
    pub(super) fn tiles(&mut self, team: &Team) -> String {
        let (width, mask, common) = (self.pick(&[2, 4, 8, 8, 16, 16]), self.name("mask"), self.name("tile"));
        let lanes = format!("{:#x}u << (lane & ~{})", (1u32 << width) - 1, width - 1);
        let (kind, lanes) = match self.below(3) {
            0 | 1 if self.has_all_lanes(team) => (Kind::Tile(width), lanes),
            0 | 1 => (Kind::Lanes, format!("{} & {lanes}", self.present(team))),
            _ => (Kind::Lanes, format!("__match_any_sync(FULL, lane / {width})")),
        };
        let index = self.index_of_run(width);
        let declarations = format!("const unsigned {mask} = {lanes}, {common} = {index} + {};", team.common);
        let tile = Team { kind, mask, common };
        format!("{declarations}\n{}{}", self.statement(&tile), self.branch(&tile))
    }

    pub(super) fn cooperative_tiles(&mut self, team: &Team) -> String {
        let (width, group, mask) = (self.pick(&[4, 8, 16]), self.name("group"), self.name("mask"));
        let common = format!("({group}.meta_group_rank() + {})", team.common);
        let inner = self.statements(&Team { kind: Kind::Tile(width), mask: mask.clone(), common }, 2);
        let operation = self.pick(&["shfl_xor(v, 1)", "shfl(v, 2)", "ballot(v & 1)", "any(v % 8 == 0)"]);
        format!(
            "auto {group} = cg::tiled_partition<{width}>(cg::this_thread_block());
             const unsigned {mask} = {:#x}u << (lane - {group}.thread_rank());
             for (unsigned left = {group}.shfl(v, 0) % 3; left > 0; left--) {{
             if ({group}.thread_rank() == 0) v = mix(v, left);
             {group}.sync();
             v = mix(v, {group}.{operation});
             {inner}}}
             cg::this_thread_block().sync();",
            (1u32 << width) - 1
        )
    }

    /// Declares a function of [`PARAMETERS`] that returns the new `v`. `body` is given the function's name.
    pub(super) fn function(
        &mut self,
        attribute: &str,
        team: &Team,
        body: impl FnOnce(&mut Self, &Team, &str) -> String,
    ) -> String {
        let name = self.name("function");
        let mask = if team.has_whole_warps() && !self.one_in(3) { "FULL" } else { "mask" };
        let inner = Team { kind: team.kind, mask: mask.into(), common: "common".into() };
        let was_in_function = mem::replace(&mut self.in_function, true);
        let body = body(self, &inner, &name);
        self.in_function = was_in_function;
        let prologue = self.prologue();
        self.declarations +=
            &format!("__device__ {attribute} unsigned {name}({PARAMETERS}) {{\n{prologue}\n{body}\nreturn v;\n}}\n");
        name
    }

    pub(super) fn call(&mut self, team: &Team) -> String {
        let attribute = self.pick(&["__noinline__", "__noinline__", "inline"]);
        let times = if self.repeats < 4 { 1 + self.below(2) } else { 1 };
        let function = self.function(attribute, team, |writer, team, _| writer.statements(team, times));
        call(&function, team, "0").repeat(times as usize)
    }

    pub(super) fn recursion(&mut self, team: &Team) -> String {
        let function = self.function("__noinline__", team, |writer, team, name| {
            let (before, after) = (writer.statements(team, 3), writer.statements(team, 3));
            format!("{before}if (n > 0) {}{after}", call(name, team, "n - 1"))
        });
        call(&function, team, &format!("({}) % 3", self.uniform(team)))
    }

    pub(super) fn indirect_call(&mut self, team: &Team) -> String {
        let (choice, callees) = match self.below(3) {
            0 => (self.varying(team), Team::alone()),
            _ => (self.uniform(team), team.clone()),
        };
        let functions = [(); 2].map(|()| self.function("", &callees, |writer, team, _| writer.statements(team, 1)));
        call(&self.table(&functions, &choice), &callees, "0")
    }

    /// One of two functions, by the lowest bit of `choice`.
    pub(super) fn table(&mut self, [first, second]: &[String; 2], choice: &str) -> String {
        let table = self.name("table");
        self.declarations += &format!("__device__ unsigned (*{table}[2])({PARAMETERS}) = {{{first}, {second}}};\n");
        format!("{table}[({choice}) % 2]")
    }

    pub(super) fn exit(&mut self) -> String {
        let (rarity, last) = (self.pick(&[3, 5, 16]), self.live - 1);
        format!("if (v % {rarity} == 0 && lane != 0 && t != {last}) {{\n{}\nreturn;\n}}", self.finish())
    }

    /// A bounds check.
    pub(super) fn shrink(&mut self) -> String {
        self.live = if self.live > 32 && self.one_in(2) {
            (self.live - 1) / 32 * 32
        } else {
            self.live - 1 - self.below(self.live / 2)
        };
        let zero = self.pick(&["0", "DATA(0)"]);
        format!("if (t >= {} + {zero}) {{\n{}\nreturn;\n}}", self.live, self.finish())
    }
}

pub fn call(function: &str, team: &Team, n: &str) -> String {
    format!("v = {function}(memory, v, {}, {}, {n});\n", team.common, team.mask)
}
