//! What a call asks of the session, apart from its arguments.

use core::time::Duration;

use crate::{Instant, config::Settings, time::Span};

/// How long a call may take, how many commands it has and which link it needs.
#[derive(Clone, Copy, Debug)]
#[repr(C)] // Small fields first, where a Cortex-M0 reaches them in one instruction.
pub struct Terms {
    link: u16,
    pub(super) leased: bool,
    pub(super) blocking: bool,
    pub(super) commands: u32,
    /// Zero for the client's default.
    timeout: Span,
    wait: Span,
}

/// A link that has been checked out; see [`Session::check_out`](super::Session::check_out).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease(pub(super) u16);

/// A call whose deadline has started, ready for a slot.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Request {
    pub(super) terms: Terms,
    pub(super) deadline: Instant,
}

impl Terms {
    /// One command on the shared link, under the client's timeout.
    pub const DEFAULT: Self = Self {
        link: 0,
        leased: false,
        blocking: false,
        commands: 1,
        timeout: Span(0),
        wait: Span(0),
    };

    /// With a timeout of its own.
    pub const fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Span::period(timeout);
        self
    }

    /// With this many commands, at least one. Nothing else comes between them, and each is answered.
    pub const fn with_commands(mut self, commands: u32) -> Self {
        self.commands = commands;
        self
    }

    /// The server may hold the command for `wait`, or for ever if that is zero. Abandoning the
    /// call closes its link, which must therefore be leased.
    pub const fn with_wait(mut self, wait: Duration) -> Self {
        self.blocking = true;
        self.wait = match wait.is_zero() {
            true => Span::FOREVER,
            false => Span::new(wait),
        };
        self
    }

    /// On a link that has been checked out.
    pub const fn with_lease(mut self, lease: Lease) -> Self {
        self.link = lease.0;
        self.leased = true;
        self
    }

    /// How many commands the call has.
    pub const fn commands(&self) -> u32 {
        self.commands
    }

    /// Whether the server may hold the command.
    pub const fn is_blocking(&self) -> bool {
        self.blocking
    }

    /// The link that the call goes over.
    pub const fn link(&self) -> usize {
        self.link as usize
    }

    pub(super) fn timeout(&self, settings: &Settings) -> Span {
        match self.timeout {
            Span(0) => settings.timeout,
            timeout => timeout,
        }
    }

    /// The wait counts only once the command is on its way: a server that cannot be reached must
    /// fail even a call that would wait for ever.
    pub(super) fn patience(&self, settings: &Settings) -> Span {
        Span(self.timeout(settings).0 + self.wait.0)
    }
}

impl Request {
    /// When the call must have ended.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// What it was made from.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }
}
