//! Replies of every size and shape, and arguments on the wire.

use std::{cell::Cell, fmt::Debug, time::Duration};

use resplet_embassy::{ArgWriter, Cause, DecodeError, Error, FromReply, InvalidArgument, ToArg};

use crate::harness::*;

/// Decodes `reply` whole and byte by byte, and checks that the link is still in step.
async fn decode<T: FromReply + PartialEq + Debug + 'static>(reply: &str) -> Result<T, Error> {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let mut results = Vec::new();
    for step in [None, Some(1)] {
        peer.pipe().step = step;
        let (call, next) = (spawn(redis.call("ANY")), spawn(redis.incr("n")));
        peer.answer("ANY", reply).await;
        peer.answer("INCR n", ":42").await;
        results.push(call.result().await);
        assert_eq!(next.result().await, Ok(42), "after {reply}");
    }
    assert_eq!(results[0], results[1]);
    results.remove(0)
}

/// Checks that `reply` fails its call and closes the link.
async fn breaks_the_link(reply: &str) {
    let (Rig { redis, .. }, mut peer) = connected().await;
    let call = spawn(redis.ping());
    peer.answer("PING", reply).await;
    assert_eq!(call.result().await, unknown(Cause::Protocol), "{reply:.20}");
    peer.expect_close().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_reply_that_is_too_large_is_skipped_and_reported_with_its_size() {
    // The first few, with their framing, just fit and just miss the receive buffer.
    for size in (246..=258).chain([10 * 1024]) {
        let value = "v".repeat(size);
        let result = decode::<heapless::String<256>>(&bulk(&value)).await;
        match size {
            ..=256 => assert_eq!(result.as_deref(), Ok(&*value)),
            _ => assert_eq!(result, Err(DecodeError::TooLarge { size }.into())),
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_error_longer_than_the_buffer_keeps_its_beginning() {
    let message = format!("ERR{}", "x".repeat(1000));
    let Err(Error::Server(error)) = decode::<()>(&format!("-{message}")).await else {
        panic!("the error was lost");
    };
    assert!(error.message().len() > 200 && message.starts_with(error.message()));
    assert_eq!(decode::<()>("!4 OOPS").await, refused("OOPS"));
    assert_eq!(decode::<Vec<i32>>("*3 :1 -OOPS :3").await, refused("OOPS"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nesting_of_any_depth_leaves_the_link_in_step() {
    for depth in [12, 10_000] {
        assert_eq!(decode(&("*1 ".repeat(depth) + ":1")).await, Ok(()));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn empty_is_not_missing() {
    assert_eq!(decode("$0 ").await, Ok(Some(String::new())));
    assert_eq!(decode("*0").await, Ok(Some(Vec::<i32>::new())));
    for null in ["$-1", "*-1", "_"] {
        assert_eq!(decode(null).await, Ok(None::<String>));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn integers_are_exact() {
    for number in [(1 << 53) + 1, i64::MAX, i64::MIN] {
        assert_eq!(decode(&format!(":{number}")).await, Ok(number));
    }
    let inexact = DecodeError::NotThatNumber;
    assert_eq!(
        decode::<f64>(":9007199254740993").await,
        Err(inexact.into())
    );
    assert_eq!(decode::<u64>(":-1").await, Err(inexact.into()));
    assert_eq!(decode("(9223372036854775808").await, Ok(1_u64 << 63));
    breaks_the_link(":9223372036854775808").await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn malformed_replies_close_the_link() {
    for reply in ["HTTP/1.1", "$3 abcd", "*2 :1 ?", "$-2", "."] {
        breaks_the_link(reply).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn pairs_read_the_same_in_every_shape() {
    let pairs = vec![("x".to_owned(), 7.0), ("y".to_owned(), 8.0)];
    for reply in [
        "*4 $1 x $1 7 $1 y $1 8",
        "*2 *2 $1 x ,7 *2 $1 y ,8",
        "%2 $1 x ,7 $1 y ,8",
        "%? $1 x ,7 $1 y ,8 .",
        "*? $1 x ,7 $1 y ,8 .",
    ] {
        assert_eq!(decode(reply).await, Ok(pairs.clone()), "{reply}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn attributes_are_passed_over_at_any_depth() {
    assert_eq!(decode("|1 +ttl *2 :8 :9 :1").await, Ok(1));
    assert_eq!(decode("*2 :1 |1 +hits -ERR :2").await, Ok(vec![1, 2]));
    assert_eq!(decode("|1 +of +push >2 +invalidate _ :1").await, Ok(1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn streamed_replies_read_like_counted_ones() {
    assert_eq!(decode("$? ;2 ab ;1 c ;0").await, Ok("abc".to_owned()));
    let lists = decode("*? *? :1 . *1 :2 *? . .").await;
    assert_eq!(lists, Ok(vec![vec![1], vec![2], vec![]]));
    assert_eq!(decode("*2 %? +k $? ;1 v ;0 . :1").await, Ok(()));
    assert_eq!(decode("=7 txt:abc").await, Ok("abc".to_owned()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn durations_go_out_in_whole_milliseconds_and_never_as_zero() {
    let (Rig { redis, .. }, mut peer) = connected().await;
    for (ttl, millis) in [
        (Duration::from_micros(300), 1),
        (Duration::from_millis(1_500), 1_500),
        (Duration::from_secs(60 * 86_400), 5_184_000_000_u64),
    ] {
        let _call = spawn(redis.set("k", "v").ttl(ttl));
        peer.answer(&format!("SET k v PX {millis}"), "+OK").await;
    }
    let forever = redis.set("k", "v").ttl(Duration::MAX).await;
    assert_eq!(forever, Err(InvalidArgument::TimeOutOfRange.into()));
    peer.expect_nothing().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_argument_in_pieces_may_be_cut_at_any_byte() {
    let Rig { redis, net, .. } = start_sized::<1, 16, 64, 1>(CONFIG);
    let mut peer = net.greet().await;
    for key in (1..=32).map(|len| "k".repeat(len)) {
        let command = format!("SET {key} 1.5");
        let set = spawn(redis.set(key, 1.5));
        peer.answer(&command, "+OK").await;
        assert_eq!(set.result().await, Ok(true));
        peer.expect_nothing().await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_bad_argument_deep_in_a_long_list_runs_nothing() {
    let (Rig { redis, net, .. }, mut peer) = connected().await;
    let mut readings = [1.5; 200];
    readings[199] = f32::NAN;
    let pushed = redis.call::<u64>(("RPUSH", "l", readings)).await;
    assert_eq!(pushed, Err(InvalidArgument::NotANumber.into()));
    peer.expect_close().await;
    let next = spawn(redis.incr("n"));
    net.greet().await.answer("INCR n", ":1").await;
    assert_eq!(next.result().await, Ok(1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_argument_that_changes_while_it_is_written_runs_nothing() {
    struct Growing(Cell<usize>);

    impl ToArg for Growing {
        fn write_arg(&self, out: &mut ArgWriter<'_>) {
            out.bytes(&vec![b'v'; self.0.replace(self.0.get() + 1)]);
        }
    }

    let (Rig { redis, .. }, mut peer) = connected().await;
    let result = redis.set("k", Growing(Cell::new(1000))).await;
    assert_eq!(result, Err(InvalidArgument::Unstable.into()));
    peer.expect_close().await;
}
