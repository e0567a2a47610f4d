//! Reading and writing through descriptors. Each call asks the host before it changes anything, so it can be retried.

use std::sync::Arc;

use syscalls::riscv64::Sysno;

use super::descriptors::{Kind, MAX_OPEN};
use crate::os::errno::{EBADF, EINVAL, ESPIPE};
use crate::os::{FileRequest, Served, open};
use crate::{Access, CoreId, Machine, Xlen};

/// A longer read is a short one, as Linux allows.
const MAX_READ: u64 = 1 << 30;
const MAX_RANDOM: u64 = 1 << 24;
const MAX_PIECES: u64 = 1024;

/// A value, or an error number for the guest, already negated.
pub(in crate::os) type Outcome<T> = Served<Result<T, i64>>;

impl Machine {
    /// `None` if the call is not one on files.
    pub(super) fn file_call(
        &mut self,
        id: CoreId,
        call: Sysno,
        args @ [fd, b, c, d, e, _]: [u64; 6],
    ) -> Served<Option<i64>> {
        use Sysno::*;
        let is_rv32 = self.xlen == Xlen::Rv32;
        let wide = |low: u64, high: u64| if is_rv32 { low | high << 32 } else { low };
        let files = &mut self.state.process.files;
        Ok(Some(match call {
            read | pread64 => self.read_into(id, fd, &[(b, c)], (call == pread64).then_some(wide(d, e)))?,
            write | pwrite64 => self.write_from(id, fd, &[(b, c)], (call == pwrite64).then_some(wide(d, e)))?,
            readv | writev if c > MAX_PIECES => -EINVAL,
            readv | writev => {
                let width = self.xlen.bytes();
                let pieces = (0..c).map(|n| {
                    self.read_fields(b.wrapping_add(2 * n * width as u64), width).map(|[at, size]| (at, size))
                });
                let pieces = pieces.collect::<Served<Vec<_>>>()?;
                if call == readv {
                    self.read_into(id, fd, &pieces, None)?
                } else {
                    self.write_from(id, fd, &pieces, None)?
                }
            }
            lseek if is_rv32 => match self.seek_file(id, fd, wide(c, b) as i64, e)? {
                error @ ..0 => error,
                position => self.write_fields(d, 8, &[position as u64]).map(|()| 0)?,
            },
            lseek => self.seek_file(id, fd, b as i64, c)?,
            close => self.close(id, fd)?,
            dup => files.duplicate(fd, files.lowest_free(0)),
            dup3 if files.get(fd).is_none() || b >= MAX_OPEN => -EBADF,
            dup3 if fd == b => -EINVAL,
            dup3 => self.close(id, b).map(|_| self.state.process.files.duplicate(fd, Some(b)))?,
            fcntl => match (b, files.get(fd)) {
                (_, None) => -EBADF,
                (0 | 1030, _) => files.duplicate(fd, files.lowest_free(c)),
                (3, Some(file)) => (file.flags & (open::ACCESS | open::APPEND)).into(),
                (4, Some(file)) => {
                    file.flags = file.flags & !open::APPEND | c as u32 & open::APPEND;
                    0
                }
                // The rest concern other processes, of which there are none.
                _ => 0,
            },
            ftruncate => match files.get(fd).map(|file| (&file.kind, file.flags & open::ACCESS)) {
                Some((&Kind::Host { handle, .. }, open::WRITE_ONLY | open::READ_WRITE)) => {
                    self.truncate(id, handle, wide(b, c))?
                }
                other => other.map_or(-EBADF, |_| -EINVAL),
            },
            _ => return self.path_call(id, call, args),
        }))
    }

    pub(in crate::os) fn ask_file(&mut self, id: CoreId, request: FileRequest) -> Served<i64> {
        Ok(self.ask(id, request)?.value.unwrap_or(0))
    }

    /// The answer's value and bytes, or its error.
    pub(super) fn ask_bytes(&mut self, id: CoreId, request: FileRequest) -> Outcome<(u64, Arc<Vec<u8>>)> {
        let answer = self.ask(id, request)?;
        let value = answer.value.unwrap_or(0);
        Ok(u64::try_from(value).map(|value| (value, answer.bytes)).map_err(|_| value))
    }

    pub(super) fn truncate(&mut self, id: CoreId, handle: u64, size: u64) -> Served<i64> {
        let result = self.ask_file(id, FileRequest::Truncate { handle, size })?;
        self.trim_mappings(id).map(|()| result)
    }

    pub(in crate::os) fn is_stream(&mut self, fd: u64) -> bool {
        self.state
            .process
            .files
            .get(fd)
            .is_some_and(|file| matches!(file.kind, Kind::Stdin | Kind::Stdout | Kind::Stderr))
    }

    fn set_position(&mut self, fd: u64, position: u64) {
        self.state.process.files.get(fd).into_iter().for_each(|file| file.position = position);
    }

