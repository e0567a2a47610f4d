//! An executable and its dynamic loader, each at its place, and how Linux maps them into a new address space.
//!
//! Shared libraries are not loaded here: the guest's own loader maps them by system calls. This module opens no file.

use std::ops::Range;
use std::sync::Arc;

use super::object::{MappedObject, ObjectRole};
use crate::base::{Access, Address, ConfigError, CoreId};
use crate::loader::elf::{Headers, ImageError, Segment};
use crate::loader::layout::{GAP, Layout};
use crate::memory::{Backing, FileContents, Memory, PAGE_SIZE, Region, RegionKind, Source};

const PAGE: u64 = PAGE_SIZE as u64;

/// The reason that a file cannot be a program's dynamic loader.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoaderError {
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error("it is for RV{loader}, but the program is for RV{program}")]
    OtherWidth { loader: usize, program: usize },
    #[error("it passes floats in other registers than the program does")]
    OtherFloatAbi,
    #[error("it names a loader itself, so it is a program or a library")]
    HasLoader,
    #[error("its entry point lies in none of its segments")]
    NoEntry,
    #[error("it lies at the same addresses as the program")]
    Overlaps,
}

/// An ELF file with its place in memory. The addresses in its headers include the bias.
#[derive(Clone)]
pub(crate) struct PlacedElf {
    pub(in crate::loader) path: Arc<[u8]>,
    pub(in crate::loader) file: FileContents,
    pub(in crate::loader) headers: Headers,
    pub(in crate::loader) bias: u64,
}

impl PlacedElf {
    /// Places a file. If it is position-independent, `choose` is asked where its span should start.
    pub fn new(
        path: Arc<[u8]>,
        file: FileContents,
        mut headers: Headers,
        choose: impl FnOnce(&FileContents, &Headers) -> Option<u64>,
    ) -> Result<Self, ImageError> {
        let bias = match headers.is_position_independent {
            true => choose(&file, &headers).and_then(|start| headers.move_to(start)).ok_or(ImageError::TooLarge)?,
            false => 0,
        };
        Ok(Self { path, file, headers, bias })
    }

    fn as_object(&self, role: ObjectRole) -> MappedObject {
        let (path, file) = (self.path.clone(), self.file.clone());
        MappedObject { path, file, bias: self.bias, span: self.headers.span(), role, is_mapped: true }
    }

    /// Maps a segment as a region of a kind, where no other region is. Where it can, it maps the file's own pages, as
    /// Linux does, so that nothing is copied.
    pub(in crate::loader) fn map_segment(
        &self,
        memory: &mut Memory,
        segment: &Segment,
        region: &Region,
    ) -> Result<(), ConfigError> {
        let Segment { region: Region { start: Address(start), size, .. }, contents, .. } = segment;
        let end = start + (contents.end - contents.start);
        let pages = start - start % PAGE..end.next_multiple_of(PAGE);
        let is_mappable = start % PAGE == contents.start % PAGE && memory.regions_in(&pages).next().is_none();
        memory.map_gaps(region.start.0..region.end().0, &region.kind);
        let no_room = || ConfigError::NoRoom("its own segments");
        if is_mappable && !contents.is_empty() && memory.is_mapped(&pages) {
            let backing = Backing::new(Source::Private(self.file.clone()), self.path.clone(), *start, contents.start);
            memory.set_backing(pages.clone(), backing);
        } else {
            const PIECE: u64 = 1 << 20;
            for offset in (0..contents.end - contents.start).step_by(PIECE as usize) {
                let mut bytes = vec![0; PIECE.min(contents.end - contents.start - offset) as usize];
                let is_read = self.file.read(contents.start + offset, &mut bytes);
                memory.poke(CoreId(0), start + offset, &bytes).ok().filter(|()| is_read).ok_or_else(no_room)?;
            }
        }
        // The file's last page goes on with other bytes, where the segment has zeros.
        if end < start + size && memory.is_resident(end) {
            memory.poke(CoreId(0), end, &vec![0; (pages.end - end) as usize]).map_err(|_| no_room())?;
        }
        Ok(())
    }
}

/// What `execve` loads: an executable, and its dynamic loader if it names one.
#[derive(Clone)]
pub(crate) struct Executable {
    /// The path by which the program was started, which need not be absolute.
    pub(in crate::loader) name: Arc<[u8]>,
    pub(in crate::loader) program: PlacedElf,
    pub(in crate::loader) loader: Option<PlacedElf>,
}

