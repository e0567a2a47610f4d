//! A launch puts each argument where the compiled function takes it, and a result is read where that leaves it.

use crate::common::project::Project;

/// Lua that defines `try(function, wanted, argument...)`, which launches the function and prints any wrong result.
/// A result that is a table is compared as its numbers with commas between them.
const TRY: &str = r#"
    local function text(value)
      if type(value) ~= "table" then return type(value) == "number" and ("%g"):format(value) or tostring(value) end
      local parts = value.real and { value.real, value.imag } or value.a and { value.a, value.b } or value
      for index, part in ipairs(parts) do parts[index] = text(part) end
      return table.concat(parts, ",")
    end
    local dbg = ks.load("k.elf", { cores = 2 })
    local function try(name, wanted, ...)
      local _, got = pcall(function(...) dbg:launch(name, { ... }) return dbg:resume().result end, ...)
      if text(got) ~= text(wanted) then print(name, text(got)) end
    end
"#;

fn cc(project: &Project, arguments: &str) {
    let ran = project.kscript(&format!("cc {arguments} -o k.elf"));
    assert_eq!((ran.code, &*ran.stderr), (0, ""), "{arguments}");
}

fn assert_calls(project: &Project, build: &str, calls: &str) {
    project.write("calls.lua", format!("{TRY}{calls}"));
    let ran = project.kscript("calls.lua");
    assert_eq!((&*ran.stdout, &*ran.stderr), ("", ""), "{build}");
}

