//! The driver that the core's futures are compiled for.
//!
//! A future holds the state of each call that it makes, and has code to build, move and drop that at
//! every `await`. With the state behind one pointer, a page downloads that code once.

use alloc::boxed::Box;
use core::{
    pin::Pin,
    task::{self, Poll},
};

use resplet_core::{
    Error,
    command::{Driver, Exchange, Routed},
    session::{Lease, LinkStatus, Terms, Watch},
};

use super::Context;
use crate::driver::PageDriver;

type Inner<'a> = Routed<PageDriver<'a>>;

pub(super) struct Pending<'a> {
    cx: &'a Context,
    /// From its first poll on.
    inner: Option<Pin<Box<<Inner<'a> as Driver>::Pending>>>,
}

impl Context {
    pub(super) fn routed(&self) -> Inner<'_> {
        let driver = PageDriver {
            client: &self.client,
            task: self.task,
            lease: self.lease(),
        };
        Routed::new(driver).to_node(self.node)
    }
}

impl<'a> Driver for &'a Context {
    type Pending = Pending<'a>;

    fn begin(self) -> Pending<'a> {
        let (cx, inner) = (self, None);
        Pending { cx, inner }
    }

    fn of(pending: &Pending<'a>) -> Self {
        pending.cx
    }

    #[inline(never)]
    fn poll(
        pending: Pin<&mut Pending<'a>>,
        terms: &Terms,
        exchange: &mut dyn Exchange,
        waking: &mut task::Context<'_>,
    ) -> Poll<Result<(), Error>> {
        let Pending { cx, inner } = pending.get_mut();
        let inner = inner.get_or_insert_with(|| Box::pin(cx.routed().begin()));
        Inner::poll(inner.as_mut(), terms, exchange, waking)
    }

    fn status(self) -> LinkStatus {
        self.routed().status()
    }

    fn input_capacity(self) -> usize {
        self.routed().input_capacity()
    }

    fn check_out(self, shared_too: bool) -> Result<Lease, Error> {
        self.routed().check_out(shared_too)
    }

    fn check_in(self, lease: Lease) {
        self.routed().check_in(lease);
    }

    fn set_watching(self, lease: Lease, watching: bool) -> Watch {
        self.routed().set_watching(lease, watching)
    }

    fn abandon_watch(self, lease: Lease) {
        self.routed().abandon_watch(lease);
    }

    fn lease(self) -> Option<Lease> {
        self.rental.as_ref().map(|rental| rental.lease)
    }
}
