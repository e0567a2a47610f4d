//! The CPU twin: with `-DKS_PORTABLE`, the host's compiler builds a kernel that does what it does on the device.
#![cfg(unix)]

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use tempfile::TempDir;

use crate::common::{kscript, output, root, run};

const C: &str = "cc -std=c11";
const TOTALS: &str = "#include \"book/examples/totals/totals.c\"";
const CORES: &str = "#include \"tests/fixtures/kernels/device/cores.c\"";

/// A kernel's build for the host, in a folder with the header as a user gets it.
struct Twin(TempDir);

impl Twin {
    fn build(compiler: &str, sources: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("kscript.h"), output(kscript().arg("header"))).unwrap();
        let mut words = compiler.split(' ');
        let mut cc = Command::new(words.next().unwrap());
        cc.current_dir(&folder)
            .args(words)
            .args("-DKS_PORTABLE -pthread -g -pedantic -Wall -Wextra -I. -o twin".split(' '));
        for (number, source) in sources.iter().enumerate() {
            let name = format!("{number}.c");
            fs::write(folder.path().join(&name), format!("#include <kscript.h>\n{source}\n")).unwrap();
            cc.arg(name);
        }
        output(cc.arg("-I").arg(root()));
        Self(folder)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.0.path().join("twin"));
        command.current_dir(&self.0);
        command
    }

    fn on_the_device(&self, script: &str) -> String {
        let path = self.0.path().join("device.lua");
        fs::write(&path, script).unwrap();
        output(kscript().arg(path))
    }

    fn under_gdb(&self, commands: &[&str]) -> String {
        let mut gdb = Command::new("gdb-multiarch");
        gdb.args(["-nx", "-batch"]).args(commands.iter().flat_map(|command| ["-ex", command]));
        run(gdb.arg(self.0.path().join("twin"))).stdout
    }
}

fn check_the_example(compiler: &str) {
    let device = output(kscript().arg("book/examples/totals/totals.lua"));
    let twin = Twin::build(compiler, &[TOTALS]);
    // The host schedules the threads differently each time, so one run would prove little.
    for _ in 0..20 {
        assert_eq!(output(&mut twin.command()), device, "{compiler}");
    }
}

#[test]
fn the_example_prints_what_it_prints_on_the_device() {
    check_the_example(C);
    check_the_example("cc -std=c11 -O2");
}

#[test]
#[ignore = "needs clang-19"]
fn the_twin_builds_with_clang_and_as_cpp() {
    check_the_example("clang-19 -std=c11 -O2");
    check_the_example("clang++-19 -std=c++17 -xc++");
}

#[test]
fn a_wait_for_the_wrong_tag_goes_wrong_as_on_the_device() {
    let host = r#"
        void twice(const float *x, float *z, int per_core);
        static float x[1024], z[1024];
        static void entry(void *per_core) { twice(x, z, *(int *)per_core); }
        int main(void) {
          for (int i = 0; i < 1024; i++) x[i] = i + 1;
          ks_launch(2, entry, &(int){512});
          for (int i = 0; i < 1024; i++) printf("%g\n", z[i]);
        }"#;
    let script = r#"
        local dbg = ks.load("book/examples/twice/twice.elf", { cores = 2 })
        local z = dbg:output("z", "f32", { 1024 })
        dbg:launch("twice", { dbg:input("x", ks.tensor("f32", { 1024 }, function(i) return i + 1 end)), z, 512 })
        dbg:resume()
        for _, value in ipairs(z:read():list()) do print(("%g"):format(value)) end"#;
    let twin = Twin::build(C, &["#include \"book/examples/twice/twice.c\"", host]);
    assert_eq!(output(&mut twin.command()), twin.on_the_device(script));
}

#[test]
fn groups_and_flags_work_across_sources_as_on_the_device() {
    let host = r#"
        void identify(int *to), relay(int signals);
        static void entry(void *to) { identify(to), relay(1); }
        int main(void) {
          int to[5];
          ks_launch_groups((int[]){3, 2}, 2, entry, to);
          for (int i = 0; i < 5; i++) printf("%d\n", to[i]);
        }"#;
    let script = r#"
        local dbg = ks.load("tests/fixtures/kernels/device/cores.elf", { cores = { { type = "a", count = 3 }, { type = "b", count = 2 } } })
        local to = dbg:output("to", "i32", { 5 })
        dbg:launch("identify", { to })
        dbg:resume()
        dbg:launch("relay", { 1 })
        dbg:resume()
        print(dbg:stdout() .. table.concat(to:read():list(), "\n"))"#;
    let twin = Twin::build(C, &[CORES, host]);
    assert_eq!(output(&mut twin.command()), twin.on_the_device(script));
}

