//! Finds a thread's own copy of a thread-local variable, with glibc and with musl. It runs none of the program's code.
//!
//! Each object's thread-local variables form a block. The executable's is at the thread pointer. A library's is at a
//! fixed offset from there, or else is listed in the thread's dynamic thread vector (DTV) under the library's module
//! number. The dynamic linker has put that offset or number in the slots by which the program's code finds the block,
//! so this module reads it there, and needs no private structure of the linker's.

use super::list::Objects;
use super::object::Object;
use super::search::Search;
use crate::base::context::{Context, register};
use crate::base::error::{Error, Result};
use crate::dwarf::entry::ObjectId;
use crate::dwarf::location::compiled::Location;
use crate::dwarf::location::place::{Place, read_register};
use crate::elf::code::returned_offset;
use crate::elf::dynamic::{Slot, SlotKind};
use crate::elf::symbol::Symbol;

/// The psABI's `TLS_DTV_OFFSET`, which musl adds to each pointer in the DTV.
const DTV_OFFSET: u64 = 0x800;
/// glibc's table of modules is a list of arrays. This many are far more than its most modules take.
const MAX_MODULE_ARRAYS: usize = 1024;

const NOT_ALLOCATED: &str = "this thread has not yet used the thread-local variables of its library";
const NOT_LINKED: &str = "the dynamic linker has not yet set up its library's thread-local variables";

/// Returns the location that lies `offset` bytes into a thread's block of an object.
pub(crate) fn in_block(object: ObjectId, offset: u64) -> Location {
    if object == ObjectId::EXECUTABLE {
        Location::FromRegister { register: register::TP, offset: offset as i64 }
    } else {
        Location::InThreadBlock { object, offset }
    }
}

/// Returns the location of a thread-local symbol of `owner`.
pub(crate) fn location(objects: &Objects, owner: &Object, symbol: &Symbol) -> Location {
    // The executable may define the name too, and the library's references then bind to that.
    let name = symbol.linker_name();
    match objects.executable().elf().symbols().exported(name).filter(|other| other.is_thread_local) {
        Some(other) if owner.elf().slots().iter().any(|slot| slot.symbol.as_deref() == Some(name)) => {
            in_block(ObjectId::EXECUTABLE, other.address)
        }
        _ => in_block(owner.id(), symbol.address),
    }
}

/// Locates musl's `errno`, which has no symbol, by reading how `__errno_location` computes it from the thread pointer.
pub(crate) fn errno(objects: &Objects) -> Option<Location> {
    let (owner, function) = Search(objects.in_search_order(ObjectId::EXECUTABLE)).symbol("__errno_location")?;
    let code = owner.elf().bytes_at(function.address)?.get(..function.size as usize)?;
    let offset = returned_offset(code, objects.xlen(), register::TP)?;
    Some(Location::FromRegister { register: register::TP, offset })
}

/// Finds the place that lies `offset` bytes into the thread's block of a library.
pub(super) fn find(objects: &Objects, owner: &Object, offset: u64, context: &mut dyn Context) -> Result<Place> {
    let Some((slot, slots_offset)) = best_slot(objects, owner, offset) else {
        return Ok(Place::missing("no code uses the thread-local variables of its library"));
    };
    let pointer = read_register(context, register::TP)?;
    match (Thread { objects, context, pointer }).block(slot, slots_offset) {
        Ok(block) => Ok(Place::memory(objects.xlen().wrap(block.wrapping_add(offset)))),
        Err(Error::Unavailable { why, .. }) => Ok(Place::missing(why)),
        Err(other) => Err(other),
    }
}

/// Chooses a slot that refers to `owner`'s block, and gives the offset in the block that it refers to.
///
/// A slot with a name may have been bound to another object. So a slot for the wanted variable itself is best, and then
/// one with no name. Among equals, one with a fixed offset is best, since the DTV need not list such a block.
fn best_slot<'a>(objects: &'a Objects, owner: &'a Object, wanted: u64) -> Option<(&'a Slot, u64)> {
    let best_in = |user: &'a Object| {
        let is_tls =
            |slot: &&Slot| matches!(slot.kind, SlotKind::TlsModule | SlotKind::TlsOffset | SlotKind::TlsDescriptor);
        let with_offset = |slot: &'a Slot| match &slot.symbol {
            None => (user.id() == owner.id()).then_some((slot, slot.addend)),
            Some(name) => {
                let symbol = owner.elf().symbols().exported(name).filter(|symbol| symbol.is_thread_local)?;
                let is_shadowed =
                    symbol.address != wanted && objects.executable().elf().symbols().exported(name).is_some();
                (!is_shadowed).then_some((slot, symbol.address.wrapping_add(slot.addend)))
            }
        };
        user.elf().slots().iter().filter(is_tls).filter_map(with_offset).min_by_key(|(slot, offset)| {
            let is_for_wanted = slot.symbol.is_some() && *offset == wanted;
            (!is_for_wanted, slot.symbol.is_some(), slot.kind != SlotKind::TlsOffset)
        })
    };
    objects.in_search_order(owner.id()).into_iter().find_map(best_in)
}

