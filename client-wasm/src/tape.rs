//! The way out: values laid flat, for `ts/tape.ts` to build.
//!
//! A tape is a list of `[tag, payload]` entries, a run of text and a run of bytes. Each value
//! starts with [`Tag::Start`], and its items follow depth first. An item with text or bytes takes
//! the next `payload` units of that run. Text is valid UTF-8, counted in UTF-16 units, so that
//! JavaScript decodes it once and slices it.

use resplet_core::reply::{Chunk, Item};
use wasm_bindgen::prelude::*;

/// What each element of a list or a map adds to a reply's size, beside the bytes of its string.
const ELEMENT_SIZE: u64 = 8;

/// The most memory that an empty tape keeps for each of its parts.
const KEPT_CAPACITY: usize = 1 << 20;

/// What an entry is. The tags up to `Error` take text.
#[wasm_bindgen]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    Text,
    /// An integer beyond 32 bits, or a double.
    Number,
    /// An integer that a number would not hold exactly, or a big number.
    BigInt,
    Error,
    Bytes,
    Integer,
    Null,
    Boolean,
    /// The payload is its length, or -1 if it runs to an `End`.
    List,
    Map,
    End,
    /// The payload is the id of the call or the subscription.
    Start,
    /// In place of a value; the payload is its size.
    TooLarge,
    /// In place of a value.
    NotText,
}

/// A place on a tape.
#[derive(Clone, Copy, Default)]
struct Mark {
    entries: usize,
    text: usize,
    bytes: usize,
}

/// The value that is being written.
struct Open {
    id: u32,
    start: Mark,
    binary: bool,
    size: u64,
    /// How much of a string has come in earlier chunks.
    partial: usize,
    not_text: bool,
}

#[derive(Default)]
pub struct Tape {
    entries: Vec<[u32; 2]>,
    text: Vec<u8>,
    bytes: Vec<u8>,
    open: Option<Open>,
    max_size: u64,
}

impl Tape {
    pub fn new(max_size: u32) -> Self {
        Self {
            max_size: max_size.into(),
            ..Self::default()
        }
    }

    /// Whose value is half written.
    pub fn open_id(&self) -> Option<u32> {
        self.open.as_ref().map(|open| open.id)
    }

    pub fn has_values(&self) -> bool {
        self.complete().entries > 0
    }

    pub fn start(&mut self, id: u32, binary: bool) {
        self.open = Some(Open {
            id,
            start: self.end(),
            binary,
            size: 0,
            partial: 0,
            not_text: false,
        });
        self.entries.push([Tag::Start as u32, id]);
    }

    #[inline]
    pub fn push(&mut self, item: Item<'_>) {
        let whole = |bytes| Chunk { bytes, last: true };
        match item {
            Item::Bytes(chunk) => self.string(Tag::Text, chunk),
            Item::Integer(value) => match i32::try_from(value) {
                Ok(small) => self.entry(Tag::Integer, small.cast_unsigned()),
                Err(_) => self.long_integer(value),
            },
            Item::Null => self.entry(Tag::Null, 0),
            Item::Boolean(value) => self.entry(Tag::Boolean, value.into()),
            Item::List(len) => self.entry(Tag::List, len.unwrap_or(u32::MAX)),
            Item::Map(len) => self.entry(Tag::Map, len.unwrap_or(u32::MAX)),
            Item::End => self.entry(Tag::End, 0),
            Item::Double(text) => self.rare_string(Tag::Number, whole(text)),
            Item::BigNumber(text) => self.rare_string(Tag::BigInt, whole(text)),
            Item::Error(Chunk { bytes, last }) => self.error(bytes, last),
        }
    }

    pub fn push_string(&mut self, bytes: &[u8]) {
        self.rare_string(Tag::Text, Chunk { bytes, last: true });
    }

    /// Counts a string that was too large to keep.
    pub fn skip_string(&mut self, len: usize) {
        if let Some(open) = &mut self.open {
            open.size += len as u64 + ELEMENT_SIZE;
        }
    }

    /// Completes the value, or puts in its place the reason why it cannot be had.
    #[inline]
    pub fn finish(&mut self) {
        let Some(open) = self.open.take() else { return };
        let size = open.size.saturating_sub(ELEMENT_SIZE);
        let failure = match open.not_text {
            _ if size > self.max_size => [Tag::TooLarge as u32, size.min(u32::MAX.into()) as u32],
            true => [Tag::NotText as u32, 0],
            false => return,
        };
        self.truncate(open.start);
        self.entries.extend([[Tag::Start as u32, open.id], failure]);
    }

