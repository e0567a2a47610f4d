//! Tests of profiling whole programs, which have C libraries, threads, exceptions and recursion.

use serde_json::{Value as Json, json};

use super::{Folder, check, list, named, profile};

fn of_source(name: &str, source: &str, options: &str, launch: &str) -> Json {
    let folder = Folder::new();
    folder.write(name, source);
    profile(&format!("local dbg = ks.load({:?}, {{ {options} }}) {launch} dbg:resume()", folder.path(name)))
}

#[test]
#[ignore = "needs clang, lld and the cross C library"]
fn start_up_code_is_counted_but_takes_no_cycles() {
    let source = "#include <kscript.h>\n#include <stdlib.h>\nKS_KERNEL int k(void) { return rand() & 0; }";
    let it = of_source("k.c", source, "", "dbg:launch('k')");
    assert!(it["launches"][0]["instructions"].as_u64() < it["instructions"].as_u64());
    check(&it, json!({ "cycles": it["launches"][0]["instructions"], "launches/0/func": "k" }));
    assert!(it["cores"][0]["stack_bytes"].as_u64() < Some(256));
    // The library's work is charged to the line that called it.
    assert_eq!(named(&it["lines"], "line", 3)["cycles"], it["cycles"]);
}

#[test]
#[ignore = "needs clang, lld and the cross C library"]
fn threads_start_at_their_parents_cycle_and_a_join_waits_for_them() {
    let source = "#include <pthread.h>\n\
        static void *work(void *rounds) { for (volatile long i = 0; i < (long)rounds; i++) {} return 0; }\n\
        int main(void) { pthread_t t[3]; for (long i = 0; i < 3; i++) pthread_create(t + i, 0, work, (void *)(i == 1 ? LONG : 20000));\n\
        for (int i = 0; i < 3; i++) pthread_join(t[i], 0); }";
    let [even, uneven] =
        [20000, 90000].map(|long| of_source("k.c", source, &format!("flags = {{ '-DLONG={long}' }}"), ""));
    check(&even, json!({ "bottleneck/kind": "scalar" }));
    check(&uneven, json!({ "bottleneck/kind": "imbalance", "bottleneck/core": 2, "cores/0/cycles": uneven["cycles"] }));
    assert!(
        uneven["cores"][0]["waits"]["thread"].as_u64() > Some(uneven["cores"][2]["work"].as_u64().unwrap() * 9 / 10)
    );
    assert!(uneven["cores"][2]["stack_bytes"].as_u64() < Some(4096));
}

#[test]
#[ignore = "needs clang, lld and the cross C library"]
fn recursion_is_folded_and_an_exception_leaves_its_calls() {
    let source = "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n\
        void sink(int depth) { if (depth) sink(depth - 1); else throw 1; }\n\
        void after() {}\n\
        int main() { try { sink(5); } catch (int) {} after(); return fib(15) - 610; }";
    let it = of_source("k.cpp", source, "", "");
    let fib = named(&it["functions"], "func", "fib");
    assert_eq!((&fib["calls"], &fib["total"]["cycles"]), (&json!(1973), &fib["cycles"]));
    let from_main = list(&it["stacks"]).iter().filter_map(|stack| {
        let names = list(&stack["funcs"]);
        names.iter().position(|name| name == "main").map(|main| json!(names[main..]))
    });
    let from_main: Vec<_> = from_main.collect();
    assert!(from_main.contains(&json!(["main", "after"])), "{from_main:?}");
    assert!(from_main.iter().filter(|stack| stack[1] == "fib").count() <= 3);
}

#[test]
#[ignore = "needs clang, lld and the cross C library"]
fn a_join_follows_a_thread_that_ended_earlier_in_the_schedule() {
    let source = "#include <pthread.h>\nvolatile long x = 1;\n\
        static void *divide(void *_) { for (int i = 0; i < 50; i++) x = x / x; return 0; }\n\
        int main(void) { pthread_t t; pthread_create(&t, 0, divide, 0);\n\
        for (volatile int i = 0; i < 3000; i++) {} pthread_join(t, 0); divide(0); }";
    let it = of_source("k.c", source, "profile = { weights = { div = 10000 } }", "");
    assert!(it["cycles"].as_u64() > Some(2 * 50 * 10000), "{}", it["text"]);
}

#[test]
#[ignore = "needs clang, lld and the cross C library"]
fn rounds_of_equal_threads_are_balanced() {
    let source = "#include <pthread.h>\nstatic void *work(void *_) { for (volatile int i = 0; i < 9000; i++) {} return 0; }\n\
        int main(void) { for (int round = 0; round < 8; round++) { pthread_t t[4];\n\
        for (int i = 0; i < 4; i++) pthread_create(t + i, 0, work, 0); for (int i = 0; i < 4; i++) pthread_join(t[i], 0); } }";
    let it = of_source("k.c", source, "", "");
    assert!(it["bottleneck"]["kind"] == "scalar" && it["imbalance"].as_f64() < Some(1.01), "{}", it["text"]);
}

#[test]
#[ignore = "needs clang and lld"]
fn the_bottleneck_is_found_by_phase_and_by_line() {
    let source = "#include <kscript.h>\nKS_LOCAL char tile[4096]; char far[4096];\n\
        KS_KERNEL void rotate(void) { for (int phase = 0; phase < 4; phase++) {\n\
          for (volatile int i = 0; i < (phase == ks_core_id() ? 4000 : 1000); i++) {} ks_barrier(); } }\n\
        KS_KERNEL void unrolled(void) { ks_dma(tile, far, 4096, 0); ks_dma_wait(0);\n\
          for (int i = 0; i < 8; i++) { ks_dma(tile, far, 64, 0); ks_dma_wait(0); } }";
    let of = |kernel| of_source("k.c", source, "cores = 4, flags = { '-O3' }", &format!("dbg:launch('{kernel}')"));
    let rotating = of("rotate");
    assert!(
        rotating["bottleneck"]["message"]
            .as_str()
            .unwrap()
            .contains("The slowest core changes from phase to phase, and has 2.3")
    );
    check(&of("unrolled"), json!({ "bottleneck/kind": "dma", "bottleneck/line": 6 }));
}
