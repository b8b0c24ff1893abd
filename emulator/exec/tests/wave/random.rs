//! Random machine code, which a wave that jumps astray does run. It must never bring the host down.

use std::collections::BTreeSet;

use amdgpu_exec::{Arch, FaultKind, WaveSize};
use amdgpu_isa::decode;
use fastrand::Rng;

use crate::machine::Machine;

#[test]
fn whatever_decodes_runs_or_faults_cleanly() {
    let mut random = Rng::with_seed(1);
    let (mut ran, mut refused) = (BTreeSet::new(), BTreeSet::new());
    for arch in Arch::ALL {
        for _ in 0..40_000 {
            let size = if arch.is_gfx9() || random.bool() { WaveSize::Wave64 } else { WaveSize::Wave32 };
            // Most opcodes live under a few prefixes.
            let (prefix, free) = [(0, 32), (0xc000_0000, 30), (0xd000_0000, 28), (0x7c00_0000, 26), (0xbe00_0000, 25)]
                [random.usize(..5)];
            let mut words = [prefix | random.u32(..) >> (32 - free), random.u32(..), random.u32(..)];
            // Without VOP3's modifiers, most of which most instructions refuse.
            let plain = if words[0] >> 28 == 0xd { [words[0] & !0xff00, words[1] >> 5, words[2]] } else { words };
            if random.u32(..4) != 0 {
                words = plain;
            }
            for words in [words, plain] {
                let Ok(instruction) = decode(arch, size, words) else { break };
                if ran.contains(&instruction.mnemonic) && random.u32(..64) != 0 {
                    break;
                }
                let mut machine =
                    Machine::with_words(arch, size, &words[..instruction.size as usize / 4], random.bool());
                let start = machine.wave.pc();
                match machine.run() {
                    Err(fault) if fault.pc == start && matches!(fault.kind, FaultKind::Instruction(_)) => {
                        refused.insert(instruction.mnemonic);
                    }
                    _ => {
                        ran.insert(instruction.mnemonic);
                        break;
                    }
                }
            }
        }
    }
    assert!(ran.len() > 1300, "only {} instructions ran", ran.len());
    let never: Vec<_> =
        refused.difference(&ran).filter(|name| !name.starts_with("buffer_") && !name.starts_with("scratch_")).collect();
    assert!(never.is_empty(), "these decode but have no meaning: {never:?}");
}
