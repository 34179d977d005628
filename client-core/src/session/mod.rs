//! The client as a state machine: bytes and the time go in, bytes and wake-ups come out.
//!
//! This module is for those who write a front end. Methods named `handle_*` report what happened,
//! and those named `poll_*` ask what to do; none of them waits.
//!
//! **Time.** Call [`Session::handle_time`] before anything that follows a wait, and
//! [`Session::handle_timeout`] once [`Session::poll_timeout`] has come.
//!
//! **A link.** When [`Session::poll_link`] turns true, connect and call
//! [`Session::handle_opened`]. When it turns false, or the connection fails, close it, empty the
//! link's buffers and call [`Session::handle_closed`].
//!
//! **A call.** [`Session::prepare`] it, then [`Session::submit`] it when the ring has room. When
//! [`Session::poll_encode`] names it, pass its arguments to [`Session::handle_encode`], which may
//! ask more than once. Its reply goes to the [`Reader`] given to [`Session::handle_input`]. If it
//! fails instead, [`FrontEnd::fail`] says so and [`Session::poll_call`] says why. A call that ends
//! in any other way must be [released](Session::release).
//!
//! **Writing.** When [`Session::poll_write`] is true, call [`Session::handle_written`], send the
//! outbox, empty it and call [`Session::handle_room`].

mod context;
mod link;
mod pubsub;
mod ring;

use core::{
    mem,
    ops::{ControlFlow, DerefMut},
    time::Duration,
};

pub use link::{Link, LinkState, LinkStatus};
pub use pubsub::{Membership, Notice, PubSub, Subscribers, Subscriptions};
pub use ring::{CallId, MAX_SLOTS, Request, Slot};

use self::{context::Context, ring::Caller};
use crate::{
    Cause, Error, Instant, Shape,
    args::{self, Outbox, ToArgs},
    config::{Login, Settings},
    reply::Item,
    time::Span,
};

/// The smallest receive buffer: every header, number and word that the core reads fits it whole.
pub const MIN_INPUT_CAPACITY: usize = 64;

/// The link that commands share.
const MAIN_LINK: usize = 0;

/// The link for subscriptions, where the server cannot mix them with commands.
const SUBSCRIBER_LINK: usize = 1;

/// What the core needs from the side that owns the memory and the callers.
pub trait FrontEnd {
    /// The ring's memory: at most [`MAX_SLOTS`] are used.
    type Slots: DerefMut<Target = [Slot]>;
    /// One entry for each connection that can be open at once.
    type Links: DerefMut<Target = [Link]>;

    /// It is this call's turn to encode itself or to read its reply.
    fn wake(&mut self, call: CallId);

    /// This call has failed.
    fn fail(&mut self, call: CallId);

    /// The subscriptions, if the application has any. They are behind `dyn` so that a firmware
    /// without them links none of their code.
    fn subscriptions(&mut self) -> Option<&mut dyn Subscriptions>;
}

/// Takes the replies of the calls that it speaks for.
pub trait Reader {
    /// Whether it can take this call's reply now. If not, the link is held and that call is woken.
    fn reads(&self, call: CallId) -> bool;

    /// Takes the next item of a reply. After the `last` one, or after a break, the call is over:
    /// its slot is released and the rest of its reply is skipped.
    fn read(&mut self, call: CallId, item: Item<'_>, last: bool) -> ControlFlow<()>;
}

/// What a call should do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Nothing, until it is woken.
    Wait,
    /// Pass its arguments to [`Session::handle_encode`] for this link.
    Encode(usize),
    /// Pass this link's input to [`Session::handle_input`], with a reader that speaks for it.
    Read(usize),
}

/// One client's links, calls and deadlines.
pub struct Session<F: FrontEnd> {
    links: F::Links,
    cx: Context<F>,
}

impl<F: FrontEnd> Session<F> {
    /// A session with all of its links closed. `seed` must differ from device to device.
    pub fn new(
        front_end: F,
        slots: F::Slots,
        mut links: F::Links,
        settings: Settings,
        seed: u64,
    ) -> Self {
        for (id, link) in links.iter_mut().enumerate() {
            link.assign(id);
        }
        let cx = Context::new(front_end, slots, settings, links.len(), seed);
        Self { links, cx }
    }

    /// The front end that this session was given.
    pub fn front_end(&mut self) -> &mut F {
        &mut self.cx.front_end
    }

