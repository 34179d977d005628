//! Puts each call on the link of its node, in the order in which the calls of its slot were made.

use core::mem;

use super::{Atlas, Cluster, Memory, Node, NodeId, Route, Trip, redirects::Hop, route::Target};
use crate::{
    Cause, Instant,
    session::{
        CallId, FrontEnd, Link, MAIN_LINK, Request,
        context::Context,
        link::Tenancy,
        ring::{Caller, Index, Place, Queue},
    },
};

/// What becomes of a waiting call.
pub(super) enum Step {
    Send { link: usize, asks: bool },
    Wait,
    Fail(Cause),
}

impl Node {
    /// The link on which a call with this route can go out now.
    #[inline]
    fn open_link(&self, links: &[Link], route: Route) -> Option<usize> {
        let link = usize::from(self.link?);
        (links.get(link)?.is_ready() && self.gates & route.gates() == 0).then_some(link)
    }

    /// Gives a call a slot, unless this node has `taken` its share: a quarter of the ring is kept
    /// for the others, in case this one has stopped answering.
    #[inline]
    fn claim_share<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        request: &Request,
        taken: usize,
        since: Instant,
    ) -> Option<CallId> {
        let slots = cx.ring.slots().len();
        if self.is_passed_over {
            return None;
        } else if taken == 0 || taken < slots - slots.div_ceil(4) {
            return claim(cx, request);
        }
        // While the node is merely busy, keeping the line in order is fair, and costs no search.
        cx.holds_line = !cx.is_due(since.after(cx.patience()));
        self.is_passed_over = !cx.holds_line;
        cx.needs_steering |= self.is_passed_over;
        None
    }
}

impl<M: Memory> Cluster<M> {
    pub(super) fn submit<F: FrontEnd>(
        &mut self,
        links: &mut [Link],
        cx: &mut Context<F>,
        request: &Request,
    ) -> Option<CallId> {
        cx.holds_line = false;
        if cx.ring.is_full() {
            cx.watch_full_ring();
            return None;
        }
        let (route, mut is_awaited) = (request.terms.route, false);
        if request.terms.lease.is_none() && !cx.stopped {
            if links.get(MAIN_LINK)?.tenancy != Tenancy::Shared {
                return None;
            }
            let id = self.destination(links, cx, route, Trip::NEW);
            if let Some(node) = self.node_mut(id) {
                if let Some(link) = node.open_link(links, route) {
                    let link = links.get_mut(link)?;
                    let call = node.claim_share(cx, request, link.load(), link.last_active())?;
                    link.adopt(cx, call.index);
                    return Some(call);
                }
                is_awaited =
                    node.is_called || (node.waiting > 0 && node.gates & route.gates() != 0);
                if node.waiting == 0 {
                    node.waiting_since = cx.now;
                }
                let call =
                    node.claim_share(cx, request, node.waiting.into(), node.waiting_since)?;
                node.waiting += 1;
                return Some(self.hold_back(links, cx, call, is_awaited));
            }
        }
        let call = claim(cx, request)?;
        Some(self.hold_back(links, cx, call, is_awaited))
    }

    fn hold_back<F: FrontEnd>(
        &mut self,
        links: &mut [Link],
        cx: &mut Context<F>,
        call: CallId,
        is_awaited: bool,
    ) -> CallId {
        if let Some(slot) = cx.ring.get_mut(call.index) {
            slot.place = Place::Waiting;
        }
        cx.ring.push(&mut self.fresh, call.index);
        // Whatever the calls ahead of it are waiting for has been seen to.
        if !is_awaited {
            self.settle(links, cx);
            cx.needs_steering |= self.nodes().any(|(_, node)| node.is_passed_over);
        }
        call
    }

