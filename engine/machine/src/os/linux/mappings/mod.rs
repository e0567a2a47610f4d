//! What Linux knows of each address space that its regions do not say: the heap, the ELF objects and the shared files.
//!
//! The regions and their contents are kept by the machine's memory. This file follows the life of an address space.
//! `map.rs` has the calls that make, move and remove mappings, and `pages.rs` those that only concern their pages.
//!
//! A call is served again from its start after each answer from the host. So each one asks before it changes anything.

mod limits;
mod listing;
mod map;
mod objects;
mod pages;
mod places;
mod search;
mod shared_files;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

pub(super) use listing::MapEntry;
pub(super) use pages::{lock, lock_all, report_residence};

use super::files::Files;
use super::result::{Errno, Failure, SysResult, fail};
use crate::base::{Address, Config, CoreId, ProcessId};
use crate::loader::{
    Executable, FirstStack, Headers, Image, ImageError, LoaderError, MappedObject, NewProcess, PlacedElf, StartError,
    SystemFacts,
};
use crate::memory::{AddressSpace, FileContents, Memory, PAGE_SIZE, Region, RegionKind};
use crate::os::context::{Context, Served};
use crate::os::host::errno::{E2BIG, ELIBBAD, ENOENT, ENOEXEC, ENOMEM};
use crate::os::host::{FileRequest, Happening, open};
use limits::{has_room_for_regions, may_grow};
use objects::Objects;
use pages::{ForkAdvice, whole_pages};
use places::Places;
use search::SearchStarts;
use shared_files::SharedFiles;

const PAGE: u64 = PAGE_SIZE as u64;

/// What is known of one address space.
#[derive(Clone, Default, PartialEq)]
struct Space {
    /// The bytes from the first break to the present one. It is `None` until the program asks, if the heap follows the
    /// executable's segments.
    heap: Option<Range<u64>>,
    objects: Objects,
    first_stack: FirstStack,
    fork_advice: ForkAdvice,
    search_starts: SearchStarts,
}

impl Space {
    fn new(executable: &Executable) -> Self {
        let heap = executable.heap_start().map(|start| start..start);
        Self { heap, objects: Objects::new(executable), ..Self::default() }
    }
}

/// The address spaces, each under the id of the process that it was made for. A clone is cheap.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Mappings {
    /// A space's record outlasts it, so that the objects of a process that has ended can still be listed.
    spaces: Arc<BTreeMap<ProcessId, Arc<Space>>>,
    /// What is known of a space that has no record.
    vacant: Arc<Space>,
    places: Arc<Places>,
    shared_files: SharedFiles,
    /// How many pieces of anonymous shared memory have been made.
    anonymous_count: u64,
    facts: SystemFacts,
    /// The words that say where loaders and libraries are looked for.
    search_place: Arc<str>,
}

/// What `execve` is to start.
pub(super) struct ProgramRequest<'a> {
    /// The path as the caller gave it.
    pub given_path: &'a [u8],
    /// The absolute path of the ELF.
    pub path: &'a [u8],
    pub file: FileContents,
    pub arguments: &'a [Vec<u8>],
    /// Each variable is `NAME=value`.
    pub environment: &'a [Vec<u8>],
    pub stack_size: u64,
}

/// A program that `execve` has loaded, and that no process runs yet.
pub(super) struct LoadedProgram {
    executable: Executable,
    process: NewProcess,
}

/// Where a new program starts. All its other registers are 0.
pub(super) struct Start {
    pub pc: u64,
    pub sp: u64,
}

impl Mappings {
    /// Knows of the first process, into which an image has been loaded.
    pub fn new(image: &Image, config: &Config) -> Self {
        let search_place = image.search_place().clone();
        let mut mappings = Self { facts: SystemFacts::new(config), search_place, ..Self::default() };
        mappings.add_space(ProcessId(0), image.executable());
        mappings
    }

    fn add_space(&mut self, id: ProcessId, executable: &Executable) {
        for object in executable.objects() {
            Arc::make_mut(&mut self.places).record(&object.file, object.span);
        }
        *self.space_mut(id) = Space::new(executable);
    }

    fn space(&self, id: ProcessId) -> &Space {
        self.spaces.get(&id).unwrap_or(&self.vacant)
    }

