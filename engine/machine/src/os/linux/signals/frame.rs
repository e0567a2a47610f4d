//! Linux's `rt_sigframe` on RISC-V: the registers that a thread keeps on its stack while it handles a signal.
//!
//! This module turns registers into bytes and back. It does not know where the frame goes.
//!
//! | Part | Holds |
//! |---|---|
//! | `siginfo_t` | What is known of the signal |
//! | The head of `ucontext_t` | Flags, a link, the alternate stack and the mask |
//! | `sigcontext` | The pc, `x1` to `x31`, `f0` to `f31` and `fcsr`. It ends with the header of the first extension. |
//! | The vector extension | The vector CSRs and registers, if the thread has used them, and then an empty header |

use crate::base::Xlen;
use crate::hart::vector::Vtype;
use crate::hart::{Core, Register};
use crate::os::host::SignalFrame;
use crate::os::linux::tasks::siginfo::{SIGINFO_SIZE, Siginfo};

/// The frame, and so the handler's stack pointer, has this alignment.
pub const ALIGN: usize = 16;
/// `ucontext_t` has this much room for the mask.
const MASK_ROOM: usize = 128;
/// The float registers take the room of 128-bit ones. The end of that room holds a zero and the first header.
const FLOAT_ROOM: usize = 528;
/// A header is a number that names an extension, and the size of that extension's part. Both are 32 bits wide.
const HEADER: usize = 8;
const VECTOR_MAGIC: u64 = 0x5346_5457;
/// The vector part starts with `vstart`, `vl`, `vtype`, `vcsr`, `vlenb` and the address of the registers.
const VECTOR_WORDS: usize = 6;

const FCSR: Register = Register::Csr(0x003);
const VSTART: Register = Register::Csr(0x008);
const VCSR: Register = Register::Csr(0x00f);

/// The offsets of a frame's parts.
#[derive(Clone, Copy)]
pub struct Layout {
    word: usize,
    /// The size of all the vector registers.
    vector_bytes: usize,
}

/// What a frame holds besides the registers.
#[derive(Debug, PartialEq)]
pub struct Saved {
    /// The fields of a `stack_t`, which describe the alternate stack.
    pub stack: [u64; 3],
    pub mask: u64,
}

impl Layout {
    pub fn of(core: &Core) -> Self {
        Self { word: core.xlen.bytes(), vector_bytes: core.v.registers().len() }
    }

    pub fn context(self) -> usize {
        SIGINFO_SIZE
    }

    fn stack(self) -> usize {
        self.context() + 2 * self.word
    }

    fn mask(self) -> usize {
        self.stack() + 3 * self.word
    }

    fn integers(self) -> usize {
        (self.mask() + MASK_ROOM).next_multiple_of(ALIGN)
    }

    fn floats(self) -> usize {
        self.integers() + 32 * self.word
    }

    fn fcsr(self) -> usize {
        self.floats() + 32 * 8
    }

    /// Gives the size of a frame without extensions, which is also where the first one starts.
    fn base_size(self) -> usize {
        self.floats() + FLOAT_ROOM
    }

    fn vectors(self) -> usize {
        self.base_size() + (VECTOR_WORDS * self.word).next_multiple_of(ALIGN)
    }

    /// Gives the size that the vector part's header states, which counts that header.
    fn vector_part(self) -> usize {
        HEADER + self.vectors() - self.base_size() + self.vector_bytes
    }

    pub fn size(self, has_vectors: bool) -> usize {
        (self.base_size() + if has_vectors { self.vector_part() + HEADER } else { 0 }).next_multiple_of(ALIGN)
    }

    fn describe(self, start: u64, vectors: Option<u64>) -> SignalFrame {
        SignalFrame {
            bytes: start..start + self.size(vectors.is_some()) as u64,
            integers: start + self.integers() as u64,
            floats: start + self.floats() as u64,
            vectors,
        }
    }
}

/// Says whether a thread has used its vector unit. Linux saves it only then.
pub fn uses_vectors(core: &Core) -> bool {
    core.v.length().is_some() || core.v.registers().iter().any(|&byte| byte != 0)
}

/// Gives the bytes of a frame that is to lie at `start`, and where its parts will be.
pub fn save(core: &Core, start: u64, info: &Siginfo, saved: &Saved) -> (Vec<u8>, SignalFrame) {
    let (layout, has_vectors) = (Layout::of(core), uses_vectors(core));
    let word = layout.word;
    let mut bytes = vec![0; layout.size(has_vectors)];
    bytes[..SIGINFO_SIZE].copy_from_slice(&info.bytes(core.xlen));
    let mut put = |at: usize, size: usize, values: &[u64]| {
        for (field, value) in bytes[at..].chunks_mut(size).zip(values) {
            field.copy_from_slice(&value.to_le_bytes()[..size]);
        }
    };
    let csr = |register| core.register(register).unwrap_or(0);
    put(layout.stack(), word, &saved.stack);
    put(layout.mask(), 8, &[saved.mask]);
    put(layout.integers(), word, &std::array::from_fn::<_, 32, _>(|n| if n == 0 { core.pc } else { core.x(n as u8) }));
    put(layout.floats(), 8, &core.f);
    put(layout.fcsr(), 4, &[csr(FCSR)]);

    let vectors = has_vectors.then(|| start.wrapping_add(layout.vectors() as u64));
    if let Some(address) = vectors {
        let unit = &core.v;
        put(layout.base_size() - HEADER, 4, &[VECTOR_MAGIC, layout.vector_part() as u64]);
        let vtype = unit.vtype().bits(core.xlen);
        put(layout.base_size(), word, &[csr(VSTART), unit.vl() as u64, vtype, csr(VCSR), unit.vlenb() as u64, address]);
        bytes[layout.vectors()..][..layout.vector_bytes].copy_from_slice(unit.registers());
    }
    (bytes, layout.describe(start, vectors))
}