    #[inline]
    pub(super) fn destination<F: FrontEnd>(
        &mut self,
        links: &[Link],
        cx: &Context<F>,
        route: Route,
        trip: Trip,
    ) -> NodeId {
        let is_up = |id| self.node_ref(id).is_none_or(|node| node.outage.is_none());
        let known = match (trip.hop, route.target()) {
            (Hop::Asked, _) => Some(trip.node),
            (Hop::Moved, _) if is_up(trip.node) => Some(trip.node),
            (_, Target::Node(id)) => Some(id),
            (_, Target::Slot { slot, only_reads }) => self.owner(slot).map(|owner| {
                let replica = self.node_ref(owner).and_then(|node| node.replica);
                replica
                    .filter(|&id| only_reads && is_up(id))
                    .unwrap_or(owner)
            }),
            (_, Target::Any) => None,
        };
        known.unwrap_or_else(|| {
            let best = self.best_node(links, cx);
            self.guess_owner(route, best);
            best
        })
    }

    /// The node that is likeliest to answer soon.
    #[cold]
    pub(super) fn best_node<F: FrontEnd>(&self, links: &[Link], cx: &Context<F>) -> NodeId {
        let best = self.nodes().min_by_key(|(_, node)| {
            let link = node.link.and_then(|link| links.get(usize::from(link)));
            let retry_at = node.outage.map(|_| node.backoff.retry_at);
            let is_slow = link.is_some_and(|link| link.is_slow(cx));
            let is_ready = link.is_some_and(Link::is_ready);
            (retry_at, is_slow, node.role, !is_ready, link.is_none())
        });
        best.map_or(NodeId::NONE, |(id, _)| id)
    }

