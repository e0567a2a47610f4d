//! The instructions that hand control to the machine: calls, traps, and those that a script has hooked.
//!
//! One that fails, or that needs an answer from outside, has no effect and does not retire.

mod device;
mod ebreak;
mod hooks;
mod htif;
mod linux;
mod output;
mod printf;
mod request;
mod semihosting;
mod sync;
mod traps;

pub use device::Effect;
pub(crate) use device::{deciding_arguments, is_device_call, is_query};
pub use ebreak::SwbrkForm;
pub use hooks::Hook;
pub(crate) use htif::{Command, Htif, TOHOST};
pub use linux::thread_id;
pub(crate) use linux::{Process, deciding_arguments as deciding_linux_arguments};
pub use output::{Dump, Output};
pub use request::{Answer, FileRequest, FileType, HookAccess, Renaming, Request, errno, open};
pub(crate) use sync::Synchronisation;

use crate::image::Kind;
use crate::isa;
use crate::memory::Memory;
use crate::observe::Happening;
use crate::{Access, CoreId, Event, Fault, Machine, Status};

const A0: u8 = 10;
const A7: u8 = 17;
/// The longest label, name, path or assertion that a guest can pass.
const MAX_NAME: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assertion {
    /// The condition, as the source spells it.
    pub text: String,
}

/// What becomes of a core once its instruction has retired.
enum After {
    Next,
    Jump(u64),
    /// It keeps its pc until it is woken.
    Stay(Status),
}

/// Why an instruction does not retire.
enum Unserved {
    Fault(Fault),
    Assert(Assertion),
    Request(Request),
}

impl<F: Into<Box<Fault>>> From<F> for Unserved {
    fn from(fault: F) -> Self {
        Self::Fault(*fault.into())
    }
}

type Served<T> = Result<T, Unserved>;

/// How serving an instruction ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Service {
    Retired,
    Failed,
    Asked,
}

impl Machine {
    /// Serves the instruction at the core's pc, which has either asked for that or raised `fault`.
    pub(crate) fn serve(&mut self, id: CoreId, fault: Option<Fault>) -> Service {
        let pc = self.state.cores[id.index()].pc;
        let bits = isa::fetch(&self.memory, id, pc).unwrap_or(0);
        self.answers_used = 0;
        let served = match fault {
            Some(fault) => self.peripheral(id, bits, &fault).unwrap_or_else(|| self.trap_on(id, bits, fault)),
            None => self.hooked(id, bits).unwrap_or_else(|| self.serve_row(id, bits)),
        };
        let core = &mut self.state.cores[id.index()];
        core.resume_at.0 = core.xlen.unsigned(pc.wrapping_add(isa::length(bits as u16).into()));
        let (service, event) = match served {
            Ok(after) => {
                match after {
                    After::Next => core.pc = core.resume_at.0,
                    After::Jump(target) => core.pc = target,
                    After::Stay(status) => core.status = status,
                }
                (Service::Retired, None)
            }
            Err(Unserved::Fault(fault)) => (Service::Failed, Some(Event::Fault(id, fault))),
            Err(Unserved::Assert(assertion)) => (Service::Failed, Some(Event::Assert(id, assertion))),
            Err(Unserved::Request(request)) => (Service::Asked, Some(Event::Request(id, request))),
        };
        if service != Service::Asked {
            core.answers.0.clear();
        }
        if let Some(Event::Fault(_, fault)) = &event {
            self.tell(Happening::Fault(fault.clone()));
        }
        self.events.extend(event);
        service
    }

    fn serve_row(&mut self, id: CoreId, bits: u32) -> Served<After> {
        let core = &self.state.cores[id.index()];
        let (pc, number) = (core.pc, core.x(A7));
        match isa::decode(self.xlen, bits).map_or("", |decoded| &decoded.row.name) {
            "ecall" if is_device_call(number) => self.device_call(id, number),
            "ecall" if core.trap_vector().is_some() => Ok(self.trap(id, traps::MACHINE_CALL, 0)),
            "ecall" => self.with_journal(|machine| machine.linux_call(id, number)),
            "ebreak" if self.is_semihosting(id, pc) => self.with_journal(|machine| machine.semihosting_call(id)),
            "ebreak" => self.ebreak(id, bits),
            "mret" => Ok(self.return_from_trap(id)),
            _ => Ok(self.wait_for_interrupt(id)),
        }
    }

    /// The next of the answers that this instruction has been given, or else a pause to ask for it.
    fn ask(&mut self, id: CoreId, request: impl Into<Request>) -> Served<Answer> {
        self.answers_used += 1;
        self.state.cores[id.index()]
            .answers
            .0
            .get(self.answers_used - 1)
            .cloned()
            .ok_or_else(|| Unserved::Request(request.into()))
    }

    /// The arguments from `a0` on, as addresses and sizes.
    fn arguments<const N: usize>(&self, id: CoreId) -> [u64; N] {
        std::array::from_fn(|n| self.state.cores[id.index()].x_unsigned(A0 + n as u8))
    }

    fn returning(&mut self, id: CoreId, value: u64) -> After {
        self.state.cores[id.index()].set_x(A0, value);
        After::Next
    }

    /// Ends every core. Where `main` runs on each, this does not hide that one has already failed.
    fn exit_all(&mut self, code: u64) -> After {
        let failure = self.state.exit_code.filter(|&earlier| earlier != 0 && self.kind != Kind::Linux);
        self.state.exit_code = failure.or(Some((code & 0xff) as i32));
        self.launched().for_each(|core| self.state.cores[core.index()].status = Status::Done);
        self.state.process.keep_threads(&(0..0));
        After::Stay(Status::Done)
    }

    fn read_bytes(&mut self, address: u64, size: u64) -> Served<Vec<u8>> {
        self.memory.check(Access::Read, address, size)?;
        self.output.check_room(size)?;
        let mut bytes = vec![0; size as usize];
        self.memory.read(address, &mut bytes)?;
        Ok(bytes)
    }

    /// `N` integers of `size` bytes, one after another.
    fn read_fields<const N: usize>(&mut self, address: u64, size: usize) -> Served<[u64; N]> {
        let bytes = self.read_bytes(address, (N * size) as u64)?;
        Ok(std::array::from_fn(|n| {
            bytes[n * size..][..size].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
        }))
    }

    fn write_fields(&mut self, address: u64, size: usize, values: &[u64]) -> Served<()> {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect();
        Ok(self.memory.write(address, &bytes)?)
    }

    fn print(&mut self, to_stderr: bool, bytes: &[u8]) -> Served<u64> {
        self.output.print(to_stderr, bytes)?;
        self.tell(Happening::Printed);
        self.events.push_back(Event::Output);
        Ok(bytes.len() as u64)
    }
}

/// A C string of at most `limit` bytes, without its terminator.
fn string(memory: &mut Memory, address: u64, limit: usize) -> Result<Vec<u8>, Fault> {
    let bytes = (0..limit as u64).map(|n| memory.load::<u8>(address.wrapping_add(n)).map_err(|fault| *fault));
    bytes.take_while(|byte| *byte != Ok(0)).collect()
}

fn name(memory: &mut Memory, address: u64) -> Result<String, Fault> {
    Ok(String::from_utf8_lossy(&string(memory, address, MAX_NAME)?).into_owned())
}
