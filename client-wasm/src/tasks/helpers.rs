//! The core's helpers. `ts/helpers.ts` lists the arguments of each.

use alloc::vec::Vec;
use resplet_core::{
    command::Client,
    helpers::{self, Admission, Fill, Filter, HelperError, Idempotency, Outcome},
    reply::Item,
};

use super::{Context, Question, guards};
use crate::batch::Call;

pub(super) type Helpers<'a> = helpers::Helpers<&'a Context, &'a Context>;

pub(super) async fn run(cx: &Context, question: &mut Question) -> Result<(), HelperError> {
    let helpers = &Helpers::new(Client::new(cx), cx);
    let mut call = question.call.clone();
    let (head, call) = (call.take_args(2), &call);
    let (name, key) = (head.arg(0), head.arg(1));
    let sum = |sum: Option<i64>| sum.map_or(Item::Null, Item::Integer);
    let item = match name {
        b"once" => Item::Boolean(helpers.once(key, call.duration(0)).await?),
        b"add" => sum((helpers.incr_up_to(key, call.integer(0), call.integer(1))).await?),
        b"take" => sum(helpers.take(key, call.integer(0)).await?),
        b"swap" => {
            Item::Boolean((helpers.compare_and_set(key, call.optional(1), call.arg(0))).await?)
        }
        b"join" => Item::Boolean(helpers.join(key, call.arg(0), call.duration(1)).await?),
        b"beat" => Item::Boolean((helpers.heartbeat(key, call.arg(0), call.duration(1))).await?),
        b"leave" => Item::Boolean(helpers.leave(key, call.arg(0)).await?),
        b"push" => Item::Integer(
            (helpers
                .push_recent(key, count(call, 0)?, call.arg(1))
                .await?)
                .into(),
        ),
        b"seen" => {
            let (capacity, one_error_in) = (count(call, 1)?, count(call, 2)?);
            let filter = Filter {
                capacity,
                one_error_in,
            };
            Item::Boolean(helpers.seen_before(key, filter, call.arg(0)).await?)
        }
        b"might" => Item::Boolean(helpers.might_contain(key, call.arg(0)).await?),
        b"present" | b"recent" => {
            question.answer_with(&match name {
                b"present" => helpers.present(key).await?,
                _ => helpers.recent(key, count(call, 0)?).await?,
            });
            return Ok(());
        }
        b"window" | b"bucket" => {
            let (max, period) = (count(call, 0)?, call.duration(1));
            let admission = match name {
                b"window" => helpers.rate_limit(key, max, period).await?,
                _ => (helpers.token_bucket(key, max, period, count(call, 2)?)).await?,
            };
            admit(question, admission);
            return Ok(());
        }
        b"fill" => return get_or_create(cx, helpers, question, key, call).await,
        b"act" => return idempotent(cx, helpers, question, key, call).await,
        _ => return guards::hold(cx, helpers, question, (name, key), call).await,
    };
    question.answer(item);
    Ok(())
}

pub(super) fn count(call: &Call, index: usize) -> Result<u32, HelperError> {
    let count = call.integer(index).try_into();
    count.map_err(|_| HelperError::Invalid("a count must be from 0 to 2^32 - 1"))
}

fn admit(question: &mut Question, admission: Admission) {
    question.answer_list(&[
        Item::Boolean(admission.allowed),
        Item::Integer(admission.remaining.into()),
        Item::Integer(admission.retry_after.as_millis() as i64),
    ]);
}

/// Answers with null, to have the application's function run. The next question brings its value,
/// or nothing if it failed.
async fn call_back(cx: &Context, question: &mut Question) -> Result<Vec<u8>, HelperError> {
    question.answer(Item::Null);
    *question = cx.next_question().await;
    let value = question.call.optional(0).map(Vec::from);
    value.ok_or(HelperError::Invalid("the function failed"))
}

async fn get_or_create(
    cx: &Context,
    helpers: &Helpers<'_>,
    question: &mut Question,
    key: &[u8],
    call: &Call,
) -> Result<(), HelperError> {
    let [ttl, stale, claim, wait] = [0, 1, 2, 3].map(|index| call.duration(index));
    let fill = Fill {
        ttl,
        stale,
        claim,
        wait,
    };
    let factory = async || call_back(cx, question).await;
    let value = helpers.get_or_create(key, fill, factory).await?;
    question.answer(Item::whole(&value));
    Ok(())
}

/// Answers with the value if it is replayed, and otherwise with whether it was recorded.
async fn idempotent(
    cx: &Context,
    helpers: &Helpers<'_>,
    question: &mut Question,
    key: &[u8],
    call: &Call,
) -> Result<(), HelperError> {
    let (ttl, wait) = (call.duration(1), call.duration(2));
    let action = async || call_back(cx, question).await;
    let outcome = helpers.idempotent(key, call.arg(0), Idempotency { ttl, wait }, action);
    match outcome.await? {
        Outcome::Replayed(value) => question.answer(Item::whole(&value)),
        outcome => question.answer(Item::Boolean(matches!(outcome, Outcome::Ran(_)))),
    }
    Ok(())
}
