//! Single steps that either happen or change nothing.

use core::time::Duration;

use super::{
    HelperError, Helpers, Runtime, Script,
    error::require,
    script::{Period, script},
};
use crate::{args::ToArg, command::Driver};

/// Reads the integer `n`, or lets `INCRBY` say what is wrong with it. `at_most` compares integers
/// as text where Lua's numbers cannot tell them apart.
macro_rules! counter {
    () => {
        "local n=call('GET',k)
if n and (#n>20 or not n:find('^%-?%d+$')) then return call('INCRBY',k,0) end
local function at_most(a,b)
 local x,y=tonumber(a),tonumber(b)
 if x~=y then return x<y end
 if x<0 then a,b=b,a end
 return #a<#b or #a==#b and a<=b
end
"
    };
}

pub(super) const ONCE: Script = script!(
    "if ruvio then return call('ONCE',k,int(1,1)) end
return call('SET',k,1,'NX','PX',int(1,1)) and 1 or 0"
);

/// Takes the step, the maximum, and the highest value that has room for the step if one has.
pub(super) const ADD: Script = script!(
    counter!(),
    "if not (ARGV[3] and at_most(n or '0',ARGV[3])) then return false end
if ruvio then call('INCRBY',k,ARGV[1],'MAX',ARGV[2]) else call('INCRBY',k,ARGV[1]) end
return call('GET',k)"
);

pub(super) const TAKE: Script = script!(
    counter!(),
    "if not (n and at_most(ARGV[1],n)) then return false end
call(ruvio and 'TAKE' or 'DECRBY',k,ARGV[1])
return call('GET',k)"
);

pub(super) const SWAP: Script = script!(
    "if call('GET',k)~=(ARGV[2] or false) then return 0 end
call('SET',k,ARGV[1],'KEEPTTL')
return 1"
);

impl<D: Driver, R: Runtime> Helpers<D, R> {
    /// Gives `true` to the first caller, and `false` to all others for `ttl` after it.
    pub async fn once(&self, key: impl ToArg, ttl: Duration) -> Result<bool, HelperError> {
        Ok(self.run(&ONCE, key, Period::new(ttl)?).await?)
    }

    /// Adds `step` to the integer at `key` and gives the sum, unless that would be above `max`.
    /// A missing key counts as 0, and an expiry is kept.
    pub async fn incr_up_to(
        &self,
        key: impl ToArg,
        step: i64,
        max: i64,
    ) -> Result<Option<i64>, HelperError> {
        let highest = max.checked_sub(step).or((step < 0).then_some(i64::MAX));
        Ok(self.run(&ADD, key, (step, max, highest)).await?)
    }

    /// Subtracts `count` from the integer at `key` and gives the rest, unless it has less than that.
    /// An expiry is kept.
    pub async fn take(&self, key: impl ToArg, count: i64) -> Result<Option<i64>, HelperError> {
        require(count > 0, "a count must be at least 1")?;
        Ok(self.run(&TAKE, key, count).await?)
    }

    /// Stores `value` if `key` holds `expected`, or is missing where that is `None`, and says
    /// whether it did. An expiry is kept.
    pub async fn compare_and_set<V: ToArg>(
        &self,
        key: impl ToArg,
        expected: Option<V>,
        value: V,
    ) -> Result<bool, HelperError> {
        Ok(self.run(&SWAP, key, (value, expected)).await?)
    }
}
