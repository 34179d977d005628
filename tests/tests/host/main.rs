//! The embassy client, through its host connector, against real servers.

mod commands;
mod crowds;
mod harness;
mod logins;
mod outages;
mod subscriptions;
mod values;
