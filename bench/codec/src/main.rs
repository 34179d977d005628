//! Times the parser, the encoder and the slot hasher beside their peers.
//!
//! Standard output is one JSON line a row, with the fastest peer. Standard error has every peer.
//! `RESPLET_HIREDIS` names the prefix of hiredis 1.3; `cargo xtask bench` sets it.

mod encode;
mod parse;
mod race;
mod slot;

fn main() {
    parse::run();
    encode::run();
    slot::run();
}
