//! The ways to subscribe.

use super::{Client, Subscribe};
use crate::{Error, args::ToArgs, session::Topic};

impl<D: Subscribe> Client<D> {
    /// Subscribes to one channel or several, and returns once the server has confirmed them all.
    ///
    /// The subscription is restored after each reconnect, and ends when it is dropped. If the server
    /// refuses one of its names, all of it fails.
    pub fn subscribe(
        self,
        channels: impl ToArgs,
    ) -> impl Future<Output = Result<D::Subscription, Error>> {
        self.0.subscribe(Topic::Channel, channels)
    }

    /// Like [`Client::subscribe`], for all channels that match glob-style patterns such as
    /// `room:*`. A message comes once for each pattern that matches it.
    pub fn psubscribe(
        self,
        patterns: impl ToArgs,
    ) -> impl Future<Output = Result<D::Subscription, Error>> {
        self.0.subscribe(Topic::Pattern, patterns)
    }

    /// Like [`Client::subscribe`], for the shard channels that `SPUBLISH` reaches.
    ///
    /// If the server ends the subscription, as it does when the channel's slot moves, it is asked
    /// again. A gap follows, or its refusal.
    pub fn ssubscribe(
        self,
        channels: impl ToArgs,
    ) -> impl Future<Output = Result<D::Subscription, Error>> {
        self.0.subscribe(Topic::Shard, channels)
    }
}
