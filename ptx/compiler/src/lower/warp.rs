//! Operations across a warp.
//!
//! Each acts on the lanes that execute it together; `ptx_ir::convergence` has seen to it that these include all that
//! the member mask names, except those that have exited. Several teams, each with its own mask, may be there at once.
//! An operation is lowered in three parts, because the scheduler runs each of them in a different place.

use ptx_ir::Operand;
use ptx_parser::instruction::warp::{Reduction, ShuffleMode, VoteMode, WarpOp};
use ptx_parser::{LaneRelation, ScalarType};

use super::lanes::WARP_SIZE;
use super::special::lane_mask;
use crate::emit::{Among, Emitter, I1, I32, I64, Ordering, Value};

/// What one lane brings to an operation: `a` in 64 bits, the others in 32.
#[derive(Clone, Copy)]
pub struct Offer<'c> {
    pub mask: Value<'c>,
    pub a: Value<'c>,
    pub b: Value<'c>,
    pub c: Value<'c>,
}

/// What it takes away: 32 bits and a predicate.
#[derive(Clone, Copy)]
pub struct Outcome<'c> {
    pub value: Value<'c>,
    pub flag: Value<'c>,
}

impl<'c> Offer<'c> {
    /// Of the whole warp, and with no values.
    pub fn empty(e: &Emitter<'c>) -> Self {
        Self { mask: e.constant(I32, -1), a: e.zero(I64), b: e.zero(I32), c: e.zero(I32) }
    }
}

impl<'c> Outcome<'c> {
    pub fn value(e: &Emitter<'c>, value: Value<'c>) -> Self {
        Self { value, flag: e.zero(I1) }
    }

    pub fn none(e: &Emitter<'c>) -> Self {
        Self::value(e, e.zero(I32))
    }
}

pub fn lower(e: &Emitter, op: WarpOp, (results, arguments): (&[Operand], &[Operand])) {
    deliver(e, op, results, hold(e, op, offer(e, op, arguments)))
}

pub fn offer<'c>(e: &Emitter<'c>, op: WarpOp, arguments: &[Operand]) -> Offer<'c> {
    let ty = match op {
        WarpOp::Vote { .. } => I1,
        WarpOp::MatchAny(ty) | WarpOp::MatchAll(ty) => ty.into(),
        _ => I32,
    };
    let mut offer = Offer::empty(e);
    let (values, mask) = arguments.split_at(arguments.len() - usize::from(op.has_member_mask()));
    if let [mask] = mask {
        offer.mask = e.read(mask, I32);
    }
    if let [a, ..] = values {
        offer.a = e.zext(e.read(a, ty), I64);
    }
    if let [_, b, c] = values {
        [offer.b, offer.c] = e.read_all([b, c], I32);
    }
    offer
}

pub fn hold<'c>(e: &Emitter<'c>, op: WarpOp, Offer { mask, a: wide, b, c }: Offer<'c>) -> Outcome<'c> {
    let a = e.trunc(wide, I32);
    let team = || e.and(e.active_lanes(), mask);
    match op {
        WarpOp::Shuffle { mode, .. } => shuffle(e, mode, a, b, c),
        WarpOp::Vote { mode, .. } => vote(e, mode, e.trunc(a, I1), mask),
        WarpOp::MatchAny(ty) => Outcome::value(e, e.and(e.lanes_matching(e.trunc(wide, ty)), mask)),
        WarpOp::MatchAll(ty) => match_all(e, e.trunc(wide, ty), team()),
        WarpOp::Reduce { operation, ty } => Outcome::value(e, reduce(e, operation, ty, a, team())),
        WarpOp::Elect => {
            let leader = e.first_lane(team());
            Outcome { value: leader, flag: e.eq(leader, e.lane()) }
        }
        WarpOp::ActiveMask => Outcome::value(e, e.active_lanes()),
        WarpOp::Sync => {
            e.fence(Ordering::Release, Among::Wave);
            e.join();
            e.fence(Ordering::Acquire, Among::Wave);
            Outcome::none(e)
        }
        WarpOp::Sleep => {
            sleep(e, a);
            Outcome::none(e)
        }
    }
}

pub fn deliver<'c>(e: &Emitter<'c>, op: WarpOp, results: &[Operand], outcome: Outcome<'c>) {
    let [d] = results else { return };
    match op {
        WarpOp::Shuffle { .. } | WarpOp::MatchAll(_) | WarpOp::Elect => {
            let [d, p] = d.results();
            e.write(d, outcome.value);
            e.write(p, outcome.flag);
        }
        WarpOp::Vote { mode, .. } if mode != VoteMode::Ballot => e.write(d, outcome.flag),
        _ => e.write(d, outcome.value),
    }
}

/// `c` holds the last lane that may be read and, from bit 8, the bits of the lane number that name its segment. A lane
/// whose source is out of range keeps its own value.
fn shuffle<'c>(e: &Emitter<'c>, mode: ShuffleMode, a: Value<'c>, b: Value<'c>, c: Value<'c>) -> Outcome<'c> {
    let (lane, distance, segment) = (e.lane(), e.and(b, 31), e.and(e.lshr(c, 8), 31));
    let in_segment = |position| e.or(e.and(lane, segment), e.and(position, e.not(segment)));
    let limit = in_segment(e.and(c, 31));
    let source = match mode {
        ShuffleMode::Up => e.sub(lane, distance),
        ShuffleMode::Down => e.add(lane, distance),
        ShuffleMode::Butterfly => e.xor(lane, distance),
        ShuffleMode::Index => in_segment(distance),
    };
    let flag = e.not(if mode == ShuffleMode::Up { e.slt(source, limit) } else { e.sgt(source, limit) });
    let constant = |value: Value| value.as_constant().map(|number| number as u32);
    let pattern = constant(distance).zip(constant(segment));
    let value = match pattern.and_then(|(distance, segment)| fixed_shuffle(e, mode, a, distance, segment)) {
        Some(moved) => e.select(flag, moved, a),
        None => e.shuffle(a, e.select(flag, source, lane)),
    };
    Outcome { value, flag }
}

