//! The way in: gives each frame to the one that it belongs to.

use core::mem;

use resp_nostd::Token;

use super::{Link, Phase, Wire};
use crate::{
    Cause,
    reply::Item,
    session::{CallId, Flow, FrontEnd, MAIN_LINK, Reader, context::Context},
};

/// A reply that is still arriving has its time anew with each this many bytes. A large value thus
/// gets through a slow link, and a trickle does not keep a call waiting.
const BYTES_PER_RENEWAL: usize = 1024;

/// Whose frame is being read. It is the connection's state, so no caller can leave it half done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    Between,
    /// A reply to the oldest call.
    Reply,
    /// The reply to one of the core's own commands.
    Errand,
    /// A message or a confirmation for the subscriptions.
    Notice,
}

impl Wire {
    /// Whether the oldest call has had part of its replies.
    pub(super) fn is_mid_reply(&self) -> bool {
        self.frame == Frame::Reply || self.commands_answered > 0
    }
}

impl Link {
    pub(in crate::session) fn handle_input<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        input: &mut &[u8],
        capacity: usize,
        reader: &mut impl Reader,
    ) {
        let (was_held, offered) = (mem::take(&mut self.wire.held), input.len());
        let mut owner = None;
        if offered > 0 && self.phase != Phase::Greeting && self.is_connected() {
            self.timer = cx.now;
        }
        while let Some(&type_byte) = input.first()
            && self.is_connected()
        {
            if owner.is_none() || self.wire.frame != Frame::Reply {
                owner = self.owner(cx, type_byte);
                if let Some(call) = owner
                    && !reader.reads(call)
                {
                    self.wire.held = true;
                    self.summon(cx, call);
                    break;
                }
                self.wire.reader_warned = false;
            }
            match self.wire.parser.parse_with(input, input.len() >= capacity) {
                Ok(Some(_)) if self.wire.parser.in_attribute() => {}
                Ok(Some(token)) => self.handle_token(cx, token, &mut owner, reader),
                Ok(None) => break,
                Err(_) => self.close(cx, Cause::Protocol),
            }
        }
        if self.wire.is_mid_reply() {
            self.note_progress(cx, offered - input.len());
        }
        if was_held && !self.wire.held {
            cx.attention = true;
        }
        self.settle(cx);
    }

    /// The waiting caller that the next token may belong to.
    fn owner<F: FrontEnd>(&self, cx: &Context<F>, type_byte: u8) -> Option<CallId> {
        match self.wire.frame {
            Frame::Reply => {}
            Frame::Between if type_byte != b'>' && !self.wire.errands.is_next() => {}
            _ => return None,
        }
        cx.ring.id(self.answering()?)
    }

    fn handle_token<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        token: Token<'_>,
        owner: &mut Option<CallId>,
        reader: &mut impl Reader,
    ) {
        let first = self.wire.frame == Frame::Between;
        let frame = match first {
            true => self.classify(cx, token),
            false => self.wire.frame,
        };
        let last = self.wire.parser.at_boundary();
        self.wire.frame = if last { Frame::Between } else { frame };
        let item = Item::new(token);
        match frame {
            Frame::Reply => {
                let flow = owner.map(|call| reader.read(call, item, last));
                if let Some(call) = owner.take_if(|_| flow != Some(Flow::More)) {
                    cx.ring.release(call.index);
                }
                if flow == Some(Flow::Poisoned) {
                    self.close(cx, Cause::Protocol);
                }
                if last {
                    self.finish_reply(cx, *owner);
                }
            }
            Frame::Errand => self.handle_errand_reply(cx, item, first, last),
            Frame::Notice => self.tell_subscriptions(cx, item, false, last),
            // The abandoned call's own replies, after all that was owed to others.
            Frame::Between if self.phase == Phase::Draining => self.close(cx, Cause::Abandoned),
            // A reply that nobody is owed: the order of all later ones would be in doubt.
            Frame::Between => self.close(cx, Cause::Protocol),
        }
    }

    fn classify<F: FrontEnd>(&self, cx: &Context<F>, token: Token<'_>) -> Frame {
        let frame = match self.answering() {
            _ if self.wire.errands.is_next() => Frame::Errand,
            Some(_) => Frame::Reply,
            None => Frame::Between,
        };
        // On a link that is kept for subscriptions, RESP2 sends notices as plain arrays.
        let is_kept = self.id() != MAIN_LINK && self.id() == cx.subscriber_link;
        match token {
            Token::Push(_) => Frame::Notice,
            Token::Array(_)
                if is_kept && frame != Frame::Reply && self.phase != Phase::Greeting =>
            {
                Frame::Notice
            }
            _ => frame,
        }
    }

    fn finish_reply<F: FrontEnd>(&mut self, cx: &mut Context<F>, owner: Option<CallId>) {
        self.failures = 0;
        self.wire.commands_answered += 1;
        if let Some(index) = self.wire.written.head()
            && let Some(slot) = cx.ring.get(index)
            && slot.request.terms.commands <= self.wire.commands_answered
        {
            self.wire.commands_answered = 0;
            self.wire.errands.handle_answered(index);
            cx.ring.pop(&mut self.wire.written);
            if owner.is_some() {
                cx.ring.release(index);
            }
            cx.ring.retire(index);
        }
    }

    #[cold]
    fn note_progress<F: FrontEnd>(&mut self, cx: &mut Context<F>, bytes: usize) {
        self.wire.bytes_read += bytes;
        if self.wire.bytes_read >= BYTES_PER_RENEWAL
            && let Some(call) = self.answering().and_then(|index| cx.ring.id(index))
        {
            self.wire.bytes_read = 0;
            cx.renew(call.index);
        }
    }
}
