// @generated from commands/table by `cargo xtask generate`. Do not edit.

//! Commands on keys.

use crate::command::prelude::*;

/// Commands on keys.
impl<D: Driver> Client<D> {
    /// Deletes keys. Gives how many of them existed.
    pub fn del(self, keys: impl ToArgs) -> Call<D, impl ToArgs, Reply<u64>> {
        self.start(("DEL", keys), Shape::Plain)
    }

    /// Makes `key` expire after `ttl`. Gives false when it is missing or a condition was not met.
    pub fn pexpire(
        self,
        key: impl ToArg,
        ttl: impl Into<Duration>,
    ) -> Call<D, Pexpire<impl ToArgs>, Reply<bool>> {
        self.start(
            Pexpire(("PEXPIRE", key, Millis(ttl.into())), (), ()),
            Shape::Boolean,
        )
    }

    /// Makes `key` expire after `ttl`. Gives false when it is missing or a condition was not met.
    ///
    /// Sent as `PEXPIRE`, which keeps the milliseconds.
    pub fn expire(
        self,
        key: impl ToArg,
        ttl: impl Into<Duration>,
    ) -> Call<D, Pexpire<impl ToArgs>, Reply<bool>> {
        self.start(
            Pexpire(("PEXPIRE", key, Millis(ttl.into())), (), ()),
            Shape::Boolean,
        )
    }

    /// Makes `key` expire at `time`. Gives false when it is missing or a condition was not met.
    pub fn pexpireat(
        self,
        key: impl ToArg,
        time: impl Into<UnixTime>,
    ) -> Call<D, Pexpireat<impl ToArgs>, Reply<bool>> {
        self.start(
            Pexpireat(("PEXPIREAT", key, Millis(time.into().0)), (), ()),
            Shape::Boolean,
        )
    }

    /// Makes `key` expire at `time`. Gives false when it is missing or a condition was not met.
    ///
    /// Sent as `PEXPIREAT`, which keeps the milliseconds.
    pub fn expireat(
        self,
        key: impl ToArg,
        time: impl Into<UnixTime>,
    ) -> Call<D, Pexpireat<impl ToArgs>, Reply<bool>> {
        self.start(
            Pexpireat(("PEXPIREAT", key, Millis(time.into().0)), (), ()),
            Shape::Boolean,
        )
    }

    /// Removes the expiry of `key`. Gives false when it had none.
    pub fn persist(self, key: impl ToArg) -> Call<D, impl ToArgs, Reply<bool>> {
        self.start(("PERSIST", key), Shape::Boolean)
    }

    /// Tells how long `key` has left to live.
    pub fn pttl(self, key: impl ToArg) -> Call<D, impl ToArgs, Reply<Expiry<Duration>>> {
        self.start(("PTTL", key), Shape::Plain)
    }

    /// Tells how long `key` has left to live.
    ///
    /// Sent as `PTTL`, which keeps the milliseconds.
    pub fn ttl(self, key: impl ToArg) -> Call<D, impl ToArgs, Reply<Expiry<Duration>>> {
        self.start(("PTTL", key), Shape::Plain)
    }

    /// Tells when `key` expires.
    pub fn pexpiretime(self, key: impl ToArg) -> Call<D, impl ToArgs, Reply<Expiry<UnixTime>>> {
        self.start(("PEXPIRETIME", key), Shape::Plain)
    }

    /// Tells when `key` expires.
    ///
    /// Sent as `PEXPIRETIME`, which keeps the milliseconds.
    pub fn expiretime(self, key: impl ToArg) -> Call<D, impl ToArgs, Reply<Expiry<UnixTime>>> {
        self.start(("PEXPIRETIME", key), Shape::Plain)
    }

    /// Tells how the server stores the value at `key`, if there is one.
    pub fn object_encoding<T: FromReply>(
        self,
        key: impl ToArg,
    ) -> Call<D, impl ToArgs, Reply<Option<T>>> {
        self.start(("OBJECT", "ENCODING", key), Shape::Plain)
    }
}

