//! The parts of a command, for callers that write one larger than their buffer.

/// What ends a bulk string's bytes.
pub const CRLF: &[u8] = b"\r\n";

/// A type byte, the digits of `usize::MAX`, and CR LF.
const CAPACITY: usize = 1 + (usize::MAX.ilog10() as usize + 1) + CRLF.len();

/// The line that opens a command (`*2\r\n`) or one of its arguments (`$3\r\n`).
#[derive(Clone, Copy, Debug)]
// Aligned, it is filled by words and not by a call to `memset`.
#[repr(align(4))]
pub struct Header {
    /// Filled from the back.
    bytes: [u8; CAPACITY],
    start: u8,
}

impl Header {
    /// Opens a command of `len` arguments, its name included.
    #[inline]
    pub fn array(len: usize) -> Self {
        Self::new(b'*', len)
    }

    /// Opens an argument of `len` bytes. Follow the bytes with [`CRLF`].
    #[inline]
    pub fn bulk(len: usize) -> Self {
        Self::new(b'$', len)
    }

    /// The line, with its CR LF.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.get(usize::from(self.start)..).unwrap_or(&[])
    }

    /// The length in decimal.
    #[inline]
    pub fn digits(&self) -> &[u8] {
        match self.as_bytes() {
            [_, digits @ .., _, _] => digits,
            _ => &[],
        }
    }

    /// Writes [`Header::array`] to the front of `out` if it fits, and gives the room behind it.
    #[inline]
    pub fn write_array(len: usize, out: &mut [u8]) -> Option<&mut [u8]> {
        Self::write(b'*', len, out)
    }

    /// Writes [`Header::bulk`] to the front of `out` if it fits, and gives the room behind it.
    #[inline]
    pub fn write_bulk(len: usize, out: &mut [u8]) -> Option<&mut [u8]> {
        Self::write(b'$', len, out)
    }

    /// Most lengths have one or two digits, for which a call to `memcpy` would cost the most.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn write(tag: u8, len: usize, out: &mut [u8]) -> Option<&mut [u8]> {
        let rest = match (len, out) {
            (0..10, [a, b, rest @ ..]) => {
                (*a, *b) = (tag, b'0' + len as u8);
                rest
            }
            (10..100, [a, b, c, rest @ ..]) => {
                let tens = (len * 205) >> 11;
                (*a, *b, *c) = (tag, b'0' + tens as u8, b'0' + (len - tens * 10) as u8);
                rest
            }
            (_, out) => {
                let header = Self::new(tag, len);
                let (line, rest) = out.split_at_mut_checked(header.as_bytes().len())?;
                line.copy_from_slice(header.as_bytes());
                return Some(rest);
            }
        };
        let [cr, lf, rest @ ..] = rest else {
            return None;
        };
        (*cr, *lf) = (b'\r', b'\n');
        Some(rest)
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn new(tag: u8, mut len: usize) -> Self {
        // Whichever byte comes before the digits is then the tag already.
        let mut bytes = [tag; CAPACITY];
        let [_, digits @ .., cr, lf] = &mut bytes;
        (*cr, *lf) = (b'\r', b'\n');
        let mut start = digits.len() as u8;
        for digit in digits.iter_mut().rev() {
            let tens = tenth(len);
            *digit = b'0' + (len - tens * 10) as u8;
            start -= 1;
            len = tens;
            if len == 0 {
                break;
            }
        }
        Self { bytes, start }
    }
}

/// `n / 10` by shifts, since a Cortex-M0 has neither a divider nor a wide multiplier.
#[inline]
fn tenth(n: usize) -> usize {
    // 0.8 is 0.110011… in binary, and each step doubles the length of that pattern.
    let mut estimate = (n >> 1) + (n >> 2);
    estimate += estimate >> 4;
    estimate += estimate >> 8;
    estimate += estimate >> 16;
    estimate += estimate >> 16 >> 16;
    estimate >>= 3;
    // The bits shifted out leave it at most one short.
    estimate + usize::from(n - estimate * 10 > 9)
}