    /// With no `offset`, it reads at the file's position and moves that.
    pub(in crate::os) fn read_file(
        &mut self,
        id: CoreId,
        fd: u64,
        size: u64,
        offset: Option<u64>,
    ) -> Outcome<Arc<Vec<u8>>> {
        let file = self.state.process.files.get(fd).filter(|file| file.flags & open::ACCESS != open::WRITE_ONLY);
        let Some(file) = file.cloned() else { return Ok(Err(-EBADF)) };
        let (at, size) = (offset.unwrap_or(file.position), size.min(MAX_READ));
        let read = match file.kind {
            Kind::Host { handle, .. } => {
                self.ask_bytes(id, FileRequest::Read { handle, offset: at, size })?.map(|(_, bytes)| bytes)
            }
            Kind::Fixed(all) => Ok(Arc::new(all.iter().skip(at as usize).take(size as usize).copied().collect())),
            Kind::Random => Ok(self.state.process.random.bytes(size.min(MAX_RANDOM) as usize).into()),
            _ if offset.is_some() => Err(-ESPIPE),
            _ => {
                let read =
                    self.ask_bytes(id, FileRequest::Input { offset: self.state.process.files.input_read, size })?;
                read.map(|(_, bytes)| bytes).inspect(|bytes| self.state.process.files.input_read += bytes.len() as u64)
            }
        };
        if let (Ok(bytes), None) = (&read, offset) {
            self.set_position(fd, at.saturating_add(bytes.len() as u64));
        }
        Ok(read)
    }

    /// `pieces` are addresses with their sizes.
    pub(in crate::os) fn read_into(
        &mut self,
        id: CoreId,
        fd: u64,
        pieces: &[(u64, u64)],
        offset: Option<u64>,
    ) -> Served<i64> {
        pieces.iter().try_for_each(|&(address, size)| self.memory.check(Access::Write, address, size))?;
        let size = pieces.iter().fold(0, |sum: u64, &(_, size)| sum.saturating_add(size));
        let bytes = match self.read_file(id, fd, size, offset)? {
            Ok(bytes) => bytes,
            Err(error) => return Ok(error),
        };
        let mut rest = &bytes[..];
        for &(address, size) in pieces {
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(size as usize));
            self.memory.write(address, piece)?;
        }
        Ok(bytes.len() as i64)
    }

    pub(in crate::os) fn write_from(
        &mut self,
        id: CoreId,
        fd: u64,
        pieces: &[(u64, u64)],
        offset: Option<u64>,
    ) -> Served<i64> {
        let file = self.state.process.files.get(fd).filter(|file| file.flags & open::ACCESS != open::READ_ONLY);
        let Some(file) = file.cloned() else { return Ok(-EBADF) };
        let mut bytes = Vec::new();
        for &(address, size) in pieces {
            bytes.extend(self.read_bytes(address, size.min(MAX_READ - bytes.len() as u64))?);
        }
        let size = bytes.len() as i64;
        match file.kind {
            Kind::Host { handle, .. } => {
                // On Linux, even `pwrite` appends to a file that was opened for that.
                let at = (file.flags & open::APPEND == 0).then_some(offset.unwrap_or(file.position));
                let end = match self.ask_file(id, FileRequest::Write { handle, offset: at, bytes })? {
                    error @ ..0 => return Ok(error),
                    end => end as u64,
                };
                self.refresh_mappings(id, end.saturating_sub(size as u64)..end)?;
                if offset.is_none() {
                    self.set_position(fd, end);
                }
            }
            Kind::Stdout | Kind::Stderr => _ = self.print(file.kind == Kind::Stderr, &bytes)?,
            _ => {}
        }
        Ok(size)
    }

    pub(in crate::os) fn seek_file(&mut self, id: CoreId, fd: u64, offset: i64, whence: u64) -> Served<i64> {
        let is_stream = self.is_stream(fd);
        let from = match (whence, self.state.process.files.get(fd)) {
            (_, None) => Err(-EBADF),
            _ if is_stream => Err(-ESPIPE),
            (0, _) => Ok(0),
            (1, Some(file)) => Ok(file.position),
            (2, _) => self.describe(id, fd)?.map(|file| file.size),
            _ => Err(-EINVAL),
        };
        let position =
            from.and_then(|from| (from as i64).checked_add(offset).filter(|&position| position >= 0).ok_or(-EINVAL));
        Ok(position.inspect(|&position| self.set_position(fd, position as u64)).unwrap_or_else(|error| error))
    }

    pub(in crate::os) fn close(&mut self, id: CoreId, fd: u64) -> Served<i64> {
        if let Some(&Kind::Host { handle, .. }) = self.state.process.files.last_of(fd).map(|file| &file.kind) {
            self.release_handle(id, handle)?;
        }
        Ok(self.state.process.files.remove(fd))
    }
}
