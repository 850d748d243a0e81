//! Times the encoder, and holds it against its matrix products alone and the processor's int8 peak.
//!
//! `cargo bench --bench encoder -- [--model NAME] [--cases FILE] [--onnx FILE]...`
//!
//! The texts are the `query` of each case, or else the lines of the starter skills. Each `--onnx`
//! graph is run by fastembed itself on the same texts, which needs the `fastembed` feature.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::NdTensorView;
use skillroute::encoder::{DEFAULT_MODEL, Encoder, Role, Window};

const WINDOW: Window = Window { head: 512, tail: 0 };
const MAX_TEXTS: usize = 1000;
/// The tokens in one pass of the products alone.
const PASS_TOKENS: usize = 96;

#[derive(Parser)]
struct Args {
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    #[arg(long)]
    cases: Option<PathBuf>,
    #[arg(long)]
    onnx: Vec<PathBuf>,
    /// Passed by cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let encoder = Encoder::open(&args.model, &Default::default())?;
    let texts = texts(args.cases.as_deref())?;
    let texts: Vec<_> =
        texts.iter().step_by(texts.len().div_ceil(MAX_TEXTS)).map(String::as_str).collect();
    let count = |text: &&str| encoder.token_ids(text, Role::Plain, WINDOW).map(|ids| ids.len());
    let tokens = texts.iter().map(count).sum::<Result<usize, _>>()?;
    let threads = rayon::current_num_threads();
    println!("{}: {} texts, {tokens} tokens, {threads} threads", encoder.identity(), texts.len());

    let long = texts.join(" ");
    let embed =
        |encoder: &Encoder, head| encoder.embed(&[&long], Role::Plain, Window { head, tail: 0 });
    let open = || Encoder::open(&args.model, &Default::default());
    print_time("open", median(99, open));
    print_time("open, and one text of 45 tokens", median(29, || embed(&open()?, 45)));
    for head in [12, 20, 45, 128, 512] {
        print_time(&format!("one text of {head} tokens"), median(49, || embed(&encoder, head)));
    }

    let rate = tokens as f64 / median(5, || encoder.embed(&texts, Role::Plain, WINDOW));
    println!("\n{:<44}{:>12}{:>16}", "", "tokens/s", "encoder / this");
    let print_rate =
        |name: &str, other: f64| println!("{name:<44}{other:>12.0}{:>16.2}", rate / other);
    print_rate("encoder, in a batch", rate);
    let tokenize = || texts.iter().map(count).collect::<Vec<_>>();
    print_rate("its tokenizer, on one thread", tokens as f64 / median(5, tokenize));
    if let Some(per_token) = encoder.run_products_alone(1) {
        let products = || (0..20).filter_map(|_| encoder.run_products_alone(PASS_TOKENS)).sum();
        let per_token = per_token as f64;
        print_rate("its matrix products alone", on_every_thread(products) / per_token);
        print_rate(
            "as many products on rten-gemm, from cache",
            on_every_thread(rten_products) / per_token,
        );
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512vnni") {
            // SAFETY: the processor has the instruction.
            let peak = on_every_thread(|| unsafe { vnni_peak() });
            print_rate(
                &format!("the int8 peak ({:.0} G products/s)", peak / 1e9),
                peak / per_token,
            );
        }
    }
    for graph in &args.onnx {
        let name = graph.file_name().unwrap_or_default().display();
        print_rate(
            &format!("fastembed, {name}"),
            tokens as f64 / fastembed_seconds(graph, &texts)?,
        );
    }
    Ok(())
}

fn texts(cases: Option<&Path>) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    if let Some(cases) = cases {
        for line in std::fs::read_to_string(cases)?.lines() {
            let case: serde_json::Value = serde_json::from_str(line)?;
            texts.push(case["query"].as_str().context("a case has no query")?.to_owned());
        }
        return Ok(texts);
    }
    for entry in
        walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/skills")).sort_by_file_name()
    {
        let path = entry?.into_path();
        if path.extension().is_some_and(|kind| kind == "md") {
            let text = std::fs::read_to_string(path)?;
            texts.extend(text.lines().filter(|line| line.len() > 40).map(str::to_owned));
        }
    }
    Ok(texts)
}

