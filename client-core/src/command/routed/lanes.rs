//! The parts of one call that are in flight: a few in its future or, with a heap, many.

use core::pin::Pin;

use pin_project_lite::pin_project;

use super::{Routes, scatter::Part};

pin_project! {
    /// Room for one part.
    pub(super) struct Lane<D: Routes> {
        #[pin]
        pub(super) pending: D::Pending,
        pub(super) part: Option<Part>,
    }
}

impl<D: Routes> Lane<D> {
    fn new(driver: D) -> Self {
        Self {
            pending: driver.begin(),
            part: None,
        }
    }
}

pin_project! {
    pub(super) struct Lanes<D: Routes> {
        #[pin]
        first: Lane<D>,
        #[pin]
        more: More<D>,
    }
}

impl<D: Routes> Lanes<D> {
    pub(super) const COUNT: usize = 1 + More::<D>::COUNT;

    #[inline]
    pub(super) fn new(driver: D) -> Self {
        Self {
            first: Lane::new(driver),
            more: More::new(driver),
        }
    }

    /// Where a call that is not split is kept.
    #[inline]
    pub(super) fn first(self: Pin<&mut Self>) -> Pin<&mut D::Pending> {
        self.project().first.project().pending
    }

    /// The lane of the part with this number. They take turns.
    pub(super) fn get(self: Pin<&mut Self>, driver: D, part: usize) -> Option<Pin<&mut Lane<D>>> {
        let this = self.project();
        match (part % Self::COUNT).checked_sub(1) {
            None => Some(this.first),
            Some(index) => this.more.get(driver, index),
        }
    }
}

#[cfg(feature = "alloc")]
struct More<D: Routes>(alloc::vec::Vec<Pin<alloc::boxed::Box<Lane<D>>>>);

#[cfg(feature = "alloc")]
impl<D: Routes> More<D> {
    const COUNT: usize = D::PARTS_IN_FLIGHT - 1;

    fn new(_: D) -> Self {
        Self(alloc::vec::Vec::new())
    }

    fn get(self: Pin<&mut Self>, driver: D, index: usize) -> Option<Pin<&mut Lane<D>>> {
        let lanes = &mut self.get_mut().0;
        if lanes.len() == index {
            lanes.push(alloc::boxed::Box::pin(Lane::new(driver)));
        }
        lanes.get_mut(index).map(Pin::as_mut)
    }
}

// An array's elements cannot be pinned one by one without `unsafe`.
#[cfg(not(feature = "alloc"))]
pin_project! {
    struct More<D: Routes> {
        #[pin]
        second: Lane<D>,
        #[pin]
        third: Lane<D>,
        #[pin]
        fourth: Lane<D>,
    }
}

#[cfg(not(feature = "alloc"))]
impl<D: Routes> More<D> {
    const COUNT: usize = 3;

    fn new(driver: D) -> Self {
        let [second, third, fourth] = [driver; 3].map(Lane::new);
        Self {
            second,
            third,
            fourth,
        }
    }

    fn get(self: Pin<&mut Self>, _: D, index: usize) -> Option<Pin<&mut Lane<D>>> {
        let this = self.project();
        [this.second, this.third, this.fourth]
            .into_iter()
            .nth(index)
    }
}
