//! Gives the target what comes from outside it: buffers, hooks, and the answers of hooks and of the host's files.
//!
//! An input in the past drops the future. This then brings the launches, the host's files and the checks back in step
//! with the shorter run. It never runs the target forwards, and knows nothing of breakpoints or stops.

use std::sync::Arc;

use kscript_analysis::Purpose;
use kscript_machine::{Address, Answer, CoreId, FileRequest, Future, Hook, Input, Position};
use kscript_tensor::{DType, Tensor};

use super::hooks::{HookCall, HookId};
use crate::error::{Error, Result, refuse};
use crate::findings::{Checks, Exceptions, answer_client};
use crate::history::Timeline;
use crate::host::{Host, Response};
use crate::values::{At, Buffer, Layout, memory};

const MAX_ALIGN: u64 = 1 << 30;
/// A buffer has at most this many bytes, with its slack and the gaps that its strides leave.
const MAX_SPAN: u64 = 1 << 36;

/// What a new buffer holds, and what a kernel may do with it.
pub enum Contents {
    /// The kernel may only read the buffer.
    Input(Tensor),
    /// The buffer starts undefined, and the kernel must fill it.
    Output(DType, Vec<usize>),
    /// The kernel may read and write the buffer.
    Both(Tensor),
}

pub struct BufferOptions {
    pub align: u64,
    /// How many bytes past the end may be read.
    pub slack: u64,
    /// The stride of each dimension, in elements.
    pub strides: Option<Vec<u64>>,
    /// Memory that the program already has, on which to place the buffer.
    pub at: Option<At>,
}

impl Default for BufferOptions {
    fn default() -> Self {
        Self { align: 64, slack: 0, strides: None, at: None }
    }
}

/// A run, with the parts outside the target that must follow its log.
pub(crate) struct Inputs<'a> {
    timeline: Timeline<'a>,
    host: &'a mut Host,
    checks: Option<&'a mut Checks>,
    exceptions: &'a Exceptions,
}

impl<'a> Inputs<'a> {
    pub fn new(
        timeline: Timeline<'a>,
        host: &'a mut Host,
        checks: Option<&'a mut Checks>,
        exceptions: &'a Exceptions,
    ) -> Self {
        Self { timeline, host, checks, exceptions }
    }

