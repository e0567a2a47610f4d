//! Gives a block that is a whole scalar loop a second copy, for the iterations after the first.
//!
//! An access whose base moves by a constant in each iteration belongs to a *stream*. The streams' pages are looked up
//! before the second copy starts, so that its accesses need no lookups. Translated code relies on the strides that
//! are found here to stay within those pages.

use super::ir::{
    FastLoop, Instruction, Integer, IntegerOperation, Lookup, SAVED_LOOKUPS, Screen, Second, Span, Step, Stream,
};
use crate::base::Xlen;
use crate::hart::DISCARD;

/// A stream with a longer stride leaves its page too soon to be worth it.
const MAX_STRIDE: u32 = 512;

/// A register's value, as that of a register at the top of the loop plus a constant.
#[derive(Clone, Copy)]
struct Affine {
    base: u8,
    offset: i32,
}

/// The value of each integer register, where it has that form.
type Values = [Option<Affine>; DISCARD as usize + 1];

/// Returns the second copy if the block that starts at `start` is such a loop, and then marks its closing branch.
pub fn make_fast_loop(start: u64, steps: &mut [Step], xlen: Xlen, shares_lookups: bool) -> Option<FastLoop> {
    if steps.iter().any(|step| matches!(step.instruction, Instruction::CallHandlers(_) | Instruction::Vector(_))) {
        return None;
    }
    match &mut steps.last_mut()?.instruction {
        Instruction::Branch(branch) if branch.target == start => branch.closes_fast_loop = true,
        _ => return None,
    }
    // The first step starts the first stretch, which the loop's header does for this copy.
    let (first_stretch, mut steps) = (steps[0].position.prepaid, steps[1..].to_vec());
    // The first copy has tested every register, and the code stops if one comes to be of concern.
    for step in &mut steps {
        step.screen.take_if(|screen| matches!(screen, Screen::Registers(_)));
    }
    // A select is one step, and retires only one instruction if it skips the other.
    let retiring = steps.iter().filter(|step| !matches!(step.instruction, Instruction::StartStretch));
    let shortest_iteration = retiring.count() as i32;
    let streams = assign_streams(&mut steps, xlen, shares_lookups);
    Some(FastLoop { streams, shortest_iteration, first_stretch, steps })
}

/// Finds the streams, and has their accesses use them.
fn assign_streams(steps: &mut [Step], xlen: Xlen, shares_lookups: bool) -> Vec<Stream> {
    let mut values: Values = std::array::from_fn(|register| Some(Affine { base: register as u8, offset: 0 }));
    // Each access whose address is affine, with its bytes as they are seen from the top of the loop.
    let mut accesses = Vec::new();
    for step in steps {
        let result = step.instruction.integer_result().map(|rd| (rd, value_of(&step.instruction, &values, xlen)));
        if let Instruction::Access(access) = &mut step.instruction
            && access.lookup != Lookup::Guarded
            && let Some(Affine { base, offset }) = values[usize::from(access.base)]
        {
            let own = access.span();
            accesses.push((access, Span { base, start: own.start + offset, end: own.end + offset, ..own }));
        }
        if let Some((rd, value)) = result {
            values[usize::from(rd)] = value;
        }
    }

    let mut streams = Vec::new();
    for (access, span) in accesses {
        if let Some(Affine { base, offset: stride }) = values[usize::from(span.base)]
            && base == span.base
            && stride.unsigned_abs() <= MAX_STRIDE
            && let Some(number) = add_to_streams(&mut streams, Stream { span, stride }, shares_lookups)
        {
            access.lookup = Lookup::Stream(number);
        }
    }
    streams
}

/// The integer result of an instruction, if it is a copy of an affine value or adds a constant to one.
fn value_of(instruction: &Instruction, values: &Values, xlen: Xlen) -> Option<Affine> {
    let &Instruction::Integer(Integer { operation: IntegerOperation::Add, rs1, second, is_word, .. }) = instruction
    else {
        return None;
    };
    match second {
        // RV64's `addw` and `addiw` drop the upper half of an address.
        _ if is_word && xlen == Xlen::Rv64 => None,
        Second::Immediate(added) => values[usize::from(rs1)].map(|from| Affine { offset: from.offset + added, ..from }),
        Second::Register(rs2) if rs1 == 0 => values[usize::from(rs2)],
        Second::Register(_) => None,
    }
}

/// Widens a stream to hold the new one, or adds that if there is room. Returns the number of the stream that has it.
fn add_to_streams(streams: &mut Vec<Stream>, new: Stream, shares_lookups: bool) -> Option<usize> {
    for (number, stream) in streams.iter_mut().enumerate() {
        if shares_lookups && let Some(wider) = stream.span.extended_to(new.span) {
            stream.span = wider;
            return Some(number);
        }
    }
    if streams.len() == SAVED_LOOKUPS {
        return None;
    }
    streams.push(new);
    Some(streams.len() - 1)
}

#[cfg(test)]
mod tests {
    use kscript_isa::abi::{A0, A1};

    use super::*;
    use crate::jit::plan::testing::plan;

    #[test]
    fn a_copying_loop_has_a_stream_for_each_pointer() {
        let block = plan(&[
            0x0005_2603, // lw a2, 0(a0)
            0x0085_0513, // addi a0, a0, 8
            0xffc5_2683, // lw a3, -4(a0)
            0xffc5_8593, // addi a1, a1, -4
            0x00c5_a023, // sw a2, 0(a1)
            0xfee5_16e3, // bne a0, a4, -20
        ]);
        let fast_loop = block.fast_loop.unwrap();
        let loads = Stream { span: Span { base: A0, start: 0, end: 8, is_written: false }, stride: 8 };
        let stores = Stream { span: Span { base: A1, start: -4, end: 0, is_written: true }, stride: -4 };
        assert_eq!(fast_loop.streams, [loads, stores]);
        assert_eq!((fast_loop.first_stretch, fast_loop.shortest_iteration), (6, 6));
    }

    #[test]
    fn a_pointer_that_moves_by_no_known_stride_makes_no_stream() {
        for (first, second) in [
            (0x0000_0013, 0x0005_3503), // nop; ld a0, 0(a0)
            (0x0000_0013, 0x0045_051b), // nop; addiw a0, a0, 4
            (0x0000_0013, 0x0005_8513), // nop; mv a0, a1
            (0x0006_0463, 0x0045_0513), // beqz a2, 8; addi a0, a0, 4
        ] {
            let block = plan(&[
                0x0005_2603, // lw a2, 0(a0)
                first,
                second,
                0xfe06_1ae3, // bnez a2, -12
            ]);
            assert_eq!(block.fast_loop.unwrap().streams, []);
        }
    }

    #[test]
    fn a_loop_that_calls_a_handler_has_no_second_copy() {
        let block = plan(&[
            0x0ab5_1533, // clmul a0, a0, a1
            0xfe05_1ee3, // bnez a0, -4
        ]);
        assert!(block.fast_loop.is_none());
    }
}
