//! Tests of the compiler driver, `kscript cc`, and of its cache of builds.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::common::{Ran, output, run};

/// A folder with an awkward name, which is also the working directory and holds the cache.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::Builder::new().prefix("mé kernels #$").tempdir().unwrap());
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    fn write(&self, name: &str, text: &str) {
        kscript_api::io::write_whole(&self.0.path().join(name), text.as_bytes()).unwrap();
    }

    fn kscript(&self, words: &[&str]) -> Command {
        let mut command = crate::common::kscript();
        command.current_dir(&self.0).env("KSCRIPT_CACHE", self.0.path().join("cache")).args(words);
        command
    }

    fn script(&self, text: &str) -> String {
        self.write("test.lua", text);
        output(&mut self.kscript(&["test.lua"]))
    }
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
#[cfg(unix)]
fn the_cache_notices_sources_headers_and_flags() {
    use std::os::unix::fs::PermissionsExt;
    let source = "#include <kscript.h>\n#include \"my sizes.h\"\nint main(void) { printf(\"%d\", SIZE * SCALE); }";
    let counting = "#!/bin/sh\necho >>calls\nexec clang-19 \"$@\"\n";
    let project = Project::new(&[("main.c", source), ("include/my sizes.h", "#define SIZE 3"), ("clang", counting)]);
    let clang = project.0.path().join("clang");
    let calls = project.0.path().join("calls");
    fs::set_permissions(&clang, PermissionsExt::from_mode(0o755)).unwrap();
    let printed_and_built = |scale: &str| {
        let printed = output(
            project.kscript(&["run", "main.c", "--flag", "-Iinclude", "--flag", scale]).env("KSCRIPT_CLANG", &clang),
        );
        format!("{printed} {}", if fs::remove_file(&calls).is_ok() { "built" } else { "cached" })
    };
    assert_eq!(printed_and_built("-DSCALE=1"), "3 built");
    assert_eq!(printed_and_built("-DSCALE=1"), "3 cached");
    assert_eq!(printed_and_built("-DSCALE=2"), "6 built");
    project.write("include/my sizes.h", "#define SIZE 4");
    assert_eq!(printed_and_built("-DSCALE=1"), "4 built");
    project.write("my sizes.h", "#define SIZE 5");
    assert_eq!(printed_and_built("-DSCALE=1"), "5 built");
    project.write("main.c", &source.replace("SIZE *", "SIZE +"));
    assert_eq!(printed_and_built("-DSCALE=1"), "6 built");
    for entry in fs::read_dir(project.0.path().join("cache")).unwrap().map(|entry| entry.unwrap().path()) {
        fs::write(&entry, fs::read(&entry).unwrap().split_last().unwrap().1).unwrap();
    }
    assert_eq!(printed_and_built("-DSCALE=1"), "6 built");
    assert_eq!(printed_and_built("-DSCALE=1"), "6 cached");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn variables_have_gaps_between_them_at_any_optimisation() {
    let first = "#include <kscript.h>\nKS_LOCAL char a[64];\nstatic KS_LOCAL char b[64];\nchar c[8], d[8];\nint e = 1, f = 2;\n\
                 const int g[2] = {1}, h[2] = {2};\nKS_KERNEL int kernel(void) { return e + f + g[0] + h[0]; }";
    let project = Project::new(&[("first.c", first), ("second.c", "#include <kscript.h>\nKS_LOCAL char i[64];")]);
    let script = r#"
        for _, level in ipairs { "-O0", "-O2" } do
          local dbg, spans = ks.load({ "first.c", "second.c" }, { flags = { level }, local_memory = 192 }), {}
          for name in ("abcdefghi"):gmatch(".") do spans[#spans + 1] = { dbg:value(name).address, dbg:evaluate("sizeof " .. name) } end
          table.sort(spans, function(x, y) return x[1] < y[1] end)
          local least = math.huge
          for n = 2, #spans do least = math.min(least, spans[n][1] - spans[n - 1][1] - spans[n - 1][2]) end
          dbg:launch("kernel")
          print(least >= 64, dbg:value("i").space, dbg:value("c").space, dbg:resume().result)
        end
        print(select(2, pcall(ks.load, { "first.c", "second.c" }, { local_memory = 191 })))"#;
    let refusal = "the KS_LOCAL variables take 192 bytes, but a core has 191: shrink them or raise `local_memory`\n";
    assert_eq!(project.script(script), "true\tlocal\tglobal\t6\n".repeat(2) + refusal);
}

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
fn a_kernel_may_be_cpp_and_use_the_libraries() {
    let source = r#"
        #include <kscript.h>
        #include <algorithm>
        #include <array>
        #include <atomic>
        #include <cassert>
        #include <cmath>
        #include <cstdio>
        #include <cstring>
        struct Table { int first; Table() : first(ks_core_count() + 40) {} ~Table() {} } table;
        std::atomic<int> calls;
        thread_local int mine = 7;
        KS_KERNEL float kernel(float x) {
          std::array<_Float16, 3> values{3, 1, 2};
          std::sort(values.begin(), values.end());
          TRACE_START(1);
          mine += ks_core_id();
          TRACE_STOP(KS_PIPE_VECTOR, 1);
          assert(strcmp("a", "b") < 0);
          calls++;
          ks_barrier();
          printf("%d %d %d %g\n", table.first, calls.load(), mine, (double)values[0]);
          return std::exp2(x);
        }"#;
    let script = r#"local dbg = ks.load("kernel.cpp", { cores = 2 })
        dbg:launch("kernel", { 3 })
        print(dbg:resume().result, dbg:stdout())"#;
    assert_eq!(Project::new(&[("kernel.cpp", source)]).script(script), "8.0\t41 2 8 1\n41 2 7 1\n\n");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn cc_builds_several_sources_for_either_width() {
    let main = "#include <kscript.h>\nint twice(int);\nint main(void) { printf(\"%zu %lld %.1f\\n\", sizeof(long), -(1ll << 40), 1.5); return twice(N); }";
    let project = Project::new(&[("main.c", main), ("twice.S", ".globl twice\ntwice: slli a0, a0, 1\nret\n")]);
    for (march, width) in [("-march=rv64gc", 8), ("-march=rv32gcv", 4)] {
        output(&mut project.kscript(&["cc", "main.c", "twice.S", "-o", "out/main.elf", "-DN=21", "-O2", march]));
        let stdout = format!("{width} -1099511627776 1.5\n");
        assert_eq!(
            run(&mut project.kscript(&["run", "out/main.elf"])),
            Ran { code: 42, stdout, stderr: String::new() }
        );
    }
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn what_cannot_be_built_is_explained() {
    let project = Project::new(&[
        ("call.c", "void absent(void);\nint main(void) { absent(); }"),
        ("data.c", "extern int absent;\nint main(void) { return absent; }"),
        ("typo.c", "int main(void) { return nothing; }"),
        ("library.c", "#include <math.h>"),
    ]);
    let check = |words: &[&str], code, expected: &str| {
        let ran = run(&mut project.kscript(words));
        assert!(ran.code == code && ran.stderr.contains(expected), "{words:?}: {ran:?}");
    };
    check(&["cc", "call.c", "-o", "call.elf"], 0, "warning: the function `absent` is undefined");
    check(&["run", "call.elf"], 1, "call.c:2: core 0: call of `absent`");
    check(&["cc", "data.c", "-o", "x.elf"], 2, "undefined symbol: absent");
    check(&["run", "typo.c"], 2, "typo.c:1:25: error: use of undeclared identifier 'nothing'");
    check(&["cc", "library.c", "-o", "x.elf", "-march=rv32gc"], 2, "g++-riscv64-linux-gnu");
    check(&["cc", "missing.c", "-o", "x.elf"], 2, "cannot read `missing.c`");
    assert!(!project.0.path().join("x.elf").exists());
}

#[test]
fn a_missing_compiler_is_named() {
    let project = Project::new(&[("main.c", "int main(void) {}")]);
    let stderr = |command: &mut Command| run(command).stderr;
    let words = ["cc", "main.c", "-o", "main.elf"];
    assert!(
        stderr(project.kscript(&words).env("PATH", Path::new("")).env_remove("KSCRIPT_CLANG"))
            .contains("`clang-19` and `lld-19`")
    );
    assert!(
        stderr(project.kscript(&words).env("KSCRIPT_CLANG", "no-such-clang"))
            .contains("cannot run the compiler `no-such-clang`")
    );
}
