//! A program in memory. It is placed once, when the machine is made, and then prepares each core for each launch.

use std::ops::Range;

use kscript_isa::abi;

use super::auxiliary::SystemFacts;
use super::image::{Image, ProgramKind, ThreadLocal};
use super::launch::{Launch, LaunchError, STACK_ALIGN, THREAD_RECORD};
use super::layout::{GAP, map_stack, return_address};
use crate::base::{Config, ConfigError, CoreId, Fault, Xlen};
use crate::hart::{Core, Status};
use crate::memory::{Memory, Region, RegionKind};

/// A bare-metal program finds this much RAM beyond its last segment, where start-up code keeps its stack and heap.
/// QEMU's `virt` board has as much.
const RAM_SIZE: u64 = 128 << 20;
/// RAM allows every kind of access.
const RAM: RegionKind = RegionKind::Segment { write: true, execute: true };

/// What is kept of an image once it is in memory. None of it changes during a run.
pub(crate) struct Program {
    xlen: Xlen,
    kind: ProgramKind,
    global_pointer: u64,
    facts: SystemFacts,
    thread_local: Option<ThreadLocal>,
    /// The stack of each core that the device was made with. A thread brings its own.
    stacks: Vec<Range<u64>>,
    /// The bytes that every core finds in its local memory at each launch, by their address.
    local_contents: Vec<(u64, Vec<u8>)>,
}

impl Program {
    /// Lays out a new machine's memory: the board's regions, local memory, the segments, and a stack for each core.
    pub fn load(image: &Image, config: &Config, cores: usize, memory: &mut Memory) -> Result<Self, ConfigError> {
        config.check_xlen(image.xlen)?;
        if image.least_vlen > config.vlen && !config.linux.allows_any_vlen {
            return Err(ConfigError::VlenTooSmall { needed: image.least_vlen, available: config.vlen });
        }
        if image.has_shared_locals && cores > 1 {
            return Err(ConfigError::SharedLocals);
        }
        map_board(memory, image.xlen, config)?;
        map_local_memory(memory, image, config)?;
        let local_contents = load_segments(memory, image, config)?;
        image.executable.map_loader(memory)?;
        let stacks = map_stacks(memory, image.xlen, cores, config.linux.stack_size)?;
        stacks.iter().for_each(|stack| image.executable.protect_stack(memory, stack));
        Ok(Self {
            facts: SystemFacts::new(config),
            xlen: image.xlen,
            kind: image.kind,
            global_pointer: image.global_pointer,
            thread_local: image.thread_local.clone(),
            stacks,
            local_contents,
        })
    }

    #[inline]
    pub fn xlen(&self) -> Xlen {
        self.xlen
    }

    pub fn kind(&self) -> ProgramKind {
        self.kind
    }

    /// Gives the stack of a core, if the device was made with that core.
    pub fn stack(&self, core: CoreId) -> Option<&Range<u64>> {
        self.stacks.get(core.index())
    }

    /// Gives the size of the first core's stack, which is the main thread's.
    pub fn stack_size(&self) -> u64 {
        self.stacks[0].end - self.stacks[0].start
    }

    /// Gives the size and the alignment of the thread-local block, which lies at the top of each stack.
    fn thread_local_layout(&self) -> (u64, u64) {
        match &self.thread_local {
            Some(block) => (block.size, block.align.max(STACK_ALIGN)),
            None => (0, STACK_ALIGN),
        }
    }

    /// Checks that all which a launch puts on a stack leaves half of it free.
    pub fn check_stack_room(&self, launch: &Launch) -> Result<(), LaunchError> {
        let (size, align) = self.thread_local_layout();
        let parts = [size, align, launch.stack_align, launch.stack.len() as u64, stack_in_use(launch)];
        let needed = parts.into_iter().fold(0, u64::saturating_add);
        let mut stacks = self.stacks.iter().take(launch.cores.end as usize).skip(launch.cores.start as usize);
        if stacks.any(|stack| needed > (stack.end - stack.start) / 2) {
            Err(LaunchError::StackTooSmall)
        } else {
            Ok(())
        }
    }

