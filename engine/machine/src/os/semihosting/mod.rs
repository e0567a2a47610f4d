//! RISC-V semihosting: Arm's operations, which a program asks for by an `ebreak` between two marker instructions.
//!
//! The operation's number is in `a0`. `a1` holds its parameter, which is mostly the address of a block of words.
//! Files go through the same descriptors as Linux's system calls.

use super::context::{Completion, Context, MAX_NAME, Served, Unserved};
use super::host::errno::{EAGAIN, EINVAL};
use super::host::file::Renaming;
use super::host::{Arguments, Happening, open};
use super::linux::file_calls::status::{self, Subject};
use super::linux::file_calls::transfer::{self, Manner};
use super::linux::file_calls::{control, extent, names, opening};
use super::linux::{Buffer, Errno, Failure, FileKind, Files, Stream, SysResult};
use crate::base::{Clock, Fault, Xlen};

/// The marker before the `ebreak` is `slli zero, zero, 0x1f`.
pub const ENTRY_MARKER: u32 = 0x01f0_1013;
const EBREAK: u32 = 0x0010_0073;
/// The marker after the `ebreak` is `srai zero, zero, 7`.
const EXIT_MARKER: u32 = 0x4070_5013;

const SYS_OPEN: u64 = 0x01;
const SYS_CLOSE: u64 = 0x02;
const SYS_WRITEC: u64 = 0x03;
const SYS_WRITE0: u64 = 0x04;
const SYS_WRITE: u64 = 0x05;
const SYS_READ: u64 = 0x06;
const SYS_READC: u64 = 0x07;
const SYS_ISERROR: u64 = 0x08;
const SYS_ISTTY: u64 = 0x09;
const SYS_SEEK: u64 = 0x0a;
const SYS_FLEN: u64 = 0x0c;
const SYS_REMOVE: u64 = 0x0e;
const SYS_RENAME: u64 = 0x0f;
const SYS_CLOCK: u64 = 0x10;
const SYS_TIME: u64 = 0x11;
const SYS_ERRNO: u64 = 0x13;
const SYS_GET_CMDLINE: u64 = 0x15;
const SYS_HEAPINFO: u64 = 0x16;
const SYS_EXIT: u64 = 0x18;
const SYS_EXIT_EXTENDED: u64 = 0x20;
const SYS_ELAPSED: u64 = 0x30;
const SYS_TICKFREQ: u64 = 0x31;

/// The reason that a program gives when it exits normally.
const APPLICATION_EXIT: u64 = 0x20026;
/// The file of features has a magic number, and then the bits for an exit code and for a separate standard error.
const FEATURES: &[u8] = b"SHFB\x03";
/// The longest string that `SYS_WRITE0` prints.
const MAX_STRING: usize = 1 << 24;
/// An operation gives this result when it fails.
const FAILED: u64 = -1i64 as u64;

/// Says whether the `ebreak` at the caller's pc lies between the two markers.
pub(super) fn is_call(cx: &Context) -> bool {
    let sequence = [ENTRY_MARKER, EBREAK, EXIT_MARKER].map(u32::to_le_bytes);
    cx.peek::<12>(cx.core().pc.wrapping_sub(4)).is_ok_and(|bytes| bytes == sequence.as_flattened())
}

/// Says which registers decide what an operation does.
pub(crate) fn deciding_arguments(xlen: Xlen, operation: u64) -> Arguments {
    match (operation, xlen) {
        (SYS_EXIT, Xlen::Rv32) => Arguments::ExitCode { register: 1 },
        _ => Arguments::System(1),
    }
}

/// What semihosting remembers between operations.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Semihosting {
    command_line: String,
    /// The error number of the last operation that failed, which `SYS_ERRNO` gives.
    last_error: i64,
}

impl Semihosting {
    pub fn set_command_line(&mut self, line: &str) {
        self.command_line = line.into();
    }

    /// Serves the operation that the caller asks for.
    pub fn serve(&mut self, cx: &mut Context, files: &mut Files) -> Served<Completion> {
        let [operation, parameter] = cx.arguments();
        if matches!(operation, SYS_EXIT | SYS_EXIT_EXTENDED) {
            return exit(cx, operation, parameter);
        }
        let result = self.perform(cx, files, operation, parameter);
        let result = self.note_error(result)?.unwrap_or(FAILED);
        cx.set_result(result);
        Ok(Completion::Next)
    }

