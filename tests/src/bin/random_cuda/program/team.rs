//! Teams of threads: their leaders, their common values, and how they synchronise and exchange.

use super::Writer;

/// The threads that run a statement together, not counting those that have exited.
#[derive(Clone)]
pub struct Team {
    pub kind: Kind,
    /// Names the team's lanes in each of its warps.
    pub mask: String,
    /// A value that is the same across the team.
    pub common: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Block,
    Warp,
    /// This many neighbouring lanes, all present.
    Tile(u32),
    /// Exactly the lanes of the mask.
    Lanes,
    Alone,
}

impl Team {
    pub fn new(kind: Kind, common: &str) -> Self {
        Self { kind, mask: "FULL".into(), common: common.into() }
    }

    pub fn alone() -> Self {
        Self::new(Kind::Alone, "v")
    }

    pub fn has_whole_warps(&self) -> bool {
        matches!(self.kind, Kind::Block | Kind::Warp)
    }

    pub fn sync(&self) -> String {
        match self.kind {
            Kind::Block => "__syncthreads();".into(),
            Kind::Warp => "__syncwarp();".into(),
            _ => format!("__syncwarp({});", self.mask),
        }
    }
}

impl Writer {
    /// Whether every lane that the team's mask names is there.
    pub(super) fn has_all_lanes(&self, team: &Team) -> bool {
        !team.has_whole_warps() || !self.may_exit && self.live.is_multiple_of(32)
    }

    /// Whether all teams that run the same statement have the same ranks.
    pub(super) fn is_complete(&self, team: &Team) -> bool {
        match team.kind {
            Kind::Block => !self.may_exit,
            Kind::Warp | Kind::Tile(_) => self.has_all_lanes(team),
            Kind::Lanes | Kind::Alone => false,
        }
    }

    /// The team's lanes in this warp. All of them must evaluate it.
    pub(super) fn present(&self, team: &Team) -> String {
        if self.has_all_lanes(team) { team.mask.clone() } else { "__ballot_sync(FULL, 1)".into() }
    }

    /// An expression that is the same across the team.
    pub(super) fn uniform(&mut self, team: &Team) -> String {
        let (common, mask, salt) = (&team.common, &team.mask, self.below(64));
        let mut options = vec![format!("mix({common}, {salt})"), format!("DATA({common} + {salt})"), common.clone()];
        match team.kind {
            Kind::Block => options.push(format!("__syncthreads_count(v >> {} & 1)", salt % 16)),
            Kind::Warp | Kind::Tile(_) => options.push(format!("__shfl_sync({mask}, v, {})", first_lane(team))),
            Kind::Lanes => options.push(format!("__popc(__ballot_sync({mask}, v & 2))")),
            Kind::Alone => {}
        }
        self.pick(&options)
    }

    /// An expression that is the same across each run of `width` threads, and differs between runs.
    pub(super) fn index_of_run(&mut self, width: u32) -> String {
        let [x, y, z] = self.block;
        if !self.knows_index {
            return format!("lane / {width} + __shfl_sync(FULL, v, 0)");
        }
        let mut options = vec![format!("t / {width}"), format!("DATA(t / {width} + 9)")];
        let indices = [
            ("threadIdx.y".into(), y > 1 && x % width == 0),
            ("threadIdx.z".into(), z > 1 && x * y % width == 0),
            (format!("threadIdx.x / {width}"), x > width && (y == 1 || x % width == 0)),
        ];
        options.extend(indices.into_iter().filter(|(_, fits)| *fits).map(|(index, _)| index));
        self.pick(&options)
    }

    /// An expression whose lowest bit may differ within a warp. All of the team must evaluate it.
    pub(super) fn varying(&mut self, team: &Team) -> String {
        let (shift, bound, divisor) = (self.below(24), 1 + self.below(31), self.pick(&[3, 8, 12, 16, 16, 24, 48]));
        let mut options = vec![
            format!("(v >> {shift})"),
            format!("(lane < {bound})"),
            format!("(t / {divisor})"),
            format!("DATA(t + {bound})"),
            "(threadIdx.x / 32)".into(),
            "lane".into(),
        ];
        let [_, y, z] = self.block;
        if !self.knows_index {
            options.extend(["(threadIdx.x / 32)".into(), "(threadIdx.x >> 5)".into()]);
        } else if y > 1 {
            options.extend(["threadIdx.y".into(), if z > 1 { "threadIdx.z" } else { "(threadIdx.y / 2)" }.into()]);
        }
        if team.has_whole_warps() && self.has_all_lanes(team) {
            options.push(format!("__shfl_sync(FULL, v, 0, {})", self.pick(&[4, 8, 16])));
        }
        self.pick(&options)
    }

