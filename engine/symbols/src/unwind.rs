//! Finds a frame's caller from the call frame information in `.debug_frame` and `.eh_frame`.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, FrameDescriptionEntry, RegisterRule, UnwindSection,
};
use rustc_hash::FxHashMap;

use crate::stack_machine::Program;
use crate::{Context, Error, Reader, Result, Symbols};

/// What a frame did to its caller's registers.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The caller's stack pointer.
    pub cfa: u64,
    /// By DWARF number: the value, if it is known, and the address that it is saved at, if it is.
    pub registers: Vec<(u16, Option<u64>, Option<u64>)>,
    /// The register that holds the return address, once `registers` have been applied.
    pub return_register: u16,
}

struct Description {
    entry: FrameDescriptionEntry<Reader>,
    in_eh_frame: bool,
}

struct Rules {
    row: gimli::UnwindTableRow<usize>,
    description: usize,
}

pub(crate) struct Unwinder {
    debug_frame: DebugFrame<Reader>,
    eh_frame: EhFrame<Reader>,
    bases: BaseAddresses,
    /// Sorted by address.
    descriptions: OnceCell<Vec<Description>>,
    rules: RefCell<FxHashMap<u64, Option<Rc<Rules>>>>,
}

impl Unwinder {
    pub fn new(debug_frame: Reader, eh_frame: Reader, eh_frame_address: u64, address_size: u8) -> Self {
        let (mut debug_frame, mut eh_frame) = (DebugFrame::from(debug_frame), EhFrame::from(eh_frame));
        debug_frame.set_address_size(address_size);
        eh_frame.set_address_size(address_size);
        let bases = BaseAddresses::default().set_eh_frame(eh_frame_address);
        Self { debug_frame, eh_frame, bases, descriptions: OnceCell::new(), rules: RefCell::default() }
    }

    /// A damaged entry ends its section's list, and the functions after it have no caller.
    fn list<S: UnwindSection<Reader>>(&self, section: &S, in_eh_frame: bool, found: &mut Vec<Description>) {
        let mut entries = section.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry {
                found.extend(partial.parse(S::cie_from_offset).ok().map(|entry| Description { entry, in_eh_frame }));
            }
        }
    }

    fn descriptions(&self, symbols: &Symbols) -> &[Description] {
        self.descriptions.get_or_init(|| {
            let mut found = Vec::new();
            self.list(&self.eh_frame, true, &mut found);
            self.list(&self.debug_frame, false, &mut found);
            found.retain(|Description { entry, .. }| {
                symbols.is_live(&(entry.initial_address()..entry.end_address()), || false)
            });
            found.sort_by_key(|description| description.entry.initial_address());
            found
        })
    }

    fn rules(&self, symbols: &Symbols, pc: u64) -> Option<Rc<Rules>> {
        let read = || {
            let descriptions = self.descriptions(symbols);
            let description =
                descriptions.partition_point(|found| found.entry.initial_address() <= pc).checked_sub(1)?;
            let (Description { entry, in_eh_frame }, mut context) =
                (&descriptions[description], gimli::UnwindContext::new());
            let row = match in_eh_frame {
                true => entry.unwind_info_for_address(&self.eh_frame, &self.bases, &mut context, pc),
                false => entry.unwind_info_for_address(&self.debug_frame, &self.bases, &mut context, pc),
            };
            Some(Rc::new(Rules { row: row.ok()?.clone(), description }))
        };
        self.rules.borrow_mut().entry(pc).or_insert_with(read).clone()
    }
}

impl Symbols {
    fn compute(
        &self,
        rules: &Rules,
        expression: gimli::UnwindExpression<usize>,
        cfa: Option<u64>,
        context: &mut dyn Context,
    ) -> Result<u64> {
        let Description { entry, in_eh_frame } = &self.unwinder.descriptions(self)[rules.description];
        let expression = if *in_eh_frame {
            expression.get(&self.unwinder.eh_frame)
        } else {
            expression.get(&self.unwinder.debug_frame)
        };
        let program =
            Program { code: expression?, encoding: entry.cie().encoding(), unit: None, frame_base: None, input: cfa };
        self.evaluate(&program, context)?
            .address()
            .ok_or_else(|| Error::Damaged("an unwind rule gives no address".into()))
    }

    /// The canonical frame address, or `None` if nothing describes the code at the frame's pc.
    pub fn cfa(&self, context: &mut dyn Context) -> Result<Option<u64>> {
        let Some(rules) = self.unwinder.rules(self, context.pc()) else { return Ok(None) };
        Ok(match rules.row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                context.register(register.0)?.map(|base| base.wrapping_add_signed(*offset))
            }
            CfaRule::Expression(expression) => Some(self.compute(&rules, *expression, None, context)?),
        })
    }

    pub fn caller(&self, context: &mut dyn Context) -> Result<Option<Caller>> {
        let (Some(cfa), Some(rules)) = (self.cfa(context)?, self.unwinder.rules(self, context.pc())) else {
            return Ok(None);
        };
        let return_register =
            self.unwinder.descriptions(self)[rules.description].entry.cie().return_address_register().0;
        let mut caller = Caller { cfa, registers: Vec::new(), return_register };
        for (number, rule) in rules.row.registers().filter(|(number, _)| number.0 < crate::register::V0) {
            let (value, address) = match rule {
                RegisterRule::Offset(offset) => (None, Some(cfa.wrapping_add_signed(*offset))),
                RegisterRule::Expression(expression) => {
                    (None, Some(self.compute(&rules, *expression, Some(cfa), context)?))
                }
                RegisterRule::ValOffset(offset) => (Some(cfa.wrapping_add_signed(*offset)), None),
                RegisterRule::ValExpression(expression) => {
                    (Some(self.compute(&rules, *expression, Some(cfa), context)?), None)
                }
                RegisterRule::Register(other) => (context.register(other.0)?, None),
                RegisterRule::SameValue => (context.register(number.0)?, None),
                _ => (None, None),
            };
            let size = if number.0 < crate::register::F0 { self.address_size } else { self.float_abi_size.min(8) };
            // A float that is saved narrower than its register is boxed.
            let mut bytes = [if number.0 < crate::register::F0 { 0 } else { 0xff }; 8];
            let saved = address.filter(|&address| context.read(address, &mut bytes[..size as usize]).is_ok());
            caller.registers.push((number.0, saved.map(|_| u64::from_le_bytes(bytes)).or(value), saved));
        }
        Ok(Some(caller))
    }
}
