//! BERT: learned positions, and a norm after each block, which is the norm before the next.

use serde::Deserialize;

use super::Shape;
use super::checkpoint::{Checkpoint, Dense};
use crate::encoder::Error;
use crate::encoder::kernels::linear::Finish;
use crate::encoder::kernels::rows::add;
use crate::encoder::network::{Layer, Network};
use crate::encoder::source::{CONFIG, Source};

#[derive(Deserialize)]
struct Config {
    layer_norm_eps: Option<f32>,
    position_embedding_type: Option<String>,
}

pub fn convert(source: &Source, shape: &Shape, mut from: Checkpoint) -> Result<Network, Error> {
    let config: Config = source.json(CONFIG)?;
    if let Some(kind) = config.position_embedding_type.filter(|kind| kind != "absolute") {
        return Err(source.unsupported(CONFIG, format!("{kind:?} position embeddings")));
    }
    let &Shape { width, head_width, inner_width, max_tokens, pooling, .. } = shape;
    let epsilon = config.layer_norm_eps.unwrap_or(1e-12);

    let embeddings = from.embeddings("embeddings.word_embeddings.weight", width)?;
    let mut positions = from.rows("embeddings.position_embeddings.weight", max_tokens, width)?;
    let token_type = from.rows("embeddings.token_type_embeddings.weight", 1, width)?;
    positions.chunks_exact_mut(width).for_each(|row| add(row, &token_type));
    let positions = Some(from.writer.array(&positions));

    let mut layers = Vec::new();
    let mut last_norm = "embeddings.LayerNorm".to_owned();
    for depth in 0..shape.layers {
        let name = |part: &str| format!("encoder.layer.{depth}.{part}");
        let mut project = Dense::default();
        for part in ["query", "key", "value"] {
            let dense = from.dense(&name(&format!("attention.self.{part}")), width, width)?;
            project.weights.extend(dense.weights);
            project.bias.extend(dense.bias);
        }
        let merge = from.dense(&name("attention.output.dense"), width, width)?;
        let expand = from.dense(&name("intermediate.dense"), width, inner_width)?;
        let contract = from.dense(&name("output.dense"), inner_width, width)?;
        layers.push(Layer {
            attention_norm: from.norm(&last_norm, width, epsilon, true)?,
            project: from.linear(project.scale_queries(shape), Finish::Store),
            rotation: None,
            reach: None,
            merge: from.linear(merge, Finish::Add),
            feed_forward_norm: from.norm(
                &name("attention.output.LayerNorm"),
                width,
                epsilon,
                true,
            )?,
            expand: from.linear(expand, Finish::Activate(shape.activation)),
            contract: from.linear(contract, Finish::Add),
        });
        last_norm = name("output.LayerNorm");
    }
    Ok(Network {
        kernel: from.kernel,
        width,
        head_width,
        inner_width,
        max_tokens,
        embeddings,
        positions,
        rotations: Vec::new(),
        layers,
        final_norm: from.norm(&last_norm, width, epsilon, true)?,
        pooling,
    })
}
