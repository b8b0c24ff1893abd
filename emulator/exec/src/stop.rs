//! Why a wave stopped running.

use crate::coherence::Staleness;

/// A pause or an end that the program asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// `s_endpgm`.
    Ended,
    /// The wave is at the work-group's barrier. Run it again once every live wave of the group is.
    Barrier,
    /// The budget is spent. Run it again.
    Yield,
    /// `s_sleep`: as `Yield`, but the wave is probably waiting for somebody else.
    Sleep,
    /// `s_sendmsg` asked for a host interrupt with this value of M0, as device code does after it sets a signal.
    /// Run it again.
    Interrupt(u32),
    /// `ds_gws_init`: sets the global barrier's count, which is one less than the waves that it waits for.
    /// Run the wave again.
    GwsInit(u32),
    /// `ds_gws_barrier`, with such a count. Run the wave again once the global barrier opens.
    GwsBarrier(u32),
    /// `s_trap` with this number; 2 is an abort.
    Trap(u16),
}

/// An instruction that could not complete. The wave cannot continue.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} (pc {pc:#x})")]
pub struct Fault {
    pub pc: u64,
    pub kind: FaultKind,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    /// Global memory that is not mapped, or not writable.
    #[error("{} bad address {address:#x}", if *.write { "write to" } else { "read from" })]
    BadAddress { address: u64, write: bool },
    /// Beyond the wave's scratch, or a flat access beyond the work-group's LDS. The address is the flat one.
    #[error("address {address:#x} is outside the scratch or LDS allocation")]
    Aperture { address: u64 },
    #[error("atomic operation on misaligned address {address:#x}")]
    Misaligned { address: u64 },
    /// Not an instruction, or one that is not emulated. The text names it.
    #[error("{0}")]
    Instruction(String),
    /// Checking mode only: a register was touched while a load to it could still be in flight.
    #[error("{0}")]
    MissingWait(String),
    /// Checking mode only. `store` is the address of the instruction whose write could be missed, if that is known.
    #[error("a read of {address:#x} may be stale: {cause}")]
    Stale { address: u64, cause: Staleness, store: Option<u64> },
}
