//! Tests of `kscript profile` and of the files that it writes: the trace, the folded stacks and the HTML.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{Folder, list, stream, sum};
use crate::common::browser::in_chromium;

fn cycle(micro: &Json) -> u64 {
    (micro.as_f64().unwrap() * 1000.0).round() as u64
}

/// The slices of each track, by the names of its process and itself. A slice is its start, end and arguments.
type Tracks = BTreeMap<(String, String), Vec<(u64, u64, Json)>>;

/// Sorts a trace's slices into tracks. It checks that they are in order, and that each arrow joins two of them.
fn tracks(trace: &Json) -> Tracks {
    let mut processes = BTreeMap::new();
    let mut threads = BTreeMap::new();
    let mut tracks = Tracks::new();
    let mut arrow = None;
    for event in list(&trace["traceEvents"]) {
        let process = event["pid"].as_u64();
        let thread = event["tid"].as_u64();
        let name = event["args"]["name"].as_str();
        let key = || (String::clone(&processes[&process]), String::clone(&threads[&thread]));
        match (event["ph"].as_str().unwrap(), event["name"].as_str().unwrap()) {
            ("M", "process_name") => _ = processes.insert(process, name.unwrap().to_owned()),
            ("M", "thread_name") => assert!(threads.insert(thread, name.unwrap().to_owned()).is_none()),
            ("X", _) => {
                let start = cycle(&event["ts"]);
                let slices = tracks.entry(key()).or_default();
                assert!(slices.last().is_none_or(|(_, end, _)| *end <= start), "{event}");
                slices.push((start, start + cycle(&event["dur"]), event["args"].clone()));
            }
            (phase @ ("s" | "f"), _) => {
                let at = cycle(&event["ts"]);
                let slices = &tracks[&key()];
                assert!(slices[slices.partition_point(|(_, end, _)| *end <= at)].0 <= at, "{event}");
                assert_eq!(key().1.starts_with("DMA"), phase == "s");
                match arrow.take() {
                    Some((id, from)) => assert!(phase == "f" && id == &event["id"] && from <= at, "{event}"),
                    None => arrow = Some((&event["id"], at)),
                }
            }
            _ => {}
        }
    }
    tracks
}

fn total(tracks: &Tracks, track: &str, field: &str) -> u64 {
    let slices = tracks.iter().filter(|((_, name), _)| name == track).flat_map(|(_, slices)| slices);
    slices.map(|(.., arguments)| arguments[field].as_u64().unwrap_or(1)).sum()
}

/// Profiles a script and returns its trace. It checks that the slices, even merged ones, hold all cycles and bytes.
fn checked_trace(script: &str) -> (Json, Tracks) {
    let folder = Folder::new();
    folder.write("it.lua", script).pass("profile @it.lua --trace @trace.json --json @profile.json --folded @folded");
    let trace = folder.json("trace.json");
    let profile = folder.json("profile.json");
    let tracks = tracks(&trace);
    for (track, pipe) in [("Scalar", "scalar"), ("Vector", "vector"), ("DMA in", "dma_in"), ("DMA out", "dma_out")] {
        assert_eq!(total(&tracks, track, "cycles"), profile["pipes"][pipe], "{track}");
    }
    assert_eq!(total(&tracks, "DMA in", "bytes"), profile["dma_in_bytes"]);
    assert_eq!(
        total(&tracks, "Waits for DMA", "cycles") + total(&tracks, "Waits for cores", "cycles"),
        profile["stalls"]
    );
    let folded: u64 =
        folder.read("folded").lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum();
    assert_eq!(folded, sum(&profile["cores"], "cycles"));
    (trace, tracks)
}

#[test]
fn the_trace_has_a_process_for_each_core_a_track_for_each_pipe_and_an_arrow_for_each_transfer() {
    let (trace, tracks) = checked_trace(&stream("cores = 2", &[("with_the_rest", 7)]));
    let of_core_1: Vec<_> =
        tracks.keys().filter(|(core, _)| core == "Core 1 (estimated cycles)").map(|(_, name)| name).collect();
    assert_eq!(of_core_1, ["DMA in", "DMA out", "Ranges", "Scalar", "Vector", "Waits for DMA", "Waits for cores"]);
    assert_eq!(total(&tracks, "Ranges", "slices"), 7);
    assert_eq!(list(&trace["traceEvents"]).iter().filter(|event| event["ph"] == "s").count(), 2 * 7);
    assert_eq!(trace["otherData"]["merged_within_cycles"], 0);
}

#[test]
fn nested_ranges_lie_on_their_own_tracks() {
    let script = "local dbg = ks.load('tests/fixtures/kernels/device/paper.elf') dbg:launch('marked', { dbg:output('x', 'u8', 16) }) dbg:resume()";
    let ranges = checked_trace(script).1.into_iter().filter(|((_, name), _)| name.starts_with("Ranges"));
    let spans = ranges.map(|(_, slices)| slices.into_iter().map(|(start, end, _)| (start, end)).collect::<Vec<_>>());
    assert_eq!(spans.collect::<Vec<_>>(), [vec![(7, 234)], vec![(13, 19), (25, 39)]]);
}

#[test]
fn a_long_trace_is_merged_and_loses_nothing() {
    let script = "local dbg = ks.load('tests/fixtures/kernels/device/paper.elf', { cores = 64 }) local x = dbg:buffer('x', ks.tensor('u8', 1024))\n\
        for _ = 1, 800 do dbg:launch('fetch', { x, 1 }) dbg:resume() end";
    let (trace, tracks) = checked_trace(script);
    assert!(trace["otherData"]["merged_within_cycles"].as_u64() > Some(0));
    assert!(tracks.values().map(Vec::len).sum::<usize>() <= 200_000);
    assert_eq!(total(&tracks, "DMA in", "slices"), 64 * 800);
}

