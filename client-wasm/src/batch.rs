//! The way in: the calls of one microtask, as `ts/stage.ts` lays them out.
//!
//! A batch is a list of three-word rows and a run of bytes. A call is the row `[id, reply form,
//! argument count]`, then one row `[kind, start, end]` for each argument, which names its bytes.

use std::{ops::Range, rc::Rc};

use resp_nostd::{Arguments, Sink};
use resplet_core::{
    InvalidArgument, Shape,
    args::{ArgWriter, Millis, ToArg, ToArgs},
    command::check_raw,
};
use wasm_bindgen::prelude::*;

use crate::time;

/// What an argument's bytes are.
#[wasm_bindgen]
pub enum Staged {
    /// The argument itself.
    Bytes,
    /// A number of milliseconds, as a little-endian `f64`.
    Millis,
}

/// How a reply is to be read: one of the shapes, plus `Binary` if its strings stay bytes.
#[wasm_bindgen]
pub enum Form {
    Plain = 0,
    Boolean = 1,
    Pairs = 2,
    /// The command is the caller's own, so the core vets it and chooses the shape.
    Raw = 3,
    Binary = 4,
}

type Row = [u32; 3];

struct Batch {
    words: Vec<u32>,
    bytes: Vec<u8>,
}

/// One call. It keeps its batch until it ends, in case the core asks for its arguments again.
pub struct Call {
    /// JavaScript's name for it.
    pub id: u32,
    form: u32,
    /// Known once it has been [checked](Self::check).
    pub shape: Shape,
    batch: Rc<Batch>,
    rows: Range<usize>,
}

/// The calls of a batch, in order.
pub fn calls(words: Vec<u32>, bytes: Vec<u8>) -> impl Iterator<Item = Call> {
    let batch = Rc::new(Batch { words, bytes });
    let mut next = 0;
    std::iter::from_fn(move || {
        let &[id, form, count] = batch.rows().get(next)?;
        let rows = next + 1..next + 1 + count as usize;
        next = rows.end;
        let batch = Rc::clone(&batch);
        Some(Call {
            id,
            form,
            shape: Shape::Plain,
            batch,
            rows,
        })
    })
}

impl Batch {
    fn rows(&self) -> &[Row] {
        self.words.as_chunks().0
    }

    fn bytes(&self, &[_, start, end]: &Row) -> &[u8] {
        &self.bytes[start as usize..end as usize]
    }

    /// The duration in this row, if that is what it holds.
    fn millis(&self, row: &Row) -> Option<Result<Millis, InvalidArgument>> {
        if row[0] != Staged::Millis as u32 {
            return None;
        }
        let number = f64::from_le_bytes(*self.bytes(row).first_chunk()?);
        Some(time::duration(number).map(Millis))
    }
}

impl Call {
    pub fn is_binary(&self) -> bool {
        self.form & Form::Binary as u32 != 0
    }

    /// Checks the arguments, and settles the shape of the reply.
    pub fn check(&mut self) -> Result<(), InvalidArgument> {
        for row in self.rows() {
            self.batch.millis(row).transpose()?;
        }
        self.shape = match self.form & !(Form::Binary as u32) {
            form if form == Form::Plain as u32 => Shape::Plain,
            form if form == Form::Boolean as u32 => Shape::Boolean,
            form if form == Form::Pairs as u32 => Shape::Pairs,
            _ => check_raw(self)?,
        };
        Ok(())
    }

    fn rows(&self) -> &[Row] {
        &self.batch.rows()[self.rows.clone()]
    }
}

impl ToArgs for Call {
    fn write_args(&self, out: &mut ArgWriter<'_>) {
        out.list_with(self.rows(), 1, |row, out| match self.batch.millis(row) {
            None => out.bytes(self.batch.bytes(row)),
            Some(Ok(millis)) => millis.write_arg(out),
            Some(Err(reason)) => out.refuse(reason),
        });
    }

    fn encode_whole(&self, buffer: &mut [u8]) -> Option<usize> {
        let rows = self.rows();
        let is_plain = rows.iter().all(|row| row[0] == Staged::Bytes as u32);
        is_plain.then(|| resp_nostd::encode(buffer, Plain(self)).ok())?
    }
}

/// A call that has no argument but bytes.
struct Plain<'a>(&'a Call);

impl Arguments for Plain<'_> {
    #[inline(always)]
    fn write_to(&self, sink: &mut impl Sink) {
        for row in self.0.rows() {
            sink.bytes(self.0.batch.bytes(row));
        }
    }
}
