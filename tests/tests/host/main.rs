//! The embassy client, through its host connector, against real servers.

mod batches;
mod blocking;
mod commands;
mod crowds;
mod groups;
mod harness;
mod hosted;
mod logins;
mod outages;
mod permissions;
mod scans;
mod scripts;
mod streams;
mod subscriptions;
mod topics;
mod values;
mod watches;
