//! The queues on real servers and clusters.

mod behaviour;
mod harness;
