//! What is recorded about stored models, beside their definitions.

use pooka_core::{Owner, Result};

use super::StoredModel;
use crate::{Catalog, Shelf};

impl Catalog {
    /// The owner and name of each model that a user of this namespace has.
    pub async fn models_of_namespace(&self, namespace: &str) -> Result<Vec<(Owner, String)>> {
        Ok(self.store.document_names::<StoredModel>(namespace).await?)
    }
}

impl Shelf {
    pub fn model_updated_at(&self, name: &str) -> Option<i64> {
        self.stored_models.iter().find(|model| model.name == name).map(|model| model.updated_at)
    }
}
