//! A linear layer in int8, with a scale for each token and for each output.

use bytemuck::{Pod, Zeroable};
use rten_simd::Isa;
use rten_simd::ops::{BitOps, FloatOps, NumOps, ToFloat};
use serde::{Deserialize, Serialize};

use super::curves::Activation;
pub use super::portable::Packed;
use super::rows::{Quantized, Scale};
#[cfg(target_arch = "x86_64")]
use super::vnni;
use super::{Buffer, portable};

/// Outputs that are computed together.
pub const PANEL: usize = 64;

/// The code that multiplies, which decides how weights are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kernel {
    /// rten-gemm.
    Portable,
    /// rten-gemm, with weights small enough not to overflow its AVX2 kernel.
    Narrow,
    /// This crate's AVX-512 VNNI kernel.
    #[cfg(target_arch = "x86_64")]
    Vnni,
}

impl Kernel {
    /// The kernels that are right on this processor, fastest first.
    pub fn usable() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let own = vnni::is_available().then_some(Self::Vnni);
        #[cfg(not(target_arch = "x86_64"))]
        let own = None;
        let portable = (!portable::may_saturate()).then_some(Self::Portable);
        [own, portable, Some(Self::Narrow)].into_iter().flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Narrow => "narrow",
            #[cfg(target_arch = "x86_64")]
            Self::Vnni => "vnni",
        }
    }

    /// The magnitude that must fit in a signed byte.
    fn extent(self, weights: &[f32]) -> f32 {
        let extents = weights.as_chunks().0.iter().map(|&[a, b]: &[f32; 2]| match self {
            // AVX2 adds two neighbouring products in sixteen bits, so their weights share the room.
            Self::Narrow => a.abs().max(b.abs()).max((a + b).abs()),
            _ => a.abs().max(b.abs()),
        });
        extents.fold(0.0, f32::max)
    }

    /// Quantises `weights`, which has a row for each of the outputs that `bias` counts.
    pub fn prepare(self, weights: &[f32], bias: &[f32]) -> (Vec<i8>, Vec<Columns>) {
        let inputs = weights.len() / bias.len();

        let mut columns = vec![Columns::zeroed(); bias.len() / PANEL];
        let mut whole = Vec::with_capacity(weights.len());
        for (output, row) in weights.chunks_exact(inputs).enumerate() {
            let step = self.extent(row).max(f32::MIN_POSITIVE) / 127.0;
            whole.extend(row.iter().map(|w| (w / step + 0.5f32.copysign(*w)) as i8));
            let sum: i32 = whole[output * inputs..].iter().map(|&w| i32::from(w)).sum();
            let (panel, at) = (&mut columns[output / PANEL], output % PANEL);
            (panel.steps[at], panel.sums[at], panel.biases[at]) = (step, sum as f32, bias[output]);
        }
        let packed = match self {
            Self::Portable | Self::Narrow => portable::pack(&whole, inputs),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni => vnni::pack(&whole, inputs),
        };
        (packed, columns)
    }
}

/// What turns one panel's integer sums back into numbers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Columns {
    steps: [f32; PANEL],
    /// Each output's weights added up, to take out the activations' zero point.
    sums: [f32; PANEL],
    biases: [f32; PANEL],
}

/// What becomes of a layer's results.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Finish {
    Store,
    /// They are added to what the output holds.
    Add,
    Activate(Activation),
    /// The first half of each panel is activated and multiplied by the second half.
    Gate(Activation),
}

/// Integer sums for one panel and some rows.
pub struct Tile<'a> {
    pub sums: &'a [i32],
    /// The distance between rows of `sums`.
    pub stride: usize,
    pub first_row: usize,
    pub panel: usize,
}

/// A prepared layer.
pub struct Linear<'a> {
    pub kernel: Kernel,
    pub weights: &'a [i8],
    pub columns: &'a [Columns],
    pub packed: &'a Packed,
    pub finish: Finish,
}

impl Linear<'_> {
    /// Writes a row of `out` for each row of `input`. The rows of `out` may have room to spare.
    pub fn apply(&self, input: &Quantized, scratch: &mut Buffer<i32>, out: &mut [f32]) {
        let stride = out.len() / input.scales().len();
        self.multiply(input, scratch, |tile| {
            let (scales, out) =
                (&input.scales()[tile.first_row..], &mut out[tile.first_row * stride..]);
            finish(&tile, &self.columns[tile.panel], scales, self.finish, out, stride);
        });
    }

    /// The integer product alone.
    pub fn multiply(&self, input: &Quantized, scratch: &mut Buffer<i32>, finish: impl FnMut(Tile)) {
        let inputs = self.weights.len() / (self.columns.len() * PANEL);
        match self.kernel {
            Kernel::Portable | Kernel::Narrow => {
                let weights = (self.weights, self.packed);
                portable::multiply(input.bytes(), weights, inputs, scratch, finish);
            }
            #[cfg(target_arch = "x86_64")]
            Kernel::Vnni => vnni::multiply(input.bytes(), self.weights, inputs, finish),
        }
    }
}

simd_fn! {
    fn finish<'a>(
        isa,
        tile: &'a Tile<'a>,
        columns: &'a Columns,
        scales: &'a [Scale],
        how: Finish,
        out: &'a mut [f32],
        stride: usize,
    ) {
        let (floats, lanes) = (isa.f32(), isa.f32().len());
        for (row, &scale) in scales.iter().enumerate() {
            let Some(sums) = tile.sums.get(row * tile.stride..).and_then(<[i32]>::first_chunk) else {
                break;
            };
            if let Finish::Gate(activation) = how {
                let out = &mut out[row * stride + tile.panel * PANEL / 2..][..PANEL / 2];
                for vector in 0..PANEL / 2 / lanes {
                    let at = vector * lanes;
                    let value = activation.apply(isa, restore(isa, sums, columns, scale, at));
                    let gate = restore(isa, sums, columns, scale, PANEL / 2 + at);
                    floats.store(floats.mul(value, gate), &mut out[at..]);
                }
                continue;
            }
            let out = &mut out[row * stride + tile.panel * PANEL..][..PANEL];
            for vector in 0..PANEL / lanes {
                let at = vector * lanes;
                let value = restore(isa, sums, columns, scale, at);
                let value = match how {
                    Finish::Add => floats.add(value, floats.load(&out[at..])),
                    Finish::Activate(activation) => activation.apply(isa, value),
                    Finish::Store | Finish::Gate(_) => value,
                };
                floats.store(value, &mut out[at..]);
            }
        }
    }
}

/// The layer's results for one vector of outputs, from their integer sums.
#[inline(always)]
fn restore<I: Isa>(
    isa: I,
    sums: &[i32; PANEL],
    columns: &Columns,
    scale: Scale,
    at: usize,
) -> I::F32 {
    let floats = isa.f32();
    let sums = isa.i32().to_float(isa.i32().load(&sums[at..]));
    let centred =
        floats.mul_sub_from(floats.splat(scale.zero), floats.load(&columns.sums[at..]), sums);
    let step = floats.mul(floats.splat(scale.step), floats.load(&columns.steps[at..]));
    floats.mul_add(centred, step, floats.load(&columns.biases[at..]))
}
