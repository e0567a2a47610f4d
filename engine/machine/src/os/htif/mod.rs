//! Spike's host interface (HTIF). A program writes a command to the word `tohost`, and is answered in `fromhost`.
//!
//! No instruction asks for this service. The machine watches `tohost`, and serves a command between two turns.

use super::context::{Context, Served, Unserved};
use super::host::{Happening, errno};
use super::linux::Kernel;
use crate::base::{Address, CoreId, Fault, Time};
use crate::loader::HtifSymbols;
use crate::memory::{Watch, WatchHit, WatchId};

/// The id of the watch on `tohost`.
pub(crate) const TOHOST: WatchId = WatchId(0);
/// RV32 writes a command's two words one at a time, in either order, and to exit it may write only the low one. So a
/// command that is only partly written is taken as it is after this many instructions.
const PARTIAL_COMMAND_WAIT: u64 = 1 << 16;

/// A command has its payload in this many low bits. Above them come a byte for the operation and one for the device.
const PAYLOAD_BITS: u32 = 48;
/// Device 0 with operation 0 takes an exit code if the payload is odd, and else the address of a system call.
const SYSTEM: u64 = 0x0000;
/// Device 1 is the console, and its operation 1 writes a character.
const PUT_CHARACTER: u64 = 0x0101;
/// The console sets this bit in its answer once it has written a character.
const CHARACTER_WRITTEN: u64 = 0x100;
const SYS_WRITE: u64 = 64;
const SYS_EXIT: u64 = 93;

/// The interface's state, which is at most one command that waits to be served.
#[derive(Clone, PartialEq)]
pub(super) struct Htif {
    symbols: HtifSymbols,
    pending: Option<Command>,
}

/// A command that lies in `tohost` and has not been served.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Command {
    symbols: HtifSymbols,
    due: Time,
    /// The core that made the latest store to `tohost`.
    core: CoreId,
    /// The time of that store.
    stored: Time,
    /// A bit for each byte of `tohost` that has been written.
    written: u8,
}

/// How serving a command ended. A command may end the program, and still fault when it is answered.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outcome {
    pub exit_code: Option<u8>,
    pub fault: Option<Fault>,
}

impl Htif {
    pub fn new(symbols: HtifSymbols) -> Self {
        Self { symbols, pending: None }
    }

    pub fn watch(&self) -> Watch {
        Watch { start: Address(self.symbols.tohost), size: 8, reads: false, writes: true }
    }

    /// Notes a store to `tohost`, which has just retired.
    pub fn note_store(&mut self, hit: &WatchHit, now: Time) {
        let first_byte = hit.address.0 - self.symbols.tohost;
        let bytes = (u8::MAX >> (8 - hit.size)) << first_byte;
        let written = self.pending.map_or(0, |command| command.written) | bytes;
        let due = if written == u8::MAX { now } else { now.after(PARTIAL_COMMAND_WAIT) };
        let stored = Time(now.0.saturating_sub(1));
        self.pending = Some(Command { symbols: self.symbols, due, core: hit.core, stored, written });
    }

    /// Gives the time at which the pending command is to be served.
    #[inline]
    pub fn due(&self) -> Time {
        self.pending.as_ref().map_or(Time::NEVER, |command| command.due)
    }

    pub fn take_command(&mut self) -> Option<Command> {
        self.pending.take()
    }
}

impl Command {
    pub fn core(&self) -> CoreId {
        self.core
    }

    /// Serves the command. Linux's part is only to warn of an unknown system call once.
    pub(super) fn serve(self, cx: &mut Context, linux: &mut Kernel) -> Outcome {
        let mut outcome = Outcome::default();
        if let Err(Unserved::Fault(fault)) = cx.with_journal(|cx| self.perform(cx, linux, &mut outcome)) {
            outcome.fault = Some(fault);
        }
        outcome
    }

