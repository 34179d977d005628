// @generated from commands/table by `cargo xtask generate`. Do not edit.

//! Commands on connection.

use crate::command::prelude::*;

/// Commands on connection.
impl<D: Driver> Client<D> {
    /// Asks the server for a sign of life.
    pub fn ping(self) -> Call<D, impl ToArgs, Reply<()>> {
        self.start(("PING",), Shape::Plain)
    }
}
