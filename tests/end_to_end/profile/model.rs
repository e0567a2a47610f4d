//! Compares profiles with figures that were worked out by hand from the model in `book/src/checking/profiling.md`.
//!
//! The kernels are those of `tests/fixtures/kernels/device/paper.S` and the examples. All times in the comments are
//! cycles.

use serde_json::{Value as Json, json};

use super::{check, named, profile, stream};

fn paper(options: &str, kernel: &str, arguments: &str) -> Json {
    profile(&format!(
        "local dbg = ks.load('tests/fixtures/kernels/device/paper.elf', {{ {options} }})\n\
         local x = dbg:buffer('x', ks.tensor('f32', 1024, 1))\n\
         dbg:launch('{kernel}', {{ {arguments} }}) ks.assert(dbg:resume().reason == 'done')"
    ))
}

#[test]
fn a_scalar_instruction_takes_its_cycles_times_its_weight() {
    for (timing, cycles) in [("", 21), ("scalar_cycles = 3", 63), ("weights = { addi = 5 }", 10 * 5 + 11)] {
        let it = paper(&format!("profile = {{ {timing} }}"), "count_down", "10");
        check(&it, json!({ "cycles": cycles, "instructions": 21, "code/1/taken": 9, "bottleneck/kind": "scalar" }));
    }
}

#[test]
fn a_vector_instruction_takes_a_pass_for_each_row_of_lanes_while_scalar_work_goes_on() {
    // 24 elements take 6 passes of 4 lanes, and 1 cycle to start. The second instruction waits for the first.
    let it = paper("", "two_vectors", "24");
    check(&it, json!({ "cycles": 1 + 7 + 7, "pipes/vector": 14, "pipes/scalar": 5, "bottleneck/kind": "vector" }));
    check(&it, json!({ "flops": 48, "integer_ops": 24, "vector_fill": 0.75, "vector_instructions": 2 }));
    // Each vector instruction is charged its own issue, and the time that the scalar pipe then waited for it.
    check(&it, json!({ "code/1/cycles": 1 + 5, "code/3/cycles": 1 + 5 }));
    check(&paper("", "two_vectors", "25"), json!({ "cycles": 1 + 8 + 8 }));
    check(
        &paper("profile = { vector_lanes = 8, vector_startup = 0 }", "two_vectors", "24"),
        json!({ "cycles": 1 + 3 + 3 }),
    );
    check(&paper("profile = { weights = { vfmacc = 2 } }", "two_vectors", "24"), json!({ "cycles": 1 + 7 + 13 }));
    check(&paper("vlen = 1024", "two_vectors", "24"), json!({ "cycles": 15, "vector_fill": 24.0 / 128.0 }));
}

#[test]
fn the_widest_operand_counts_and_a_scalar_result_is_waited_for() {
    check(
        &paper("", "widen", ""),
        json!({ "cycles": 1 + (1 + 4) + (1 + 1) + 1, "integer_ops": 16, "vector_fill": 1.0 }),
    );
}

#[test]
fn a_strided_access_goes_by_elements_and_a_global_load_has_its_latency() {
    check(
        &paper("", "strided", "x"),
        json!({ "cycles": 2 + (1 + 8) + (1 + 2), "loaded_bytes": 64, "global_bytes": 64 }),
    );
    check(&paper("profile = { strided_lanes = 4 }", "strided", "x"), json!({ "cycles": 2 + (1 + 2) + (1 + 2) }));
    check(&paper("profile = { global_latency = 10 }", "strided", "x"), json!({ "cycles": 14 + 2 * 10 }));
}

#[test]
fn masked_lanes_take_their_time_and_count_for_nothing() {
    let it = paper("", "masked", "x");
    check(&it, json!({ "cycles": 1 + (1 + 2) + (1 + 4) + (1 + 2) + (1 + 4), "flops": 3, "integer_ops": 0 }));
    check(&it, json!({ "loaded_bytes": 3 * 8, "stored_bytes": 64, "vector_fill": (8.0 + 3.0 + 3.0) / 24.0 }));
}

