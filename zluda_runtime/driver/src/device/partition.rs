//! A set of one device's multiprocessors.

use cuda_api::CUdevice;

use super::Device;
use crate::error::Result;

/// Room for 512 multiprocessors.
pub type Mask = [u32; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    pub device: CUdevice,
    pub mask: Mask,
}

impl Partition {
    pub fn whole(device: &Device) -> Result<Self> {
        Ok(Self::of(device.ordinal, 0..device.multiprocessors()?))
    }

    fn of(device: CUdevice, members: impl IntoIterator<Item = u32>) -> Self {
        let mut mask = Mask::default();
        for member in members.into_iter().filter(|&member| (member as usize) < 8 * size_of::<Mask>()) {
            mask[member as usize / 32] |= 1 << (member % 32);
        }
        Self { device, mask }
    }

    fn members(self) -> impl Iterator<Item = u32> {
        (0..8 * size_of::<Mask>() as u32)
            .filter(move |&member| self.mask[member as usize / 32] >> (member % 32) & 1 == 1)
    }

    /// The mask for HIP. An MI300 deals both the mask's bits and a launch's blocks out among its dies, so a partition
    /// that has nothing on some die borrows a multiprocessor there.
    pub fn queue_mask(self, dies: u32) -> Mask {
        let bare = (0..dies).filter(|&die| self.members().all(|member| member % dies != die));
        Self::of(self.device, self.members().chain(bare)).mask
    }

    pub fn count(&self) -> u32 {
        self.mask.iter().map(|word| word.count_ones()).sum()
    }

    /// Splits off its first `count` members, if it has so many.
    pub fn take(&mut self, count: u32) -> Option<Self> {
        let taken =
            Some(Self::of(self.device, self.members().take(count as usize))).filter(|part| part.count() == count)?;
        *self = Self::of(self.device, self.members().skip(count as usize));
        Some(taken)
    }

    /// Both together, unless they overlap or are of different devices.
    pub fn join(self, other: Self) -> Option<Self> {
        let both = Self::of(self.device, self.members().chain(other.members()));
        (self.device == other.device && both.count() == self.count() + other.count()).then_some(both)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_disjoint_and_join_to_the_whole() {
        let whole = Partition::of(0, 0..304);
        let mut rest = whole;
        let (first, second) = (rest.take(40).unwrap(), rest.take(100).unwrap());
        assert_eq!((second, rest.take(165)), (Partition::of(0, 40..140), None));
        assert_eq!(first.join(rest).and_then(|part| part.join(second)), Some(whole));
        assert_eq!(first.join(whole), None);
    }

    #[test]
    fn a_queue_has_a_multiprocessor_on_every_die() {
        let mask = |members, dies| Partition::of(0, members).queue_mask(dies)[0];
        assert_eq!([mask(10..12, 8), mask(4..12, 8), mask(10..12, 1)], [0xcf3, 0xff0, 0xc00]);
        // An MI300A, where bits 10 and 11 are on dies 4 and 5.
        assert_eq!([mask(10..12, 6), mask(8..12, 6), mask(6..12, 6)], [0xc0f, 0xf03, 0xfc0]);
    }
}
