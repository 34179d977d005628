//! Stopping and restarting the runner, and what a call costs.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use resplet_embassy::{Cause, Event};

use crate::harness::*;

/// Runs `runner` for as long as `work` takes, then drops it.
async fn during<T>(runner: impl Future, work: impl Future<Output = T>) -> T {
    tokio::select! {
        _ = runner => unreachable!(),
        result = work => result,
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn stopping_the_runner_fails_everything_until_it_runs_again() {
    let (Rig { redis, net, .. }, mut runner) = build::<1, 256, 256, 1>(CONFIG);
    let (peer, mut subscription, written, waiting) = during(runner.run(), async {
        let mut peer = net.greet().await;
        let subscribing = spawn(redis.subscribe("c"));
        peer.answer("SUBSCRIBE c", ">3 +subscribe +c :1 >3 +message +c +7")
            .await;
        let subscription = subscribing.result().await.unwrap();
        let (written, waiting) = (spawn(redis.incr("a")), spawn(redis.incr("b")));
        peer.expect("INCR a").await;
        (peer, subscription, written, waiting)
    })
    .await;
    assert!(peer.is_closed());
    assert_eq!(written.result().await, unknown(Cause::Stopped));
    assert_eq!(waiting.result().await, not_sent(Cause::Stopped));
    assert_eq!(subscription.next().await, Ok(Event::Message(7)));
    assert_eq!(subscription.next::<i32>().await, not_sent(Cause::Stopped));
    assert_eq!(redis.ping().await, not_sent(Cause::Stopped));
    let subscribed = redis.subscribe("d").await;
    assert_eq!(subscribed.map(drop), not_sent(Cause::Stopped));

    during(runner.run(), async {
        let call = spawn(redis.incr("c"));
        net.greet().await.answer("INCR c", ":3").await;
        assert_eq!(call.result().await, Ok(3));
    })
    .await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn dropping_a_runner_that_never_ran_fails_the_calls() {
    let (Rig { redis, .. }, runner) = build::<1, 256, 256, 1>(CONFIG);
    let call = spawn(redis.ping());
    settle().await;
    drop(runner);
    assert_eq!(call.result().await, not_sent(Cause::Stopped));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_call_allocates_nothing() {
    let (Rig { redis, net, .. }, mut runner) = build::<4, 256, 256, 1>(CONFIG);
    let mut running = pin!(runner.run());
    let peer = during(running.as_mut(), net.greet()).await;
    let reply = resp(&bulk(&"v".repeat(400)));
    let mut cx = Context::from_waker(Waker::noop());
    let mut call = || {
        let mut call = pin!(redis.set("k", [b'v'; 400]).get::<heapless::String<400>>());
        for turn in 0..20 {
            if turn == 10 {
                peer.send_bytes(&reply);
            }
            if let Poll::Ready(result) = call.as_mut().poll(&mut cx) {
                return assert_eq!(result.unwrap().unwrap().len(), 400);
            }
            let _ = running.as_mut().poll(&mut cx);
        }
        panic!("the call did not end");
    };
    // The pipe's own buffers grow, by doubling, until a fourth call fits.
    (0..3).for_each(|_| call());
    assert_eq!(allocation_counter::measure(call).count_total, 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_stopped_client_does_not_let_calls_wait_behind_parked_ones() {
    let (Rig { redis, .. }, runner) = build::<1, 256, 256, 1>(CONFIG);
    let _parked = park(redis.ping());
    drop(runner);
    let call = spawn(redis.ping());
    assert_eq!(call.result().await, not_sent(Cause::Stopped));
}
