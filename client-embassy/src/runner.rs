//! The task that alone touches the connections, and keeps the time.
//!
//! Its parts share one task, so only the outermost registers a waker; the others look at the state
//! whenever they are polled.

use core::{
    convert::Infallible,
    future::{poll_fn, ready},
    mem,
    pin::pin,
    task::{Poll, Waker},
};

use embassy_futures::select::{Either, select, select_array};
use embassy_sync::blocking_mutex::raw::{CriticalSectionRawMutex, RawMutex};
use resplet_core::{
    Cause, Instant,
    config::{Address, Login},
};

use crate::{
    Clock, Connection, Connector, Inboxes,
    shared::{self, Shared, State},
    transfer::{Transfer, until},
};

/// Connects, reconnects, moves bytes and enforces deadlines. Give it a task of its own.
#[must_use = "calls wait until the runner runs"]
pub struct Runner<'a, C, const LINKS: usize = 1, M: RawMutex = CriticalSectionRawMutex> {
    route: Route<'a, M>,
    connectors: [C; LINKS],
}

/// What every link needs to know.
struct Route<'a, M: RawMutex> {
    shared: &'a Shared<'a, M>,
    address: Address<'a>,
    login: Login<'a>,
    on_disconnect: fn(Cause),
}

/// A login that was fetched for one connection; see [`Runner::run_with_credentials`].
pub struct Credentials<T> {
    /// `None` for the server's default user.
    pub user: Option<T>,
    /// The password or token.
    pub password: T,
}

impl<'a, C: Connector, const LINKS: usize, M: RawMutex> Runner<'a, C, LINKS, M> {
    pub(crate) fn new(
        shared: &'a Shared<'a, M>,
        connectors: [C; LINKS],
        address: Address<'a>,
        login: Login<'a>,
    ) -> Self {
        let route = Route {
            shared,
            address,
            login,
            on_disconnect: |_| {},
        };
        Self { route, connectors }
    }

    /// Gives the client room for subscriptions. A firmware that leaves this out links none of
    /// their code. Only the first call counts.
    pub fn with_inboxes<const COUNT: usize, const BYTES: usize, const NAMES: usize>(
        self,
        inboxes: &'a mut Inboxes<COUNT, BYTES, NAMES>,
    ) -> Self {
        self.route.shared.with(|state| {
            state
                .session
                .front_end()
                .inboxes
                .get_or_insert(inboxes.as_set());
        });
        self
    }

    /// Calls `report` each time that a link closes or fails to connect.
    pub fn on_disconnect(mut self, report: fn(Cause)) -> Self {
        self.route.on_disconnect = report;
        self
    }

    /// Runs the client, for ever.
    ///
    /// Dropping the future closes the links and fails all calls and subscriptions with
    /// [`Cause::Stopped`], until this is called again.
    pub fn run(&mut self) -> impl Future<Output = Infallible> {
        self.start(|| ready(Ok(None::<Credentials<[u8; 0]>>)))
    }

    /// [`Runner::run`], with credentials that `fetch` gives anew for each connection.
    ///
    /// If it gives `None`, or takes longer than the timeout, that attempt to connect has failed.
    pub fn run_with_credentials<T, F>(
        &mut self,
        fetch: impl Fn() -> F,
    ) -> impl Future<Output = Infallible>
    where
        T: AsRef<[u8]>,
        F: Future<Output = Option<Credentials<T>>>,
    {
        self.start(move || {
            let fetching = fetch();
            async { fetching.await.map(Some).ok_or(Cause::NoCredentials) }
        })
    }

    fn start<T, F>(&mut self, fetch: impl Fn() -> F) -> impl Future<Output = Infallible>
    where
        T: AsRef<[u8]>,
        F: Future<Output = Result<Option<Credentials<T>>, Cause>>,
    {
        // Before the first poll, so that a call which is polled first does not find it stopped.
        let running = Running::start(self.route.shared);
        async move {
            let (route, shared) = (&self.route, running.shared());
            let mut link = 0..;
            let mut links = pin!(select_array(self.connectors.each_mut().map(|connector| {
                route.serve(link.next().unwrap_or_default(), connector, &fetch)
            })));
            let mut clock = C::Clock::default();
            poll_fn(|cx| {
                let now = C::Clock::now();
                shared.lock(|state| {
                    state.session.handle_time(now);
                    // Whatever needed attention so far is about to get it.
                    state.session.poll_attention();
                });
                let _ = links.as_mut().poll(cx);
                let alarm = shared.with(|state| state.end_poll(now, cx.waker()));
                if alarm != Instant::NEVER {
                    clock.wake_at(alarm, cx);
                }
                Poll::Pending
            })
            .await
        }
    }
}

impl<M: RawMutex> Route<'_, M> {
    /// Opens and closes one link as the core asks.
    async fn serve<T, F>(
        &self,
        link: usize,
        connector: &mut impl Connector,
        fetch: &impl Fn() -> F,
    ) -> Infallible
    where
        T: AsRef<[u8]>,
        F: Future<Output = Result<Option<Credentials<T>>, Cause>>,
    {
        loop {
            self.until_wanted(link, true).await;
            let connected = async {
                let credentials = fetch().await?;
                let mut connection = connector.connect(self.address).await?;
                let login = match &credentials {
                    Some(Credentials { user, password }) => {
                        let user = user.as_ref().map(T::as_ref);
                        self.login.with_credentials(user, password.as_ref())
                    }
                    None => self.login,
                };
                self.shared.lock(|state| state.session.handle_opened(link));
                let mut transfer = Transfer::new(self.shared, link);
                Ok(transfer.run(&login, connection.split()).await)
            };
            let cause = match select(connected, self.until_wanted(link, false)).await {
                Either::First(Ok(cause) | Err(cause)) => cause,
                // The core knows why it asked.
                Either::Second(()) => Cause::Unused,
            };
            let status = self.shared.lock(|state| {
                state.session.handle_closed(link, cause);
                state.session.status(link)
            });
            (self.on_disconnect)(status.cause.unwrap_or(cause));
            connector.disconnect();
        }
    }

    fn until_wanted(&self, link: usize, wanted: bool) -> impl Future<Output = ()> {
        until(self.shared, move |state| {
            (state.session.poll_link(link) == wanted).then_some(())
        })
    }
}

impl State<'_> {
    /// Acts on the deadlines, and gives the time of the next.
    fn end_poll(&mut self, now: Instant, waker: &Waker) -> Instant {
        if self.session.handle_timeout() {
            let next = self.waiting_room.expire(now);
            self.session.request_timeout(next);
        }
        shared::register(&mut self.runner, waker);
        if mem::take(&mut self.runner_yields) {
            waker.wake_by_ref();
        }
        self.runner_alarm = self.session.poll_timeout();
        self.runner_alarm
    }
}

/// Without a runner no deadline would ever pass, so calls must fail instead of waiting.
struct Running<'a, M: RawMutex>(&'a Shared<'a, M>);

impl<'a, M: RawMutex> Running<'a, M> {
    fn start(shared: &'a Shared<'a, M>) -> Self {
        shared.with(|state| state.session.start());
        Self(shared)
    }

    fn shared(&self) -> &'a Shared<'a, M> {
        self.0
    }
}

impl<M: RawMutex> Drop for Running<'_, M> {
    fn drop(&mut self) {
        self.0.with(|state| {
            state.session.stop();
            state.waiting_room.expire(Instant::NEVER);
        });
    }
}

impl<M: RawMutex> Drop for Route<'_, M> {
    fn drop(&mut self) {
        drop(Running(self.shared));
    }
}
