//! Keeps the files that have shared mappings open on the host, and writes to them what was written to the mappings.
//!
//! Until then the guest's own `read` sees those writes, since it lays the dirty pages over what the host gives. This
//! module knows nothing of addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::memory::{Memory, SharedId};
use crate::os::context::{Context, Served};
use crate::os::host::FileRequest;
use crate::os::linux::files::{ask_host, close_on_host};
use crate::os::linux::result::{Errno, SysResult};

/// A handle that outlasts the descriptor through which its file was mapped.
#[derive(Clone, PartialEq)]
pub(super) struct HeldFile {
    pub handle: u64,
    pub is_writable: bool,
    pub path: Arc<[u8]>,
}

impl HeldFile {
    /// Makes the request that writes the file's dirty pages, if it has any.
    fn request_to_save(&self, id: u64, memory: &Memory) -> Option<FileRequest> {
        let pieces: Vec<_> =
            memory.dirty_pages(id, 0..u64::MAX).map(|(offset, page)| (offset, page.to_vec())).collect();
        (!pieces.is_empty()).then_some(FileRequest::WriteBack { handle: self.handle, pieces })
    }
}

/// The files that have shared mappings, by the host's numbers for them.
#[derive(Clone, Default, PartialEq)]
pub(super) struct SharedFiles(Arc<BTreeMap<u64, HeldFile>>);

impl SharedFiles {
    /// Asks for a handle of its own to an open file, unless it holds one that allows as much.
    pub fn duplicate(&self, cx: &mut Context, id: u64, open: HeldFile) -> SysResult<Option<HeldFile>> {
        if self.0.get(&id).is_some_and(|held| held.is_writable || !open.is_writable) {
            return Ok(None);
        }
        Ok(Some(HeldFile { handle: ask_host(cx, FileRequest::Duplicate(open.handle))??.value, ..open }))
    }

    /// Keeps what [`Self::duplicate`] gave.
    pub fn hold(&mut self, cx: &mut Context, id: u64, file: HeldFile) {
        if let Some(replaced) = Arc::make_mut(&mut self.0).insert(id, file) {
            close_on_host(cx, replaced.handle);
        }
    }

    /// Lists the requests that would write all the dirty pages, each with its file's path.
    pub fn unsaved(&self, memory: &Memory) -> impl Iterator<Item = (Arc<[u8]>, FileRequest)> {
        self.0.iter().filter_map(|(&id, file)| Some((file.path.clone(), file.request_to_save(id, memory)?)))
    }

    /// Writes the dirty pages of this shared memory to its files, and lists the failures. The pages stay dirty.
    pub fn write_back(&self, cx: &mut Context, shared: &BTreeSet<SharedId>) -> Served<Vec<(&HeldFile, Errno)>> {
        let mut failures = Vec::new();
        for (id, file) in self.files_among(shared) {
            if let Some(request) = file.request_to_save(id, cx.memory())
                && let Err(errno) = ask_host(cx, request)?
            {
                failures.push((file, errno));
            }
        }
        Ok(failures)
    }

    /// Does as [`Self::write_back`] for a call that has no way to report a failure.
    pub fn write_back_or_warn(&self, cx: &mut Context, shared: &BTreeSet<SharedId>) -> Served<()> {
        for (file, Errno(errno)) in self.write_back(cx, shared)? {
            let path = String::from_utf8_lossy(&file.path);
            cx.warn(format!("what was written to a shared mapping of `{path}` is lost: writing it gave error {errno}"));
        }
        Ok(())
    }

    /// Notes that this shared memory has been written back, once the call has nothing more to ask.
    pub fn mark_clean(&self, cx: &mut Context, shared: &BTreeSet<SharedId>) {
        self.files_among(shared).for_each(|(id, _)| cx.memory_mut().mark_clean(id));
    }

    /// Drops those of these pieces of shared memory that nothing maps any more, and closes their files.
    pub fn release(&mut self, cx: &mut Context, shared: BTreeSet<SharedId>) {
        for id in cx.memory_mut().drop_unmapped_shared(shared) {
            if let SharedId::File(id) = id
                && let Some(file) = Arc::make_mut(&mut self.0).remove(&id)
            {
                close_on_host(cx, file.handle);
            }
        }
    }

    fn files_among(&self, shared: &BTreeSet<SharedId>) -> impl Iterator<Item = (u64, &HeldFile)> {
        shared.iter().filter_map(|&id| match id {
            SharedId::File(id) => Some((id, self.0.get(&id)?)),
            SharedId::Anonymous(_) => None,
        })
    }
}
