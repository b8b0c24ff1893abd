//! The checking mode's model of the wait counters.
//!
//! Loads complete at once in the emulator, so a missing wait would go unseen. This tracks which loads hardware could
//! still have in flight, and reports an instruction that touches the register of one.

use amdgpu_isa::{
    AccessOp, Address, Arch, COUNTERS, Control, Counter, Instruction, Kind, Limits, Register, Registers, WaveSize,
};
use rustc_hash::FxHashSet;

use crate::stop::FaultKind;

const SCALAR_SLOTS: u16 = 160;
const SLOTS: usize = SCALAR_SLOTS as usize + 560;

fn slot(register: Register) -> u16 {
    match register {
        Register::Scalar(number) => number,
        Register::Vector(number) => SCALAR_SLOTS + number,
    }
}

fn name(slot: u16) -> String {
    match slot.checked_sub(SCALAR_SLOTS) {
        None => format!("s{slot}"),
        Some(number @ ..256) => format!("v{number}"),
        Some(number) => format!("a{}", number - 256),
    }
}

/// The slots that a block has used so far, and not loaded since. No load to them can be in flight.
pub type Settled = FxHashSet<u16>;

/// What one instruction means for the counters.
pub struct Effects {
    mnemonic: &'static str,
    /// The names of the counters that registers wait for, by [`Counter`].
    counters: [&'static str; 4],
    reads: Vec<u16>,
    writes: Vec<u16>,
    /// The counter that delivers `writes`, or just counts the instruction.
    counter: Option<Counter>,
    /// A flat access counts there too.
    also_lds: bool,
    /// Whether later uses of `writes` must wait.
    tracked: bool,
    wait: Limits,
}

impl Effects {
    /// Leaves out what `settled` makes needless, and brings that up to date. `None` if nothing is left.
    pub fn of(instruction: &Instruction, arch: Arch, size: WaveSize, settled: &mut Settled) -> Option<Self> {
        let Registers { reads, writes } = Registers::of(&instruction.kind, size);
        let counters = if arch.major() >= 12 {
            ["loadcnt", "dscnt", "kmcnt", "kmcnt"]
        } else {
            ["vmcnt", "lgkmcnt", "lgkmcnt", "lgkmcnt"]
        };
        let mut effects = Self {
            mnemonic: instruction.mnemonic,
            counters,
            reads: reads.into_iter().map(slot).collect(),
            writes: writes.into_iter().map(slot).collect(),
            counter: Counter::of(&instruction.kind, arch),
            also_lds: false,
            tracked: true,
            wait: [None; _],
        };
        match &instruction.kind {
            Kind::Control(Control::Wait(wait)) => effects.wait = wait.limits(arch),
            Kind::Access(access) => {
                effects.also_lds = matches!(access.address, Address::Flat { .. });
                // From gfx11 the other half of the register may be used meanwhile, and halves are not told apart here.
                let half = matches!(access.op, AccessOp::Load { into: amdgpu_isa::Part::Half { .. }, .. });
                effects.tracked = !(half && arch.major() >= 11);
            }
            _ => {}
        }
        effects.reads.retain(|&slot| settled.insert(slot));
        if effects.counter.is_some() {
            effects.writes.iter().for_each(|slot| _ = settled.remove(slot));
            return Some(effects);
        }
        effects.writes.retain(|&slot| settled.insert(slot));
        (!effects.reads.is_empty() || !effects.writes.is_empty() || effects.wait != [None; _]).then_some(effects)
    }
}

/// The last load to a register: its number within its counter, counting from 1.
#[derive(Clone, Copy, Default)]
struct Load {
    number: u64,
    counter: Counter,
    mnemonic: &'static str,
}

#[derive(Default)]
pub struct Waits {
    /// By slot; empty unless checking.
    loads: Vec<Load>,
    issued: [u64; COUNTERS],
    completed: [u64; COUNTERS],
}

impl Waits {
    pub fn reset(&mut self, checking: bool) {
        self.loads.resize(if checking { SLOTS } else { 0 }, Load::default());
        self.completed = self.issued;
    }

    /// How many vector memory operations have been issued.
    pub fn vector_issued(&self) -> u64 {
        self.issued[Counter::Vector as usize]
    }

    /// How many of them a wait has shown to be complete.
    pub fn vector_completed(&self) -> u64 {
        self.completed[Counter::Vector as usize]
    }

    #[inline(always)]
    fn pending(&self, slot: u16) -> Option<&Load> {
        Some(&self.loads[usize::from(slot)]).filter(|load| load.number > self.completed[load.counter as usize])
    }

    #[cold]
    fn report(effects: &Effects, verb: &str, slot: u16, load: &Load) -> Box<FaultKind> {
        let (user, counter) = (effects.mnemonic, effects.counters[load.counter as usize]);
        let text = format!("`{user}` {verb} {} without waiting on {counter} for `{}`", name(slot), load.mnemonic);
        Box::new(FaultKind::MissingWait(text))
    }

    pub fn apply(&mut self, effects: &Effects) -> Result<(), Box<FaultKind>> {
        for &slot in &effects.reads {
            if let Some(load) = self.pending(slot) {
                return Err(Self::report(effects, "reads", slot, load));
            }
        }
        for &slot in &effects.writes {
            // A later load of the same ordered counter lands later.
            let follows = |load: &Load| effects.counter == Some(load.counter) && load.counter != Counter::Scalar;
            if let Some(load) = self.pending(slot).filter(|load| !follows(load)) {
                return Err(Self::report(effects, "overwrites", slot, load));
            }
        }
        for ((completed, issued), limit) in self.completed.iter_mut().zip(self.issued).zip(effects.wait) {
            *completed = limit.map_or(*completed, |limit| issued.saturating_sub(limit.into()).max(*completed));
        }
        self.issued[Counter::Lds as usize] += u64::from(effects.also_lds);
        if let Some(counter) = effects.counter {
            self.issued[counter as usize] += 1;
            let load = Load { number: self.issued[counter as usize], counter, mnemonic: effects.mnemonic };
            for &slot in effects.writes.iter().filter(|_| effects.tracked) {
                self.loads[usize::from(slot)] = load;
            }
        }
        Ok(())
    }
}
