//! [`Blocks`] joins the cache, the decoder and the tiering, and runs one core through their code.

use std::ops::Range;

use kscript_isa::{Encoding, Opcode};

use super::block::MAX_LENGTH;
use super::cache::BlockCache;
use super::decoder::Decoder;
use super::fetch::Fetcher;
use super::modes::Mode;
use super::pause::{Pause, Sequel};
use super::shelf::{Code, Shelf, Use};
use super::tiering::Tiering;
use crate::base::{Fault, ProcessId, Translate};
use crate::blocks::guard::{Breakpoints, Guard};
use crate::hart::Core;
use crate::jit::{Outcome, Stop};
use crate::memory::Memory;
use crate::probe::{Purpose, QuietJumps};

/// Past this many decoded instructions of one program, which take about 250 MB, all are dropped and decoded again as
/// needed.
const MAX_DECODED_INSTRUCTIONS: usize = 4 << 20;
/// Past this many bytes of host code, all code is dropped too.
const MAX_HOST_CODE_BYTES: usize = 128 << 20;

/// All the decoded and translated code, which the cores share.
pub(crate) struct Blocks {
    /// The code of the program that runs.
    code: Code,
    shelf: Shelf,
    decoder: Decoder,
}

impl Blocks {
    pub fn new(translate: Translate) -> Self {
        let code = Code { cache: BlockCache::new(), tiering: Tiering::new(translate), originals: None };
        Self { code, shelf: Shelf::default(), decoder: Decoder::default() }
    }

    /// Gives the program whose code is in use, as the process that first ran it.
    #[inline]
    pub fn program(&self) -> ProcessId {
        self.shelf.running().program
    }

    /// Changes to the code of another program, which the selected core runs.
    #[cold]
    pub fn set_program(&mut self, program: ProcessId, memory: &mut Memory) {
        self.shelf.exchange(&mut self.code, Use { program, ..self.shelf.running() }, memory);
    }

    /// Changes to the code that is translated for a purpose.
    #[inline(always)]
    fn set_purpose(&mut self, purpose: Purpose, memory: &mut Memory) {
        if self.shelf.running().purpose != purpose {
            self.shelf.exchange(&mut self.code, Use { purpose, ..self.shelf.running() }, memory);
        }
    }

    /// How many instructions have retired in translated code, replays included.
    pub fn translated_instructions(&self) -> u64 {
        self.code.tiering.translated_instructions() + self.shelf.translated_instructions()
    }

    pub fn has_breakpoint(&self, address: u64) -> bool {
        self.decoder.has_breakpoint(address)
    }

    /// Sets a breakpoint, with or without a guard, or with `None` removes one.
    pub fn set_breakpoint(&mut self, address: u64, breakpoint: Option<Option<Guard>>) {
        if self.decoder.set_breakpoint(address, breakpoint) {
            self.invalidate_instruction(address);
        }
    }

    /// Has these words run in place of the instructions at their addresses, and no others.
    pub fn set_substitutes(&mut self, substitutes: &[(u64, u32)]) {
        let old = self.decoder.replace_substitutes(substitutes.to_vec());
        old.iter().chain(substitutes).for_each(|&(address, _)| self.invalidate_instruction(address));
    }

    /// Swaps in another set of breakpoints, and returns the old one.
    pub fn replace_breakpoints(&mut self, new: Breakpoints) -> Breakpoints {
        let addresses: Vec<_> = self.decoder.breakpoint_addresses().chain(new.keys().copied()).collect();
        for address in addresses {
            self.invalidate_instruction(address);
        }
        self.decoder.replace_breakpoints(new)
    }

    /// Sets the instructions before which an unobserved turn ends, unless that starts there.
    #[inline]
    pub fn set_landmarks(&mut self, landmarks: &[u64]) {
        if self.decoder.landmarks() != landmarks {
            let old = self.decoder.replace_landmarks(landmarks.to_vec());
            old.iter().chain(landmarks).for_each(|&address| self.invalidate_instruction(address));
        }
    }

    /// Returns `false` only if the instruction at this address is known to be no jump.
    #[inline]
    pub fn may_jump_to_itself(&self, pc: u64) -> bool {
        let first = self.code.cache.recent(pc).map(|block| &block.ops()[0]);
        first.is_none_or(|op| matches!(op.row.opcode, Opcode::Jal | Opcode::Jalr) || op.is_opaque())
    }

    /// Drops the code that was made from any of these bytes.
    pub fn invalidate(&mut self, bytes: Range<u64>) {
        self.code.invalidate(&bytes);
    }

    fn invalidate_instruction(&mut self, address: u64) {
        for code in self.shelf.each().chain([&mut self.code]) {
            code.invalidate(&(address..address.saturating_add(1)));
        }
    }

    /// Drops all code, and from now on leaves these instructions to the machine's hooks.
    pub fn reset(&mut self, hooked: Vec<Encoding>) {
        self.decoder.set_hooked(hooked);
        self.shelf.each().chain([&mut self.code]).for_each(Code::clear);
    }