    /// Keeps the error number of a step that has failed, and then gives `None`.
    fn note_error(&mut self, result: SysResult<u64>) -> Served<Option<u64>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Failure::Errno(Errno(number))) => {
                self.last_error = number;
                Ok(None)
            }
            // Semihosting stops the whole machine, so nothing could end a wait for a pipe.
            Err(Failure::Unserved(Unserved::Blocked(_))) => self.note_error(Err(Errno(EAGAIN).into())),
            Err(Failure::Unserved(reason)) => Err(reason),
        }
    }

    fn perform(&mut self, cx: &mut Context, files: &mut Files, operation: u64, parameter: u64) -> SysResult<u64> {
        let now = cx.clock().nanoseconds();
        match operation {
            SYS_OPEN => {
                let [path, mode, length] = cx.read_words(parameter)?;
                let path = read_path(cx, path, length)?;
                open_file(cx, files, path, mode)
            }
            SYS_CLOSE => {
                let [fd] = cx.read_words(parameter)?;
                files.close(cx, fd)
            }
            SYS_WRITEC => {
                let character = cx.read_bytes(parameter, 1)?;
                cx.print(false, &character)?;
                Ok(0)
            }
            SYS_WRITE0 => {
                let text = cx.read_string(parameter, MAX_STRING)?;
                cx.print(false, &text)?;
                Ok(0)
            }
            // These two give the number of bytes that were not transferred, even when they fail.
            SYS_WRITE | SYS_READ => {
                let [fd, address, size] = cx.read_words(parameter)?;
                let buffers = [Buffer { address, size }];
                let transferred = match operation {
                    SYS_WRITE => transfer::write(files, cx, fd, &buffers, Manner::HALTING),
                    _ => transfer::read(files, cx, fd, &buffers, Manner::HALTING),
                };
                let left = size.wrapping_sub(self.note_error(transferred)?.unwrap_or(0));
                Ok(if (left as i64) < 0 { FAILED } else { left })
            }
            // This operation never sets the error number.
            SYS_READC => match transfer::read_byte(files, cx, 0) {
                Ok(byte) => Ok(byte.map_or(FAILED, u64::from)),
                Err(Failure::Errno(_)) => Ok(FAILED),
                Err(other) => Err(other),
            },
            SYS_ISERROR => {
                let [status] = cx.read_words(parameter)?;
                Ok(((cx.xlen().signed(status) as i64) < 0).into())
            }
            SYS_ISTTY => {
                let [fd] = cx.read_words(parameter)?;
                Ok(control::is_stream(files, cx, fd).into())
            }
            SYS_SEEK => {
                let [fd, position] = cx.read_words(parameter)?;
                extent::seek(files, cx, fd, position as i64, extent::SEEK_SET)?;
                Ok(0)
            }
            SYS_FLEN => {
                let [fd] = cx.read_words(parameter)?;
                Ok(status::describe(files, cx, Subject::Descriptor(fd))?.size)
            }
            SYS_REMOVE => {
                let [path, length] = cx.read_words(parameter)?;
                let path = read_path(cx, path, length)?;
                names::remove(files, cx, &path, false)
            }
            SYS_RENAME => {
                let [from, from_length, to, to_length] = cx.read_words(parameter)?;
                let from = read_path(cx, from, from_length)?;
                let to = read_path(cx, to, to_length)?;
                names::rename(files, cx, [&from, &to], Renaming::Replace)
            }
            // The clock counts hundredths of a second.
            SYS_CLOCK => Ok(now / (Clock::NANOSECONDS_PER_SECOND / 100)),
            SYS_TIME => Ok(Clock::EPOCH + now / Clock::NANOSECONDS_PER_SECOND),
            SYS_ERRNO => Ok(self.last_error as u64),
            SYS_GET_CMDLINE => self.give_command_line(cx, parameter),
            SYS_HEAPINFO => {
                // Zeros for the bounds of the heap and the stack tell start-up code to use what it was linked with.
                let [address] = cx.read_words(parameter)?;
                cx.write_words(address, &[0; 4])?;
                Ok(0)
            }
            SYS_ELAPSED => {
                cx.write_fields(parameter, 8, &[now])?;
                Ok(0)
            }
            SYS_TICKFREQ => Ok(Clock::NANOSECONDS_PER_SECOND),
            number => Err(Fault::UnknownCall { interface: "the semihosting operation", number }.into()),
        }
    }

    /// Copies the command line to the buffer that `block` describes, and puts its length in the block.
    fn give_command_line(&self, cx: &mut Context, block: u64) -> SysResult<u64> {
        let [address, room] = cx.read_words(block)?;
        let length = self.command_line.len() as u64;
        if length >= room {
            return Ok(FAILED);
        }
        cx.write_bytes(address, &[self.command_line.as_bytes(), &[0]].concat())?;
        cx.write_words(block, &[address, length])?;
        Ok(0)
    }
}

