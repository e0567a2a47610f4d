//! A variable's DWARF location, chosen once for an address and then evaluated at each stop there.

use gimli::{AttributeValue, Operation, Reader as _};

use crate::abi::Passing;
use crate::place::{NOT_SAVED, OPTIMISED_OUT, Storage};
use crate::stack_machine::Program;
use crate::symbols::{Attribute, Die, constant};
use crate::{Context, Error, Place, Reader, Result, Symbols};

type Dwarf = gimli::Expression<Reader>;

/// The common locations are spelled out, so that a condition pays for no expression evaluator.
#[derive(Clone)]
pub(crate) enum Locator {
    Fixed(Place),
    /// In memory, at this distance from a register's value.
    Relative(u16, i64),
    FromCfa(i64),
    /// Where the caller put it, before the function has run an instruction.
    Argument(Passing),
    General {
        unit: usize,
        expression: Dwarf,
        frame_base: Option<Box<Locator>>,
    },
}

fn missing(why: &'static str) -> Locator {
    Locator::Fixed(Storage::Missing(why).into())
}

/// Whether the expression starts from the frame base, which is valid only between prologue and epilogue.
pub(crate) fn needs_frame(expression: &Dwarf) -> bool {
    expression.0.first() == Some(&gimli::DW_OP_fbreg.0)
}

impl Symbols {
    pub(crate) fn locator(&self, variable: Die, pc: u64) -> Result<Locator> {
        let entry = self.entry(variable)?;
        let Some(location) = entry.attr_value(gimli::DW_AT_location) else {
            return Ok(match self.inherited(variable.unit, &entry, gimli::DW_AT_const_value) {
                Some((_, AttributeValue::Block(bytes))) => {
                    Locator::Fixed(Storage::Bytes(bytes.to_slice()?.into()).into())
                }
                Some((_, AttributeValue::Data16(bits))) => {
                    Locator::Fixed(Storage::Bytes(bits.to_le_bytes().into()).into())
                }
                Some((unit, value)) if let Ok(text) = self.unit(unit).attr_string(value.clone()) => {
                    Locator::Fixed(Storage::Bytes([&*text, &[0]].concat().into()).into())
                }
                Some((_, value)) => {
                    constant(&value).map_or(missing(OPTIMISED_OUT), |bits| Locator::Fixed(Storage::Bits(bits).into()))
                }
                None => missing(OPTIMISED_OUT),
            });
        };
        let holds_throughout = matches!(location, AttributeValue::Exprloc(_));
        let Some(expression) = self.expression_at(variable.unit, location, pc)? else {
            return Ok(missing(OPTIMISED_OUT));
        };
        let function = self.function_at(pc).filter(|_| holds_throughout && needs_frame(&expression));
        if let Some(function) = function {
            let mut parameters = self.parameters(function);
            if let Some(index) =
                parameters.position(|parameter| parameter.die == variable).filter(|_| pc == function.entry)
                && let Some(Ok(mut calls)) = self.signature(pc)?.map(|signature| self.call_layouts(&signature, None))
            {
                return Ok(Locator::Argument(calls[0].arguments.swap_remove(index)));
            }
            if (function.entry..self.prologue_end(function)).contains(&pc) {
                return Ok(missing("its function is still setting up its frame"));
            }
        }
        if self.uses_stack(variable.unit, &expression) && self.is_leaving(pc) {
            return Ok(missing("its function is already taking down its frame"));
        }
        self.compile_location(variable.unit, expression, Some(pc))
    }

    /// How far above the caller's stack pointer a parameter lies, if its location at the function's entry says so. That
    /// holds for GCC, whose frame base is that pointer.
    pub(crate) fn offset_in_callers_frame(&self, parameter: Die, entry: u64) -> Option<u64> {
        let location = self.entry(parameter).ok()?.attr_value(gimli::DW_AT_location)?;
        let expression = self.expression_at(parameter.unit, location, entry).ok()??;
        match expression.operations(self.unit(parameter.unit).encoding()).next().ok()?? {
            Operation::FrameOffset { offset } => offset.try_into().ok(),
            _ => None,
        }
    }

    fn uses_stack(&self, unit: usize, expression: &Dwarf) -> bool {
        let mut operations = expression.clone().operations(self.unit(unit).encoding());
        std::iter::from_fn(|| operations.next().ok()?).any(|operation| match operation {
            Operation::RegisterOffset { register, .. } => register.0 == crate::register::SP,
            other => matches!(other, Operation::FrameOffset { .. }),
        })
    }

