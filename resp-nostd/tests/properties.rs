//! What holds for every stream, tried on seeded random ones.

mod support;

use fastrand::Rng;
use resp_nostd::{ParseErrorKind, Parser};
use support::streams::{Stream, awkward_byte};
use support::{METHODS, Method, Outcome, feed};

/// Checks that `bytes` gives `expected` at once, byte by byte and in random reads.
fn assert_any_split_gives(expected: &Outcome, bytes: &[u8], seed: u64) {
    let mut rng = Rng::with_seed(seed);
    for method in METHODS {
        for reads in [usize::MAX..=usize::MAX, 1..=1, 0..=7, 1..=90] {
            let outcome = feed(bytes, method, || rng.usize(reads.clone()));
            assert_eq!(
                &outcome, expected,
                "seed {seed}, {method:?}, reads of {reads:?}"
            );
        }
    }
}

/// A valid stream with a few bytes changed, added or removed.
fn damaged(seed: u64) -> Vec<u8> {
    let (mut bytes, mut rng) = (Stream::new(seed).bytes, Rng::with_seed(!seed));
    for _ in 0..rng.u8(1..3) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..3) {
            0 => bytes[at] = awkward_byte(&mut rng),
            1 => bytes.insert(at, awkward_byte(&mut rng)),
            _ => drop(bytes.remove(at)),
        }
    }
    bytes
}

#[test]
fn any_split_of_a_valid_stream_gives_its_values() {
    for seed in 0..1500 {
        let Stream { bytes, events, .. } = Stream::new(seed);
        assert_any_split_gives(
            &Outcome {
                events,
                error: None,
            },
            &bytes,
            seed,
        );
    }
}

#[test]
fn a_cut_at_every_byte_gives_the_same_values() {
    for seed in 0..100 {
        let Stream { bytes, events, .. } = Stream::new(seed);
        let expected = Outcome {
            events,
            error: None,
        };
        for (cut, method) in (0..bytes.len()).flat_map(|cut| METHODS.map(|method| (cut, method))) {
            let mut reads = [cut, usize::MAX].into_iter();
            let outcome = feed(&bytes, method, || reads.next().unwrap());
            assert_eq!(outcome, expected, "seed {seed}, {method:?}, cut at {cut}");
        }
    }
}

#[test]
fn any_split_of_a_damaged_stream_gives_the_same_values_and_error() {
    let mut refused = 0;
    for seed in 0..3000 {
        let bytes = damaged(seed);
        let expected = feed(&bytes, Method::Whole, || usize::MAX);
        refused += usize::from(expected.error.is_some());
        assert_any_split_gives(&expected, &bytes, seed);
    }
    assert!(refused > 1500, "only {refused} streams were malformed");
}

/// A host takes a shortcut for common tokens, but not inside a streamed aggregate. There it runs
/// the code that firmware always runs.
#[test]
fn the_shortcut_accepts_only_what_the_grammar_does() {
    const OPENING: &[u8] = b"*?\r\n";
    for seed in 0..10_000 {
        let bytes = damaged(seed);
        let bare = feed(&bytes, Method::Whole, || usize::MAX);
        let wrapped = feed(&[OPENING, &bytes].concat(), Method::Whole, || usize::MAX);
        let kinds = [&bare, &wrapped].map(|outcome| outcome.error.map(|error| error.kind));
        // These depend on what surrounds a token.
        use ParseErrorKind::{NestedPush, TooDeep, UnexpectedEnd};
        if kinds
            .iter()
            .any(|kind| matches!(kind, Some(NestedPush | TooDeep | UnexpectedEnd)))
        {
            continue;
        }
        assert_eq!(kinds[0], kinds[1], "seed {seed}");
        let inner = wrapped.events[1..].iter().map(|event| &event.value);
        assert!(
            inner.eq(bare.events.iter().map(|event| &event.value)),
            "seed {seed}"
        );
    }
}

/// The caller breaks every rule here: it goes on after errors, and offers unrelated bytes.
#[test]
fn garbage_never_panics_and_only_a_token_takes_bytes() {
    for seed in 0..300 {
        let (mut parser, mut rng) = (Parser::new(), Rng::with_seed(seed));
        let bytes = damaged(seed);
        for _ in 0..1000 {
            let start = rng.usize(..=bytes.len());
            let offered = &bytes[start..rng.usize(start..=bytes.len())];
            let mut input = offered;
            let result = if rng.bool() {
                parser.parse(&mut input)
            } else {
                parser.parse_piece(&mut input)
            };
            assert_eq!(
                input.len() < offered.len(),
                matches!(result, Ok(Some(_))),
                "seed {seed}"
            );
        }
    }
}
