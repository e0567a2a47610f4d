//! The mirror: one block of host memory with copies of the global pages that scalar code uses.
//!
//! Ordinary pages lie anywhere on the host, so a load must wait for its TLB entry, which doubles its latency. A page's
//! place in the mirror follows from the low bits of its address. So the host can start the load at once, and the TLB
//! entry only confirms it. While a page is in the mirror, the copy there is the live one.
//!
//! This module knows nothing of the TLB. Whoever makes a page enter or leave the mirror evicts its entry.
#![allow(unsafe_code)]

use std::ops::Range;

use super::pages::{PAGE_SIZE, Page};
use super::space::AddressSpace;
use crate::base::CoreId;

/// The number of frames, each of which holds one page.
const FRAMES: usize = 1024;

/// The page that a frame holds.
#[derive(Clone, Copy)]
struct Tag {
    page: u64,
    /// Whether the address space's copy is out of date. That copy is then resident, and no snapshot shares it.
    is_dirty: bool,
}

/// A direct-mapped, write-back cache of pages. It has no frames until it is opened.
#[derive(Default)]
pub(super) struct Mirror {
    /// One frame for each tag. No reference to the whole is ever made, since it would invalidate the TLB's pointers.
    frames: Vec<u8>,
    tags: Vec<Option<Tag>>,
}

fn frame_of(page: u64) -> usize {
    page as usize % FRAMES
}

impl Mirror {
    pub const SIZE: usize = FRAMES * PAGE_SIZE;

    pub fn is_open(&self) -> bool {
        !self.tags.is_empty()
    }

    /// Allocates the frames, and returns the host's address of the first.
    pub fn open(&mut self) -> *mut u8 {
        assert!(!self.is_open(), "the TLB may point into the old frames");
        *self = Self { frames: vec![0; Self::SIZE], tags: vec![None; FRAMES] };
        self.frames.as_mut_ptr()
    }

    #[inline]
    pub fn has(&self, page: u64) -> bool {
        matches!(self.tags.get(frame_of(page)), Some(Some(tag)) if tag.page == page)
    }

    #[inline]
    pub fn get(&self, page: u64) -> Option<&Page> {
        if !self.has(page) {
            return None;
        }
        // SAFETY: the frame has a tag, so it lies within `frames`. Nothing writes it while `self` is borrowed.
        Some(unsafe { &*self.frames.as_ptr().cast::<Page>().add(frame_of(page)) })
    }

    /// Borrows a page for writing. The caller must have made the address space's copy private, so that writing the
    /// page back cannot fail.
    #[inline]
    pub fn get_mut(&mut self, page: u64) -> Option<&mut Page> {
        if !self.has(page) {
            return None;
        }
        self.tags[frame_of(page)] = Some(Tag { page, is_dirty: true });
        Some(self.frame_mut(frame_of(page)))
    }

    fn frame_mut(&mut self, frame: usize) -> &mut Page {
        assert!(frame < self.tags.len());
        // SAFETY: the frame has a tag, so it lies within `frames`. `self` is borrowed mutably.
        unsafe { &mut *self.frames.as_mut_ptr().cast::<Page>().add(frame) }
    }

    /// Copies a global page in, as `core` sees it, if its frame is free.
    pub fn admit(&mut self, page: u64, space: &AddressSpace, core: CoreId) {
        if let Some(free @ None) = self.tags.get_mut(frame_of(page))
            && let Some(contents) = space.page(core, page)
        {
            *free = Some(Tag { page, is_dirty: false });
            *self.frame_mut(frame_of(page)) = *contents;
        }
    }

    /// Brings the address space's copies of these pages up to date, and frees the frames of those that do not stay.
    /// `core` is one of the process that they belong to.
    pub fn write_back(
        &mut self,
        pages: Range<u64>,
        space: &mut AddressSpace,
        core: CoreId,
        stays: impl Fn(u64) -> bool,
    ) {
        for frame in pages.clone().take(self.tags.len()).map(frame_of) {
            let Some(Tag { page, is_dirty }) = self.tags[frame].filter(|tag| pages.contains(&tag.page)) else {
                continue;
            };
            if is_dirty {
                *space.page_mut(core, page).expect("a dirty page is resident") = *self.frame_mut(frame);
            }
            self.tags[frame] = stays(page).then_some(Tag { page, is_dirty: false });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A page in the last frame, and another that wants the same frame.
    const PAGE: u64 = FRAMES as u64 - 1;
    const RIVAL: u64 = PAGE + FRAMES as u64;

    #[test]
    fn a_closed_mirror_takes_no_page() {
        let mut mirror = Mirror::default();
        mirror.admit(PAGE, &AddressSpace::new(1), CoreId(0));
        assert!(mirror.get(PAGE).is_none() && mirror.get_mut(PAGE).is_none());
    }

    #[test]
    fn a_page_keeps_its_frame_until_it_is_written_back() {
        let (mut mirror, mut space) = (Mirror::default(), AddressSpace::new(1));
        let base = mirror.open();
        space.page_mut(CoreId(0), PAGE).unwrap().fill(1);
        mirror.admit(PAGE, &space, CoreId(0));
        mirror.admit(RIVAL, &space, CoreId(0));
        assert!(!mirror.has(RIVAL));
        assert_eq!(mirror.get(PAGE).unwrap().as_ptr().addr(), base.addr() + Mirror::SIZE - PAGE_SIZE);

        mirror.get_mut(PAGE).unwrap()[PAGE_SIZE - 1] = 2;
        mirror.write_back(RIVAL..RIVAL + 1, &mut space, CoreId(0), |_| false);
        assert_eq!(space.page(CoreId(0), PAGE).unwrap()[PAGE_SIZE - 2..], [1, 1]);
        mirror.write_back(PAGE..PAGE + 1, &mut space, CoreId(0), |_| false);
        assert_eq!(space.page(CoreId(0), PAGE).unwrap()[PAGE_SIZE - 2..], [1, 2]);

        mirror.admit(RIVAL, &space, CoreId(0));
        assert_eq!(mirror.get(RIVAL), Some(&[0; PAGE_SIZE]));
    }
}
