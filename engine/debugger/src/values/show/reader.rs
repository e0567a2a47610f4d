//! Reads a value into the parts that a person wants to see, within limits. It knows nothing of lines or widths.

use kscript_machine::Address;
use kscript_symbols::Error::{Access, Unavailable};
use kscript_symbols::{Absence, Base, Data, Kind, Type, quoted};
use kscript_tensor::Number;

use super::layout::Shown;
use super::printers::Printers;
use crate::error::{Error, Result};
use crate::target::Target;
use crate::values::evaluator::Values;
use crate::values::handle::Handle;
use crate::values::pointee::pointee_of;

/// A value is followed through at most this many members and references.
const MAX_DEPTH: usize = 20;
/// A value's parts number at most this many times the limit for one array.
const PARTS_PER_LIMIT: u64 = 10;
/// A container that claims more elements than this has not been constructed yet.
const MAX_PLAUSIBLE_COUNT: u64 = 1 << 40;
/// The most bytes that are read to see whether the rest of a character array is zero.
const MAX_ZERO_TAIL: u64 = 1 << 20;
/// This stands for a value that is nested too deeply, or comes after too many parts.
const ELIDED: &str = "{...}";

#[derive(Clone, Copy)]
pub struct Style {
    pub base: Base,
    /// The most elements that are shown of one array, or characters of one string.
    pub limit: u64,
    /// Whether members are shown as they are, with no printer used and no container opened.
    pub is_raw: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { base: Base::Ten, limit: 200, is_raw: false }
    }
}

/// How much more may be shown of one value, together with all that its printers lead to.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub parts: u64,
    pub depth: usize,
}

impl Allowance {
    pub fn new(style: Style) -> Self {
        Self { parts: style.limit.max(Style::default().limit).saturating_mul(PARTS_PER_LIMIT), depth: MAX_DEPTH }
    }
}

/// Reads a value for showing. A part that cannot be read says why, in its place.
///
/// A printer that wants the plain form of its own value passes `false` for `asks_printer`. Parts still use their
/// printers.
pub(crate) fn show(
    values: &mut Values,
    printers: &Printers,
    handle: &Handle,
    style: Style,
    allowance: &mut Allowance,
    asks_printer: bool,
) -> Result<Shown> {
    Reader { values, printers, style, allowance, asks_printer }.part(handle, 0)
}

/// Says why a value cannot be read at all, if it cannot.
pub(crate) fn absence(values: &mut Values, handle: &Handle) -> Result<Option<String>> {
    let is_number = handle.value().ty.dtype().is_some();
    let read = if is_number { values.data(handle).map(drop) } else { check_present(values.target_ref(), handle) };
    match read {
        Ok(()) => Ok(None),
        Err(Error::Symbols(Unavailable { why, .. })) => Ok(Some(why.to_string())),
        Err(Error::Symbols(error @ Access(_))) => Ok(Some(error.to_string())),
        Err(error) => Err(error),
    }
}

/// Fails for a value that is not there at all, so that a record gives one error and not one for each member.
fn check_present(target: &dyn Target, handle: &Handle) -> Result<()> {
    if let Some(why) = handle.value().place.absence() {
        return Err(Unavailable { name: String::new(), why }.into());
    }
    let ty = &handle.value().ty;
    let has_bytes = ty.fixed_size().is_some_and(|size| size > 0) && !matches!(ty.kind, Kind::Function);
    match handle.address() {
        Some(address) if has_bytes && target.check_mapped(handle.core(), address, 1).is_err() => {
            Err(Access(format!("nothing is mapped at {address}")).into())
        }
        _ => Ok(()),
    }
}

fn quoted_text(bytes: &[u8], is_cut: bool) -> String {
    quoted(bytes, '"') + if is_cut { "..." } else { "" }
}

struct Reader<'r, 'a> {
    values: &'r mut Values<'a>,
    printers: &'r Printers,
    style: Style,
    allowance: &'r mut Allowance,
    asks_printer: bool,
}

impl Reader<'_, '_> {
    /// Reads one part, and turns a failure to read it into its text.
    fn part(&mut self, handle: &Handle, depth: usize) -> Result<Shown> {
        self.allowance.parts = self.allowance.parts.saturating_sub(1);
        let why = match self.value(handle, depth) {
            Err(Error::Symbols(Unavailable { why: Absence::OptimisedOut, .. })) => "optimised out".to_owned(),
            Err(Error::Symbols(Unavailable { why, .. })) => format!("not available: {why}"),
            Err(Error::Symbols(error @ (Access(_) | kscript_symbols::Error::Value(_)))) => {
                format!("cannot read: {error}")
            }
            other => return other,
        };
        Ok(Shown::Text(format!("<{why}>")))
    }

