//! Passes a program's questions and settings on to one of the host's terminals, in the layouts of RISC-V Linux. Only
//! what is listed in [`Control`] can reach the host, so a program cannot type into the terminal.

use std::fs::File;

use kscript_machine::errno::EINVAL;
use kscript_machine::file::Control;
use rustix::termios::{
    self, ControlModes, InputModes, LocalModes, OptionalActions, OutputModes, QueueSelector, SpecialCodeIndex as Code,
    Winsize,
};

use crate::host::errno::{Errno, Outcome};

/// The four words of modes and the line discipline come before the control characters.
const CODES_OFFSET: usize = 17;
const TERMIOS_SIZE: usize = 36;
/// Each control character with its index in `c_cc`.
const CODES: [(usize, Code); 16] = [
    (0, Code::VINTR),
    (1, Code::VQUIT),
    (2, Code::VERASE),
    (3, Code::VKILL),
    (4, Code::VEOF),
    (5, Code::VTIME),
    (6, Code::VMIN),
    (8, Code::VSTART),
    (9, Code::VSTOP),
    (10, Code::VSUSP),
    (11, Code::VEOL),
    (12, Code::VREPRINT),
    (13, Code::VDISCARD),
    (14, Code::VWERASE),
    (15, Code::VLNEXT),
    (16, Code::VEOL2),
];

/// Carries a request out, and gives the bytes that it asks for.
pub(in crate::host) fn control(file: &File, control: &Control) -> Outcome<Vec<u8>> {
    match control {
        Control::CountInput => return Ok((rustix::io::ioctl_fionread(file)? as u32).to_le_bytes().into()),
        Control::Settings => return settings(file),
        Control::SetSettings { when, settings } => set_settings(file, *when, settings)?,
        Control::WindowSize => {
            let Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel } = termios::tcgetwinsize(file)?;
            return Ok([ws_row, ws_col, ws_xpixel, ws_ypixel].map(u16::to_le_bytes).concat());
        }
        Control::SetWindowSize(bytes) => {
            let fields: [[u8; 2]; 4] = *bytes.as_chunks().0.first_chunk().ok_or(Errno(EINVAL))?;
            let [ws_row, ws_col, ws_xpixel, ws_ypixel] = fields.map(u16::from_le_bytes);
            termios::tcsetwinsize(file, Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel })?;
        }
        Control::Drain => termios::tcdrain(file)?,
        Control::Flush(which) => {
            let queues = [QueueSelector::IFlush, QueueSelector::OFlush, QueueSelector::IOFlush];
            termios::tcflush(file, *queues.get(*which as usize).ok_or(Errno(EINVAL))?)?;
        }
    }
    Ok(Vec::new())
}

/// Gives a `struct termios2`, which is a `struct termios` and then the two speeds.
fn settings(file: &File) -> Outcome<Vec<u8>> {
    let now = termios::tcgetattr(file)?;
    let modes = [now.input_modes.bits(), now.output_modes.bits(), now.control_modes.bits(), now.local_modes.bits()];
    let mut bytes = modes.map(|bits| u32::to_le_bytes(bits as _)).concat();
    bytes.resize(TERMIOS_SIZE, 0);
    for (index, code) in CODES {
        bytes[CODES_OFFSET + index] = now.special_codes[code];
    }
    bytes.extend([now.input_speed(), now.output_speed()].map(u32::to_le_bytes).concat());
    Ok(bytes)
}

fn set_settings(file: &File, when: u32, bytes: &[u8]) -> Outcome<()> {
    let bytes: &[u8; TERMIOS_SIZE] = bytes.first_chunk().ok_or(Errno(EINVAL))?;
    let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
    let mut new = termios::tcgetattr(file)?;
    new.input_modes = InputModes::from_bits_retain(word(0) as _);
    new.output_modes = OutputModes::from_bits_retain(word(1) as _);
    new.control_modes = ControlModes::from_bits_retain(word(2) as _);
    new.local_modes = LocalModes::from_bits_retain(word(3) as _);
    for (index, code) in CODES {
        new.special_codes[code] = bytes[CODES_OFFSET + index];
    }
    let moments = [OptionalActions::Now, OptionalActions::Drain, OptionalActions::Flush];
    Ok(termios::tcsetattr(file, *moments.get(when as usize).ok_or(Errno(EINVAL))?, &new)?)
}
