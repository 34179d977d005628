//! Keeps raw commands from harming the other callers on a shared link.

use resplet_router::Flags;

use crate::{
    InvalidArgument,
    args::{self, ArgWriter, Fragment, ToArgs},
    reply::Shape,
};

/// Longer than every command name, subcommand and keyword that the table knows.
const LONGEST_WORD: usize = 32;

type Word = heapless::Vec<u8, LONGEST_WORD>;

/// The arguments of a raw call, and the reason to refuse them if there is one.
pub struct Raw<A> {
    args: A,
    refusal: Option<InvalidArgument>,
}

impl<A> Raw<A> {
    pub(super) fn new(args: A, refusal: Option<InvalidArgument>) -> Self {
        Self { args, refusal }
    }
}

impl<A: ToArgs> ToArgs for Raw<A> {
    fn write_args(&self, out: &mut ArgWriter<'_>) {
        match self.refusal {
            Some(reason) => out.refuse(reason),
            None => self.args.write_args(out),
        }
    }
}

/// Refuses a raw command that would block a shared link or change its state, and otherwise gives
/// the shape that makes its reply the same under both protocols.
pub fn check_raw(args: &dyn ToArgs) -> Result<&'static Shape, InvalidArgument> {
    let count = args::count(args)?;
    match resplet_router::special_flag(&word(args, 0), &word(args, 1)) {
        Flags::CONNECTION_STATE => Err(InvalidArgument::ChangesConnection),
        Flags::BLOCKING => Err(InvalidArgument::Blocks),
        Flags::BLOCK_OPTION if has_block_option(args, count) => Err(InvalidArgument::Blocks),
        // Only what the protocols disagree on is rewritten: the caller expects the server's answer.
        Flags::MAP_REPLY => Ok(&Shape::Map(&Shape::Any)),
        _ => Ok(&Shape::Any),
    }
}

/// Walks `[GROUP group consumer] [COUNT n] [BLOCK ms] .. STREAMS`, whose names may spell keywords.
fn has_block_option(args: &dyn ToArgs, count: usize) -> bool {
    if word(args, 0).eq_ignore_ascii_case(b"FILLGET") {
        return count > 3;
    }
    let mut index = 1;
    while index < count {
        let mut keyword = word(args, index);
        keyword.make_ascii_uppercase();
        match keyword.as_slice() {
            b"BLOCK" => return true,
            b"STREAMS" => return false,
            b"GROUP" => index += 3,
            _ => index += 1,
        }
    }
    false
}

/// The argument at `index`, or nothing if it is too long to be a word.
fn word(args: &dyn ToArgs, index: usize) -> Word {
    let mut word = Word::new();
    let mut collect = |&Fragment { bytes, len, .. }: &Fragment<'_>| {
        if len <= LONGEST_WORD {
            // It fits, as the fragments of an argument add up to its length.
            let _ = word.extend_from_slice(bytes);
        }
    };
    // An argument that refuses here refuses again when it is encoded.
    let _ = args::visit(args, index, &mut collect);
    word
}
