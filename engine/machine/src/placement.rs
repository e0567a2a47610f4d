//! Lays out a new machine's memory: the program, the board's regions, local memory and the stacks.

use std::ops::Range;

use crate::image::Kind;
use crate::memory::{Memory, PAGE_SIZE};
use crate::{Address, Config, ConfigError, CoreId, Image, Region, RegionKind, Xlen};

/// Unmapped bytes around each stack and buffer, so that a large overrun faults instead of reaching the next.
pub(crate) const GAP: u64 = 64 << 10;
/// What a bare-metal program finds beyond its last segment, where start-up code keeps its stack and heap. QEMU's `virt` has as much.
const RAM: u64 = 128 << 20;
const ANYTHING: RegionKind = RegionKind::Segment { write: true, execute: true };

/// Where the machine puts what the ELF does not place. On RV64 that is above 4 GiB, so that a pointer cut to 32 bits faults.
pub(crate) struct Layout {
    pub buffers: Range<u64>,
    pub mappings: Range<u64>,
    stacks: Range<u64>,
}

impl Layout {
    pub fn of(xlen: Xlen) -> Self {
        match xlen {
            Xlen::Rv32 => Self {
                buffers: 0x5000_0000..0xfff0_0000,
                mappings: 0x6000_0000..0xfff0_0000,
                stacks: 0xb000_0000..0xfff0_0000,
            },
            Xlen::Rv64 => Self {
                buffers: 0x10_0000_0000..1 << 40,
                mappings: 0x30_0000_0000..1 << 40,
                stacks: 0x7f_0000_0000..1 << 40,
            },
        }
    }
}

/// Bytes that every core finds in its local memory at each launch.
pub(crate) type LocalContents = Vec<(u64, Vec<u8>)>;

pub(crate) fn place_program(memory: &mut Memory, image: &Image, config: &Config) -> Result<LocalContents, ConfigError> {
    for board in &config.memory {
        let kind = if board.per_core { RegionKind::Local } else { ANYTHING };
        let fits = board.size > 0
            && board.start.0.checked_add(board.size - 1).is_some_and(|last| image.xlen.unsigned(last) == last);
        let placed = fits && memory.map(Region { start: board.start, size: board.size, kind });
        placed.then_some(()).ok_or_else(|| ConfigError::Region(board.name.clone()))?;
    }
    if let Some(locals) = &image.locals {
        if locals.used > config.local_memory {
            return Err(ConfigError::LocalsDoNotFit { needed: locals.used, available: config.local_memory });
        }
        // The gaps between variables are kscript's doing, so they do not count against the device's size.
        let size = locals.span.saturating_add(config.local_memory - locals.used);
        memory
            .map(Region { start: locals.start, size, kind: RegionKind::Local })
            .then_some(())
            .ok_or(ConfigError::NoRoom("local memory"))?;
    }

    let (is_bare, mut local_contents, mut top) = (image.kind == Kind::Bare, Vec::new(), 0);
    for segment in &image.segments {
        let (Region { start, size, kind }, contents) = (&segment.region, &image.bytes[segment.contents.clone()]);
        // Start-up code copies data from where it was loaded. It is also put where it runs, for a launch that skips that code.
        let loaded =
            (is_bare && segment.load_address != start.0).then_some((segment.load_address, contents.len() as u64));
        for (start, size) in [(start.0, *size)].into_iter().chain(loaded) {
            memory.map_gaps(start..start.saturating_add(size), if is_bare { &ANYTHING } else { kind });
            memory.poke(CoreId(0), start, contents).map_err(|_| ConfigError::NoRoom("its own segments"))?;
            local_contents.extend(memory.is_local(start).then(|| (start, contents.to_vec())));
            top = top.max(start.saturating_add(size));
        }
    }
    if image.entry.is_some_and(|entry| memory.is_local(entry.0)) {
        return Err(ConfigError::CodePerCore);
    }
    if is_bare && config.memory.is_empty() {
        memory.map_gaps(top..top.saturating_add(RAM).min(image.xlen.unsigned(u64::MAX) - GAP), &ANYTHING);
    }
    Ok(local_contents)
}

pub(crate) fn place_stacks(memory: &mut Memory, xlen: Xlen, cores: u32) -> Result<Vec<Range<u64>>, ConfigError> {
    let mut room = Layout::of(xlen).stacks;
    // Linux's usual size, where the address space has room for that.
    let size = if xlen == Xlen::Rv32 && cores > 64 { 1 << 20 } else { 8 << 20 };
    let place = |core| {
        let start = memory.find_room(room.clone(), size, PAGE_SIZE as u64, GAP);
        let Address(start) =
            start.filter(|&start| memory.map(Region { start, size, kind: RegionKind::Stack(CoreId(core)) }))?;
        room.start = start + size;
        Some(start..start + size)
    };
    (0..cores).map(place).collect::<Option<_>>().ok_or(ConfigError::NoRoom("the stacks"))
}
