//! Fuzzes Linux's system calls, semihosting and the header's calls. No call may reach beyond the guest's mount.

use std::fs;

use kscript_debugger::{Address, CoreId, Motion, Options, Register, Stdin};
use kscript_machine::Machine;

use super::instructions::{SCRATCH_SIZE, check_observers, launch_with_scratch, put_code, set_register};
use super::{fuzz, number, pick};

/// The text of a file outside the mount, which the guest must neither read nor change.
const SECRET: &str = "the words outside";
/// An `ecall`, and then `ebreak`s that stop the run.
const ECALL: [u32; 3] = [0x73, 0x0010_0073, 0x0010_0073];
/// The three instructions that ask for semihosting, and then an `ebreak` that stops the run.
const SEMIHOSTING: [u32; 4] = [0x01f0_1013, 0x0010_0073, 0x4070_5013, 0x0010_0073];
/// The numbers of the system calls that kscript implements. A number that is repeated is picked more often.
const LINUX: [u64; 48] = [
    17, 23, 24, 25, 29, 34, 35, 38, 46, 48, 49, 56, 56, 56, 56, 57, 61, 62, 63, 63, 64, 64, 65, 66, 67, 68, 78, 79, 80,
    96, 98, 101, 113, 115, 123, 134, 160, 214, 215, 216, 220, 222, 222, 226, 233, 261, 278, 291,
];
/// The numbers of those on signals, timers, futexes and processes.
const PROCESS_CALLS: [u64; 44] = [
    73, 93, 94, 95, 98, 98, 99, 100, 102, 103, 103, 107, 108, 109, 110, 110, 111, 119, 129, 129, 130, 131, 132, 133,
    134, 134, 135, 136, 137, 138, 139, 140, 154, 157, 164, 167, 220, 220, 221, 240, 260, 281, 435, 449,
];
/// The paths and `printf` formats that a call may be given.
const TEXTS: [&str; 22] = [
    "/m/own",
    "/m/new",
    "/m",
    "own",
    "/m/sub/../own",
    "/m/../secret",
    "../secret",
    "/m/link",
    "/m/up/secret",
    "/m/up",
    "/m/loop",
    "/m/up/new",
    "secret",
    "",
    ":tt",
    "%s %d %n",
    "%*.*f",
    "%999999999d",
    "%.2147483647s",
    "%9$s %c",
    "%lla %",
    "\x1b[2J",
];

/// The folder argument that means the working folder.
const AT_FDCWD: u64 = -100i64 as u64;
/// The system calls that take a folder and then a path, such as `openat`.
const PATH_CALLS: [u64; 8] = [34, 35, 38, 48, 56, 78, 79, 291];
/// The numbers of the calls in `kscript.h` start here.
const FIRST_HEADER_CALL: u64 = 0x7000;
/// Where in the scratch buffer a block of arguments lies, as semihosting and `readv` take one.
const BLOCK_OFFSET: u64 = 512;

/// Writes a call's instructions at `code`, sets its number and arguments, and moves the core there.
fn prepare_call(machine: &mut Machine, code: u64, words: &[u32], number: u64, arguments: &[u64]) {
    const A0: u8 = 10;
    const A7: u8 = 17;
    put_code(machine, code, words);
    for (register, &value) in (A0..).zip(arguments) {
        set_register(machine, Register::X(register), value);
    }
    set_register(machine, Register::X(A7), number);
    set_register(machine, Register::Pc, code);
}

