//! Says which events some open files have, and how a call waits for those that have none. It changes no file.
//!
//! The host cannot wake a thread. So a thread that waits for one of the host's files looks again at intervals of the
//! simulated clock while others run. If none can run, the host is asked to wait for real, up to the next alarm, and the
//! clock then leaps by as much. With no alarm either, no simulated time passes however long the wait is.

use std::collections::BTreeMap;

use super::Files;
use super::host::ask_host;
use super::state::{FileKind, Interest, Key, PIPE_BUF, SocketKind, Stream};
use crate::hart::Status;
use crate::os::context::Context;
use crate::os::host::file::Source;
use crate::os::host::file::events::{ERROR, HANG_UP, PEER_CLOSED, READABLE, WRITABLE};
use crate::os::host::{FileRequest, Happening, Message};
use crate::os::linux::result::SysResult;
use crate::os::{Channel, Wait};

/// A thread looks at the host's files again after this many nanoseconds.
const INTERVAL: u64 = 10_000_000;
/// One wait in real time that an alarm limits takes at most this many nanoseconds.
const MAX_TIMED_WAIT: u64 = 1_000_000_000;
/// These events are reported whether or not they were asked for.
const ALWAYS: u16 = ERROR | HANG_UP;
pub(super) const EPOLLET: u32 = 1 << 31;
pub(super) const EPOLLONESHOT: u32 = 1 << 30;

/// What is known of some files at one moment.
pub(super) struct Survey {
    now: u64,
    /// The events that are wanted of the host's files, and once it has answered those that they have.
    hosts: BTreeMap<Source, u16>,
    channels: Vec<Channel>,
    /// When the first of the timers expires.
    expiry: Option<u64>,
    /// How long the host has waited in real time.
    waited: u64,
}

fn earlier(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}

fn flag(is_set: bool, events: u16) -> u16 {
    if is_set { events } else { 0 }
}

/// Gives the host's file that decides whether an open file is ready, if one does.
fn source_of(files: &Files, key: Key) -> Option<Source> {
    match &files.open[key].kind {
        FileKind::Stream(Stream::Input) => Some(Source::Input(files.input_read)),
        FileKind::Host(file) if file.can_block() => Some(Source::Handle(file.handle)),
        _ => None,
    }
}

/// Gives a number that grows with all that could make a file ready anew.
pub(super) fn changes(files: &Files, key: Key) -> u64 {
    let pipes = files.open[key].kind.pipes().into_iter().flatten();
    files.open[key].changes + pipes.map(|pipe| files.open.pipe(pipe).changes()).sum::<u64>()
}

/// Yields the interests of an `epoll` instance whose files are still open, and that have not been used up.
pub(super) fn interests(files: &Files, key: Key) -> impl Iterator<Item = ((u64, u32), Interest)> {
    let all = if let FileKind::Epoll(all) = &files.open[key].kind { Some(all.iter()) } else { None };
    let is_armed = |interest: &Interest| interest.events & EPOLLONESHOT == 0 || interest.reported.is_none();
    let live = all
        .into_iter()
        .flatten()
        .filter(move |((key, _), interest)| files.open.is_open(Key(*key)) && is_armed(interest));
    live.map(|(&name, &interest)| (name, interest))
}

/// Gives the events that an interest has reported, and does not report again until its file changes.
fn stale_events(files: &Files, key: Key, interest: &Interest) -> u16 {
    let unchanged =
        interest.reported.filter(|&(_, then)| interest.events & EPOLLET != 0 && then == changes(files, key));
    unchanged.map_or(0, |(events, _)| events)
}

/// Gives the nanoseconds for which the host may wait in real time, or `None` if that has no limit.
fn real_timeout(cx: &Context, deadline: Option<u64>) -> Option<u64> {
    let ready = cx.cores().live().filter(|core| core.status == Status::Ready);
    if ready.take(2).count() > 1 || cx.is_interrupted() {
        return Some(0);
    }
    let alarm = earlier(deadline, cx.next_alarm())?;
    Some(alarm.saturating_sub(cx.clock().nanoseconds()).min(MAX_TIMED_WAIT))
}

/// Gives the wait of a call that must try something on the host again, such as taking a lock.
pub(super) fn wait_for_host(cx: &mut Context) -> SysResult<Wait> {
    let again = cx.clock().nanoseconds().saturating_add(INTERVAL);
    if let timeout @ Some(1..) = real_timeout(cx, Some(again)) {
        ask_host(cx, FileRequest::Poll { sources: Vec::new(), timeout })??;
    }
    Ok(Wait::on([]).until(Some(again)))
}

/// Has the host wait until one of its streams can be read, however long that takes and whoever else could run.
pub(super) fn halt_for_input(files: &Files, cx: &mut Context, key: Key) -> SysResult<()> {
    let sources: Vec<_> = source_of(files, key).map(|source| (source, READABLE)).into_iter().collect();
    while !sources.is_empty()
        && ask_host(cx, FileRequest::Poll { sources: sources.clone(), timeout: None })??.bytes[..] == [0; 2]
    {}
    Ok(())
}

/// Gives the wait of a call for which the host has already waited.
pub(super) fn wait_a_while(cx: &Context) -> Wait {
    Wait::on([]).until(Some(cx.clock().nanoseconds().saturating_add(INTERVAL)))
}

