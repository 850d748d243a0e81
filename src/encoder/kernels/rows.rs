//! Steps that work on one token's row: normalising, quantising and rotating.

use rten_simd::ops::{BitOps, FloatOps, NarrowSaturate, NumOps};
use rten_simd::{Isa, Simd};

use super::Buffer;

/// How a row's bytes stand for numbers: `(byte - zero) * step`.
#[derive(Clone, Copy, Default)]
pub struct Scale {
    pub step: f32,
    pub zero: f32,
}

/// Rows of activations in eight bits, each with a scale of its own.
#[derive(Default)]
pub struct Quantized {
    bytes: Buffer<u8>,
    scales: Vec<Scale>,
    width: usize,
}

impl Quantized {
    /// Replaces the content with `rows`, each `width` long.
    pub fn set(&mut self, rows: &[f32], width: usize) {
        self.width = width;
        self.scales.resize(rows.len() / width, Scale::default());
        quantize(rows, width, self.bytes.take(rows.len()), &mut self.scales);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes.as_slice()[..self.scales.len() * self.width]
    }

    pub fn scales(&self) -> &[Scale] {
        &self.scales
    }
}

simd_fn! {
    fn quantize<'a>(isa, rows: &'a [f32], width: usize, bytes: &'a mut [u8], scales: &'a mut [Scale]) {
        let (floats, lanes) = (isa.f32(), isa.f32().len());
        for ((row, bytes), scale) in
            rows.chunks_exact(width).zip(bytes.chunks_exact_mut(width)).zip(scales)
        {
            let (low, high) = bounds(isa, row);
            let step = ((high - low) / 255.0).max(f32::MIN_POSITIVE);
            *scale = Scale { step, zero: (-low / step).round_ties_even() };
            let (factor, zero) = (floats.splat(1.0 / step), floats.splat(scale.zero));
            for (values, bytes) in row.chunks_exact(4 * lanes).zip(bytes.chunks_exact_mut(4 * lanes)) {
                let mut whole = [isa.i32().zero(); 4];
                for (i, whole) in whole.iter_mut().enumerate() {
                    let value = floats.load(&values[i * lanes..]);
                    *whole = floats.to_int_round(floats.mul_add(value, factor, zero));
                }
                let front = isa.i32().narrow_saturate(whole[0], whole[1]);
                let back = isa.i32().narrow_saturate(whole[2], whole[3]);
                isa.u8().store(isa.i16().narrow_saturate(front, back), bytes);
            }
        }
    }
}

/// The smallest range that holds `row` and zero.
#[inline(always)]
fn bounds<I: Isa>(isa: I, row: &[f32]) -> (f32, f32) {
    let (floats, lanes) = (isa.f32(), isa.f32().len());
    let (mut lows, mut highs) = (floats.zero(), floats.zero());
    for pair in row.chunks_exact(2 * lanes) {
        let (a, b) = (floats.load(pair), floats.load(&pair[lanes..]));
        lows = floats.min(lows, floats.min(a, b));
        highs = floats.max(highs, floats.max(a, b));
    }
    let (lows, highs) = (lows.to_array(), highs.to_array());
    let (mut low, mut high) = (0.0, 0.0);
    for lane in 0..lanes {
        low = if lows[lane] < low { lows[lane] } else { low };
        high = if highs[lane] > high { highs[lane] } else { high };
    }
    (low, high)
}

simd_fn! {
    /// Layer normalisation of each row, in place.
    pub fn normalize<'a>(isa, rows: &'a mut [f32], gain: &'a [f32], bias: &'a [f32], epsilon: f32) {
        let (floats, lanes) = (isa.f32(), isa.f32().len());
        let width = gain.len() as f32;
        for row in rows.chunks_exact_mut(gain.len()) {
            let mut sum = floats.zero();
            for values in row.chunks_exact(lanes) {
                sum = floats.add(sum, floats.load(values));
            }
            let mean = floats.splat(floats.sum(sum) / width);
            let mut squares = floats.zero();
            for values in row.chunks_exact(lanes) {
                let centred = floats.sub(floats.load(values), mean);
                squares = floats.mul_add(centred, centred, squares);
            }
            let factor = floats.splat((floats.sum(squares) / width + epsilon).sqrt().recip());
            let weights = gain.chunks_exact(lanes).zip(bias.chunks_exact(lanes));
            for (values, (gain, bias)) in row.chunks_exact_mut(lanes).zip(weights) {
                let standard = floats.mul(floats.sub(floats.load(values), mean), factor);
                floats.store(floats.mul_add(standard, floats.load(gain), floats.load(bias)), values);
            }
        }
    }
}

simd_fn! {
    /// Rotary position encoding of each head in `heads`. `turn` holds cosines, then sines.
    pub fn rotate<'a>(isa, heads: &'a mut [f32], turn: &'a [f32]) {
        let (floats, lanes) = (isa.f32(), isa.f32().len());
        let half = turn.len() / 2;
        for at in (0..half).step_by(lanes) {
            let (cos, sin) = (floats.load(&turn[at..]), floats.load(&turn[half + at..]));
            for head in heads.chunks_exact_mut(turn.len()) {
                let (a, b) = (floats.load(&head[at..]), floats.load(&head[half + at..]));
                floats.store(floats.mul_sub_from(b, sin, floats.mul(a, cos)), &mut head[at..]);
                floats.store(floats.mul_add(a, sin, floats.mul(b, cos)), &mut head[half + at..]);
            }
        }
    }
}

pub fn add(sum: &mut [f32], row: &[f32]) {
    sum.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
}
