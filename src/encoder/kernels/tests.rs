//! Each kernel against the obvious loop.

use rten_simd::{Isa, SimdUnaryOp};
use rten_vecmath::{Gelu, Silu};

use super::Buffer;
use super::attention::{SPARE_ROWS, Text, attend};
use super::curves::Activation;
use super::linear::{Finish, Kernel, Linear, PANEL, Packed};
use super::rows::{Quantized, normalize};

const INPUTS: usize = 128;
const OUTPUTS: usize = 2 * PANEL;

fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32() * 2.0 - 1.0).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], relative_error: f32) {
    let errors: Vec<_> = actual.iter().zip(expected).map(|(a, b)| a - b).collect();
    let error = (dot(&errors, &errors) / dot(expected, expected)).sqrt();
    assert!(actual.len() == expected.len() && error < relative_error, "off by {error}");
}

/// Runs a layer on an output that holds ones.
fn apply(kernel: Kernel, rows: &[f32], weights: &[f32], bias: &[f32], finish: Finish) -> Vec<f32> {
    let (whole, columns) = kernel.prepare(weights, bias);
    let mut aligned = Buffer::default();
    let weights = aligned.take(whole.len());
    weights.copy_from_slice(&whole);
    let layer = Linear { kernel, weights, columns: &columns, packed: &Packed::default(), finish };
    let mut input = Quantized::default();
    input.set(rows, INPUTS);
    let width = if let Finish::Gate(_) = finish { OUTPUTS / 2 } else { OUTPUTS };
    let [first, second] = [(); 2].map(|()| {
        let mut out = vec![1.0; rows.len() / INPUTS * width];
        layer.apply(&input, &mut Buffer::default(), &mut out);
        out
    });
    assert_eq!(first, second, "{kernel:?} changes once its weights are packed");
    first
}

fn plain(rows: &[f32], weights: &[f32], bias: &[f32]) -> Vec<f32> {
    let outputs = |row| weights.chunks(INPUTS).zip(bias).map(move |(w, bias)| dot(row, w) + bias);
    rows.chunks(INPUTS).flat_map(outputs).collect()
}

#[test]
fn linear_layers_agree_with_f32_and_with_each_other() {
    let (weights, bias) = (random(INPUTS * OUTPUTS, 1), random(OUTPUTS, 2));
    let silu = |x: &f32| x / (1.0 + (-x).exp());
    for count in 1..=19 {
        let rows = random(count * INPUTS, 3);
        let sums = plain(&rows, &weights, &bias);
        let gate = |panel: &[f32]| -> Vec<f32> {
            panel.iter().zip(&panel[PANEL / 2..]).map(|(x, gate)| silu(x) * gate).collect()
        };
        let cases = [
            (Finish::Store, sums.clone()),
            (Finish::Add, sums.iter().map(|x| x + 1.0).collect()),
            (Finish::Activate(Activation::Silu), sums.iter().map(silu).collect()),
            (Finish::Gate(Activation::Silu), sums.chunks(PANEL).flat_map(gate).collect()),
        ];
        for (finish, expected) in cases {
            let mut exact = Vec::new();
            for kernel in Kernel::usable() {
                let actual = apply(kernel, &rows, &weights, &bias, finish);
                assert_close(&actual, &expected, 0.02);
                exact.extend((kernel != Kernel::Narrow).then_some(actual));
            }
            assert!(exact.windows(2).all(|pair| pair[0] == pair[1]));
        }
    }
}

#[test]
fn the_largest_products_do_not_overflow() {
    let bias = [0.0; OUTPUTS];
    for pattern in [[1.0; 4], [-1.0; 4], [1.0, -0.1, 1.0, -0.1], [0.0, 1.0, 1.0, 0.0]] {
        let weights = pattern.repeat(INPUTS * OUTPUTS / 4);
        for rows in [vec![1.0; INPUTS], vec![1.0; 7 * INPUTS]] {
            for kernel in Kernel::usable() {
                let actual = apply(kernel, &rows, &weights, &bias, Finish::Store);
                assert_close(&actual, &plain(&rows, &weights, &bias), 0.01);
            }
        }
    }
}

#[test]
fn a_row_of_zeros_gives_the_bias() {
    let (weights, bias) = (random(INPUTS * OUTPUTS, 1), random(OUTPUTS, 2));
    for kernel in Kernel::usable() {
        assert_eq!(apply(kernel, &[0.0; INPUTS], &weights, &bias, Finish::Store), bias);
    }
}

#[test]
fn normalisation_agrees() {
    let (mut rows, gain, bias) = (random(3 * INPUTS, 1), random(INPUTS, 2), random(INPUTS, 3));
    let mut expected = Vec::new();
    for row in rows.chunks(INPUTS) {
        let mean = row.iter().sum::<f32>() / INPUTS as f32;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / INPUTS as f32;
        expected.extend(
            (0..INPUTS).map(|i| (row[i] - mean) / (variance + 0.1).sqrt() * gain[i] + bias[i]),
        );
    }
    normalize(&mut rows, &gain, &bias, 0.1);
    assert_close(&rows, &expected, 1e-5);
}

#[test]
fn attention_agrees() {
    let (width, stride) = (128, 3 * 128 + 16);
    for (tokens, reach, head_width) in
        [(1, 1, 32), (7, 7, 32), (16, 16, 64), (41, 41, 32), (41, 3, 32), (70, 20, 64)]
    {
        let mut rows = random(tokens * stride, 1);
        rows.resize((tokens + SPARE_ROWS) * stride, f32::NAN);
        let part = |token: usize, at: usize| &rows[token * stride + at..][..head_width];
        let mut expected = Vec::new();
        for query in 0..tokens {
            for head in (0..width).step_by(head_width) {
                let keys = (0..tokens).filter(|key| key.abs_diff(query) <= reach);
                let weight = |key| dot(part(query, head), part(key, width + head)).exp2();
                let total: f32 = keys.clone().map(weight).sum();
                let share = |key, i: usize| weight(key) / total * part(key, 2 * width + head)[i];
                expected.extend(
                    (0..head_width).map(|i| keys.clone().map(|key| share(key, i)).sum::<f32>()),
                );
            }
        }
        let run = |from: usize, queries: usize| {
            let mut context = vec![0.0; queries * width];
            let text = Text { rows: &rows, stride, tokens, width, head_width, reach };
            attend(text, from, &mut Buffer::default(), &mut context);
            context
        };
        assert_close(&run(0, tokens), &expected, 1e-4);
        assert_eq!([run(0, 1), run(1, tokens - 1)].concat(), run(0, tokens));
    }
}

#[test]
fn curves_agree_with_the_exact_ones() {
    struct Curve(Activation);
    impl SimdUnaryOp<f32> for Curve {
        fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
            self.0.apply(isa, x)
        }
    }
    for x in (-3000..3000).map(|step| step as f32 / 100.0).chain([-1e9, -1e3, 1e3, 1e9]) {
        let gelu = Curve(Activation::Gelu).scalar_eval(x) - Gelu {}.scalar_eval(x);
        let silu = Curve(Activation::Silu).scalar_eval(x) - Silu {}.scalar_eval(x);
        assert!(gelu.abs() < 1e-4 && silu.abs() < 1e-4, "at {x}: {gelu}, {silu}");
    }
}
