// Arguments and results by the ABI, groups, launches in sequence and restarts.
import "t" as t;

let dbg = t::load("calls", #{ cores: 2 });
let run = |func, args| {
    dbg.launch(func, args);
    t::show(func, dbg.resume().result);
};
let large = #{ first: 20000, middle: [1.5, 2.5], last: #{ a: 1, b: 2, c: 3 } };
run.call("floats", [0.25, 3, 1.5, -10]);
run.call("narrow", [-128, 255, -1000, 4000000000, true]);
run.call("by_value", [#{ scale: 0.5, offset: -7 }, #{ a: -1, b: 2, c: 100 }]);
run.call("swap", [#{ x: 1, y: -2.5 }]);
run.call("halve", [#{ scale: 3, offset: -8 }, 0]);
run.call("halve", [[[1, 2], [5, 6]], 1]);
run.call("halve", [dbg.input("pairs", dbg.pack("struct Pair", [[9, 10]])), 0]);
run.call("grow", [large, 4]);
run.call("spill", [1, 1, 1, 1, 1, 1, 1, #{ y: 10 }, 2, -3, large, #{ c: 500000 }]);
run.call("ten", [1, 1, 1, 1, 1, 1, 1, 1, 2, 3]);
run.call("corner", [[1, 2], 0]);
run.call("corner", [[[1, 2], [3, 4]], 1]);
run.call("letter", ["abc", 2]);
t::attempt("out of range", || dbg.launch("narrow", [128, 0, 0, 0, false]));
t::attempt("a tensor", || dbg.launch("count_up", [ks::tensor("i32", 1), 1]));

run.call("add", [0]);
t::stop("launch", dbg.launch("add", [3]));
t::show("at the start", [dbg.evaluate("total"), dbg.evaluate("i"), dbg.locals()]);
let start = dbg.time();
let finish = dbg.resume().time;
t::show("two launches on two cores", dbg.evaluate("total"));
t::stop("again", dbg.resume());
t::stop("restart", dbg.restart());
t::show("restarted", [dbg.evaluate("total"), dbg.time() == start, dbg.resume().time == finish, dbg.evaluate("total")]);

let device = t::load("cores", #{ cores: [#{ type: "vector", count: 2 }, #{ type: "matrix", count: 3 }] });
let ids = device.buffer("ids", ks::tensor("i32", 5));
device.launch("identify", [ids], #{ type: "matrix" });
t::show("cores", device.cores());
device.resume();
t::show("one group", ids.read().list());
device.launch("identify", [ids]);
device.resume();
t::show("every group", ids.read().list());
t::attempt("no group", || device.launch("race", #{ type: "vectr" }));

let program = ks::load("tests/kernels/faults.elf");
t::show("program", [program.resume().exit_code, program.stdout(), program.stderr()]);
program.restart();
t::show("output after a restart", program.stdout());
