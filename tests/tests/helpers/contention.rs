//! Fifty clients use every helper on the same keys, while links are cut and they and the server
//! restart.
//!
//! They write down what they were granted, by one clock. A step that fails grants nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::join_all;
use resplet_core::command::{Client, Driver};
use resplet_embassy::{
    Error, Instant,
    helpers::{Fill, Filter, Guard, HelperError, HostRuntime, Runtime},
};
use resplet_tests::{Kind, Server};
use tokio::{
    task::{AbortHandle, block_in_place},
    time::{sleep, timeout},
};

use crate::{
    harness::{Helpers, LONG, PATIENCE, SHORT, block_on, config, connect, start, until},
    relay::Relay,
};

const CLIENTS: usize = 50;
const PERMITS: u32 = 3;
const LIMIT: u32 = 40;
const KINDS_OF_STEP: usize = 13;
const FILL: usize = 5;
const ACT: usize = 6;
/// Steps that must end between two upheavals, and at most how many one client takes.
const STEPS_PER_STAGE: usize = 400;
const MOST_STEPS: usize = 100_000;

#[derive(Default)]
pub struct History {
    records: Mutex<Records>,
    over: AtomicBool,
}

#[derive(Default)]
struct Records {
    steps: usize,
    restarts: usize,
    /// When a guard was relied on, and its fencing number.
    holds: BTreeMap<&'static str, Vec<(Instant, Instant, u64)>>,
    admitted: BTreeMap<&'static str, u32>,
    /// What may happen at most once.
    unique: BTreeSet<(&'static str, i64)>,
}

impl History {
    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }

    fn at_most_once(&self, what: &'static str, which: i64) {
        let is_new = self.records().unique.insert((what, which));
        assert!(is_new, "{what} {which} happened twice");
    }

    /// Runs the clients until `upheaval` has had `stages` turns, then checks what they saw.
    pub async fn check<D: Driver>(
        start: impl Fn(usize) -> (Client<D>, AbortHandle),
        stages: usize,
        mut upheaval: impl AsyncFnMut(usize),
    ) {
        let history = Self::default();
        let work = (0..CLIENTS).map(|number| history.work(&start, number));
        tokio::join!(join_all(work), async {
            for stage in 0..=stages {
                let goal = history.records().steps + STEPS_PER_STAGE;
                until(async || history.records().steps >= goal).await;
                if stage < stages {
                    upheaval(stage).await;
                }
            }
            history.over.store(true, Relaxed);
        });
        history.records().verify();
    }

    async fn work<D: Driver>(
        &self,
        start: impl Fn(usize) -> (Client<D>, AbortHandle),
        number: usize,
    ) {
        let mut rng = fastrand::Rng::with_seed(number as u64);
        let (mut redis, mut runner) = start(number);
        for _ in (0..MOST_STEPS).take_while(|_| !self.over.load(Relaxed)) {
            // New keys keep coming, so that first calls keep meeting faults.
            let round = (self.records().steps / 100) as i64;
            let (helpers, kind) = (Helpers::new(redis, HostRuntime), rng.usize(..KINDS_OF_STEP));
            let step = self.step(&helpers, kind, round, rng.i64(..));
            // One that died in a fill or an action would rightly hold up the others.
            let dies = rng.usize(..40) == 0 && ![FILL, ACT].contains(&kind);
            let life = if dies {
                Duration::from_millis(rng.u64(..5))
            } else {
                LONG
            };
            let Ok(outcome) = timeout(life, step).await else {
                runner.abort();
                (redis, runner) = start(number);
                self.records().restarts += 1;
                continue;
            };
            match outcome {
                Ok(()) | Err(HelperError::Busy) => self.records().steps += 1,
                Err(HelperError::Call(Error::NotSent(_) | Error::OutcomeUnknown(_))) => {}
                Err(HelperError::Call(Error::Server(error)))
                    if ["LOADING", "TRYAGAIN", "CLUSTERDOWN"].contains(&error.code()) => {}
                Err(error) => panic!("{error}"),
            }
        }
    }

