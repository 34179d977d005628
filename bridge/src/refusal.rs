//! How a refusal gets its place among the replies.
//!
//! Counting replies would mean modelling the server: SUBSCRIBE answers once per channel, messages
//! arrive unasked, and under RESP2 they look like any array. So the server keeps the order instead.
//! In place of a refused command it is sent a stand-in, AUTH without a password, whose error is
//! then swapped for the refusal.
//!
//! Redis, Valkey and Ruvio reject that for its length before they look at the connection's state,
//! with an error that names it. An unknown command would not do: Ruvio does not name it, and Valkey
//! answers NOAUTH before a login.

use crate::policy::Words;

/// The stand-in's error on Redis and Valkey, and on Ruvio.
const STAND_IN_ERRORS: [&[u8]; 2] = [
    b"-ERR wrong number of arguments for 'auth' command\r\n",
    b"-ERR AUTH expects a password\r\n",
];

/// What the page gets for a request that [`mimics_stand_in`].
pub const BAD_AUTH: &[u8] = b"-ERR AUTH takes a password, or a user and a password\r\n";

/// What the page gets for the EXEC of a transaction that holds a refusal.
pub const ABORTED: &[u8] = b"-EXECABORT the bridge refused a command in this transaction\r\n";

/// A request that does not reach the server.
pub enum Refusal {
    /// A command, with the whole reply that says why it is refused.
    Command(Vec<u8>),
    /// The EXEC of a transaction that holds a refused command. Redis would abort the transaction
    /// unaided, but Ruvio would run the rest, so the stand-in is followed by DISCARD.
    Transaction,
}

impl Refusal {
    /// What the server is sent instead.
    pub fn stand_in(&self) -> &'static [u8] {
        match self {
            Self::Command(_) => b"*1\r\n$4\r\nAUTH\r\n",
            Self::Transaction => b"*1\r\n$4\r\nAUTH\r\n*1\r\n$7\r\nDISCARD\r\n",
        }
    }
}

pub fn is_stand_in_error(line: &[u8]) -> bool {
    STAND_IN_ERRORS.contains(&line)
}

/// Whether a request could draw the stand-in's error, and so must not be forwarded.
pub fn mimics_stand_in(words: Words, arguments: usize) -> bool {
    words.is("AUTH") && !matches!(arguments, 2 | 3)
}
