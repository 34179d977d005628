//! The helpers' scripts, and the pieces of Lua that they share.
//!
//! A script checks its numbers before it writes, as Redis does not undo half a script. Its source
//! lies in a device's flash, so it is terse, and the Rust beside it has the comments.
//!
//! While a slot moves, a key that a script has removed belongs to the other node, and using it again
//! fails. So a removal comes last.
//!
//! Ruvio replays its log by the present clock, so a key is gone at the first expiry that has passed
//! since. `PEXPIRE` alone then loses the key, and `INCR` makes one that never expires. So a step on
//! a key that expires writes both its value and its expiry, as `SET` does, with `KEEPTTL` too.

use core::time::Duration;

use super::{HelperError, Helpers, error::require};
use crate::{
    args::{ArgWriter, ToArg, ToArgs},
    command::{Driver, Invocation, Script, ScriptCall},
    reply::{FromReply, Reply},
    time::Span,
};

/// A [`Script`] of these pieces. It starts with `ruvio`, which is nil on other servers; `call`;
/// `k`, the first key; and `int(i, low, high)`, the `i`th argument as an integer in that range.
macro_rules! script {
    ($($piece:expr),+ $(,)?) => {
        $crate::command::Script::new(concat!(
            "local ruvio=rawget(_G,'ruvio')
local call,k=(ruvio or redis).call,KEYS[1]
local function int(i,low,high)
 local n=tonumber(ARGV[i])
 assert(n and n%1==0 and n>=low and n<=(high or 2^42),'argument out of range')
 return n
end
",
            $($piece),+
        ))
    };
}

/// Sets `micros` and `now`, in milliseconds, from the server's clock.
///
/// Ruvio has no `TIME`, but the time is what a known expiry and `PTTL` differ by. That removes the
/// expiry of `k`, which the script must then set anew.
///
/// It must not stay: Ruvio can crash when a small sorted set changes while it has an expiry.
macro_rules! clock {
    () => {
        "local micros
if ruvio then
 local made=call('EXISTS',k)==0 and call('SET',k,'')
 call('PEXPIREAT',k,2^52)
 micros=(2^52-call('PTTL',k))*1000
 call(made and 'DEL' or 'PERSIST',k)
else
 local time=call('TIME')
 micros=time[1]*1e6+time[2]
end
local now=math.floor(micros/1000)
"
    };
}

pub(crate) use {clock, script};

/// A length of time that scripts count exactly, in milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Period(pub(crate) u64);

impl Period {
    pub(crate) const ZERO: Self = Self(0);

    /// Rounds up. Refuses zero, and more than a century.
    pub(crate) fn new(duration: Duration) -> Result<Self, HelperError> {
        const CENTURY: Duration = Duration::from_secs(36_525 * 86_400);
        require(
            !duration.is_zero() && duration <= CENTURY,
            "a duration must be above zero and at most 100 years",
        )?;
        let fraction = duration.subsec_nanos().div_ceil(1_000_000);
        Ok(Self(duration.as_secs() * 1_000 + u64::from(fraction)))
    }

    pub(crate) fn span(self) -> Span {
        Span(self.0 * 1_000)
    }
}

impl ToArg for Period {
    fn write_arg(&self, out: &mut ArgWriter<'_>) {
        out.integer(self.0);
    }
}

impl<D: Driver, R> Helpers<D, R> {
    /// One atomic step.
    pub(crate) fn run<T: FromReply, K: ToArgs, A: ToArgs>(
        &self,
        script: &'static Script,
        keys: K,
        args: A,
    ) -> ScriptCall<D, Invocation<'static, K, A>, Reply<T>> {
        script.call(self.client.0, keys, args, Reply::new())
    }
}
