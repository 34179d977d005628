//! Futures that are neither polled nor dropped hold the others up for the stall limit at most.

use resplet_embassy::Cause;
use tokio::time::{Instant, sleep};

use crate::harness::*;

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_parked_reader_is_skipped_and_told() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let (parked, next) = (park(redis.incr("a")), spawn(redis.incr("b")));
    peer.answer("INCR a", ":1").await;
    peer.answer("INCR b", ":2").await;
    let start = Instant::now();
    assert_eq!(next.result().await, Ok(2));
    assert_elapsed(start, STALL_LIMIT);
    assert_eq!(parked.await, unknown(Cause::Stalled));
    assert_eq!(redis.status().disconnects, 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_reader_that_is_only_slow_gets_its_reply() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    for n in 0..10 {
        let slow = park(redis.incr("a"));
        peer.answer("INCR a", &format!(":{n}")).await;
        sleep(STALL_LIMIT * 2 / 5).await;
        assert_eq!(slow.await, Ok(n));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_parked_call_that_is_next_to_encode_is_passed_over() {
    let Rig { redis, net, .. } = start(CONFIG);
    let (parked, next) = (park(redis.incr("a")), spawn(redis.incr("b")));
    let mut peer = net.greet().await;
    let start = Instant::now();
    peer.answer("INCR b", ":2").await;
    assert_eq!(next.result().await, Ok(2));
    assert_elapsed(start, STALL_LIMIT);
    assert_eq!(parked.await, not_sent(Cause::Stalled));
    peer.expect_nothing().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_call_that_is_parked_half_sent_costs_the_link_and_nothing_else() {
    let (Rig { redis, net, .. }, mut peer) = connected().await;
    let parked = park(redis.set("k", [b'v'; 1000]));
    let next = spawn(redis.incr("b"));
    peer.expect_close().await;
    net.greet().await.answer("INCR b", ":2").await;
    assert_eq!(next.result().await, Ok(2));
    assert_eq!(parked.await, not_sent(Cause::Stalled));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_call_that_is_parked_in_the_waiting_room_is_passed_over() {
    let Rig { redis, net, .. } = start_sized::<2, 256, 256, 1>(CONFIG);
    let mut peer = net.greet().await;
    let _ahead = [spawn(redis.ping()), spawn(redis.ping())];
    settle().await;
    let (parked, next) = (park(redis.incr("a")), spawn(redis.incr("b")));
    peer.answer("PING", "+PONG").await;
    peer.answer("PING", "+PONG").await;
    peer.answer("INCR b", ":2").await;
    assert_eq!(next.result().await, Ok(2));
    assert_eq!(parked.await, not_sent(Cause::Stalled));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_task_that_parks_a_whole_ring_of_calls_can_still_make_another() {
    // Each parked reply takes a stall limit, so the deadline allows for three.
    let Rig { redis, net, .. } = start_sized::<3, 256, 256, 1>(CONFIG);
    let mut peer = net.greet().await;
    let parked = [(); 3].map(|()| park(redis.incr("a")));
    let next = spawn(redis.incr("b"));
    for _ in &parked {
        peer.answer("INCR a", ":1").await;
    }
    peer.answer("INCR b", ":2").await;
    assert_eq!(next.result().await, Ok(2));
    for call in parked {
        assert_eq!(call.await, unknown(Cause::Stalled));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_parked_call_that_lost_its_slot_does_not_disturb_the_next_owner() {
    let Rig { redis, net, .. } = start_sized::<1, 256, 256, 1>(CONFIG);
    let mut peer = net.greet().await;
    for comes_back in [true, false] {
        let (parked, next) = (park(redis.incr("a")), spawn(redis.incr("b")));
        peer.answer("INCR a", ":1").await;
        peer.answer("INCR b", ":2").await;
        if comes_back {
            assert_eq!(parked.await, unknown(Cause::Stalled));
        } else {
            drop(parked);
        }
        assert_eq!(next.result().await, Ok(2));
    }
}
