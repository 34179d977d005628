//! Who may talk to a bridge that has no authentication.
//!
//! Listening on loopback is not enough: any site that the user visits can open a WebSocket to
//! loopback or point its own name there, and behind a reverse proxy every peer is loopback.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, header};

/// Headers that proxies add, besides those that start with `x-forwarded`.
const FORWARDING_HEADERS: [&str; 7] = [
    "forwarded",
    "via",
    "x-real-ip",
    "x-client-ip",
    "x-original-forwarded-for",
    "true-client-ip",
    "cf-connecting-ip",
];

/// Why a request is turned away.
#[derive(Debug, thiserror::Error)]
pub enum Denial {
    #[error("the bridge has no authentication, so it answers only to loopback host names")]
    Host,
    #[error("the bridge has no authentication, so it serves only pages from a loopback origin")]
    Origin,
    #[error("the bridge has no authentication, so it refuses requests that came through a proxy")]
    Forwarded,
}

pub fn check(request: &Request) -> Result<(), Denial> {
    let headers = request.headers();
    let values = |name| headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
    // A target in absolute form names a host of its own.
    let target = request.uri().authority();
    let mut hosts = values(header::HOST).chain(target.map(|host| host.as_str().as_bytes()));

    if !headers.contains_key(header::HOST) || !hosts.all(is_loopback_host) {
        Err(Denial::Host)
    } else if !values(header::ORIGIN).all(is_loopback_origin) {
        Err(Denial::Origin)
    } else if headers.keys().any(is_forwarding) {
        Err(Denial::Forwarded)
    } else {
        Ok(())
    }
}

/// Whether `host` or `host:port` means this machine, with no say for DNS.
fn is_loopback_host(authority: &[u8]) -> bool {
    Authority::try_from(authority).is_ok_and(|authority| {
        let host = authority.host();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        !authority.as_str().contains('@')
            && (host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|ip| ip.is_loopback()))
    })
}

/// The origin `null` does not count: any site can have it, through a sandboxed frame.
fn is_loopback_origin(origin: &[u8]) -> bool {
    origin
        .strip_prefix(b"http://")
        .or_else(|| origin.strip_prefix(b"https://"))
        .is_some_and(is_loopback_host)
}

fn is_forwarding(name: &HeaderName) -> bool {
    name.as_str().starts_with("x-forwarded") || FORWARDING_HEADERS.contains(&name.as_str())
}
