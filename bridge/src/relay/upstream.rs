//! The direction from the page to the server: the login, then the requests.

use std::borrow::Cow;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until, timeout};

use super::gather::Gathering;
use super::socket::{FromPage, ToPage};
use crate::auth::{Authentication, Fingerprint, LoginError, fingerprint};
use crate::backend::{Address, Stream};
use crate::census::Visit;
use crate::ending::{Dismissal, Ending};
use crate::filter::refusal::Refusal;
use crate::filter::{Interception, Judge, Login, Pause, RequestFilter, Rights};
use crate::request::BadRequest;
use crate::server::Shared;

const WELCOME: &[u8] = b"+OK\r\n";

/// The server's end of this direction.
pub struct Outlet {
    pub to_server: WriteHalf<Gathering>,
    refusals: Sender<Refusal>,
    output: Vec<u8>,
}

impl Outlet {
    pub fn new(
        to_server: WriteHalf<Gathering>,
        refusals: Sender<Refusal>,
        output: Vec<u8>,
    ) -> Self {
        Self {
            to_server,
            refusals,
            output,
        }
    }

    /// Sends what has been put by, and then `more`.
    async fn flush(&mut self, more: &[u8]) {
        let output = match std::mem::take(&mut self.output) {
            put_by if put_by.is_empty() => Cow::Borrowed(more),
            put_by => [&put_by, more].concat().into(),
        };
        // A server that is gone may have left replies. The other direction ends the relay, once
        // it has delivered them.
        if !output.is_empty() && self.to_server.write_all(&output).await.is_ok() {
            let _ = self.to_server.flush().await;
        }
    }

    async fn refuse(&mut self, refusal: Refusal) {
        // Only the answers to earlier stand-ins make room, so those must be on their way.
        if self.refusals.capacity() == 0 {
            self.flush(&[]).await;
        }
        self.output.extend_from_slice(refusal.stand_in());
        // Fails only when no more replies are delivered.
        let _ = self.refusals.send(refusal).await;
    }
}

pub struct Upstream<'a> {
    from_page: &'a mut FromPage,
    pub to_page: &'a ToPage,
    pub visit: &'a Visit,
    pub shared: &'a Shared,
    filter: RequestFilter<'a>,
    /// What the page has sent, of which the first `taken` bytes are dealt with.
    input: Vec<u8>,
    taken: usize,
    /// When the filter was last given its allowance.
    refilled: Instant,
    logged_in_with: Option<Fingerprint>,
}

impl<'a> Upstream<'a> {
    pub fn new(
        from_page: &'a mut FromPage,
        to_page: &'a ToPage,
        visit: &'a Visit,
        shared: &'a Shared,
    ) -> Self {
        let settings = &shared.settings;
        let rights = match &shared.authentication {
            Authentication::None => Rights::Local,
            _ if settings.anonymous.is_empty() => Rights::Stranger,
            _ => Rights::Scoped(settings.anonymous.clone()),
        };
        let (judge, limits) = (Judge::new(&settings.policy, rights), &settings.limits);
        let allowance = settings.commands_per_second();
        Self {
            from_page,
            to_page,
            visit,
            shared,
            filter: RequestFilter::new(judge, limits.request_size, limits.held_size, allowance),
            input: Vec::new(),
            taken: 0,
            refilled: Instant::now(),
            logged_in_with: None,
        }
    }

    /// Dials the server, after the login if one is due. If that came in a `HELLO`, it also gives
    /// what the server must be sent of it.
    pub async fn enter(&mut self, node: Option<&Address>) -> Result<(Stream, Vec<u8>), Ending> {
        let (visit, shared) = (self.visit, self.shared);
        let enter = async {
            if !matches!(self.filter.judge.rights, Rights::Stranger) {
                return Ok((shared.backends.connect(node, None).await?, Vec::new()));
            }
            let login = timeout(shared.settings.limits.handshake, self.await_login()).await;
            let login = login.or(Err(Ending::Drained(Dismissal::NoLogin)))??;
            let error = match self.dial_for(&login, node).await {
                Ok(server) => {
                    if login.hello.is_none() {
                        self.answer(WELCOME).await?;
                    }
                    return Ok((server, login.hello.unwrap_or_default()));
                }
                Err(LoginError::Ending(ending)) => return Err(ending),
                Err(LoginError::Wrong(reason)) => format!("-WRONGPASS {reason}\r\n"),
            };
            let _ = self.answer(error.as_bytes()).await;
            Err(Ending::Drained(Dismissal::WrongLogin))
        };
        tokio::select! {
            outcome = enter => outcome,
            dismissal = visit.dismissed() => Err(Ending::Drained(dismissal)),
        }
    }

    /// Until something has been forwarded, a reply needs no server to keep its place.
    async fn answer(&mut self, reply: &[u8]) -> Result<(), Ending> {
        super::deliver(reply, self.to_page, self.visit, self.shared).await
    }

    async fn await_login(&mut self) -> Result<Login, Ending> {
        loop {
            match self.advance().1? {
                Pause::Intercepted(Interception::Login(login)) => return Ok(login),
                Pause::Intercepted(Interception::Refusal(Refusal::Command(reply))) => {
                    self.answer(&reply).await?;
                }
                Pause::Spent => self.refill().await,
                _ => self.read().await?,
            }
        }
    }