#[test]
fn rows_land_at_their_wait_or_at_the_end_and_dumps_show_them() {
    let source = r#"
        static KS_LOCAL short tile[4];
        static void entry(void *to) {
          static const short grid[] = {1, -2, 3, 4, 5, 6};
          TRACE_START(1);
          ks_dma_2d(tile, 4, grid + 3, -6, 4, 2, 31);
          ks_dump_tensor("early", tile, KS_I16, 4);
          ks_dma_wait(31);
          TRACE_STOP(KS_PIPE_DMA_IN, 1);
          ks_dma(to, tile, sizeof tile, 0);
        }
        int main(void) {
          short to[4];
          ks_launch(1, entry, to);
          swbrk();
          ks_signal(255), ks_barrier(), ks_wait(255);
          ks_dump_tensor("late", to, KS_I16, 4);
          ks_dump_tensor("u", (uint64_t[]){UINT64_MAX}, KS_U64, 1);
          ks_dump_tensor("h", (uint16_t[]){0x3e00, 0x8001, 0x7c00}, KS_F16, 3);
          ks_dump_tensor("b", (uint16_t[]){0xc020}, KS_BF16, 1);
          ks_dump_tensor("f", (float[]){0.25f}, KS_F32, 1);
          ks_dump_tensor("d", (double[]){0.1}, KS_F64, 1);
        }"#;
    let dumps = [
        "early = i16[4] {0, 0, 0, 0}",
        "late = i16[4] {4, 5, 1, -2}",
        "u = u64[1] {18446744073709551615}",
        "h = f16[3] {1.5, -5.9605e-08, inf}",
        "b = bf16[1] {-2.5}",
        "f = f32[1] {0.25}",
        "d = f64[1] {0.10000000000000001}",
    ];
    let ran = run(&mut Twin::build(C, &[source]).command());
    assert_eq!((ran.code, ran.stderr), (0, dumps.map(|dump| format!("core 0: {dump}\n")).concat()));
}

#[test]
fn what_stops_the_device_aborts_the_twin() {
    const SIGABRT: i32 = 6;
    let host = r#"
        void relay(int signals), report(int limit);
        static void entry(void *how) {
          if (!strcmp(how, "deadlock")) relay(0);
          if (!strcmp(how, "assert")) report(3);
          if (!strcmp(how, "tag")) ks_dma_wait(32);
          if (!strcmp(how, "flag")) ks_signal(-1);
        }
        int main(int count, char **words) { printf("kept"), ks_launch(4, entry, words[count - 1]); }"#;
    let twin = Twin::build(C, &[CORES, host]);
    for (how, message) in [
        ("deadlock", "deadlock: 2 at the barrier, 1 waiting for a flag and 1 done"),
        ("assert", "assertion failed: ks_core_id() < limit"),
        ("tag", "the DMA tag is 32, but must be 0 to 31"),
        ("flag", "the flag is -1, but must be 0 to 255"),
    ] {
        let ended = twin.command().arg(how).output().unwrap();
        assert_eq!((ended.status.signal(), &ended.stdout[..]), (Some(SIGABRT), &b"kept"[..]), "{ended:?}");
        assert!(String::from_utf8_lossy(&ended.stderr).contains(message), "{ended:?}");
    }
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn gdb_breaks_in_the_kernel_and_reads_its_variables() {
    let source = fs::read_to_string(root().join("book/examples/totals/totals.c")).unwrap();
    let line = 1 + source.lines().position(|line| line.contains("ks_dma_wait(1)")).unwrap();
    let stop = format!("break totals.c:{line} if id == 2");
    let said = Twin::build(C, &[TOTALS]).under_gdb(&[&stop, "run", "print before", "print tile"]);
    assert!(said.contains("$1 = 136\n$2 = {153, 171, 190, 210, 231, 253, 276, 300}"), "{said}");
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn swbrk_stops_gdb_and_resuming_goes_on() {
    let source = "int main(void) { int answer = 42; swbrk(); return answer; }";
    let said = Twin::build(C, &[source]).under_gdb(&["run", "frame function main", "print answer", "continue"]);
    assert!(["SIGTRAP", "$1 = 42", "exited with code 052"].iter().all(|part| said.contains(part)), "{said}");
}