fn assert_calls_at_each_level(source: &str, flags: &str, calls: &str) {
    let project = Project::with(&[source]);
    for level in ["-O0", "-O1"] {
        cc(&project, &format!("{source} {level} {flags}"));
        assert_calls(&project, level, calls);
    }
}

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
fn c_types_arrive() {
    let calls = r#"
        try("vec2", 21, {1, 2}) try("vec2d", 21, {1, 2}) try("retvec", "3,6", 3) try("svec", 21, {v = {1, 2}})
        try("bits", 21, {f = 1, b = 2}) try("bits", -19, {f = 1, b = -2})
        try("zw", 21, {a = 1, b = 2}) try("eu", 5, {a = 5}) try("za", 5, {a = 5}) try("bl", 11, {a = 1, b = true})
        try("en", 11, {a = 1, e = 1}) try("hb", 21, {a = 1, b = 2}) try("three", 5, {a = 5}) try("pk", 21, {c = 1, d = 2})
        try("al", 21, 0, 0, 0, 0, 0, 0, 0, 0, 1, {a = 2}) try("cplx", 21, {1, 2}) try("retc", "3,6", 3)
        try("after", 21, {0, 0}, 1, 2) try("bf", 16256, 1.0) try("u32", 1, 0x80000000) try("i128", 21, 1, 2)
        try("ld", 2, 1.0, 2) try("many", 9, 1, 2, 3, 4, 5, 6, 7, 8, 9)"#;
    assert_calls_at_each_level("abi.c", "", calls);

    // Above -O0, clang 19 miscompiles this function into one that never reads `b`.
    let project = Project::with(&["abi.c"]);
    cc(&project, "abi.c");
    assert_calls(&project, "-O0", r#"try("bits2", 21, {f = 1, b = 2})"#);
}

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
fn cpp_types_arrive() {
    let calls = r#"
        try("pair", 21, { first = 1, second = 2 }) try("arr", 21, { _M_elems = { 1, 2 } }) try("tag", 5, { a = 5 })
        try("derived", 21, { a = 1, b = 2 }) try("empty", 5, {}, 5) try("f4", 21, 0, 0, 0, 0, 0, 0, 0, 0, 0, { x = 1, y = 2 })"#;
    assert_calls_at_each_level("abi.cpp", "", calls);
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn vectors_arrive_in_vector_registers() {
    let flags = "-march=rv64gcv_zvl256b -mrvv-vector-bits=256";
    let calls = r#"try("first", 7, { 7 }) try("four", 21, { 1, 0, 0, 2 }) try("scalable", 7, { 7 })"#;
    assert_calls_at_each_level("fixed.c", flags, calls);
    let calls = r#"
        local function last(count, value) local lanes = {} for n = 1, count do lanes[n] = n == count and value or 0 end return lanes end
        try("groups", 27, { 1 }, last(16, 2), 2, last(8, 4)) try("convert", "3,6,0,0,0,0,0,0", { 3, 6 })
        try("mixed", 21, last(4, 1), last(8, 2)) try("fixed_mask", 3, { 0x0b })
        try("masks", 21, { false, true }, { false, false, true }) try("tuple", 21, { 1 }, { { 9 }, { 2 } })
        try("spilled", 21, { 9 }, { 1 }, { 2 }) try("doubled", "2,6,0,0,0,0,0,0", { 1, 3 })"#;
    assert_calls_at_each_level("abi_vectors.c", flags, calls);
}

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
fn each_compilers_own_convention_is_followed() {
    let calls = r#"
        try("shorts", 21, { 0, 0, 0, 1 }, 2) try("one_lane", 21, { 1 }, 2) try("wide", 21, { 0, 0, 0, 0, 0, 0, 0, 1 }, 2)
        try("stacked_vector", 21, 0, 0, 0, 0, 0, 0, 0, 0, 1, { 0, 2 }) try("member", 21, 0, 0, 0, 0, 0, 0, 0, 0, 1, { 2 })
        for name in ("in_union empty_union empty_array no_elements flexible unnamed"):gmatch("%S+") do try(name, 21, { b = 1 }, 2) end
        for name in ("one_and_none copied moved pinned heir plain tags"):gmatch("%S+") do try(name, 21, { a = 1 }, 2) end
        try("bits_first", 21, { f = 1, b = -2 }) try("pointer", 21, { f = 1 }, 2) try("line", 21, 1, { 2 })
        try("give_bits", "3,6", 3) try("quad", 21, -0.375, 21) try("give_vector", "3,6", 3) try("give_empty_union", "3,6", 3) try("give_no_elements", "3,6", 3)"#;
    let project = Project::with(&["abi_shapes.c", "abi_classes.cpp"]);
    let sources = "abi_shapes.c abi_classes.cpp";
    let common = "-g -fno-exceptions -fno-pic -Wno-psabi -c";
    for target in ["-march=rv64gc -mabi=lp64d", "-march=rv32gc -mabi=ilp32d"] {
        for compiler in ["clang-19 --target=riscv64-linux-gnu -fstandalone-debug", "riscv64-linux-gnu-gcc"] {
            for level in ["-O0", "-O2"] {
                let build = format!("{compiler} {target} {level}");
                project.tool(&format!("{build} {common} {sources}"));
                cc(&project, &format!("abi_shapes.o abi_classes.o -nostdlib {target}"));
                assert_calls(&project, &build, calls);
            }
        }
    }
}

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
fn finish_reads_a_vector() {
    let project = Project::with(&["finish.c", "abi_vectors.c"]);
    project.write("finish.lua", "local dbg = ks.load('k.elf') dbg:breakpoint(ks.args()[1]) dbg:resume() dbg:finish() print(dbg:returned():format())");
    cc(&project, "finish.c");
    assert_eq!(project.kscript("finish.lua make").stdout, "{3, 6}\n");

    project.write("main.c", "#include \"abi_vectors.c\"\nint main(void) { return convert((ints){3, 6})[1]; }");
    cc(&project, "main.c -march=rv64gcv_zvl256b -mrvv-vector-bits=256");
    assert_eq!(project.kscript("finish.lua convert").stdout, "{3, 6, 0, 0, 0, 0, 0, 0}\n");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_launch_that_would_misplace_an_argument_is_refused() {
    let project = Project::with(&[]);
    let source = "static __attribute__((noinline)) int second(int unused, int n) { return 3 * n; }
        int caller(int n) { return second(1, n) + second(2, n + 1); }
        float half(float x) { return x / 2; }
        typedef int four __attribute__((vector_size(16)));
        int unclear(four unused, __rvv_int32m1_t also_unused) { return 0; }";
    project.write("k.c", source);
    for (flags, call, words) in [
        ("-O2", "'second', { 1, 2 }", "the optimiser has changed how `second` takes `unused`"),
        ("-O2", "'unclear', { {}, {} }", "launch a function that takes them by pointer"),
        ("-O2 -g0", "'half', { 3 }", "`half` takes a float, but has no debug information"),
    ] {
        cc(&project, &format!("k.c {flags}"));
        project.write("launch.lua", format!("ks.load('k.elf'):launch({call})"));
        let ran = project.kscript("launch.lua");
        assert!(ran.code == 1 && ran.stderr.contains(words), "{ran:?}");
    }
}

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
fn an_over_aligned_struct_finds_its_place_on_the_stack_though_gcc_records_no_alignment() {
    let project = Project::with(&[]);
    project.write(
        "aligned.c",
        "struct __attribute__((aligned(16))) pair { long tens, ones; };
        long late(long a, long b, long c, long d, long e, long f, long g, long h, long i, struct pair p, long last) {
          return 100 * last + 10 * p.tens + p.ones;
        }",
    );
    for level in ["-O0", "-O2"] {
        project.tool(&format!("riscv64-linux-gnu-gcc -g -fno-pic {level} -c aligned.c"));
        cc(&project, "aligned.o -nostdlib");
        assert_calls(&project, level, r#"try("late", 321, 0, 0, 0, 0, 0, 0, 0, 0, 0, { 2, 1 }, 3)"#);
    }
}
