//! What a command can be made of.

/// Any number of a command's arguments.
///
/// Text, bytes and integers are one argument each. A tuple, an array or a slice is its elements in
/// order, and `None` is no argument. A lone `u8` is not accepted, because `[u8]` is one string.
///
/// ```
/// use resp_nostd::{Arguments, Sink, encode};
///
/// struct Seconds(u32);
///
/// impl Arguments for Seconds {
///     fn write_to(&self, sink: &mut impl Sink) {
///         ("EX", self.0).write_to(sink);
///     }
/// }
///
/// let mut buffer = [0; 64];
/// let len = encode(&mut buffer, ("GETEX", "k", Some(Seconds(60))))?;
/// assert_eq!(&buffer[..len], b"*4\r\n$5\r\nGETEX\r\n$1\r\nk\r\n$2\r\nEX\r\n$2\r\n60\r\n");
/// # Ok::<(), resp_nostd::BufferTooSmall>(())
/// ```
pub trait Arguments {
    /// Hands each argument to `sink`. The encoder calls this once to measure and once to write, so
    /// it must give the same arguments each time.
    fn write_to(&self, sink: &mut impl Sink);
}

/// Takes a command's arguments, one a call.
pub trait Sink {
    /// An argument of any bytes.
    fn bytes(&mut self, bytes: &[u8]);

    /// An argument that is a decimal integer.
    fn integer(&mut self, negative: bool, magnitude: u64);
}

impl Arguments for [u8] {
    #[inline(always)]
    fn write_to(&self, sink: &mut impl Sink) {
        sink.bytes(self);
    }
}

impl Arguments for str {
    #[inline(always)]
    fn write_to(&self, sink: &mut impl Sink) {
        sink.bytes(self.as_bytes());
    }
}

impl<T: Arguments> Arguments for [T] {
    #[inline(always)]
    fn write_to(&self, sink: &mut impl Sink) {
        for element in self {
            element.write_to(sink);
        }
    }
}

impl<T, const N: usize> Arguments for [T; N]
where
    [T]: Arguments,
{
    #[inline(always)]
    fn write_to(&self, sink: &mut impl Sink) {
        self.as_slice().write_to(sink);
    }
}

impl<T: Arguments> Arguments for Option<T> {
    #[inline(always)]
    fn write_to(&self, sink: &mut impl Sink) {
        self.as_slice().write_to(sink);
    }
}

impl<T: Arguments + ?Sized> Arguments for &T {
    #[inline(always)]
    fn write_to(&self, sink: &mut impl Sink) {
        T::write_to(self, sink);
    }
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Arguments for $integer {
            #[inline(always)]
            fn write_to(&self, sink: &mut impl Sink) {
                sink.integer((*self as i128) < 0, self.abs_diff(0) as u64);
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 isize u16 u32 u64 usize);

macro_rules! tuple {
    ($($element:ident $index:tt)*) => {
        impl<$($element: Arguments),*> Arguments for ($($element,)*) {
            #[inline(always)]
            fn write_to(&self, sink: &mut impl Sink) {
                $(self.$index.write_to(sink);)*
            }
        }
    };
}

tuple!(A 0);
tuple!(A 0 B 1);
tuple!(A 0 B 1 C 2);
tuple!(A 0 B 1 C 2 D 3);
tuple!(A 0 B 1 C 2 D 3 E 4);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
