//! How a refusal gets its place among the replies.
//!
//! Counting replies would mean modelling the server: SUBSCRIBE answers once per channel, messages
//! arrive unasked, and under RESP2 they look like any array. So the server keeps the order instead.
//! In place of a refused command it is sent a stand-in that it rejects before it looks at the
//! connection's state, with one error that no forwarded command causes. That error is then swapped
//! for the refusal.

use crate::backend::write_command;

/// The stand-in's name, which the policy never lets a page send.
pub const STAND_IN_NAME: &str = "RUVIO";

/// How the stand-in's error starts: on Redis 7 and Valkey, on older Redis, and on Ruvio.
const STAND_IN_ERRORS: [&[u8]; 3] = [
    b"-ERR unknown command 'RUVIO'",
    b"-ERR unknown command `RUVIO`",
    b"-ERR RUVIO ",
];

/// What the page gets for the EXEC of a transaction that holds a refusal.
pub const ABORTED: &[u8] = b"-EXECABORT the bridge refused a command in this transaction\r\n";

/// A request that does not reach the server.
pub enum Refusal {
    /// A command that the policy does not permit, with the whole reply that says so.
    Command(Vec<u8>),
    /// The EXEC of a transaction that holds such a command. Redis would abort the transaction
    /// unaided, but Ruvio would run the rest, so the stand-in is followed by DISCARD.
    Transaction,
}

impl Refusal {
    /// Appends what the server is sent instead.
    pub fn write_stand_in(&self, output: &mut Vec<u8>) {
        // Redis and Valkey have no such command, and name it in their error. Ruvio does not name
        // an unknown command, so this is one of its own with too many arguments, which it does.
        write_command(
            output,
            &[STAND_IN_NAME.as_bytes(), b"refused", b"by-bridge"],
        );
        if let Self::Transaction = self {
            write_command(output, &[b"DISCARD"]);
        }
    }
}

pub fn is_stand_in_error(line: &[u8]) -> bool {
    STAND_IN_ERRORS.iter().any(|start| line.starts_with(start))
}
