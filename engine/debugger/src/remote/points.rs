//! A remote target's breakpoints and watchpoints. They are in it only from the start of a motion to its stop, so that
//! little is left behind if the connection breaks.

use std::collections::{BTreeMap, BTreeSet};

use kscript_machine::{Address, CoreId, Machine, Watch, WatchId, isa};
use kscript_remote::Point;
use kscript_symbols::Symbols;

use super::Remote;
use crate::Result;
use crate::target::State;

const EBREAK: u32 = 0x0010_0073;
/// An `ebreak` after this asks the stub for a service.
const SEMIHOSTING_ENTRY: u32 = 0x01f0_1013;

#[derive(Default)]
pub(super) struct Points {
    pub breakpoints: BTreeSet<u64>,
    /// Where the stub leaves an `ebreak` to the program's own handler, each has a breakpoint too.
    swbrks: BTreeSet<u64>,
    pub watches: Vec<(WatchId, Watch)>,
    /// Each with the instruction there, since a stub may show its own in that place.
    placed: BTreeMap<u64, (Point, u32)>,
    /// Every place that has had one.
    pub used: BTreeSet<u64>,
    armed: Vec<(Point, Address, u64)>,
}

fn kind_of(watch: &Watch) -> Point {
    match (watch.reads, watch.writes) {
        (false, _) => Point::Write,
        (true, false) => Point::Read,
        (true, true) => Point::Access,
    }
}

pub(super) fn length(bits: u32) -> u64 {
    isa::length(bits as u16).into()
}

impl Remote {
    pub(super) fn instruction(&mut self, address: u64) -> Result<u32> {
        if let Some(&(_, bits)) = self.points.placed.get(&address) {
            return Ok(bits);
        }
        let mut bytes = [0; 4];
        match self.read(self.current, Address(address), &mut bytes) {
            // A short instruction may be the last in its memory.
            Err(_) => self.read(self.current, Address(address), &mut bytes[..2])?,
            whole => whole?,
        }
        Ok(u32::from_le_bytes(bytes))
    }

    /// Whether it is an `ebreak` that asks for no service.
    fn is_break(&mut self, address: u64, bits: u32) -> bool {
        isa::decode(self.xlen, bits).is_some_and(|decoded| decoded.word == EBREAK)
            && self.instruction(address.wrapping_sub(4)).ok() != Some(SEMIHOSTING_ENTRY)
    }

    pub(super) fn is_swbrk(&mut self, address: u64, bits: u32) -> bool {
        self.is_break(address, bits) && self.swbrk_form.matches(self.instruction(address.wrapping_sub(4)).ok())
    }

    /// Whether the core is halted on an `ebreak` that it cannot pass, such as GCC's `__builtin_trap()`.
    pub(super) fn is_at_trap(&mut self, core: CoreId) -> Result<bool> {
        let pc = self.pc(core)?;
        Ok(self.instruction(pc).is_ok_and(|bits| self.is_break(pc, bits) && !self.is_swbrk(pc, bits)))
    }

    pub(super) fn trap_swbrks(&mut self, copy: &Machine, symbols: &Symbols) {
        for (_, code) in symbols.entries() {
            let (mut address, mut bytes) = (code.start, [0; 4]);
            while address < code.end && copy.read(CoreId(0), Address(address), &mut bytes).is_ok() {
                let bits = u32::from_le_bytes(bytes);
                if self.is_swbrk(address, bits) {
                    self.points.swbrks.insert(address);
                }
                address += length(bits);
            }
        }
    }

    fn place(&mut self, address: u64) -> Result<()> {
        if self.points.placed.contains_key(&address) {
            return Ok(());
        }
        let bits = self.instruction(address)?;
        let mut set = |point| self.stub.set_point(point, address, length(bits), true).map(|()| point);
        // Code in flash takes only the hardware's.
        let point = set(Point::Software)
            .or_else(|refused| set(Point::Hardware).map_err(|error| if error.is_fatal() { error } else { refused }))?;
        self.points.placed.insert(address, (point, bits));
        self.points.used.insert(address);
        Ok(())
    }

    /// Makes the target's breakpoints these.
    fn place_only(&mut self, wanted: &BTreeSet<u64>) -> Result<()> {
        for (address, (point, bits)) in
            self.points.placed.extract_if(.., |address, _| !wanted.contains(address)).collect::<Vec<_>>()
        {
            self.stub.set_point(point, address, length(bits), false)?;
        }
        wanted.iter().try_for_each(|&address| self.place(address))
    }

    pub(super) fn place_breakpoints(&mut self, except: Option<u64>, besides: &[u64]) -> Result<()> {
        let all = self.points.breakpoints.iter().chain(&self.points.swbrks).chain(besides).copied();
        self.place_only(&all.filter(|&address| Some(address) != except).collect())
    }

    pub(super) fn arm_watches(&mut self, are_armed: bool) -> Result<()> {
        let watches = self.points.watches.iter().filter(|_| are_armed);
        let wanted: Vec<_> = watches.map(|(_, watch)| (kind_of(watch), watch.start, watch.size)).collect();
        for (point, start, size) in
            self.points.armed.extract_if(.., |armed| !wanted.contains(armed)).collect::<Vec<_>>()
        {
            self.stub.set_point(point, start.0, size, false)?;
        }
        for watch @ (point, start, size) in wanted {
            if !self.points.armed.contains(&watch) {
                self.stub.set_point(point, start.0, size, true)?;
                self.points.armed.push(watch);
            }
        }
        Ok(())
    }

    pub(super) fn has_armed_watches(&self) -> bool {
        !self.points.armed.is_empty()
    }

    /// A new one is tried at once, since a stub may have none, or few.
    pub(super) fn change_watch(&mut self, id: WatchId, watch: Option<Watch>) -> Result<()> {
        self.points.watches.retain(|(known, _)| *known != id);
        let Some(watch) = watch else { return Ok(()) };
        self.points.watches.push((id, watch));
        self.arm_watches(true).and(self.arm_watches(false)).inspect_err(|_| _ = self.points.watches.pop())
    }

    pub(super) fn lift_all(&mut self) -> Result<()> {
        self.place_only(&BTreeSet::new()).and(self.arm_watches(false))
    }
}
