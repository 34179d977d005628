//! Times the parser, the encoder and the slot hasher beside their peers.
//!
//! Arguments choose among `parse`, `encode` and `slot`; with none, all run.
//! Standard output is one JSON line a row, with the fastest peer. Standard error has every peer.
//! `RESPLET_HIREDIS` names the prefix of hiredis 1.3; `cargo xtask bench` sets it.

mod encode;
mod parse;
mod race;
mod slot;

const GROUPS: [(&str, fn()); 3] = [
    ("parse", parse::run),
    ("encode", encode::run),
    ("slot", slot::run),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    for (id, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == id) {
            run();
        }
    }
}
