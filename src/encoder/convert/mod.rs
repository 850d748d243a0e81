//! Turns a sentence-transformers folder into a model file, once.

mod bert;
mod checkpoint;
mod modernbert;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::file::Writer;
use super::kernels::ROW_MULTIPLE;
use super::kernels::curves::Activation;
use super::kernels::linear::Kernel;
use super::native::Model;
use super::network::Pooling;
use super::source::{CONFIG, POOLING, Source, TOKENIZER, WEIGHTS};
use super::{Error, tokenizer};
use checkpoint::Checkpoint;

/// Attention costs the square of a text's length, so no model is run on more tokens than this.
const MAX_TOKENS: usize = 2048;

/// The fields of `config.json` that every supported family has.
#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    #[serde(alias = "hidden_act")]
    hidden_activation: String,
}

/// A model's sizes, checked against what the kernels can run.
struct Shape {
    width: usize,
    head_width: usize,
    inner_width: usize,
    layers: usize,
    max_tokens: usize,
    activation: Activation,
    pooling: Pooling,
}

/// Writes the arrays of the model in `source`, and returns the table that describes them.
pub fn convert(source: &Source, kernel: Kernel, writer: &mut Writer) -> Result<Model, Error> {
    let family: Map<String, Value> = source.json(CONFIG)?;
    let convert_family = match family.get("model_type").and_then(Value::as_str) {
        Some("bert") => bert::convert,
        Some("modernbert") => modernbert::convert,
        other => {
            let what = format!("the model type {:?}", other.unwrap_or_default());
            return Err(source.unsupported(CONFIG, what));
        }
    };
    let shape = shape(source)?;
    let tokenizer = tokenizer::convert(source, writer)?;
    let weights = source.map(WEIGHTS)?;
    let network =
        convert_family(source, &shape, Checkpoint::new(source, &weights, kernel, writer)?)?;
    if tokenizer.id_limit() > network.embeddings.len() / network.width {
        return Err(source.invalid(TOKENIZER, "it has more tokens than the model has embeddings"));
    }
    Ok(Model {
        identity: source.identity.clone(),
        prefixes: source.prefixes.clone(),
        tokenizer,
        network,
    })
}

fn shape(source: &Source) -> Result<Shape, Error> {
    let config: Config = source.json(CONFIG)?;
    let (width, inner_width) = (config.hidden_size, config.intermediate_size);
    let head_width = width.checked_div(config.num_attention_heads).unwrap_or(0);
    let fits =
        |size: usize, multiple| (1..=1 << 15).contains(&size) && size.is_multiple_of(multiple);
    if !(fits(width, ROW_MULTIPLE)
        && fits(inner_width, ROW_MULTIPLE)
        && fits(head_width, ROW_MULTIPLE / 2)
        && fits(width, head_width)
        && fits(config.num_hidden_layers, 1)
        && config.max_position_embeddings >= 16)
    {
        let what = format!("this shape ({width} wide, {inner_width} inner, heads of {head_width})");
        return Err(source.unsupported(CONFIG, what));
    }
    let activation = match config.hidden_activation.as_str() {
        "gelu" => Activation::Gelu,
        "silu" | "swish" => Activation::Silu,
        other => return Err(source.unsupported(CONFIG, format!("the activation {other:?}"))),
    };
    Ok(Shape {
        width,
        head_width,
        inner_width,
        layers: config.num_hidden_layers,
        max_tokens: config.max_position_embeddings.min(MAX_TOKENS),
        activation,
        pooling: source
            .pooling()?
            .ok_or_else(|| Error::MissingFile { path: source.path(POOLING) })?,
    })
}
