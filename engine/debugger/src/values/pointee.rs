//! Names what is at an address: its memory space, the buffer or variable, and the element. It reads only pointers.

use std::fmt;

use kscript_machine::{Address, CoreId};
use kscript_symbols::{Data, Expression, Kind, Sharing, Type, Value};
use kscript_text::counted;

use super::buffers::Buffers;
use super::evaluator::Values;
use super::handle::Handle;
use super::space::Space;
use crate::error::Result;
use crate::stack::{Activation, Frame};

/// An address less than this many bytes past a buffer is described by that buffer.
const NEAR: u64 = 4096;
/// The most frames of a stack that are searched for a variable.
const MAX_FRAMES: usize = 200;

#[derive(Default)]
pub struct Pointee {
    /// This is `global`, `local`, `stack` or `code`, or `None` where nothing is mapped.
    pub space: Option<&'static str>,
    /// The name of the buffer, variable or function.
    pub name: Option<String>,
    /// The element's flat index, in a buffer or an array.
    pub index: Option<u64>,
    /// The name with what selects the part, such as `x[1][64]`.
    pub text: Option<String>,
    sharing: Sharing,
}

impl Pointee {
    /// `path` is what follows the name to select the part, such as `[1].size`.
    fn named(name: &str, path: &str, index: Option<u64>) -> Self {
        Self { name: Some(name.to_owned()), index, text: Some(format!("{name}{path}")), ..Self::default() }
    }

    /// Says whether the variable's type there is plain, `volatile` or atomic.
    pub(crate) fn sharing(&self) -> Sharing {
        self.sharing
    }

    pub(crate) fn is_in(&self, space: Space) -> bool {
        self.space == Some(space.name())
    }
}

impl fmt::Display for Pointee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.space, &self.text) {
            (Some(space), Some(text)) if !self.is_in(Space::Code) => write!(f, "<{space} {text}>"),
            (_, Some(text)) => write!(f, "<{text}>"),
            (space, None) => write!(f, "<{}>", space.unwrap_or("unmapped")),
        }
    }
}

fn plus(offset: u64) -> String {
    if offset == 0 { String::new() } else { format!("+{offset}") }
}

/// Returns what a pointer points at. It is `None` for a null pointer, and for a value that is no pointer.
pub(crate) fn pointee_of(values: &mut Values, pointer: &Handle) -> Result<Option<Pointee>> {
    let Kind::Pointer { target, .. } = &pointer.value().ty.kind else { return Ok(None) };
    let Data::Address(address @ 1..) = values.data(pointer)? else { return Ok(None) };
    Ok(Some(what_is_at(values, pointer.core(), Address(address), Some(target))))
}

/// Names an address as a core sees it. The name selects a part of the `wanted` type, or else a scalar.
pub(crate) fn what_is_at(values: &mut Values, core: CoreId, address: Address, wanted: Option<&Type>) -> Pointee {
    let stack_owner = values.stacks().stack_owner(core, address);
    let space = if stack_owner.is_some() {
        Some(Space::Stack)
    } else if values.symbols_of(core).is_code(address.0) {
        Some(Space::Code)
    } else {
        Space::at(values.target_ref(), values.program(), core, address)
    };
    let sought = Sought { address, wanted };
    let found = match stack_owner {
        Some(owner) => Some(sought.in_stack(values, owner, core)),
        None => in_buffer(values.buffers(), address, (space == Some(Space::Local)).then_some(core))
            .or_else(|| sought.in_symbol(values, core))
            .or_else(|| past_buffer(values.buffers(), address)),
    };
    Pointee { space: space.map(Space::name), ..found.unwrap_or_default() }
}

/// Names an element of a buffer. In local memory, `owner` is the core whose copy is meant.
fn in_buffer(buffers: &Buffers, address: Address, owner: Option<CoreId>) -> Option<Pointee> {
    let buffer =
        buffers.newest(|it| it.bytes().contains(&address.0) && owner.is_none_or(|owner| owner == it.core()))?;
    let (coordinates, rest) = buffer.element_at(address)?;
    let indices: String = coordinates.iter().map(|coordinate| format!("[{coordinate}]")).collect();
    let index = buffer.index_at(address).map(|index| index as u64);
    Some(Pointee::named(&buffer.name, &(indices + &plus(rest)), index))
}

