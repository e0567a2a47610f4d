//! Runs a DWARF expression.
//!
//! gimli parses the operations and does the arithmetic. Its own evaluator is not used, since that converts a negative
//! integer to a float as if it were unsigned, and so gives wrong values for code that GCC has optimised.

use std::rc::Rc;

use gimli::{AttributeValue, Operation, Reader as _, UnitOffset, Value, ValueType};

use crate::calls::Argument;
use crate::location::Locator;
use crate::place::{NOT_SAVED, OPTIMISED_OUT, Storage, unavailable};
use crate::symbols::Die;
use crate::{Context, Error, Place, Reader, Result, Symbols, register};

/// Far more steps than any compiler's expression takes.
const MAX_STEPS: u32 = 10_000;

/// An expression with what it may refer to.
pub(crate) struct Program<'a> {
    pub code: gimli::Expression<Reader>,
    pub encoding: gimli::Encoding,
    /// `None` for an unwind rule.
    pub unit: Option<usize>,
    pub frame_base: Option<&'a Locator>,
    /// What is on the stack at the start.
    pub input: Option<u64>,
}

struct Machine<'a> {
    symbols: &'a Symbols,
    program: &'a Program<'a>,
    context: &'a mut dyn Context,
    /// The bits of an address.
    mask: u64,
    stack: Vec<Value>,
    /// Where the piece that is being described is, if it is not at the address on the stack.
    location: Option<Storage>,
    /// From the first piece that is no whole number of bytes on, the rest count as optimised out.
    pieces: Option<Vec<(u64, Place)>>,
}

fn bits(value: Value) -> u64 {
    match value {
        Value::F32(value) => value.to_bits().into(),
        Value::F64(value) => value.to_bits(),
        integer => integer.to_u64(u64::MAX).unwrap_or(0),
    }
}

fn convert(value: Value, to: ValueType, mask: u64) -> gimli::Result<Value> {
    let is_signed = matches!(value, Value::I8(_) | Value::I16(_) | Value::I32(_) | Value::I64(_));
    match to {
        ValueType::F32 if is_signed => Ok(Value::F32(bits(value) as i64 as f32)),
        ValueType::F64 if is_signed => Ok(Value::F64(bits(value) as i64 as f64)),
        _ => value.convert(to, mask),
    }
}

impl Symbols {
    pub(crate) fn program<'a>(&self, unit: usize, code: &gimli::Expression<Reader>) -> Program<'a> {
        Program {
            code: code.clone(),
            encoding: self.unit(unit).encoding(),
            unit: Some(unit),
            frame_base: None,
            input: None,
        }
    }

    /// One that computes a number gives it as a place in memory.
    pub(crate) fn evaluate(&self, program: &Program, context: &mut dyn Context) -> Result<Place> {
        let (mask, stack) =
            (self.address_dtype().wrap(u64::MAX), program.input.map(Value::Generic).into_iter().collect());
        Machine { symbols: self, program, context, mask, stack, location: None, pieces: None }.run()
    }
}

