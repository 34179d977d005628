//! Times several ways to do one job, in turns, so that all meet the same machine.

use std::time::{Duration, Instant};

/// Short enough that most turns run without the scheduler stepping in.
const TURN: Duration = Duration::from_micros(300);
const ROUNDS: usize = 501;

/// One row of the results. Ours enters first.
pub struct Race<'a> {
    id: &'static str,
    row: &'static str,
    entrants: Vec<Entrant<'a>>,
}

/// Does the job that many times. The loop is inside, so that no entrant pays for a `dyn` call.
type Repeat<'a> = Box<dyn FnMut(u32) -> Duration + 'a>;

struct Entrant<'a> {
    name: &'static str,
    repeat: Repeat<'a>,
    repeats_per_turn: u32,
    nanoseconds: Vec<f64>,
}

impl<'a> Race<'a> {
    pub fn new(id: &'static str, row: &'static str) -> Self {
        Self {
            id,
            row,
            entrants: Vec::new(),
        }
    }

    /// Adds an entrant, whose `job` must return `expected`.
    pub fn enter<T: PartialEq + 'a>(
        &mut self,
        name: &'static str,
        expected: T,
        mut job: impl FnMut() -> T + 'a,
    ) {
        let row = self.row;
        let mut repeat: Repeat<'a> = Box::new(move |repeats| {
            let start = Instant::now();
            for _ in 0..repeats {
                assert!(job() == expected, "{name} is wrong on {row}");
            }
            start.elapsed()
        });
        let mut repeats_per_turn = 1_u32;
        // The best of three, so that a pause is not taken for a slow job.
        while (0..3).any(|_| repeat(repeats_per_turn) < TURN) {
            repeats_per_turn += repeats_per_turn.div_ceil(4);
        }
        self.entrants.push(Entrant {
            name,
            repeat,
            repeats_per_turn,
            nanoseconds: Vec::new(),
        });
    }

    /// Runs the race and prints the median times.
    pub fn run(mut self) {
        for _ in 0..ROUNDS {
            self.entrants.iter_mut().for_each(Entrant::take_turn);
        }
        let medians: Vec<_> = self.entrants.into_iter().map(Entrant::median).collect();
        let ((_, ours), peers) = medians.split_first().expect("ours has entered");
        let fastest = peers.iter().min_by(|a, b| a.1.total_cmp(&b.1));
        let (peer_name, peer) = fastest.expect("a peer has entered");
        let (id, row) = (self.id, self.row);
        let all: Vec<_> = medians
            .iter()
            .map(|(name, time)| format!("{name} {time:.1}"))
            .collect();
        eprintln!("{id} {row}: {:.2}x ({} ns)", peer / ours, all.join(", "));
        println!(
            r#"{{"id":"{id}","row":"{row}","ours":{ours:.2},"peer":{peer:.2},"peer_name":"{peer_name}","unit":"ns"}}"#
        );
    }
}

impl Entrant<'_> {
    fn take_turn(&mut self) {
        let elapsed = (self.repeat)(self.repeats_per_turn);
        self.nanoseconds
            .push(elapsed.as_secs_f64() * 1e9 / f64::from(self.repeats_per_turn));
    }

    fn median(mut self) -> (&'static str, f64) {
        self.nanoseconds.sort_by(f64::total_cmp);
        (self.name, self.nanoseconds[self.nanoseconds.len() / 2])
    }
}