    /// Makes a fresh core ready to run a launch that has passed [`Self::check_stack_room`]. A core that the device was
    /// not made with has no stack, and stays idle.
    ///
    /// From the top down, the stack gets the thread-local block, a C library's record of the thread, and the
    /// launch's own bytes.
    pub fn prepare(&self, core: &mut Core, memory: &mut Memory, launch: &Launch) -> Result<(), LaunchError> {
        let Some(stack) = self.stack(core.id) else { return Ok(()) };
        self.reset_local_memory(core.id, memory)?;

        let (size, align) = self.thread_local_layout();
        let thread_pointer = align_down(stack.end - stack_in_use(launch) - size, align);
        if let Some(block) = &self.thread_local {
            let mut bytes = block.template.to_vec();
            if let Some(address) = block.relocated_template.filter(|_| launch.library.is_some()) {
                memory.peek(core.id, address, &mut bytes)?;
            }
            bytes.resize(block.size as usize, 0);
            memory.poke(core.id, thread_pointer, &bytes)?;
        }
        let record_size = if launch.library.is_some() { THREAD_RECORD } else { 0 };
        let record = thread_pointer - record_size;
        memory.poke(core.id, record, &vec![0; record_size as usize])?;
        let sp = launch.stack_pointer_below(record);
        memory.poke(core.id, sp, &launch.stack_at(sp, self.xlen, self.facts))?;

        self.set_registers(core, launch, sp, thread_pointer)?;
        core.pc = launch.entry.0;
        core.status = Status::Ready;
        Ok(())
    }

    fn reset_local_memory(&self, core: CoreId, memory: &mut Memory) -> Result<(), Fault> {
        memory.clear_local(core);
        self.local_contents.iter().try_for_each(|(address, bytes)| memory.poke(core, *address, bytes))
    }

    fn set_registers(&self, core: &mut Core, launch: &Launch, sp: u64, thread_pointer: u64) -> Result<(), LaunchError> {
        core.set_x(abi::RA, return_address(self.xlen).0);
        core.set_x(abi::SP, sp);
        core.set_x(abi::GP, self.global_pointer);
        core.set_x(abi::TP, thread_pointer);
        if launch.command_line.is_some() {
            core.set_x(abi::A0, core.id.0.into());
        }
        for &(register, value) in &launch.registers {
            let value = if launch.pointer_registers.contains(&register) { sp + value } else { value };
            core.set_register(register, value).ok_or(LaunchError::Register(register))?;
        }
        // The C library started up on core 0, which therefore keeps the library's own thread-local block.
        if let (CoreId(0), Some((library_thread_pointer, _))) = (core.id, launch.library) {
            core.set_x(abi::TP, library_thread_pointer);
        }
        Ok(())
    }
}

/// Gives how many bytes at the top of the stack a C library still uses.
fn stack_in_use(launch: &Launch) -> u64 {
    launch.library.map_or(0, |(_, in_use)| in_use)
}

fn align_down(address: u64, align: u64) -> u64 {
    address - address % align
}

fn map_board(memory: &mut Memory, xlen: Xlen, config: &Config) -> Result<(), ConfigError> {
    for region in &config.memory {
        let kind = if region.per_core { RegionKind::Local } else { RAM };
        let last = region.size.checked_sub(1).and_then(|offset| region.start.0.checked_add(offset));
        let is_addressable = last.is_some_and(|last| xlen.unsigned(last) == last);
        if !is_addressable || !memory.map(Region { start: region.start, size: region.size, kind }) {
            return Err(ConfigError::Region(region.name.clone()));
        }
    }
    Ok(())
}

fn map_local_memory(memory: &mut Memory, image: &Image, config: &Config) -> Result<(), ConfigError> {
    let Some(locals) = &image.locals else { return Ok(()) };
    if locals.used > config.local_memory {
        return Err(ConfigError::LocalsDoNotFit { needed: locals.used, available: config.local_memory });
    }
    // The gaps between variables are kscript's doing, so they do not count against the device's size.
    let size = locals.span.saturating_add(config.local_memory - locals.used);
    if !memory.map(Region { start: locals.start, size, kind: RegionKind::Local }) {
        return Err(ConfigError::NoRoom("local memory"));
    }
    Ok(())
}

