//! Where the links' buffers lie: in place on a device, and in pages of their own on a computer.

#[cfg(not(feature = "std"))]
pub(crate) use in_place::Storage;
#[cfg(feature = "std")]
pub(crate) use mapped::Storage;

#[cfg(not(feature = "std"))]
mod in_place {
    use crate::shared::Buffers;

    pub(crate) struct Storage<const TX: usize, const RX: usize, const LINKS: usize>(
        [([u8; TX], [u8; RX]); LINKS],
    );

    impl<const TX: usize, const RX: usize, const LINKS: usize> Storage<TX, RX, LINKS> {
        pub(crate) const EMPTY: Self = Self([([0; TX], [0; RX]); LINKS]);

        pub(crate) fn claim(&mut self) -> [Buffers<'_>; LINKS] {
            self.0.each_mut().map(|(tx, rx)| Buffers::new(tx, rx))
        }
    }
}

/// Unlike the heap's, mapped pages are neither cleared nor resident until they are used.
#[cfg(feature = "std")]
mod mapped {
    use std::alloc::{Layout, handle_alloc_error};

    use memmap2::MmapMut;

    use crate::shared::Buffers;

    /// Half a page. Allocators put large values just past the start of one, and AMD's Zen copies
    /// several times slower between places that lie almost alike in their pages.
    const SKEW: usize = 2048;

    pub(crate) struct Storage<const TX: usize, const RX: usize, const LINKS: usize>(
        Option<MmapMut>,
    );

    impl<const TX: usize, const RX: usize, const LINKS: usize> Storage<TX, RX, LINKS> {
        pub(crate) const EMPTY: Self = Self(None);

        pub(crate) fn claim(&mut self) -> [Buffers<'_>; LINKS] {
            let layout = Layout::new::<([u8; SKEW], [([u8; TX], [u8; RX]); LINKS])>();
            let pages = MmapMut::map_anon(layout.size());
            let pages = pages.unwrap_or_else(|_| handle_alloc_error(layout));
            let mut rest = &mut **self.0.insert(pages);
            let mut take = |len| rest.split_off_mut(..len).unwrap_or_default();
            take(SKEW);
            core::array::from_fn(|_| Buffers::new(take(TX), take(RX)))
        }
    }
}
