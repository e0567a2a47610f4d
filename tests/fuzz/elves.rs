//! Fuzzes the loader and every use of the debug information, with damaged ELFs.

use std::ops::Range;

use fastrand::Rng;
use kscript_debugger::{
    Allowance, Base, BufferOptions, Config, Contents, Data, Debugger, Handle, Kinds, Motion, Options, Stride, Style,
    Subject, Trigger, Watched, Where,
};
use kscript_tensor::{DType, Number, Tensor};
use object::{Object, ObjectSection};

use super::common::root;
use super::{damage, fuzz, pick};

const BUDGET: u64 = 1500;

/// The ELFs to damage, each with a function, its arguments (a digit, or `p` for a pointer) and a place to break at.
const KERNELS: [(&str, &str, &str, &str); 11] = [
    ("device/mix", "mix", "p1", "scale"),
    ("device/mix_optimised", "mix", "p1", "mix.c:36"),
    ("source/classes", "objects", "p", "classes.cpp:75"),
    ("source/classes_optimised", "copies", "3", "scaled"),
    ("source/values", "scalars", "3", "values.c:25"),
    ("source/values", "vectors", "p", "values.c:40"),
    ("source/calls", "walk", "3", "calls.c:42"),
    ("source/calls", "halve", "p0", "halve"),
    ("boards/bare", "", "", "main"),
    ("boards/bare32", "", "", "main"),
    ("boards/crew", "", "", "square"),
];

/// Returns where in the file each wanted section lies.
fn sections(elf: &[u8], is_wanted: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    let file = object::File::parse(elf).unwrap();
    let wanted = file.sections().filter(|section| is_wanted(section.name().unwrap()));
    wanted
        .filter_map(|section| section.file_range())
        .map(|(start, size)| start as usize..(start + size) as usize)
        .collect()
}

/// Asks the debugger all about a value and its children. Nothing that it shows may hold a terminal's escape code.
pub fn inspect_value(dbg: &mut Debugger, value: &Handle, depth: u32) {
    let style = Style { base: if depth == 1 { Base::Sixteen } else { Style::default().base }, ..Style::default() };
    let shown = dbg.show(value, style, &mut Allowance::new(style), true);
    assert!(!shown.is_ok_and(|shown| shown.layout(80).contains('\x1b')));
    _ = dbg.size(value);
    _ = dbg.length(value);
    _ = dbg.pointee(value);
    _ = dbg.absence(value);
    _ = dbg.live_lanes(value);
    if depth > 0 && dbg.length(value).is_ok_and(|length| length < Some(1000)) {
        for child in dbg.children(value).unwrap_or_default().iter().take(2) {
            inspect_value(dbg, child, depth - 1);
        }
    }
}

fn inspect_frames(dbg: &mut Debugger, random: &mut Rng) {
    for frame in dbg.backtrace().unwrap_or_default().iter().take(3) {
        for value in dbg.variables(frame, random.bool()).unwrap_or_default() {
            inspect_value(dbg, &value, 1);
            match random.u8(..16) {
                0 => _ = dbg.origin(Subject::Value(&value)),
                1 => _ = dbg.add_watchpoint(Watched::Expression(&value.name), true, true, Trigger::default()),
                2 => _ = dbg.evaluate(Some(frame), &format!("{0} = {0}", value.name)),
                _ => {}
            }
        }
    }
}

