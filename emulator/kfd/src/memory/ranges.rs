//! A map from disjoint address ranges to values. Changing part of a range splits it.

use std::collections::BTreeMap;
use std::ops::Range;

pub struct RangeMap<V> {
    /// By start: the end, and the value.
    entries: BTreeMap<u64, (u64, V)>,
}

impl<V> Default for RangeMap<V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new() }
    }
}

impl<V: Clone> RangeMap<V> {
    pub fn get(&self, address: u64) -> Option<(Range<u64>, &V)> {
        let (&start, (end, value)) = self.entries.range(..=address).next_back()?;
        (address < *end).then_some((start..*end, value))
    }

    pub fn overlaps(&self, range: Range<u64>) -> bool {
        self.entries.range(..range.end).next_back().is_some_and(|(_, (end, _))| *end > range.start)
    }

    pub fn insert(&mut self, range: Range<u64>, value: V) {
        if !range.is_empty() {
            self.remove(range.clone());
            self.entries.insert(range.start, (range.end, value));
        }
    }

    pub fn remove(&mut self, range: Range<u64>) {
        self.split_at(range.start);
        self.split_at(range.end);
        while let Some((&start, _)) = self.entries.range(range.clone()).next() {
            self.entries.remove(&start);
        }
    }

    /// Cuts `range` into the pieces that have one value each, or none.
    pub fn pieces(&self, range: Range<u64>) -> Vec<(Range<u64>, Option<V>)> {
        let mut pieces = Vec::new();
        let mut start = range.start;
        while start < range.end {
            let (end, value) = match self.get(start) {
                Some((found, value)) => (found.end, Some(value.clone())),
                None => (self.entries.range(start..).next().map_or(range.end, |(&next, _)| next), None),
            };
            pieces.push((start..end.min(range.end), value));
            start = end;
        }
        pieces
    }

    /// As `insert`, but makes one range with the neighbours that have the same value.
    pub fn merge(&mut self, range: Range<u64>, value: V)
    where
        V: PartialEq,
    {
        let alike = |address| self.get(address).filter(|(_, other)| **other == value).map(|(range, _)| range);
        let start = range.start.checked_sub(1).and_then(alike).map_or(range.start, |before| before.start);
        let end = alike(range.end).map_or(range.end, |after| after.end);
        self.insert(start..end, value);
    }

    fn split_at(&mut self, address: u64) {
        if let Some((_, (end, value))) = self.entries.range_mut(..address).next_back()
            && *end > address
        {
            let tail = (std::mem::replace(end, address), value.clone());
            self.entries.insert(address, tail);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changing_the_middle_keeps_both_ends() {
        let mut map = RangeMap::default();
        map.insert(10..50, 'a');
        map.insert(20..30, 'b');
        map.remove(25..40);
        let expected = [(5..10, None), (10..20, Some('a')), (20..25, Some('b')), (25..40, None), (40..45, Some('a'))];
        assert_eq!(map.pieces(5..45), expected);
        assert_eq!(map.get(50), None);
    }

    #[test]
    fn equal_neighbours_merge() {
        let mut map = RangeMap::default();
        map.merge(0..10, 'a');
        map.merge(20..30, 'a');
        map.merge(30..40, 'b');
        map.merge(10..20, 'a');
        assert_eq!(map.get(15), Some((0..30, &'a')));
    }
}
