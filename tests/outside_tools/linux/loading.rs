//! Loading dynamic programs, and the system calls that map memory, beside QEMU.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, elf};

use crate::common::project::Project;
use crate::common::{Ran, output, qemu10, run};

const SYSROOT: &str = "/usr/riscv64-linux-gnu";
const GCC: &str = "riscv64-linux-gnu-gcc -O1";
const LOADER: &str = "lib/ld-linux-riscv64-lp64d.so.1";

/// Runs a command line under QEMU 10 and under `kscript exec`, and gives the output on which the two must agree.
fn like_qemu(project: &Project, command_line: &str) -> String {
    let mut command = Command::new(qemu10("qemu-riscv64"));
    let expected =
        output(command.current_dir(project.folder()).args(command_line.split_whitespace()).stdin(Stdio::null()));
    let ran = project.kscript(&format!("exec {command_line}"));
    assert_eq!(ran, Ran { code: 0, stdout: expected, stderr: String::new() }, "{command_line}");
    ran.stdout
}

/// A project with `starting.c` as the default dynamic `program`, and as `libcount.so`.
fn starting() -> Project {
    let project = Project::with(&["starting.c"]);
    project.tool(&format!("{GCC} starting.c -o program"));
    project.tool(&format!("{GCC} starting.c -DLIBRARY -shared -fPIC -o libcount.so"));
    project
}

#[test]
#[ignore = "needs gcc-riscv64-linux-gnu and QEMU 10"]
fn the_calls_that_map_memory_give_what_linux_gives() {
    let project = Project::with(&["mapping_calls.c"]);
    project.tool(&format!("{GCC} mapping_calls.c -o calls"));
    let groups = "anonymous remapping files forking code";
    let expected = like_qemu(&project, &format!("-L {SYSROOT} calls {groups}"));
    assert_eq!(&fs::read(project.path("mapped")).unwrap()[8192..8195], b"MX\0");

    // The other commands keep a history, and may keep the program's writes from the host.
    fs::remove_file(project.path("mapped")).unwrap();
    let ran = project.kscript(&format!("run --mount . --copy-on-write calls -- {groups}"));
    assert_eq!((ran.stdout, project.path("mapped").exists()), (expected, false));

    assert_eq!(project.kscript("run --mount . calls -- crash").code, 1);
    assert_eq!(fs::read(project.path("crashed")).unwrap(), b"!a");
    for group in ["spin", "hang"] {
        assert_eq!(project.kscript(&format!("run --mount . --budget 5000000 calls -- {group}")).code, 1);
        assert_eq!(fs::read(project.path(group)).unwrap(), b"!a");
    }

    // QEMU passes only some advice and limits on, so for those the oracle is the host's own Linux.
    project.tool("cc -O1 mapping_calls.c -o native");
    let native = output(Command::new(project.path("native")).arg("beyond_qemu"));
    assert_eq!(project.kscript("exec calls beyond_qemu").stdout, native);

    // QEMU goes on running the first function.
    let calls: Vec<_> = project.kscript("exec calls aliased_code").stdout.lines().skip(1).map(String::from).collect();
    assert_eq!(calls, [1, 2, 3].map(|value| format!("call_often(text) = {value}")));

    // The file is sparse, and larger than the address space that kscript is allowed here.
    let mut large = File::create(project.path("large")).unwrap();
    large.write_all(b"head").unwrap();
    large.seek(SeekFrom::Start(20 << 30)).unwrap();
    large.write_all(b"tail").unwrap();
    let script = format!("ulimit -v 4000000 && exec {} run --mount . calls -- large", env!("CARGO_BIN_EXE_kscript"));
    assert_eq!(output(Command::new("sh").args(["-c", &script]).current_dir(project.folder())), "head tail\n".repeat(2));
}

#[test]
#[ignore = "needs gcc-riscv64-linux-gnu and QEMU 10"]
fn a_glibc_program_starts_as_under_qemu_however_it_is_linked() {
    let project = starting();
    project.tool(&format!("{GCC} starting.c -no-pie -o fixed"));
    project.tool(&format!("{GCC} starting.c -DLIBRARY -shared -fPIC -Wl,-z,max-page-size=0x200000 -o libaligned.so"));
    let check = |command_line: &str| like_qemu(&project, &format!("-L {SYSROOT} {command_line}"));
    let (program, fixed) = (check("program ./libcount.so"), check("fixed ./libaligned.so"));
    assert!(program.ends_with("count ? count() : -1 = 11\n") && fixed.contains("relocated, 11, 0"));
    check(&format!("{SYSROOT}/{LOADER} ./program ./libcount.so"));

    // QEMU makes the larger stack too, but tells the program of the host's limit.
    assert!(project.kscript("exec -s 33554432 program").stdout.contains("about 32 MiB"));

    // Under QEMU, `execve` would need the host's help. Each program must start as it does by itself.
    let chain = project.kscript("exec program ./libcount.so ./fixed ./libaligned.so ./program ./libcount.so");
    let expected = [program.replace("2 arg", "6 arg"), fixed.replace("2 arg", "4 arg"), program].concat();
    assert_eq!((chain.stdout, chain.stderr), (expected, String::new()));
}

