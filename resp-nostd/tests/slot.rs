//! Keys to cluster slots.

use fastrand::Rng;
use resp_nostd::{SLOT_COUNT, hash_tag, key_slot};

/// CRC-16/XMODEM as long division, a bit at a time.
fn reference_crc(bytes: &[u8]) -> u16 {
    bytes.iter().fold(0, |crc, &byte| {
        (0..8).fold(crc ^ (u16::from(byte) << 8), |crc, _| {
            (crc << 1) ^ ((crc >> 15) * 0x1021)
        })
    })
}

fn reference_tag(key: &[u8]) -> Option<&[u8]> {
    let after = key.splitn(2, |&byte| byte == b'{').nth(1)?;
    let tag = after.split(|&byte| byte == b'}').next()?;
    (!tag.is_empty() && tag.len() < after.len()).then_some(tag)
}

#[test]
fn slots_that_redis_reports() {
    let slots = [
        ("", 0),
        ("a", 15495),
        ("b", 3300),
        ("foo", 12182),
        ("123456789", 12739),
        ("x{foo}y", 12182),
    ];
    for (key, slot) in slots {
        assert_eq!(key_slot(key.as_bytes()), slot, "{key}");
    }
}

#[test]
fn the_tag_runs_from_the_first_opening_brace_to_the_next_closing_one() {
    for (key, tag) in [
        ("{a}b", "a"),
        ("x{a}{b}", "a"),
        ("x{{a}}", "{a"),
        ("}{a}", "a"),
    ] {
        assert_eq!(hash_tag(key.as_bytes()), Some(tag.as_bytes()), "{key}");
    }
    for key in ["", "a", "{", "{a", "a}", "}a{", "{}", "x{}{a}"] {
        assert_eq!(hash_tag(key.as_bytes()), None, "{key}");
    }
}

#[test]
fn random_keys_match_the_reference() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..20_000 {
        let mut key = vec![0; rng.usize(1..100)];
        rng.fill(&mut key);
        for _ in 0..rng.u8(..6) {
            let at = rng.usize(..key.len());
            // `z` and `|` differ from the braces in the lowest bit, which a sloppy search would miss.
            key[at] = *rng.choice(b"{}{}z|").unwrap();
        }
        let tag = reference_tag(&key);
        assert_eq!(hash_tag(&key), tag, "{key:?}");
        assert_eq!(
            key_slot(&key),
            reference_crc(tag.unwrap_or(&key)) % SLOT_COUNT,
            "{key:?}"
        );
    }
}
