// Inlined calls, entry values and tail calls, and what the console is built from.
import "t" as t;

let dbg = t::load("classes_optimised", #{ source_map: #{ "/nowhere": "/nowhere/else" } });

let frames = |label| {
    for frame in dbg.backtrace() {
        let arguments = frame.arguments().map(|value| value.to_string());
        t::show(label, [frame.index, frame.func, frame.line, frame.column ?? 0, frame.inlined, frame.tail_call, arguments]);
    }
};

dbg.launch("copies", [3]);
t::show("launched", dbg.launched());
let breakpoint = dbg.breakpoint("classes.cpp:45", #{ condition: "N == 2", core: 0 });
for site in breakpoint.sites() { t::show("site", [site.func, site.line, site.column]); }
t::show("set", [breakpoint.what, breakpoint.condition, breakpoint.cores, breakpoint.once, breakpoint.access ?? "code"]);
t::stop("first copy", dbg.resume());
frames.call("inlined");
t::show("outer", [dbg.frame(1).func, dbg.evaluate("n")]);
t::attempt("no frame", || dbg.frame(2));
t::stop("other copy", dbg.resume());
t::stop("out", dbg.finish());
breakpoint.delete();

dbg.restart();
dbg.breakpoint("classes.cpp:86", #{ once: true });
t::stop("before an inlined call", dbg.resume());
let time = dbg.time();
t::stop("into it", dbg.step());
t::show("nothing ran", dbg.time() == time);

dbg.breakpoint("classes.cpp:75");
dbg.resume();
frames.call("after a tail call");
t::attempt("gone", || dbg.backtrace()[1].evaluate("value"));
t::stop("finish", dbg.finish());
t::show("returned", dbg.returned().format());
t::show("left", dbg.breakpoints().len());
for instruction in dbg.disassemble("note") { t::show("note", [instruction.offset, instruction.line]); }

dbg.map_sources(".", "tests/api/moved");
t::show("moved", dbg.source_lines("classes.cpp"));

let dbg = t::load("values", #{ vlen: 128 });
dbg.launch("partial", [dbg.input("x", ks::tensor("f16", 8, |i| i))]);
dbg.resume();
for name in ["five", "$v16", "$v1", "$v16.u16"] {
    let value = dbg.value(name);
    t::show(name, [value.type, value.vl() ?? "no vl", value.absent() ?? "there", value.format()]);
}

ks::command("nothing", #{ usage: "X", help: "Not here.", repeats: false, run: |text| (), complete: |text| [] });
t::show("help", [ks::help("dbg:time"), ks::apropos("TAIL call")]);
