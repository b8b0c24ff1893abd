//! A copy of a box of bytes, as a value. Linear and 2D copies are flat boxes.

use std::sync::Arc;

use hip_backend::memory::{Access, Rows, Slices};

use super::AddressSpace;
use super::space::{Residence, Span};
use super::staging::{SLOT_BYTES, Slot};
use crate::error::{Error, Result};
use crate::stream::{Source, Stream};

/// The largest upload from pageable memory that does not wait for its stream, as on NVIDIA's driver.
const STAGED_BYTES: usize = 2 << 20;

/// The size of a box. The width is in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Extent {
    pub fn linear(width: usize) -> Self {
        Self { width, height: 1, depth: 1 }
    }

    pub fn bytes(self) -> usize {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }

    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

/// Where a box starts, and how far apart its rows and its slices are, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub address: u64,
    pub pitch: usize,
    pub slice_pitch: usize,
}

impl Layout {
    pub fn linear(address: u64) -> Self {
        Self { address, pitch: 0, slice_pitch: 0 }
    }

    /// The layout of a box that starts `x` bytes, `y` rows and `z` slices into this one.
    pub fn moved(self, [x, y, z]: [usize; 3]) -> Result<Self> {
        let address = self.offset(x, y, z).and_then(|offset| self.address.checked_add(offset as u64));
        Ok(Self { address: address.ok_or(Error::InvalidValue)?, ..self })
    }

    /// The distance from the first byte of a box that is not empty to just after its last.
    pub fn reach(self, extent: Extent) -> Result<usize> {
        let reach = self.offset(extent.width, extent.height - 1, extent.depth - 1);
        if let Some(reach) = reach { Ok(reach) } else { Err(Error::InvalidValue) }
    }

    fn offset(self, x: usize, y: usize, z: usize) -> Option<usize> {
        x.checked_add(y.checked_mul(self.pitch)?)?.checked_add(z.checked_mul(self.slice_pitch)?)
    }

    /// The rows from one inside a box whose reach has been checked.
    pub(super) fn rows(self, y: usize, z: usize) -> Rows {
        Rows { address: self.address + (y * self.pitch + z * self.slice_pitch) as u64, pitch: self.pitch }
    }

    /// As HIP describes a box, if its slices are whole rows apart.
    fn slices(self, extent: Extent) -> Option<Slices> {
        let height = self.slice_pitch.checked_div(self.pitch).filter(|&height| height >= extent.height)?;
        (height * self.pitch == self.slice_pitch).then(|| Slices { rows: self.rows(0, 0), height })
    }
}

/// One end of a copy.
#[derive(Clone, Copy, Debug)]
pub enum Endpoint {
    /// In an allocation, or else in the program's own memory.
    Any(Layout),
    /// In an allocation.
    Allocated(Layout),
}

#[derive(Clone)]
struct Side {
    layout: Layout,
    span: Span,
}

impl Side {
    #[inline(always)]
    fn new(space: &AddressSpace, endpoint: Endpoint, extent: Extent, access: Access) -> Result<Self> {
        let (Endpoint::Any(layout) | Endpoint::Allocated(layout)) = endpoint;
        if extent.is_empty() {
            return Ok(Self { layout, span: Span::default() });
        }
        let span = space.span(layout.address, layout.reach(extent)?, access)?;
        if span.is_pageable() && matches!(endpoint, Endpoint::Allocated(_)) {
            return Err(Error::invalid(format!("{:#x} is not in an allocation", layout.address)));
        }
        Ok(Self { layout, span })
    }

    fn in_slot(slot: &Slot, extent: Extent) -> Self {
        let layout = Layout { pitch: extent.width, ..Layout::linear(slot.address()) };
        Self { layout, span: Span { residence: Residence::Host, ..Span::default() } }
    }

    fn moved(&self, start: [usize; 3]) -> Result<Self> {
        Ok(Self { layout: self.layout.moved(start)?, span: self.span.clone() })
    }
}

/// A copy whose ends have been checked.
#[derive(Clone)]
pub struct Copy {
    to: Side,
    from: Side,
    extent: Extent,
    /// Its caller waits for it, so reading its source ahead would gain nothing.
    is_awaited: bool,
    /// What `from` leads to, if the source has been read ahead.
    _source: Option<Arc<Vec<u8>>>,
}

impl Copy {
    /// # Safety
    /// An end that is in no allocation must be the caller's to read or write whenever the copy is submitted.
    #[inline(always)]
    pub unsafe fn new(space: &AddressSpace, to: Endpoint, from: Endpoint, mut extent: Extent) -> Result<Self> {
        let to = Side::new(space, to, extent, Access::ReadWrite)?;
        let from = Side::new(space, from, extent, Access::Read)?;
        // Slices that follow one another without a gap are one tall rectangle.
        let is_gapless = |side: &Side| side.layout.pitch.checked_mul(extent.height) == Some(side.layout.slice_pitch);
        if is_gapless(&to) && is_gapless(&from) {
            extent = Extent { height: extent.height.saturating_mul(extent.depth), depth: 1, ..extent };
        }
        Ok(Self { to, from, extent, is_awaited: false, _source: None })
    }

