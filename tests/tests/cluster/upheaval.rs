//! Counting while slots move, a node joins and a primary dies.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use resp_nostd::key_slot;
use resplet_embassy::{Error, Event, Protocol};
use resplet_tests::{Cluster, Kind, eventually};
use tokio::{runtime::Runtime, task::JoinHandle};

use super::*;

const COUNTERS: usize = 24;

/// Tasks that each raise one key, three calls at a time, and note every result in order.
struct Counters {
    stop: Arc<AtomicBool>,
    successes: Arc<[AtomicU64; COUNTERS]>,
    tasks: Vec<JoinHandle<Vec<Result<i64, Error>>>>,
}

impl Counters {
    /// Pairs of keys share a slot, so that a slot can be half moved.
    fn key(round: &str, index: usize) -> String {
        format!("{{{}}}{round}:{index}", index / 2)
    }

    fn start(runtime: &Runtime, redis: Redis, round: &'static str) -> Self {
        let (stop, successes) = (
            Arc::<AtomicBool>::default(),
            Arc::<[AtomicU64; COUNTERS]>::default(),
        );
        let task = |index| {
            let (stop, successes) = (stop.clone(), successes.clone());
            runtime.spawn(async move {
                let (key, mut results) = (Self::key(round, index), Vec::new());
                while !stop.load(SeqCst) {
                    let calls = match index % 3 {
                        0 => redis
                            .pipeline([(); 3].map(|()| redis.incr(&key)))
                            .await
                            .to_vec(),
                        1 => {
                            futures_util::future::join_all([(); 3].map(|()| redis.incr(&key))).await
                        }
                        _ => vec![
                            redis
                                .transaction([redis.incr(&key)])
                                .await
                                .and_then(|[it]| it),
                        ],
                    };
                    successes[index].fetch_add(calls.iter().flatten().count() as u64, SeqCst);
                    results.extend(calls);
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                results
            })
        };
        let tasks = (0..COUNTERS).map(task).collect();
        Self {
            stop,
            successes,
            tasks,
        }
    }

    fn wait_for_progress(&self) {
        let before = self.successes.each_ref().map(|count| count.load(SeqCst));
        eventually("every counter moves", || {
            (self.successes.iter().zip(before))
                .all(|(count, before)| count.load(SeqCst) > before + 6)
        });
    }

    fn finish(self, runtime: &Runtime) -> Vec<Vec<Result<i64, Error>>> {
        self.wait_for_progress();
        self.stop.store(true, SeqCst);
        self.tasks
            .into_iter()
            .map(|task| runtime.block_on(task).unwrap())
            .collect()
    }
}

#[test]
fn counts_stay_exact_through_migration_and_nothing_applies_twice_through_failover() {
    for kind in Kind::ALL {
        let mut cluster = Cluster::start(kind, 3, 1, &["--cluster-node-timeout", "3000"]);
        let runtime = Runtime::new().unwrap();
        let redis = runtime
            .block_on(async { start(config(cluster.nodes()[0].port()), Servers::cluster(&[])) });

        let counters = Counters::start(&runtime, redis, "moving");
        counters.wait_for_progress();
        let newcomer = cluster.add_primary();
        for (tag, to) in [("0", newcomer), ("1", newcomer), ("2", 2), ("0", 1)] {
            let slot = key_slot(tag.as_bytes());
            cluster.begin_move(slot, to);
            cluster.move_some_keys(slot, to, 1);
            counters.wait_for_progress();
            cluster.finish_move(slot, to);
        }
        for results in counters.finish(&runtime) {
            assert!(
                results
                    .iter()
                    .cloned()
                    .eq((1..=results.len() as i64).map(Ok)),
                "{kind:?}: {results:?}"
            );
        }

        let counters = Counters::start(&runtime, redis, "failing");
        counters.wait_for_progress();
        cluster.kill(0);
        cluster.wait_until_agreed();
        for (index, results) in counters.finish(&runtime).into_iter().enumerate() {
            // The replica may lack the last writes, so a count can fall short. It can never be more
            // than the calls that may have run.
            let may_have_run = results.iter().filter(|result| match result {
                Ok(_) | Err(Error::OutcomeUnknown(_)) => true,
                Err(Error::Server(error)) if error.code() == "CLUSTERDOWN" => false,
                Err(other) => panic!("{kind:?}: {other}"),
            });
            let stored = runtime.block_on(redis.get(Counters::key("failing", index)));
            assert_eq!(stored.transpose().as_ref(), results.last());
            assert!(results.last().cloned().unwrap().unwrap() <= may_have_run.count() as i64);
        }
    }
}

#[tokio::test]
async fn watches_and_blocking_calls_follow_a_slot_that_moves() {
    let cluster = Cluster::start(Kind::Redis, 3, 0, &STEADY);
    let redis = start(config(cluster.nodes()[0].port()), Servers::cluster(&[]));
    let double = || {
        redis.watch("b", async |redis| {
            let n: i64 = redis.get("b").await?.unwrap();
            redis.transaction((redis.incrby("b", n),)).await?.0
        })
    };
    redis.set("b", 1).await.unwrap();
    let slot = key_slot(b"b");
    cluster.begin_move(slot, 1);
    assert_eq!(double().await, Ok(2));
    cluster.move_keys(slot, 1, &["b"]);
    assert_eq!(double().await, Ok(4));
    cluster.finish_move(slot, 1);
    assert_eq!(double().await, Ok(8));

    let popped = tokio::spawn(redis.blpop::<(), u32>("{b}list", PATIENCE));
    while !cluster.nodes()[1]
        .command::<String>(&["INFO", "clients"])
        .contains("blocked_clients:1")
    {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    cluster.move_slot(slot, 2);
    redis.rpush("{b}list", 7).await.unwrap();
    assert_eq!(popped.await.unwrap().unwrap().unwrap().value, 7);
}

/// Case 24.
#[tokio::test]
async fn shard_channels_follow_their_slots_and_all_channels_their_primaries() {
    for (kind, protocol) in Kind::ALL
        .into_iter()
        .zip([Protocol::Resp3, Protocol::Resp2])
    {
        let mut cluster = Cluster::start(kind, 3, 1, &["--cluster-node-timeout", "3000"]);
        let config = config(cluster.nodes()[1].port()).with_protocol(protocol);
        let redis = start(config, Servers::cluster(&[]));
        let mut shards = redis.ssubscribe(["a", "b", "c"]).await.unwrap();
        let mut news = redis.subscribe("news").await.unwrap();
        let mut hear_each = async |expects_gap: bool| {
            if expects_gap {
                assert_eq!(shards.next::<u32>().await, Ok(Event::Gap));
            }
            for (channel, value) in [("a", 1), ("b", 2), ("c", 3)] {
                assert_eq!(redis.spublish(channel, value).await, Ok(1));
                assert_eq!(shards.next().await, Ok(Event::Message(value)));
            }
        };
        hear_each(false).await;
        cluster.move_slot(key_slot(b"a"), 0);
        hear_each(true).await;

        cluster.kill(0);
        cluster.wait_until_agreed();
        hear_each(true).await;
        assert_eq!(news.next::<u32>().await, Ok(Event::Gap));
        redis.publish("news", 4).await.unwrap();
        assert_eq!(news.next().await, Ok(Event::Message(4)));
    }
}
