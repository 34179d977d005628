//! What a call does with its reply.

use core::mem;

use super::{DecodeError, FromReply, Item};
use crate::Shape;

/// Turns one reply into a call's result. Unlike a [`FromReply`] type, it can hold a buffer or a
/// closure of the caller's.
pub trait Decode {
    /// The call's result.
    type Output;

    /// Takes the next item, and gives the result if that item was its last.
    fn feed(&mut self, item: Item<'_>) -> Result<Option<Self::Output>, DecodeError>;
}

/// Decodes a reply into a `T`.
pub struct Reply<T: FromReply> {
    state: T::State,
    shape: Shape,
}

impl<T: FromReply> Reply<T> {
    /// The decoder for a reply of this shape.
    #[inline]
    pub fn new(shape: Shape) -> Self {
        Self {
            state: T::State::default(),
            shape,
        }
    }
}

impl<T: FromReply> Decode for Reply<T> {
    type Output = T;

    #[inline]
    fn feed(&mut self, item: Item<'_>) -> Result<Option<T>, DecodeError> {
        let shape = mem::replace(&mut self.shape, Shape::Plain);
        T::feed(&mut self.state, item.shaped(shape))
    }
}
