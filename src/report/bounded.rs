//! Collections that stay the same size however long the log is.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The entries with the lowest keys. An entry that is there at the end was never dropped.
pub(super) struct Lowest<K, V> {
    entries: BTreeMap<K, V>,
    capacity: usize,
}

impl<K: Ord, V> Lowest<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: BTreeMap::new(), capacity }
    }

    /// The entry for `key`, made if need be, unless the key is too high to keep.
    pub fn entry(&mut self, key: K, make: impl FnOnce() -> V) -> Option<&mut V> {
        if self.is_full() {
            if self.entries.last_key_value().is_none_or(|(highest, _)| key > *highest) {
                return None;
            }
            if !self.entries.contains_key(&key) {
                self.entries.pop_last();
            }
        }
        Some(self.entries.entry(key).or_insert_with(make))
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= self.capacity
    }

    pub fn into_entries(self) -> BTreeMap<K, V> {
        self.entries
    }
}

/// Counts by key. They are exact up to `capacity` keys; beyond, the rarer half is forgotten.
pub(super) struct Frequent<K, V> {
    entries: FxHashMap<K, (usize, V)>,
    capacity: usize,
}

impl<K: Hash + Eq, V> Frequent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: FxHashMap::default(), capacity }
    }

    pub fn add(&mut self, key: K, make: impl FnOnce() -> V) {
        if self.entries.len() >= self.capacity && !self.entries.contains_key(&key) {
            let mut counts: Vec<usize> = self.entries.values().map(|&(count, _)| count).collect();
            let median = *counts.select_nth_unstable(self.capacity / 2).1;
            self.entries.retain(|_, (count, _)| *count > median);
        }
        self.entries.entry(key).or_insert_with(|| (0, make())).0 += 1;
    }

    /// Most frequent first, then by key.
    pub fn into_sorted(self) -> Vec<(K, usize, V)>
    where
        K: Ord,
    {
        let mut entries: Vec<_> =
            self.entries.into_iter().map(|(key, (count, value))| (key, count, value)).collect();
        entries.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_keys_keep_exact_counts() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut lowest, mut all) = (Lowest::new(20), BTreeMap::new());
        for key in (0..5_000).map(|_| random.u16(..300)) {
            *all.entry(key).or_insert(0) += 1;
            if let Some(count) = lowest.entry(key, || 0) {
                *count += 1;
            }
        }
        assert_eq!(lowest.into_entries(), all.into_iter().take(20).collect());
    }

    #[test]
    fn a_frequent_key_outlasts_many_rare_ones() {
        let mut frequent = Frequent::new(100);
        for key in 0..10_000 {
            frequent.add(if key % 10 == 0 { 0 } else { key }, || ());
        }
        let entries = frequent.into_sorted();
        assert_eq!(entries[0], (0, 1_000, ()));
        assert!(entries.len() <= 100);
    }
}
