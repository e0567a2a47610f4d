// Hunts the bug in a sharpening filter, from a wrong pixel back to the line that causes it.
// Usage: kscript hunt.rhai [ELF]
import "sharpen" as sharpen;
let run = sharpen::launch(ks::args().get(0));

// The hunt knows nothing of the kernel. It is given only the output and the values that it should have.
let found = ks::hunt("wrong_output", #{ dbg: run.dbg, output: run.output, expected: run.expected });
print(found.text);