    async fn dial_for(
        &mut self,
        login: &Login,
        node: Option<&Address>,
    ) -> Result<Stream, LoginError> {
        let backends = &self.shared.backends;
        if let Authentication::PassThrough = self.shared.authentication {
            let server = backends.connect(node, Some(&login.credentials)).await?;
            let user = login.credentials.user.as_deref().unwrap_or(b"default");
            self.visit.identify(&String::from_utf8_lossy(user), None);
            self.filter.judge.rights = Rights::ServerUser;
            self.logged_in_with = Some(fingerprint(&login.credentials));
            return Ok(server);
        }
        self.accept_token(login).await?;
        Ok(backends.connect(node, None).await?)
    }

    async fn accept_token(&mut self, login: &Login) -> Result<(), LoginError> {
        match (&self.logged_in_with, &self.shared.authentication) {
            // A client repeats its login when the server turns out to have no HELLO.
            (Some(first), _) if *first == fingerprint(&login.credentials) => Ok(()),
            // Subscriptions would outlive the rights under which they were made.
            (Some(_), _) => Err(LoginError::wrong(
                "a connection has one login; open another",
            )),
            (None, Authentication::Tokens(verifier)) => {
                let mut token = verifier.verify(&login.credentials.password).await?;
                token.grants.extend(&self.shared.settings.anonymous);
                self.visit.identify(&token.subject, Some(token.expires));
                self.filter.judge.rights = Rights::Scoped(token.grants);
                self.logged_in_with = Some(fingerprint(&login.credentials));
                Ok(())
            }
            (None, _) => Err(LoginError::wrong("the bridge takes no logins")),
        }
    }

    /// Forwards until the page ends the connection, or until it can be drained.
    pub async fn forward(&mut self, outlet: &mut Outlet) -> Result<(), Ending> {
        let visit = self.visit;
        let mut dismissed = std::pin::pin!(visit.dismissed());
        loop {
            let (passed, pause) = self.advance();
            match pause {
                Ok(Pause::Intercepted(_)) => outlet.output.extend_from_slice(passed),
                _ => outlet.flush(passed).await,
            }
            match pause? {
                Pause::NeedMore if self.filter.is_draining => self.read().await?,
                Pause::NeedMore => tokio::select! {
                    biased;
                    _ = &mut dismissed => {}
                    outcome = self.read() => outcome?,
                },
                Pause::Spent => Box::pin(self.refill()).await,
                Pause::Intercepted(Interception::Refusal(refusal)) => {
                    self.shared.metrics.refusals.inc();
                    outlet.refuse(refusal).await;
                }
                Pause::Intercepted(Interception::Login(login)) => {
                    Box::pin(self.answer_login(login, outlet)).await;
                }
                Pause::AtRest => {
                    outlet.refuse(Refusal::Rest).await;
                    outlet.flush(&[]).await;
                    return Ok(());
                }
            }
        }
    }

    async fn answer_login(&mut self, login: Login, outlet: &mut Outlet) {
        let error = match self.accept_token(&login).await {
            Ok(()) => match login.hello {
                Some(hello) => return outlet.output.extend_from_slice(&hello),
                None => return outlet.refuse(Refusal::Command(WELCOME.into())).await,
            },
            Err(LoginError::Wrong(reason)) => format!("WRONGPASS {reason}"),
            Err(LoginError::Ending(ending)) => format!("TRYAGAIN {ending}"),
        };
        outlet.refuse(Refusal::error(&error)).await;
        self.visit.dismiss(Dismissal::WrongLogin);
    }

    /// Filters what has been read, up to the next pause, and gives what the server must get of it.
    fn advance(&mut self) -> (&[u8], Result<Pause, BadRequest>) {
        let (mut input, allowance) = (&self.input[self.taken..], self.filter.allowance);
        self.filter.is_draining = self.visit.is_dismissed();
        let outcome = self.filter.filter(&mut input);
        self.taken = self.input.len() - input.len();
        self.shared
            .metrics
            .commands
            .inc_by(allowance - self.filter.allowance);
        self.visit.set_blocked(self.filter.judge.may_be_blocked());
        outcome
    }

    async fn read(&mut self) -> Result<(), Ending> {
        if self.taken > 0 {
            // A new allocation, so that an idle connection has none.
            self.input = self.input[std::mem::take(&mut self.taken)..].to_vec();
        }
        let before = self.input.len();
        let ping = self.from_page.read(&mut self.input).await?;
        let received = self.input.len() - before;
        if received > 0 {
            self.visit.received.add(received);
            self.shared.metrics.received_bytes.inc_by(received as u64);
        }
        if let Some(payload) = ping {
            // If the page is gone, the next read says so.
            let _ = Box::pin(self.to_page.pong(&payload)).await;
        }
        Ok(())
    }

    async fn refill(&mut self) {
        sleep_until(self.refilled + Duration::from_secs(1)).await;
        self.refilled = Instant::now();
        self.filter.allowance = self.shared.settings.commands_per_second();
    }
}
