// Loading source, with flags.
import "t" as t;

for level in ["-O0", "-O2"] {
    let dbg = ks::load(["tests/kernels/calls.c", "tests/kernels/cores.c"], #{ flags: [level, "-Dwalk=stroll"] });
    dbg.launch("stroll", [4]);
    t::show(level, [dbg.resume().result, dbg.evaluate("mailbox")]);
}
