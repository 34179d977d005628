//! `queues`: round trips for each item, and the rate among 100,000 queues beside that among 1,000.

use std::{cell::RefCell, future::poll_fn, task::Poll};

use futures_util::future::join_all;
use resplet_embassy::{
    helpers::HostRuntime,
    queues::{ClientQueues, Job, Queues, Settings, Verdict},
};
use resplet_tests::Server;

use crate::{Clients, race::Race};

pub const ID: &str = "queues";

const TURNS: usize = 100;
const ITEM: &str = r#"{"valve":3,"seconds":30}"#;

/// A server of its own, with queues of one item each.
struct Farm {
    server: Server,
    queues: ClientQueues<'static, HostRuntime>,
}

pub async fn run() {
    let (small, large) = (Farm::new(1_000).await, Farm::new(100_000).await);
    large.count_round_trips().await;
    compare("enqueue-drain", [&large, &small], Farm::through_one_queue).await;
    compare("pool-enqueue", [&large, &small], Farm::through_the_pool).await;
}

async fn compare(row: &str, [large, small]: [&Farm; 2], job: impl AsyncFn(&Farm)) {
    let (ours, peer) = (async || job(large).await, async || job(small).await);
    let race = Race::new(format!("{row}-100000-queues"), TURNS).enter("resplet", &ours);
    race.enter("1000 queues", &peer).run().await.print_rate(ID);
}

impl Farm {
    async fn new(size: usize) -> Self {
        let Clients { server, ours, .. } = Clients::connect().await;
        let queues = Queues::open(ours, HostRuntime, "jobs", Settings::DEFAULT);
        let queues = queues.await.unwrap();
        let names: Vec<_> = (0..size).map(|n| format!("device:{n}")).collect();
        for names in names.chunks(25) {
            let added = join_all(names.iter().map(|name| queues.enqueue(name, ITEM))).await;
            assert!(added.iter().all(Result::is_ok));
        }
        assert_eq!(queues.count_queues().await, Ok(size as u64));
        Self { server, queues }
    }

    async fn fill(&self, count: usize) {
        for _ in 0..count {
            self.queues.enqueue("busy", ITEM).await.unwrap();
        }
    }

    async fn drain(&self, count: usize) {
        let drained = self
            .queues
            .drain("busy", async |_: Job<'_, ()>| Verdict::Done);
        assert_eq!(drained.await.unwrap().done, count as u64);
    }

    async fn through_one_queue(&self) {
        self.fill(TURNS).await;
        self.drain(TURNS).await;
    }

    /// The pool's worst case: each item is the only one of its queue, which is then made anew.
    async fn through_the_pool(&self) {
        let emptied = RefCell::new(Vec::new());
        let enough = poll_fn(|_| match emptied.borrow().len() {
            TURNS.. => Poll::Ready(()),
            _ => Poll::Pending,
        });
        let note = async |job: Job<'_, ()>| {
            emptied.borrow_mut().push(job.queue.to_vec());
            Verdict::Done
        };
        let progress = self.queues.pool((), enough, note).await.unwrap();
        assert_eq!(progress.done, TURNS as u64);
        for queue in emptied.take() {
            self.queues.enqueue(queue, ITEM).await.unwrap();
        }
    }

    async fn count_round_trips(&self) {
        const ITEMS: usize = 2_000;
        // This loads the scripts.
        self.through_one_queue().await;
        let print = |row, before| {
            let ours = (self.replies_written() - before) / ITEMS as f64;
            println!(
                r#"{{"id":"{ID}","row":"{row}","ours":{ours:.2},"peer":1,"peer_name":"one command","unit":"round trips"}}"#
            );
        };
        let before = self.replies_written();
        self.fill(ITEMS).await;
        print("enqueue-round-trips", before);
        let before = self.replies_written();
        self.drain(ITEMS).await;
        print("consume-round-trips", before);
    }

    /// The server writes once for each round trip.
    fn replies_written(&self) -> f64 {
        let stats: String = self.server.command(&["INFO", "stats"]);
        let count = stats
            .lines()
            .find_map(|line| line.strip_prefix("total_writes_processed:"));
        count.unwrap().parse().unwrap()
    }
}