    /// Puts the block that starts at `pc` among the recent ones, and decodes it first if need be.
    #[cold]
    fn fetch(&mut self, core: &Core, memory: &mut Memory, pc: u64) -> Result<(), Box<Fault>> {
        if self.code.cache.instructions() > MAX_DECODED_INSTRUCTIONS
            || self.code.tiering.code_size() > MAX_HOST_CODE_BYTES
        {
            self.code.clear();
        }
        let mut fetcher = Fetcher {
            cache: &mut self.code.cache,
            originals: self.code.originals.as_mut(),
            decoder: &self.decoder,
            core,
            memory,
        };
        let block = fetcher.block_at(pc, self.code.tiering.countdown())?;
        self.code.cache.make_recent(block);
        Ok(())
    }

    /// Fetches the block that starts at `pc`, and translates it if it is hot.
    #[cold]
    fn fetch_and_translate(
        &mut self,
        core: &Core,
        memory: &mut Memory,
        pc: u64,
        begins_turn: bool,
        jumps: Option<&dyn QuietJumps>,
    ) -> Result<(), Box<Fault>> {
        self.fetch(core, memory, pc)?;
        if self.code.cache.recent(pc).is_some_and(|block| block.is_hot()) {
            let fetcher = Fetcher {
                cache: &mut self.code.cache,
                originals: self.code.originals.as_mut(),
                decoder: &self.decoder,
                core,
                memory,
            };
            self.code.tiering.translate(pc, begins_turn, (self.shelf.running().purpose, jumps), fetcher);
        }
        Ok(())
    }

    /// The pause for an instruction that cannot be fetched. A breakpoint there comes first, because GDB has a function
    /// that it calls return to a breakpoint on the stack.
    #[cold]
    fn pause_at_bad_address(&self, pc: u64, fault: Box<Fault>, ignores_breakpoint: bool) -> Pause {
        if self.has_breakpoint(pc) && !ignores_breakpoint { Pause::Breakpoint } else { Pause::Fault(fault) }
    }

    /// Runs at most `budget` instructions. With `passed`, a breakpoint on the first is ignored.
    #[inline(never)]
    pub fn run<M: Mode>(
        &mut self,
        core: &mut Core,
        memory: &mut Memory,
        budget: u64,
        passed: bool,
        mut mode: M,
    ) -> Pause {
        let translates = mode.purpose().inspect(|&purpose| self.set_purpose(purpose, memory)).is_some();
        let (mut left, mut pc) = (budget, core.pc);
        // Whether translated code has just left the next instruction to the interpreter.
        let mut is_declined = false;
        let pause = loop {
            if left == 0 {
                break Pause::Spent;
            }
            let is_first = left == budget;
            let Some(block) = self.code.cache.recent(pc).filter(|block| !(translates && block.is_hot())) else {
                let fetched = match translates {
                    true => self.fetch_and_translate(core, memory, pc, is_first, mode.quiet_jumps()),
                    false => self.fetch(core, memory, pc),
                };
                match fetched {
                    Ok(()) => continue,
                    Err(fault) => break self.pause_at_bad_address(pc, fault, passed && is_first),
                }
            };
            if block.has_breakpoint() {
                if M::HEEDS_LANDMARKS && !is_first && self.decoder.landmarks().contains(&pc) {
                    break Pause::Spent;
                }
                if !(passed && is_first) && block.breakpoint_pauses(core, memory) {
                    break Pause::Breakpoint;
                }
            }
            let allowed = if translates { mode.translated_budget(core, left) } else { 0 };
            let was_declined = std::mem::take(&mut is_declined);
            // With less left than a block's length, the code may have declined only for want of budget.
            if was_declined
                && allowed > MAX_LENGTH as u64
                && !mode.may_have_caused_decline(core)
                && self.code.tiering.note_decline(block, core, memory)
            {
                self.invalidate_instruction(pc);
                continue;
            }
            // `earlier` counts the instructions that ran before the last one, and that are not accounted for yet.
            let (sequel, earlier) = match block.translation() {
                Some(entry) if !was_declined && allowed > 0 => {
                    let Outcome { retired, stop } =
                        self.code.tiering.run(|jit| mode.run(jit, entry, core, memory, allowed));
                    left -= retired;
                    match stop {
                        Stop::Untranslated(next) => {
                            pc = next;
                            continue;
                        }
                        Stop::Declined(next) => {
                            pc = next;
                            is_declined = true;
                            continue;
                        }
                        Stop::Exited(exit) => (Sequel::of(Err(exit.exit), exit.pc, exit.next_pc), 0),
                    }
                }
                _ => {
                    if translates {
                        block.count_run();
                    }
                    mode.interpret(block, core, memory, left)
                }
            };
            let retired = u64::from(earlier) + u64::from(sequel.retires);
            left -= retired;
            core.retired = core.retired.wrapping_add(retired);
            pc = sequel.pc;
            if let Some(pause) = sequel.pause {
                break pause;
            }
        };
        core.pc = pc;
        pause
    }
}

