//! Says what is at an address, or what it lies beside, in the program's own names.

use std::ops::Range;
use std::rc::Rc;

use kscript_analysis::Block;
use kscript_machine::{Address, CoreId, Register};
use kscript_symbols::{Kind, Sharing, Type};

use crate::{Data, Debugger};

/// How far outside a variable an address is still told by it. An overrun is likelier than an underrun.
const PAST: u64 = 192;
const BEFORE: u64 = 16;
/// The same for a buffer, which is half way to the next.
const AROUND_BUFFER: u64 = 32 << 10;
/// How far above a stack pointer that has left its stack an address is taken to be in its frame.
const MAX_FRAME: u64 = 1 << 32;
/// How many frames are searched for a pointer.
const MAX_FRAMES: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Subject {
    /// Such as "`z[3]`", or "`z[8]`, past the end of `z`, which has 8 elements".
    pub text: String,
    /// The global variable or the buffer that it lies in or beside.
    pub object: Option<String>,
    pub sharing: Sharing,
    /// Whether it lies between a strided buffer's elements.
    pub is_in_gap: bool,
    pub is_input: bool,
    /// Whether no variable holds it, so that the text tells of a neighbour.
    pub is_beside: bool,
    /// Whether it is in a frame that lies off the stack.
    pub is_overflow: bool,
}

/// Something that holds elements.
struct Extent {
    name: Option<String>,
    /// How it is spoken of.
    title: String,
    bytes: Range<u64>,
    /// The size of an element, if an index would mean anything.
    element: Option<u64>,
}

pub(super) fn counted(count: u64, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}

impl Extent {
    fn describe(&self, address: u64) -> String {
        let (Self { title, bytes, .. }, offset) = (self, address.wrapping_sub(self.bytes.start) as i64);
        let size = bytes.end - bytes.start;
        let indexed = self.name.as_ref().zip(self.element.filter(|&element| element > 0 && size % element == 0));
        let Some((name, element)) = indexed else {
            return match () {
                () if offset < 0 => format!("{} before {title}", counted(offset.unsigned_abs(), "byte")),
                () if address < bytes.end => format!("byte {offset} of {title} ({})", counted(size, "byte")),
                () => format!("byte {offset}, past the end of {title}, which has {}", counted(size, "byte")),
            };
        };
        let at = format!("`{name}[{}]`", offset.div_euclid(element as i64));
        match () {
            () if offset < 0 => format!("{at}, before the start of {title}"),
            () if address < bytes.end => at,
            () => format!("{at}, past the end of {title}, which has {}", counted(size / element, "element")),
        }
    }
}

impl Debugger {
    pub(super) fn subject(&mut self, core: CoreId, address: Address, block: Option<Block>) -> Subject {
        let pointee = self.what_is_at(core, address, None);
        let buffer = self.buffers.iter().rev().find(|buffer| buffer.element_at(address, None).is_some()).cloned();
        let home = block.map(|block| block.bytes()).or(buffer.as_ref().map(|buffer| buffer.bytes()));
        let pointers = home.as_ref().map(|home| self.pointers_into(core, home)).unwrap_or_default();
        let through = |(_, start, target): &(String, u64, Rc<Type>)| {
            Some(self.symbols.sharing_at(target, address.0.checked_sub(*start)?.checked_rem(target.fixed_size()?)?))
        };
        let nearest = pointers.iter().map(|(_, start, _)| *start).filter(|&start| start <= address.0).max();
        let sharing = pointers
            .iter()
            .filter(|(_, start, _)| Some(*start) == nearest)
            .filter_map(through)
            .fold(pointee.sharing, Sharing::max);
        let rest =
            buffer.as_ref().and_then(|buffer| Some(buffer.element_at(address, None)?.1 / buffer.dtype.size() as u64));
        let is_beside = block.is_none() && pointee.name.is_none();
        let sp = self.target.register(core, Register::SP).unwrap_or(0);
        let is_off = |address| self.check_mapped(Address(address), 1).is_err();
        let is_overflow = sp != 0 && address.0.wrapping_sub(sp) < MAX_FRAME && is_off(sp) && is_off(address.0);
        let mut object = pointee.name.clone().filter(|_| pointee.space != Some("stack"));
        let text = match (block, pointee.text.filter(|_| pointee.name.is_some())) {
            (Some(block), _) => {
                let pointer = pointers
                    .iter()
                    .find(|(_, start, target)| *start == block.start && !matches!(target.kind, Kind::Void));
                let (name, element) = pointer.map(|(name, _, target)| (name.clone(), target.fixed_size())).unzip();
                let title = name.as_ref().map_or("a heap block".to_owned(), |name| format!("the heap block `{name}`"));
                Extent { name, title, bytes: block.bytes(), element: element.flatten() }.describe(address.0)
            }
            (_, Some(text)) => {
                let (element, owner) = text
                    .split_once(" of core ")
                    .map_or((&*text, String::new()), |(element, core)| (element, format!(" of core {core}")));
                let element = element.split('+').next().filter(|_| buffer.is_some()).unwrap_or(element);
                format!("{}`{element}`{owner}", if rest > Some(0) { "the gap after " } else { "" })
            }
            _ => self.neighbour(core, address.0).inspect(|extent| object.clone_from(&extent.name)).map_or_else(
                || {
                    format!(
                        "{address}{}",
                        pointee.space.map_or_else(String::new, |space| format!(" in {space} memory"))
                    )
                },
                |extent| extent.describe(address.0),
            ),
        };
        Subject {
            text,
            object,
            sharing,
            is_in_gap: rest > Some(0),
            is_input: buffer.is_some_and(|buffer| buffer.is_input),
            is_beside,
            is_overflow,
        }
    }

