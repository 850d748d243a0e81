//! The HNSW graph of a large library.
//!
//! hnsw_rs builds it. Its bottom layer is then kept as a flat array in the index, where it is
//! searched as it lies: loading it into hnsw_rs again would take longer than many exact scans.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hnsw_rs::prelude::{Distance, Hnsw};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::vectors::{Probe, Vectors, best, spread};
use crate::progress::{Progress, Unit};

/// With fewer vectors the exact scan is as fast.
pub(super) const FEWEST_VECTORS: usize = 30_000;
const LINKS: usize = 32;
const BUILD_BREADTH: usize = 100;
const SEARCH_BREADTH: usize = 256;
/// Rows from which a search may start. They do the work of the upper layers.
const ENTRANCES: usize = 512;
/// The graph is built again once one vector in this many has come or gone.
const REBUILD_EVERY: usize = 10;
const NO_LINK: u32 = u32::MAX;

/// A row's neighbours.
pub(super) type Links = [u32; LINKS];

#[derive(Clone, Copy)]
pub(super) struct Graph<'a> {
    /// For every row of the vectors.
    pub links: &'a [Links],
    /// Rows that no link leads to, such as those added since the graph was built. All are compared.
    pub loose: &'a [u32],
}

/// A [`Graph`] as it is made.
#[derive(Default)]
pub(super) struct Linked {
    pub links: Vec<Links>,
    pub loose: Vec<u32>,
    /// Vectors that have come or gone since the graph was built.
    pub churn: usize,
}

/// A point is its row's number, so that hnsw_rs holds no copy of the vectors.
struct RowDistance<'a>(Vectors<'a>);

impl Distance<u32> for RowDistance<'_> {
    fn eval(&self, a: &[u32], b: &[u32]) -> f32 {
        (1.01 - self.0.cosine(a[0] as usize, b[0] as usize)).max(0.0)
    }
}

fn padded(neighbours: impl Iterator<Item = u32>) -> Links {
    let mut links = [NO_LINK; LINKS];
    links.iter_mut().zip(neighbours).for_each(|(link, neighbour)| *link = neighbour);
    links
}

impl Linked {
    pub fn build(vectors: Vectors, rows: &[u32], progress: &Progress) -> Self {
        let hnsw = Hnsw::new(LINKS / 2, rows.len(), 16, BUILD_BREADTH, RowDistance(vectors));
        let mut done = 0;
        for chunk in rows.chunks(4096) {
            chunk.par_iter().for_each(|&row| hnsw.insert_slice((&[row], row as usize)));
            done += chunk.len() as u64;
            progress.step("linking", Unit::Items, done, rows.len() as u64);
        }
        let mut links = vec![[NO_LINK; LINKS]; vectors.scales.len()];
        for point in hnsw.get_point_indexation() {
            let layers = point.get_neighborhood_id().into_iter().flatten();
            links[point.get_origin_id()] = padded(layers.map(|neighbour| neighbour.d_id as u32));
        }
        Self::new(links, rows, 0)
    }

    fn new(links: Vec<Links>, rows: &[u32], churn: usize) -> Self {
        let mut reached = vec![false; links.len()];
        links
            .as_flattened()
            .iter()
            .filter(|&&link| link != NO_LINK)
            .for_each(|&link| reached[link as usize] = true);
        Self {
            loose: rows.iter().copied().filter(|&row| !reached[row as usize]).collect(),
            links,
            churn,
        }
    }

    /// An earlier graph on today's rows, unless too much has changed. Rows are known by their keys.
    pub fn carried_over(
        old: Graph,
        old_keys: &[u64],
        churn: usize,
        keys: &[u64],
        rows: &[u32],
    ) -> Option<Self> {
        let mut row_of = FxHashMap::<u64, Vec<u32>>::default();
        rows.iter().rev().for_each(|&row| row_of.entry(keys[row as usize]).or_default().push(row));
        let is_linked = |links: &Links| links[0] != NO_LINK;
        let now: Vec<Option<u32>> = (old_keys.iter().zip(old.links))
            .map(|(key, links)| is_linked(links).then(|| row_of.get_mut(key)?.pop()).flatten())
            .collect();
        let kept = now.iter().flatten().count();
        let churn =
            churn + old.links.iter().filter(|links| is_linked(links)).count().saturating_sub(kept);
        if (churn + rows.len() - kept) * REBUILD_EVERY > rows.len() {
            return None;
        }
        let mut links = vec![[NO_LINK; LINKS]; keys.len()];
        for (row, old_links) in now.iter().zip(old.links) {
            if let Some(row) = row {
                links[*row as usize] =
                    padded(old_links.iter().filter_map(|&link| *now.get(link as usize)?));
            }
        }
        Some(Self::new(links, rows, churn))
    }
}