impl Survey {
    /// Looks at some files, each for some events. If none has any, the host may wait for its own until the deadline.
    pub fn take(files: &Files, cx: &mut Context, wanted: &[(Key, u16)], deadline: Option<u64>) -> SysResult<Self> {
        let now = cx.clock().nanoseconds();
        let mut survey = Self { now, hosts: BTreeMap::new(), channels: Vec::new(), expiry: None, waited: 0 };
        for &(key, events) in wanted {
            survey.include(files, key, events);
            for ((watched, _), interest) in interests(files, key) {
                survey.include(
                    files,
                    Key(watched),
                    interest.events as u16 & !stale_events(files, Key(watched), &interest),
                );
            }
        }
        let sources: Vec<_> = std::mem::take(&mut survey.hosts).into_iter().collect();
        if !sources.is_empty() {
            let is_any_ready = wanted.iter().any(|&(key, events)| survey.events(files, key, events) != 0);
            let timeout = if is_any_ready { Some(0) } else { real_timeout(cx, earlier(deadline, survey.expiry)) };
            let reply = ask_host(cx, FileRequest::Poll { sources: sources.clone(), timeout })??;
            let found = reply.bytes.as_chunks().0.iter().map(|&bytes| u16::from_le_bytes(bytes));
            survey.hosts = sources.into_iter().map(|(source, _)| source).zip(found).collect();
            survey.waited = timeout.unwrap_or(0);
        }
        Ok(survey)
    }

    fn include(&mut self, files: &Files, key: Key, events: u16) {
        let kind = &files.open[key].kind;
        self.channels.extend(kind.pipes().into_iter().flatten().chain([key.0]).map(Channel::File));
        if let Some(source) = source_of(files, key) {
            *self.hosts.entry(source).or_default() |= events;
        }
        if let FileKind::Timer(timer) = kind {
            self.expiry = earlier(self.expiry, timer.due.filter(|&due| due > self.now));
        }
    }

    /// Gives those of the wanted events that a file has, with any error or hang-up.
    pub fn events(&self, files: &Files, key: Key, wanted: u16) -> u16 {
        let file = &files.open[key];
        let events = match &file.kind {
            _ if let Some(source) = source_of(files, key) => self.hosts.get(&source).copied().unwrap_or(0),
            FileKind::Stream(_) => WRITABLE,
            FileKind::Host(_) | FileKind::Kernel(_) | FileKind::Device(_) | FileKind::Fixed(_) => READABLE | WRITABLE,
            FileKind::Pipe { pipe, .. } => {
                let pipe = files.open.pipe(*pipe);
                let reading = flag(pipe.next_length().is_some(), READABLE) | flag(pipe.is_ended(), HANG_UP);
                let writing = flag(pipe.has_room(PIPE_BUF), WRITABLE) | flag(pipe.is_broken(), ERROR);
                flag(file.is_readable(), reading) | flag(file.is_writable(), writing)
            }
            FileKind::Socket(socket) if socket.maker.is_none() => WRITABLE | HANG_UP,
            FileKind::Socket(socket) => {
                let [incoming, outgoing] = [socket.incoming, socket.outgoing].map(|pipe| files.open.pipe(pipe));
                let is_ended = incoming.is_ended() && (socket.kind != SocketKind::Datagrams || incoming.is_broken());
                flag(incoming.next_length().is_some(), READABLE)
                    | flag(is_ended, READABLE | PEER_CLOSED)
                    | flag(outgoing.has_room(outgoing.capacity() * 3 / 4) || outgoing.is_broken(), WRITABLE)
                    | flag(is_ended && outgoing.is_broken(), HANG_UP)
            }
            FileKind::Counter(counter) => {
                flag(counter.value > 0, READABLE) | flag(counter.value < u64::MAX - 1, WRITABLE)
            }
            FileKind::Timer(timer) => flag(timer.expiries(self.now).0 > 0, READABLE),
            FileKind::Epoll(_) => {
                let mut all = interests(files, key);
                flag(all.any(|((watched, _), interest)| self.news(files, Key(watched), &interest) != 0), READABLE)
            }
        };
        events & (wanted | ALWAYS)
    }

    /// Gives the events that an `epoll` instance has to report for one of its interests.
    pub fn news(&self, files: &Files, key: Key, interest: &Interest) -> u16 {
        let events = self.events(files, key, interest.events as u16);
        flag(events & !stale_events(files, key, interest) != 0, events)
    }

    /// Gives the wait of a call that has found nothing ready.
    pub fn wait(self, deadline: Option<u64>) -> Wait {
        let again = (!self.hosts.is_empty()).then(|| self.now.saturating_add(self.waited.max(INTERVAL)));
        Wait::on(self.channels).until(earlier(earlier(deadline, self.expiry), again))
    }
}

/// Orders the caller after whoever has made a file ready, for the race check.
pub(super) fn note_ready(files: &Files, cx: &mut Context, key: Key) {
    let file = &files.open[key];
    if matches!(file.kind, FileKind::Counter(_) | FileKind::Timer(_)) {
        cx.tell(Happening::Received(Message::of_file(key.0)));
    }
    let [Some(incoming), Some(outgoing)] = file.kind.pipes() else { return };
    let pipe = files.open.pipe(incoming);
    if file.is_readable() && pipe.is_ended() {
        cx.tell(Happening::Received(Message::of_file(incoming)));
    } else if file.is_readable() && pipe.next_length().is_some() {
        cx.tell(Happening::Received(Message::in_pipe(incoming, pipe.taken())));
    }
    if file.is_writable() && files.open.pipe(outgoing).is_broken() {
        cx.tell(Happening::Received(Message::of_file(outgoing)));
    }
}
