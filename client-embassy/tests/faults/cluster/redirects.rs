use resplet_embassy::{Cause, Error};

use super::*;

#[tokio::test(flavor = "local", start_paused = true)]
async fn moved_names_a_node_in_any_form() {
    for (named, dialled) in [
        ("::1:7003", "::1:7003"),
        ("[::1]:7003", "::1:7003"),
        ("db.example:7003", "db.example:7003"),
        (":7003", "one:7003"),
    ] {
        let (redis, net, mut one, _two) = pair().await;
        let call = spawn(redis.incr("b"));
        one.expect("INCR b").await;
        one.send_error(&format!("MOVED 3300 {named}"));
        let mut third = node(&net, dialled).await;
        third.answer("INCR b", ":1").await;
        assert_eq!(call.result().await, Ok(1));
        let _again = spawn(redis.incr("b"));
        expect(&mut third, "INCR b").await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_redirect_that_leads_nowhere_is_an_error_and_nothing_is_dialled() {
    for error in [
        "MOVED 16384 x:7003",
        "MOVED 3300 x:70000",
        "MOVED 3300 ?:7003",
    ] {
        let (redis, net, mut one, _two) = pair().await;
        let call = spawn(redis.incr("b"));
        one.expect("INCR b").await;
        one.send_error(error);
        let expected = if error.contains('?') {
            not_sent(Cause::UnknownNode)
        } else {
            refused(error)
        };
        assert_eq!(call.result().await, expected);
        assert_eq!(net.attempts.borrow().len(), 2);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn only_the_redirected_command_of_a_pipeline_is_sent_again() {
    for error in ["MOVED 7365 two:7002", "ASK 7365 two:7002", "TRYAGAIN"] {
        let (redis, _net, mut one, mut two) = pair().await;
        let call = spawn(redis.pipeline((redis.incr("b"), redis.incr("c"))));
        one.answer("INCR b", ":1").await;
        one.expect("INCR c").await;
        one.send_error(error);
        let next = if error == "TRYAGAIN" {
            &mut one
        } else {
            &mut two
        };
        if error.starts_with("ASK") {
            next.answer("ASKING", "+OK").await;
        }
        next.answer("INCR c", ":2").await;
        assert_eq!(call.result().await, (Ok(1), Ok(2)));
        one.expect_nothing().await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn asking_goes_once_before_multi_and_changes_no_slot() {
    let (redis, _net, mut one, mut two) = pair().await;
    let call = spawn(redis.transaction((redis.incr("b"), redis.incr("{b}2"))));
    one.answer("MULTI", "+OK").await;
    one.answer("INCR b", "+QUEUED").await;
    one.expect("INCR {b}2").await;
    one.send_error("ASK 3300 two:7002");
    two.expect_nothing().await;
    one.answer("EXEC", "-EXECABORT").await;
    for (command, reply) in [
        ("ASKING", "+OK"),
        ("MULTI", "+OK"),
        ("INCR b", "+QUEUED"),
        ("INCR {b}2", "+QUEUED"),
        ("EXEC", "*2 :1 :2"),
    ] {
        two.answer(command, reply).await;
    }
    assert_eq!(call.result().await, Ok((Ok(1), Ok(2))));
    let _again = spawn(redis.incr("b"));
    one.expect("INCR b").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_call_pauses_between_tries_and_gives_up_after_24() {
    for error in ["TRYAGAIN", "CLUSTERDOWN"] {
        for refusals in [2, 24] {
            let (redis, _net, mut one) = seeded::<1>(Servers::cluster(&[]), TABLE).await;
            let (start, call) = (tokio::time::Instant::now(), spawn(redis.incr("b")));
            for _ in 0..refusals {
                expect(&mut one, "INCR b").await;
                one.send_error(error);
            }
            if refusals == 24 {
                assert_eq!(call.result().await, refused(error));
                continue;
            }
            one.answer("INCR b", ":1").await;
            assert_eq!(call.result().await, Ok(1));
            assert!(start.elapsed().as_millis() >= 3);
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_slot_that_moves_at_the_last_try_is_still_followed() {
    let (redis, _net, mut one, mut two) = pair().await;
    let call = spawn(redis.incr("b"));
    for error in ["TRYAGAIN"; 23].into_iter().chain(["MOVED 3300 two:7002"]) {
        one.expect("INCR b").await;
        one.send_error(error);
    }
    expect(&mut two, "INCR b").await;
    two.send(":1");
    assert_eq!(call.result().await, Ok(1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nodes_that_point_at_each_other_end_in_an_error() {
    let (redis, _net, one, two) = pair().await;
    for (mut peer, other) in [(one, "two:7002"), (two, "one:7001")] {
        spawn(async move {
            loop {
                expect(&mut peer, "INCR b").await;
                peer.send_error(&format!("MOVED 3300 {other}"));
            }
        });
    }
    assert!(matches!(redis.incr("b").await, Err(Error::Server(error)) if error.code() == "MOVED"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn redirected_calls_keep_their_order_ahead_of_newer_ones() {
    let (redis, _net, mut one, mut two) = pair().await;
    let _older = [1, 2].map(|n| spawn(redis.set("b", n)));
    one.expect("SET b 1").await;
    one.expect("SET b 2").await;
    one.send_error("MOVED 3300 two:7002");
    settle().await;
    let _newer = spawn(redis.set("b", 3));
    let other_slot = spawn(redis.incr("a"));
    two.answer("SET b 1", "+OK").await;
    two.answer("INCR a", ":2").await;
    assert_eq!(other_slot.result().await, Ok(2));
    one.send_error("MOVED 3300 two:7002");
    for command in ["SET b 2", "SET b 3"] {
        two.expect(command).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_newer_call_does_not_pass_one_that_pauses() {
    let (redis, _net, mut one, _two) = pair().await;
    let _older = spawn(redis.set("b", 1));
    one.expect("SET b 1").await;
    one.send_error("TRYAGAIN");
    for _ in 0..8 {
        tokio::task::yield_now().await;
    }
    let _newer = spawn(redis.set("b", 2));
    one.expect("SET b 1").await;
    one.expect("SET b 2").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_redirected_exec_is_not_sent_again_without_its_watch() {
    let (redis, net, _one, _two) = pair().await;
    let call = spawn(redis.watch("b", async |redis| {
        redis.transaction((redis.incr("b"),)).await?.0
    }));
    for exec in ["-TRYAGAIN", "*1 :1"] {
        let mut held = node(&net, "one:7001").await;
        for (command, reply) in [
            ("WATCH b", "+OK"),
            ("MULTI", "+OK"),
            ("INCR b", "+QUEUED"),
            ("EXEC", exec),
        ] {
            held.answer(command, reply).await;
        }
        settle().await;
    }
    assert_eq!(call.result().await, Ok(1));
}
