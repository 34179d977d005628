//! Child processes that never outlive the command that started them.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a child may take to stop before it is killed.
const GRACE: Duration = Duration::from_secs(3);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Turns the signals that would end this process into errors, so that destructors run.
pub fn catch_signals() -> Result<()> {
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Polls until `done` holds. Fails when interrupted, or after `limit`.
pub fn wait_until(limit: Duration, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    loop {
        let done = done();
        // Ctrl-C also stops children, and that is not their failure.
        ensure!(!interrupted(), "interrupted");
        if done? {
            return Ok(());
        }
        ensure!(start.elapsed() < limit, "still waiting after {limit:?}");
        thread::sleep(POLL_INTERVAL);
    }
}

/// A child that is stopped when dropped.
pub struct Process {
    child: Child,
    name: String,
    leads_group: bool,
}

impl Process {
    /// Starts a program that runs until stopped. It stays in this process's group, so that even
    /// a SIGKILL of the group reaches it.
    pub fn service(name: &str, command: &mut Command) -> Result<Self> {
        Self::spawn(name.to_owned(), command, false)
    }

    /// Starts a program that ends by itself. It gets a group of its own, so that its
    /// descendants can be stopped with it.
    pub fn job(command: &mut Command) -> Result<Self> {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        let mut name = format!("`{}`", words.join(" "));
        if let Some(folder) = command.get_current_dir() {
            name += &format!(" in {}", folder.display());
        }
        Self::spawn(name, command.process_group(0), true)
    }

    fn spawn(name: String, command: &mut Command, leads_group: bool) -> Result<Self> {
        let child = command.stdin(Stdio::null()).spawn();
        let child = child.with_context(|| format!("cannot start {name}"))?;
        Ok(Self {
            child,
            name,
            leads_group,
        })
    }

    /// Fails if the process has ended.
    pub fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("{} stopped ({status})", self.name),
            None => Ok(()),
        }
    }

    /// Whether the process has ended. Fails if it ended badly.
    pub fn finished(&mut self) -> Result<bool> {
        match self.child.try_wait()? {
            Some(status) if !status.success() => bail!("{} failed ({status})", self.name),
            status => Ok(status.is_some()),
        }
    }

    fn signal(&self, signal: Signal) {
        let send = if self.leads_group {
            kill_process_group
        } else {
            kill_process
        };
        // This fails only when the process is already gone.
        let _ = send(Pid::from_child(&self.child), signal);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if !matches!(self.child.try_wait(), Ok(None)) {
                break;
            }
            self.signal(signal);
            let start = Instant::now();
            while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < GRACE {
                thread::sleep(POLL_INTERVAL);
            }
        }
        if self.leads_group {
            self.signal(Signal::KILL);
        }
    }
}

/// Ways to run a command to its end.
pub trait Run {
    /// Runs it, and fails if it does. Its output is progress, so it goes to standard error.
    fn run(&mut self) -> Result<()>;

    /// Runs it and returns its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let mut job = Process::job(self.stdout(io::stderr()))?;
        wait_until(Duration::MAX, || job.finished())
    }

    fn read(&mut self) -> Result<String> {
        let mut job = Process::job(self.stdout(Stdio::piped()))?;
        let pipe = job.child.stdout.take().expect("standard output is piped");
        let reader = thread::spawn(|| io::read_to_string(pipe));
        wait_until(Duration::MAX, || job.finished())?;
        // A descendant that is left would keep the pipe open.
        drop(job);
        Ok(reader.join().expect("reading does not panic")?)
    }
}
