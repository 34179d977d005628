//! The embassy client, through its host connector, against real servers.

mod harness;
mod values;
