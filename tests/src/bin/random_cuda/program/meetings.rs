//! Warp operations, with all lanes at one instruction or meeting from different ones.

use super::control::call;
use super::team::{Kind, Team};
use super::{Needs, Writer};

impl Writer {
    /// An expression that combines `v` across the team's lanes. It may read the variable `n`: the lanes present.
    fn warp_operation(&mut self, team: &Team) -> String {
        let (mask, distance) = (&team.mask, 1 + self.below(31));
        let width = match team.kind {
            Kind::Tile(width) => Some(width),
            Kind::Block | Kind::Warp if self.has_all_lanes(team) => Some(self.pick(&[32, 32, 16, 8])),
            _ => None,
        };
        match (self.below(10), width) {
            (0..2, Some(width)) => format!("__shfl_xor_sync({mask}, v, {}, {width})", 1 + distance % (width - 1)),
            (2, Some(width)) => format!("__shfl_down_sync({mask}, v, {}, {width})", distance % width),
            (3, Some(width)) => format!("__shfl_up_sync({mask}, v, {}, {width})", distance % width),
            (4, Some(width)) => format!("__shfl_sync({mask}, v, {distance}, {width})"),
            (0..5, None) => format!("__shfl_sync({mask}, v, next_lane(n, lane + {distance}))"),
            (5, _) => format!("__any_sync({mask}, v % 16 == 0)"),
            (6, _) => format!("__match_any_sync({mask}, v % 4)"),
            (7, _) => format!("__reduce_{}_sync({mask}, v)", self.pick(&["add", "min", "xor"])),
            _ => format!("__ballot_sync({mask}, v & 8)"),
        }
    }

    pub(super) fn collective(&mut self, team: &Team) -> String {
        format!("const unsigned n = {};\nv = mix(v, {});", self.present(team), self.warp_operation(team))
    }

    /// Every thread of the team runs a step equally often, but not all from the same place.
    pub(super) fn meeting_apart(&mut self, team: &Team) -> String {
        let step = match self.below(8) {
            0 | 1 if self.knows_index => return self.exchange_apart(team),
            2 if team.has_whole_warps() && self.has_all_lanes(team) => {
                "for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(FULL, v, d);\n".into()
            }
            _ => format!("v = mix(v, {});\n", self.warp_operation(team)),
        };
        let (present, key) = (self.present(team), self.varying(team));
        format!("const unsigned n = {present}, key = {key};\n{}", self.apart(team, &step))
    }

    fn exchange_apart(&mut self, team: &Team) -> String {
        let (slots, distance) = (self.cleared_shared("slots", self.threads()), 1 + self.below(40));
        // Unlike `__syncthreads`, this barrier may be reached from different places.
        let (sync, other) = match team.kind {
            Kind::Block => ("__barrier_sync(0);".into(), format!("(t + {distance}) % {}", self.live)),
            _ => (format!("__syncwarp({});", team.mask), format!("warp * 32 + next_lane(n, lane + {distance})")),
        };
        let step = format!("{slots}[t] = v;\n{sync}\nv = mix(v, {slots}[{other}]);\n{sync}\n");
        let (present, key) = (self.present(team), self.varying(team));
        format!("const unsigned n = {present}, key = {key};\n{}", self.apart(team, &step))
    }

    /// Places `step` so that the variable `key` decides where each thread runs it.
    fn apart(&mut self, team: &Team, step: &str) -> String {
        let (first, second) = (self.mix(), self.mix());
        // In a function the team's mask has another name.
        let in_function = |writer: &mut Self, attribute, before: &str| {
            writer.function(attribute, team, |_, inner, _| format!("{before}{}", step.replace(&team.mask, &inner.mask)))
        };
        match self.below(9) {
            0 | 1 => {
                let (early, late) = self.pick(&[("0", "1"), ("DATA(0)", "DATA(1)"), ("DATA(1)", "DATA(0)")]);
                format!("if (key % 2 == {early}) {{\n{step}}}\n{first}if (key % 2 == {late}) {{\n{step}}}")
            }
            2 | 3 => {
                let pragma = self.pick(&["", "#pragma unroll 1"]);
                format!(
                    "unsigned i = 0;
                     {pragma}\nfor (; i < key % 4; i++) {{\n{first}{step}}}
                     {pragma}\nfor (; i < DATA(3); i++) {{\n{step}{second}}}"
                )
            }
            4 => format!("for (unsigned i = 0; i < DATA(3); i++) {{\n{first}if (i != key % 3) continue;\n{step}}}"),
            5 => {
                let function = in_function(self, "__noinline__", &first);
                format!("if (key % 2) {}else {{\n{second}{step}}}", call(&function, team, "n"))
            }
            6 => {
                let function = self.function("__noinline__", team, |_, inner, name| {
                    let deeper = call(name, &Team { common: "common - 1".into(), ..inner.clone() }, "n");
                    let step = step.replace(&team.mask, &inner.mask);
                    format!("if (common == 0) {{\n{step}}} else {{\n{first}{deeper}{second}}}")
                });
                call(&function, &Team { common: "key % 3".into(), ..team.clone() }, "n")
            }
            7 if self.needs == Needs::OwnFile => {
                let functions = [first, second].map(|before| in_function(self, "", &before));
                call(&self.table(&functions, "key"), team, "n")
            }
            _ => format!("if (key % 2) {{\n{first}{step}}} else {{\n{step}{second}}}"),
        }
    }

    /// Whichever lanes happen to be together draw their tickets with one atomic.
    pub(super) fn aggregated_increment(&mut self) -> String {
        let (counter, sum) = (self.new_words(1), self.new_sums(1));
        let (group, rank, size, share) = match self.needs {
            Needs::LibraryHeaders => {
                ("cg::coalesced_threads()", "group.thread_rank()", "group.size()", "group.shfl(first, 0)")
            }
            _ => (
                "__activemask()",
                "__popc(group & (1u << lane) - 1)",
                "__popc(group)",
                "__shfl_sync(group, first, __ffs(group) - 1)",
            ),
        };
        format!(
            "if (v % 3 != 0) {{
             const auto group = {group};
             unsigned rank = {rank}, first = 0;
             if (rank == 0) first = atomicAdd(&WORD({counter}), {size});
             atomicAdd(&SUM({sum}), mix({share}, rank));
             }}"
        )
    }
}
