//! The sample documents, which are kept outside the repository.

use std::path::{Path, PathBuf};

use pooka_core::Result;
use pooka_documents::{Document, ReadOptions, parse};
use serde_json::{Map, Value};

pub struct Samples(PathBuf);

impl Samples {
    /// `None`, with a note, where the data is absent. CI must have it.
    pub fn find() -> Option<Self> {
        let beside_repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
        let data = std::env::var_os("POOKA_TEST_DATA").map_or(beside_repository, PathBuf::from);
        let folder = data.join("documents");
        if folder.is_dir() {
            return Some(Self(folder));
        }
        let absent = format!("{} is absent; set POOKA_TEST_DATA", folder.display());
        assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{absent}");
        eprintln!("skipped: {absent}");
        None
    }

    /// What each PDF should yield, by its path.
    pub fn expected(&self) -> Map<String, Value> {
        let mut expected: Map<String, Value> =
            serde_json::from_slice(&self.bytes("expected.json")).unwrap();
        expected.retain(|path, _| path.ends_with(".pdf"));
        expected
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        std::fs::read(self.0.join(path)).unwrap()
    }

    pub fn read(&self, path: &str, password: Option<&str>) -> Result<Document> {
        let options = ReadOptions { password: password.map(str::to_owned), encoding: None };
        parse(path, self.bytes(path), &options)
    }
}
