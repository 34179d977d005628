//! Climbs the ladders as far as a heap of 96 KiB allows.
//!
//! embedded-redis has one command in flight, so it sends those of a ring or a batch in turn.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::{format, string::ToString};
use core::{array, str::FromStr};

use bytes::Bytes;
use embassy_executor::Spawner;
use embedded_alloc::LlffHeap;
use embedded_redis::commands::builder::CommandBuilder as Command;
use harness::{KEY, ladders::*, scripted::Server};
use redis_protocol::resp2::types::BytesFrame::{self as Frame, Array, BulkString, Integer};

#[global_allocator]
static HEAP: LlffHeap = LlffHeap::empty();

type Client<'a> = peer::Client<'a, Server>;

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(_spawner: Spawner) {
    // SAFETY: this is the program's first statement.
    unsafe { peer::init_heap(&HEAP) };
    let client = peer::connect(&peer::Connected(Server)).await;
    values(&client).await;
    elements(&client).await;
    calls(&client).await;
    fan_in(client).await;
    harness::finish(true);
}

fn command(name: &'static str, args: &[&'static str]) -> Command {
    args.iter()
        .fold(Command::new(name), |command, arg| command.arg_static(arg))
}

async fn send(client: &Client<'_>, command: Command) -> Frame {
    client.0.send(command.to_command()).await.unwrap()
}

fn bytes(frame: &Frame) -> &[u8] {
    match frame {
        BulkString(bytes) => bytes,
        _ => panic!(),
    }
}

fn items(frame: &Frame) -> &[Frame] {
    match frame {
        Array(items) => items,
        _ => panic!(),
    }
}

fn parse<T: FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

fn is_seven(frame: &Frame) -> bool {
    parse(bytes(frame)) == Some(7_u32)
}

fn is_list(frame: &Frame, size: usize, is_right: impl Fn(&Frame) -> bool) -> bool {
    items(frame).len() == size && items(frame).iter().all(is_right)
}

async fn values(client: &Client<'_>) {
    let get = async |size| {
        let value = client.0.get(KEY).await.unwrap().unwrap().to_bytes();
        value.len() == size && is_filler(&value)
    };
    let set = async |size| {
        client
            .0
            .set(KEY, &BYTES.as_flattened()[..size])
            .await
            .is_ok()
    };
    GET.climb(get).await;
    TRICKLE.climb(get).await;
    SET.climb(set).await;
}

async fn list(client: &Client<'_>, ladder: Ladder, is_right: fn(&Frame) -> bool) {
    let lrange = || send(client, command("LRANGE", &[KEY, "0", "-1"]));
    let read = async |size| is_list(&lrange().await, size, is_right);
    ladder.climb(read).await;
}

async fn elements(client: &Client<'_>) {
    list(client, LIST.up_to(1_000), is_seven).await;
    list(client, ACCENTS.up_to(100), |it| {
        str::from_utf8(bytes(it)) == Ok("Grüße€")
    })
    .await;
    list(client, BINARY.up_to(100), |it| {
        bytes(it) == BYTES[..2].as_flattened()
    })
    .await;
    list(client, READ_FLOATS.up_to(100), |it| {
        parse(bytes(it)) == Some(21.375_f32)
    })
    .await;

    let push = async |size| {
        let add = |command: Command, _| {
            command.arg(&core::hint::black_box(21.375_f32).to_string().into())
        };
        send(client, (0..size).fold(command("RPUSH", &[KEY]), add)).await == Integer(size as i64)
    };
    WRITE_FLOATS.up_to(100).climb(push).await;

    static KEYS: [&str; 1_000] = [KEY; _];
    let mget = async |size| {
        is_list(
            &send(client, command("MGET", &KEYS[..size])).await,
            size,
            is_seven,
        )
    };
    MGET.up_to(100).climb(mget).await;

    let xrange = async |size| {
        let is_right = |entry: &Frame| {
            let [id, fields] = items(entry) else { panic!() };
            let mut id = bytes(id).split(|byte| *byte == b'-');
            id.all(|part| parse::<u64>(part).is_some()) && is_seven(&items(fields)[1])
        };
        is_list(
            &send(client, command("XRANGE", &[KEY, "-", "+"])).await,
            size,
            is_right,
        )
    };
    XRANGE.up_to(100).climb(xrange).await;

    let scan = async |pages| {
        let (mut cursor, mut keys) = (Bytes::from_static(b"0"), 0);
        loop {
            let scan = Command::new("SCAN")
                .arg(&cursor)
                .arg_static("COUNT")
                .arg_static("4");
            let reply = send(client, scan).await;
            let [BulkString(next), page] = items(&reply) else {
                panic!()
            };
            keys += items(page).iter().filter(|key| is_seven(key)).count();
            cursor = next.clone();
            if cursor == "0" {
                return keys == 4 * pages;
            }
        }
    };
    SCAN.climb(scan).await;
}

async fn calls(client: &Client<'_>) {
    let incr = || send(client, command("INCR", &[KEY]));
    let in_turn = async |size| {
        for _ in 0..size {
            assert!(incr().await == Integer(7));
        }
        true
    };
    for ladder in [RING, ONE_SLOT, PIPELINE] {
        ladder.climb(in_turn).await;
    }
    let transaction = async |size| {
        send(client, Command::new("MULTI")).await;
        for _ in 0..size {
            incr().await;
        }
        is_list(&send(client, Command::new("EXEC")).await, size, |it| {
            *it == Integer(7)
        })
    };
    TRANSACTION.climb(transaction).await;

    // It has no helpers, and is given their commands ready made.
    const SHA: &str = "0123456789abcdef0123456789abcdef01234567";
    const OWNER: &str = "0123456789abcdef0123456789abcdef";
    let eval = |first, second| send(client, command("EVALSHA", &[SHA, "1", KEY, first, second]));
    let lock =
        async |_| eval(OWNER, "60000").await == Integer(1) && eval(OWNER, "0").await == Integer(1);
    LOCK.climb(lock).await;
    RATE_LIMIT
        .climb(async |_| items(&eval("10", "60000").await)[0] == Integer(7))
        .await;
}

async fn fan_in(client: Client<'_>) {
    // It waits until a confirmation counts 100 channels.
    Server::play(b"?{>3\r\n$9\r\nsubscribe\r\n$3\r\n@\r\n:@\r\n}", 100);
    let channels: [_; 100] = array::from_fn(|index| format!("{}", 199 - index).into());
    let mut messages = client.0.subscribe(channels).await.unwrap();
    let receive = async |size| {
        for _ in 0..size {
            assert!(parse(&messages.receive().await.unwrap().unwrap().payload) == Some(7_u32));
        }
        true
    };
    FAN_IN.climb(receive).await;
}
