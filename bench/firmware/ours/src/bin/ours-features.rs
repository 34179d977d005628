//! Climbs the ladders of one caller, with 256 bytes each way and the runner in a task of its own.

#![no_std]
#![no_main]

use core::pin::{Pin, pin};
use core::{array, time::Duration};

use embassy_executor::Spawner;
use harness::{KEY, ladders::*, scripted::Server};
use heapless::{String, Vec};
use ours::{CONFIG, Canned, RESOURCES, until_ready};
use resplet_embassy::commands::StreamEntry;
use resplet_embassy::helpers::{EmbassyRuntime, Helpers};
use resplet_embassy::queues::{Enqueued, Job, Queues, Settings, Verdict};
use resplet_embassy::{Client, Event, FromReply, Inboxes, Runner, Upload};
use static_cell::StaticCell;

const MINUTE: Duration = Duration::from_secs(60);
const RUNTIME: EmbassyRuntime = EmbassyRuntime::new(|bytes| bytes.fill(7));

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(spawner: Spawner) {
    static INBOXES: StaticCell<Inboxes<1, 1024, 100>> = StaticCell::new();
    let (redis, runner) = resplet_embassy::new(Canned(Server), CONFIG, RESOURCES.take(), 0);
    Server::greet(HELLO);
    spawner.spawn(run(runner.with_inboxes(INBOXES.init(Inboxes::new()))).unwrap());
    until_ready(redis).await;
    // Behind `dyn`, or each poll would pay for the frame of one huge function.
    let groups: [Pin<&mut dyn Future<Output = ()>>; _] = [
        pin!(values(redis)),
        pin!(elements(redis)),
        pin!(batches::<1>(redis)),
        pin!(batches::<10>(redis)),
        pin!(batches::<100>(redis)),
        pin!(helpers(redis)),
        pin!(fan_in(redis)),
    ];
    for group in groups {
        group.await;
    }
    harness::finish(true);
}

#[embassy_executor::task]
async fn run(mut runner: Runner<'static, Canned<Server>>) {
    runner.run().await;
}

async fn values(redis: Client<'_>) {
    let mut buffer = [0; 10_000];
    let mut get = async |size| {
        let value = redis.get(KEY).into_buffer(&mut buffer).await;
        matches!(value, Ok(Some(value)) if value.len() == size && is_filler(value))
    };
    GET.climb(&mut get).await;
    TRICKLE.climb(get).await;
    let set = async |size| redis.set(KEY, &BYTES.as_flattened()[..size]).await == Ok(true);
    SET.climb(set).await;

    let link = redis.hold_any_link().unwrap();
    let (redis, buffer) = (link.client(), &mut buffer[..512]);
    let download = async |size| {
        let sink = async |piece: &[u8]| is_filler(piece).then_some(()).ok_or(());
        redis.get(KEY).download(buffer, sink).await == Ok(Some(size as u64))
    };
    DOWNLOAD.climb(download).await;
    let upload = async |size| {
        let source = async |_, _: &mut [u8]| Ok::<_, ()>(());
        let call = redis.set(KEY, Upload::of_len(size));
        call.upload(buffer, source).await == Ok(true)
    };
    UPLOAD.climb(upload).await;
}

async fn list<T: FromReply>(redis: Client<'_>, ladder: Ladder, is_right: impl Fn(T) -> bool) {
    let read = async |size| {
        let mut right = 0;
        let visit = |element| right += usize::from(is_right(element));
        redis.lrange(KEY, 0, -1).for_each(visit).await == Ok(size) && right == size
    };
    ladder.climb(read).await;
}

async fn elements(redis: Client<'_>) {
    list(redis, LIST, |number: u32| number == 7).await;
    list(redis, ACCENTS, |text: String<16>| text == "Grüße€").await;
    list(redis, BINARY, |bytes: Vec<u8, 16>| {
        bytes == BYTES[..2].as_flattened()
    })
    .await;
    list(redis, READ_FLOATS, |number: f32| number == 21.375).await;

    static FLOATS: [f32; 1_000] = [21.375; _];
    let push = async |size| redis.rpush(KEY, &FLOATS[..size]).await == Ok(size as u64);
    WRITE_FLOATS.climb(push).await;

    static KEYS: [&str; 1_000] = [KEY; _];
    let mget = async |size| {
        let mut sum = 0;
        let call = redis.mget(&KEYS[..size]).for_each(|n: usize| sum += n);
        call.await == Ok(size) && sum == 7 * size
    };
    MGET.climb(mget).await;

    let xrange = async |size| {
        let mut sum = 0;
        let visit = |entry: StreamEntry<Vec<((), usize), 1>>| sum += entry.fields[0].1;
        redis.xrange(KEY, "-", "+").for_each(visit).await == Ok(size) && sum == 7 * size
    };
    XRANGE.climb(xrange).await;

    let scan = async |pages| {
        let (mut keys, mut sum) = (redis.scan_iter::<Vec<usize, 8>>(), 0);
        while let Some(key) = keys.next().await.unwrap() {
            sum += key;
        }
        sum == 7 * 4 * pages
    };
    SCAN.climb(scan).await;
}

async fn batches<const N: usize>(redis: Client<'_>) {
    let calls = || array::from_fn::<_, N, _>(|_| redis.incr(KEY));
    let are_right = |counts: &[_; N]| counts.iter().all(|count| *count == Ok(7));
    let pipeline = async |_| are_right(&redis.pipeline(calls()).await);
    PIPELINE.rung(N, pipeline).await;
    let transaction =
        async |_| matches!(&redis.transaction(calls()).await, Ok(counts) if are_right(counts));
    TRANSACTION.rung(N, transaction).await;
}

async fn helpers(redis: Client<'_>) {
    let helpers = Helpers::new(redis, RUNTIME);
    let lock = async |_| {
        let mut guard = helpers.lock(KEY, MINUTE, MINUTE).await.unwrap();
        guard.release().await == Ok(true)
    };
    LOCK.climb(lock).await;
    let limit = async |_| helpers.rate_limit(KEY, 10, MINUTE).await.unwrap().remaining == 7;
    RATE_LIMIT.climb(limit).await;

    let queues = Queues::reopen(redis, RUNTIME, "jobs", Settings::DEFAULT).unwrap();
    let enqueue = async |size| {
        let item = &BYTES.as_flattened()[..size];
        queues.enqueue("pump", item).await == Ok(Enqueued::Added(7))
    };
    ENQUEUE.climb(enqueue).await;
    let drain = async |size| {
        let handle = async |job: Job<'_, u32>| match job.item {
            Ok(7) => Verdict::Done,
            _ => Verdict::Failed,
        };
        queues.drain("pump", handle).await.unwrap().done == size as u64
    };
    DRAIN.climb(drain).await;
}

/// One subscription to 100 channels. It is never dropped, so nothing may follow.
async fn fan_in(redis: Client<'_>) {
    Server::play(b"{?>3\r\n$9\r\nsubscribe\r\n$3\r\n@\r\n:1\r\n}", 100);
    let channels: [_; 100] = array::from_fn(|index| 199 - index);
    let mut messages = redis.subscribe(&channels).await.unwrap();
    let receive = async |size| {
        for _ in 0..size {
            assert!(messages.next().await == Ok(Event::Message(7_u32)));
        }
        true
    };
    FAN_IN.climb(receive).await;
}
