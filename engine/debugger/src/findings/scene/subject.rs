//! Says what is at an address, or what the address lies beside, in the program's own names.
//!
//! It looks at the present moment only, and does not know what was done to the address.

use std::ops::Range;
use std::rc::Rc;

use kscript_analysis::{Block, Variable};
use kscript_machine::{Address, CoreId, Register};
use kscript_symbols::{Data, Kind, Sharing, Symbol, Symbols, Type};
use kscript_text::counted;

use crate::target::Target;
use crate::values::{Buffer, Space, Values, what_is_at};

/// An address this many bytes past a variable, or before one, is still described by it. An overrun is likelier than an
/// underrun.
const PAST_VARIABLE: u64 = 192;
const BEFORE_VARIABLE: u64 = 16;
/// An address this near to a buffer is described by it. This is half of the gap between two buffers.
const AROUND_BUFFER: u64 = 32 << 10;
/// Once a stack pointer has left its stack, an address up to this far above it is taken to be in the frame.
const MAX_FRAME_SIZE: u64 = 1 << 32;
/// The most frames that are searched for a pointer to a heap block or a buffer.
const MAX_FRAMES: usize = 8;

/// What a finding's address is.
#[derive(Clone, Default)]
pub(crate) struct Subject {
    /// This is text such as "`z[3]`", or "`z[8]`, past the end of `z`, which has 8 elements".
    pub text: String,
    /// The name of the global variable or the buffer that the address lies in or beside.
    pub object: Option<String>,
    /// Whether the type there is plain, `volatile` or atomic.
    pub sharing: Sharing,
    /// Whether the address lies between a strided buffer's elements.
    pub is_in_gap: bool,
    /// Whether the address is in a buffer that the kernel may only read.
    pub is_input: bool,
    /// Whether no variable or block holds the address, so that the text can only tell of a neighbour.
    pub is_beside: bool,
    /// Whether the address is in a frame that lies off the end of the stack.
    pub is_overflow: bool,
}

impl Subject {
    /// Describes an address as a core sees it. It lies in or beside `block` if it is on the heap.
    pub(super) fn at(values: &mut Values, core: CoreId, address: Address, block: Option<Block>) -> Self {
        let pointee = what_is_at(values, core, address, None);
        let buffer = values.buffers().newest(|buffer| buffer.bytes().contains(&address.0)).cloned();
        // Heap blocks and buffers have no types, so the program's pointers into them must say what they hold.
        let untyped = block.map(|block| block.bytes()).or(buffer.as_ref().map(Buffer::bytes));
        let pointers = untyped.map_or_else(Vec::new, |bytes| pointers_into(values, core, &bytes));
        let is_in_gap = buffer
            .as_ref()
            .is_some_and(|buffer| buffer.element_at(address).is_some_and(|(_, rest)| rest >= buffer.element_size()));

        let mut object = pointee.name.clone().filter(|_| !pointee.is_in(Space::Stack));
        let text = if let Some(block) = block {
            Extent::of_block(block, &pointers).describe(address.0)
        } else if let (Some(_), Some(text)) = (&pointee.name, &pointee.text) {
            let gap = if is_in_gap { "the gap after " } else { "" };
            format!("{gap}{}", quoted_element(text, buffer.is_some()))
        } else if let Some(neighbour) = neighbour(values, core, address.0) {
            object.clone_from(&neighbour.name);
            neighbour.describe(address.0)
        } else if let Some(space) = pointee.space {
            format!("{address} in {space} memory")
        } else {
            address.to_string()
        };
        Self {
            text,
            object,
            sharing: pointee.sharing().max(sharing_through(
                values.stacks().program_of(core).symbols(),
                &pointers,
                address.0,
            )),
            is_in_gap,
            is_input: buffer.is_some_and(|buffer| buffer.is_input()),
            is_beside: block.is_none() && pointee.name.is_none(),
            is_overflow: is_stack_overflow(values.target(), core, address),
        }
    }
}