#[test]
fn each_of_a_scripts_devices_gets_its_summary_and_its_files() {
    let folder = Folder::new();
    let idle = "ks.load('tests/fixtures/kernels/device/paper.elf')\n";
    let [first, second] =
        [1, 2].map(|tiles| format!("do {} end collectgarbage()\n", stream("", &[("one_buffer", tiles)])));
    let ran = folder
        .write("it.lua", &format!("{idle}{first}{second}error('late')"))
        .run("profile @it.lua --json @p.json --timing dma_latency=0");
    assert!(ran.code == 1 && ran.stderr.contains("late") && ran.stdout.contains("== Device 2 =="), "{ran:?}");
    let [first, second] = ["p.json", "p.2.json"].map(|name| folder.json(name));
    assert_eq!([&first["dma_in_bytes"], &second["dma_in_bytes"], &second["timing"]["dma_latency"]], [4096, 8192, 0]);
}

#[test]
fn a_run_that_stops_early_is_profiled_up_to_there() {
    let folder = Folder::new();
    let ran = folder
        .write("setup.lua", "dbg:launch('count_down', { 0 })")
        .run("profile tests/fixtures/kernels/device/paper.elf --setup @setup.lua --budget 5000");
    assert!(
        ran.code == 1 && ran.stdout.starts_with("5,000 instructions on 1 core, and an estimated 5,000 cycles\n"),
        "{ran:?}"
    );
}

#[test]
fn a_wrong_call_names_its_cause() {
    let folder = Folder::new();
    folder
        .write("idle.lua", "ks.load('tests/fixtures/kernels/device/paper.elf')")
        .write("it.lua", &stream("", &[("one_buffer", 1)]));
    for (words, cause) in [
        ("@idle.lua", "nothing has run"),
        ("@it.lua --cores 2", "a script chooses its own device"),
        ("@it.lua --timing dma_latncy=1", "dma_latency"),
        ("@it.lua --timing vector_lanes=0", "`vector_lanes` is 0, but must be 1 to 10000"),
        ("@it.lua --timing weights.vfdvi=2", "no instruction is called `vfdvi`"),
        ("@it.lua --timing weights=2", "weights.MNEMONIC"),
        ("@it.lua --timing dma_latency", "NAME=N"),
        ("@it.lua --trace @it.lua/trace.json", "cannot write"),
    ] {
        let ran = folder.run(&format!("profile {words}"));
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{words}: {ran:?}");
    }
}

#[test]
fn the_copied_script_makes_the_same_html_from_the_json() {
    let folder = Folder::new();
    folder
        .write("it.lua", &stream("cores = 2", &[("two_buffers", 2)]))
        .pass("profile @it.lua --json @p.json --html @p.html");
    folder.pass("templates @mine");
    folder.pass("@mine/profile.lua @p.json @own.html");
    assert_eq!(folder.read("own.html"), folder.read("p.html"));
}

#[test]
#[ignore = "needs chromium"]
fn the_html_draws_every_core_and_each_picture() {
    for (cores, tiles) in [(1, 4), (48, 200)] {
        let folder = Folder::new();
        folder
            .write("it.lua", &stream(&format!("cores = {cores}"), &[("with_the_rest", tiles)]))
            .pass("profile @it.lua --html @p.html");
        let seen = in_chromium(
            &folder.read("p.html"),
            "[all('.row.vector').filter(row => row.querySelector('path').getBoundingClientRect().width > 0).length,\n\
              texts('.late b'), texts('.flames div'), all('.roofline circle').length, all('script, [src], [href]').length,\n\
              texts('h1')[0].startsWith('An estimated'), texts('.source tr[style] .code').some(text => text.includes('ks_barrier'))]",
        );
        let late = if cores == 1 { json!([]) } else { json!(["core 47"]) };
        assert_eq!(seen, json!([cores, late, ["with_the_rest", "overlapped", "cubic"], 1, 0, true, true]));
    }
}

#[test]
#[ignore = "needs chromium, clang and lld"]
fn names_and_source_stay_text() {
    let folder = Folder::new();
    let markup = "<img src=x>\"'&lt;\x1b[2J";
    let source = format!(
        "// {markup}\ntemplate <int> int f() {{ return 0; }}\nextern \"C\" int k() {{\n#line 9 \"<b>\\033[2J;.cpp\"\nreturn f<1>(); }}"
    );
    folder.write("k.cpp", &source).write("setup.lua", "dbg:launch('k')");
    let ran = folder.pass("profile @k.cpp --setup @setup.lua --html @p.html --trace @trace.json");
    assert!(!ran.stdout.contains('\x1b') && ran.stdout.contains("f<1>"), "{ran:?}");
    tracks(&folder.json("trace.json"));
    let seen =
        in_chromium(&folder.read("p.html"), "[all('img, h2 b').length, texts('.flames div'), texts('.source .code')]");
    assert_eq!((&seen[0], &seen[1]), (&json!(0), &json!(["k", "f<1>"])));
    assert!(list(&seen[2]).contains(&json!("// <img src=x>\"'&lt;\\u{1b}[2J")), "{seen}");
}

#[test]
fn the_timing_flag_reaches_a_scripts_own_profile() {
    let script = "local dbg = ks.load('tests/fixtures/kernels/device/paper.elf') dbg:launch('count_down', { 1 }) dbg:resume() print(dbg:profile().cycles)";
    assert!(
        Folder::new()
            .write("it.lua", script)
            .pass("profile @it.lua --timing scalar_cycles=5")
            .stdout
            .starts_with("15\n")
    );
}