/// A shuffle by a constant, if there is a cheaper instruction for it. Lanes out of range may get anything.
fn fixed_shuffle<'c>(
    e: &Emitter<'c>,
    mode: ShuffleMode,
    a: Value<'c>,
    distance: u32,
    segment: u32,
) -> Option<Value<'c>> {
    // Only with a segment mask of the usual form is a source that is in range also in the segment.
    let stays_in_row = (1..16).contains(&distance) && segment >= 16 && (WARP_SIZE - segment).is_power_of_two();
    match mode {
        ShuffleMode::Butterfly => Some(e.shuffle_xor(a, distance)),
        ShuffleMode::Index => Some(e.shuffle_within(a, segment, distance & !segment)),
        ShuffleMode::Up if stays_in_row => Some(e.shuffle_in_row(a, -distance.cast_signed())),
        ShuffleMode::Down if stays_in_row => Some(e.shuffle_in_row(a, distance.cast_signed())),
        ShuffleMode::Up | ShuffleMode::Down => None,
    }
}

fn vote<'c>(e: &Emitter<'c>, mode: VoteMode, vote: Value<'c>, mask: Value<'c>) -> Outcome<'c> {
    let lanes = |vote| e.and(e.ballot(vote), mask);
    let nobody = |vote| e.eq(lanes(vote), 0);
    let flag = match mode {
        VoteMode::Ballot => return Outcome::value(e, lanes(vote)),
        VoteMode::All => nobody(e.not(vote)),
        VoteMode::Any => e.not(nobody(vote)),
        VoteMode::Uniform => e.or(nobody(vote), nobody(e.not(vote))),
    };
    Outcome { flag, ..Outcome::none(e) }
}

fn match_all<'c>(e: &Emitter<'c>, value: Value<'c>, team: Value<'c>) -> Outcome<'c> {
    let (words, leader) = (e.unpack(e.bitcast(value, I32.vector(value.bits() / 32))), e.and(e.first_lane(team), 31));
    let differs =
        words.into_iter().fold(e.zero(I1), |differs, word| e.or(differs, e.ne(word, e.shuffle(word, leader))));
    let flag = e.eq(e.and(e.ballot(differs), team), 0);
    Outcome { value: e.select(flag, team, 0), flag }
}

fn reduce<'c>(e: &Emitter<'c>, operation: Reduction, ty: ScalarType, value: Value<'c>, team: Value<'c>) -> Value<'c> {
    let combine = |a, b| match (operation, ty.is_signed()) {
        (Reduction::Add, _) => e.add(a, b),
        (Reduction::And, _) => e.and(a, b),
        (Reduction::Or, _) => e.or(a, b),
        (Reduction::Xor, _) => e.xor(a, b),
        (Reduction::Min, true) => e.apply("llvm.smin", &[a, b]),
        (Reduction::Min, false) => e.apply("llvm.umin", &[a, b]),
        (Reduction::Max, true) => e.apply("llvm.smax", &[a, b]),
        (Reduction::Max, false) => e.apply("llvm.umax", &[a, b]),
    };
    // 7 and 15 serve as well as 4 and 8 once the lower bits are done, and every GPU has a DPP move for them.
    let whole = || [1, 2, 7, 15, 16].into_iter().fold(value, |sum, flip| combine(sum, e.shuffle_xor(sum, flip)));
    // The team is a linked list. Each round doubles the stretch that a lane has combined, and how far it points.
    let partial = || {
        let (mut sum, mut next) = (value, e.first_lane(e.and(team, lane_mask(e, LaneRelation::Above))));
        for _ in 0..WARP_SIZE.ilog2() {
            let (more, source) = (e.ult(next, WARP_SIZE), e.and(next, 31));
            sum = e.select(more, combine(sum, e.shuffle(sum, source)), sum);
            next = e.select(more, e.shuffle(next, source), next);
        }
        e.shuffle(sum, e.and(e.first_lane(team), 31))
    };
    e.choose(e.eq(e.wave_ballot(e.ne(team, -1)), 0), whole, partial)
}

/// PTX allows anything from no time to twice the time, and at most a millisecond.
fn sleep<'c>(e: &Emitter<'c>, nanoseconds: Value<'c>) {
    // `s_sleep 4` lasts about 256 cycles.
    const NAP_NS: u32 = 128;
    let naps = e.cell(I32);
    e.set(naps, e.udiv(e.apply("llvm.umin", &[nanoseconds, e.constant(I32, 1_000_000)]), NAP_NS));
    e.when(e.ne(e.get(naps), 0), || {
        e.repeat(|| {
            e.perform("llvm.amdgcn.s.sleep", &[e.constant(I32, 4)]);
            e.set(naps, e.sub(e.get(naps), 1));
            e.ne(e.get(naps), 0)
        });
    });
}
