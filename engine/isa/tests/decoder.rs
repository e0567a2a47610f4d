//! The decoder against `llvm-objdump`: on real libraries, on compiled vector code, and on words that are often no
//! instruction at all. `--nocapture` shows the counts.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use kscript_isa::{Decoded, Encoding, Flow, Immediate, Operand, Xlen, decode, table};

/// LLVM 19 counts Zacas as experimental, so that is named apart.
const EXTENSIONS: &str = "m a f d c v zicsr zifencei zba zbb zbc zbs zicond zfh zfa zcb zfbfmin zvfh zvbb zvfbfmin \
    zvfbfwma zicbom zicboz zimop zcmop zawrs zabha zbkb zbkx zknd zkne zknh zksed zksh zvbc zvkg zvkned zvknhb zvksed \
    zvksh";

/// What each compressed instruction stands for, from the specification. `*` is its name, and `$0` its first operand.
const EXPANSIONS: [(&str, &str); 22] = [
    ("addi addiw andi slli srli srai add addw sub subw and or xor mul", "* $0 $0 $1"),
    ("slli64", "slli $0 $0 0"),
    ("srli64", "srli $0 $0 0"),
    ("srai64", "srai $0 $0 0"),
    ("addi4spn", "addi $0 $1 $2"),
    ("addi16sp", "addi $0 $0 $1"),
    ("nop", "addi x0 x0 $0"),
    ("li", "addi $0 x0 $1"),
    ("mv", "add $0 x0 $1"),
    ("lui", "lui $0 $1"),
    ("j", "jal x0 $0"),
    ("jal", "jal x1 $0"),
    ("jr", "jalr x0 0 $0"),
    ("jalr", "jalr x1 0 $0"),
    ("beqz", "beq $0 x0 $1"),
    ("bnez", "bne $0 x0 $1"),
    ("ebreak", "ebreak"),
    ("not", "xori $0 $0 -1"),
    ("zext.b", "andi $0 $0 255"),
    ("zext.w", "add.uw $0 $0 x0"),
    ("sext.b sext.h zext.h", "* $0 $0"),
    ("lbu lh lhu lw ld flw fld sb sh sw sd fsw fsd", "* $0 $1 $2"),
];

#[derive(Debug, PartialEq)]
struct Instruction {
    name: String,
    /// The registers are in the order in which assembly writes them.
    registers: Vec<String>,
    immediate: Option<i64>,
}

/// Describes an instruction as our decoder sees it.
fn ours(Decoded { row, rd, rs1, rs2, immediate, word, .. }: Decoded) -> Instruction {
    let form = row.form;
    let [rd, rs1, rs2, rs3] = [(form.rd, rd), (form.rs1, rs1), (form.rs2, rs2), (form.rs3, (word >> 27) as u8)];
    let is_vector = row.is_vector();
    let multiplies_and_adds = row.flow == Flow::Accumulate;
    let sources_swap = match row.flow {
        Flow::Load | Flow::Store => !is_vector,
        Flow::Atomic => true,
        _ => is_vector && !multiplies_and_adds,
    };
    let fields = if sources_swap { [rd, rs2, rs1, rs3] } else { [rd, rs1, rs2, rs3] };
    let register = |(operand, number)| match operand {
        Operand::None => None,
        Operand::X => Some(format!("x{number}")),
        Operand::F => Some(format!("f{number}")),
        _ => Some(format!("v{number}")),
    };
    let mask = (is_vector && word >> 25 & 1 == 0).then(|| "v0".to_owned());
    // A shift by a constant shares the immediate's field with the bits that select the instruction.
    let takes_a_bit_number = matches!(word & 0x707f, 0x1013 | 0x5013 | 0x101b | 0x501b);
    let immediate = match form.immediate {
        Immediate::None => None,
        Immediate::U => Some(i64::from(immediate as u32 >> 12)),
        _ if takes_a_bit_number => Some(i64::from(immediate & 63)),
        _ => Some(immediate.into()),
    };
    Instruction {
        name: row.to_string(),
        registers: fields.into_iter().filter_map(register).chain(mask).collect(),
        immediate,
    }
}

fn expand(name: &str, operands: &[&str]) -> String {
    let name = if name.ends_with("16sp") { name } else { name.trim_end_matches("sp") };
    let found = EXPANSIONS.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
    let template = found.unwrap_or_else(|| panic!("c.{name} has no expansion")).1.replace('*', name);
    (0..3).fold(template, |text, n| text.replace(&format!("${n}"), operands.get(n).unwrap_or(&"0")))
}

