//! Where a token stands in its frame, without a tree.
//!
//! One counter holds the values that the frame still owes: each value takes one off, and each
//! aggregate header adds its elements. That is all that counted aggregates need, at any depth.
//! A streamed aggregate owes just its end marker, and remembers the count at which that may come.

use crate::types::Type;
use crate::{MAX_LEN, ParseErrorKind as Kind};

/// The most streamed aggregates (`*?`, `~?`, `%?`) that may be open at once. Counted aggregates
/// nest to any depth.
pub const MAX_STREAMED_DEPTH: usize = 4;

/// After an attribute at least the value that it describes is owed.
const NO_ATTRIBUTE: u32 = 0;

#[derive(Clone, Debug)]
pub(crate) struct Nesting {
    /// How many values must still come before the frame is complete.
    owed: u32,
    /// What is owed once the outermost open attribute has ended.
    attribute_floor: u32,
    /// Whether that attribute describes the frame as a whole, which may then be a push.
    attribute_leads: bool,
    streamed_depth: u8,
    /// For each open streamed aggregate, what is owed between two of its entries, shifted left to
    /// make room for a bit that is set for a map.
    streamed: [u32; MAX_STREAMED_DEPTH],
}

impl Nesting {
    pub const fn new() -> Self {
        Self {
            owed: 0,
            attribute_floor: NO_ATTRIBUTE,
            attribute_leads: false,
            streamed_depth: 0,
            streamed: [0; MAX_STREAMED_DEPTH],
        }
    }

    #[inline]
    pub fn at_boundary(&self) -> bool {
        self.owed == 0
    }

    #[inline]
    pub fn in_attribute(&self) -> bool {
        self.attribute_floor != NO_ATTRIBUTE
    }

    /// Whether the counter alone says where the next token stands.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.streamed_depth == 0 && self.attribute_floor == NO_ATTRIBUTE
    }

    /// Accounts for a value with `elements` more inside it, where [`Self::is_plain`] holds.
    #[inline(always)]
    pub fn count_plain(&mut self, elements: u32) -> Result<(), Kind> {
        let owed = self.owed.saturating_sub(1) + elements;
        if elements != 0 && owed > MAX_LEN {
            return Err(Kind::TooLong);
        }
        self.owed = owed;
        Ok(())
    }

    /// Accounts for a header, which `opens` a streamed aggregate or has the length `len`. After
    /// an error nothing has changed.
    #[inline(never)]
    pub fn count(&mut self, ty: Type, opens: bool, len: u32) -> Result<(), Kind> {
        let mut owed = self.owed;
        let mut depth = usize::from(self.streamed_depth);
        let in_attribute = self.in_attribute() && owed > self.attribute_floor;
        let at_root = owed == 0 || (owed == self.attribute_floor && self.attribute_leads);

        // With none open, the stream itself acts as a streamed array of frames.
        let innermost = self
            .streamed
            .get(depth.wrapping_sub(1))
            .map_or(0, |&entry| entry);
        let between_entries = owed == innermost >> 1;
        if ty == Type::End {
            if depth == 0 || !between_entries {
                return Err(Kind::UnexpectedEnd);
            }
            depth -= 1;
        } else if between_entries {
            // A new entry begins: one value, or two in a map.
            owed += 1 + (innermost & 1);
        }

        let floor = owed;
        let elements = match ty {
            _ if opens => 1,
            Type::Push if !at_root => return Err(Kind::NestedPush),
            Type::Array | Type::Set | Type::Push => len,
            Type::Map => 2 * len,
            // The value that it describes is still to come.
            Type::Attribute => 2 * len + 1,
            _ => 0,
        };
        owed = (owed - 1).saturating_add(elements);
        if elements != 0 && owed > MAX_LEN {
            return Err(Kind::TooLong);
        }
        if opens {
            *self.streamed.get_mut(depth).ok_or(Kind::TooDeep)? =
                owed << 1 | u32::from(ty == Type::Map);
            depth += 1;
        }

        // An attribute is forgotten one token late, so that its last token still counts as inside.
        if !in_attribute {
            self.attribute_floor = if ty == Type::Attribute {
                floor
            } else {
                NO_ATTRIBUTE
            };
            self.attribute_leads = at_root;
        }
        self.owed = owed;
        self.streamed_depth = depth as u8;
        Ok(())
    }
}
