//! Tests on programs that were not written for kscript.
//!
//! Linux programs must do what they do under QEMU, and bare-metal ones must print what is expected.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::common::{Ran, kscript, output, qemu10, root, run};

/// A working folder, with `input` in it for the programs to read.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("input", "some words and some more\n");
        folder
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.0.path().join(name), text).unwrap();
        self.0.path().join(name)
    }

    fn build(&self, compiler: &str, source: &Path) -> PathBuf {
        let words: Vec<_> = compiler.split(' ').collect();
        let elf = self.0.path().join("program.elf");
        let program = if words[0] == "kscript" { env!("CARGO_BIN_EXE_kscript") } else { words[0] };
        let libraries: &[_] = if compiler.contains("linux") { &["-static", "-lm"] } else { &[] };
        output(Command::new(program).args(&words[1..]).arg(source).arg("-o").arg(&elf).args(libraries));
        elf
    }

    fn run(&self, command: &mut Command) -> Ran {
        run(command.current_dir(&self.0).stdin(fs::File::open(self.0.path().join("input")).unwrap()))
    }

    fn run_source(&self, text: &str, flags: &[&str]) -> Ran {
        self.run(kscript().arg("run").arg(self.write("program.c", text)).args(flags))
    }
}

fn program(name: &str) -> PathBuf {
    root().join("tests/fixtures/programs").join(name)
}

/// Lists the compilers that build against glibc: clang at two levels, and the given command for GCC.
fn glibc(gcc: &str) -> [&str; 3] {
    ["kscript cc -O0", "kscript cc -O3 -march=rv64gcv_zba_zbb_zbs", gcc]
}

