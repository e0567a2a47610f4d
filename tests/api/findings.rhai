// Findings, and what is done about them.
import "t" as t;

fn ready(kernel, options) {
    let dbg = t::load("bugs", options);
    dbg.launch(kernel, [dbg.input("x", ks::tensor("f32", 100, 1)), dbg.output("z", "f32", 100), 100, 0]);
    dbg
}

let dbg = ready("tile_is_read_before_its_wait", #{ stop_on_finding: true });
let stop = dbg.resume();
t::stop("stops", stop);
t::show("at its own time", stop.finding.time == dbg.time());
t::stop("goes on", dbg.resume());
t::show("finding", dbg.findings()[0]);
dbg.allow("dma-race", "tile_is_read_before_its_wait", "it is an example");
t::show("accepted", [dbg.findings().len(), dbg.findings(#{ allowed: true })[0].allowed]);
dbg.restart();
t::stop("no stop now", dbg.resume());

dbg = ready("store_lands_in_an_input", #{ checks: ["race", "numeric"] });
dbg.resume();
t::show("other kinds", dbg.findings().len());
t::attempt("no such kind", || t::load("bugs", #{ checks: ["rase"] }));

dbg = t::load("bugs", #{ checks: true });
let x = dbg.input("x", ks::tensor("f32", 100, 1));
let z = dbg.output("z", "f32", 100);
dbg.output("later", "f32", 4);
for fixed in [0, 1] {
    dbg.launch("length_is_rounded_down", [x, z, 100, fixed]);
    dbg.resume();
    t::show("unwritten", dbg.findings().len());
}
dbg.launch("length_is_rounded_down", [x, dbg.output("rows", "f32", [2, 3], #{ strides: [5, 1] }), 8, 1]);
dbg.resume();
t::show("strided", dbg.findings()[0].message);

for in_order in [false, true] {
    dbg = ready("relaxed_flag_orders_nothing", #{ checks: true, cores: 2, in_order: in_order });
    dbg.resume();
    t::show("relaxed", dbg.findings().len());
}
t::show("libraries", dbg.libraries().len());
