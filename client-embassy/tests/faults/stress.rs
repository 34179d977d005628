//! Seeded chaos: split, stalled and cut connections, with callers that wait, drop and park
//! their calls, pipelines and transactions.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use fastrand::Rng;
use resplet_embassy::{Config, Error, Event, Protocol, RetryPolicy};
use tokio::time::{sleep, timeout};

use crate::harness::*;

const SEEDS: u64 = 32;
const CALLERS: u64 = 6;
const CALLS: u64 = 25;
/// The commands in a pipeline or a transaction.
const BATCH: u64 = 3;

const QUICK: Config = CONFIG
    .with_timeout(Duration::from_millis(200))
    .with_idle_ping(Some(Duration::from_millis(30)))
    .with_retry(RetryPolicy::constant(Duration::from_millis(5)));

/// What the model server has done, and what the callers were told.
#[derive(Default)]
struct Ledger {
    calm: bool,
    applied: BTreeSet<u64>,
    told: BTreeMap<u64, Result<(), Error>>,
    transactions: Vec<[u64; BATCH as usize]>,
}

type Shared = Rc<RefCell<Ledger>>;

/// Sent with a call and echoed, so that commands and replies of all sizes occur.
fn padding(id: u64) -> String {
    id.to_string().repeat(id as usize * 7 % 50)
}

async fn pause(rng: &mut Rng) {
    let most = if rng.u8(..20) == 0 { 300 } else { 8 };
    sleep(Duration::from_millis(rng.u64(..most))).await;
}

fn run(id: u64, ledger: &Shared) -> String {
    assert!(ledger.borrow_mut().applied.insert(id), "{id} ran twice");
    format!("*2 :{id} {}", bulk(&padding(id)))
}

/// Applies every whole command that reached it, even after it has cut the connection.
async fn serve(mut peer: Peer, ledger: Shared, mut rng: Rng) {
    let mut channels = BTreeSet::new();
    let mut queued: Option<Vec<u64>> = None;
    let (mut is_cut, mut notice) = (false, '*');
    while let Some(command) = peer.command().await {
        let mut reply = match command.split(' ').collect::<Vec<_>>()[..] {
            ["HELLO", "3"] => {
                notice = '>';
                "%1 +proto :3".to_owned()
            }
            ["PING"] if notice == '*' && !channels.is_empty() => "*2 +pong $0 ".to_owned(),
            ["PING"] => "+PONG".to_owned(),
            ["SUBSCRIBE", channel] => {
                channels.insert(channel.to_owned());
                format!("{notice}3 +subscribe +{channel} :1")
            }
            ["UNSUBSCRIBE", channel] => {
                channels.remove(channel);
                format!("{notice}3 +unsubscribe +{channel} :0")
            }
            ["MULTI"] => {
                assert_eq!(queued.replace(Vec::new()), None);
                "+OK".to_owned()
            }
            ["EXEC"] => {
                let ids = queued.take().unwrap();
                assert_eq!(ids, batch(ids[0]), "another call came into a transaction");
                let results = Vec::from_iter(ids.iter().map(|&id| run(id, &ledger)));
                format!("*{BATCH} {}", results.join(" "))
            }
            ["APPLY", id, text] => {
                let id = id.parse().unwrap();
                assert_eq!(text, padding(id));
                match &mut queued {
                    Some(ids) => {
                        ids.push(id);
                        "+QUEUED".to_owned()
                    }
                    None => run(id, &ledger),
                }
            }
            _ => panic!("nobody sent {command}"),
        };
        for channel in &channels {
            reply += &format!(" {notice}3 +message +{channel} {}", bulk(channel));
        }
        let mut reply = resp(&reply);
        if is_cut {
            continue;
        } else if !ledger.borrow().calm {
            let rest = reply.split_off(rng.usize(..reply.len()));
            peer.send_bytes(std::mem::replace(&mut reply, rest));
            peer.pipe().step = Some(rng.usize(1..200));
            peer.pipe().window = Some(rng.usize(1..300));
            match rng.u8(..60) {
                0 => peer.close(),
                1 => peer.pipe().reset = true,
                2..20 => pause(&mut rng).await,
                _ => {}
            }
            let pipe = peer.pipe();
            is_cut = pipe.closed || pipe.reset;
        }
        if !is_cut {
            peer.send_bytes(reply);
        }
    }
}

fn batch(first: u64) -> [u64; BATCH as usize] {
    std::array::from_fn(|n| first + n as u64)
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Single,
    Pipeline,
    Transaction,
}

