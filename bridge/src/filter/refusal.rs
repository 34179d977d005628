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

/// The stand-in's error on Redis and Valkey, and on Ruvio.
const STAND_IN_ERRORS: [&[u8]; 2] = [
    b"-ERR wrong number of arguments for 'auth' command\r\n",
    b"-ERR AUTH expects a password\r\n",
];

/// The error for a page's own AUTH that could draw the stand-in's, and so is not forwarded.
pub const BAD_AUTH: &str = "ERR AUTH takes a password, or a user and a password";

/// What the page gets for the EXEC of a transaction that holds a refusal.
pub const ABORTED: &[u8] = b"-EXECABORT the bridge refused a command in this transaction\r\n";

/// What does not reach the server.
pub enum Refusal {
    /// A command, with the whole reply that the bridge gives it.
    Command(Vec<u8>),
    /// The EXEC of a transaction that holds a refused command. Redis would abort the transaction
    /// unaided, but Ruvio would run the rest, so the stand-in is followed by DISCARD.
    Transaction,
    /// All further requests. Once its stand-in is answered, so is everything that was forwarded.
    /// Closing the server's link would not do: it drops the replies that it has yet to write.
    Rest,
}

impl Refusal {
    pub fn error(text: &str) -> Self {
        Self::Command(format!("-{text}\r\n").into())
    }

    /// What the server is sent instead.
    pub fn stand_in(&self) -> &'static [u8] {
        match self {
            Self::Command(_) | Self::Rest => b"*1\r\n$4\r\nAUTH\r\n",
            Self::Transaction => b"*1\r\n$4\r\nAUTH\r\n*1\r\n$7\r\nDISCARD\r\n",
        }
    }
}

pub fn is_stand_in_error(line: &[u8]) -> bool {
    STAND_IN_ERRORS.contains(&line)
}
