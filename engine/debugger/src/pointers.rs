//! What a pointer points at: its memory space, and the buffer or variable and the element.

use kscript_machine::{Address, CoreId, RegionKind};
use kscript_symbols::{Expression, Kind, Sharing, Type};

use crate::unwind::Activation;
use crate::{Data, Debugger, Handle, Result};

/// How far past a buffer a pointer is still told by it.
const NEAR: u64 = 4096;
/// How many frames of a stack are searched for a variable.
const MAX_FRAMES: usize = 200;

#[derive(Default)]
pub struct Pointee {
    /// `global`, `local`, `stack` or `code`. `None` where nothing is mapped.
    pub space: Option<&'static str>,
    /// The buffer, variable or function.
    pub name: Option<String>,
    /// The element's flat index, in a buffer or an array.
    pub index: Option<u64>,
    /// The name with what selects the part, such as `x[1][64]`.
    pub text: Option<String>,
    pub(crate) sharing: Sharing,
}

impl std::fmt::Display for Pointee {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let space = match self.text {
            Some(_) => self.space.filter(|&space| space != "code"),
            None => self.space.or(Some("unmapped")),
        };
        write!(f, "<{}>", space.into_iter().chain(self.text.as_deref()).collect::<Vec<_>>().join(" "))
    }
}

fn named(name: &str, (path, index): (String, Option<u64>)) -> Pointee {
    Pointee {
        space: None,
        name: Some(name.to_owned()),
        index,
        text: Some(format!("{name}{path}")),
        sharing: Sharing::Plain,
    }
}

fn plus(offset: u64) -> String {
    if offset == 0 { String::new() } else { format!("+{offset}") }
}

impl Debugger {
    /// `None` for what is no pointer, and for a null one.
    pub fn pointee(&mut self, pointer: &Handle) -> Result<Option<Pointee>> {
        let Kind::Pointer { target, .. } = &pointer.value.ty.kind else { return Ok(None) };
        let Data::Address(address @ 1..) = self.data(pointer)? else { return Ok(None) };
        Ok(Some(self.what_is_at(pointer.core, Address(address), Some(target))))
    }

    /// As a core sees it. With no type `wanted`, the name leads to a scalar.
    pub(crate) fn what_is_at(&mut self, core: CoreId, address: Address, wanted: Option<&Type>) -> Pointee {
        let space = if self.symbols.is_code(address.0) { Some("code") } else { self.space_at(address) };
        let found = match self.region_at(address) {
            Some(&RegionKind::Stack(owner)) => self.in_stack(owner, core, address, wanted),
            _ => self
                .in_buffer(address, (space == Some("local")).then_some(core))
                .or_else(|| self.in_symbol(core, address, wanted))
                .or_else(|| self.past_buffer(address)),
        };
        Pointee { space, ..found.unwrap_or_default() }
    }

    fn in_buffer(&self, address: Address, core: Option<CoreId>) -> Option<Pointee> {
        let (buffer, (coordinates, rest)) =
            self.buffers.iter().rev().find_map(|buffer| Some((buffer, buffer.element_at(address, core)?)))?;
        let path: String = coordinates.iter().map(|coordinate| format!("[{coordinate}]")).collect();
        Some(named(&buffer.name, (path + &plus(rest), buffer.index_at(address).map(|index| index as u64))))
    }

    fn past_buffer(&self, address: Address) -> Option<Pointee> {
        let distance = |buffer: &crate::Buffer| address.0.checked_sub(buffer.address.0 + buffer.span);
        let near =
            self.buffers.iter().filter_map(|buffer| Some((distance(buffer).filter(|&bytes| bytes < NEAR)?, buffer)));
        let (bytes, buffer) = near.min_by_key(|(bytes, _)| *bytes)?;
        let text = if bytes == 0 { "at the end".to_owned() } else { format!("{bytes} bytes past the end") };
        Some(Pointee { text: Some(format!("{text} of {}", buffer.name)), ..Pointee::default() })
    }

    fn in_symbol(&mut self, core: CoreId, address: Address, wanted: Option<&Type>) -> Option<Pointee> {
        let (symbols, activation) = (self.symbols.clone(), self.innermost(core).ok()?);
        let symbol = symbols.symbol_at(address.0)?;
        let variable = (!symbol.is_code).then(|| symbols.variable_of(symbol, activation.pc)).flatten();
        let described = variable
            .and_then(|variable| self.in_variable(core, &activation, symbol.name(), &variable, address, wanted));
        described.or_else(|| Some(named(symbol.name(), (plus(address.0 - symbol.address), None))))
    }

    fn in_variable(
        &mut self,
        core: CoreId,
        activation: &Activation,
        name: &str,
        variable: &kscript_symbols::Value,
        address: Address,
        wanted: Option<&Type>,
    ) -> Option<Pointee> {
        let path =
            self.inspect(core, activation, |inspector| Ok(inspector.path_to(variable, address.0, wanted))).ok()??;
        Some(Pointee {
            sharing: self.symbols.sharing_at(&variable.ty, address.0 - variable.place.address()?),
            ..named(name, path)
        })
    }

    /// From the outermost frame in, so that a variable is found before a reference to it.
    fn in_stack(&mut self, owner: CoreId, asker: CoreId, address: Address, wanted: Option<&Type>) -> Option<Pointee> {
        let mut frames = Vec::new();
        _ = self.find_frame(owner, |frame| {
            frames.push(frame.clone());
            frames.len() == MAX_FRAMES
        });
        let symbols = self.symbols.clone();
        let found = frames.iter().rev().find_map(|frame| {
            let activation = self.activation_of(frame).ok()?;
            symbols.locals(&frame.scope).iter().find_map(|local| {
                let expression = Expression::of_variable(&symbols, frame.scope, local).ok()?;
                let variable = self.inspect(owner, &activation, |inspector| expression.value(inspector)).ok()?;
                self.in_variable(owner, &activation, &local.name, &variable, address, wanted)
            })
        });
        let mut found = found.unwrap_or_default();
        if owner != asker {
            found.text = Some(format!("{}of core {owner}", found.text.map_or_else(String::new, |text| text + " ")));
        }
        Some(found)
    }
}