    fn perform(&self, cx: &mut Context, linux: &mut Kernel, outcome: &mut Outcome) -> Served<()> {
        let tohost = self.symbols.tohost;
        let command = u64::from_le_bytes(cx.peek(tohost)?);
        if command == 0 {
            return Ok(());
        }
        let payload = command & ((1 << PAYLOAD_BITS) - 1);
        match command >> PAYLOAD_BITS {
            SYSTEM if payload & 1 == 1 => {
                cx.tell(Happening::Exited { bytes: tohost..tohost + 8, asked: Some(self.stored) });
                outcome.exit_code = Some(u8::try_from(payload >> 1).unwrap_or(u8::MAX));
            }
            SYSTEM => {
                self.system_call(cx, linux, payload, outcome)?;
                self.answer(cx, 1)?;
            }
            PUT_CHARACTER => {
                let character = cx.read_bytes(tohost, 1)?;
                cx.print(false, &character)?;
                self.answer(cx, command & !payload | CHARACTER_WRITTEN | payload & 0xff)?;
            }
            _ => return Err(Fault::UnknownCall { interface: "the `tohost` command", number: command }.into()),
        }
        Ok(cx.memory_mut().poke(self.core, tohost, &[0; 8])?)
    }

    /// Serves the system call at `block`, which holds its number and its arguments. The result replaces the number.
    fn system_call(&self, cx: &mut Context, linux: &mut Kernel, block: u64, outcome: &mut Outcome) -> Served<()> {
        let result = match cx.read_fields(block, 8)? {
            [SYS_WRITE, fd @ (1 | 2), address, size] => {
                let text = cx.read_bytes(address, size)?;
                cx.print(fd == 2, &text)?;
                size
            }
            [SYS_EXIT, code, ..] => {
                let code_address = block + 8;
                cx.tell(Happening::Exited { bytes: code_address..code_address + 1, asked: Some(self.stored) });
                outcome.exit_code = Some(code as u8);
                0
            }
            [number, ..] => {
                linux.warn_unsupported(cx, number);
                -errno::ENOSYS as u64
            }
        };
        Ok(cx.write_fields(block, 8, &[result])?)
    }

    /// Writes an answer to `fromhost`, if the program has that word.
    fn answer(&self, cx: &mut Context, value: u64) -> Result<(), Fault> {
        let Some(fromhost) = self.symbols.fromhost else { return Ok(()) };
        cx.memory_mut().poke(self.core, fromhost, &value.to_le_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Access;
    use crate::os::testing::{Bench, DATA};

    const SYMBOLS: HtifSymbols = HtifSymbols { tohost: DATA, fromhost: Some(DATA + 8) };

    fn store(address: u64, size: u64) -> WatchHit {
        let address = Address(address);
        WatchHit {
            id: TOHOST,
            core: CoreId(0),
            access: Access::Write,
            address,
            size,
            pc: Address(0),
            by_transfer: false,
        }
    }

    fn serve(bench: &mut Bench, command: u64) -> Outcome {
        let mut htif = Htif::new(SYMBOLS);
        bench.memory.store(DATA, command).unwrap();
        htif.note_store(&store(DATA, 8), Time(1));
        htif.take_command().unwrap().serve(&mut bench.context(), &mut Kernel::for_test())
    }

    #[test]
    fn a_command_is_due_as_soon_as_both_its_halves_are_written() {
        let mut htif = Htif::new(SYMBOLS);
        htif.note_store(&store(DATA + 4, 4), Time(10));
        assert_eq!(htif.due(), Time(10 + 65536));
        htif.note_store(&store(DATA, 4), Time(12));
        assert_eq!(htif.due(), Time(12));
    }

    #[test]
    fn an_odd_payload_is_an_exit_code_that_never_wraps_to_success() {
        assert_eq!(serve(&mut Bench::new(), 3 << 1 | 1).exit_code, Some(3));
        assert_eq!(serve(&mut Bench::new(), 256 << 1 | 1).exit_code, Some(255));
    }

    #[test]
    fn the_console_prints_a_character_and_answers() {
        let mut bench = Bench::new();
        assert_eq!(serve(&mut bench, 0x0101_0000_0000_0041), Outcome::default());
        assert_eq!(bench.outbox.output().printed(0), b"A");
        assert_eq!(bench.context().read_words(DATA), Ok([0, 0x0101_0000_0000_0141]));
    }
}
