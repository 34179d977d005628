//! Marks the key of a typed command that has only one, so that routing it takes no look-up.

use super::{ArgWriter, ToArg, ToArgs};

/// Whether to spend code on this for each type of command. Firmware has more time than flash, and
/// a page's own calls are not typed in Rust.
pub(super) const IS_WORTH_CODE: bool = cfg!(target_pointer_width = "64");

/// See [`ToArgs::sole_key`].
#[doc(hidden)]
pub struct SoleKey<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) only_reads: bool,
}

/// The only key of a command that a replica could answer.
pub(crate) struct ReadKey<K>(pub(crate) K);

/// The only key of a command that needs the primary.
pub(crate) struct WriteKey<K>(pub(crate) K);

macro_rules! marked_keys {
    ($($marker:ident: $only_reads:literal),*) => {$(
        impl<K: ToArg> ToArgs for $marker<K> {
            #[inline]
            fn write_args(&self, out: &mut ArgWriter<'_>) {
                self.0.write_arg(out);
            }

            #[inline]
            fn sole_key(&self) -> Option<SoleKey<'_>> {
                let bytes = self.0.at_hand()?;
                Some(SoleKey { bytes, only_reads: $only_reads })
            }
        }
    )*};
}

marked_keys!(ReadKey: true, WriteKey: false);
