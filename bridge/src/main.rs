//! The `resplet-bridge` program: flags, logging and signals.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use resplet_bridge::{Bridge, Settings};

/// Lets web pages reach a Redis server over WebSocket.
// The values stay strings here because clap quotes those it rejects, and a URL may hold a password.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// Loopback address to listen on; port 0 picks a free one [default: 127.0.0.1:7379]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,

    /// The server, as redis://[[user]:password@]host[:port][/database]; repeatable
    /// [default: redis://127.0.0.1:6379]
    #[arg(long, value_name = "URL", verbatim_doc_comment)]
    backend: Vec<String>,

    /// Also forward this command, such as FLUSHDB or "CONFIG GET"; repeatable
    #[arg(long, value_name = "COMMAND")]
    allow: Vec<String>,

    /// Serve the files in this folder on the same port
    #[arg(long = "static", value_name = "DIR")]
    static_folder: Option<PathBuf>,

    /// Read settings from this TOML file; flags override it, and --allow adds to it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Flags {
    fn into_settings(self) -> Result<Settings, Box<dyn Error>> {
        let mut settings = match &self.config {
            Some(path) => Settings::from_file(path)?,
            None => Settings::default(),
        };
        let blame = |flag| move |error| format!("{flag}: {error}");
        if let Some(address) = &self.listen {
            settings.set_listen(address).map_err(blame("--listen"))?;
        }
        if let [first, others @ ..] = &self.backend[..] {
            settings.set_backend(first).map_err(blame("--backend"))?;
            for url in others {
                settings.add_backend(url).map_err(blame("--backend"))?;
            }
        }
        for command in &self.allow {
            settings.allow(command).map_err(blame("--allow"))?;
        }
        if let Some(folder) = &self.static_folder {
            settings.set_static(folder).map_err(blame("--static"))?;
        }
        Ok(settings)
    }
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .init();
    match run(flags) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

// A relay spends its time in system calls, and handing tasks between threads only adds to them.
// The bridge keeps no data, so more cores are put to use by running more copies.
#[tokio::main(flavor = "current_thread")]
async fn run(flags: Flags) -> Result<(), Box<dyn Error>> {
    let bridge = Bridge::bind(flags.into_settings()?).await?;
    let stop = stop_signal()?;
    println!("listening on ws://{}", bridge.address());
    bridge.serve(stop).await;
    Ok(())
}

/// Catches the signals from the moment of the call, not from the first poll.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
