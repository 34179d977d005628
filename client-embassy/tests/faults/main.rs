//! The client against a scripted server, on an in-memory transport and a paused clock.

mod cluster;
mod deadlines;
mod groups;
mod handshake;
mod harness;
mod held;
mod limits;
mod order;
mod parked;
mod pipelines;
mod reconnecting;
mod replies;
mod runner;
mod scans;
mod streams;
mod subscriptions;
mod topics;
mod transactions;
mod transport;
