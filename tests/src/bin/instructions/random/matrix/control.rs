//! Statements that branch, loop and exit.

use std::mem;

use super::{Program, Team, emit, value, word};

impl Program {
    /// A register of random bits that a team agrees on. The compiler can work some out from the thread's index.
    pub(super) fn bits(&mut self, agreeing: Team) -> String {
        let source = match (agreeing, self.below(3)) {
            (Team::Block, _) => "%block".to_owned(),
            (Team::Warp, 0) => "%warp".to_owned(),
            (Team::Warp, 1) => word!(self, "shr.u32 %t, 6"),
            (Team::Warp, _) => word!(self, "mad.lo.u32 %block, 5, %warp"),
            (Team::Lane, 0) if self.bound > 0 && self.one_in(3) => self.whole_sum(),
            (Team::Lane, _) => self.pick(&["%lane", "%quad", "%t", "%x"]).to_owned(),
        };
        let is_hidden = self.hides_uniformity && self.one_in(2);
        let source = if is_hidden { word!(self, "selp.u32 77, {source}, %never") } else { source };
        let (factor, offset) = (2 * self.below(1 << 20) + 1, self.below(1 << 20));
        let bits = word!(self, "mad.lo.u32 {source}, {factor}, {offset}");
        let bits = if self.one_in(2) { bits } else { word!(self, "mad.lo.u32 {}, 1237, {bits}", self.round) };
        word!(self, "shr.u32 {bits}, {}", self.below(8))
    }

    /// A register below `limit`, which is a power of two.
    pub(super) fn number(&mut self, agreeing: Team, limit: u32) -> String {
        let bits = self.bits(agreeing);
        word!(self, "and.b32 {bits}, {}", limit - 1)
    }

    pub(super) fn condition(&mut self, agreeing: Team) -> String {
        let bit = self.number(agreeing, 2);
        value!(self, "pred", "setp.ne.u32 {bit}, 0")
    }

    /// The part of a team that takes a branch together.
    fn part(&mut self, team: Team) -> Team {
        team.min(match self.divides {
            Team::Lane => Team::Block,
            Team::Warp => self.pick(&[Team::Block, Team::Lane]),
            Team::Block => self.pick(&[Team::Block, Team::Warp, Team::Warp, Team::Lane]),
        })
    }

    pub(super) fn branch(&mut self, team: Team, nesting: u32) {
        let part = self.part(team);
        let (condition, second, end) = (self.condition(part), self.label(), self.label());
        emit!(self, "@{condition} bra {second};");
        self.statements(part, nesting);
        // An assertion that holds, or a product that no thread comes to.
        match self.below(6) {
            0 | 1 => emit!(self, "@%never {};", self.pick(&["exit", "trap"])),
            2 if self.divides == Team::Block => {
                emit!(self, "@!%never bra {end};");
                self.multiply();
            }
            _ => {}
        }
        emit!(self, "bra {end};\n{second}:");
        if self.one_in(2) {
            self.statements(part, nesting);
        }
        emit!(self, "{end}:");
    }

    /// Runs `body` as often as `rounds` says, which is at most `most` and may be zero. The team may leave early.
    pub(super) fn counted(&mut self, team: Team, rounds: &str, most: u64, body: impl FnOnce(&mut Self)) {
        let (round, head, end) = (word!(self, "mov.u32 0"), self.label(), self.label());
        let (outer, tests_first) = (mem::replace(&mut self.round, round.clone()), self.one_in(3));
        self.repeats *= most;
        let is_done = self.register("pred");
        let test = format!("setp.ge.u32 {is_done}, {round}, {rounds};");
        if tests_first {
            emit!(self, "{head}:\n.pragma \"nounroll\";\n{test}\n@{is_done} bra {end};");
        } else {
            emit!(self, "{test}\n@{is_done} bra {end};\n{head}:\n.pragma \"nounroll\";");
        }
        body(self);
        if self.one_in(5) {
            emit!(self, "@{} bra {end};", self.condition(team));
        }
        emit!(self, "add.u32 {round}, {round}, 1;");
        // Some lanes take a way back of their own.
        if tests_first && self.divides > Team::Lane && self.one_in(2) {
            let skips = self.condition(Team::Lane);
            emit!(self, "@{skips} bra {head};");
            self.change_sums(Team::Lane);
        }
        if tests_first {
            emit!(self, "bra {head};\n{end}:");
        } else {
            emit!(self, "{test}\n@!{is_done} bra {head};\n{end}:");
        }
        self.repeats /= most;
        self.round = outer;
    }

    fn rounds(&mut self, agreeing: Team) -> String {
        if self.one_in(4) { "3".to_owned() } else { self.number(agreeing, 4) }
    }

    pub(super) fn repeat(&mut self, team: Team, nesting: u32) {
        let part = self.part(team);
        let rounds = self.rounds(part);
        self.counted(part, &rounds, 3, |program| program.statements(part, nesting));
    }

    /// A loop that multiplies what it has just loaded, or what the round before has.
    pub(super) fn product_loop(&mut self, team: Team, nesting: u32) {
        let part = if self.divides == Team::Block && self.one_in(2) { Team::Warp } else { team };
        let (rounds, prefetches) = (self.rounds(part), self.one_in(2));
        let choices = self.random.clone();
        // The same choices before the loop and in it, as a pipelined loop has.
        let load = |program: &mut Self| {
            let later = mem::replace(&mut program.random, choices.clone());
            program.load_both(part);
            program.random = later;
        };
        if prefetches {
            load(self);
        }
        self.counted(part, &rounds, 3, |program| {
            if !prefetches {
                load(program);
            }
            if part == Team::Block && program.one_in(3) {
                program.overwrite_window();
            }
            program.multiply();
            if program.one_in(2) {
                program.statement(part, nesting + 1);
            }
            if prefetches {
                load(program);
            }
        });
    }

    /// A wait that is over at once, though the compiler must let the other lanes run meanwhile.
    pub(super) fn poll(&mut self) {
        let head = self.label();
        emit!(self, "{head}:");
        let flag = word!(self, "ld.volatile.global.b32 [%noise]");
        emit!(self, "@{} bra {head};", value!(self, "pred", "setp.eq.u32 {flag}, %x"));
    }

    /// The first warp always goes on.
    pub(super) fn exit_warps(&mut self) {
        let (stays, end) = (self.condition(Team::Warp), self.label());
        let stays = value!(self, "pred", "setp.lt.or.u32 %t, 32, {stays}");
        emit!(self, "@{stays} bra {end};");
        self.store_globally(Team::Warp);
        emit!(self, "exit;\n{end}:");
    }
}