/// The index under which `fli` loads this constant, by the specification's table.
fn constant_index(text: &str) -> Option<i64> {
    let constants = "-1.0 min 1.52587890625e-05 3.0517578125e-05 0.00390625 0.0078125 0.0625 0.125 0.25 0.3125 0.375 \
                     0.4375 0.5 0.625 0.75 0.875 1.0 1.25 1.5 1.75 2.0 2.5 3.0 4.0 8.0 16.0 128.0 256.0 32768.0 \
                     65536.0 inf nan";
    constants.split(' ').zip(0..).find_map(|(constant, index)| (constant == text).then_some(index))
}

/// Describes an instruction from its line in LLVM's listing. It gives `None` where LLVM finds no instruction.
fn theirs(address: u64, text: &str) -> Option<Instruction> {
    if matches!(text, "<unknown>" | "c.unimp") {
        return None;
    }
    // `unimp` is the assembler's name for a write to a read-only CSR.
    let text = if text == "unimp" { "csrrw x0, cycle, x0" } else { text };
    let mut words = text.split(" <").next()?.split(['\t', ' ', ',', '(', ')']).filter(|word| !word.is_empty());
    let (name, mut operands) = (words.next()?, words.collect::<Vec<_>>());
    if name.starts_with("c.mop.") {
        return theirs(address, "addi x0 x0 0");
    }
    if let Some(name) = name.strip_prefix("c.") {
        return theirs(address, &expand(name, &operands));
    }
    let name = [".aqrl", ".aq", ".rl", ".tso"].iter().fold(name, |name, ordering| name.trim_end_matches(ordering));
    // The decoder leaves these operands in the word: a CSR, `vtype` and a fence's sets.
    match name {
        _ if name.starts_with("csrr") => _ = operands.remove(1),
        "vsetvli" | "vsetivli" => operands.truncate(2),
        "fence" => operands.clear(),
        // The sources of a may-be-operation are not read, so its row does not name them.
        _ if name.starts_with("mop.") => operands.truncate(1),
        _ => {}
    }
    let number = |word: &&str| match word.strip_prefix("0x") {
        Some(target) => Some(i64::from(u64::from_str_radix(target, 16).ok()?.wrapping_sub(address) as i32)),
        // A hint of `c.lui` is printed with a sign.
        None => word.parse::<i64>().ok().map(|value| if name == "lui" { value & 0xfffff } else { value }),
    };
    let immediate =
        if name.starts_with("fli.") { constant_index(operands[1]) } else { operands.iter().find_map(number) };
    let is_register = |word: &&str| word.strip_prefix(['x', 'f', 'v']).is_some_and(|rest| rest.parse::<u8>().is_ok());
    let registers = operands.iter().map(|word| word.trim_end_matches(".t")).filter(is_register).map(str::to_owned);
    Some(Instruction { name: name.into(), registers: registers.collect(), immediate })
}

