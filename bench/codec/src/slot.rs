//! The `slot` rows: one key to its cluster slot.

use std::hint::black_box;

use crate::race::Race;

const KEYS: [(&str, usize, &str); 4] = [
    ("key-16", 16, "user:1000:orders"),
    ("key-16-tag", 16, "{user:1000}:cart"),
    (
        "key-64",
        64,
        "tenant:acme:session:9f86d081884c7d659a2feaa0c55ad015:preferences",
    ),
    (
        "key-64-tag",
        64,
        "app:{user:1000}:sess:9f86d081884c7d659a2feaa0c55ad015:preference",
    ),
];

pub fn run() {
    for (row, len, key) in KEYS {
        let key = key.as_bytes();
        assert_eq!(key.len(), len);
        let slot = redis_protocol::redis_keyslot(key);
        let mut race = Race::new("slot", row);
        race.enter("resp-nostd", slot, || resp_nostd::key_slot(black_box(key)));
        race.enter("redis-protocol", slot, || {
            redis_protocol::redis_keyslot(black_box(key))
        });
        race.enter("ruvio-client", slot, || {
            ruvio_client::hash_slot_bytes(black_box(key))
        });
        race.enter("resp-rs", slot, || {
            resp_rs::cluster::hash_slot(black_box(key))
        });
        race.enter("crc16", slot, || crc16_slot(black_box(key)));
        race.run();
    }
}

/// crc16 knows nothing of tags, so it gets ours to find them.
#[inline(never)]
fn crc16_slot(key: &[u8]) -> u16 {
    let hashed = resp_nostd::hash_tag(key).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed) % resp_nostd::SLOT_COUNT
}