/// Maps and fills the segments, with RAM after those of a bare-metal program. It gives the contents of the segments
/// that lie in local memory, by their address.
fn load_segments(memory: &mut Memory, image: &Image, config: &Config) -> Result<Vec<(u64, Vec<u8>)>, ConfigError> {
    let is_bare = image.kind == ProgramKind::Bare;
    let mut local_contents = Vec::new();
    let mut top = 0;
    let program = &image.executable.program;
    for segment in &program.headers.segments {
        let Region { start, size, kind } = &segment.region;
        if image.kind == ProgramKind::Linux && !memory.is_local(start.0) {
            program.map_segment(memory, segment, &segment.region)?;
            continue;
        }
        let contents = &image.bytes[segment.contents.start as usize..segment.contents.end as usize];
        // Start-up code copies data from where it was loaded to where it runs. The data is put in both places, for a
        // launch that skips that code.
        let mut places = vec![(start.0, *size)];
        if is_bare && segment.load_address != start.0 {
            places.push((segment.load_address, contents.len() as u64));
        }
        for (start, size) in places {
            let end = start.saturating_add(size);
            memory.map_gaps(start..end, if is_bare { &RAM } else { kind });
            memory.poke(CoreId(0), start, contents).map_err(|_| ConfigError::NoRoom("its own segments"))?;
            if memory.is_local(start) {
                local_contents.push((start, contents.to_vec()));
            }
            top = top.max(end);
        }
    }
    if image.entry.is_some_and(|entry| memory.is_local(entry.0)) {
        return Err(ConfigError::CodePerCore);
    }
    if is_bare && config.memory.is_empty() {
        let limit = image.xlen.unsigned(u64::MAX) - GAP;
        memory.map_gaps(top..top.saturating_add(RAM_SIZE).min(limit), &RAM);
    }
    Ok(local_contents)
}

/// Maps a stack for each core. `main_size` is the first one's size, in place of the default.
fn map_stacks(
    memory: &mut Memory,
    xlen: Xlen,
    cores: usize,
    main_size: Option<u64>,
) -> Result<Vec<Range<u64>>, ConfigError> {
    // A stack has Linux's usual 8 MiB, where the address space has room for that.
    let usual_size = if xlen == Xlen::Rv32 && cores > 64 { 1 << 20 } else { 8 << 20 };
    let mut stacks: Vec<Range<u64>> = Vec::new();
    for core in (0..cores as u32).map(CoreId) {
        let size = main_size.filter(|_| core == CoreId(0)).unwrap_or(usual_size);
        let lowest = stacks.last().map_or(0, |last| last.end);
        stacks.push(map_stack(memory, xlen, core, lowest, size).ok_or(ConfigError::NoRoom("the stacks"))?);
    }
    Ok(stacks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Access, Address, BoardRegion};
    use crate::hart::Register;
    use crate::loader::testing::{CODE, NOP, image};
    use crate::memory::AddressSpace;

    fn load(config: &Config) -> Result<(Program, Box<Memory>), ConfigError> {
        let mut memory = Memory::new(AddressSpace::new(2));
        Ok((Program::load(&image(&[NOP]), config, 2, &mut memory)?, memory))
    }

    fn board(start: u64, per_core: bool) -> Config {
        let region = BoardRegion { name: "sram".into(), start: Address(start), size: 0x1000, per_core };
        Config { memory: vec![region], ..Config::default() }
    }

    #[test]
    fn a_board_replaces_the_ram_after_a_bare_metal_program() {
        let is_writable = |config: &Config, address| load(config).unwrap().1.check(Access::Write, address, 1).is_ok();
        assert!(is_writable(&Config::default(), CODE + (100 << 20)));
        assert!(!is_writable(&board(0x8000, false), CODE + (100 << 20)));
        assert!(is_writable(&board(0x8000, false), 0x8fff));
        assert_eq!(load(&board(CODE, true)).err(), Some(ConfigError::CodePerCore));
    }

    #[test]
    fn offsets_into_the_launchs_bytes_become_addresses_on_the_cores_own_stack() {
        let (program, mut memory) = load(&Config::default()).unwrap();
        let launch = Launch {
            stack: 8u64.to_le_bytes().repeat(3),
            stack_align: 64,
            pointer_words: vec![0],
            registers: vec![(Register::X(10), 16), (Register::X(11), 16)],
            pointer_registers: vec![Register::X(10)],
            ..Launch::default()
        };
        let mut core = Core::new(CoreId(1), 0, Xlen::Rv64, &Config::default());
        program.prepare(&mut core, &mut memory, &launch).unwrap();
        let sp = core.x(abi::SP);
        assert_eq!(sp, program.stack(CoreId(1)).unwrap().end - 64);
        assert_eq!([core.x(10), core.x(11)], [sp + 16, 16]);
        assert_eq!([sp, sp + 8].map(|address| memory.load::<u64>(address).unwrap()), [sp + 8, 8]);
    }

    #[test]
    fn a_launch_may_take_only_half_of_the_stack() {
        let (program, _) = load(&Config::default()).unwrap();
        let launch = Launch { cores: 0..1, stack: vec![0; 4 << 20], ..Launch::default() };
        assert_eq!(program.check_stack_room(&launch), Err(LaunchError::StackTooSmall));
    }
}