/// The median of `runs` timings, in seconds.
fn median<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    let mut times: Vec<_> = (0..runs).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[runs / 2]
}

fn print_time(name: &str, seconds: f64) {
    println!("{name:<44}{:>9.3} ms", seconds * 1e3);
}

/// Multiplications a second, when every thread runs `work`, which counts its own.
fn on_every_thread(work: impl Fn() -> usize + Sync) -> f64 {
    let mut count = 0;
    let seconds = median(7, || count = rayon::broadcast(|_| work()).iter().sum());
    count as f64 / seconds
}

/// The library's kernel at its best: one packed matrix, again and again, on one thread.
fn rten_products() -> usize {
    let (inputs, outputs, rounds) = (384, 1536, 1000);
    let (rows, weights) = (vec![1u8; PASS_TOKENS * inputs], vec![1i8; inputs * outputs]);
    let mut sums = vec![0; PASS_TOKENS * outputs];
    let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts");
    alone.install(|| {
        let gemm = GemmExecutor::<u8, i8, i32>::new();
        let weights = gemm.prepack_b(NdTensorView::from_data([inputs, outputs], &weights[..]));
        let rows = GemmInputA::Unpacked(NdTensorView::from_data([PASS_TOKENS, inputs], &rows[..]));
        for _ in 0..rounds {
            let product =
                gemm.gemm(&mut sums, rows, GemmInputB::Packed(&weights), GemmOptions::default());
            product.expect("the shapes agree");
        }
    });
    rounds * PASS_TOKENS * inputs * outputs
}

/// Nothing but independent `vpdpbusd` on registers.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512vnni")]
fn vnni_peak() -> usize {
    use std::arch::x86_64::{_mm512_dpbusd_epi32, _mm512_set1_epi32};
    let (rounds, bytes) = (1 << 25, black_box(_mm512_set1_epi32(0x3A5C_17E9)));
    let mut sums = black_box([bytes; 16]);
    for _ in 0..rounds {
        for sum in &mut sums {
            *sum = _mm512_dpbusd_epi32(*sum, bytes, bytes);
        }
    }
    rounds * black_box(sums).len() * 64
}

/// fastembed at its best: the texts sorted by length, in the batch size that runs fastest.
#[cfg(feature = "fastembed")]
fn fastembed_seconds(graph: &Path, texts: &[&str]) -> Result<f64> {
    use fastembed::{Pooling, TextEmbedding, TokenizerFiles, UserDefinedEmbeddingModel};
    let folder = graph.ancestors().find(|folder| folder.join("tokenizer.json").exists());
    let folder = folder.context("there is no tokenizer.json near the graph")?;
    let read = |name| std::fs::read(folder.join(name));
    let tokenizer = TokenizerFiles {
        tokenizer_file: read("tokenizer.json")?,
        config_file: read("config.json")?,
        special_tokens_map_file: read("special_tokens_map.json")?,
        tokenizer_config_file: read("tokenizer_config.json")?,
    };
    let files = UserDefinedEmbeddingModel::new(std::fs::read(graph)?, tokenizer)
        .with_pooling(Pooling::Mean);
    let mut model = TextEmbedding::try_new_from_user_defined(files, Default::default())?;
    let mut texts = texts.to_vec();
    texts.sort_by_cached_key(|text| model.tokenizer.encode(*text, true).map_or(0, |ids| ids.len()));
    model.embed(&texts[..1], None)?;
    let times = [4, 16, 64].map(|size| median(3, || model.embed(&texts, Some(size))));
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

#[cfg(not(feature = "fastembed"))]
fn fastembed_seconds(_: &Path, _: &[&str]) -> Result<f64> {
    anyhow::bail!("--onnx needs `--features fastembed`")
}
