//! No URL makes its parser panic, or gives an address that cannot be dialled.

#![no_main]

use std::net::Ipv4Addr;

use resplet_core::config::Config;

libfuzzer_sys::fuzz_target!(|url: &str| {
    if let Ok(Config { address, login, .. }) = Config::from_url(url) {
        assert!(!address.host.is_empty() && address.port != 0);
        assert!(url.contains(address.host));
        assert_eq!(address.ipv4, address.host.parse::<Ipv4Addr>().ok());
        let secrets = login.user().into_iter().chain(login.password());
        assert!(secrets.flat_map(|secret| secret.bytes()).count() < url.len());
    }
});
