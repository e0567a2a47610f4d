//! Remembers what earlier accesses have done, so that the same instruction can do it again without judging anything.
//!
//! An instruction has one record for all its accesses in an epoch. What such a record makes of a history, if that was no
//! race, holds for every byte with that history. This module must not know what a record or a history holds.

use super::history::HistoryId;

/// The numbers of entries in the two direct-mapped caches.
const TRANSITIONS: usize = 4096;
const SITES: usize = 2048;

/// The serial number of an access's record, with two bits for how the access was made.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct AccessKey(u64);

impl AccessKey {
    #[inline(always)]
    pub fn new(serial: u64, ignores_sync: bool, is_kept: bool) -> Self {
        Self(serial << 2 | u64::from(ignores_sync) << 1 | u64::from(is_kept))
    }

    /// Says whether the access goes into the histories.
    #[inline(always)]
    pub fn is_kept(self) -> bool {
        self.0 & 1 != 0
    }
}

#[derive(Clone, Copy, Default)]
struct Transition {
    access: AccessKey,
    from: HistoryId,
    to: HistoryId,
}

/// The histories that accesses have made of others, where that was no race.
pub struct Transitions(Box<[Transition; TRANSITIONS]>);

impl Transitions {
    pub fn new() -> Self {
        Self(Box::new([Transition::default(); TRANSITIONS]))
    }

    pub fn clear(&mut self) {
        self.0.fill(Transition::default());
    }

    #[inline(always)]
    fn index(access: AccessKey, from: HistoryId) -> usize {
        (access.0 as usize).wrapping_mul(31).wrapping_add(from as usize) % TRANSITIONS
    }

    #[inline(always)]
    pub fn get(&self, access: AccessKey, from: HistoryId) -> Option<HistoryId> {
        let cached = self.0[Self::index(access, from)];
        ((cached.access == access) & (cached.from == from)).then_some(cached.to)
    }

    pub fn insert(&mut self, access: AccessKey, from: HistoryId, to: HistoryId) {
        self.0[Self::index(access, from)] = Transition { access, from, to };
    }
}

/// All that decides the record of an instruction's access, except whether it is an update.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Site {
    pub pc: u64,
    pub place: u32,
    pub epoch: u32,
    pub core: u32,
    /// The bits of `Frame::access_traits`, and below them one for a store.
    pub traits: u32,
}

/// The keys that instructions have used most recently, for an access that is no update and for one that is.
pub struct Sites(Box<[(Site, [AccessKey; 2]); SITES]>);

impl Sites {
    pub fn new() -> Self {
        Self(Box::new([Default::default(); SITES]))
    }

    pub fn clear(&mut self) {
        self.0.fill(Default::default());
    }

    #[inline(always)]
    fn index(site: Site) -> usize {
        (site.pc as usize / 2).wrapping_add(site.core as usize * 521) % SITES
    }

    #[inline(always)]
    pub fn get(&self, site: Site, is_update: bool) -> Option<AccessKey> {
        let (cached, keys) = &self.0[Self::index(site)];
        Some(keys[usize::from(is_update)]).filter(|&key| *cached == site && key != AccessKey::default())
    }

    pub fn insert(&mut self, site: Site, is_update: bool, key: AccessKey) {
        let entry = &mut self.0[Self::index(site)];
        if entry.0 != site {
            *entry = (site, Default::default());
        }
        entry.1[usize::from(is_update)] = key;
    }
}
