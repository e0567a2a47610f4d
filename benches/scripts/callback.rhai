// Runs until a callback picks one hit of a breakpoint. Arguments: ELF INDEX.
let dbg = ks::load(ks::args()[0]);
let last = parse_int(ks::args()[1]);
dbg.breakpoint("visit", |hit| hit.evaluate("index") == last);
dbg.resume();
print(`stopped at ${dbg.evaluate("index")}`);