    /// For a blocking call.
    pub fn set_awaited(&mut self) {
        self.is_awaited = true;
    }

    /// The destination, the source, and the box.
    pub fn shape(&self) -> ([Layout; 2], Extent) {
        ([self.to.layout, self.from.layout], self.extent)
    }

    /// Whether a blocking call waits for it. CUDA's do not for a copy within device memory.
    pub fn is_synchronous(&self) -> bool {
        self.to.span.synchronous || self.from.span.synchronous
    }

    pub fn is_pageable(&self) -> bool {
        self.to.span.is_pageable() || self.from.span.is_pageable()
    }

    /// CUDA finishes a copy within host memory before it returns, even an asynchronous one.
    pub fn is_within_host(&self) -> bool {
        [&self.to, &self.from].iter().all(|side| matches!(side.span.residence, Residence::Host | Residence::Pageable))
    }

    pub fn is_from_pageable_to_gpu(&self) -> bool {
        self.from.span.is_pageable() && !self.is_within_host()
    }

    /// Whether [`Self::submit_now`] can put its source in pinned slots.
    pub fn can_be_staged(&self) -> bool {
        self.is_from_pageable_to_gpu() && !self.is_awaited && (1..=STAGED_BYTES).contains(&self.extent.bytes())
    }

    /// For one from pageable memory, the same copy from the bytes that its source holds now.
    pub fn with_source_read(&self) -> Result<Self> {
        let Extent { width, height, depth } = self.extent;
        let mut source = vec![0; self.extent.bytes()];
        let layout = Layout { address: source.as_mut_ptr() as u64, pitch: width, slice_pitch: width * height };
        for z in 0..depth {
            // SAFETY: the list has room, and the caller of `new` vouches for the source.
            unsafe { copy_on_host(layout.moved([0, 0, z])?, self.from.layout.moved([0, 0, z])?, self.extent) };
        }
        Ok(Self { from: Side { layout, ..self.from.clone() }, _source: Some(Arc::new(source)), ..self.clone() })
    }

    /// Submits it for the call that made it. Only then may its source be read ahead of the stream.
    #[inline]
    pub fn submit_now(&self, stream: &Stream) -> Result<()> {
        // In an idle stream, one large copy is faster than its parts.
        if self.can_be_staged() && (self.extent.bytes() <= SLOT_BYTES || !stream.hip.is_idle()?) {
            self.tiles().try_for_each(|tile| tile?.upload(stream))
        } else if self.is_within_host() {
            self.complete(stream)
        } else {
            self.submit(stream)
        }
    }

    #[inline]
    pub fn submit(&self, stream: &Stream) -> Result<()> {
        let Self { to, from, extent, .. } = self;
        if extent.is_empty() {
            Ok(())
        } else if self.is_pageable() {
            self.complete(stream)
        } else if self.needs_kernel(stream) {
            (0..extent.depth).try_for_each(|z| {
                let [to, from] = [to, from].map(|side| side.span.for_kernels(side.layout.rows(0, z)));
                stream.transfer(to, Source::Rows(from), extent.width, extent.height)
            })
        } else {
            self.submit_to_hip(stream)
        }
    }

    /// HIP would wait for the stream, to copy between two ends near the host. And a copy that may be held up must keep
    /// out of the copy engines, where it would hold up those of other streams.
    fn needs_kernel(&self, stream: &Stream) -> bool {
        let ends = [&self.to.span, &self.from.span];
        let is_local = |end: &&Span| end.residence == Residence::Device(stream.context.device.ordinal);
        match ends.iter().filter(|end| end.is_near_host()).count() {
            2 => true,
            1 => ends.iter().any(is_local) && stream.may_be_held_up(),
            _ => false,
        }
    }

    /// HIP does not promise to have finished with pageable memory on return, and CUDA does.
    fn complete(&self, stream: &Stream) -> Result<()> {
        let Self { to, from, extent, .. } = self;
        if extent.is_empty() {
            return Ok(());
        }
        let is_small_download = !from.span.is_near_host() && extent.bytes() <= SLOT_BYTES && extent.depth == 1;
        if is_small_download && self.is_one_row() && !stream.may_be_held_up() {
            return self.download_row(stream);
        }
        if is_small_download && let Some(slot) = stream.context.staging.take(stream)? {
            return self.download(stream, slot);
        }
        // HIP's part on the host would go ahead after a fault, and a copy engine would wait with it.
        if to.span.is_near_host() || stream.may_be_held_up() {
            stream.synchronize()?;
        }
        if self.is_one_row() && self.is_pageable() && !self.is_within_host() {
            // SAFETY: `new` checked the allocations, and its caller vouches for the rest until this returns.
            unsafe { stream.hip.copy_pageable(to.layout.address, from.layout.address, extent.width) }?;
        } else {
            self.submit_to_hip(stream)?;
        }
        stream.finish()
    }

