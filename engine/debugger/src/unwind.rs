//! From one call's registers to its caller's.

use std::rc::Rc;

use kscript_symbols::register::{F0, RA, SP};
use kscript_symbols::{Caller, Context};

use crate::context::FrameContext;
use crate::{epilogue, prologue};

/// An outer frame's value of a register.
#[derive(Clone, Copy)]
pub(crate) enum Saved {
    /// Still in the register.
    Live,
    Value(u64),
    /// With the address that it is saved at.
    At(u64, u64),
    Lost,
}

/// One real call. Calls that were inlined into it share it.
#[derive(Clone)]
pub(crate) struct Activation {
    pub pc: u64,
    /// The integer and float registers. `None` in the innermost frame, where all are live.
    pub registers: Option<Rc<[Saved; 64]>>,
    /// For a call that has already left by a tail call, its caller.
    pub replaced_in: Option<Rc<Activation>>,
}

impl Activation {
    pub fn innermost(pc: u64) -> Self {
        Self { pc, registers: None, replaced_in: None }
    }

    /// A return address may already belong to the next line, block or function, so a caller is looked up within its call.
    pub fn lookup_pc(&self) -> u64 {
        self.pc.wrapping_sub(self.registers.is_some().into())
    }
}

/// The registers that the psABI has a call preserve, with `gp` and `tp`, which nothing changes.
pub(crate) fn is_preserved(number: usize) -> bool {
    matches!(number, 0 | 3 | 4) || matches!(number % usize::from(F0), 8 | 9 | 18..=27)
}

impl FrameContext<'_> {
    /// A stack that cannot be read simply ends there.
    pub fn unwind(&mut self) -> Option<Activation> {
        if let Some(caller) = &self.activation.replaced_in {
            return Some(Activation::clone(caller));
        }
        let caller = self.real_caller()?;
        let tail_calls = self.symbols.tail_calls(caller.pc, self.activation.lookup_pc());
        // Such a call has given its caller the registers back, and has no stack of its own any more.
        let mut registers = **caller.registers.as_ref()?;
        registers[usize::from(SP)] = Saved::Lost;
        let gone =
            |caller, pc| Activation { pc, registers: Some(registers.into()), replaced_in: Some(Rc::new(caller)) };
        Some(tail_calls.into_iter().fold(caller, gone))
    }

    fn real_caller(&mut self) -> Option<Activation> {
        let (symbols, xlen, callee, context) = (self.symbols, self.target.xlen(), self.activation, self);
        let is_innermost = callee.registers.is_none();
        if is_innermost && let Some(pc) = epilogue::return_from_outlined(context, xlen, |pc| symbols.is_code(pc)) {
            return Some(Activation { pc, registers: Some([Saved::Live; 64].into()), replaced_in: None });
        }
        let may_be_leaf = callee.registers.as_ref().is_none_or(|saved| matches!(saved[usize::from(RA)], Saved::Live));
        let sp = context.register(SP).ok()??;
        let leaving = if is_innermost { epilogue::caller(context, xlen) } else { None };
        let described = leaving.or_else(|| symbols.caller(context).ok()?);
        let caller = match described
            .or_else(|| prologue::caller(context, xlen, symbols.symbol_at(callee.lookup_pc())?.address))
        {
            Some(caller) => caller,
            // Code with no frame, or a wild jump, is taken for a leaf if `ra` leads out of it.
            None => {
                let start = |pc| symbols.symbol_at(pc).map(|symbol| symbol.address);
                let leads_out = may_be_leaf && start(context.register(RA).ok()??) != start(callee.pc);
                leads_out.then_some(Caller { cfa: sp, registers: Vec::new(), return_register: RA })?
            }
        };
        let inherited = |number: usize| callee.registers.as_ref().map_or(Saved::Live, |registers| registers[number]);
        let mut registers: [Saved; 64] =
            std::array::from_fn(|number| if is_preserved(number) { inherited(number) } else { Saved::Lost });
        let mut pc = context.register(caller.return_register).ok()?;
        for &(number, value, address) in &caller.registers {
            let saved = value
                .map_or(Saved::Lost, |value| address.map_or(Saved::Value(value), |address| Saved::At(value, address)));
            pc = if number == caller.return_register { value } else { pc };
            if is_preserved(number.into()) && number < 64 {
                registers[usize::from(number)] = saved;
            }
        }
        registers[usize::from(SP)] = Saved::Value(caller.cfa);
        let pc = pc.filter(|pc| {
            symbols.is_code(pc.wrapping_sub(1)) && (caller.cfa > sp || (may_be_leaf && caller.cfa == sp))
        })?;
        Some(Activation { pc, registers: Some(registers.into()), replaced_in: None })
    }
}
