//! The keys and channels that a page may use.

use serde::{Deserialize, Serialize};

use crate::SettingError;

/// The server tells of keys on channels that start with this, such as `__keyspace@0__:k`.
const RESERVED: &[u8] = b"__";

/// Prefixes of names, by what may be done with them. A token has them in its `resplet` claim.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Keys that may be read.
    pub read: Vec<Prefix>,
    /// Keys that may be written, and so read: most writes return data.
    pub write: Vec<Prefix>,
    /// Channels that may be subscribed to.
    pub subscribe: Vec<Prefix>,
    /// Channels that may be published on.
    pub publish: Vec<Prefix>,
}

/// The start of some names. `*` stands for all names.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Prefix(String);

impl TryFrom<String> for Prefix {
    type Error = SettingError;

    fn try_from(text: String) -> Result<Self, SettingError> {
        let fail = |why: &str| Err(SettingError(why.into()));
        match text.as_str() {
            "*" => Ok(Self(String::new())),
            // More likely an unset variable in a template than a wish to grant everything.
            "" => fail("a prefix cannot be empty; * stands for all names"),
            _ if text.contains('*') => fail("a prefix is no pattern: leave out the *"),
            _ => Ok(Self(text)),
        }
    }
}

impl From<Prefix> for String {
    fn from(Prefix(text): Prefix) -> Self {
        if text.is_empty() { "*".into() } else { text }
    }
}

#[inline]
fn covering<'a>(prefixes: &'a [Prefix], name: &[u8]) -> Option<&'a [u8]> {
    let mut prefixes = prefixes.iter().map(|prefix| prefix.0.as_bytes());
    prefixes.find(|prefix| name.starts_with(prefix))
}

impl Grants {
    fn lists(&self) -> [&[Prefix]; 4] {
        [&self.read, &self.write, &self.subscribe, &self.publish]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.lists().iter().all(|list| list.is_empty())
    }

    /// Whether nothing at all lies outside them.
    pub(crate) fn is_total(&self) -> bool {
        self.lists()[1..]
            .iter()
            .all(|list| covering(list, b"").is_some())
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        self.read.extend_from_slice(&other.read);
        self.write.extend_from_slice(&other.write);
        self.subscribe.extend_from_slice(&other.subscribe);
        self.publish.extend_from_slice(&other.publish);
    }

    /// The grant that lets `key` be read or, if `writes`, written.
    #[inline]
    pub(crate) fn prefix_of_key(&self, key: &[u8], writes: bool) -> Option<&[u8]> {
        let read = if writes { &[][..] } else { &self.read };
        covering(read, key).or_else(|| covering(&self.write, key))
    }

    /// Also whether all keys that start with `key` may be read.
    #[inline]
    pub(crate) fn may_read(&self, key: &[u8]) -> bool {
        self.prefix_of_key(key, false).is_some()
    }

    #[inline]
    pub(crate) fn may_write(&self, key: &[u8]) -> bool {
        self.prefix_of_key(key, true).is_some()
    }

    pub(crate) fn may_subscribe(&self, channel: &[u8]) -> bool {
        let only_by_name = channel.starts_with(RESERVED) && !self.may_read(b"");
        covers_channel(&self.subscribe, channel, only_by_name)
    }

    /// Whether all channels that start with `start` may be subscribed to.
    pub(crate) fn may_subscribe_to_all(&self, start: &[u8]) -> bool {
        self.may_subscribe(start) && (!RESERVED.starts_with(start) || self.may_subscribe(RESERVED))
    }

    pub(crate) fn may_publish(&self, channel: &[u8]) -> bool {
        let only_by_name = channel.starts_with(RESERVED) && !self.may_write(b"");
        covers_channel(&self.publish, channel, only_by_name)
    }
}

fn covers_channel(prefixes: &[Prefix], channel: &[u8], only_by_name: bool) -> bool {
    let mut prefixes = prefixes.iter().map(|prefix| prefix.0.as_bytes());
    prefixes.any(|prefix| {
        channel.starts_with(prefix) && (!only_by_name || prefix.starts_with(RESERVED))
    })
}