/// Gives the outcome of each command, from `first` on.
async fn apply(redis: Redis, first: u64, form: Form) -> Vec<Result<(), Error>> {
    let call = |id| redis.call::<(u64, String)>(("APPLY", id, padding(id)));
    let echoes = match form {
        Form::Single => vec![call(first).await],
        Form::Pipeline => redis.pipeline(batch(first).map(call)).await.into(),
        Form::Transaction => match redis.transaction(batch(first).map(call)).await {
            Ok(echoes) => echoes.into(),
            Err(error) => vec![Err(error); BATCH as usize],
        },
    };
    let check = |(id, echo): (u64, Result<_, Error>)| {
        echo.map(|echo| assert_eq!(echo, (id, padding(id)), "this is another call's reply"))
    };
    (first..).zip(echoes).map(check).collect()
}

async fn caller(redis: Redis, first: u64, ledger: Shared, mut rng: Rng) {
    for id in (first..first + CALLS).map(|n| n * BATCH) {
        let form = match rng.u8(..8) {
            0 => Form::Pipeline,
            1 => Form::Transaction,
            _ => Form::Single,
        };
        if form == Form::Transaction {
            ledger.borrow_mut().transactions.push(batch(id));
        }
        let call = apply(redis, id, form);
        let result = match rng.u8(..10) {
            0 | 1 => timeout(Duration::from_millis(rng.u64(..8)), call)
                .await
                .ok(),
            2 => {
                let parked = park(call);
                pause(&mut rng).await;
                if rng.bool() { Some(parked.await) } else { None }
            }
            _ => Some(call.await),
        };
        let told = (id..).zip(result.into_iter().flatten());
        ledger.borrow_mut().told.extend(told);
        pause(&mut rng).await;
    }
}

/// Each message spells its channel.
async fn subscriber(redis: Redis, mut rng: Rng) {
    for _ in 0..CALLS {
        let channel = rng.u16(..3);
        let listen = async {
            let mut subscription = redis.subscribe(channel).await?;
            loop {
                if let Event::Message(text) = subscription.next::<u16>().await? {
                    assert_eq!(text, channel);
                }
            }
        };
        let ended: Result<Result<(), _>, _> =
            timeout(Duration::from_millis(rng.u64(..60)), listen).await;
        assert!(matches!(ended, Err(_) | Ok(Err(Error::NotSent(_)))));
    }
}

async fn storm(Rig { redis, net, .. }: Rig, mut rng: Rng) -> Ledger {
    let ledger = Shared::default();
    let servers = Rc::new(RefCell::new(Vec::new()));
    let listener = spawn({
        let (ledger, servers, mut rng) = (ledger.clone(), servers.clone(), rng.fork());
        async move {
            loop {
                let server = serve(net.accept().await, ledger.clone(), rng.fork());
                servers.borrow_mut().push(spawn(server));
            }
        }
    });
    let mut tasks: Vec<_> = (0..2)
        .map(|_| spawn(subscriber(redis, rng.fork())))
        .collect();
    tasks.extend((0..CALLERS).map(|n| spawn(caller(redis, n * CALLS, ledger.clone(), rng.fork()))));
    for task in tasks {
        task.result().await;
    }

    // Nothing has leaked or jammed: once the faults end, so do the errors.
    ledger.borrow_mut().calm = true;
    sleep(Duration::from_secs(2)).await;
    let last = CALLERS * CALLS * BATCH;
    assert_eq!(apply(redis, last, Form::Single).await, [Ok(())]);
    let both = tokio::join!(redis.subscribe("a"), redis.subscribe("b"));
    assert!(both.0.is_ok() && both.1.is_ok());
    listener.cancel().await;
    for server in servers.take() {
        server.cancel().await;
    }
    ledger.take()
}

#[test]
fn each_reply_reaches_its_own_caller_and_each_error_tells_the_truth() {
    let (mut done, mut unsent, mut unknown) = (0, 0, 0);
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder
            .enable_time()
            .start_paused(true)
            .build_local(Default::default());
        let ledger = runtime.unwrap().block_on(async {
            let rig = match seed % 4 {
                0 => start_sized::<1, 7, 64, 1>(QUICK),
                1 => start_sized::<3, 64, 64, 1>(QUICK),
                2 => start_sized::<8, 512, 256, 1>(QUICK),
                _ => start_sized::<4, 16, 64, 2>(QUICK.with_protocol(Protocol::Resp2)),
            };
            storm(rig, Rng::with_seed(seed)).await
        });
        for ids in ledger.transactions {
            let applied = ids.map(|id| ledger.applied.contains(&id));
            assert_eq!(applied, [applied[0]; _], "{ids:?} ran in part");
        }
        for (id, result) in ledger.told {
            match (result, ledger.applied.contains(&id)) {
                (Ok(()), true) => done += 1,
                (Err(Error::NotSent(_)), false) => unsent += 1,
                (Err(Error::OutcomeUnknown(_)), _) => unknown += 1,
                (result, applied) => panic!("call {id} gave {result:?}, and applied is {applied}"),
            }
        }
    }
    println!("{done} done, {unsent} not sent, {unknown} unknown");
    assert!(done > unsent + unknown && unsent > 20 && unknown > 20);
}
