//! A real server of a test's own.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

use redis::{Connection, FromRedisValue, ToRedisArgs};
use tempfile::TempDir;

use crate::process::{Process, eventually, free_port, program};

/// Which server to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The program that `RESPLET_REDIS_SERVER` names.
    Redis,
    /// The program that `RESPLET_VALKEY_SERVER` names.
    Valkey,
    /// Redis 7.0, which `RESPLET_OLD_REDIS_SERVER` names.
    OldRedis,
    /// The program that `RESPLET_RUVIO_SERVER` names.
    Ruvio,
}

impl Kind {
    /// The current Redis and Valkey, for tests that must hold on each.
    pub const ALL: [Self; 2] = [Self::Redis, Self::Valkey];

    fn variable(self) -> &'static str {
        match self {
            Self::Redis => "RESPLET_REDIS_SERVER",
            Self::Valkey => "RESPLET_VALKEY_SERVER",
            Self::OldRedis => "RESPLET_OLD_REDIS_SERVER",
            Self::Ruvio => "RESPLET_RUVIO_SERVER",
        }
    }
}

/// A server on a free loopback port that saves nothing and is killed when dropped.
#[derive(Debug)]
pub struct Server {
    // Declared before `folder`, so that the process is gone before its folder is.
    process: Option<Process>,
    kind: Kind,
    args: Vec<String>,
    port: u16,
    folder: TempDir,
}

impl Server {
    /// An empty file in the server's folder, for `--aclfile`.
    pub const ACL_FILE: &str = "users.acl";

    /// Redis with its default settings.
    pub fn redis() -> Self {
        Self::start(Kind::Redis, &[])
    }

    /// Valkey with its default settings.
    pub fn valkey() -> Self {
        Self::start(Kind::Valkey, &[])
    }

    /// A server with extra arguments, such as `["--requirepass", "secret"]`.
    pub fn start(kind: Kind, args: &[&str]) -> Self {
        let mut server = Self {
            process: None,
            kind,
            args: args.iter().map(|&arg| arg.to_owned()).collect(),
            port: 0,
            folder: TempDir::new().expect("cannot create a temporary folder"),
        };
        eventually("the server finds a free port", || {
            server.port = free_port();
            server.launch()
        });
        server
    }

    /// The port, which stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The loopback address and port.
    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// The `redis://` URL, without credentials.
    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// Kills the server. Its data is lost.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Kills the server if it runs, and starts an empty one on the same port.
    pub fn restart(&mut self) {
        self.stop();
        eventually("the server's port is free again", || self.launch());
    }

    /// A new connection of an independent client, logged in if `--requirepass` was given.
    pub fn connection(&self) -> Connection {
        let mut connection = redis::Client::open(self.url())
            .and_then(|client| client.get_connection())
            .expect("cannot connect to the server");
        if let Some([_, password]) = self.args.windows(2).find(|pair| pair[0] == "--requirepass") {
            let login = redis::cmd("AUTH").arg(password).exec(&mut connection);
            login.expect("the server refused its own password");
        }
        connection
    }

    /// Sends one command on a connection of its own, and panics if the server refuses it:
    /// `let n: i64 = server.command(&["INCR", "n"])`.
    #[track_caller]
    pub fn command<T: FromRedisValue>(&self, words: &[impl ToRedisArgs]) -> T {
        let mut command = redis::Cmd::new();
        let reply = command.arg(words).query(&mut self.connection());
        reply.expect("the command failed")
    }

    /// Like [`Server::command`], for a command whose reply does not matter.
    #[track_caller]
    pub fn run(&self, words: &[impl ToRedisArgs]) {
        self.command(words)
    }

    /// Starts the process and waits until it listens. False if another program took the port.
    fn launch(&mut self) -> bool {
        let log_path = self.folder.path().join("log");
        let log = File::create(&log_path).expect("cannot create the server's log");
        File::create(self.folder.path().join(Self::ACL_FILE)).expect("cannot create the ACL file");
        let mut command = Command::new(program(self.kind.variable()));
        let ready = if self.kind == Kind::Ruvio {
            command.args([
                "--config",
                "ruvio.toml",
                "--address",
                &self.address().to_string(),
            ]);
            command.stderr(log.try_clone().expect("cannot share the server's log"));
            "server listening"
        } else {
            // `CONFIG REWRITE` needs a file.
            File::create(self.folder.path().join("redis.conf")).expect("cannot create a file");
            command.args([
                "redis.conf",
                "--bind",
                "127.0.0.1",
                "--port",
                &self.port.to_string(),
            ]);
            command.args(["--save", "", "--appendonly", "no"]);
            "Ready to accept connections"
        };
        let command = command.args(&self.args).current_dir(self.folder.path());
        let mut process = Process::spawn(command.stdout(log));
        // The log decides, not a PING, which another test's server on this port could answer.
        let read_log = || fs::read_to_string(&log_path).expect("cannot read the server's log");
        let mut exited = false;
        eventually("the server is ready", || {
            exited = !matches!(process.try_wait(), Ok(None));
            exited || read_log().contains(ready)
        });
        if exited {
            let log = read_log();
            assert!(log.contains("already in use"), "the server exited:\n{log}");
            return false;
        }
        self.process = Some(process);
        true
    }
}
