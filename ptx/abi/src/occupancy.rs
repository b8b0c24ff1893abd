//! How many blocks of a kernel a multiprocessor holds at once.

use crate::hardware::Store;
use crate::launch::MAX_THREADS;
use crate::{Resources, Target};

const SIMDS: u32 = 4;

/// With those that hold VCC and the like.
const MOST_SCALAR_REGISTERS: u32 = 108;

/// The most threads that we count on a multiprocessor to hold, as no NVIDIA GPU holds more. Those before MI200 and
/// RDNA 2 have room for a quarter more, but not in scratch memory, nor enough barriers if the blocks are small.
pub const MAX_RESIDENT_THREADS: u32 = 2048;

impl Store {
    fn shares_of(self, amount: u32) -> u32 {
        self.size / amount.max(1).next_multiple_of(self.step)
    }
}

impl Target {
    /// The waves that a SIMD holds if each has this many vector registers.
    pub fn waves_with(self, registers: u32) -> u32 {
        self.hardware().vector_registers.shares_of(registers).min(self.hardware().waves_per_simd)
    }

    /// The vector registers that each wave can have while a multiprocessor holds half as many threads as it could. The
    /// largest block still fits then.
    pub fn registers_at_half_occupancy(self) -> u32 {
        Resources::most_vector_registers(self, MAX_THREADS)
    }

    /// The waves of a block that its fullest SIMD holds.
    pub fn waves_for_block(self, threads: u32) -> u32 {
        threads.div_ceil(self.wave_size() * SIMDS)
    }
}

impl Resources {
    /// A launch that needs more than [`Target::lds_bytes`] takes all of it.
    pub fn resident_blocks(&self, target: Target, threads: u32, dynamic_shared: u32) -> u32 {
        let waves = target.waves_with(self.vector_registers).min(self.wave_slots(target));
        let by_waves = SIMDS * waves / threads.max(1).div_ceil(target.wave_size());
        by_waves.min(target.hardware().lds.shares_of((self.lds_bytes + dynamic_shared).min(target.lds_bytes())))
    }

    /// The blocks that are resident if LDS limits them sooner than any number of registers could. Like HIP, this counts
    /// only the LDS that one block can address.
    pub fn blocks_with_any_registers(&self, target: Target, threads: u32, dynamic_shared: u32) -> Option<u32> {
        let by_lds = target.lds_bytes().checked_div(self.lds_bytes + dynamic_shared)?;
        let with = |vector_registers, scalar_registers| {
            Self { vector_registers, scalar_registers, ..*self }.resident_blocks(target, threads, dynamic_shared)
        };
        let fewest = with(Self::most_vector_registers(target, self.max_threads), MOST_SCALAR_REGISTERS).min(by_lds);
        (fewest == with(0, 0).min(by_lds)).then_some(fewest)
    }

    /// The vector registers that each lane can have, in a block of so many threads.
    pub fn most_vector_registers(target: Target, threads: u32) -> u32 {
        let hardware = target.hardware();
        (hardware.vector_registers.size / target.waves_for_block(threads)).min(hardware.addressable_registers)
    }

    /// The waves that a SIMD holds, vector registers aside.
    fn wave_slots(&self, target: Target) -> u32 {
        const FOR_THE_TRAP_HANDLER: u32 = 16;
        let most = target.waves_for_block(MAX_RESIDENT_THREADS);
        let by_registers = |store: Store| store.shares_of(self.scalar_registers + FOR_THE_TRAP_HANDLER).min(most);
        target.hardware().scalar_registers.map_or(most, by_registers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(target: &str, [vector_registers, scalar_registers, lds_bytes]: [u32; 3], threads: u32) -> u32 {
        let resources = Resources { vector_registers, scalar_registers, lds_bytes, ..Resources::default() };
        resources.resident_blocks(target.parse().unwrap(), threads, 0)
    }

    /// AMD reports these figures from hardware in ROCm/rocm-systems, pull requests 10618 and 11431.
    #[test]
    fn the_trap_handler_takes_scalar_registers() {
        assert_eq!([29, 92].map(|scalar| blocks("gfx942", [32, scalar, 0], 64)), [32, 28]);
        assert_eq!([76, 92].map(|scalar| blocks("gfx950", [32, scalar, 0], 1024)), [2, 1]);
    }

    #[test]
    fn large_register_files_are_shared_out_in_steps_of_24() {
        assert_eq!([96, 97].map(|vector| blocks("gfx1100", [vector, 106, 0], 128)), [16, 12]);
        assert_eq!([96, 97].map(|vector| blocks("gfx1102", [vector, 106, 0], 128)), [10, 9]);
    }

    #[test]
    fn older_gpus_have_smaller_steps_and_hold_no_more_threads() {
        assert_eq!([8, 84, 85].map(|vector| blocks("gfx906", [vector, 16, 0], 256)), [8, 3, 2]);
        assert_eq!([8, 72, 73].map(|vector| blocks("gfx1010", [vector, 106, 0], 128)), [16, 14, 12]);
    }

    #[test]
    fn registers_do_not_matter_where_lds_runs_out_first() {
        let blocks = |target: &str, lds| {
            let resources = Resources { max_threads: 128, ..Resources::default() };
            resources.blocks_with_any_registers(target.parse().unwrap(), 128, lds)
        };
        assert_eq!([0, 8192, 20000].map(|lds| blocks("gfx1100", lds)), [None, None, Some(3)]);
        assert_eq!([20000, 30000].map(|lds| blocks("gfx942", lds)), [None, Some(2)]);
    }

    #[test]
    fn lds_is_shared_out_in_steps() {
        assert_eq!([21504, 21505].map(|lds| blocks("gfx942", [8, 16, lds], 64)), [3, 2]);
        assert_eq!([32000, 32768].map(|lds| blocks("gfx950", [8, 16, lds], 64)), [5, 4]);
    }
}
