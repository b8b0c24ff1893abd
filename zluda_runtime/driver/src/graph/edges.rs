//! The edges on one side of a node: an ordered map that allocates only for a second entry, which few nodes have.

use std::collections::BTreeMap;
use std::mem;

#[derive(Clone)]
pub struct Edges<K, V> {
    /// The one with the least key.
    first: Option<(K, V)>,
    rest: BTreeMap<K, V>,
}

impl<K, V> Default for Edges<K, V> {
    fn default() -> Self {
        Self { first: None, rest: BTreeMap::new() }
    }
}

impl<K: Copy + Ord, V: Copy> Edges<K, V> {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (K, V)> + Clone {
        self.first.into_iter().chain(self.rest.iter().map(|(&key, &value)| (key, value)))
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<V> {
        let (least, value) = self.first?;
        if least == key { Some(value) } else { self.rest.get(&key).copied() }
    }

    /// The key must be new.
    pub fn insert(&mut self, key: K, value: V) {
        match &mut self.first {
            None => self.first = Some((key, value)),
            Some(first) => {
                let (key, value) = if key < first.0 { mem::replace(first, (key, value)) } else { (key, value) };
                self.rest.insert(key, value);
            }
        }
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        if self.first?.0 != key {
            return self.rest.remove(&key);
        }
        mem::replace(&mut self.first, self.rest.pop_first()).map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_an_ordered_map() {
        let (mut edges, mut map) = (Edges::default(), BTreeMap::new());
        for (value, key) in [3, 3, 5, 1, 4, 1, 9, 4, 2, 5, 9, 2, 7].into_iter().enumerate() {
            assert_eq!(edges.get(key), map.get(&key).copied());
            match map.remove(&key) {
                Some(old) => assert_eq!(edges.remove(key), Some(old)),
                None => {
                    assert_eq!(edges.remove(key), map.insert(key, value));
                    edges.insert(key, value);
                }
            }
            assert!(edges.iter().eq(map.clone()));
        }
    }
}
