//! Serves one step of a thread: a system call, a fault or a signal. This is what all calls have in common, such as how
//! one blocks, how a signal interrupts it, and how it fails.

use kscript_isa::abi;

use super::trace::{self, Call};
use crate::base::Fault;
use crate::loader::return_address;
use crate::os::context::Deferred;
use crate::os::host::errno::{EFAULT, ENOSYS};
use crate::os::host::{Ending, Event, Happening};
use crate::os::linux::process::exit;
use crate::os::linux::result::{Errno, Failure, SysResult, fail};
use crate::os::linux::signals::{self, Taken};
use crate::os::linux::tasks::Receiver;
use crate::os::linux::tasks::siginfo::SI_USER;
use crate::os::linux::{Kernel, table};
use crate::os::{Channel, Completion, Context, Served, Unserved, Wait};

/// Past this many different warnings, the rest are not given.
const MAX_WARNINGS: usize = 100;

impl Kernel {
    /// Serves the system call with this number. One that fails with an error number gives the guest that, negated.
    pub fn serve(&mut self, cx: &mut Context, number: u64) -> Served<Completion> {
        let core = cx.caller();
        let traced = self.trace.is_some().then(|| Call::of(cx, number));
        let resumed = self.tasks.leave_call(core);
        cx.begin_call(resumed.clone(), self.tasks.next_deadline(), self.tasks.processes[cx.pid()].limits.clone());
        let result = match table::find(cx.xlen(), number) {
            Some(syscall) => syscall.run(self, cx),
            None => self.refuse(cx, number),
        };
        // A replay has its answers from the start, so an attempt that only asks must leave no trace.
        if !matches!(result, Err(Failure::Unserved(Unserved::Request(_)))) {
            self.pass_on_deferred(cx);
        }

        let value = match result {
            Ok(completion) => Ok(completion),
            Err(Failure::Errno(errno)) => Err(errno.as_result()),
            Err(Failure::Unserved(Unserved::Fault(fault))) if fault.address().is_some() => {
                cx.tell(Happening::BadPointer(fault));
                Err(Errno(EFAULT).as_result())
            }
            Err(Failure::Unserved(Unserved::Blocked(wait))) if cx.is_interrupted() && wait.progress > 0 => {
                Err(wait.progress)
            }
            Err(Failure::Unserved(Unserved::Blocked(wait))) => {
                let completion = self.block(cx, wait);
                self.show(cx, traced, &completion);
                return Ok(completion);
            }
            Err(Failure::Unserved(reason)) => {
                // The call has not been made, so the thread is still where its last attempt left it.
                match resumed {
                    Some(wait) => self.tasks.sleepers.add_woken(core, wait),
                    None => signals::restore_mask(&mut self.tasks, cx),
                }
                if let (Some(call), Unserved::Fault(_)) = (traced, &reason) {
                    cx.trace(&call.without_result(cx.core()));
                }
                return Err(reason);
            }
        };
        let completion = value.unwrap_or_else(|result| {
            cx.set_result(result);
            Completion::Next
        });
        signals::restore_mask(&mut self.tasks, cx);
        self.show(cx, traced, &completion);
        Ok(completion)
    }

    /// Puts the caller to sleep in its call. If it has a signal to take, it stays on the call and takes that first.
    fn block(&mut self, cx: &mut Context, wait: Wait) -> Completion {
        let (core, pid) = (cx.caller(), cx.pid());
        let is_interruptible = !matches!(wait.channels[..], [Channel::Vfork(_)]);
        let status = self.tasks.sleep(core, wait);
        let fatal = || {
            self.tasks.next_signal(
                cx.cores(),
                core,
                self.tasks.processes[pid].actions.fatal() & !self.tasks.threads.get(core).traits.mask,
            )
        };
        if cx.is_interrupted() && (is_interruptible || fatal().is_some()) {
            self.tasks.interrupt_call(core);
            Completion::Jump(cx.core().pc)
        } else {
            Completion::Suspend(status)
        }
    }

    /// Does what a call has left for the kernel.
    pub(in crate::os::linux) fn pass_on_deferred(&mut self, cx: &mut Context) {
        for deferred in cx.take_deferred() {
            match deferred {
                Deferred::Wake(channel) => self.tasks.wake(cx.cores_mut(), channel),
                Deferred::Raise(signal) => {
                    let (core, info) = (cx.caller(), signals::from_caller(&self.tasks, cx, signal, SI_USER));
                    self.tasks.send(cx.cores_mut(), Receiver::Thread(core), info);
                }
                Deferred::Warning(text) => self.warn(cx, text),
            }
        }
    }

    /// Shows a call that has just been served, and the calls of other threads that it has ended.
    fn show(&mut self, cx: &mut Context, call: Option<Call>, completion: &Completion) {
        let Some((call, trace)) = call.zip(self.trace.as_mut()) else { return };
        let core = cx.core();
        let line = if self.tasks.sleepers.wait_of(core.id).is_some() {
            trace.block(core, call)
        } else {
            trace.forget(core.id);
            let returns = matches!(completion, Completion::Next | Completion::Yield);
            Some(if returns { call.with_result(core) } else { call.without_result(core) })
        };
        let lines = line.unwrap_or_default() + &trace.finished(cx.cores(), &self.tasks);
        cx.trace(&lines);
    }

    /// Has the calling thread take a signal that is due.
    pub fn take_signal(&mut self, cx: &mut Context, signal: u8) -> Served<Completion> {
        let completion = match signals::take(&mut self.tasks, cx, signal)? {
            Taken::Survived => Completion::Jump(cx.core().pc),
            Taken::Killed(signal) => exit::end_process(self, cx, Ending::Killed(signal))?,
        };
        self.pass_on_deferred(cx);
        if let Some(trace) = &mut self.trace {
            if self.tasks.sleepers.wait_of(cx.caller()).is_none() {
                trace.forget(cx.caller());
            }
            let lines = trace::signal_line(cx.pid(), signal) + &trace.finished(cx.cores(), &self.tasks);
            cx.trace(&lines);
        }
        Ok(completion)
    }

    /// Deals with a fault of the calling thread's next instruction.
    pub fn serve_fault(&mut self, cx: &mut Context, fault: Fault) -> Served<Completion> {
        // The child of a launched function has returned from it, and nothing is left for it to do.
        if cx.core().pc == return_address(cx.xlen()).0 && fault.address().is_some_and(|it| it.0 == cx.core().pc) {
            let completion = exit::end_process(self, cx, Ending::Exited(cx.core().x(abi::A0) as u8))?;
            self.pass_on_deferred(cx);
            return Ok(completion);
        }
        signals::raise_fault(&mut self.tasks, cx, fault)
    }

    /// Fails a call that is not supported, with a warning.
    fn refuse<T>(&mut self, cx: &mut Context, number: u64) -> SysResult<T> {
        self.warn_unsupported(cx, number);
        fail(ENOSYS)
    }

    /// Warns that a call is not supported, the first time that it is made.
    pub(in crate::os) fn warn_unsupported(&mut self, cx: &mut Context, number: u64) {
        let name = table::name(cx.xlen(), number).map_or_else(String::new, |name| format!(" (`{name}`)"));
        self.warn(cx, format!("system call {number}{name} is not supported, and returns ENOSYS"));
    }

    /// Gives a warning, unless it has been given before.
    fn warn(&mut self, cx: &mut Context, text: String) {
        if self.warned.0.len() < MAX_WARNINGS && self.warned.0.insert(text.clone()) {
            cx.report(Event::Warning(text));
        }
    }
}
