//! Reads a value into the parts that a person wants to see.

use kscript_machine::Address;
use kscript_symbols::Error::{Access, Unavailable};
use kscript_symbols::{Base, Kind, OPTIMISED_OUT, Type, is_called, quoted};

use crate::{Data, Debugger, Error, Handle, Result, Shown};

/// How many members and references deep a value is followed.
const MAX_DEPTH: usize = 20;
/// A value's parts number at most this many times the limit for one array.
const PARTS_PER_LIMIT: u64 = 10;

#[derive(Clone, Copy)]
pub struct Style {
    pub base: Base,
    /// The most elements of one array, or characters of one string.
    pub limit: u64,
    /// Members as they are, with no printer and no container opened.
    pub is_raw: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { base: Base::Ten, limit: 200, is_raw: false }
    }
}

/// What is left for one value and for all that its printers lead to.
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

struct Reader<'a> {
    debugger: &'a mut Debugger,
    style: Style,
    allowance: &'a mut Allowance,
    /// Whether the value itself, as against its parts, is left to a printer.
    asks_printer: bool,
}

impl Debugger {
    /// Has [`Self::show`] leave values of this type to the user. A template's name stands for all its instances.
    pub fn add_printer(&mut self, type_name: &str) -> usize {
        self.printers.push(type_name.trim().trim_start_matches("struct ").trim_start_matches("class ").to_owned());
        self.printers.len() - 1
    }

    fn printer_for(&self, ty: &Type) -> Option<usize> {
        let name = ty.name.trim_start_matches("const ").trim_start_matches("volatile ");
        self.printers.iter().rposition(|wanted| is_called(name, wanted) || is_called(&ty.plain, wanted))
    }

    /// What cannot be read says why, in its place.
    pub fn show(
        &mut self,
        handle: &Handle,
        style: Style,
        allowance: &mut Allowance,
        asks_printer: bool,
    ) -> Result<Shown> {
        Reader { debugger: self, style, allowance, asks_printer }.part(handle, 0)
    }

    /// Why a value cannot be read at all, if it cannot.
    pub fn absence(&mut self, handle: &Handle) -> Result<Option<String>> {
        let read =
            if handle.value.ty.dtype().is_some() { self.data(handle).map(drop) } else { self.check_present(handle) };
        match read {
            Err(Error::Symbols(Unavailable { why, .. })) => Ok(Some(why.to_owned())),
            Err(Error::Symbols(error @ Access(_))) => Ok(Some(error.to_string())),
            other => other.map(|()| None),
        }
    }

    /// A record that is not there at all is one error, and not one for each member.
    fn check_present(&self, handle: &Handle) -> Result<()> {
        let ty = &handle.value.ty;
        match (handle.value.place.absence(), handle.address()) {
            (Some(why), _) => Err(Unavailable { name: String::new(), why }.into()),
            (_, Some(address)) if ty.fixed_size() > Some(0) && !matches!(ty.kind, Kind::Function) => {
                Ok(self.check_mapped(address, 1).map_err(|_| Access(format!("nothing is mapped at {address}")))?)
            }
            _ => Ok(()),
        }
    }
}