    #[inline]
    pub fn timeline(&mut self) -> &mut Timeline<'a> {
        &mut self.timeline
    }

    /// Lets `work` use the checks. If they are off, it is not called, and the result is the default.
    pub fn with_checks<T: Default>(
        &mut self,
        work: impl FnOnce(&mut Checks, &mut Timeline<'a>, &Exceptions) -> Result<T>,
    ) -> Result<T> {
        match &mut self.checks {
            Some(checks) => work(checks, &mut self.timeline, self.exceptions),
            None => Ok(T::default()),
        }
    }

    /// Notes that the present launch is about to run. The first time, that is the position that a restart goes back to.
    pub(super) fn note_run(&mut self) {
        let position = self.timeline.target_ref().log().map(|log| log.position());
        if self.timeline.launched_mut().is_some_and(|launched| launched.note_run(position)) {
            self.host.begin_launch();
        }
    }

    /// Deals with a future that a write in the past has dropped, if there is one. Whatever runs or replays does this
    /// first.
    #[inline]
    pub fn notice_change(&mut self) -> Result<()> {
        match self.timeline.target().replaying().and_then(|replayer| replayer.take_dropped()) {
            Some(future) => self.forget(future, false),
            None => Ok(()),
        }
    }

    /// Makes the present position the frontier, for an input that depends on what it comes after.
    pub(super) fn drop_future(&mut self) -> Result<()> {
        if let Some(replayer) = self.timeline.target().replaying() {
            replayer.drop_future();
        }
        self.notice_change()
    }

    /// Goes back to a position and drops what came after it, as a restart does.
    pub(super) fn rewind_to(&mut self, position: Position) -> Result<()> {
        self.timeline.go_to(position)?;
        let replayer = self.timeline.replayer()?;
        replayer.drop_future();
        match replayer.take_dropped() {
            Some(future) => self.forget(future, true),
            None => Ok(()),
        }
    }

    #[cold]
    fn forget(&mut self, future: Future, is_expected: bool) -> Result<()> {
        self.timeline.record_change(&future, is_expected)?;
        self.host.go_back(future.from);
        self.keep_buffers_and_hooks(future)?;
        self.with_checks(|checks, timeline, exceptions| checks.rebuild(timeline, exceptions))
    }

    /// Makes the buffers and hooks of a dropped future again, as they were first made, since the script still holds
    /// them.
    fn keep_buffers_and_hooks(&mut self, future: Future) -> Result<()> {
        let replayer = self.timeline.replayer()?;
        let mut checks = self.checks.as_mut().map(|checks| {
            let dropped_notes = checks.drop_notes_after(replayer, future.from);
            (checks, dropped_notes)
        });
        let mut newest_buffer = Address(0)..Address(0);
        for (index, input) in future.inputs.into_iter().enumerate() {
            if let Some((checks, dropped_notes)) = &mut checks {
                checks.restore_notes(replayer, dropped_notes, index);
            }
            let is_kept = match &input {
                Input::Buffer { start, size, .. } => {
                    newest_buffer = *start..start.offset(*size);
                    true
                }
                // These writes give a buffer its first contents.
                Input::Write { address, .. } => newest_buffer.contains(address),
                Input::Hook(_) => true,
                _ => false,
            };
            if is_kept {
                replayer.apply_again(input)?;
            }
        }
        if let Some((checks, dropped_notes)) = &mut checks {
            checks.restore_notes(replayer, dropped_notes, usize::MAX);
        }
        Ok(())
    }

    pub fn add_buffer(&mut self, name: &str, contents: Contents, options: BufferOptions) -> Result<Buffer> {
        let (purpose, dtype, shape, tensor) = match contents {
            Contents::Input(tensor) => (Purpose::Input, tensor.dtype(), tensor.shape().to_vec(), Some(tensor)),
            Contents::Both(tensor) => (Purpose::Both, tensor.dtype(), tensor.shape().to_vec(), Some(tensor)),
            Contents::Output(dtype, shape) => (Purpose::Output, dtype, shape, None),
        };
        let layout = Layout::new(dtype, shape, options.strides)?;
        let address = match &options.at {
            Some(at) => memory::existing_memory(self.timeline.values(), at, layout.span())?,
            None => self.allocate(name, layout.span().saturating_add(options.slack), options.align)?,
        };
        let buffer = Buffer::new(name, address, layout, self.timeline.stacks().focus(), purpose == Purpose::Input);
        // Even a buffer that changes no memory changes what the checks make of the future.
        if self.checks.is_some() {
            self.drop_future()?;
        }
        if let Some(checks) = &mut self.checks {
            checks.note_buffer(self.timeline.target(), &buffer, purpose, options.slack, options.at.is_some())?;
        }
        if let Some(tensor) = tensor {
            self.timeline.stacks().state().invalidate_unwinding();
            buffer.write(self.timeline.target(), &tensor)?;
        }
        self.timeline.values().buffers_mut().add(buffer.clone());
        Ok(buffer)
    }

    /// Maps new global memory, which messages will call `name`.
    fn allocate(&mut self, name: &str, size: u64, align: u64) -> Result<Address> {
        if !align.is_power_of_two() || align > MAX_ALIGN {
            return refuse!("`align` is {align}, but must be a power of two up to {MAX_ALIGN}");
        }
        self.drop_future()?;
        let size = size.max(1);
        let launching = self.timeline.target().launching().ok_or(Error::NeedsSimulator("a buffer"))?;
        let Some(start) = launching.room_for_buffer(size, align).filter(|_| size <= MAX_SPAN) else {
            return refuse!("the device has no room for the {size} bytes of `{name}`");
        };
        launching.map_buffer(name, start, size)?;
        Ok(start)
    }

    /// Puts bytes in new global memory, and returns their address. They are no buffer that the script can name.
    pub(super) fn allocate_bytes(&mut self, name: &str, bytes: Vec<u8>, align: u64) -> Result<Address> {
        let address = self.allocate(name, bytes.len() as u64, align)?;
        let stacks = self.timeline.stacks();
        memory::write_bytes(stacks, stacks.focus(), address, Arc::new(bytes))?;
        Ok(address)
    }

    pub fn add_hook(&mut self, hook: Hook) -> Result<HookId> {
        self.drop_future()?;
        let hooking = self.timeline.target().hooking().ok_or(Error::NeedsSimulator("a hook"))?;
        hooking.add_hook(hook).map(HookId)
    }

    pub(super) fn answer_hook(&mut self, call: &HookCall, answer: Answer) -> Result<()> {
        self.timeline.target().hooking().ok_or(Error::NeedsSimulator("a hook"))?.answer(call.core, call.pc, answer)
    }

    /// Serves a core's request from the host's files. The first refusal of each kind gives a warning.
    pub(super) fn answer_file(&mut self, core: CoreId, request: &FileRequest) -> Result<()> {
        let response = self.host.respond(request, self.timeline.log()?.position(), self.timeline.interrupt())?;
        if let Some(warning) = self.host.take_warning() {
            self.timeline.warn(&warning)?;
        }
        let target = self.timeline.target();
        match response {
            Response::Answer(answer) => {
                let pc = Address(target.pc(core)?);
                target.hooking().ok_or(Error::NeedsSimulator("a file"))?.answer(core, pc, answer)?;
            }
            Response::Sent => target.output().confirm_sent(),
            Response::Nothing => {}
        }
        Ok(())
    }

    /// Writes what the shared mappings of files hold to the host, since the run may never go on from this stop.
    pub(super) fn save_mappings(&mut self) -> Result<()> {
        let Some(log) = self.timeline.target_ref().log().filter(|log| !log.is_in_past()) else { return Ok(()) };
        let now = log.position();
        for (path, request) in self.timeline.target().hooking().map(|it| it.unsaved_mappings()).unwrap_or_default() {
            if let Err(cause) = self.host.carry_out(&request, now, self.timeline.interrupt()) {
                let path = String::from_utf8_lossy(&path);
                self.timeline.warn(&format!("cannot write a shared mapping to `{path}`: {cause}"))?;
            }
        }
        Ok(())
    }

    /// Answers one of Valgrind's client requests with what the checker knows.
    pub(super) fn answer_client(&mut self, core: CoreId, request: [u64; 6]) -> Result<()> {
        answer_client(self.timeline.target(), core, request)
    }
}

