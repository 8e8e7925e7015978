//! What the targets share.

use std::path::Path;

/// Adds inputs to the corpus that `run` names, before libFuzzer reads it.
pub fn plant(seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let Some(corpus) = std::env::var_os("POOKA_FUZZ_CORPUS") else { return };
    for (number, seed) in seeds.into_iter().enumerate() {
        std::fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}
