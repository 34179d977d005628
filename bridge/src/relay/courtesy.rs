//! Letting a server on the same core answer a long pipeline before the bridge looks at the replies.
//!
//! A server writes those in several parts. A sleeping bridge would be woken for each, interrupt the
//! server, and send the page a message. One that has only given way finds them all, and sends one.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

/// The replies to fewer bytes of requests mostly come in one part.
const LONG_PIPELINE_BYTES: usize = 16 << 10;

/// A longer wait suggests that the core went to some other program.
const FAIR_WAIT: Duration = Duration::from_millis(1);

/// After such a wait the bridge keeps its turns for this many times as long, so that a busy machine
/// costs it about one part in this many.
const RESPITE: u32 = 50;

thread_local! {
    static RESUMES: Cell<Instant> = Cell::new(Instant::now());
}

/// Call it when `sent` bytes have gone to the server. On a core of its own it returns at once.
pub fn give_way(sent: usize) {
    if sent < LONG_PIPELINE_BYTES {
        return;
    }
    let start = Instant::now();
    if start >= RESUMES.get() {
        thread::yield_now();
        let waited = start.elapsed();
        if waited > FAIR_WAIT {
            RESUMES.set(start + waited * RESPITE);
        }
    }
}
