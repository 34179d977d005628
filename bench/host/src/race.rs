//! Times several clients on one job, in turns, so that all meet the same machine.

use std::{
    pin::Pin,
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 41;
const FEWEST_ROUNDS: usize = 5;

type Job<'a> = Box<dyn Fn() -> Pin<Box<dyn Future<Output = ()> + 'a>> + 'a>;

/// One row of the results. Ours enters first.
pub struct Race<'a> {
    row: String,
    operations: usize,
    budget: Duration,
    entrants: Vec<(&'static str, Job<'a>)>,
}

/// Median nanoseconds per operation for each entrant.
pub struct Results {
    row: String,
    medians: Vec<Median>,
}

struct Median {
    name: &'static str,
    cpu: f64,
    wall: f64,
}

impl<'a> Race<'a> {
    /// Each run of a job does this many operations.
    pub fn new(row: impl Into<String>, operations: usize) -> Self {
        Self {
            row: row.into(),
            operations,
            budget: Duration::MAX,
            entrants: Vec::new(),
        }
    }

    /// Runs fewer rounds if all would take longer than this.
    pub fn within(self, budget: Duration) -> Self {
        Self { budget, ..self }
    }

    /// The job checks its own results.
    pub fn enter(mut self, name: &'static str, job: &'a impl AsyncFn()) -> Self {
        self.entrants.push((name, Box::new(|| Box::pin(job()))));
        self
    }

    pub async fn run(self) -> Results {
        let mut samples = vec![(Vec::new(), Vec::new()); self.entrants.len()];
        let began = Instant::now();
        let has_time = |&round: &usize| round < FEWEST_ROUNDS || began.elapsed() < self.budget;
        for _ in (0..ROUNDS).take_while(has_time) {
            for ((_, job), (cpu, wall)) in self.entrants.iter().zip(&mut samples) {
                let start = (cpu_time(), Instant::now());
                job().await;
                wall.push(start.1.elapsed());
                cpu.push(cpu_time() - start.0);
            }
        }
        let per_operation = |mut times: Vec<Duration>| {
            times.sort();
            times[times.len() / 2].as_secs_f64() * 1e9 / self.operations as f64
        };
        let median = |(&(name, _), (cpu, wall))| Median {
            name,
            cpu: per_operation(cpu),
            wall: per_operation(wall),
        };
        Results {
            medians: self.entrants.iter().zip(samples).map(median).collect(),
            row: self.row,
        }
    }
}

impl Results {
    pub fn print_cpu(&self, id: &str) {
        self.print(id, "ns", |median| median.cpu, |nanoseconds| nanoseconds);
    }

    pub fn print_rate(&self, id: &str) {
        self.print(
            id,
            "ops/s",
            |median| median.wall,
            |nanoseconds| 1e9 / nanoseconds,
        );
    }

    /// Prints ours beside the fastest peer.
    fn print(&self, id: &str, unit: &str, time: fn(&Median) -> f64, figure: fn(f64) -> f64) {
        let (ours, peers) = self.medians.split_first().expect("ours has entered");
        let peer = peers.iter().min_by(|a, b| time(a).total_cmp(&time(b)));
        let peer = peer.expect("a peer has entered");
        let (row, peer_name) = (&self.row, peer.name);
        let (ours, peer) = (figure(time(ours)), figure(time(peer)));
        println!(
            r#"{{"id":"{id}","row":"{row}","ours":{ours:.1},"peer":{peer:.1},"peer_name":"{peer_name}","unit":"{unit}"}}"#
        );
    }
}

/// The whole process's, in the kernel too, so that no client can hide work on another thread.
fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).expect("CPU time is positive")
}

/// Runs `count` tasks at once, to their ends.
pub async fn in_tasks<F: Future<Output = ()> + Send + 'static>(count: usize, task: impl Fn() -> F) {
    let tasks: Vec<_> = (0..count).map(|_| tokio::spawn(task())).collect();
    for task in tasks {
        task.await.unwrap();
    }
}
