//! Several commands in one call.

use resplet_embassy::{Cause, Error};

use crate::harness::*;

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_empty_pipeline_needs_no_server() {
    let Rig { redis, net, .. } = start(CONFIG);
    net.dial.set(Dial::Hangs);
    assert_eq!(redis.pipeline([(); 0].map(|()| redis.ping())).await, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pipeline_that_fits_the_buffer_takes_one_flush() {
    let rig = start_sized::<1, 512, 64, 1>(CONFIG);
    let (redis, mut peer) = (rig.redis, rig.net.greet().await);
    peer.pipe().holds_until_flush = true;
    let flushes = peer.pipe().flushes;
    let results = spawn(redis.pipeline([(); 20].map(|()| redis.incr("n"))));
    for n in 0..20 {
        peer.answer("INCR n", &format!(":{n}")).await;
    }
    assert_eq!(
        results.result().await,
        std::array::from_fn(|n| Ok(n as i64))
    );
    assert_eq!(peer.pipe().flushes, flushes + 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pipeline_is_answered_while_its_write_is_stalled() {
    let rig = start_sized::<1, 64, 64, 1>(CONFIG);
    let (redis, mut peer) = (rig.redis, rig.net.greet().await);
    peer.pipe().window = Some(64);
    let value = "v".repeat(4096);
    let calls = (redis.get::<String>("a"), redis.set("b", value.clone()));
    let results = spawn(redis.pipeline(calls));
    peer.answer("GET a", &bulk(&value)).await;
    settle().await;
    // The server has read nothing meanwhile. Only the end of its reply may be waiting.
    assert!(peer.pipe().to_client.is_empty());
    peer.answer(&format!("SET b {value}"), "+OK").await;
    assert_eq!(results.result().await, (Ok(Some(value)), Ok(true)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pipeline_that_is_cut_at_any_byte_keeps_the_results_that_came() {
    let replies = [":1", "-WRONGTYPE", "*2 :1 :2"].map(resp);
    let all = replies.concat();
    for cut in 0..all.len() {
        let (Rig { redis, net, .. }, mut peer) = connected().await;
        let list = redis.lrange::<Vec<i64>>("c", 0, 1);
        let results = spawn(redis.pipeline((redis.incr("a"), redis.incr("b"), list)));
        for command in ["INCR a", "INCR b", "LRANGE c 0 1"] {
            peer.expect(command).await;
        }
        peer.send_bytes(&all[..cut]);
        peer.close();
        let after = |count: usize, result| match cut >= replies[..count].concat().len() {
            true => result,
            false => unknown(Cause::ClosedByPeer),
        };
        let (first, second) = (after(1, Ok(1)), after(2, refused("WRONGTYPE")));
        let expected = (first, second, unknown(Cause::ClosedByPeer));
        assert_eq!(results.result().await, expected, "cut at {cut}");
        net.greet().await.expect_nothing().await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pipeline_that_never_left_says_so_of_each_command() {
    let Rig { redis, net, .. } = start(CONFIG);
    net.dial.set(Dial::Fails);
    let calls = [redis.call::<()>("MULTI"), redis.call("PING")];
    let [invalid, valid] = redis.pipeline(calls).await;
    assert!(matches!(invalid, Err(Error::InvalidArgument(_))));
    assert_eq!(valid, not_sent(Cause::Unreachable));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pipeline_that_is_dropped_at_any_byte_of_its_replies_leaves_the_next_call_alone() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let replies = resp("$1 1 $1 1 $1 1");
    for cut in 0..replies.len() {
        let dropped = spawn(redis.pipeline([(); 3].map(|()| redis.get::<i64>("a"))));
        for _ in 0..3 {
            peer.expect("GET a").await;
        }
        peer.send_bytes(&replies[..cut]);
        settle().await;
        dropped.cancel().await;
        let next = spawn(redis.get("b"));
        peer.send_bytes(&replies[cut..]);
        peer.answer("GET b", "$1 2").await;
        assert_eq!(next.result().await, Ok(Some(2)), "cut at {cut}");
    }
    assert_eq!(redis.status().disconnects, 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_long_pipeline_that_keeps_moving_outlasts_the_timeout() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let results = spawn(redis.pipeline([(); 8].map(|()| redis.get::<()>("k"))));
    for _ in 0..8 {
        tokio::time::sleep(TIMEOUT / 2).await;
        peer.answer("GET k", &bulk(&"v".repeat(1024))).await;
    }
    assert_eq!(results.result().await, [const { Ok(Some(())) }; 8]);
}