/// The arguments of `PEXPIRE`. Its options are methods of [`Call`].
pub struct Pexpire<A, Condition = (), Comparison = ()>(A, Condition, Comparison);

impl<A: ToArgs, Condition: ToArgs, Comparison: ToArgs> ToArgs
    for Pexpire<A, Condition, Comparison>
{
    fn write_args(&self, out: &mut ArgWriter<'_>) {
        self.0.write_args(out);
        self.1.write_args(out);
        self.2.write_args(out);
    }
}

impl<D: Driver, A, X> Call<D, Pexpire<A, (), ()>, X> {
    /// `NX`: Only if the key has no expiry.
    pub fn nx(self) -> Call<D, Pexpire<A, Keyword, Excluded>, X> {
        self.map_args(|Pexpire(args, (), ())| Pexpire(args, "NX", Excluded))
    }
}

impl<D: Driver, A, Comparison, X> Call<D, Pexpire<A, (), Comparison>, X> {
    /// `XX`: Only if the key has an expiry.
    pub fn xx(self) -> Call<D, Pexpire<A, Keyword, Comparison>, X> {
        self.map_args(|Pexpire(args, (), comparison)| Pexpire(args, "XX", comparison))
    }
}

impl<D: Driver, A, Condition, X> Call<D, Pexpire<A, Condition, ()>, X> {
    /// `GT`: Only if that lengthens the key's life.
    pub fn gt(self) -> Call<D, Pexpire<A, Condition, Keyword>, X> {
        self.map_args(|Pexpire(args, condition, ())| Pexpire(args, condition, "GT"))
    }
}

impl<D: Driver, A, Condition, X> Call<D, Pexpire<A, Condition, ()>, X> {
    /// `LT`: Only if that shortens the key's life.
    pub fn lt(self) -> Call<D, Pexpire<A, Condition, Keyword>, X> {
        self.map_args(|Pexpire(args, condition, ())| Pexpire(args, condition, "LT"))
    }
}

/// The arguments of `PEXPIREAT`. Its options are methods of [`Call`].
pub struct Pexpireat<A, Condition = (), Comparison = ()>(A, Condition, Comparison);

impl<A: ToArgs, Condition: ToArgs, Comparison: ToArgs> ToArgs
    for Pexpireat<A, Condition, Comparison>
{
    fn write_args(&self, out: &mut ArgWriter<'_>) {
        self.0.write_args(out);
        self.1.write_args(out);
        self.2.write_args(out);
    }
}

impl<D: Driver, A, X> Call<D, Pexpireat<A, (), ()>, X> {
    /// `NX`: Only if the key has no expiry.
    pub fn nx(self) -> Call<D, Pexpireat<A, Keyword, Excluded>, X> {
        self.map_args(|Pexpireat(args, (), ())| Pexpireat(args, "NX", Excluded))
    }
}

impl<D: Driver, A, Comparison, X> Call<D, Pexpireat<A, (), Comparison>, X> {
    /// `XX`: Only if the key has an expiry.
    pub fn xx(self) -> Call<D, Pexpireat<A, Keyword, Comparison>, X> {
        self.map_args(|Pexpireat(args, (), comparison)| Pexpireat(args, "XX", comparison))
    }
}

impl<D: Driver, A, Condition, X> Call<D, Pexpireat<A, Condition, ()>, X> {
    /// `GT`: Only if that lengthens the key's life.
    pub fn gt(self) -> Call<D, Pexpireat<A, Condition, Keyword>, X> {
        self.map_args(|Pexpireat(args, condition, ())| Pexpireat(args, condition, "GT"))
    }
}

impl<D: Driver, A, Condition, X> Call<D, Pexpireat<A, Condition, ()>, X> {
    /// `LT`: Only if that shortens the key's life.
    pub fn lt(self) -> Call<D, Pexpireat<A, Condition, Keyword>, X> {
        self.map_args(|Pexpireat(args, condition, ())| Pexpireat(args, condition, "LT"))
    }
}
