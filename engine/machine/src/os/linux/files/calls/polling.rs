//! The calls that wait for any of several files: `ppoll`, `pselect6` and `epoll`, with the timers that they can wait
//! for.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::opening::COMMON_FLAGS;
use crate::base::{Access, Clock};
use crate::os::context::Context;
use crate::os::host::errno::{EEXIST, EINVAL, ENOENT, ENOSPC, EPERM};
use crate::os::host::file::events::{ERROR, HANG_UP, INVALID, PRIORITY, READABLE, WRITABLE};
use crate::os::host::{Happening, Message, open};
use crate::os::linux::files::kernel_tree::Device;
use crate::os::linux::files::readiness::{self, Survey, note_ready};
use crate::os::linux::files::state::{FileKind, Interest, Key, Timer};
use crate::os::linux::files::{Files, MAX_OPEN, announce};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::time;

const SECOND: u64 = Clock::NANOSECONDS_PER_SECOND;
const TIMESPEC_SIZE: u64 = 16;
/// A `struct pollfd` has a descriptor in four bytes, and then the wanted and the found events in two each.
const POLLFD_SIZE: u64 = 8;
/// A `struct epoll_event` has the events in four bytes, four of padding, and eight of the program's own.
const EPOLL_EVENT_SIZE: u64 = 16;
const EPOLL_CTL_ADD: u32 = 1;
const EPOLL_CTL_DEL: u32 = 2;
const EPOLL_CTL_MOD: u32 = 3;
/// One `epoll` instance may watch this many files.
const MAX_INTERESTS: usize = 4096;

/// How a call gives its timeout.
#[derive(Clone, Copy)]
pub(in crate::os) enum Timeout {
    /// The address of a `struct timespec`, or 0 for none.
    Timespec(u64),
    /// A negative number is none.
    Milliseconds(i32),
}

/// Gives the deadline of a call, which its first attempt sets.
fn deadline(files: &mut Files, cx: &mut Context, timeout: Timeout) -> SysResult<Option<u64>> {
    if cx.resumed().is_some() {
        return Ok(files.deadlines.get(&cx.caller()).copied());
    }
    let deadline = match timeout {
        Timeout::Timespec(address) => time::timeout(cx, address)?,
        Timeout::Milliseconds(count) => {
            u64::try_from(count).ok().map(|count| cx.clock().nanoseconds().saturating_add(count * (SECOND / 1000)))
        }
    };
    files.deadlines.remove(&cx.caller());
    files.deadlines.extend(deadline.map(|deadline| (cx.caller(), deadline)));
    Ok(deadline)
}

/// Blocks a call that has found nothing, unless its time is up.
fn wait_if_idle(cx: &Context, survey: Survey, found: u64, deadline: Option<u64>) -> SysResult<()> {
    if found > 0 || deadline.is_some_and(|deadline| deadline <= cx.clock().nanoseconds()) {
        return Ok(());
    }
    Err(survey.wait(deadline).never_restarted().into())
}

fn timespec(nanoseconds: u64) -> [u64; 2] {
    [nanoseconds / SECOND, nanoseconds % SECOND]
}

/// Writes the time that is left back to a call's timeout. As in Linux, one that is read-only is left as it is.
fn write_time_left(cx: &mut Context, address: u64, deadline: Option<u64>) -> SysResult<()> {
    if let Some(deadline) = deadline.filter(|_| cx.memory().check(Access::Write, address, TIMESPEC_SIZE).is_ok()) {
        cx.write_fields(address, 8, &timespec(deadline.saturating_sub(cx.clock().nanoseconds())))?;
    }
    Ok(())
}

/// Serves `ppoll`.
pub(in crate::os) fn poll(files: &mut Files, cx: &mut Context, array: u64, count: u32, timeout: u64) -> SysResult<u64> {
    let deadline = deadline(files, cx, Timeout::Timespec(timeout))?;
    if count > Files::descriptor_limit(cx) {
        return fail(EINVAL);
    }
    let addresses = (0..u64::from(count)).map(|index| array.wrapping_add(index * POLLFD_SIZE));
    // Each entry is an open file with its wanted events, or else the events that it has without one.
    let mut entries = Vec::new();
    for address in addresses.clone() {
        entries.push(match cx.read_fields(address, 4)? {
            [fd] if (fd as i32) < 0 => Err(0),
            [fd] => {
                let [events] = cx.read_fields(address + 4, 2)?;
                files.key(cx, fd).map(|key| (key, events as u16)).map_err(|_| INVALID)
            }
        });
    }
    let wanted: Vec<_> = entries.iter().flatten().copied().collect();
    let survey = Survey::take(files, cx, &wanted, if entries.contains(&Err(INVALID)) { Some(0) } else { deadline })?;
    let mut ready = 0;
    for (entry, address) in entries.into_iter().zip(addresses) {
        let events = entry.map_or_else(|known| known, |(key, wanted)| survey.events(files, key, wanted));
        cx.write_fields(address.wrapping_add(6), 2, &[events.into()])?;
        ready += u64::from(events != 0);
        if let Some((key, _)) = entry.ok().filter(|_| events != 0) {
            note_ready(files, cx, key);
        }
    }
    write_time_left(cx, timeout, deadline)?;
    wait_if_idle(cx, survey, ready, deadline)?;
    Ok(ready)
}

