//! Finds a frame's caller from the call frame information (CFI) in `.debug_frame` and `.eh_frame`.
//!
//! This module reads no instructions, so it knows nothing about code that has no CFI.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, FrameDescriptionEntry, RegisterRule, UnwindSection,
};
use rustc_hash::FxHashMap;

use super::entry::Reader;
use super::location::stack_machine::{NoEnvironment, Program};
use crate::base::context::{Context, register};
use crate::base::error::{Error, Result};
use crate::elf::file::Elf;
use crate::elf::frame_state::FrameLayout;

/// What is known of a caller's registers, from the frame that it called.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The canonical frame address is the caller's stack pointer.
    pub cfa: u64,
    /// Each item has a register's DWARF number, its value in the caller if that is known, and the address that it is
    /// saved at if it is saved.
    pub registers: Vec<(u16, Option<u64>, Option<u64>)>,
    /// This register holds the return address, once `registers` have been applied.
    pub return_register: u16,
}

impl Caller {
    /// Tells whether the frame is a signal's trampoline. The "caller" is then the code that the signal interrupted. All
    /// its registers are known, and its pc is that of the next instruction to run, and not a return address.
    pub fn is_signal_frame(&self) -> bool {
        self.return_register == register::PC
    }
}

#[derive(Clone, Copy)]
enum Section {
    DebugFrame,
    EhFrame,
}

/// A frame description entry, which holds the CFI of one function.
struct Fde {
    entry: FrameDescriptionEntry<Reader>,
    section: Section,
}

/// The rules that hold at one address.
struct Rules {
    row: gimli::UnwindTableRow<usize>,
    section: Section,
    encoding: gimli::Encoding,
    return_register: u16,
}

/// Says how to get the value that a register had in the caller.
enum Recovery {
    SavedAt(u64),
    Value(u64),
    Unknown,
}

pub(crate) struct Unwinder {
    elf: Rc<Elf>,
    /// A callee saves this many bytes of a float register.
    saved_float_size: u64,
    debug_frame: DebugFrame<Reader>,
    eh_frame: EhFrame<Reader>,
    bases: BaseAddresses,
    /// The entries are read on first use, and are sorted by address.
    fdes: OnceCell<Vec<Fde>>,
    rules_by_pc: RefCell<FxHashMap<u64, Option<Rc<Rules>>>>,
}

impl Unwinder {
    /// `float_abi_size` is the size in bytes of the widest float that the program passes in a float register.
    pub fn read(elf: &Rc<Elf>, float_abi_size: u64) -> Result<Self> {
        let contents = elf.contents()?;
        let sections = [contents.bytes(".debug_frame")?, contents.bytes(".eh_frame")?];
        Ok(Self::new(elf, float_abi_size, sections, contents.address(".eh_frame")))
    }

    /// Makes the unwinder for an ELF whose CFI cannot be read.
    pub fn none(elf: &Rc<Elf>) -> Self {
        Self::new(elf, 0, [Rc::from([]), Rc::from([])], 0)
    }

    fn new(elf: &Rc<Elf>, float_abi_size: u64, sections: [Rc<[u8]>; 2], eh_frame_address: u64) -> Self {
        let [debug_frame, eh_frame] = sections.map(|bytes| Reader::new(bytes, gimli::LittleEndian));
        let (mut debug_frame, mut eh_frame) = (DebugFrame::from(debug_frame), EhFrame::from(eh_frame));
        debug_frame.set_address_size(elf.xlen().bytes() as u8);
        eh_frame.set_address_size(elf.xlen().bytes() as u8);
        Self {
            elf: elf.clone(),
            saved_float_size: float_abi_size.min(8),
            debug_frame,
            eh_frame,
            bases: BaseAddresses::default().set_eh_frame(eh_frame_address),
            fdes: OnceCell::new(),
            rules_by_pc: RefCell::default(),
        }
    }

    /// Returns the code of the function that holds `pc`, if it has CFI.
    pub fn function_range(&self, pc: u64) -> Option<Range<u64>> {
        self.fde_at(pc).map(|fde| self.code_of(fde))
    }

