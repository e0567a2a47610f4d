//! Says which storage a library's global variable really has, once the dynamic linker has bound its name.
//!
//! The executable may have a copy of the variable, by a copy relocation, and an earlier object may define the same
//! name. The library's own storage is then unused, though its debug information still points there.

use super::list::Objects;
use super::object::Object;
use crate::dwarf::location::compiled::Location;
use crate::dwarf::location::place::Place;
use crate::elf::dynamic::SlotKind;

/// Locates the variable that `owner` defines at `address`, as the code of `viewer` would reach it.
pub(crate) fn bound_location(objects: &Objects, owner: &Object, address: u64, viewer: &Object) -> Location {
    let own = Location::Fixed(Place::memory(address));
    if owner.is_executable() {
        return own;
    }
    let names: Vec<_> = owner.elf().symbols().exported_at(address).map(|symbol| symbol.linker_name()).collect();
    // An object's slot holds the linker's decision, whatever the flags of `dlopen` were.
    let by_slot = |object: &Object| {
        let slot = names.iter().find_map(|name| object.elf().slot_for(SlotKind::Address, name))?;
        Some(Location::Bound { slot: slot.address, unbound: address })
    };
    let in_executable = || {
        let symbol = names.iter().find_map(|name| objects.executable().elf().symbols().exported(name))?;
        (viewer.id() != owner.id()).then(|| Location::Fixed(Place::memory(symbol.address)))
    };
    by_slot(viewer).or_else(in_executable).or_else(|| by_slot(owner)).unwrap_or(own)
}
