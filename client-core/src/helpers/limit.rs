//! Rate limits, by the server's clock alone.

use core::time::Duration;

use super::{
    HelperError, Helpers, Runtime, Script,
    error::require,
    script::{Period, clock, script},
};
use crate::{args::ToArg, command::Driver};

/// Like [`BUCKET`], it gives what remains and the milliseconds to wait, which are 0 if allowed.
/// A key lives through the last millisecond of its `PTTL`.
///
/// Ruvio's `LIMIT` is not used: after a restart, its last window can stay shut for ever.
pub(super) const WINDOW: Script = script!(
    "local max,window=int(1,1),int(2,1)
local used=tonumber(call('GET',k) or 0) or call('INCRBY',k,0)
if used<max then call('SET',k,used+1,'KEEPTTL') end
local ttl=call('PTTL',k)
if ttl<0 then used=0 call('SET',k,1,'PX',window) end
return used<max and {max-used-1,0} or {0,ttl+1}"
);

/// `used` counts `period` for each token and falls by `max` each millisecond, so it stays whole.
pub(super) const BUCKET: Script = script!(
    "local max=int(1,1)
local period,cost=int(2,1,2^51/max),int(3,1,max)
local state=call('HMGET',k,'used','at')
",
    clock!(),
    "local full,wait=max*period,0
local used=math.min(tonumber(state[1]) or 0,full)
used=math.max(used-math.max(now-(tonumber(state[2]) or now),0)*max,0)
local over=used+cost*period-full
if over>0 then wait=math.ceil(over/max) else used=used+cost*period end
call('HSET',k,'used',used,'at',now)
call('PEXPIRE',k,period)
return {math.floor((full-used)/period),wait}"
);

/// What a rate limit says to one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "the call may have been refused"]
pub struct Admission {
    /// Whether the call may go ahead. One that may not is not counted.
    pub allowed: bool,
    /// How many more calls, or tokens, there is room for now.
    pub remaining: u32,
    /// How long until a refused call would be allowed, if no other comes first. Zero if allowed.
    pub retry_after: Duration,
}

impl Admission {
    fn new((remaining, millis): (u64, u64)) -> Self {
        Self {
            allowed: millis == 0,
            remaining: remaining as u32,
            retry_after: Duration::from_millis(millis),
        }
    }
}

impl<D: Driver, R: Runtime> Helpers<D, R> {
    /// Allows `max` calls in each `window`, which opens with the first of them.
    pub async fn rate_limit(
        &self,
        key: impl ToArg,
        max: u32,
        window: Duration,
    ) -> Result<Admission, HelperError> {
        require(max > 0, "a limit must be at least 1")?;
        let args = (max, Period::new(window)?);
        Ok(Admission::new(self.run(&WINDOW, key, args).await?))
    }

    /// Takes `cost` tokens from a bucket that holds `capacity`, starts full, and refills evenly
    /// from empty to full in `period`.
    pub async fn token_bucket(
        &self,
        key: impl ToArg,
        capacity: u32,
        period: Duration,
        cost: u32,
    ) -> Result<Admission, HelperError> {
        let period = Period::new(period)?;
        require(
            (1..=capacity).contains(&cost),
            "a cost must be from 1 to the bucket's capacity",
        )?;
        require(
            period.0.saturating_mul(capacity.into()) <= 1 << 51,
            "a bucket's capacity times its period in milliseconds must be at most 2^51",
        )?;
        let args = (capacity, period, cost);
        Ok(Admission::new(self.run(&BUCKET, key, args).await?))
    }
}
