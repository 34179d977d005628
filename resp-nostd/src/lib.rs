//! A RESP2 and RESP3 parser, encoder and slot hasher that needs no heap.
#![no_std]

mod error;
mod grammar;
mod header;
mod nesting;
mod parser;
mod slot;
mod token;

pub use error::{ParseError, ParseErrorKind};
pub use grammar::MAX_LEN;
pub use header::{CRLF, Header};
pub use nesting::MAX_STREAMED_DEPTH;
pub use parser::Parser;
pub use slot::{SLOT_COUNT, hash_tag, key_slot};
pub use token::{Piece, StringKind, Token};