/// Serves `pselect6`. The sets are those for reading, for writing and for exceptions, and any may be null.
pub(in crate::os) fn select(
    files: &mut Files,
    cx: &mut Context,
    count: i32,
    sets: [u64; 3],
    timeout: u64,
) -> SysResult<u64> {
    const EVENTS: [u16; 3] = [READABLE | HANG_UP | ERROR, WRITABLE | ERROR, PRIORITY];
    let deadline = deadline(files, cx, Timeout::Timespec(timeout))?;
    let count = u64::try_from(count).map_err(|_| Errno(EINVAL))?.min(MAX_OPEN);
    let size = count.div_ceil(8).next_multiple_of(cx.xlen().bytes() as u64);
    // Each of these is a set's index, a descriptor in it, and its open file.
    let mut members = Vec::new();
    for (set, &address) in sets.iter().enumerate().filter(|(_, address)| **address != 0) {
        let bits = cx.read_bytes(address, size)?;
        for fd in (0..count).filter(|fd| bits[*fd as usize / 8] >> (fd % 8) & 1 != 0) {
            members.push((set, fd as usize, files.key(cx, fd)?));
        }
    }
    let wanted: Vec<_> = members.iter().map(|&(set, _, key)| (key, EVENTS[set])).collect();
    let survey = Survey::take(files, cx, &wanted, deadline)?;
    members.retain(|&(set, _, key)| survey.events(files, key, EVENTS[set]) & EVENTS[set] != 0);
    write_time_left(cx, timeout, deadline)?;
    wait_if_idle(cx, survey, members.len() as u64, deadline)?;
    let mut found = [0; 3].map(|byte| vec![byte; size as usize]);
    for &(set, fd, key) in &members {
        found[set][fd / 8] |= 1 << (fd % 8);
        note_ready(files, cx, key);
    }
    for (address, bits) in sets.into_iter().zip(found).filter(|(address, _)| *address != 0) {
        cx.write_bytes(address, &bits)?;
    }
    Ok(members.len() as u64)
}

/// Serves `epoll_create1`.
pub(in crate::os) fn create_epoll(files: &mut Files, cx: &mut Context, flags: u32) -> SysResult<u64> {
    if flags & !open::CLOSE_ON_EXEC != 0 {
        return fail(EINVAL);
    }
    files.add(cx, FileKind::Epoll(Arc::default()), flags | open::READ_WRITE)
}

fn interests_mut(files: &mut Files, key: Key) -> Result<&mut BTreeMap<(u64, u32), Interest>, Errno> {
    match &mut files.open[key].kind {
        FileKind::Epoll(interests) => Ok(Arc::make_mut(interests)),
        _ => Err(Errno(EINVAL)),
    }
}

/// Serves `epoll_ctl`.
pub(in crate::os) fn control_epoll(
    files: &mut Files,
    cx: &mut Context,
    epoll: u64,
    operation: u32,
    fd: u64,
    event: u64,
) -> SysResult<u64> {
    let (events, data) = match operation {
        EPOLL_CTL_DEL => (0, 0),
        // The data is only handed back, and a program may define just the part of it that it uses.
        _ => (cx.read_fields::<1>(event, 4)?[0] as u32, u64::from_le_bytes(cx.peek(event.wrapping_add(8))?)),
    };
    let (epoll, key) = (files.key(cx, epoll)?, files.key(cx, fd)?);
    match &files.open[key].kind {
        FileKind::Host(file) if !file.can_block() => return fail(EPERM),
        FileKind::Kernel(_) | FileKind::Fixed(_) | FileKind::Device(Device::Null | Device::Zero | Device::Full) => {
            return fail(EPERM);
        }
        FileKind::Epoll(_) => {
            if key != epoll {
                cx.unsupported("an `epoll` instance within another");
            }
            return fail(EINVAL);
        }
        _ => {}
    }
    // The interest in a file goes when the file is closed, which is noticed only if the room is needed.
    let mut interests = std::mem::take(interests_mut(files, epoll)?);
    if interests.len() >= MAX_INTERESTS {
        interests.retain(|&(key, _), _| files.open.is_open(Key(key)));
    }
    let name = (key.0, fd as u32);
    let result = match (operation, interests.contains_key(&name)) {
        (EPOLL_CTL_ADD, true) => fail(EEXIST),
        (EPOLL_CTL_ADD, false) if interests.len() >= MAX_INTERESTS => fail(ENOSPC),
        (EPOLL_CTL_MOD | EPOLL_CTL_DEL, false) => fail(ENOENT),
        (EPOLL_CTL_ADD | EPOLL_CTL_MOD, _) => {
            interests.insert(name, Interest { events, data, reported: None, turn: files.open.next_number() });
            Ok(0)
        }
        (EPOLL_CTL_DEL, true) => {
            interests.remove(&name);
            Ok(0)
        }
        _ => fail(EINVAL),
    };
    *interests_mut(files, epoll)? = interests;
    announce(cx, epoll.0);
    result
}