    fn value(&mut self, handle: &Handle, depth: usize) -> Result<Shown> {
        check_present(self.values.target_ref(), handle)?;
        let is_elided = depth >= self.allowance.depth || self.allowance.parts == 0;
        let may_use_printer = !self.style.is_raw && (self.asks_printer || depth > 0);
        if may_use_printer && let Some(printer) = self.printers.find(&handle.value().ty) {
            return Ok(if is_elided { Shown::Text(ELIDED.to_owned()) } else { Shown::Custom(printer, handle.clone()) });
        }
        let is_string = self.values.symbols().is_string(&handle.value().ty);
        let handle = &if self.style.is_raw { handle.clone() } else { self.values.contents(handle)? };
        match &handle.value().ty.kind {
            Kind::Array { element, count }
                if element.is_character() && !count.is_lanes() && self.style.base == Base::Ten =>
            {
                self.characters(handle, is_string).map(Shown::Text)
            }
            Kind::Array { .. } | Kind::Mask(_) | Kind::Record { .. } if is_elided => Ok(Shown::Text(ELIDED.to_owned())),
            Kind::Array { .. } | Kind::Mask(_) => self.elements(handle, depth),
            Kind::Record { .. } => self.members(handle, depth),
            Kind::Pointer { is_reference: true, .. } => {
                let referent = self.values.with_handle(handle, |inspector| inspector.pointee(handle.value()))?;
                self.part(&handle.part(&handle.name, referent), depth + 1)
            }
            Kind::Pointer { target, .. } => self.pointer(handle, target).map(Shown::Text),
            Kind::Function => Ok(Shown::Text(
                self.values.stacks().program_of(handle.core()).code_name(handle.address().unwrap_or(Address(0))),
            )),
            _ => self.scalar(handle).map(Shown::Text),
        }
    }

    fn scalar(&mut self, handle: &Handle) -> Result<String> {
        self.values.with_handle(handle, |inspector| inspector.text(handle.value(), self.style.base))
    }

    fn members(&mut self, record: &Handle, depth: usize) -> Result<Shown> {
        let mut members = Vec::new();
        for (name, value) in self.values.with_handle(record, |inspector| inspector.members(record.value()))? {
            members.push((name.to_string(), self.part(&record.part(&name, value), depth + 1)?));
        }
        Ok(Shown::Members(members))
    }

    fn count(&mut self, array: &Handle) -> Result<u64> {
        let (Kind::Array { count, .. } | Kind::Mask(count)) = &array.value().ty.kind else { return Ok(0) };
        let count = self.values.with_handle(array, |inspector| inspector.count(count))?;
        if count > MAX_PLAUSIBLE_COUNT {
            return Err(Access(format!(
                "it claims {} elements, so it has probably not been constructed",
                count as i64
            ))
            .into());
        }
        Ok(count)
    }

    fn elements(&mut self, array: &Handle, depth: usize) -> Result<Shown> {
        let count = self.count(array)?;
        let mut first = Vec::new();
        while (first.len() as u64) < count.min(self.style.limit) && self.allowance.parts > 0 {
            let element = self.values.element(array, first.len() as u64)?;
            first.push(self.part(&element, depth + 1)?);
        }
        let tail = self.values.live_lanes(array)?.filter(|&live| live < count).map(|live| live as usize);
        Ok(Shown::Elements { first, count, tail })
    }

    /// Shows characters as text. An array's text ends at its last character that is not zero, and a C++ string's at its
    /// length.
    fn characters(&mut self, array: &Handle, is_string: bool) -> Result<String> {
        let count = self.count(array)?;
        let mut bytes = Vec::new();
        for index in 0..count.min(self.style.limit) {
            let element = self.values.element(array, index)?;
            if let Data::Number(Number::Integer(byte)) = self.values.data(&element)? {
                bytes.push(byte as u8);
            }
        }
        let read = bytes.len() as u64;
        let is_cut = count > read && (is_string || !self.is_zero_from(array, read, count));
        while !is_string && bytes.last() == Some(&0) {
            bytes.pop();
        }
        Ok(quoted_text(&bytes, is_cut))
    }

    /// Says whether an array of `count` characters is known to hold only zeros from index `first` on.
    fn is_zero_from(&mut self, array: &Handle, first: u64, count: u64) -> bool {
        let Some(start) = array.address().filter(|_| count - first <= MAX_ZERO_TAIL) else { return false };
        let mut rest = vec![0; (count - first) as usize];
        self.values.target().read(array.core(), start.offset(first), &mut rest).is_ok()
            && rest.iter().all(|&byte| byte == 0)
    }

    /// Shows a pointer with what it points at. A pointer to characters also shows their text.
    fn pointer(&mut self, pointer: &Handle, target: &Type) -> Result<String> {
        let address = self.scalar(pointer)?;
        let Some(pointee) = pointee_of(self.values, pointer)? else { return Ok(address) };
        match self.values.data(pointer)? {
            Data::Address(start) if target.is_character() && pointee.space.is_some() => {
                let byte_at = |offset| {
                    let mut byte = [0];
                    self.values.target().read(pointer.core(), Address(start).offset(offset), &mut byte).ok()?;
                    (byte[0] != 0).then_some(byte[0])
                };
                let bytes: Vec<_> = (0..self.style.limit).map_while(byte_at).collect();
                Ok(format!("{address} {pointee} {}", quoted_text(&bytes, bytes.len() as u64 == self.style.limit)))
            }
            _ => Ok(format!("{address} {pointee}")),
        }
    }
}
