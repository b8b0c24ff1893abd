//! The steps of `ptx_ir::convergence`: meetings held in place, and the scheduler that holds them for lanes that came by
//! different ways.

use ptx_ir::Operand;
use ptx_ir::convergence::{FIRST_MEETING, GONE, Meeting, RUNNABLE, Step, StepKind};

use super::warp::{self, Offer, Outcome};
use super::{barrier, control, system};
use crate::emit::{Emitter, I1, I32, I64, Value, exactly};

pub fn lower(e: &Emitter, Step { kind, results, arguments }: &Step) {
    let values = match *kind {
        StepKind::Meet(meeting) => {
            return deliver(e, meeting, results, hold(e, meeting, offer(e, meeting, arguments)));
        }
        StepKind::Deliver(meeting) => {
            let [value, flag] = exactly(arguments);
            return deliver(e, meeting, results, Outcome { value: e.read(value, I32), flag: e.read(flag, I1) });
        }
        StepKind::Offer(meeting) => {
            let Offer { mask, a, b, c } = offer(e, meeting, arguments);
            vec![mask, a, b, c]
        }
        StepKind::Gathered(meeting) => vec![gathered(e, meeting, arguments)],
        StepKind::Convene(ref meetings) => convene(e, meetings, arguments),
        StepKind::Unfinished => vec![any(e, e.ne(e.read(&arguments[0], I32), GONE))],
        StepKind::Carry => return results.iter().zip(arguments).for_each(|(to, from)| carry(e, to, from)),
        StepKind::Released => barrier::released(e).into(),
        StepKind::ClearBarriers => {
            barrier::clear_barriers(e);
            Vec::new()
        }
        StepKind::Agree { lanes } => agree(e, lanes, &arguments[0]).into(),
        StepKind::Wait { watches_for_faults: true } => return watchdog(e),
        StepKind::Wait { watches_for_faults: false } => return,
        StepKind::Pin { is_head } => return e.pin(is_head),
        StepKind::SharedBarrier => {
            barrier::wait_for_shared(e);
            Vec::new()
        }
        StepKind::Join => {
            e.join();
            Vec::new()
        }
    };
    results.iter().zip(values).for_each(|(result, value)| e.write(result, value))
}

fn carry(e: &Emitter, to: &Operand, from: &Operand) {
    match (to, from) {
        (&Operand::Register(slot), Operand::Sink) => e.write(to, e.undefined(e.register_type(slot))),
        _ => control::copy(e, to, from),
    }
}

fn offer<'c>(e: &Emitter<'c>, meeting: Meeting, arguments: &[Operand]) -> Offer<'c> {
    let vote = |vote| Offer { a: e.zext(e.read(vote, I1), I64), ..Offer::empty(e) };
    match (meeting, arguments) {
        (Meeting::Warp(op), _) => warp::offer(e, op, arguments),
        (Meeting::Count, [a]) => vote(a),
        (Meeting::Arrival { .. }, [b, c, a]) => Offer { b: e.read(b, I32), c: e.read(c, I32), ..vote(a) },
        _ => Offer::empty(e),
    }
}

fn hold<'c>(e: &Emitter<'c>, meeting: Meeting, offer: Offer<'c>) -> Outcome<'c> {
    let vote = e.trunc(offer.a, I1);
    match meeting {
        Meeting::Warp(op) => return warp::hold(e, op, offer),
        Meeting::Count => return Outcome::value(e, barrier::count_in_block(e, vote)),
        Meeting::Barrier => barrier::wait_for_block(e),
        Meeting::Arrival { waits } => barrier::arrive(e, offer.b, offer.c, vote, waits),
        Meeting::Gate(_) => {}
    }
    Outcome::none(e)
}

fn deliver<'c>(e: &Emitter<'c>, meeting: Meeting, results: &[Operand], outcome: Outcome<'c>) {
    match meeting {
        Meeting::Warp(op) => warp::deliver(e, op, results, outcome),
        _ => results.iter().for_each(|result| e.write(result, outcome.value)),
    }
}

fn any<'c>(e: &Emitter<'c>, condition: Value<'c>) -> Value<'c> {
    e.ne(e.wave_ballot(condition), 0)
}

