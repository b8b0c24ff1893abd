//! Barriers: the hardware's, those that count threads in shared memory, and `mbarrier` objects.
//!
//! `bar` and `barrier` instructions arrive here as steps; see `ptx_ir::convergence`.

use ptx_ir::Operand;
use ptx_ir::convergence::reserved;
use ptx_parser::StateSpace;
use ptx_parser::instruction::barrier::{BarrierOp, MbarrierOp};

use super::lanes::WARP_SIZE;
use super::special::warp_index;
use crate::emit::{Among, Emitter, I1, I32, I64, Ordering, Update, Value, exactly};

/// Some bits of a 64-bit word.
#[derive(Clone, Copy)]
struct Field {
    start: u32,
    bits: u32,
}

// The state of a barrier that counts threads, all zero between uses.
const WAITING_WARPS: Field = Field { start: 0, bits: 32 };
const ARRIVED_THREADS: Field = Field { start: 32, bits: 16 };
const TRUE_VOTES: Field = Field { start: 48, bits: 16 };

/// Set in a mailbox, above the number of true votes, when its warp may go on.
const RELEASED: u32 = 1 << 16;

// An mbarrier. The count of bytes may be negative, so it is at the top, where it has no field to borrow from.
const PENDING: Field = Field { start: 0, bits: 21 };
const EXPECTED: Field = Field { start: 21, bits: 20 };
const PHASE: Field = Field { start: 41, bits: 1 };
const BYTES: Field = Field { start: 42, bits: 22 };

impl Field {
    fn get<'c>(self, e: &Emitter<'c>, word: Value<'c>) -> Value<'c> {
        e.trunc(e.and(e.lshr(word, self.start), (1u64 << self.bits) - 1), I32)
    }

    /// What must be added to the word to add `amount` to the field.
    fn scale<'c>(self, e: &Emitter<'c>, amount: Value<'c>) -> Value<'c> {
        e.shl(e.zext(amount, I64), self.start)
    }
}

/// `s_barrier` waits for every wave that has not ended, and orders no memory by itself.
pub fn wait_for_block(e: &Emitter) {
    e.fence(Ordering::Release, Among::Block);
    e.perform("llvm.amdgcn.s.barrier", &[]);
    e.fence(Ordering::Acquire, Among::Block);
}

/// The same, for shared memory alone.
pub fn wait_for_shared(e: &Emitter) {
    e.fence_shared(Ordering::Release);
    e.perform("llvm.amdgcn.s.barrier", &[]);
    e.fence_shared(Ordering::Acquire);
}

/// The tally is never cleared: its growth between two barriers is the count, whoever has exited and whatever it held.
pub fn count_in_block<'c>(e: &Emitter<'c>, vote: Value<'c>) -> Value<'c> {
    let tally = e.offset(e.reserved_shared(), reserved::TALLY);
    let read = || e.load_atomic(tally, I32, Ordering::Monotonic, Among::Block);
    let (before, voters) = (read(), e.wave_ballot(vote));
    wait_for_block(e);
    e.when(e.eq(e.wave_lane(), e.first_lane(voters)), || {
        e.update(Update::Add, tally, e.trunc(e.apply("llvm.ctpop", &[voters]), I32), Ordering::Monotonic, Among::Block);
    });
    wait_for_block(e);
    e.sub(read(), before)
}

pub fn clear_barriers(e: &Emitter) {
    e.when(e.eq(e.or(warp_index(e), e.lane()), 0), || {
        (0..reserved::BARRIER_COUNT).for_each(|number| e.store(state_of(e, e.constant(I32, number)), e.zero(I64)));
    });
}

/// One lane arrives for its warp, which counts as 32 threads however many it has. The warp that completes the barrier
/// clears it in the same atomic step, so that it can be used again at once, and then releases those that wait.
pub fn arrive<'c>(e: &Emitter<'c>, number: Value<'c>, threads: Value<'c>, vote: Value<'c>, waits: bool) {
    let (state, warp) = (state_of(e, number), warp_index(e));
    let votes = TRUE_VOTES.scale(e, e.apply("llvm.ctpop", &[e.ballot(vote)]));
    let waiting = WAITING_WARPS.scale(e, e.shl(e.constant(I32, waits), warp));
    let arrival = e.add(e.add(votes, waiting), ARRIVED_THREADS.scale(e, e.constant(I32, WARP_SIZE)));
    let is_complete = |word| e.uge(ARRIVED_THREADS.get(e, word), threads);
    e.fence(Ordering::Release, Among::Block);
    e.when(e.eq(e.lane(), e.first_lane(e.active_lanes())), || {
        e.store_atomic(mailbox(e, warp), e.zero(I32), Ordering::Monotonic, Among::Block);
        let seen = e.cell(I64);
        e.set(seen, e.load_atomic(state, I64, Ordering::Monotonic, Among::Block));
        e.repeat(|| {
            let (old, new) = (e.get(seen), e.add(e.get(seen), arrival));
            let new = e.select(e.not(is_complete(new)), new, 0);
            e.set(seen, e.compare_exchange(state, [old, new], Ordering::AcquireRelease, Among::Block));
            e.ne(e.get(seen), old)
        });
        let word = e.add(e.get(seen), arrival);
        release(e, e.select(is_complete(word), WAITING_WARPS.get(e, word), 0), TRUE_VOTES.get(e, word));
    });
    e.join();
}

