//! The stated limits: what is at one is taken, and what is past it is refused at once.

use std::{
    convert::Infallible,
    panic::resume_unwind,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use resplet_embassy::{
    BoundedJson, Cause, DecodeError, Error, FromReply, InvalidArgument, StreamError, Upload, Value,
};
use tokio::{runtime::Builder, time::Instant};

use crate::harness::*;

const MAX_LEN: usize = (1 << 31) - 1;

const HEAP: u64 = 1 << 20;
const STACK: usize = 512 << 10;
/// For work that never ends. Waiting is judged by the paused clock.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs `test`, servers and all, in little memory and without waiting for any deadline.
pub fn capped(test: impl AsyncFnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<Infallible>();
    let thread = thread::Builder::new().stack_size(STACK).spawn(move || {
        let _running = running;
        let mut builder = Builder::new_current_thread();
        let builder = builder.enable_time().start_paused(true);
        let runtime = builder.build_local(Default::default()).unwrap();
        let heap = allocation_counter::measure(|| {
            runtime.block_on(async {
                let start = Instant::now();
                test().await;
                assert!(start.elapsed() < TIMEOUT / 10, "it waited");
            });
        });
        assert!(heap.bytes_max < HEAP, "it took {} bytes", heap.bytes_max);
    });
    let outcome = ended.recv_timeout(PATIENCE);
    assert_eq!(outcome, Err(RecvTimeoutError::Disconnected));
    thread
        .unwrap()
        .join()
        .unwrap_or_else(|it| resume_unwind(it));
}

/// What a client with the smallest receive buffer makes of `reply`, after which the server leaves.
async fn read<T: FromReply + 'static>(reply: &str) -> Result<T, Error> {
    let rig = start_sized::<1, 64, 64, 1>(CONFIG);
    let mut peer = rig.net.greet().await;
    let call = spawn(rig.redis.call("ANY"));
    peer.answer("ANY", reply).await;
    peer.close();
    call.result().await
}

#[test]
fn a_length_costs_nothing_until_its_bytes_come_and_has_31_bits() {
    capped(async || {
        for (len, cause) in [
            (MAX_LEN, Cause::ClosedByPeer),
            (MAX_LEN + 1, Cause::Protocol),
        ] {
            let (string, list) = (format!("${len} start"), format!("*{len} :1"));
            assert_eq!(read::<String>(&string).await, unknown(cause));
            assert_eq!(read::<Vec<u8>>(&string).await, unknown(cause));
            assert_eq!(read::<Value>(&string).await, unknown(cause));
            assert_eq!(read::<Vec<i64>>(&list).await, unknown(cause));
            assert_eq!(read::<Value>(&list).await, unknown(cause));
        }
    });
}

#[test]
fn an_argument_s_length_has_31_bits() {
    capped(async || {
        let (Rig { redis, .. }, mut peer) = connected().await;
        let link = redis.hold_any_link().unwrap();
        let set = link.client().set("k", Upload::of_len(MAX_LEN + 1));
        let outcome = set.upload(&mut [0; 64], async |_, _| Ok::<_, ()>(())).await;
        let too_long = InvalidArgument::TooLong.into();
        assert_eq!(outcome, Err(StreamError::Redis(too_long)));
        peer.expect_nothing().await;
    });
}

#[test]
fn a_reply_far_larger_than_the_memory_is_skipped() {
    capped(async || {
        let (Rig { redis, .. }, mut peer) = connected().await;
        let (piece, size) = ([b'v'; 1 << 16], 2 * HEAP as usize);
        let call = spawn(redis.get::<heapless::String<8>>("k"));
        peer.answer("GET k", &format!("${size}")).await;
        for _ in 0..size / piece.len() {
            peer.send_bytes(piece);
            settle().await;
        }
        peer.send("");
        let too_large = DecodeError::TooLarge { size };
        assert_eq!(call.result().await, Err(too_large.into()));
        assert_eq!(redis.status().disconnects, 0);
    });
}

#[test]
fn a_number_that_does_not_fit_the_receive_buffer_is_not_cut_short() {
    capped(async || {
        let digits = |count| format!("1{}", "0".repeat(count));
        assert_eq!(read(&format!(",{}", digits(60))).await, Ok(1e60));
        for reply in [format!(",{}", digits(70)), bulk(&digits(70))] {
            let refusal = Err(DecodeError::NotThatNumber.into());
            assert_eq!(read::<f64>(&reply).await, refusal, "{reply}");
        }
    });
}

#[test]
fn counted_lists_nest_to_any_depth_but_not_in_a_tree() {
    capped(async || {
        let nested = |depth| "*1 ".repeat(depth) + ":1";
        assert_eq!(read(&nested(50_000)).await, Ok(()));
        assert!(read::<Value>(&nested(128)).await.is_ok());
        for depth in [129, 50_000] {
            let too_deep = Err(DecodeError::TooDeep.into());
            assert_eq!(read::<Value>(&nested(depth)).await, too_deep);
        }
    });
}

#[test]
fn streamed_lists_nest_4_deep() {
    capped(async || {
        let nested = |depth| "*? ".repeat(depth) + ":1" + &" .".repeat(depth);
        assert!(read::<Value>(&nested(4)).await.is_ok());
        assert_eq!(read::<Value>(&nested(5)).await, unknown(Cause::Protocol));
    });
}

#[test]
fn json_nests_32_deep() {
    capped(async || {
        let too_deep = Err(DecodeError::JsonTooDeep.into());
        for (depth, expected) in [(32, Ok(())), (33, too_deep)] {
            let text = bulk(&("[".repeat(depth) + &"]".repeat(depth)));
            let json = read::<BoundedJson<serde_json::Value, 128>>(&text).await;
            assert_eq!(json.map(drop), expected);
        }
    });
}

#[test]
fn a_duration_has_140_million_years() {
    capped(async || {
        let (Rig { redis, .. }, mut peer) = connected().await;
        let years = |count: u64| Duration::from_secs(count * 365 * 86_400);
        let _longest = spawn(redis.expire("k", years(140_000_000)));
        peer.expect("PEXPIRE k 4415040000000000000").await;
        let longer = redis.expire("k", years(145_000_000)).await;
        assert_eq!(longer, Err(InvalidArgument::TimeOutOfRange.into()));
        peer.expect_nothing().await;
    });
}

#[test]
fn a_subscription_needs_an_inbox_and_names_that_fit() {
    capped(async || {
        let (Rig { redis, .. }, mut peer) = connected().await;
        let too_long = redis.subscribe([b'c'; 257]).await.map(drop);
        assert_eq!(too_long, Err(InvalidArgument::TooLong.into()));
        let too_many = redis.subscribe(Vec::from_iter(0..10_000)).await.map(drop);
        assert_eq!(too_many, Err(InvalidArgument::TooManyNames.into()));
        peer.expect_nothing().await;

        let _both = ["a", "b"].map(|name| park(redis.subscribe(name)));
        let third = redis.subscribe("c").await.map(drop);
        assert_eq!(third, not_sent(Cause::NoFreeInbox));
    });
}
