//! A variable's DWARF location, chosen once for an address and then evaluated at each stop there.

use std::rc::Rc;

use gimli::{AttributeValue, EvaluationResult, Location, Operation, Reader as _};

use crate::abi::Passing;
use crate::place::{NOT_SAVED, OPTIMISED_OUT, Storage, unavailable};
use crate::symbols::{Attribute, Die, constant};
use crate::{Context, Error, Place, Reader, Result, Symbols, register};

type Dwarf = gimli::Expression<Reader>;

/// Far more steps than any compiler's expression takes.
const MAX_STEPS: u32 = 10_000;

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
            let mut parameters = function.variables.iter().filter(|variable| variable.is_parameter);
            if let Some(index) =
                parameters.position(|parameter| parameter.die == variable).filter(|_| pc == function.entry)
                && let Some(Ok(mut call)) = self.signature(pc)?.map(|signature| self.call_layout(&signature))
            {
                return Ok(Locator::Argument(call.arguments.swap_remove(index)));
            }
            if (function.entry..self.prologue_end(function)).contains(&pc) {
                return Ok(missing("its function is still setting up its frame"));
            }
            if self.line_at(pc).is_some_and(|line| line.begins_epilogue && pc > line.code.start) {
                return Ok(missing("its function is already taking down its frame"));
            }
        }
        self.compile_location(variable.unit, expression, Some(pc))
    }

    fn expression_at(&self, unit: usize, location: Attribute, pc: u64) -> Result<Option<Dwarf>> {
        if let AttributeValue::Exprloc(expression) = location {
            return Ok(Some(expression));
        }
        let Some(mut list) = self.unit(unit).attr_locations(location)? else { return Ok(None) };
        while let Some(entry) = list.next()? {
            if (entry.range.begin..entry.range.end).contains(&pc) {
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
        let only = operations.next()?.filter(|_| matches!(operations.next(), Ok(None)));
        Ok(match (only, frame_base) {
            _ if expression.0.is_empty() => missing(OPTIMISED_OUT),
            (Some(Operation::Register { register }), _) => Locator::Fixed(Storage::Register(register.0).into()),
            (Some(Operation::Address { address }), _) => Locator::Fixed(Place::memory(address)),
            (Some(Operation::AddressIndex { index }), _) => {
                Locator::Fixed(Place::memory(self.unit(unit).address(index)?))
            }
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
                let evaluation = expression.clone().evaluation(self.unit(*unit).encoding());
                match self.evaluate(evaluation, Some(*unit), frame_base.as_deref(), context) {
                    Err(Error::Unavailable { why, .. }) => Storage::Missing(why).into(),
                    other => other?,
                }
            }
        })
    }

    /// Runs a DWARF expression. One that computes a number gives it as a place in memory.
    pub(crate) fn evaluate(
        &self,
        mut evaluation: gimli::Evaluation<Reader>,
        unit: Option<usize>,
        frame_base: Option<&Locator>,
        context: &mut dyn Context,
    ) -> Result<Place> {
        evaluation.set_max_iterations(MAX_STEPS);
        let value_type = |offset: gimli::UnitOffset| -> Result<gimli::ValueType> {
            let Some(unit) = unit.filter(|_| offset.0 != 0) else { return Ok(gimli::ValueType::Generic) };
            gimli::ValueType::from_entry(&self.entry(Die { unit, offset })?)?.ok_or_else(|| unavailable(OPTIMISED_OUT))
        };
        let typed = |bits: u64, offset| -> Result<gimli::Value> {
            Ok(match value_type(offset)? {
                gimli::ValueType::F32 => gimli::Value::F32(f32::from_bits(bits as u32)),
                gimli::ValueType::F64 => gimli::Value::F64(f64::from_bits(bits)),
                other => gimli::Value::from_u64(other, bits)?,
            })
        };
        let mut need = evaluation.evaluate()?;
        loop {
            need = match (need, unit, frame_base) {
                (EvaluationResult::Complete, ..) => return assemble(evaluation.result()),
                (EvaluationResult::RequiresRegister { register, base_type }, ..) => {
                    let bits = context.register(register.0)?.ok_or_else(|| unavailable(NOT_SAVED))?;
                    evaluation.resume_with_register(typed(bits, base_type)?)?
                }
                (EvaluationResult::RequiresMemory { address, size: size @ ..=8, base_type, .. }, ..) => {
                    let mut bytes = [0; 8];
                    context.read(address, &mut bytes[..size.into()])?;
                    evaluation.resume_with_memory(typed(u64::from_le_bytes(bytes), base_type)?)?
                }
                (EvaluationResult::RequiresFrameBase, _, Some(base)) => evaluation.resume_with_frame_base(
                    self.locate(base, context)?.address().ok_or_else(|| unavailable(NOT_SAVED))?,
                )?,
                (EvaluationResult::RequiresCallFrameCfa, ..) => {
                    evaluation.resume_with_call_frame_cfa(context.cfa()?)?
                }
                (EvaluationResult::RequiresRelocatedAddress(address), ..) => {
                    evaluation.resume_with_relocated_address(address)?
                }
                (EvaluationResult::RequiresIndexedAddress { index, .. }, Some(unit), _) => {
                    evaluation.resume_with_indexed_address(self.unit(unit).address(index)?)?
                }
                (EvaluationResult::RequiresBaseType(offset), ..) => {
                    evaluation.resume_with_base_type(value_type(offset)?)?
                }
                _ => return Err(unavailable(OPTIMISED_OUT)),
            };
        }
    }
}

fn assemble(pieces: Vec<gimli::Piece<Reader>>) -> Result<Place> {
    let place = |piece: &gimli::Piece<Reader>| -> Result<Place> {
        Ok(match &piece.location {
            _ if piece.bit_offset.is_some_and(|offset| offset != 0) => Storage::Missing(OPTIMISED_OUT).into(),
            Location::Address { address } => Place::memory(*address),
            Location::Register { register } if register.0 != register::PC => Storage::Register(register.0).into(),
            Location::Value { value: gimli::Value::F32(value) } => Storage::Bits(value.to_bits().into()).into(),
            Location::Value { value: gimli::Value::F64(value) } => Storage::Bits(value.to_bits()).into(),
            Location::Value { value } => Storage::Bits(value.to_u64(u64::MAX)?).into(),
            Location::Bytes { value } => Storage::Bytes(value.to_slice()?.into()).into(),
            _ => Storage::Missing(OPTIMISED_OUT).into(),
        })
    };
    match &pieces[..] {
        [whole] if whole.size_in_bits.is_none() => place(whole),
        _ => {
            // From the first piece that is no whole number of bytes on, the rest count as optimised out.
            let sized =
                pieces.iter().map_while(|piece| Some((piece.size_in_bits.filter(|bits| bits % 8 == 0)? / 8, piece)));
            Ok(Storage::Pieces(sized.map(|(size, piece)| Ok((size, place(piece)?))).collect::<Result<Rc<_>>>()?).into())
        }
    }
}
