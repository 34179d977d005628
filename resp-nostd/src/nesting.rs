//! Where a token stands in its frame, without a tree.

use crate::{MAX_LEN, ParseErrorKind as Kind, Token};

/// The most streamed aggregates (`*?`, `~?`, `%?`) that may be open at once. Counted aggregates
/// nest to any depth.
pub const MAX_STREAMED_DEPTH: usize = 4;

const MAP: u32 = 1 << 31;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Nesting {
    owed: u32,
    outer: [u32; MAX_STREAMED_DEPTH],
    depth: u8,
    in_map: bool,
    in_attribute: bool,
    rooted: bool,
    attribute_depth: u8,
    attribute_floor: u32,
}

impl Nesting {
    pub const fn new() -> Self {
        Self {
            owed: 0,
            outer: [0; MAX_STREAMED_DEPTH],
            depth: 0,
            in_map: false,
            in_attribute: false,
            rooted: false,
            attribute_depth: 0,
            attribute_floor: 0,
        }
    }

    pub fn at_boundary(&self) -> bool {
        self.owed == 0 && self.depth == 0
    }

    pub fn in_attribute(&self) -> bool {
        self.in_attribute
    }

    pub fn count(&mut self, token: &Token<'_>) -> Result<(), Kind> {
        let mut next = *self;
        if self.depth == self.attribute_depth && self.owed == self.attribute_floor {
            next.in_attribute = false;
        }
        if self.at_boundary() {
            next.rooted = false;
        }
        if self.owed == 0 {
            next.owed = 1 + u32::from(self.in_map);
        }
        let children = match *token {
            Token::Push(_) if next.rooted || next.in_attribute => return Err(Kind::NestedPush),
            Token::Array(Some(len)) | Token::Set(Some(len)) | Token::Push(len) => len,
            Token::Map(Some(pairs)) => pairs * 2,
            Token::Attribute(pairs) => {
                if !next.in_attribute {
                    next.in_attribute = true;
                    next.attribute_depth = next.depth;
                    next.attribute_floor = next.owed;
                }
                pairs * 2 + 1
            }
            _ => 0,
        };
        next.owed = (next.owed - 1).saturating_add(children);
        if next.owed > MAX_LEN {
            return Err(Kind::TooLong);
        }
        next.rooted |= !next.in_attribute;
        match token {
            Token::Array(None) | Token::Set(None) | Token::Map(None) => {
                let slot = next
                    .outer
                    .get_mut(usize::from(next.depth))
                    .ok_or(Kind::TooDeep)?;
                *slot = next.owed | if next.in_map { MAP } else { 0 };
                next.in_map = matches!(token, Token::Map(_));
                next.owed = 0;
                next.depth += 1;
            }
            Token::End => {
                next.depth = next.depth.wrapping_sub(1);
                let outer = self.outer.get(usize::from(next.depth));
                let outer = outer
                    .filter(|_| self.owed == 0)
                    .ok_or(Kind::UnexpectedEnd)?;
                next.owed = outer & !MAP;
                next.in_map = outer & MAP != 0;
            }
            _ => {}
        }
        *self = next;
        Ok(())
    }
}