#[cfg(test)]
mod tests {
    use kscript_analysis::Kind;
    use kscript_machine::{Register, Time};

    use super::*;
    use crate::findings::CheckOptions;
    use crate::history::rig::Rig;
    use crate::host::Setting;
    use crate::target::fake::{CODE, asm};

    #[test]
    fn a_buffer_outlives_a_change_before_it_was_made_and_has_its_first_contents() {
        let mut rig = Rig::launch(&[asm::NOP, asm::NOP, asm::NOP, asm::RET]);
        rig.run(2);
        let (mut host, exceptions) = (Host::new(Setting::default()).unwrap(), Exceptions::default());
        let mut inputs = Inputs::new(rig.timeline(), &mut host, None, &exceptions);
        let contents = Contents::Both(Tensor::from_bytes(DType::U8, vec![1, 2, 3].into()));
        let buffer = inputs.add_buffer("x", contents, BufferOptions::default()).unwrap();

        inputs.timeline().go_to_time(Time(1)).unwrap();
        assert!(buffer.read(inputs.timeline().target()).is_err());
        inputs.timeline().target().set_register(CoreId(0), Register::X(15), 9).unwrap();
        inputs.notice_change().unwrap();
        assert_eq!(inputs.timeline().target().frontier_time(), Time(1));
        assert_eq!(**buffer.read(inputs.timeline().target()).unwrap().bytes(), [1, 2, 3]);
    }

    #[test]
    fn the_checker_numbers_the_buffers_in_their_order_when_one_is_placed_in_the_past() {
        let mut rig = Rig::launch(&[asm::NOP, asm::NOP, asm::NOP, asm::RET]);
        rig.run(2);
        let mut timeline = rig.timeline();
        let programs = timeline.stacks().programs();
        let options = CheckOptions {
            kinds: [Kind::Unwritten].into_iter().collect(),
            stop_on_finding: false,
            in_order: false,
            check_from: None,
        };
        let mut checks = Checks::start(timeline.target(), programs, options).unwrap();
        let (mut host, exceptions) = (Host::new(Setting::default()).unwrap(), Exceptions::default());
        let mut inputs = Inputs::new(timeline, &mut host, Some(&mut checks), &exceptions);
        let output = || Contents::Output(DType::U8, vec![4]);

        let first = inputs.add_buffer("first", output(), BufferOptions::default()).unwrap();
        inputs.timeline().go_to_time(Time(1)).unwrap();
        let placed = BufferOptions { at: Some(At::Address(Address(CODE))), ..BufferOptions::default() };
        inputs.add_buffer("second", output(), placed).unwrap();
        inputs.notice_change().unwrap();

        let gaps = inputs.timeline().observers().unwrap().checker().unwrap().unwritten();
        assert_eq!(
            gaps.iter().map(|gap| (gap.buffer, gap.first)).collect::<Vec<_>>(),
            [(0, first.address.0), (1, CODE)]
        );
    }
}
