//! Source-level debugging of programs that are built on the spot.

mod common;

use std::fs;
use std::process::Command;

use common::{Ran, kscript, output, root, run};
use tempfile::TempDir;

/// Builds `program.elf` in a folder of its own, from sources that are written there.
fn build(compiler: &str, sources: &[(&str, &str)]) -> TempDir {
    let (folder, words) = (tempfile::tempdir().unwrap(), compiler.split(' ').collect::<Vec<_>>());
    sources.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = if words[0] == "kscript" { kscript() } else { Command::new(words[0]) };
    let names = sources.iter().map(|(name, _)| name).filter(|name| !name.ends_with(".ld"));
    output(command.current_dir(&folder).args(&words[1..]).args(names).args(["-o", "program.elf"]));
    folder
}

fn debug(folder: &TempDir, flags: &[&str], input: &str) -> Ran {
    let commands = folder.path().join("commands");
    fs::write(&commands, input).unwrap();
    run(kscript()
        .current_dir(folder)
        .args(["debug", "program.elf"])
        .args(flags)
        .stdin(fs::File::open(commands).unwrap()))
}

/// What the inputs print after a line with `--` on it.
fn answers(folder: &TempDir, input: &str) -> String {
    let ran = debug(folder, &[], &input.replace("\n--\n", "\nprint('--')\n"));
    assert!(ran.code == 0 && ran.stderr.is_empty(), "{ran:?}");
    ran.stdout.split_once("--\n").unwrap().1.to_owned()
}

#[test]
#[ignore = "needs clang-19, g++-riscv64-linux-gnu and zig"]
fn containers_show_their_contents_and_steps_follow_exceptions_in_both_libraries() {
    let source = fs::read_to_string(root().join("tests/programs/containers.cpp")).unwrap();
    let input = "b a.cpp:27\nr\n--\n\
        for _, value in ipairs(dbg:frame():variables()) do print(value.name, value:format()) end\n\
        p (int)(numbers[1] + names[1].size() + rows.back()[0] + bits[2] + none.empty())\n\
        ks.json({ dbg:evaluate('names[0]'), dbg:evaluate('all'), dbg:read('numbers', 'i32', 2):list() })\n\
        select(2, pcall(dbg.evaluate, dbg, 'numbers[3]')):match('index 3 is out of range')\n\
        dbg:next().line > 27, dbg:breakpoint('a.cpp:31', { once = true }) and dbg:resume().line\n\
        repeat stop = dbg:next() until stop.line ~= 31\nstop.reason, stop.line\n";
    let expected = "numbers\t{1, 2, 3}\nnone\t{}\nbits\t{true, false, true}\n\
        names\t{\"short\", \"one that is too long to be kept in place\\n\"}\nrows\t{{1.5}, {2, 3}}\nreals\t{0.1, 2, 3}\n\
        all\t{1, 2, 3}\nfixed\t{0.1, 2, 3}\ntext\t\"h\u{e9}llo\"\nview\t\"llo\"\nreached\t0\n\
        (int) 47\n[\"short\",[1,2,3],[1,2]]\nindex 3 is out of range\ntrue\t31\nstep\t32\n";
    for compiler in
        ["kscript cc", "riscv64-linux-gnu-g++ -g -static", "zig c++ -w -g -O2 -Xclang -O0 -target riscv64-linux-musl"]
    {
        let folder = build(&format!("{compiler} -std=c++20"), &[("a.cpp", &source)]);
        assert_eq!(answers(&folder, input), expected, "{compiler}");
    }
}

