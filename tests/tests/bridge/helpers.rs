//! The helpers' scripts pass, and every helper works within a scope.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::thread;
use std::time::Duration;

use resplet_core::helpers::{Filter, HelperError, Helpers, SCRIPTS};
use resplet_core::queues::{Job, QueueError, Queues, Settings, Verdict};
use resplet_embassy::BlockingClient;
use resplet_embassy::helpers::HostRuntime;
use resplet_tests::{Kind, Server};
use serde_json::json;
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use crate::harness::{Bridge, bulk, claims, sign};

/// A port that leads to one WebSocket, for a client that speaks TCP.
fn tunnel(bridge: &Bridge) -> SocketAddr {
    let (listener, mut page) = (TcpListener::bind("127.0.0.1:0").unwrap(), bridge.page());
    let address = listener.local_addr().unwrap();
    let stream = page.socket.get_ref().try_clone().unwrap();
    thread::spawn(move || {
        let (mut from_client, _) = listener.accept().unwrap();
        let mut to_client = from_client.try_clone().unwrap();
        thread::spawn(move || {
            let mut replies = WebSocket::from_raw_socket(stream, Role::Client, None);
            while let Ok(Message::Binary(bytes)) = replies.read() {
                to_client.write_all(&bytes).unwrap();
            }
        });
        let mut buffer = [0; 4096];
        while let Ok(len @ 1..) = from_client.read(&mut buffer) {
            page.send(&buffer[..len]);
        }
    });
    address
}

#[test]
fn only_the_helpers_scripts_pass_by_default() {
    let server = Server::redis();
    let bridge = Bridge::start(&server.url(), &[]);
    let mut page = bridge.page();
    let refusal = "-NOPERM the bridge does not know this script; start it with --scripts FILE";
    for script in SCRIPTS {
        let load = |source| format!("*3\r\n{}{}{}", bulk("SCRIPT"), bulk("LOAD"), bulk(source));
        page.send(load(script.source()) + &load(&format!("{} ", script.source())));
        page.expect(&format!("{}{refusal}\r\n", bulk(script.sha1())));
    }
    let hash: String = server.command(&["SCRIPT", "LOAD", "return(1)"]);
    for request in [
        "EVAL return(1) 0",
        "EVAL_RO return(1) 0",
        &format!("EVALSHA {hash} 0"),
    ] {
        assert_eq!(page.ask(request), refusal);
    }
}

#[test]
fn every_helper_works_within_a_scope_and_none_outside_it() {
    const MINUTE: Duration = Duration::from_secs(60);
    for kind in [Kind::Redis, Kind::Valkey, Kind::Ruvio] {
        let server = Server::start(kind, &[]);
        let bridge = Bridge::with_tokens(&server.url(), &[]);
        let token = sign(&claims(json!({ "write": ["w:"], "read": ["r:"] })));
        let mut client =
            BlockingClient::open(&format!("redis://:{token}@{}", tunnel(&bridge))).unwrap();
        let outcome = client.run(async |redis| {
            let helpers = Helpers::new(redis, HostRuntime);
            let mut lock = helpers.try_lock("w:lock", MINUTE).await?.unwrap();
            assert!(lock.renew().await? && lock.release().await?);
            assert!(
                helpers
                    .try_lease("w:lease", MINUTE)
                    .await?
                    .unwrap()
                    .into_guard()
                    .release()
                    .await?
            );
            assert!(
                helpers
                    .try_permit("w:permits", 2, MINUTE)
                    .await?
                    .unwrap()
                    .release()
                    .await?
            );
            let scoped = helpers.with_lock("w:lock", MINUTE, MINUTE, async |_| ());
            assert!(!scoped.await?.lost);
            assert!(helpers.rate_limit("w:limit", 5, MINUTE).await?.allowed);
            assert!(
                helpers
                    .token_bucket("w:bucket", 5, MINUTE, 1)
                    .await?
                    .allowed
            );
            assert!(helpers.once("w:once", MINUTE).await?);
            assert_eq!(helpers.incr_up_to("w:n", 5, 9).await?, Some(5));
            assert_eq!(helpers.take("w:n", 2).await?, Some(3));
            assert!(helpers.compare_and_set("w:n", Some(3), 4).await?);
            let seven = async || Ok::<_, HelperError>(7_i64);
            assert_eq!(helpers.get_or_create("w:cached", MINUTE, seven).await?, 7);
            assert_eq!(
                helpers
                    .idempotent("w:order", "f", MINUTE, seven)
                    .await?
                    .into_value(),
                7
            );
            let filter = Filter {
                capacity: 100,
                one_error_in: 100,
            };
            assert!(!helpers.seen_before("w:seen", filter, "a").await?);
            assert!(helpers.might_contain("w:seen", "a").await?);
            assert!(helpers.join("w:room", "ada", MINUTE).await?);
            assert_eq!(helpers.present::<Vec<String>>("w:room").await?, ["ada"]);
            assert!(helpers.heartbeat("w:room", "ada", MINUTE).await?);
            assert!(helpers.leave("w:room", "ada").await?);
            assert_eq!(helpers.push_recent("w:recent", 3, "a").await?, 1);
            assert_eq!(helpers.recent::<Vec<String>>("w:recent", 3).await?, ["a"]);

            let error = helpers.once("r:once", MINUTE).await.unwrap_err();
            assert!(error.to_string().contains("may not write"), "{error}");
            Ok::<_, HelperError>(())
        });
        outcome.unwrap();
    }
}

#[test]
fn a_scope_admits_the_queues_of_its_namespace_and_no_others() {
    let server = Server::redis();
    let bridge = Bridge::with_tokens(&server.url(), &[]);
    let token = sign(&claims(json!({ "write": ["w:"], "read": ["r:"] })));
    let url = format!("redis://:{token}@{}", tunnel(&bridge));
    let outcome = BlockingClient::open(&url).unwrap().run(async |redis| {
        let queues = Queues::open(redis, HostRuntime, "w", Settings::DEFAULT).await?;
        queues.enqueue("fan", 7).await?;
        queues.lock("fan", "ada").await?;
        assert_eq!(queues.item("fan", 0).await?, Some(7));
        assert_eq!(queues.clear_locks().await?, 1);
        let done = async |_: Job<'_, ()>| Verdict::Done;
        assert_eq!(queues.drain("fan", done).await?.done, 1);

        let other = Queues::open(redis, HostRuntime, "r", Settings::DEFAULT).await;
        assert!(other.is_err_and(|error| error.to_string().contains("may not write")));
        Ok::<_, QueueError>(())
    });
    outcome.unwrap();
}