fn past_buffer(buffers: &Buffers, address: Address) -> Option<Pointee> {
    let before = buffers.all().iter().filter_map(|buffer| Some((address.0.checked_sub(buffer.bytes().end)?, buffer)));
    let (distance, buffer) = before.min_by_key(|(distance, _)| *distance).filter(|(distance, _)| *distance < NEAR)?;
    let text = match distance {
        0 => format!("at the end of {}", buffer.name),
        _ => format!("{} past the end of {}", counted(distance, "byte"), buffer.name),
    };
    Some(Pointee { text: Some(text), ..Pointee::default() })
}

/// An address that is sought among the variables, with the type of the part that is wanted there.
#[derive(Clone, Copy)]
struct Sought<'a> {
    address: Address,
    wanted: Option<&'a Type>,
}

impl Sought<'_> {
    fn in_symbol(self, values: &mut Values, core: CoreId) -> Option<Pointee> {
        let symbols = values.symbols_of(core);
        let activation = values.stacks().innermost(core).ok()?;
        let symbol = symbols.symbol_at(self.address.0)?;
        let variable = if symbol.is_code { None } else { symbols.variable_of(symbol, activation.pc()) };
        let typed = variable.and_then(|variable| self.in_variable(values, core, &activation, symbol.name(), &variable));
        Some(typed.unwrap_or_else(|| Pointee::named(symbol.name(), &plus(self.address.0 - symbol.address), None)))
    }

    fn in_variable(
        self,
        values: &mut Values,
        core: CoreId,
        activation: &Activation,
        name: &str,
        variable: &Value,
    ) -> Option<Pointee> {
        let found = values.inspect(core, activation, |it| Ok(it.path_to(variable, self.address.0, self.wanted)));
        let (path, index) = found.ok()??;
        let sharing = values.symbols_of(core).sharing_at(&variable.ty, self.address.0 - variable.place.address()?);
        Some(Pointee { sharing, ..Pointee::named(name, &path, index) })
    }

    fn in_frame(self, values: &mut Values, frame: &Frame) -> Option<Pointee> {
        let symbols = values.symbols_of(frame.core);
        let activation = values.stacks().activation_of(frame).ok()?;
        symbols.locals(&frame.scope()).iter().find_map(|local| {
            let expression = Expression::of_variable(symbols, frame.scope(), local).ok()?;
            let variable = values.inspect(frame.core, &activation, |inspector| expression.value(inspector)).ok()?;
            self.in_variable(values, frame.core, &activation, &local.name, &variable)
        })
    }

    /// Searches the stack of `owner` from the outermost frame in, so that a variable is found before a reference to it.
    fn in_stack(self, values: &mut Values, owner: CoreId, asker: CoreId) -> Pointee {
        let frames = values.stacks().backtrace(owner, MAX_FRAMES).unwrap_or_default();
        let mut found = frames.iter().rev().find_map(|frame| self.in_frame(values, frame)).unwrap_or_default();
        if owner != asker {
            found.text = Some(match found.text {
                Some(text) => format!("{text} of core {owner}"),
                None => format!("of core {owner}"),
            });
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use kscript_tensor::DType;

    use super::super::buffers::{Buffer, Layout};
    use super::*;

    fn buffers() -> Buffers {
        let mut buffers = Buffers::default();
        let layout = Layout::new(DType::F32, vec![2, 8], None).unwrap();
        buffers.add(Buffer::new("x", Address(0x1000), layout, CoreId(1), false));
        buffers
    }

    #[test]
    fn an_address_in_a_buffer_is_named_by_its_element_unless_the_copy_is_anothers() {
        let found = in_buffer(&buffers(), Address(0x1000 + 4 * 11 + 2), None).unwrap();
        assert_eq!((found.text.as_deref(), found.index), (Some("x[1][3]+2"), Some(11)));
        assert!(in_buffer(&buffers(), Address(0x1000), Some(CoreId(0))).is_none());
    }

    #[test]
    fn only_an_address_close_behind_a_buffer_is_described_by_it() {
        let text = |address| past_buffer(&buffers(), Address(address)).and_then(|found| found.text);
        assert_eq!(text(0x1040).as_deref(), Some("at the end of x"));
        assert_eq!(text(0x1048).as_deref(), Some("8 bytes past the end of x"));
        assert_eq!(text(0x2040), None);
    }
}
