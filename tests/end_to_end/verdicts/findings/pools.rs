//! Tests of thread pools, whose threads outlive the function that started them.

use super::{GCC, assert_passes, assert_quiet, check};
use crate::common::project::Project;

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn openmps_idle_workers_are_no_deadlock_and_serve_the_next_launch() {
    let project = Project::with(&["idle_pool.c", "launch.lua"]);
    project.tool(&format!("{GCC} -g -O2 -fopenmp idle_pool.c -o pool.elf -Wl,--no-warnings"));
    assert_quiet(&check(&project, "pool.elf --setup launch.lua --seeds 3"), "one launch");
    assert_passes(
        &project,
        r#"ks.test("twice", function()
          local dbg = ks.load("pool.elf", { profile = true })
          for _ = 1, 3 do
            dbg:launch("kernel", {})
            assert(dbg:resume().reason == "done")
          end
          assert(#dbg:cores() == 3 and dbg:profile().instructions > 0)
        end)"#,
    );
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_pool_lasts_however_it_waits() {
    assert_passes(
        &Project::with(&["lasting_pool.c"]),
        r#"local function load(cores, ...)
          return ks.load("lasting_pool.c", { cores = cores, flags = { "-O1", ... } })
        end
        local function submit_twice(dbg, cores)
          for round = 1, 2 do
            dbg:launch("submit", {})
            local stop = dbg:resume()
            assert(stop.reason == "done" and stop.result == 7 * round + 100 * cores, stop.message)
          end
        end
        for _, wait in ipairs({ "blocking", "spinning", "sleeping", "timed" }) do
          ks.test(wait, function() submit_twice(load(1, "-DWAIT=" .. wait), 1) end)
        end
        ks.test("from a constructor", function() submit_twice(load(2, "-DWAIT=blocking", "-DEARLY"), 2) end)
        ks.test("a vector argument is not the worker's", function()
          local dbg = load(1, "-DWAIT=blocking")
          submit_twice(dbg, 1)
          dbg:launch("first_lane", { { 42 } })
          dbg:focus(1)
          assert(dbg:vector("v8", "i32"):list()[1] == 0)
          assert(dbg:resume().result == 42)
        end)
        ks.test("a real deadlock", function()
          local dbg = load(1, "-DWAIT=blocking")
          dbg:allow("deadlock", "*", "it is looked at below")
          dbg:launch("wait_for_nothing", {})
          assert(dbg:resume().reason == "deadlock")
        end)
        ks.test("a race with an earlier launch's worker", function()
          local dbg = load(1, "-DWAIT=blocking")
          dbg:allow("race", "race_with_the_worker", "it is looked at below")
          submit_twice(dbg, 1)
          dbg:launch("race_with_the_worker", {})
          dbg:resume()
          assert(#dbg:findings({ allowed = true }) == 1)
        end)"#,
    );
}