impl Machine<'_> {
    fn run(mut self) -> Result<Place> {
        let (whole, mut rest) = (&self.program.code.0, self.program.code.0.clone());
        for _ in 0..MAX_STEPS {
            if rest.is_empty() {
                return Ok(match self.pieces.take() {
                    Some(pieces) => Storage::Pieces(Rc::from(pieces)).into(),
                    None => self.place(),
                });
            }
            let distance = match Operation::parse(&mut rest, self.program.encoding)? {
                Operation::Skip { target } => target,
                Operation::Bra { target } => {
                    if bits(self.pop()?) & self.mask != 0 {
                        target
                    } else {
                        0
                    }
                }
                Operation::Piece { size_in_bits, bit_offset }
                    if size_in_bits % 8 != 0 || bit_offset.is_some_and(|at| at % 8 != 0) =>
                {
                    return Ok(Storage::Pieces(Rc::from(self.pieces.unwrap_or_default())).into());
                }
                operation => match self.apply(operation) {
                    // One piece that cannot be found does not take the others with it.
                    Err(Error::Unavailable { why, .. }) => self.give_up_piece(&mut rest, why).map(|()| 0)?,
                    applied => applied.map(|()| 0)?,
                },
            };
            let next = rest.offset_from(whole).wrapping_add_signed(distance.into());
            rest = whole.clone();
            rest.skip(next)?;
        }
        Err(Error::Damaged("an expression does not end".into()))
    }

    fn give_up_piece(&mut self, rest: &mut Reader, why: &'static str) -> Result<()> {
        self.location = Some(Storage::Missing(why));
        loop {
            let mut ahead = rest.clone();
            if rest.is_empty()
                || matches!(Operation::parse(&mut ahead, self.program.encoding)?, Operation::Piece { .. })
            {
                return Ok(());
            }
            *rest = ahead;
        }
    }

    /// What the operations since the last piece have described.
    fn place(&mut self) -> Place {
        let address = self
            .stack
            .pop()
            .map(|top| if matches!(top, Value::Generic(_)) { bits(top) & self.mask } else { bits(top) });
        self.stack.clear();
        self.location.take().map(Place::from).or(address.map(Place::memory)).unwrap_or(Place::missing(OPTIMISED_OUT))
    }

    fn pop(&mut self) -> Result<Value> {
        Ok(self.stack.pop().ok_or(gimli::Error::NotEnoughStackItems)?)
    }

    fn unit(&self) -> Result<usize> {
        self.program.unit.ok_or_else(|| unavailable(OPTIMISED_OUT))
    }

    fn value_type(&self, offset: UnitOffset) -> Result<ValueType> {
        if offset.0 == 0 {
            return Ok(ValueType::Generic);
        }
        let entry = self.symbols.entry(Die { unit: self.unit()?, offset })?;
        ValueType::from_entry(&entry)?.ok_or_else(|| unavailable(OPTIMISED_OUT))
    }

    fn typed(&self, bits: u64, base_type: UnitOffset) -> Result<Value> {
        Ok(match self.value_type(base_type)? {
            ValueType::F32 => Value::F32(f32::from_bits(bits as u32)),
            ValueType::F64 => Value::F64(f64::from_bits(bits)),
            other => Value::from_u64(other, bits)?,
        })
    }

    fn binary(&mut self, operation: fn(Value, Value, u64) -> gimli::Result<Value>) -> Result<Value> {
        let (right, left) = (self.pop()?, self.pop()?);
        Ok(operation(left, right, self.mask)?)
    }

    /// The operations that say where a value is, or rearrange the stack.
    fn apply(&mut self, operation: Operation<Reader>) -> Result<()> {
        match operation {
            Operation::Nop | Operation::Uninitialized => {}
            Operation::Drop => _ = self.pop()?,
            Operation::Swap => {
                let swapped = [self.pop()?, self.pop()?];
                self.stack.extend(swapped);
            }
            Operation::Rot => {
                let [top, second, third] = [self.pop()?, self.pop()?, self.pop()?];
                self.stack.extend([top, third, second]);
            }
            Operation::Register { register } if register.0 != register::PC => {
                self.location = Some(Storage::Register(register.0))
            }
            Operation::StackValue => self.location = Some(Storage::Bits(bits(self.pop()?))),
            Operation::ImplicitValue { data } => self.location = Some(Storage::Bytes((*data).into())),
            Operation::ImplicitPointer { value, byte_offset } => {
                let variable = self.symbols.follow(0, AttributeValue::DebugInfoRef(value));
                self.location = variable.map(|variable| Storage::Implicit(variable, byte_offset));
            }
            Operation::Piece { size_in_bits, bit_offset } => {
                let place = self.place().part(bit_offset.unwrap_or(0) / 8, None);
                self.pieces.get_or_insert_default().push((size_in_bits / 8, place));
            }
            other => {
                let value = self.compute(other)?;
                self.stack.push(value);
            }
        }
        Ok(())
    }

    /// The operations that leave one new value on the stack.
    fn compute(&mut self, operation: Operation<Reader>) -> Result<Value> {
        let (symbols, mask, lost) = (self.symbols, self.mask, || unavailable(NOT_SAVED));
        Ok(match operation {
            Operation::UnsignedConstant { value } | Operation::Address { address: value } => Value::Generic(value),
            Operation::SignedConstant { value } => Value::Generic(value as u64),
            Operation::AddressIndex { index } | Operation::ConstantIndex { index } => {
                Value::Generic(symbols.unit(self.unit()?).address(index)?)
            }
            Operation::TypedLiteral { base_type, value } => Value::parse(self.value_type(base_type)?, value)?,
            Operation::Pick { index } => {
                *self.stack.iter().nth_back(index.into()).ok_or(gimli::Error::NotEnoughStackItems)?
            }
            Operation::RegisterOffset { register, offset, base_type } => {
                let bits = self.context.register(register.0)?.ok_or_else(lost)?;
                self.typed(bits.wrapping_add_signed(offset), base_type)?
            }
            Operation::FrameOffset { offset } => {
                let base =
                    symbols.locate(self.program.frame_base.ok_or_else(|| unavailable(OPTIMISED_OUT))?, self.context)?;
                Value::Generic(base.address().ok_or_else(lost)?.wrapping_add_signed(offset))
            }
            Operation::CallFrameCFA if self.program.unit.is_some() => Value::Generic(self.context.cfa()?),
            Operation::Deref { base_type, size: size @ ..=8, space: false } => {
                let (address, mut bytes) = (self.pop()?.to_u64(mask)?, [0; 8]);
                self.context.read(address, &mut bytes[..size.into()])?;
                self.typed(u64::from_le_bytes(bytes), base_type)?
            }
            Operation::EntryValue { expression } => {
                let named = symbols.named_register(self.unit()?, gimli::Expression(expression));
                let (register, base_type) = named.ok_or_else(|| unavailable(OPTIMISED_OUT))?;
                let bits = symbols.entry_value(Argument::Register(register), self.context)?;
                self.typed(bits, base_type)?
            }
            Operation::ParameterRef { offset } => Value::Generic(
                symbols.entry_value(Argument::Parameter(Die { unit: self.unit()?, offset }), self.context)?,
            ),
            Operation::Convert { base_type } => convert(self.pop()?, self.value_type(base_type)?, mask)?,
            Operation::Reinterpret { base_type } => self.pop()?.reinterpret(self.value_type(base_type)?, mask)?,
            Operation::PlusConstant { value } => {
                let top = self.pop()?;
                top.add(Value::from_u64(top.value_type(), value)?, mask)?
            }
            Operation::Abs => self.pop()?.abs(mask)?,
            Operation::Neg => self.pop()?.neg(mask)?,
            Operation::Not => self.pop()?.not(mask)?,
            Operation::And => self.binary(Value::and)?,
            Operation::Or => self.binary(Value::or)?,
            Operation::Xor => self.binary(Value::xor)?,
            Operation::Plus => self.binary(Value::add)?,
            Operation::Minus => self.binary(Value::sub)?,
            Operation::Mul => self.binary(Value::mul)?,
            Operation::Div => self.binary(Value::div)?,
            Operation::Mod => self.binary(Value::rem)?,
            Operation::Shl => self.binary(Value::shl)?,
            Operation::Shr => self.binary(Value::shr)?,
            Operation::Shra => self.binary(Value::shra)?,
            Operation::Eq => self.binary(Value::eq)?,
            Operation::Ne => self.binary(Value::ne)?,
            Operation::Ge => self.binary(Value::ge)?,
            Operation::Gt => self.binary(Value::gt)?,
            Operation::Le => self.binary(Value::le)?,
            Operation::Lt => self.binary(Value::lt)?,
            _ => return Err(unavailable(OPTIMISED_OUT)),
        })
    }
}
