//! The client against a scripted server, on an in-memory transport and a paused clock.

mod deadlines;
mod handshake;
mod harness;
mod order;
mod parked;
mod reconnecting;
mod replies;
mod runner;
mod stress;
mod subscriptions;
mod topics;
mod transport;
