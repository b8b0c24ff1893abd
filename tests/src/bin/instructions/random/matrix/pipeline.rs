//! Statements that bring factors to shared memory, with `cp.async` or through registers.

use std::mem;

use super::{Program, STAGES, Team, WINDOW, emit, value, vector, width, word};

/// How a pipeline fills a stage.
struct Fill {
    /// Each thread makes `count` copies of `size` bytes, in `groups` groups.
    size: u32,
    count: u32,
    groups: u32,
    manner: Manner,
    /// Whether it copies what other threads have just stored in global memory.
    is_relayed: bool,
    /// Where the thread's first copy comes from, and where in a stage it goes.
    offsets: [String; 2],
    /// A pointer that advances with each fill. Without one, the address is worked out each time.
    pointer: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Whole,
    SizeOrZero,
    AnySize,
    Ignoring,
    Predicated,
    ByHand,
}

impl Program {
    fn relay(&mut self, space: &str, to: &str, from: &str, size: u32) {
        let words: Vec<_> = (0..size / 4).map(|_| self.register("b32")).collect();
        let (width, words) = (width(&words), vector(&words));
        emit!(self, "ld.global{width}.b32 {words}, [{from}];\nst{space}{width}.b32 [{to}], {words};");
    }

    pub(super) fn copy_by_hand(&mut self, to: &str, from: &str, size: u32) {
        self.relay(".shared", to, from, size);
    }

    /// The block runs `body` for every 16 bytes of so many, with their offset.
    fn for_each_piece(&mut self, bytes: u32, body: impl FnOnce(&mut Self, &str)) {
        let (offset, head, end) = (word!(self, "shl.b32 %t, 4"), self.label(), self.label());
        emit!(self, "{head}:\n.pragma \"nounroll\";");
        let is_done = value!(self, "pred", "setp.ge.u32 {offset}, {bytes}");
        emit!(self, "@{is_done} bra {end};");
        body(self, &offset);
        emit!(self, "add.u32 {offset}, {offset}, {};\nbra {head};\n{end}:", 16 * self.threads);
    }

    pub(super) fn fill_shared_memory(&mut self) {
        self.for_each_piece(STAGES * WINDOW, |program, offset| {
            let to = word!(program, "add.u32 %tiles, {offset}");
            let from = value!(program, "b64", "mad.wide.u32 {offset}, 1, %source");
            program.copy_by_hand(&to, &from, 16);
        });
        self.for_each_piece(self.area_bytes() * self.threads / 32, |program, offset| {
            let areas = word!(program, "mov.u32 areas");
            let to = word!(program, "add.u32 {areas}, {offset}");
            emit!(program, "st.shared.v4.b32 [{to}], {{0, 0, 0, 0}};");
        });
        self.meet(Team::Block);
    }

    pub(super) fn overwrite_window(&mut self) {
        let (piece, to) = (self.number(Team::Lane, 512), word!(self, "mad.lo.u32 %t, 16, {}", self.window));
        let from = value!(self, "b64", "mad.wide.u32 {piece}, 16, %source");
        self.meet(Team::Block);
        if self.one_in(2) {
            self.copy_by_hand(&to, &from, 16);
        } else {
            emit!(self, "cp.async.cg.shared.global [{to}], [{from}], 16;\ncp.async.wait_all;");
        }
        self.meet(Team::Block);
    }

    /// Each thread stores in global memory, and reads what another has stored.
    pub(super) fn publish(&mut self) {
        let (piece, other) = (self.number(Team::Lane, 512), word!(self, "sub.u32 {}, %t", self.threads - 1));
        let from = value!(self, "b64", "mad.wide.u32 {piece}, 16, %source");
        let [own, others] = ["%t", &other].map(|thread| value!(self, "b64", "mad.wide.u32 {thread}, 16, %scratch"));
        self.relay(".global", &own, &from, 16);
        for _ in 0..=self.below(2) {
            self.meet(Team::Block);
        }
        let word = word!(self, "ld.global.b32 [{others}+4]");
        self.absorb(&word);
        self.meet(Team::Block);
    }

    fn plan_fill(&mut self) -> Fill {
        use Manner::*;
        let size = self.pick(&[4, 8, 16, 16]).max(self.product.register_bytes());
        let count = (WINDOW / size / self.threads).min(self.pick(&[1, 2, 4]));
        let thread = match self.below(3) {
            0 => "%t".to_owned(),
            1 => word!(self, "sub.u32 {}, %t", self.threads - 1),
            _ => self.number(Team::Lane, 32),
        };
        let swizzle = word!(self, "and.b32 %quad, {}", self.pick(&[0, 3]));
        let place = word!(self, "xor.b32 %t, {swizzle}");
        let offsets = [thread, place].map(|index| word!(self, "mul.lo.u32 {index}, {size}"));
        let is_relayed = self.one_in(5);
        let array = if is_relayed { "%scratch" } else { "%source" };
        Fill {
            size,
            count,
            groups: self.pick(&[1, 1, 2]),
            manner: self.pick(&[Whole, Whole, SizeOrZero, SizeOrZero, AnySize, Ignoring, Predicated, ByHand]),
            is_relayed,
            pointer: self.one_in(2).then(|| value!(self, "b64", "mad.wide.u32 {}, 1, {array}", offsets[0])),
            offsets,
        }
    }

    fn stage(&mut self, turn: &str, stages: u32) -> String {
        let stage = word!(self, "rem.u32 {turn}, {stages}");
        word!(self, "mad.lo.u32 {stage}, {WINDOW}, %tiles")
    }

