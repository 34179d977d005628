//! A reply reaches its own caller or nobody.

use resplet_embassy::Cause;

use crate::harness::*;

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_call_that_is_dropped_at_any_byte_of_its_reply_leaves_the_next_one_alone() {
    let rig = start_sized::<4, 256, 64, 1>(CONFIG);
    let mut peer = rig.net.greet().await;
    let reply = resp(&format!("*2 {} :1", bulk(&"a".repeat(100))));
    for cut in 0..reply.len() {
        let dropped = spawn(rig.redis.lrange::<()>("a", 0, 1));
        peer.expect("LRANGE a 0 1").await;
        peer.send_bytes(&reply[..cut]);
        settle().await;
        dropped.cancel().await;

        let next = spawn(rig.redis.get("b"));
        peer.send_bytes(&reply[cut..]);
        peer.answer("GET b", "$1 2").await;
        assert_eq!(next.result().await, Ok(Some(2)), "cut at {cut}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_call_that_is_dropped_with_its_reply_waiting_frees_the_link_at_once() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let batch = ["a", "b", "c"].map(|key| park(redis.incr(key)));
    let next = spawn(redis.incr("d"));
    for (key, reply) in [("a", ":1"), ("b", ":2"), ("c", ":3"), ("d", ":4")] {
        peer.answer(&format!("INCR {key}"), reply).await;
    }
    settle().await;
    let start = tokio::time::Instant::now();
    let [first, second, third] = batch;
    assert_eq!(first.await, Ok(1));
    drop((second, third));
    assert_eq!(next.result().await, Ok(4));
    assert!(start.elapsed().is_zero());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn calls_that_are_dropped_before_their_turn_are_never_sent() {
    let Rig { redis, net, .. } = start_sized::<2, 256, 256, 1>(CONFIG);
    drop(redis.incr("unpolled"));
    let (queued, first) = (park(redis.incr("queued")), spawn(redis.incr("first")));
    settle().await;
    let waiting = park(redis.incr("waiting"));
    let admitted = park(redis.incr("admitted"));
    let last = spawn(redis.incr("last"));
    settle().await;
    drop((waiting, queued));
    let mut peer = net.greet().await;
    drop(admitted);
    peer.answer("INCR first", ":1").await;
    peer.answer("INCR last", ":2").await;
    assert_eq!((first.result().await, last.result().await), (Ok(1), Ok(2)));
    peer.expect_nothing().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dropped_command_that_fits_the_buffer_is_finished() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    peer.pipe().window = Some(20);
    let set = spawn(redis.set("key", "value"));
    settle().await;
    set.cancel().await;
    let ping = spawn(redis.ping());
    peer.answer("SET key value", "+OK").await;
    peer.answer("PING", "+PONG").await;
    assert_eq!(ping.result().await, Ok(()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dropped_command_that_is_half_out_closes_the_link_after_the_replies_it_owes() {
    let (Rig { redis, net, .. }, mut peer) = connected().await;
    peer.pipe().window = Some(100);
    let before = spawn(redis.incr("before"));
    let set = spawn(redis.set("key", [b'v'; 1000]));
    let after = spawn(redis.incr("after"));
    settle().await;
    set.cancel().await;
    settle().await;
    peer.answer("INCR before", ":1").await;
    assert_eq!(before.result().await, Ok(1));
    peer.expect_close().await;
    assert_eq!(redis.status().cause, Some(Cause::Abandoned));
    net.greet().await.answer("INCR after", ":2").await;
    assert_eq!(after.result().await, Ok(2));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_late_reply_does_not_reach_the_next_caller() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let hasty = redis.incr("a").timeout(TIMEOUT / 10).await;
    assert_eq!(hasty, unknown(Cause::TimedOut));
    let next = spawn(redis.incr("b"));
    peer.answer("INCR a", ":1").await;
    peer.answer("INCR b", ":2").await;
    assert_eq!(next.result().await, Ok(2));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_error_in_a_batch_fails_its_own_call_alone() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let set = spawn(redis.set("k", 7));
    let push = spawn(redis.call::<u64>(("LPUSH", "k", "w")));
    let get = spawn(redis.get("k"));
    peer.answer("SET k 7", "+OK").await;
    peer.answer("LPUSH k w", "-WRONGTYPE").await;
    peer.answer("GET k", "$1 7").await;
    assert_eq!(set.result().await, Ok(true));
    assert_eq!(push.result().await, refused("WRONGTYPE"));
    assert_eq!(get.result().await, Ok(Some(7)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_full_ring_admits_callers_in_the_order_in_which_they_came() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let calls: Vec<_> = (0..40).map(|n| spawn(redis.incr(n))).collect();
    for first in (0..40).step_by(4) {
        for n in first..first + 4 {
            peer.expect(&format!("INCR {n}")).await;
        }
        peer.expect_nothing().await;
        (first..first + 4).for_each(|n| peer.send(&format!(":{n}")));
    }
    for (n, call) in (0..).zip(calls) {
        assert_eq!(call.result().await, Ok(n));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_reply_that_nobody_is_owed_closes_the_link() {
    let (Rig { redis, net, .. }, mut peer) = connected().await;
    let first = spawn(redis.incr("a"));
    peer.answer("INCR a", ":1 :666").await;
    assert_eq!(first.result().await, Ok(1));
    let second = spawn(redis.incr("b"));
    peer.expect_close().await;
    assert_eq!(redis.status().cause, Some(Cause::Protocol));
    net.greet().await.answer("INCR b", ":2").await;
    assert_eq!(second.result().await, Ok(2));
}
