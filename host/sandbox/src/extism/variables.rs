//! Extism's variables, kept in the calling user's part of the key-value store.
//!
//! A plugin cannot be told that the store is refused, so its variables then last for one call.

use std::collections::HashMap;

use pooka_core::Problem;
use pooka_core::tool::KeyScope;

use super::instance::{Failure, State};

/// The Extism runtime's own limit.
const MAX_CALL_BYTES: usize = 1 << 20;

pub async fn get(state: &mut State, key: u64) -> wasmtime::Result<u64> {
    let name = state.kernel.text(key)?.to_owned();
    let value = match state.context.values() {
        Ok(store) => store.get(KeyScope::User, &name).await.map_err(failed)?,
        Err(_) => state.variables.values.get(&name).cloned(),
    };
    let answer = state.give(&value.unwrap_or_default())?;
    state.kernel.free(key);
    Ok(answer)
}

/// An empty value removes the variable.
pub async fn set(state: &mut State, key: u64, value: u64) -> wasmtime::Result<()> {
    let name = state.kernel.text(key)?.to_owned();
    let bytes = state.kernel.block(value)?.to_vec();
    state.kernel.free(key);
    state.kernel.free(value);
    match state.context.values() {
        Ok(store) if bytes.is_empty() => {
            store.delete(KeyScope::User, &name).await.map_err(failed)?;
        }
        Ok(store) => store.set(KeyScope::User, &name, bytes).await.map_err(failed)?,
        Err(_) => state.variables.set(name, bytes)?,
    }
    Ok(())
}

fn failed(problem: Problem) -> Failure {
    Failure(format!("the plugin could not use a variable: {problem}"))
}

#[derive(Default)]
pub struct CallVariables {
    values: HashMap<String, Vec<u8>>,
    bytes: usize,
}

impl CallVariables {
    fn set(&mut self, name: String, value: Vec<u8>) -> Result<(), Failure> {
        let overhead = size_of::<(String, Vec<u8>)>() + name.len();
        if let Some(old) = self.values.remove(&name) {
            self.bytes -= overhead + old.len();
        }
        if value.is_empty() {
            return Ok(());
        }
        self.bytes += overhead + value.len();
        if self.bytes > MAX_CALL_BYTES {
            return Err(Failure(format!(
                "the plugin's variables are over {} MiB; grant it the key-value store",
                MAX_CALL_BYTES >> 20
            )));
        }
        self.values.insert(name, value);
        Ok(())
    }
}