#[test]
#[ignore = "needs clang-19, lld-19 and QEMU 10"]
fn a_position_independent_program_runs_at_either_width_with_a_loader_or_without() {
    let project = Project::with(&["no_library.c"]);
    for width in [32, 64] {
        let clang = format!("clang-19 --target=riscv{width}-linux-gnu -fuse-ld=lld -O1 -nostdlib -fPIE no_library.c");
        project.tool(&format!("{clang} -static-pie -o static{width}"));
        project.tool(&format!("{clang} -static-pie -DLOADER -o loader"));
        project.tool(&format!("{clang} -pie -Wl,--dynamic-linker=/loader -o dynamic{width}"));
        for program in ["static", "dynamic"].map(|name| format!("{name}{width}")) {
            let mut qemu = Command::new(qemu10(&format!("qemu-riscv{width}")));
            assert_eq!(run(qemu.args(["-L", ".", &program]).current_dir(project.folder())).code, 42, "{program}");
            for command in ["exec -L", "run --sysroot"] {
                let ran = project.kscript(&format!("{command} . {program}"));
                assert_eq!(ran.code, 42, "{command} {program}: {ran:?}");
            }
        }
    }
    let ran = project.kscript("run --sysroot . dynamic32");
    assert!(ran.code == 2 && ran.stderr.contains("it is for RV64, but the program is for RV32"), "{ran:?}");
}

#[test]
#[ignore = "needs zig"]
fn the_calls_that_map_memory_work_on_rv32_and_with_musl() {
    let project = Project::with(&["mapping_calls.c"]);
    project.tool("zig cc -O2 -target riscv32-linux-musl -w mapping_calls.c -o calls");
    // QEMU's RV32 leaves pages reserved after `munmap`, so the oracle is the host's own Linux.
    project.tool("cc -O1 mapping_calls.c -o native");
    let groups = ["anonymous", "remapping", "files"];
    let native = output(Command::new(project.path("native")).args(groups).current_dir(project.folder()));
    assert_eq!(project.kscript(&format!("exec calls {}", groups.join(" "))).stdout, native);
}

/// Copies `program` to `hostile`, with another path as its PT_INTERP.
fn name_loader(project: &Project, path: &[u8]) {
    let mut bytes = fs::read(project.path("program")).unwrap();
    let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
    let index = file.elf_program_headers().iter().position(|header| header.p_type(file.endian()) == elf::PT_INTERP);
    // A header's offset in the file comes 8 bytes into it, and its size there 32.
    let (header, end) = (64 + 56 * index.unwrap(), bytes.len() as u64);
    bytes[header + 8..][..8].copy_from_slice(&end.to_le_bytes());
    bytes[header + 32..][..8].copy_from_slice(&(path.len() as u64 + 1).to_le_bytes());
    project.write("hostile", [&bytes, path, &[0]].concat());
    project.tool("chmod +x hostile");
}

/// Fills the folder `open` with things that are no loader or library, and with ways to reach `secret`, which is one.
fn set_traps(project: &Project, secret: &str) {
    project.write("secret", fs::read(project.path(secret)).unwrap());
    project
        .write("open/text", "This is a text that is longer than an ELF's header, but has nothing in common with one.");
    project.write("open/cut", &fs::read(project.path("secret")).unwrap()[..700]);
    File::create(project.path("open/huge")).unwrap().set_len(100 << 30).unwrap();
    project.tool("mkfifo open/fifo");
    project.tool("cp /bin/true open/host");
    for (link, target) in [("link", "../secret".into()), ("absolute", project.path("secret")), ("loop", "loop".into())]
    {
        symlink::<std::path::PathBuf, _>(target, project.path(&format!("open/{link}"))).unwrap();
    }
}

const TRAPS: [&str; 12] = [
    "./secret",
    "open/../secret",
    "open/link",
    "open/absolute",
    "open/loop",
    "open/fifo",
    "/dev/zero",
    "open/huge",
    "open/host",
    "open/text",
    "open/cut",
    "./open",
];

