// @generated from commands/table by `cargo xtask generate`. Do not edit.

//! Commands on strings.

use crate::command::prelude::*;

/// Commands on strings.
impl<D: Driver> Client<D> {
    /// Reads the string at `key`, if there is one.
    pub fn get<T: FromReply>(self, key: impl ToArg) -> Call<D, impl ToArgs, Reply<Option<T>>> {
        self.start(("GET", key), Shape::Plain)
    }

    /// Stores `value` at `key`. Gives false when a condition kept it from doing so.
    pub fn set(self, key: impl ToArg, value: impl ToArg) -> Call<D, Set<impl ToArgs>, Reply<bool>> {
        self.start(Set(("SET", key, value), (), (), ()), Shape::Boolean)
    }

    /// Adds one to the integer at `key`, which starts from 0. Gives the sum.
    pub fn incr(self, key: impl ToArg) -> Call<D, impl ToArgs, Reply<i64>> {
        self.start(("INCR", key), Shape::Plain)
    }

    /// Adds `increment` to the integer at `key`, which starts from 0. Gives the sum.
    pub fn incrby(self, key: impl ToArg, increment: i64) -> Call<D, impl ToArgs, Reply<i64>> {
        self.start(("INCRBY", key, increment), Shape::Plain)
    }
}

/// The arguments of `SET`. Its options are methods of [`Call`].
pub struct Set<A, Condition = (), Previous = (), Expiry = ()>(A, Condition, Previous, Expiry);

impl<A: ToArgs, Condition: ToArgs, Previous: ToArgs, Expiry: ToArgs> ToArgs
    for Set<A, Condition, Previous, Expiry>
{
    fn write_args(&self, out: &mut ArgWriter<'_>) {
        self.0.write_args(out);
        self.1.write_args(out);
        self.2.write_args(out);
        self.3.write_args(out);
    }
}

impl<D: Driver, A, Previous, Expiry, X> Call<D, Set<A, (), Previous, Expiry>, X> {
    /// `NX`: Only if the key does not exist.
    pub fn nx(self) -> Call<D, Set<A, Keyword, Previous, Expiry>, X> {
        self.map_args(|Set(args, (), previous, expiry)| Set(args, "NX", previous, expiry))
    }
}

impl<D: Driver, A, Previous, Expiry, X> Call<D, Set<A, (), Previous, Expiry>, X> {
    /// `XX`: Only if the key exists.
    pub fn xx(self) -> Call<D, Set<A, Keyword, Previous, Expiry>, X> {
        self.map_args(|Set(args, (), previous, expiry)| Set(args, "XX", previous, expiry))
    }
}

impl<D: Driver, A, Condition, Expiry, X> Call<D, Set<A, Condition, (), Expiry>, X> {
    /// `GET`: Gives the value that the key held before.
    pub fn get<T: FromReply>(
        self,
    ) -> Call<D, Set<A, Condition, Keyword, Expiry>, Reply<Option<T>>> {
        self.map_args(|Set(args, condition, (), expiry)| Set(args, condition, "GET", expiry))
            .map_decoder(|_| Reply::new(Shape::Plain))
    }
}

impl<D: Driver, A, Condition, Previous, X> Call<D, Set<A, Condition, Previous, ()>, X> {
    /// `PX`: The key expires after this long.
    pub fn ttl(
        self,
        ttl: impl Into<Duration>,
    ) -> Call<D, Set<A, Condition, Previous, Keyed<Millis>>, X> {
        self.map_args(|Set(args, condition, previous, ())| {
            Set(args, condition, previous, ("PX", Millis(ttl.into())))
        })
    }
}

impl<D: Driver, A, Condition, Previous, X> Call<D, Set<A, Condition, Previous, ()>, X> {
    /// `PXAT`: The key expires at this time.
    pub fn expire_at(
        self,
        time: impl Into<UnixTime>,
    ) -> Call<D, Set<A, Condition, Previous, Keyed<Millis>>, X> {
        self.map_args(|Set(args, condition, previous, ())| {
            Set(args, condition, previous, ("PXAT", Millis(time.into().0)))
        })
    }
}

impl<D: Driver, A, Condition, Previous, X> Call<D, Set<A, Condition, Previous, ()>, X> {
    /// `KEEPTTL`: The key keeps the expiry that it has.
    pub fn keep_ttl(self) -> Call<D, Set<A, Condition, Previous, Keyword>, X> {
        self.map_args(|Set(args, condition, previous, ())| {
            Set(args, condition, previous, "KEEPTTL")
        })
    }
}
