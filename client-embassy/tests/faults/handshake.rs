//! What goes out first on each connection, and what its answers lead to.

use std::{cell::Cell, future::pending, rc::Rc};

use resplet_embassy::{Cause, Config, Credentials, LinkState, Protocol};

use crate::harness::*;

const LOGIN: Config = Config::expect_url("redis://:pw@server/3");

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_login_takes_one_round_trip_and_comes_before_any_call() {
    let Rig { redis, net, .. } = start(LOGIN.with_name("pump").unwrap());
    let call = spawn(redis.incr("n"));
    let mut peer = net.accept().await;
    peer.expect("HELLO 3 AUTH default pw SETNAME pump").await;
    peer.answer("SELECT 3", "%0").await;
    peer.expect_nothing().await;
    assert_eq!(redis.status().state, LinkState::Connecting);
    peer.send("+OK");
    peer.answer("INCR n", ":1").await;
    assert_eq!(call.result().await, Ok(1));
    assert_eq!(redis.status().state, LinkState::Ready(Protocol::Resp3));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_waiting_call_is_never_sent_when_a_new_connection_is_refused() {
    for (answers, reason) in [("-WRONGPASS -NOAUTH", "WRONGPASS"), ("%0 -ERR", "ERR")] {
        let Rig { redis, net, .. } = start(LOGIN);
        for (answers, is_first) in [("%0 +OK", true), (answers, false)] {
            let call = (!is_first).then(|| spawn(redis.set("k", "v")));
            let mut peer = net.accept().await;
            peer.expect("HELLO 3 AUTH default pw").await;
            peer.answer("SELECT 3", answers).await;
            peer.pipe().closed = is_first;
            peer.expect_close().await;
            if let Some(call) = call {
                assert_eq!(call.result().await, refused(reason));
            }
        }
        // A refusal is no reason to fall back.
        net.accept().await.expect("HELLO 3 AUTH default pw").await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_server_that_does_not_know_hello_is_greeted_again_under_resp2() {
    for complaint in [
        "ERR unknown command 'HELLO'",
        "NOPROTO unsupported protocol version",
        "NOAUTH Authentication required.",
    ] {
        let Rig { redis, net, .. } = start(LOGIN.with_name("pump").unwrap());
        let call = spawn(redis.incr("n"));
        let mut peer = net.accept().await;
        peer.expect("HELLO 3 AUTH default pw SETNAME pump").await;
        peer.send_error(complaint);
        peer.answer("SELECT 3", "-NOAUTH").await;
        peer.answer("AUTH pw", "+OK").await;
        peer.answer("SELECT 3", "+OK").await;
        peer.answer("CLIENT SETNAME pump", "-ERR").await;
        peer.answer("INCR n", ":1").await;
        assert_eq!(call.result().await, Ok(1));
        assert_eq!(redis.status().state, LinkState::Ready(Protocol::Resp2));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_full_server_is_not_taken_for_an_old_one() {
    let Rig { redis, net, .. } = start(CONFIG);
    let call = spawn(redis.ping());
    let full = "ERR max number of clients reached";
    net.accept().await.send_error(full);
    assert_eq!(call.result().await, refused(full));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn under_resp2_the_first_bytes_are_the_callers() {
    let Rig { redis, net, .. } = start(CONFIG.with_protocol(Protocol::Resp2));
    let call = spawn(redis.incr("n"));
    net.accept().await.answer("INCR n", ":1").await;
    assert_eq!(call.result().await, Ok(1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_proxy_that_hangs_up_on_hello_is_named_as_the_cause() {
    let Rig { redis, net, .. } = start(CONFIG);
    let proxy = net.clone();
    spawn(async move {
        loop {
            let mut peer = proxy.accept().await;
            peer.expect("HELLO 3").await;
            peer.close();
        }
    });
    assert_eq!(redis.ping().await, not_sent(Cause::ClosedOnHello));
    assert!(net.attempts.borrow().len() < 10);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_password_from_a_url_is_unescaped_once() {
    for (typed, sent) in [("k+9=", "k+9="), ("k%40%2F", "k@/"), ("k%2540", "k%40")] {
        let url = format!("redis://u:{typed}@server?protocol=2").leak();
        let rig = start_sized::<1, 3, 64, 1>(Config::from_url(url).unwrap());
        let mut peer = rig.net.accept().await;
        peer.expect(&format!("AUTH u {sent}")).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn credentials_are_fetched_for_each_attempt_and_may_fail_or_hang() {
    let (rig, mut runner) = build::<4, 256, 256, 1>(CONFIG);
    let fetches = Rc::new(Cell::new(0));
    let fetch = move || {
        let count = fetches.replace(fetches.get() + 1);
        async move {
            let (user, password) = (None, format!("token{count}"));
            match count {
                1 => None,
                2 => pending().await,
                _ => Some(Credentials { user, password }),
            }
        }
    };
    rig.run(async move { runner.run_with_credentials(fetch).await });
    let mut peer = rig.net.accept().await;
    peer.answer("HELLO 3 AUTH default token0", "%0").await;
    peer.close();
    settle().await;
    let call = rig.redis.ping().timeout(TIMEOUT / 2).await;
    assert_eq!(call, not_sent(Cause::NoCredentials));
    let mut peer = rig.net.accept().await;
    peer.expect("HELLO 3 AUTH default token3").await;
}
