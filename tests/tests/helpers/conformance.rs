//! The suite, on every kind of server.

use resplet_embassy::{Protocol, helpers::HostRuntime};
use resplet_tests::{Kind, Server, Twemproxy};

use crate::{
    harness::{Direct, Helpers, block_on, client, config, connect},
    suite::{self, Leases},
};

fn alone(kind: Kind, protocol: Protocol, leases: Leases) {
    let server = Server::start(kind, &[]);
    block_on(async {
        let redis = client(config(server.port()).with_protocol(protocol));
        suite::run(&Helpers::new(redis, HostRuntime), leases).await;
    });
}

/// twemproxy routes by the first key alone, and here without hash tags.
fn behind_twemproxy(kind: Kind, prepare: fn(Direct) -> Direct) {
    let servers = [(); 3].map(|()| Server::start(kind, &[]));
    let proxy = Twemproxy::start(&servers.each_ref().map(Into::into), None);
    block_on(async {
        let redis = client(config(proxy.address().port()).with_proxy_mode().unwrap());
        let helpers = prepare(Helpers::new(redis, HostRuntime));
        suite::run(&helpers, Leases::Portable).await;
    });
}

#[test]
fn redis() {
    alone(Kind::Redis, Protocol::Resp3, Leases::Portable);
}

#[test]
fn valkey() {
    alone(Kind::Valkey, Protocol::Resp3, Leases::Portable);
}

#[test]
fn old_redis() {
    alone(Kind::OldRedis, Protocol::Resp2, Leases::Portable);
}

#[test]
fn ruvio() {
    alone(Kind::Ruvio, Protocol::Resp3, Leases::Ruvios);
}

#[test]
fn ruvio_with_portable_leases() {
    let server = Server::start(Kind::Ruvio, &[]);
    block_on(async {
        let helpers = connect(server.port()).with_portable_leases();
        suite::run(&helpers, Leases::Portable).await;
    });
}

#[test]
fn redis_behind_twemproxy() {
    behind_twemproxy(Kind::Redis, |helpers| helpers);
}

#[test]
fn ruvio_behind_twemproxy() {
    behind_twemproxy(Kind::Ruvio, Helpers::with_portable_leases);
}
