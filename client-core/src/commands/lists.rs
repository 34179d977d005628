// @generated from commands/table by `cargo xtask generate`. Do not edit.

//! Commands on lists.

use crate::command::prelude::*;

/// Commands on lists.
impl<D: Driver> Client<D> {
    /// Reads the list at `key` from `start` to `stop`, both included; -1 is its last element.
    pub fn lrange<T: FromReply>(
        self,
        key: impl ToArg,
        start: i64,
        stop: i64,
    ) -> Call<D, impl ToArgs, Reply<T>> {
        self.start(("LRANGE", key, start, stop), Shape::Plain)
    }
}
