//! The counters through which a wave waits for its memory operations.

use super::{Access, Address, Control, Delivery, Kind, LaneOp, Wait};
use crate::Arch;

/// The operations of each complete in order, except for scalar loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Counter {
    #[default]
    Vector,
    Lds,
    Scalar,
    /// Messages that bring an answer share the scalar loads' counter, but keep their order.
    Message,
    /// RDNA counts vector stores apart from loads.
    Store,
}

pub const COUNTERS: usize = 5;

/// The most operations that may stay outstanding, by [`Counter`].
pub type Limits = [Option<u8>; COUNTERS];

impl Counter {
    pub fn of(kind: &Kind, arch: Arch) -> Option<Self> {
        match kind {
            Kind::Control(Control::Fence { counted: true, .. }) => Some(Self::Vector),
            Kind::Control(Control::ReadClock { .. }) if arch.major() >= 11 => Some(Self::Message),
            Kind::ScalarLoad(_) | Kind::Control(Control::ReadClock { .. }) => Some(Self::Scalar),
            Kind::Lane(lane) => matches!(lane.op, LaneOp::Swizzle(_) | LaneOp::Gather { .. } | LaneOp::Scatter { .. })
                .then_some(Self::Lds),
            Kind::Access(access) => Some(Self::of_access(access, arch)),
            _ => None,
        }
    }

    /// A flat access counts with the LDS as well.
    pub fn of_access(access: &Access, arch: Arch) -> Self {
        match access.address {
            Address::Lds { .. } => Self::Lds,
            _ if access.dst.is_some() || access.delivery == Delivery::Lds || arch.is_gfx9() => Self::Vector,
            _ => Self::Store,
        }
    }
}

impl Wait {
    pub(crate) const ALL: Self = Self { vector: Some(0), lds: Some(0), scalar: Some(0), store: Some(0) };

    pub fn limits(self, arch: Arch) -> Limits {
        let scalar = if arch.major() >= 12 { self.scalar } else { self.lds };
        // Out of order, only an empty counter says anything about a particular load.
        [self.vector, self.lds, scalar.filter(|&count| count == 0), scalar, self.store]
    }
}
