//! One forward pass over some texts, packed end to end without padding.

use std::ops::Range;

use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use rayon::prelude::*;

use super::file::Reader;
use super::kernels::Buffer;
use super::kernels::attention::{self, SPARE_ROWS};
use super::kernels::rows::{self, Quantized, add};
use super::network::{Layer, Linear, Network, Norm, Pooling};

/// Tokens that pass through a linear layer together: few enough for their rows to stay in L2.
const BLOCK_TOKENS: usize = 96;
/// Whole tiles of the matrix kernels run fastest.
const TILE_TOKENS: usize = 6;
/// Added to the rows of queries, keys and values, so that a column does not crowd one cache set.
const ROW_PADDING: usize = 16;

/// The working memory of a pass, kept for the next.
#[derive(Default)]
pub struct Scratch {
    /// Every token's query, key and value: all that shares need from each other.
    projections: Buffer<f32>,
    shares: Vec<Share>,
}

/// A run of tokens that one thread takes through every layer.
#[derive(Default)]
struct Share {
    tokens: Range<usize>,
    /// The rows in `stream`: one for each token, until the last layer drops those not pooled.
    rows: usize,
    stream: Buffer<f32>,
    context: Buffer<f32>,
    inner: Buffer<f32>,
    scores: Buffer<f32>,
    sums: Buffer<i32>,
    input: Quantized,
}

pub struct Pass<'a> {
    pub network: &'a Network,
    pub file: &'a Reader,
    /// Token ids. No text is empty, or longer than the network's `max_tokens`.
    pub texts: &'a [Vec<u32>],
}