/// Serves `epoll_pwait` and `epoll_pwait2`.
pub(in crate::os) fn wait_for_epoll(
    files: &mut Files,
    cx: &mut Context,
    epoll: u64,
    array: u64,
    room: i32,
    timeout: Timeout,
) -> SysResult<u64> {
    let deadline = deadline(files, cx, timeout)?;
    let epoll = files.key(cx, epoll)?;
    if room <= 0 || !matches!(files.open[epoll].kind, FileKind::Epoll(_)) {
        return fail(EINVAL);
    }
    let survey = Survey::take(files, cx, &[(epoll, READABLE)], deadline)?;
    let news = readiness::interests(files, epoll)
        .map(|(name, interest)| (name, interest, survey.news(files, Key(name.0), &interest)));
    let mut ready: Vec<_> = news.filter(|&(.., events)| events != 0).collect();
    ready.sort_by_key(|(_, interest, _)| interest.turn);
    ready.truncate(room as usize);
    wait_if_idle(cx, survey, ready.len() as u64, deadline)?;
    cx.memory().check(Access::Write, array, ready.len() as u64 * EPOLL_EVENT_SIZE)?;
    for (index, &(name, interest, events)) in (0..).zip(&ready) {
        cx.write_fields(array + index * EPOLL_EVENT_SIZE, 8, &[events.into(), interest.data])?;
        cx.tell(Happening::Received(Message::of_file(epoll.0)));
        note_ready(files, cx, Key(name.0));
        let (reported, turn) = (Some((events, readiness::changes(files, Key(name.0)))), files.open.next_number());
        interests_mut(files, epoll)?.insert(name, Interest { reported, turn, ..interest });
    }
    Ok(ready.len() as u64)
}

/// Serves `timerfd_create`.
pub(in crate::os) fn create_timer(files: &mut Files, cx: &mut Context, clock: i32, flags: u32) -> SysResult<u64> {
    /// These are `CLOCK_REALTIME`, `CLOCK_MONOTONIC` and `CLOCK_BOOTTIME`.
    const CLOCKS: [i32; 3] = [0, 1, 7];
    if flags & !COMMON_FLAGS != 0 || !CLOCKS.contains(&clock) {
        return fail(EINVAL);
    }
    files.add(cx, FileKind::Timer(Timer { clock, due: None, interval: 0 }), flags | open::READ_WRITE)
}

/// Serves `timerfd_settime`, or with no `new` setting `timerfd_gettime`. The old setting is written unless `old` is
/// null.
pub(in crate::os) fn set_timer(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    flags: u32,
    new: Option<u64>,
    old: u64,
) -> SysResult<u64> {
    const TFD_TIMER_ABSTIME: u32 = 1;
    /// Nothing can set the clock, so this flag never has an effect.
    const TFD_TIMER_CANCEL_ON_SET: u32 = 2;
    let key = files.key(cx, fd)?;
    let FileKind::Timer(timer) = files.open[key].kind else { return fail(EINVAL) };
    if flags & !(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET) != 0 {
        return fail(EINVAL);
    }
    let now = cx.clock().nanoseconds();
    if let Some(address) = new {
        let first = address.wrapping_add(TIMESPEC_SIZE);
        let interval = time::deadline(cx, None, address)? - now;
        let is_armed = time::deadline(cx, None, first)? != now;
        let due = time::deadline(cx, (flags & TFD_TIMER_ABSTIME != 0).then_some(timer.clock), first)?;
        files.open[key].kind = FileKind::Timer(Timer { due: is_armed.then_some(due), interval, ..timer });
        files.open[key].changes += 1;
        announce(cx, key.0);
    }
    if old != 0 || new.is_none() {
        let left = timer.expiries(now).1.map_or(0, |due| due - now);
        cx.write_fields(old, 8, &[timespec(timer.interval), timespec(left)].concat())?;
    }
    Ok(0)
}
