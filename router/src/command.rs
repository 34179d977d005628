//! One row of the command table.

use core::ops::Range;

/// What the table says of a command.
#[derive(Debug)]
#[non_exhaustive]
pub struct Command {
    /// In upper case, with the subcommand if there is one: `GET`, `CLIENT SETNAME`.
    pub name: &'static str,
    /// Which arguments are keys.
    pub keys: Keys,
    /// How the reply is normalised.
    pub shape: Shape,
    /// How the command may be used.
    pub flags: Flags,
    first_word_len: u8,
}

impl Command {
    pub(crate) const fn new(name: &'static str, keys: Keys, shape: Shape, list: &[Flags]) -> Self {
        let mut flags = Flags::empty();
        let mut rest = list;
        while let [flag, tail @ ..] = rest {
            flags = flags.union(*flag);
            rest = tail;
        }
        let mut first_word_len = 0;
        let mut rest = name.as_bytes();
        while let [byte, tail @ ..] = rest
            && *byte != b' '
        {
            first_word_len += 1;
            rest = tail;
        }
        Self {
            name,
            keys,
            shape,
            flags,
            first_word_len,
        }
    }

    /// The name, split into the command and its subcommand.
    pub fn words(&self) -> (&'static str, Option<&'static str>) {
        let split = usize::from(self.first_word_len);
        let first = self.name.get(..split).unwrap_or(self.name);
        (first, self.name.get(split + 1..))
    }
}

/// Which arguments of a command are keys. The command's name is argument 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// The command takes no key.
    None,
    /// The first and the last key; those between them are keys too.
    Between(u8, u8),
    /// Every argument from this one on.
    From(u8),
}

impl Keys {
    /// The positions of the keys in a request of `count` arguments.
    pub fn positions(self, count: usize) -> Range<usize> {
        match self {
            Self::None => 0..0,
            Self::Between(first, last) => first.into()..count.min(usize::from(last) + 1),
            Self::From(first) => first.into()..count,
        }
    }
}

/// How a reply is rewritten so that RESP2 and RESP3 read the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Shape {
    /// It is left as it is.
    Plain,
    /// `OK` and a non-zero integer become true; null and zero become false.
    Boolean,
    /// A flat list of names and values becomes a map.
    Pairs,
}

bitflags::bitflags! {
    /// How a command may be used.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u8 {
        /// It changes no data.
        const READ_ONLY = 1;
        /// It may wait on the server, and everything behind it on the connection waits too.
        const BLOCKING = 1 << 1;
        /// It blocks when `BLOCK` comes before `STREAMS`.
        const BLOCK_OPTION = 1 << 2;
        /// It changes what later commands on the connection do or how they are answered.
        const CONNECTION_STATE = 1 << 3;
        /// The bridge lets it pass unless told otherwise.
        const BRIDGE_DEFAULT = 1 << 4;
    }
}
