//! The int8 matrix product for AVX-512 VNNI, which runs on weights as they lie in the file.
//!
//! Weights come in panels of [`PANEL`] outputs. Within a panel, each group of four inputs is
//! stored for every output in turn, which is the order that `vpdpbusd` reads.

use std::arch::x86_64::*;

use super::linear::{PANEL, Tile};

/// Tokens in a tile. With four vectors across, its sums fill 24 of the 32 registers.
const ROWS: usize = 6;
const VECTORS: usize = PANEL / 16;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni")
}

/// Rearranges a row of `inputs` weights for each output into panels.
pub fn pack(weights: &[i8], inputs: usize) -> Vec<i8> {
    let groups = weights.as_chunks::<4>().0;
    let mut packed = Vec::with_capacity(groups.len());
    for panel in groups.chunks_exact(PANEL * inputs / 4) {
        for group in 0..inputs / 4 {
            packed.extend(panel[group..].iter().step_by(inputs / 4));
        }
    }
    packed.into_flattened()
}

/// Multiplies rows of `inputs` bytes by `panels`, and hands each tile of sums to `finish`.
pub fn multiply(rows: &[u8], panels: &[i8], inputs: usize, mut finish: impl FnMut(Tile)) {
    assert!(is_available() && inputs.is_multiple_of(4));
    // SAFETY: all zeros is a valid vector.
    let mut sums: [[__m512i; VECTORS]; ROWS] = unsafe { std::mem::zeroed() };
    let tiles = rows.len().div_ceil(ROWS * inputs);
    for (panel, weights) in panels.chunks_exact(PANEL * inputs).enumerate() {
        for (tile, rows) in rows.chunks(ROWS * inputs).enumerate() {
            // The weights outsize the caches, so each tile fetches its share of the next panel.
            let share = weights.len() / tiles;
            let ahead = (weights.as_ptr_range().end.wrapping_add(tile * share), share);
            let count = rows.len() / inputs;
            let kernel = match count {
                1 => multiply_tile::<1>,
                2 => multiply_tile::<2>,
                3 => multiply_tile::<3>,
                4 => multiply_tile::<4>,
                5 => multiply_tile::<5>,
                _ => multiply_tile::<ROWS>,
            };
            // SAFETY: the processor has these instructions, as asserted above.
            unsafe { kernel(rows, weights, ahead, &mut sums) };
            // SAFETY: a vector is sixteen `i32`, and `count` is at most `ROWS`.
            let sums = unsafe { std::slice::from_raw_parts(sums.as_ptr().cast(), count * PANEL) };
            finish(Tile { sums, stride: PANEL, first_row: tile * ROWS, panel });
        }
    }
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn multiply_tile<const COUNT: usize>(
    rows: &[u8],
    panel: &[i8],
    (mut ahead, ahead_bytes): (*const i8, usize),
    out: &mut [[__m512i; VECTORS]; ROWS],
) {
    let inputs = panel.len() / PANEL;
    assert!(rows.len() == COUNT * inputs);
    assert!(
        rows.as_ptr().cast::<i32>().is_aligned() && panel.as_ptr().cast::<__m512i>().is_aligned()
    );
    let groups = inputs / 4;
    let ahead_step = (ahead_bytes / groups).div_ceil(2).min(64);
    let (mut rows, mut panel) = (rows.as_ptr().cast::<i32>(), panel.as_ptr().cast());
    let mut sums = [[_mm512_setzero_si512(); VECTORS]; ROWS];
    for _ in 0..groups {
        _mm_prefetch::<_MM_HINT_T1>(ahead);
        _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(ahead_step));
        ahead = ahead.wrapping_add(2 * ahead_step);
        // SAFETY: the panel is aligned, and holds one such array for each group.
        let weights: [__m512i; VECTORS] = unsafe { *panel };
        unroll!(row in [0, 1, 2, 3, 4, 5] {
            if row < COUNT {
                // SAFETY: the rows are aligned, and each holds one `i32` for each group.
                let four = unsafe { *rows.wrapping_add(row.wrapping_mul(groups)) };
                let bytes = _mm512_set1_epi32(four);
                unroll!(at in [0, 1, 2, 3] {
                    sums[row][at] = _mm512_dpbusd_epi32(sums[row][at], bytes, weights[at]);
                });
            }
        });
        (rows, panel) = (rows.wrapping_add(1), panel.wrapping_add(1));
    }
    *out = sums;
}