/// Describes an address by the variable that an access to it has run out of. `pc` is that of the access.
pub(crate) fn beside_variable(symbols: &Symbols, variable: &Variable, address: u64, pc: u64) -> String {
    let symbol = symbols.symbol_at(variable.bytes.start).filter(|symbol| symbol.linker_name() == &*variable.name);
    let name = symbol.map_or(&variable.name, |symbol| symbol.name());
    let element_size = variable.element_size.or_else(|| element_size_of(symbols, symbol?, pc));
    Extent { name: Some(name.to_string()), title: format!("`{name}`"), bytes: variable.bytes.clone(), element_size }
        .describe(address)
}

/// Returns the size of a global's elements, if it is an array.
fn element_size_of(symbols: &Symbols, symbol: &Symbol, pc: u64) -> Option<u64> {
    match &symbols.variable_of(symbol, pc)?.ty.kind {
        Kind::Array { element, .. } => element.fixed_size(),
        _ => None,
    }
}

/// Puts the name in a pointee's text in backquotes. A buffer's element loses its offset in bytes.
fn quoted_element(text: &str, is_in_buffer: bool) -> String {
    let (element, owner) = text.split_at(text.find(" of core ").unwrap_or(text.len()));
    match element.split_once('+') {
        Some((element, _)) if is_in_buffer => format!("`{element}`{owner}"),
        _ => format!("`{element}`{owner}"),
    }
}

fn is_stack_overflow(target: &mut dyn Target, core: CoreId, address: Address) -> bool {
    let sp = target.register(core, Register::SP).unwrap_or(0);
    let mut is_unmapped = |address| target.read(core, address, &mut [0]).is_err();
    sp != 0 && address.0.wrapping_sub(sp) < MAX_FRAME_SIZE && is_unmapped(Address(sp)) && is_unmapped(address)
}

/// One of the program's pointer variables.
struct Pointer {
    name: String,
    value: u64,
    target: Rc<Type>,
}

/// Lists the variables that point into some bytes, from the user's innermost frame out.
fn pointers_into(values: &mut Values, core: CoreId, bytes: &Range<u64>) -> Vec<Pointer> {
    let own = values.stacks().own_frame(core).ok().flatten().map_or(0, |frame| frame.index);
    let frames = values.stacks().backtrace(core, own + MAX_FRAMES).unwrap_or_default();
    let mut pointers = Vec::new();
    for frame in frames.iter().skip(own) {
        let variables = [true, false].map(|parameters| values.variables(frame, parameters).unwrap_or_default());
        for variable in variables.into_iter().flatten() {
            // A block of no bytes still has its start.
            if let Kind::Pointer { target, .. } = &variable.value().ty.kind
                && let Ok(Data::Address(value)) = values.data(&variable)
                && (bytes.contains(&value) || value == bytes.start)
            {
                pointers.push(Pointer { name: variable.name.clone(), value, target: target.clone() });
            }
        }
    }
    pointers
}

/// Returns the sharing of the type at an address, as the nearest pointers at or below that address see it.
fn sharing_through(symbols: &Symbols, pointers: &[Pointer], address: u64) -> Sharing {
    let nearest = pointers.iter().map(|pointer| pointer.value).filter(|&value| value <= address).max();
    let sharing = |pointer: &Pointer| {
        let offset = (address - pointer.value).checked_rem(pointer.target.fixed_size()?)?;
        Some(symbols.sharing_at(&pointer.target, offset))
    };
    pointers.iter().filter(|pointer| Some(pointer.value) == nearest).filter_map(sharing).max().unwrap_or_default()
}

