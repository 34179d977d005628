//! A stream's deadline follows its progress.

use std::time::Duration;

use resplet_embassy::{Cause, Error, StreamError, Upload};
use tokio::time::{Instant, sleep};

use crate::harness::*;

const KIB: usize = 1024;
/// Two of these are longer than the timeout.
const SLOW: Duration = Duration::from_secs(4);

/// A client, and the server's ends of its shared link and its spare one.
async fn with_spare() -> (Rig, Peer, Peer) {
    let rig = start_sized::<2, 256, KIB, 2>(CONFIG);
    let (redis, shared) = (rig.redis, rig.net.greet().await);
    let ping = spawn(async move { redis.hold_spare_link()?.client().ping().await });
    let mut spare = rig.net.greet().await;
    spare.answer("PING", "+PONG").await;
    assert_eq!(ping.result().await, Ok(()));
    (rig, shared, spare)
}

fn unwrap_redis(error: StreamError<()>) -> Error {
    match error {
        StreamError::Redis(error) => error,
        StreamError::Local(()) => unreachable!(),
    }
}

async fn download(redis: Redis, pause: Duration) -> Result<Option<u64>, Error> {
    let sink = async |_: &[u8]| {
        sleep(pause).await;
        Ok(())
    };
    let outcome = redis.get("k").download(&mut [0; KIB], sink).await;
    outcome.map_err(unwrap_redis)
}

async fn upload(redis: Redis, len: usize, pause: Duration) -> Result<bool, Error> {
    let source = async |_, piece: &mut [u8]| {
        sleep(pause).await;
        piece.fill(b'v');
        Ok(())
    };
    let set = redis.set("k", Upload::of_len(len));
    let outcome = set.upload(&mut [0; 100], source).await;
    outcome.map_err(unwrap_redis)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_slow_sink_outlasts_the_timeout_and_delays_nobody() {
    let (Rig { redis, .. }, mut shared, mut spare) = with_spare().await;
    let value = spawn(download(redis, SLOW));
    spare.answer("GET k", &bulk(&"v".repeat(6 * KIB))).await;
    settle().await;
    let (start, ping) = (Instant::now(), spawn(redis.ping()));
    shared.answer("PING", "+PONG").await;
    assert_eq!(ping.result().await, Ok(()));
    assert!(start.elapsed().is_zero());
    assert_eq!(value.result().await, Ok(Some(6 * KIB as u64)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_slow_source_outlasts_the_timeout() {
    let (Rig { redis, .. }, _shared, mut spare) = with_spare().await;
    let stored = spawn(upload(redis, 600, SLOW));
    spare.expect(&format!("SET k {}", "v".repeat(600))).await;
    sleep(SLOW).await;
    spare.send("+OK");
    assert_eq!(stored.result().await, Ok(true));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_slow_download_goes_on_until_it_stops_moving() {
    let (Rig { redis, .. }, _shared, mut spare) = with_spare().await;
    let value = spawn(download(redis, Duration::ZERO));
    spare.answer("GET k", "$100000").await;
    for _ in 0..5 {
        sleep(SLOW).await;
        spare.send_bytes([b'v'; KIB]);
    }
    let start = Instant::now();
    assert_eq!(value.result().await, unknown(Cause::TimedOut));
    assert_elapsed(start, TIMEOUT);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_slow_upload_goes_on_until_it_stops_moving() {
    let (Rig { redis, .. }, _shared, mut spare) = with_spare().await;
    spare.pipe().window = Some(0);
    let stored = spawn(upload(redis, 100_000, Duration::ZERO));
    for kibibytes in 1..=5 {
        sleep(SLOW).await;
        spare.pipe().window = Some(kibibytes * KIB);
    }
    let start = Instant::now();
    assert_eq!(stored.result().await, not_sent(Cause::TimedOut));
    assert_elapsed(start, TIMEOUT);
    spare.expect_close().await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_download_that_is_dropped_does_not_keep_its_link_busy() {
    let (Rig { redis, net, .. }, _shared, mut spare) = with_spare().await;
    let dropped = spawn(download(redis, Duration::ZERO));
    spare.answer("GET k", "$100000000 v").await;
    dropped.cancel().await;
    let next = spawn(download(redis, Duration::ZERO));
    spare.expect_close().await;
    net.greet().await.answer("GET k", "$1 v").await;
    assert_eq!(next.result().await, Ok(Some(1)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_download_that_is_cut_off_does_not_pass_for_whole() {
    let (Rig { redis, .. }, _shared, mut spare) = with_spare().await;
    let value = spawn(download(redis, Duration::ZERO));
    spare.answer("GET k", "$3000").await;
    spare.send_bytes([b'v'; 2999]);
    spare.close();
    assert_eq!(value.result().await, unknown(Cause::ClosedByPeer));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_upload_whose_last_piece_never_left_is_not_sent_again() {
    let (Rig { redis, net, .. }, _shared, spare) = with_spare().await;
    let stored = spawn(async move {
        let source = async |offset, _: &mut [u8]| {
            if offset == 100 {
                spare.close();
            }
            Ok(())
        };
        let set = redis.set("k", Upload::of_len(101));
        set.upload(&mut [0; 100], source).await
    });
    let mut next = net.greet().await;
    let outcome = stored.result().await.map_err(unwrap_redis);
    assert_eq!(outcome, not_sent(Cause::Io));
    next.expect_nothing().await;
}
