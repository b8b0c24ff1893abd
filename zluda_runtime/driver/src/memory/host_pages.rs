//! Tells the kernels of a GPU without PCIe atomics where host memory is, since their atomics on it would be lost.
//!
//! The format is [`ptx_abi::services::host_pages`].

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use hip_backend::Stream;
use hip_backend::memory::Buffer;
use parking_lot::Mutex;
use ptx_abi::services::host_pages::{BITMAP_BYTES, EMPTY_BITMAP, MAP_BYTES, PAGE_BITS, REGION_BITS};

use crate::device::Device;
use crate::error::Result;

const WORDS_IN_BITMAP: u64 = BITMAP_BYTES / 4;

static STATE: Mutex<State> = Mutex::new(State { ranges: BTreeMap::new(), maps: Vec::new() });

struct State {
    /// The end of each by its start, at the addresses that kernels use. Two may share a page.
    ranges: BTreeMap<u64, u64>,
    /// Made when a GPU's first kernel needs one.
    maps: Vec<Map>,
}

struct Map {
    device: &'static Device,
    stream: Stream,
    directory: Buffer,
    /// By region.
    bitmaps: BTreeMap<u64, Buffer>,
}

/// Keeps a range in the maps for as long as it lasts.
pub struct HostPages(Range<u64>);

impl HostPages {
    pub fn mark(start: u64, size: usize) -> Self {
        let (mut state, range) = (STATE.lock(), start..start + size as u64);
        state.ranges.insert(range.start, range.end);
        state.update(&range);
        Self(range)
    }

    /// The address of a device's map.
    pub fn map(device: &'static Device) -> Result<u64> {
        let State { ranges, maps } = &mut *STATE.lock();
        if let Some(map) = maps.iter().find(|map| map.device.ordinal == device.ordinal) {
            return Ok(map.directory.address());
        }
        let stream = Stream::new(device.hip, 0, None);
        let mut map = Map { device, directory: zeros(&stream, MAP_BYTES)?, stream, bitmaps: BTreeMap::new() };
        ranges.iter().try_for_each(|(&start, &end)| map.update(ranges, &(start..end)))?;
        Ok(maps.push_mut(map).directory.address())
    }
}

impl Drop for HostPages {
    fn drop(&mut self) {
        let mut state = STATE.lock();
        state.ranges.remove(&self.0.start);
        state.update(&self.0);
    }
}

impl State {
    /// A device whose map is wrong cannot go on.
    fn update(&mut self, changed: &Range<u64>) {
        for map in &mut self.maps {
            map.update(&self.ranges, changed).unwrap_or_else(|error| map.device.fail(error));
        }
    }
}

impl Map {
    fn update(&mut self, ranges: &BTreeMap<u64, u64>, changed: &Range<u64>) -> Result<()> {
        let word_of = |address: u64| address >> PAGE_BITS >> 5;
        for region in changed.start >> REGION_BITS..=(changed.end - 1) >> REGION_BITS {
            let first = region * WORDS_IN_BITMAP;
            let words = word_of(changed.start).max(first)..(word_of(changed.end - 1) + 1).min(first + WORDS_IN_BITMAP);
            let bitmap = match self.bitmaps.entry(region) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let bitmap = zeros(&self.stream, BITMAP_BYTES)?;
                    let distance = bitmap.address().wrapping_sub(self.directory.address() + EMPTY_BITMAP);
                    self.directory.write(&self.stream, 8 * region as usize, &distance.to_le_bytes())?;
                    place.insert(bitmap)
                }
            };
            let offset = 4 * (words.start - first) as usize;
            bitmap.write(&self.stream, offset, &bits(ranges, 32 * words.start..32 * words.end))?;
        }
        Ok(())
    }
}

fn zeros(stream: &Stream, size: u64) -> Result<Buffer> {
    let buffer = Buffer::device(stream.device(), size as usize)?;
    buffer.initialize(stream, &[])?;
    Ok(buffer)
}

/// A bit for each of these pages, which is set if a range touches it.
fn bits(ranges: &BTreeMap<u64, u64>, pages: Range<u64>) -> Vec<u8> {
    let mut bytes = vec![0; (pages.end - pages.start).div_ceil(8) as usize];
    let near = ranges.range(..pages.end << PAGE_BITS).rev().take_while(|&(_, &end)| end > pages.start << PAGE_BITS);
    for (start, end) in near {
        for page in (start >> PAGE_BITS).max(pages.start)..end.div_ceil(1 << PAGE_BITS).min(pages.end) {
            let bit = (page - pages.start) as usize;
            bytes[bit / 8] |= 1 << (bit % 8);
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_set_if_any_range_touches_it() {
        let ranges = BTreeMap::from([(0x1000, 0x9001), (0x9800, 0x9900), (0xf000, 0x10000), (0x17fff, 0x40000)]);
        assert_eq!(bits(&ranges, 8..24), [0b1000_0011, 0b1000_0000]);
    }
}
