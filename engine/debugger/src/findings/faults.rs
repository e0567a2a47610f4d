//! Says what a bad address was probably meant to be, from the symbols and the regions near it. It needs no checker.

use kscript_machine::{Address, CoreId, Fault, Region, RegionKind};
use kscript_symbols::Symbols;
use kscript_text::counted;

use crate::target::Target;

/// An address within this distance of a region is taken for an overrun of it.
const NEAR: u64 = 1 << 20;
/// An address below this is taken for a null pointer with an offset.
const NULL_PAGE_END: u64 = 4096;

/// Writes a fault with a hint at its address, if there is one to give.
pub(crate) fn explain_fault(target: &dyn Target, symbols: &Symbols, core: CoreId, fault: &Fault) -> String {
    match fault.address().and_then(|address| address_hint(target, symbols, core, address)) {
        Some(hint) => format!("{fault} ({hint})"),
        None => fault.to_string(),
    }
}

pub(super) fn address_hint(target: &dyn Target, symbols: &Symbols, core: CoreId, address: Address) -> Option<String> {
    if let Some(symbol) = symbols.symbol_at(address.0) {
        return Some(format!("it starts in `{}`", symbol.name()));
    }
    if address.0 < NULL_PAGE_END {
        return Some("through a null pointer".to_owned());
    }
    region_hint(target.introspection()?.regions(core), core, address)
}

fn region_hint(regions: &[Region], core: CoreId, address: Address) -> Option<String> {
    let distance =
        |region: &Region| address.0.saturating_sub(region.end().0).max(region.start.0.saturating_sub(address.0));
    let near = regions.iter().filter(|region| distance(region) < NEAR);
    // A large frame can leap the gap below a stack, so the core's own stack is a likelier cause than a nearer region.
    if let Some(stack) = near.clone().find(|region| region.kind == RegionKind::Stack(core) && address < region.start) {
        return Some(format!("the stack of {} KiB has overflowed", stack.size >> 10));
    }
    let region = near.min_by_key(|region| distance(region))?;
    let name = match &region.kind {
        RegionKind::Buffer(name) => format!("the buffer `{name}`"),
        RegionKind::Stack(owner) => format!("core {owner}'s stack"),
        RegionKind::Local => "local memory".to_owned(),
        RegionKind::Segment { .. } | RegionKind::Mapping { .. } => return None,
    };
    Some(if address < region.start {
        format!("{} before {name}", counted(distance(region), "byte"))
    } else if address < region.end() {
        format!("it starts at byte {} of {name}, which has {}", address.0 - region.start.0, region.size)
    } else {
        format!("{} past the end of {name}", counted(distance(region), "byte"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_below_a_stack_is_an_overflow_only_for_that_stacks_core() {
        let regions = [
            Region { start: Address(0x10_0000), size: 16, kind: RegionKind::Buffer("x".into()) },
            Region { start: Address(0x11_0000), size: 8192, kind: RegionKind::Stack(CoreId(1)) },
        ];
        let hint = |core| region_hint(&regions, CoreId(core), Address(0x10_0018)).unwrap();
        assert_eq!(hint(0), "8 bytes past the end of the buffer `x`");
        assert_eq!(hint(1), "the stack of 8 KiB has overflowed");
        assert_eq!(region_hint(&regions, CoreId(0), Address(0x90_0000)), None);
    }
}