#[cfg(test)]
mod tests {
    use kscript_isa::abi::A0;

    use super::*;
    use crate::base::{Address, Config, CoreId, Xlen};
    use crate::blocks::Unobserved;
    use crate::memory::{AddressSpace, Region, RegionKind};

    const CODE: u64 = 0x1000;
    /// An endless loop that counts in `a0`.
    const COUNTING: [u32; 3] = [
        0x0015_0513, // addi a0, a0, 1
        0x0000_0013, // nop
        0xff9f_f06f, // j -8
    ];

    fn load(words: &[u32], translate: Translate) -> (Blocks, Core, Box<Memory>) {
        let mut memory = Memory::new(AddressSpace::new(1));
        let kind = RegionKind::Segment { write: true, execute: true };
        assert!(memory.map(Region { start: Address(CODE), size: 0x2000, kind }));
        memory.poke(CoreId(0), CODE, bytemuck::cast_slice(words)).unwrap();
        let mut core = Core::new(CoreId(0), 0, Xlen::Rv64, &Config::default());
        core.pc = CODE;
        (Blocks::new(translate), core, memory)
    }

    #[test]
    fn a_budget_is_spent_exactly_and_only_hot_code_is_translated() {
        let (mut blocks, mut core, mut memory) = load(&COUNTING, Translate::Hot);
        assert!(matches!(blocks.run(&mut core, &mut memory, 3000, false, Unobserved), Pause::Spent));
        assert_eq!(blocks.translated_instructions(), 0);
        assert!(matches!(blocks.run(&mut core, &mut memory, 27_001, false, Unobserved), Pause::Spent));
        assert_eq!((core.retired, core.pc, core.x(A0)), (30_001, CODE + 4, 10_001));
        assert_eq!(blocks.translated_instructions() > 20_000, crate::jit::Jit::new(Translate::Hot).is_some());
    }

    #[test]
    fn a_breakpoint_in_the_middle_of_translated_code_pauses_unless_it_was_passed() {
        let (mut blocks, mut core, mut memory) = load(&COUNTING, Translate::Always);
        blocks.run(&mut core, &mut memory, 30, false, Unobserved);
        blocks.set_breakpoint(CODE + 4, Some(None));
        for (passed, retired) in [(false, 31), (false, 31), (true, 34)] {
            assert!(matches!(blocks.run(&mut core, &mut memory, 100, passed, Unobserved), Pause::Breakpoint));
            assert_eq!((core.pc, core.retired), (CODE + 4, retired));
        }
    }

    #[test]
    fn a_struct_that_lies_across_two_pages_does_not_stay_in_the_interpreter() {
        let reading = [
            0x0005_3583, // ld a1, 0(a0)
            0x0085_3603, // ld a2, 8(a0)
            0xff9f_f06f, // j -8
        ];
        let (mut blocks, mut core, mut memory) = load(&reading, Translate::Always);
        core.set_x(A0, CODE + 0x1000 - 8);
        blocks.run(&mut core, &mut memory, 3000, false, Unobserved);
        assert_eq!(blocks.translated_instructions() > 2900, crate::jit::Jit::new(Translate::Hot).is_some());
    }

    #[test]
    fn a_programs_code_is_kept_while_another_runs_unless_its_bytes_have_changed() {
        const ADD_100: u32 = 0x0645_0513; // addi a0, a0, 100
        let (mut blocks, mut core, mut memory) = load(&COUNTING, Translate::Always);
        let mut visit = |program, word: u32| {
            memory.poke(CoreId(0), CODE + 4, &word.to_le_bytes()).unwrap();
            blocks.set_program(ProcessId(program), &mut memory);
            let was_kept = blocks.code.cache.instructions() > 0;
            core.set_x(A0, 0);
            blocks.run(&mut core, &mut memory, 30, false, Unobserved);
            (was_kept, core.x(A0))
        };
        assert_eq!([visit(1, COUNTING[1]), visit(2, ADD_100)], [(false, 10), (false, 1010)]);
        assert_eq!([visit(1, COUNTING[1]), visit(2, COUNTING[1])], [(true, 10), (false, 10)]);
    }

    #[test]
    fn overwritten_code_is_decoded_again() {
        const ADD_100: u32 = 0x0645_0513; // addi a0, a0, 100
        let (mut blocks, mut core, mut memory) = load(&COUNTING, Translate::Always);
        blocks.run(&mut core, &mut memory, 30, false, Unobserved);
        memory.store(CODE + 4, ADD_100).unwrap();
        blocks.invalidate(memory.take_attention().unwrap().overwritten_code.unwrap());
        blocks.run(&mut core, &mut memory, 30, false, Unobserved);
        assert_eq!(core.x(A0), 10 + 10 * 101);
    }
}
