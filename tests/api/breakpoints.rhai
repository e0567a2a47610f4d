// Breakpoints of each kind, and their callbacks.
import "t" as t;

let dbg = t::load("calls");
dbg.launch("walk", [4]);
let breakpoint = dbg.breakpoint("factorial");
t::stop("function", dbg.resume());
t::show("fields", [breakpoint.id, breakpoint.hits, breakpoint.enabled, dbg.evaluate("n")]);
let address = breakpoint.addresses[0];
breakpoint.disable();
let by_address = dbg.breakpoint(address, #{ ignore: 1, once: true });
t::show("address", [dbg.resume().pc == address, dbg.evaluate("n"), by_address.hits, by_address.enabled]);
breakpoint.enable();
t::show("enabled", [dbg.resume().breakpoint, dbg.evaluate("n"), breakpoint.hits]);
breakpoint.delete();
t::attempt("deleted", || breakpoint.enable());
let line = dbg.breakpoint("calls.c:43", #{ condition: "i % 2 && sum > 30" });
t::stop("condition", dbg.resume());
t::show("locals", [dbg.locals(), line.hits, dbg.source("calls.c", 43)]);
dbg.restart();
t::show("kept by a restart", [line.hits, dbg.resume().line, line.hits]);
line.delete();

dbg.restart();
let writer = dbg.breakpoint("calls.c:42", |frame| {
    t::show("callback", [frame.core, frame.func, frame.file, frame.line, frame.pc == dbg.register("pc")]);
    t::show("  locals", frame.locals());
    frame.evaluate("table[i] = 10");
    dbg.evaluate("sum += 1");
    frame.value("i").get() == 1
});
t::stop("stopped by it", dbg.resume());
writer.delete();
t::stop("written", dbg.resume());

dbg.restart();
dbg.breakpoint("factorial", #{ once: true, on_hit: || { ks::assert(false, "from the callback") } });
t::attempt("error", || dbg.resume());
dbg.breakpoint("factorial", #{ once: true, on_hit: || { dbg.resume() } });
t::attempt("resume within", || dbg.resume());
dbg.breakpoint("factorial", #{ once: true, on_hit: || { dbg.breakpoint("squared", #{ once: true }) } });
t::stop("set by a callback", dbg.resume());
let failing = dbg.breakpoint("calls.c:43", #{ condition: "1 / i" });
t::attempt("failing condition", || dbg.resume());
failing.delete();
t::stop("unharmed", dbg.resume());
t::attempt("assigning condition", || dbg.breakpoint("factorial", #{ condition: "n = 1" }));

dbg.restart();
let twice = 0;
twice = dbg.breakpoint("factorial", || { if twice.hits == 2 { twice.disable() } });
t::show("disabled by its own callback", [dbg.resume().reason, twice.hits]);

let device = t::load("cores", #{ cores: 4 });
device.launch("relay", [1]);
let all = device.breakpoint("relay", || false);
device.breakpoint("relay", #{ core: 2 });
device.breakpoint("cores.c:29", #{ core: [0, 3] });
for round in 0..4 { t::stop("core", device.resume()) }
t::show("hits", all.hits);

device.restart();
device.breakpoint("relay", || { ks::exit(0) });
t::attempt("exit cannot be caught", || device.resume());
print("not reached");
