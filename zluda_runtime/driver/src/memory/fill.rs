//! A fill of a rectangle, as a value. A linear fill is one row.

use hip_backend::memory::{Access, Pattern, Rows};

use super::space::Span;
use super::{AddressSpace, Extent, Layout};
use crate::error::{Error, Result, ensure};
use crate::stream::{Source, Stream};

/// A fill whose target has been checked.
#[derive(Clone)]
pub struct Fill {
    layout: Layout,
    extent: Extent,
    pattern: Pattern,
    span: Span,
}

impl Fill {
    /// `width` counts elements. The pitch of a single row does not matter.
    pub fn new(space: &AddressSpace, to: Rows, pattern: Pattern, width: usize, height: usize) -> Result<Self> {
        let layout = Layout { pitch: to.pitch, ..Layout::linear(to.address) };
        let extent = Extent { width: width.checked_mul(pattern.size()).ok_or(Error::InvalidValue)?, height, depth: 1 };
        let mut span = Span::default();
        if !extent.is_empty() {
            ensure(to.address.is_multiple_of(pattern.size() as u64))?;
            ensure(height == 1 || (to.pitch >= extent.width && to.pitch.is_multiple_of(pattern.size())))?;
            span = space.span(to.address, layout.reach(extent)?, Access::ReadWrite)?;
        }
        if span.is_pageable() {
            return Err(Error::invalid(format!("{:#x} is not in an allocation", to.address)));
        }
        Ok(Self { layout, extent, pattern, span })
    }

    pub fn shape(&self) -> (Layout, Extent, Pattern) {
        (self.layout, self.extent, self.pattern)
    }

    /// Whether a blocking call waits for it. CUDA's do not for device memory.
    pub fn is_synchronous(&self) -> bool {
        self.span.synchronous
    }

    pub fn submit(&self, stream: &Stream) -> Result<()> {
        let Extent { width, height, .. } = self.extent;
        if self.extent.is_empty() {
            Ok(())
        } else if self.span.is_near_host() {
            let to = self.span.for_kernels(self.layout.rows(0, 0));
            stream.transfer(to, Source::Pattern(self.pattern), width, height)
        } else if self.span.seams.is_empty() {
            // SAFETY: `new` found all of it in an allocation.
            Ok(unsafe { stream.hip.fill_rows(self.layout.rows(0, 0), self.pattern, width, height) }?)
        } else {
            (0..height).try_for_each(|y| self.submit_row_in_pieces(stream, y))
        }
    }

    fn submit_row_in_pieces(&self, stream: &Stream, y: usize) -> Result<()> {
        let mut done = 0;
        while done < self.extent.width {
            let address = self.layout.rows(y, 0).address + done as u64;
            let size = self.span.unbroken(address, self.extent.width - done);
            // SAFETY: `new` found all of it in mappings.
            unsafe { stream.hip.fill(address, self.pattern, size) }?;
            done += size;
        }
        Ok(())
    }
}
