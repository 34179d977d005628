//! The `encode` rows: one command into a buffer that is used again.
//!
//! As in a real program, every entrant knows the command's name when it is compiled, and learns the
//! key and the value when it runs. The peers append to a `Vec` that has room; ours fills a slice.

use std::hint::black_box;

use redis::Cmd;
use resp_nostd::Arguments;

use crate::race::Race;

const KEY: &[u8] = b"user:1000:orders";
const VALUE: &[u8] = &[b'v'; 256];
const INCREMENT: i64 = 12_345;
const CAPACITY: usize = 512;

pub fn run() {
    let key = || black_box(KEY);
    let value = || black_box(VALUE);
    let increment = || black_box(INCREMENT);
    row(
        "get",
        || ("GET", key()),
        |out| ruvio(out, &[b"GET", key()]),
        |cmd| cmd.arg("GET").arg(key()),
    );
    row(
        "set-256",
        || ("SET", key(), value()),
        |out| ruvio(out, &[b"SET", key(), value()]),
        |cmd| cmd.arg("SET").arg(key()).arg(value()),
    );
    row(
        "incrby",
        || ("INCRBY", key(), increment()),
        // ruvio-client's own formatter is private, so it gets itoa.
        |out| {
            ruvio(
                out,
                &[
                    b"INCRBY",
                    key(),
                    itoa::Buffer::new().format(increment()).as_bytes(),
                ],
            )
        },
        |cmd| cmd.arg("INCRBY").arg(key()).arg(increment()),
    );
}

#[inline(always)]
fn ruvio(out: &mut Vec<u8>, arguments: &[&[u8]]) {
    ruvio_client::__bench::encode_bytes(out, arguments).expect("the command has a name");
}

fn row<A: Arguments>(
    row: &'static str,
    ours: impl Fn() -> A,
    ruvio: impl Fn(&mut Vec<u8>),
    redis_rs: impl Fn(&mut Cmd) -> &mut Cmd,
) {
    let expected = redis_rs(&mut Cmd::new()).get_packed_command();
    let mut slice = [0; CAPACITY];
    let [mut ruvio_out, mut redis_out] = [(); 2].map(|()| Vec::with_capacity(CAPACITY));
    let mut cmd = Cmd::new();

    let mut race = Race::new("encode", row);
    race.enter("resp-nostd", expected.len(), || {
        let out = black_box(&mut slice[..]);
        resp_nostd::encode(out, ours()).expect("the command fits")
    });
    race.enter("ruvio-client", expected.len(), || {
        let out = black_box(&mut ruvio_out);
        out.clear();
        ruvio(out);
        out.len()
    });
    race.enter("redis-rs", expected.len(), || {
        let out = black_box(&mut redis_out);
        out.clear();
        cmd.clear();
        redis_rs(&mut cmd).write_packed_command(out);
        out.len()
    });
    race.run();

    for written in [&slice[..expected.len()], &ruvio_out, &redis_out] {
        assert_eq!(written, expected);
    }
}