/// The memory of a stopped thread.
struct Thread<'a> {
    objects: &'a Objects,
    context: &'a mut dyn Context,
    pointer: u64,
}

impl Thread<'_> {
    /// Reads the word that lies `index` words from `base`.
    fn word(&mut self, base: u64, index: i64) -> Result<u64> {
        let xlen = self.objects.xlen();
        let address = xlen.wrap(base.wrapping_add_signed(index.wrapping_mul(xlen.bytes() as i64)));
        Place::memory(address).read_scalar(self.context, xlen.bytes() as usize)
    }

    /// Finds the start of the block that a slot refers to. `offset` is where in the block the slot's variable is.
    fn block(&mut self, slot: &Slot, offset: u64) -> Result<u64> {
        let first = self.word(slot.address, 0)?;
        if self.pointer == 0 || (first == 0 && slot.kind != SlotKind::TlsOffset) {
            return Err(Error::unavailable(NOT_LINKED));
        }
        let from_pointer = match slot.kind {
            SlotKind::TlsModule => return self.listed_block(first),
            SlotKind::TlsDescriptor if self.is_static_resolver(first) => self.word(slot.address, 1)?,
            SlotKind::TlsDescriptor => {
                // The argument points at the module number.
                let argument = self.word(slot.address, 1)?;
                let module = self.word(argument, 0)?;
                return self.listed_block(module);
            }
            SlotKind::TlsOffset if first == 0 && offset != 0 => return Err(Error::unavailable(NOT_LINKED)),
            SlotKind::TlsOffset | SlotKind::Address | SlotKind::Jump | SlotKind::Resolved => first,
        };
        Ok(self.pointer.wrapping_add(from_pointer).wrapping_sub(offset))
    }

    /// Tells whether a TLS descriptor's function only returns its argument, by starting with a load of that into `a0`.
    fn is_static_resolver(&mut self, function: u64) -> bool {
        const COMPRESSED_LOADS: [u64; 2] = [0x6508, 0x4148];
        const LOADS: [u64; 2] = [0x0085_3503, 0x0045_2503];
        let code = Place::memory(function).read_scalar(self.context, 4);
        code.is_ok_and(|code| LOADS.contains(&code) || COMPRESSED_LOADS.contains(&(code & 0xffff)))
    }

    /// Finds a module's block in the DTV.
    fn listed_block(&mut self, module: u64) -> Result<u64> {
        let is_musl = self.objects.executable().interpreter().is_some_and(|loader| loader.contains("ld-musl"));
        let block = if is_musl { self.block_with_musl(module)? } else { self.block_with_glibc(module)? };
        block.ok_or_else(|| Error::unavailable(NOT_ALLOCATED))
    }

    /// musl's DTV is a count and then a pointer for each module. The word below the thread pointer points at it.
    fn block_with_musl(&mut self, module: u64) -> Result<Option<u64>> {
        let dtv = self.word(self.pointer, -1)?;
        if module > self.word(dtv, 0)? {
            return Ok(None);
        }
        Ok(Some(self.word(dtv, module as i64)?.wrapping_sub(DTV_OFFSET)))
    }

    /// glibc's DTV has entries of two words. Entry -1 has the count, and entry 0 the generation that the thread has
    /// caught up with. A block is allocated on first use, and until then its entry is 0 or all ones.
    fn block_with_glibc(&mut self, module: u64) -> Result<Option<u64>> {
        let dtv = self.word(self.pointer, -2)?;
        if module > self.word(dtv, -2)? {
            return Ok(None);
        }
        // A module that is newer than the DTV may have the number, and the entry, of one that was unloaded.
        if self.generation_of(module) > Some(self.word(dtv, 0)?) {
            return Ok(None);
        }
        let block = self.word(dtv, (module as i64).wrapping_mul(2))?;
        Ok((block != 0 && block != self.objects.xlen().wrap(u64::MAX)).then_some(block))
    }

    /// Finds the generation in which glibc loaded a module. Since version 2.34 it tells debuggers where its table is.
    fn generation_of(&mut self, module: u64) -> Option<u64> {
        let objects = self.objects.in_search_order(ObjectId::EXECUTABLE);
        let address_of = |name| objects.iter().find_map(|it| it.elf().symbols().exported(name)).map(|it| it.address);
        // A description of a member is its size, its count and its offset, in 32 bits each.
        let description = address_of("_thread_db_rtld_global__dl_tls_dtv_slotinfo_list")?;
        let offset = Place::memory(description.wrapping_add(8)).read_scalar(self.context, 4).ok()?;
        let mut array = self.word(address_of("_rtld_global")?.wrapping_add(offset), 0).ok()?;
        let mut index = module;
        // Each array is its length, the next array, and then a generation and a pointer for each module.
        for _ in 0..MAX_MODULE_ARRAYS {
            match index.checked_sub(self.word(array, 0).ok()?) {
                Some(rest) => (index, array) = (rest, self.word(array, 1).ok()?),
                None => return self.word(array, (index as i64).wrapping_mul(2).wrapping_add(2)).ok(),
            }
        }
        None
    }
}