/// Whether the lanes agree within each group, and their value. That is uniform to LLVM if the group is the wave.
fn agree<'c>(e: &Emitter<'c>, lanes: u32, value: &Operand) -> [Value<'c>; 2] {
    let &Operand::Register(register) = value else { unreachable!("branches are on registers") };
    let value = e.to_bits(e.register(register));
    if value.ty() != I1 {
        let first = e.trunc(e.apply("llvm.amdgcn.readfirstlane", &[e.zext(value, I64)]), value.ty());
        return [e.not(any(e, e.ne(value, first))), first];
    }
    let [ayes, noes] = [value, e.not(value)].map(|votes| e.wave_ballot(votes));
    let agreement = if lanes == e.gpu.wave_size() {
        e.or(e.eq(ayes, 0), e.eq(noes, 0))
    } else {
        // The first bit of each group comes to tell whether any of its bits is set.
        let gather = |votes| (0..lanes.ilog2()).fold(votes, |votes, step| e.or(votes, e.lshr(votes, 1 << step)));
        e.eq(e.and(e.and(gather(ayes), gather(noes)), u64::MAX / ((1 << lanes) - 1)), 0)
    };
    [agreement, if lanes == e.gpu.wave_size() { e.eq(noes, 0) } else { value }]
}

/// The fault word is far away, in the host's memory, so it is looked at only now and then.
fn watchdog(e: &Emitter) {
    let rounds = e.cell(I32);
    e.set(rounds, e.add(e.get(rounds), 1));
    e.when(e.eq(e.urem(e.get(rounds), 1024), 0), || system::end_if_faulted(e));
}

fn gathered<'c>(e: &Emitter<'c>, meeting: Meeting, arguments: &[Operand]) -> Value<'c> {
    let live = e.read(&arguments[0], I64);
    let elsewhere = e.and(live, e.not(e.wave_ballot(e.constant(I1, true))));
    let missing = match arguments.get(1).map(|mask| e.read(mask, I32)) {
        Some(mask) if mask.as_constant().is_some() => e.and(e.warp_part(elsewhere), mask),
        // A lane that is here with another mask is in another round of some loop.
        Some(mask) => e.and(e.and(e.warp_part(live), mask), e.not(e.lanes_matching(mask))),
        None if meeting.is_barrier() => elsewhere,
        None => e.warp_part(elsewhere),
    };
    e.eq(missing, 0)
}

/// The head of a scheduler. Every lane that entered the region is here, those that are gone included.
fn convene<'c>(e: &Emitter<'c>, meetings: &[Meeting], arguments: &[Operand]) -> Vec<Value<'c>> {
    let [waiting, mask, a, b, c] = exactly(arguments);
    let [waiting, mask, b, c] = e.read_all([waiting, mask, b, c], I32);
    let offer = Offer { mask, a: e.read(a, I64), b, c };
    let live = e.wave_ballot(e.ne(waiting, GONE));
    let (barriers, in_warps): (Vec<_>, Vec<_>) =
        (FIRST_MEETING..).zip(meetings.iter().copied()).partition(|(_, meeting)| meeting.is_barrier());
    let waits_for = |some: &[(u32, Meeting)]| some.iter().fold(e.zero(I1), |is, &(at, _)| e.or(is, e.eq(waiting, at)));

    let (still_waiting, value, flag) = (e.cell(I32), e.cell(I32), e.cell(I1));
    let finish = |outcome: Outcome<'c>, waiting: Value<'c>| {
        e.set(value, outcome.value);
        e.set(flag, outcome.flag);
        e.set(still_waiting, waiting);
    };
    finish(Outcome::none(e), waiting);
    let hold_each = |some: &[(u32, Meeting)], ready: Value<'c>| {
        for &(number, meeting) in some {
            e.when(e.and(ready, e.eq(waiting, number)), || finish(hold(e, meeting, offer), e.constant(I32, RUNNABLE)));
        }
    };
    if !in_warps.is_empty() {
        let in_warp = waits_for(&in_warps);
        e.when(any(e, in_warp), || {
            let peers = e.lanes_matching(e.to_bits(e.pack(&[waiting, mask])));
            let complete = e.and(in_warp, e.eq(e.and(e.and(e.warp_part(live), mask), e.not(peers)), 0));
            // Masks that name lanes which never come are a common slip, and harmless when lowered directly.
            let stuck = e.not(any(e, e.or(complete, e.eq(waiting, RUNNABLE))));
            hold_each(&in_warps, e.or(complete, stuck));
        });
    }
    if !barriers.is_empty() {
        hold_each(&barriers, e.eq(e.wave_ballot(waits_for(&barriers)), live));
    }
    vec![live, e.get(still_waiting), e.get(value), e.get(flag)]
}