/// Damages some of the `parts` of a kernel, and then debugs it. Any call may fail, but none may panic.
fn exercise(random: &mut Rng, parts: fn(&[u8]) -> Vec<Range<usize>>) {
    let (name, function, arguments, place) = *pick(random, &KERNELS);
    let mut elf = std::fs::read(root().join(format!("tests/fixtures/kernels/{name}.elf"))).unwrap();
    let parts = parts(&elf);
    for _ in 0..1 << random.u8(..5) {
        let part = pick(random, &parts).clone();
        damage(random, &mut elf[part]);
    }
    if random.u8(..50) == 0 {
        elf.truncate(random.usize(..elf.len()));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, elf).unwrap();
    let checks = if random.u8(..3) == 0 { Kinds::ALL } else { Kinds::default() };
    let device = Config { groups: vec![random.u64(1..3)], ..Config::default() };
    let options = Options { budget: Some(BUDGET), checks, device, ..Options::default() };
    let Ok(mut dbg) = Debugger::load(&[file.path().to_owned()], options) else { return };

    _ = dbg.add_breakpoint(Where::Named(place), Trigger::default()).map(|id| dbg.sites(id));
    let tensor = Tensor::filled(DType::F32, vec![256], Number::Float(1.5)).unwrap();
    let address = dbg.add_buffer("x", Contents::Both(tensor), BufferOptions::default()).map_or(0, |x| x.address.0);
    let argument =
        |letter: char| letter.to_digit(10).map_or(Data::Address(address), |n| Data::Number(Number::Integer(n.into())));
    _ = dbg.launch(function, &arguments.chars().map(argument).collect::<Vec<_>>(), None);
    _ = dbg.go(Motion::Resume);
    for _ in 0..2 {
        inspect_frames(&mut dbg, random);
        let stride = *pick(random, &[Stride::Into, Stride::Over, Stride::Out]);
        _ = dbg
            .go(*pick(random, &[Motion::Step { stride, alone: false }, Motion::Reverse(Some(stride)), Motion::Resume]));
    }
    match random.u8(..6) {
        0 => {
            _ = dbg.disassemble(None, Some(40));
            _ = dbg.complete("s", true);
            _ = dbg.complete("both.", false);
        }
        1 => {
            _ = dbg.profile(true).map(|profile| {
                assert!(![profile.summary(), profile.folded(), profile.trace()].concat().contains('\x1b'))
            })
        }
        2 => _ = dbg.coverage(),
        3 => _ = dbg.evaluate(None, "own + N + Both::made + base->top + count + head.next->id + sizeof(struct Bits)"),
        _ => {}
    }
    assert!(dbg.findings().unwrap_or_default().iter().all(|finding| !finding.text().contains('\x1b')));
    assert!(dbg.frontier().0 <= 4 * BUDGET);
}

#[test]
fn loader() {
    fuzz("loader", 5000, |random| {
        exercise(random, |elf| {
            let tables = sections(elf, |name| !name.starts_with(".debug"));
            let length = elf.len();
            let end = sections(elf, |_| true).into_iter().map(|section| section.end).max().unwrap();
            [vec![0..64, 64..400, 64..400, end..length, end..length], tables].concat()
        });
    });
}

#[test]
fn dwarf() {
    fuzz("dwarf", 5000, |random| {
        exercise(random, |elf| {
            let favoured = sections(elf, |name| [".debug_info", ".debug_abbrev"].contains(&name));
            [sections(elf, |name| name.starts_with(".debug") || name == ".eh_frame"), favoured.clone(), favoured]
                .concat()
        });
    });
}

/// Writes a position-independent RV64 ELF that exits at once. It has code, data with zeros after it, thread-local
/// variables, a header for its stack and, if it is to name a loader, the path `/loader`.
fn linux_elf(names_loader: bool) -> Vec<u8> {
    const CODE: u64 = 0x200;
    let mut elf = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\xf3\0\x01\0\0\0".to_vec();
    // These are the entry point, the two tables' offsets, the flags with two sizes, and the count of program headers.
    let header = [CODE, 64, 0, 64 << 32 | 56 << 48, 5];
    // Each has its type and flags, its offset, two addresses, its sizes in the file and in memory, and its alignment.
    let segments = [
        [1 | 5 << 32, 0, 0, 0, CODE + 16, CODE + 16, 0x1000],
        [1 | 6 << 32, CODE, 0x1000 + CODE, 0, 16, 0x2000, 0x1000],
        [7 | 4 << 32, CODE, 0x1000 + CODE, 0, 8, 16, 8],
        [0x6474_e551 | 6 << 32, 0, 0, 0, 0, 0, 16],
        [if names_loader { 3 } else { 0 }, CODE + 8, 0, 0, 8, 8, 1],
    ];
    elf.extend(header.iter().chain(segments.as_flattened()).flat_map(|word| word.to_le_bytes()));
    elf.resize(CODE as usize, 0);
    // This is `li a7, 94; ecall`.
    elf.extend(b"\x93\x08\xe0\x05\x73\0\0\0/loader\0");
    elf
}

