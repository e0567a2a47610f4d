// Steps, frames and the focus.
import "t" as t;

let dbg = t::load("calls");
dbg.launch("walk", [4]);
for round in 0..5 { t::stop("step", dbg.step()) }
t::stop("next over recursion", dbg.next());
t::show("locals", dbg.locals());
t::stop("finish", dbg.finish());
for round in 0..7 { t::stop("step", dbg.step()) }
for round in 0..4 { t::stop("next", dbg.next()) }
let time = dbg.time();
t::show("one instruction", dbg.step_instruction().time - time);
dbg.breakpoint("calls.c:35", #{ once: true });
dbg.resume();
for frame in dbg.backtrace() { t::show("inlined", [frame.func, frame.line, frame.locals()]) }
t::stop("finish inlined", dbg.finish());
dbg.breakpoint("calls.c:45", #{ once: true });
t::stop("interrupted finish", dbg.finish());
t::stop("step over printf", dbg.step());
t::stop("finish the kernel", dbg.finish());
t::stop("step at the end", dbg.step());

dbg.restart();
dbg.breakpoint("calls.c:29", #{ once: true });
dbg.resume();
let frames = dbg.backtrace();
for frame in frames { t::show("frame", [frame.func, frame.line, frame.evaluate("n")]) }
frames[2].evaluate("n = 10");
for round in 0..4 { t::stop("finish", dbg.finish()) }
t::attempt("stale frame", || frames[1].evaluate("n"));

let device = t::load("cores", #{ cores: 3 });
let x = ks::tensor("i32", 12, |i| i);
device.launch("twice", [device.input("x", x), device.output("z", "i32", 12), true]);
t::show("focus", [device.focus(), device.focus(1)]);
device.breakpoint("cores.c:14", #{ core: 1, once: true });
for round in 0..3 { t::stop("alone", device.next(#{ alone: true })) }
t::stop("alone", device.finish(#{ alone: true }));
t::stop("alone at the barrier", device.next(#{ alone: true }));
t::show("cores", device.cores());
t::show("its tile", device.read("tile", "i32", 4).list());
t::stop("with the others", device.next());
dbg = device;
dbg.focus(2);
t::show("another's", [dbg.evaluate("tile"), dbg.cores()[2].state, dbg.backtrace()]);
t::attempt("its variable", || dbg.evaluate("id"));
t::attempt("its step", || dbg.step());
dbg.focus(1);
for round in 0..3 { t::stop("to its end", dbg.next()) }
t::attempt("no core", || dbg.focus(3));
