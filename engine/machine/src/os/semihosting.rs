//! RISC-V semihosting: Arm's operations, asked for by an `ebreak` between two marker instructions.

use super::linux::{EPOCH, Kind, NANOSECONDS};
use super::{After, FileRequest, Renaming, Served, open, string};
use crate::observe::Happening;
use crate::{CoreId, Fault, Machine, Xlen};

const SEQUENCE: [u32; 3] = [0x01f0_1013, 0x0010_0073, 0x4070_5013];
const APPLICATION_EXIT: u64 = 0x20026;
/// The magic number, then the bits for an exit code and for a separate standard error.
const FEATURES: &[u8] = b"SHFB\x03";

impl Machine {
    pub(super) fn is_semihosting(&self, id: CoreId, pc: u64) -> bool {
        let mut bytes = [0; 12];
        self.memory.peek(id, pc.wrapping_sub(4), &mut bytes).is_ok()
            && bytes == *SEQUENCE.map(u32::to_le_bytes).as_flattened()
    }

    /// `N` words of the parameter block.
    fn block<const N: usize>(&mut self, id: CoreId) -> Served<[u64; N]> {
        let [_, address] = self.arguments(id);
        self.read_fields(address, self.xlen.bytes())
    }

    fn counted_path(&mut self, address: u64, length: u64) -> Served<Vec<u8>> {
        Ok(string(&mut self.memory, address, (length as usize).min(super::MAX_NAME))?)
    }

    pub(super) fn semihosting_call(&mut self, id: CoreId) -> Served<After> {
        let [operation, parameter] = self.arguments(id);
        let now = self.state.clock();
        let result = match operation {
            0x01 => self.block(id).and_then(|block| self.semihosting_open(id, block))?,
            0x02 => self.block(id).and_then(|[fd]| self.close(id, fd))?,
            0x03 => self.read_bytes(parameter, 1).and_then(|text| self.print(false, &text)).map(|_| 0)?,
            0x04 => string(&mut self.memory, parameter, 1 << 24).map(|text| self.print(false, &text))?.map(|_| 0)?,
            // These two give the bytes that were not transferred.
            0x05 | 0x06 => {
                let [fd, address, size] = self.block(id)?;
                let done = if operation == 0x05 {
                    self.write_from(id, fd, &[(address, size)], None)
                } else {
                    self.read_into(id, fd, &[(address, size)], None)
                }?;
                self.note_error(done);
                (size as i64).wrapping_sub(done.max(0))
            }
            0x07 => self.read_file(id, 0, 1, None)?.map_or(-1, |bytes| bytes.first().map_or(-1, |&byte| byte.into())),
            0x08 => self.block(id).map(|[status]| ((self.xlen.signed(status) as i64) < 0).into())?,
            0x09 => self.block(id).map(|[fd]| self.is_stream(fd).into())?,
            0x0a => self.block(id).and_then(|[fd, position]| self.seek_file(id, fd, position as i64, 0))?.min(0),
            0x0c => self
                .block(id)
                .and_then(|[fd]| self.describe(id, fd))?
                .map_or_else(|error| error, |file| file.size as i64),
            0x0e => {
                let path = self.block(id).and_then(|[address, length]| self.counted_path(address, length))?;
                self.ask_file(id, FileRequest::Remove { path, is_folder: false })?
            }
            0x0f => {
                let [from, from_length, to, to_length] = self.block(id)?;
                let request = FileRequest::Rename {
                    from: self.counted_path(from, from_length)?,
                    to: self.counted_path(to, to_length)?,
                    how: Renaming::Replace,
                };
                self.ask_file(id, request)?
            }
            0x10 => (now / (NANOSECONDS / 100)) as i64,
            0x11 => (EPOCH + now / NANOSECONDS) as i64,
            0x13 => self.state.process.last_error,
            0x15 => self.block(id).and_then(|[address, room]| self.command_line(parameter, address, room))?,
            // All zeros tell the start-up code to use what it was linked with.
            0x16 => self
                .block(id)
                .and_then(|[address]| self.write_fields(address, self.xlen.bytes(), &[0; 4]))
                .map(|()| 0)?,
            0x18 if self.xlen == Xlen::Rv32 => return Ok(self.exit_all((parameter != APPLICATION_EXIT).into())),
            0x18 | 0x20 => {
                let [reason, code] = self.block(id)?;
                let deciding = self.xlen.bytes() as u64 + u64::from(reason == APPLICATION_EXIT);
                self.tell(Happening::Exited { bytes: parameter..parameter + deciding, asked: None });
                return Ok(self.exit_all(if reason == APPLICATION_EXIT { code } else { 1 }));
            }
            0x30 => self.write_fields(parameter, 8, &[now]).map(|()| 0)?,
            0x31 => NANOSECONDS as i64,
            number => return Err(Fault::UnknownCall { interface: "the semihosting operation", number }.into()),
        };
        self.note_error(result);
        Ok(self.returning(id, result.max(-1) as u64))
    }

    /// A count that the guest gave may come back, and look like any number.
    fn note_error(&mut self, result: i64) {
        if (-4095..-1).contains(&result) {
            self.state.process.last_error = -result;
        }
    }

    /// The modes are `fopen`'s, in the order r, rb, r+, r+b, then the same for w and for a.
    fn semihosting_open(&mut self, id: CoreId, [address, mode, length]: [u64; 3]) -> Served<i64> {
        let (path, purpose) = (self.counted_path(address, length)?, (mode as usize / 4).min(2));
        let flags = [open::READ_ONLY, open::CREATE | open::TRUNCATE, open::CREATE | open::APPEND][purpose];
        let access = if mode & 2 != 0 {
            open::READ_WRITE
        } else {
            [open::READ_ONLY, open::WRITE_ONLY, open::WRITE_ONLY][purpose]
        };
        Ok(match &*path {
            b":tt" => self.state.process.files.add([Kind::Stdin, Kind::Stdout, Kind::Stderr][purpose].clone(), access),
            b":semihosting-features" => self.state.process.files.add(Kind::Fixed(FEATURES.into()), access),
            _ => self.open(id, path, flags | access)?,
        })
    }

    fn command_line(&mut self, block: u64, address: u64, room: u64) -> Served<i64> {
        let line = [self.state.process.command_line.as_bytes(), &[0]].concat();
        if line.len() as u64 > room {
            return Ok(-1);
        }
        self.memory.write(address, &line)?;
        self.write_fields(block, self.xlen.bytes(), &[address, line.len() as u64 - 1]).map(|()| 0)
    }
}