#[test]
fn scalar_bytes_and_flops_are_counted_and_the_stack_is_not_global() {
    let it = paper("profile = { global_latency = 100, weights = { ['fdiv.s'] = 8 } }", "scalars", "x");
    check(&it, json!({ "cycles": 10 + 7 + 2 * 100, "flops": 3, "cores/0/stack_bytes": 32 }));
    check(&it, json!({ "loaded_bytes": 4 + 4, "stored_bytes": 8 + 4, "global_bytes": 12 }));
}

#[test]
fn a_transfer_takes_its_bytes_at_the_cores_share_and_then_the_latency() {
    // The transfer starts at 10 and ends at 10 + 1024 / 16 + 200. The wait begins at 15.
    let it = paper("", "fetch", "x, 1");
    check(&it, json!({ "cycles": 274 + 2, "stalls": 274 - 15, "overlap": 5.0 / 264.0, "pipes/dma_in": 264 }));
    check(&it, json!({ "dma_in_bytes": 1024, "global_bytes": 1024, "bottleneck/kind": "dma" }));
    check(&paper("", "fetch", "x, 200"), json!({ "cycles": 10 + 400 + 3 + 2, "stalls": 0, "overlap": 1.0 }));
    check(&paper("cores = 64", "fetch", "x, 1"), json!({ "cycles": 10 + 1024 / 8 + 200 + 2 }));
    check(&paper("cores = 48", "fetch", "x, 1"), json!({ "cycles": 10 + 96 + 200 + 2 }));
    let slow = paper("profile = { dma_latency = 7, dma_core_bandwidth = 3 }", "fetch", "x, 1");
    check(&slow, json!({ "cycles": 10 + 342 + 7 + 2, "bottleneck/kind": "bandwidth" }));
}

#[test]
fn transfers_queue_in_their_own_pipe_and_a_core_ends_with_its_last() {
    // The transfers in take 10 to 42 and 42 to 74, so with the latency the wait ends at 274.
    // The transfer out takes 26 to 90, and so ends at 290.
    let it = paper("", "queue", "x");
    check(
        &it,
        json!({ "cycles": 290, "stalls": (274 - 30) + (290 - 276), "dma_in_bytes": 1024, "dma_out_bytes": 1024 }),
    );
    check(&it, json!({ "pipes/dma_in": 274 - 10, "pipes/dma_out": 290 - 26, "overlap": 22.0 / 280.0 }));
}

#[test]
fn a_barrier_opens_after_its_last_arrival_whatever_the_schedule() {
    for seed in 0..4 {
        // Core n arrives at 11 + 200 n.
        let it = paper(&format!("cores = 4, seed = {seed}"), "meet", "");
        check(&it, json!({ "cycles": 611 + 20 + 1, "cores/0/waits/barrier": 620, "cores/3/waits/barrier": 20 }));
        check(&it, json!({ "cores/3/awaited": 600 + 400 + 200, "imbalance": 612.0 / 312.0 }));
        check(&it, json!({ "bottleneck/kind": "imbalance", "bottleneck/core": 3 }));
    }
}

#[test]
fn a_wait_ends_after_its_signal_whichever_the_schedule_runs_first() {
    for seed in 0..6 {
        let options = format!("cores = 2, seed = {seed}");
        // The signal is at 5 + 100 + 3, and the wait at 5 + 2 + 4.
        check(
            &paper(&options, "hand_over", "50, 1"),
            json!({ "cycles": 108 + 20 + 1, "cores/1/waits/flag": 128 - 11 }),
        );
        check(&paper(&options, "hand_over", "1, 50"), json!({ "cycles": 109 + 1, "stalls": 0 }));
    }
}

