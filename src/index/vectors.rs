//! Unit vectors in int8, and the exact scan over them.

use std::ops::Range;

use rten_simd::{Isa, SimdOp};

/// A query is held in 12 bits, so that a sum over 8,000 dimensions still fits an `i32`.
const QUERY_RANGE: f32 = 2047.0;

/// Runs `work` compiled for the CPU at hand, so that its plain loops are vectorised for it. That
/// holds for whatever is inlined into it.
pub(crate) fn with_best_simd<T>(work: impl FnOnce() -> T) -> T {
    struct Op<Work>(Work);
    impl<T, Work: FnOnce() -> T> SimdOp for Op<Work> {
        type Output = T;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }
    Op(work).dispatch()
}

fn scale_for(vector: &[f32], range: f32) -> f32 {
    vector.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / range
}

/// Writes `vector` as bytes, and gives the scale that restores it.
pub(super) fn quantize(vector: &[f32], bytes: &mut [i8]) -> f32 {
    let scale = scale_for(vector, 127.0);
    for (byte, value) in bytes.iter_mut().zip(vector) {
        *byte = (value / scale).round() as i8;
    }
    scale
}

/// A vector made ready for comparing with stored ones.
pub(crate) struct Probe {
    values: Vec<i16>,
    scale: f32,
}

impl Probe {
    pub fn new(vector: &[f32]) -> Self {
        let scale = scale_for(vector, QUERY_RANGE);
        Self { values: vector.iter().map(|value| (value / scale).round() as i16).collect(), scale }
    }
}

/// Some stored vectors, one to a row.
#[derive(Clone, Copy)]
pub(crate) struct Vectors<'a> {
    pub(super) values: &'a [i8],
    pub(super) scales: &'a [f32],
    pub(super) dimension: usize,
}

impl Vectors<'_> {
    #[inline(always)]
    fn row(&self, row: usize) -> (&[i8], f32) {
        let values = self.values.get(row * self.dimension..(row + 1) * self.dimension);
        (values.unwrap_or(&[]), self.scales.get(row).copied().unwrap_or(0.0))
    }

    pub fn restore(&self, row: usize) -> Vec<f32> {
        let (values, scale) = self.row(row);
        values.iter().map(|&value| f32::from(value) * scale).collect()
    }

    pub fn probe(&self, row: usize) -> Probe {
        let (values, scale) = self.row(row);
        Probe { values: values.iter().map(|&value| value.into()).collect(), scale }
    }

    pub fn cosine(&self, first: usize, second: usize) -> f32 {
        let (values, scale) = self.row(first);
        self.scan(values, scale, [second].into_iter(), 0.0, |_, cosine| cosine)
    }

    /// The dot product of `probe` with each of `rows`. Integer sums give the same result on any CPU.
    pub fn dots(&self, probe: &Probe, rows: impl IntoIterator<Item = usize>) -> Vec<f32> {
        let rows = rows.into_iter();
        let dots = Vec::with_capacity(rows.size_hint().0);
        self.scan(&probe.values, probe.scale, rows, dots, |mut dots, dot| {
            dots.push(dot);
            dots
        })
    }

    /// Folds the dot products of a vector with each of `rows`.
    fn scan<Value: Copy + Into<i32>, T>(
        &self,
        probe: &[Value],
        scale: f32,
        rows: impl Iterator<Item = usize>,
        mut folded: T,
        fold: impl Fn(T, f32) -> T,
    ) -> T {
        with_best_simd(
            #[inline(always)]
            move || {
                for row in rows {
                    let (values, row_scale) = self.row(row);
                    let mut sum = 0i32;
                    for (&a, &b) in values.iter().zip(probe) {
                        sum = sum.wrapping_add(i32::from(a).wrapping_mul(b.into()));
                    }
                    folded = fold(folded, sum as f32 * row_scale * scale);
                }
                folded
            },
        )
    }

    pub(super) fn mean(&self, rows: impl Iterator<Item = usize> + Clone) -> Vec<f32> {
        let share = 1.0 / rows.clone().count().max(1) as f32;
        let mut mean = vec![0.0; self.dimension];
        for row in rows {
            mean.iter_mut().zip(self.restore(row)).for_each(|(sum, value)| *sum += share * value);
        }
        mean
    }
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use SIMD without reordering any of them.
    let (mut sums, (a, a_rest), (b, b_rest)) =
        ([0.0; 16], a.as_chunks::<16>(), b.as_chunks::<16>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

pub(crate) fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt().max(1e-6);
    vector.iter_mut().for_each(|value| *value /= length);
    vector
}

/// The `most` best of `scored`, best first. Ties go to the earlier place.
pub(crate) fn best(
    scored: impl IntoIterator<Item = (usize, f32)>,
    most: usize,
) -> Vec<(usize, f32)> {
    let order = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let (mut kept, mut floor) = (Vec::new(), f32::NEG_INFINITY);
    for item in scored {
        if item.1 >= floor {
            kept.push(item);
            if kept.len() > most.saturating_mul(4) {
                floor = kept.select_nth_unstable_by(most, order).1.1;
                kept.truncate(most);
            }
        }
    }
    kept.sort_unstable_by(order);
    kept.truncate(most);
    kept
}

/// Evenly spaced rows of `range`, at most `most` of them.
pub(super) fn spread(range: Range<usize>, most: usize) -> impl Iterator<Item = usize> + Clone {
    let count = range.len().min(most);
    (0..count).map(move |at| range.start + at * range.len() / count)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_scan_agrees_with_plain_arithmetic(pairs in vec((-0.1f32..0.1, -0.1f32..0.1), 1..500)) {
            let (a, b): (Vec<f32>, Vec<f32>) = pairs.iter().copied().unzip();
            let exact: f32 = pairs.iter().map(|(a, b)| a * b).sum();
            let mut values = vec![0; a.len()];
            let scales = [quantize(&a, &mut values)];
            let vectors = Vectors { values: &values, scales: &scales, dimension: a.len() };
            prop_assert!((vectors.dots(&Probe::new(&b), [0])[0] - exact).abs() < 2e-3);
            prop_assert!((dot(&a, &b) - exact).abs() < 1e-5);
        }

        #[test]
        fn best_agrees_with_a_full_sort(scores in vec(0u8..20, 0..200), most in 0usize..12) {
            let mut sorted: Vec<_> = scores.iter().map(|&score| f32::from(score)).enumerate().collect();
            let found = best(sorted.clone(), most);
            sorted.sort_by(|a, b| b.1.total_cmp(&a.1));
            sorted.truncate(most);
            prop_assert_eq!(found, sorted);
        }
    }
}