/// Orders cosines as integers. None is as low as -2.
fn rank(cosine: f32) -> u32 {
    (cosine + 2.0).to_bits()
}

impl Graph<'_> {
    /// Rows near `probe` with their cosines, in no order. The nearest are almost always among them.
    pub fn search(&self, vectors: Vectors, probe: &Probe) -> Vec<(usize, f32)> {
        let is_linked = |row: &usize| self.links[*row][0] != NO_LINK;
        let loose = self.loose.iter().map(|&row| row as usize);
        let mut seen: FxHashSet<usize> =
            FxHashSet::with_capacity_and_hasher(16 * SEARCH_BREADTH, Default::default());
        let mut next: Vec<usize> = spread(0..self.links.len(), ENTRANCES)
            .filter(is_linked)
            .chain(loose)
            .filter(|&row| seen.insert(row))
            .collect();
        let (mut found, mut frontier, mut kept) =
            (Vec::new(), BinaryHeap::new(), BinaryHeap::new());
        loop {
            for (&row, cosine) in next.iter().zip(vectors.dots(probe, next.iter().copied())) {
                if kept.len() < SEARCH_BREADTH
                    || kept.peek().is_some_and(|&Reverse(worst)| rank(cosine) > worst)
                {
                    found.push((row, cosine));
                    frontier.push((rank(cosine), row));
                    kept.push(Reverse(rank(cosine)));
                    if kept.len() > SEARCH_BREADTH {
                        kept.pop();
                    }
                }
            }
            let is_kept = |&(nearness, _): &(u32, usize)| {
                kept.peek().is_some_and(|&Reverse(worst)| nearness >= worst)
            };
            let Some((_, row)) = frontier.pop().filter(is_kept) else {
                return best(found, SEARCH_BREADTH);
            };
            let neighbours =
                self.links.get(row).into_iter().flatten().filter(|&&link| link != NO_LINK);
            next.clear();
            next.extend(neighbours.map(|&link| link as usize).filter(|&row| seen.insert(row)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::vectors::{quantize, unit};
    use super::*;

    const DIMENSION: usize = 16;

    fn vector(key: u64) -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(key);
        unit((0..DIMENSION).map(|_| random.f32() - 0.5).collect())
    }

    /// Runs `check` on the vectors of `keys`, with all their rows.
    fn with_vectors<T>(keys: &[u64], check: impl FnOnce(Vectors, &[u32]) -> T) -> T {
        let mut values = vec![0; keys.len() * DIMENSION];
        let scales: Vec<f32> = keys
            .iter()
            .zip(values.chunks_mut(DIMENSION))
            .map(|(&key, bytes)| quantize(&vector(key), bytes))
            .collect();
        check(
            Vectors { values: &values, scales: &scales, dimension: DIMENSION },
            &(0..keys.len() as u32).collect::<Vec<_>>(),
        )
    }

    fn assert_agrees_with_the_scan(linked: &Linked, vectors: Vectors) {
        for key in 10_000..10_050 {
            let probe = Probe::new(&vector(key));
            let exact =
                best(vectors.dots(&probe, 0..linked.links.len()).into_iter().enumerate(), 3);
            assert_eq!(
                best(
                    Graph { links: &linked.links, loose: &linked.loose }.search(vectors, &probe),
                    3
                ),
                exact
            );
        }
    }

    #[test]
    fn the_graph_finds_the_nearest_before_and_after_edits() {
        let before: Vec<u64> = (0..3000).collect();
        let built = with_vectors(&before, |vectors, rows| {
            let built = Linked::build(vectors, rows, &Progress::default());
            assert_agrees_with_the_scan(&built, vectors);
            built
        });
        let carry = |keys: &[u64], rows: &[u32]| {
            Linked::carried_over(
                Graph { links: &built.links, loose: &built.loose },
                &before,
                0,
                keys,
                rows,
            )
        };
        // The new vectors are the probes themselves, so each must be found.
        let after: Vec<u64> = (10_000..10_050).chain(100..3000).collect();
        with_vectors(&after, |vectors, rows| {
            assert_agrees_with_the_scan(&carry(&after, rows).unwrap(), vectors)
        });
        let halved: Vec<u64> = (0..1500).collect();
        assert!(with_vectors(&halved, |_, rows| carry(&halved, rows)).is_none());
    }
}