    /// A test that holds in one thread of the team, and the declaration that it needs.
    pub(super) fn leader(&mut self, team: &Team) -> (String, String) {
        let style = if self.one_in(4) { self.below(8) } else { self.leader_style };
        let test = match (team.kind, style) {
            (Kind::Block, 0) if self.block[1] > 1 => "threadIdx.x == 0 && threadIdx.y == 0 && threadIdx.z == 0".into(),
            (Kind::Block, 1) => format!("t == {}", self.live - 1),
            (Kind::Block, 2) => "__ffs(__ballot_sync(FULL, 1)) - 1 == lane && warp == 0".into(),
            (Kind::Block, _) => "t == 0".into(),
            (Kind::Warp, 1) if self.has_all_lanes(team) => "lane == 31".into(),
            (Kind::Warp, 2) => "__ffs(__ballot_sync(FULL, 1)) - 1 == lane".into(),
            (Kind::Warp, _) => "lane == 0".into(),
            (Kind::Tile(width), _) => format!("lane % {width} == {}", if style == 1 { width - 1 } else { 0 }),
            (_, 1) => format!("lane == 31 - __clz({})", team.mask),
            _ => format!("lane == {}", first_lane(team)),
        };
        if !matches!(style, 2 | 3) {
            return (String::new(), test);
        }
        let name = self.name("leader");
        (format!("const bool {name} = {test};"), name)
    }

    /// What a leader does on the side.
    pub(super) fn leader_work(&mut self, leader: &str) -> String {
        let work = match self.below(6) {
            0 => return String::new(),
            1 => self.statements(&Team::alone(), 3),
            2 => self.mix(),
            3 => format!("SUM({} + v % 8) = 1;", self.new_sums(8)),
            _ => format!("atomicAdd(&SUM({}), v);", self.new_sums(1)),
        };
        format!("if ({leader}) {{\n{work}\n}}")
    }

    /// A new word of shared memory for each team.
    pub(super) fn cell(&mut self, stem: &str, team: &Team) -> String {
        let (length, index) = match team.kind {
            Kind::Block => (1, "0".into()),
            Kind::Warp => (self.threads().div_ceil(32), "warp".into()),
            _ => (self.threads(), format!("warp * 32 + {}", first_lane(team))),
        };
        format!("{}[{index}]", self.shared(stem, length))
    }

    /// The synchronisation that must follow the last read of a cell, if the statement can run again.
    pub(super) fn sync_before_reuse(&self, team: &Team) -> String {
        if self.repeats > 1 { team.sync() } else { String::new() }
    }

    /// Gives `value`, which only the leader evaluates, to `target` in all. The team must synchronise between two.
    pub(super) fn broadcast(&mut self, team: &Team, leader: &str, value: &str, target: &str) -> String {
        if team.kind == Kind::Block || self.one_in(2) {
            let cell = self.cell("told", team);
            return format!("if ({leader}) {cell} = {value};\n{}\n{target} = {cell};", team.sync());
        }
        let mask = &team.mask;
        let source = match leader {
            "lane == 0" => "0".into(),
            _ => format!("__ffs(__ballot_sync({mask}, {leader})) - 1"),
        };
        format!("{target} = 0;\nif ({leader}) {target} = {value};\n{target} = __shfl_sync({mask}, {target}, {source});")
    }

    /// Whether `test` holds in any thread of the team.
    pub(super) fn any(&mut self, team: &Team, test: &str) -> String {
        let mask = &team.mask;
        match (team.kind, self.below(3)) {
            (Kind::Block, 0) => format!("__syncthreads_or({test})"),
            (Kind::Block, 1) => format!("!__syncthreads_and(!({test}))"),
            (Kind::Block, _) => format!("(__syncthreads_count({test}) > 0)"),
            (_, 0) => format!("__any_sync({mask}, {test})"),
            (_, 1) => format!("!__all_sync({mask}, !({test}))"),
            _ => format!("(__ballot_sync({mask}, {test}) != 0)"),
        }
    }

    /// Each thread reads what another has just written to shared memory.
    pub(super) fn exchange(&mut self, team: &Team) -> String {
        let (threads, distance, sync) = (self.threads(), 1 + self.below(40), team.sync());
        let slots = if self.may_exit { self.cleared_shared("slots", threads) } else { self.shared("slots", threads) };
        let other = match team.kind {
            Kind::Block => format!("(t + {distance}) % {}", self.live),
            _ => format!("warp * 32 + next_lane({}, lane + {distance})", self.present(team)),
        };
        format!("{slots}[t] = v;\n{sync}\nv = mix(v, {slots}[{other}]);\n{}", self.sync_before_reuse(team))
    }
}

fn first_lane(team: &Team) -> String {
    match team.kind {
        Kind::Block | Kind::Warp => "0".into(),
        Kind::Tile(width) => format!("lane / {width} * {width}"),
        Kind::Lanes | Kind::Alone => format!("__ffs({}) - 1", team.mask),
    }
}