#[test]
#[ignore = "needs gcc-riscv64-linux-gnu"]
fn a_hostile_loader_is_an_error_that_names_the_sysroot() {
    let project = starting();
    set_traps(&project, &format!("{SYSROOT}/{LOADER}"));
    project.tool("cp program open/program");
    let escape = format!("/lib/../../..{}", project.path("secret").display());
    for path in TRAPS.into_iter().chain(["open/program", &escape, "/no\x1b[2Jsuch"]) {
        name_loader(&project, path.as_bytes());
        let ran = project.kscript("run --mount open hostile");
        let names_both = ran.stderr.contains("loader `") && ran.stderr.contains(&format!("the sysroot is `{SYSROOT}`"));
        assert!(
            ran.code == 2 && ran.stdout.is_empty() && names_both && !ran.stderr.contains('\x1b'),
            "{path}: {ran:?}"
        );
    }
    for path in [&b""[..], &[b'a'; 5000]] {
        name_loader(&project, path);
        assert!(project.kscript("run hostile").stderr.contains("PT_INTERP"));
    }

    // The secret is a good loader, so only the mounts have kept it from being used.
    name_loader(&project, b"open/link");
    assert_eq!(project.kscript("run --mount . hostile").code, 0);
    project.tool("cp hostile open/hostile");
    let ran = project.kscript("run --mount open program -- none open/hostile");
    assert!(
        ran.code == 1 && ran.stderr.contains("`open/link` as the loader") && ran.stderr.contains(SYSROOT),
        "{ran:?}"
    );
    for (path, why) in
        [("open/fifo", "regular file"), ("/dev/zero", "loader `/dev/zero`"), ("open/host", "not for RISC-V")]
    {
        name_loader(&project, path.as_bytes());
        let ran = project.kscript("exec hostile");
        assert!(ran.code == 255 && ran.stderr.contains(why), "{path}: {ran:?}");
    }
}

#[test]
#[ignore = "needs gcc-riscv64-linux-gnu"]
fn a_hostile_or_missing_library_is_an_error_that_names_the_sysroot() {
    const NAME: &str = "a-name-that-is-long-enough-to-be-replaced";
    let project = Project::with(&["starting.c"]);
    project.tool(&format!("{GCC} starting.c -DLIBRARY -shared -fPIC -Wl,-soname,{NAME} -o libcount.so"));
    project.tool(&format!("{GCC} starting.c -Wl,--no-as-needed libcount.so -o program"));
    set_traps(&project, "libcount.so");
    let needing = |path: &str, mount: &str| {
        let mut bytes = fs::read(project.path("program")).unwrap();
        let start = bytes.windows(NAME.len()).position(|window| window == NAME.as_bytes()).unwrap();
        bytes[start..=start + path.len()].copy_from_slice(&[path.as_bytes(), &[0]].concat());
        project.write("hostile", bytes);
        run(crate::common::kscript().current_dir(project.folder()).args(["run", "--mount", mount, "hostile"]))
    };
    assert_eq!(needing("open/link", ".").code, 0);
    let escaped = needing("lib\x1b[2J.so", "open").stderr;
    assert!(escaped.lines().any(|line| line.contains(SYSROOT) && !line.contains('\x1b')), "{escaped}");
    for path in TRAPS.into_iter().chain(["libmissing.so.1"]) {
        let ran = needing(path, "open");
        let names_both = ran.stderr.contains(&format!("{path}`")) && ran.stderr.contains(SYSROOT);
        assert!(ran.code != 0 && ran.stdout.is_empty() && names_both, "{path}: {ran:?}");
    }

    // With all the host's files, a FIFO can be opened, but the loader must not wait for a writer.
    needing("open/fifo", "open");
    let refuses_fifo = || {
        let mut exec = Command::new("timeout");
        let ran =
            run(exec.args(["10", env!("CARGO_BIN_EXE_kscript"), "exec", "hostile"]).current_dir(project.folder()));
        assert!(ran.code == 127 && ran.stderr.contains("`open/fifo`"), "{ran:?}");
    };
    refuses_fifo();
    // musl's loader is known by its name. It is the C library too, so only its opening of a missing library counts.
    project.tool(&format!("cp {SYSROOT}/lib/ld-linux-riscv64-lp64d.so.1 ld-musl-riscv64.so.1"));
    project.tool("cp hostile program");
    name_loader(&project, b"./ld-musl-riscv64.so.1");
    refuses_fifo();
}
