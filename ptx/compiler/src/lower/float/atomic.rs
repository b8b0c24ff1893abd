//! Atomic addition in f32, which on NVIDIA's GPUs flushes subnormals in global memory and keeps them in shared memory.
//!
//! What AMD's do depends on the GPU, on the wave's mode, and on whether LLVM makes a loop. But only a tiny addend can
//! tell, so the others take the usual way.

use inkwell::FloatPredicate::OLT;
use ptx_abi::SharedForm;

use super::{as_integers, classes, is_among, magnitude, subnormals, with_sign_of};
use crate::emit::{Among, Effect, Emitter, F32, I1, I32, Ordering, Space, Value};

/// 2^-101. An addend this large hides any subnormal, and if it cancels leaves a multiple of 2^-125.
const SMALL_ADDEND: f64 = 1.0 / (1u128 << 101) as f64;

/// Lifts subnormals into the normal range.
const SCALE: f64 = (1u128 << 64) as f64;
/// The least subnormal, times [`SCALE`].
const SCALED_UNIT: f64 = 1.0 / (1u128 << 85) as f64;

/// Returns what was there before. `usual` makes the update as LLVM would.
pub fn add<'c>(
    e: &Emitter<'c>,
    [pointer, addend]: [Value<'c>; 2],
    ordering: Ordering,
    among: Among,
    usual: impl Fn() -> Value<'c>,
) -> Value<'c> {
    let is_native = among != Among::System && (e.options.device_memory_only || !e.gpu.has_faster_local_atomics);
    let global_is_right = is_native && e.gpu.atomic_add_flushes;
    let shared_is_right = !e.flushes_subnormals && e.shared.form != SharedForm::Split;
    let is_right = match pointer.ty().space() {
        Some(Space::Shared) => shared_is_right,
        Some(Space::Flat) => shared_is_right && global_is_right,
        _ => global_is_right,
    };
    if is_right {
        return usual();
    }
    let exact = || {
        let seen = e.cell(I32);
        e.set(seen, e.load_atomic(pointer, I32, ordering, among));
        e.repeat(|| {
            let (bits, old) = (e.get(seen), e.bitcast(e.get(seen), F32));
            let flushed = subnormals::flush(e, e.fadd(subnormals::flush(e, old), subnormals::flush(e, addend)));
            let new = as_integers(e, e.select(e.is_shared(pointer), sum_with_subnormals(e, old, addend), flushed));
            // Programs add many zeros, which need no store.
            e.when(e.ne(new, bits), || e.set(seen, e.compare_exchange(pointer, [bits, new], ordering, among)));
            e.ne(e.get(seen), bits)
        });
        e.bitcast(e.get(seen), F32)
    };
    // The test of the whole wave is a scalar branch, which costs the usual case less.
    let is_small = e.fcmp(OLT, magnitude(e, addend), SMALL_ADDEND);
    let has_small = e.apply("llvm.expect", &[e.ne(e.wave_ballot(is_small), 0), e.zero(I1)]);
    let kept_apart = || {
        let old = usual();
        // Or LLVM would join the two updates, behind a test of each lane.
        e.assembly("", "", Effect::Ordered, [], &[]);
        old
    };
    e.choose(has_small, || e.choose(is_small, exact, kept_apart), &usual)
}

/// In either mode. The addend is small.
fn sum_with_subnormals<'c>(e: &Emitter<'c>, old: Value<'c>, addend: Value<'c>) -> Value<'c> {
    if !e.flushes_subnormals {
        return e.fadd(old, addend);
    }
    let scaled = |value| {
        let units = e.uitofp(e.and(as_integers(e, value), i32::MAX), F32);
        let is_subnormal = is_among(e, value, classes::SUBNORMAL);
        e.select(is_subnormal, with_sign_of(e, e.fmul(units, SCALED_UNIT), value), e.fmul(value, SCALE))
    };
    let sum = e.fadd(scaled(old), scaled(addend));
    let units = e.fmul(magnitude(e, sum), 1.0 / SCALED_UNIT);
    let subnormal = e.or(e.intrinsic("llvm.fptoui.sat", I32, &[units]), e.and(as_integers(e, sum), i32::MIN));
    let small = e.select(e.fcmp(OLT, units, 1 << 23), e.bitcast(subnormal, F32), e.fmul(sum, 1.0 / SCALE));
    e.select(e.fcmp(OLT, magnitude(e, old), 1), small, old)
}
