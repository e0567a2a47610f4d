//! Reads, writes and waits for the host's files whose position the host keeps: pipes, terminals, devices, and any file
//! that was inherited. Such a file may be shared with other programs, so its flags are left as they are.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use kscript_machine::errno::{EAGAIN, EINTR, EINVAL};
use kscript_machine::file::FileType;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::SeekFrom;

use crate::host::errno::{Errno, Outcome};
use crate::target::Interrupt;

/// A pipe that is ready for writing takes this many bytes without blocking.
const PIPE_BUF: usize = 4096;
/// A write waits this long for a reader that takes nothing, before the guest's other threads get a turn. A reader that
/// is merely slow so has no effect on the run.
const PATIENCE: Duration = Duration::from_secs(1);
/// A wait looks this often whether it has been interrupted.
const GLANCE: Duration = Duration::from_millis(100);
/// One read of a pipe or a device gives at most this many bytes.
const MAX_READ: u64 = 1 << 20;

/// Waits until a file has one of its events, and gives the events of each. It gives `None` if it is interrupted.
pub(in crate::host) fn poll(
    files: &[(BorrowedFd, u16)],
    timeout: Option<Duration>,
    interrupt: &Interrupt,
) -> Option<Vec<u16>> {
    let mut polled: Vec<_> = files
        .iter()
        .map(|&(fd, events)| PollFd::from_borrowed_fd(fd, PollFlags::from_bits_truncate(events as _)))
        .collect();
    let mut left = timeout.unwrap_or(Duration::MAX);
    loop {
        let step = left.min(GLANCE);
        left -= step;
        let count = rustix::event::poll(&mut polled, Timespec::try_from(step).ok().as_ref());
        if count.is_ok_and(|count| count > 0) || left.is_zero() {
            return Some(polled.iter().map(|file| file.revents().bits() as _).collect());
        }
        if interrupt.is_raised() {
            return None;
        }
    }
}

/// Reads what a file has, up to `size` bytes.
pub(in crate::host) fn read(mut file: &File, file_type: FileType, size: u64) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    if file_type == FileType::File {
        file.take(size).read_to_end(&mut bytes)?;
    } else {
        bytes.resize(size.min(MAX_READ) as usize, 0);
        let count = file.read(&mut bytes).map_err(Errno::from);
        bytes.truncate(count.map_err(|error| if error == Errno(EINTR) { Errno(EAGAIN) } else { error })?);
    }
    bytes.shrink_to_fit();
    Ok(bytes)
}

/// Writes as many bytes as a file takes, and gives their number. If it `waits`, that is all of them unless the reader
/// has stalled or an error comes.
pub(in crate::host) fn send(
    mut file: &File,
    file_type: FileType,
    bytes: &[u8],
    waits: bool,
    interrupt: &Interrupt,
) -> Outcome<u64> {
    let patience = if waits { PATIENCE } else { Duration::ZERO };
    // A socket may keep the boundaries of messages, and a regular file never blocks.
    let piece = if matches!(file_type, FileType::Fifo | FileType::Character) { PIPE_BUF } else { usize::MAX };
    let mut sent = 0;
    while sent < bytes.len() {
        let wanted = [(std::os::fd::AsFd::as_fd(file), PollFlags::OUT.bits() as _)];
        let is_ready =
            file_type == FileType::File || poll(&wanted, Some(patience), interrupt).is_some_and(|events| events != [0]);
        let rest = &bytes[sent..];
        let written = if is_ready { file.write(&rest[..rest.len().min(piece)]).map_err(Errno::from) } else { Ok(0) };
        match written {
            Ok(0) | Err(Errno(EAGAIN | EINTR)) => break,
            Ok(count) => sent += count,
            Err(error) if sent == 0 => return Err(error),
            Err(_) => break,
        }
    }
    Ok(sent as u64)
}

/// Moves a file's position as `lseek` does. The machine turns `SEEK_DATA` and `SEEK_HOLE` into the other three.
pub(in crate::host) fn seek(file: &File, offset: i64, whence: u32) -> Outcome<u64> {
    let from = match whence {
        0 => SeekFrom::Start(offset as u64),
        1 => SeekFrom::Current(offset),
        2 => SeekFrom::End(offset),
        _ => return Err(Errno(EINVAL)),
    };
    Ok(rustix::fs::seek(file, from)?)
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;

    use kscript_machine::errno::EPIPE;

    use super::*;

    #[test]
    fn a_write_that_does_not_wait_stops_at_a_full_pipe_and_fails_at_a_closed_one() {
        let (reader, writer) = std::io::pipe().unwrap();
        let [reader, writer] = [OwnedFd::from(reader), writer.into()].map(File::from);
        let send = |bytes: &[u8]| send(&writer, FileType::Fifo, bytes, false, &Interrupt::default());
        let taken = send(&vec![7; 8 << 20]).unwrap();
        assert!((4096..8 << 20).contains(&taken), "{taken}");
        assert_eq!(send(b"x"), Ok(0));
        assert_eq!(read(&reader, FileType::Fifo, 2), Ok(vec![7, 7]));
        drop(reader);
        assert_eq!(send(b"x"), Err(Errno(EPIPE)));
    }
}
