//! Set-up and project commands.

fn main() {}