/// Runs a program whose sysroot has this loader, and gives its exit code.
fn run_with_loader(program: &[u8], loader: &[u8], checks: Kinds) -> Option<i32> {
    let sysroot = tempfile::tempdir().unwrap();
    let [program, _] = [("program", program), ("loader", loader)].map(|(name, bytes)| {
        std::fs::write(sysroot.path().join(name), bytes).unwrap();
        sysroot.path().join(name)
    });
    let mut options = Options { budget: Some(BUDGET), checks, ..Options::default() };
    options.host.sysroot = Some(sysroot.path().into());
    let mut dbg = Debugger::load(&[program], options).ok()?;
    let stop = dbg.go(Motion::Resume).ok()?;
    _ = dbg.backtrace();
    stop.exit_code
}

#[test]
fn dynamic_program() {
    assert_eq!(run_with_loader(&linux_elf(true), &linux_elf(false), Kinds::default()), Some(0));
    fuzz("dynamic_program", 2000, |random| {
        let mut files = [true, false].map(linux_elf);
        for _ in 0..1 << random.u8(..3) {
            let file = &mut files[random.usize(..2)];
            damage(random, &mut file[16..64 + 5 * 56]);
        }
        run_with_loader(&files[0], &files[1], if random.bool() { Kinds::ALL } else { Kinds::default() });
    });
}

/// Loads a kernel after `change`, which gets its bytes and the offset of its `.debug_info`.
fn load(name: &str, change: impl FnOnce(&mut Vec<u8>, usize)) -> kscript_debugger::Result<Debugger> {
    let mut elf = std::fs::read(root().join(format!("tests/fixtures/kernels/{name}.elf"))).unwrap();
    let start = sections(&elf, |name| name == ".debug_info")[0].start;
    change(&mut elf, start);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, elf).unwrap();
    Debugger::load(&[file.path().to_owned()], Options::default())
}

#[test]
fn a_compressed_section_is_not_believed_about_its_size() {
    let loaded = load("device/mix", |elf, start| {
        // This sets `SHF_COMPRESSED` in the section's flags, which lie 16 bytes before its offset in its header.
        // The section then starts with a header that says zlib and 1 GiB.
        let offset = (0..elf.len() - 8).rfind(|&at| elf[at..at + 8] == (start as u64).to_le_bytes()).unwrap();
        elf[offset - 15] = 0x08;
        elf[start..start + 16].copy_from_slice(&(1u128 << (64 + 30) | 1).to_le_bytes());
    });
    assert!(loaded.err().unwrap().to_string().contains("`.debug_info` claims to unpack to 1073741824 bytes"));
}

#[test]
fn coverage_does_not_walk_a_unit_that_claims_all_the_memory() {
    let loaded = load("boards/bare", |elf, start| {
        let code = sections(elf, |name| name == ".text")[0].len() as u32;
        // The first word of the unit that is a plausible size for the code is taken to be the unit's size, and is made
        // huge.
        let word = |at: usize| u32::from_le_bytes(elf[at..at + 4].try_into().unwrap());
        let length = (start + 12..start + 48).find(|&at| (code / 4..=code).contains(&word(at))).unwrap();
        elf[length + 3] = 0x7f;
    });
    assert!(loaded.unwrap().coverage().is_ok());
}