    /// Tells whether the function that holds `pc` has any rule of its own.
    pub fn has_rules(&self, pc: u64) -> bool {
        let Some(Fde { entry, section }) = self.fde_at(pc) else { return false };
        let mut instructions = match section {
            Section::DebugFrame => entry.instructions(&self.debug_frame, &self.bases),
            Section::EhFrame => entry.instructions(&self.eh_frame, &self.bases),
        };
        std::iter::from_fn(|| instructions.next().ok()?).any(|it| it != gimli::CallFrameInstruction::Nop)
    }

    /// Recovers the caller's registers by a layout that comes from elsewhere than CFI.
    pub fn caller_by_layout(&self, layout: &FrameLayout, context: &mut dyn Context) -> Result<Option<Caller>> {
        let Some(base) = context.register(layout.cfa.0)? else { return Ok(None) };
        let cfa = base.wrapping_add_signed(layout.cfa.1);
        let recover = |&(number, offset): &(u16, i64)| {
            let address = cfa.wrapping_add_signed(offset);
            let value = self.read_saved(number, address, context).ok();
            (number, value, value.map(|_| address))
        };
        Ok(Some(Caller { cfa, registers: layout.saved.iter().map(recover).collect(), return_register: register::RA }))
    }

    fn code_of(&self, Fde { entry, .. }: &Fde) -> Range<u64> {
        entry.initial_address().wrapping_add(self.elf.bias())..entry.end_address().wrapping_add(self.elf.bias())
    }

    fn fde_at(&self, pc: u64) -> Option<&Fde> {
        let fdes = self.fdes.get_or_init(|| self.read_fdes());
        let in_file = pc.wrapping_sub(self.elf.bias());
        let before = &fdes[..fdes.partition_point(|fde| fde.entry.initial_address() <= in_file)];
        before.last().filter(|fde| fde.entry.contains(in_file))
    }

    /// Returns a frame's canonical frame address, or `None` if nothing describes the code at its pc.
    pub fn cfa(&self, context: &mut dyn Context) -> Result<Option<u64>> {
        let Some(rules) = self.rules_at(context.pc()) else { return Ok(None) };
        self.apply_cfa_rule(&rules, context)
    }

    /// Recovers the caller's scalar registers, or gives `None` if nothing describes the code at the frame's pc.
    pub fn caller(&self, context: &mut dyn Context) -> Result<Option<Caller>> {
        let Some(rules) = self.rules_at(context.pc()) else { return Ok(None) };
        let Some(cfa) = self.apply_cfa_rule(&rules, context)? else { return Ok(None) };
        let mut registers = Vec::new();
        for &(gimli::Register(number), ref rule) in rules.row.registers().filter(|(number, _)| number.0 < register::V0)
        {
            let recovery = match rule {
                RegisterRule::Offset(offset) => Recovery::SavedAt(cfa.wrapping_add_signed(*offset)),
                RegisterRule::Expression(code) => Recovery::SavedAt(self.compute(&rules, *code, Some(cfa), context)?),
                RegisterRule::ValOffset(offset) => Recovery::Value(cfa.wrapping_add_signed(*offset)),
                RegisterRule::ValExpression(code) => {
                    Recovery::Value(self.compute(&rules, *code, Some(cfa), context)?)
                }
                RegisterRule::Register(other) => context.register(other.0)?.map_or(Recovery::Unknown, Recovery::Value),
                RegisterRule::SameValue => context.register(number)?.map_or(Recovery::Unknown, Recovery::Value),
                _ => Recovery::Unknown,
            };
            registers.push(match recovery {
                Recovery::SavedAt(address) if let Ok(value) = self.read_saved(number, address, context) => {
                    (number, Some(value), Some(address))
                }
                Recovery::Value(value) => (number, Some(value), None),
                Recovery::SavedAt(_) | Recovery::Unknown => (number, None, None),
            });
        }
        Ok(Some(Caller { cfa, registers, return_register: rules.return_register }))
    }

