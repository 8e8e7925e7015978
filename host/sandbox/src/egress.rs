//! HTTP clients that connect only where they may.
//!
//! A public-only client resolves a name once, drops private addresses and connects to exactly
//! those left. It has a connection pool of its own and no proxy, as either would skip that check.
//! No client follows redirects: each hop must be checked as a new request.

use std::net::SocketAddr;
use std::sync::Arc;

use pooka_core::address::is_public;
use pooka_core::grants::Reach;
use pooka_core::problem::root_cause;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{ClientBuilder, redirect};

/// Literal addresses never reach a resolver, so check `Origin::is_plainly_private` as well.
pub fn client(reach: Reach) -> ClientBuilder {
    match reach {
        Reach::Public => trusted_client().no_proxy().dns_resolver(Arc::new(PublicOnly)),
        Reach::Private => trusted_client().no_proxy(),
    }
}

/// For addresses that an admin chose. It honours the usual proxy variables.
pub fn trusted_client() -> ClientBuilder {
    // An error only means that it is installed already.
    #[expect(deprecated, reason = "sqlx needs ring too, and one cryptography library is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let agent = concat!("pooka/", env!("CARGO_PKG_VERSION"));
    reqwest::Client::builder().redirect(redirect::Policy::none()).user_agent(agent)
}

/// Whether a request failed because its host resolves only to private addresses.
pub fn is_private_address(error: &reqwest::Error) -> bool {
    root_cause(error).is::<PrivateAddress>()
}

#[derive(Debug, thiserror::Error)]
#[error("the name resolves to a private address")]
struct PrivateAddress;

struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<SocketAddr> = found.filter(|address| is_public(address.ip())).collect();
            if public.is_empty() {
                return Err(PrivateAddress.into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}
