//! The int8 matrix product for every other processor, through rten-gemm.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::NdTensorView;
use rten_tensor::prelude::*;

use super::Buffer;
use super::linear::{PANEL, Tile};

type Gemm = GemmExecutor<u8, i8, i32>;

/// Whether this processor's kernel adds pairs of products in sixteen bits.
pub fn may_saturate() -> bool {
    Gemm::new().may_saturate()
}

/// Weights in rten-gemm's own order. Packing pays only from the second use on.
#[derive(Default)]
pub struct Packed {
    used: AtomicBool,
    matrix: OnceLock<PackedBMatrix<i8>>,
}

/// Rearranges a row of `inputs` weights for each output into a row for each input.
pub fn pack(weights: &[i8], inputs: usize) -> Vec<i8> {
    NdTensorView::from_data([weights.len() / inputs, inputs], weights).transposed().to_vec()
}

/// Multiplies rows of `inputs` bytes by `weights`, and hands each panel of sums to `finish`.
pub fn multiply(
    rows: &[u8],
    (weights, packed): (&[i8], &Packed),
    inputs: usize,
    scratch: &mut Buffer<i32>,
    mut finish: impl FnMut(Tile),
) {
    let gemm = Gemm::new();
    let (count, outputs) = (rows.len() / inputs, weights.len() / inputs);
    let weights = NdTensorView::from_data([inputs, outputs], weights);
    let weights = if packed.used.swap(true, Ordering::Relaxed) {
        GemmInputB::Packed(packed.matrix.get_or_init(|| gemm.prepack_b(weights)))
    } else {
        GemmInputB::Unpacked(weights)
    };
    let rows = GemmInputA::Unpacked(NdTensorView::from_data([count, inputs], rows));
    let sums = scratch.take(count * outputs);
    gemm.gemm(sums, rows, weights, GemmOptions::default()).expect("the shapes agree");
    for panel in 0..outputs / PANEL {
        finish(Tile { sums: &sums[panel * PANEL..], stride: outputs, first_row: 0, panel });
    }
}
