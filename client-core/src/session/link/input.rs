//! The way in: gives each frame to the one that it belongs to.

use core::mem;

use resp_nostd::Token;

use super::{Link, Phase};
use crate::{
    Cause,
    reply::Item,
    session::{CallId, FrontEnd, MAIN_LINK, Reader, context::Context},
};

/// Whose frame is being read. It is the connection's state, so no caller can leave it half done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    Between,
    /// The reply to the oldest written call.
    Reply,
    /// The reply to one of the core's own commands.
    Errand,
    /// A message or a confirmation for the subscriptions.
    Notice,
}

impl Link {
    #[inline]
    pub(in crate::session) fn handle_input<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        input: &mut &[u8],
        capacity: usize,
        reader: &mut impl Reader,
    ) {
        let was_held = mem::take(&mut self.held);
        while let Some(&type_byte) = input.first()
            && matches!(self.phase, Phase::Greeting | Phase::Ready | Phase::Draining)
        {
            let owner = self.owner(cx, type_byte);
            if let Some(call) = owner
                && !reader.reads(call)
            {
                self.held = true;
                cx.front_end.wake(call);
                self.watch_for_stall(cx);
                break;
            }
            self.reader_warned = false;
            if self.phase != Phase::Greeting {
                self.timer = cx.now;
            }
            let parsed = if input.len() < capacity {
                self.parser.parse(input)
            } else {
                self.parser.parse_piece(input)
            };
            match parsed {
                Ok(Some(_)) if self.parser.in_attribute() => {}
                Ok(Some(token)) => self.handle_token(cx, token, owner, reader),
                Ok(None) => break,
                Err(_) => self.close(cx, Cause::Protocol),
            }
        }
        cx.attention |= was_held && !self.held;
        self.settle(cx);
    }

    /// The waiting caller that the next token may belong to.
    #[inline]
    fn owner<F: FrontEnd>(&self, cx: &Context<F>, type_byte: u8) -> Option<CallId> {
        match self.frame {
            Frame::Reply => {}
            Frame::Between if type_byte != b'>' && !self.errands.is_next() => {}
            _ => return None,
        }
        cx.ring.id(self.written.head()?)
    }

    #[inline]
    fn handle_token<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        token: Token<'_>,
        owner: Option<CallId>,
        reader: &mut impl Reader,
    ) {
        let first = self.frame == Frame::Between;
        if first {
            self.frame = self.classify(token);
        }
        let (frame, last) = (self.frame, self.parser.at_boundary());
        if last {
            self.frame = Frame::Between;
        }
        let item = Item::new(token);
        match frame {
            Frame::Reply => {
                if let Some(call) = owner {
                    let item = match cx.ring.get(call.index) {
                        Some(slot) if first => item.shaped(slot.request.shape),
                        _ => item,
                    };
                    if reader.read(call, item, last).is_break() || last {
                        cx.ring.release(call);
                    }
                }
                if last && let Some(index) = cx.ring.pop(&mut self.written) {
                    cx.ring.retire(index);
                    self.errands.handle_answered(index);
                    self.failures = 0;
                }
            }
            Frame::Errand => self.handle_errand_reply(cx, item, first, last),
            Frame::Notice => self.handle_notice(cx, item, last),
            // A reply that nobody is owed: the order of all later ones would be in doubt.
            Frame::Between => self.close(cx, Cause::Protocol),
        }
    }

    #[inline]
    fn classify(&self, token: Token<'_>) -> Frame {
        // On a link that is kept for subscriptions, RESP2 sends notices as plain arrays.
        let arrays_are_notices = self.id() != MAIN_LINK && self.phase != Phase::Greeting;
        match token {
            Token::Push(_) => Frame::Notice,
            Token::Array(_) if arrays_are_notices => Frame::Notice,
            _ if self.errands.is_next() => Frame::Errand,
            _ if !self.written.is_empty() => Frame::Reply,
            _ => Frame::Between,
        }
    }
}