    fn is_one_row(&self) -> bool {
        (self.extent.height, self.extent.depth) == (1, 1)
            && self.to.span.seams.is_empty()
            && self.from.span.seams.is_empty()
    }

    /// For a small one to pageable memory. HIP waits once, for the stream and the copy, and a fault delivers nothing.
    fn download_row(&self, stream: &Stream) -> Result<()> {
        let mut row = Vec::<u8>::with_capacity(self.extent.width);
        let staged = Layout::linear(row.as_mut_ptr() as u64);
        // SAFETY: `new` checked the source, and the list has room.
        unsafe { stream.hip.copy_pageable(staged.address, self.from.layout.address, self.extent.width) }?;
        stream.finish()?;
        // SAFETY: the caller of `new` vouches for the destination.
        unsafe { copy_on_host(self.to.layout, staged, self.extent) };
        Ok(())
    }

    /// Its parts of one slice each that fit a slot.
    fn tiles(&self) -> impl Iterator<Item = Result<Self>> {
        let Extent { width, height, depth } = self.extent;
        let rows = (SLOT_BYTES / width).max(1);
        let row_starts = (0..depth).flat_map(move |z| (0..height).step_by(rows).map(move |y| (y, z)));
        let starts = row_starts.flat_map(move |(y, z)| (0..width).step_by(SLOT_BYTES).map(move |x| [x, y, z]));
        starts.map(move |start @ [x, y, _]| {
            let [to, from] = [&self.to, &self.from].map(|side| side.moved(start));
            let extent = Extent { width: SLOT_BYTES.min(width - x), height: rows.min(height - y), depth: 1 };
            Ok(Self { to: to?, from: from?, extent, is_awaited: false, _source: None })
        })
    }

    /// For a tile from pageable memory.
    fn upload(self, stream: &Stream) -> Result<()> {
        let Some(slot) = stream.context.staging.take(stream)? else { return self.complete(stream) };
        let from = Side::in_slot(&slot, self.extent);
        // SAFETY: the slot has room and is ours, and the caller of `new` vouches for the source.
        unsafe { copy_on_host(from.layout, self.from.layout, self.extent) };
        Self { from, ..self }.submit(stream)?;
        stream.context.staging.give_back_after(slot, stream)
    }

    /// For a tile to pageable memory.
    fn download(&self, stream: &Stream, slot: Slot) -> Result<()> {
        let staged = Self { to: Side::in_slot(&slot, self.extent), ..self.clone() };
        staged.submit(stream)?;
        stream.synchronize()?;
        // SAFETY: the slot is ours, and the caller of `new` vouches for the destination.
        unsafe { copy_on_host(self.to.layout, staged.to.layout, self.extent) };
        stream.context.staging.give_back(slot);
        Ok(())
    }

    #[inline]
    fn submit_to_hip(&self, stream: &Stream) -> Result<()> {
        let Self { to, from, extent, .. } = self;
        let is_unbroken = to.span.seams.is_empty() && from.span.seams.is_empty();
        if is_unbroken
            && extent.depth > 1
            && let Some((to, from)) = to.layout.slices(*extent).zip(from.layout.slices(*extent))
        {
            // SAFETY: as below.
            return Ok(unsafe { stream.hip.copy_slices(to, from, [extent.width, extent.height, extent.depth]) }?);
        }
        for z in 0..extent.depth {
            if is_unbroken {
                // SAFETY: `new` checked the allocations, and its caller vouches for the rest until `complete` returns.
                unsafe {
                    stream.hip.copy_rows(to.layout.rows(0, z), from.layout.rows(0, z), extent.width, extent.height)
                }?;
            } else {
                (0..extent.height).try_for_each(|y| self.submit_row_in_pieces(stream, y, z))?;
            }
        }
        Ok(())
    }

    fn submit_row_in_pieces(&self, stream: &Stream, y: usize, z: usize) -> Result<()> {
        let mut done = 0;
        while done < self.extent.width {
            let [to, from] = [&self.to, &self.from].map(|side| side.layout.rows(y, z).address + done as u64);
            let size = self.from.span.unbroken(from, self.to.span.unbroken(to, self.extent.width - done));
            // SAFETY: as in `submit_to_hip`.
            unsafe { stream.hip.copy(to, from, size) }?;
            done += size;
        }
        Ok(())
    }
}

/// # Safety
/// Both must be the caller's host memory for a flat box of this extent, and must not overlap.
unsafe fn copy_on_host(to: Layout, from: Layout, extent: Extent) {
    for y in 0..extent.height {
        let [to, from] = [to, from].map(|layout| layout.rows(y, 0).address as *mut u8);
        // SAFETY: as the caller promises.
        unsafe { to.copy_from_nonoverlapping(from, extent.width) };
    }
}
