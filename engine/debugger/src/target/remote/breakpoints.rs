//! A remote target's breakpoints: those that are wanted, and those that are inserted in the target now.
//!
//! They are inserted only from the start of a motion to its stop, so that little is left behind if the connection
//! breaks. This file knows nothing of running the target.

use std::collections::{BTreeMap, BTreeSet};

use kscript_machine::Address;
use kscript_remote::Point;

use super::cores::Cores;
use crate::error::Result;
use crate::target::State;

struct Inserted {
    point: Point,
    /// The program's instruction at that address, since a stub may show its own trap in that place.
    original: u32,
}

#[derive(Default)]
pub(super) struct Breakpoints {
    /// The addresses at which a core is to be reported.
    wanted: BTreeSet<u64>,
    /// The addresses of `swbrk()`, where the stub would leave the `ebreak` to the program's own trap handler.
    swbrks: BTreeSet<u64>,
    inserted: BTreeMap<u64, Inserted>,
    /// Every address that has had a breakpoint inserted.
    ever_inserted: BTreeSet<u64>,
}

/// Returns the length in bytes of the instruction that starts with these bits.
pub(super) fn length(bits: u32) -> u64 {
    kscript_isa::length(bits as u16).into()
}

impl Breakpoints {
    pub fn set(&mut self, address: u64, present: bool) {
        if present {
            self.wanted.insert(address);
        } else {
            self.wanted.remove(&address);
        }
    }

    /// Has a breakpoint inserted at a `swbrk()` during every motion.
    pub fn add_swbrk(&mut self, address: u64) {
        self.swbrks.insert(address);
    }

    /// Says whether a breakpoint is wanted at this address.
    pub fn has(&self, address: u64) -> bool {
        self.wanted.contains(&address)
    }

    pub fn was_ever_inserted(&self, address: u64) -> bool {
        self.ever_inserted.contains(&address)
    }

    /// Reads the program's own instruction at an address, even if a breakpoint is inserted there.
    pub fn instruction(&self, cores: &mut Cores, address: u64) -> Result<u32> {
        if let Some(inserted) = self.inserted.get(&address) {
            return Ok(inserted.original);
        }
        let mut bytes = [0; 4];
        if cores.read(cores.current(), Address(address), &mut bytes).is_err() {
            // A compressed instruction may be the last in its memory.
            cores.read(cores.current(), Address(address), &mut bytes[..2])?;
        }
        Ok(u32::from_le_bytes(bytes))
    }

    /// Inserts the wanted breakpoints and the `extra` ones, but for one at `except`, and removes any others.
    pub fn insert_all(&mut self, cores: &mut Cores, except: Option<u64>, extra: &[u64]) -> Result<()> {
        let all = self.wanted.iter().chain(&self.swbrks).chain(extra).copied();
        let addresses = all.filter(|&address| Some(address) != except).collect();
        self.insert_only(cores, &addresses)
    }

    pub fn remove_all(&mut self, cores: &mut Cores) -> Result<()> {
        self.insert_only(cores, &BTreeSet::new())
    }

    fn insert_only(&mut self, cores: &mut Cores, addresses: &BTreeSet<u64>) -> Result<()> {
        let others: Vec<_> = self.inserted.extract_if(.., |address, _| !addresses.contains(address)).collect();
        for (address, Inserted { point, original }) in others {
            // A stub may refuse to remove a breakpoint whose library has been unloaded, and then none is left there.
            if let Err(error) = cores.set_point(point, address, length(original), false)
                && (error.is_fatal() || self.instruction(cores, address).is_ok())
            {
                return Err(error.into());
            }
        }
        addresses.iter().try_for_each(|&address| self.insert(cores, address))
    }

    fn insert(&mut self, cores: &mut Cores, address: u64) -> Result<()> {
        if self.inserted.contains_key(&address) {
            return Ok(());
        }
        let original = self.instruction(cores, address)?;
        let mut set = |point| cores.set_point(point, address, length(original), true);
        let point = match set(Point::Software) {
            Ok(()) => Point::Software,
            // Code in flash takes only hardware breakpoints.
            Err(first_refusal) => match set(Point::Hardware) {
                Ok(()) => Point::Hardware,
                Err(error) if error.is_fatal() => return Err(error.into()),
                Err(_) => return Err(first_refusal.into()),
            },
        };
        self.inserted.insert(address, Inserted { point, original });
        self.ever_inserted.insert(address);
        Ok(())
    }
}
