//! A link that one caller holds follows that caller's calls from node to node.

use super::{Cluster, Memory, NodeId, Route, Trip, dispatch::Step, redirects::Hop};
use crate::{
    Cause,
    session::{FrontEnd, Lease, Link, context::Context, link::Tenancy},
};

/// What keeps a link on its node while keys are watched there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pin {
    route: Route,
    /// The keys were found after an `ASK`, so each command needs `ASKING`.
    asks: bool,
    /// Nothing but `WATCH` itself has been sent.
    is_new: bool,
}

impl<M: Memory> Cluster<M> {
    /// The step of a leased call, whose keys are thought to be on `home`.
    pub(super) fn next_leased_step<F: FrontEnd>(
        &mut self,
        links: &mut [Link],
        cx: &mut Context<F>,
        lease: Lease,
        (route, trip): (Route, Trip),
        home: NodeId,
        is_paused: bool,
    ) -> Option<Step> {
        let id = lease.link();
        let (link, berth) = links.get_mut(id).zip(self.berths.get_mut(id))?;
        // A redirect ends a transaction, and the watch with it.
        if berth
            .pin
            .take_if(|_| trip.is_redirected())
            .is_some_and(|pin| !pin.is_new)
        {
            link.lose_watch(cx);
        }
        if link.tenancy == Tenancy::WatchLost {
            return Some(Step::Fail(link.status().cause.unwrap_or(Cause::Abandoned)));
        }
        if let Some(pin) = &mut berth.pin {
            pin.is_new = false;
            return Some(match route == pin.route || route == Route::ANY {
                true => Step::Send {
                    link: id,
                    asks: pin.asks,
                },
                false => Step::Fail(Cause::OtherSlot),
            });
        }
        let is_there = link.is_live() && (berth.node == home || route == Route::ANY);
        let is_next = !berth.is_busy && !is_paused && !link.serves_elders;
        if is_there && is_next && link.is_ready() {
            let asks = trip.hop == Hop::Asked;
            if link.tenancy == Tenancy::Watching {
                berth.pin = Some(Pin {
                    route,
                    asks,
                    is_new: true,
                });
            }
            return Some(Step::Send { link: id, asks });
        }
        cx.needs_steering |= berth.is_busy || link.has_backlog();
        berth.is_busy = true;
        if is_there || !is_next || link.has_backlog() {
            return Some(Step::Wait);
        }
        if !link.is_closed() {
            link.vacate(cx);
        } else if let Some(backoff) = self.may_dial(cx, home) {
            self.berths.get_mut(id)?.open(link, cx, home, backoff);
        }
        Some(Step::Wait)
    }
}