    fn neighbour(&mut self, core: CoreId, address: u64) -> Option<Extent> {
        let distance = |bytes: &Range<u64>| address.saturating_sub(bytes.end).max(bytes.start.saturating_sub(address));
        let symbols = self.symbols.clone();
        let near = (1..=BEFORE).flat_map(|step| [address.wrapping_sub(step), address.wrapping_add(step)]);
        let near = near.chain((BEFORE..=PAST).map(|step| address.wrapping_sub(step)));
        let symbol = near.filter_map(|address| symbols.symbol_at(address)).find(|symbol| !symbol.is_code);
        let buffer = self
            .buffers
            .iter()
            .rev()
            .filter(|buffer| distance(&buffer.bytes()) < AROUND_BUFFER)
            .min_by_key(|buffer| distance(&buffer.bytes()));
        if let Some(buffer) = buffer.filter(|buffer| symbol.is_none_or(|symbol| symbol.address == buffer.address.0)) {
            let is_dense = buffer.span == (buffer.shape.iter().product::<usize>() * buffer.dtype.size()) as u64;
            let (name, element) = (Some(buffer.name.to_string()), is_dense.then_some(buffer.dtype.size() as u64));
            return Some(Extent {
                name,
                title: format!("the buffer `{}`", buffer.name),
                bytes: buffer.bytes(),
                element,
            });
        }
        let symbol = symbol?;
        let variable = symbols.variable_of(symbol, self.innermost(core).ok()?.pc);
        let element = variable.and_then(|variable| match &variable.ty.kind {
            Kind::Array { element, .. } => element.fixed_size(),
            _ => None,
        });
        let (name, bytes) = (symbol.name().to_string(), symbol.address..symbol.address + symbol.size);
        Some(Extent { title: format!("`{name}`"), name: Some(name), bytes, element })
    }

    /// The variables of the innermost frames that point there: each one's name, value and target.
    fn pointers_into(&mut self, core: CoreId, bytes: &Range<u64>) -> Vec<(String, u64, Rc<Type>)> {
        let (own, mut frames) = (self.own_frame(core).ok().flatten().map_or(0, |frame| frame.index), Vec::new());
        _ = self.find_frame(core, |frame| {
            frames.extend((frame.index >= own).then(|| frame.clone()));
            frames.len() >= MAX_FRAMES
        });
        let handles = frames.iter().flat_map(|frame| [true, false].map(|parameters| self.variables(frame, parameters)));
        let handles: Vec<_> = handles.flatten().flatten().collect();
        let pointer = |handle: &crate::Handle| match (&handle.value.ty.kind, self.data(handle)) {
            (Kind::Pointer { target, .. }, Ok(Data::Address(start)))
                if bytes.contains(&start) || start == bytes.start =>
            {
                Some((handle.name.clone(), start, target.clone()))
            }
            _ => None,
        };
        handles
            .iter()
            .filter(|handle| matches!(handle.value.ty.kind, Kind::Pointer { .. }))
            .filter_map(pointer)
            .collect()
    }
}