fn release<'c>(e: &Emitter<'c>, warps: Value<'c>, votes: Value<'c>) {
    let rest = e.cell(I32);
    e.set(rest, warps);
    e.when(e.ne(warps, 0), || {
        e.fence(Ordering::Release, Among::Block);
        e.repeat(|| {
            let warps = e.get(rest);
            e.store_atomic(mailbox(e, e.first_lane(warps)), e.or(votes, RELEASED), Ordering::Monotonic, Among::Block);
            e.set(rest, e.and(warps, e.sub(warps, 1)));
            e.ne(e.get(rest), 0)
        });
    });
}

/// Whether the warp has been released from the barrier at which it last arrived, and the true votes there.
pub fn released<'c>(e: &Emitter<'c>) -> [Value<'c>; 2] {
    let mail = e.load_atomic(mailbox(e, warp_index(e)), I32, Ordering::Acquire, Among::Block);
    [e.ne(mail, 0), e.and(mail, RELEASED - 1)]
}

fn state_of<'c>(e: &Emitter<'c>, number: Value<'c>) -> Value<'c> {
    e.offset(e.reserved_shared(), e.add(e.mul(e.urem(number, reserved::BARRIER_COUNT), 8), reserved::BARRIERS))
}

fn mailbox<'c>(e: &Emitter<'c>, warp: Value<'c>) -> Value<'c> {
    e.offset(e.reserved_shared(), e.add(e.mul(warp, 4), reserved::MAILBOXES))
}

pub fn lower(e: &Emitter, op: &BarrierOp, operands: &[Operand]) {
    match *op {
        BarrierOp::Object { op, space } => on_object(e, op, space, operands),
        BarrierOp::PendingCount => {
            let [count, state] = exactly(operands);
            e.write(count, PENDING.get(e, e.read(state, I64)))
        }
        BarrierOp::Sync { .. } | BarrierOp::Arrive | BarrierOp::Reduce { .. } => {
            unreachable!("barriers have become steps")
        }
    }
}

/// The state that an arrival returns is the object as it was before.
fn on_object(e: &Emitter, op: MbarrierOp, space: Option<StateSpace>, operands: &[Operand]) {
    let (one, object) = (Operand::integer(1), |operand| e.address(operand, space));
    let field = |field: Field, operand| field.scale(e, e.read(operand, I32));
    match op {
        MbarrierOp::Init => {
            let [at, count] = exactly(operands);
            let word = e.or(field(PENDING, count), field(EXPECTED, count));
            e.store_atomic(object(at), word, Ordering::Monotonic, Among::Block);
        }
        MbarrierOp::Invalidate => e.store_atomic(object(&operands[0]), e.zero(I64), Ordering::Monotonic, Among::Block),
        MbarrierOp::Arrive { drops, expects_bytes } => {
            let (state, at, amount) = (&operands[0], &operands[1], operands.get(2).unwrap_or(&one));
            let (count, bytes) = if expects_bytes { (&one, field(BYTES, amount)) } else { (amount, e.zero(I64)) };
            let dropped = if drops { field(EXPECTED, count) } else { e.zero(I64) };
            e.write(state, change(e, object(at), e.sub(e.sub(bytes, field(PENDING, count)), dropped)));
        }
        MbarrierOp::ExpectBytes => _ = change(e, object(&operands[0]), field(BYTES, &operands[1])),
        MbarrierOp::CompleteBytes => _ = change(e, object(&operands[0]), e.neg(field(BYTES, &operands[1]))),
        // Every earlier copy is complete by now. So the arrival is now, and it cancels the increment if there is one.
        MbarrierOp::ArriveAfterCopies { counts } => {
            change(e, object(&operands[0]), e.neg(PENDING.scale(e, e.constant(I32, counts))));
        }
        // A fourth operand limits how long `try_wait` may suspend the thread, and it never does.
        MbarrierOp::Test { parity, .. } => {
            let [done, at, state] = exactly(&operands[..3]);
            let phase = if parity { e.read(state, I32) } else { PHASE.get(e, e.read(state, I64)) };
            let now = e.load_atomic(object(at), I64, Ordering::Acquire, Among::Block);
            e.write(done, e.trunc(e.xor(PHASE.get(e, now), phase), I1));
        }
    }
}

/// Adds to an mbarrier, and starts the next phase if that completes this one. Nobody may arrive in the next phase
/// before seeing it start, so the two steps need not be one.
fn change<'c>(e: &Emitter<'c>, object: Value<'c>, difference: Value<'c>) -> Value<'c> {
    let add = |amount| e.update(Update::Add, object, amount, Ordering::AcquireRelease, Among::Block);
    let is_complete = |word| e.eq(e.or(PENDING.get(e, word), BYTES.get(e, word)), 0);
    // The update releases too, but without the wait that `Emitter::fence` may add.
    e.fence(Ordering::Release, Among::Block);
    let old = add(difference);
    let new = e.add(old, difference);
    e.when(e.and(is_complete(new), e.not(is_complete(old))), || {
        let flipped = e.xor(new, 1u64 << PHASE.start);
        add(e.add(e.sub(flipped, new), PENDING.scale(e, EXPECTED.get(e, new))));
    });
    e.join();
    old
}