    /// Starts the copies of the round that `turn` numbers.
    fn fill(&mut self, fill: &Fill, turn: &str, stages: u32) {
        let Fill { size, count, groups, manner, offsets: [source, place], .. } = fill;
        let step = size * self.threads;
        if fill.is_relayed {
            let own = word!(self, "mad.lo.u32 {turn}, {WINDOW}, {place}");
            let [to, from] = ["%scratch", "%source"].map(|array| value!(self, "b64", "mad.wide.u32 {own}, 1, {array}"));
            self.relay(".global", &to, &from, *size);
            self.meet(Team::Block);
        }
        let from = fill.pointer.clone().unwrap_or_else(|| {
            let (offset, sign) = (word!(self, "mad.lo.u32 {turn}, {WINDOW}, {source}"), self.pick(&['s', 'u']));
            let array = if fill.is_relayed { "%scratch" } else { "%source" };
            value!(self, "b64", "mad.wide.{sign}32 {offset}, 1, {array}")
        });
        let stage = self.stage(turn, stages);
        let to = word!(self, "add.u32 {stage}, {place}");
        for group in 0..*groups {
            for index in (group..*count).step_by(*groups as usize) {
                self.copy(&format!("{to}+{}", index * step), &format!("{from}+{}", index * step), *size, *manner);
            }
            emit!(self, "cp.async.commit_group;");
        }
        if let Some(pointer) = &fill.pointer {
            emit!(self, "add.u64 {pointer}, {pointer}, {WINDOW};");
        }
    }

    fn copy(&mut self, to: &str, from: &str, size: u32, manner: Manner) {
        let copy = format!("cp.async.ca.shared.global [{to}], [{from}], {size}");
        let agreeing = self.pick(&[Team::Lane, Team::Warp, Team::Block]);
        match manner {
            Manner::ByHand => self.copy_by_hand(to, from, size),
            Manner::Whole => emit!(self, "{copy};"),
            Manner::Ignoring => emit!(self, "{copy}, {};", self.condition(agreeing)),
            Manner::Predicated => emit!(self, "@{} {copy};", self.condition(agreeing)),
            Manner::SizeOrZero => {
                let (first, second) = (self.condition(agreeing), self.condition(Team::Block));
                let present = match self.below(3) {
                    0 => word!(self, "selp.u32 0, {size}, {first}"),
                    1 => word!(self, "selp.u32 {size}, 0, {first}"),
                    _ => {
                        let both = value!(self, "pred", "and.pred {first}, {second}");
                        word!(self, "selp.u32 {size}, 0, {both}")
                    }
                };
                emit!(self, "{copy}, {present};");
            }
            Manner::AnySize => {
                let element = self.product.element_bytes();
                let missing = self.number(agreeing, size / element);
                emit!(self, "{copy}, {};", word!(self, "mad.lo.s32 {missing}, -{element}, {size}"));
            }
        }
    }

    /// Reads the stage of this round, which is complete.
    fn consume(&mut self, fill: &Fill, stages: u32, loads: bool) {
        let stage = self.stage(&self.round.clone(), stages);
        let other = word!(self, "sub.u32 {}, %t", self.threads - 1);
        let address = word!(self, "mad.lo.u32 {other}, {}, {stage}", fill.size);
        for index in 0..fill.count {
            let word = word!(self, "ld.shared.b32 [{address}+{}]", (index * self.threads + 1) * fill.size - 4);
            self.absorb(&word);
        }
        if loads {
            let outer = mem::replace(&mut self.window, stage);
            self.load_both(Team::Block);
            self.window = outer;
        }
    }

    /// A loop whose copies run `stages - 1` rounds ahead.
    pub(super) fn pipeline(&mut self) {
        const MOST_ROUNDS: u64 = 6;
        let (stages, fill, multiplies) = (1 + self.below(STAGES), self.plan_fill(), !self.one_in(4));
        self.meet(Team::Block);
        for turn in 0..stages - 1 {
            let turn = word!(self, "mov.u32 {turn}");
            self.fill(&fill, &turn, stages);
        }
        let (rounds, least) = (self.number(Team::Block, 4), self.pick(&[0, 3, 3]));
        let rounds = word!(self, "add.u32 {rounds}, {least}");
        let waits_first = stages > 1 && self.one_in(2);
        let most_pending = fill.groups * (stages - 1 - u32::from(waits_first));
        let pending = if self.one_in(3) { self.below(most_pending + 1) } else { most_pending };
        let wait = format!("cp.async.wait_group {pending};\nbar.sync 0;");
        let order = match (waits_first, self.one_in(2)) {
            (true, true) => [Phase::Wait, Phase::Fill, Phase::Consume].as_slice(),
            (true, false) => &[Phase::Wait, Phase::Consume, Phase::Fill],
            (false, true) => &[Phase::Meet, Phase::Fill, Phase::Wait, Phase::Consume],
            (false, false) => &[Phase::Fill, Phase::Wait, Phase::Consume, Phase::Meet],
        };
        let mut order = order.to_vec();
        if multiplies {
            order.insert(self.below(order.len() as u32 + 1) as usize, Phase::Multiply);
        }
        self.counted(Team::Block, &rounds, MOST_ROUNDS, |program| {
            for phase in order {
                match phase {
                    Phase::Wait => emit!(program, "{wait}"),
                    Phase::Meet => program.meet(Team::Block),
                    Phase::Consume => program.consume(&fill, stages, multiplies),
                    Phase::Multiply => program.multiply(),
                    Phase::Fill => {
                        let turn = word!(program, "add.u32 {}, {}", program.round, stages - 1);
                        program.fill(&fill, &turn, stages);
                    }
                }
            }
        });
        emit!(self, "cp.async.wait_all;\nbar.sync 0;");
    }
}

#[derive(Clone, Copy)]
enum Phase {
    Wait,
    Meet,
    Fill,
    Consume,
    Multiply,
}
