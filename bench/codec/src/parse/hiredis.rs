//! hiredis's reader, with callbacks that add to a sum and build no objects.
//!
//! Its API copies the input into a buffer of its own before it parses.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_longlong, c_void};
use std::ptr::{self, NonNull};

type Object = *mut c_void;
type Task = *const c_void;

/// `redisReplyObjectFunctions` of `hiredis/read.h`. hiredis skips those that are null.
#[repr(C)]
struct Callbacks {
    string: extern "C" fn(Task, *mut c_char, usize) -> Object,
    array: extern "C" fn(Task, usize) -> Object,
    integer: extern "C" fn(Task, c_longlong) -> Object,
    double_nil_bool_free: [Option<extern "C" fn()>; 4],
}

unsafe extern "C" {
    fn redisReaderCreateWithFunctions(callbacks: *const Callbacks) -> *mut c_void;
    fn redisReaderFree(reader: *mut c_void);
    fn redisReaderFeed(reader: *mut c_void, bytes: *const u8, len: usize) -> c_int;
    fn redisReaderGetReply(reader: *mut c_void, reply: *mut Object) -> c_int;
}

static CALLBACKS: Callbacks = Callbacks {
    string,
    array,
    integer,
    double_nil_bool_free: [None; 4],
};

thread_local! {
    static SUM: Cell<usize> = const { Cell::new(0) };
}

extern "C" fn string(_: Task, _: *mut c_char, len: usize) -> Object {
    add(len)
}

extern "C" fn array(_: Task, elements: usize) -> Object {
    add(elements)
}

extern "C" fn integer(_: Task, value: c_longlong) -> Object {
    add(value as usize)
}

fn add(value: usize) -> Object {
    SUM.set(SUM.get() + value);
    // hiredis never reads an object, but takes null to mean that memory ran out.
    ptr::dangling_mut()
}

pub struct Reader(NonNull<c_void>);

impl Reader {
    pub fn new() -> Self {
        // SAFETY: the callbacks have the layout that hiredis expects, and outlive the reader.
        let reader = unsafe { redisReaderCreateWithFunctions(&CALLBACKS) };
        Self(NonNull::new(reader).expect("memory for a reader"))
    }

    /// Parses `bytes`, and returns the sum of the values that they complete.
    pub fn feed(&mut self, bytes: &[u8]) -> usize {
        // SAFETY: the reader is live, and hiredis copies `bytes` before it returns.
        let status = unsafe { redisReaderFeed(self.0.as_ptr(), bytes.as_ptr(), bytes.len()) };
        assert_eq!(status, 0);
        loop {
            let mut reply = ptr::null_mut();
            // SAFETY: the reader is live, and `reply` may be written.
            let status = unsafe { redisReaderGetReply(self.0.as_ptr(), &mut reply) };
            assert_eq!(status, 0);
            if reply.is_null() {
                return SUM.take();
            }
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // SAFETY: the reader is live, and is not used again.
        unsafe { redisReaderFree(self.0.as_ptr()) }
    }
}