    fn space_mut(&mut self, id: ProcessId) -> &mut Space {
        Arc::make_mut(Arc::make_mut(&mut self.spaces).entry(id).or_default())
    }

    /// Lists the ELF objects that have been mapped in an address space, with the executable first.
    pub fn objects(&self, space: ProcessId) -> &Arc<[MappedObject]> {
        self.space(space).objects.list()
    }

    /// Describes the stack that the program in an address space started with.
    pub fn first_stack(&self, space: ProcessId) -> &FirstStack {
        &self.space(space).first_stack
    }

    pub fn set_first_stack(&mut self, space: ProcessId, first_stack: FirstStack) {
        self.space_mut(space).first_stack = first_stack;
    }

    /// Lists the caller's mappings in order, as `/proc/self/maps` does.
    pub(super) fn list(&self, cx: &Context) -> Vec<MapEntry> {
        let space = self.space(cx.space());
        listing::list(cx.memory(), space.heap.as_ref(), space.first_stack.stack_pointer)
    }

    /// Serves `brk`. It gives the new break, or the old one if that cannot move.
    pub fn move_break(&mut self, cx: &mut Context, wanted: u64) -> u64 {
        let heap = self.space(cx.space()).heap.clone().unwrap_or_else(|| {
            let start = first_break(cx);
            start..start
        });
        let mapped_end = heap.end.next_multiple_of(PAGE);
        let has_moved = if wanted < heap.start {
            false
        } else if wanted <= mapped_end {
            cx.memory_mut().unmap(wanted.next_multiple_of(PAGE)..mapped_end);
            true
        } else {
            let pages = whole_pages(cx, mapped_end, wanted - mapped_end);
            let is_allowed = |pages: &Range<u64>| {
                has_room_for_regions(cx)
                    && !self.places.is_taken(pages)
                    && may_grow(cx, pages.end - pages.start, &(0..0), true)
            };
            pages.filter(is_allowed).is_some_and(|pages| {
                let kind = RegionKind::Mapping { read: true, write: true, execute: false };
                cx.memory_mut().map(Region { start: Address(pages.start), size: pages.end - pages.start, kind })
            })
        };
        let (old, new) = (heap.end, if has_moved { wanted } else { heap.end });
        self.space_mut(cx.space()).heap = Some(heap.start..new);
        if new != old {
            cx.tell(if new > old { Happening::Mapped(old..new) } else { Happening::Unmapped(new..old) });
        }
        new
    }

    /// Gives a new process, whose first core is `core`, a copy of the caller's address space. It asks nothing.
    pub(super) fn fork(&mut self, cx: &mut Context, child: ProcessId, core: CoreId) -> SysResult<()> {
        if !cx.memory_mut().fork(child, core) {
            return fail(ENOMEM);
        }
        let mut space = self.spaces.get(&cx.space()).unwrap_or(&self.vacant).clone();
        if !space.fork_advice.is_empty() {
            let caller = cx.caller();
            cx.memory_mut().select(core);
            Arc::make_mut(&mut space).fork_advice.apply_to_child(cx.memory_mut());
            cx.memory_mut().select(caller);
        }
        Arc::make_mut(&mut self.spaces).insert(child, space);
        Ok(())
    }

