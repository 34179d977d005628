//! The embassy client, through its host connector, against real servers.

mod commands;
mod harness;
mod values;
