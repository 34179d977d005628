// @generated from commands/table by `cargo xtask generate`. Do not edit.

//! Commands on hashes.

use crate::command::prelude::*;

/// Commands on hashes.
impl<D: Driver> Client<D> {
    /// Sets fields of the hash at `key`. Gives how many of them are new.
    pub fn hset(self, key: impl ToArg, fields: impl ToArgs) -> Call<D, impl ToArgs, Reply<u64>> {
        self.start(("HSET", key, fields), Shape::Plain)
    }

    /// Reads every field of the hash at `key`, with its value.
    pub fn hgetall<T: FromReply>(self, key: impl ToArg) -> Call<D, impl ToArgs, Reply<T>> {
        self.start(("HGETALL", key), Shape::Pairs)
    }
}
