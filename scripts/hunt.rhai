// Hunts the bug in a sharpening filter, from a wrong pixel back to the line that causes it.
// Usage: kscript hunt.rhai [ELF]
const WIDTH = 48;
const HEIGHT = 32;
const TAPS = [
    -1, -4, -6, -4, -1,
    -4, -16, -24, -16, -4,
    -6, -24, 476, -26, -6,
    -4, -16, -24, -16, -4,
    -1, -4, -6, -4, -1,
];

// A checkerboard with 93 at the top left, and 0 in the border.
fn pixel(y, x) {
    if y < 0 || y >= global::HEIGHT || x < 0 || x >= global::WIDTH { 0 } else { 93 + (y / 8 + x / 8) % 2 * 60 }
}

fn under(tap, y, x) { pixel(y + tap / 5 - 2, x + tap % 5 - 2) }

fn full_sum(y, x) {
    let sum = 0;
    for tap in 0..25 { sum += global::TAPS[tap] * under(tap, y, x); }
    sum
}

fn resume_to(dbg, reason) {
    let stop = dbg.resume();
    ks::assert(stop.reason == reason, stop.message);
    stop
}

fn show(dbg, place) {
    let text = dbg.source(place.file, place.line);
    text.trim();
    print(`    ${place.file}:${place.line}: ${text}`);
}

let dbg = ks::load(ks::args().get(0) ?? ks::here("kernels/sharpen.elf"), #{ cores: 4 });
let image = ks::tensor("u8", [HEIGHT + 4, WIDTH + 4], |i| pixel(i / (WIDTH + 4) - 2, i % (WIDTH + 4) - 2));
let result = dbg.output("result", "u8", [HEIGHT, WIDTH]);
let weights = dbg.input("weights", ks::tensor("i16", [25], TAPS));
dbg.launch("sharpen", [dbg.input("image", image), weights, result, WIDTH, HEIGHT]);

// 1. Compare with a reference, and take the first wrong pixel.
resume_to(dbg, "done");
let expected = ks::tensor("u8", [HEIGHT, WIDTH], |i| min(255, (max(0, full_sum(i / WIDTH, i % WIDTH)) + 128) / 256));
let diff = ks::compare(result, expected);
if diff.ok { return print(`The output is right: all ${expected.count} pixels match the reference.`); }
let y = diff.first / WIDTH;
let x = diff.first % WIDTH;
print(`${diff.mismatches} of ${expected.count} pixels are wrong. The first, at row ${y}, column ${x}, `
    + `is ${result.read().get(diff.first)} and should be ${expected.get(diff.first)}.`);

// 2. Run again to the call that computes it. Did its inputs reach local memory?
let ours = `y == ${y} && x <= ${x} && ${x} < x + vl`;
dbg.restart();
dbg.breakpoint("filter", #{ condition: ours, once: true });
let core = resume_to(dbg, "breakpoint").core;
let lane = x - dbg.evaluate("x");
for tap in 0..25 {
    let arrived = dbg.evaluate(`in_tile[y % BAND + ${tap / 5}][${x + tap % 5}]`);
    if arrived != under(tap, y, x) || dbg.evaluate(`taps[${tap}]`) != TAPS[tap] {
        return print(`The inputs of tap ${tap} did not reach core ${core}'s local memory: look at the transfers.`);
    }
}
print(`Core ${core} computes it in lane ${lane}. Its 25 pixels and 25 taps reached local memory intact.`);

// 3. Follow its accumulator through the taps, and see who sets the counter and when the store fires.
let sums = [];
let store = ();
dbg.breakpoint("sharpen.c:31", #{ condition: ours, on_hit: |hit| sums.push(hit.evaluate(`sum[${lane}]`)) });
dbg.watch(`out_tile[y % BAND][${x}]`, #{ core: core, condition: ours, on_hit: |hit| {
    store = #{ file: hit.file, line: hit.line, locals: hit.locals() };
} });
dbg.watch("phase", #{ once: true });
let start = resume_to(dbg, "watchpoint");
let first_phase = dbg.evaluate("phase");
resume_to(dbg, "done");

print("Its accumulator after each tap:\n   " + sums.reduce(|text, sum| `${text} ${sum}`, ""));
if sums[-1] != full_sum(y, x) { return print(`The sum should end at ${full_sum(y, x)}: look at the arithmetic.`); }
if store == () { return print("The sum is right, but it is never stored."); }
print(`The sum ends right, at ${sums[-1]}. The store fires on tap ${store.locals.tap} of 0 to 24, `
    + `with the sum at ${store.locals.sum[lane]} and phase at ${store.locals.phase}:`);
show(dbg, store);
if store.locals.tap == 24 { return print("That is the right tap: look at the rounding and the transfer out."); }
print(`The bug: phase starts at ${first_phase}. It must start at 1, to wrap to 0 on the last tap:`);
show(dbg, start);
