// Hunts the bug in a sharpening filter, from a wrong pixel back to the line that causes it.
// Usage: kscript hunt.rhai [ELF]
import "sharpen" as sharpen;
let run = sharpen::launch(ks::args().get(0));

// The built-in hunt works on any kernel. It leaves the debugger at the store of the first wrong pixel.
let found = ks::hunt("wrong_output", #{ dbg: run.dbg, output: run.output, expected: run.expected });
print(found.text);

// This kernel should store a pixel only on the last of its 25 taps. The counter `phase` decides when, so if the store
// came early, find the line that last set `phase`.
if found.at != () && found.at.locals.tap != 24 {
    let store = run.dbg.origin("phase")[0];
    let source = run.dbg.source(store.file, store.line);
    source.trim();
    print(`The bug: it is stored on tap ${found.at.locals.tap}, and not 24, since phase is set to ${store.value} `
        + `at ${store.file}:${store.line}:` + "\n    " + source);
}
