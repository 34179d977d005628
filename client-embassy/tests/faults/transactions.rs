//! A transaction runs whole or not at all, and never on a connection that has lost its watch.

use resplet_embassy::{Cause, Error, InvalidArgument};

use crate::harness::*;

type Pair = Result<[Result<i64, Error>; 2], Error>;

fn two_increments(redis: Redis) -> Task<Pair> {
    spawn(redis.transaction(["a", "b"].map(|key| redis.incr(key))))
}

/// Answers [`two_increments`], and gives what it makes of that.
async fn play(redis: Redis, peer: &mut Peer, replies: [&str; 4]) -> Pair {
    let outcome = two_increments(redis);
    for (command, reply) in ["MULTI", "INCR a", "INCR b", "EXEC"].iter().zip(replies) {
        peer.answer(command, reply).await;
    }
    outcome.result().await
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_way_of_refusing_a_transaction_is_told_apart_and_keeps_the_link() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let (ok, queued) = ("+OK", "+QUEUED");
    for (replies, expected) in [
        ([ok, queued, queued, "*2 :1 :2"], Ok([Ok(1), Ok(2)])),
        ([ok, queued, queued, "*? :1 :2 ."], Ok([Ok(1), Ok(2)])),
        ([ok, queued, queued, "*-1"], Err(Error::Conflict)),
        ([ok, queued, queued, "_"], Err(Error::Conflict)),
        ([ok, "-OOM", queued, "-EXECABORT"], refused("OOM")),
        ([ok, queued, queued, "-EXECABORT"], refused("EXECABORT")),
        (["-LOADING", "-X", "-X", "-ERR"], refused("LOADING")),
        (
            ["-NOPERM", "-X", ":1", "-ERR"],
            unknown(Cause::NoTransaction),
        ),
        // Ruvio leaves out what it has refused, or has run at once.
        ([ok, "-ERR", queued, "*1 :2"], Ok([refused("ERR"), Ok(2)])),
        ([ok, queued, ":2", "*1 :1"], Ok([Ok(1), Ok(2)])),
        ([ok, "-ERR", ":2", "*0"], Ok([refused("ERR"), Ok(2)])),
        ([ok, queued, queued, "-CROSSSLOT"], refused("CROSSSLOT")),
    ] {
        let outcome = play(redis, &mut peer, replies).await;
        assert_eq!(outcome, expected, "{replies:?}");
    }
    assert_eq!(redis.status().disconnects, 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_link_that_is_left_inside_multi_is_closed() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let outcome = play(redis, &mut peer, ["+OK", "+QUEUED", "+QUEUED", "-NOPERM"]).await;
    assert_eq!(outcome, refused("NOPERM"));
    peer.expect_close().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nested_results_end_where_they_should_whatever_their_targets_make_of_them() {
    let (Rig { redis, .. }, peer) = connected().await;
    peer.pipe().step = Some(1);
    let outcome = spawn(redis.transaction((
        redis.call::<Vec<Vec<i64>>>("A"),
        redis.call::<i64>("B"),
        redis.call::<Vec<i64>>("C"),
        redis.call::<String>("D"),
    )));
    let long = "v".repeat(600);
    let nested = "*2 *2 :1 :2 *0";
    let results = format!("*4 {nested} %1 +k {nested} *3 :1 -ERR :3 {}", bulk(&long));
    peer.send(&format!("+OK +QUEUED +QUEUED +QUEUED +QUEUED {results}"));
    let (lists, misfit, failed, text) = outcome.result().await.unwrap();
    assert_eq!(lists, Ok(vec![vec![1, 2], vec![]]));
    assert!(matches!(misfit, Err(Error::Decode(_))));
    assert_eq!((failed, text), (refused("ERR"), Ok(long)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_message_inside_the_results_closes_the_link_and_reaches_no_other_caller() {
    let (Rig { redis, .. }, peer) = connected().await;
    let (outcome, next) = (two_increments(redis), spawn(redis.incr("c")));
    settle().await;
    peer.send("+OK +QUEUED +QUEUED *2 >3 $7 message $1 c $1 m :1 :2");
    assert_eq!(outcome.result().await, unknown(Cause::Protocol));
    assert_eq!(next.result().await, unknown(Cause::Protocol));
    assert!(peer.is_closed());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_transaction_with_a_forbidden_command_sends_nothing() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let calls = (redis.incr("n"), redis.call::<()>(("SUBSCRIBE", "a", "b")));
    let refusal = Err(InvalidArgument::ChangesConnection.into());
    assert_eq!(redis.transaction(calls).await, refusal);
    peer.expect_nothing().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nothing_of_a_transaction_that_is_dropped_or_cut_half_sent_comes_later() {
    // All but the last bufferful, which is the one with the end of `EXEC`.
    for (sent, is_dropped) in (0..64).flat_map(|sent| [(sent, true), (sent, false)]) {
        let Rig { redis, net, .. } = start_sized::<2, 16, 64, 1>(CONFIG);
        let mut peer = net.greet().await;
        peer.pipe().window = Some(sent);
        let calls = ["first", "second", "third"].map(|key| redis.incr(key));
        let transaction = spawn(redis.transaction(calls));
        settle().await;
        let next = spawn(redis.get("k"));
        if is_dropped {
            transaction.cancel().await;
        } else {
            peer.pipe().reset = true;
            assert!(transaction.result().await.is_err());
        }
        while let Some(command) = peer.command().await {
            assert!(command == "MULTI" || command.starts_with("INCR"));
        }
        let mut peer = net.greet().await;
        peer.answer("GET k", "$1 7").await;
        assert_eq!(next.result().await, Ok(Some(7)), "{sent} bytes were sent");
        peer.expect_nothing().await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_transaction_that_is_cut_at_any_byte_of_its_replies_has_an_unknown_outcome() {
    let replies = resp("+OK +QUEUED +QUEUED *2 :1 :2");
    for cut in 0..replies.len() {
        let (Rig { redis, net, .. }, peer) = connected().await;
        let outcome = two_increments(redis);
        settle().await;
        peer.send_bytes(&replies[..cut]);
        peer.close();
        assert_eq!(outcome.result().await, unknown(Cause::ClosedByPeer));
        net.greet().await.expect_nothing().await;
    }
}

/// Watches `k` on the only link, and thinks for a while before it commits.
fn guarded_increment(redis: Redis) -> Task<Result<[Result<i64, Error>; 1], Error>> {
    spawn(async move {
        let held = redis.hold_any_link()?;
        let outcome = held.client().watch("k", async |redis| {
            tokio::time::sleep(TIMEOUT).await;
            redis.transaction([redis.incr("k")]).await
        });
        outcome.await
    })
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_watch_that_loses_its_link_starts_over() {
    let (Rig { redis, net, .. }, mut peer) = connected().await;
    let outcome = guarded_increment(redis);
    for reply in ["", "+OK\r\n"] {
        peer.expect("WATCH k").await;
        peer.send_bytes(reply);
        peer.close();
        peer = net.greet().await;
    }
    peer.answer("WATCH k", "+OK").await;
    peer.answer("MULTI", "+OK").await;
    peer.answer("INCR k", "+QUEUED").await;
    peer.answer("EXEC", "*1 :1").await;
    assert_eq!(outcome.result().await, Ok([Ok(1)]));
    peer.expect_nothing().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_watch_whose_transaction_may_have_run_is_not_repeated() {
    let (Rig { redis, net, .. }, mut peer) = connected().await;
    let outcome = guarded_increment(redis);
    peer.answer("WATCH k", "+OK").await;
    peer.expect("MULTI").await;
    peer.close();
    assert_eq!(outcome.result().await, unknown(Cause::ClosedByPeer));
    net.greet().await.expect_nothing().await;
}
