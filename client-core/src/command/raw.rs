//! Keeps raw commands from harming the other callers on a shared link.

use resplet_router::Flags;

use crate::{
    InvalidArgument,
    args::{self, ArgWriter, ToArgs, word},
    reply::Shape,
};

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