    /// Clang's locations on the stack run on to the return, though the frame is given back before that. A tail call
    /// may have a row of its own after the epilogue's.
    fn is_leaving(&self, pc: u64) -> bool {
        let Some(row) = self.line_at(pc) else { return false };
        let follows_epilogue =
            || self.line_at(row.code.start.wrapping_sub(1)).is_some_and(|before| before.begins_epilogue);
        (row.begins_epilogue && pc > row.code.start) || (self.is_tail_call(pc) && follows_epilogue())
    }

    fn expression_at(&self, unit: usize, location: Attribute, pc: u64) -> Result<Option<Dwarf>> {
        if let AttributeValue::Exprloc(expression) = location {
            return Ok(Some(expression));
        }
        let Some(mut list) = self.unit(unit).attr_locations(location)? else { return Ok(None) };
        // GCC gives an argument an empty range if it is there only before the function's first instruction.
        let is_entry = self.function_at(pc).is_some_and(|function| function.entry == pc);
        while let Some(entry) = list.next()? {
            if (entry.range.begin..entry.range.end).contains(&pc) || (is_entry && entry.range.begin == pc) {
                return Ok(Some(entry.data));
            }
        }
        Ok(None)
    }

    /// `pc` says whose frame base applies, if any does.
    pub(crate) fn compile_location(&self, unit: usize, expression: Dwarf, pc: Option<u64>) -> Result<Locator> {
        let mut frame_base = None;
        if let Some((pc, function)) = pc.and_then(|pc| Some((pc, self.function_at(pc)?)))
            && let Some(base) = self.entry(function.die)?.attr_value(gimli::DW_AT_frame_base)
            && let Some(base) = self.expression_at(function.die.unit, base, pc)?
        {
            frame_base = Some(match self.compile_location(function.die.unit, base, None)? {
                Locator::Fixed(Place { storage: Storage::Register(number), .. }) => Locator::Relative(number, 0),
                other => other,
            });
        }
        let mut operations = expression.clone().operations(self.unit(unit).encoding());
        let only = operations.next().ok().flatten().filter(|_| matches!(operations.next(), Ok(None)));
        // The linker leaves a variable that it discarded at address 0.
        let fixed = |address| match address == 0 && self.symbol_at(0).is_none_or(|symbol| symbol.is_code) {
            true => missing(OPTIMISED_OUT),
            false => Locator::Fixed(Place::memory(address)),
        };
        Ok(match (only, frame_base) {
            _ if expression.0.is_empty() => missing(OPTIMISED_OUT),
            (Some(Operation::Register { register }), _) => Locator::Fixed(Storage::Register(register.0).into()),
            (Some(Operation::Address { address }), _) => fixed(address),
            (Some(Operation::AddressIndex { index }), _) => fixed(self.unit(unit).address(index)?),
            (Some(Operation::RegisterOffset { register, offset, .. }), _) => Locator::Relative(register.0, offset),
            (Some(Operation::CallFrameCFA), _) => Locator::FromCfa(0),
            (Some(Operation::FrameOffset { offset }), Some(Locator::Relative(base, from))) => {
                Locator::Relative(base, from.wrapping_add(offset))
            }
            (Some(Operation::FrameOffset { offset }), Some(Locator::FromCfa(from))) => {
                Locator::FromCfa(from.wrapping_add(offset))
            }
            (_, frame_base) => Locator::General { unit, expression, frame_base: frame_base.map(Box::new) },
        })
    }

    #[inline]
    pub(crate) fn locate(&self, locator: &Locator, context: &mut dyn Context) -> Result<Place> {
        let at = |base: u64, offset: i64| Place::memory(self.address_dtype().wrap(base.wrapping_add_signed(offset)));
        Ok(match locator {
            Locator::Fixed(place) => place.clone(),
            Locator::Relative(base, offset) => {
                context.register(*base)?.map_or(Storage::Missing(NOT_SAVED).into(), |base| at(base, *offset))
            }
            Locator::FromCfa(offset) => at(context.cfa()?, *offset),
            Locator::Argument(passing) => self.place_of(passing, context)?,
            Locator::General { unit, expression, frame_base } => {
                let program = Program { frame_base: frame_base.as_deref(), ..self.program(*unit, expression) };
                match self.evaluate(&program, context) {
                    Err(Error::Damaged(_)) => Storage::Missing("its location is in a form that cannot be read").into(),
                    other => other?,
                }
            }
        })
    }
}
