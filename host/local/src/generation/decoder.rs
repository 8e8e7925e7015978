//! The Llama transformer, with 8-bit weights, on the current rayon pool.
//!
//! A token's result does not depend on how the tokens are batched, so a cached prefix gives
//! exactly what a cold start would.

use std::ops::Range;
use std::path::Path;

use candle_core::{Result, bail};
use rayon::prelude::*;

use super::Config;
use crate::kernels::attention::{Attend, History};
use crate::kernels::quantised::{Matrix, quantise};
use crate::kernels::rowwise::{RmsNorm, SwiGlu};
use crate::kernels::simd::Simd;
use crate::kernels::tiles::{Block, Dots};
use crate::weights::Weights;

const EMBEDDINGS: &str = "model.embed_tokens.weight";

pub struct Decoder {
    config: Config,
    /// Only the embeddings of the tokens in use are read from it.
    table: Weights,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    head: Matrix,
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    attention_output: Matrix,
    feed_norm: Vec<f32>,
    gate: Matrix,
    widen: Matrix,
    narrow: Matrix,
}

/// The keys and values of the tokens read so far. A token is listed only once every layer has
/// them, so work that is abandoned leaves the cache valid.
pub struct Cache {
    tokens: Vec<u32>,
    layers: Vec<Vec<History>>,
}

impl Cache {
    pub fn length(&self) -> usize {
        self.tokens.len()
    }

    pub fn keep_prefix_of(&mut self, tokens: &[u32]) {
        let common = self.tokens.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        self.tokens.truncate(common);
        for history in self.layers.iter_mut().flatten() {
            history.truncate(common);
        }
    }
}

impl Decoder {
    pub fn load(folder: &Path, config: Config) -> Result<Self> {
        let (tokens, hidden) = (config.vocab_size, config.hidden_size);
        let table = Weights::open(folder)?;
        table.expect_shape(EMBEDDINGS, &[tokens, hidden])?;
        let head = if config.tie_word_embeddings { EMBEDDINGS } else { "lm_head.weight" };
        // Each part has a map of its own, so that the file's pages leave memory with it.
        let head = load_matrix(&Weights::open(folder)?, head, tokens, hidden)?;
        let layers = (0..config.num_hidden_layers)
            .map(|index| Layer::load(&Weights::open(folder)?, index, &config))
            .collect::<Result<Vec<_>>>()?;
        let norm = table.values("model.norm.weight", &[hidden])?;
        Ok(Self { config, table, layers, norm, head })
    }

    pub fn context(&self) -> usize {
        self.config.context()
    }

    pub fn empty_cache(&self) -> Cache {
        let heads = vec![History::default(); self.config.key_value_heads()];
        Cache { tokens: Vec::new(), layers: vec![heads; self.layers.len()] }
    }

    /// Adds `tokens`, at least one, to the cache. Gives the state of the last.
    pub fn read(&self, cache: &mut Cache, tokens: &[u32]) -> Result<Vec<f32>> {
        let positions = cache.length()..cache.length() + tokens.len();
        let angles = self.angles(positions.clone());
        let mut states = self.table.rows(EMBEDDINGS, tokens)?.flatten_all()?.to_vec1::<f32>()?;
        for (layer, histories) in self.layers.iter().zip(&mut cache.layers) {
            let input = self.normalise(&states, &layer.attention_norm);
            let mixed = self.attend(layer, &input, histories, positions.clone(), &angles);
            add(&mut states, &layer.attention_output.multiply(&quantise(&mixed)));

            let input = self.normalise(&states, &layer.feed_norm);
            let (gates, mut wide) = (layer.gate.multiply(&input), layer.widen.multiply(&input));
            Simd::best().run(SwiGlu { values: &mut wide, gates: &gates });
            add(&mut states, &layer.narrow.multiply(&quantise(&wide)));
        }
        cache.tokens.extend_from_slice(tokens);
        Ok(states.split_off(states.len() - self.config.hidden_size))
    }

    pub fn logits(&self, state: &[f32]) -> Result<Vec<f32>> {
        let logits = self.head.multiply(&self.normalise(state, &self.norm));
        if !logits.iter().all(|logit| logit.is_finite()) {
            bail!("the model gave a score that is not a number");
        }
        Ok(logits)
    }

    fn normalise(&self, states: &[f32], weight: &[f32]) -> Vec<Block> {
        let mut values = states.to_vec();
        let epsilon = self.config.rms_norm_eps;
        Simd::best().run(RmsNorm { values: &mut values, weight, epsilon });
        quantise(&values)
    }

