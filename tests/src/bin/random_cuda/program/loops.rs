//! Loops that a team goes round together: counted ones, work queues and relaxations.

use super::Writer;
use super::team::{Kind, Team};

impl Writer {
    /// One of the ways to write: run `head`, leave if `done`, run `body`, and start again.
    pub(super) fn spell_loop(&mut self, head: &str, done: &str, body: &str) -> String {
        let (again, out, flag) = (self.name("again"), self.name("out"), self.name("flag"));
        let body = format!("{{\n{body}\n}}");
        // A lambda would catch a `return` from the kernel.
        let may_wrap = self.in_function || !self.may_exit;
        // Labels cannot be repeated.
        let may_copy = !head.contains("goto");
        match self.below(10) {
            0 => format!("for (;;) {{\n{head}\nif (!({done})) {{\n{body}\ncontinue;\n}}\nbreak;\n}}"),
            1 => format!("bool {flag};\ndo {{\n{head}\n{flag} = !({done});\nif ({flag}) {body}\n}} while ({flag});"),
            2 if may_copy => format!("{{\n{head}\n}}\nwhile (!({done})) {{\n{body}\n{head}\n}}"),
            3 => format!("{again}: {{\n{head}\n}}\nif ({done}) goto {out};\n{body}\ngoto {again};\n{out}:;"),
            4 => format!("for (bool {flag} = false; !{flag};) {{\n{head}\nif ({done}) {flag} = true;\nelse {body}\n}}"),
            5 if may_wrap => format!("[&] {{\nwhile (true) {{\n{head}\nif ({done}) return;\n{body}\n}}\n}}();"),
            6 => format!("goto {again};\ndo {{\n{body}\n{again}: {{\n{head}\n}}\n}} while (!({done}));"),
            _ => format!("while (true) {{\n{head}\nif ({done}) break;\n{body}\n}}"),
        }
    }

    /// As [`Self::spell_loop`], for a whole statement: the last of a kernel may end it from inside the loop.
    fn team_loop(&mut self, team: &Team, head: &str, done: &str, body: &str) -> String {
        if self.depth == 0 && self.budget == 0 && team.kind == Kind::Block && self.one_in(3) {
            return format!("while (true) {{\n{head}\nif ({done}) {{\n{}\nreturn;\n}}\n{body}\n}}", self.finish());
        }
        format!("{}\n{}", self.spell_loop(head, done, body), self.sync_before_reuse(team))
    }

    /// The statements of a loop's body, which see `round` as their common value.
    fn round(&mut self, team: &Team, round: &str) -> String {
        let inner = Team { common: format!("({round} + {})", team.common), ..team.clone() };
        format!("v = mix(v, {round});\n{}", self.statements(&inner, 3))
    }

    /// Declares how many rounds a loop has, at most three.
    fn rounds(&mut self, team: &Team) -> (String, String) {
        let name = self.name("rounds");
        let count = match self.below(4) {
            0 => "3".into(),
            1 => "DATA(3)".into(),
            _ => format!("1 + ({}) % 3", self.uniform(team)),
        };
        (format!("const unsigned {name} = {count};"), name)
    }

    pub(super) fn repeat(&mut self, team: &Team) -> String {
        let ((declaration, rounds), index) = (self.rounds(team), self.name("i"));
        let body = self.round(team, &index);
        let pragma = self.pick(&["", "#pragma unroll 1"]);
        format!("{declaration}\n{pragma}\nfor (unsigned {index} = 0; {index} < {rounds}; {index}++) {{\n{body}}}")
    }

    /// The leader draws jobs from the team's own counter.
    pub(super) fn queue(&mut self, team: &Team) -> String {
        let ((declare_rounds, rounds), (declare_leader, leader)) = (self.rounds(team), self.leader(team));
        let (job, counter) = (self.name("job"), self.cell("counter", team));
        let draw = self.pick(&[format!("atomicAdd(&{counter}, 1)"), format!("{counter}++")]);
        let head = self.broadcast(team, &leader, &draw, &job);
        let body = format!("{}{}\n{}", self.round(team, &job), team.sync(), self.leader_work(&leader));
        format!(
            "{declare_rounds}\n{declare_leader}\nunsigned {job};\nif ({leader}) {counter} = 0;\n{}",
            self.team_loop(team, &head, &format!("{job} >= {rounds}"), &body)
        )
    }

    /// All teams draw from one counter, so what a job adds to the sums must not depend on who does it.
    pub(super) fn contested_queue(&mut self, team: &Team) -> String {
        let ((declare_leader, leader), jobs) = (self.leader(team), 3 + self.below(6));
        let (job, counter, sums) = (self.name("job"), self.new_words(1), self.new_sums(2 * jobs));
        let head = self.broadcast(team, &leader, &format!("atomicAdd(&WORD({counter}), 1)"), &job);
        let rank = match team.kind {
            Kind::Block => "t".into(),
            Kind::Tile(width) => format!("lane % {width}"),
            _ => "lane".into(),
        };
        let share = format!("mix({job}, {rank})");
        let vote = if self.one_in(2) { self.any(team, &format!("{share} % 32 == 0")) } else { "0".into() };
        let body = format!(
            "atomicAdd(&SUM({sums} + {job}), mix({share}, {vote}));\n{}\nif ({leader}) SUM({} + {job}) += 1;",
            team.sync(),
            sums + jobs
        );
        format!(
            "{declare_leader}\nunsigned {job};\n{}",
            self.team_loop(team, &head, &format!("{job} >= {jobs}"), &body)
        )
    }

    /// The leader keeps the loop's counter in shared memory.
    pub(super) fn loop_with_shared_state(&mut self, team: &Team) -> String {
        let ((declare_rounds, rounds), (declare_leader, leader)) = (self.rounds(team), self.leader(team));
        let (round, state, sync) = (self.name("round"), self.cell("state", team), team.sync());
        let head = format!("{}\n{sync}\n{round} = {state};", self.leader_work(&leader));
        let body = format!("{}{sync}\nif ({leader}) {state}++;", self.round(team, &round));
        format!(
            "{declare_rounds}\n{declare_leader}\nunsigned {round};\nif ({leader}) {state} = 0;\n{}",
            self.team_loop(team, &head, &format!("{round} >= {rounds}"), &body)
        )
    }

    /// Sweeps until no thread has anything left to do.
    pub(super) fn relaxation(&mut self, team: &Team) -> String {
        let (declare_leader, leader) = self.leader(team);
        let (left, changed) = (self.name("left"), self.name("changed"));
        let mut head = format!("{}\n{}\n{}", self.leader_work(&leader), team.sync(), self.statements(team, 3));
        let test = format!("{left} > 0");
        if self.one_in(3) {
            let (cell, sync) = (self.cell("busy", team), team.sync());
            head += &format!(
                "if ({leader}) {cell} = 0;\n{sync}\nif ({test}) atomicOr(&{cell}, 1);\n{sync}\n{changed} = {cell};"
            );
        } else {
            head += &format!("{changed} = {};", self.any(team, &test));
        }
        let body = format!("if ({test}) {left}--;\n{}", self.leader_work(&leader));
        format!(
            "{declare_leader}\nunsigned {left} = v % 3;\nbool {changed};\n{}",
            self.team_loop(team, &head, &format!("!{changed}"), &body)
        )
    }
}
