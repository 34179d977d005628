//! Drives the core's session: moves bytes between it and the sockets, and notes what to report.

mod links;

use std::{mem, rc::Rc};

use resplet_core::{
    Error, Instant, InvalidArgument,
    config::ConfigError,
    session::{self, Notice, PubSub, Request, Slot, Subscribers as _, Terms},
};

use crate::{
    batch::Call,
    calls::{Calls, Page, Session},
    failure::Failure,
    host::{Change, Event, Host},
    link::{Link, SocketEvent, Stage},
    options::{self, Options},
    subscribers::Subscribers,
    tape::Tape,
    time::{self, Timer},
};

/// One for commands, and one for subscriptions where the server needs it.
const LINK_COUNT: usize = 2;
const MAIN_LINK: usize = 0;

/// The largest message that is sent.
const OUTBOX_CAPACITY: usize = 64 << 10;

/// A longer string goes to the tape in chunks, so that the inbox does not grow with it.
const INPUT_CAPACITY: usize = 64 << 10;

/// The core must see a channel's name whole, with its framing.
const MAX_CHANNEL_LEN: usize = INPUT_CAPACITY / 2;

pub struct Client {
    session: Session,
    calls: Calls,
    links: Vec<Link>,
    outbox: Vec<u8>,
    name: Option<String>,
    now: Instant,
    timer: Timer,
    host: Host,
    on_socket: Rc<dyn Fn(usize, SocketEvent)>,
    pub events: Vec<Event>,
}

impl Client {
    pub fn check(options: &Options) -> Result<(), ConfigError> {
        options::named(options.name().as_deref()).map(drop)
    }

    #[cold]
    pub fn new(
        host: Host,
        options: &Options,
        seed: u32,
        timer: Timer,
        on_socket: Rc<dyn Fn(usize, SocketEvent)>,
    ) -> Self {
        let (ring_size, max_size) = (options.ring_size(), options.max_reply_bytes());
        let page = Page {
            failed: Vec::new(),
            pubsub: PubSub::new(Subscribers::new(max_size)),
        };
        let mut session = Session::new(
            page,
            vec![Slot::EMPTY; ring_size],
            vec![session::Link::EMPTY; LINK_COUNT],
            options.config().settings,
            seed.into(),
        );
        session.start();
        let link = |_| Link {
            tape: Tape::new(max_size),
            ..Link::default()
        };
        Self {
            session,
            calls: Calls::new(ring_size),
            links: (0..LINK_COUNT).map(link).collect(),
            outbox: vec![0; OUTBOX_CAPACITY],
            name: options.name(),
            now: Instant::default(),
            timer,
            host,
            on_socket,
            events: Vec::new(),
        }
    }

    pub fn read_clock(&mut self) {
        self.now = time::now();
        self.session.handle_time(self.now);
    }

    pub fn submit(&mut self, calls: impl Iterator<Item = Call>) {
        let request = self.session.request(&Terms::DEFAULT);
        for mut call in calls {
            match call.check() {
                Ok(()) if self.calls.waiting.is_empty() => {
                    if let Some(call) = self.admit(&request, call) {
                        self.calls.waiting.push_back((request, call));
                    }
                }
                Ok(()) => self.calls.waiting.push_back((request, call)),
                Err(reason) => self.fail(&call, &reason.into()),
            }
        }
    }

    #[cold]
    pub fn subscribe(&mut self, id: usize, channel: Vec<u8>, binary: bool) {
        let membership = match channel.len() {
            ..=MAX_CHANNEL_LEN => self.session.prepare_subscription(session::Topic::Channel),
            _ => Err(InvalidArgument::TooLong.into()),
        };
        match membership {
            Ok(membership) => {
                self.subscribers().add(id, channel, binary, membership);
                self.session.handle_subscriber(id);
            }
            Err(error) => {
                let notices = [(id, Notice::Failed(error)), (id, Notice::Left)];
                self.subscribers().notices.extend(notices);
            }
        }
    }

    pub fn unsubscribe(&mut self, id: usize) {
        if let Some((_, membership)) = self.subscribers().get(id) {
            membership.leave();
            self.session.handle_subscriber(id);
        }
    }

    pub fn stop(&mut self) {
        self.session.stop();
        for link in &mut self.links {
            link.stage = Stage::Closed;
        }
    }

    #[cold]
    pub fn handle_timer(&mut self) {
        self.timer.clear();
        self.session.handle_timeout();
    }

    /// Does all that the core asks for, until it asks for nothing more.
    pub fn advance(&mut self) {
        loop {
            self.collect_failures();
            self.admit_waiting();
            for index in 0..self.links.len() {
                self.advance_link(index);
            }
            if !self.session.poll_attention() && self.session.front_end().failed.is_empty() {
                break;
            }
        }
        self.collect_notices();
        self.timer.ring_by(self.session.poll_timeout(), self.now);
    }

    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    pub fn reply_tape(&mut self, link: usize) -> &mut Tape {
        &mut self.links[link].tape
    }

    pub fn subscribers(&mut self) -> &mut Subscribers {
        &mut self.session.front_end().pubsub.subscribers
    }

    /// Puts a call in the ring, or gives it back if that is full.
    #[inline]
    fn admit(&mut self, request: &Request, call: Call) -> Option<Call> {
        let Some(id) = self.session.submit(request) else {
            return Some(call);
        };
        self.calls.in_ring[id.slot()] = Some(call);
        None
    }

    fn admit_waiting(&mut self) {
        while let Some((request, call)) = self.calls.waiting.pop_front() {
            if request.deadline() <= self.now {
                let fault = self.session.overdue(MAIN_LINK);
                self.fail(&call, &self.session.explain(fault));
            } else if let Some(call) = self.admit(&request, call) {
                // All calls have the same timeout, so the oldest is due first.
                self.session.request_timeout(request.deadline());
                return self.calls.waiting.push_front((request, call));
            }
        }
    }

    fn collect_failures(&mut self) {
        for id in mem::take(&mut self.session.front_end().failed) {
            if let Err(fault) = self.session.poll_call(id)
                && let Some(call) = self.calls.in_ring[id.slot()].take()
            {
                self.fail(&call, &self.session.explain(fault));
            }
        }
    }

    fn collect_notices(&mut self) {
        for (id, notice) in mem::take(&mut self.subscribers().notices) {
            let (change, failure) = match notice {
                Notice::Subscribed => (Change::Subscribed, None),
                Notice::Gap => (Change::Gap, None),
                Notice::Failed(error) => (Change::Failed, Some(self.describe(&error))),
                Notice::Left => (Change::Left, None),
            };
            self.events.push(Event::Subscription(id, change, failure));
        }
    }

    #[cold]
    fn fail(&mut self, call: &Call, error: &Error) {
        for link in &mut self.links {
            if link.tape.open_id() == Some(call.id) {
                link.tape.abandon();
            }
        }
        let failure = self.describe(error);
        self.events.push(Event::CallFailed(call.id, failure));
    }

    fn describe(&self, error: &Error) -> Failure {
        let outages = self.links.iter().filter_map(|link| link.outage.as_ref());
        Failure::new(error, outages)
    }
}