    async fn step(
        &self,
        helpers: &Helpers<impl Driver>,
        kind: usize,
        round: i64,
        item: i64,
    ) -> Result<(), HelperError> {
        let key = |name| format!("{{shared}}{name}:{round}");
        let run = async |what| {
            self.at_most_once(what, round);
            sleep(Duration::from_millis(5)).await;
            Ok::<_, HelperError>(round)
        };
        match kind {
            0 => {
                self.hold("lock", helpers.lock("{shared}lock", SHORT, SHORT).await?, 0)
                    .await?
            }
            1 => {
                let lease = helpers.lease("{shared}lease", SHORT, SHORT).await?;
                let fence = lease.fence();
                self.hold("lease", lease.into_guard(), fence).await?;
            }
            2 => {
                let permit = helpers
                    .permit("{shared}permit", PERMITS, SHORT, SHORT)
                    .await?;
                self.hold("permit", permit, 0).await?;
            }
            3 => {
                let admission = helpers.rate_limit("{shared}window", LIMIT, LONG).await?;
                *self.records().admitted.entry("window").or_default() +=
                    u32::from(admission.allowed);
            }
            4 => {
                let admission = helpers
                    .token_bucket("{shared}bucket", LIMIT, 24 * LONG, 1)
                    .await?;
                *self.records().admitted.entry("bucket").or_default() +=
                    u32::from(admission.allowed);
            }
            FILL => {
                let fill = Fill {
                    claim: LONG,
                    wait: PATIENCE,
                    ..Fill::new(LONG)
                };
                let value =
                    helpers.get_or_create(key("cache"), fill, async || run("factory").await);
                assert_eq!(value.await?, round);
            }
            ACT => {
                let outcome =
                    helpers.idempotent(key("act"), "f", LONG, async || run("action").await);
                assert_eq!(outcome.await?.into_value(), round);
            }
            7 if helpers.once(key("once"), LONG).await? => self.at_most_once("once", round),
            8 => {
                if let Some(sum) = helpers.incr_up_to(key("seats"), 1, 3).await? {
                    assert!(sum <= 3);
                    self.at_most_once("seat", 10 * round + sum);
                }
            }
            9 => {
                if helpers.compare_and_set(key("stock"), None, 3).await? {
                    self.at_most_once("swap", round);
                }
                if let Some(rest) = helpers.take(key("stock"), 1).await? {
                    assert!(rest >= 0);
                    self.at_most_once("take", 10 * round + rest);
                }
            }
            10 => {
                helpers.join(key("room"), item, LONG).await?;
                assert!(
                    helpers
                        .present::<Vec<i64>>(key("room"))
                        .await?
                        .contains(&item)
                );
                assert!(helpers.leave(key("room"), item).await?);
            }
            11 => {
                helpers.push_recent("{shared}log", 5, item).await?;
                let items: Vec<i64> = helpers.recent("{shared}log", 99).await?;
                assert!((1..=5).contains(&items.len()));
            }
            12 => {
                let filter = Filter {
                    capacity: 1000,
                    one_error_in: 100,
                };
                helpers.seen_before("{shared}seen", filter, item).await?;
                assert!(helpers.might_contain("{shared}seen", item).await?);
            }
            _ => {}
        }
        Ok(())
    }

    async fn hold(
        &self,
        what: &'static str,
        mut guard: Guard<impl Driver, HostRuntime, &str>,
        fence: u64,
    ) -> Result<(), HelperError> {
        let start = HostRuntime.now();
        sleep(Duration::from_millis(2)).await;
        // Now and then a holder crashes, and is relied on for as long as its guard says.
        let crashes = self.records().steps.is_multiple_of(40);
        let end = guard.valid_until().min(if crashes {
            Instant::NEVER
        } else {
            HostRuntime.now()
        });
        if start < end {
            self.records()
                .holds
                .entry(what)
                .or_default()
                .push((start, end, fence));
        }
        if !crashes {
            guard.release().await?;
        }
        Ok(())
    }
}

impl Records {
    fn verify(&mut self) {
        assert!(self.restarts > 0);
        for (what, most) in [("lock", 1), ("lease", 1), ("permit", PERMITS as usize)] {
            let holds = self.holds.get_mut(what).expect(what);
            holds.sort();
            for (at, &(start, ..)) in holds.iter().enumerate() {
                let others = holds[..at].iter().filter(|(_, end, _)| *end > start);
                assert!(
                    others.count() < most,
                    "too many held the {what} at {start:?}"
                );
            }
        }
        let fences = self.holds["lease"].iter().map(|&(.., fence)| fence);
        assert!(
            fences.is_sorted_by(|a, b| a < b),
            "{:?}",
            self.holds["lease"]
        );
        for what in ["window", "bucket"] {
            assert!(
                (1..=LIMIT).contains(&self.admitted[what]),
                "{:?}",
                self.admitted
            );
        }
        for what in ["factory", "action", "once", "seat", "swap", "take"] {
            assert!(self.unique.iter().any(|it| it.0 == what), "no {what}");
        }
    }
}

fn with_cuts_and_restarts(kind: Kind) {
    let mut server = Server::durable(kind, &[]);
    block_on(async {
        let relays = join_all((0..CLIENTS).map(|_| Relay::start(server.address()))).await;
        let start = |number: usize| start(config(relays[number].port));
        let mut rng = fastrand::Rng::with_seed(3);
        History::check(start, 6, async |stage| {
            for relay in &relays {
                match rng.bool() {
                    true => relay.faults().lose_reply = true,
                    false => relay.faults().cut_after = Some(rng.usize(..1000)),
                }
            }
            if stage % 2 == 1 {
                block_in_place(|| server.restart());
            }
        })
        .await;
    });
}

#[test]
fn on_redis() {
    with_cuts_and_restarts(Kind::Redis);
}

#[test]
fn on_valkey() {
    with_cuts_and_restarts(Kind::Valkey);
}

#[test]
fn on_ruvio() {
    with_cuts_and_restarts(Kind::Ruvio);
}

/// A task that uses helpers can move between threads.
#[test]
fn helpers_run_in_spawned_tasks() {
    let server = Server::redis();
    block_on(async {
        let tasks = (0..8).map(|_| {
            let helpers = connect(server.port());
            tokio::spawn(async move {
                let redis = helpers.client();
                let make = async || Ok::<_, HelperError>(1);
                let step = helpers.get_or_create("step", LONG, make).await?;
                let scoped = helpers.with_lock("lock", LONG, PATIENCE, async move |_| {
                    let n: Option<i64> = redis.get("n").await?;
                    redis.set("n", n.unwrap_or(0) + step).await
                });
                Ok::<_, HelperError>(scoped.await?.value?)
            })
        });
        assert!(
            join_all(tasks)
                .await
                .into_iter()
                .all(|it| it.unwrap() == Ok(true))
        );
    });
    assert_eq!(server.command::<i64>(&["GET", "n"]), 8);
}
