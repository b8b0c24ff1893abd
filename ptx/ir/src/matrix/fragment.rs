//! Values with a layout.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::RegisterId;
use crate::ssa::Table;

pub type Values = SmallVec<[RegisterId; 4]>;

/// One register's worth of some values, which PTX has in several registers and other lanes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    /// No two are equal, and the layout uses each.
    pub values: Values,
    pub layout: Layout,
}

/// What each lane of a warp, or of a pair of warps, holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout(Rc<[Source]>);

/// The copy that one lane has, in PTX's layout, of one of a fragment's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    value: u8,
    lane: u8,
}

impl Source {
    pub fn new(value: usize, lane: usize) -> Self {
        Self { value: value as u8, lane: lane as u8 }
    }

    pub fn value(self) -> usize {
        self.value.into()
    }

    pub fn lane(self) -> usize {
        self.lane.into()
    }
}

impl Layout {
    pub fn new(lanes: usize, source: impl FnMut(usize) -> Source) -> Self {
        Self((0..lanes).map(source).collect())
    }

    /// PTX's own.
    pub fn identity(lanes: usize) -> Self {
        Self::new(lanes, |lane| Source::new(0, lane))
    }

    pub fn lanes(&self) -> usize {
        self.0.len()
    }

    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.0.iter().copied()
    }

    pub fn map(&self, function: impl Fn(Source) -> Source) -> Self {
        Self(self.sources().map(function).collect())
    }

    /// Whether each lane reads itself.
    pub fn is_in_place(&self) -> bool {
        self.sources().enumerate().all(|(lane, source)| source.lane() == lane)
    }

    /// How many lanes hold each copy.
    pub fn duplication(&self) -> usize {
        self.sources().filter(|&source| source == self.0[0]).count()
    }

    /// A number for each lane, from what it holds.
    pub fn table(&self, entry: impl Fn(Source) -> u64) -> Table {
        Table::new(self.lanes(), |lane| entry(self.0[lane]))
    }

    /// One table for each value, in this layout.
    pub fn apply(&self, tables: &[&Table]) -> Table {
        let period = tables.iter().map(|table| table.period()).fold(self.lanes(), usize::max);
        Table::new(period, |thread| {
            let (own, source) = (thread % self.lanes(), self.0[thread % self.lanes()]);
            tables[source.value()].at(thread - own + source.lane())
        })
    }
}

impl Fragment {
    pub fn new(values: &[RegisterId], layout: &Layout) -> Self {
        let mut used = Values::new();
        let layout = Layout::new(layout.lanes(), |lane| {
            let (value, lane) = (values[layout.0[lane].value()], layout.0[lane].lane());
            if !used.contains(&value) {
                used.push(value);
            }
            Source::new(used.iter().take_while(|&&other| other != value).count(), lane)
        });
        Self { values: used, layout }
    }
}
