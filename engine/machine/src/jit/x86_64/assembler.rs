//! The buffer that code is emitted into, with its cold paths and its constants. It knows nothing of the guest.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, VecAssembler};
use rustc_hash::FxHashMap;

/// Emits instructions in `dynasm`'s syntax, in which `Rq(n)` to `Rb(n)` are the integer register `n` from 64 to 8 bits
/// wide, and `Rx(n)` and `Ry(n)` are the vector register `n`. `=>label` is a variable and `->label` is a stub.
macro_rules! emit {
    ($asm:ident $($code:tt)*) => {{
        #[allow(unused_imports)]
        use dynasmrt::{DynasmApi as _, DynasmLabelApi as _};
        dynasmrt::dynasm!($asm.buffer() ; .arch x64 $($code)*)
    }};
}

/// Emits the first of two instructions for singles, and the second for doubles.
macro_rules! emit_float {
    ($asm:ident, $precision:expr, $single:ident / $double:ident $($operands:tt)*) => {
        match $precision {
            $crate::jit::plan::ir::Precision::Single => emit!($asm; $single $($operands)*),
            $crate::jit::plan::ir::Precision::Double => emit!($asm; $double $($operands)*),
        }
    };
}

/// Emits an instruction with a `HostAddress` between two groups of tokens, with a short displacement if that fits.
macro_rules! emit_at {
    ($asm:ident, ($($before:tt)*) $address:expr, ($($after:tt)*)) => {{
        let (base, index, displacement) = $address.parts();
        match (index, i8::try_from(displacement)) {
            (None, Ok(short)) => emit!($asm; $($before)* [BYTE Rq(base) + short] $($after)*),
            (None, Err(_)) => emit!($asm; $($before)* [Rq(base) + displacement] $($after)*),
            (Some(index), Ok(short)) => emit!($asm; $($before)* [BYTE Rq(base) + Rq(index) + short] $($after)*),
            (Some(index), Err(_)) => emit!($asm; $($before)* [Rq(base) + Rq(index) + displacement] $($after)*),
        }
    }};
}

/// The offset from `rbp` of a field of the `Context`.
macro_rules! context {
    ($field:ident) => {
        ($crate::memory::Memory::SCRATCH_OFFSET + std::mem::offset_of!($crate::jit::context::Context, $field)) as i32
    };
}

/// The offset from `rbx` of a field of the core.
macro_rules! core_field {
    ($($field:tt)*) => { std::mem::offset_of!($crate::hart::Core, $($field)*) as i32 - $crate::jit::x86_64::assembler::CORE_BIAS };
}

/// How far `rbx` points into the core.
pub const CORE_BIAS: i32 = crate::hart::Core::X_OFFSET as i32 + 128;

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RBX: u8 = 3;
pub const RBP: u8 = 5;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;

/// A constant fills one of the host's vector registers.
type Constant = Vec<u8>;
type ColdPath = Box<dyn FnOnce(&mut Assembler)>;

/// The code of one region while it is being emitted.
pub struct Assembler {
    buffer: VecAssembler<X64Relocation>,
    /// The code that seldom runs. It is emitted after all the blocks, to keep them dense.
    cold_paths: Vec<(DynamicLabel, ColdPath)>,
    constants: FxHashMap<Constant, DynamicLabel>,
}

impl Assembler {
    pub fn new() -> Self {
        Self { buffer: VecAssembler::new(0), cold_paths: Vec::new(), constants: FxHashMap::default() }
    }

    /// The buffer, for the `emit!` macro.
    pub fn buffer(&mut self) -> &mut VecAssembler<X64Relocation> {
        &mut self.buffer
    }

    /// How many bytes have been emitted.
    pub fn offset(&self) -> usize {
        self.buffer.offset().0
    }

    pub fn label(&mut self) -> DynamicLabel {
        self.buffer.new_dynamic_label()
    }

    /// Returns the label of code that `emit` will add later, out of the way. That code must end with a jump.
    pub fn cold(&mut self, emit: impl FnOnce(&mut Self) + 'static) -> DynamicLabel {
        let label = self.label();
        self.cold_paths.push((label, Box::new(emit)));
        label
    }

    /// Emits the cold paths, and those that they add in turn.
    pub fn emit_cold_paths(&mut self) {
        while let Some((label, emit)) = self.cold_paths.pop() {
            emit!(self; =>label);
            emit(self);
        }
    }

    /// Returns the label of a 32-byte constant whose lanes have `lane_bytes` bytes each. `lane` gives each lane's value
    /// from its index.
    pub fn constant(&mut self, lane_bytes: usize, lane: impl Fn(usize) -> u64) -> DynamicLabel {
        self.constant_of_size(32, lane_bytes, lane)
    }

    pub fn constant_of_size(&mut self, size: usize, lane_bytes: usize, lane: impl Fn(usize) -> u64) -> DynamicLabel {
        let bytes = (0..size).map(|at| lane(at / lane_bytes).to_le_bytes()[at % lane_bytes]).collect();
        *self.constants.entry(bytes).or_insert_with(|| self.buffer.new_dynamic_label())
    }

    /// Returns the label of a constant with the same value in every lane.
    pub fn splat(&mut self, lane_bytes: usize, value: u64) -> DynamicLabel {
        self.constant(lane_bytes, |_| value)
    }

    /// Loads a number with the shortest instruction that leaves the host's flags alone.
    pub fn load_immediate(&mut self, to: u8, value: u64) {
        if let Ok(value) = u32::try_from(value) {
            // The opcode holds the register's low bits, and a prefix its high one.
            self.buffer.extend((to >= 8).then_some(0x41).into_iter().chain([0xb8 | to & 7]).chain(value.to_le_bytes()));
        } else if let Ok(value) = i32::try_from(value as i64) {
            emit!(self; mov Rq(to), value);
        } else {
            emit!(self; mov Rq(to), QWORD value as i64);
        }
    }

    /// Appends the constants and resolves the labels.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        for (bytes, label) in std::mem::take(&mut self.constants) {
            emit!(self; .align bytes.len(); =>label; .bytes bytes);
        }
        self.buffer.finalize().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cold_path_follows_the_hot_code() {
        let mut asm = Assembler::new();
        let cold = asm.cold(|asm| emit!(asm; int3));
        emit!(asm; jmp =>cold; ret);
        asm.emit_cold_paths();
        assert_eq!(asm.finish().unwrap(), [0xe9, 1, 0, 0, 0, 0xc3, 0xcc]);
    }

    #[test]
    fn equal_constants_are_stored_once_and_aligned() {
        let mut asm = Assembler::new();
        emit!(asm; ret);
        assert_eq!(asm.splat(2, 0x0707), asm.splat(1, 7));
        assert_eq!(asm.finish().unwrap()[32..], [7; 32]);
    }
}
