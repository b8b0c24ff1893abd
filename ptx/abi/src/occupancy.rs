//! How many blocks of a kernel a multiprocessor holds at once: a compute unit on Instinct, a pair of them on Radeon.

use crate::{Family, Resources, Target};

const SIMDS: u32 = 4;

/// Something that waves or blocks share out in whole steps.
#[derive(Clone, Copy)]
struct Store {
    size: u32,
    step: u32,
}

impl Store {
    fn shares_of(self, amount: u32) -> u32 {
        self.size / amount.max(1).next_multiple_of(self.step)
    }
}

impl Target {
    /// The waves that a SIMD holds if each has this many vector registers.
    pub fn waves_with(self, registers: u32) -> u32 {
        vector_registers(self).shares_of(registers).min(if self.is_instinct() { 8 } else { 16 })
    }

    /// The vector registers that each wave can have while a SIMD holds half as many waves as it could. The largest block
    /// still fits then.
    pub fn registers_at_half_occupancy(self) -> u32 {
        vector_registers(self).size / (self.waves_with(0) / 2)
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
        by_waves.min(lds(target).shares_of((self.lds_bytes + dynamic_shared).min(target.lds_bytes())))
    }

    /// The vector registers that each lane can have, in a block of so many threads.
    pub fn most_vector_registers(target: Target, threads: u32) -> u32 {
        let addressable = if target.is_instinct() { 512 } else { 256 };
        (vector_registers(target).size / threads.div_ceil(SIMDS * target.wave_size())).min(addressable)
    }

    /// The waves that a SIMD holds, vector registers aside. Only on Instinct do they share the scalar ones.
    fn wave_slots(&self, target: Target) -> u32 {
        const FOR_THE_TRAP_HANDLER: u32 = 16;
        let by_registers = Store { size: 800, step: 16 }.shares_of(self.scalar_registers + FOR_THE_TRAP_HANDLER);
        if target.is_instinct() { by_registers } else { u32::MAX }
    }
}

fn vector_registers(target: Target) -> Store {
    match target.name() {
        _ if target.is_instinct() => Store { size: 512, step: 8 },
        "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201" => Store { size: 1536, step: 24 },
        _ => Store { size: 1024, step: 16 },
    }
}

fn lds(target: Target) -> Store {
    match target.family() {
        Family::Cdna2 | Family::Cdna3 => Store { size: 64 << 10, step: 512 },
        Family::Cdna4 => Store { size: 160 << 10, step: 1280 },
        Family::Rdna2 | Family::Rdna3 | Family::Rdna4 => Store { size: 128 << 10, step: 1024 },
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
    fn lds_is_shared_out_in_steps() {
        assert_eq!([21504, 21505].map(|lds| blocks("gfx942", [8, 16, lds], 64)), [3, 2]);
        assert_eq!([32000, 32768].map(|lds| blocks("gfx950", [8, 16, lds], 64)), [5, 4]);
    }
}
