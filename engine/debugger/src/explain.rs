//! Puts a fault or a deadlock in the terms of the program.

use kscript_machine::{Address, CoreId, Fault, Region, RegionKind, Status};

use crate::{Debugger, Error, Result};

/// An address within this distance of a region is taken for an overrun of it.
const NEAR: u64 = 1 << 20;
const NULL_PAGE: u64 = 4096;

/// Such as "core 3" or "cores 0-2, 5".
fn list(cores: &[CoreId]) -> String {
    let runs = cores.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!("{} {}", if cores.len() == 1 { "core" } else { "cores" }, runs.collect::<Vec<_>>().join(", "))
}

impl Debugger {
    pub(crate) fn explain_fault(&self, core: CoreId, fault: &Fault) -> String {
        match fault.address().and_then(|address| self.explain_address(core, address)) {
            Some(hint) => format!("{fault} ({hint})"),
            None => fault.to_string(),
        }
    }

    /// A name may be unknown only because the core is in no function.
    pub(crate) fn explain_no_frame(&self, core: CoreId, error: Error) -> Error {
        let why = match self.target.status(core) {
            _ if !matches!(error, Error::Symbols(kscript_symbols::Error::Expression { .. })) => return error,
            Status::Idle if self.launches.is_empty() => "nothing has been launched".to_owned(),
            Status::Idle => format!("core {core} is not part of this launch"),
            Status::Done => format!("core {core} has finished"),
            _ => return error,
        };
        error.within(format!("{why}, so only globals are in scope"))
    }

    pub(crate) fn explain_address(&self, core: CoreId, address: Address) -> Option<String> {
        if let Some(symbol) = self.symbols.symbol_at(address.0) {
            return Some(format!("it starts in `{}`", symbol.name()));
        }
        if address.0 < NULL_PAGE {
            return Some("through a null pointer".to_owned());
        }
        let distance =
            |region: &&Region| address.0.saturating_sub(region.end().0).max(region.start.0.saturating_sub(address.0));
        let regions = self.target.simulator()?.regions().iter();
        // A large frame can leap the gap below a stack, so the core's own stack is the likelier cause.
        let overflowed = regions
            .clone()
            .find(|region| region.kind == RegionKind::Stack(core) && address < region.start && distance(region) < NEAR);
        if let Some(stack) = overflowed {
            return Some(format!("the stack of {} KiB has overflowed", stack.size >> 10));
        }
        let region = regions.min_by_key(distance).filter(|region| distance(region) < NEAR)?;
        let name = match &region.kind {
            RegionKind::Buffer(name) => format!("the buffer `{name}`"),
            RegionKind::Stack(owner) => format!("core {owner}'s stack"),
            RegionKind::Local => "local memory".to_owned(),
            RegionKind::Segment { .. } | RegionKind::Mapping { .. } => return None,
        };
        Some(match () {
            () if address < region.start => format!("{} bytes before {name}", distance(&region)),
            () if address < region.end() => {
                format!("it starts at byte {} of {name}, which has {}", address.0 - region.start.0, region.size)
            }
            () => format!("{} bytes past the end of {name}", distance(&region)),
        })
    }

    /// The first core that waits, and what every core is doing.
    pub(crate) fn explain_deadlock(&mut self) -> Result<(CoreId, String)> {
        let mut groups: Vec<(Status, String, Vec<CoreId>)> = Vec::new();
        for core in self.cores()?.into_iter().filter(|core| core.status != Status::Idle) {
            let mut place = core.place.map_or_else(String::new, |place| place.location());
            if core.status == Status::Ready {
                let polled = self
                    .polled_by(core.id)
                    .map(|address| self.what_is_at(core.id, address, None).text.unwrap_or(address.to_string()));
                place = polled.map_or(format!("at {place}"), |name| format!("on `{name}` at {place}"));
            }
            if let Status::AtFutex(address) = core.status {
                let name = self.what_is_at(core.id, address, None).name;
                place = format!(
                    "on {} at {place}",
                    name.map_or(format!("the futex {address}"), |name| format!("`{name}`"))
                );
            }
            match groups.iter_mut().find(|(status, at, _)| (*status, at) == (core.status, &place)) {
                Some((.., cores)) => cores.push(core.id),
                None => groups.push((core.status, place, vec![core.id])),
            }
        }
        // The first is the stop's place, so one that is only parked or joins a thread comes later.
        groups.sort_by_key(|(status, place, _)| {
            (*status == Status::Done, place.starts_with("at ") || place.starts_with("on the futex"))
        });
        let describe = |(status, place, cores): &(Status, String, Vec<CoreId>)| {
            let (waits, spins, has) =
                if cores.len() == 1 { ("waits", "spins", "has") } else { ("wait", "spin", "have") };
            match status {
                Status::AtBarrier => format!("{} {waits} for the barrier at {place}", list(cores)),
                Status::AtFlag(flag) => format!("{} {waits} for flag {flag} at {place}", list(cores)),
                Status::AtFutex(_) => format!("{} {waits} {place}", list(cores)),
                Status::Ready => format!("{} {spins} {place}", list(cores)),
                _ => format!("{} {has} finished", list(cores)),
            }
        };
        let first = groups.first().map_or(self.focus, |(.., cores)| cores[0]);
        Ok((first, format!("deadlock: {}", groups.iter().map(describe).collect::<Vec<_>>().join("; "))))
    }
}
