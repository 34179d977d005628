//! Messages among replies, and subscriptions through faults.

use resplet_embassy::{Cause, Event, Protocol, Subscription};
use tokio::time::{Instant, sleep};

use crate::harness::*;

async fn subscribe(redis: Redis, peer: &mut Peer, channel: &'static str) -> Subscription<'static> {
    let subscribing = spawn(redis.subscribe(channel));
    confirm(peer, "SUBSCRIBE", channel).await;
    subscribing.result().await.unwrap()
}

pub async fn confirm(peer: &mut Peer, command: &str, channel: &str) {
    let notice = format!(">3 +{} +{channel} :1", command.to_lowercase());
    peer.answer(&format!("{command} {channel}"), &notice).await;
}

pub fn message(channel: &str, text: &str) -> String {
    format!(">3 $7 message {} {}", bulk(channel), bulk(text))
}

async fn next(subscription: &mut Subscription<'_>) -> Event<i32> {
    bounded("an event", subscription.next()).await.unwrap()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_message_arrives_once_and_whole_though_the_receive_is_dropped_at_each_byte() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let mut subscription = subscribe(redis, &mut peer, "c").await;
    for byte in resp(&message("c", "12345")) {
        drop(park(subscription.next::<i32>()));
        peer.send_bytes([byte]);
        settle().await;
    }
    assert_eq!(next(&mut subscription).await, Event::Message(12345));
    drop(park(subscription.next::<i32>()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_oversize_message_is_reported_in_its_place() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let mut subscription = subscribe(redis, &mut peer, "c").await;
    for size in [INBOX_BYTES, 10_000] {
        for text in ["1", &"9".repeat(size), "3"] {
            peer.send(&message("c", text));
        }
        settle().await;
        for event in [Event::Message(1), Event::Dropped(1), Event::Message(3)] {
            assert_eq!(next(&mut subscription).await, event);
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn pushes_between_replies_go_elsewhere() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let mut subscription = subscribe(redis, &mut peer, "c").await;
    let (a, b) = (spawn(redis.incr("a")), spawn(redis.incr("b")));
    peer.answer("INCR a", ":1").await;
    peer.send(&message("other", "6"));
    peer.send(">2 +invalidate *1 +k >3 +subscribe +unasked :2");
    peer.send(&message("c", "7"));
    peer.answer("INCR b", ":2").await;
    assert_eq!((a.result().await, b.result().await), (Ok(1), Ok(2)));
    assert_eq!(next(&mut subscription).await, Event::Message(7));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_refusal_between_two_calls_is_the_subscriptions() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let before = spawn(redis.incr("a"));
    peer.expect("INCR a").await;
    let subscribing = spawn(redis.subscribe("c"));
    peer.expect("SUBSCRIBE c").await;
    let after = spawn(redis.incr("b"));
    peer.answer("INCR b", "-FIRST -NOPERM :2").await;
    assert_eq!(before.result().await, refused("FIRST"));
    assert_eq!(subscribing.result().await.map(drop), refused("NOPERM"));
    assert_eq!(after.result().await, Ok(2));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_subscribe_that_is_dropped_in_flight_is_undone() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let subscribing = park(redis.subscribe("c"));
    confirm(&mut peer, "SUBSCRIBE", "c").await;
    drop(subscribing);
    confirm(&mut peer, "UNSUBSCRIBE", "c").await;
    peer.expect_nothing().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_subscribe_ends_at_the_timeout_when_there_is_no_server() {
    let Rig { redis, net, .. } = start(CONFIG);
    net.dial.set(Dial::Fails);
    let start = Instant::now();
    let subscribed = redis.subscribe("c").await;
    assert_eq!(subscribed.map(drop), not_sent(Cause::Unreachable));
    assert_elapsed(start, TIMEOUT);
    net.dial.set(Dial::Connects);
    net.greet().await.expect_nothing().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn only_held_subscriptions_come_back_and_they_come_before_any_call() {
    let (Rig { redis, net, .. }, mut peer) = connected().await;
    let mut held = subscribe(redis, &mut peer, "held").await;
    drop(subscribe(redis, &mut peer, "left").await);
    peer.send(&message("held", "1"));
    peer.send(">3 $7 message $4 held $? ;1 9");
    peer.close();
    settle().await;

    let _call = spawn(redis.incr("n"));
    let mut peer = net.greet().await;
    confirm(&mut peer, "SUBSCRIBE", "held").await;
    peer.answer("INCR n", &message("held", "2")).await;
    for event in [Event::Message(1), Event::Gap, Event::Message(2)] {
        assert_eq!(next(&mut held).await, event);
    }
    peer.expect_nothing().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_quiet_subscriber_stays_connected_and_notices_a_dead_peer() {
    let (Rig { redis, net, .. }, mut peer) = connected().await;
    let mut subscription = subscribe(redis, &mut peer, "c").await;
    for _ in 0..5 {
        peer.answer("PING", "+PONG").await;
    }
    sleep(4 * TIMEOUT).await;
    peer.send(&message("c", "1"));
    assert_eq!(next(&mut subscription).await, Event::Message(1));
    assert_eq!(redis.status().disconnects, 0);

    confirm(&mut net.greet().await, "SUBSCRIBE", "c").await;
    assert_eq!(next(&mut subscription).await, Event::Gap);
    assert_eq!(redis.status().cause, Some(Cause::Silent));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn under_resp2_a_pong_is_no_message_and_the_spare_link_closes_when_unused() {
    let Rig { redis, net, .. } =
        start_sized::<4, 256, 256, 2>(CONFIG.with_protocol(Protocol::Resp2));
    let mut main = net.accept().await;
    spawn(async move {
        loop {
            main.answer("PING", "+PONG").await;
        }
    });
    let subscribing = spawn(redis.subscribe("pong"));
    let mut peer = net.accept().await;
    peer.answer("SUBSCRIBE pong", "*3 +subscribe +pong :1")
        .await;
    let mut subscription = subscribing.result().await.unwrap();
    for pong in ["*2 $4 pong $0 ", "+PONG", "*2 $4 pong $0 "] {
        peer.answer("PING", pong).await;
    }
    peer.send("*3 $7 message $4 pong $1 1");
    assert_eq!(next(&mut subscription).await, Event::Message(1));

    drop(subscription);
    peer.answer("UNSUBSCRIBE pong", "*3 +unsubscribe +pong :0")
        .await;
    peer.expect_close().await;
    sleep(10 * IDLE_PING).await;
    assert_eq!(net.attempts.borrow().len(), 2);
}
