//! How much scratch memory ROCr lets a queue keep.
//!
//! It sizes a queue's scratch for all the GPU's wave slots, however small the grid. Above a limit it only lends that,
//! so each dispatch stops its queue and waits for the host, before and after. Raising the limit is no cure, since every
//! process then sets as much memory aside as it starts.

use std::env;

const DEFAULT_LIMIT: u64 = 140 << 20;
/// All queues together keep at most an eighth of a pool of 4 GiB.
const MOST_KEPT: u64 = 512 << 20;
const WAVES_PER_COMPUTE_UNIT: u64 = 32;

/// The most scratch memory that each thread can have without that.
pub fn kept_bytes(compute_units: u32, wave_size: u32) -> u32 {
    let setting = |name| env::var(name).ok().and_then(|value| value.parse::<u64>().ok());
    if setting("HSA_NO_SCRATCH_RECLAIM") == Some(1) {
        return u32::MAX;
    }
    let limit = setting("HSA_SCRATCH_SINGLE_LIMIT").unwrap_or(DEFAULT_LIMIT).min(MOST_KEPT);
    // ROCr rounds the units up to a multiple of the shader engines, and a wave's scratch up to 1 KiB at most.
    let waves = u64::from(compute_units.max(1).next_multiple_of(if compute_units > 16 { 8 } else { 1 }))
        * WAVES_PER_COMPUTE_UNIT;
    (limit / waves / 1024 * 1024 / u64::from(wave_size)) as u32
}
