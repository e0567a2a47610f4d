//! Tests of source-level debugging, on programs that each test builds for itself.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::common::{Ran, kscript, output, root, run};

/// Builds `program.elf` in a folder of its own, from sources that are written there.
fn build(compiler: &str, sources: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let words = compiler.split(' ').collect::<Vec<_>>();
    for (name, text) in sources {
        fs::write(folder.path().join(name), text).unwrap();
    }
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

/// Types `input` into a console on the program, and returns what is printed after the input line `--`.
fn answers(folder: &TempDir, input: &str) -> String {
    let ran = debug(folder, &[], &input.replace("\n--\n", "\nprint('--')\n"));
    assert!(ran.code == 0 && ran.stderr.is_empty(), "{ran:?}");
    ran.stdout.split_once("--\n").unwrap().1.to_owned()
}

#[test]
#[ignore = "needs clang-19, g++-riscv64-linux-gnu and zig"]
fn containers_show_their_contents_and_steps_follow_exceptions_in_both_libraries() {
    let source = fs::read_to_string(root().join("tests/fixtures/programs/containers.cpp")).unwrap();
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
    let input = "b get\nr\n--\ndbg:frame().func, dbg:backtrace()[2].func, dbg:evaluate('$a0')\np (int[2])table\np (int)table\n\
        dbg:disassemble()[1].text:match('^addi%s+sp'), dbg:finish().func, dbg:evaluate('$a0')\n";
    assert_eq!(answers(&folder, input).replace(' ', ""), "ns::get\tmain\t1\n(int[2]){7,8}\n(int)7\naddisp\tmain\t8\n");
    let refused = debug(&folder, &[], "b get\nr\nn\nb a.cpp:2\np i\np table[1]\np table == 7\n");
    assert_eq!(refused.stderr.matches("of unknown type` needs a cast").count(), 2, "{refused:?}");
    assert_eq!(refused.stderr.matches("build it with -g").count(), 3, "{refused:?}");
}

/// Builds the sources, and compares what `input` prints after its line `--` with `expected`.
fn check(compiler: &str, sources: &[(&str, &str)], input: &str, expected: &str) {
    assert_eq!(answers(&build(compiler, sources), input), expected, "{compiler}");
}

const BOTH: [&str; 2] = ["kscript cc", "riscv64-linux-gnu-g++ -g -static"];

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_thread_local_is_not_taken_for_another_of_its_name() {
    let sources = [
        ("a.cpp", "static __thread int own = 1, mixed = 2; int b();\nint main() { return own++ + mixed++ + b(); }"),
        (
            "b.cpp",
            "static __thread int own = 3; static int mixed = 4, tcache = 5; __thread int shared = 6;\n\
            int b() { static __thread int inner = 7; return own++ + mixed++ + tcache++ + shared++ + inner++; }",
        ),
    ];
    let input = "b b\nr\n--\np own * 10000 + mixed * 1000 + tcache * 100 + shared * 10 + inner\np 'a.cpp'::own\n";
    for compiler in BOTH {
        check(compiler, &sources, input, "(int) 34567\n(int) 2\n");
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn repeated_bases_and_smart_pointers_give_their_own_members() {
    let source = "#include <memory>\nstruct A { int a; }; struct B : A {}; struct C : A {}; struct D : B, C { char c = -3; };\n\
        int main() { auto d = std::make_unique<D>(); d->B::a = 1, d->C::a = 2; auto s = std::make_shared<int>(9);\n return *s; }";
    let input = "b a.cpp:4\nr\n--\np *d\np d->C::a + *s + (s.get() != 0)\nselect(2, pcall(dbg.evaluate, dbg, 'd->a')):match('`a`[^\\n]*')\n";
    let expected = "(D) {B::A::a = 1, C::A::a = 2, c = -3 '\\375'}\n(int) 12\n`a` could be `B::A::a` or `C::A::a`\n";
    for compiler in BOTH.into_iter().chain(["zig c++ -w -g -O2 -Xclang -O0 -target riscv64-linux-musl"]) {
        check(&format!("{compiler} -fsigned-char"), &[("a.cpp", source)], input, expected);
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn finish_shows_a_result_by_its_type() {
    let source = "#include <riscv_vector.h>\nstruct Pair { char c; double d; }; struct Large { long l[3]; };\n\
        unsigned long most() { return ~0ul; }\nPair pair() { return {'a', 0.1}; }\nLarge large() { return {}; }\n\
        vuint64m1_t ids() { return __riscv_vid_v_u64m1(4); }\nfloat half(vuint64m1_t) { return 0.5f; }\n\
        int main() { most(), pair(), large(), half(ids()); }";
    let input = "for _, name in ipairs({ 'most', 'pair', 'large', 'ids', 'half' }) do dbg:breakpoint(name) end\n--\n\
        for _ = 1, 5 do dbg:resume() print(dbg:finish().result ~= nil, dbg:returned():format()) end\n";
    let expected = "true\t18446744073709551615\ntrue\t{c = 97 'a', d = 0.1}\n\
        false\t<not available: it was returned in memory, and its address is no longer known>\ntrue\t{0, 1, 2, 3}\ntrue\t0.5\n";
    check("kscript cc", &[("a.cpp", source)], input, expected);
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_spilled_variable_is_never_read_from_the_callers_frame() {
    let source = "volatile long g;\n__attribute__((noinline)) void sink(long v) { g = v; }\n\
        #define SPILL for (int i = 0; i < 2; i++) { __asm__ volatile(\"\" ::: \"s0\", \"s1\", \"s2\", \"s3\", \"s4\", \"s5\", \"s6\", \
        \"s7\", \"s8\", \"s9\", \"s10\", \"s11\"); sink(x); }\n\
        __attribute__((noinline)) long returns(long x) { SPILL\n return 0; }\n\
        __attribute__((noinline)) void jumps(long x) { SPILL\n sink(11); }\n\
        int main(void) { volatile long pad[32]; for (int i = 0; i < 32; i++) pad[i] = 777; jumps(g + 11); return returns(g); }";
    let input = "b main\nr\n--\nseen = {}\n\
        while dbg:step_instruction().pc do local x = dbg:locals().x if x then seen[x] = true end end\nseen\n";
    for flags in ["-O2", "-Os -gdwarf-4", "-O2 -fno-omit-frame-pointer"] {
        check(&format!("kscript cc -nostdlib {flags}"), &[("a.c", source)], input, "{ [11] = true }\n");
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn entry_values_are_followed_through_many_callers() {
    let callers: String = (1..12)
        .map(|n| format!("__attribute__((noipa)) void f{n}(long a, long b) {{ f{}((a * b + a) ^ b, (a | b) * b - a); sink = 1; }}\n", n - 1))
        .collect();
    let source = format!(
        "volatile long sink;\n__attribute__((noipa)) void stop(void) {{}}\n\
         __attribute__((noipa)) void f0(long a, long b) {{ stop(); sink = 1; }}\n{callers}int main(void) {{ f11(3, 5); sink = 1; }}"
    );
    let next = |(a, b): (i64, i64), _| (a.wrapping_mul(b).wrapping_add(a) ^ b, (a | b).wrapping_mul(b).wrapping_sub(a));
    let (a, b) = (1..12).fold((3, 5), next);
    let input = "b stop\nr\n--\ndbg:frame(1):evaluate('a'), dbg:evaluate('b')\n";
    check("riscv64-linux-gnu-gcc -g -O2 -static", &[("a.c", &source)], input, &format!("{a}\t{b}\n"));
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn printers_share_one_limit_and_an_elf_cannot_have_any_file_printed() {
    let source = "struct Node { struct Node *left, *right; } nodes[40];\n#line 1 \"secret.txt\"\n\
        int main(void) { for (int i = 1; i < 40; i++) nodes[i].left = nodes[i].right = nodes + i - 1;\n return 0; }";
    let folder = build("kscript cc -nostdlib", &[("a.c", source)]);
    fs::write(folder.path().join("secret.txt"), "hidden\nhidden\n").unwrap();
    let input = "b secret.txt:2\nr\ndbg:printer('Node', function(node) return { node:value('*left'), node:value('*right') } end)\n\
        text = dbg:value('nodes[39]'):format({ width = 1 << 30 })\n#text < 100000, text:find('{...}', 1, true) ~= nil\n";
    let printed = debug(&folder, &[], input).stdout;
    assert!(
        !printed.contains("hidden")
            && printed.contains("not named like a source file")
            && printed.ends_with("true\ttrue\n"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn local_memory_stays_local_under_link_time_optimisation() {
    let source = "#include <kscript.h>\nKS_LOCAL volatile int mine;\n\
        KS_KERNEL void k(int *out) { mine = ks_core_id(); ks_barrier(); out[ks_core_id()] = mine; }";
    let input = "dbg = ks.load('program.elf', { cores = 3 })\nout = dbg:output('out', 'i32', 3)\n\
        _ = dbg:launch('k', { out }), dbg:resume()\n--\nout:read():list()\n";
    for flag in ["-flto", "-flto=thin"] {
        check(&format!("kscript cc -O2 {flag}"), &[("a.c", source)], input, "{ 0, 1, 2 }\n");
    }
}
