use std::collections::HashMap;
use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use pooka_core::Result;
use pooka_local::{Embedder, Input, Library};
use serde_json::{Value, json};

pub fn client() -> reqwest::ClientBuilder {
    // An error only means that it is installed already.
    #[expect(deprecated, reason = "the server uses ring too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}

/// Where published models are kept between runs.
pub fn cache() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache")).join("pooka-tests/models")
}

pub fn library() -> Library {
    let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    Library::new(cache(), client().build().unwrap(), endpoint, None)
}

pub fn or_skip<T>(loaded: Result<T>) -> Option<T> {
    match loaded {
        Err(problem)
            if problem.code == "model_unavailable"
                && !env::var("CI").is_ok_and(|ci| ci == "true") =>
        {
            // The harness hides `eprintln!` when a test passes.
            std::io::stderr().write_all(format!("skipped: {problem}\n").as_bytes()).unwrap();
            None
        }
        loaded => Some(loaded.unwrap()),
    }
}

pub async fn vector(embedder: &Embedder, text: &str, input: Input) -> Vec<f32> {
    embedder.embed(vec![text.into()], input).await.unwrap().remove(0)
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len());
    let close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance);
    assert!(close, "{actual:?} is not {expected:?}");
}

pub fn write_json(path: &Path, value: Value) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, value.to_string()).unwrap();
}

/// An untrained BERT of one layer that reads 16 tokens.
pub fn write_tiny_model(folder: &Path, dtype: DType) {
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": 8, "intermediate_size": 12,
        "num_attention_heads": 2, "num_hidden_layers": 1, "layer_norm_eps": 1e-12,
        "max_position_embeddings": 16, "type_vocab_size": 2,
    });
    write_json(&folder.join("config.json"), config);
    let vocabulary = json!({
        "[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "query:": 3, "passage:": 4, "cat": 5, "dog": 6,
    });
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": { "type": "WhitespaceSplit" },
        "post_processor": { "type": "BertProcessing", "sep": ["[SEP]", 2], "cls": ["[CLS]", 1] },
        "model": { "type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]" },
    });
    write_json(&folder.join("tokenizer.json"), tokenizer);

    let mut tensors: HashMap<String, Tensor> = HashMap::new();
    let mut add = |name: String, shape: &[usize]| {
        let (count, seed) = (shape.iter().product::<usize>(), tensors.len());
        let values: Vec<f32> = (0..count).map(|at| ((at * at + seed) as f32).sin()).collect();
        let tensor = Tensor::from_vec(values, shape, &Device::Cpu).unwrap();
        tensors.insert(name, tensor.to_dtype(dtype).unwrap());
    };
    for (table, rows) in [("word", 7), ("position", 16), ("token_type", 2)] {
        add(format!("embeddings.{table}_embeddings.weight"), &[rows, 8]);
    }
    for (name, shape) in [
        ("embeddings.LayerNorm", vec![8]),
        ("encoder.layer.0.attention.self.query", vec![8, 8]),
        ("encoder.layer.0.attention.self.key", vec![8, 8]),
        ("encoder.layer.0.attention.self.value", vec![8, 8]),
        ("encoder.layer.0.attention.output.dense", vec![8, 8]),
        ("encoder.layer.0.attention.output.LayerNorm", vec![8]),
        ("encoder.layer.0.intermediate.dense", vec![12, 8]),
        ("encoder.layer.0.output.dense", vec![8, 12]),
        ("encoder.layer.0.output.LayerNorm", vec![8]),
    ] {
        add(format!("{name}.weight"), &shape);
        add(format!("{name}.bias"), &shape[..1]);
    }
    candle_core::safetensors::save(&tensors, folder.join("model.safetensors")).unwrap();
}
