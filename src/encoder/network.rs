//! The transformer that both model families are converted to, and its forward pass.

use std::ops::Range;

use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use serde::{Deserialize, Serialize};

use super::file::{Array, Reader};
use super::kernels::Buffer;
use super::kernels::attention::{self, SPARE_ROWS};
use super::kernels::linear::{self, Columns, Finish, Kernel, Packed};
use super::kernels::rows::{self, Quantized};

/// Tokens that pass through a linear layer together: few enough for their rows to stay in L2.
const BLOCK_TOKENS: usize = 96;
/// Added to the rows of queries, keys and values, so that a column does not crowd one cache set.
const ROW_PADDING: usize = 16;

/// How the rows of a text's tokens become one vector.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pooling {
    First,
    Mean,
}

#[derive(Serialize, Deserialize)]
pub struct Network {
    pub kernel: Kernel,
    pub width: usize,
    pub head_width: usize,
    pub inner_width: usize,
    pub max_tokens: usize,
    /// A row of `f16` for each token.
    pub embeddings: Array<u16>,
    /// A row to add for each position, in models that learn them.
    pub positions: Option<Array<f32>>,
    /// Tables of cosines and sines for each position, in models that rotate instead.
    pub rotations: Vec<Array<f32>>,
    pub layers: Vec<Layer>,
    pub final_norm: Norm,
    pub pooling: Pooling,
}

#[derive(Serialize, Deserialize)]
pub struct Layer {
    pub attention_norm: Norm,
    /// Queries, keys and values at once.
    pub project: Linear,
    /// Which of [`Network::rotations`] applies.
    pub rotation: Option<usize>,
    /// How many tokens to either side attention sees, if not all.
    pub reach: Option<usize>,
    pub merge: Linear,
    pub feed_forward_norm: Norm,
    pub expand: Linear,
    pub contract: Linear,
}

/// The layer normalisation that comes before a block.
#[derive(Serialize, Deserialize)]
pub struct Norm {
    pub gain: Array<f32>,
    pub bias: Array<f32>,
    pub epsilon: f32,
    /// Whether the result also replaces the residual stream, as in BERT, or only feeds the block.
    pub replaces: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Linear {
    pub weights: Array<i8>,
    pub columns: Array<Columns>,
    pub finish: Finish,
    #[serde(skip)]
    pub packed: Packed,
}

/// The working memory of one forward pass, kept for the next.
#[derive(Default)]
pub struct Scratch {
    stream: Buffer<f32>,
    projections: Buffer<f32>,
    context: Buffer<f32>,
    inner: Buffer<f32>,
    scores: Buffer<f32>,
    sums: Buffer<i32>,
    input: Quantized,
}

impl Network {
    /// Writes a unit vector for each of `texts`, none of which is empty or over `max_tokens`.
    pub fn run(&self, file: &Reader, texts: &[Vec<u32>], scratch: &mut Scratch, out: &mut [f32]) {
        let width = self.width;
        let mut tokens = texts.iter().map(Vec::len).sum();
        self.look_up(file, texts, scratch.stream.take(tokens * width));
        for (depth, layer) in self.layers.iter().enumerate() {
            // Past the last keys and values, only the pooled tokens matter.
            let first_only = self.pooling == Pooling::First && depth + 1 == self.layers.len();
            self.project(file, layer, tokens, scratch);
            tokens = self.attend(file, layer, texts, first_only, scratch);
            self.feed_forward(file, layer, tokens, scratch);
        }
        let stream = scratch.stream.take(tokens * width);
        self.final_norm.apply(file, stream);
        let mut rows = stream.chunks_exact(width);
        for (text, vector) in texts.iter().zip(out.chunks_exact_mut(width)) {
            vector.fill(0.0);
            let pooled = if self.pooling == Pooling::First { 1 } else { text.len() };
            rows.by_ref().take(pooled).for_each(|row| add(vector, row));
            let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            vector.iter_mut().for_each(|x| *x /= length);
        }
    }

    fn look_up(&self, file: &Reader, texts: &[Vec<u32>], stream: &mut [f32]) {
        let mut halves = vec![0u16; self.width];
        let tokens = texts.iter().flat_map(|text| text.iter().enumerate());
        for ((position, &id), row) in tokens.zip(stream.chunks_exact_mut(self.width)) {
            file.read(&self.embeddings, id as usize * self.width, &mut halves);
            halves.reinterpret_cast::<f16>().convert_to_f32_slice(row);
            if let Some(positions) = &self.positions {
                add(row, &file.get(positions)[position * self.width..]);
            }
        }
    }

    fn projection_stride(&self) -> usize {
        3 * self.width + ROW_PADDING
    }

    fn project(&self, file: &Reader, layer: &Layer, tokens: usize, scratch: &mut Scratch) {
        let Scratch { stream, projections, inner, sums, input, .. } = scratch;
        let stride = self.projection_stride();
        let stream = stream.take(tokens * self.width);
        let projections = projections.take((tokens + SPARE_ROWS) * stride);
        for block in blocks(tokens) {
            layer.attention_norm.feed(file, rows_of(stream, &block, self.width), inner, input);
            self.bind(file, &layer.project).apply(
                input,
                sums,
                rows_of(projections, &block, stride),
            );
        }
    }

