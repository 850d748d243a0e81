//! ModernBERT: rotary positions, local and global layers, and a gated feed-forward block.

use serde::Deserialize;

use super::Shape;
use super::checkpoint::{Checkpoint, Dense};
use crate::encoder::Error;
use crate::encoder::kernels::linear::{Finish, PANEL};
use crate::encoder::network::{Layer, Network};
use crate::encoder::source::{CONFIG, Source};

#[derive(Deserialize)]
struct Config {
    norm_eps: f32,
    local_attention: usize,
    // transformers 4 writes these three,
    global_attn_every_n_layers: Option<usize>,
    global_rope_theta: Option<f32>,
    local_rope_theta: Option<f32>,
    // and transformers 5 these two.
    layer_types: Option<Vec<String>>,
    rope_parameters: Option<RopeByLayerType>,
}

#[derive(Deserialize)]
struct RopeByLayerType {
    full_attention: Rope,
    sliding_attention: Rope,
}

#[derive(Deserialize)]
struct Rope {
    rope_theta: f32,
    rope_type: Option<String>,
}

impl Config {
    fn is_local(&self, depth: usize) -> bool {
        match self.layer_types.as_ref().and_then(|types| types.get(depth)) {
            Some(kind) => kind == "sliding_attention",
            None => !depth.is_multiple_of(self.global_attn_every_n_layers.unwrap_or(3)),
        }
    }

    /// The bases of the global and the local rotation, unless they are of some other kind.
    fn thetas(&self) -> Option<[f32; 2]> {
        let Some(ropes) = &self.rope_parameters else {
            let global = self.global_rope_theta?;
            return Some([global, self.local_rope_theta.unwrap_or(global)]);
        };
        let theta = |rope: &Rope| {
            rope.rope_type.as_ref().is_none_or(|kind| kind == "default").then_some(rope.rope_theta)
        };
        Some([theta(&ropes.full_attention)?, theta(&ropes.sliding_attention)?])
    }
}

pub fn convert(source: &Source, shape: &Shape, mut from: Checkpoint) -> Result<Network, Error> {
    let config: Config = source.json(CONFIG)?;
    let thetas =
        config.thetas().ok_or_else(|| source.unsupported(CONFIG, "this position encoding"))?;
    let &Shape { width, head_width, inner_width, max_tokens, pooling, .. } = shape;
    let epsilon = config.norm_eps;

    let embeddings = from.embeddings("embeddings.tok_embeddings.weight", width)?;
    let rotations = thetas.map(|theta| from.writer.array(&rotation_table(theta, shape))).into();
    let mut layers = Vec::new();
    for depth in 0..shape.layers {
        let name = |part: &str| format!("layers.{depth}.{part}");
        let project = from.dense(&name("attn.Wqkv"), width, 3 * width)?;
        let merge = from.dense(&name("attn.Wo"), width, width)?;
        let expand = from.dense(&name("mlp.Wi"), width, 2 * inner_width)?;
        let contract = from.dense(&name("mlp.Wo"), inner_width, width)?;
        let local = config.is_local(depth);
        layers.push(Layer {
            // The first layer has no norm of its own: that of the embeddings serves.
            attention_norm: match depth {
                0 => from.norm("embeddings.norm", width, epsilon, true)?,
                _ => from.norm(&name("attn_norm"), width, epsilon, false)?,
            },
            project: from.linear(project.scale_queries(shape), Finish::Store),
            rotation: Some(usize::from(local)),
            reach: local.then_some(max_tokens.min(config.local_attention / 2)),
            merge: from.linear(merge, Finish::Add),
            feed_forward_norm: from.norm(&name("mlp_norm"), width, epsilon, false)?,
            expand: from.linear(pair_with_gates(&expand, width), Finish::Gate(shape.activation)),
            contract: from.linear(contract, Finish::Add),
        });
    }
    Ok(Network {
        kernel: from.kernel,
        width,
        head_width,
        inner_width,
        max_tokens,
        embeddings,
        positions: None,
        rotations,
        layers,
        final_norm: from.norm("final_norm", width, epsilon, true)?,
        pooling,
    })
}

/// For each position, the cosines and then the sines of its angles.
fn rotation_table(theta: f32, shape: &Shape) -> Vec<f32> {
    let half = shape.head_width / 2;
    let mut table = Vec::new();
    for position in 0..shape.max_tokens {
        let angles = (0..half).map(|i| position as f32 / theta.powf(i as f32 / half as f32));
        table.extend(angles.clone().map(f32::cos).chain(angles.map(f32::sin)));
    }
    table
}

/// Reorders outputs that are all values and then all gates, so that each panel holds both.
fn pair_with_gates(dense: &Dense, inputs: usize) -> Dense {
    let interleave = |all: &[f32], run: usize| {
        let (values, gates) = all.split_at(all.len() / 2);
        let pairs = values.chunks(run).zip(gates.chunks(run));
        pairs.flat_map(|(values, gates)| [values, gates]).collect::<Vec<_>>().concat()
    };
    Dense {
        weights: interleave(&dense.weights, PANEL / 2 * inputs),
        bias: interleave(&dense.bias, PANEL / 2),
    }
}
