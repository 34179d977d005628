//! The command table and its generator.

fn main() {}