#[test]
fn calls() {
    fuzz("calls", 200, |random| {
        let folder = tempfile::tempdir().unwrap();
        let mount = folder.path().join("m");
        let secret = folder.path().join("secret");
        fs::create_dir_all(mount.join("sub")).unwrap();
        fs::write(&secret, SECRET).unwrap();
        fs::write(mount.join("own"), "inside").unwrap();
        #[cfg(unix)]
        for (name, target) in [("link", secret.as_path()), ("up", "..".as_ref()), ("loop", "loop".as_ref())] {
            std::os::unix::fs::symlink(target, mount.join(name)).unwrap();
        }
        let mounts = vec![("/m".into(), mount)];
        let stdin = Stdin::Bytes(b"typed".into());
        let (mut dbg, code, scratch) =
            launch_with_scratch(random, Options { mounts, stdin, budget: Some(50), ..Options::default() });
        let width = dbg.machine("the test").unwrap().xlen().bytes();
        let core = CoreId(0);
        for _ in 0..100 {
            let texts = [0, 256].map(|offset| (scratch + offset, pick(random, &TEXTS)));
            for (at, text) in &texts {
                _ = dbg.write_bytes(core, Address(*at), format!("{text}\0").into_bytes().into());
            }
            let mut value = || match random.u8(..12) {
                0 | 1 => texts[0].0,
                2 => texts[1].0,
                3 => scratch + BLOCK_OFFSET,
                4 => scratch + random.u64(..SCRATCH_SIZE),
                5 => *pick(random, &[AT_FDCWD, 0x42, 0x22, 0x242, 0x1_0100, 4096, 1 << 16, texts[0].1.len() as u64]),
                6 | 7 => random.u64(..6),
                _ => number(random),
            };
            let block: [u64; 8] = std::array::from_fn(|_| value());
            let mut arguments: [u64; 7] = std::array::from_fn(|_| value());
            let block: Vec<_> = block.iter().flat_map(|field| field.to_le_bytes().into_iter().take(width)).collect();
            _ = dbg.write_bytes(core, Address(scratch + BLOCK_OFFSET), block.into());
            let (words, call) = match random.u8(..10) {
                0 => (&ECALL[..], random.u64(..450)),
                1 | 2 => (&ECALL[..], FIRST_HEADER_CALL + *pick(random, &[0, 3, 3, 4, 5, 6, 8, 8, 9, 10, 11, 12])),
                3 | 4 => {
                    arguments[..2].copy_from_slice(&[
                        if random.bool() { *pick(random, &[1, 5, 6]) } else { random.u64(..0x32) },
                        scratch + BLOCK_OFFSET,
                    ]);
                    (&SEMIHOSTING[..], 0)
                }
                5 | 6 => (&ECALL[..], *pick(random, &PROCESS_CALLS)),
                _ => (&ECALL[..], *pick(random, &LINUX)),
            };
            if PATH_CALLS.contains(&call) && random.u8(..4) > 0 {
                arguments[..2].copy_from_slice(&[AT_FDCWD, texts[0].0]);
            }
            let machine = dbg.machine_mut("the test").unwrap();
            if machine.check_mapped(Address(code), 16).is_err() {
                break;
            }
            prepare_call(machine, code, words, call, &arguments);
            assert!(!dbg.go(Motion::Resume).is_ok_and(|stop| stop.message.contains('\x1b')));
            let seen = dbg.read_mapped(core, Address(scratch), 1024);
            assert!(
                !seen.windows(9).any(|bytes| SECRET.as_bytes().starts_with(bytes))
                    && !dbg.take_warnings().contains('\x1b')
            );
        }
        assert_eq!(
            (fs::read_to_string(secret).unwrap(), fs::read_dir(&folder).unwrap().count()),
            (SECRET.to_owned(), 2)
        );
        check_observers(dbg, random);
    });
}

#[test]
fn a_vast_read_that_faults_makes_no_shadow() {
    let options = Options { checks: kscript_debugger::Kinds::ALL, ..Options::default() };
    let mut dbg = kscript_debugger::Debugger::load(
        &[super::common::root().join("tests/fixtures/kernels/device/paper.elf")],
        options,
    )
    .unwrap();
    let code = dbg.launch("widen", &[], None).unwrap().place.unwrap().pc.0;
    let mut call = |number, arguments: &[u64]| {
        let machine = dbg.machine_mut("the test").unwrap();
        prepare_call(machine, code, &ECALL, number, arguments);
        dbg.go(Motion::Resume).unwrap();
        dbg.machine("the test").unwrap().register(CoreId(0), Register::X(10)).unwrap()
    };
    const MMAP: u64 = 222;
    const READ: u64 = 63;
    // This maps 4 GiB of private, anonymous memory for reading and writing.
    let mapping = call(MMAP, &[0, 4 << 30, 3, 0x22, u64::MAX, 0]);
    let (_, peak) = super::heap::peak(|| call(READ, &[0, mapping, 1 << 46]));
    assert!(peak < 64 << 20 && dbg.findings().unwrap().len() == 1, "{peak}");
}