    fn apply_cfa_rule(&self, rules: &Rules, context: &mut dyn Context) -> Result<Option<u64>> {
        Ok(match rules.row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                context.register(register.0)?.map(|base| base.wrapping_add_signed(*offset))
            }
            CfaRule::Expression(code) => Some(self.compute(rules, *code, None, context)?),
        })
    }

    /// Reads a register from the stack slot that it is saved in.
    fn read_saved(&self, number: u16, address: u64, context: &mut dyn Context) -> Result<u64> {
        // A float that is saved narrower than its register is NaN-boxed, which sets the bits above it.
        let (size, filler) =
            if number < register::F0 { (self.elf.xlen().bytes(), 0) } else { (self.saved_float_size, 0xff) };
        let mut bytes = [filler; 8];
        context.read(address, &mut bytes[..size as usize])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Runs a rule's expression, with `input` on the stack.
    fn compute(
        &self,
        rules: &Rules,
        code: gimli::UnwindExpression<usize>,
        input: Option<u64>,
        context: &mut dyn Context,
    ) -> Result<u64> {
        let code = match rules.section {
            Section::DebugFrame => code.get(&self.debug_frame)?,
            Section::EhFrame => code.get(&self.eh_frame)?,
        };
        let program = Program { code, encoding: rules.encoding, xlen: self.elf.xlen(), bias: self.elf.bias(), input };
        program
            .run(&NoEnvironment, context)?
            .address()
            .ok_or_else(|| Error::Damaged("an unwind rule gives no address".into()))
    }

    fn rules_at(&self, pc: u64) -> Option<Rc<Rules>> {
        self.rules_by_pc.borrow_mut().entry(pc).or_insert_with(|| self.read_rules(pc).map(Rc::new)).clone()
    }

    fn read_rules(&self, pc: u64) -> Option<Rules> {
        let Fde { entry, section } = self.fde_at(pc)?;
        let pc = pc.wrapping_sub(self.elf.bias());
        let mut scratch = gimli::UnwindContext::new();
        let row = match section {
            Section::DebugFrame => entry.unwind_info_for_address(&self.debug_frame, &self.bases, &mut scratch, pc),
            Section::EhFrame => entry.unwind_info_for_address(&self.eh_frame, &self.bases, &mut scratch, pc),
        };
        Some(Rules {
            row: row.ok()?.clone(),
            section: *section,
            encoding: entry.cie().encoding(),
            return_register: entry.cie().return_address_register().0,
        })
    }

    fn read_fdes(&self) -> Vec<Fde> {
        let mut fdes = self.fdes_in(&self.eh_frame, Section::EhFrame);
        fdes.extend(self.fdes_in(&self.debug_frame, Section::DebugFrame));
        fdes.retain(|fde| self.elf.is_live(&self.code_of(fde), || false));
        fdes.sort_by_key(|fde| fde.entry.initial_address());
        fdes
    }

    /// Lists one section's entries. A damaged entry ends the list, and the functions after it have no caller.
    fn fdes_in<S: UnwindSection<Reader>>(&self, contents: &S, section: Section) -> Vec<Fde> {
        let mut fdes = Vec::new();
        let mut entries = contents.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(S::cie_from_offset)
            {
                fdes.push(Fde { entry, section });
            }
        }
        fdes
    }
}

#[cfg(test)]
mod tests {
    use crate::base::context::register::{RA, SP};
    use crate::testing::{FakeFrame, entry_of, object, scope_of};

    #[test]
    fn at_its_entry_a_function_has_saved_nothing() {
        let object = object("calls.elf");
        let mut frame = FakeFrame::at(entry_of(&object, "factorial")).with_register(SP, 4096);
        let caller = object.unwinder().caller(&mut frame).unwrap().unwrap();
        assert_eq!((caller.cfa, caller.return_register, caller.registers), (4096, RA, Vec::new()));
    }

    #[test]
    fn in_its_body_the_return_address_is_just_below_the_frame_pointer() {
        // The psABI puts the return address 8 bytes below the frame pointer, and the caller's frame pointer below that.
        const FRAME_POINTER: u16 = 8;
        let object = object("calls.elf");
        let mut frame = FakeFrame::at(scope_of(&object, "calls.c", "return n * rest").pc)
            .with_register(FRAME_POINTER, 4096)
            .with_memory(4088, &0x1234u64.to_le_bytes());
        let caller = object.unwinder().caller(&mut frame).unwrap().unwrap();
        assert_eq!(caller.cfa, 4096);
        assert!(caller.registers.contains(&(RA, Some(0x1234), Some(4088))));
        assert!(caller.registers.contains(&(FRAME_POINTER, None, None)), "its slot cannot be read");
    }

    #[test]
    fn code_without_rules_has_no_caller() {
        assert!(object("calls.elf").unwinder().caller(&mut FakeFrame::at(2)).unwrap().is_none());
    }
}