    fn attend(
        &self,
        layer: &Layer,
        input: &[Block],
        histories: &mut [History],
        positions: Range<usize>,
        angles: &[Angles],
    ) -> Vec<f32> {
        let size = self.config.head_size();
        let (heads, shared_heads) = (self.config.num_attention_heads, histories.len());
        let (mut queries, mut keys) = (layer.query.multiply(input), layer.key.multiply(input));
        let values = layer.value.multiply(input);
        rotate(&mut queries, size, angles);
        rotate(&mut keys, size, angles);
        for (head, history) in histories.iter_mut().enumerate() {
            for (row, position) in positions.clone().enumerate() {
                let at = (row * shared_heads + head) * size;
                history.store(position, &keys[at..][..size], &values[at..][..size]);
            }
        }

        // A head takes all the rows in turn, so that its history stays in the processor's cache.
        let (histories, rows) = (&*histories, positions.len());
        let mut by_head = vec![0.0_f32; queries.len()];
        by_head.par_chunks_mut(rows * size).enumerate().for_each(|(head, outputs)| {
            let history = &histories[head / (heads / shared_heads)];
            for (row, output) in outputs.chunks_exact_mut(size).enumerate() {
                let query = &queries[(row * heads + head) * size..][..size];
                let length = positions.start + row + 1;
                Simd::best().run(Attend { history, length, query, output });
            }
        });
        let mut mixed = Vec::with_capacity(by_head.len());
        for row in 0..rows {
            for head in 0..heads {
                mixed.extend_from_slice(&by_head[(head * rows + row) * size..][..size]);
            }
        }
        mixed
    }

    fn angles(&self, positions: Range<usize>) -> Vec<Angles> {
        let (pairs, theta) = (self.config.head_size() / 2, self.config.rope_theta());
        let at = |position: usize| -> Angles {
            let angle = |pair: usize| position as f32 / theta.powf(pair as f32 / pairs as f32);
            (0..pairs).map(angle).map(f32::sin_cos).collect()
        };
        positions.map(at).collect()
    }
}

/// The sine and cosine by which a position turns each pair of a head's dimensions.
type Angles = Vec<(f32, f32)>;

/// In Hugging Face's layout, a pair is one dimension from each half of a head.
fn rotate(values: &mut [f32], head_size: usize, angles: &[Angles]) {
    let width = values.len() / angles.len();
    for (row, angles) in values.chunks_exact_mut(width).zip(angles) {
        for head in row.chunks_exact_mut(head_size) {
            let (first, second) = head.split_at_mut(head_size / 2);
            for ((x, y), &(sin, cos)) in first.iter_mut().zip(second).zip(angles) {
                (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
            }
        }
    }
}

fn add(states: &mut [f32], changes: &[f32]) {
    for (state, change) in states.iter_mut().zip(changes) {
        *state += change;
    }
}

impl Layer {
    fn load(weights: &Weights, index: usize, config: &Config) -> Result<Self> {
        let (hidden, wide) = (config.hidden_size, config.intermediate_size);
        let queries = config.num_attention_heads * config.head_size();
        let keys = config.key_value_heads() * config.head_size();
        let name = |part: &str| format!("model.layers.{index}.{part}.weight");
        let matrix = |part: &str, outputs: usize, inputs: usize| {
            load_matrix(weights, &name(part), outputs, inputs)
        };
        Ok(Self {
            attention_norm: weights.values(&name("input_layernorm"), &[hidden])?,
            query: matrix("self_attn.q_proj", queries, hidden)?,
            key: matrix("self_attn.k_proj", keys, hidden)?,
            value: matrix("self_attn.v_proj", keys, hidden)?,
            attention_output: matrix("self_attn.o_proj", hidden, queries)?,
            feed_norm: weights.values(&name("post_attention_layernorm"), &[hidden])?,
            gate: matrix("mlp.gate_proj", wide, hidden)?,
            widen: matrix("mlp.up_proj", wide, hidden)?,
            narrow: matrix("mlp.down_proj", hidden, wide)?,
        })
    }
}

fn load_matrix(weights: &Weights, name: &str, outputs: usize, inputs: usize) -> Result<Matrix> {
    weights.expect_shape(name, &[outputs, inputs])?;
    Matrix::new(Dots::best(), inputs, outputs, |rows: Range<usize>| {
        let rows: Vec<u32> = rows.map(|row| row as u32).collect();
        weights.rows(name, &rows)?.flatten_all()?.to_vec1::<f32>()
    })
}