impl Pass<'_> {
    /// Writes a unit vector for each text, using up to `threads` of the current pool.
    pub fn run(&self, threads: usize, scratch: &mut Scratch, out: &mut [f32]) {
        let (layers, stride) = (&self.network.layers, self.projection_stride());
        let tokens: usize = self.texts.iter().map(Vec::len).sum();
        let projections = scratch.projections.take((tokens + SPARE_ROWS) * stride);
        scratch.shares.resize_with(threads.max(scratch.shares.len()), Share::default);
        let mut shares: Vec<_> = divide(tokens, threads)
            .zip(&mut scratch.shares)
            .map(|(tokens, share)| {
                (share.rows, share.tokens) = (tokens.len(), tokens);
                share
            })
            .collect();
        let share_len = shares[0].rows * stride;
        for (depth, layer) in layers.iter().enumerate() {
            let outs = projections.chunks_mut(share_len);
            for_each(shares.iter_mut().zip(outs).collect(), |(share, out)| {
                if depth == 0 {
                    self.look_up(share);
                }
                self.project(layer, share, out);
            });
            // Past the last keys and values, only the pooled tokens matter.
            let first_only = self.network.pooling == Pooling::First && depth + 1 == layers.len();
            for_each(shares.iter_mut().collect(), |share| {
                self.attend(layer, projections, first_only, share);
                self.feed_forward(layer, share);
            });
        }
        self.pool(shares, out);
    }

    fn projection_stride(&self) -> usize {
        3 * self.network.width + ROW_PADDING
    }

    /// The position within its text, and the id, of each of `tokens`.
    fn tokens(&self, tokens: &Range<usize>) -> impl Iterator<Item = (usize, &u32)> + use<'_> {
        let all = self.texts.iter().flat_map(|text| text.iter().enumerate());
        all.take(tokens.end).skip(tokens.start)
    }

    fn look_up(&self, share: &mut Share) {
        let (Network { embeddings, positions, .. }, width) = (self.network, self.network.width);
        let mut halves = vec![0u16; width];
        let rows = share.stream.take(share.rows * width).chunks_exact_mut(width);
        for ((position, &id), row) in self.tokens(&share.tokens).zip(rows) {
            self.file.read(embeddings, id as usize * width, &mut halves);
            halves.reinterpret_cast::<f16>().convert_to_f32_slice(row);
            if let Some(positions) = positions {
                add(row, &self.file.get(positions)[position * width..]);
            }
        }
    }

    /// Writes the queries, keys and values of the share's tokens.
    fn project(&self, layer: &Layer, share: &mut Share, out: &mut [f32]) {
        let (Network { width, head_width, .. }, stride) = (self.network, self.projection_stride());
        let Share { tokens, stream, inner, sums, input, .. } = share;
        let stream = stream.take(tokens.len() * width);
        for block in blocks(tokens.len()) {
            self.feed(&layer.attention_norm, rows_of(stream, &block, *width), inner, input);
            self.apply(&layer.project, input, sums, rows_of(out, &block, stride));
        }
        if let Some(table) = layer.rotation {
            let turns = self.file.get(&self.network.rotations[table]);
            for ((position, _), row) in self.tokens(tokens).zip(out.chunks_exact_mut(stride)) {
                rows::rotate(&mut row[..2 * width], &turns[position * head_width..][..*head_width]);
            }
        }
    }

    /// Fills the context of the share's tokens, or with `first_only`, of those that open a text.
    fn attend(&self, layer: &Layer, projections: &[f32], first_only: bool, share: &mut Share) {
        let (&Network { width, head_width, .. }, stride) = (self.network, self.projection_stride());
        let stream = share.stream.take(share.rows * width);
        let context = share.context.take(share.rows * width);
        let (mut start, mut kept) = (0, 0);
        for tokens in self.texts.iter().map(Vec::len) {
            let end = start + if first_only { 1 } else { tokens };
            let queries = start.max(share.tokens.start)..end.min(share.tokens.end);
            if !queries.is_empty() {
                let (rows, reach) = (&projections[start * stride..], layer.reach.unwrap_or(tokens));
                let text = attention::Text { rows, stride, tokens, width, head_width, reach };
                let out = rows_of(context, &(kept..kept + queries.len()), width);
                attention::attend(text, queries.start - start, &mut share.scores, out);
                if first_only {
                    let row = start - share.tokens.start;
                    stream.copy_within(row * width..(row + 1) * width, kept * width);
                }
                kept += queries.len();
            }
            start += tokens;
        }
        share.rows = kept;
    }

    /// Adds the context to the stream, and then the feed-forward block's result.
    fn feed_forward(&self, layer: &Layer, share: &mut Share) {
        let &Network { width, inner_width, .. } = self.network;
        let Share { rows, stream, context, inner, sums, input, .. } = share;
        let (stream, context) = (stream.take(*rows * width), context.take(*rows * width));
        for block in blocks(*rows) {
            let stream = rows_of(stream, &block, width);
            input.set(rows_of(context, &block, width), width);
            self.apply(&layer.merge, input, sums, stream);
            self.feed(&layer.feed_forward_norm, stream, inner, input);
            let inner = inner.take(block.len() * inner_width);
            self.apply(&layer.expand, input, sums, inner);
            input.set(inner, inner_width);
            self.apply(&layer.contract, input, sums, stream);
        }
    }

    fn pool(&self, shares: Vec<&mut Share>, out: &mut [f32]) {
        let Network { final_norm, width, pooling, .. } = self.network;
        let mut rows = shares.into_iter().flat_map(|share| {
            let stream = share.stream.take(share.rows * width);
            self.normalize(final_norm, stream);
            stream.chunks_exact(*width)
        });
        for (text, vector) in self.texts.iter().zip(out.chunks_exact_mut(*width)) {
            vector.fill(0.0);
            let pooled = if *pooling == Pooling::First { 1 } else { text.len() };
            rows.by_ref().take(pooled).for_each(|row| add(vector, row));
            let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            vector.iter_mut().for_each(|x| *x /= length);
        }
    }

    fn apply(&self, layer: &Linear, input: &Quantized, sums: &mut Buffer<i32>, out: &mut [f32]) {
        self.network.bind(self.file, layer).apply(input, sums, out);
    }

    fn normalize(&self, norm: &Norm, rows: &mut [f32]) {
        rows::normalize(rows, self.file.get(&norm.gain), self.file.get(&norm.bias), norm.epsilon);
    }

    /// Normalises `stream` into the `input` of the block that follows.
    fn feed(
        &self,
        norm: &Norm,
        stream: &mut [f32],
        spare: &mut Buffer<f32>,
        input: &mut Quantized,
    ) {
        let rows = if norm.replaces {
            stream
        } else {
            let copy = spare.take(stream.len());
            copy.copy_from_slice(stream);
            copy
        };
        self.normalize(norm, rows);
        input.set(rows, self.network.width);
    }
}

/// Works on `items` in parallel. A single one is done here, without starting a pool.
fn for_each<T: Send>(items: Vec<T>, work: impl Fn(T) + Send + Sync) {
    if items.len() > 1 {
        items.into_par_iter().for_each(work)
    } else {
        items.into_iter().for_each(work)
    }
}

/// Divides `tokens` into at most `count` runs of one length, but for the last.
fn divide(tokens: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    let len = tokens.div_ceil(count).max(1);
    (0..tokens).step_by(len).map(move |start| start..tokens.min(start + len))
}

/// Divides `tokens` into even blocks of whole tiles, none over [`BLOCK_TOKENS`].
fn blocks(tokens: usize) -> impl Iterator<Item = Range<usize>> {
    divide(tokens.div_ceil(TILE_TOKENS), tokens.div_ceil(BLOCK_TOKENS).max(1))
        .map(move |tiles| tiles.start * TILE_TOKENS..tokens.min(tiles.end * TILE_TOKENS))
}

fn rows_of<'a>(matrix: &'a mut [f32], rows: &Range<usize>, stride: usize) -> &'a mut [f32] {
    &mut matrix[rows.start * stride..rows.end * stride]
}