/// Finds the buffer or the global variable that an address lies just outside.
fn neighbour(values: &mut Values, core: CoreId, address: u64) -> Option<Extent> {
    let symbols = values.stacks().program_of(core).symbols();
    let on_both_sides = (1..=BEFORE_VARIABLE).flat_map(|step| [address.wrapping_sub(step), address.wrapping_add(step)]);
    let further_below = (BEFORE_VARIABLE..=PAST_VARIABLE).map(|step| address.wrapping_sub(step));
    let symbol = on_both_sides.chain(further_below).filter_map(|near| symbols.symbol_at(near)).find(|it| !it.is_code);

    let distance = |it: &&Buffer| address.saturating_sub(it.bytes().end).max(it.address.0.saturating_sub(address));
    let buffer = values.buffers().all().iter().rev().min_by_key(distance).filter(|it| distance(it) < AROUND_BUFFER);
    // A buffer that was placed on the variable has the name that the script uses.
    if let Some(buffer) = buffer.filter(|buffer| symbol.is_none_or(|symbol| symbol.address == buffer.address.0)) {
        return Some(Extent::of_buffer(buffer));
    }

    let symbol = symbol?;
    let element_size = element_size_of(symbols, symbol, values.target().pc(core).ok()?);
    Some(Extent {
        name: Some(symbol.name().to_string()),
        title: format!("`{}`", symbol.name()),
        bytes: symbol.address..symbol.address + symbol.size,
        element_size,
    })
}

/// A heap block, a buffer or a variable, by which an address in or beside it is described.
struct Extent {
    /// The name that an index may follow.
    name: Option<String>,
    /// How a sentence refers to it, such as "the buffer `x`".
    title: String,
    bytes: Range<u64>,
    /// The size of an element, if an index would mean anything.
    element_size: Option<u64>,
}

impl Extent {
    /// A block takes its name and its element from a typed pointer to its start.
    fn of_block(block: Block, pointers: &[Pointer]) -> Self {
        let pointer = pointers.iter().find(|it| it.value == block.start && !matches!(it.target.kind, Kind::Void));
        Self {
            name: pointer.map(|pointer| pointer.name.clone()),
            title: pointer.map_or("a heap block".to_owned(), |pointer| format!("the heap block `{}`", pointer.name)),
            bytes: block.bytes(),
            element_size: pointer.and_then(|pointer| pointer.target.fixed_size()),
        }
    }

    fn of_buffer(buffer: &Buffer) -> Self {
        let has_no_gaps = buffer.span == buffer.element_count() as u64 * buffer.element_size();
        Self {
            name: Some(buffer.name.to_string()),
            title: format!("the buffer `{}`", buffer.name),
            bytes: buffer.bytes(),
            element_size: has_no_gaps.then_some(buffer.element_size()),
        }
    }

    fn describe(&self, address: u64) -> String {
        let title = &self.title;
        let size = self.bytes.end - self.bytes.start;
        let offset = address.wrapping_sub(self.bytes.start) as i64;
        let element_size = self.element_size.filter(|&element| element > 0 && size.is_multiple_of(element));
        let Some((name, element_size)) = self.name.as_ref().zip(element_size) else {
            return if offset < 0 {
                format!("{} before {title}", counted(offset.unsigned_abs(), "byte"))
            } else if address < self.bytes.end {
                format!("byte {offset} of {title} ({})", counted(size, "byte"))
            } else {
                format!("byte {offset}, past the end of {title}, which has {}", counted(size, "byte"))
            };
        };
        let element = format!("`{name}[{}]`", offset.div_euclid(element_size as i64));
        if offset < 0 {
            format!("{element}, before the start of {title}")
        } else if address < self.bytes.end {
            element
        } else {
            format!("{element}, past the end of {title}, which has {}", counted(size / element_size, "element"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extent(size: u64) -> Extent {
        Extent { name: Some("z".into()), title: "`z`".into(), bytes: 100..100 + size, element_size: Some(4) }
    }

    #[test]
    fn an_address_is_given_as_an_index_even_outside_the_array() {
        assert_eq!(extent(32).describe(113), "`z[3]`");
        assert_eq!(extent(32).describe(99), "`z[-1]`, before the start of `z`");
        assert_eq!(extent(32).describe(132), "`z[8]`, past the end of `z`, which has 8 elements");
    }

    #[test]
    fn a_size_that_is_no_whole_number_of_elements_is_given_in_bytes() {
        assert_eq!(extent(30).describe(130), "byte 30, past the end of `z`, which has 30 bytes");
    }
}