impl Executable {
    pub fn new(name: &[u8], program: PlacedElf) -> Self {
        Self { name: name.into(), program, loader: None }
    }

    /// Gives the path of the loader that the executable names.
    pub fn loader_path(&self) -> Option<&[u8]> {
        self.program.headers.loader.as_deref()
    }

    pub fn span(&self) -> Range<u64> {
        self.program.headers.span()
    }

    /// Checks and places the file at [`Self::loader_path`]. `choose` is as for [`PlacedElf::new`].
    pub fn set_loader(
        &mut self,
        file: FileContents,
        choose: impl FnOnce(&FileContents, &Headers) -> Option<u64>,
    ) -> Result<(), LoaderError> {
        let (headers, program) = (Headers::read(&file)?, &self.program.headers);
        if headers.xlen != program.xlen {
            return Err(LoaderError::OtherWidth {
                loader: 8 * headers.xlen.bytes(),
                program: 8 * program.xlen.bytes(),
            });
        } else if headers.float_abi_bytes() != program.float_abi_bytes() {
            return Err(LoaderError::OtherFloatAbi);
        } else if headers.loader.is_some() {
            return Err(LoaderError::HasLoader);
        } else if !headers.has_entry() {
            return Err(LoaderError::NoEntry);
        }
        let loader = PlacedElf::new(self.loader_path().unwrap_or_default().into(), file, headers, choose)?;
        let (ours, theirs) = (self.span(), loader.headers.span());
        if ours.start < theirs.end && theirs.start < ours.end {
            return Err(LoaderError::Overlaps);
        }
        self.loader = Some(loader);
        Ok(())
    }

    /// Gives the place of a run's first loader, which is the first that its executable leaves free.
    pub(in crate::loader) fn first_place_for_loader(span: &Range<u64>, loader: &Headers) -> Option<u64> {
        let area = Layout::of(loader.xlen).objects;
        let is_in_the_way = span.start < area.end && area.start < span.end;
        if is_in_the_way { span.end.checked_add(GAP)? } else { area.start }.checked_next_multiple_of(loader.align)
    }

    /// Gives the address of the first instruction, if there is one and any loader has been set.
    pub(in crate::loader) fn first_pc(&self) -> Option<Address> {
        let first = if self.loader_path().is_some() { self.loader.as_ref()? } else { &self.program };
        self.program.headers.has_entry().then_some(Address(first.headers.entry))
    }

    /// Gives the address at which the heap starts, unless that is just after the segments.
    pub fn heap_start(&self) -> Option<u64> {
        // What follows a position-independent executable is the place of other objects.
        let headers = &self.program.headers;
        headers.is_position_independent.then(|| Layout::of(headers.xlen).heap)
    }

    /// Lists the executable, and then its loader.
    pub fn objects(&self) -> impl Iterator<Item = MappedObject> {
        let loader = self.loader.iter().map(|loader| loader.as_object(ObjectRole::Loader));
        [self.program.as_object(ObjectRole::Executable)].into_iter().chain(loader)
    }

    /// Maps the loader, if there is one. Like a library, it has whole pages: its first allocations use the rest of its
    /// last one.
    pub(in crate::loader) fn map_loader(&self, memory: &mut Memory) -> Result<(), ConfigError> {
        let Some(loader) = &self.loader else { return Ok(()) };
        if memory.regions_in(&loader.headers.span()).next().is_some() {
            return Err(ConfigError::NoRoom("its loader"));
        }
        for segment in &loader.headers.segments {
            let pages = segment.pages();
            let allows = |access| segment.region.kind.allows(access);
            let kind =
                RegionKind::Mapping { read: true, write: allows(Access::Write), execute: allows(Access::Execute) };
            let region = Region { start: Address(pages.start), size: pages.end - pages.start, kind };
            loader.map_segment(memory, segment, &region)?;
            // A page that two segments share has the later one's permissions.
            memory.protect(pages, region.kind);
        }
        Ok(())
    }

    /// Lets code run on a stack, if the executable asks for that.
    pub(in crate::loader) fn protect_stack(&self, memory: &mut Memory, stack: &Range<u64>) {
        if self.program.headers.needs_executable_stack {
            memory.protect(stack.clone(), RegionKind::Mapping { read: true, write: true, execute: true });
        }
    }
}
