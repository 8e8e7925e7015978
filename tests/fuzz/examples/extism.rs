//! The memory of the Extism ABI, beside a plain model of it: blocks never overlap, bytes change only
//! where they are stored, the budget holds, and all room comes back.
//!
//! An input is a list of calls, of four bytes each: which one, a place, and two bytes of length.

#![no_main]

#[allow(dead_code, reason = "the sandbox uses more of it")]
#[path = "../../../host/sandbox/src/extism/kernel.rs"]
mod kernel;

use std::collections::BTreeMap;

use kernel::{Kernel, Span};
use libfuzzer_sys::fuzz_target;
use limits::MemoryBudget;

const BUDGET_BYTES: usize = 256 << 10;
const WORD: u64 = 8;

/// Stands in for the sandbox's module, which needs the engine.
mod limits {
    pub struct MemoryBudget(pub usize);

    impl MemoryBudget {
        pub fn take(&mut self, bytes: usize) -> wasmtime::Result<()> {
            let left = self.0.checked_sub(bytes);
            self.0 = left.ok_or_else(|| wasmtime::format_err!("over the budget"))?;
            Ok(())
        }
    }
}

/// Three blocks, a store, a gap that is merged and used again, and a reset.
const SEED: [[u8; 4]; 9] = [
    [0, 0, 5, 0],
    [0, 0, 0, 1],
    [0, 0, 9, 0],
    [3, 1, 8, 0],
    [2, 0, 0, 0],
    [2, 0, 0, 0],
    [0, 0, 8, 1],
    [4, 0, 3, 0],
    [5, 0, 0, 0],
];

fuzz_target!(init: pooka_fuzz::plant([SEED.concat()]), |input: &[u8]| check(input));

#[derive(Default)]
struct Model {
    bytes: Vec<u8>,
    /// The length of each block, by offset.
    blocks: BTreeMap<u64, u64>,
}

fn check(input: &[u8]) {
    let (mut kernel, mut model) = (Kernel::default(), Model::default());
    let mut budget = MemoryBudget(BUDGET_BYTES);
    for &[call, place, low, high] in input.as_chunks::<4>().0 {
        let length = u64::from(u16::from_le_bytes([low, high]));
        let offset = model.offset(place, length);
        match call % 6 {
            0 => {
                if let Ok(handle) = kernel.allocate(length, &mut budget) {
                    model.add(handle, length);
                }
            }
            1 => {
                assert!(kernel.allocate((u64::MAX >> (place % 44)) - length, &mut budget).is_err())
            }
            2 => {
                kernel.free(offset);
                model.blocks.remove(&offset);
            }
            3 => {
                let bytes = vec![call; usize::from(low)];
                kernel.store(offset, &bytes);
                if let Some(stretch) = model.stretch(offset, low.into()) {
                    stretch.copy_from_slice(&bytes);
                }
            }
            4 => {
                kernel.input = Span { offset, length };
                assert_eq!(kernel.view(kernel.input), model.stretch(offset, length).as_deref());
                assert_eq!(kernel.load::<8>(offset), model.word(offset));
                let position = u64::from(call);
                let word = model.word(offset.saturating_add(position));
                let expected = if position < length { word } else { [0; 8] };
                assert_eq!(kernel.load_input::<8>(position), expected);
            }
            _ => {
                kernel.reset();
                model.blocks.clear();
            }
        }
        let held = model.blocks.get(&offset).copied();
        assert_eq!(kernel.length(offset), held.unwrap_or(0));
        let block = kernel.block(offset).ok().map(|block| block.len() as u64);
        assert_eq!(block, held.or((offset == 0).then_some(0)));
        assert_eq!(kernel.size(), model.bytes.len() as u64);
        assert!(model.bytes.len() <= BUDGET_BYTES - budget.0);
    }

    assert_eq!(kernel.view(Span { offset: 0, length: kernel.size() }), Some(&model.bytes[..]));
    model.blocks.into_keys().for_each(|handle| kernel.free(handle));
    let whole = kernel.size().max(WORD);
    assert_eq!(kernel.allocate(whole, &mut MemoryBudget(usize::MAX)).unwrap(), WORD);
}

impl Model {
    /// A block's handle, any low offset, or one near the end of the address space.
    fn offset(&self, place: u8, number: u64) -> u64 {
        let chosen = usize::from(place) % self.blocks.len().max(1);
        match place {
            0..192 => self.blocks.keys().nth(chosen).copied().unwrap_or(0),
            192..240 => number,
            _ => u64::MAX - number,
        }
    }

    fn add(&mut self, handle: u64, length: u64) {
        assert_eq!(handle == 0, length == 0);
        if length == 0 {
            return;
        }
        assert!(handle.is_multiple_of(WORD));
        let end = handle + length.next_multiple_of(WORD);
        if let Some((before, size)) = self.blocks.range(..end).next_back() {
            assert!(before + size <= handle, "the blocks at {before} and {handle} overlap");
        }
        self.blocks.insert(handle, length);
        self.bytes.resize(self.bytes.len().max(end as usize), 0);
    }

    fn stretch(&mut self, offset: u64, length: u64) -> Option<&mut [u8]> {
        self.bytes.get_mut(offset as usize..offset.checked_add(length)? as usize)
    }

    fn word(&mut self, offset: u64) -> [u8; 8] {
        self.stretch(offset, WORD).and_then(|word| word.first_chunk().copied()).unwrap_or([0; 8])
    }
}