impl Reader<'_> {
    fn part(&mut self, handle: &Handle, depth: usize) -> Result<Shown> {
        self.allowance.parts = self.allowance.parts.saturating_sub(1);
        let why = match self.value(handle, depth) {
            Err(Error::Symbols(Unavailable { why: OPTIMISED_OUT, .. })) => "optimised out".to_owned(),
            Err(Error::Symbols(Unavailable { why, .. })) => format!("not available: {why}"),
            Err(Error::Symbols(error @ (Access(_) | kscript_symbols::Error::Value(_)))) => {
                format!("cannot read: {error}")
            }
            other => return other,
        };
        Ok(Shown::Text(format!("<{why}>")))
    }

    fn value(&mut self, handle: &Handle, depth: usize) -> Result<Shown> {
        let (ty, style) = (&handle.value.ty, self.style);
        self.debugger.check_present(handle)?;
        let is_spent = depth >= self.allowance.depth || self.allowance.parts == 0;
        if let Some(printer) =
            self.debugger.printer_for(ty).filter(|_| !style.is_raw && (self.asks_printer || depth > 0))
        {
            return Ok(if is_spent { Shown::Text("{...}".to_owned()) } else { Shown::Custom(printer, handle.clone()) });
        }
        let is_string = self.debugger.symbols.is_string(ty);
        let handle = &if style.is_raw { handle.clone() } else { self.debugger.contents(handle)? };
        match &handle.value.ty.kind {
            Kind::Array { element, count }
                if element.is_character() && !count.is_lanes() && style.base == Base::Ten =>
            {
                self.characters(handle, is_string)
            }
            Kind::Array { .. } | Kind::Mask(_) | Kind::Record { .. } if is_spent => Ok(Shown::Text("{...}".to_owned())),
            Kind::Array { .. } | Kind::Mask(_) => self.elements(handle, depth),
            Kind::Record { .. } => {
                let members = self.debugger.with_handle(handle, |inspector| inspector.members(&handle.value))?;
                let member = |(name, value): (std::rc::Rc<str>, _)| {
                    Ok((name.to_string(), self.part(&handle.part(&name, value), depth + 1)?))
                };
                members.into_iter().map(member).collect::<Result<_>>().map(Shown::Members)
            }
            Kind::Pointer { is_reference: true, .. } => {
                let referent = self.debugger.with_handle(handle, |inspector| inspector.pointee(&handle.value))?;
                self.part(&handle.part(&handle.name, referent), depth + 1)
            }
            Kind::Pointer { target, .. } => self.pointer(handle, target),
            Kind::Function => Ok(Shown::Text(self.debugger.code_name(handle.address().unwrap_or(Address(0))))),
            _ => self.scalar(handle).map(Shown::Text),
        }
    }

    fn scalar(&mut self, handle: &Handle) -> Result<String> {
        self.debugger.with_handle(handle, |inspector| inspector.text(&handle.value, self.style.base))
    }

    fn count(&mut self, array: &Handle) -> Result<u64> {
        let (Kind::Array { count, .. } | Kind::Mask(count)) = &array.value.ty.kind else { return Ok(0) };
        match self.debugger.with_handle(array, |inspector| inspector.count(count))? {
            count if count > 1 << 40 => {
                Err(Access(format!("it claims {} elements, so it is not constructed", count as i64)).into())
            }
            count => Ok(count),
        }
    }

    fn elements(&mut self, array: &Handle, depth: usize) -> Result<Shown> {
        let (count, mut first) = (self.count(array)?, Vec::new());
        while (first.len() as u64) < count.min(self.style.limit) && self.allowance.parts > 0 {
            let element = self.debugger.element(array, first.len() as u64)?;
            first.push(self.part(&element, depth + 1)?);
        }
        let tail = self.debugger.live_lanes(array)?.filter(|&live| live < count).map(|live| live as usize);
        Ok(Shown::Elements { first, count, tail })
    }

    /// An array's text ends at its last character that is not zero, and a C++ string's at its length.
    fn characters(&mut self, array: &Handle, is_string: bool) -> Result<Shown> {
        let (count, mut bytes) = (self.count(array)?, Vec::new());
        for index in 0..count.min(self.style.limit) {
            let element = self.debugger.element(array, index)?;
            if let Data::Number(crate::Number::Integer(byte)) = self.debugger.data(&element)? {
                bytes.push(byte as u8);
            }
        }
        let is_cut = count > bytes.len() as u64 && (is_string || !self.is_zero_from(array, bytes.len() as u64, count));
        while !is_string && bytes.pop_if(|last| *last == 0).is_some() {}
        Ok(Shown::Text(quoted(&bytes, '"') + if is_cut { "..." } else { "" }))
    }

    fn is_zero_from(&mut self, array: &Handle, first: u64, count: u64) -> bool {
        let mut rest = vec![1; (count - first).min(1 << 20) as usize];
        let read = array.address().map(|start| self.debugger.target.read(array.core, start.offset(first), &mut rest));
        read.is_some() && first + rest.len() as u64 == count && rest.iter().all(|&byte| byte == 0)
    }

    fn pointer(&mut self, pointer: &Handle, target: &Type) -> Result<Shown> {
        let mut text = self.scalar(pointer)?;
        let Some(pointee) = self.debugger.pointee(pointer)? else { return Ok(Shown::Text(text)) };
        text += &format!(" {pointee}");
        if let (Data::Address(start), true) =
            (self.debugger.data(pointer)?, target.is_character() && pointee.space.is_some())
        {
            let byte = |offset| {
                let mut byte = [0];
                self.debugger.target.read(pointer.core, Address(start).offset(offset), &mut byte).ok()?;
                Some(byte[0]).filter(|&byte| byte != 0)
            };
            let bytes: Vec<_> = (0..self.style.limit).map_while(byte).collect();
            text +=
                &format!(" {}{}", quoted(&bytes, '"'), if bytes.len() as u64 == self.style.limit { "..." } else { "" });
        }
        Ok(Shown::Text(text))
    }
}