    /// Fills the context, and returns how many rows it and the stream now have.
    fn attend(
        &self,
        file: &Reader,
        layer: &Layer,
        texts: &[Vec<u32>],
        first_only: bool,
        scratch: &mut Scratch,
    ) -> usize {
        let (width, head_width, stride) = (self.width, self.head_width, self.projection_stride());
        let total: usize = texts.iter().map(Vec::len).sum();
        let projections = scratch.projections.take((total + SPARE_ROWS) * stride);
        let (stream, context) =
            (scratch.stream.take(total * width), scratch.context.take(total * width));
        let (mut start, mut kept) = (0, 0);
        for tokens in texts.iter().map(Vec::len) {
            let rows = &mut projections[start * stride..];
            if let Some(table) = layer.rotation {
                let turns = file.get(&self.rotations[table]).chunks_exact(head_width);
                for (row, turn) in rows.chunks_exact_mut(stride).zip(turns).take(tokens) {
                    rows::rotate(&mut row[..2 * width], turn);
                }
            }
            let reach = layer.reach.unwrap_or(tokens);
            let text = attention::Text { rows, stride, tokens, width, head_width, reach };
            let queries = kept..kept + if first_only { 1 } else { tokens };
            attention::attend(text, &mut scratch.scores, rows_of(context, &queries, width));
            if first_only {
                stream.copy_within(start * width..(start + 1) * width, kept * width);
            }
            (start, kept) = (start + tokens, queries.end);
        }
        kept
    }

    /// Adds the context to the stream, and then the feed-forward block's result.
    fn feed_forward(&self, file: &Reader, layer: &Layer, tokens: usize, scratch: &mut Scratch) {
        let Scratch { stream, context, inner, sums, input, .. } = scratch;
        let (stream, context) =
            (stream.take(tokens * self.width), context.take(tokens * self.width));
        for block in blocks(tokens) {
            let stream = rows_of(stream, &block, self.width);
            input.set(rows_of(context, &block, self.width), self.width);
            self.bind(file, &layer.merge).apply(input, sums, stream);
            layer.feed_forward_norm.feed(file, stream, inner, input);
            let inner = inner.take(block.len() * self.inner_width);
            self.bind(file, &layer.expand).apply(input, sums, inner);
            input.set(inner, self.inner_width);
            self.bind(file, &layer.contract).apply(input, sums, stream);
        }
    }

    /// Runs only the integer products for `tokens` tokens, and counts their multiplications.
    pub fn run_products_alone(&self, file: &Reader, tokens: usize) -> usize {
        let [mut narrow, mut wide]: [Quantized; 2] = Default::default();
        narrow.set(&vec![1.0; tokens * self.width], self.width);
        wide.set(&vec![1.0; tokens * self.inner_width], self.inner_width);
        let (mut sums, mut count) = (Buffer::default(), 0);
        for Layer { project, merge, expand, contract, .. } in &self.layers {
            for (layer, input) in
                [(project, &narrow), (merge, &narrow), (expand, &narrow), (contract, &wide)]
            {
                self.bind(file, layer)
                    .multiply(input, &mut sums, |tile| _ = std::hint::black_box(tile));
                count += tokens * layer.weights.len();
            }
        }
        count
    }

    fn bind<'a>(&self, file: &'a Reader, layer: &'a Linear) -> linear::Linear<'a> {
        linear::Linear {
            kernel: self.kernel,
            weights: file.get(&layer.weights),
            columns: file.get(&layer.columns),
            packed: &layer.packed,
            finish: layer.finish,
        }
    }
}

impl Norm {
    fn apply(&self, file: &Reader, rows: &mut [f32]) {
        rows::normalize(rows, file.get(&self.gain), file.get(&self.bias), self.epsilon);
    }

    /// Normalises `stream` into the `input` of the block that follows.
    fn feed(
        &self,
        file: &Reader,
        stream: &mut [f32],
        spare: &mut Buffer<f32>,
        input: &mut Quantized,
    ) {
        let rows = if self.replaces {
            stream
        } else {
            let copy = spare.take(stream.len());
            copy.copy_from_slice(stream);
            copy
        };
        self.apply(file, rows);
        input.set(rows, self.gain.len());
    }
}

/// Splits `tokens` into even blocks of at most [`BLOCK_TOKENS`].
fn blocks(tokens: usize) -> impl Iterator<Item = Range<usize>> {
    // Whole tiles of the matrix kernels run fastest.
    let size = tokens.div_ceil(tokens.div_ceil(BLOCK_TOKENS)).next_multiple_of(6);
    (0..tokens).step_by(size).map(move |start| start..tokens.min(start + size))
}

fn rows_of<'a>(matrix: &'a mut [f32], rows: &Range<usize>, stride: usize) -> &'a mut [f32] {
    &mut matrix[rows.start * stride..rows.end * stride]
}

pub fn add(sum: &mut [f32], row: &[f32]) {
    sum.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
}
