//! Single calls: strings, lists, maps, text, floats, and values that are streamed.

use std::{cell::RefCell, convert::Infallible};

use redis::AsyncCommands;
use resplet_embassy::Upload;

use super::{compare_each, fill};
use crate::{Clients, RX};

pub const KIB: usize = 1024;
pub const MIB: usize = KIB * KIB;

pub async fn run(clients: &Clients) {
    for (name, len) in [
        ("1B", 1),
        ("1KiB", KIB),
        ("64KiB", 64 * KIB),
        ("300KB", 300_000),
        ("1MiB", MIB),
        ("16MiB", 16 * MIB),
    ] {
        let value = vec![b'v'; len];
        strings(clients, name, &value).await;
        if len >= 64 * KIB {
            streams(clients, name, &value).await;
        }
    }
    for len in [1, 100, 10_000, 1_000_000] {
        list(clients, "list", len, "'element:' .. i").await;
    }
    for len in [1, 10_000] {
        list(clients, "non-ascii", len, "'température 温度 🌡 ' .. i").await;
        map(clients, len).await;
        floats(clients, len).await;
    }
}

async fn set_with_peer(clients: &Clients, value: &[u8]) {
    let () = clients.peer.clone().set("k", value).await.unwrap();
}

async fn get_with_peer(clients: &Clients, value: &[u8]) {
    let found: Vec<u8> = clients.peer.clone().get("k").await.unwrap();
    assert_eq!(found.len(), value.len());
}

pub async fn strings(clients: &Clients, name: &str, value: &[u8]) {
    let (redis, size) = (clients.ours, value.len().div_ceil(100));
    let ours = async || assert!(redis.set("k", value).await.unwrap());
    let peer = async || set_with_peer(clients, value).await;
    compare_each(&format!("set-{name}"), size, ours, peer).await;

    let ours = async || {
        let found: Option<Vec<u8>> = redis.get("k").await.unwrap();
        assert_eq!(found.unwrap().len(), value.len());
    };
    let peer = async || get_with_peer(clients, value).await;
    compare_each(&format!("get-{name}"), size, ours, peer).await;
}

/// The peer cannot stream, so it moves the whole value at once.
#[expect(clippy::await_holding_refcell_ref, reason = "one job runs at a time")]
async fn streams(clients: &Clients, name: &str, value: &[u8]) {
    let (redis, size) = (clients.ours, value.len() / 100);
    let buffer = RefCell::new(vec![0; RX]);
    let ours = async || {
        let source = async |offset: usize, piece: &mut [u8]| {
            piece.copy_from_slice(&value[offset..][..piece.len()]);
            Ok::<_, Infallible>(())
        };
        let set = redis.set("k", Upload::of_len(value.len()));
        assert!(set.upload(&mut buffer.borrow_mut(), source).await.unwrap());
    };
    let peer = async || set_with_peer(clients, value).await;
    compare_each(&format!("upload-{name}"), size, ours, peer).await;

    let ours = async || {
        let sink = async |piece: &[u8]| {
            std::hint::black_box(piece);
            Ok::<_, Infallible>(())
        };
        let len = redis
            .get("k")
            .download(&mut buffer.borrow_mut(), sink)
            .await;
        assert_eq!(len, Ok(Some(value.len() as u64)));
    };
    let peer = async || get_with_peer(clients, value).await;
    compare_each(&format!("download-{name}"), size, ours, peer).await;
}

async fn list(clients: &Clients, name: &str, len: usize, element: &str) {
    fill(clients, len, &format!("'RPUSH', 'k', {element}"));
    let check = |list: Vec<String>| assert_eq!(list.len(), len);
    let ours = async || check(clients.ours.lrange("k", 0, -1).await.unwrap());
    let peer = async || check(clients.peer.clone().lrange("k", 0, -1).await.unwrap());
    compare_each(&format!("{name}-{len}"), len, ours, peer).await;
}

async fn map(clients: &Clients, len: usize) {
    fill(clients, len, "'HSET', 'k', 'field:' .. i, i");
    let check = |map: Vec<(String, i64)>| assert_eq!(map.len(), len);
    let ours = async || check(clients.ours.hgetall("k").await.unwrap());
    let peer = async || check(clients.peer.clone().hgetall("k").await.unwrap());
    compare_each(&format!("map-{len}"), len, ours, peer).await;
}

async fn floats(clients: &Clients, len: usize) {
    clients.server.run(&["FLUSHALL"]);
    let members: Vec<_> = (1..=len).map(|n| (n as f64 / 7.0, n as u64)).collect();
    let ours = async || _ = clients.ours.zadd("k", &members[..]).await.unwrap();
    let peer = async || {
        let mut peer = clients.peer.clone();
        let _: u64 = peer.zadd_multiple("k", &members).await.unwrap();
    };
    compare_each(&format!("floats-out-{len}"), len, ours, peer).await;

    let check = |found: Vec<(u64, f64)>| assert_eq!(found[len - 1].1, members[len - 1].0);
    let ours = async || check(clients.ours.zrange("k", 0, -1).with_scores().await.unwrap());
    let peer = async || {
        let mut peer = clients.peer.clone();
        check(peer.zrange_withscores("k", 0, -1).await.unwrap());
    };
    compare_each(&format!("floats-in-{len}"), len, ours, peer).await;
}
