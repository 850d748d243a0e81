//! Self-attention over one text, in f32.
//!
//! A vector's lanes hold different queries, so the softmax needs no sum across lanes.

use std::ops::Range;

use rten_simd::Isa;
use rten_simd::ops::{BitOps, FloatOps, NumOps};

use super::{Buffer, curves};

/// Queries that are scored together: the lanes of the widest vector.
const QUERIES: usize = 16;
/// Rows of one small matrix product.
const TILE: usize = 8;
/// Rows that must follow a text's last, because keys are read a tile at a time. They change nothing.
pub const SPARE_ROWS: usize = TILE;
/// A key that scores this far below the best gets no weight at all.
const NEGLIGIBLE: f32 = -64.0;

/// One text's projections.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    /// For each token: its query, key and value, each `width` long. Queries are scaled already,
    /// so that a score is the base-2 logarithm of a weight.
    pub rows: &'a [f32],
    /// The distance between rows.
    pub stride: usize,
    pub tokens: usize,
    pub width: usize,
    pub head_width: usize,
    /// How many tokens to either side a token sees.
    pub reach: usize,
}

simd_fn! {
    /// Fills `out` with the context of the tokens from `from` on, as many as it has rows for.
    pub fn attend<'a>(isa, text: Text<'a>, from: usize, scratch: &'a mut Buffer<f32>, out: &'a mut [f32]) {
        let (floats, lanes) = (isa.f32(), isa.f32().len());
        let Text { rows, stride, tokens, width, head_width, reach } = text;
        let (transposed, scores) =
            scratch.take((head_width + tokens + TILE) * QUERIES).split_at_mut(head_width * QUERIES);
        for head in (0..width).step_by(head_width) {
            for (block, out) in out.chunks_mut(QUERIES * width).enumerate() {
                let (first, count) = (from + block * QUERIES, out.len() / width);
                let keys = first.saturating_sub(reach)..tokens.min(first + count + reach);
                for query in 0..count {
                    let values = &rows[(first + query) * stride + head..][..head_width];
                    for (column, value) in transposed.as_chunks_mut::<QUERIES>().0.iter_mut().zip(values) {
                        column[query % QUERIES] = *value;
                    }
                }

                let mut totals = [0.0; QUERIES];
                for lane in (0..count).step_by(lanes) {
                    for key in keys.clone().step_by(TILE) {
                        let left = (&rows[key * stride + width + head..], stride, 1);
                        let tile = product(isa, left, (&transposed[lane..], QUERIES), head_width);
                        let scores = &mut scores[(key - keys.start) * QUERIES + lane..];
                        for (row, sums) in tile.into_iter().enumerate() {
                            floats.store(sums, &mut scores[row * QUERIES..]);
                        }
                    }
                    let scores = &mut scores[..keys.len() * QUERIES];
                    if reach < tokens {
                        hide_distant(isa, scores, lane, first + lane, keys.clone(), reach);
                    }
                    floats.store(exponentiate(isa, scores, lane), &mut totals[lane..]);
                }

                let values = &rows[keys.start * stride + 2 * width + head..];
                for query in (0..count).step_by(TILE) {
                    for at in (0..head_width).step_by(lanes) {
                        let left = (&scores[query..], 1, QUERIES);
                        let tile = product(isa, left, (&values[at..], stride), keys.len());
                        for (row, sums) in tile.into_iter().enumerate() {
                            if query + row < count {
                                let context = floats.mul(sums, floats.splat(totals[query + row]));
                                floats.store(context, &mut out[(query + row) * width + head + at..]);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// A tile of `left` (with its row and column strides) times one vector's width of `right`.
#[inline(always)]
fn product<I: Isa>(
    isa: I,
    (left, row_stride, column_stride): (&[f32], usize, usize),
    (right, right_stride): (&[f32], usize),
    depth: usize,
) -> [I::F32; TILE] {
    let floats = isa.f32();
    assert!((TILE - 1) * row_stride + (depth - 1) * column_stride < left.len());
    assert!((depth - 1) * right_stride + floats.len() <= right.len());
    let (mut left, mut right) = (left.as_ptr(), right.as_ptr());
    let mut sums = [floats.zero(); TILE];
    for _ in 0..depth {
        // SAFETY: the assertions cover the last element that is read of each.
        unsafe {
            let vector = floats.load_ptr(right);
            unroll!(row in [0, 1, 2, 3, 4, 5, 6, 7] {
                let value = *left.wrapping_add(row.wrapping_mul(row_stride));
                sums[row] = floats.mul_add(floats.splat(value), vector, sums[row]);
            });
        }
        (left, right) = (left.wrapping_add(column_stride), right.wrapping_add(right_stride));
    }
    sums
}

/// Sinks the score of each key that lies more than `reach` from its query.
#[inline(always)]
fn hide_distant<I: Isa>(
    isa: I,
    scores: &mut [f32],
    lane: usize,
    first_query: usize,
    keys: Range<usize>,
    reach: usize,
) {
    let floats = isa.f32();
    let queries: [f32; QUERIES] = std::array::from_fn(|lane| (first_query + lane) as f32);
    let (queries, limit) = (floats.load(&queries), floats.splat(reach as f32));
    for (key, scores) in keys.zip(scores.chunks_exact_mut(QUERIES)) {
        let near = floats.le(floats.abs(floats.sub(queries, floats.splat(key as f32))), limit);
        let kept = floats.select(floats.load(&scores[lane..]), floats.splat(f32::MIN), near);
        floats.store(kept, &mut scores[lane..]);
    }
}

/// Turns one vector's width of `scores` into weights, and returns what scales them to sum to one.
#[inline(always)]
fn exponentiate<I: Isa>(isa: I, scores: &mut [f32], lane: usize) -> I::F32 {
    let floats = isa.f32();
    let mut best = floats.splat(f32::MIN);
    for scores in scores.chunks_exact(QUERIES) {
        best = floats.max(best, floats.load(&scores[lane..]));
    }
    let mut total = floats.zero();
    for scores in scores.chunks_exact_mut(QUERIES) {
        let gap = floats.sub(floats.load(&scores[lane..]), best);
        let counts = floats.gt(gap, floats.splat(NEGLIGIBLE));
        let weight = floats.select(curves::exp2(isa, gap), floats.zero(), counts);
        total = floats.add(total, weight);
        floats.store(weight, &mut scores[lane..]);
    }
    floats.div(floats.one(), total)
}