    /// Loads a program for `execve`, with its dynamic loader, into memory that no process has yet. It only asks and
    /// warns.
    pub(super) fn load(
        &self,
        cx: &mut Context,
        files: &mut Files,
        request: ProgramRequest,
    ) -> SysResult<LoadedProgram> {
        let ProgramRequest { given_path, path, file, arguments, environment, stack_size } = request;
        let name = String::from_utf8_lossy(path);
        let headers = match Headers::read(&file) {
            Ok(headers) if headers.xlen == cx.xlen() => headers,
            Err(ImageError::NotElf) => return fail(ENOEXEC),
            other => {
                let why = other.map_or_else(|error| error.to_string(), |_| "its XLEN is not the device's".into());
                cx.warn(format!("`execve` cannot run `{name}`: {why}"));
                return fail(ENOEXEC);
            }
        };
        let empty = Memory::new(AddressSpace::new(1));
        let program =
            PlacedElf::new(path.into(), file, headers, |file, headers| self.places.choose(&empty, file, headers));
        let mut executable = Executable::new(given_path, program.map_err(|_| Errno(ENOMEM))?);
        if let Some(loader) = executable.loader_path().map(<[u8]>::to_vec) {
            let refuse = |cx: &mut Context, why: &dyn Display, errno| {
                let (loader, place) = (String::from_utf8_lossy(&loader), &self.search_place);
                cx.warn(format!("`execve` cannot use `{loader}` as the loader of `{name}`: {why} ({place})"));
                fail(errno)
            };
            let file = match files.load(cx, &loader) {
                Ok((_, file)) => file,
                Err(Failure::Errno(Errno(ENOENT))) => return refuse(cx, &"there is no such file", ENOENT),
                Err(Failure::Errno(Errno(errno))) => return refuse(cx, &"it cannot be read as a regular file", errno),
                Err(unserved) => return Err(unserved),
            };
            // The loader must keep clear of the executable, whose place is not recorded until it runs.
            let mut places = Places::clone(&self.places);
            places.keep_clear(executable.span());
            if let Err(error) = executable.set_loader(file, |file, headers| places.choose(&empty, file, headers)) {
                let is_out_of_room = error == LoaderError::Image(ImageError::TooLarge);
                return refuse(cx, &error, if is_out_of_room { ENOMEM } else { ELIBBAD });
            }
        }
        match NewProcess::new(&executable, self.facts, stack_size, arguments, environment) {
            Ok(process) if cx.memory().has_room_for(&process.memory) => Ok(LoadedProgram { executable, process }),
            Ok(_) | Err(StartError::NoRoom) => fail(ENOMEM),
            Err(StartError::NoEntry) => fail(ENOEXEC),
            Err(StartError::ArgumentsTooLong) => fail(E2BIG),
        }
    }

    /// Gives a loaded program's memory to a new process, whose first core is `core`. The caller stays selected.
    pub(super) fn exec(&mut self, cx: &mut Context, program: LoadedProgram, space: ProcessId, core: CoreId) -> Start {
        let LoadedProgram { executable, process: NewProcess { mut memory, pc, first_stack } } = program;
        cx.memory_mut().adopt(&mut memory, space, core);
        self.add_space(space, &executable);
        let sp = first_stack.stack_pointer;
        self.set_first_stack(space, first_stack);
        Start { pc, sp }
    }

    /// Writes what the caller's shared mappings hold to their files, as is due before its address space goes. It only
    /// asks and warns.
    pub fn write_back(&self, cx: &mut Context) -> Served<()> {
        let shared = cx.memory().shared_of(cx.space()).collect();
        self.shared_files.write_back_or_warn(cx, &shared)
    }

    /// Lists the requests that would bring every mapped file up to date, each with its file's path.
    pub fn unsaved(&self, memory: &Memory) -> Vec<(Arc<[u8]>, FileRequest)> {
        self.shared_files.unsaved(memory).collect()
    }

    /// Drops an address space, unless it is the last one. It asks nothing. Another core may be selected afterwards.
    pub fn exit(&mut self, cx: &mut Context, space: ProcessId) {
        let shared = cx.memory().shared_of(space).collect();
        cx.memory_mut().remove_process(space);
        self.shared_files.release(cx, shared);
    }

    /// Gives the flags with which the caller opens a file. A dynamic loader never waits to read one, so that a library
    /// which is really a FIFO or a terminal is an error, and not a hang.
    pub fn flags_for_opening(&self, cx: &Context, path: &[u8], flags: u32) -> u32 {
        let only_reads = flags & open::ACCESS == open::READ_ONLY;
        let is_loading = only_reads && self.space(cx.space()).objects.is_loading(cx.core().pc, path);
        if is_loading { flags | open::NON_BLOCKING } else { flags }
    }

    /// Says where libraries were looked for, if the caller is a dynamic loader that gives up with this exit code.
    pub fn explain_exit(&self, cx: &mut Context, code: u8) {
        if let Some(failure) = self.space(cx.space()).objects.loader_failure(cx.core().pc, code) {
            cx.warn(format!("{failure} ({})", self.search_place));
        }
    }
}

/// Gives the address of the first page after the program's segments.
fn first_break(cx: &Context) -> u64 {
    let segments = cx.memory().regions().iter().filter(|region| matches!(region.kind, RegionKind::Segment { .. }));
    segments.map(|region| region.end().0.next_multiple_of(PAGE)).max().unwrap_or(PAGE)
}
