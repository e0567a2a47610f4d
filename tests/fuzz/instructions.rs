//! Fuzzes the simulator with random instructions, which are shown, interpreted or translated, checked and profiled.

use fastrand::Rng;
use kscript_debugger::{
    Address, Agnostic, BufferOptions, Config, Contents, CoreId, Data, Debugger, Kinds, Options, Register, Translate,
};
use kscript_machine::{Event, Input, Machine, Run};
use kscript_tensor::{DType, Number, Tensor};

use super::common::root;
use super::{fuzz, number, pick};

const CORE: CoreId = CoreId(0);
/// The number of instructions in each case.
const WORDS: usize = 1000;
pub const SCRATCH_SIZE: u64 = 1 << 16;

/// Launches a function whose code may be overwritten, and fills a scratch buffer with random bytes.
///
/// Returns the debugger, the function's address and the buffer's address.
pub fn launch_with_scratch(random: &mut Rng, mut options: Options) -> (Debugger, u64, u64) {
    let name = *pick(random, &["moves", "moves32"]);
    options.checks = if random.u8(..3) == 0 { Kinds::ALL } else { Kinds::default() };
    let mut dbg =
        Debugger::load(&[root().join(format!("tests/fixtures/kernels/history/{name}.elf"))], options).unwrap();
    let zeros = Tensor::filled(DType::U8, vec![SCRATCH_SIZE as usize], Number::Integer(0)).unwrap();
    let scratch = dbg.add_buffer("scratch", Contents::Both(zeros), BufferOptions::default()).unwrap().address;
    dbg.launch("scatter", &[scratch.0; 2].map(Data::Address), None).unwrap();
    let code = dbg.machine("the test").unwrap().register(CORE, Register::Pc).unwrap();
    let bytes: Vec<_> = (0..SCRATCH_SIZE / 8).flat_map(|_| number(random).to_le_bytes()).collect();
    dbg.write_bytes(CORE, scratch, bytes.into()).unwrap();
    (dbg, code, scratch.0)
}

pub fn set_register(machine: &mut Machine, register: Register, value: u64) {
    _ = machine.apply(Input::Register { core: CORE, register, value });
}

pub fn put_code(machine: &mut Machine, code: u64, words: &[u32]) {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    machine.apply(Input::Write { core: CORE, address: Address(code), bytes: bytes.into() }).unwrap();
}

/// Checks the findings of a finished run, and sometimes its profile.
pub fn check_observers(mut dbg: Debugger, random: &mut Rng) {
    assert!(dbg.findings().unwrap_or_default().iter().all(|finding| !finding.text().contains('\x1b')));
    if random.u8(..4) == 0 {
        assert_eq!(dbg.profile(false).unwrap().total.instructions, dbg.time().0);
    }
}

#[test]
fn instructions() {
    fuzz("instructions", 1000, |random| {
        let device = Config {
            vlen: *pick(random, &[128, 256, 256, 1024, 16384]),
            agnostic: *pick(random, &[Agnostic::Keep, Agnostic::Ones]),
            translate: if random.u8(..4) == 0 { Translate::Always } else { Translate::Never },
            smallest_vl: random.bool(),
            ..Config::default()
        };
        let (mut dbg, code, scratch) = launch_with_scratch(random, Options { device, ..Options::default() });
        let machine = dbg.machine_mut("the test").unwrap();
        let xlen = machine.xlen();
        let rows = kscript_isa::table(machine.xlen()).rows();
        for _ in 0..WORDS / 20 {
            let words: [u32; 20] = std::array::from_fn(|index| {
                let any = random.u32(..);
                let kscript_isa::Encoding { mask, bits } = pick(random, rows).encoding;
                match random.u8(..8) {
                    // Each batch starts with a `vsetvli` that is mostly legal.
                    _ if index == 0 => 0x7057 | any & 0x0dff_8f80,
                    0 | 1 => any,
                    // This mask aligns the instruction's vector registers for any size of group.
                    2..5 => bits | any & !mask & !0x0073_8380,
                    _ => bits | any & !mask,
                }
            });
            // A random `ecall` may have unmapped the code, or taken away all access to it.
            if machine.read(CORE, Address(code), &mut vec![0; size_of_val(&words)]).is_err() {
                break;
            }
            put_code(machine, code, &words);
            for _ in 0..6 {
                let value = if random.bool() { scratch + random.u64(..SCRATCH_SIZE) } else { number(random) };
                set_register(
                    machine,
                    Register::X(if random.bool() { random.u8(1..32) } else { 8 * random.u8(1..4) }),
                    value,
                );
                set_register(
                    machine,
                    Register::F(random.u8(..32)),
                    number(random) | u64::MAX << (16 * random.u8(1..4)),
                );
            }
            for (word, pc) in words.into_iter().zip((code..).step_by(4)) {
                _ = kscript_isa::disassemble(xlen, pc, word);
                set_register(machine, Register::Pc, pc);
                let until = Run::until(machine.time().after(if random.u8(..10) == 0 { 100 } else { 1 }));
                while matches!(
                    machine.run(until),
                    Event::Swbrk(..) | Event::Output | Event::Warning(_) | Event::Noticed
                ) {}
            }
        }
        check_observers(dbg, random);
    });
}
