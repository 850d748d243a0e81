//! Reads tensors from `model.safetensors` and writes them as the parts of a network.

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::Shape;
use crate::encoder::Error;
use crate::encoder::file::{Array, Writer};
use crate::encoder::kernels::linear::{Finish, Kernel, Packed};
use crate::encoder::network::{Linear, Norm};
use crate::encoder::source::{Source, WEIGHTS};

pub struct Checkpoint<'a> {
    source: &'a Source,
    tensors: SafeTensors<'a>,
    pub kernel: Kernel,
    pub writer: &'a mut Writer,
}

/// A linear layer in f32, with a row of weights for each output.
#[derive(Default)]
pub struct Dense {
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Dense {
    /// Folds attention's scaling, and its change to base 2, into the queries, which are the first outputs.
    pub fn scale_queries(mut self, shape: &Shape) -> Self {
        let factor = std::f32::consts::LOG2_E / (shape.head_width as f32).sqrt();
        let weights = self.weights[..shape.width * shape.width].iter_mut();
        weights.chain(&mut self.bias[..shape.width]).for_each(|x| *x *= factor);
        self
    }
}

impl<'a> Checkpoint<'a> {
    pub fn new(
        source: &'a Source,
        bytes: &'a [u8],
        kernel: Kernel,
        writer: &'a mut Writer,
    ) -> Result<Self, Error> {
        let tensors =
            SafeTensors::deserialize(bytes).map_err(|cause| source.invalid(WEIGHTS, cause))?;
        Ok(Self { source, tensors, kernel, writer })
    }

    /// A model that was saved with a task head has a prefix on every name.
    fn find(&self, name: &str) -> Option<TensorView<'a>> {
        let prefixed = |prefix| self.tensors.tensor(&format!("{prefix}{name}")).ok();
        ["", "model.", "bert."].into_iter().find_map(prefixed)
    }

    /// A tensor of floats whose last dimension is `width`.
    fn tensor(&self, name: &str, width: usize) -> Result<TensorView<'a>, Error> {
        let tensor = self
            .find(name)
            .ok_or_else(|| self.source.invalid(WEIGHTS, format!("it lacks {name}")))?;
        if !matches!(tensor.dtype(), Dtype::F32 | Dtype::F16 | Dtype::BF16) {
            return Err(self.source.unsupported(WEIGHTS, format!("{} weights", tensor.dtype())));
        }
        if tensor.shape().last() != Some(&width) {
            return Err(self.misshapen(name));
        }
        Ok(tensor)
    }

    fn misshapen(&self, name: &str) -> Error {
        self.source.invalid(WEIGHTS, format!("the shape of {name} disagrees with config.json"))
    }

    /// The first `rows` rows of a tensor.
    pub fn rows(&self, name: &str, rows: usize, width: usize) -> Result<Vec<f32>, Error> {
        let tensor = self.tensor(name, width)?;
        let bytes = tensor.data().get(..rows * width * tensor.dtype().bitsize() / 8);
        Ok(floats(bytes.ok_or_else(|| self.misshapen(name))?, tensor.dtype()))
    }

    fn bias(&self, layer: &str, len: usize) -> Result<Vec<f32>, Error> {
        let name = format!("{layer}.bias");
        if self.find(&name).is_some() { self.rows(&name, 1, len) } else { Ok(vec![0.0; len]) }
    }

    pub fn dense(&self, layer: &str, inputs: usize, outputs: usize) -> Result<Dense, Error> {
        let name = format!("{layer}.weight");
        if self.tensor(&name, inputs)?.shape() != [outputs, inputs] {
            return Err(self.misshapen(&name));
        }
        Ok(Dense { weights: self.rows(&name, outputs, inputs)?, bias: self.bias(layer, outputs)? })
    }

    pub fn linear(&mut self, dense: Dense, finish: Finish) -> Linear {
        let (weights, columns) = self.kernel.prepare(&dense.weights, &dense.bias);
        let (columns, weights) = (self.writer.array(&columns), self.writer.array(&weights));
        Linear { weights, columns, finish, packed: Packed::default() }
    }

    pub fn norm(
        &mut self,
        layer: &str,
        width: usize,
        epsilon: f32,
        replaces: bool,
    ) -> Result<Norm, Error> {
        let (gain, bias) =
            (self.rows(&format!("{layer}.weight"), 1, width)?, self.bias(layer, width)?);
        Ok(Norm {
            gain: self.writer.array(&gain),
            bias: self.writer.array(&bias),
            epsilon,
            replaces,
        })
    }

    pub fn embeddings(&mut self, name: &str, width: usize) -> Result<Array<u16>, Error> {
        let tensor = self.tensor(name, width)?;
        Ok(self.writer.array_in_parts(tensor.data().chunks(1 << 16).map(|bytes| {
            let floats = floats(bytes, tensor.dtype());
            let mut halves = vec![0u16; floats.len()];
            halves.reinterpret_cast_mut::<f16>().convert_from_f32_slice(&floats);
            halves
        })))
    }
}

fn floats(bytes: &[u8], dtype: Dtype) -> Vec<f32> {
    let pairs = bytes.as_chunks().0.iter();
    match dtype {
        Dtype::F16 => pairs.map(|&pair| f16::from_le_bytes(pair).to_f32()).collect(),
        Dtype::BF16 => pairs.map(|&pair| bf16::from_le_bytes(pair).to_f32()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&four| f32::from_le_bytes(four)).collect(),
    }
}
