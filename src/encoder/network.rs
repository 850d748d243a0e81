//! The transformer that both model families are converted to.

use serde::{Deserialize, Serialize};

use super::file::{Array, Reader};
use super::kernels::Buffer;
use super::kernels::linear::{self, Columns, Finish, Kernel, Packed};
use super::kernels::rows::Quantized;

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

impl Network {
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

    pub fn bind<'a>(&self, file: &'a Reader, layer: &'a Linear) -> linear::Linear<'a> {
        linear::Linear {
            kernel: self.kernel,
            weights: file.get(&layer.weights),
            columns: file.get(&layer.columns),
            packed: &layer.packed,
            finish: layer.finish,
        }
    }
}
