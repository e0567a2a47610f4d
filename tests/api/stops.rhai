// The stops that a kernel causes, its output, and the device's options.
import "t" as t;

let dbg = t::load("cores", #{ cores: 4 });
dbg.launch("relay", [1]);
t::stop("flags", dbg.resume());
t::show("output", [dbg.stdout(), dbg.stderr()]);
dbg.launch("relay", [0]);
t::stop("no signal", dbg.resume());
t::show("cores", dbg.cores());

dbg = t::load("cores", #{ cores: 2 });
dbg.launch("report", [1]);
t::stop("swbrk", dbg.resume());
for tensor in dbg.dumps() {
    t::show(tensor.label, [tensor.core, tensor.time < dbg.time(), tensor.dtype, tensor.list()]);
}
for round in 0..2 { t::stop("assert", dbg.resume()) }
dbg.launch("report", [2]);
t::stop("a launch after it", dbg.resume());
t::stop("next from swbrk", dbg.next());

dbg = t::load("faults", #{ budget: 1000 });
dbg.launch("spin");
for round in 0..2 { t::show("budget", [dbg.resume().message, dbg.time()]) }

let twice = |options, waits| {
    let device = t::load("cores", options);
    let z = device.output("z", "i32", 4);
    device.launch("twice", [device.input("x", ks::tensor("i32", 4, [1, 2, 3, 4])), z, waits]);
    [device.resume().message, ks::compare(z, ks::tensor("i32", 4, [2, 4, 6, 8])).mismatches]
};
t::show("with the wait", twice.call(#{ local_memory: 4096, dma_alignment: 16 }, true));
t::show("without it", twice.call(#{ seed: 0 }, false));
t::show("misaligned", twice.call(#{ dma_alignment: 32 }, true));
t::attempt("too little local memory", || twice.call(#{ local_memory: 8 }, true));
t::attempt("flags for an ELF", || twice.call(#{ flags: ["-O2"] }, true));

let order = |seed| {
    let device = t::load("cores", #{ cores: 4, seed: seed });
    device.launch("race");
    device.resume();
    ks::json(device.evaluate("order"))
};
t::show("seeds", [order.call(0), order.call(1) == order.call(1), order.call(1) != order.call(0)]);
