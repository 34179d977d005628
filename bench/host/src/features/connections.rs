//! A new client's first reply, and values over TLS.

use std::fs;

use redis::{AsyncCommands, TlsCertificates};
use resplet_embassy::{Config, HostResources, HostTlsConnector};
use resplet_tests::{Kind, Server, free_port};

use super::{
    compare,
    values::{KIB, MIB, strings},
};
use crate::{Clients, TIMEOUT, connect_peer};

pub async fn run() {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (root, file) = (pair.cert.pem(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, root.clone() + &pair.signing_key.serialize_pem()).unwrap();
    let (port, path) = (free_port(), file.path().display());
    let args = format!(
        "--tls-port {port} --tls-cert-file {path} --tls-key-file {path} --tls-auth-clients no"
    );
    let server = Server::start(Kind::Redis, &Vec::from_iter(args.split(' ')));

    let connector = HostTlsConnector::from_pem(root.as_bytes(), None).unwrap();
    let url = format!("rediss://127.0.0.1:{port}").leak();
    let certificates = TlsCertificates {
        client_tls: None,
        root_cert: Some(root.into()),
    };
    let peer = redis::Client::build_with_tls(&*url, certificates).unwrap();
    let plain_peer = redis::Client::open(server.url()).unwrap();
    first_reply("first-reply", &server.url(), &connector, &plain_peer).await;
    first_reply("first-reply-tls", url, &connector, &peer).await;

    let config = Config::from_url(url).unwrap().with_timeout(TIMEOUT);
    let connectors = std::array::repeat(connector);
    let resources = Box::leak(Box::new(HostResources::new()));
    let (ours, mut runner) = resplet_embassy::new(connectors, config, resources, 0);
    tokio::spawn(async move { runner.run().await });
    let peer = connect_peer(&peer, Default::default()).await;
    let clients = Clients { server, ours, peer };
    for (name, len) in [("1B", 1), ("64KiB", 64 * KIB), ("1MiB", MIB)] {
        strings(&clients, &format!("{name}-tls"), &vec![b'v'; len]).await;
    }
}

/// Each client gets its memory, connects, asks once and closes.
async fn first_reply(row: &str, url: &str, connector: &HostTlsConnector, peer: &redis::Client) {
    let ours = async || {
        let mut resources = Box::new(HostResources::new());
        let (connectors, config) = (std::array::repeat(connector.clone()), Config::from_url(url));
        let (redis, mut runner) =
            resplet_embassy::new(connectors, config.unwrap(), &mut resources, 0);
        assert!(runner.run_once(TIMEOUT, redis.incr("n")).await.unwrap() > 0);
    };
    let peer = async || {
        let mut peer = connect_peer(peer, Default::default()).await;
        assert!(peer.incr::<_, _, i64>("n", 1).await.unwrap() > 0);
        // Its task closes the connection once the handle is gone.
        drop(peer);
        tokio::task::yield_now().await;
    };
    compare(row, 1, ours, peer).await;
}
