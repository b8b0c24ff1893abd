//! The predefined, read-only registers.

/// One component of a three-dimensional special register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];
}

/// Which lanes a `%lanemask` register has set, compared with the lane that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneRelation {
    Equal,
    Below,
    AtOrBelow,
    Above,
    AtOrAbove,
}

/// A special register that has a meaning here. Those of clusters and performance counters have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SpecialRegister {
    /// `%tid`
    ThreadIndex(Axis),
    /// `%ntid`
    BlockSize(Axis),
    /// `%ctaid`
    BlockIndex(Axis),
    /// `%nctaid`
    GridSize(Axis),
    /// The fourth component of any of the above, which is always zero.
    UnusedComponent,
    /// `%laneid`
    Lane,
    /// `%lanemask_eq` and its relatives.
    LaneMask(LaneRelation),
    /// `%warpid`
    Warp,
    /// `%nwarpid`
    WarpLimit,
    /// `%smid`
    Multiprocessor,
    /// `%nsmid`
    MultiprocessorLimit,
    /// `%gridid`
    Launch,
    /// `%clock`
    ClockLow,
    /// `%clock_hi`
    ClockHigh,
    /// `%clock64`
    Clock,
    /// `%globaltimer_lo`
    TimerLow,
    /// `%globaltimer_hi`
    TimerHigh,
    /// `%globaltimer`
    Timer,
    /// `%envreg0` to `%envreg31`
    Environment(u8),
    /// `%dynamic_smem_size`
    DynamicSharedSize,
    /// `%total_smem_size`
    TotalSharedSize,
    /// `%reserved_smem_offset_begin` and its relatives, about the shared memory that cooperative groups use.
    ReservedShared(Extent),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Begin,
    End,
    Size,
}

impl SpecialRegister {
    /// The register with this name and, for a vector, this component (0 to 3).
    pub fn from_name(name: &str, component: Option<u8>) -> Option<Self> {
        match component {
            Some(component) => Self::component(name, component),
            None => Self::scalar(name),
        }
    }

    fn component(name: &str, component: u8) -> Option<Self> {
        let register = match name {
            "%tid" => Self::ThreadIndex,
            "%ntid" => Self::BlockSize,
            "%ctaid" => Self::BlockIndex,
            "%nctaid" => Self::GridSize,
            _ => return None,
        };
        Some(Axis::ALL.get(usize::from(component)).map_or(Self::UnusedComponent, |&axis| register(axis)))
    }

    fn scalar(name: &str) -> Option<Self> {
        Some(match name {
            "%laneid" => Self::Lane,
            "%lanemask_eq" => Self::LaneMask(LaneRelation::Equal),
            "%lanemask_lt" => Self::LaneMask(LaneRelation::Below),
            "%lanemask_le" => Self::LaneMask(LaneRelation::AtOrBelow),
            "%lanemask_gt" => Self::LaneMask(LaneRelation::Above),
            "%lanemask_ge" => Self::LaneMask(LaneRelation::AtOrAbove),
            "%warpid" => Self::Warp,
            "%nwarpid" => Self::WarpLimit,
            "%smid" => Self::Multiprocessor,
            "%nsmid" => Self::MultiprocessorLimit,
            "%gridid" => Self::Launch,
            "%clock" => Self::ClockLow,
            "%clock_hi" => Self::ClockHigh,
            "%clock64" => Self::Clock,
            "%globaltimer_lo" => Self::TimerLow,
            "%globaltimer_hi" => Self::TimerHigh,
            "%globaltimer" => Self::Timer,
            "%dynamic_smem_size" => Self::DynamicSharedSize,
            "%total_smem_size" => Self::TotalSharedSize,
            "%reserved_smem_offset_begin" | "%reserved_smem_offset_0" | "%reserved_smem_offset_1" => {
                Self::ReservedShared(Extent::Begin)
            }
            "%reserved_smem_offset_end" => Self::ReservedShared(Extent::End),
            "%reserved_smem_offset_cap" => Self::ReservedShared(Extent::Size),
            _ => Self::Environment(name.strip_prefix("%envreg")?.parse().ok().filter(|&number| number < 32)?),
        })
    }

    /// Whether it is a clock or a timer, and so changes from one read to the next.
    pub const fn tells_time(self) -> bool {
        matches!(self, Self::Clock | Self::ClockLow | Self::ClockHigh | Self::Timer | Self::TimerLow | Self::TimerHigh)
    }

    /// The width of the register. An instruction may read fewer bits, as old code does with `mov.u16 r, %tid.x`.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Launch | Self::Clock | Self::Timer => 64,
            _ => 32,
        }
    }
}
