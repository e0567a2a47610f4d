//! Spike's host interface: a program writes a command to `tohost`, and is answered in `fromhost`.

use super::Served;
use super::errno::ENOSYS;
use crate::observe::Happening;
use crate::{CoreId, Event, Fault, Machine, Time, WatchHit, WatchId};

/// The watch by which the machine itself notices a command.
pub(crate) const TOHOST: WatchId = WatchId(0);
/// RV32 writes a command's words one at a time, in either order, and to exit may write only the low one. This
/// long after a part, the command is taken as it is.
const PATIENCE: u64 = 1 << 16;
const WRITE: u64 = 64;
const EXIT: u64 = 93;

#[derive(Clone, Copy)]
pub(crate) struct Htif {
    pub tohost: u64,
    pub fromhost: Option<u64>,
}

/// What is in `tohost` and has not been served.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Command {
    pub due: Time,
    core: CoreId,
    /// When the latest store to it ran.
    stored: Time,
    /// A bit for each byte.
    written: u8,
}

impl Machine {
    pub(crate) fn tohost_written(&mut self, hit: WatchHit) {
        let first = hit.address.0 - self.htif.map_or(0, |htif| htif.tohost);
        let written = self.state.command.map_or(0, |command| command.written) | (u8::MAX >> (8 - hit.size)) << first;
        let due = self.state.time.after(if written == u8::MAX { 0 } else { PATIENCE });
        let stored = Time(self.state.time.0.saturating_sub(1));
        self.state.command = Some(Command { due, core: hit.core, stored, written });
    }

    pub(crate) fn serve_tohost(&mut self) {
        let Some((Command { core, stored, .. }, htif)) = self.state.command.take().zip(self.htif) else { return };
        self.memory.select(core);
        if let Err(super::Unserved::Fault(fault)) = self.with_journal(|machine| machine.command(core, stored, htif)) {
            self.events.push_back(Event::Fault(core, fault));
        }
        let pc = self.state.cores[core.index()].pc;
        self.attend(crate::Address(pc), None);
        self.show_turn(core, pc, self.state.time);
    }

    fn command(&mut self, core: CoreId, stored: Time, Htif { tohost, fromhost }: Htif) -> Served<()> {
        let mut bytes = [0; 8];
        self.memory.peek(core, tohost, &mut bytes)?;
        let command = u64::from_le_bytes(bytes);
        let payload = command & ((1 << 48) - 1);
        let answer = |machine: &mut Self, value: u64| {
            fromhost.map_or(Ok(()), |fromhost| machine.memory.poke(core, fromhost, &value.to_le_bytes()))
        };
        match (command >> 48, payload & 1) {
            _ if command == 0 => return Ok(()),
            (0, 1) => {
                self.tell(Happening::Exited { bytes: tohost..tohost + 8, asked: Some(stored) });
                self.exit_all((payload >> 1).min(255));
            }
            (0, _) => {
                let result = match self.read_fields(payload, 8)? {
                    [WRITE, stream @ (1 | 2), text, size] => {
                        self.read_bytes(text, size).and_then(|text| self.print(stream == 2, &text))?
                    }
                    [EXIT, code, ..] => {
                        self.tell(Happening::Exited { bytes: payload + 8..payload + 9, asked: Some(stored) });
                        self.exit_all(code);
                        0
                    }
                    [number, ..] => self.unknown_call(number).map(|()| -ENOSYS as u64)?,
                };
                self.write_fields(payload, 8, &[result])?;
                answer(self, 1)?;
            }
            // The console is device 1, and its command 1 writes a character.
            (0x0101, _) => {
                self.read_bytes(tohost, 1).and_then(|letter| self.print(false, &letter))?;
                answer(self, command & !payload | 0x100 | payload & 0xff)?;
            }
            _ => return Err(Fault::UnknownCall { interface: "the `tohost` command", number: command }.into()),
        }
        Ok(self.memory.poke(core, tohost, &[0; 8])?)
    }
}
