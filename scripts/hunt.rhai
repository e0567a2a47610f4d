// Hunts the bug in a sharpening filter, from a wrong pixel back to the line that causes it.
// Usage: kscript hunt.rhai [ELF]
import "sharpen" as sharpen;
let run = sharpen::launch(ks::args().get(0));

// This needs to know nothing of the kernel. It leaves the debugger at the store of the first wrong pixel.
let found = ks::hunt("wrong_output", #{ dbg: run.dbg, output: run.output, expected: run.expected });
print(found.text);

// The store should wait for the last tap. Who set the counter that let it through?
if found.at != () && found.at.locals.tap != 24 {
    let set = run.dbg.origin("phase")[0];
    let source = run.dbg.source(set.file, set.line);
    source.trim();
    print(`The bug: it is stored on tap ${found.at.locals.tap}, and not 24, since phase is set to ${set.value} `
        + `at ${set.file}:${set.line}:` + "\n    " + source);
}