/// Gives a core the registers of the frame at `start`, which `read` fetches. If the frame cannot be read or is damaged,
/// this gives `None`, and the core may have some of them.
pub fn restore(
    core: &mut Core,
    start: u64,
    read: impl Fn(u64, usize) -> Option<Vec<u8>>,
) -> Option<(Saved, SignalFrame)> {
    let layout = Layout::of(core);
    let word = layout.word;
    let base = read(start, layout.base_size())?;
    let vectors = match fields(&base[layout.base_size() - HEADER - 4..], 4) {
        [0, 0, 0] => None,
        [0, VECTOR_MAGIC, size] if size == layout.vector_part() as u64 => {
            let part = read(start + layout.base_size() as u64, layout.vector_part())?;
            let [vstart, vl, vtype, vcsr, _, address] = fields(&part, word);
            if fields(&part[layout.vector_part() - HEADER..], 4) != [0, 0] {
                return None;
            }
            core.v.bytes[..layout.vector_bytes].copy_from_slice(&read(address, layout.vector_bytes)?);
            core.v.configure(Vtype::new(vtype).within(core.features.elen), vl);
            core.set_register(VSTART, vstart);
            core.set_register(VCSR, vcsr);
            Some(address)
        }
        _ => return None,
    };
    let integers: [u64; 32] = fields(&base[layout.integers()..], word);
    core.set_register(Register::Pc, integers[0]);
    (1..32).for_each(|n| core.set_x(n, integers[usize::from(n)]));
    core.f = fields(&base[layout.floats()..], 8);
    let ([fcsr], [mask]) = (fields(&base[layout.fcsr()..], 4), fields(&base[layout.mask()..], 8));
    core.set_register(FCSR, fcsr);
    Some((Saved { stack: fields(&base[layout.stack()..], word), mask }, layout.describe(start, vectors)))
}

/// Reads `N` unsigned integers of `size` bytes each.
fn fields<const N: usize>(bytes: &[u8], size: usize) -> [u64; N] {
    std::array::from_fn(|n| bytes[n * size..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// Gives the address that handlers return to. It lies just above all that the machine places.
pub fn trampoline(xlen: Xlen) -> u64 {
    match xlen {
        Xlen::Rv32 => 0xfff0_0000,
        Xlen::Rv64 => 1 << 40,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Config, CoreId};

    fn core(xlen: Xlen) -> Core {
        Core::new(CoreId(0), 0, xlen, &Config { vlen: 256, ..Config::default() })
    }

    /// The expected values are `offsetof` and `sizeof` of Linux's structures.
    #[test]
    fn the_parts_lie_where_linuxs_headers_put_them() {
        for (xlen, expected) in [(Xlen::Rv64, [168, 304, 560, 1088, 2176]), (Xlen::Rv32, [148, 288, 416, 944, 2016])] {
            let it = Layout::of(&core(xlen));
            assert_eq!([it.mask(), it.integers(), it.floats(), it.size(false), it.size(true)], expected);
        }
    }

    #[test]
    fn every_register_comes_back_unless_the_frame_is_damaged() {
        for xlen in [Xlen::Rv32, Xlen::Rv64] {
            let mut before = core(xlen);
            (1..32).for_each(|n| before.set_x(n, -i64::from(n) as u64));
            (before.pc, before.f[31], before.frm, before.fflags) = (0x8000_0002, u64::MAX, 3, 5);
            before.v.configure(Vtype::new(0xd1), 7);
            (before.v.bytes[1023], before.v.vstart, before.v.vxrm) = (9, 2, 1);
            let saved = Saved { stack: [1, 2, 3], mask: 1 << 63 };
            let (mut bytes, frame) = save(&before, 0, &Siginfo::from_kernel(10), &saved);
            let restored = |bytes: &[u8], after: &mut Core| {
                restore(after, 0, |at, size| Some(bytes.get(at as usize..)?.get(..size)?.to_vec()))
            };
            let mut after = core(xlen);
            assert_eq!(restored(&bytes, &mut after), Some((saved, frame.clone())));
            assert!(after == before);
            bytes[frame.floats as usize + 524] ^= 1;
            assert_eq!(restored(&bytes, &mut after), None);
        }
    }
}
