//! The steps of the core's queues. `ts/queues.ts` lists the arguments of each.

use alloc::vec::Vec;
use resplet_core::{
    Error,
    args::{self, ToArgs},
    command::Client,
    queues::{self, Enqueue, Enqueued, QueueError, Work},
    reply::{Item, Recording},
};

use super::{Context, Question, consumers};

pub(super) type Queues<'a> = queues::Queues<'a, &'a Context, &'a Context>;

pub(super) async fn run(cx: &Context, question: &mut Question) -> Result<(), QueueError> {
    let mut call = question.call.clone();
    let (head, call) = (call.take_args(3), &call);
    let (client, prefix, step) = (Client::new(cx), head.arg(0), head.arg(2));
    let settings = cx.lore.queue_settings.borrow()[head.integer(1) as usize];
    let queues = &Queues::reopen(client, cx, prefix, settings)?;
    let queue = call.optional(0).unwrap_or_default();
    let index = || call.integer(1).cast_unsigned();
    let rest = |first| Vec::from_iter((first..call.arg_count()).map(|index| call.arg(index)));
    let count = match step {
        b"open" => {
            let opened = Queues::open(client, cx, prefix, settings).await?;
            cx.lore.keep(*opened.settings()) as u64
        }
        b"enqueue" => {
            let given = |index| (call.arg(index) == b"1").then(|| call.arg(index + 1));
            let (id, locked_by) = (given(2), given(4));
            match (queues.enqueue_with(queue, call.arg(1), Enqueue { id, locked_by })).await? {
                Enqueued::Added(len) => len,
                Enqueued::Duplicate => 0,
            }
        }
        b"length" => queues.len(queue).await?,
        b"replace" => (queues.replace_item(queue, index(), call.arg(2)).await?).into(),
        b"remove" => queues.remove_item(queue, index()).await?.into(),
        b"delete" => queues.delete_all(&rest(0)).await?,
        b"lock" => queues.lock_all(&rest(1), call.arg(0)).await?,
        b"unlock" => queues.unlock_all(&rest(0)).await?,
        b"count" => queues.count_queues().await?,
        b"check" => queues.check().await.map(|()| 0)?,
        b"reset" => queues.reset().await?,
        b"clear" => queues.clear_locks().await?,
        b"delay" => queues.processor_delay_max().await?.as_millis() as u64,
        b"pace" => (queues.set_processor_delay_max(call.duration(0)).await).map(|()| 0)?,
        b"consume" | b"drain" | b"pool" => {
            let work = match step {
                b"consume" => Work::Queue(queue),
                b"drain" => Work::Drain(queue),
                _ => Work::Pool,
            };
            return consumers::serve(cx, queues, work, question).await;
        }
        _ => {
            question.answer_with(&read(queues, step, queue, index).await?);
            return Ok(());
        }
    };
    question.answer_count(count);
    Ok(())
}

/// The steps whose result is no number.
async fn read(
    queues: &Queues<'_>,
    step: &[u8],
    queue: &[u8],
    index: impl Fn() -> u64,
) -> Result<Recording, QueueError> {
    let mut list = Recording::new();
    let mut add = |item: Item<'_>| list.push(item, false);
    add(Item::List(None));
    match step {
        b"items" => return queues.items(queue, index()).await,
        b"item" => {
            let item: Option<Vec<u8>> = queues.item(queue, index()).await?;
            add(item.as_deref().map_or(Item::Null, Item::whole));
        }
        b"holder" => {
            if let Some(lock) = queues.lock_of::<Vec<u8>>(queue).await? {
                add(Item::whole(&lock.requested_by));
                add(Item::Integer(lock.since.0.as_millis() as i64));
            }
        }
        b"list" => {
            let walk = queues.for_each_queue::<Vec<_>>(|name, len| {
                add(Item::whole(&name));
                add(Item::Integer(len.cast_signed()));
            });
            walk.await?;
        }
        b"locks" => (queues.for_each_lock::<Vec<_>>(|name| add(Item::whole(&name)))).await?,
        b"channel" => add(Item::whole(&to_bytes(&queues.channel(queue)?)?)),
        _ => add(Item::whole(&to_bytes(&queues.pool_channel())?)),
    }
    add(Item::End);
    Ok(list)
}

fn to_bytes(argument: &dyn ToArgs) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    args::append(argument, 0, &mut bytes)?;
    Ok(bytes)
}
