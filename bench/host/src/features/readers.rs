//! Reading piece by piece: messages, blocking pops, scans and streams.

use std::{cell::RefCell, time::Duration};

use futures_util::StreamExt;
use redis::{AsyncCommands, ScanOptions, streams};
use resplet_embassy::{Event, HostResources, Inboxes, commands::StreamEntry};

use super::{compare, compare_each, fill};
use crate::{Clients, new_client, new_peer};

type Fields = Vec<(String, String)>;

pub async fn run(clients: &Clients) {
    for (channels, messages) in [(1, 1), (1, 1000), (1000, 1000)] {
        fan_in(clients, channels, messages).await;
    }
    for keys in [1, 100] {
        blocking(clients, keys).await;
    }
    for (len, page) in [(100, 10), (100_000, 1000)] {
        scan(clients, len, page).await;
    }
    for len in [1, 10_000] {
        fill(clients, len, "'XADD', 'k', i, 'celsius', i, 'fan', 'on'");
        stream_range(clients, len).await;
    }
    stream_group::<1>(clients, 100).await;
    stream_group::<100>(clients, 10_000).await;
}

/// A script publishes, so that the publisher costs this process next to nothing.
#[expect(clippy::await_holding_refcell_ref, reason = "one job runs at a time")]
async fn fan_in(clients: &Clients, channels: usize, messages: usize) {
    let names = |prefix| Vec::from_iter((0..channels).map(|n| format!("{prefix}:{n}")));
    let script = format!(
        "for i = 1, {messages} do redis.call('PUBLISH', ARGV[1] .. ':' .. i % {channels}, i) end"
    );
    let publisher = RefCell::new(clients.server.connection());
    let publish = |prefix: &str| {
        let mut eval = redis::cmd("EVAL");
        eval.arg((&script, 0, prefix));
        eval.exec(&mut *publisher.borrow_mut()).unwrap();
    };

    let inboxes = Box::leak(Box::new(Inboxes::<1, { 64 * 1024 }, 1000>::new()));
    let (redis, runner) = new_client(&clients.server, HostResources::new());
    let mut runner = runner.with_inboxes(inboxes);
    let runner = tokio::spawn(async move { runner.run().await });
    let subscription = RefCell::new(redis.subscribe(&names("ours")[..]).await.unwrap());
    let ours = async || {
        publish("ours");
        let mut subscription = subscription.borrow_mut();
        for n in 1..=messages as u64 {
            assert_eq!(subscription.next().await, Ok(Event::Message(n)));
        }
    };

    let peer = redis::Client::open(clients.server.url()).unwrap();
    let (mut sink, stream) = peer.get_async_pubsub().await.unwrap().split();
    for name in names("peer") {
        sink.subscribe(name).await.unwrap();
    }
    let stream = RefCell::new(stream);
    let peer = async || {
        publish("peer");
        let mut stream = stream.borrow_mut();
        for n in 1..=messages as u64 {
            assert_eq!(stream.next().await.unwrap().get_payload(), Ok(n));
        }
    };
    let row = format!("channels-{channels}-messages-{messages}");
    compare(&row, messages, ours, peer).await;
    runner.abort();
}

/// The last of the keys has an element waiting. The peer gets a connection for this alone.
async fn blocking(clients: &Clients, len: usize) {
    let keys: Vec<_> = (1..=len).map(|n| format!("jobs:{n}")).collect();
    fill(clients, 10_000, &format!("'RPUSH', 'jobs:{len}', i"));
    let check = |job: Option<(String, u64)>| assert_eq!(job.unwrap().0, keys[len - 1]);
    let ours = async || {
        let job = clients.ours.blpop(&keys[..], Duration::from_secs(1)).await;
        check(job.unwrap().map(|job| (job.key, job.value)));
    };
    let connection = new_peer(&clients.server).await;
    let peer = async || check(connection.clone().blpop(&keys, 1.0).await.unwrap());
    compare_each(&format!("blpop-{len}"), len, ours, peer).await;
}

async fn scan(clients: &Clients, len: usize, page: u32) {
    fill(clients, len, "'SET', 'key:' .. i, i");
    let ours = async || {
        let mut keys = clients.ours.scan_iter::<Vec<String>>().count(page);
        let mut seen = 0;
        while keys.next().await.unwrap().is_some() {
            seen += 1;
        }
        assert!(seen >= len);
    };
    let peer = async || {
        let mut peer = clients.peer.clone();
        let options = ScanOptions::default().with_count(page as usize);
        let mut keys = peer.scan_options::<String>(options).await.unwrap();
        let mut seen = 0;
        while keys.next_item().await.transpose().unwrap().is_some() {
            seen += 1;
        }
        assert!(seen >= len);
    };
    compare(&format!("scan-{len}"), len, ours, peer).await;
}

async fn stream_range(clients: &Clients, len: usize) {
    let ours = async || {
        let entries: Vec<StreamEntry<Fields>> = clients.ours.xrange("k", "-", "+").await.unwrap();
        assert_eq!(entries.len(), len);
    };
    let peer = async || {
        let entries: streams::StreamRangeReply =
            clients.peer.clone().xrange_all("k").await.unwrap();
        assert_eq!(entries.ids.len(), len);
    };
    compare_each(&format!("xrange-{len}"), len, ours, peer).await;
}

/// A new group reads `len` entries, `PAGE` at a time, and is then destroyed.
async fn stream_group<const PAGE: usize>(clients: &Clients, len: usize) {
    let redis = clients.ours;
    let ours = async || {
        redis.xgroup_create("k", "g", 0).await.unwrap();
        let mut reader = redis.group_reader::<Fields, PAGE>("k", "g", "c");
        for _ in 0..len {
            assert_eq!(reader.next().await.unwrap().fields.unwrap().len(), 2);
        }
        assert!(redis.xgroup_destroy("k", "g").await.unwrap());
    };
    let options = streams::StreamReadOptions::default();
    let options = options.group("g", "c").count(PAGE).block(1000);
    let peer = async || {
        let mut peer = clients.peer.clone();
        let () = peer.xgroup_create("k", "g", 0).await.unwrap();
        for _ in 0..len / PAGE {
            let read = peer.xread_options(&["k"], &[">"], &options);
            let page: streams::StreamReadReply = read.await.unwrap();
            assert_eq!(page.keys[0].ids.len(), PAGE);
        }
        assert_eq!(peer.xgroup_destroy("k", "g").await, Ok(true));
    };
    compare(&format!("group-reader-{PAGE}"), len, ours, peer).await;
}
