// Watchpoints on globals, stacks, buffers and local memory.
import "t" as t;

let dbg = t::load("calls");
dbg.launch("walk", [3]);
let written = dbg.watch("total", #{ condition: "total > 7", ignore: 1 });
let stop = dbg.resume();
t::stop("write", stop);
t::show("access", [stop.access.kind, stop.access.size, stop.access.address == written.addresses[0], written.hits]);
t::show("after it", dbg.evaluate("total"));
written.delete();
dbg.watch(dbg.evaluate("&table[3]"), #{ size: 4, access: "read", once: true });
t::show("read", [dbg.resume().access.kind, dbg.evaluate("i")]);
dbg.watch("sum", #{ access: "any", on_hit: |hit| { t::show("any", [hit.line, hit.evaluate("sum")]) } });
t::stop("end", dbg.resume());

dbg = t::load("calls");
dbg.launch("walk", [3]);
dbg.breakpoint("factorial", #{ condition: "n == 2", once: true });
dbg.resume();
let rest = dbg.watch("rest");
t::stop("this call's variable", dbg.resume());
t::show("locals", dbg.locals());
t::show("not once it has returned", [dbg.resume().reason, rest.hits]);
t::attempt("no memory", || dbg.watch("total + 1"));
t::attempt("no size", || dbg.watch(4096));
t::attempt("bad condition", || dbg.watch("total", #{ condition: "total >" }));

let device = t::load("cores", #{ cores: 2 });
let x = device.input("x", ks::tensor("i32", 8, |i| i));
let z = device.output("z", "i32", 8);
device.launch("twice", [x, z, true]);
device.watch(x, #{ access: "read", once: true });
let tile = device.watch("tile[0]");
device.watch(z, #{ core: 1 });
for round in 0..7 {
    stop = device.resume();
    t::stop("transfer", stop);
    if stop.reason == "watchpoint" {
        t::show("  saw", [stop.access.dma, stop.access.line, stop.access.size, device.evaluate("tile[0]")]);
    }
}
t::show("an unchanged value counts", tile.hits);