    /// Forgets the value that is half written.
    pub fn abandon(&mut self) {
        if let Some(open) = self.open.take() {
            self.truncate(open.start);
        }
    }

    /// Shows the complete values to `read`, and drops them.
    pub fn drain(&mut self, read: impl FnOnce(&[u32], &[u8], &[u8])) {
        let complete = self.complete();
        read(
            self.entries[..complete.entries].as_flattened(),
            &self.text[..complete.text],
            &self.bytes[..complete.bytes],
        );
        drop_front(&mut self.entries, complete.entries);
        drop_front(&mut self.text, complete.text);
        drop_front(&mut self.bytes, complete.bytes);
        if let Some(open) = &mut self.open {
            open.start = Mark::default();
        }
    }

    #[inline]
    fn entry(&mut self, tag: Tag, payload: u32) {
        if let Some(open) = &mut self.open
            && open.admit(ELEMENT_SIZE, self.max_size)
        {
            self.entries.push([tag as u32, payload]);
        }
    }

    #[inline(always)]
    fn string(&mut self, tag: Tag, Chunk { bytes, last }: Chunk<'_>) {
        let Some(open) = &mut self.open else { return };
        let size = bytes.len() as u64 + if last { ELEMENT_SIZE } else { 0 };
        if !open.admit(size, self.max_size) {
            return;
        }
        let binary = open.binary && tag == Tag::Text;
        let run = if binary {
            &mut self.bytes
        } else {
            &mut self.text
        };
        run.extend_from_slice(bytes);
        let len = open.partial + bytes.len();
        open.partial = if last { 0 } else { len };
        if last && binary {
            self.entries.push([Tag::Bytes as u32, len as u32]);
        } else if last {
            match utf16_len(&run[run.len() - len..]) {
                Some(units) => self.entries.push([tag as u32, units as u32]),
                None => open.not_text = true,
            }
        }
    }

    #[inline(never)]
    fn rare_string(&mut self, tag: Tag, chunk: Chunk<'_>) {
        self.string(tag, chunk);
    }

    #[inline(never)]
    fn long_integer(&mut self, value: i64) {
        let exact = value.unsigned_abs() < 1 << 53;
        let tag = if exact { Tag::Number } else { Tag::BigInt };
        let mut digits = itoa::Buffer::new();
        let bytes = digits.format(value).as_bytes();
        self.rare_string(tag, Chunk { bytes, last: true });
    }

    /// An error may quote a binary key, and must still arrive with its code.
    #[cold]
    fn error(&mut self, bytes: &[u8], last: bool) {
        let text = String::from_utf8_lossy(bytes);
        let bytes = text.as_bytes();
        self.rare_string(Tag::Error, Chunk { bytes, last });
    }

    fn end(&self) -> Mark {
        Mark {
            entries: self.entries.len(),
            text: self.text.len(),
            bytes: self.bytes.len(),
        }
    }

    fn complete(&self) -> Mark {
        self.open.as_ref().map_or(self.end(), |open| open.start)
    }

    fn truncate(&mut self, mark: Mark) {
        self.entries.truncate(mark.entries);
        self.text.truncate(mark.text);
        self.bytes.truncate(mark.bytes);
    }
}

impl Open {
    /// Counts `size`, and says whether the value is still worth keeping.
    #[inline]
    fn admit(&mut self, size: u64, max_size: u64) -> bool {
        self.size += size;
        // The value itself is not an element.
        self.size <= max_size + ELEMENT_SIZE
    }
}

fn drop_front<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..count);
    items.shrink_to(KEPT_CAPACITY / size_of::<T>());
}

/// The length of `bytes` as a JavaScript string, if they are text.
#[inline]
fn utf16_len(bytes: &[u8]) -> Option<usize> {
    if bytes.is_ascii() {
        return Some(bytes.len());
    }
    str::from_utf8(bytes).ok()?;
    // A character has one byte that is not a continuation, and a second unit if it has four bytes.
    let units = |&byte: &u8| usize::from(byte & 0xc0 != 0x80) + usize::from(byte >= 0xf0);
    Some(bytes.iter().map(units).sum())
}