fn check_against_qemu(source: &str, compilers: &[&str], seeds: std::ops::Range<u32>) {
    for compiler in compilers {
        let qemu = qemu10(if compiler.contains("riscv32") { "qemu-riscv32" } else { "qemu-riscv64" });
        let folder = Folder::new();
        let elf = folder.build(compiler, &program(source));
        let expected = folder.run(
            Command::new(&qemu)
                .args(["-cpu", "max,vlen=256", "-E", "GREETING=hello"])
                .arg(&elf)
                .args(["one", "two words"]),
        );
        assert!(!expected.stdout.is_empty());
        for seed in seeds.clone() {
            let options =
                ["--seed", &seed.to_string(), "--mount", ".", "--env", "GREETING=hello", "--", "one", "two words"];
            for checks in [None, Some("--checks")] {
                assert_eq!(
                    folder.run(kscript().arg("run").args(checks).arg(&elf).args(options)),
                    expected,
                    "{compiler}, seed {seed}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs clang-19, g++-riscv64-linux-gnu and QEMU 10"]
fn a_c_program_prints_what_it_prints_under_qemu() {
    check_against_qemu("library.c", &glibc("riscv64-linux-gnu-gcc -O2"), 0..1);
}

#[test]
#[ignore = "needs clang-19, g++-riscv64-linux-gnu and QEMU 10"]
fn a_cpp_program_prints_what_it_prints_under_qemu() {
    check_against_qemu("classes.cpp", &glibc("riscv64-linux-gnu-g++ -O2"), 0..1);
}

#[test]
#[ignore = "needs clang-19, g++-riscv64-linux-gnu and QEMU 10"]
fn a_threaded_program_prints_what_it_prints_under_qemu_on_any_seed() {
    check_against_qemu("threads.cpp", &glibc("riscv64-linux-gnu-g++ -O2"), 0..6);
}

#[test]
#[ignore = "needs zig and QEMU 10"]
fn musl_programs_print_what_they_print_under_qemu() {
    let c = ["zig cc -O2 -target riscv64-linux-musl", "zig cc -O2 -target riscv32-linux-musl"];
    check_against_qemu("library.c", &c, 0..1);
    let cpp = ["zig c++ -O2 -w -target riscv64-linux-musl"];
    check_against_qemu("classes.cpp", &cpp, 0..1);
    check_against_qemu("threads.cpp", &cpp, 0..6);
}

#[test]
#[ignore = "needs gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf"]
fn a_picolibc_program_runs_by_semihosting() {
    for (target, width) in [("-march=rv32imac -mabi=ilp32", 4), ("-march=rv64imafdc -mabi=lp64d -mcmodel=medany", 8)] {
        let folder = Folder::new();
        let compiler =
            format!("riscv64-unknown-elf-gcc --specs=picolibc.specs --oslib=semihost --crt0=semihost -O2 {target}");
        let elf = folder.build(&compiler, &program("semihosted.c"));
        // Without its RAM, the program faults, and so does its handler.
        let lost = folder.run(kscript().arg("run").arg(&elf).args([
            "--memory",
            "flash=0x10000000,0x100000",
            "--budget",
            "1000000",
        ]));
        assert!(lost.code == 1 && lost.stderr.contains("where no memory is mapped"), "{lost:?}");
        let stdout = format!("copied from flash {width} 1.414214 last\na file\n1\n");
        assert_eq!(
            folder.run(kscript().arg("run").arg(elf).args(["--checks", "--mount", ".", "--", "last"])),
            Ran { code: 5, stdout, stderr: String::new() }
        );
    }
}

#[test]
fn a_bare_metal_program_traps_counts_and_changes_itself() {
    for (elf, seed) in ["bare.elf", "bare32.elf"].into_iter().flat_map(|elf| ["0", "1", "2"].map(|seed| (elf, seed))) {
        let ran = run(kscript().args([
            "run",
            &format!("tests/fixtures/kernels/boards/{elf}"),
            "--cores",
            "4",
            "--seed",
            seed,
            "--checks",
        ]));
        assert_eq!(
            ran,
            Ran { code: 9, stdout: "11 2 7 20 5 7 7000 by proxy\n".into(), stderr: String::new() },
            "{elf}, seed {seed}"
        );
    }
}

#[test]
fn a_launch_follows_the_calling_convention_on_both_widths() {
    let script = r#"
        local dbg = ks.load(ks.args()[1], { cores = 2 })
        local function call(name, ...) dbg:launch(name, { ... }) print(ks.json(dbg:resume().result)) end
        call("ten", 1, -2, 3 << 30, -4, 5, 6, 7, 8, 200, -10)
        call("floats", 1.5, 2, 3, 4, 5, 6, 7, 8, 9.5, 10, 11)
        call("wide", 1 << 40, 1, 2, 3, 4, 5, (1 << 33) + 1, -(1 << 35))
        call("structs", { scale = 0.5, count = 3 }, { x = 9, y = 0.25 }, { 1, -2, 3 })
        call("mixed", 5)
        call("large", { values = { 1, 2, 3, 4, 1 << 40 } }, 5)"#;
    let expected = [
        (1 - 4 + 9 - 16 + 25 + 36 + 49 + 64 + 1800 - 100).to_string(),
        "511.0".to_owned(),
        ((1i64 << 40) + 15 + 2 * ((1 << 33) + 1) - 3 * (1 << 35)).to_string(),
        r#"{"x":7.5,"y":281.25}"#.to_owned(),
        r#"{"count":-5,"scale":2.5}"#.to_owned(),
        format!(r#"{{"values":[1008,2,3,4,{}]}}"#, (1i64 << 40) + 5),
    ];
    let folder = Folder::new();
    for elf in ["abi.elf", "abi32.elf", "abi32_single.elf"] {
        let printed =
            output(kscript().arg(folder.write("abi.lua", script)).arg(format!("tests/fixtures/kernels/source/{elf}")));
        assert_eq!(printed.lines().collect::<Vec<_>>(), expected, "{elf}");
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
#[cfg(unix)]
fn no_path_or_link_leads_out_of_a_mount() {
    let folder = Folder::new();
    fs::create_dir(folder.0.path().join("open")).unwrap();
    folder.write("open/own", "");
    std::os::unix::fs::symlink("../input", folder.0.path().join("open/relative")).unwrap();
    std::os::unix::fs::symlink(folder.0.path().join("input"), folder.0.path().join("open/absolute")).unwrap();
    let source = "#include <stdio.h>\nint main(int n, char **paths) { while (*++paths) printf(\"%d\", !!fopen(*paths, \"r\")); }";
    let ran = folder.run_source(
        source,
        &["--mount", "open", "--", "open/own", "input", "open/../input", "open/relative", "open/absolute"],
    );
    assert_eq!(ran.stdout, "10000");
    assert_eq!(ran.stderr, "warning: the program tried to open `input`, which is in none of its mounts\n");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn clocks_and_random_bytes_are_the_same_in_every_run() {
    let source = "#include <stdio.h>\n#include <sys/random.h>\n#include <time.h>\n#include <unistd.h>\n\
        int main(void) { long bits; getrandom(&bits, 8, 0); sleep(86400); printf(\"%ld %lx %ld\", time(0), bits, clock()); }";
    let folder = Folder::new();
    let [first, second] = [0, 1].map(|_| folder.run_source(source, &[]));
    assert_eq!(first, second);
    assert!(first.stdout.starts_with("1735776000 "), "{first:?}");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn what_a_program_cannot_do_is_named() {
    let folder = Folder::new();
    let check = |ran: Ran, code, expected: &str| {
        assert!(ran.code == code && ran.stderr.matches(expected).count() == 1, "{ran:?}")
    };
    let unknown = "#include <errno.h>\n#include <unistd.h>\nint main(void) { sync(); return syscall(81) == -1 && errno == ENOSYS ? 3 : 4; }";
    check(folder.run_source(unknown, &[]), 3, "warning: system call 81 (`sync`) is not supported");
    check(
        folder.run_source("#include <stdlib.h>\nint main(void) {\nabort(); }", &[]),
        1,
        "program.c:3: core 0: the program received signal 6",
    );
    let stuck =
        "#include <pthread.h>\npthread_mutex_t m;\nint main(void) { pthread_mutex_lock(&m);\npthread_mutex_lock(&m); }";
    check(folder.run_source(stuck, &[]), 1, "deadlock: core 0 waits on `m` at program.c:4");
    check(
        folder.run_source("int main(void) {}", &["--flag", "-march=rv64gcv_zvl512b"]),
        2,
        "a VLEN of at least 512, but the device has 256",
    );
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_kernels_c_library_starts_up_before_the_first_launch() {
    let folder = Folder::new();
    let kernel = "#include <kscript.h>\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n\
        KS_KERNEL float gelu(float x) {\n\
          if (ks_core_id() == 0) { char *text = malloc(9); snprintf(text, 9, \"%.1f\", x); fputs(text, stdout); free(text); }\n\
          ks_barrier(); printf(\" %.4f\", tanhf(x) * powf(x, ks_core_id())); return erff(0); }";
    folder.write("gelu.c", kernel);
    let script = "local dbg = ks.load('gelu.c', { cores = 2 })\n\
        for x = 2, 3 do dbg:launch('gelu', { x }) ks.assert(dbg:resume().result == 0) end io.write(dbg:stdout())";
    assert_eq!(
        folder.run(kscript().arg(folder.write("gelu.lua", script))).stdout,
        "2.0 1.9281 0.96403.0 2.9852 0.9951"
    );
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn start_up_code_reaches_hooks_and_a_restart_finds_its_files_open() {
    let folder = Folder::new();
    let kernel = "#include <kscript.h>\n#include <fcntl.h>\n#include <unistd.h>\nint fd;\n\
        __attribute__((constructor)) void early(void) { *(volatile char *)0x10000000 = 'u'; fd = open(\"input\", O_RDONLY); }\n\
        KS_KERNEL int first(void) { char letter = 0; read(fd, &letter, 1); close(fd); return letter; }";
    folder.write("first.c", kernel);
    let script = "local dbg = ks.load('first.c', { mounts = { '.' } })\n\
        dbg:peripheral(0x10000000, 1, { write = function(hook) hook:output(hook.value) end })\n\
        dbg:launch('first') io.write(dbg:stdout()) for _ = 1, 3 do io.write(string.char(dbg:resume().result)) dbg:restart() end";
    assert_eq!(folder.run(kscript().arg(folder.write("first.lua", script))).stdout, "usss");
}
