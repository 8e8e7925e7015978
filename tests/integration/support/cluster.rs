//! The stores of a cluster.

use super::{postgres, service};

/// The variables that make a server a node of a new, empty cluster.
pub async fn environment() -> Option<Vec<(String, String)>> {
    let (redis, minio) = (service("POOKA_TEST_REDIS")?, service("POOKA_TEST_MINIO")?);
    Some(variables(&postgres().await?, &redis, &minio))
}

pub fn variables(database: &str, redis: &str, minio: &str) -> Vec<(String, String)> {
    let blobs = format!("{minio}/pooka/{}", pooka_core::ids::new_id("test"));
    let all = [
        ("DATABASE_URL", database),
        ("REDIS_URL", redis),
        ("BLOB_URL", &blobs),
        ("POOKA_SECRET_KEY", &"cd".repeat(32)),
    ];
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}