    /// Closes the gate behind each call that is on another link than its successors would take.
    /// It may yet come back, and must then go ahead of them.
    pub(super) fn find_strays<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        for slot in cx.ring.slots().iter().filter(|slot| slot.is_on_link()) {
            let terms = &slot.request.terms;
            let (None, Some(berth)) = (terms.lease, self.berths.get_mut(usize::from(slot.link)))
            else {
                continue;
            };
            berth.is_busy = true;
            // Its successors go to the slot's owner, and may be redirected to where it is.
            let visited = berth.node;
            self.guess_owner(terms.route, visited);
            for id in self
                .home_of(terms.route)
                .into_iter()
                .flat_map(|home| [home, visited])
            {
                match self.node_mut(id) {
                    Some(node) if node.link == Some(slot.link) => {
                        node.passed |= terms.route.gates()
                    }
                    Some(node) => {
                        node.gates |= terms.route.gates();
                        cx.needs_steering = true;
                    }
                    None => {}
                }
            }
        }
    }

    pub(super) fn dispatch_waiting<F: FrontEnd>(
        &mut self,
        links: &mut [Link],
        cx: &mut Context<F>,
    ) {
        let (mut returned, mut fresh) = (self.returned, self.fresh);
        (self.returned, self.fresh) = (Queue::EMPTY, Queue::EMPTY);
        // A call that leaves may come back, and must then go ahead of those that it left behind.
        let mut departed = 0;
        while let Some(index) = cx.ring.pop(&mut returned) {
            let shared = cx
                .ring
                .get(index)
                .filter(|slot| slot.request.terms.lease.is_none());
            let gates = shared.map_or(0, |slot| slot.request.terms.route.gates());
            match self.dispatch(links, cx, index) {
                Step::Wait if gates & departed != 0 => cx.ring.push(&mut self.fresh, index),
                Step::Wait => cx.ring.push(&mut self.returned, index),
                Step::Send { .. } => departed |= gates,
                Step::Fail(_) => {}
            }
        }
        while let Some(index) = cx.ring.pop(&mut fresh) {
            if let Step::Wait = self.dispatch(links, cx, index) {
                cx.ring.push(&mut self.fresh, index);
            }
        }
        for node in self.nodes_mut() {
            node.rejects = false;
        }
    }

    /// Takes a call's next step, and says which that was.
    fn dispatch<F: FrontEnd>(
        &mut self,
        links: &mut [Link],
        cx: &mut Context<F>,
        index: Index,
    ) -> Step {
        let step = self.next_step(links, cx, index);
        let step = step.unwrap_or(Step::Fail(Cause::UnknownNode));
        match step {
            Step::Wait => {}
            Step::Fail(cause) => {
                cx.fail(index, cause);
                cx.ring.retire(index);
            }
            Step::Send { link, asks } => {
                if let Some((link, slot)) = links.get_mut(link).zip(cx.ring.get_mut(index)) {
                    slot.asks = asks;
                    link.adopt(cx, index);
                    link.settle(cx);
                }
            }
        }
        step
    }

    /// `None` if the call's node is unknown.
    fn next_step<F: FrontEnd>(
        &mut self,
        links: &mut [Link],
        cx: &mut Context<F>,
        index: Index,
    ) -> Option<Step> {
        let slot = cx.ring.get_mut(index)?;
        (slot.place, slot.redirected) = (Place::Waiting, false);
        let (request, trip) = (slot.request, slot.trip);
        if slot.caller != Caller::Present || cx.stopped {
            return Some(Step::Fail(Cause::Stopped));
        }
        let route = match request.terms.lease {
            Some(_) => request.terms.route.to_primary(),
            None => request.terms.route,
        };
        let id = self.destination(links, cx, route, trip);
        let is_paused = trip.hop == Hop::Paused && !cx.is_due(self.resume_at);
        // The map may have changed since its redirect, and older calls go by the map.
        let home = self.home_of(route).and_then(|home| self.node_ref(home));
        let is_gated =
            trip.hop == Hop::Moved && home.is_some_and(|it| it.gates & route.gates() != 0);
        let node = self.node_mut(id)?;
        if cx.is_due(request.deadline) || node.rejects {
            return Some(Step::Fail(node.outage.unwrap_or(Cause::TimedOut)));
        }
        if let Some(lease) = request.terms.lease {
            return self.next_leased_step(links, cx, lease, (route, trip), id, is_paused);
        }
        // Later calls that are still on the link may be turned away too, and must then follow it.
        let is_followed = trip.hop == Hop::Paused && node.passed & route.gates() != 0;
        cx.needs_steering |= is_followed;
        if is_paused || is_followed || is_gated {
            node.gates |= route.gates();
        } else if let Some(link) = node.open_link(links, route) {
            let asks = trip.hop == Hop::Asked;
            self.guard_home(cx, route, id);
            return Some(Step::Send { link, asks });
        }
        node.waiting = node.waiting.saturating_add(1);
        // A link that came for a call behind a gate would be taken away again, without end.
        let is_free = node.gates & route.gates() == 0;
        if is_free && !mem::replace(&mut node.is_called, true) {
            self.provide(links, cx, id);
        }
        self.guard_home(cx, route, id);
        Some(Step::Wait)
    }

    /// Closes the gate at the slot's owner behind a call that a redirect sends to another `node`.
    fn guard_home<F: FrontEnd>(&mut self, cx: &mut Context<F>, route: Route, node: NodeId) {
        if let Some(home) = self.home_of(route).filter(|&home| home != node)
            && let Some(home) = self.node_mut(home)
        {
            home.gates |= route.gates();
            cx.needs_steering = true;
        }
    }

    /// Gives a slot that has no owner to `node`, so that its calls stay together.
    fn guess_owner(&mut self, route: Route, node: NodeId) {
        if let Target::Slot { slot, .. } = route.target()
            && self.owner(slot).is_none()
        {
            self.map.assign(slot..=slot, node.0);
        }
    }

    /// The node that new calls with this route go to, if they keep an order.
    fn home_of(&self, route: Route) -> Option<NodeId> {
        match route.target() {
            Target::Slot {
                only_reads: true, ..
            } if self.settings.replica_reads => None,
            Target::Slot { slot, .. } => self.owner(slot),
            Target::Node(id) => Some(id),
            Target::Any => None,
        }
    }
}

#[inline]
fn claim<F: FrontEnd>(cx: &mut Context<F>, request: &Request) -> Option<CallId> {
    let call = cx.ring.claim(request, request.terms.link() as u8)?;
    let slot = cx.ring.get_mut(call.index)?;
    (slot.trip, slot.asks, slot.redirected) = (Trip::NEW, false, false);
    Some(call)
}