    /// Sets the clock.
    #[inline]
    pub fn handle_time(&mut self, now: Instant) {
        self.cx.now = now;
    }

    /// The deadline of a wait that starts now: `timeout` from now, or the default.
    #[inline]
    pub fn deadline(&self, timeout: Option<Duration>) -> Instant {
        let span = timeout.map_or(self.cx.settings.timeout, Span::new);
        self.cx.now.after(span)
    }

    /// When [`Session::handle_timeout`] is next due. It may be early, and is never late.
    #[inline]
    pub fn poll_timeout(&self) -> Instant {
        self.cx.alarm
    }

    /// Brings [`Session::poll_timeout`] forward to a deadline of the front end's own.
    pub fn request_timeout(&mut self, deadline: Instant) {
        self.cx.arm(deadline);
    }

    /// Acts on the deadlines that have passed. If it returns true, the front end checks its own
    /// deadlines and requests the remaining ones again. Offer it pending input first.
    #[inline]
    pub fn handle_timeout(&mut self) -> bool {
        let due = self.cx.now >= self.cx.alarm && self.cx.take_alarm();
        if due {
            self.expire();
        }
        due
    }

    /// Whether anything changed for the side that drives the links since this was last asked.
    #[inline]
    pub fn poll_attention(&mut self) -> bool {
        mem::take(&mut self.cx.attention)
    }

    /// Checks a command.
    #[inline]
    pub fn prepare(
        &self,
        args: &dyn ToArgs,
        shape: Shape,
        deadline: Instant,
    ) -> Result<Request, Error> {
        Ok(Request {
            deadline,
            count: args::count(args)?,
            shape,
        })
    }

    /// Queues a command, or returns `None` if the ring is full. The front end then keeps it, in
    /// order, until there is room, and fails it with [`Session::overdue`] at its deadline.
    ///
    /// The call is not woken if it is its turn already: ask right away.
    pub fn submit(&mut self, request: Request) -> Option<CallId> {
        let cx = &mut self.cx;
        cx.arm(request.deadline);
        let Some(call) = cx.ring.claim(request, MAIN_LINK) else {
            cx.arm(cx.now.after(cx.stall_limit()));
            return None;
        };
        if let Some(link) = self.links.get_mut(MAIN_LINK) {
            link.enqueue(cx, call);
        }
        Some(call)
    }

    /// Queues a command for a caller that is not running, and wakes it when its turn comes.
    pub fn submit_absent(&mut self, request: Request) -> Option<CallId> {
        let call = self.submit(request)?;
        self.with_link(MAIN_LINK, Link::settle);
        Some(call)
    }

    /// The error of a call whose deadline passed before the ring had room for it.
    pub fn overdue(&self) -> Error {
        let outage = self.links.get(MAIN_LINK).and_then(Link::outage);
        self.cx.not_sent(outage.unwrap_or(Cause::RingFull))
    }

    /// What this call should do now. After an error the call is over and its slot is released.
    #[inline]
    pub fn poll_call(&mut self, call: CallId) -> Result<Turn, Error> {
        let error = match self.cx.ring.caller(call) {
            Some((Caller::Present, link)) => {
                let turn = self.links.get(link).map(|link| link.turn(call));
                return Ok(turn.unwrap_or(Turn::Wait));
            }
            Some((Caller::NotSent(cause), _)) => self.cx.not_sent(cause),
            Some((Caller::Unknown(cause), _)) => Error::OutcomeUnknown(cause),
            // It left its failure uncollected for so long that its slot went to another call.
            Some((Caller::Gone, _)) | None => Error::OutcomeUnknown(Cause::Stalled),
        };
        self.release(call);
        Err(error)
    }

    /// Abandons a call. A command that has been encoded still goes out; its reply is skipped.
    pub fn release(&mut self, call: CallId) {
        if let Some((_, link)) = self.cx.ring.caller(call) {
            self.cx.ring.release(call);
            self.with_link(link, Link::settle);
        }
    }

    /// Whether this link should be open.
    pub fn poll_link(&mut self, link: usize) -> bool {
        self.with_link(link, Link::poll_open)
    }

    /// The link has connected.
    pub fn handle_opened(&mut self, link: usize) {
        self.with_link(link, Link::handle_opened);
    }

    /// The link has closed, or could not connect. If the core asked for that, its own cause counts.
    pub fn handle_closed(&mut self, link: usize, cause: Cause) {
        self.with_link(link, |link, cx| link.handle_closed(cx, cause));
    }

