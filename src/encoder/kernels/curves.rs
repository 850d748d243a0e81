//! Exponentials and activations, good to about five digits.
//!
//! Their results are rounded to eight bits next, so the exact ones would only take twice as long.

use std::f32::consts::LOG2_E;

use rten_simd::ops::{BitOps, FloatOps, IntOps, NumOps};
use rten_simd::{Isa, Simd};
use serde::{Deserialize, Serialize};

/// Adding this rounds a number, and leaves it in the lowest bits with the bias of an exponent.
const ROUND: f32 = (3 << 22) as f32 + 127.0;
/// A least-squares fit of `2^x` from -0.5 to 0.5, highest power first.
const EXP2: [f32; 5] = [0.009_600_423, 0.055_917_06, 0.240_237_19, 0.693_121_97, 1.0];
/// A fit, in powers of `x²`, of the `k` for which the normal distribution is `1 / (1 + 2^(k x))`.
const NORMAL: [f32; 3] = [0.001_014_263_6, -0.106_775_73, -2.301_121_3];
/// Beyond this `x²` the distribution is flat, and the fit no longer holds.
const NORMAL_LIMIT: f32 = 49.0;

/// The function between a feed-forward block's two layers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Activation {
    Gelu,
    Silu,
}

impl Activation {
    #[inline(always)]
    pub fn apply<I: Isa>(self, isa: I, x: I::F32) -> I::F32 {
        let floats = isa.f32();
        let slope = match self {
            Self::Silu => floats.splat(-LOG2_E),
            Self::Gelu => {
                let square = floats.min(floats.mul(x, x), floats.splat(NORMAL_LIMIT));
                let slope =
                    floats.mul_add(floats.splat(NORMAL[0]), square, floats.splat(NORMAL[1]));
                floats.mul_add(slope, square, floats.splat(NORMAL[2]))
            }
        };
        let power = floats.clamp(floats.mul(slope, x), floats.splat(-64.0), floats.splat(64.0));
        floats.div(x, floats.add(floats.one(), exp2(isa, power)))
    }
}

/// `2^x`, for `x` from -126 to 126.
#[inline(always)]
pub fn exp2<I: Isa>(isa: I, x: I::F32) -> I::F32 {
    let floats = isa.f32();
    let rounded = floats.add(x, floats.splat(ROUND));
    let fraction = floats.sub(x, floats.sub(rounded, floats.splat(ROUND)));
    let mut power = floats.splat(EXP2[0]);
    unroll!(term in [1, 2, 3, 4] {
        power = floats.mul_add(power, fraction, floats.splat(EXP2[term]));
    });
    floats.mul(power, isa.i32().shift_left::<23>(rounded.reinterpret_cast()).reinterpret_cast())
}
