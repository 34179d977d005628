// @generated from commands/table by `cargo xtask generate`. Do not edit.

//! Commands on pubsub.

use crate::command::prelude::*;

/// Commands on pubsub.
impl<D: Driver> Client<D> {
    /// Sends `message` to the subscribers of `channel`. Gives how many the server reached.
    pub fn publish(
        self,
        channel: impl ToArg,
        message: impl ToArg,
    ) -> Call<D, impl ToArgs, Reply<u64>> {
        self.start(("PUBLISH", channel, message), Shape::Plain)
    }
}