    /// How this link is doing.
    pub fn status(&self, link: usize) -> LinkStatus {
        self.links.get(link).map(Link::status).unwrap_or_default()
    }

    /// The error for whatever was kept from being sent by `cause`: after [`Cause::Refused`], the
    /// server's own.
    pub fn not_sent(&self, cause: Cause) -> Error {
        self.cx.not_sent(cause)
    }

    /// The call whose turn it is to be encoded on this link.
    #[inline]
    pub fn poll_encode(&self, link: usize) -> Option<CallId> {
        self.cx.ring.id(self.links.get(link)?.next_to_encode()?)
    }

    /// Encodes as much as fits of the call whose turn it is. After an error the call is over and
    /// its slot is released.
    #[inline]
    pub fn handle_encode(
        &mut self,
        link: usize,
        args: &dyn ToArgs,
        outbox: &mut Outbox<'_>,
    ) -> Result<(), Error> {
        match self.links.get_mut(link) {
            Some(link) => Ok(link.encode_call(&mut self.cx, args, outbox)?),
            None => Ok(()),
        }
    }

    /// Adds the core's own commands to the outbox, and says whether to send it now.
    #[inline]
    pub fn poll_write(&mut self, link: usize, login: &Login<'_>, outbox: &mut Outbox<'_>) -> bool {
        self.with_link(link, |link, cx| link.poll_write(cx, login, outbox))
    }

    /// The outbox is about to be handed to the transport: its commands may now run.
    #[inline]
    pub fn handle_written(&mut self, link: usize) {
        self.with_link(link, Link::handle_written);
    }

    /// The outbox is empty again.
    #[inline]
    pub fn handle_room(&mut self, link: usize) {
        self.with_link(link, Link::handle_room);
    }

    /// Parses from the front of `input`; what is left must be offered again.
    ///
    /// `capacity` is the most that the front end can offer at once, at least
    /// [`MIN_INPUT_CAPACITY`]. A string that does not fit it is handed out in chunks.
    #[inline]
    pub fn handle_input(
        &mut self,
        link: usize,
        input: &mut &[u8],
        capacity: usize,
        reader: &mut impl Reader,
    ) {
        self.with_link(link, |link, cx| {
            link.handle_input(cx, input, capacity, reader);
        });
    }

    /// Whether this link's input waits for a call to come and read it.
    #[inline]
    pub fn is_held(&self, link: usize) -> bool {
        self.links.get(link).is_some_and(Link::is_held)
    }

    /// Checks that a subscription can be had, and gives the membership to store with it. Store it,
    /// then call [`Session::handle_subscriber`].
    pub fn prepare_subscription(&mut self) -> Result<Membership, Error> {
        if self.cx.stopped {
            return Err(Error::NotSent(Cause::Stopped));
        } else if self.cx.subscriber_link >= self.cx.link_count {
            return Err(Error::NotSent(Cause::NoSpareLink));
        }
        let deadline = self.deadline(None);
        self.cx.arm(deadline);
        Ok(Membership::new(deadline))
    }

    /// The subscriber with this id was added, or has [left](Membership::leave).
    pub fn handle_subscriber(&mut self, id: usize) {
        if let Some(subscriptions) = self.cx.front_end.subscriptions() {
            subscriptions.handle_change(id);
        }
        self.cx.attention = true;
    }

    /// Wants the first link opened without waiting for a call, and undoes [`Session::stop`].
    pub fn start(&mut self) {
        self.cx.stopped = false;
        self.with_link(MAIN_LINK, Link::start);
    }

    /// Fails every call and subscription, now and from now on. Every link counts as closed.
    pub fn stop(&mut self) {
        self.cx.stopped = true;
        for link in self.links.iter_mut() {
            link.stop(&mut self.cx);
        }
    }

    fn expire(&mut self) {
        self.cx.expire_calls(&self.links);
        for link in self.links.iter_mut() {
            link.handle_timeout(&mut self.cx);
        }
    }

    #[inline]
    fn with_link<R: Default>(
        &mut self,
        link: usize,
        action: impl FnOnce(&mut Link, &mut Context<F>) -> R,
    ) -> R {
        match self.links.get_mut(link) {
            Some(link) => action(link, &mut self.cx),
            None => R::default(),
        }
    }
}