/// Gives the reason, if there is a known one, why only one of the two takes these bits for an instruction.
fn excuse(xlen: Xlen, bits: u32, decoded: Option<Decoded>, listed: Option<&Instruction>) -> Option<&'static str> {
    let is_misaligned =
        |operand, number: u8| matches!(operand, Operand::Whole(count, _) if !number.is_multiple_of(count));
    match (decoded, listed) {
        (Some(Decoded { row, .. }), None) if row.flow == Flow::Fence => {
            Some("the specification says to ignore a fence's reserved fields")
        }
        (Some(Decoded { row, .. }), None) if row.form.rounds && matches!(bits >> 12 & 7, 5 | 6) => {
            Some("a reserved rounding mode faults when it runs")
        }
        (Some(Decoded { row, rd, rs2, .. }), None)
            if is_misaligned(row.form.rd, rd) || is_misaligned(row.form.rs2, rs2) =>
        {
            Some("a misaligned group of whole registers faults when it runs")
        }
        (None, Some(Instruction { name, immediate, .. })) => match (name.as_str(), immediate) {
            ("sret" | "dret" | "sfence.vma", _) => Some("the device has no supervisor or debug mode"),
            ("slli" | "srli" | "srai" | "rori" | "bclri" | "bexti" | "binvi" | "bseti", Some(32..))
                if xlen == Xlen::Rv32 =>
            {
                Some("LLVM accepts bit numbers that RV32 reserves")
            }
            ("fcvtmod.w.d", _) if bits >> 12 & 7 != 1 => {
                Some("LLVM accepts `fcvtmod.w.d` with a mode other than `rtz`")
            }
            ("aes64ks1i", Some(11..)) => Some("LLVM accepts the reserved rounds of `aes64ks1i`"),
            ("lui", Some(0)) => Some("LLVM accepts the reserved `c.lui` of 0"),
            _ => None,
        },
        _ => None,
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Compares a file of at least `least` instructions, and gives the names that occur. Only made-up words get excuses.
fn check(xlen: Xlen, file: &Path, least: usize, is_made_up: bool) -> HashSet<String> {
    let mut objdump = Command::new("llvm-objdump-19");
    objdump.args(["-d", "-z", "-M", "no-aliases", "-M", "numeric", "--no-print-imm-hex"]);
    let listing =
        output(objdump.arg(format!("--mattr=+experimental-zacas,+{}", EXTENSIONS.replace(' ', ",+"))).arg(file));
    let mut total = 0;
    let mut refused = 0;
    let mut seen = HashSet::new();
    let mut names = HashSet::new();
    let mut excused = BTreeMap::<_, usize>::new();
    let mut wrong = BTreeMap::new();
    for line in listing.lines() {
        let Some((head, text)) = line.split_once('\t') else { continue };
        let Some((address, digits)) = head.split_once(": ") else { continue };
        let (address, digits) = (u64::from_str_radix(address.trim(), 16).expect(line), digits.trim());
        let bits = u32::from_str_radix(digits, 16).expect(line);
        total += 1;
        if !seen.insert(bits) {
            continue;
        }
        let (decoded, listed) = (decode(xlen, bits), theirs(address, text));
        let length = decoded.map_or(kscript_isa::length(bits as u16), |decoded| decoded.length);
        assert_eq!(usize::from(length) * 2, digits.len(), "{line}");
        let found = decoded.map(ours);
        if found == listed {
            refused += usize::from(found.is_none());
            names.extend(found.map(|found| found.name));
        } else if let Some(reason) = excuse(xlen, bits, decoded, listed.as_ref()).filter(|_| is_made_up) {
            *excused.entry(reason).or_default() += 1;
        } else {
            let name = found.as_ref().or(listed.as_ref()).map(|instruction| instruction.name.clone());
            wrong.entry(name).or_insert_with(|| format!("{digits} is `{text}`, not {found:?}"));
        }
    }
    let (file, distinct, rows) = (file.file_name().unwrap().display(), seen.len(), names.len());
    println!("{xlen:?} {file}: {total} words, {distinct} distinct, {rows} mnemonics, {refused} refused by both");
    excused.iter().for_each(|(reason, count)| println!("  {count} differ: {reason}"));
    assert!(wrong.is_empty(), "{xlen:?} {file}: {:#?}", wrong.values());
    assert!(total >= least, "{file} has only {total} instructions");
    names
}

fn check_library(xlen: Xlen, compiler: &str, name: &str, least: usize) {
    let mut words = compiler.split(' ');
    let path = output(Command::new(words.next().unwrap()).args(words).arg(format!("-print-file-name={name}")));
    check(xlen, Path::new(path.trim()), least, false);
}

fn clang(xlen: Xlen) -> Command {
    let width = if xlen == Xlen::Rv32 { 32 } else { 64 };
    let mut clang = Command::new("clang-19");
    clang.arg(format!("--target=riscv{width}")).arg(format!("-march=rv{width}i{}", EXTENSIONS.replace(' ', "_")));
    clang.arg("-c");
    clang
}

#[test]
#[ignore = "needs llvm-19 and g++-riscv64-linux-gnu"]
fn agrees_on_the_gnu_libraries() {
    for (name, least) in [("libc.so.6", 200_000), ("libm.so.6", 50_000), ("libstdc++.so.6", 150_000)] {
        check_library(Xlen::Rv64, "riscv64-linux-gnu-gcc", name, least);
    }
}

#[test]
#[ignore = "needs llvm-19, gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf"]
fn agrees_on_picolibc() {
    for (xlen, flags) in [(Xlen::Rv32, "-march=rv32imafdc -mabi=ilp32d"), (Xlen::Rv64, "-march=rv64imafdc -mabi=lp64d")]
    {
        // `-print-file-name` does not search the folders that the specs add, but the linker's command names them.
        let mut gcc = Command::new("riscv64-unknown-elf-gcc");
        let plan = gcc.args(flags.split(' ')).args(["--specs=picolibc.specs", "-###", "-lc"]).output().unwrap().stderr;
        let plan = String::from_utf8(plan).unwrap();
        let folders = plan.split_whitespace().filter_map(|word| word.trim_matches('"').strip_prefix("-L"));
        let library = folders.map(|folder| Path::new(folder).join("libc.a")).find(|library| library.exists());
        check(xlen, &library.expect(&plan), 50_000, false);
    }
}

/// Writes C loops that clang vectorises, for every element type.
fn loops() -> String {
    let any = [
        "a[i] + b[i] * z[i]",
        "a[i] - k",
        "a[i] / b[i]",
        "a[i] < b[i] ? a[i] : k",
        "a[i] > 3 ? b[i] : z[i]",
        "a[2 * i] * a[2 * i + 1]",
        "a[index[i]]",
        "a[n - i]",
        "index[i]",
        "a[i] == k",
    ];
    let integer = [
        "a[i] % b[i]",
        "a[i] >> (b[i] & 7)",
        "a[i] << 3 | a[i] >> (8 * sizeof k - 3)",
        "a[i] & ~b[i]",
        "a[i] ^ 5",
        "__builtin_popcountll(a[i])",
        "__builtin_clz(a[i])",
        "__builtin_bswap32(a[i])",
        "(a[i] + b[i] + 1) >> 1",
        "a[i] | 1ul << (b[i] & 31)",
        "a[i] * 0.5f",
    ];
    let integers =
        [8, 16, 32, 64].into_iter().flat_map(|bits| [format!("__INT{bits}_TYPE__"), format!("__UINT{bits}_TYPE__")]);
    let types = integers
        .map(|name| (name, &integer[..]))
        .chain(["_Float16", "float", "double"].map(|name| (name.into(), &[][..])));
    let mut source = String::new();
    for (name, further) in types {
        for formula in any.iter().chain(further) {
            let id = source.len();
            let parameters = format!("{name} *restrict z, {name} *a, {name} *b, {name} k, int *index, int n");
            let each = "for (int i = 0; i < n; i++)";
            writeln!(source, "void map{id}({parameters}) {{ {each} z[i] = {formula}; }}").unwrap();
            writeln!(
                source,
                "{name} sum{id}({parameters}) {{ {name} s = 0; {each} if (b[i]) s += {formula}; return s; }}"
            )
            .unwrap();
        }
    }
    source
}

#[test]
#[ignore = "needs clang-19 and llvm-19"]
fn agrees_on_vectorised_code() {
    let folder = tempfile::tempdir().unwrap();
    let (source, object) = (folder.path().join("loops.c"), folder.path().join("loops.o"));
    fs::write(&source, loops()).unwrap();
    for xlen in [Xlen::Rv32, Xlen::Rv64] {
        output(clang(xlen).args(["-O3", "-ffast-math", "-mno-relax", "-o"]).arg(&object).arg(&source));
        let names = check(xlen, &object, 10_000, false);
        assert!(names.iter().filter(|name| name.starts_with('v')).count() >= 80, "{names:?}");
    }
}

/// This tries every 16-bit word, every row with random operands and with each fixed bit flipped, and random words.
#[test]
#[ignore = "needs clang-19 and llvm-19"]
fn agrees_on_every_row_and_on_what_is_no_instruction() {
    let folder = tempfile::tempdir().unwrap();
    let (source, object) = (folder.path().join("words.s"), folder.path().join("words.o"));
    let mut state = 1_u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 32) as u32
    };
    for xlen in [Xlen::Rv32, Xlen::Rv64] {
        let mut words: Vec<_> = (0..50_000).map(|_| random() | 3).collect();
        for row in table(xlen).rows() {
            let Encoding { mask, bits } = row.encoding;
            words.push(bits);
            words.extend((2..32).map(|bit| (bits | random() & !mask) ^ 1 << bit));
        }
        let halves = (0..=u16::MAX).filter(|half| half & 3 != 3).flat_map(u16::to_le_bytes);
        // The rest begin instructions of more than 32 bits, which no ratified extension has.
        let words = words.into_iter().filter(|word| word & 0x1f != 0x1f).flat_map(u32::to_le_bytes);
        fs::write(folder.path().join("words"), halves.chain(words).collect::<Vec<_>>()).unwrap();
        fs::write(&source, ".incbin \"words\"\n").unwrap();
        output(clang(xlen).current_dir(&folder).arg("-o").arg(&object).arg(&source));
        // Its symbols would say that all this is data.
        output(Command::new("llvm-strip-19").arg(&object));
        let names = check(xlen, &object, 100_000, true);
        let missed: Vec<_> =
            table(xlen).rows().iter().map(ToString::to_string).filter(|name| !names.contains(name)).collect();
        assert!(missed.is_empty(), "{missed:?}");
    }
}