#[test]
#[ignore = "needs clang-19, lld-19 and gcc-riscv64-unknown-elf"]
fn a_discarded_function_does_not_hide_the_code_at_address_0() {
    let source = "volatile int sink;\n\
        void unused(int a) { for (int i = 0; i < a; i++) sink += i * a,\n sink ^= a, sink -= 3, sink *= a; }\n\
        __attribute__((section(\".text.first\"))) void first(int live) {\n sink = live;\n}\n\
        void _start(void) {\n first(7);\n for (;;);\n}\n";
    let script = "ENTRY(_start) SECTIONS { .text 0 : { *(.text.first) *(.text*) } .bss 0x10000 : { *(.sbss* .bss*) } }";
    for compiler in ["clang-19 --target=riscv64-unknown-elf -fuse-ld=lld", "riscv64-unknown-elf-gcc"] {
        let flags = "-g -nostdlib -ffunction-sections -Wl,--gc-sections -T a.ld";
        let folder = build(&format!("{compiler} {flags}"), &[("a.c", source), ("a.ld", script)]);
        let input = "b a.c:5\nr\n--\ndbg:frame().func, dbg:evaluate('live'), dbg:backtrace()[2].line\n\
            (pcall(dbg.breakpoint, dbg, 'a.c:3')), (pcall(dbg.breakpoint, dbg, 'unused'))\n";
        assert_eq!(answers(&folder, input), "first\t7\t8\nfalse\tfalse\n", "{compiler}");
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_line_is_hit_in_every_copy_that_gcc_unrolled() {
    let source = "volatile int sink;\nint main(void) {\n for (int i = 0; i < 4; i++)\n  sink = i;\n return 0;\n}\n";
    let folder = build("riscv64-linux-gnu-gcc -g -O3 -static", &[("a.c", source)]);
    let input = "point = dbg:breakpoint('a.c:4', function() end)\nr\n--\n#point.addresses, point.hits\n";
    assert_eq!(answers(&folder, input), "4\t4\n");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn files_keep_their_own_statics_and_compressed_sections_are_read() {
    let sources = [
        ("a.c", "static int own = 1; int b(void), c(void);\nint main(void) { return own + b() + c(); }"),
        ("b.c", "static int own = 2;\nint b(void) { return own; }"),
        ("c.c", "int c(void) { return 0; }"),
    ];
    for method in ["zlib", "zstd"] {
        let folder = build(&format!("kscript cc -Wl,--compress-debug-sections={method}"), &sources);
        assert_eq!(answers(&folder, "b b\nr\n--\np own\np 'a.c'::own\n"), "(int) 2\n(int) 1\n");
        assert!(debug(&folder, &[], "b c\nr\np own\n").stderr.contains("several files have their own `own`"));
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn sources_are_found_through_the_map() {
    let folder =
        build("kscript cc -ffile-compilation-dir=/build/lib", &[("a.c", "int main(void) {\n  return 3;\n}\n")]);
    fs::create_dir_all(folder.path().join("here/lib")).unwrap();
    fs::rename(folder.path().join("a.c"), folder.path().join("here/lib/a.c")).unwrap();
    let lost = debug(&folder, &[], "b a.c:2\nr\n").stdout;
    assert!(lost.contains("there is no source at `/build/lib/a.c`: if it has moved, give a `source_map`"), "{lost}");
    let found = debug(&folder, &["--source-map", "/build=here"], "b here/lib/a.c:2\nr\n");
    assert!(found.code == 0 && found.stdout.contains("->    2    return 3;"), "{found:?}");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn without_dwarf_there_are_symbols_addresses_and_assembly() {
    let source = "int table[2] = {7, 8};\nnamespace ns { int get(int i) { return table[i]; } }\nint main() { return ns::get(1); }";
    let folder = build("riscv64-linux-gnu-g++ -static -Wl,--strip-debug", &[("a.cpp", source)]);
    let input = "b get\nr\n--\ndbg:frame().func, dbg:backtrace()[2].func, dbg:evaluate('$a0')\np (int[2])table\n\
        dbg:disassemble()[1].text:match('^addi%s+sp'), dbg:finish().func, dbg:evaluate('$a0')\n";
    assert_eq!(answers(&folder, input).replace(' ', ""), "ns::get\tmain\t1\n(int[2]){7,8}\naddisp\tmain\t8\n");
    let refused = debug(&folder, &[], "b get\nr\nn\nb a.cpp:2\np i\n");
    assert_eq!(refused.stderr.matches("build it with -g").count(), 3, "{refused:?}");
}
