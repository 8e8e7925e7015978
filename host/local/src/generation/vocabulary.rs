//! Turns the pieces of a prompt into tokens, and tokens into bytes.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{Error, bail};
use pooka_core::{Problem, Result};
use tokenizers::{AddedVocabulary, DecoderWrapper, Tokenizer};

use super::{Config, Piece};
use crate::tokens::FILE;

pub struct Vocabulary {
    /// Knows no added tokens, so it cannot find one in a text.
    tokenizer: Tokenizer,
    added: HashMap<String, u32>,
    /// What each token says. Special tokens say nothing.
    bytes: Vec<Vec<u8>>,
    longest_token: usize,
    ends: Vec<u32>,
    context: usize,
}

impl Vocabulary {
    pub fn load(folder: &Path, config: &Config) -> candle_core::Result<Self> {
        let mut tokenizer = Tokenizer::from_file(folder.join(FILE))
            .map_err(|error| Error::msg(format!("{FILE} cannot be read ({error})")))?;
        if !matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_))) {
            bail!("its tokenizer is not byte-level");
        }
        let ids = tokenizer.get_vocab(true).into_values();
        let count = ids.max().map_or(0, |last| last as usize + 1);
        if count > config.vocab_size {
            bail!("its tokenizer has more tokens than its weights");
        }
        let alphabet = alphabet();
        let spell = |id: u32| -> Vec<u8> {
            let token = tokenizer.id_to_token(id).unwrap_or_default();
            token.chars().filter_map(|letter| alphabet.get(&letter).copied()).collect()
        };
        let mut bytes: Vec<Vec<u8>> = (0..count as u32).map(spell).collect();
        let mut added = HashMap::new();
        for (id, token) in tokenizer.get_added_tokens_decoder() {
            if let Some(bytes) = bytes.get_mut(id as usize) {
                *bytes = if token.special { Vec::new() } else { token.content.clone().into() };
                added.insert(token.content, id);
            }
        }
        tokenizer.with_added_vocabulary(AddedVocabulary::new()).with_padding(None);
        tokenizer.with_truncation(None).map_err(Error::msg)?;
        let longest_token = bytes.iter().map(Vec::len).max().unwrap_or(0);
        let (ends, context) = (config.ends.clone(), config.context());
        Ok(Self { tokenizer, added, bytes, longest_token, ends, context })
    }

    /// Gives at least one token, and leaves room in the context for at least one more.
    pub fn encode(&self, pieces: &[Piece]) -> Result<Vec<u32>> {
        let (mut tokens, mut text) = (Vec::new(), String::new());
        for piece in pieces {
            match piece {
                Piece::Text(more) => text.push_str(more),
                Piece::Special(name) => {
                    self.append(&std::mem::take(&mut text), &mut tokens)?;
                    tokens.push(self.special(name)?);
                }
            }
        }
        self.append(&text, &mut tokens)?;
        if tokens.is_empty() {
            return Err(Problem::invalid("the prompt is empty; give the model some text"));
        }
        Ok(tokens)
    }

    pub fn bytes(&self, token: u32) -> &[u8] {
        self.bytes.get(token as usize).map(Vec::as_slice).unwrap_or_default()
    }

    pub fn is_end(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    fn special(&self, name: &str) -> Result<u32> {
        self.added.get(name).copied().ok_or_else(|| {
            Problem::invalid(format!(
                "the local model has no special token `{name}`; choose a model that was trained \
                 with this chat template"
            ))
        })
    }

    fn append(&self, text: &str, tokens: &mut Vec<u32>) -> Result<()> {
        // What cannot fit is not worth the time to tokenize.
        if text.len() <= self.context * self.longest_token {
            let encoding = self.tokenizer.encode_fast(text, false).map_err(Problem::internal)?;
            tokens.extend_from_slice(encoding.get_ids());
            if tokens.len() < self.context {
                return Ok(());
            }
        }
        let detail = format!(
            "the prompt does not fit the local model's context of {} tokens; shorten it, or use \
             another model",
            self.context
        );
        Err(Problem::new(400, "context_too_long", detail))
    }
}

/// A byte-level token spells a visible byte as itself, and the others in order from U+0100.
fn alphabet() -> HashMap<char, u8> {
    let (visible, others): (Vec<u8>, Vec<u8>) =
        (0..=u8::MAX).partition(|&byte| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..));
    let visible = visible.into_iter().map(|byte| (char::from(byte), byte));
    visible.chain(('\u{100}'..=char::MAX).zip(others)).collect()
}