#[test]
fn ranges_nest_and_a_mark_passes_through_its_pipe() {
    // The transfer ends at 33 + 1 + 200.
    let it = paper("", "marked", "x");
    check(
        &it,
        json!({ "ranges/0/id": 1, "ranges/0/cycles": 234 - 7, "ranges/0/instructions": 38, "ranges/0/dma_out_bytes": 16 }),
    );
    check(&it, json!({ "ranges/1/parent": 1, "ranges/1/count": 2, "ranges/1/shortest": 6, "ranges/1/longest": 14 }));
}

#[test]
fn an_instruction_that_traps_counts_once_and_moves_nothing() {
    check(&paper("", "trapping", ""), json!({ "instructions": 15, "cycles": 15, "loaded_bytes": 0 }));
}

#[test]
fn a_hooked_instruction_counts_once_with_its_weight_and_its_transfers() {
    let it = profile(
        "local dbg = ks.load('tests/fixtures/kernels/device/paper.elf', { profile = { weights = { custom = 30 } } })\n\
         local x = dbg:buffer('x', ks.tensor('u8', 64))\n\
         dbg:launch('count_down', { 2 }) dbg:resume()\n\
         dbg:instruction(0x707f, 0x1063, function(hook) hook:dma(x.address, x.address + 32, 32, 0) hook:dma_wait(0) end)\n\
         dbg:instruction(0xe003, 0xe001, function(hook) hook:dma(x.address, x.address + 32, 32, 0) hook:dma_wait(0) end)\n\
         dbg:launch('count_down', { 2 }) dbg:resume()",
    );
    check(&it, json!({ "launches/0/cycles": 5, "launches/1/start": 5, "launches/1/cycles": 1 + 30 + 2 + 200 + 1 }));
    check(&it, json!({ "instructions": 5 + 3, "global_bytes": 64 }));
}

#[test]
fn functions_and_lines_get_their_own_counts() {
    let it = profile(&stream("cores = 2", &[("one_buffer", 3)]));
    let cubic = named(&it["functions"], "func", "cubic");
    let kernel = named(&it["functions"], "func", "one_buffer");
    let elements = 2 * 3 * 1024;
    assert_eq!(
        [&cubic["calls"], &cubic["flops"], &cubic["loaded_bytes"], &cubic["global_bytes"]],
        [6, 3 * elements, 4 * elements, 0]
    );
    assert_eq!([&kernel["calls"], &kernel["flops"], &kernel["total"]["flops"]], [2, 0, 3 * elements]);
    assert_eq!(named(&it["lines"], "line", 22)["dma_in_bytes"], 4 * elements);
    assert_eq!(named(&it["lines"], "line", 14)["flops"], 3 * elements);
    // `in` is 8 KiB, and only the first half of `out` follows it. The gaps do not count.
    check(&it, json!({ "cores/1/local_bytes": 3 * 4096, "stacks/1/funcs": ["one_buffer", "cubic"] }));
}

#[test]
fn the_bottleneck_follows_the_kernel_and_the_device() {
    for (options, launch, expected) in [
        ("cores = 4", ("one_buffer", 16), json!({ "bottleneck/kind": "dma", "bottleneck/file": "stream.c" })),
        ("cores = 4", ("two_buffers", 16), json!({ "bottleneck/kind": "vector", "bottleneck/line": 14 })),
        ("cores = 4, profile = { dma_bandwidth = 8 }", ("two_buffers", 32), json!({ "bottleneck/kind": "bandwidth" })),
        ("cores = 4, profile = { sync_latency = 9999 }", ("with_the_rest", 32), json!({ "bottleneck/kind": "sync" })),
        ("cores = 48", ("with_the_rest", 200), json!({ "bottleneck/kind": "imbalance", "bottleneck/core": 47 })),
    ] {
        check(&profile(&stream(options, &[launch])), expected);
    }
}

#[test]
fn a_run_that_has_not_ended_blames_no_core_for_the_schedule() {
    let it = profile(
        "local dbg = ks.load('tests/fixtures/kernels/device/paper.elf', { cores = 4 }) dbg:launch('count_down', { 9999 }) dbg:seek(5000)",
    );
    check(&it, json!({ "bottleneck/kind": "scalar", "imbalance": 1.0 }));
}