fn read_path(cx: &mut Context, address: u64, length: u64) -> Result<Vec<u8>, Fault> {
    cx.read_string(address, (length as usize).min(MAX_NAME))
}

/// Ends the program. Its exit code is 1 if it gives any other reason than a normal exit.
fn exit(cx: &mut Context, operation: u64, parameter: u64) -> Served<Completion> {
    // On RV32, the plain operation has the reason as its parameter, and no exit code.
    if operation == SYS_EXIT && cx.xlen() == Xlen::Rv32 {
        return Ok(Completion::ExitProgram((parameter != APPLICATION_EXIT).into()));
    }
    let [reason, code] = cx.read_words(parameter)?;
    let is_normal = reason == APPLICATION_EXIT;
    // The whole reason decides the exit code and, for a normal exit, so does the low byte of the next word.
    let deciding_bytes = cx.xlen().bytes() as u64 + u64::from(is_normal);
    cx.tell(Happening::Exited { bytes: parameter..parameter + deciding_bytes, asked: None });
    Ok(Completion::ExitProgram(if is_normal { code as u8 } else { 1 }))
}

/// Opens a file. The modes are `fopen`'s, in the order r, rb, r+, r+b, and then the same four for w and for a.
fn open_file(cx: &mut Context, files: &mut Files, path: Vec<u8>, mode: u64) -> SysResult<u64> {
    // The console is standard input, output or error, according to the mode's letter.
    let (console, access, flags) = match mode / 4 {
        0 => (Stream::Input, open::READ_ONLY, 0),
        1 => (Stream::Output, open::WRITE_ONLY, open::CREATE | open::TRUNCATE),
        2 => (Stream::Error, open::WRITE_ONLY, open::CREATE | open::APPEND),
        _ => return Err(Errno(EINVAL).into()),
    };
    let has_plus = mode & 2 != 0;
    let access = if has_plus { open::READ_WRITE } else { access };
    match &*path {
        b":tt" => files.add(cx, FileKind::Stream(console), access),
        b":semihosting-features" => files.add(cx, FileKind::Fixed(FEATURES), access),
        _ => opening::open_path(files, cx, &path, flags | access, 0o666),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    const TEXT: u64 = DATA + 0x100;

    struct Program {
        bench: Bench,
        semihosting: Semihosting,
        files: Files,
    }

    impl Program {
        fn new() -> Self {
            Self { bench: Bench::new(), semihosting: Semihosting::default(), files: Files::new(1) }
        }

        fn serve(&mut self, operation: u64, block: &[u64]) -> Completion {
            let mut cx = self.bench.calling(&[operation, DATA]);
            cx.write_words(DATA, block).unwrap();
            self.semihosting.serve(&mut cx, &mut self.files).unwrap()
        }

        fn call(&mut self, operation: u64, block: &[u64]) -> i64 {
            assert_eq!(self.serve(operation, block), Completion::Next);
            self.bench.result()
        }
    }

    #[test]
    fn the_console_opened_for_appending_is_standard_error() {
        let mut program = Program::new();
        program.bench.memory.write(TEXT, b":tt").unwrap();
        let fd = program.call(SYS_OPEN, &[TEXT, 8, 3]) as u64;
        assert_eq!(program.call(SYS_WRITE, &[fd, TEXT, 2]), 0);
        assert_eq!(program.bench.outbox.output().printed(1), b":t");
    }

    #[test]
    fn a_failed_write_gives_the_bytes_left_and_sets_the_error_number() {
        let mut program = Program::new();
        assert_eq!(program.call(SYS_WRITE, &[77, TEXT, 5]), 5);
        assert_eq!(program.call(SYS_ERRNO, &[]), 9);
        assert_eq!(program.call(SYS_CLOSE, &[77]), -1);
    }

    #[test]
    fn the_command_line_needs_room_for_its_terminator() {
        let mut program = Program::new();
        program.semihosting.set_command_line("a b");
        assert_eq!(program.call(SYS_GET_CMDLINE, &[TEXT, 3]), -1);
        assert_eq!(program.call(SYS_GET_CMDLINE, &[TEXT, 4]), 0);
        assert_eq!(program.bench.context().read_name(TEXT).unwrap(), "a b");
    }

    #[test]
    fn only_a_normal_exit_has_its_own_code() {
        assert_eq!(Program::new().serve(SYS_EXIT, &[0x20026, 7]), Completion::ExitProgram(7));
        assert_eq!(Program::new().serve(SYS_EXIT, &[0x20023, 7]), Completion::ExitProgram(1));
    }
}
