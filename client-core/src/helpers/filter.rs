//! Bloom filters, in a plain string where the server has no commands for them.

use super::{HelperError, Helpers, Runtime, Script, error::require, script::script};
use crate::{args::ToArg, command::Driver};

/// Takes an item and, to add it, a capacity and a number of hashes. Gives whether it was there.
///
/// The string's first 16 bytes give its size, which outranks the caller's: with another size, items
/// would be looked for in the wrong bits. Positions come from SHA-1 by enhanced double hashing.
pub(super) const PROBE: Script = script!(
    "local item,add=ARGV[1],ARGV[2]
if call('EXISTS',k)==0 then
 if not add then return 0 end
 local hashes=int(3,1,32)
 local capacity=int(2,1,9e7/hashes)
 if ruvio then call('BF.RESERVE',k,string.format('%.12f',2^-hashes),capacity)
 else call('SET',k,string.format('BF1 %02d %09d',hashes,math.ceil(capacity*hashes*1.45)+64)) end
end
if ruvio then return add and 1-call('BF.ADD',k,item) or call('BF.EXISTS',k,item) end
local hashes,bits=call('GETRANGE',k,0,15):match('^BF1 (%d%d) (%d+)$')
hashes,bits=tonumber(hashes),tonumber(bits)
if not hashes or hashes>32 or bits<1 or bits>2^27 then
 return {err='WRONGTYPE the key holds no filter'}
end
local hash,seen=redis.sha1hex(item),1
local function word(at) return tonumber(hash:sub(at,at+5),16)*2^24+tonumber(hash:sub(at+6,at+11),16) end
local at,step=word(1),word(13)
for i=1,hashes do
 at,step=(at+step)%bits,step+i
 if add then seen=seen*call('SETBIT',k,128+at,1)
 elseif call('GETBIT',k,128+at)==0 then return 0 end
end
return seen"
);

/// The size of a Bloom filter. It counts only when the filter is made, by its first item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter {
    /// How many items it is for. Beyond that it does not grow, and errs more often.
    pub capacity: u32,
    /// At capacity, about one in this many new items passes for seen. It is rounded up to a power
    /// of two, `2^h`, and the filter takes `1.45 * h` bits for each item, up to 16 MiB in all.
    pub one_error_in: u32,
}

impl<D: Driver, R: Runtime> Helpers<D, R> {
    /// Adds `item` to the filter at `key`, and says whether it was probably there. `false` is sure.
    pub async fn seen_before(
        &self,
        key: impl ToArg,
        filter: Filter,
        item: impl ToArg,
    ) -> Result<bool, HelperError> {
        let hashes = u32::BITS - filter.one_error_in.saturating_sub(1).leading_zeros();
        require(
            (1..=90_000_000).contains(&filter.capacity.saturating_mul(hashes)),
            "a filter needs a capacity, an error rate of 1 in 2 or less, and at most 16 MiB",
        )?;
        let args = (item, filter.capacity, hashes);
        Ok(self.run(&PROBE, key, args).await?)
    }

    /// Says whether `item` is probably in the filter at `key`. `false` is sure.
    pub async fn might_contain(
        &self,
        key: impl ToArg,
        item: impl ToArg,
    ) -> Result<bool, HelperError> {
        Ok(self.run(&PROBE, key, item).await?)
    }
}
