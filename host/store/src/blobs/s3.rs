//! Connects to a bucket of MinIO or any other S3.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpConnector, HttpRequest, ReqwestConnector};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::signer::{Method, Signer, Url};
use object_store::{BackoffConfig, ClientOptions, HeaderValue, ObjectStore, RetryConfig};
use percent_encoding::percent_decode_str;

use super::{malformed_url, probe};
use crate::{Error, Result};

const CONNECT_WITHIN: Duration = Duration::from_secs(2);

/// The longest wait for a reply or for its next bytes. Sending one part must fit in it too.
const SILENCE: Duration = Duration::from_secs(10);

/// Enough to ride out a dropped connection, while a caller still hears quickly of an outage.
const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(50),
        max_backoff: Duration::from_millis(300),
        base: 2.0,
    },
    max_retries: 3,
    retry_timeout: Duration::from_millis(1500),
};

pub(super) async fn open(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    // An error only means that it is installed already.
    #[expect(deprecated, reason = "sqlx needs ring too, and one cryptography library is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let path = decode(url.path().trim_matches('/'))?;
    let (bucket, prefix) = match url.scheme() {
        "s3" => (url.host_str().unwrap_or_default(), path.as_str()),
        _ => path.split_once('/').unwrap_or((path.as_str(), "")),
    };
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
    if bucket.is_empty() || !bucket.chars().all(is_plain) {
        return Err(malformed_url());
    }
    let prefix = Path::parse(prefix).map_err(|_| malformed_url())?;
    let builder = builder(url)?.with_bucket_name(bucket);
    let region = builder.get_config_value(&AmazonS3ConfigKey::Region);
    // It reads the system's certificates from the disk.
    let whole =
        tokio::task::spawn_blocking(move || builder.build()).await.map_err(Error::new)??;
    let objects = PrefixStore::new(whole.clone(), prefix);

    let is_missing = |error: &Error| error.cause.contains("NoSuchBucket");
    let mut probed = probe(&objects).await;
    if probed.as_ref().is_err_and(is_missing) {
        // Another node may make it first, so only a second look counts.
        create_bucket(&whole, region).await?;
        probed = probe(&objects).await;
    }
    match probed {
        Ok(()) => Ok(Arc::new(objects)),
        Err(error) if is_missing(&error) => Err(Error::new(format!(
            "there is no bucket `{bucket}`, and it could not be made; make it yourself"
        ))),
        Err(error) => Err(Error::new(format!(
            "{error}; check that the blob store is up, and that the credentials may list `{bucket}`"
        ))),
    }
}

fn builder(url: &Url) -> Result<AmazonS3Builder> {
    let has_credentials = !url.username().is_empty();
    let options = client_options().with_allow_http(url.scheme() == "http");
    let mut builder = AmazonS3Builder::new().with_client_options(options).with_retry(RETRY);
    for (key, value) in aws_variables() {
        // A session's token belongs to the variables' own credentials.
        if !(has_credentials && matches!(key, AmazonS3ConfigKey::Token)) {
            builder = builder.with_config(key, value);
        }
    }
    if has_credentials {
        let secret = url.password().ok_or_else(malformed_url)?;
        builder = builder
            .with_access_key_id(decode(url.username())?)
            .with_secret_access_key(decode(secret)?);
    }
    if url.scheme() == "s3" {
        return Ok(builder);
    }
    // The library would go on to ask a cloud's metadata service, whose credentials are not for this host.
    if builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_none() {
        return Err(Error::new(
            "it has no credentials; put KEY:SECRET@ before the host, or set AWS_ACCESS_KEY_ID and \
             AWS_SECRET_ACCESS_KEY",
        ));
    }
    Ok(builder
        .with_config(AmazonS3ConfigKey::S3Endpoint, url.origin().ascii_serialization())
        .with_virtual_hosted_style_request(false))
}

/// With no total timeout, as a download lasts as long as its reader takes.
fn client_options() -> ClientOptions {
    ClientOptions::new()
        .with_timeout_disabled()
        .with_connect_timeout(CONNECT_WITHIN)
        .with_read_timeout(SILENCE)
}

fn aws_variables() -> impl Iterator<Item = (AmazonS3ConfigKey, String)> {
    std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_str().filter(|name| name.starts_with("AWS_"))?;
        let value = value.to_str().map(str::trim).filter(|value| !value.is_empty())?;
        Some((name.to_ascii_lowercase().parse().ok()?, value.to_owned()))
    })
}

/// The library has no call for this, but it can sign one.
async fn create_bucket(bucket: &AmazonS3, region: Option<String>) -> Result<()> {
    let signed = bucket.signed_url(Method::PUT, &Path::default(), Duration::from_secs(60)).await?;
    // S3 wants every region named but its first.
    let body = region.filter(|region| region != "us-east-1").map_or_else(String::new, |region| {
        format!(
            "<CreateBucketConfiguration><LocationConstraint>{region}</LocationConstraint>\
             </CreateBucketConfiguration>"
        )
    });
    let length = HeaderValue::from(body.len());
    let mut request = HttpRequest::new(body.into());
    *request.method_mut() = Method::PUT;
    *request.uri_mut() = signed.as_str().parse().map_err(|_| malformed_url())?;
    request.headers_mut().insert("content-length", length);
    let connect = || ReqwestConnector::default().connect(&client_options().with_allow_http(true));
    let client = tokio::task::spawn_blocking(connect).await.map_err(Error::new)??;
    // Its own error could show the signed URL.
    let reply = client.execute(request).await;
    reply.map(drop).map_err(|_| Error::new("the blob store stopped answering; try again"))
}

/// Keeps only the code of an S3 error document, as the rest may repeat the key id and the token.
pub(super) fn without_reply_body(message: &str) -> String {
    let Some((head, body)) = message.split_once('<') else { return message.into() };
    let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
    format!("{head}{}", code.map_or("", |(code, _)| code))
}

fn decode(text: &str) -> Result<String> {
    Ok(percent_decode_str(text).decode_utf8().map_err(|_| malformed_url())?.into_owned())
}
