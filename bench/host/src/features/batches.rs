//! Many commands at once: rings, pipelines, transactions, watches and scripts.

use redis::{AsyncCommands, AsyncConnectionConfig};
use resplet_embassy::{Resources, Script};

use super::{compare, compare_each};
use crate::{Clients, new_client, new_peer, new_peer_with, race::in_tasks};

pub async fn run(clients: &Clients) {
    clients.server.run(&["FLUSHALL"]);
    ring::<1>(clients, 1).await;
    ring::<1>(clients, 64).await;
    ring::<16>(clients, 16).await;
    ring::<1024>(clients, 1024).await;
    ring::<16_384>(clients, 16_384).await;
    for len in [2, 100, 10_000] {
        pipeline(clients, len).await;
        transaction(clients, len).await;
    }
    for keys in [1, 100] {
        watch(clients, keys).await;
    }
    for args in [1, 1000] {
        script(clients, args).await;
    }
}

/// Where the ring holds tasks back, the peer is given the same limit on calls in flight.
async fn ring<const SLOTS: usize>(clients: &Clients, tasks: usize) {
    let (redis, mut runner) = new_client::<SLOTS>(&clients.server, Resources::new());
    let runner = tokio::spawn(async move { runner.run().await });
    let mut config = AsyncConnectionConfig::new();
    if tasks > SLOTS {
        config = config.set_concurrency_limit(SLOTS);
    }
    let peer = new_peer_with(&clients.server, config).await;
    let calls = (256 / tasks).max(2);
    let our_task = || async move {
        for _ in 0..calls {
            assert!(redis.incr("n").await.unwrap() > 0);
        }
    };
    let peer_task = || {
        let mut peer = peer.clone();
        async move {
            for _ in 0..calls {
                assert!(peer.incr::<_, _, i64>("n", 1).await.unwrap() > 0);
            }
        }
    };
    let ours = async || in_tasks(tasks, our_task).await;
    let peer = async || in_tasks(tasks, peer_task).await;
    let row = format!("ring-{SLOTS}-tasks-{tasks}");
    compare(&row, tasks * calls, ours, peer).await;
    runner.abort();
}

fn check_counts(counts: &[i64], len: usize) {
    assert_eq!(counts[len - 1] - counts[0], len as i64 - 1);
}

/// Both clients build their batch anew each time, as they must when its arguments change.
async fn batch_with_peer(clients: &Clients, mut batch: redis::Pipeline, len: usize) {
    for _ in 0..len {
        batch.cmd("INCR").arg("n");
    }
    let counts: Vec<_> = batch.query_async(&mut clients.peer.clone()).await.unwrap();
    check_counts(&counts, len);
}

async fn pipeline(clients: &Clients, len: usize) {
    let redis = clients.ours;
    let ours = async || {
        let calls: Vec<_> = (0..len).map(|_| redis.incr("n")).collect();
        let counts = redis.pipeline(calls).await.into_iter();
        check_counts(&Vec::from_iter(counts.map(Result::unwrap)), len);
    };
    let peer = async || batch_with_peer(clients, redis::pipe(), len).await;
    compare_each(&format!("pipeline-incr-{len}"), len, ours, peer).await;
}

async fn transaction(clients: &Clients, len: usize) {
    let redis = clients.ours;
    let ours = async || {
        let calls: Vec<_> = (0..len).map(|_| redis.incr("n")).collect();
        let counts = redis.transaction(calls).await.unwrap().into_iter();
        check_counts(&Vec::from_iter(counts.map(Result::unwrap)), len);
    };
    let peer = async || {
        let mut batch = redis::pipe();
        batch.atomic();
        batch_with_peer(clients, batch, len).await;
    };
    compare_each(&format!("transaction-{len}"), len, ours, peer).await;
}

/// One read, change and write, with no rival. The peer gets a connection for this alone.
async fn watch(clients: &Clients, len: usize) {
    let keys: Vec<_> = (0..len).map(|n| format!("watched:{n}")).collect();
    let key = &keys[0];
    let ours = async || {
        let watched = clients.ours.watch(&keys[..], async |redis| {
            let n = redis.get::<i64>(key).await?.unwrap_or(0);
            redis.transaction((redis.set(key, n + 1),)).await?.0
        });
        assert!(watched.await.unwrap());
    };
    let connection = new_peer(&clients.server).await;
    let peer = async || {
        let mut peer = connection.clone();
        let watching = redis::cmd("WATCH").arg(&keys).exec_async(&mut peer).await;
        watching.unwrap();
        let n: Option<i64> = peer.get(key).await.unwrap();
        let mut batch = redis::pipe();
        batch.atomic().set(key, n.unwrap_or(0) + 1);
        let stored: Option<(bool,)> = batch.query_async(&mut peer).await.unwrap();
        assert_eq!(stored, Some((true,)));
    };
    compare_each(&format!("watch-{len}"), len, ours, peer).await;
}

async fn script(clients: &Clients, len: usize) {
    const SOURCE: &str = "return #KEYS + #ARGV";
    const SCRIPT: Script = Script::new(SOURCE);
    let args = Vec::from_iter(0..len as u64);
    let check = |count: u64| assert_eq!(count, len as u64 + 1);
    let redis = clients.ours;
    let ours = async || check(redis.run_script(&SCRIPT, "k", &args[..]).await.unwrap());
    let script = redis::Script::new(SOURCE);
    let peer = async || {
        let (mut call, mut peer) = (script.key("k"), clients.peer.clone());
        check(call.arg(&args).invoke_async(&mut peer).await.unwrap());
    };
    compare_each(&format!("script-{len}"), len, ours, peer).await;
}
